"""Gives each value of a field its own thresholds of another preset. Small and unseen slices use the pooled ones."""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from cutline.policy import Rule
from cutline.policy.presets import POOLED
from cutline.policy.table import Cut
from cutline.rules.certificates import Certificate
from cutline.rules.goals import Goal
from cutline.rules.knob import Knob
from cutline.rules.metrics import Metric
from cutline.rules.population import Over
from cutline.rules.preset import Outcomes, Result
from cutline.rules.presets.accept import AcceptRule
from cutline.rules.presets.flag import FlagRule
from cutline.rules.presets.slicing_trial import SlicingTrial, try_slicing
from cutline.rules.presets.table_rule import Curve, TableRule
from cutline.rules.route import Thresholds
from cutline.rules.scale import model_notices
from cutline.rules.search import best_thresholds
from cutline.schema.arrays import Bools
from cutline.schema.coded import Coded
from cutline.schema.errors import InputError, SelectionError
from cutline.schema.options import Option
from cutline.schema.results import Notice, Rate, percent
from cutline.schema.wording import listed
from cutline.stats.certify import labels_needed
from cutline.stats.splits import Splits
from cutline.store.catalog import one_of
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace

#: A slice is tuned alone only with this many of the cases that its goal counts, and only the largest so many are.
FEWEST, MOST_SLICES = 10, 24


@dataclass(frozen=True, kw_only=True)
class SliceFigures:
    threshold: float | None
    #: It has no threshold of its own.
    fallback: bool
    n: int
    #: The rate that the goal limits, under this rule and under the pooled threshold alone.
    rate: Rate
    pooled_rate: Rate
    #: The share flagged or accepted.
    share: Rate


@dataclass(frozen=True, kw_only=True)
class Sliced(Result):
    model: str
    by: str
    #: The key of the rate in `slices`.
    metric: str
    #: The pooled one.
    threshold: float | None
    n: int
    rate: Rate
    share: Rate
    #: The worst under the pooled threshold comes first.
    slices: dict[str, SliceFigures]


class SlicedRule(TableRule):
    """A subclass names the preset that it repeats, as `class Name(SlicedRule, of=Preset)`, and takes its words."""

    one_line = False
    single: type[TableRule]

    def __init_subclass__(cls, of: type[TableRule]) -> None:
        cls.single, cls.name = of, f"sliced_{of.name}"
        for shared in ("acted", "on_all", "on_none", "traffic", "limited", "metrics", "further"):
            setattr(cls, shared, getattr(of, shared))

    def __init__(self, pooled: TableRule, by: str, goal: Goal | None, own: Sequence[str] | None = None) -> None:
        """`own` names the slices with thresholds; by default, those with enough labels for the goal."""
        super().__init__(pooled.cases, pooled.models, pooled.scale)
        if goal is not None and not goal.limits:
            remedy = f"Such as {Option('max_miss')}."
            raise InputError("A threshold for each slice needs a budget or a floor.", remedy=remedy)
        self.by: str = one_of("field", by, (*self.cases.fields, "track"), place=" to slice by")
        self.pooled, self.goal, self._own = pooled, goal and goal.among(self.cases.count_models), own
        self.metric = next(metric for metric in self.limited if not goal or metric.limit == goal.limits[0].metric.limit)

    @classmethod
    def saved(cls, workspace: Workspace, sample: Sample, rule: Rule) -> Self:
        own = {name.partition(":")[2] for name in rule.thresholds if ":" in name}
        return cls(cls.single.saved(workspace, sample, rule), rule.options["by"], Goal.of(rule), sorted(own))

    @property
    def key(self) -> Hashable:
        return self.pooled.key, self.by, self.own, self.goal

    def table_options(self) -> dict[str, Any]:
        return self.pooled.table_options() | {"by": self.by}

    @cached_property
    def cuts(self) -> dict[str, Cut]:
        """Its own cut for each threshold of the pooled rule."""
        pairs = zip(self.pooled.table().cuts, self.table().cuts, strict=True)
        return {str(single.threshold): cut for single, cut in pairs}

    @property
    def slice(self) -> Coded:
        return self.population.slices(self.by)

    @cached_property
    def own(self) -> tuple[str, ...]:
        """They are picked by their size alone, so that picking them spends no risk."""
        if self._own is not None:
            return tuple(self._own)
        sizes, first, codes = np.full(len(self.slice.names), np.inf), self.first, self.slice.codes
        for metric in [limit.metric for limit in self.goal.limits] if self.goal else [self.metric]:
            rows = np.flatnonzero(first.usable & (codes >= 0) & metric.failures(True, first.truth).pool)
            if (groups := self.cases.groups) is not None:
                rows = rows[np.unique(groups[rows] * len(sizes) + codes[rows], return_index=True)[1]]
            sizes = np.minimum(sizes, np.bincount(codes[rows], minlength=len(sizes)))
        largest, plain = np.argsort(-sizes, kind="stable")[:MOST_SLICES], self.goal and self.goal.uncertified

        def most(goal: Goal | None) -> int:
            return max((k for k in range(1, len(largest) + 1) if sizes[largest[k - 1]] >= _needed(goal, k)), default=0)

        if not (count := most(self.goal) or most(plain)):  # where none can be certified, each says what it lacks
            remedy = f"It takes {_needed(plain, 1):,} of the cases that {self.metric.quantity} counts."
            raise SelectionError(f"No value of {self.by} has enough labels for a threshold of its own.", remedy=remedy)
        return tuple(sorted(self.slice.names[code] for code in largest[:count]))

    def knobs(self, goal: Goal) -> dict[str, Knob]:
        def make() -> dict[str, Knob]:
            return {
                f"{self.cuts[name].prefix}:{value}": replace(
                    knob.within(self.slice.equals(value), f"{self.by} = {value}"), required=False
                )
                for name, knob in self.pooled.knobs(goal).items()
                for value in self.own
            }

        return self.cases.recent(("slices", self.pooled.key, self.by, self.own, goal.uncertified), make)

    def aim(self, goal: Goal) -> str:
        rest = " (the others are not covered)" * bool(np.any(~self._covered(self.slice) & self.first.usable))
        return f"{super().aim(goal)} in each value of {self.by} that has its own threshold{rest}"

    def complete(self, found: Thresholds) -> dict[str, float | None]:
        """A slice on which no threshold meets the goal accepts nothing, or flags as the pooled threshold does."""
        goals = (self.goal, self.goal.uncertified) if self.goal else ()
        pooled = next(filter(None, (best_thresholds(self.pooled, goal) for goal in goals)), dict.fromkeys(self.cuts))
        falls_back = self.scale.on_score and not (self.goal and self.goal.form == "false_alarm")
        thresholds = {str(cut.threshold): pooled[name] for name, cut in self.cuts.items()}
        for value in self.own:
            keys = {name: f"{cut.prefix}:{value}" for name, cut in self.cuts.items()}
            tuned = {name: found.get(key) for name, key in keys.items()}
            lacking = {name: pooled[name] for name in [self.pooled.main] if falls_back and tuned[name] is None}
            thresholds |= {keys[name]: at for name, at in self.pooled.complete(tuned | lacking).items()}
        return thresholds

    def outcomes(self, thresholds: Thresholds) -> Outcomes:
        """Its targets concern the slices with a threshold of their own, each and together."""
        parts = {f"the new cases with {self.by} = {value}": self._taking(self.slice, [value]) for value in self.own}
        outcomes = super().outcomes(thresholds)
        return replace(outcomes, covered=self._covered(self.slice), parts=parts if len(parts) > 1 else {})

    def traffic_outcomes(self, thresholds: Thresholds) -> Outcomes:
        covered = self._covered(self.population.whole.slices(self.by))
        return replace(super().traffic_outcomes(thresholds), covered=covered)

    def in_slice(self, name: str, keep: Iterable[float | None]) -> Curve:
        """The figures of one slice along its own threshold; for a pooled one, those of all the cases."""
        at, (cut, _, value) = self.stops(name, keep, most=600), name.partition(":")
        single = next(single for single, own in self.cuts.items() if cut in (own.prefix, own.threshold))
        how = {"moving": single, "at": at, "within": (self.by, value) if value else None}

        def make() -> Curve:
            return Curve(
                thresholds=at, **self.pooled.measure((self.metric, self.traffic), dict.fromkeys(self.cuts), **how)
            )

        return self.cases.recent(("in slice", self.key, name, at.tobytes()), make)

    def _covered(self, slices: Coded) -> Bools:
        return self._taking(slices, self.own)

    def _taking(self, slices: Coded, values: Sequence[str]) -> Bools:
        """The cases that take the threshold of one of these values, however they spell it."""
        cut = self.cuts[self.pooled.main]
        every, wanted = ({f"{cut.prefix}:{value}": None for value in some} for some in (self.own, values))
        return np.array([*(cut.name_in(every, name) in wanted for name in slices.names), False])[slices.codes]

    def reword_certificate(self, certificate: Certificate) -> Certificate:
        limits = self.goal.limits if self.goal else ()
        return certificate.promising(
            f"{listed(f'{limit.metric.quantity} is {limit.bound}' for limit in limits)} on new cases, in each of these "
            f"values of {self.by} at once: {listed(self.own)}. Other values use the pooled threshold and are "
            "not covered."
        )

    @classmethod
    def in_brief(cls, rule: Rule) -> str:
        values = len({name.partition(":")[2] for name in rule.thresholds if ":" in name})
        return (
            f"{cls.single.name.capitalize()} with {rule.models[0].name}, at a threshold for each of {values} values of "
            f"{rule.options['by']}"
        )

    def figures(self, thresholds: Thresholds) -> Sliced:
        metric, main = self.metric, self.cuts[self.pooled.main]
        pooled = {name: value for name, value in thresholds.items() if ":" not in name}

        def rates(at: Thresholds, metrics: Sequence[Metric], value: str | None) -> list[Rate]:
            columns = self.measure(metrics, at, moving=None, within=value and (self.by, value))
            return [metric.at(columns[metric.key]) for metric in metrics]

        def of_slice(value: str) -> SliceFigures:
            own = pooled | {
                str(cut.threshold): thresholds[str(cut.name_in(thresholds, value))] for cut in self.cuts.values()
            }
            limited, acted = rates(own, (metric, self.traffic), value)
            return SliceFigures(
                threshold=own[str(main.threshold)],
                fallback=main.name_in(thresholds, value) == main.threshold,
                n=self.population.over(Over.ANSWERED).in_slice(self.by, value).n,
                rate=limited,
                pooled_rate=rates(pooled, (metric,), value)[0],
                share=acted,
            )

        sizes = np.bincount(self.slice.codes + 1, minlength=len(self.slice.names) + 1)[1:]
        largest = (self.slice.names[code] for code in np.argsort(-sizes)[: 2 * MOST_SLICES] if sizes[code])
        each = {value: of_slice(value) for value in dict.fromkeys([*self.own, *largest])}
        badness = -1 if metric.higher_is_better else 1
        slices = dict(
            sorted(each.items(), key=lambda pair: (pair[1].fallback, -badness * (pair[1].pooled_rate.value or 0)))
        )
        (name, worst), (overall, acting) = next(iter(slices.items())), rates(thresholds, (metric, self.traffic), None)
        warnings = model_notices(self.first)
        if small := [name for name, row in slices.items() if row.fallback]:
            some = listed(small[:8]) + ", ..." * (len(small) > 8)
            warnings += (Notice("pooled_slices", f"Too small to tune, and so on the pooled threshold: {some}."),)
        return Sliced(
            summary=(
                f"With one threshold, {metric.quantity} is {percent(worst.pooled_rate.value)} where {self.by} is "
                f"{name}; with its own it is {percent(worst.rate.value)}. In all it is {percent(overall.value)}, and "
                f"{percent(acting.value)} of cases are {self.acted}."
            ),
            model=self.model,
            by=self.by,
            metric=metric.key,
            threshold=thresholds[str(main.threshold)],
            n=self.first.sweep.n,
            rate=overall,
            share=acting,
            slices=slices,
            warnings=warnings,
        )

    def held_out(self, goal: Goal | None, splits: Splits) -> SlicingTrial | None:
        if goal is None:
            return None
        knobs, prefix = self.knobs(goal), self.cuts[self.pooled.main].prefix
        own = [knobs[f"{prefix}:{value}"] for value in self.own]
        return try_slicing(self.pooled.knobs(goal)[self.pooled.main], own, goal, self, splits)


def _needed(goal: Goal | None, slices: int) -> int:
    budgets = [limit.budget for limit in goal.limits if limit.budget] if goal else []
    if goal is None or goal.confidence is None:
        return max([FEWEST, *(math.ceil(1 / budget) for budget in budgets)])
    searched = goal.shares * slices * len(goal.limits)
    return max([FEWEST, *(labels_needed(budget, goal.confidence, searched=searched) for budget in budgets)])


class SlicedFlagRule(SlicedRule, of=FlagRule):
    main, purpose = POOLED, "Flags a case when its score reaches the threshold of its slice."


class SlicedAcceptRule(SlicedRule, of=AcceptRule):
    main, purpose = POOLED, "Accepts an answer when the model is sure enough for its slice, and holds the rest."
