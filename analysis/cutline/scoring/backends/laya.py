"""Laya in this process, through the `laya` package. One set-up is one checkpoint; nothing is routed."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from cutline.schema.results import Notice
from cutline.scoring.backends.huggingface import LocalBackend, loading, version_of
from cutline.scoring.backends.option_budget import (
    ENGLISH_BUDGET,
    OTHER_BUDGET,
    cuts_instructions,
    option_budget_notices,
)
from cutline.scoring.backends.systemone import read_reply
from cutline.scoring.messages import Reply, Request
from cutline.scoring.setups import ModelSetup


class Laya(LocalBackend):
    batch_size = 16

    def __init__(self, setup: ModelSetup) -> None:
        super().__init__(setup)
        import laya
        import torch

        with loading(setup):
            where = {name: setup.setting(name) or None for name in ("device", "subfolder", "revision")}
            self._agent = laya.load(setup.source, **where)
        self._agent.dtype = getattr(torch, setup.setting("dtype"))  # left alone, a GPU gets half precision
        self._agent.amp_enabled = self._agent.dtype != torch.float32
        self._budget = setup.setting("head_max_len") or self._agent.cfg.get("head_max_len", ENGLISH_BUDGET)
        self._limits = {name: setup.setting(name) or None for name in ("max_len", "head_max_len")}
        self.version = version_of(setup, self._agent.revision)

    def score(self, requests: Sequence[Request]) -> list[Reply]:
        """Laya batches only states that share their questions."""
        groups = defaultdict(list)
        for index, request in enumerate(requests):
            groups[json.dumps(request.questions)].append(index)
        replies = {}
        for indices in groups.values():
            states, questions = [requests[index].state for index in indices], requests[indices[0]].questions
            served = self._agent.predict_batch(states, questions, batch_size=8, sort_by_length=True, **self._limits)
            typed = requests[indices[0]].typed().values()
            wordy = any(cuts_instructions(question, self._budget, self._count) for question in typed)
            for index, payload in zip(indices, served, strict=True):
                reply = read_reply(payload, requests[index])
                replies[index] = replace(reply, version=self.version, truncated=wordy or reply.truncated)
        return [replies[index] for index in range(len(requests))]

    def _count(self, text: str) -> int:
        return len(self._agent.tok(text, add_special_tokens=False)["input_ids"])

    @classmethod
    def foresee(cls, setup: ModelSetup, requests: Iterable[Request]) -> list[Notice]:
        """Exact where the checkpoint is already on this machine; estimated before its download."""
        config, vocabulary = _on_disk(setup, "rl_agent_config.json"), _on_disk(setup, "tokenizer/tokenizer.json")
        is_other = any(
            word in setup.source + setup.setting("subfolder") for word in ("multilingual", "typed-decisions")
        )
        budget, count = OTHER_BUDGET if is_other else ENGLISH_BUDGET, None
        if config and vocabulary:
            with loading(setup):
                budget = json.loads(config.read_text(encoding="utf-8")).get("head_max_len", ENGLISH_BUDGET)
                tokenizer = _tokenizer(vocabulary)

            def count(text: str) -> int:
                return len(tokenizer.encode(text, add_special_tokens=False))

        budget = setup.setting("head_max_len") or budget
        return option_budget_notices(requests, budget=budget, option="settings", count_tokens=count)


@lru_cache(maxsize=2)
def _tokenizer(path: Path) -> Any:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(path))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


def _on_disk(setup: ModelSetup, name: str) -> Path | None:
    within = Path(setup.setting("subfolder"), name)
    if Path(setup.source).is_absolute():
        path = Path(setup.source) / within
        return path if path.is_file() else None
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(setup.source, within.as_posix(), revision=setup.setting("revision") or None)
    return Path(found) if isinstance(found, str) else None
