"""How far two sets of labels agree beyond chance."""

from dataclasses import dataclass

import numpy as np

from cutline.schema.arrays import Floats, Ints
from cutline.stats.wilson import Z_95


@dataclass(frozen=True)
class Kappa:
    """Cohen's kappa with its 95% interval, which is None where the cases show no spread to measure."""

    value: float
    low: float | None
    high: float | None


def kappa(a: Ints, b: Ints, *, groups: Ints | None = None, weights: Floats | None = None) -> Kappa | None:
    """Cohen's kappa of two lists of class numbers; None with no cases, or if both only ever give the same class.

    The variance is that of Fleiss, Cohen and Everitt, written as a sum of each case's influence so that groups can be
    summed first. Groups never narrow the interval.
    """
    n = len(a)
    if not n:
        return None
    classes = int(max(a.max(), b.max())) + 1
    each = np.ones(n) if weights is None else weights / weights.mean()
    share_a, share_b = (np.bincount(labels, each, classes) / n for labels in (a, b))
    chance, same = float(share_a @ share_b), a == b
    if chance >= 1:
        return None
    value = (float(same @ each / n) - chance) / (1 - chance)
    influence = (same - (1 - value) * (share_b[a] + share_a[b])) / (1 - chance)
    influence = each * (influence - influence @ each / n)
    spread = float(influence @ influence)
    if groups is not None:
        spread = max(spread, float(np.sum(np.bincount(groups, weights=influence) ** 2)))
    half = Z_95 * spread**0.5 / n
    if half < 1e-12:
        return Kappa(value, None, None)
    return Kappa(value, max(value - half, -1.0), min(value + half, 1.0))
