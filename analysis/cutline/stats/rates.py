"""One rate over some cases, with an interval that allows for their groups and weights."""

import numpy as np

from cutline.schema.arrays import Bools, Ints
from cutline.schema.results import Rate
from cutline.stats.weights import UNWEIGHTED, OneSide, Weights, weighted_rates
from cutline.stats.wilson import Z_95, Rates, grouped_wilson, ratio, wilson

__all__ = ["Z_95", "Rates", "grouped_wilson", "rate", "ratio", "wilson"]


def rate(
    hits: Bools,
    among: Bools | None = None,
    *,
    groups: Ints | None = None,
    weights: Weights = UNWEIGHTED,
    reason: str = "no cases",
) -> Rate:
    """The share of the cases in `among` (default: all) that are `hits`."""
    if weights.unfit:
        return Rate.undefined(weights.unfit)
    plain = _unweighted(hits if among is None else hits & among, among, groups)
    if weights:
        among = np.ones(len(hits), dtype=bool) if among is None else among
        plain = weighted_rates(weights, OneSide(weights.of(len(hits))), (hits & among,) * 2, (among,) * 2, plain)
    return plain.at(0, reason=reason)


def _unweighted(hits: Bools, among: Bools | None, groups: Ints | None) -> Rates:
    count, total = np.count_nonzero(hits), len(hits) if among is None else np.count_nonzero(among)
    if groups is None:
        return wilson(count, total)
    size = np.bincount(groups if among is None else np.compress(among, groups))
    hit = np.bincount(np.compress(hits, groups), minlength=len(size))
    return grouped_wilson(count, total, hit @ hit, hit @ size, size @ size)
