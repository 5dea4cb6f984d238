"""Inspect's logs, as `.eval` or JSON. Each scorer is a question, and each epoch after the first a variant."""

import json
import sys
import zlib
from collections.abc import Iterator
from typing import Any

from cutline.importers import limits
from cutline.importers.files import Source
from cutline.importers.formats.tool import (
    Record,
    Row,
    Tool,
    dig,
    has,
    is_labels,
    milliseconds,
    whole,
    without,
    wrong_label,
)
from cutline.importers.grid import Grid, Wanted, quoted
from cutline.policy.signals import yes_or_no
from cutline.schema.errors import InputError
from cutline.schema.tables import YES

#: As Inspect's own metrics count them: correct, partly correct, incorrect and no answer.
_GRADES = {"C": 1, "P": 0.5, "I": 0, "N": 0, "yes": 1, "no": 0, "true": 1, "false": 0}
#: Scorers whose number, like any scorer's letter, says how well the answer matches the target.
_MATCHING = ("match", "includes", "exact", "pattern", "answer", "choice", "f1")


def eval_samples(source: Source) -> Iterator[Record]:
    """The samples of an `.eval` file, which is a zip compressed with Zstandard."""
    if sys.version_info >= (3, 14):
        import zipfile

        from compression.zstd import ZstdError
    else:
        from backports.zstd import ZstdError, zipfile

    def parsed(member: str) -> Any:
        if archive.getinfo(member).file_size > limits.WHOLE_BYTES:
            raise ValueError(f"{member} unpacks to more than {limits.size_text(limits.WHOLE_BYTES)}")
        return json.loads(archive.read(member))

    try:
        with zipfile.ZipFile(source.path) as archive:
            names = dict.fromkeys(archive.namelist())  # a retried sample is written again, and the last one stands
            model = dig(parsed("header.json" if "header.json" in names else "_journal/start.json"), "eval", "model")
            for name in names:
                if name.startswith("samples/") and name.endswith(".json"):
                    yield parsed(name) | {"eval_model": model}
    except (ValueError, TypeError, EOFError, RecursionError, zipfile.BadZipFile, zlib.error, ZstdError) as error:
        raise InputError(f"Cannot read the log ({error}).", remedy="Copy it again.", file=source.name) from None


class Inspect(Tool):
    """Where the targets are labels, "correct" is turned back into the label that the model gave."""

    name = "Inspect"

    def __init__(self, wanted: Wanted) -> None:
        super().__init__(wanted)
        self.targets: dict[str, None] = {}  # the first few
        self.matching: dict[str, None] = {}  # the metrics that compare the answer with the target
        self.has_scores = False  # whether there is any other metric
        self.invalidated: set[tuple[object, object]] = set()
        self.decoding = False

    @staticmethod
    def recognises(record: Any) -> bool:
        return has(record, "eval_model", "epoch")

    @staticmethod
    def unwrap(document: Record) -> list[Any] | None:
        if not has(document.get("eval"), "task", "model"):
            return None
        return [sample | {"eval_model": document["eval"]["model"]} for sample in document.get("samples") or ()]

    def read(self, sample: Record) -> Iterator[Row]:
        if sample.get("invalidation"):
            self.invalidated.add((sample["id"], sample["epoch"]))
            return
        target, usage = sample.get("target"), dig(sample, "model_usage", sample["eval_model"]) or {}
        gold, *others = (target if isinstance(target, list) else [target]) or [None]
        gold = None if gold in (None, "") else str(gold)
        if gold and len(self.targets) < 100:
            self.targets[gold] = None
        cached, written = usage.get("input_tokens_cache_read"), usage.get("input_tokens_cache_write")
        sent = [whole(count) for count in (usage.get("input_tokens"), cached, written) if count is not None]
        roles = {
            "id": whole(sample["id"]),
            "model": sample["eval_model"],
            "variant": f"epoch {whole(sample['epoch'])}" if whole(sample["epoch"]) > 1 else None,
            "gold": gold,
            "gold_alt": others or None,
            "state": _text(sample.get("input")),
            "error": dig(sample, "error", "message"),
            "version": dig(sample, "output", "model"),
            "input_tokens": sum(sent) if sent else None,  # Inspect's own count leaves the cache out
            "cached_tokens": cached,
            "cache_write_tokens": written,
            "output_tokens": usage.get("output_tokens"),
            "cost": usage.get("total_cost"),
            "latency_ms": milliseconds(dig(sample, "output", "time") or sample.get("working_time")),
        }
        yield Row({"metadata": sample.get("metadata") or None}, roles | self._answers(sample, gold))

    def _answers(self, sample: Record, gold: str | None) -> Record:
        metrics, said, unanswered = {}, {}, set()
        for scorer, score in (sample.get("scores") or {}).items():
            for name, value in _parts(scorer, score["value"]).items():
                metrics[name] = _number(value)
                unanswered |= {name} if value == "N" else set()
                said[name] = str(score.get("answer") or dig(sample, "output", "completion") or "")
                if value in ("C", "I", "P", "N") or scorer.rstrip("0123456789") in _MATCHING:
                    self.matching[name] = None
                elif value is not None and value == value:  # NaN is Inspect's "unscored"
                    self.has_scores = True
        if not self.decoding:
            return {"metrics": metrics or None}
        labels: dict[str, str | None] = dict.fromkeys(name for name in self.matching if name in metrics)
        for name in labels.keys() - unanswered:
            if gold and metrics[name] in (0, 1):
                labels[name] = gold if metrics[name] else wrong_label(gold, said[name], self.targets)
        if self._is_yes_no:
            sides = {name: label and int(yes_or_no(label) == YES) for name, label in labels.items()}
            return {"metrics": metrics | sides or None}
        if self.has_scores:
            return {"metrics": without(metrics, *self.matching) or None}
        return {"prediction": labels.get(next(iter(self.matching)))}

    @property
    def _is_yes_no(self) -> bool:
        return len(self.targets) <= 2 and all(map(yes_or_no, self.targets))

    def learn(self) -> bool:
        """Beside gold of the user's own, such as a person's verdict on the answer, "correct" is the score."""
        self.decoding = bool(self.matching) and is_labels(self.targets) and "gold" not in self.wanted.roles
        return self.decoding

    def settle(self, grid: Grid) -> None:
        if self.targets and not is_labels(self.targets):
            grid.columns["target"] = grid.preset_text("gold")
            grid.drop_preset("gold", "gold_alt")
            message = "its targets are reference answers, not labels, so they are not used as gold."
            grid.note("reference_answers", message)
        unused = list(self.matching)[0 if self.has_scores else 1 :]
        if self.decoding and not self._is_yes_no and unused:
            grid.note("matching_left_out", f"left out {quoted(unused)}, which only compare the answer with the target.")
        if self.invalidated:
            grid.note("invalidated", f"left out {len(self.invalidated):,} sample(s) that are marked to be run again.")
        if "variant" in grid.preset:
            message = "figures use the first epoch. The later ones are variants, which Audit compares with it."
            grid.note("epochs", message)


def _parts(scorer: str, value: object) -> Record:
    """A score may be an object or a list of scores."""
    parts = dict(enumerate(value)) if isinstance(value, list) else value
    return {f"{scorer}.{key}": part for key, part in parts.items()} if isinstance(parts, dict) else {scorer: value}


def _number(value: object) -> object:
    if isinstance(value, str):
        return _GRADES.get(value, _GRADES.get(value.lower(), value))
    return int(value) if isinstance(value, bool) else value


def _text(given: Any) -> object:
    """Messages carry an id that is new in each epoch."""
    return (
        [{key: message.get(key) for key in ("role", "content")} for message in given]
        if isinstance(given, list)
        else given
    )
