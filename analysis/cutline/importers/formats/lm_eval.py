"""The samples that lm-evaluation-harness writes with `--log_samples`. Each is checked against its own metric."""

import json
import math
import re
from collections.abc import Iterator
from itertools import product
from string import ascii_uppercase
from typing import Any, TypeAlias

from cutline.importers.formats.tool import Record, Row, Tool, has, whole, without
from cutline.importers.grid import Wanted
from cutline.schema.errors import InputError
from cutline.schema.options import Option

_OWN = ("doc_id", "target", "arguments", "resps", "filtered_resps", "metrics", "doc_hash", "prompt_hash", "target_hash")
#: Where a row's gold may stand: the field, and whether it is a place from 0, a place from 1, a letter or the text.
Source: TypeAlias = tuple[str, str]
_FROM_ZERO = ("target", "from 0")


class LmEval(Tool):
    name = "lm-eval"

    def __init__(self, wanted: Wanted) -> None:
        super().__init__(wanted)
        self.source = _FROM_ZERO
        self.fitting: list[Source] | None = None  # the sources that agree with every row's metric so far
        self.metric = ""
        self.filters: list[str] = []

    @staticmethod
    def recognises(record: Any) -> bool:
        return has(record, "doc_id", "arguments", "filtered_resps")

    def read(self, record: Record) -> Iterator[Row]:
        """A multiple choice gives the softmax of its options' log-likelihoods, and a generation gives a hard label."""
        given, responses, target = record["arguments"], record["filtered_resps"], record["target"]
        requests = [_in_order(request) for request in _in_order(given)] if isinstance(given, dict) else given
        if (applied := str(record.get("filter"))) not in self.filters:
            self.filters.append(applied)
        roles = {"id": whole(record["doc_id"]), "state": requests[0][0]}
        roles["variant"] = None if applied == self.filters[0] else f"filter {applied}"
        if isinstance(responses[0], list):
            roles |= self._choice(record, requests)
        else:  # the metric may overlook letter case and punctuation
            roles |= {"prediction": target if whole(record.get("exact_match")) == 1 else responses[0], "gold": target}
        yield Row(without(record, *_OWN, "filter", *record.get("metrics", ())), roles)

    def _choice(self, record: Record, requests: list[Any]) -> Record:
        # For mutual information, each option is asked a second time with no context.
        pairs = zip(requests, record["filtered_resps"], strict=True)
        asked = [(request[1], float(response[0])) for request, response in pairs if request[0] or not requests[0][0]]
        if len(asked) < 2:
            raise ValueError("it scores one continuation, so there is no choice to measure")
        names = [option.strip() for option, _ in asked]
        if len(set(names)) < len(names) or not all(names):
            names = list(map(str, range(len(names))))
        metric = next((name for name in ("acc", "acc_norm") if name in record), "")
        logs = [log / max(1, len(option.removeprefix(" "))) if metric == "acc_norm" else log for option, log in asked]
        self._check(record, names, metric, names[logs.index(max(logs))])
        gold, *others = _golds(record, self.source, names) or [str(record["target"]).strip()]
        return {"options": dict(zip(names, _softmax(logs), strict=True)), "gold": gold, "gold_alt": others or None}

    def _check(self, record: Record, names: list[str], metric: str, top: str) -> None:
        if self.fitting is None:
            fields = [f"doc.{key}" for key in record.get("doc") or () if metric]
            self.fitting = [_FROM_ZERO, ("target", "text"), *product(fields, ("from 0", "from 1", "letter", "text"))]
        self.metric, stated = metric, whole(record.get(metric))
        self.fitting = [
            source
            for source in self.fitting
            if (golds := _golds(record, source, names)) and (not metric or stated == (top in golds))
        ]

    def learn(self) -> bool:
        if self.fitting is None or "gold" in self.wanted.roles:
            return False
        if not self.fitting:
            agreeing = f" in a way that gives its own {self.metric!r}" if self.metric else ""
            raise InputError(
                f"Neither the target nor a field of 'doc' names the right option{agreeing}.",
                remedy=f"If a field holds the option as it is written, add {Option('map', 'gold=doc.FIELD')}.",
            )
        self.source = self.fitting[0]
        return self.source != _FROM_ZERO


def _in_order(numbered: dict[str, Any]) -> list[Any]:
    """The values under keys such as `arg_0` and `arg_1`, by number: a tool may have reordered the keys."""
    return [numbered[key] for key in sorted(numbered, key=lambda key: (len(key), key))]


def _golds(record: Record, source: Source, names: list[str]) -> list[str]:
    """The right options, if the source names any. A place that is no number may still be the option's text."""
    field, form = source
    value = record["target"] if field == "target" else (record.get("doc") or {}).get(field.removeprefix("doc."))
    if field == "target" and isinstance(value, str) and re.fullmatch(r"\[[\d, ]+\]", value) and value not in names:
        value = json.loads(value)
    places = {
        "from 0": {name: name for name in names} | {str(place): name for place, name in enumerate(names)},
        "from 1": {str(place): name for place, name in enumerate(names, 1)},
        "letter": dict(zip(ascii_uppercase, names, strict=False)),
        "text": {name: name for name in names},
    }[form]
    texts = [str(whole(item)) for item in (value if isinstance(value, list) else [value])]
    # With its leading space, a target is the option itself.
    golds = [text.strip() if text.startswith(" ") and text.strip() in names else places.get(text) for text in texts]
    return [gold for gold in golds if gold is not None] if all(golds) else []


def _softmax(logs: list[float]) -> list[float]:
    peak = max(logs)
    weights = [math.exp(log - peak) for log in logs]
    total = sum(weights)
    return [weight / total for weight in weights]
