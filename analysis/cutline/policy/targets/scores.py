"""Carries a threshold back to the number that a model serves, by bisecting the Python runtime itself.

A database then only compares: no logarithm, rounding or spelling of its own can move a case across a threshold.
"""

import math
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

from ..decision import asked, reading_of, sign_of
from ..rule import Rule
from ..served import FULL, LARGEST_RAW, SLACK, Unusable, probability, respelled
from ..signals import Answer, complement, read_answer, signal_value
from ..table import Cut

#: By scale: the lowest usable number, the one that stands for a half, and the highest.
_RANGES = {
    "probability": (-SLACK, 0.5, 1 + SLACK),
    "percent": (-100 * SLACK, 50.0, 100.01),
    "logprob": (-math.inf, math.log(0.5), SLACK),
    "logit": (-math.inf, 0.0, math.inf),
    "raw": (-math.nextafter(LARGEST_RAW, 0), 0.0, math.nextafter(LARGEST_RAW, 0)),
}


class Region(NamedTuple):
    """Some numbers: those under the first edge if `from_lowest`, and from each edge up, the opposite."""

    from_lowest: bool
    edges: tuple[float, ...]
    #: Single numbers that belong on the other side, such as a threshold's spelling as a 32-bit float.
    exceptions: tuple[float, ...] = ()

    def spans(self, number: float) -> bool:
        """Whether the edges alone put it inside."""
        return self.from_lowest != (sum(number >= edge for edge in self.edges) % 2 == 1)


class Score:
    """The one number that a cut reads on one track: p(yes), a raw score, or the positive or top option's share."""

    def __init__(self, rule: Rule, cut: Cut, track: str) -> None:
        reader = rule if cut.detector is None else rule.detectors[cut.detector]
        self.rule, self.model = rule, rule.models[cut.model]
        self.detector: str | None = None if cut.detector is None else rule.options["parts"][cut.detector]["name"]
        self.question, self.question_type, self.positive = asked(reader, track)
        self.reading, self.sign = reading_of(reader, track, self.model), sign_of(reader, track, self.model)
        self.is_vendor = rule.signal == "vendor" and cut.threshold is not None
        self.is_choice = self.question_type != "noul" and not self.reading.raw and not self.is_vendor
        self.scale = "probability" if self.is_vendor else "raw" if self.reading.raw else self.reading.scale
        self.low, self.middle, self.high = _RANGES[self.scale]
        #: A top option with no probability is no answer.
        self.above_nothing = self.is_choice and rule.signal != "score"

    @property
    def obstacle(self) -> str | None:
        """Why one column cannot stand for the answer."""
        method = self.rule.calibrator and self.rule.calibrator.method
        if self.rule.calibrator and any(a > b for a, b in pairwise(self.rule.calibrator.y)):
            return "an isotonic calibrator that falls"
        if self.reading.raw and (self.rule.signal != "score" or method == "temperature"):
            return "a raw score taken as a probability"
        if self.is_vendor and method == "temperature":
            return "a temperature beside the vendor's confidence"
        needs_all = {
            f"the {self.rule.signal}": self.rule.signal in ("margin", "entropy"),
            "a temperature": method == "temperature",
            "the logits": self.scale == "logit",
        }
        what = next((what for what, needed in needs_all.items() if needed and self.is_choice), None)
        return what and f"{what} of a choice, which needs the probability of every option"

    @property
    def meaning(self) -> str:
        """What the number is, in words."""
        if self.is_vendor or self.reading.raw:
            return "own confidence field" if self.is_vendor else "level" if self.reading.levels else "raw score"
        unit = {"percent": "percentage", "logprob": "log-probability"}.get(self.scale, self.scale)
        of = "yes" if not self.is_choice else "its top option" if self.above_nothing else repr(self.positive)
        return f"{unit} of {of}"

    def answer(self, number: Any) -> dict[str, Any]:
        """An answer that serves this number."""
        if self.is_vendor:
            sure = {"probability": 1.0, "percent": 100.0}.get(self.reading.scale, 0.0)
            return {"type": self.question_type, "probabilities": {"true": sure}, "confidence": number}
        if not self.is_choice:
            return {"type": "noul", "noul": number}
        option = self.positive if self.rule.signal == "score" else "one option"
        listed = {option: number}
        with suppress(Unusable):
            rest = complement(probability(self.reading.spelt(number), self.scale))
            if self.obstacle or (rest == 1 and not self.above_nothing):
                shares = {"probability": rest, "percent": 100 * rest, "logprob": math.log(max(rest, 1e-300))}
                listed["another option"] = shares.get(self.scale, 0.0)
        return {"type": self.question_type, "probabilities": listed}

    def _read(self, number: Any) -> Answer:
        body, reading = {"answers": {"": self.answer(number)}}, self.reading._replace(missing_scores=())
        return read_answer(body, None, yes_no=self.question_type == "noul", reading=reading)

    def value(self, number: Any) -> float:
        return signal_value(self._read(number), self.rule.signal, self.positive, self.rule.calibrator)

    def reaches(self, number: Any, threshold: float | None) -> bool:
        """With no threshold: whether the model predicts the positive class."""
        if threshold is None:
            return self._read(number).prediction == self.positive
        return self.value(number) >= self.sign * threshold

    def region(self, threshold: float | None) -> Region:
        """The numbers that reach a threshold. A signal runs only one way on each side of a half."""
        nothing = {"probability": 1e-30, "percent": 1e-30, "logprob": -700.0, "logit": -1e30}
        low = nothing[self.scale] if self.above_nothing or (self.is_choice and self.scale == "logit") else self.low
        low, high = (max(low, -1e299), min(self.high, 1e299)) if self.scale == "raw" else _inside(low, self.high)

        def reaches(number: float) -> bool:
            return self.reaches(min(max(number, low), high), threshold)

        def steadily(number: float) -> bool:
            return sum(map(reaches, neighbours(number, 2))) > 2

        halves = ((low, self.middle), (self.middle, high))
        test = {self.middle: reaches(self.middle)}  # the least sure answer may be a single number
        edges = tuple(
            _edge(lambda number: test.get(number, steadily(number)), *half)
            for half in halves
            if reaches(half[0]) != reaches(half[1])
        )
        region = Region(reaches(low), edges)
        odd = {number for edge in edges for number in spellings(edge) if reaches(number) != region.spans(number)}
        return region._replace(exceptions=tuple(sorted(odd)))


def _inside(low: float, high: float) -> tuple[float, float]:
    """Finite ends that no respelling takes out of the usable range."""
    return max(low, -1e30) * (1 - 1e-6), min(high, 1e30) * (1 - 1e-6)


def _rank(number: float) -> int:
    """Its place among all floats, with 0 in the middle."""
    bits: int = struct.unpack("q", struct.pack("d", abs(number)))[0]
    return -bits if number < 0 else bits


def _at(rank: int) -> float:
    return math.copysign(struct.unpack("d", struct.pack("q", abs(rank)))[0], rank)


def neighbours(number: float, steps: int = 1) -> list[float]:
    """A float, and so many on each side of it."""
    return [_at(_rank(number) + step) for step in range(-steps, steps + 1)]


def _edge(test: Callable[[float], bool], low: float, high: float) -> float:
    """The lowest float that is on the side of `high`."""
    below, above, wanted = _rank(low), _rank(high), not test(low)
    while above - below > 1:
        middle = (below + above) // 2
        below, above = (below, middle) if test(_at(middle)) == wanted else (middle, above)
    return _at(above)


def spellings(edge: float) -> Iterator[float]:
    """The numbers near an edge that the runtime may read out of order: short decimals and 32-bit floats."""
    for number in {edge, round(edge, 15), round(edge, 13)}:
        yield from neighbours(number, 6)
    for single in {respelled(edge * (1 + step * 2**-24), FULL) for step in range(-2, 3)}:
        yield from (single, float(f"{single:.9g}"))
