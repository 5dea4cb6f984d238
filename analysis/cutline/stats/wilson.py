"""Wilson intervals for many rates at once, widened where cases come in groups."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cutline.schema.arrays import Bools, Floats, Ints
from cutline.schema.results import Rate

Z_95 = 1.959963984540054


@dataclass(frozen=True)
class Rates:
    """Many rates at once, such as one per threshold. NaN marks a rate with no denominator."""

    count: Ints
    total: Ints
    value: Floats
    low: Floats
    high: Floats
    #: Why some are undefined although they have cases.
    reason: str = ""

    def undefined(self, reason: str, rows: Bools | bool = True) -> "Rates":
        """The same counts, which in these rows say nothing of the traffic."""
        if not np.any(rows):
            return self
        value, low, high = (np.where(rows, np.nan, column) for column in (self.value, self.low, self.high))
        return Rates(self.count, self.total, value, low, high, self.reason or reason)

    def at(self, index: int, *, reason: str = "no cases") -> Rate:
        """A value that is reweighted or expected is not `count / total`."""
        count, total = int(self.count[index]), int(self.total[index])
        if total == 0 or np.isnan(self.value[index]):
            return Rate.undefined(self.reason or reason)
        return Rate(count, total, float(self.value[index]), float(self.low[index]), float(self.high[index]))


def ratio(count: ArrayLike, total: ArrayLike) -> Floats:
    """`count / total`, NaN where the total is 0."""
    top, bottom = np.broadcast_arrays(np.asarray(count, dtype=float), np.asarray(total, dtype=float))
    share: Floats = np.divide(top, bottom, out=np.full(top.shape, np.nan), where=bottom != 0)
    return share


def wilson(count: ArrayLike, total: ArrayLike, *, design_effect: ArrayLike = 1.0) -> Rates:
    """Wilson's score interval on `total / design_effect` independent cases."""
    counts, totals = np.broadcast_arrays(np.atleast_1d(count).astype(np.int64), np.atleast_1d(total).astype(np.int64))
    share = ratio(counts, totals)
    spread = ratio(Z_95**2 * np.asarray(design_effect), totals)
    centre = (share + spread / 2) / (1 + spread)
    half = np.sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
    low, high = np.where(share == 0, 0.0, centre - half), np.where(share == 1, 1.0, centre + half)
    return Rates(counts, totals, share, low, high)


def grouped_wilson(
    count: ArrayLike, total: ArrayLike, hit_hit: ArrayLike, hit_size: ArrayLike, size_size: ArrayLike
) -> Rates:
    """Wilson intervals for grouped cases, given the sums over groups of hits², hits × size and size².

    The design effect is the variance under resampling of whole groups, in closed form, over the binomial variance.
    A rate of 0 or 1 shows no variance to measure, so each group is then taken to move as one (Kish's bound).
    """
    share = ratio(count, total)
    between = np.asarray(hit_hit) - 2 * share * np.asarray(hit_size) + share**2 * np.asarray(size_size)
    measured = ratio(between, np.asarray(total) * share * (1 - share))
    effect = np.where(np.isnan(measured), ratio(size_size, total), measured)
    return wilson(count, total, design_effect=np.maximum(effect, 1.0))
