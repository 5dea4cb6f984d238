"""Rising logistic curves of the chance of a positive, one for each slice, shrunk towards the pooled one."""

import numpy as np

from cutline.schema.arrays import Bools, Floats, Ints

#: The precision of the normal prior on the pooled offset and slope, and on a slice's departures from them.
POOLED_PRIOR, SLICE_PRIOR = 0.1, 4.0
LEAST_SLOPE = 0.05


def risk_curves(x: Floats, positive: Bools, slices: Ints, count: int, weights: Floats) -> tuple[Floats, Floats]:
    """The offsets and slopes of the log-odds for `count` slices, and last the pooled ones, which slice -1 has."""
    member = np.column_stack([slices[:, None] == np.arange(count), np.ones(len(x))])
    design, weights = np.column_stack([member, member * x[:, None]]), weights / weights.mean()
    prior, fitted = np.tile(np.append(np.full(count, SLICE_PRIOR), POOLED_PRIOR), 2), np.zeros(2 * count + 2)
    for _ in range(50):
        chance = (1 + np.tanh(design @ fitted / 2)) / 2
        curvature = (design.T * (weights * chance * (1 - chance))) @ design + np.diag(prior)
        step = np.linalg.solve(curvature, design.T @ (weights * (positive - chance)) - prior * fitted)
        fitted += step / max(1, np.abs(step).max() / 2)
        if np.abs(step).max() < 1e-8:
            break
    offsets, slopes = (np.append(own[:-1], 0) + own[-1] for own in np.split(fitted, 2))
    return offsets, np.maximum(slopes, LEAST_SLOPE)
