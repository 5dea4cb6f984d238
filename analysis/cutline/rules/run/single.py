"""Measuring, tuning and choosing one threshold on one model."""

from dataclasses import dataclass, field, replace

import numpy as np

from cutline.rules.choice import Choice, finished, held_out_for, tuned
from cutline.rules.goals import Goal
from cutline.rules.preset import Result
from cutline.rules.presets.accept import AcceptRule
from cutline.rules.presets.flag import FlagRule
from cutline.rules.presets.single import Evaluation, SingleRule
from cutline.rules.saved.reopening import saved_for
from cutline.rules.saved.saving import save_rule
from cutline.rules.scale import Scale, Scored
from cutline.rules.search import candidates, plain_offer
from cutline.rules.traffic import TrafficFigures
from cutline.schema.display import Plotted
from cutline.schema.errors import InputError, SelectionError
from cutline.schema.options import Option
from cutline.schema.results import DETAIL, Notice, Progress, percent
from cutline.schema.selection import Selection
from cutline.schema.wording import share
from cutline.stats.floors import best_f1_stop
from cutline.stats.splits import SPLITS, Splits
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace

OVER_CAPACITY = "Its top score and its unscored cases alone come to more."


@dataclass(frozen=True, kw_only=True)
class Tuning(Result, Plotted):
    model: str
    #: None if nothing is feasible, or if the rule is to flag nothing.
    threshold: float | None
    goal: Goal | None
    in_sample: Evaluation | None
    #: The threshold's figures on the split named by `measure_on`.
    measured: Evaluation | None = None
    #: Where a certificate was asked for: the threshold that plain tuning picks, and the further share flagged or held.
    uncertified_threshold: float | None = None
    extra_traffic: float | None = None
    #: Where nothing can be certified: the labels needed in all, and if they are positives, the same number again.
    labels_needed: int | None = None
    labels_needed_is_exact: bool | None = None
    positives_needed: int | None = None
    #: Where the floors are out of reach: the threshold with the best plain F1.
    fallback_threshold: float | None = None
    tune_on: str | None = None
    traffic: TrafficFigures | None = None
    scored: Scored = field(metadata=DETAIL, repr=False, compare=False)


def single_rule(sample: Sample, model: str | None = None, scale: Scale | None = None) -> SingleRule:
    """A flag rule on a score, and an accept rule on any other signal."""
    scale = scale or Scale.usual(sample)
    return (FlagRule if scale.on_score else AcceptRule)(sample, model, scale)


def on_splits(
    workspace: Workspace,
    selection: Selection,
    model: str | None,
    scale: Scale | None,
    tune_on: str | None,
    measure_on: str | None,
) -> tuple[SingleRule, tuple[Notice, ...]]:
    """The rule on the split to tune on, and as `unseen` on the other split's groups that tuning did not see."""
    kind = single_rule(workspace.sample(selection.on_split(tune_on), or_traffic=True), model, scale)
    kind.split = tune_on
    if measure_on is None:
        return kind, ()
    if tune_on in (None, measure_on):
        remedy = f"Give {Option('tune_on')} and {Option('measure_on')}."
        raise InputError("Tune on one split and measure on another.", remedy=remedy)
    measured, notices = selection.on_split(measure_on), list[Notice]()
    cases = workspace.sample(measured, labelled=False)
    groups = cases.field("group")
    if leaked := set(kind.cases.field("group").present()) & set(groups.present()):
        unseen = ~np.append(np.isin(groups.names, list(leaked)), False)[groups.codes]
        shared = f"{len(leaked):,} groups have cases in both {tune_on} and {measure_on}"
        if not (unseen & cases.labelled).any():
            raise SelectionError(f"{shared}, which leaves nothing unseen.", remedy="Split the cases by group.")
        kept = (("id", id) for id in cases.ids.filter(unseen).to_pylist())
        measured = measured.replace(where=[*measured.without("id").where, *kept])
        notices.append(Notice("groups_in_both_splits", f"{shared}. The figures on {measure_on} leave them out."))
    kind.unseen = single_rule(workspace.sample(measured), kind.models[0], kind.scale)
    return kind, tuple(notices)


def evaluate(
    workspace: Workspace,
    selection: Selection,
    *,
    threshold: float | None,
    model: str | None = None,
    scale: Scale | None = None,
    save: bool = False,
) -> Evaluation:
    """Flag the cases whose score reaches `threshold`; without a positive class, accept those whose confidence does."""
    kind = single_rule(workspace.sample(selection, or_traffic=True), model, scale)
    choice = Choice(kind, {kind.main: threshold})
    figures: Evaluation = choice.figures
    return replace(figures, warnings=figures.warnings + save_rule(workspace, choice.rule())) if save else figures


def tune(
    workspace: Workspace,
    selection: Selection,
    goal: Goal,
    *,
    model: str | None = None,
    scale: Scale | None = None,
    tune_on: str | None = None,
    measure_on: str | None = None,
    splits: int = SPLITS,
    seed: int = 0,
    save: bool = False,
    progress: Progress | None = None,
) -> Tuning:
    """Find the goal's threshold, on all the cases or on the split `tune_on`. That none will do is a normal result.

    With `save` and no `scale`, the signal and calibrator of the model's saved rule are kept.
    """
    usual = goal.scale
    kind, warnings = on_splits(workspace, selection, model, scale or usual, tune_on, measure_on)
    if save and scale is None and (old := saved_for(workspace, kind)) and Scale.of(old) != usual:
        kind, warnings = on_splits(workspace, selection, model, Scale.of(old), tune_on, measure_on)
        message = f"The threshold is on the {kind.scale.name}, as the saved rule's was."
        warnings += (Notice("saved_scale", f"{message} To drop that, give {Option('signal', usual.signal)}."),)
    result = tune_rule(kind, goal, splits=splits, seed=seed, progress=progress)
    return finished(workspace, replace(result, warnings=result.warnings + warnings), save=save)


def tune_rule(
    kind: SingleRule, goal: Goal, *, splits: int = SPLITS, seed: int = 0, progress: Progress | None = None
) -> Tuning:
    """`tune`, on cases that are already at hand. With no `splits` there are no held-out figures."""
    choice = tuned(kind, goal, splits=splits, seed=seed)
    return _tuning(choice, progress) if choice else _infeasible(kind, goal, splits, seed, progress)


def choose(
    workspace: Workspace,
    selection: Selection,
    *,
    threshold: float | None,
    model: str | None = None,
    scale: Scale | None = None,
    goal: Goal | None = None,
    tune_on: str | None = None,
    measure_on: str | None = None,
    splits: int = SPLITS,
    seed: int = 0,
    save: bool = False,
    progress: Progress | None = None,
) -> Tuning:
    """The evidence for a threshold picked by hand.

    It keeps `goal` as its target if it meets it on these cases, and is certified only on a certified stop. Unless it
    is the goal's own threshold, its held-out figures are those of the tightest budget that it keeps.
    """
    kind, warnings = on_splits(workspace, selection, model, scale, tune_on, measure_on)
    result = _tuning(Choice(kind, {kind.main: threshold}, goal, splits=splits, seed=seed), progress)
    return finished(workspace, replace(result, warnings=result.warnings + warnings), save=save)


def _tuning(choice: Choice, progress: Progress | None) -> Tuning:
    kind, goal, figures, unseen = choice.kind, choice.claim.goal, choice.figures, choice.held_out(progress)
    assert isinstance(kind, SingleRule)
    threshold, measured = choice.thresholds[kind.main], kind.measured(choice.thresholds)
    sentences, plain, extra = [figures.summary, unseen.summary if unseen else ""], None, None
    if goal is not None and goal.confidence is not None:
        sentences[1] = f"That is certified for {goal} at {share(goal.confidence)} confidence."
        found = candidates(kind, goal, seed=choice.seed)[kind.main]
        if found.plain is not None:
            more = kind.share(kind.main, threshold) - kind.share(kind.main, found.at(found.plain))
            plain = found.at(found.plain)
            (extra, verb) = (more, "flags") if kind.scale.on_score else (-more, "holds back")
            if extra:
                side = "more" if extra > 0 else "less"
                sentences.append(f"Next to plain tuning it {verb} {percent(abs(extra))} {side} of all cases.")
    if measured and kind.unseen:
        sentences.append(f"On the {dict(kind.unseen.cases.selection.where)['split']} split: {measured.summary}")
    return Tuning(
        summary=" ".join(filter(None, sentences)),
        model=kind.models[0],
        threshold=threshold,
        goal=goal,
        target=goal.rates if goal else None,
        in_sample=figures,
        held_out=unseen,
        measured=measured,
        certified=choice.claim.certificate is not None,
        certificate=choice.claim.certificate,
        uncertified_threshold=plain,
        extra_traffic=extra,
        tune_on=kind.split,
        traffic=figures.traffic,
        warnings=figures.warnings,
        scored=kind.first,
        make_rule=choice.rule,
    )


def _infeasible(kind: SingleRule, goal: Goal, splits: int, seed: int, progress: Progress | None) -> Tuning:
    found = candidates(kind, goal, seed=seed).get(kind.main)
    verb = "reach" if goal.confidence is None else "be certified for"
    plain, offer = plain_offer(kind, goal)
    result = Tuning(
        summary=f"{kind.models[0]} cannot {verb} {goal}. {found.advice if found else OVER_CAPACITY} {offer}".strip(),
        uncertified_threshold=plain[kind.main] if plain else None,
        model=kind.models[0],
        feasible=False,
        threshold=None,
        goal=goal.among(kind.cases.count_models),
        in_sample=None,
        held_out=held_out_for(kind, goal, Splits(splits, seed, progress)) if splits else None,
        warnings=tuple(dict.fromkeys((*kind.notices(), *kind.faults()))),
        scored=kind.first,
    )
    if found is None or found.knob.weights.unfit:
        return result
    if (attempt := found.certified) is None:
        return replace(
            result, fallback_threshold=found.at(best_f1_stop(kind.first.sweep) if goal.form == "floors" else None)
        )
    positives = attempt.needed if attempt.needed_is_exact and goal.form != "false_alarm" else None
    return replace(
        result, labels_needed=attempt.needed, labels_needed_is_exact=attempt.needed_is_exact, positives_needed=positives
    )
