"""Runs a decision table over a population, exactly as `cutline.policy` runs it on one response."""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from cutline.policy.table import Cut, Stage, Table
from cutline.rules.cost import or_nan
from cutline.rules.population import Population
from cutline.schema.arrays import Bools
from cutline.schema.coded import Coded
from cutline.stats.masks import Mask, all_of, any_of, as_array, negated

#: By name, as in the policy. None is never reached.
Thresholds: TypeAlias = Mapping[str, float | None]


class Forced(NamedTuple):
    """A threshold that every case is taken to reach, or none."""

    name: str
    reached: bool


class _Decided(NamedTuple):
    """What one stage would do with every case, whether the case gets that far or not."""

    actions: dict[str, Mask]
    unscored: Mask


def signal_of(cut: Cut) -> int:
    """Its place among a population's signals."""
    return cut.model if cut.detector is None else cut.detector


class Routed:
    """Each case's way through the table. A stage is worked out when asked for: a replay needs only the first."""

    def __init__(self, table: Table, thresholds: Thresholds, population: Population, forced: Forced | None = None):
        self.table, self.thresholds, self.population, self._forced = table, thresholds, population, forced
        self._stages: dict[int, _Decided] = {}

    def decided(self, stage: int) -> _Decided:
        if stage not in self._stages:
            self._stages[stage] = self._decide(self.table.stages[stage])
        return self._stages[stage]

    def arriving(self, stage: int) -> Mask:
        """The cases that get as far as a stage."""
        return self.took(str(self.table.stages[stage - 1].hands_on), stage=stage - 1) if stage else True

    def took(self, *actions: str, stage: int = 0) -> Mask:
        given = self.decided(stage).actions
        return all_of(self.arriving(stage), any_of(*(given.get(action, False) for action in actions)))

    def ending_at(self, stage: int) -> Mask:
        last = stage == len(self.table.stages) - 1
        return all_of(self.arriving(stage), last or negated(self.arriving(stage + 1)))

    def acted(self) -> Mask:
        """The first stage flags, accepts, sends on or keeps the case, if only out of caution."""
        return negated(self.took(self.table.stages[0].otherwise))

    def ends_in(self, action: str) -> Mask:
        return any_of(*(self.took(action, stage=stage) for stage in range(len(self.table.stages))))

    def ends_right(self) -> Mask:
        """The answer that stands is right."""
        stages = enumerate(self.table.stages)
        return any_of(*(all_of(self.ending_at(place), self.population.right(stage.model)) for place, stage in stages))

    def truth(self) -> Bools:
        return self.population.truth

    def first_actions(self) -> Coded:
        names, n = self.table.stages[0].actions, self.population.n
        codes = np.select([as_array(self.took(name), n) for name in names], list(range(len(names))))
        return Coded(codes.astype(np.int32), names)

    def reached(self, cut: Cut) -> Mask:
        cases, place = self.population, signal_of(cut)
        if cut.threshold is None:
            return cases.says_positive(place)
        names, codes = [cut.threshold], None
        if (
            cut.prefix
            and self.table.slice_by
            and any(name != cut.threshold for name in filter(cut.uses, self.thresholds))
        ):
            slices = cases.slices(self.table.slice_by)
            names, codes = [*(str(cut.name_in(self.thresholds, value)) for value in slices.names), *names], slices.codes
        forced = self._forced if self._forced and self._forced.name in names else None
        if forced and codes is None:
            return forced.reached and negated(cases.missing(place))
        levels = np.array([cases.sign(place) * or_nan(self.thresholds.get(name)) for name in names])
        if forced:
            levels[[name == forced.name for name in names]] = -np.inf if forced.reached else np.nan
        return not np.isnan(levels).all() and cases.values(place) >= (levels[0] if codes is None else levels[codes])

    def _missing(self, cut: Cut) -> Mask:
        place = signal_of(cut)
        return ~self.population.usable(place) if cut.threshold is None else self.population.missing(place)

    def _decide(self, stage: Stage) -> _Decided:
        actions: dict[str, Mask] = dict.fromkeys(stage.actions, False)
        unscored: Mask = not stage.clauses and ~self.population.usable(stage.model)
        undecided = negated(unscored)
        for clause in stage.clauses:
            missing = [self._missing(cut) for cut in clause.cuts]
            reached = [
                all_of(self.reached(cut), cut.threshold is not None or negated(gaps))
                for cut, gaps in zip(clause.cuts, missing, strict=True)
            ]
            fires = _at_least(clause.at_least, reached)
            unknown: Mask = False
            if any(gaps is not False for gaps in missing):
                unknown = all_of(negated(fires), _at_least(clause.at_least, [*reached, *missing]))
            actions[clause.action] = any_of(actions[clause.action], all_of(undecided, fires))
            unscored = any_of(unscored, all_of(undecided, unknown))
            undecided = all_of(undecided, negated(fires), negated(unknown))
        actions[stage.otherwise] = any_of(actions[stage.otherwise], undecided)
        actions[stage.on_unscored] = any_of(actions[stage.on_unscored], unscored)
        return _Decided(actions, unscored)


def _at_least(count: int, masks: list[Mask]) -> Mask:
    if count == 1:
        return any_of(*masks)
    enough = np.asarray(sum(np.asarray(mask, dtype=np.int16) for mask in masks) >= count)
    return enough if enough.ndim else bool(enough)
