"""One figure for each of many slices of the cases, with intervals that respect groups."""

import numpy as np
from scipy.special import expit, logit

from cutline.schema.arrays import Bools, Floats, Ints
from cutline.stats.rates import rate
from cutline.stats.sweep import Sweep
from cutline.stats.weights import UNWEIGHTED, Weights
from cutline.stats.wilson import Z_95, Rates, grouped_wilson, wilson


def rates_by(slice: Ints, slices: int, hits: Bools, groups: Ints | None = None, weights: Weights = UNWEIGHTED) -> Rates:
    """The share of `hits` in each slice, given each case's slice number."""
    count, total = np.bincount(slice[hits], minlength=slices), np.bincount(slice, minlength=slices)
    if weights:
        each = (rate(hits, slice == number, groups=groups, weights=weights) for number in range(slices))
        return Rates(count, total, *np.array([(found.value, found.low, found.high) for found in each], dtype=float).T)
    if groups is None:
        return wilson(count, total)
    cells, cell = np.unique(groups * slices + slice, return_inverse=True)
    hit, size = np.bincount(cell, weights=hits), np.bincount(cell).astype(float)
    sums = (
        np.bincount(cells % slices, weights=a * b, minlength=slices) for a, b in ((hit, hit), (hit, size), (size, size))
    )
    return grouped_wilson(count, total, *sums)


def auroc_interval(score: Floats, outcome: Bools, groups: Ints | None = None) -> tuple[float, float, float] | None:
    """AUROC and its 95% interval; None without both classes.

    The variance is DeLong's, with groups summed first, and the interval is formed on the logit scale. Where that shows
    no spread (perfect ranking, all ties, one case of a class), it is Wilson's interval on as many cases as the smaller
    class has, whose variance bounds that of any AUROC.
    """
    positives, negatives = np.sort(score[outcome]), np.sort(score[~outcome])
    if not len(positives) or not len(negatives):
        return None
    beaten = np.empty(len(score))  # the share of the other class that each case is ranked correctly against
    beaten[outcome] = _share_below(negatives, score[outcome])
    beaten[~outcome] = 1 - _share_below(positives, score[~outcome])
    value, fewest = float(beaten[outcome].mean()), min(len(positives), len(negatives))
    variance = 0.0
    if fewest > 1:
        size = np.where(outcome, len(positives), len(negatives))
        influence = (beaten - value) / np.sqrt(size * (size - 1.0))
        variance = float(influence @ influence)
        if groups is not None:
            variance = max(variance, float(np.sum(np.bincount(groups, weights=influence) ** 2)))
    if variance > 1e-24:
        half = Z_95 * variance**0.5 / (value * (1 - value))
        return value, float(expit(logit(value) - half)), float(expit(logit(value) + half))
    if groups is not None:
        fewest = min(len(np.unique(groups[outcome])), len(np.unique(groups[~outcome])))
    return _bounded(value, fewest)


def weighted_auroc(
    score: Floats, outcome: Bools, weights: Weights, groups: Ints | None = None
) -> tuple[float, float, float] | None:
    """With Wilson's interval on the smaller class's effective size (Kish's), where each group moves as one."""
    if (value := Sweep(score, outcome, None, weights).auroc) is None:
        return None
    sides = (weights.of(len(score)) * side for side in (outcome, ~outcome))
    units = (own if groups is None else np.bincount(groups, own) for own in sides)
    return _bounded(value, min(float(own.sum() ** 2 / (own @ own)) for own in units))


def _bounded(value: float, cases: float) -> tuple[float, float, float]:
    scale = 10**9  # `wilson` counts in whole numbers
    bound = wilson(round(value * scale), scale, design_effect=scale / cases)
    return value, float(bound.low[0]), float(bound.high[0])


def _share_below(ranked: Floats, scores: Floats) -> Floats:
    return (np.searchsorted(ranked, scores, "left") + np.searchsorted(ranked, scores, "right")) / (2 * len(ranked))
