"""One rate over some cases, with an interval that allows for their groups and weights."""

import numpy as np

from cutline.schema.arrays import Bools, Ints
from cutline.schema.results import Rate
from cutline.stats.weights import UNWEIGHTED, OneSide, Weights, weighted_rates
from cutline.stats.wilson import Rates, grouped_wilson, wilson


def rate(
    hits: Bools,
    among: Bools | None = None,
    *,
    groups: Ints | None = None,
    weights: Weights = UNWEIGHTED,
    reason: str = "no cases",
) -> Rate:
    """The share of the cases in `among` (default: all) that are `hits`."""
    return rates(hits if among is None else hits & among, among, groups=groups, weights=weights).at(0, reason=reason)


def rates(hits: Bools, among: Bools | None, *, groups: Ints | None, weights: Weights) -> Rates:
    """As `rate`, in a table of one row, for `hits` that are all `among`."""
    plain = _unweighted(hits, among, groups)
    if weights.unfit:
        return plain.undefined(weights.unfit)
    if not weights:
        return plain
    among = np.ones(len(hits), dtype=bool) if among is None else among
    return weighted_rates(weights, OneSide(weights.of(len(hits))), (hits, hits), (among, among), plain)


def _unweighted(hits: Bools, among: Bools | None, groups: Ints | None) -> Rates:
    count, total = np.count_nonzero(hits), len(hits) if among is None else np.count_nonzero(among)
    if groups is None:
        return wilson(count, total)
    size = np.bincount(groups if among is None else np.compress(among, groups))
    hit = np.bincount(np.compress(hits, groups), minlength=len(size))
    return grouped_wilson(count, total, hit @ hit, hit @ size, size @ size)
