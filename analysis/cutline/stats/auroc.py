"""DeLong's test of two models' AUROCs on the same cases, with weights, groups and strata."""

import math
from collections.abc import Sequence

import numpy as np
import scipy

from cutline.schema.arrays import Bools, Floats, Ints

#: With fewer cases or groups of a class, a test is too rough to call a difference clear.
FEWEST = 10


def auroc_influence(score: Floats, positive: Bools, weights: Floats) -> tuple[float, Floats]:
    """The AUROC, and each case's linear share of its sampling error. Both classes must have some weight."""
    _, level = np.unique(score, return_inverse=True)
    shares = [weights * side / (weights @ side) for side in (positive, ~positive)]
    positives, negatives = (np.bincount(level, share) for share in shares)
    beaten = (np.cumsum(negatives) - negatives / 2)[level]
    beating = 1 - (np.cumsum(positives) - positives / 2)[level]
    auroc = float(shares[0] @ beaten)
    return auroc, shares[0] * (beaten - auroc) + shares[1] * (beating - auroc)


def mean_auroc(score: Floats, positive: Bools, weights: Floats, strata: Sequence[Bools]) -> tuple[float, Floats]:
    """As `auroc_influence`, for the mean of the strata's own AUROCs."""
    total, errors = 0.0, np.zeros(len(score))
    for rows in strata:
        auroc, errors[rows] = auroc_influence(score[rows], positive[rows], weights[rows])
        total += auroc
    return total / len(strata), errors / len(strata)


def difference_p_value(first: tuple[float, Floats], second: tuple[float, Floats], groups: Ints | None) -> float:
    """Two-sided, from two results of `auroc_influence` or `mean_auroc`."""
    errors = first[1] - second[1]
    errors = errors if groups is None else np.bincount(groups, errors).astype(float)
    if not (spread := math.sqrt(errors @ errors)):
        return 1.0
    if groups is None:
        return math.erfc(abs(first[0] - second[0]) / spread / math.sqrt(2))
    if (freedom := np.count_nonzero(errors) - 1) < 1:
        return 1.0
    spread *= math.sqrt((freedom + 1) / freedom)
    return 2 * float(scipy.special.stdtr(freedom, -abs(first[0] - second[0]) / spread))


def independent(rows: Bools, groups: Ints | None) -> int:
    """How many cases, or else groups, there are among some rows."""
    return int(np.count_nonzero(rows if groups is None else np.bincount(groups[rows])))
