"""Tests whether one model is ahead of another, and in which direction each errs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from cutline.rules.measure import share_of
from cutline.schema.arrays import Bools, Ints
from cutline.schema.errors import SelectionError
from cutline.schema.results import Notice, percent
from cutline.schema.wording import listed
from cutline.stats.paired import ALPHA, Paired, holm, paired
from cutline.stats.weights import UNWEIGHTED, Weights
from cutline.store.sample import Sample
from cutline.studies.comparison.predictions import Predictions, classes

NO_CLEAR_DIFFERENCE = "no clear difference"
#: Where one model clearly flags more, a gap this wide within a class is mentioned even if it is not clear alone.
NOTABLE_GAP = 0.05


@dataclass(frozen=True)
class Pair:
    """A's rate minus B's. `p_holm` is corrected for the tests reported with it, and decides `better`."""

    within: str | None  # the track, variant or label set; None for all the cases
    a: str
    b: str
    n: int
    only_a: int
    only_b: int
    difference: float
    low: float
    high: float
    p_value: float
    p_holm: float
    better: str | None
    verdict: str

    def lead_of(self, model: str) -> tuple[float, float, float]:
        """The difference and its interval, seen from one of the two."""
        return (self.difference, self.low, self.high) if model == self.a else (-self.difference, -self.high, -self.low)

    def gap(self, model: str) -> str:
        """Such as "+2.3 points, 95% interval -3.2 to +7.7, p = 0.47"."""
        lead, low, high = (100 * share + 0.0 for share in self.lead_of(model))
        note = " after Holm's correction" if self.p_holm != self.p_value else ""
        return f"{lead:+.1f} points, 95% interval {low:+.1f} to {high:+.1f}, {p_text(self.p_holm)}{note}"


@dataclass(frozen=True, eq=False)
class Contest:
    """Each model's hits, such as its right answers, on some shared `rows`."""

    within: str | None
    hits: Mapping[str, Bools]
    rows: Bools
    groups: Ints | None
    weights: Weights = UNWEIGHTED


def pairs_of(contests: Sequence[Contest]) -> tuple[Pair, ...]:
    """Every two models in every contest that has cases, as one family of tests."""
    return holm_corrected(
        [
            (
                contest.within,
                a,
                b,
                paired(contest.hits[a], contest.hits[b], contest.rows, groups=contest.groups, weights=contest.weights),
            )
            for contest in contests
            if contest.weights.of(len(contest.rows)) @ contest.rows
            for a, b in combinations(contest.hits, 2)
        ]
    )


def holm_corrected(tests: Sequence[tuple[str | None, str, str, Paired]]) -> tuple[Pair, ...]:
    """Tests of (within, a, b), each on at least one case, with Holm's correction and their verdicts."""
    found = []
    for (within, a, b, test), p_holm in zip(tests, holm([t.p_value or 0.0 for *_, t in tests]).tolist(), strict=True):
        assert test.difference is not None and test.low is not None and test.high is not None
        better = None if p_holm >= ALPHA else a if test.difference > 0 else b
        verdict = NO_CLEAR_DIFFERENCE if better is None else f"{better} is better"
        counts, interval = (test.n, test.only_a, test.only_b), (test.difference, test.low, test.high)
        found.append(Pair(within, a, b, *counts, *interval, test.p_value or 0.0, p_holm, better, verdict))
    return tuple(found)


def pair_between(pairs: Sequence[Pair], model: str, other: str) -> Pair:
    return next(pair for pair in pairs if {pair.a, pair.b} == {model, other})


def p_text(p_value: float) -> str:
    """Two digits, or as many more as keep it on its side of the significance level."""
    if p_value < 0.001:
        return "p < 0.001"
    digits = next((d for d in range(2, 9) if (float(f"{p_value:.{d}g}") < ALPHA) == (p_value < ALPHA)), 17)
    return f"p = {p_value:.{digits}g}"


def shared_cases(sample: Sample, usable: Mapping[str, Bools]) -> tuple[Bools, tuple[Notice, ...]]:
    """The cases that every model answered, and a notice of the rest."""
    shared: Bools = np.logical_and.reduce(list(usable.values()))
    answered = {model: int(np.count_nonzero(rows)) for model, rows in usable.items()}
    if not shared.any():
        counts = listed(f"{model} answered {count:,}" for model, count in answered.items())
        problem = f"{listed(usable)} share no labelled case in {sample.title}, so they cannot be paired: {counts}."
        raise SelectionError(problem, remedy="Score them on the same cases, or import their files with common ids.")
    if shared.all():
        return shared, ()
    gaps = listed(f"{model} lacks {sample.n - count:,}" for model, count in answered.items() if count < sample.n)
    message = f"{np.count_nonzero(~shared):,} of {sample.n:,} labelled cases are left out for want of a pair: {gaps}."
    if lost := sorted(set(sample.tracks) - set(sample.track[shared].present())):
        message += f" No case is left in {listed(lost)}."
    return shared, (Notice("unpaired", message),)


def opposite_errors(sample: Sample, decided: Sequence[Predictions], shared: Bools) -> str | None:
    """A sentence on the two most accurate models, if one clearly flags more and so trades misses for false alarms."""
    best = sorted(decided, key=lambda predictions: -(share_of(sample, predictions.correct, shared).value or 0))[:2]
    kinds, flagged = classes(sample), {predictions.model: predictions.flagged for predictions in best}
    everywhere, positive, negative = (shared & rows for rows in (kinds.either, kinds.positive, kinds.negative))
    if not all(sample.weights.of(sample.n) @ side for side in (positive, negative)):
        return None
    lean, *sides = (
        pairs_of([Contest(None, flagged, rows, sample.groups, sample.weights)])[0]
        for rows in (everywhere, positive, negative)
    )
    eager, wary = lean.better, lean.b if lean.better == lean.a else lean.a
    if eager is None or not all(side.better == eager or side.lead_of(eager)[0] >= NOTABLE_GAP for side in sides):
        return None
    missed = [percent(share_of(sample, ~flagged[model], positive).value) for model in (wary, eager)]
    raised = [percent(share_of(sample, flagged[model], negative).value) for model in (eager, wary)]
    caveats = ["" if side.better else ", a gap that is not clear by itself" for side in sides]
    return (
        f"{'They' if len(decided) == 2 else 'The top two'} err in opposite directions: {wary} misses more "
        f"({missed[0]} of positives against {missed[1]}{caveats[0]}) and {eager} over-flags "
        f"({raised[0]} of negatives against {raised[1]}{caveats[1]})."
    )
