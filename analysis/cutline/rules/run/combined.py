"""Tuning the rules with several thresholds on one request: per slice, in a band, and across detectors."""

from collections.abc import Mapping, Sequence
from typing import Any

from cutline.rules.assumptions import Assumptions
from cutline.rules.choice import OutOfReach
from cutline.rules.goals import Goal
from cutline.rules.presets.any_of import AnyFigures, AnyRule
from cutline.rules.presets.band import ALLOW, BLOCK, BandFigures, BandRule
from cutline.rules.presets.flag import FlagRule
from cutline.rules.presets.guard import REVIEW, GuardRule
from cutline.rules.presets.guard_results import GuardFigures
from cutline.rules.presets.sliced import Sliced, SlicedAcceptRule, SlicedFlagRule, SlicedRule
from cutline.rules.run.running import run
from cutline.rules.run.single import single_rule
from cutline.rules.scale import Scale
from cutline.rules.search import best_thresholds
from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.schema.results import Progress
from cutline.schema.selection import Selection
from cutline.stats.splits import SPLITS, Splits
from cutline.store.catalog import one_of
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace


def sliced_rule(sample: Sample, model: str | None, by: str, goal: Goal, scale: Scale | None = None) -> SlicedRule:
    scale = scale or goal.scale
    return (SlicedFlagRule if scale.on_score else SlicedAcceptRule)(single_rule(sample, model, scale), by, goal)


def tune_by(
    workspace: Workspace,
    selection: Selection,
    goal: Goal,
    *,
    by: str,
    model: str | None = None,
    scale: Scale | None = None,
    splits: int = SPLITS,
    seed: int = 0,
    save: bool = False,
    progress: Progress | None = None,
) -> Sliced | OutOfReach:
    """A threshold for each value of the field `by` that has enough labels, and the pooled one for the rest."""
    kind = sliced_rule(workspace.sample(selection), model, by, goal, scale)
    result: Sliced | OutOfReach = run(workspace, kind, None, goal, Splits(splits, seed, progress), save=save)
    return result


def band(
    workspace: Workspace,
    selection: Selection,
    *,
    model: str | Sequence[str] | None = None,
    questions: Sequence[str] = (),
    by: str | None = None,
    at_least: int = 1,
    max_miss: float | None = None,
    min_precision: float | None = None,
    max_false_alarm: float | None = None,
    miss_cost: float | None = None,
    false_alarm_cost: float | None = None,
    max_reviews_per_day: float | None = None,
    on_average: bool = False,
    certify: bool = True,
    confidence: float | None = None,
    searched: int | None = None,
    allow_below: float | None = None,
    block_from: float | None = None,
    overrides: Mapping[str, float | None] | None = None,
    assume: Assumptions | None = None,
    splits: int = SPLITS,
    seed: int = 0,
    save: bool = False,
    progress: Progress | None = None,
) -> BandFigures | GuardFigures | OutOfReach:
    """Allow at most `max_miss` of the positives and block at `min_precision`; or measure the thresholds given.

    With several models or `questions`, a field to slice `by`, or any other goal, it is a guard. Its two thresholds are
    then risks, which set each detector's own; `overrides` replaces some of those by name.
    """
    models = [model] if isinstance(model, str) else list(model or ())
    further = {
        "max_false_alarm": max_false_alarm,
        "miss_cost": miss_cost,
        "false_alarm_cost": false_alarm_cost,
        "max_reviews_per_day": max_reviews_per_day,
    }
    stated: dict[str, Any] = {"max_miss": max_miss, "min_precision": min_precision, **further}
    aimed, goal = any(value is not None for value in stated.values()), None
    guards = bool(len(models) > 1 or len(questions) > 1 or by or at_least != 1 or overrides) or any(
        value is not None for value in further.values()
    )
    if (
        (allow_below is None) != (block_from is None)
        or not (aimed or allow_below is not None)
        or (not guards and (max_miss is None) != (min_precision is None))
    ):
        remedy = (
            f"Give {Option('max_miss')} and {Option('min_precision')}, or {Option('allow_below')} and "
            f"{Option('block_from')}."
        )
        raise InputError("A band has two ends.", remedy=remedy)
    if aimed:
        goal = Goal(**stated, on_average=on_average, certify=certify, confidence=confidence, searched=searched)
    kind: BandRule | GuardRule
    if guards:
        kind = GuardRule(
            workspace,
            detectors_of(workspace, selection, questions, models),
            goal,
            by=by,
            at_least=at_least,
            assume=assume,
        )
        given = None if allow_below is None else kind.complete({REVIEW: allow_below, BLOCK: block_from})
        if overrides and (given := given or (best_thresholds(kind, goal, seed=seed) if goal else None)):
            given |= {one_of("threshold", name, given): at for name, at in overrides.items()}
    else:
        [detector] = detectors_of(workspace, selection, questions, models)
        kind = BandRule(workspace, detector.cases, detector.model, assume=assume)
        given = None if allow_below is None else {ALLOW: allow_below, BLOCK: block_from}
    result: BandFigures | GuardFigures | OutOfReach = run(
        workspace, kind, given, goal, Splits(splits, seed, progress), save=save
    )
    return result


def detectors_of(
    workspace: Workspace, selection: Selection, questions: Sequence[str], models: Sequence[str]
) -> list[FlagRule]:
    """One for each question and each of `models` that answers it."""
    asked = [selection.replace(question=question, defaults=()) for question in dict.fromkeys(questions)] or [selection]
    samples, detectors = list(map(workspace.sample, asked)), []
    for model in models:
        one_of("model", model, {name for sample in samples for name in sample.models})
    for sample in samples:
        answering = [name for name in dict.fromkeys(models) if name in sample.models]
        for model in answering or [sample.answers(next(iter(models), None)).model]:
            detectors.append(FlagRule(sample, model, Scale("score")))
    return detectors


def any_rule(
    workspace: Workspace,
    selection: Selection,
    questions: Sequence[str],
    models: Sequence[str],
    goal: Goal | None,
    at_least: int = 1,
) -> AnyRule:
    return AnyRule(detectors_of(workspace, selection, questions, models), goal, at_least=at_least)


def any_of(
    workspace: Workspace,
    selection: Selection,
    goal: Goal | None = None,
    *,
    questions: Sequence[str] = (),
    models: Sequence[str] = (),
    threshold: float | Mapping[str, float] | None = None,
    at_least: int = 1,
    splits: int = SPLITS,
    seed: int = 0,
    save: bool = False,
    progress: Progress | None = None,
) -> AnyFigures | OutOfReach:
    """Flag a case if `at_least` some questions or models fire: at `threshold`, one or by name, or tuned together."""
    kind, given = any_rule(workspace, selection, questions, models, goal, at_least), None
    if isinstance(threshold, Mapping):
        if set(threshold) != set(kind.detectors):
            raise InputError(
                "Each detector needs a threshold.", remedy=f"Their names are: {', '.join(kind.detectors)}."
            )
        given = {name: threshold[name] for name in kind.detectors}
    elif threshold is not None:
        given = dict.fromkeys(kind.detectors, threshold)
    result: AnyFigures | OutOfReach = run(workspace, kind, given, goal, Splits(splits, seed, progress), save=save)
    return result
