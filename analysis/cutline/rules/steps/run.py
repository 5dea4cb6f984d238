"""Measuring, tuning and certifying the gate on an agent's steps."""

from dataclasses import replace

from cutline.policy import Rule
from cutline.policy.steps import THRESHOLDS
from cutline.rules.choice import NOT_SAVED, Choice, finished, tuned
from cutline.rules.goals import Goal
from cutline.rules.route import Thresholds
from cutline.rules.search import candidates, plain_offer
from cutline.rules.steps.evidence import trace_task
from cutline.rules.steps.figures import PERSON_SECONDS
from cutline.rules.steps.preset import PATH, StepGate, StepsRule, doing
from cutline.schema.errors import InputError, SelectionError
from cutline.schema.options import Option
from cutline.schema.results import Notice, Progress, percent
from cutline.schema.selection import Selection
from cutline.schema.wording import share
from cutline.stats.splits import SPLITS, half_splits
from cutline.stats.steps import on_path
from cutline.store.catalog import one_of
from cutline.store.steps import Steps, load_steps
from cutline.store.workspace import Workspace

#: The split to tune on when none is named: the first of these that the tasks have.
TUNING_SPLITS = ("dev", "tune", "train", "validation", "val", "calibration")


def agent_steps(
    workspace: Workspace,
    selection: Selection,
    *,
    thresholds: Thresholds | None = None,
    model: str | None = None,
    person_seconds: float = PERSON_SECONDS,
    task: str | None = None,
    save: bool = False,
) -> StepGate:
    """Measure a gate chosen by hand, which is never certified. Thresholds left out are the saved rule's, else 0.5.

    `task` names one whose steps to trace.
    """
    if unknown := [name for name in thresholds or {} if name not in THRESHOLDS]:
        raise InputError(f"A step gate has no threshold {unknown[0]!r}.", remedy=f"It has {', '.join(THRESHOLDS)}.")
    kind = StepsRule(load_steps(workspace, selection, model), person_seconds=person_seconds)
    rule = saved_gate(workspace, kind.cases)
    start = {name: rule.thresholds[name] for name in THRESHOLDS} if rule else on_path(0.5, kind.path_risk)
    return _traced(workspace, Choice(kind, start | dict(thresholds or {})).result(), task, save)


def saved_gate(workspace: Workspace, steps: Steps) -> Rule | None:
    return workspace.settings.rule_for(StepsRule.name, steps.tracks, None, steps.model)


def tune_steps(
    workspace: Workspace,
    selection: Selection,
    *,
    max_error: float,
    certify: bool = True,
    model: str | None = None,
    tune_on: str | None = None,
    measure_on: str | None = None,
    splits: int = SPLITS,
    seed: int = 0,
    person_seconds: float = PERSON_SECONDS,
    task: str | None = None,
    save: bool = False,
    progress: Progress | None = None,
) -> StepGate:
    """The gate with the most automatic steps whose error is within `max_error` on one split, measured on the rest.

    Tasks that state no splits are halved at random. `splits=0` skips the repeated half-splits. Four free
    thresholds cannot be certified, so the gate is saved only with `certify=False`.
    """
    goal, steps = Goal(max_error=max_error, certify=False), load_steps(workspace, selection, model)
    kind = on_two_sides(steps, tune_on, measure_on, seed=seed, person_seconds=person_seconds)
    choice = Choice(kind, kind.loosest(max_error), goal, splits=splits, seed=seed)
    here = kind.split or "a random half of the tasks"
    if not choice.figures.automatic:
        summary = f"No gate lets a step of {steps.model} run with at most {share(max_error)} wrong on {here}."
        result = replace(choice.figures, feasible=False, summary=f"{summary} Loosen the budget or try another model.")
        return _traced(workspace, result, task, save)
    result, measured = choice.result(choice.held_out(progress)), kind.measured(choice.thresholds)
    assert kind.unseen is not None and measured is not None
    others = steps.split[kind.unseen].present()
    measure_on = others[0] if kind.split and len(others) == 1 else None
    there, warnings = measure_on or "the other tasks", result.warnings
    summary = (
        f"Tuned on {here} for at most {share(max_error)} wrong, {steps.model} runs "
        f"{percent(result.automatic_share.value)} of steps there with {percent(result.error_rate.value)} wrong. On "
        f"{there} it {doing(measured)}"
    )
    if (measured.error_rate.value or 0) > max_error:
        message = f"The budget did not hold on {there}: the error among automatic steps is {measured.error_rate}."
        warnings = (Notice("budget_broken", f"{message} Four thresholds fit a few tasks too closely."), *warnings)
    result = replace(
        result, summary=summary, tune_on=kind.split, measure_on=measure_on, measured=measured, warnings=warnings
    )
    if certify:
        result = replace(
            result,
            summary=f"{summary} This is plain tuning: only {Option('max_task_error')} can be certified. "
            f"To save it all the same, use {Option('certify', 'False')}.",
            warnings=warnings + (NOT_SAVED,) * save,
        )
    save = save and not certify
    return _traced(workspace, result, task, save)


def certify_steps(
    workspace: Workspace,
    selection: Selection,
    *,
    max_task_error: float,
    certify: bool = True,
    confidence: float | None = None,
    searched: int | None = None,
    model: str | None = None,
    person_seconds: float = PERSON_SECONDS,
    task: str | None = None,
    save: bool = False,
) -> StepGate:
    """The loosest gate on a fixed path whose true share of tasks with any wrong automatic step is within the target.

    The path gives the tool, argument and stop thresholds one value, and keeps the risk threshold at 0.5.
    """
    goal = Goal(max_task_error=max_task_error, certify=certify, confidence=confidence, searched=searched)
    kind = StepsRule(load_steps(workspace, selection, model), person_seconds=person_seconds)
    verb, aim = ("certified", f"{goal} at {share(goal.confidence)} confidence") if goal.confidence else ("tuned", goal)
    if choice := tuned(kind, goal):
        result = choice.result()
        return _traced(
            workspace,
            replace(result, summary=f"{verb.capitalize()} for {aim}: {result.model} {doing(result)}"),
            task,
            save,
        )
    found, result = candidates(kind, goal)[PATH], kind.figures(kind.complete({PATH: None}))
    summary = f"{result.model} cannot be {verb} for {aim}. {found.advice} {plain_offer(kind, goal)[1]}".strip()
    needed = found.certified.needed if found.certified else None
    return _traced(workspace, replace(result, feasible=False, summary=summary, tasks_needed=needed), task, save)


def _traced(workspace: Workspace, result: StepGate, task: str | None, save: bool) -> StepGate:
    if task is not None:
        result = replace(result, trace=trace_task(result.steps, result.thresholds, task))
    return finished(workspace, result, save=save)


def usual_tuning_split(names: tuple[str, ...]) -> str | None:
    """None where there are not two splits to tell apart."""
    known = (name for usual in TUNING_SPLITS for name in names if name.lower() == usual)
    return next(known, next(name for name in names if name != "test")) if len(names) > 1 else None


def on_two_sides(
    steps: Steps,
    tune_on: str | None,
    measure_on: str | None = None,
    *,
    seed: int = 0,
    person_seconds: float = PERSON_SECONDS,
) -> StepsRule:
    """The rule, with some tasks to tune on and others to measure on."""
    names = steps.split.present()
    for name in filter(None, (tune_on, measure_on)):
        one_of("split", name, names)
    rest = tuple(name for name in names if name != measure_on)
    tune_on = tune_on or (rest[0] if measure_on and len(rest) == 1 else usual_tuning_split(rest))
    if tune_on:
        tuning = steps.split.equals(tune_on)
    elif measure_on:
        tuning = ~steps.split.equals(measure_on)
    else:
        tuning = next(half_splits(steps.n, steps.proposals.task, splits=1, seed=seed))
    unseen = ~tuning & (steps.split.equals(measure_on) if measure_on else True)
    if not tuning.any() or not unseen.any():
        remedy = "Select at least two tasks, and name different splits to tune and to measure on."
        raise SelectionError("Tuning needs some tasks to tune on and others to measure on.", remedy=remedy)
    kind = StepsRule(steps, sides=(tuning, unseen), person_seconds=person_seconds)
    kind.split = tune_on
    return kind
