"""Thresholds written with as few digits as change no decision."""

import numpy as np

from cutline.schema.arrays import Floats

#: A value with no more decimals than this, such as a typed one, is left as it is.
SHORT = 6


def shortest(thresholds: Floats, known: Floats, sign: int = 1) -> Floats:
    """For each threshold, the shortest decimal that the same `known` scores reach.

    `known` rises, and holds the scores times `sign`, as a `Sweep` does. NaN stays NaN.
    """
    levels = sign * thresholds
    below, found = np.append(-np.inf, known)[np.searchsorted(known, levels)], levels
    for decimals in range(15, -1, -1):
        rounded = np.floor(levels * 10.0**decimals) / 10.0**decimals
        found = np.where((below < rounded) & (rounded <= levels), rounded, found)
    return np.where(np.round(thresholds, SHORT) == thresholds, thresholds, sign * found + 0.0)
