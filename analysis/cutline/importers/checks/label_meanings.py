"""The user's own labels for yes and no, which an import records in its tracks' settings."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from cutline.importers.checks.choices import check_choices
from cutline.importers.checks.gold import spelling_notices
from cutline.importers.columns.words import present, unlabelled
from cutline.importers.grid import quoted
from cutline.importers.options import ImportOptions
from cutline.importers.reading import Reading
from cutline.importers.values import NO_WORDS, YES_WORDS, comparison, is_yes_no, spellings
from cutline.policy.signals import yes_or_no
from cutline.schema.engine import literal, literals
from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.schema.results import Notice
from cutline.schema.tables import DEFAULT_QUESTION, UNNAMED, YES
from cutline.store.batch import Batch
from cutline.store.catalog import Catalog
from cutline.store.ledger import Part
from cutline.store.settings import Settings, TrackSettings
from cutline.store.views import Views


class LabelMeanings:
    """They may arrive before or after the scores, and are committed with the rows."""

    def __init__(self, settings: Settings, batch: Batch) -> None:
        self.settings, self.batch = settings, batch
        self.changes = batch.track_settings
        self.stated: list[tuple[tuple[str, ...], Sequence[Part], Reading]] = []

    def _track(self, track: str) -> TrackSettings:
        return replace(self.settings.track(track), **self.changes.get(track, {}))

    def remember(
        self, reading: Reading, options: ImportOptions, parts: Sequence[Part], earlier: Sequence[dict[str, Any]]
    ) -> None:
        """`earlier` are the other files in force."""
        tracks = {content.track for part in parts for content in part.contents}
        for file in earlier:
            if tracks & set(file["tracks"]):
                _check_positive(reading, options, file)
        if options.positive and not comparison(options.positives):
            self.stated.append((options.positives, parts, reading))

    def check(self, catalog: Catalog, tracks: Collection[str], respelled: dict[str, str]) -> list[Notice]:
        """`respelled` has the spellings that the gold has taken from the answers."""
        views = Views(self.batch.ledger)
        for positive, parts, reading in self.stated:
            asked = {(c.track, c.question) for part in parts for c in part.contents if c.question is not None}
            for track, name in asked:
                for question in catalog.tracks[track].questions.values() if track in catalog.tracks else ():
                    if name in (question.name, UNNAMED):
                        spelt = tuple(respelled.get(label, label) for label in positive)
                        self._adopt(track, question.name, spelt, reading, is_yes_no=question.type == "noul")
        for track in sorted(catalog.tracks.keys() & tracks):
            for question in catalog.tracks[track].questions.values():
                if question.type == "noul" and question.label_sets:
                    self._check_words(track, question.name)
            self._check_types(views, track)
        doubtful = check_choices(self.batch, catalog, tracks)
        return spelling_notices(self.batch.connection, catalog, doubtful) if doubtful else []

    def _check_types(self, views: Views, track: str) -> None:
        """A choice among other words gives no probability of yes."""
        kinds: dict[str, set[bool]] = {}
        for content in (c for part in views.parts for c in part.contents if c.track == track and c.type):
            name = content.question or views.only_questions.get(track, DEFAULT_QUESTION)
            kinds.setdefault(name, set()).add(content.type == "noul")
        saved = self._track(track)
        known = literals([*YES_WORDS, *NO_WORDS, *(word.lower() for word in (saved.yes_label, saved.no_label) if word)])
        for question in (name for name, seen in kinds.items() if len(seen) > 1):
            offered = "list_transform(list_append(coalesce(options, []), choice), lambda word: lower(word))"
            found = self.batch.fetch(f"""
                SELECT model, coalesce(any_value(choice), any_value(options[1])) FROM scored
                WHERE track = {literal(track)} AND question = {literal(question)} AND type <> 'noul' GROUP BY 1
                HAVING NOT bool_or(list_has_any({offered}, [{known}])) ORDER BY 1 LIMIT 1""")
            for model, word in found:
                raise InputError(
                    f"In {track!r}, one question would be yes/no for some answers, and for {model!r} a choice of "
                    f"words such as {word!r}.",
                    remedy=(
                        f"If they are different questions, name this one with {Option('question')}. Otherwise name the "
                        f"word that means yes with {Option('positive', 'LABEL')}."
                    ),
                )

    def _adopt(self, track: str, question: str, labels: tuple[str, ...], reading: Reading, *, is_yes_no: bool) -> None:
        if len(labels) > 1:
            if "labels" not in reading.tables or not reading.words.yes_no:
                remedy = "Give them with the file that holds the gold, where its question is yes/no."
                raise reading.grid.error("Several positive labels turn the gold into yes and no.", remedy)
            return
        changes, (positive,) = self.changes.setdefault(track, {}), labels
        if not is_yes_no and not reading.words.yes_no:
            changes["positives"] = self._track(track).positives | {question: positive}
        elif not yes_or_no(positive):
            changes["yes_label"] = positive
            if reading.words.negative and not yes_or_no(reading.words.negative):
                changes["no_label"] = reading.words.negative

    def _check_words(self, track: str, question: str) -> None:
        own = f"track = {literal(track)} AND question = {literal(question)} AND gold NOT IN ('true', 'false')"
        query = f"SELECT lower(gold), max(import) FROM labels WHERE {own} GROUP BY 1 ORDER BY 1 LIMIT 100"
        found = dict(self.batch.fetch(query))
        saved = self._track(track)
        known = {word.lower() for word in (saved.yes_label, saved.no_label) if word} | {*unlabelled(list(found), ())}
        odd = [word for word in present(list(found)) if not yes_or_no(word) and word not in known]
        if len(odd) == 1 and saved.yes_label and not saved.no_label and not is_yes_no(odd[0]):
            self.changes.setdefault(track, {})["no_label"] = odd.pop()
        if not odd:
            return
        shares = any(re.fullmatch(r"0?[.,]\d+", word) for word in odd)
        earlier = max(found[word] for word in odd)
        ways = f"Name the positive one with {Option('positive', '>=0.5' if shares else 'LABEL')}"
        if earlier != self.batch.record.number and (shares or len(odd) > 2 or saved.yes_label):
            ways = f"Import the gold again with {Option('positive', '>=0.5' if shares else 'LABEL')}"
        raise InputError(
            f"The track {track!r} asks a yes/no question, and its gold has the labels {quoted(odd)}.",
            remedy=f"{ways}, or name those that mean no label with {Option('missing')}.",
        )

    def record(self) -> dict[str, dict[str, list[Any]]]:
        """Each changed setting with its old and new value, by track, for `restore_settings`."""
        return {
            track: {name: [getattr(self.settings.track(track), name), value] for name, value in changes.items()}
            for track, changes in self.changes.items()
        }


def restore_settings(settings: Settings, record: dict[str, dict[str, list[Any]]], *, redo: bool = False) -> None:
    """Take back what an import set, or with `redo` set it again, unless it has been changed since."""
    for track, changes in record.items():
        now, pairs = settings.track(track), {name: pair[::-1] if redo else pair for name, pair in changes.items()}
        if kept := {name: old for name, (old, new) in pairs.items() if getattr(now, name) == new != old}:
            settings.set_track(track, **kept)


def _check_positive(reading: Reading, options: ImportOptions, file: dict[str, Any]) -> None:
    """One question's scores and gold mean one class. Its files may spell that class in different ways."""
    before = ImportOptions.of(**{name: file["options"].get(name) for name in ("positive", "question", "labels")})
    if (before.question, before.labels) != (options.question, options.labels) or not options.positive:
        return
    old, new = (set(spellings(own.positives or [YES])) for own in (before, options))
    same_words = file.get("layout") == reading.grid.layout or new <= set(NO_WORDS) or old <= set(NO_WORDS)
    contradicts = (reading.words.negative or "").lower() in old
    if (
        old != new
        and (before.positive or file["rows"].get("labels"))
        and (contradicts or (before.positive and same_words))
    ):
        raise reading.grid.error(
            f"The track's positive label is {quoted(before.positives or ['yes'])}, from {file['name']}, and this "
            f"file's is {quoted(options.positives)}.",
            f"Give the same {Option('positive')}, or another {Option('track')} or {Option('question')}. To catch the "
            f"other class, choose it when you tune.",
        )
