"""The one tie-aware table of counts behind every curve, card and export."""

import copy
from collections.abc import Iterable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from cutline.schema.arrays import Bools, Floats, Ints
from cutline.stats.weights import UNWEIGHTED, Pair, Sides, Weights, weighted_rates
from cutline.stats.wilson import Rates, grouped_wilson, wilson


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
        self.positives = int(np.count_nonzero(outcome))
        self.negatives = self.n - self.positives
        ranked = np.sort(score)
        starts = np.flatnonzero(np.diff(ranked, prepend=-np.inf))
        self._rising = ranked[starts]
        starts, distinct = starts[::-1], self._rising[::-1]
        self.levels: Floats = np.concatenate(([np.nan], distinct))
        self.thresholds: Floats = self.levels if sign > 0 else 0.0 - self.levels
        self.flagged: Ints = np.concatenate(([0], self.n - starts))
        #: From the lowest up.
        self.positive_scores: Floats = np.sort(score[outcome])
        self.tp: Ints = np.concatenate(
            ([0], self.positives - np.searchsorted(self.positive_scores, self._rising)[::-1])
        )
        self.fp: Ints = self.flagged - self.tp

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
        """A table in which each case counts so many times. Only its counts and thresholds may be used."""
        table, ranked = copy.copy(self), units[self.order]
        table.flagged, table.tp = (
            np.append(0, np.cumsum(part))[self.flagged] for part in (ranked, ranked * self.outcome[self.order])
        )
        table.fp, table.weights = table.flagged - table.tp, UNWEIGHTED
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
    def order(self) -> Ints:
        """Cases from the highest score down."""
        return np.argsort(-self.score)

    def total(self, values: ArrayLike, stops: Ints) -> Floats:
        """The sum of a per-case quantity, such as cost, over the cases flagged at each stop."""
        running = np.cumsum(np.asarray(values, dtype=float)[self.order])
        return np.concatenate(([0.0], running))[self.flagged[stops]]

    def rates(self, stops: Ints, *, hits: Pair, among: Pair = (True, True)) -> Rates:
        """Any rate at each stop. `hits` and `among` say, per case, whether it counts (if flagged, if not flagged).

        Recall is `hits=(outcome, False), among=(outcome, outcome)`; precision is `hits=(outcome, False),
        among=(True, False)`. A hit must also be among the cases counted.
        """
        plain = self._unweighted(stops, hits, among)
        return weighted_rates(self.weights, self._sides(stops), hits, among, plain) if self.weights else plain

    def _sides(self, stops: Ints) -> Sides:
        ends = self.flagged[stops]

        def total(pair: Pair) -> Floats:
            flagged, passed = (np.broadcast_to(np.asarray(side, dtype=float), self.n)[self.order] for side in pair)
            found: Floats = np.append(0, np.cumsum(flagged))[ends] + np.append(np.cumsum(passed[::-1])[::-1], 0)[ends]
            return found

        def largest(values: Floats) -> tuple[Floats, Floats]:
            ranked = np.concatenate(([0], values[self.order], [0]))
            return np.maximum.accumulate(ranked)[ends + 1], np.maximum.accumulate(ranked[::-1])[::-1][ends]

        return Sides(total, largest)

    def _unweighted(self, stops: Ints, hits: Pair, among: Pair) -> Rates:
        if self.groups is None:
            return wilson(self._count(hits, stops), self._count(among, stops))
        if len(stops) == 1:  # the same sums, without ranking the cases
            flagged = self.score >= self.levels[stops[0]]
            hit, size = (
                np.bincount(self.groups, weights=np.where(flagged, *pair)).astype(np.int64) for pair in (hits, among)
            )
            totals = (hit.sum(), size.sum(), hit @ hit, hit @ size, size @ size)
            return grouped_wilson(*(np.array([total]) for total in totals))
        return self._grouped(stops, hits, among)

    def _grouped(self, stops: Ints, hits: Pair, among: Pair) -> Rates:
        ends = self.flagged[stops]
        hit_step, hit_start = self._steps(hits)
        size_step, size_start = self._steps(among)

        def running(start: int, step: Ints) -> Ints:
            return start + np.concatenate(([0], np.cumsum(step)))[ends]

        count, total = running(int(hit_start.sum()), hit_step), running(int(size_start.sum()), size_step)
        hit, size = self._group_totals(hit_start, hit_step), self._group_totals(size_start, size_step)
        sums = (
            running(int(a0 @ b0), a * b - (a - a_step) * (b - b_step))
            for (a0, a, a_step), (b0, b, b_step) in ((hit, hit), (hit, size), (size, size))
        )
        return grouped_wilson(count, total, *sums)

    def _count(self, pair: Pair, stops: Ints) -> Ints:
        (if_flagged, _), (if_passed, of_all) = (self._flagged_among(side, stops) for side in pair)
        return if_flagged + of_all - if_passed

    def _flagged_among(self, cases: ArrayLike, stops: Ints) -> tuple[Ints, int]:
        """How many of some cases each stop flags, and how many they are. The table already knows the usual ones."""
        if not np.ndim(cases):
            return self.flagged[stops] * bool(cases), self.n * bool(cases)
        marked = np.asarray(cases, dtype=bool)
        if (same := np.count_nonzero(marked == self.outcome)) in (0, self.n):
            return (self.tp[stops], self.positives) if same else (self.fp[stops], self.negatives)
        scores = np.sort(self.score[marked])
        return len(scores) - np.searchsorted(scores, self.levels[stops]), len(scores)

    def _steps(self, pair: Pair) -> tuple[Ints, Ints]:
        """In score order: what flagging each case adds, and what it counts for while not flagged."""
        flagged, passed = (
            np.asarray(side)[self.order].astype(np.int64) if np.ndim(side) else np.full(self.n, side, dtype=np.int64)
            for side in pair
        )
        return flagged - passed, passed

    @cached_property
    def _by_group(self) -> tuple[Ints, Ints]:
        assert self.groups is not None
        groups = self.groups[self.order]
        return groups, np.argsort(groups, kind="stable")

    def _group_totals(self, start: Ints, step: Ints) -> tuple[Ints, Ints, Ints]:
        """Each group's total with nothing flagged; per case, its group's total once it is flagged, and its step."""
        groups, by_group = self._by_group
        at_start = np.bincount(groups, weights=start).astype(np.int64)
        moved = np.bincount(groups, weights=step).astype(np.int64)
        after = np.empty(self.n, dtype=np.int64)
        after[by_group] = np.cumsum(step[by_group]) + (at_start - np.cumsum(moved) + moved)[groups[by_group]]
        return at_start, after, step

    @cached_property
    def auroc(self) -> float | None:
        """P(a positive outscores a negative), ties counting half; None without both classes."""
        table = self.weighted
        if not table.positives or not table.negatives:
            return None
        pairs = np.diff(table.fp) @ (table.tp[1:] + table.tp[:-1]).astype(float)
        return float(pairs / (2 * table.positives * table.negatives))

    @cached_property
    def average_precision(self) -> float | None:
        """The mean, over positives, of the precision at their score; None without positives."""
        if not (table := self.weighted).positives:
            return None
        return float(np.diff(table.tp) @ (table.tp[1:] / np.maximum(table.flagged[1:], 1)) / table.positives)
