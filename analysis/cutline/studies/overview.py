"""Summarises every track: its size, its models and its saved rules."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from cutline.policy import Rule
from cutline.rules.measure import Units, share_of
from cutline.rules.saved.reopening import kind_of, usual_positive
from cutline.rules.saved.status import State, Status, headline, statuses
from cutline.rules.scale import model_notices, ranking_notices, scored
from cutline.schema.display import Shown
from cutline.schema.errors import SelectionError
from cutline.schema.options import Action
from cutline.schema.results import DETAIL, Notice, Progress, Rate
from cutline.schema.selection import Selection
from cutline.schema.wording import plural
from cutline.stats.parallel import in_parallel
from cutline.stats.sweep import Sweep
from cutline.store.catalog import Question, Track
from cutline.store.sample import Sample
from cutline.store.scope import usual_labels
from cutline.store.steps import Steps
from cutline.store.workspace import Workspace

#: From this many tracks, reading them one by one is slow.
MANY = 8


@dataclass(frozen=True)
class ModelQuality:
    model: str
    n: int
    auroc: float | None  # with a positive class and both classes present
    accuracy: Rate  # of the model's own prediction

    def __str__(self) -> str:
        return f"accuracy {self.accuracy}" if self.auroc is None else f"AUROC {self.auroc:.3f}"


@dataclass(frozen=True)
class SavedChoice:
    rule: str
    kind: str
    models: tuple[str, ...]
    thresholds: dict[str, float | None]
    certified: bool
    status: State
    caveat: str
    text: str = field(metadata=DETAIL)
    standing: Status = field(metadata=DETAIL)

    @classmethod
    def of(cls, rule: Rule, status: Status) -> "SavedChoice":
        models, certified = tuple(model.name for model in rule.models), status.status == "certified"
        text = kind_of(rule).in_brief(status.shown)
        return cls(rule.name, rule.kind, models, rule.thresholds, certified, status.status, status.caveat, text, status)

    def __str__(self) -> str:
        return f"{self.text} ({self.standing})"


@dataclass(frozen=True, kw_only=True)
class TrackRow:
    track: str
    question: str | None = None
    type: str  # noul, choice, score, steps; or "none" for a track with no question
    n: int = 0  # labelled cases, or agent steps
    positives: int | None = None
    models: tuple[ModelQuality, ...] = ()
    saved: tuple[SavedChoice, ...] = ()
    warnings: tuple[Notice, ...] = ()


@dataclass(frozen=True)
class Overview(Shown):
    summary: str
    tracks: tuple[TrackRow, ...]
    warnings: tuple[Notice, ...]


def overview(workspace: Workspace, *, progress: Progress | None = None) -> Overview:
    """A row for each labelled question of each track."""
    tracks, found, rows = workspace.catalog().tracks, statuses(workspace), []
    saved = [
        (rule, SavedChoice.of(rule, status)) for rule, status in zip(workspace.settings.rules(), found, strict=True)
    ]

    def with_rules(row: TrackRow, unit: str) -> TrackRow:
        own = tuple(
            choice
            for rule, choice in saved
            if row.track in rule.tracks and kind_of(rule).unit == unit and rule.question in (None, row.question)
        )
        warnings = (*(notice for choice in own for notice in choice.standing.warnings), *row.warnings)
        return replace(row, saved=own, warnings=tuple(dict.fromkeys(warnings)))

    at_once = _many_rows(workspace)
    for done, track in enumerate(tracks.values(), 1):
        questions = [q for q in track.questions.values() if q.label_sets] or list(track.questions.values())[:1]
        rows += [
            with_rules(
                at_once.get((track.name, question.name)) or _question_row(workspace, track, question), Sample.unit
            )
            for question in questions
        ]
        if track.step_models:
            rows.append(with_rules(_steps_row(workspace, track), Steps.unit))
        elif not questions:
            rows.append(TrackRow(track=track.name, type="none", warnings=(Notice("empty", "It has no question yet."),)))
        if progress:
            progress(done / len(tracks))
    decided = {row.track for row in rows if row.saved}
    summary = (
        f"{len(decided)} of {plural(len(tracks), 'track')} {'has' if len(decided) == 1 else 'have'} a saved threshold."
    )
    if found:
        summary = f"The policy has {headline(found)}. {summary}"
    return Overview(summary if tracks else "The workspace is empty.", tuple(rows), workspace.damage())


def usual_selection(workspace: Workspace, track: Track, question: Question) -> Selection:
    labels = usual_labels(question, workspace.settings.track(track.name)) or next(iter(question.label_sets), None)
    return Selection(
        track.name, question=question.name, labels=labels, positive=usual_positive(workspace, track.name, question.name)
    )


def _many_rows(workspace: Workspace) -> dict[tuple[str, str], TrackRow]:
    """Many plain yes/no tracks are read in one pass. Any that needs a second look is left to `_question_row`."""
    kinds: dict[tuple[Selection, tuple[str, ...], str | None, str | None], list[str]] = defaultdict(list)
    for track in workspace.catalog().tracks.values():
        own = workspace.settings.track(track.name)
        for question in (
            question
            for question in track.questions.values()
            if question.type == "noul" and question.label_sets and not own.sampling
        ):
            kinds[
                usual_selection(workspace, track, question).replace(tracks=()),
                question.models,
                own.yes_label,
                own.no_label,
            ].append(track.name)
    found: dict[tuple[str, str], TrackRow] = {}
    for (selection, *_), names in ((key, names) for key, names in kinds.items() if len(names) >= MANY):
        with suppress(SelectionError):
            sample = workspace.sample(selection.replace(tracks=names))
            found |= sample.cached("overview", partial(_rows_of, sample))
    return found


def _rows_of(sample: Sample) -> dict[tuple[str, str], TrackRow]:
    if (
        sample.models_with_traffic
        or sample.index.any_raw
        or sample.warnings
        or sample.weights
        or sample.outcome is None
        or not sample.models
    ):
        return {}
    starts, answers, found = (
        np.searchsorted(sample.track.codes, np.arange(len(sample.tracks) + 1)),
        list(map(sample.answers, sample.models)),
        {},
    )
    plain = np.logical_and.reduce([own.usable & ~own.hard for own in answers])
    for part, rows in zip(sample.scope.parts, map(slice, starts, starts[1:]), strict=True):
        if not len(truth := sample.outcome[rows]) or not plain[rows].all():
            continue
        groups = None if sample.groups is None else np.unique(sample.groups[rows], return_inverse=True)[1]
        sweeps = [Sweep(own.score[rows], truth) for own in answers]
        notices = (
            notice for own, sweep in zip(answers, sweeps, strict=True) for notice in ranking_notices(own.model, sweep)
        )
        found[part.track, part.question] = TrackRow(
            track=part.track,
            question=part.question,
            type=part.type,
            n=len(truth),
            positives=sweeps[0].positives,
            models=tuple(
                ModelQuality(own.model, len(truth), sweep.auroc, share_of(Units(groups), own.correct[rows]))
                for own, sweep in zip(answers, sweeps, strict=True)
            ),
            warnings=tuple(dict.fromkeys(notices)),
        )
    return found


def _question_row(workspace: Workspace, track: Track, question: Question) -> TrackRow:
    selection = usual_selection(workspace, track, question)
    try:
        sample = workspace.sample(selection, or_traffic=True)
        outcome = sample.outcome
    except SelectionError as error:
        warnings = (Notice("unusable", str(error)),)
        return TrackRow(track=track.name, question=question.name, type=question.type, warnings=warnings)
    if not sample.n:
        unlabelled = Notice("no_labels", f"Its answers have no labels yet. Label some with {Action.LABEL}.")
        return TrackRow(track=track.name, question=question.name, type=question.type, warnings=(unlabelled,))
    judged = in_parallel(lambda name: sample.cached(("quality", name), partial(_quality, sample, name)), sample.models)
    found = [notice for _, notices in judged for notice in notices]
    if not sample.models:
        found.append(Notice("no_answers", "No model has answered these cases yet."))
    return TrackRow(
        track=track.name,
        question=question.name,
        type=question.type,
        n=sample.n,
        positives=None if outcome is None else int(np.count_nonzero(outcome)),
        models=tuple(quality for quality, _ in judged),
        warnings=tuple(dict.fromkeys(found)),
    )


def _quality(sample: Sample, model: str) -> tuple[ModelQuality, tuple[Notice, ...]]:
    answers = sample.answers(model)
    accuracy = share_of(sample, answers.correct, answers.usable, reason="no usable answers")
    n = int(np.count_nonzero(answers.usable))
    if answers.raw:
        accuracy = Rate.undefined("raw scores predict nothing without a threshold")
    if accuracy.total and answers.hard[answers.usable].all():
        return ModelQuality(model, n, None, accuracy), ()
    try:
        scores = scored(sample, model)
    except SelectionError as error:
        return ModelQuality(model, n, None, accuracy), (Notice("unusable", error.problem),)
    auroc = scores.sweep.auroc if scores.scale.on_score and not sample.weights.unfit else None
    return ModelQuality(model, n, auroc, accuracy), model_notices(scores)


def _steps_row(workspace: Workspace, track: Track) -> TrackRow:
    with workspace.connect([track.name]) as connection:
        query = "SELECT model, correct, task FROM steps WHERE track = ? AND correct IS NOT NULL"
        steps = connection.execute(query, [track.name]).fetchnumpy()
    correct, tasks = np.asarray(steps["correct"]), np.unique(steps["task"], return_inverse=True)[1]
    accuracies = {model: share_of(Units(tasks), correct, steps["model"] == model) for model in track.step_models}
    return TrackRow(
        track=track.name,
        type="steps",
        n=max(accuracy.total for accuracy in accuracies.values()),
        models=tuple(ModelQuality(model, accuracy.total, None, accuracy) for model, accuracy in accuracies.items()),
    )
