"""The walk: certifies a ladder of thresholds, one after another, from labels read in a fixed random order.

At each rung the queue is read from its start, never past a missing label, until the counts pass the binomial scan. The
first rung that fails ends the walk, so only that rung can spend the risk, and labelling may stop at any time.
`docs/guarantees.md` has the argument. Sharing one queue between rungs is from BARGAIN (Zeighami et al., 2025).
"""

import math
from dataclasses import dataclass
from enum import Enum

import numpy as np

from cutline.schema.arrays import Bools, Floats, Ints
from cutline.stats.certify import labels_needed
from cutline.stats.scan import scan

#: The state of a case's label. For recall, a good case is a positive.
GOOD, BAD, SKIPPED, UNASKED = 1, 0, -1, -2
#: Each rung holds this many times the cases of the one before.
STEP = 1.05
#: The most cases that one rung may count, among those that it reaches or among all requests. Small budgets get more.
HORIZON, REQUEST_HORIZON, LONGEST = 1000, 5000, 100_000
#: The first rung is lowered until it should hold this many of the queue's cases.
FIRST_RUNG = 100


class Counting(Enum):
    #: Bad cases among those at or above the rung.
    AMONG_REACHED = "among reached"
    #: Bad cases at or above the rung, or below it, out of all requests.
    REACHED_PER_REQUEST = "reached per request"
    BELOW_PER_REQUEST = "below per request"
    #: Good cases below the rung, out of all the good ones.
    RECALL = "recall"


@dataclass(frozen=True)
class Standing:
    #: For each rung that passed, the labels that had been read in all.
    spent: tuple[int, ...]
    #: Likewise, those of them that have not really been asked for; see `at_best`.
    unasked: tuple[int, ...]
    #: The positions whose labels are missing at the current rung, in order; empty when the walk is over.
    waiting: Ints
    #: The cases counted so far at the current rung, and how many of them are against it.
    counted: int = 0
    against: int = 0

    @property
    def passed(self) -> int:
        return len(self.spent)


@dataclass(frozen=True, eq=False)
class Walk:
    """`values` are the queue's, in its order. A case that is not `suspect` is good with no label."""

    values: Floats
    rungs: Floats
    counting: Counting
    budget: float
    risk: float
    #: The most cases that one rung may count.
    horizon: int
    suspect: Bools | bool = True

    def replay(self, labels: Ints, *, start: int = 0, guessed: Bools | bool = False) -> Standing:
        """From the labels so far; a skipped case counts against the rung. `start` passes over rungs known to hold."""
        read, spent, unasked = np.zeros(len(labels), dtype=bool), [0] * start, [0] * start
        for rung in self.rungs[start:]:
            rows, needs, against = self._cases(rung, labels)
            rows, needs, against = rows[: self.horizon], needs[: self.horizon], against[: self.horizon]
            missing = np.flatnonzero(needs & (labels[rows] == UNASKED))
            wrong = np.cumsum(against[: missing[0] if len(missing) else len(rows)], dtype=np.int64)
            passes = scan(
                np.arange(1, len(wrong) + 1) - wrong, wrong, n=self.horizon, budget=self.budget, risk=self.risk
            )
            if not passes.any():
                return Standing(
                    tuple(spent), tuple(unasked), rows[missing], len(wrong), int(wrong[-1]) if len(wrong) else 0
                )
            end = int(passes.argmax()) + 1
            read[: rows[end - 1] + 1] |= self.counting is Counting.RECALL  # negatives cost a label, and do not count
            read[rows[:end][needs[:end]]] = True
            spent.append(int(np.count_nonzero(read)))
            unasked.append(int(np.count_nonzero(read & guessed)))
        return Standing(tuple(spent), tuple(unasked), np.zeros(0, dtype=np.int64))

    def next(self, labels: Ints, size: int, *, taken: Bools | bool = False) -> list[int]:
        """The positions that the walk would ask for if each answer came back good. Others are labelling the `taken`.

        The guesses only choose what to ask, so they cost no risk.
        """
        guess = BAD if self.counting is Counting.RECALL else GOOD
        guessed, batch, passed = np.where(taken & (labels == UNASKED), guess, labels), list[int](), 0
        while len(batch) < size and len((standing := self.replay(guessed, start=passed)).waiting):
            asked = standing.waiting[: size - len(batch) if guess == BAD else 1]
            guessed[asked], passed = guess, standing.passed
            batch += asked.tolist()
        return batch

    def at_best(self, labels: Ints) -> Standing:
        """If every missing answer were good."""
        return self.replay(np.where(labels == UNASKED, GOOD, labels), guessed=labels == UNASKED)

    def clean_run(self, against: int = 0) -> int | None:
        """How many counted cases, with only so many `against`, pass a rung."""
        lengths = np.arange(1, self.horizon + 1)
        passes = scan(
            lengths - against, np.full_like(lengths, against), n=self.horizon, budget=self.budget, risk=self.risk
        )
        return int(passes.argmax()) + 1 if passes.any() else None

    def _cases(self, rung: float, labels: Ints) -> tuple[Ints, Bools, Bools]:
        """The positions that count at a rung, whether each needs a label, and whether it is against the rung."""
        reached = self.values >= rung
        if self.counting is Counting.AMONG_REACHED:
            rows = np.flatnonzero(reached)
            return rows, np.ones(len(rows), dtype=bool), labels[rows] != GOOD
        if self.counting is Counting.RECALL:
            rows = np.flatnonzero((labels != BAD) & ((labels != SKIPPED) | ~reached))
            return rows, np.ones(len(rows), dtype=bool), ~reached[rows]
        needs = (reached if self.counting is Counting.REACHED_PER_REQUEST else ~reached) & self.suspect
        return np.arange(len(labels)), needs, needs & (labels != GOOD)


def horizon_for(counting: Counting, budget: float, risk: float) -> int:
    """A short one for recall, where every counted case is a rare positive and a longer one would need more of them."""
    if counting is Counting.RECALL:
        return min(4 * labels_needed(budget, 1 - risk), LONGEST)
    return min(max(HORIZON if counting is Counting.AMONG_REACHED else REQUEST_HORIZON, math.ceil(20 / budget)), LONGEST)


def fewest_cases(counting: Counting, budget: float, risk: float) -> int | None:
    """How many counted cases the first rung needs, at best."""
    return Walk(np.zeros(0), np.zeros(0), counting, budget, risk, horizon_for(counting, budget, risk)).clean_run()


def plan_walk(
    queue: Floats, others: Floats, counting: Counting, *, budget: float, risk: float, start: float
) -> tuple[Walk, Ints]:
    """A walk, and the positions of the queue that it could ever read. The ladder rests on the `others`' scores."""
    horizon = horizon_for(counting, budget, risk)
    if counting is Counting.AMONG_REACHED:
        start = min(max(start, max(FIRST_RUNG, 2 * (fewest_cases(counting, budget, risk) or 0)) / len(queue)), 1)
    rungs = ladder(np.sort(others), counting, start)
    rows = _readable(queue, rungs, counting, horizon)
    return Walk(queue[rows], rungs, counting, budget, risk, horizon), rows


def ladder(rising: Floats, counting: Counting, start: float) -> Floats:
    """From sorted scores that are not the queue's. `start` is the share acted on, or let pass, at the first rung."""
    shares = np.append(start * STEP ** np.arange(np.ceil(-np.log(start) / np.log(STEP))), 1)
    places = np.ceil(shares * len(rising)).astype(np.int64)
    if counting is Counting.BELOW_PER_REQUEST:
        rungs = np.unique(rising[np.minimum(places, len(rising) - 1)])
        # The last steps of a growing share are coarse just where a rare class lies, so the top is cut finely too.
        return np.union1d(
            rungs,
            rising[np.unique(len(rising) - np.ceil(len(rising) * 0.5 / STEP ** np.arange(0, 128)).astype(np.int64))],
        )
    rungs = np.unique(rising[len(rising) - places])
    return rungs if counting is Counting.RECALL else rungs[::-1]


def _readable(values: Floats, rungs: Floats, counting: Counting, horizon: int) -> Ints:
    if counting is not Counting.AMONG_REACHED:
        return np.arange(min(len(values), LONGEST if counting is Counting.RECALL else horizon))
    kept, rows = [], np.arange(len(values))
    for rung in rungs[::-1]:
        rows = rows[values[rows] >= rung]
        kept.append(rows[:horizon].copy())
    return np.unique(np.concatenate(kept))
