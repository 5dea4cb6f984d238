"""A pipeline's figures as one of its thresholds moves and the others stay put.

Each case then has two outcomes: one if it reaches the threshold, one if it does not. A `Pair` gives a per-case quantity
under both, so any count, mean or quantile at every threshold follows from one ordering of the cases.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cutline.schema.arrays import Bools, Floats, Ints
from cutline.stats.masks import Pair
from cutline.stats.ranking import falling_order
from cutline.stats.sweep import Sweep
from cutline.stats.weights import UNWEIGHTED, Weights
from cutline.stats.wilson import Rates, ratio, wilson


class ThresholdCurve:
    """The values that one threshold is compared with; NaN where it has no say, such as on an unscored case."""

    def __init__(
        self, values: Floats, outcome: Bools, groups: Ints | None = None, weights: Weights = UNWEIGHTED, sign: int = 1
    ) -> None:
        self.values, self.sign = values, sign
        self.live: Bools = ~np.isnan(values)
        #: The cases with a value: what thresholds are tuned and certified on.
        self.scored = Sweep.of(self.live, values, outcome, groups, weights, sign)
        #: Every case. Those without a value have one outcome, so their place in the order does not matter.
        self.sweep = (
            self.scored if self.live.all() else Sweep(np.where(self.live, values, 0.0), outcome, groups, weights, sign)
        )

    @classmethod
    def over(cls, sweep: Sweep) -> "ThresholdCurve":
        """On a sweep that already holds every case."""
        curve = cls.__new__(cls)
        curve.values, curve.sign, curve.live = sweep.score, sweep.sign, np.ones(sweep.n, dtype=bool)
        curve.scored = curve.sweep = sweep
        return curve

    def reached(self, threshold: float | None) -> Bools:
        return self.values >= (np.inf if threshold is None else self.sign * threshold)

    def at(self, thresholds: ArrayLike, prevalence: float | None = None) -> "OperatingPoints":
        return OperatingPoints(self, thresholds, prevalence)

    def thresholds(self, keep: Iterable[float | None] = (), *, most: int = 2000) -> Floats:
        """Stops for a slider, falling, with NaN (never reached) first. The stops of `keep` are among them."""
        return self.scored.thresholds[self.scored.thinned(most, keep=map(self.scored.stop, keep))]


class OperatingPoints:
    """Figures at each of `thresholds` (NaN or None: never reached).

    With a `prevalence`, shares, means and quantiles describe traffic in which that share of the cases is positive.
    """

    def __init__(
        self, curve: ThresholdCurve, thresholds: ArrayLike | Sequence[float | None], prevalence: float | None = None
    ):
        self.thresholds: Floats = np.asarray(thresholds, dtype=float)
        self.prevalence = prevalence
        self._sweep = sweep = curve.sweep
        self._stops = sweep.stops(self.thresholds)
        #: None where every case counts the same.
        self._weight = None
        if sweep.weights or prevalence is not None:
            self._weight = class_weights(sweep.outcome, prevalence, sweep.weights)

    def rate(self, hits: Pair, among: Pair = (True, True)) -> Rates:
        """A rate among the cases as they are, whatever the prevalence."""
        return self._sweep.rates(self._stops, hits=hits, among=among)

    def within(self, hits: Pair, cases: Bools) -> Rates:
        """The share of some fixed cases, such as the positives, that are hits."""
        return self.rate((np.logical_and(hits[0], cases), np.logical_and(hits[1], cases)), (cases, cases))

    def share(self, hits: Pair) -> Rates:
        """A share of all traffic."""
        if self.prevalence is None:
            return self.rate(hits)
        outcome = self._sweep.outcome
        return mixed(self.within(hits, outcome), self.within(hits, ~outcome), self.prevalence)

    def expected(self, chances: Pair, cases: Bools) -> Rates:
        """As `within`, where each case is a hit with some chance. The interval is that of the nearest whole count."""
        total, size = np.maximum(self._total(chances, cases), 0.0), np.count_nonzero(cases)
        near, value = wilson(np.rint(total), size), ratio(total, size)
        if unfit := self._sweep.weights.unfit:
            return near.undefined(unfit)
        if weights := self._sweep.weights:
            own = weights.of(len(cases)) * cases
            value = np.clip(ratio(self._total(chances, own), own.sum()), 0, 1)
            spread = wilson(
                np.rint(np.nan_to_num(value) * size), size, design_effect=ratio(size * (own @ own), own.sum() ** 2)
            )
            near = Rates(near.count, near.total, value, spread.low, spread.high)
        return Rates(near.count, near.total, value, np.minimum(near.low, value), np.maximum(near.high, value))

    def mean(self, values: Pair) -> Floats:
        """Per case of the traffic; NaN if any case's value is."""
        size = self._sweep.n if self._weight is None else self._weight.sum()
        mean: Floats = np.maximum(self._total(values, self._weight), 0.0) / size
        return mean

    def quantiles(self, values: Pair, shares: Sequence[float]) -> list[Floats]:
        """For each share, the least value that so much of the traffic does not exceed."""
        high, low = (np.broadcast_to(np.asarray(side, dtype=float), self._sweep.n) for side in values)
        if np.isnan(high).any() or np.isnan(low).any():
            return [np.full(len(self._stops), np.nan) for _ in shares]
        sweep, weight = self._sweep, self._weight
        if len(self._stops) == 1 and weight is None:
            ranks = np.ceil(np.multiply(shares, sweep.n * (1 - 1e-9))).astype(np.int64).clip(1) - 1
            return list(np.partition(np.where(sweep.reaching(self._stops[0]), high, low), ranks)[ranks, None])
        cuts = sweep.cuts(self._stops)
        found = _switching_quantiles(high, low, cuts.first_flagged.astype(np.int32), weight, len(cuts.distinct), shares)
        return [column[cuts.place] for column in found]

    def _total(self, values: Pair, weight: Floats | Bools | None) -> Floats:
        high, low = (np.broadcast_to(np.asarray(side, dtype=float), self._sweep.n) for side in values)
        high, low = (high, low) if weight is None else (high * weight, low * weight)
        moved = np.zeros(len(self._stops)) if values[0] is values[1] else self._sweep.total(high - low, self._stops)
        total: Floats = low.sum() + moved
        return np.full(len(total), np.nan) if np.isnan(high).any() else total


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
    return Rates(count, total, value, np.maximum(value - below, 0), np.minimum(value + above, 1))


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
