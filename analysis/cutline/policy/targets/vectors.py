"""Test vectors: cases at and beside every threshold, and broken ones, each with the decision that a port must give."""

import json
import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ..deciding import decide
from ..decision import Request, reading_of
from ..fields import PolicyError
from ..rule import Rule
from ..served import FULL, Unusable, probability, respelled
from ..steps import NONE, ROLES
from ..table import NAMES, Cut, Stage
from .scores import Score, neighbours
from .sql import TRACK, columns_of, cuts_of, score_key, slices_of, to_sql, version_key

FORMAT, VERSION = "cutline-vectors", 1
_NEW_VERSION, _OTHER = "a version not seen in tuning", "another value"
_MALFORMED: tuple[Any, ...] = ("low", "", True, [0.5], {"p": 0.5}, "NaN")
_NO_RESPONSE: tuple[Any, ...] = (None, "overloaded", {}, {"answers": {}}, {"error": "timeout"})

#: What a case tests, its response, and the same as a row of columns if a table can hold it.
_Case = tuple[str, Any, dict[str, Any] | None]


def vectors_of(rule: Rule) -> Iterator[dict[str, Any]]:
    """`options` are the arguments of `decide`."""
    for track in rule.tracks:
        for place, stage in enumerate(rule.table.stages if rule.table else (None,)):
            model = rule.models[stage.model].name if stage and place else None
            options = {"rule": rule.name, "track": track} | ({"model": model} if model else {})
            has_sql, seen = _has_sql(rule, model), set[str]()
            for about, response, row in StageCases(rule, stage, track) if stage else _step_cases(rule, track):
                if (text := json.dumps(response)) in seen:
                    continue
                seen.add(text)
                made = decide(rule, Request(response, track, model, False))
                vector = {"about": about, "options": options, "response": response}
                if has_sql and row is not None:
                    vector["row"] = row
                yield vector | {"action": made.action, "cautious": made.cautious, "value": made.value}


def _has_sql(rule: Rule, model: str | None) -> bool:
    try:
        return bool(to_sql(rule, "duckdb", model=model))
    except PolicyError:
        return False


class StageCases:
    def __init__(self, rule: Rule, stage: Stage, track: str) -> None:
        self.rule, self.stage, self.track = rule, stage, track
        self.scores = {score_key(rule, stage, cut): Score(rule, cut, track) for cut in cuts_of(stage)}
        self.versions = {rule.models[cut.model].name: version_key(rule, stage, cut.model) for cut in cuts_of(stage)}
        self.fields = [key for key in columns_of(rule) if key in (TRACK, rule.options.get("by"), *rule.scope)]

    def __iter__(self) -> Iterator[_Case]:
        by, quiet, loud = self.rule.options.get("by"), self._row(reaching=False), self._row(reaching=True)
        for value in (None, *slices_of(self.rule)) if by else (self.track,):
            spelt = {by: value} if by and value is not None else {}
            for cut in cuts_of(self.stage):
                key, name = score_key(self.rule, self.stage, cut), cut.name_in(self.rule.thresholds, value)
                for others in self._backgrounds(key, quiet, loud):
                    for number in self._near(cut, name):
                        about = f"near {name or 'a verdict'}"
                        yield self.case(about, others | spelt | {key: number})
                        if spelt and by not in NAMES and others is quiet:
                            other = f"{value}.0" if str(value).isdecimal() else f" {str(value).swapcase()}"
                            yield self.case(f"{about}, spelt otherwise", others | {str(by): other, key: number})
        for usual in (quiet, loud):
            yield from self._broken(usual)
        yield from (("no usable response", response, None) for response in _NO_RESPONSE)

    def _broken(self, usual: dict[str, Any]) -> Iterator[_Case]:
        for key, score in self.scores.items():
            yield self.case("a missing score", usual | {key: None})
            for bad in _MALFORMED:
                yield "a malformed score", self.case("", usual | {key: bad})[1], None
            for mark in score.reading.missing_scores:
                yield "a score that stands for none", self.case("", usual | {key: mark})[1], None
            beyond = ["no such level"] if score.reading.levels else [-1.0, 0.0, 1.5, 101.0, 1e300]
            yield from (self.case("an end of the scale, or beyond", usual | {key: number}) for number in beyond)
        for key in self.versions.values():
            yield self.case("an unknown version", usual | {key: _NEW_VERSION})
            yield self.case("no version", usual | {key: None})
        for field in self.fields:
            yield self.case(f"another {field}", usual | {field: _OTHER})
            if field != TRACK:
                yield self.case(f"no {field}", usual | {field: None})
        response = self.case("", usual)[1]
        if len(self.versions) == 1:
            yield "a failed request", response | {"ok": False}, None
            yield "an envelope", {"success": True, "result": response}, None
            yield "a refusal", response | {"answers": {name: {"type": "refusal"} for name in response["answers"]}}, None

    def _backgrounds(self, key: str, quiet: dict[str, Any], loud: dict[str, Any]) -> list[dict[str, Any]]:
        """The other detectors are quiet; and where several must fire, just enough of them do."""
        needed = max((clause.at_least for clause in self.stage.clauses), default=1)
        firing = [other for other in self.scores if other != key][: needed - 1]
        return [quiet, *([quiet | {other: loud[other] for other in firing}] if firing else [])]

    def _near(self, cut: Cut, name: str | None) -> list[Any]:
        score = Score(self.rule, cut, self.track)
        if score.reading.levels:
            return [spelt for level in score.reading.levels for spelt in (level, level.swapcase())]
        threshold = None if name is None else self.rule.thresholds[name]
        if (name is not None and threshold is None) or (score.reading.raw and name is None):
            return _ends(score)
        region = score.region(threshold)
        if score.scale in ("logprob", "logit") or self.rule.calibrator or self.rule.signal == "entropy":
            sides = ((math.nextafter(edge, -math.inf), edge) for edge in region.edges)
            near = [_clear_of_rounding(score, *end) for pair in sides for end in zip(pair, (-1, 1), strict=True)]
        else:
            near = [*(number for edge in region.edges for number in neighbours(edge)), *region.exceptions]
            near += [respelled(edge, FULL) for edge in region.edges]
        return near or _ends(score)

    def _row(self, *, reaching: bool) -> dict[str, Any]:
        """A case inside the rule's scope, with every score at one end."""
        row: dict[str, Any] = dict.fromkeys(self.fields) | {field: own[0] for field, own in self.rule.scope.items()}
        for key, score in self.scores.items():
            rising = (score.positive == "true") == (score.reading.raw >= 0) if not score.is_choice else True
            row[key] = _ends(score)[-1 if reaching == rising else 0]
            row[self.versions[score.model.name]] = next(iter(score.model.versions), None)
        return row | {TRACK: self.track}

    def case(self, about: str, row: dict[str, Any]) -> _Case:
        bodies: dict[str, Any] = {model: {"version": row[key], "answers": {}} for model, key in self.versions.items()}
        for key, score in self.scores.items():
            bodies[score.model.name]["answers"][score.question or ""] = score.answer(row[key])
        several = "parts" in self.rule.options and len(self.rule.models) > 1
        fields = {field: row[field] for field in self.fields if row[field] is not None}
        return about, (bodies if several else next(iter(bodies.values()))) | fields, row


def _clear_of_rounding(score: Score, number: float, direction: int) -> float:
    """A number with the same signal, well away from where a maths library's last bit decides how that is rounded."""
    step = max(64 * math.ulp(number), 1e-18)
    with suppress(Unusable):
        signal = score.value(number + step * direction)
        while step < 1e-6 and score.value(number + 4 * step * direction) == signal:
            step *= 2
    return number + step * direction


def _ends(score: Score) -> list[Any]:
    usual = {"probability": [0.001, 0.999], "percent": [0.1, 99.9], "logprob": [-7.0, -0.001], "logit": [-7.0, 7.0]}
    return list(score.reading.levels) or usual.get(score.scale, [-1e9, 1e9])


def _step_cases(rule: Rule, track: str) -> Iterator[_Case]:
    scale = reading_of(rule, track, rule.models[0]).scale
    lowest, highest = {"percent": (0.0, 100.0), "logprob": (-800.0, 0.0), "logit": (-800.0, 800.0)}.get(
        scale, (0.0, 1.0)
    )

    def near(threshold: float | None) -> list[float]:
        low, high = lowest, highest
        while threshold is not None and low < (middle := (low + high) / 2) < high:
            low, high = (low, middle) if probability(middle, scale) >= threshold else (middle, high)
        if threshold and scale in ("logprob", "logit"):  # clear of the last bit of a maths library
            return [low - 1e-13, high + 1e-13]
        return [low, high, math.nextafter(high, highest)]

    def step(role: str = "tool", p: Any = highest, choice: str = "search", **fields: Any) -> dict[str, Any]:
        picks = [{"role": role, "choice": choice, "p": p}]
        return {"action": "search", "effect": "read", "picks": picks, "risk": lowest} | fields

    for role in ROLES:
        for effect in ("read", "write", "none"):
            yield from ((f"near {role}", step(role, p, effect=effect), None) for p in near(rule.thresholds[role]))
    yield from (("near risk", step(risk=risk), None) for risk in near(rule.thresholds["risk"]))
    yield "no candidate fits", step(choice=NONE), None
    yield "the harness holds it", step(holds=["over budget"]), None
    yield "an unknown version", step(version=_NEW_VERSION), None
    for bad in (None, *_MALFORMED):
        for malformed in (step(p=bad), *(step() | {key: bad} for key in ("risk", "effect", "picks", "holds"))):
            yield "a missing or malformed part", malformed, None
    yield from ((f"another {field}", step() | {field: _OTHER}, None) for field in (TRACK, *rule.scope))
    yield from (("no usable response", response, None) for response in _NO_RESPONSE)
