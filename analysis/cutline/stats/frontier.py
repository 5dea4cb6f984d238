"""Finds the choices that no other beats on both price and quality."""

import numpy as np
from numpy.typing import ArrayLike

from cutline.schema.arrays import Bools


def frontier(cost: ArrayLike, quality: ArrayLike) -> Bools:
    """The points that no other beats on one count while at least matching on the other.

    Lower cost and higher quality are better. Equal points stay together; a point with NaN is never on the frontier.
    """
    costs, qualities = np.asarray(cost, dtype=float), np.asarray(quality, dtype=float)
    known = np.flatnonzero(~(np.isnan(costs) | np.isnan(qualities)))
    order = known[np.lexsort((-qualities[known], costs[known]))]
    costs, ranked = costs[order], qualities[order]
    first = np.searchsorted(costs, costs)  # the best point of each cost
    best_cheaper = np.concatenate(([-np.inf], np.maximum.accumulate(ranked)))[first]
    on_frontier = np.zeros(len(qualities), dtype=bool)
    on_frontier[order] = (ranked == ranked[first]) & (ranked > best_cheaper)
    return on_frontier
