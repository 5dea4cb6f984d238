"""Fitting the calibrators that `cutline.policy` applies."""

import numpy as np
from scipy.special import expit

from cutline.policy import Calibrator
from cutline.schema.arrays import Bools, Floats
from cutline.stats.calibration import isotonic_fit, rounding_floor
from cutline.stats.signals import Distributions, logit
from cutline.stats.sweep import Sweep
from cutline.stats.weights import UNWEIGHTED, Weights

METHODS = ("platt", "temperature", "isotonic")
#: A fitted temperature stays within these. Answers that are all right, or all noise, have no finite best.
TEMPERATURES = (0.05, 100.0)


def fit_platt(
    values: Floats, happened: Bools, *, floor: float, weights: Weights = UNWEIGHTED, raw: bool = False
) -> Calibrator:
    """Logistic regression on the logits, or on `raw` scores. Platt's (1999) softened targets fit separable classes."""
    from scipy.optimize import minimize

    sweep = Sweep(values, happened, None, weights)
    table = sweep.weighted
    x = sweep.levels[1:] if raw else logit(sweep.levels[1:], floor)
    weight, hits = np.diff(table.flagged) / table.n, np.diff(table.tp) / table.n
    positives, negatives = (count * sweep.n / table.n for count in (table.positives, table.negatives))
    target = hits * (positives + 1) / (positives + 2) + (weight - hits) / (negatives + 2)
    level, centre = float(np.log(target.sum() / (1 - target.sum()))), float(weight @ x)
    if x[0] == x[-1]:  # one value says nothing about a slope
        return Calibrator("platt", slope=1.0, intercept=level - centre, floor=floor, raw=raw)
    spread = float(np.sqrt(weight @ (x - centre) ** 2))
    design = np.stack([(x - centre) / spread, np.ones(len(x))])

    def loss(line: Floats) -> tuple[float, Floats]:
        z = line @ design
        return float(weight @ np.logaddexp(0, z) - target @ z), design @ (weight * expit(z) - target)

    def curvature(line: Floats) -> Floats:
        q = expit(line @ design)
        matrix: Floats = (design * (weight * q * (1 - q))) @ design.T
        return matrix

    slope, intercept = minimize(loss, [0.0, level], jac=True, hess=curvature, method="trust-exact", tol=1e-9).x.tolist()
    return Calibrator(
        "platt", slope=slope / spread, intercept=intercept - slope * centre / spread, floor=floor, raw=raw
    )


def fit_isotonic(values: Floats, happened: Bools, weights: Weights = UNWEIGHTED) -> Calibrator:
    """Only the two ends of each flat stretch are kept as knots."""
    x, _, y = isotonic_fit(Sweep(values, happened, None, weights))
    knots = (np.diff(y, prepend=-1) != 0) | (np.diff(y, append=2) != 0)
    return Calibrator("isotonic", x=tuple(x[knots].tolist()), y=tuple(y[knots].tolist()))


def temperature_floor(listed: Distributions) -> float:
    """As `rounding_floor`, shared among a case's zeros: a hundred rounded zeros are not half of its probability."""
    zeros = listed.sum(listed.p == 0)
    shared = float(zeros[zeros > 0].mean()) if zeros.any() else 1.0
    return max(rounding_floor(listed.p, smallest=1e-300) / shared, 1e-300)


def fit_temperature(
    listed: Distributions, right: Bools, rows: Bools, *, floor: float, weights: Weights = UNWEIGHTED
) -> Calibrator:
    """The temperature with the least log loss over all options (Guo et al., 2017), on the cases in `rows`.

    `right` marks each case's right option among the entries. One that is not listed counts as listed at the floor.
    """
    from scipy.optimize import brentq

    kept = rows[listed.row]
    log_top = np.log(np.maximum(listed.top(), floor))
    row, gap = listed.row[kept], (np.log(np.maximum(listed.p, floor)) - log_top[listed.row])[kept]
    absent = np.flatnonzero(rows & (listed.sum(right) == 0))
    absent_gap = np.log(floor) - log_top[absent]
    own = weights.of(len(rows))
    right_gap = (gap * own[row])[right[kept]].sum() + absent_gap @ own[absent]
    row, gap = np.concatenate((row, absent)), np.concatenate((gap, absent_gap))

    def slope(log_temperature: float) -> float:
        """Of the log loss in 1 / temperature, in which it is convex."""
        weight = np.exp(gap / np.exp(log_temperature))
        mean_gap = np.bincount(row, weights=weight * gap) / np.maximum(np.bincount(row, weights=weight), 1.0)
        return float(mean_gap @ own[: len(mean_gap)] - right_gap)

    coldest, hottest = np.log(TEMPERATURES)
    cold, hot = slope(coldest), slope(hottest)
    if cold > 0 > hot:
        temperature = float(np.exp(brentq(slope, coldest, hottest, xtol=1e-7)))
    else:
        temperature = 1.0 if cold == hot == 0 else TEMPERATURES[0] if cold <= 0 else TEMPERATURES[1]
    return Calibrator("temperature", temperature=temperature, floor=floor)
