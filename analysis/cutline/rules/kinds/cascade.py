"""The rule that asks two or three models in turn, until one is sure enough.

Its thresholds are named as in the policy: `first`, `first:TRACK` where a track has its own, and `second`.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from cutline.policy import Rule
from cutline.policy.presets import track_key
from cutline.rules.assumptions import Assumptions, assumed
from cutline.rules.axis import Axis
from cutline.rules.cost import MILLION, Latency, Spend, known, latencies, monthly, spend, untimed, with_traffic
from cutline.rules.goals import Goal
from cutline.rules.kind import Outcomes, Thresholds
from cutline.rules.kinds.cascade_notices import cascade_notices
from cutline.rules.kinds.cascade_results import Alone, Cascade, CascadeCurve, OnTrack, Stage, cascade_summary
from cutline.rules.kinds.on_answers import OnAnswers
from cutline.rules.metrics import ANSWER_ACCURACY, CASCADE_LOSS, LOCAL_ERROR, LOCAL_SHARE
from cutline.rules.scale import Scale, scored
from cutline.rules.traffic import known_levels
from cutline.schema.arrays import Bools, Floats, Ints
from cutline.schema.coded import Coded
from cutline.schema.errors import InputError, SelectionError
from cutline.stats.paired import paired
from cutline.stats.parallel import in_parallel
from cutline.stats.rates import rate
from cutline.stats.threshold_curve import ThresholdCurve, saving
from cutline.stats.weights import Weights
from cutline.stats.wilson import ratio
from cutline.store.answers import Answers
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace


@dataclass(frozen=True, eq=False)
class Routing:
    """By case: whether each model is asked and whether its answer stands; then how it ends."""

    asked: list[Bools]
    kept: list[Bools]
    correct: Bools
    cost: Floats
    ms: Floats


class CascadeRule(OnAnswers):
    """The labelled cases that the last model answered. A model with no usable signal escalates, as in the policy."""

    name, main, set_by_budget = "cascade", "first", True
    purpose = "Keeps a model's answer when it is sure enough, and otherwise asks the next model."
    acted, on_none = "kept by the first model", "keeps no answer of the first model"
    actions = ("accept", "escalate", "escalate")
    traffic, limited, metrics = LOCAL_SHARE, (LOCAL_ERROR,), (LOCAL_ERROR, LOCAL_SHARE, ANSWER_ACCURACY)

    def __init__(
        self,
        workspace: Workspace,
        sample: Sample,
        models: Sequence[str],
        *,
        signal: str = "confidence",
        per_track: bool = False,
        whole_answer: bool = False,
        assume: Assumptions | None = None,
    ) -> None:
        """With a positive class an answer is judged as that class against the rest, unless `whole_answer` is set."""
        if len(models) not in (2, 3) or len(set(models)) < len(models):
            raise InputError("A cascade takes two or three different models.", remedy="Name the cheapest first.")
        super().__init__(sample, models, confidence_scale(signal))
        if raw := [m for m in self.models if sample.index.any_raw and m in sample.models and sample.answers(m).raw]:
            problem = f"{raw[0]} gives raw scores, with no answer or confidence for a cascade to use."
            raise SelectionError(problem, remedy="Use it as the screen of a review, or as a gate.")
        self.per_track = per_track
        self.one_against_rest = not whole_answer and any(
            part.positive and part.type != "noul" for part in sample.scope.parts
        )
        self.assumptions = assumed(workspace, sample, assume)
        self._prices = tuple(map(workspace.settings.price, self.models))
        #: All that the figures depend on, besides the cases and the thresholds.
        self.priced_key = (self.key, self._prices, self.assumptions)

    @classmethod
    def saved(cls, workspace: Workspace, sample: Sample, rule: Rule) -> Self:
        models, whole = [model.name for model in rule.models], not rule.options.get("one_against_rest")
        return cls(
            workspace, sample, models, signal=rule.signal, per_track=is_per_track(rule.thresholds), whole_answer=whole
        )

    @classmethod
    def chart_threshold(cls, rule: Rule) -> float | None:
        return None if is_per_track(rule.thresholds) else rule.thresholds[cls.main]

    @property
    def key(self) -> Hashable:
        return self.name, self.models, self.scale, self.per_track, self.one_against_rest

    @property
    def positive(self) -> str | None:
        return self.cases.selection.positive if self.one_against_rest else None

    def options(self) -> dict[str, Any]:
        own = {"assumptions": Assumptions(volume=self.assumptions.volume).stated, "searched": 1}
        return super().options() | own | ({"one_against_rest": True} if self.one_against_rest else {})

    def truth(self, answers: Answers) -> Bools:
        return right_answers(self.cases, answers) if self.one_against_rest else answers.correct

    def reached(self, values: Floats, thresholds: Thresholds) -> Bools:
        return values >= _first_thresholds(self.cases.track, thresholds)

    def known_levels(self, name: str) -> Floats | None:
        return known_levels(scored(self.cases, self.models[name == "second"], self.scale))

    def complete(self, found: Thresholds) -> dict[str, float | None]:
        return {self.main: None, **found}

    def position(self, thresholds: Thresholds, axis: str) -> float | None:
        return thresholds.get(axis, thresholds[self.main])

    @cached_property
    def rows(self) -> Bools:
        """The cases that the figures cover."""
        if self.is_traffic:
            return self.first.answers.expected
        rows = self.first.answers.expected & self.cases.answers(self.models[-1]).usable
        if not all((scored(self.cases, model, self.scale).usable & rows).any() for model in self.models[:-1]):
            raise SelectionError(f"{' and '.join(self.models)} have answered none of the same labelled cases.")
        return rows

    @cached_property
    def values(self) -> list[Floats]:
        return [scored(self.cases, model, self.scale).values[self.rows] for model in self.models[:-1]]

    @cached_property
    def correct(self) -> list[Bools]:
        return [(self.truth(answers) & answers.usable)[self.rows] for answers in map(self.cases.answers, self.models)]

    @cached_property
    def spends(self) -> list[Spend]:
        priced, rows = list(zip(self.models, self._prices, strict=True)), self.rows
        return in_parallel(lambda pair: spend(self.cases.answers(pair[0]), pair[1], rows), priced)

    @cached_property
    def groups(self) -> Ints | None:
        return None if self.cases.groups is None else self.cases.groups[self.rows]

    @cached_property
    def weights(self) -> Weights:
        return self.cases.weights[self.rows]

    @cached_property
    def _all(self) -> Self | None:
        """On all the traffic, unless a middle model has left too much of it unanswered to be routed."""
        twin = self.on_traffic
        return (
            twin if twin and all(twin.cases.answers(model).usable.mean() > 0.9 for model in self.models[1:-1]) else None
        )

    def outcomes(self, thresholds: Thresholds) -> Outcomes:
        """Where the last model has no answer, it is taken to be right."""
        found = super().outcomes(thresholds)
        last = self.cases.answers(self.models[-1]) if self.models[-1] in self.cases.models else None
        only_last = ~found.truth & (last is None or self.truth(last) | ~last.usable)
        return replace(found, trials=found.trials | {CASCADE_LOSS.limit: CASCADE_LOSS.trial(found.acted, ~only_last)})

    @cached_property
    def track(self) -> Coded:
        return self.cases.track[self.rows]

    @property
    def tracks(self) -> tuple[str, ...]:
        """Those on which the first model has a signal, and so can have a threshold of their own."""
        return self.cases.cached((self.key, "tracks"), lambda: self.cases.track[self.first.usable].present())

    def signals(self, name: str) -> ThresholdCurve:
        def make() -> ThresholdCurve:
            stage, own = int(name == "second"), self._ruled_by(name)
            if own is True and not self.one_against_rest:
                return scored(self.cases, self.models[stage], self.scale).curve(self.rows)
            return ThresholdCurve(
                np.where(own, self.values[stage], np.nan), self.correct[stage], self.groups, self.weights
            )

        return self.cases.cached((self.key, name), make)

    def routing(self, thresholds: Thresholds) -> Routing:
        return self._route(self._reached(thresholds))

    def curve(self, name: str, at: Floats, thresholds: Thresholds, *, timed: bool = True) -> CascadeCurve:
        """The figures as the threshold `name` moves, with the others as given."""
        everything = self._all._curve(name, at, thresholds, timed) if self._all else None
        label_free = ("local_share", "last_share", "cost", "saving", "mean_ms", "p50_ms", "p95_ms")
        return with_traffic(self._curve(name, at, thresholds, timed), everything, label_free)

    def _curve(self, name: str, at: Floats, thresholds: Thresholds, timed: bool) -> CascadeCurve:
        signals, reached, stage = self.signals(name), self._reached(thresholds), int(name == "second")
        sides = (reached[stage] | signals.live, reached[stage] & ~signals.live)
        high, low = (self._route([side if i == stage else other for i, other in enumerate(reached)]) for side in sides)
        points, first, last = signals.at(at), self.correct[0], self.correct[-1]
        local, escalated = (high.kept[0], low.kept[0]), (high.kept[-1], low.kept[-1])
        cost = MILLION * points.mean((high.cost, low.cost))
        return CascadeCurve(
            points.thresholds,
            points.rate(local),
            points.rate(escalated),
            points.rate(*LOCAL_ERROR.pairs(first, local)),
            points.rate((high.correct, low.correct)),
            points.rate((high.correct & ~last, low.correct & ~last)),
            points.rate((last & ~high.correct, last & ~low.correct)),
            points.rate((escalated[0] & first, escalated[1] & first), escalated),
            points.rate((escalated[0] & last, escalated[1] & last), escalated),
            cost,
            saving(cost, MILLION * self._mean(self.spends[-1].cost)),
            *(latencies(points, (high.ms, low.ms)) if timed else untimed(points)),
        )

    def alone(self) -> tuple[Alone, ...]:
        def on_its_own(place: int) -> Alone:
            priced = self._all or self
            cost, times = MILLION * priced._mean(priced.spends[place].cost), priced._latency(priced.spends[place].ms)
            accuracy = rate(self.correct[place], groups=self.groups, weights=self.weights)
            return Alone(
                self.models[place], accuracy, known(cost), known(monthly(cost, self.assumptions.volume)), times
            )

        return self.cases.cached(("alone", self.priced_key), lambda: tuple(map(on_its_own, range(len(self.models)))))

    def axes(self, goal: Goal) -> dict[str, Axis]:
        """They rest on every answer of the first model, also where the last has none."""
        first, sample = self.first, self.cases
        quantity = f"the error among the answers kept by {self.models[0]}{' on each track' * self.per_track}"
        if not self.per_track and not self.one_against_rest:
            return {self.main: self.first_axis(quantity=quantity)}
        own = {track_key(track): sample.track.equals(track) for track in self.tracks} if self.per_track else {}
        truth = self.truth(first.answers)
        return {
            name: Axis.over(
                np.where(rows, first.values, np.nan),
                truth,
                sample.groups,
                sample.weights,
                quantity=quantity,
                label=name.partition(":")[2],
            )
            for name, rows in (own or {self.main: first.usable}).items()
        }

    def measure(self, thresholds: Thresholds) -> Cascade:
        result = self._measure(thresholds)
        if self._all:
            everything = self._all._measure(thresholds)
            stages = (
                with_traffic(*both, ("asked", "answered", "cost_per_million"))
                for both in zip(result.stages, everything.stages, strict=True)
            )
            tracks = {row.track: row for row in everything.by_track}
            by_track = (
                with_traffic(row, tracks.get(row.track), ("local_share", "cost_per_million")) for row in result.by_track
            )
            result = replace(result, stages=tuple(stages), by_track=tuple(by_track))
            result = with_traffic(
                result, everything, ("local_share", "cost_per_million", "cost_per_month", "saving", "latency")
            )
        return replace(result, summary=cascade_summary(result))

    def _mean(self, values: Floats) -> float:
        return float(np.average(values, weights=self.weights.values))

    def _latency(self, ms: Floats) -> Latency:
        quantiles = np.quantile(ms, (0.5, 0.95), method="inverted_cdf", weights=self.weights.values)
        return Latency(*map(known, (self._mean(ms), *quantiles)))

    def _measure(self, thresholds: Thresholds) -> Cascade:
        routing, alone, groups = self.routing(thresholds), self.alone(), self.groups
        unscored = int(np.count_nonzero(np.isnan(self.values).any(axis=0)))
        cost = MILLION * self._mean(routing.cost)
        return Cascade(
            summary="",
            models=self.models,
            signal=self.scale.signal,
            threshold=None if is_per_track(thresholds) else thresholds["first"],
            thresholds=dict(thresholds),
            n=len(routing.correct) - unscored,
            unscored=unscored,
            local_share=rate(routing.kept[0], groups=groups, weights=self.weights),
            local_error=LOCAL_ERROR.rate(routing.kept[0], routing.correct, groups=groups, weights=self.weights),
            accuracy=rate(routing.correct, groups=groups, weights=self.weights),
            cost_per_million=known(cost),
            cost_per_month=known(monthly(cost, self.assumptions.volume)),
            saving=known(saving(cost, MILLION * self._mean(self.spends[-1].cost))),
            latency=self._latency(routing.ms),
            against_last=paired(routing.correct, self.correct[-1], groups=groups, weights=self.weights),
            first_only=alone[0],
            last_only=alone[-1],
            alone=alone,
            stages=tuple(self._stage(routing, place) for place in range(len(self.models))),
            by_track=self._by_track(routing, thresholds),
            assumptions=self.assumptions,
            warnings=cascade_notices(self, routing),
            system=self,
        )

    def _stage(self, routing: Routing, place: int) -> Stage:
        groups, asked, kept = self.groups, routing.asked[place], routing.kept[place]
        return Stage(
            self.models[place],
            rate(asked, groups=groups, weights=self.weights),
            rate(kept, groups=groups, weights=self.weights),
            rate(routing.correct, kept, groups=groups, weights=self.weights, reason="it answers no case"),
            known(MILLION * self._mean(asked * self.spends[place].cost)),
        )

    def _by_track(self, routing: Routing, thresholds: Thresholds) -> tuple[OnTrack, ...]:
        def on_track(track: str) -> OnTrack:
            rows, weights = self.track.equals(track), self.weights.of(len(routing.cost))
            shares = (
                rate(hits, rows, groups=self.groups, weights=self.weights)
                for hits in (routing.kept[0], routing.correct, self.correct[-1])
            )
            local, accuracy, last = shares
            threshold = thresholds.get(track_key(track), thresholds["first"])
            return OnTrack(
                track,
                threshold,
                local,
                accuracy,
                last,
                known(MILLION * ratio(routing.cost[rows] @ weights[rows], weights[rows].sum())),
            )

        return tuple(map(on_track, self.track.present())) if len(self.track.names) > 1 else ()

    def _ruled_by(self, name: str) -> Bools | bool:
        return self.track.equals(name.partition(":")[2]) if ":" in name else True

    def _reached(self, thresholds: Thresholds) -> list[Bools]:
        limits = [_first_thresholds(self.track, thresholds), np.array(thresholds.get("second"), dtype=float)]
        return [values >= limit for values, limit in zip(self.values, limits, strict=False)]

    def _route(self, reached: list[Bools]) -> Routing:
        asked = [np.ones(len(reached[0]), dtype=bool)]
        for sure in reached:
            asked.append(asked[-1] & ~sure)
        kept = [*(here & sure for here, sure in zip(asked, reached, strict=False)), asked[-1]]
        correct = np.logical_or.reduce([stands & right for stands, right in zip(kept, self.correct, strict=True)])
        cost, ms = self.spends[0].cost, self.spends[0].ms
        for here, spent in zip(asked[1:], self.spends[1:], strict=True):
            cost, ms = cost + here * spent.cost, ms + here * spent.ms
        return Routing(asked, kept, correct, cost, ms)


def right_answers(sample: Sample, answers: Answers) -> Bools:
    """On a choice with a positive class, an answer is right if it is on the gold's side of that class."""
    right = answers.correct.copy()
    for code, part in enumerate(sample.scope.parts):
        if part.positive and part.type != "noul":
            says = np.where(np.isnan(answers.score), answers.prediction.equals(part.positive), answers.score >= 0.5)
            np.copyto(right, says == sample.positives_in(code), where=sample.track.codes == code)
    return right & answers.usable


def _first_thresholds(track: Coded, thresholds: Thresholds) -> Floats:
    own = [thresholds.get(track_key(name), thresholds["first"]) for name in track.names]
    by_track = np.array(own, dtype=float)
    return by_track[track.codes] if len(set(own)) > 1 else by_track[:1]


def is_per_track(thresholds: Thresholds) -> bool:
    return any(":" in name for name in thresholds)


def confidence_scale(signal: str) -> Scale:
    if signal == "score":
        remedy = "Use confidence, margin, entropy or vendor."
        raise InputError("A cascade escalates on how sure a model is, not on its score.", remedy=remedy)
    return Scale(signal)
