"""Measures a step gate at one setting, and along each of its four thresholds."""

from dataclasses import dataclass

import numpy as np

from cutline.rules.measure import Units, share_of, tabulate
from cutline.rules.metrics import AUTOMATIC_SHARE, STEP_ERROR, TASK_ERROR_RATE
from cutline.rules.route import Thresholds
from cutline.schema.arrays import Bools, Floats, Ints
from cutline.schema.results import Rate
from cutline.stats.masks import Pair, either
from cutline.stats.steps import tasks_succeeding
from cutline.stats.sweep import Sweep
from cutline.stats.wilson import Rates, wilson
from cutline.store.steps import Steps

#: Assumed until the user says otherwise: the time a person takes over a held step or an approval.
PERSON_SECONDS = 30.0


@dataclass(frozen=True)
class TaskSuccess:
    """Tasks whose steps are all right: with no gate; with held steps made right; or given to the fallback."""

    alone: Rate
    with_person: Rate
    with_fallback: Rate
    fallback_only: Rate


@dataclass(frozen=True)
class TaskTime:
    """Mean milliseconds a task; None if some step's time is not recorded. Only `with_person` waits for approvals."""

    alone: float | None
    with_person: float | None
    with_fallback: float | None
    fallback_only: float | None


@dataclass(frozen=True, kw_only=True)
class StepFigures:
    n: int
    tasks: int
    automatic: int
    automatic_correct: int
    #: The automatic steps that are only a decision to stop, and those that are writes and so still need approval.
    automatic_stops: int
    need_approval: int
    automatic_share: Rate
    error_rate: Rate
    #: The error among the automatic steps that do something other than stop.
    action_error_rate: Rate
    #: Tasks with any wrong automatic step.
    task_error_rate: Rate
    task_success: TaskSuccess
    task_ms: TaskTime


@dataclass(frozen=True, eq=False)
class StepCurve:
    """The figures at each value of one threshold, with the other three fixed. The first stop is NaN: never reached."""

    thresholds: Floats
    automatic: Rates
    error: Rates
    stops: Ints
    need_approval: Ints
    with_person: Rates
    with_fallback: Rates
    with_person_ms: Floats
    with_fallback_ms: Floats


def only_stops(steps: Steps) -> Bools:
    picks = steps.proposals
    return ~np.isnan(picks.stop) & np.isnan(picks.tool) & np.isnan(picks.argument)


def step_figures(
    steps: Steps, gate: Thresholds, *, rows: Bools | None = None, person_seconds: float = PERSON_SECONDS
) -> StepFigures:
    """`rows` picks whole tasks. Intervals on steps allow for steps of one task moving together."""
    all_steps = steps.proposals
    rows = np.ones(steps.n, dtype=bool) if rows is None else rows
    automatic, correct, task = all_steps.automatic(gate) & rows, all_steps.correct, all_steps.task
    whole, stops = steps.whole & rows[all_steps.task_starts], only_stops(steps)
    counted = whole[task]
    backed = whole & all_steps.every_step(steps.fallback_known)

    def success(right: Bools, among: Bools = whole, reason: str = "no task is fully labelled") -> Rate:
        return share_of(Units(), all_steps.every_step(right), among, reason=reason)

    def mean_ms(ms: Floats) -> float | None:
        total = float(ms.sum(where=counted))
        return total / int(whole.sum()) if whole.any() and np.isfinite(total) else None

    return StepFigures(
        n=int(rows.sum()),
        tasks=int(rows[all_steps.task_starts].sum()),
        automatic=int(automatic.sum()),
        automatic_correct=int((automatic & correct).sum()),
        automatic_stops=int((automatic & stops).sum()),
        need_approval=int((automatic & steps.write).sum()),
        automatic_share=share_of(steps, automatic, rows),
        error_rate=share_of(steps, ~correct, automatic, reason=STEP_ERROR.undefined),
        action_error_rate=share_of(steps, ~correct, automatic & ~stops, reason="no action is automatic"),
        task_error_rate=share_of(
            Units(), ~all_steps.every_step(correct | ~automatic), whole, reason=TASK_ERROR_RATE.undefined
        ),
        task_success=TaskSuccess(
            success(correct),
            success(correct | ~automatic),
            success(either(automatic, (correct, steps.fallback_correct)), backed, "no fallback is recorded"),
            success(steps.fallback_correct, backed, "no fallback is recorded"),
        ),
        task_ms=TaskTime(
            mean_ms(steps.ms),
            mean_ms(steps.ms + (~automatic | steps.write) * person_seconds * 1000),
            mean_ms(steps.ms + np.where(automatic, 0.0, steps.fallback_ms)),
            mean_ms(steps.fallback_ms),
        ),
    )


def step_curve(
    steps: Steps, gate: Thresholds, name: str, *, person_seconds: float = PERSON_SECONDS
) -> StepCurve | None:
    """The table behind one slider; None if that threshold applies to no step."""
    proposals = steps.proposals
    values, correct = proposals.values(name), proposals.correct
    if (exempt := np.isnan(values)).all():
        return None
    sweep = steps.cached(
        ("sweep", name), lambda: Sweep(np.where(exempt, np.nanmax(values), values), correct, proposals.task)
    )
    stops = np.union1d(steps.cached(("stops", name), sweep.thinned), [sweep.stop(gate[name])])
    others, cuts = proposals.automatic(gate, ignoring=name), sweep.cuts(stops)
    # Whether a step is automatic if its value reaches the threshold, and if it does not.
    sides = (others & exempt, others) if name == "risk" else (others, others & exempt)
    counted, tasks = steps.whole[proposals.task], int(steps.whole.sum()) or np.nan

    def automatic(rows: Bools) -> Pair:
        return sides[0] & rows, sides[1] & rows

    def held(rows: Bools) -> Pair:
        return ~sides[0] & rows, ~sides[1] & rows

    def success(if_held: Bools | bool, among: Bools) -> Rates:
        right = (either(sides[0], (correct, if_held)), either(sides[1], (correct, if_held)))
        return wilson(tasks_succeeding(sweep, stops, right, among), among.sum())

    own_ms, untimed = steps.ms.sum(where=counted), np.isnan(steps.fallback_ms)
    waits = np.count_nonzero(counted) - cuts.count(automatic(counted & ~steps.write))
    fallback_ms = cuts.total(held(counted), np.where(untimed, 0, steps.fallback_ms))
    rates = tabulate((AUTOMATIC_SHARE, STEP_ERROR), sweep, stops, sides)
    return StepCurve(
        sweep.thresholds[stops],
        automatic=rates[AUTOMATIC_SHARE.key],
        error=rates[STEP_ERROR.key],
        stops=cuts.count(automatic(only_stops(steps))),
        need_approval=cuts.count(automatic(steps.write)),
        with_person=success(True, steps.whole),
        with_fallback=success(steps.fallback_correct, steps.whole & proposals.every_step(steps.fallback_known)),
        with_person_ms=(own_ms + waits * person_seconds * 1000) / tasks,
        with_fallback_ms=np.where(cuts.count(held(counted & untimed)), np.nan, (own_ms + fallback_ms) / tasks),
    )
