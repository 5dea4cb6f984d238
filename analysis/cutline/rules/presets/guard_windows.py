"""Places a guard's review band. A window is a pair of rungs: cases from the first up to the second are reviewed.

A case's height is the number of rungs that it reaches, so it is held at rung i if its height is above i.
"""

from collections.abc import Callable

import numpy as np

from cutline.rules.cost import DAYS_A_MONTH
from cutline.rules.goals import Goal
from cutline.rules.measure import mean_of
from cutline.rules.population import Population
from cutline.schema.arrays import Bools, Floats, Ints
from cutline.schema.errors import SelectionError
from cutline.schema.options import Option
from cutline.stats.traffic import Days, largest_share, per_day


class ReviewLoad:
    """The reviews a day that some `requests` give. A stated monthly volume goes before their times.

    Where they are only a sample of counted traffic, they give the share and the counts give the volumes.
    """

    def __init__(self, requests: Population, volume: float | None) -> None:
        self.requests, weights = requests, requests.weights
        whole = requests.cases.traffic(requests.signals[0].model)
        self._sampled = bool(whole.counted and not requests.cases.counted)
        times, weights = (whole.times, whole.traffic_weights) if self._sampled else (requests.times, weights)
        self.per_day = per_day(times, weights) if volume is None else volume / DAYS_A_MONTH
        timed = volume is None and self.per_day is not None
        self._days = Days(times, weights) if timed and times is not None else None

    def fits(self, reviewed: Bools, goal: Goal) -> bool:
        share = np.array(mean_of(self.requests, reviewed.astype(float)))
        return bool(self._fit(share, lambda days: days.counts(reviewed)[:, 1], goal))

    def windows_fit(self, held: Ints, blocked: Ints, *, size: int, goal: Goal) -> Bools:
        def loads(days: Days) -> "map[Floats]":
            return map(np.subtract.outer, *(_above(days.counts(heights, size + 1)) for heights in (held, blocked)))

        return self._fit(
            np.subtract.outer(*(_shares(self.requests, heights, size) for heights in (held, blocked))), loads, goal
        )

    def _fit(self, share: Floats, loads: Callable[[Days], "Floats | map[Floats]"], goal: Goal) -> Bools:
        assert goal.max_reviews_per_day is not None
        if self.per_day is None:
            remedy = f"Import them with {Option('map', 'time=COLUMN')}, or give {Option('volume')}."
            raise SelectionError(
                "A capacity is a number of reviews a day, and these cases have no time.", remedy=remedy
            )
        share = np.round(share, 12)
        if goal.on_average:
            return share * self.per_day <= goal.max_reviews_per_day * (1 + 1e-9)
        if self._days is None or self._sampled:
            volumes = np.array([self.per_day]) if self._days is None else self._days.volumes
            return share <= largest_share(volumes, goal.max_reviews_per_day)
        return self._days.fit(loads(self._days), share, goal.max_reviews_per_day)


def best_window(
    allowed: Bools,
    labelled: Population,
    traffic: Population,
    *,
    height: Callable[[Population, str], Ints],
    goal: Goal,
    review_cost: float | None,
) -> tuple[int, int] | None:
    """Of those allowed, the cheapest. Without costs it has the fewest mistakes under a capacity, or else the fewest
    reviews. Where reviews have neither a price nor a capacity, there are as few as the limits allow.
    """
    size, heights = len(allowed), height(labelled, "block")
    positives, negatives = (_shares(labelled, heights, size, side) for side in (labelled.truth, ~labelled.truth))
    held = _shares(labelled, height(labelled, "review"), size, labelled.truth)
    missed = (mean_of(labelled, labelled.truth.astype(float)) - held)[:, None]
    reviews = np.subtract.outer(*(_shares(traffic, height(traffic, handle), size) for handle in ("review", "block")))
    # Failed requests are reviewed whatever the band, and blocking all would spare even those.
    band = np.subtract.outer(positives + negatives, positives + negatives)
    if goal.miss_cost is not None and goal.false_alarm_cost is not None:
        order = [goal.miss_cost * missed + goal.false_alarm_cost * negatives + (review_cost or 0) * reviews, band]
        priced = review_cost is not None or goal.max_reviews_per_day is not None
        order = order if priced else order[::-1]
    else:
        order = [missed + negatives, band] if goal.max_reviews_per_day else [band, missed + negatives]
    for figure in order:
        allowed = allowed & (figure <= figure.min(where=allowed, initial=np.inf) + 1e-12)
    if not allowed.any():
        return None
    pairs = np.argwhere(allowed)
    review, block = max(pairs[np.diff(pairs)[:, 0] == np.diff(pairs).min()].tolist())
    return review, block


def _above(counts: Floats | Ints) -> Floats:
    """From counts by height to those above each rung."""
    return np.cumsum(counts[..., ::-1], axis=-1, dtype=float)[..., -2::-1]


def _shares(cases: Population, heights: Ints, size: int, among: Bools | bool = True) -> Floats:
    weights = cases.weights.of(cases.n)
    return np.asarray(_above(np.bincount(heights, weights * among, size + 1)) / weights.sum())
