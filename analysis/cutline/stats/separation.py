"""How well a confidence signal tells right answers from wrong ones, and whether one does so better than another."""

from dataclasses import dataclass

import numpy as np
from scipy.special import digamma, stdtrit

from cutline.schema.arrays import Floats, Ints
from cutline.stats.sweep import Sweep
from cutline.stats.weights import UNWEIGHTED, Weights


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float

    @property
    def clear(self) -> bool:
        """Whether the interval leaves out 0."""
        return self.low > 1e-12 or self.high < -1e-12


def estimate(value: float, influence: Floats, groups: Ints | None = None) -> Estimate:
    """`influence` is each case's share of the sampling error. A group's cases count as one draw, and it takes two."""
    draws = influence if groups is None else np.bincount(groups, weights=influence)[np.bincount(groups) > 0]
    freedom = max(len(draws) - 1, 1)
    half = float(stdtrit(freedom, 0.975) * np.sqrt(draws @ draws * len(draws) / freedom))
    return Estimate(value, value - half, value + half)


def mean_estimate(values: Floats, groups: Ints | None = None, weights: Weights = UNWEIGHTED) -> Estimate:
    mean, own = float(np.average(values, weights=weights.values)), weights.of(len(values))
    return estimate(mean, (values - mean) * own / own.sum(), groups)


def mean_error_over_coverage(sweep: Sweep) -> float:
    """The area under the risk-coverage curve: the mean over k of the error in the k surest. Ties mix evenly."""
    flagged, fp = (counts * (sweep.n / sweep.weighted.n) for counts in (sweep.weighted.flagged, sweep.weighted.fp))
    before, after = flagged[:-1], flagged[1:]
    density = np.diff(fp) / np.maximum(after - before, 1e-300)
    harmonic = digamma(after + 1) - digamma(before + 1)
    return float((density * (after - before) + (fp[:-1] - density * before) * harmonic).sum() / sweep.n)
