"""An audit's test of one target: labels are read in a fixed random order, until they break it or bear it out."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, TypeAlias

import numpy as np

from cutline.schema.arrays import Bools, Ints
from cutline.stats.monitoring import EVIDENCE_NEEDED, log_evidence
from cutline.stats.scan import scan

#: What a case does for a target. A miss budget ignores the negatives.
IGNORED, KEPT, FAILED = 0, 1, 2
#: The test ends where a rule exactly on its target would have failed this often.
FAILURES_AT_HORIZON = 40
LONGEST = 20_000
#: The chance that a rule off its target is said to hold.
RISK = 0.05

AuditVerdict: TypeAlias = Literal["broken", "open", "undecided", "holds"]


@dataclass(frozen=True, eq=False)
class Reading:
    verdict: AuditVerdict
    n: int
    failures: int
    #: The places whose labels it still needs, in order; empty unless it is open.
    waiting: Ints
    #: For a broken target: the failures and the cases at which it broke. A batch may have brought more.
    broke_at: tuple[int, int] | None = None
    #: For an open one: the labels that it has read.
    labels: int = 0


def horizon(budget: float) -> int:
    """The most cases that count."""
    return min(math.ceil(FAILURES_AT_HORIZON / (budget or 0.01)), LONGEST)


def read_audit(
    if_true: Ints, if_false: Ints, truth: Bools, labelled: Bools, skipped: Bools, *, budget: float, tests: int
) -> Reading:
    """Each case is kept, failed or ignored, as its label is true or false. Reading stops at the first missing label.

    A skipped case counts for the rule in the test that breaks it, and against it in the test that bears it out.
    """
    missing = np.flatnonzero((if_true != if_false) & ~labelled & ~skipped)
    outcome, either = np.where(truth, if_true, if_false), np.stack([if_true, if_false])
    at_best = np.where(skipped, np.where((either == KEPT).any(axis=0), KEPT, either.min(axis=0)), outcome)
    at_worst = np.where(skipped, np.where((either == FAILED).any(axis=0), FAILED, either.min(axis=0)), outcome)
    end, most = missing[0] if len(missing) else len(outcome), horizon(budget)
    best, worst = (np.cumsum(own[own != IGNORED][:most] == FAILED) for own in (at_best[:end], at_worst[:end]))
    n, failures, none = len(best), int(best[-1]) if len(best) else 0, missing[:0]
    for length in (np.flatnonzero(np.diff(best, prepend=0)) + 1).tolist():  # the evidence rises only at a failure
        if _breaks(int(best[length - 1]), length, budget, tests):
            return Reading("broken", n, failures, none, (int(best[length - 1]), length))
    if budget and scan(np.arange(1, len(worst) + 1) - worst, worst, n=most, budget=budget, risk=RISK).any():
        return Reading("holds", n, failures, none)
    if n < most and len(missing):
        return Reading("open", n, failures, missing, labels=int(np.count_nonzero((if_true != if_false)[:end])))
    return Reading("undecided", n, failures, none)


def first_that_counts(
    if_true: Ints, if_false: Ints, truth: Bools, labelled: Bools, skipped: Bools, follows: Bools
) -> tuple[Ints, Ints]:
    """The stakes where a group counts once. A case that `follows` is in the group of the one before it."""
    counts = skipped | (labelled & (np.where(truth, if_true, if_false) != IGNORED))
    earlier = np.cumsum(counts) - counts
    settled = earlier > np.maximum.accumulate(np.where(follows, 0, earlier))
    return np.where(settled, IGNORED, if_true), np.where(settled, IGNORED, if_false)


def cases_to_break(budget: float, tests: int) -> tuple[float, int]:
    """A rate well past the budget, and about how many counted cases show it."""
    rate = min(2 * (budget or 0.01), (1 + budget) / 2)
    lengths = (math.ceil(failures / rate - 1e-9) for failures in range(1, LONGEST))
    return rate, next((n for failures, n in enumerate(lengths, 1) if _breaks(failures, n, budget, tests)), LONGEST)


@lru_cache(maxsize=65_536)
def _breaks(failures: int, n: int, budget: float, tests: int) -> bool:
    return failures > budget * n and log_evidence(failures, n, budget) >= math.log(EVIDENCE_NEEDED * tests)
