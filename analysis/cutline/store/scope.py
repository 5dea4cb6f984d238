"""A selection with everything it left open settled, track by track."""

from dataclasses import dataclass, replace
from typing import Any

from cutline.policy.signals import yes_or_no
from cutline.schema.errors import SelectionError
from cutline.schema.options import Action
from cutline.schema.selection import Selection
from cutline.schema.tables import DEFAULT_LABELS, NO, YES
from cutline.store.catalog import Catalog, Question, Track, one_of
from cutline.store.settings import Settings, TrackSettings


@dataclass(frozen=True)
class TrackScope:
    track: str
    question: str
    type: str
    labels: str | None
    positive: str | None
    models: tuple[str, ...]
    yes_label: str | None
    no_label: str | None
    sampling: str | None = None
    sampled_by: str | None = None


@dataclass(frozen=True)
class Scope:
    parts: tuple[TrackScope, ...]
    where: tuple[tuple[str, str], ...]

    @property
    def tracks(self) -> tuple[str, ...]:
        return tuple(part.track for part in self.parts)

    def shared(self, field: str) -> str | None:
        """The value of a `TrackScope` field, if all the tracks have the same."""
        values = {getattr(part, field) for part in self.parts}
        return values.pop() if len(values) == 1 else None


def resolve(selection: Selection, catalog: Catalog, settings: Settings, *, labelled: bool = True) -> Scope:
    names = selection.tracks or (one_of("track", None, catalog.tracks, option="track") if catalog.tracks else "",)
    defaults = {
        track: {"question": question, "labels": labels}
        | ({} if positive is None else {"positives": {question: positive}})
        for track, question, labels, positive in selection.defaults
    }
    parts = []
    for name in names:
        own: dict[str, Any] = defaults.get(name, {})
        parts.append(_settle(selection, catalog.track(name), replace(settings.track(name), **own), labelled))
    return Scope(tuple(parts), selection.where)


def usual_labels(question: Question, saved: TrackSettings) -> str | None:
    """The label set meant when a selection names none: the track's own, else the default, if the question has it."""
    return next((name for name in (saved.labels, DEFAULT_LABELS) if name in question.label_sets), None)


def _settle(selection: Selection, track: Track, saved: TrackSettings, labelled: bool) -> TrackScope:
    place = f" in track {track.name!r}"
    if not track.questions and track.step_models:
        raise SelectionError(f"Track {track.name!r} holds agent steps.", remedy=f"Study them with {Action.STEPS}.")
    with_gold = [name for name, question in track.questions.items() if question.label_sets]
    name = selection.question or (saved.question if saved.question in track.questions else None)
    known = track.questions if name or not with_gold else with_gold
    question = track.questions[one_of("question", name, known, place=place, option="question")]

    if labelled and not question.label_sets:
        problem = f"Question {question.name!r}{place} has no gold labels."
        raise SelectionError(problem, remedy="Import a file with the cases' ids and a gold column.")
    labels = selection.labels or usual_labels(question, saved)
    if labelled or (question.label_sets and labels):
        labels = one_of("label set", labels, question.label_sets, place=place, option="labels")
    elif question.label_sets:
        labels = one_of("label set", None, question.label_sets, place=place, option="labels")

    positive = saved.positives.get(question.name) if selection.positive is None else selection.positive
    if question.type == "noul":
        positive = _yes_no_positive(positive or YES, saved, place)
    positive = positive or None
    return TrackScope(
        track.name,
        question.name,
        question.type,
        labels,
        positive,
        question.models,
        saved.yes_label,
        saved.no_label,
        saved.sampling,
        saved.sampled_by,
    )


def _yes_no_positive(word: str, saved: TrackSettings, place: str) -> str:
    own = {label.lower(): value for label, value in ((saved.yes_label, YES), (saved.no_label, NO)) if label}
    if meaning := yes_or_no(word) or own.get(word.lower()):
        return meaning
    raise SelectionError(
        f"{word!r} cannot be the positive class of a yes/no question{place}.", remedy="Use true or false."
    )
