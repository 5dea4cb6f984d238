"""The one tie-aware table of counts behind every curve, card and export."""

import copy
from collections.abc import Iterable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from cutline.schema.arrays import Bools, Floats, Ints
from cutline.stats.cuts import Cuts
from cutline.stats.masks import Pair
from cutline.stats.ranking import falling_order
from cutline.stats.weights import UNWEIGHTED, Weights, weighted_rates
from cutline.stats.wilson import Rates, ratio, wilson


class Sweep:
    """Counts of the cases at or above each distinct score.

    A *stop* is a row of the table. Stop 0 flags nothing (its threshold is NaN here, None outside); each later stop
    lowers the threshold to the next distinct score, and the last flags everything. For an accept rule, pass confidence
    as the score and correctness as the outcome: `tp` and `fp` are then the right and wrong accepted answers.

    Scores always rise with the outcome. With a `sign` of -1 they are the negatives of the user's own, while every
    threshold that goes in or comes out is in the user's units. `levels` are the thresholds in the scores' terms.
    """

    def __init__(
        self, score: Floats, outcome: Bools, groups: Ints | None = None, weights: Weights = UNWEIGHTED, sign: int = 1
    ) -> None:
        self.score, self.outcome, self.groups, self.weights = score, outcome, groups, weights
        self.n, self.sign = len(score), sign
        self._cuts: Cuts | None = None
        self.positives = int(np.count_nonzero(outcome))
        self.negatives = self.n - self.positives
        # The NaN sorts last and differs from every score, so it becomes stop 0.
        if weights:  # weighting needs the order anyway; otherwise a plain sort is quicker
            ranked = np.append(score.take(self.order)[::-1], np.nan)
        else:
            ranked = np.append(score, np.nan)
            ranked[:-1].sort()
        starts = np.flatnonzero(np.append(True, ranked[1:] != ranked[:-1]))
        distinct = ranked if len(starts) == len(ranked) else ranked[starts]
        self._rising = distinct[:-1]
        self.levels: Floats = distinct[::-1]
        self.thresholds: Floats = self.levels if sign > 0 else 0.0 - self.levels
        self.flagged: Ints = np.subtract(self.n, starts, out=starts)[::-1].copy()
        self.tp: Ints
        self.fp: Ints
        if not self.positives:  # as in unlabelled traffic, where two more columns would only take memory
            self.tp, self.fp = np.broadcast_to(np.int64(0), len(self)), self.flagged
            return
        if weights and len(self) > self.n:  # no ties
            self.tp = np.cumsum(np.append(False, outcome.take(self.order)))
        else:
            self.tp = np.bincount(self.stops(sign * self.positive_scores), minlength=len(self))
            np.cumsum(self.tp, out=self.tp)
        self.fp = np.subtract(self.flagged, self.tp, out=starts)

    @classmethod
    def of(
        cls,
        rows: Bools,
        score: Floats,
        outcome: Bools,
        groups: Ints | None = None,
        weights: Weights = UNWEIGHTED,
        sign: int = 1,
    ) -> "Sweep":
        """On only some of the cases that the arrays cover."""
        if rows.all():
            return cls(score, outcome, groups, weights, sign)
        return cls(score[rows], outcome[rows], None if groups is None else groups[rows], weights[rows], sign)

    def __len__(self) -> int:
        return len(self.thresholds)

    @property
    def weighted(self) -> "Sweep":
        """The same stops, counting the traffic that the cases stand for, in arbitrary whole units."""
        return self._weighted if self.weights else self

    @cached_property
    def _weighted(self) -> "Sweep":
        return self.counting(self.weights.whole(self.n))

    def counting(self, units: Ints) -> "Sweep":
        """A table in which each case counts so many times."""
        running, order = np.zeros((2, self.n + 1), dtype=np.int64), self.order
        ranked = units.take(order, out=running[0, 1:], mode="clip")  # any other mode would buffer
        np.multiply(ranked, self.outcome.take(order), out=running[1, 1:])
        np.cumsum(running, axis=1, out=running)
        flagged, tp = running if len(self) > self.n else running.take(self.flagged, axis=1)
        return self.with_counts(tp, flagged)

    def with_counts(self, tp: Ints, flagged: Ints) -> "Sweep":
        """The same stops with other counts. Only its counts and thresholds may be used."""
        table = copy.copy(self)
        table.flagged, table.tp, table.fp, table.weights = flagged, tp, flagged - tp, UNWEIGHTED
        table.n, table.positives, table.negatives = (int(column[-1]) for column in (table.flagged, table.tp, table.fp))
        return table

    def stop(self, threshold: float | None) -> int:
        """The stop that flags exactly the cases that reach the threshold."""
        return 0 if threshold is None else int(self.stops(np.array([threshold]))[0])

    def stop_of(self, score: float) -> int:
        """The stop that just flags a case with this one of the sweep's scores."""
        return self.stop(self.sign * score)

    def stops(self, thresholds: Floats) -> Ints:
        """Likewise for many thresholds, where NaN flags nothing."""
        return len(self) - 1 - np.searchsorted(self._rising, self.sign * thresholds)

    def threshold(self, stop: int) -> float | None:
        return float(self.thresholds[stop]) if stop else None

    def thinned(self, most: int = 2000, *, keep: Iterable[int] = ()) -> Ints:
        """About `most` stops plus those to `keep`, spread evenly over thresholds, cases and each class at once."""
        if len(self) <= most:
            return np.arange(len(self))
        steps = np.linspace(0, 1, most // 4)
        picked = [np.searchsorted(counts, steps * counts[-1]) for counts in (self.flagged, self.tp, self.fp)]
        picked.append(self.stops(self.sign * np.linspace(self._rising[0], self._rising[-1], most // 4)))
        return np.unique(np.concatenate([*picked, np.array([0, 1, len(self) - 1, *keep])]))

    @cached_property
    def positive_scores(self) -> Floats:
        """From the lowest up."""
        return np.sort(np.compress(self.outcome, self.score))

    @cached_property
    def order(self) -> Ints:
        """Cases from the highest score down."""
        return falling_order(self.score)

    @cached_property
    def by_group(self) -> Ints:
        """Cases by group, and within each from the highest score down."""
        assert self.groups is not None
        ranks: Ints = np.sort(self.groups[self.order] * self.n + np.arange(self.n)) % max(self.n, 1)
        return self.order[ranks]

    @cached_property
    def group_sizes(self) -> Ints:
        assert self.groups is not None
        return np.bincount(self.groups)

    def cuts(self, stops: Ints) -> Cuts:
        """A table's columns are worked out one by one at the same stops, so the last are kept."""
        if (cuts := self._cuts) is None or not np.array_equal(cuts.stops, stops):
            cuts = self._cuts = Cuts(self, stops)
        return cuts

    def total(self, values: ArrayLike, stops: Ints) -> Floats:
        """The sum of a per-case quantity, such as cost, over the cases flagged at each stop."""
        return self.cuts(stops).flagged_sum(np.asarray(values, dtype=float))

    def mean_score(self, stops: Ints) -> Floats:
        """Over the cases flagged at each stop, unweighted."""
        sums = np.cumsum(np.diff(self.flagged) * self.levels[1:])
        return ratio(np.append(0, sums)[stops], self.flagged[stops])

    def reaching(self, stop: int) -> Bools:
        """The cases that a stop flags."""
        reached: Bools = self.score >= self.levels[stop]
        return reached

    def rates(self, stops: Ints, *, hits: Pair, among: Pair = (True, True)) -> Rates:
        """Any rate at each stop. `hits` and `among` say, per case, whether it counts (if flagged, if not flagged).

        Recall is `hits=(outcome, False), among=(outcome, outcome)`; precision is `hits=(outcome, False),
        among=(True, False)`. A hit must also be among the cases counted.
        """
        cuts = self.cuts(stops)
        if self.groups is None:
            plain = wilson(cuts.count(hits), cuts.count(among))
        else:
            plain = cuts.grouped(self.groups, hits, among)
        if self.weights.unfit:
            return plain.undefined(self.weights.unfit)
        return weighted_rates(self.weights, cuts, hits, among, plain) if self.weights else plain

    @cached_property
    def auroc(self) -> float | None:
        """P(a positive outscores a negative), ties counting half; None without both classes."""
        table = self.weighted
        if not table.positives or not table.negatives:
            return None
        negatives = np.subtract(table.fp[1:], table.fp[:-1], dtype=float)
        pairs = sum(np.einsum("i,i", negatives, above) for above in (table.tp[1:], table.tp[:-1]))
        return float(pairs / (2 * table.positives * table.negatives))

    @cached_property
    def average_precision(self) -> float | None:
        """The mean, over positives, of the precision at their score; None without positives."""
        if not (table := self.weighted).positives:
            return None
        at = np.flatnonzero(table.tp[1:] != table.tp[:-1]) + 1
        tp = table.tp[at]
        return float(np.diff(tp, prepend=0) @ (tp / table.flagged[at]) / table.positives)
