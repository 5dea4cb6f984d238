"""Tunes every track to one goal, and carries the saved rules over to another model or version."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from cutline.policy import Model, Rule
from cutline.rules.choice import NOT_SAVED, Choice, out_of_reach, tuned
from cutline.rules.cost import or_nan
from cutline.rules.goals import QUEUE_FORMS, Goal
from cutline.rules.preset import Preset
from cutline.rules.route import Thresholds
from cutline.rules.run.recommending import recommend
from cutline.rules.run.single import single_rule
from cutline.rules.saved.effects import Effect, effect, rate_and_share
from cutline.rules.saved.export import saved_policy
from cutline.rules.saved.new_data import origin
from cutline.rules.saved.reopening import kind_of, replay, selection_of, usual_positive
from cutline.rules.saved.saving import model_words, replacement_notices, save_rules, saved_in_slot
from cutline.rules.saved.status import State
from cutline.schema.display import Shown
from cutline.schema.errors import CutlineError, InputError, SelectionError
from cutline.schema.options import Action, Option
from cutline.schema.results import DETAIL, Notice, Progress, Rate
from cutline.schema.selection import SINCE, UNTIL, Selection
from cutline.schema.wording import plural
from cutline.stats.splits import SPLITS
from cutline.store.catalog import one_of
from cutline.store.workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True)
class DraftRule:
    """A rule for one track and question, or why there is none."""

    track: str
    question: str | None
    summary: str
    model: str | None = None
    thresholds: dict[str, float | None] | None = None
    status: State | None = None
    #: The rate that the kind is chiefly judged by, on the labelled cases, and the share of traffic acted on.
    rate: Rate | None = None
    share: Rate | None = None
    labels_needed: int | None = None
    #: The saved rule that it would replace, and what changes.
    effect: Effect | None = None
    choice: Choice | None = field(default=None, metadata=DETAIL, repr=False, compare=False)


@dataclass(frozen=True, kw_only=True)
class DraftPolicy(Shown):
    summary: str
    rules: tuple[DraftRule, ...]
    left_out: tuple[DraftRule, ...]
    saved: bool = False
    warnings: tuple[Notice, ...] = ()

    def changed_cases(self) -> "pd.DataFrame":
        """The cases whose action differs from that of the saved rules."""
        import pandas as pd

        frames = [row.effect.cases().assign(rule=row.effect.rule) for row in self.rules if row.effect]
        return (
            pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=["track", "id", "before", "after"])
        )


def tune_all(
    workspace: Workspace,
    goal: Goal,
    *,
    selection: Selection | None = None,
    model: str | None = None,
    splits: int = SPLITS,
    seed: int = 0,
    save: bool = False,
    progress: Progress | None = None,
) -> DraftPolicy:
    """A rule for each question of each selected track, on `model` or else on the one that does best.

    Each certificate stands alone: among many, expect the share 1 - confidence to be false.
    """
    selection, catalog, found = selection or Selection(), workspace.catalog(), []
    tracks = [catalog.track(name) for name in selection.tracks or catalog.tracks]
    asked = [
        (track, question)
        for track in tracks
        for question in track.questions.values()
        if question.models and selection.question in (None, question.name)
    ]
    if not asked:
        raise SelectionError(
            "No track here has a model's answers to tune.", remedy=f"Bring some in with {Action.IMPORT}."
        )
    for done, (track, question) in enumerate(asked, 1):
        positive = (
            usual_positive(workspace, track.name, question.name) if selection.positive is None else selection.positive
        )
        own = selection.replace(tracks=track.name, question=question.name, positive=positive)
        try:
            found.append(_best(workspace, own, goal, model, splits, seed))
        except SelectionError as error:
            found.append(DraftRule(track=track.name, question=question.name, summary=str(error)))
        if progress:
            progress(done / len(asked))
    return _gathered(workspace, found, f"{'can be certified for' if goal.confidence else 'meet'} {goal}", save=save)


def _best(
    workspace: Workspace, selection: Selection, goal: Goal, model: str | None, splits: int, seed: int
) -> DraftRule:
    best = recommend(workspace, selection, goal, models=[model] if model else (), seed=seed)
    sample = workspace.sample(selection, or_traffic=True)
    kind = single_rule(sample, best.model or best.models[0].model, goal.scale)
    choice = tuned(kind, best.goal, splits=splits, seed=seed)
    return _drafted(workspace, choice, best.summary) if choice else _lacking(kind, best.goal, best.summary)


def carry_over(
    workspace: Workspace,
    model: str | None = None,
    *,
    version: str | None = None,
    replacing: str | None = None,
    tracks: Sequence[str] = (),
    splits: int = SPLITS,
    save: bool = False,
    progress: Progress | None = None,
) -> DraftPolicy:
    """The saved rules, tuned to their own goals on another `model` or served `version`.

    It takes the place of `replacing`, by default each rule's first model. Where no label or goal can tune it, the
    threshold that acts on the same share of the traffic is offered, with no promise.
    """
    if model is None and version is None:
        raise InputError("Name the new model or version.", remedy=f"Give {Option('model')} or {Option('version')}.")
    if model is not None:
        one_of("model", model, workspace.catalog().models)
    rules = [
        rule
        for rule in saved_policy(workspace).matching(model=replacing)
        if not tracks or set(tracks) & set(rule.tracks)
    ]
    found = []
    for done, rule in enumerate(rules, 1):
        old = replacing or rule.models[0].name
        try:
            found.append(_carried(workspace, rule, old, model or old, version, splits))
        except CutlineError as error:
            found.append(DraftRule(track="+".join(rule.tracks), question=rule.question, summary=str(error)))
        if progress:
            progress(done / len(rules))
    return _gathered(workspace, found, f"carry over to {' '.join(filter(None, [model, version]))}", save=save)


def _carried(workspace: Workspace, rule: Rule, old: str, new: str, version: str | None, splits: int) -> DraftRule:
    if new in (model.name for model in rule.models) and (new != old or version is None):
        raise SelectionError(f"{rule.name} already uses {new}.")
    moved = with_model(rule, old, new)
    where = [test for test in rule.where if test[0] not in ("version", SINCE, UNTIL)]
    selection = (
        selection_of(moved)
        .replace(where=where + [("version", version)] * bool(version))
        .on_split(rule.data.get("split"))
    )
    kind = kind_of(rule).bind(workspace, replace(moved, data=moved.data | {"cases": 0}), selection)
    kind.split = rule.data.get("split")
    goal, outcomes = Goal.of(rule), kind.outcomes(moved.thresholds)
    if goal and goal.certify:
        goal = replace(goal, searched=max(goal.shares, kind.cases.count_models()))
    labelled = bool((outcomes.answered & outcomes.labelled).any())
    if goal and goal.form not in QUEUE_FORMS and (labelled or not goal.limits):
        if choice := tuned(kind, goal, splits=splits):
            return _drafted(workspace, choice, f"Tuned again for {goal}.")
        if labelled:
            return _lacking(kind, goal, out_of_reach(kind, goal).summary)
    why = "It has no goal to tune for" if labelled else f"No answer of {new} has a label"
    choice = Choice(kind, _same_share(workspace, rule, kind), splits=0)
    return _drafted(workspace, choice, f"{why}, so the same share of cases is {kind.acted}. It is not certified.")


def _same_share(workspace: Workspace, rule: Rule, kind: Preset[Any]) -> Thresholds:
    if set(rule.thresholds) != {kind.main}:
        raise SelectionError(f"{rule.name} has several thresholds, and so needs labels to be carried over.")
    tuned_at = origin(workspace, rule).sequence or None
    before, after = replay(workspace, rule, at=tuned_at), kind.traffic_outcomes(rule.thresholds)
    if not before.answered.any() or not after.answered.any():
        raise SelectionError(f"There are no answers of both models to match the share of {rule.name} on.")
    levels, level = np.unique(after.values[after.answered], return_inverse=True)
    counts = np.bincount(level, after.cases.traffic_weights[after.answered].values)
    shares = np.append(np.cumsum(counts[::-1])[::-1] / counts.sum(), 0)
    place = int(np.argmin(np.abs(shares - or_nan(before.share(before.answered).value))))
    return {kind.main: kind.sign * float(levels[place]) + 0.0 if place < len(levels) else None}


def _drafted(workspace: Workspace, choice: Choice, summary: str) -> DraftRule:
    kind, outline = choice.kind, choice.outline()
    if choice.refusals:
        raise SelectionError(choice.refusals[0].message)
    old, figures = saved_in_slot(workspace, choice.slot), rate_and_share(kind, choice.thresholds)
    return DraftRule(
        track="+".join(kind.cases.tracks),
        question=kind.cases.selection.question,
        summary=summary,
        model=model_words(outline),
        thresholds=dict(choice.thresholds),
        status="certified" if outline.certificate else "tuned" if outline.target else "manual",
        rate=figures[0],
        share=figures[1],
        effect=effect(workspace, old, outline) if old else None,
        choice=choice,
    )


def _lacking(kind: Preset[Any], goal: Goal, summary: str) -> DraftRule:
    needed = out_of_reach(kind, goal).labels_needed
    return DraftRule(
        track="+".join(kind.cases.tracks), question=kind.cases.selection.question, summary=summary, labels_needed=needed
    )


def _gathered(workspace: Workspace, found: list[DraftRule], doing: str, *, save: bool) -> DraftPolicy:
    rules, left_out = (tuple(row for row in found if bool(row.choice) == wanted) for wanted in (True, False))
    others = " The others are listed with what they need." if left_out else ""
    summary, warnings = f"{len(rules)} of {plural(len(found), 'rule')} {doing}.{others}", list[Notice]()
    for choice in (row.choice for row in rules if row.choice):
        warnings += (*replacement_notices(workspace, choice.outline()), *choice.kind.cases.sampling.notices)
    result = DraftPolicy(summary=summary, rules=rules, left_out=left_out, warnings=tuple(dict.fromkeys(warnings)))
    return save_draft(workspace, result) if save else result


def save_draft(workspace: Workspace, draft: DraftPolicy) -> DraftPolicy:
    """All at once. The tracks that were left out keep the rules that they had."""
    save_rules(workspace, [row.choice.rule() for row in draft.rules if row.choice])
    return replace(
        draft,
        summary=f"{draft.summary} {'Saved' if draft.rules else 'Nothing was saved'}.",
        saved=bool(draft.rules),
        warnings=draft.warnings + (NOT_SAVED,) * (not draft.rules),
    )


def with_model(rule: Rule, old: str, new: str) -> Rule:
    """Without the old model's calibrator, which says nothing of the new one's scores."""
    models = tuple(Model(new) if model.name == old else model for model in rule.models)
    parts, names = [], {}
    for part in rule.options.get("parts", ()):
        if part["model"] == old:
            names[part["name"]] = {old: new, f"{part['question']}:{old}": f"{part['question']}:{new}"}.get(
                part["name"], part["name"]
            )
            part = part | {"model": new, "name": names[part["name"]]}
        parts.append(part)
    thresholds = {names.get(name, name): value for name, value in rule.thresholds.items()}
    return replace(
        rule,
        models=models,
        thresholds=thresholds,
        calibrator=None,
        options=rule.options | ({"parts": parts} if parts else {}),
    )
