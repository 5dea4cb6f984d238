"""Whether a quantity rises with time."""

import math

import numpy as np

from cutline.schema.arrays import Floats


def mean_ranks(values: Floats) -> Floats:
    """From 1; tied values share the mean of their ranks."""
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: Floats = (np.cumsum(counts) - (counts - 1) / 2)[place]
    return ranks


def rising_p_value(times: Floats, values: Floats) -> float:
    """One-sided, for Spearman's correlation, by the normal limit of its permutation distribution."""
    x, y = (mean_ranks(column) - (len(times) + 1) / 2 for column in (times, values))
    if not (spread := math.sqrt((x @ x) * (y @ y))):
        return 1.0
    return math.erfc(x @ y / spread * math.sqrt((len(times) - 1) / 2)) / 2
