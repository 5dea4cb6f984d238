"""Tune on a random half of the cases, measure on the other, and repeat."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cutline.schema.arrays import Bools, Floats, Ints
from cutline.schema.results import Progress
from cutline.stats.budgets import allowed
from cutline.stats.splits import SPLITS, half_splits, half_splits_of, hold_out
from cutline.stats.sweep import Sweep
from cutline.stats.weights import UNWEIGHTED, Weights

#: From a tuning half, the stop for each of some targets; -1 where a target picks none.
Chooser = Callable[[Sweep], Ints]


@dataclass(frozen=True)
class Counts:
    """A confusion table, or many of one shape."""

    tp: Ints
    fp: Ints
    fn: Ints
    tn: Ints

    @classmethod
    def at(cls, sweep: Sweep, stops: Ints | int) -> "Counts":
        tp, fp = np.asarray(sweep.tp[stops]), np.asarray(sweep.fp[stops])
        return cls(tp, fp, sweep.positives - tp, sweep.negatives - fp)

    def __getitem__(self, rows: int | slice) -> "Counts":
        return Counts(self.tp[rows], self.fp[rows], self.fn[rows], self.tn[rows])

    @property
    def n(self) -> Ints:
        return self.tp + self.fp + self.fn + self.tn

    def or_else(self, other: "Counts") -> "Counts":
        """With the other's tables in place of those that are empty."""
        return Counts(*(np.where(self.n, getattr(self, cell), getattr(other, cell)) for cell in vars(self)))

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(self.tp + other.tp, self.fp + other.fp, self.fn + other.fn, self.tn + other.tn)


def drawn_miss_rates(
    positives: Floats, n: int, rank: Callable[[Ints], Ints], *, splits: int = SPLITS, seed: int = 0
) -> Floats:
    """The held-out miss rate of each split, drawn from its exact distribution with no pass over the cases.

    `positives` are the rising scores of the positives among `n` ungrouped cases. `rank` says which of a tuning half's
    positives becomes the threshold, given their number; -1 for none. NaN marks a split that cannot be judged.
    """
    rng, total = np.random.default_rng(seed), len(positives)
    tuning = rng.hypergeometric(total, n - total, n // 2, splits)
    k = rank(tuning)
    judged = (tuning > 0) & (tuning < total) & (k >= 0)
    rates = np.where(judged, 1.0, np.nan)  # a rank past the last positive flags nothing
    judged &= k < tuning
    tuning, k = tuning[judged], k[judged]
    # With ties broken at random, the held-out positives that sort before the chosen one are beta-binomial. Those in
    # its own block of ties are flagged with it, and the number below the block is hypergeometric.
    before = rng.binomial(total - tuning, rng.beta(k + 1, tuning - k))
    below_block = np.searchsorted(positives, positives[k + before])
    rates[judged] = rng.hypergeometric(before, k, below_block) / (total - tuning)
    return rates


def split_miss_rates(
    score: Floats,
    positive: Bools,
    groups: Ints | None,
    budgets: Floats,
    *,
    splits: int = SPLITS,
    seed: int = 0,
    progress: Progress | None = None,
) -> Floats:
    """The held-out miss rate by budget and split, on real splits. `positive` marks the positives that have a score."""
    rows = np.flatnonzero(positive)
    rows = rows[np.argsort(score[rows])]
    below_block = np.searchsorted(score[rows], score[rows])

    def trial(half: Bools) -> Floats:
        tuning = np.flatnonzero(half)
        if not 0 < len(tuning) < len(rows):
            return np.full(len(budgets), np.nan)
        below = np.append(below_block[tuning], len(rows))[allowed(budgets, len(tuning))]
        missed: Ints = below - np.searchsorted(tuning, below)
        return missed / (len(rows) - len(tuning))

    halves = half_splits_of(rows, len(score), groups, splits=splits, seed=seed)
    return np.stack(hold_out(halves, trial, count=splits, progress=progress), axis=-1)


def held_out_counts(
    score: Floats,
    outcome: Bools,
    groups: Ints | None,
    choose: Chooser,
    *,
    idle: Bools | None = None,
    parts: Ints | None = None,
    weights: Weights = UNWEIGHTED,
    splits: int = SPLITS,
    seed: int = 0,
    progress: Progress | None = None,
) -> Counts:
    """The held-out counts of any tuning rule, by target and split. All are 0 where tuning picked no threshold.

    The arrays cover all the selection's cases. A NaN score leaves its case out, unless it is `idle`: never reached.
    With `parts`, numbered from 0, there is one target, and its counts are by part.
    """
    rows = np.flatnonzero(~np.isnan(score))
    rows = rows[np.argsort(score[rows])]
    rising, truth, own_groups = score[rows], outcome[rows], None if groups is None else groups[rows]
    units = weights.whole(len(score))
    own_units = units[rows]
    cases_from, positives_from = (np.append(np.cumsum(part[::-1])[::-1], 0) for part in (own_units, own_units * truth))

    def trial(half: Bools) -> Ints:
        mine = np.flatnonzero(half[rows])
        tuning = Sweep(rising[mine], truth[mine], None if own_groups is None else own_groups[mine])
        tuning = tuning.counting(own_units[mine]) if weights else tuning
        stops = choose(tuning)
        first = np.searchsorted(rising, tuning.thresholds[stops])  # NaN, which flags nothing, sorts last
        if parts is not None:
            cells = 4 * parts[rows] + 2 * (np.arange(len(rows)) < first[0]) + ~truth
            table = np.bincount(cells, own_units * ~half[rows] * (stops[0] >= 0), 4 * (parts.max() + 1))
            return table.astype(np.int64).reshape(-1, 4).T
        tp = positives_from[first] - tuning.tp[stops]
        fp = cases_from[first] - tuning.flagged[stops] - tp
        positives = positives_from[0] - tuning.positives
        negatives = cases_from[0] - tuning.n - positives
        if idle is not None:
            positives += units[idle & ~half & outcome].sum()
            negatives += units[idle & ~half & ~outcome].sum()
        return np.where(stops >= 0, [tp, fp, positives - tp, negatives - fp], 0)

    halves = half_splits(len(score), groups, splits=splits, seed=seed)
    return Counts(*np.stack(hold_out(halves, trial, count=splits, progress=progress), axis=-1))


def percentiles(rates: Floats) -> Floats:
    """The 5th, 50th and 95th percentile of the splits that could be judged; NaN if none could."""
    judged = rates[~np.isnan(rates)]
    return np.quantile(judged, [0.05, 0.5, 0.95]) if len(judged) else np.full(3, np.nan)
