"""Rates, means and quantiles of some cases: at one setting of a rule, or as one of its thresholds moves.

A moving threshold gives each case two outcomes: one if the case reaches it, one if not. A `Pair` holds a per-case
quantity under both, so its figures at every threshold follow from one ordering of the cases.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cutline.schema.arrays import Bools, Floats, Ints
from cutline.stats.masks import Pair
from cutline.stats.ranking import falling_order
from cutline.stats.rates import rates
from cutline.stats.sweep import Sweep
from cutline.stats.weights import UNWEIGHTED, Weights
from cutline.stats.wilson import Rates, ratio, wilson


class Point:
    """One setting, at which only the first of a pair is read.

    With a `prevalence`, shares, means and quantiles describe traffic in which that share of the cases is positive.
    """

    def __init__(
        self, outcome: Bools, groups: Ints | None = None, weights: Weights = UNWEIGHTED, prevalence: float | None = None
    ) -> None:
        self.outcome, self.groups, self.weights, self.prevalence = outcome, groups, weights, prevalence
        self.n, self.size = len(outcome), 1
        #: None where every case counts the same.
        self._weight = class_weights(outcome, prevalence, weights) if weights or prevalence is not None else None

    def rate(self, hits: Pair, among: Pair = (True, True)) -> Rates:
        """Among the cases as they are, whatever the prevalence. A hit must be among the cases counted."""
        counted = None if among[0] is True else self._each(among[0], bool)
        return rates(self._each(hits[0], bool), counted, groups=self.groups, weights=self.weights)

    def share(self, hits: Pair) -> Rates:
        """Of all the cases, at the prevalence."""
        if self.prevalence is None:
            return self.rate(hits)
        positives, negatives = (
            self.rate((np.logical_and(hits[0], side), np.logical_and(hits[1], side)), (side, side))
            for side in (self.outcome, ~self.outcome)
        )
        return mixed(positives, negatives, self.prevalence)

    def expected(self, chances: Pair, cases: Bools) -> Rates:
        """The share of some cases that are hits, each with some chance. The interval is the nearest whole count's."""
        total, size = np.maximum(self._total(chances, cases), 0.0), np.count_nonzero(cases)
        near, value = wilson(np.rint(total), size), ratio(total, size)
        low, high = near.low, near.high
        if self.weights:
            weights = self.weights.of(self.n) * cases
            value = np.clip(ratio(self._total(chances, weights), weights.sum()), 0, 1)
            effect = ratio(size * (weights @ weights), weights.sum() ** 2)
            spread = wilson(np.rint(np.nan_to_num(value) * size), size, design_effect=effect)
            low, high = spread.low, spread.high
        expected = Rates(near.count, near.total, value, np.minimum(low, value), np.maximum(high, value))
        return expected.undefined(self.weights.unfit) if self.weights.unfit else expected

    def mean(self, values: Pair) -> Floats:
        """NaN if any case's value is."""
        size = 0 if self.weights.unfit else self.n if self._weight is None else self._weight.sum()
        return ratio(np.maximum(self._total(values, self._weight), 0.0), size)

    def quantiles(self, values: Pair, shares: Sequence[float]) -> list[Floats]:
        """For each share, the least value that so much of the traffic does not exceed."""
        high, low = (self._each(side, float) for side in values)
        if not self.n or self.weights.unfit or np.isnan(high).any() or np.isnan(low).any():
            return [np.full(self.size, np.nan) for _ in shares]
        return self._quantiles(high, low, shares)

    def _quantiles(self, high: Floats, low: Floats, shares: Sequence[float]) -> list[Floats]:
        wanted = np.multiply(shares, 1 - 1e-9)
        return list(np.quantile(high, wanted, method="inverted_cdf", weights=self._weight)[:, None])

    def _total(self, values: Pair, weight: Floats | Bools | None) -> Floats:
        each = self._each(values[0], float)
        return np.array([each.sum() if weight is None else (each * weight).sum()])

    def _each(self, values: ArrayLike, kind: type) -> NDArray[Any]:
        given: NDArray[Any] = np.asarray(values, dtype=kind)
        return given if given.ndim else np.full(self.n, given)


class Points(Point):
    """One entry for each of `thresholds`, where NaN is never reached."""

    def __init__(self, sweep: Sweep, thresholds: Floats, outcome: Bools, prevalence: float | None = None) -> None:
        super().__init__(outcome, sweep.groups, sweep.weights, prevalence)
        self._sweep, self._stops, self.size = sweep, sweep.stops(thresholds), len(thresholds)

    def rate(self, hits: Pair, among: Pair = (True, True)) -> Rates:
        return self._sweep.rates(self._stops, hits=hits, among=among)

    def _quantiles(self, high: Floats, low: Floats, shares: Sequence[float]) -> list[Floats]:
        if self.size == 1:
            return super()._quantiles(np.where(self._sweep.reaching(self._stops[0]), high, low), low, shares)
        cuts = self._sweep.cuts(self._stops)
        switch = cuts.first_flagged.astype(np.int32)
        columns = _switching_quantiles(high, low, switch, self._weight, len(cuts.distinct), shares)
        return [column[cuts.place] for column in columns]

    def _total(self, values: Pair, weight: Floats | Bools | None) -> Floats:
        high, low = (self._each(side, float) for side in values)
        high, low = (high, low) if weight is None else (high * weight, low * weight)
        moved = np.zeros(self.size) if values[0] is values[1] else self._sweep.total(high - low, self._stops)
        total: Floats = low.sum() + moved
        return np.full(self.size, np.nan) if np.isnan(high).any() else total


def class_weights(outcome: Bools, prevalence: float | None, weights: Weights = UNWEIGHTED) -> Floats:
    """The weights, rescaled to give the positives this share of the whole. Both classes must occur."""
    own = weights.of(len(outcome))
    if prevalence is None:
        return own
    seen = np.average(outcome, weights=own)
    rescaled: Floats = own * np.where(outcome, prevalence / seen, (1 - prevalence) / (1 - seen))
    return rescaled


def mixed(positives: Rates, negatives: Rates, prevalence: float) -> Rates:
    """The two classes' rates in another mix. Their Wilson margins add in quadrature (the MOVER interval)."""
    parts = ((prevalence, positives), (1 - prevalence, negatives))
    value = prevalence * positives.value + (1 - prevalence) * negatives.value
    below = np.hypot(*(weight * (part.value - part.low) for weight, part in parts))
    above = np.hypot(*(weight * (part.high - part.value) for weight, part in parts))
    count, total = positives.count + negatives.count, positives.total + negatives.total
    return Rates(count, total, value, np.maximum(value - below, 0), np.minimum(value + above, 1), positives.reason)


def saving(cost: ArrayLike, baseline: float) -> Floats:
    """The share of `baseline` saved. Rounded, so that paying the same never shows as a loss."""
    return np.round(1 - ratio(cost, baseline), 10) + 0.0


def _switching_quantiles(
    high: Floats, low: Floats, switch: NDArray[np.int32], weight: Floats | None, rows: int, shares: Sequence[float]
) -> list[Floats]:
    """Exact quantiles of `rows` populations, where case i is `high[i]` from row `switch[i]` on, else `low[i]`.

    All the values are sorted once and cut into blocks. Running totals find each row's block; a scan finds its place.
    """
    values, n = np.concatenate((high, low)), len(high)
    order = falling_order(-values)
    # A value's `turn` is the row from which it is present or, counted from `rows + 1`, the one from which it is not.
    turn = np.concatenate((switch, switch + (rows + 1)))[order]
    weights = None if weight is None else np.tile(weight, 2)[order]
    blocks = [slice(start, start + 2 * math.isqrt(2 * n)) for start in range(0, 2 * n, 2 * math.isqrt(2 * n))]
    mass = np.array([np.bincount(turn[own], None if weights is None else weights[own], 2 * rows + 2) for own in blocks])
    entering, leaving = mass[:, : rows + 1].cumsum(axis=1), mass[:, rows + 1 :].cumsum(axis=1)
    running = (entering + leaving[:, -1:] - leaving)[:, :rows].cumsum(axis=0)

    def quantile(wanted: float, row: int, block: int) -> float:
        own = blocks[block]
        present = (turn[own] <= row) | (turn[own] > row + rows + 1)
        reached = np.cumsum(present if weights is None else present * weights[own])
        place = min(int(reached.searchsorted(wanted - (running[block - 1, row] if block else 0))), len(reached) - 1)
        return float(values[order[own.start + place]])

    found = []
    for share in shares:
        wanted = share * (n if weight is None else weight.sum()) * (1 - 1e-9)
        chosen = np.argmax(running >= wanted, axis=0).tolist()
        found.append(np.array([quantile(wanted, row, block) for row, block in enumerate(chosen)]))
    return found
