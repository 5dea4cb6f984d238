"""The rule that flags a case when any of several detectors fires. A case is positive if any of their golds is."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from cutline.policy import Rule
from cutline.rules.certificates import Certificate
from cutline.rules.cost import finite_or_none
from cutline.rules.goals import Goal
from cutline.rules.knob import Knob
from cutline.rules.metrics import FLAG_RATE, MISS_RATE, Metric
from cutline.rules.preset import Result
from cutline.rules.presets.detectors import ANY_GOLD, DetectorFigures, DetectorsRule
from cutline.rules.presets.flag import FlagRule
from cutline.rules.route import Thresholds
from cutline.schema.arrays import Floats
from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.schema.results import Rate, format_threshold, percent
from cutline.store.workspace import Workspace

#: The one knob: every detector at one strictness.
TOGETHER = "together"


@dataclass(frozen=True, kw_only=True)
class AnyFigures(Result):
    thresholds: dict[str, float | None]
    n: int
    unscored: int
    tp: int
    fp: int
    fn: int
    tn: int
    miss_rate: Rate
    precision: Rate
    false_alarm_rate: Rate
    flag_rate: Rate
    detectors: tuple[DetectorFigures, ...]


class AnyRule(DetectorsRule):
    """Its thresholds are tuned along one path, which is fixed without the cases that a certificate counts.

    For a miss budget, each detector lets the same share of the negatives through: positives play no part in that. For
    other goals, the negatives are what is counted, so the detectors share one threshold.
    """

    name, main = "any", TOGETHER
    purpose = "Flags a case when any detector's score reaches its threshold, or when enough of them do."
    acted, on_all, on_none = FlagRule.acted, FlagRule.on_all, FlagRule.on_none
    traffic, limited, metrics, other_goals = FLAG_RATE, FlagRule.limited, FlagRule.metrics, ("f1", "costs")

    def __init__(
        self, detectors: Sequence[FlagRule], goal: Goal | None = None, names: Sequence[str] = (), *, at_least: int = 1
    ) -> None:
        super().__init__(detectors, names, at_least)
        if len(self.detectors) < 2:
            raise InputError(
                "This takes two or more detectors.", remedy=f"Repeat {Option('question')} or {Option('model')}."
            )
        self.by_rank = goal is None or {limit.metric.among for limit in goal.limits} == {MISS_RATE.among}

    @classmethod
    def of_saved(cls, workspace: Workspace, detectors: Sequence[FlagRule], rule: Rule) -> Self:
        names = [part["name"] for part in rule.options["parts"]]
        return cls(detectors, Goal.of(rule), names, at_least=rule.options.get("at_least", 1))

    @property
    def key(self) -> Hashable:
        return super().key, self.by_rank

    def known_levels(self, name: str) -> Floats | None:
        return self.detectors[name].known_levels(name) if name in self.detectors else None

    def shortest_threshold(self, name: str, threshold: float | None) -> float | None:
        return self.detectors[name].shortest_threshold(name, threshold) if name in self.detectors else threshold

    @cached_property
    def _grids(self) -> Floats | None:
        """For each detector, the rising levels that just pass over 1, 2, ... of the negatives."""
        values, truth, groups = self.labelled_values, self.population.truth, self.cases.groups
        negatives = self.complete_cases & ~truth
        if groups is not None:  # a group's negatives would tell of its positives
            negatives &= (np.bincount(groups, weights=truth) == 0)[groups]
        if not self.by_rank or not negatives.any():
            return None
        ranked = np.sort(values[:, negatives], axis=1)
        above = np.where(np.abs(ranked) > 1e-4, np.round(ranked + 1e-9, 9), ranked)
        return np.maximum.accumulate(np.maximum(above, np.nextafter(ranked, np.inf)), axis=1)

    def knobs(self, goal: Goal) -> dict[str, Knob]:
        values, truth, sample, grids = self.labelled_values, self.population.truth, self.cases, self._grids
        if grids is None and any(own.raw for own in self.detectors.values()):
            raise InputError(
                "Raw scores can be combined only for a miss budget, with some negatives.",
                remedy=f"Give {Option('max_miss')}, or tune them as a guard, which puts them on one scale.",
            )
        ranks = (
            np.nan_to_num(values, nan=1)  # a missing score flags where it could have fired; it ranks last, too
            if grids is None
            else np.array([np.searchsorted(*pair, "right") for pair in zip(grids, values, strict=True)])
        )
        return {
            TOGETHER: Knob.over(
                np.where(self.counted, np.sort(ranks, axis=0)[-self.at_least], np.nan),
                truth,
                sample.groups,
                sample.weights,
                obstacle=self.obstacle(goal),
            )
        }

    def complete(self, found: Thresholds) -> dict[str, float | None]:
        if (strictness := found[TOGETHER]) is None or (grids := self._grids) is None:
            return dict.fromkeys(self.detectors, strictness)

        def threshold(own: FlagRule, grid: Floats, values: Floats) -> float | None:
            level = (
                float(grid[int(strictness) - 1]) if strictness >= 1 else float(np.nanmin(values)) if own.raw else 0.0
            )
            return None if level > 1 and not own.raw else own.sign * level + 0.0

        return dict(
            zip(self.detectors, map(threshold, self.detectors.values(), grids, self.labelled_values), strict=True)
        )

    def position(self, thresholds: Thresholds, knob: str) -> float | None:
        if (grids := self._grids) is None:
            return next(iter(thresholds.values()))
        levels = [own.level(thresholds[name]) for name, own in self.detectors.items()]
        return (
            None
            if np.isnan(levels).all()
            else float(min(np.searchsorted(*pair, "right") for pair in zip(grids, levels, strict=True)))
        )

    def on_knobs(self, thresholds: Thresholds) -> bool:
        return dict(thresholds) == self.complete({TOGETHER: self.position(thresholds, TOGETHER)})

    def reword_certificate(self, certificate: Certificate) -> Certificate:
        return replace(certificate, covers=f"{certificate.covers} {ANY_GOLD}")

    @classmethod
    def in_brief(cls, rule: Rule) -> str:
        needed = rule.options.get("at_least", 1)
        return f"Flag if {'any fires' if needed == 1 else f'{needed} fire'}: " + ", ".join(
            f"{name} at {format_threshold(value)}" for name, value in rule.thresholds.items()
        )

    def share(self, knob: str, threshold: float | None) -> float:
        return float(self.measure([FLAG_RATE], self.complete({knob: threshold}))[FLAG_RATE.key].value[0])

    def measured_figures(self, *, timed: bool) -> Iterable[Metric]:
        return *self.metrics, *self.detector_metrics

    def figures(self, thresholds: Thresholds) -> AnyFigures:
        n, point = int(np.count_nonzero(self.counted)), self.point(thresholds)
        detectors, warnings = self.each_detector(point, {name: thresholds[name] for name in self.detectors})
        missed, alarms = point.miss_rate, point.false_alarm_rate
        return self.record(
            AnyFigures,
            point,
            summary=(
                f"Together the {len(detectors)} detectors {missing(missed.at(0))}"
                f"flag {percent(finite_or_none(point.flag_rate.value))} of all cases."
            ),
            thresholds=dict(thresholds),
            n=n,
            unscored=self.cases.n - n,
            tp=int(missed.total[0] - missed.count[0]),
            fp=int(alarms.count[0]),
            fn=int(missed.count[0]),
            tn=int(alarms.total[0] - alarms.count[0]),
            detectors=detectors,
            warnings=warnings,
        )


def missing(rate: Rate) -> str:
    return "" if rate.value is None else f"miss {percent(rate.value)} of positives and "
