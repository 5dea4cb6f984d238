"""A budget on dropped catches that holds whatever the reviewer's missing verdicts are.

At any threshold the worst case is that each unjudged positive below it is a catch, and none from it up is.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cutline.rules.goals import Goal
from cutline.schema.arrays import Bools
from cutline.stats.certify import Certified
from cutline.stats.splits import first_of_each_group
from cutline.stats.sweep import Sweep


class WorstCase:
    """The positives of `sweep` are the known catches. The `unjudged` cases are positives with no verdict."""

    def __init__(self, sweep: Sweep, unjudged: Bools) -> None:
        self.sweep, self.unjudged = sweep, unjudged

    def met(self, goal: Goal, stop: int) -> bool:
        return goal.met(self._at(stop), stop)

    def stop(self, goal: Goal) -> int | None:
        return self._descend(lambda stop: goal.stop(self._at(stop)))

    def certify(self, goal: Goal, *, seed: int = 0) -> Certified:
        tried: list[Certified] = []

        def best(stop: int) -> int | None:
            tried[:] = [goal.certified(self._at(stop, seed=seed), seed=seed)]
            return tried[0].best

        stop = self._descend(best)
        if stop is None:
            return tried[0]
        stops = np.arange(len(self.sweep)) >= stop
        return replace(tried[0], stops=stops, best=stop, threshold=self.sweep.threshold(stop))

    def _descend(self, best: Callable[[int], int | None]) -> int | None:
        """Lower the threshold until it passes in its own worst case. A higher one's is kinder, so none is skipped."""
        stop = 0
        while (found := best(stop)) is not None and found > stop:
            stop = found
        return None if found is None else stop

    def _below(self, stop: int) -> Bools:
        below: Bools = self.unjudged & ~self.sweep.reaching(stop)
        return below

    def _at(self, stop: int, *, seed: int | None = None) -> Sweep:
        """With a `seed`, one catch of each group, by an order of the cases that is the same at every stop."""
        sweep, caught = self.sweep, self.sweep.outcome | self._below(stop)
        if seed is not None and sweep.groups is not None:
            order = np.random.default_rng(seed).permutation(sweep.n)
            order = order[caught[order]]
            caught = np.zeros_like(caught)
            caught[first_of_each_group(sweep.groups, order)] = True
        return Sweep(sweep.score, caught, sweep.groups, sweep.weights, sweep.sign)
