"""Numbers the groups of cases that are not independent."""

import numpy as np
from numpy.typing import ArrayLike

from cutline.schema.arrays import Ints


def numbered_groups(codes: ArrayLike) -> Ints | None:
    """From 0, in the codes' order; a negative code is a group of its own. None if no group repeats."""
    groups = np.array(codes, dtype=np.int64)
    alone = groups < 0
    groups[alone] = groups.max() + 1 + np.arange(np.count_nonzero(alone))
    used = np.bincount(groups) > 0
    return (np.cumsum(used) - 1)[groups] if np.count_nonzero(used) < len(groups) else None


def joined_groups(first: Ints | None, second: Ints | None) -> Ints | None:
    """Cases are in one group if either numbering links them, directly or through others."""
    if first is None or second is None:
        return second if first is None else first
    from scipy.sparse import coo_array, csgraph

    size, offset = first.max() + second.max() + 2, first.max() + 1
    links = coo_array((np.ones(len(first), dtype=bool), (first, second + offset)), shape=(size, size))
    return numbered_groups(csgraph.connected_components(links, directed=False)[1][first])


def in_order_of_cases(groups: Ints) -> Ints:
    """Each group numbered by its first case, whatever the order of its codes."""
    first = np.empty(groups.max() + 1, dtype=np.int64)
    first[groups[::-1]] = np.arange(len(groups))[::-1]
    return first[groups]
