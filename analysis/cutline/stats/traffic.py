"""All of a model's traffic in order of score, and by day."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np
import scipy
from numpy.typing import ArrayLike

from cutline.schema.arrays import Bools, Floats, Ints
from cutline.stats.repeated import Repeated, Sorted
from cutline.stats.weights import UNWEIGHTED, Weights

DAY = 86_400.0
#: Whole days with no case are taken for gaps in the log once the other days average this many cases.
BUSY_DAY = 10
#: The share of days on which a capacity holds.
DAYS_WITHIN = 0.95


class TrafficCurve:
    """`values` has one entry per request, NaN where it is unscored. `times` are in seconds, NaN where unknown.

    `sign` is as for a `Sweep`. Where the `weights` are counts, an entry is that many requests, and `rounded` has the
    values between which they can be told apart.
    """

    def __init__(
        self,
        values: Floats,
        weights: Weights = UNWEIGHTED,
        times: Floats | None = None,
        sign: int = 1,
        rounded: Floats | None = None,
    ) -> None:
        scored, self.sign = ~np.isnan(values), sign
        self.n, self._requests = int(np.count_nonzero(scored)), (values, weights, times)
        #: The number of requests a day, if it is known.
        self.per_day = per_day(times, weights)
        self.unscored = len(values) - self.n
        self._values = values[scored] if self.unscored else values
        self._counted = self._cuts = None
        if (counts := weights.counts) is not None:
            self._counted = Repeated(self._values, counts[scored])
            self._cuts = np.unique((values if rounded is None else rounded)[scored])
            self.n, self.unscored = len(self._counted), round(counts[~scored].sum())

    @cached_property
    def rising(self) -> Floats:
        return np.sort(self._values)

    @property
    def _in_order(self) -> Sorted:
        return self.rising if self._counted is None else self._counted

    def reaching(self, thresholds: Floats) -> Ints:
        """NaN is reached by nothing."""
        if len(thresholds) == 1 and "rising" not in vars(self) and self._counted is None:
            return np.array([np.count_nonzero(self._values >= self.sign * thresholds[0])])
        return self.n - self._in_order.searchsorted(self.sign * thresholds)

    def fits_most_days(self, threshold: float, share: float, capacity: float) -> bool:
        """Whether a threshold that flags this `share`, unscored cases included, fits on 19 days in 20."""
        values = self._requests[0]
        return bool(
            self._days.fit(
                self._days.counts(np.isnan(values) | (values >= self.sign * threshold))[:, 1], share, capacity
            )
        )

    @cached_property
    def _days(self) -> "Days":
        _, weights, times = self._requests
        assert times is not None
        return Days(times, weights)

    def lowest_where(self, holds: Callable[[float], bool]) -> float | None:
        """The loosest score that passes a test which every stricter one passes too."""
        cuts = self.rising if self._cuts is None else self._cuts
        place = bisect_left(cuts, True, key=lambda cut: holds(float(self.sign * cut)))
        return float(self.sign * cuts[place] + 0.0) if place < len(cuts) else None

    def levels(self, most: int = 600) -> Floats:
        """Rising values for a slider's stops: spread over the cases, more finely at the top, and over the scale."""
        if self.n <= most:
            return np.unique(self.rising)
        top = np.concatenate((np.linspace(1, self.n, most // 3), np.geomspace(1, self.n, most // 3)))
        even = self._in_order.searchsorted(np.linspace(self.rising[0], self.rising[-1], most // 3))
        return np.unique(
            self._in_order[np.append(self.n - np.rint(top).astype(np.int64), np.minimum(even, self.n - 1))]
        )


class Days:
    """Some requests by day. At least one has a time."""

    def __init__(self, times: Floats, weights: Weights) -> None:
        self._timed = _timed(times, weights)
        self._day, self._weights = _day_numbers(times[self._timed]), weights[self._timed].values
        requests = len(self._day) if weights.counts is None else weights.counts[self._timed].sum()
        volumes = np.bincount(self._day, self._weights).astype(float)
        #: The days that stand for a whole one, and their volumes.
        self._whole = (volumes > 0) | (requests < BUSY_DAY * np.count_nonzero(volumes))
        if len(volumes) < 3:
            self.volumes = np.array([max(per_day(times, weights) or 0, volumes.max())])
        else:
            self._whole[[0, -1]] = volumes[[0, -1]] >= np.median(volumes[1:-1])  # a log may start and stop at any hour
            self.volumes = volumes[self._whole]

    def counts(self, classes: Ints | Bools, size: int = 2) -> Floats:
        """By whole day, the requests in each of `size` classes."""
        cells = np.bincount(self._day * size + classes[self._timed], self._weights, len(self._whole) * size)
        return cells.reshape(-1, size)[self._whole].astype(float)

    def fit(self, loads: Iterable[ArrayLike], share: ArrayLike, capacity: float) -> Bools:
        """Whether each whole day's load, which is this `share` of all requests, fits on 19 days in 20.

        It must hold of Poisson counts at the observed volumes, and of the observed counts, as flags come in bursts.
        """
        fitting = sum(np.less_equal(load, capacity * (1 + 1e-9)).astype(np.int32) for load in loads)
        return np.asarray(
            (fitting >= DAYS_WITHIN * np.count_nonzero(self._whole))
            & np.less_equal(share, largest_share(self.volumes, capacity))
        )


def largest_share(volumes: Floats, capacity: float) -> float:
    """The largest share of these daily volumes whose Poisson counts fit on 19 days in 20."""

    def spare(share: float) -> float:
        return float(scipy.special.pdtr(np.floor(capacity), share * volumes).mean()) - DAYS_WITHIN

    steps = range(2**40 + 1)
    return (bisect_left(steps, True, key=lambda step: spare(step / 2**40) < 0) - 1) / 2**40


def per_day(times: Floats | None, weights: Weights) -> float | None:
    if times is None or not (timed := _timed(times, weights)).any():
        return None
    requests = np.count_nonzero(timed) if weights.values is None else weights.values[timed].sum()
    return float(requests) / days_covered(times[timed], weights[timed].counts)


def _timed(times: Floats, weights: Weights) -> Bools:
    """A case that adds nothing to the counts does not add its day either."""
    return ~np.isnan(times) if weights.counts is None else ~np.isnan(times) & (weights.counts > 0)


def _day_numbers(times: Floats) -> Ints:
    return np.asarray((times - times.min() // DAY * DAY) // DAY, dtype=np.int64)


def days_covered(times: Floats, counts: Floats | None = None) -> float:
    """From the first time to one typical gap after the last, less the empty days of a busy log. Dates count whole."""
    times, counts = (times, None) if counts is None else (times[counts > 0], counts[counts > 0])
    first, last = float(times.min()), float(times.max())
    volumes = np.bincount(_day_numbers(times), counts)
    active = int(np.count_nonzero(volumes))
    empty = len(volumes) - active if volumes.sum() >= BUSY_DAY * active else 0
    if first == last or not (times[:1000] % DAY).any():
        return len(volumes) - empty
    return ((last - first) / DAY - empty) * len(times) / (len(times) - 1)
