"""The rules that give each value of a field its own threshold. Small and unseen slices use the pooled one."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from cutline.policy import Rule
from cutline.policy.presets import POOLED, slice_key
from cutline.rules.axis import Axis
from cutline.rules.certificates import Certificate
from cutline.rules.goals import Goal
from cutline.rules.kind import Outcomes, Result, Thresholds
from cutline.rules.kinds.accept import AcceptRule
from cutline.rules.kinds.flag import FlagRule
from cutline.rules.kinds.on_answers import OnAnswers
from cutline.rules.kinds.single import SingleRule
from cutline.rules.kinds.slicing_trial import SlicingTrial, try_slicing
from cutline.rules.metrics import COVERAGE, FLAG_RATE
from cutline.rules.scale import Scale
from cutline.rules.tuning import best_thresholds
from cutline.schema.arrays import Bools, Floats
from cutline.schema.coded import Coded
from cutline.schema.errors import InputError, SelectionError
from cutline.schema.options import Option
from cutline.schema.results import Notice, Progress, Rate, percent
from cutline.schema.wording import listed, share
from cutline.stats.certify import labels_needed
from cutline.stats.rates import rate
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


class SlicedRule(OnAnswers):
    main = POOLED
    one_line = False
    #: The kind with one threshold that it repeats.
    single: ClassVar[type[SingleRule]]

    def __init__(
        self,
        sample: Sample,
        model: str | None,
        scale: Scale,
        by: str,
        goal: Goal | None,
        own: Sequence[str] | None = None,
    ) -> None:
        """`own` names the slices with a threshold; by default, those with enough labels for the goal."""
        super().__init__(sample, [model], scale)
        self.by, self._own = one_of("field", by, (*sample.fields, "track"), place=" to slice by"), own
        self.goal = goal and goal.among(sample.count_models)
        if goal is not None and not goal.limits:
            raise InputError(
                "A threshold for each slice needs a budget or a floor.", remedy=f"Such as {Option('max_miss')}."
            )
        self.metric = goal.limits[0].metric if goal else self.limited[0]

    @classmethod
    def saved(cls, workspace: Workspace, sample: Sample, rule: Rule) -> Self:
        own = [name.removeprefix(slice_key("")) for name in rule.thresholds if name != POOLED]
        return cls(sample, rule.models[0].name, Scale.of(rule), rule.options["by"], Goal.of(rule), own)

    @property
    def key(self) -> Hashable:
        return self.name, self.models, self.scale, self.by, self.own, self.goal

    def options(self) -> dict[str, Any]:
        return super().options() | {"by": self.by}

    @cached_property
    def pooled(self) -> SingleRule:
        return self.single(self.cases, self.models[0], self.scale)

    @cached_property
    def slice(self) -> Coded:
        return self.cases.field(self.by)

    @cached_property
    def own(self) -> tuple[str, ...]:
        """They are picked by their size alone, so that picking them spends no risk."""
        if self._own is not None:
            return tuple(sorted(self._own))
        sizes, limits = np.full(len(self.slice.names), np.inf), self.goal.limits if self.goal else ()
        for metric in [limit.metric for limit in limits] or [self.metric]:
            counted = (
                self.first.usable & (self.slice.codes >= 0) & metric.trial(self.first.usable, self.first.truth).pool
            )
            rows = np.flatnonzero(counted)
            if (groups := self.cases.groups) is not None:
                rows = rows[np.unique(groups[rows] * len(sizes) + self.slice.codes[rows], return_index=True)[1]]
            sizes = np.minimum(sizes, np.bincount(self.slice.codes[rows], minlength=len(sizes)))
        largest = np.argsort(-sizes, kind="stable")[:MOST_SLICES]

        def most(goal: Goal | None) -> int:
            return max((k for k in range(1, len(largest) + 1) if sizes[largest[k - 1]] >= _needed(goal, k)), default=0)

        plain = self.goal and self.goal.uncertified
        count = most(self.goal) or most(plain)  # where none can be certified, each says what it lacks
        if not count:
            problem = f"No value of {self.by} has enough labels for a threshold of its own."
            raise SelectionError(
                problem, remedy=f"It takes {_needed(plain, 1):,} of the cases that {self.metric.quantity} counts."
            )
        return tuple(sorted(self.slice.names[code] for code in largest[:count]))

    def axis_of(self, value: str) -> Axis:
        def make() -> Axis:
            first, sample = self.first, self.cases
            values = np.where(self.slice.equals(value), first.values, np.nan)
            return Axis.over(
                values,
                first.truth,
                sample.groups,
                sample.weights,
                self.sign,
                obstacle=first.obstacle,
                label=f"{self.by} = {value}",
            )

        return self.first.cached(("slice", self.by, value), make)

    def axes(self, goal: Goal) -> dict[str, Axis]:
        return {slice_key(value): self.axis_of(value) for value in self.own}

    def complete(self, found: Thresholds) -> dict[str, float | None]:
        """A slice on which no threshold meets the goal accepts nothing, or flags as the pooled threshold does."""
        best = self.goal and (
            best_thresholds(self.pooled, self.goal) or best_thresholds(self.pooled, self.goal.uncertified)
        )
        pooled = best[self.pooled.main] if best else None
        lacking = pooled if self.scale.on_score and not (self.goal and self.goal.form == "false_alarm") else None
        return {POOLED: pooled} | {name: lacking if value is None else value for name, value in found.items()}

    def reached(self, values: Floats, thresholds: Thresholds) -> Bools:
        levels = [self.level(thresholds.get(slice_key(name), thresholds[POOLED])) for name in self.slice.names]
        reached: Bools = values >= np.array([*levels, self.level(thresholds[POOLED])])[self.slice.codes]
        return reached

    def outcomes(self, thresholds: Thresholds) -> Outcomes:
        """Its targets concern the slices with a threshold of their own, each and together."""
        found = super().outcomes(thresholds)
        parts = {f"the new cases with {self.by} = {name}": self.slice.equals(name) for name in self.own}
        covered = np.logical_or.reduce(list(parts.values()))
        trials = {
            name: replace(trial, pool=trial.pool & covered, among=trial.among & covered)
            for name, trial in found.trials.items()
        }
        return replace(found, trials=trials, parts=parts if len(parts) > 1 else {})

    def terms(self, certificate: Certificate) -> Certificate:
        limits = listed(
            f"{limit.metric.quantity} is {limit.bound}" for limit in (self.goal.limits if self.goal else ())
        )
        covers = (
            f"With {share(certificate.confidence)} confidence, {limits} on new cases, in each of these values of "
            f"{self.by} at once: {listed(self.own)}. Other values use the pooled threshold and are not covered, nor "
            f"are answers that failed. {certificate.assumes}"
        )
        return replace(certificate, covers=covers)

    @classmethod
    def in_brief(cls, rule: Rule) -> str:
        return (
            f"{cls.single.name.capitalize()} with {rule.models[0].name}, at a threshold for each of "
            f"{len(rule.thresholds) - 1} values of {rule.options['by']}"
        )

    def measure(self, thresholds: Thresholds) -> Sliced:
        first, sample, metric = self.first, self.cases, self.metric
        acted, pooled = self.reached(first.values, thresholds), first.values >= self.level(thresholds[POOLED])
        traffic = self.on_traffic or self
        everything = traffic.outcomes(thresholds)

        def limited(by: Bools, rows: Bools | bool) -> Rate:
            return metric.rate(by, first.truth, rows=first.usable & rows, groups=sample.groups, weights=sample.weights)

        def acted_share(rows: Bools | bool) -> Rate:
            return rate(
                everything.acted, everything.answered & rows, groups=traffic.cases.groups, weights=traffic.cases.weights
            )

        def figures(name: str) -> SliceFigures:
            rows = self.slice.equals(name)
            return SliceFigures(
                threshold=thresholds.get(slice_key(name), thresholds[POOLED]),
                fallback=slice_key(name) not in thresholds,
                n=int(np.count_nonzero(rows & first.usable)),
                rate=limited(acted, rows),
                pooled_rate=limited(pooled, rows),
                share=acted_share(traffic.slice.equals(name)),
            )

        sizes = np.bincount(self.slice.codes + 1, minlength=len(self.slice.names) + 1)[1:]
        names = dict.fromkeys(
            [*self.own, *(self.slice.names[code] for code in np.argsort(-sizes)[: 2 * MOST_SLICES] if sizes[code])]
        )
        badness = -1 if metric.higher_is_better else 1
        slices = dict(
            sorted(
                ((name, figures(name)) for name in names),
                key=lambda pair: (pair[1].fallback, -badness * (pair[1].pooled_rate.value or 0)),
            )
        )
        (name, worst), overall, acting = next(iter(slices.items())), limited(acted, True), acted_share(True)
        summary = (
            f"With one threshold, {metric.quantity} is {percent(worst.pooled_rate.value)} where {self.by} is {name}; "
            f"with its own it is {percent(worst.rate.value)}. In all it is {percent(overall.value)}, and "
            f"{percent(acting.value)} of cases are {self.acted}."
        )
        notices = []
        if small := [name for name, row in slices.items() if row.fallback]:
            some = listed(small[:8]) + ", ..." * (len(small) > 8)
            notices.append(Notice("pooled_slices", f"Too small to tune, and so on the pooled threshold: {some}."))
        return Sliced(
            summary=summary,
            model=self.models[0],
            by=self.by,
            metric=metric.key,
            threshold=thresholds[POOLED],
            n=first.sweep.n,
            rate=overall,
            share=acting,
            slices=slices,
            warnings=(*self.pooled.notices(), *notices),
        )

    def held_out(
        self, goal: Goal | None, *, splits: int, seed: int, progress: Progress | None = None
    ) -> SlicingTrial | None:
        if goal is None:
            return None
        members = [np.flatnonzero(self.slice.equals(name) & self.first.usable) for name in self.own]
        return try_slicing(self.first, members, goal, acted=self.acted, splits=splits, seed=seed, progress=progress)


def _needed(goal: Goal | None, slices: int) -> int:
    budgets = [limit.budget for limit in goal.limits if limit.budget] if goal else []
    if goal is None or goal.confidence is None:
        return max([FEWEST, *(math.ceil(1 / budget) for budget in budgets)])
    searched = goal.shares * slices * len(goal.limits)
    return max([FEWEST, *(labels_needed(budget, goal.confidence, searched=searched) for budget in budgets)])


class SlicedFlagRule(SlicedRule):
    name, single = "sliced_flag", FlagRule
    purpose = "Flags a case when its score reaches the threshold of its slice."
    acted, on_all, on_none, actions = FlagRule.acted, FlagRule.on_all, FlagRule.on_none, FlagRule.actions
    traffic, limited, metrics = FLAG_RATE, FlagRule.limited, FlagRule.metrics


class SlicedAcceptRule(SlicedRule):
    name, single = "sliced_accept", AcceptRule
    purpose = "Accepts an answer when the model is sure enough for its slice, and holds the rest."
    acted, on_none, actions = AcceptRule.acted, AcceptRule.on_none, AcceptRule.actions
    traffic, limited, metrics = COVERAGE, AcceptRule.limited, AcceptRule.metrics
