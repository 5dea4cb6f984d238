"""Thresholds whose true rate meets a target in at least the stated share of samples.

`docs/guarantees.md` gives the methods and what voids them. `searched` is the number of models or signals that the
winner is picked from; each gets an equal part of the risk. Grouped cases are certified on one seeded case per group.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from cutline.schema.arrays import Bools, Floats, Ints
from cutline.schema.errors import InputError
from cutline.schema.results import DETAIL
from cutline.stats.scan import binomial_cdf, scan, scan_level
from cutline.stats.splits import first_of_each_group
from cutline.stats.sweep import Sweep

_ONCE = (
    "Fix the number first: trying again as labels arrive voids the certificate, unless a labelling queue draws them."
)
_ZERO_BUDGET = "No number of labels can certify a rate of exactly 0. Allow a small budget."


@dataclass(frozen=True, eq=False)
class Certified:
    """The stops of a sweep that are certified. Any of them may be chosen after looking at the data."""

    stops: Bools = field(metadata=DETAIL)
    #: The stop to recommend; None when nothing is certified. 0 (flag nothing) is possible for a false-alarm budget.
    best: int | None
    threshold: float | None
    #: When nothing is certified, the labels needed in all, counted like `used`; None if more are unlikely to help.
    needed: int | None
    needed_is_exact: bool
    #: Why nothing useful is certified and what to do; empty otherwise.
    advice: str
    #: What the certificate rests on: positives (miss), negatives (false alarm) or cases (error); one per group.
    used: int
    sweep: Sweep = field(repr=False, metadata=DETAIL)

    @property
    def feasible(self) -> bool:
        return self.best is not None

    def covers(self, threshold: float | None) -> bool:
        """Whether any threshold, on a stop or not, is certified. None means flag nothing.

        Each method holds for all real thresholds at once and looks only at the cases at or above one. So a value
        between two stops shares the verdict of the stop above it, which flags the same cases, never of the nearest.
        """
        if threshold is not None and math.isnan(threshold):
            return False
        return bool(self.stops[self.sweep.stop(threshold)])


def certified_rank(n: int, budget: float, confidence: float, *, searched: int = 1) -> int | None:
    """The largest k with P(Binomial(n, budget) <= k) <= 1 - confidence: how many of n may fail; or None."""
    risk = _risk(budget, confidence, searched) * (1 + 1e-12)  # an exact equality must survive rounding
    if not 0 < budget < 1:
        return n - 1 if budget and n else None
    # From the ratios of neighbouring counts, as SciPy takes a quarter of a second to load. The rest holds under 1e-30.
    reach = 12 * math.sqrt(n * budget * (1 - budget)) + 50
    counts = np.arange(max(int(n * budget - reach), 0), min(int(n * budget + reach), n))
    logs = np.cumsum(np.log(np.append(1, (n - counts) / (counts + 1) * (budget / (1 - budget)))))
    below = np.cumsum(np.exp(logs - logs.max()))
    passing = int(np.searchsorted(below[:-1], risk * below[-1], "right"))
    return int(counts[passing - 1]) if passing else None


def labels_needed(budget: float, confidence: float, *, searched: int = 1) -> int:
    """The fewest positives (or negatives) that can certify a miss (or false-alarm) budget above 0."""
    risk = _risk(budget, confidence, searched)
    if budget == 0:
        raise InputError(_ZERO_BUDGET)
    return 1 if budget == 1 else max(1, math.ceil((math.log(risk) + 1e-12) / math.log1p(-budget)))


def certify_miss(sweep: Sweep, budget: float, confidence: float, *, searched: int = 1, seed: int = 0) -> Certified:
    """Thresholds whose true miss rate is at most `budget`. The best is the highest."""
    n = int((caught := _class_counts(sweep, positive=True, seed=seed))[-1])
    if (rank := certified_rank(n, budget, confidence, searched=searched)) is None:
        return _too_few(sweep, n, "positive", budget, confidence, searched)
    best = int(np.searchsorted(caught, n - rank))
    return Certified(np.arange(len(sweep)) >= best, best, sweep.threshold(best), None, True, "", n, sweep)


def certify_false_alarm(
    sweep: Sweep, budget: float, confidence: float, *, searched: int = 1, seed: int = 0
) -> Certified:
    """Thresholds whose true false-alarm rate is at most `budget`. The best is the lowest stop among them."""
    n = int((alarms := _class_counts(sweep, positive=False, seed=seed))[-1])
    if (rank := certified_rank(n, budget, confidence, searched=searched)) is None:
        return _too_few(sweep, n, "negative", budget, confidence, searched)
    # Strictly above the order statistic: at it, the whole block of tied negatives would be flagged.
    best = int(np.searchsorted(alarms, rank, "right")) - 1
    advice = "" if best else "Too many negatives share the top score, so only flagging nothing is certified."
    return Certified(np.arange(len(sweep)) <= best, best, sweep.threshold(best), None, True, advice, n, sweep)


def certify_error(sweep: Sweep, budget: float, confidence: float, *, searched: int = 1, seed: int = 0) -> Certified:
    """Thresholds whose true fp / flagged is at most `budget`: the error among accepted answers, or 1 - precision.

    The certified stops may have gaps. The best is the lowest, which accepts the most.
    """
    risk = _risk(budget, confidence, searched)
    right, wrong = sweep.tp, sweep.fp
    if sweep.groups is not None:
        drawn = one_per_group(sweep.groups, seed=seed)
        right, wrong = (_at_or_above(sweep, drawn[sweep.outcome[drawn] == side]) for side in (True, False))
    n = int(right[-1] + wrong[-1])
    stops = scan(right, wrong, n=n, budget=budget, risk=risk)
    if stops.any():
        best = int(np.flatnonzero(stops)[-1])
        return Certified(stops, best, sweep.threshold(best), None, False, "", n, sweep)
    needed = _cases_estimate(right, wrong, budget, risk) if budget else None
    unit = "cases" if sweep.groups is None else "groups"
    if needed is not None:
        advice = f"About {needed:,} labelled {unit} might certify it, against {n:,} now. This is an estimate. {_ONCE}"
    elif not n:
        advice = "There are no labelled cases to certify on. Import some."
    else:
        advice = "More labels are unlikely to help: no threshold is clearly within the target on these cases."
        advice = f"{advice} Loosen the target or try another model." if budget else _ZERO_BUDGET
    return Certified(stops, None, None, needed, False, advice, n, sweep)


def one_per_group(groups: Ints, *, seed: int = 0) -> Ints:
    """The positions of one seeded random member of each group."""
    return first_of_each_group(groups, np.random.default_rng(seed).permutation(len(groups)))


def class_scores(sweep: Sweep, *, positive: bool, seed: int = 0) -> Floats:
    """The rising scores of the positives (or negatives) that count as independent: one from each group."""
    members = sweep.outcome == positive
    scores = sweep.score[members]
    return np.sort(scores if sweep.groups is None else scores[one_per_group(sweep.groups[members], seed=seed)])


def _class_counts(sweep: Sweep, *, positive: bool, seed: int) -> Ints:
    """How many of the `class_scores` each stop flags."""
    if sweep.groups is None:
        return sweep.tp if positive else sweep.fp
    members = np.flatnonzero(sweep.outcome == positive)
    return _at_or_above(sweep, members[one_per_group(sweep.groups[members], seed=seed)])


def check_confidence(confidence: float) -> None:
    if not 0 < confidence < 1:
        raise InputError(f"Cannot certify at confidence {confidence}.", remedy="Give it between 0 and 1, such as 0.95.")


def _risk(budget: float, confidence: float, searched: int) -> float:
    if not 0 <= budget <= 1:
        raise InputError(f"A target of {budget} is not a share.", remedy="Give it from 0 to 1, such as 0.05.")
    check_confidence(confidence)
    if searched < 1:
        raise InputError(f"Cannot search {searched} models.", remedy="Give 1 or more.")
    return (1 - confidence) / searched


def _too_few(sweep: Sweep, have: int, kind: str, budget: float, confidence: float, searched: int) -> Certified:
    needed, advice = None, _ZERO_BUDGET
    if budget:
        needed = labels_needed(budget, confidence, searched=searched)
        unit = f"labelled {kind}s" if sweep.groups is None else f"groups with a labelled {kind}"
        advice = f"It takes {needed:,} {unit}, against {have:,} now. Label {needed - have:,} more or loosen the target."
    return Certified(np.zeros(len(sweep), dtype=np.bool_), None, None, needed, needed is not None, advice, have, sweep)


def _at_or_above(sweep: Sweep, cases: Ints) -> Ints:
    """How many of some of the sweep's cases each of its stops flags."""
    return np.concatenate(([0], len(cases) - np.searchsorted(np.sort(sweep.score[cases]), sweep.levels[1:])))


def _cases_estimate(right: Ints, wrong: Ints, budget: float, risk: float) -> int | None:
    """The sample size at which some stop would pass if its rates stayed as they are; None if that is out of reach.

    A handful of right answers at the very top is usually luck, so such stops are left out.
    """
    n, accepted = int(right[-1] + wrong[-1]), right + wrong
    hopeful = np.flatnonzero((accepted >= min(20, max(1, right[-1] // 2))) & (wrong < budget * accepted))
    if not len(hopeful):
        return None
    margin = (budget * accepted[hopeful] - wrong[hopeful]) / np.sqrt(accepted[hopeful])
    hopeful = hopeful[np.argsort(-margin)[:10]]
    sizes = np.geomspace(n + 1, max(30 * n, 30 / budget), 100)
    growth = sizes[:, None] / n
    chance = binomial_cdf(growth * wrong[hopeful], growth * accepted[hopeful], budget).min(axis=1)
    needed = n
    for _ in range(2):  # the level falls slowly as the sample grows, so one correction is enough
        enough = sizes[chance <= scan_level(needed, budget, risk)]
        if not len(enough):
            return None
        unit = 10 ** max(0, int(math.log10(enough[0])) - 1)
        needed = math.ceil(enough[0] / unit) * unit
    return needed
