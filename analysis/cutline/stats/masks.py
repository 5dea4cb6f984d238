"""Boolean arrays combined with constants. NumPy is ten times slower at that than at combining two arrays."""

from functools import reduce
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from cutline.schema.arrays import Bools

#: A per-case quantity if the case reaches the threshold, and if it does not.
Pair: TypeAlias = tuple[ArrayLike, ArrayLike]


#: Some cases; a constant stands for all or none, and spares a pass over them.
Mask: TypeAlias = Bools | bool


def all_of(*masks: Mask) -> Mask:
    arrays = [mask for mask in masks if mask is not True]
    return False if any(mask is False for mask in arrays) else reduce(np.logical_and, arrays) if arrays else True


def any_of(*masks: Mask) -> Mask:
    arrays = [mask for mask in masks if mask is not False]
    return True if any(mask is True for mask in arrays) else reduce(np.logical_or, arrays) if arrays else False


def negated(mask: Mask) -> Mask:
    return not mask if isinstance(mask, bool) else ~mask


def as_array(mask: Mask, n: int) -> Bools:
    return np.full(n, mask) if isinstance(mask, bool) else mask


def both(cases: Bools, test: ArrayLike) -> Bools:
    """`cases & test`."""
    if np.ndim(test):
        found: Bools = np.logical_and(cases, test)
        return found
    return cases if test else np.zeros_like(cases)


def either(reached: Bools, pair: Pair) -> Bools:
    """`np.where(reached, *pair)`."""
    return both(reached, pair[0]) | both(~reached, pair[1])
