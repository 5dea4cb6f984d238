"""Counts and sums over a sweep's cases on the two sides of each of some stops."""

import weakref
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from cutline.schema.arrays import Bools, Floats, Ints
from cutline.stats.masks import Pair, either
from cutline.stats.weights import Weights
from cutline.stats.wilson import Rates, grouped_wilson


class Ranked(Protocol):
    """Cases in falling order of score, as a `Sweep` has them."""

    @property
    def n(self) -> int: ...
    @property
    def positives(self) -> int: ...
    @property
    def negatives(self) -> int: ...
    @property
    def outcome(self) -> Bools: ...
    @property
    def weights(self) -> Weights: ...
    @property
    def order(self) -> Ints: ...
    @property
    def flagged(self) -> Ints: ...
    @property
    def tp(self) -> Ints: ...
    @property
    def fp(self) -> Ints: ...
    @property
    def by_group(self) -> Ints: ...
    @property
    def group_sizes(self) -> Ints: ...
    def reaching(self, stop: int) -> Bools: ...
    def __len__(self) -> int: ...


class Cuts:
    """Each method gives one entry per stop. A `Pair` marks the cases that count if flagged, and if not flagged.

    With one stop, it masks the cases. With more, it ranks them once, and every sum is then one pass.
    """

    ordered = True

    def __init__(self, sweep: Ranked, stops: Ints) -> None:
        self._sweep: Ranked = weakref.proxy(sweep)  # the sweep keeps its last cuts, and a cycle would outlive both
        self.stops = np.array(stops)
        #: The distinct stops, rising; and the place of each of `stops` among them.
        self.distinct, self.place = np.unique(self.stops, return_inverse=True)
        self._reached = sweep.reaching(self.stops[0]) if len(self.stops) == 1 else None

    @cached_property
    def first_flagged(self) -> Ints:
        """For each case, the place among the `distinct` stops of the first to flag it; their number if none does."""
        sweep = self._sweep
        places = np.empty(sweep.n, dtype=np.int64)
        sizes = np.diff(sweep.flagged[self.distinct], prepend=0, append=sweep.n)
        places[sweep.order] = np.repeat(np.arange(len(sizes)), sizes)
        return places

    def count(self, pair: Pair) -> Ints:
        if self._reached is not None:
            return np.array([np.count_nonzero(either(self._reached, pair))])
        (if_flagged, _), (if_passed, of_all) = map(self._flagged_among, pair)
        return if_flagged + of_all - if_passed

    def _flagged_among(self, cases: ArrayLike) -> tuple[Ints, int]:
        """How many of some cases each stop flags, and how many they are. The sweep already knows the usual ones."""
        sweep, stops = self._sweep, self.stops
        if not np.ndim(cases):
            return sweep.flagged[stops] * bool(cases), sweep.n * bool(cases)
        marked = np.asarray(cases, dtype=bool)
        if (same := np.count_nonzero(marked == sweep.outcome)) in (0, sweep.n):
            return (sweep.tp[stops], sweep.positives) if same else (sweep.fp[stops], sweep.negatives)
        if (size := int(np.count_nonzero(marked))) in (0, sweep.n):
            return self._flagged_among(bool(size))
        return self._running(np.compress(marked, self.first_flagged)).astype(np.int64), size

    def flagged_sum(self, values: Floats) -> Floats:
        if self._reached is not None:
            return np.array([np.compress(self._reached, values).sum()])
        return self._running(self.first_flagged, values)

    def total(self, pair: Pair, values: Floats | None = None) -> Floats:
        """The sum of finite `values` over the cases that count; by default, their number."""
        if values is None:
            return self.count(pair).astype(float)
        if self._reached is not None:
            return np.array([np.einsum("i,i", values, either(self._reached, pair))])
        flagged, passed = (self._by_place(side, values) for side in pair)
        sums: Floats = (flagged.cumsum()[:-1] + passed[::-1].cumsum()[-2::-1])[self.place]
        return sums

    def _by_place(self, cases: ArrayLike, values: Floats) -> Floats:
        size = len(self.distinct) + 1
        if not np.any(cases):
            return np.zeros(size)
        return np.bincount(self.first_flagged, np.multiply(values, cases) if np.ndim(cases) else values, size).astype(
            float
        )

    def _running(self, places: Ints, values: Floats | Ints | None = None) -> Floats:
        return np.bincount(places, values, len(self.distinct)).cumsum(dtype=float)[self.place]

    @cached_property
    def heaviest(self) -> tuple[Floats, Floats]:
        """The largest weight on each side, with the cases at the nearest score across the threshold."""
        sweep = self._sweep
        weights = sweep.weights.of(sweep.n)
        above, below = np.minimum(self.stops + 1, len(sweep) - 1), np.maximum(self.stops - 1, 0)
        if self._reached is not None:
            sides = (sweep.reaching(above[0]), ~sweep.reaching(below[0]))
            flagged, passed = (np.array([(weights * side).max(initial=0)]) for side in sides)
            return flagged, passed
        ranked = np.concatenate(([0], weights[sweep.order], [0]))
        from_top, from_bottom = np.maximum.accumulate(ranked), np.maximum.accumulate(ranked[::-1])[::-1]
        return from_top[sweep.flagged[above]], from_bottom[sweep.flagged[below] + 1]

    def grouped(self, groups: Ints, hits: Pair, among: Pair) -> Rates:
        """A rate with `grouped_wilson`'s interval, whose sums over the groups are updated case by case."""
        if self._reached is not None:
            hit, size = (self._per_group(groups, either(self._reached, pair)) for pair in (hits, among))
            totals = (hit.sum(), size.sum(), hit @ hit, hit @ size, size @ size)
            return grouped_wilson(*(np.array([total]) for total in totals))
        changes = [self._change(pair) for pair in (hits, among)]
        by_group = self._sweep.by_group
        rows = np.compress(((changes[0] | changes[1]) != 0)[by_group], by_group)
        own, places = groups[rows], self.first_flagged[rows]
        opening = np.flatnonzero(np.diff(own, prepend=-1))
        lengths = np.diff(opening, append=len(rows))

        def group_totals(pair: Pair, change: Ints) -> tuple[Ints, Ints, Ints]:
            """Each group's total with nothing flagged; and for each of `rows`, its group's before and after it."""
            start, step = self._per_group(groups, pair[1]), change[rows]
            after = np.cumsum(step, dtype=np.int64)
            after += np.repeat(start[own[opening]] - after[opening] + step[opening], lengths)
            return start, after - step, after

        hit_totals, size_totals = map(group_totals, (hits, among), changes)
        products = ((hit_totals, hit_totals), (hit_totals, size_totals), (size_totals, size_totals))
        sums = (a[0] @ b[0] + self._running(places, a[2] * b[2] - a[1] * b[1]) for a, b in products)
        return grouped_wilson(self.count(hits), self.count(among), *sums)

    def _per_group(self, groups: Ints, cases: ArrayLike) -> Ints:
        sizes = self._sweep.group_sizes
        if np.all(cases):
            return sizes
        marked: Bools = np.broadcast_to(cases, len(groups))
        return np.bincount(np.compress(marked, groups), minlength=len(sizes))

    def _change(self, pair: Pair) -> Ints:
        """What flagging each case adds to a count."""
        flagged, passed = (np.asarray(side, dtype=bool).view(np.int8) for side in pair)
        return np.broadcast_to(flagged - passed, self._sweep.n)
