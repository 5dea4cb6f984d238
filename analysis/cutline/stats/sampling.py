"""Tests whether labels are a random part of the traffic, and estimates its share of positives where they are not."""

import numpy as np
import scipy  # its `special` loads on first use, which an import of files never comes to

from cutline.schema.arrays import Floats, Ints
from cutline.stats.repeated import Sorted

#: At or under this p-value, labels count as not random.
LEVEL = 0.01
#: The shares of the traffic beyond which labels are counted, and above which its strata start.
TAILS = 0.5 ** np.arange(1, 9)


def randomness(pool: Sorted, labelled: Floats) -> float:
    """A p-value for "`labelled` is a random part of `pool`", which is sorted and includes them.

    The count of labels under each of 15 quantiles is hypergeometric. The smallest tail is corrected by Bonferroni.
    """
    size, n = len(pool), len(labelled)
    if not 0 < n < size:
        return 1.0
    cuts = np.unique(pool[(np.concatenate((TAILS, 1 - TAILS)) * size).astype(np.int64)])
    cuts = np.unique(np.append(cuts, pool[min(int(pool.searchsorted(cuts[-1], "right")), size - 1)]))  # above a tie
    under, seen = pool.searchsorted(cuts), np.searchsorted(np.sort(labelled), cuts)
    tails = [_smaller_tail(size, marked, n, count) for marked, count in zip(under.tolist(), seen.tolist(), strict=True)]
    return min(1.0, 2 * len(cuts) * min(tails))


def _smaller_tail(size: int, marked: int, n: int, count: int) -> float:
    counts = np.arange(max(0, n - size + marked), min(n, marked) + 1)
    ways = -(
        scipy.special.gammaln(counts + 1)
        + scipy.special.gammaln(marked - counts + 1)
        + scipy.special.gammaln(n - counts + 1)
    )
    ways -= scipy.special.gammaln(size - marked - n + counts + 1)
    chances = np.exp(ways - ways.max())
    return float(min(chances[counts <= count].sum(), chances[counts >= count].sum()) / chances.sum())


def ranks_within(values: Floats, batches: Ints) -> Floats:
    """Each value's place in its own batch, from 0 to 1. Ties fall at random, so a random part has uniform ranks."""
    rng = np.random.default_rng(0)
    order, sizes = np.lexsort((rng.random(len(values)), values, batches)), np.bincount(batches)
    ranks = np.empty(len(values))
    ranks[order] = np.arange(len(values)) - (np.cumsum(sizes) - sizes)[batches[order]]
    return (ranks + rng.random(len(values))) / sizes[batches]


def strata_cuts(pool: Sorted) -> Floats:
    """Rising scores that leave 1/2, 1/4, ... 1/256 of a sorted pool at or above them. Ties stay together."""
    cuts = pool[((1 - TAILS) * len(pool)).astype(np.int64)]
    lowest_end = pool.searchsorted(pool[0], "right")
    if cuts[0] == pool[0] and lowest_end < len(pool):  # a tie that fills half the pool is a stratum of its own
        cuts = np.append(cuts, pool[lowest_end])
    return np.unique(cuts[cuts > pool[0]])


def stratum_sizes(pool: Sorted, cuts: Floats) -> Ints:
    return np.diff(np.concatenate(([0], pool.searchsorted(cuts), [len(pool)])))


def allocation(sizes: Ints, labels: int) -> Ints:
    """Labels for each stratum: in proportion to the square root of its size, and at least two."""
    roots = np.sqrt(sizes)
    wanted: Ints = np.minimum(np.maximum(np.rint(labels * roots / roots.sum()), 2), sizes).astype(np.int64)
    return wanted


def rogan_gladen(
    traffic: tuple[int, int], positives: tuple[int, int], negatives: tuple[int, int]
) -> tuple[float, float, float] | None:
    """The share of positives, with 95% limits, from (flagged, all) in the traffic and in each labelled class.

    The interval holds each share that explains the traffic within the three Clopper-Pearson margins, added in
    quadrature. None if the rule flags positives no more often than negatives.
    """
    count, total = np.array([traffic, positives, negatives], dtype=float).T
    if not total.all() or (seen := count / total)[1] <= seen[2]:
        return None
    down = seen - np.where(count > 0, scipy.special.betaincinv(np.maximum(count, 1), total - count + 1, 0.025), 0)
    up = np.where(count < total, scipy.special.betaincinv(count + 1, np.maximum(total - count, 1), 0.975), 1) - seen
    share = np.linspace(0, 1, 10001)
    gap = share * seen[1] + (1 - share) * seen[2] - seen[0]
    fits = gap <= np.sqrt((share * down[1]) ** 2 + ((1 - share) * down[2]) ** 2 + up[0] ** 2)
    fits &= -gap <= np.sqrt((share * up[1]) ** 2 + ((1 - share) * up[2]) ** 2 + down[0] ** 2)
    value = float(np.clip((seen[0] - seen[2]) / (seen[1] - seen[2]), 0, 1))
    low, high = share[fits][[0, -1]].tolist() if fits.any() else (0.0, 1.0)
    return value, min(low, value), max(high, value)


def prevalence(pool: Sorted, positives: Floats, negatives: Floats) -> tuple[float, float, float] | None:
    """`rogan_gladen` at the cut of a sorted pool that gives the narrowest interval, kept strictly inside 0 and 1."""
    found = (
        rogan_gladen(
            (len(pool) - int(pool.searchsorted(cut)), len(pool)),
            *((int(np.count_nonzero(scores >= cut)), len(scores)) for scores in (positives, negatives)),
        )
        for cut in strata_cuts(pool)
    )
    if (best := min(filter(None, found), key=lambda estimate: estimate[2] - estimate[1], default=None)) is None:
        return None
    value, low, high = np.clip(best, 1 / (len(pool) + 2), 1 - 1 / (len(pool) + 2)).tolist()
    return value, low, high
