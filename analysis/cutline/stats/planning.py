"""What more labelled positives would buy under a certified miss budget. Every figure here is an estimate."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from cutline.schema.arrays import Ints
from cutline.stats.certify import certified_rank, class_scores, labels_needed
from cutline.stats.sweep import Sweep


@dataclass(frozen=True, eq=False)
class LabelCurve:
    """For each number of labelled positives, the stop of today's sweep that it would be expected to certify."""

    #: Today's positives, one per group. If they certify anything, they are the curve's first point, and it is exact.
    have: int
    positives: Ints
    stops: Ints
    #: Eight in ten fresh samples of that size would land between these stops.
    strict_stops: Ints
    loose_stops: Ints
    #: The in-sample stop, which the curve approaches.
    limit: int


def label_curve(
    sweep: Sweep, budget: float, confidence: float, *, searched: int = 1, seed: int = 0, points: int = 24
) -> LabelCurve | None:
    """The curve up to ten times today's positives (or the fewest that certify); None without positives.

    With N positives and rank k, the certified threshold misses a Beta(k + 1, N - k) share of the population. Its mean
    is read off today's positives, and the count of them below it is beta-binomial, which gives the range.
    """
    from scipy.stats import betabinom

    fewest = labels_needed(budget, confidence, searched=searched)
    scores = class_scores(sweep, positive=True, seed=seed)
    have = len(scores)
    if not have:
        return None

    def rank(n: int) -> int:
        found = certified_rank(n, budget, confidence, searched=searched)
        return -1 if found is None else found

    def stops(indices: Ints) -> Ints:
        return np.array([sweep.stop_of(float(score)) for score in scores[np.clip(indices, 0, have - 1)]])

    # Labels pay off only when they raise the rank, so each point is the smallest sample that reaches its rank.
    start = max(have, fewest)
    wanted = np.geomspace(start, 10 * start, points).astype(np.int64).tolist()
    sizes = np.unique([max(start, bisect_left(range(n), rank(n), key=rank)) for n in wanted])
    ranks = np.array([rank(n) for n in sizes.tolist()])
    limit = math.floor(Fraction(str(budget)) * have)
    expected = np.minimum(np.rint((ranks + 1) / (sizes + 1) * (have + 1)).astype(np.int64) - 1, limit)
    expected = np.maximum.accumulate(expected)
    likely = np.arange(min(have, 3 * limit + 30) + 1)
    below = np.array([betabinom.pmf(likely, have, k + 1, n - k).cumsum() for n, k in zip(sizes, ranks, strict=True)])
    low, high = np.minimum((below < 0.1).sum(axis=1) - 1, expected), np.maximum((below < 0.9).sum(axis=1), expected)
    low, high = (np.where(sizes == have, expected, side) for side in (low, high))
    # Below today's lowest positive nothing is known, so the cautious end is to flag everything.
    loose = np.where(low < 0, len(sweep) - 1, stops(low))
    return LabelCurve(have, sizes, stops(expected), stops(high), loose, int(stops(np.array([limit]))[0]))
