"""What a workspace holds, by name, in order of arrival; and what a selection means in it."""

import difflib
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from cutline.schema.engine import shared_cursor
from cutline.schema.errors import SelectionError
from cutline.schema.options import Action, Option
from cutline.schema.tables import DEFAULT_QUESTION, UNNAMED
from cutline.store.batch import contents_query
from cutline.store.ledger import Content
from cutline.store.views import Views

_OUTPUTS = ("answers", "counts")


@dataclass(frozen=True)
class Question:
    name: str
    type: str
    label_sets: tuple[str, ...]
    variants: dict[str, tuple[str, ...]]  # by model

    @property
    def models(self) -> tuple[str, ...]:
        return tuple(self.variants)


@dataclass(frozen=True)
class Track:
    name: str
    questions: dict[str, Question]
    step_models: tuple[str, ...]

    @property
    def models(self) -> tuple[str, ...]:
        return _distinct(model for question in self.questions.values() for model in question.models)

    @property
    def can_be_tuned(self) -> bool:
        """Whether one of its questions has both gold and answers."""
        return any(question.label_sets and question.models for question in self.questions.values())


@dataclass(frozen=True)
class Catalog:
    tracks: dict[str, Track]
    models: tuple[str, ...]

    @classmethod
    def of(cls, views: Views) -> "Catalog":
        found = list(_contents(views))
        by_track: dict[str, list[tuple[str, Content]]] = {}
        for table, content in found:
            by_track.setdefault(content.track, []).append((table, content))
        models = _distinct(content.name for table, content in found if table in (*_OUTPUTS, "steps"))
        return cls({name: _track(name, rows) for name, rows in by_track.items()}, models)

    def track(self, name: str) -> Track:
        if not self.tracks:
            raise SelectionError("The workspace is empty.", remedy=f"Bring outputs in with {Action.IMPORT}.")
        return self.tracks[one_of("track", name, self.tracks)]


def one_of(kind: str, name: str | None, known: Collection[str], *, place: str = "", option: str = "") -> str:
    """`name` if it is known; the only one known if no name is given; otherwise an error that lists the choices."""
    if name in known or (name is None and len(known) == 1):
        return next(iter(known)) if name is None else name
    listed = ", ".join(list(known)[:30]) + (", ..." if len(known) > 30 else "")
    if name is None and known:
        raise SelectionError(f"Choose a {kind}{place}{option and f' with {Option(option)}'}: {listed}.")
    close = difflib.get_close_matches(name or "", known, n=1)
    remedy = (f"Did you mean {close[0]!r}? " if close else "") + (f"The choices are: {listed}." if known else "")
    raise SelectionError(f"There is no {kind}{'' if name is None else f' {name!r}'}{place}.", remedy=remedy)


def _contents(views: Views) -> Iterator[tuple[str, Content]]:
    # Daily imports have the same contents over and over.
    for part in {part.file if part.loose else (part.table, part.contents): part for part in views.parts}.values():
        contents: Iterable[Content] = part.contents
        if part.loose:
            with shared_cursor() as cursor:
                rows = cursor.execute(contents_query(part.table, views.rows(part.table, [part]))).fetchall()
            contents = (Content(*row) for row in rows)
        for content in contents:
            name = views.only_questions.get(content.track, DEFAULT_QUESTION)
            yield part.table, content._replace(question=name) if content.question == UNNAMED else content


def _track(name: str, rows: list[tuple[str, Content]]) -> Track:
    questions = {}
    for question in _distinct(content.question for _, content in rows):
        own = [(table, content) for table, content in rows if content.question == question]
        stated = [content.type for table, content in own if table == "questions" and content.type]
        types = stated or [content.type for _, content in own if content.type]
        answers = [content for table, content in rows if table in _OUTPUTS and content.question in (question, None)]
        questions[question] = Question(
            question,
            next((kind for kind in ("noul", "score") if kind in types), "choice"),
            _distinct(content.name for table, content in own if table == "labels"),
            {m: _distinct(c.variant for c in answers if c.name == m) for m in _distinct(c.name for c in answers)},
        )
    return Track(name, questions, _distinct(content.name for table, content in rows if table == "steps"))


def _distinct(names: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for name in names if name is not None))
