"""The stop that a target picks on the cases at hand. Each returns None where the cases cannot say."""

import numpy as np
from numpy.typing import ArrayLike

from cutline.schema.arrays import Ints
from cutline.stats.sweep import Sweep


def allowed(budget: ArrayLike, n: ArrayLike) -> Ints:
    """floor(budget × n) as a person would compute it: 0.29 of 100 is 29, where floats give 28.999..."""
    share, total = np.asarray(budget, dtype=float), np.asarray(n)
    count: Ints = np.floor(share * total).astype(np.int64) + 1
    for _ in range(2):  # a correctly rounded quotient equals the typed decimal exactly when the fractions are equal
        count = count - ((count / np.maximum(total, 1) > share) | (count > total))
    return count


def miss_budget_stop(sweep: Sweep, budget: float) -> int | None:
    """The highest threshold whose miss rate is at most `budget`."""
    if not (sweep := sweep.weighted).positives:
        return None
    return int(np.searchsorted(sweep.tp, sweep.positives - allowed(budget, sweep.positives)))


def false_alarm_stop(sweep: Sweep, budget: float) -> int | None:
    """The lowest threshold whose false-alarm rate is at most `budget`."""
    if not (sweep := sweep.weighted).negatives:
        return None
    return int(np.searchsorted(sweep.fp, allowed(budget, sweep.negatives), side="right")) - 1


def error_budget_stops(sweep: Sweep, budgets: ArrayLike) -> Ints:
    """For each budget, the lowest threshold with at most that error among the accepted; 0 where there is none."""
    sweep = sweep.weighted
    best_below = np.minimum.accumulate((sweep.fp[1:] / np.maximum(sweep.flagged[1:], 1))[::-1])[::-1]
    return np.searchsorted(best_below, np.atleast_1d(budgets), side="right")
