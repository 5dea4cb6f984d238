"""A selection's cases as aligned arrays: signals, truth where it is known, one set of weights, groups and costs."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from cutline.rules.cost import Spend, spend
from cutline.rules.scale import Scale, scored, truth_of
from cutline.schema.arrays import Bools, Floats, Ints
from cutline.schema.coded import Coded
from cutline.schema.prices import Price
from cutline.stats.masks import Mask, all_of, any_of, negated
from cutline.stats.sampling import LEVEL, randomness
from cutline.stats.sweep import Sweep
from cutline.stats.weights import Weights
from cutline.store.answers import Answers
from cutline.store.sample import Sample
from cutline.store.sampling import RANDOM

A = TypeVar("A", bound=Any)
#: Random labels on this share of the traffic stand for it, so that costs and misses describe the very same cases.
NEARLY_ALL = 0.9


class Over(Enum):
    """The cases that a figure counts."""

    #: Every request, labelled or not, failed or not; `TRAFFIC` lets random labels on nearly all of them stand for it.
    TRAFFIC, EVERY_REQUEST = "traffic", "every request"
    #: The labelled requests; those of them with a usable answer at the first stage; those with one at the last.
    LABELLED, ANSWERED, JUDGED = "labelled", "answered", "judged"


@dataclass(frozen=True)
class Signal:
    """One number from each of one model's answers."""

    model: str
    scale: Scale
    #: A detector's own cases, which are about its own question.
    detector: Sample | None = None
    #: The rule can decide a case without it, so such a case still counts as answered.
    optional: bool = False


class Population:
    """The cases of a sample, or some `rows` of them. A cut names its signal by its place in `signals`.

    The first stage reads the first signal, or every detector's. With `one_against_rest`, an answer to a choice is right
    if it is on the gold's side of the positive class. With `counts`, its traffic takes in those of the first model.
    """

    def __init__(
        self,
        cases: Sample,
        signals: tuple[Signal, ...],
        *,
        one_against_rest: bool = False,
        rows: Bools | None = None,
        name: tuple[Hashable, ...] = (),
        counts: bool = True,
    ) -> None:
        self.cases = cases
        self.signals = signals
        self.one_against_rest = one_against_rest
        self._rows = rows
        self._name = name
        self.n = cases.n if rows is None else int(np.count_nonzero(rows))
        self._first = range(len(signals) if signals[0].detector else 1)
        # One model's counts cannot say what another detector gave the same requests.
        self._counts = counts and len(self._first) == 1 and signals[0].model in cases.models_with_counts
        self._computed: dict[Hashable, Any] = {}

    def over(self, cases: Over) -> "Population":
        if cases in (Over.TRAFFIC, Over.EVERY_REQUEST):
            if cases is Over.TRAFFIC and self._once("judged stand in", self._judged_stand_in):
                return self.over(Over.JUDGED)
            traffic = self.traffic if cases is Over.TRAFFIC else self.whole
            return traffic.where("asked", lambda: traffic.asked)
        rows = {Over.LABELLED: lambda: self.asked, Over.ANSWERED: lambda: self.answered, Over.JUDGED: self._judged}
        return self.where(cases, lambda: all_of(self.labelled, rows[cases]()))

    def where(self, name: Hashable, rows: Callable[[], Mask]) -> "Population":
        """Some of these cases. `name` tells them from any others."""

        def make() -> Population | None:
            if np.all(kept := rows()):
                return None
            chosen = np.zeros(self.cases.n, dtype=bool)
            chosen[slice(None) if self._rows is None else self._rows] = kept
            named = (*self._name, name)
            return Population(
                self.cases,
                self.signals,
                one_against_rest=self.one_against_rest,
                rows=chosen,
                name=named,
                counts=self._counts,
            )

        return self._once(("where", name), make) or self

    def in_slice(self, field: str, value: str) -> "Population":
        return self.where((field, value), lambda: self.slices(field).equals(value))

    @property
    def without_counts(self) -> "Population":
        """With only the cases that were imported one by one for its traffic."""

        def make() -> Population:
            return Population(self.cases, self.signals, one_against_rest=self.one_against_rest, counts=False)

        return self._once("without counts", make) if self._counts else self

    def sliced_by(self, field: str | None) -> "Population":
        """Counts that were not grouped by a field cannot say what happens in its slices."""

        def is_grouped() -> bool:
            whole = self.whole
            return not whole.cases.counted or bool(
                (whole.slices(str(field)).codes >= 0)[whole.cases.counted.is_cell].any()
            )

        return (
            self if not (field and self._counts) or self._once(("grouped", field), is_grouped) else self.without_counts
        )

    @property
    def whole(self) -> "Population":
        """Every case that the first model was asked, in no fixed order; these, if that is all."""

        def make() -> Population | None:
            traffic = self.cases.traffic(self.signals[0].model, counts=self._counts)
            if traffic is self.cases:
                return None
            signals = tuple(
                replace(signal, detector=signal.detector and signal.detector.traffic(signal.model, counts=self._counts))
                for signal in self.signals
            )
            return Population(traffic, signals, one_against_rest=self.one_against_rest, counts=False)

        return self._once("whole", make) or self

    @property
    def traffic(self) -> "Population":
        """`whole`; or these, if they are nearly all of it or if a middle model has left too much of it unanswered."""

        def stand_in() -> bool:
            whole, random = self.whole, self.cases.sampling.drawn == RANDOM
            middle = () if self.signals[0].detector else range(1, len(self.signals) - 1)
            enough = NEARLY_ALL * whole.cases.requests()
            return (random and int(np.count_nonzero(whole.cases.labelled)) >= enough) or any(
                whole.cases.requests(whole.usable(place)) < enough for place in middle
            )

        return self if self.whole is self or self._once("stands in", stand_in) else self.whole

    @cached_property
    def weights(self) -> Weights:
        return self.cases.weights if self._rows is None else self.cases.weights[self._rows]

    @cached_property
    def groups(self) -> Ints | None:
        return None if self.cases.groups is None else self._of(self.cases.groups)

    @property
    def times(self) -> Floats | None:
        return None if self.cases.times is None else self._of(self.cases.times)

    def slices(self, field: str) -> Coded:
        return self._once(("slices", field), lambda: self._of(self.cases.field(field)))

    def sign(self, place: int) -> int:
        """A value reaches a threshold if it is at least this times the threshold."""
        answers = self._answers(place)
        return 1 if answers is None else self.signals[place].scale.sign(answers)

    def values(self, place: int) -> Floats:
        """NaN where there is none."""
        return self._column("values", place, self.signals[place].scale.values, np.nan)

    def missing(self, place: int) -> Mask:
        return self._once(("missing", place), lambda: gaps if (gaps := np.isnan(self.values(place))).any() else False)

    def usable(self, place: int) -> Bools:
        """The model answered, if only with a hard label."""
        return self._column("usable", place, lambda _, answers: answers.usable, False)

    def says_positive(self, place: int) -> Bools:
        return self._column("says positive", place, _predicts_positive, False)

    def right(self, place: int) -> Bools:
        return self._column("right", place, right_answers if self.one_against_rest else _correct, False)

    def spend(self, place: int, price: Price) -> Spend:
        rows = np.ones(self.n, dtype=bool) if self._rows is None else self._rows
        single = ~self.cases.counted.is_cell if self.cases.counted else True
        return self._once(
            ("spend", place, price),
            lambda: spend(self.cases.answers(self.signals[place].model), price, rows, self.weights.values, single),
        )

    @cached_property
    def truth(self) -> Bools:
        """On a score, the case is positive for some detector. On a confidence, the first model's answer is right."""
        if not self.signals[0].scale.on_score:
            return self.right(0)
        return np.asarray(any_of(*map(self.positive_for, self._first)))

    def positive_for(self, place: int) -> Bools:
        """By the gold of one detector's own question."""
        return self._column("truth", place, partial(truth_of, scale=self.signals[place].scale), False)

    @cached_property
    def labelled(self) -> Bools:
        each = (self._column("labelled", place, lambda cases, _: cases.labelled, False) for place in self._first)
        return np.asarray(all_of(*each))

    @property
    def asked(self) -> Bools:
        each = (self._column("asked", place, lambda _, answers: answers.asked, False) for place in self._first)
        return np.asarray(any_of(*each))

    @cached_property
    def answered(self) -> Mask:
        """The first stage has every value that it needs. A hard label is an answer too, though never a sure one."""
        valued = negated((all_of if self.signals[0].optional else any_of)(*map(self.missing, self._first)))
        if valued is True or self.signals[0].scale.on_score:
            return valued
        return valued | self._column("hard", 0, lambda _, answers: answers.hard, False)

    def sweep(self, place: int) -> Sweep:
        """These cases by one signal. Those that lack it are routed alike at every threshold, so any place will do."""
        signal = self.signals[place]

        def make() -> Sweep:
            values = self.values(place) if self.missing(place) is False else np.nan_to_num(self.values(place))
            return Sweep(values, self.truth, self.groups, self.weights, self.sign(place))

        if place == 0 and not signal.detector and not self.one_against_rest and self.n and self.labelled.all():
            shared = scored(self.cases, signal.model, signal.scale)
            if np.array_equal(shared.usable, np.ones(self.n, dtype=bool) if self._rows is None else self._rows):
                return shared.sweep
        return self.cases.cached(("sweep", self.signals, self.one_against_rest, self._name, place), make)

    def _judged_stand_in(self) -> bool:
        """As in a benchmark with a few gaps; not as in a log, where the first stage picked the cases for the last."""
        if len(self.signals) == len(self._first) or self.cases.sampling.drawn != RANDOM or self.traffic is not self:
            return False
        judged = self.over(Over.JUDGED)
        if not judged.n or judged.n < NEARLY_ALL * self.over(Over.LABELLED).n:
            return False
        valued = ~np.isnan(values := self.values(0))
        seen, gaps = values[valued & self._judged()], values[valued & negated(self._judged())]
        if not (len(seen) and len(gaps)):
            return True
        return bool(seen.min() <= np.median(gaps) <= seen.max()) and randomness(np.sort(values[valued]), gaps) > LEVEL

    def _judged(self) -> Mask:
        return all_of(self.asked, len(self.signals) == len(self._first) or self.usable(len(self.signals) - 1))

    def _answers(self, place: int) -> Answers | None:
        """A rule can be replayed where a later model has no answers."""
        signal = self.signals[place]
        cases = signal.detector or self.cases
        return cases.answers(signal.model) if signal.model in cases.models or not place else None

    def _column(self, name: str, place: int, read: Callable[[Sample, Answers], A], fill: object) -> A:
        def make() -> Any:
            cases = self.signals[place].detector or self.cases
            if (answers := self._answers(place)) is None:
                return np.full(self.n, fill)
            if cases is self.cases:
                return self._of(read(cases, answers))
            places = self.cases.cached(("places in", cases), lambda: cases.places(self.cases))
            return np.append(read(cases, answers), np.full(1, fill))[self._of(places)]

        column: A = self._once((name, place), make)
        return column

    def _of(self, column: A) -> A:
        kept: A = column if self._rows is None else column[self._rows]
        return kept

    def _once(self, key: Hashable, make: Callable[[], A]) -> A:
        if key not in self._computed:
            self._computed[key] = make()
        value: A = self._computed[key]
        return value


def right_answers(sample: Sample, answers: Answers) -> Bools:
    """On a choice with a positive class, an answer is right if it is on the gold's side of that class."""
    right = answers.correct.copy()
    for code, part in enumerate(sample.scope.parts):
        if part.positive and part.type != "noul":
            says = np.where(np.isnan(answers.score), answers.prediction.equals(part.positive), answers.score >= 0.5)
            np.copyto(right, says == sample.positives_in(code), where=sample.track.codes == code)
    return right & answers.usable


def _correct(_: Sample, answers: Answers) -> Bools:
    return answers.correct if answers.usable.all() else answers.correct & answers.usable


def _predicts_positive(sample: Sample, answers: Answers) -> Bools:
    says = np.zeros(sample.n, dtype=bool)
    for code, part in enumerate(sample.scope.parts):
        says |= (sample.track.codes == code) & answers.prediction.equals(str(part.positive))
    return says
