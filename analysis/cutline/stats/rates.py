"""One rate over some cases, with an interval that allows for their groups and weights."""

import numpy as np

from cutline.schema.arrays import Bools, Ints
from cutline.schema.results import Rate
from cutline.stats.weights import UNWEIGHTED, Sides, Weights, weighted_rates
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
    plain = (
        _unweighted(hits, groups)
        if among is None
        else _unweighted(hits[among], None if groups is None else groups[among])
    )
    if weights:
        among = np.ones(len(hits), dtype=bool) if among is None else among
        plain = weighted_rates(weights, Sides.fixed(), (hits & among,) * 2, (among,) * 2, plain)
    return plain.at(0, reason=reason)


def _unweighted(hits: Bools, groups: Ints | None) -> Rates:
    count = np.count_nonzero(hits)
    if groups is None:
        return wilson(count, len(hits))
    hit, size = np.bincount(groups, weights=hits), np.bincount(groups).astype(float)
    return grouped_wilson(count, len(hits), hit @ hit, hit @ size, size @ size)
