"""Sorted values that each occur many times, read as if they had been written out."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from cutline.schema.arrays import Floats


class Repeated:
    """Has the length, the items and the `searchsorted` of `np.sort(np.repeat(values, counts))`."""

    def __init__(self, values: Floats, counts: Floats) -> None:
        order = np.argsort(values)
        self._values, self._before = values[order], np.append(0, np.rint(np.cumsum(counts[order])).astype(np.int64))

    def __len__(self) -> int:
        return int(self._before[-1])

    def __getitem__(self, places: ArrayLike) -> Any:
        return self._values[self._before.searchsorted(places, "right") - 1]

    def searchsorted(self, values: ArrayLike, side: Literal["left", "right"] = "left") -> Any:
        return self._before[self._values.searchsorted(values, side)]


Sorted: TypeAlias = Floats | Repeated


def in_order(values: Floats, counts: Floats | None = None) -> Sorted:
    return np.sort(values) if counts is None else Repeated(values, counts)


def spread_over(pool: Sorted, most: int) -> Floats:
    """All its values, or `most` evenly spaced ones."""
    size = min(most, len(pool))
    return np.asarray(pool[((np.arange(size) + 0.5) * len(pool) / max(size, 1)).astype(np.int64)])
