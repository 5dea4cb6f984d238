"""The rule that asks models in turn, until one is sure enough.

Its thresholds are named as in the policy: `first`, `first:TRACK` where a track has its own, `second` and so on.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from cutline.policy import Rule
from cutline.policy.presets import track_key
from cutline.rules.assumptions import Assumptions
from cutline.rules.cost import finite_or_none, monthly
from cutline.rules.goals import Goal
from cutline.rules.knob import Knob
from cutline.rules.measure import Amount, Columns
from cutline.rules.metrics import (
    ANSWER_ACCURACY,
    CASCADE_LOSS,
    FN,
    FP,
    LOCAL_ERROR,
    LOCAL_SHARE,
    TP,
    FailureMasks,
    Metric,
)
from cutline.rules.population import Over
from cutline.rules.presets.cascade_notices import cascade_notices
from cutline.rules.presets.cascade_results import Alone, Cascade, OnTrack, Stage, cascade_summary
from cutline.rules.presets.priced import PricedRule, latency, timing
from cutline.rules.presets.table_rule import Curve
from cutline.rules.route import Routed, Thresholds
from cutline.rules.scale import Scale, scored
from cutline.rules.traffic import known_levels
from cutline.schema.arrays import Floats
from cutline.schema.errors import InputError, SelectionError
from cutline.stats.masks import Mask, any_of, as_array
from cutline.stats.paired import difference_interval, paired
from cutline.stats.points import saving
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace


def _right(stage: int) -> Callable[[Routed], Mask]:
    """That one model's answer is right; -1 is the last."""
    return lambda routed: routed.population.right(routed.table.stages[stage].model)


def _reaching_last(routed: Routed) -> Mask:
    return routed.arriving(len(routed.table.stages) - 1)


ACCURACY = replace(
    ANSWER_ACCURACY, meaning="The share of final answers that are right.", over=Over.JUDGED, truth=Routed.ends_right
)
LAST_SHARE = Metric(
    "last_share",
    "Reach the fallback",
    "The share that the fallback answers.",
    TP + FP,
    over=Over.TRAFFIC,
    acted=_reaching_last,
)
#: The cases that only the cascade, and only the last model alone, gets right.
_WINS = replace(ACCURACY, key="only_cascade", counts=FP, acted=Routed.ends_right, truth=_right(-1))
_LOSSES = replace(_WINS, key="only_last", counts=FN)
#: Among the cases that reach the last model, the accuracy of the first and of the last.
_FIRST_THERE = replace(
    ACCURACY, key="first_on_escalated", counts=TP, among=TP + FP, acted=_reaching_last, truth=_right(0)
)
_LAST_THERE = replace(_FIRST_THERE, key="last_on_escalated", truth=_right(-1))


class CascadeRule(PricedRule):
    """Accuracy is on the labelled cases that the last model answered. A model with no usable signal escalates."""

    name, main, set_by_budget, takes_mix = "cascade", "first", True, False
    purpose = "Keeps a model's answer when it is sure enough, and otherwise asks the next model."
    acted, on_none = "kept by the first model", "keeps no answer of the first model"
    traffic, limited = LOCAL_SHARE, (LOCAL_ERROR,)
    metrics: ClassVar[tuple[Metric, ...]] = (LOCAL_ERROR, LOCAL_SHARE, ACCURACY)
    further = (LAST_SHARE, _WINS, _LOSSES, _FIRST_THERE, _LAST_THERE)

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
        if len(models) < 2 or len(set(models)) < len(models):
            raise InputError("A cascade takes two or more different models.", remedy="Name the cheapest first.")
        super().__init__(workspace, sample, models, confidence_scale(signal), assume)
        if raw := [m for m in self.models if sample.index.any_raw and m in sample.models and sample.answers(m).raw]:
            problem = f"{raw[0]} gives raw scores, with no answer or confidence for a cascade to use."
            raise SelectionError(problem, remedy="Use it as the screen of a review, or as a gate.")
        self.per_track = per_track
        self.one_against_rest = not whole_answer and any(
            part.positive and part.type != "noul" for part in sample.scope.parts
        )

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
    def quantity(self) -> str:
        return f"the error among the answers kept by {self.model}{' on each track' * self.per_track}"

    def options(self) -> dict[str, Any]:
        own = {"assumptions": Assumptions(volume=self.assumptions.volume).stated, "searched": 1}
        return super().options() | own | ({"one_against_rest": True} if self.one_against_rest else {})

    def known_levels(self, name: str) -> Floats | None:
        return known_levels(scored(self.cases, self.model_at(name), self.scale))

    def model_at(self, name: str) -> str:
        """The model that a threshold is on."""
        return self.models[self.table().cut_of(name).model]

    @property
    def later(self) -> list[str]:
        """The names of the thresholds after the first model's."""
        return [str(cut.threshold) for cut in self.table().cuts][1:]

    def complete(self, found: Thresholds) -> dict[str, float | None]:
        return {self.main: None, **found}

    def position(self, thresholds: Thresholds, knob: str) -> float | None:
        return thresholds.get(knob, thresholds[self.main])

    @property
    def tracks(self) -> tuple[str, ...]:
        """Those on which the first model has a signal, and so can have a threshold of their own."""
        return self.cases.cached((self.key, "tracks"), lambda: self.cases.track[self.first.usable].present())

    def knobs(self, goal: Goal) -> dict[str, Knob]:
        """They rest on every answer of the first model, also where the last has none."""
        knob, sample = Knob.of(self.first), self.cases
        if self.one_against_rest:
            knob = Knob.over(knob.values, self.population.truth, sample.groups, sample.weights)
        if not self.per_track:
            return {self.main: knob}
        return {track_key(track): knob.within(sample.track.equals(track), track) for track in self.tracks}

    def trials(self, routed: Routed) -> dict[str, FailureMasks]:
        """Where the last model has no answer, it is taken to be right."""
        cases, last = routed.population, len(self.models) - 1
        only_last = ~cases.truth & (cases.right(last) | ~cases.usable(last))
        return super().trials(routed) | {CASCADE_LOSS.limit: CASCADE_LOSS.failures(routed.acted(), ~only_last)}

    def measured_figures(self, *, timed: bool) -> Iterable[Metric | Amount]:
        for model in self.models:
            self.cases.answers(model)  # raises for one that is not here
        judged = self.population.over(Over.JUDGED)
        if not judged.n or any(np.all(judged.missing(stage)) for stage in range(len(self.models) - 1)):
            raise SelectionError(f"{' and '.join(self.models)} have answered none of the same labelled cases.")
        return *super().measured_figures(timed=timed), *self._costs(), *[timing(self.wait)] * timed

    def _costs(self) -> list[Amount]:
        return [self.cost(f"cost_{stage}", stage) for stage in range(len(self.models))]

    def derived(self, curve: Curve, thresholds: Thresholds, **how: Any) -> Columns:
        cost = sum(getattr(curve, amount.key) for amount in self._costs())
        cases, (wins, losses) = self.population.over(Over.JUDGED), (curve.only_cascade, curve.only_last)
        # With groups or weights the interval is no running sum, and only `figures` has it.
        counted = cases.groups is None and not cases.weights
        low, high = difference_interval(wins.count, losses.count, cases.n) if counted else [cost * np.nan] * 2
        return {
            "cost_per_million": cost,
            "cost_per_month": monthly(cost, self.assumptions.volume),
            "saving": saving(cost, self.alone(len(self.models) - 1, thresholds)["cost"][0]),
            "lead": wins.value - losses.value,
            "lead_low": low,
            "lead_high": high,
        }

    def figures(self, thresholds: Thresholds) -> Cascade:
        point, stages = self.point(thresholds), range(len(self.models))
        routed = self.route(thresholds, cases := self.population.over(Over.JUDGED))
        alone = tuple(self._alone(stage, thresholds) for stage in stages)
        unscored = int(np.count_nonzero(any_of(*map(cases.missing, stages[:-1]))))
        right = as_array(routed.ends_right(), cases.n)
        tracks = cases.slices("track").present() if len(self.cases.tracks) > 1 else ()
        result = self.record(
            Cascade,
            point,
            summary="",
            models=self.models,
            signal=self.scale.signal,
            threshold=None if is_per_track(thresholds) else thresholds["first"],
            thresholds=dict(thresholds),
            n=cases.n - unscored,
            unscored=unscored,
            latency=latency(vars(point)),
            against_last=paired(right, cases.right(stages[-1]), groups=cases.groups, weights=cases.weights),
            first_only=alone[0],
            last_only=alone[-1],
            alone=alone,
            stages=tuple(self._stage(stage, thresholds, point) for stage in stages),
            by_track=tuple(self._on_track(track, thresholds) for track in tracks),
            assumptions=self.assumptions,
            warnings=cascade_notices(self, routed),
            system=self,
        )
        return replace(result, summary=cascade_summary(result))

    def _alone(self, stage: int, thresholds: Thresholds) -> Alone:
        [accuracy] = self.measure([replace(ACCURACY, truth=_right(stage))], thresholds, moving=None).values()
        alone = self.alone(stage, thresholds)
        month = monthly(alone["cost"], self.assumptions.volume)
        return Alone(
            self.models[stage], accuracy.at(0), finite_or_none(alone["cost"]), finite_or_none(month), latency(alone)
        )

    def _stage(self, stage: int, thresholds: Thresholds, point: Curve) -> Stage:
        ending = replace(LAST_SHARE, key="answered", acted=lambda routed: routed.ending_at(stage))
        metrics = (
            replace(LAST_SHARE, key="asked", acted=lambda routed: routed.arriving(stage)),
            ending,
            replace(_FIRST_THERE, acted=ending.acted, truth=_right(stage), undefined="it answers no case"),
        )
        columns = self.measure(metrics, thresholds, moving=None)
        asked, answered, accuracy = (metric.at(columns[metric.key]) for metric in metrics)
        return Stage(self.models[stage], asked, answered, accuracy, finite_or_none(getattr(point, f"cost_{stage}")))

    def _on_track(self, track: str, thresholds: Thresholds) -> OnTrack:
        figures: list[Metric | Amount] = [LOCAL_SHARE, ACCURACY, replace(ACCURACY, key="last", truth=_right(-1))]
        figures += self._costs()
        local, accuracy, last, *costs = self.measure(figures, thresholds, within=("track", track)).values()
        threshold = self.position(thresholds, track_key(track))
        return OnTrack(track, threshold, local.at(0), accuracy.at(0), last.at(0), finite_or_none(sum(costs)))


def is_per_track(thresholds: Thresholds) -> bool:
    return any(":" in name for name in thresholds)


def confidence_scale(signal: str) -> Scale:
    if signal == "score":
        remedy = "Use confidence, margin, entropy or vendor."
        raise InputError("A cascade escalates on how sure a model is, not on its score.", remedy=remedy)
    return Scale(signal)
