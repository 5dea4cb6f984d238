"""What the local Hugging Face back ends share: loading, length-sorted batches and timing."""

import json
import time
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from cutline.scoring.backends import Backend
from cutline.scoring.messages import BadReplyError, Reply, Request, ScoringError, StoppedError
from cutline.scoring.setups import ModelSetup

#: Padded tokens in one forward pass. A CPU gains nothing from more, and loses once they overflow its cache.
_PASS_TOKENS = {"cpu": 1024, "gpu": 16384}
#: A pass ends where the next row would pad the shortest one by more than this factor.
_MAX_PADDING = 1.3
#: A tokenizer with no limit states a huge one. A model that states none at all gets the usual one.
_NO_LIMIT, _USUAL_LIMIT = 10**9, 512


class LocalBackend(Backend):
    """A model in this process."""

    finishes_its_pass = True

    @abstractmethod
    def score(self, requests: Sequence[Request]) -> list[Reply]:
        """Replies without their latency. May raise for the whole batch because of one request."""

    def answer(self, requests: Sequence[Request]) -> list[Reply]:
        """Latency is the batch's time, shared out by tokens: the compute a request takes, not a caller's wait."""
        started = time.perf_counter()
        try:
            replies = self.score(requests)
        except (BadReplyError, ValueError, TypeError, IndexError, RuntimeError) as error:
            if len(requests) == 1:
                return [Reply(error=first_line(error))]
            half = len(requests) // 2
            return self.answer(requests[:half]) + self.answer(requests[half:])
        ms_per_token = 1000 * (time.perf_counter() - started) / sum(reply.input_tokens or 1 for reply in replies)
        return [replace(reply, latency_ms=round(ms_per_token * (reply.input_tokens or 1), 3)) for reply in replies]


def first_line(error: BaseException) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0][:300]


@contextmanager
def loading(setup: ModelSetup) -> Iterator[None]:
    """Model libraries raise all manner of errors for a wrong name, a damaged file or a missing device."""
    try:
        yield
    except ScoringError:
        raise
    except Exception as error:
        raise ScoringError(
            f"Cannot load {setup.source}: {first_line(error)}",
            remedy=f"Check the name or folder, the connection to the model hub, and that it suits {setup.backend}.",
        ) from error


def version_of(setup: ModelSetup, commit: str | None) -> str:
    """Names the weights, and their precision if it is not full. A folder goes by its contents alone."""
    stamp, precision = setup.stamp(), setup.setting("dtype")
    weights = f"folder@{stamp}" if stamp else f"{setup.source}@{commit[:12]}" if commit else setup.source
    return "/".join(filter(None, (weights, setup.settings.get("subfolder"), precision * (precision != "float32"))))


def stated(setup: ModelSetup, name: str) -> dict[str, Any]:
    """One of the model's JSON files, read without loading the model; empty if it has no such file."""
    return _read_json(setup.source, setup.setting("revision"), name, setup.stamp())


@lru_cache(maxsize=16)
def _read_json(source: str, revision: str, name: str, stamp: str | None) -> dict[str, Any]:
    path = Path(source, name)
    if not stamp:
        from huggingface_hub import errors, hf_hub_download

        try:
            path = Path(hf_hub_download(source, name, revision=revision or None))
        except errors.EntryNotFoundError:
            return {}
    return dict(json.loads(path.read_bytes())) if path.is_file() else {}


class Transformer(LocalBackend):
    """A `transformers` model and its tokenizer. Code shipped with a model is never run."""

    def __init__(self, setup: ModelSetup) -> None:
        super().__init__(setup)
        import torch
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        where = {"revision": setup.setting("revision") or None, "trust_remote_code": False}
        with loading(setup):
            self.device = torch.device(setup.setting("device") or _best_device(torch))
            config = transformers.AutoConfig.from_pretrained(setup.source, **where)
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(setup.source, **where)
            model, report = getattr(transformers, self.auto_class(config)).from_pretrained(
                setup.source,
                dtype=getattr(torch, setup.setting("dtype")),
                output_loading_info=True,
                **where,
            )
            self.model = model.to(self.device).eval()
            limit = setup.setting("max_tokens") or self.own_limit(setup)
        if untrained := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
            raise ScoringError(
                f"{setup.source} has no trained weights for {untrained[0]}, so its scores would be random.",
                remedy=f"It is not a model for the {setup.backend} back end; choose another of either.",
            )
        self.version = version_of(setup, _commit(setup))
        positions = _positions(self.model)
        limits = [limit, positions, self.tokenizer.model_max_length if positions or not limit else None]
        self.max_tokens: int = min((n for n in limits if n and 0 < n < _NO_LIMIT), default=_USUAL_LIMIT)

    @classmethod
    def own_limit(cls, setup: ModelSetup) -> int | None:
        """The length that the model is meant for, where that is less than it can take."""
        return None

    @abstractmethod
    def auto_class(self, config: Any) -> str:
        """The name of the `transformers` class that loads this kind of model."""

    def encode(self, *columns: Sequence[str]) -> tuple[list[dict[str, list[int]]], list[bool]]:
        """Token rows of texts or of pairs, and whether each was cut."""
        encoded = self.tokenizer(*map(list, columns), truncation=True, max_length=self.max_tokens)
        rows = [dict(zip(encoded, row, strict=True)) for row in zip(*encoded.values(), strict=True)]
        cut = [len(row["input_ids"]) == self.max_tokens for row in rows]
        for index in [index for index, full in enumerate(cut) if full]:
            cut[index] = len(self.tokenizer(*(column[index] for column in columns))["input_ids"]) > self.max_tokens
        return rows, cut

    def forward(self, rows: Sequence[dict[str, list[int]]], read: Callable[..., Any]) -> list[Any]:
        """`read(inputs, indices)` gives one result per row of a right-padded pass; they come back in order."""
        import torch

        results: list[Any] = [None] * len(rows)
        lengths = [len(row["input_ids"]) for row in rows]
        budget, pad = _PASS_TOKENS["cpu" if self.device.type == "cpu" else "gpu"], self.tokenizer.pad_token_id or 0
        if self.auto_class(self.model.config) == "AutoModelForSequenceClassification":
            # A decoder reads the last token that is not its config's padding. With none stated, it takes no batch.
            stated_pad = getattr(self.model.config.get_text_config(), "pad_token_id", None)
            budget, pad = (0, pad) if stated_pad is None or stated_pad < 0 else (budget, stated_pad)
        with torch.inference_mode():
            for indices in passes(lengths, budget):
                if self.stopping.is_set():
                    raise StoppedError
                width = lengths[indices[-1]]
                inputs = {}
                for name in rows[0]:
                    fill = pad if name == "input_ids" else 0
                    padded = [rows[i][name] + [fill] * (width - lengths[i]) for i in indices]
                    inputs[name] = torch.tensor(padded, device=self.device)
                for index, result in zip(indices, read(inputs, indices), strict=True):
                    results[index] = result
        return results


def passes(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Row numbers in groups of like length, shortest first, so that little time goes on padding."""
    group: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        width = lengths[index]
        if group and (width * (len(group) + 1) > budget or width > _MAX_PADDING * lengths[group[0]] + 4):
            yield group
            group = []
        group.append(index)
    if group:
        yield group


def _positions(model: Any) -> int | None:
    """How many tokens it can take. RoBERTa and its kin number their positions from after the padding's."""
    positions: int | None = getattr(model.config, "max_position_embeddings", None)
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    return positions - padding - 1 if positions and padding is not None else positions


def _best_device(torch: Any) -> str:
    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"


def _commit(setup: ModelSetup) -> str | None:
    """The hub's cache names each snapshot's folder for its commit."""
    if Path(setup.source).is_absolute():
        return None
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(setup.source, "config.json", revision=setup.setting("revision") or None)
    return Path(found).parent.name if isinstance(found, str) else None
