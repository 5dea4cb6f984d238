"""The binomial scan that certifies the error rate at every threshold at once. `docs/guarantees.md` has the proof.

A threshold passes when P(Binomial(right + wrong, budget) <= wrong) <= level. The level is the largest at which a run
of n answers, each wrong with probability `budget`, passes at some length with probability at most `risk`.
"""

import math
from functools import lru_cache

import numpy as np
import scipy  # its `special` loads on first use, which an import of files never comes to
from numpy.typing import ArrayLike

from cutline.schema.arrays import Bools, Floats, Ints

#: Error counts are rounded up by at most one part in this many, which only makes the test stricter.
ROUNDING = 100
_NEGLIGIBLE = 1e-7


def binomial_cdf(count: ArrayLike, total: ArrayLike, rate: float) -> Floats:
    """P(Binomial(total, rate) <= count), for 0 <= count; continuous in both."""
    rest = np.asarray(total, dtype=float) - np.asarray(count)
    return np.where(rest > 0, scipy.special.betainc(np.maximum(rest, 1e-300), np.asarray(count) + 1.0, 1 - rate), 1.0)


def scan(right: Ints, wrong: Ints, *, n: int, budget: float, risk: float) -> Bools:
    """Which thresholds pass, given the right and wrong answers that each accepts out of `n`."""
    errors, needed = _boundary(n, budget, risk)
    return right >= needed[np.searchsorted(errors, wrong)]


@lru_cache(maxsize=256)
def _boundary(n: int, budget: float, risk: float) -> tuple[Ints, Ints]:
    errors = _error_steps(n, budget)
    return errors, np.append(_right_needed(errors, n, budget, scan_level(n, budget, risk)), n + 1)


@lru_cache(maxsize=1024)
def scan_level(n: int, budget: float, risk: float) -> float:
    """The level, by bisection from the union bound, which always holds, up to `risk` itself."""
    if n == 0 or not 0 < budget < 1:
        return risk
    errors = _error_steps(n, budget)
    low, high = risk / len(errors), risk
    for _ in range(16 if len(errors) < 300 else 8):
        level = math.sqrt(low * high)
        passing = _chance_of_passing(errors, _right_needed(errors, n, budget, level), n, budget, risk * _NEGLIGIBLE)
        low, high = (level, high) if passing <= risk else (low, level)
    return low


def _error_steps(n: int, budget: float) -> Ints:
    """The error counts at which the test is made. A count above the mean, n x budget, is never worth testing."""
    most, steps = math.ceil(n * budget), [0]
    while steps[-1] < most:
        steps.append(steps[-1] + max(1, steps[-1] // ROUNDING))
    return np.array(steps)


def _right_needed(errors: Ints, n: int, budget: float, level: float) -> Ints:
    """The fewest right answers that pass beside each error count; n + 1 where n are not enough."""
    low, high = np.zeros_like(errors), np.full_like(errors, n + 1)
    while np.any(high - low > 1):
        middle = (low + high) // 2
        passes = binomial_cdf(errors, middle + errors, budget) <= level
        low, high = np.where(passes, low, middle), np.where(passes, middle, high)
    return high


def _chance_of_passing(errors: Ints, right: Ints, n: int, budget: float, negligible: float) -> float:
    """The chance that a run of n Bernoulli(budget) errors ever has `right[j]` right with at most `errors[j]` wrong.

    The distribution of the error count among the runs that have not yet passed is carried from one such length to the
    next. Far tails are cut off and counted as passing, so the result errs on the safe side.
    """
    right, errors = right[right <= n], errors[right <= n]
    lengths = np.minimum(right + errors, n)
    alive, fewest = np.ones(1), 0
    steps = _binomial_steps(np.diff(lengths, prepend=0), budget)
    for allowed, (first, chances) in zip((lengths - right).tolist(), steps, strict=True):
        alive, fewest = np.convolve(alive, chances), fewest + first
        passed = max(0, allowed + 1 - fewest)
        tail = int(alive[::-1].cumsum().searchsorted(negligible))
        alive, fewest = alive[passed : len(alive) - tail], fewest + passed
        if not len(alive):
            return 1.0
    return 1 - float(alive.sum())


def _binomial_steps(sizes: Ints, rate: float) -> list[tuple[int, Floats]]:
    """For each size, the binomial's smallest likely count and the probabilities from there up."""
    reach = 7 * np.sqrt(sizes * rate * (1 - rate)) + 10
    first = np.maximum(sizes * rate - reach, 0).astype(np.int64)
    widths = np.minimum(sizes * rate + reach, sizes).astype(np.int64) - first + 1
    ends = np.cumsum(widths)
    count = np.arange(widths.sum()) + np.repeat(first - ends + widths, widths)
    rest = np.repeat(sizes, widths) - count
    ways = (
        np.repeat(scipy.special.gammaln(sizes + 1), widths)
        - scipy.special.gammaln(count + 1)
        - scipy.special.gammaln(rest + 1)
    )
    chances = np.exp(ways + count * math.log(rate) + rest * math.log1p(-rate))
    return [(start, chances[end - width : end]) for start, end, width in np.c_[first, ends, widths].tolist()]
