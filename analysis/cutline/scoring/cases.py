"""Cases to score, checked and copied once to System One JSON Lines so that a job never depends on the user's file."""

import json
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

from cutline.importers.columns.words import Words, unlabelled
from cutline.importers.files import Source, file_digest, open_source, stem
from cutline.importers.options import ImportOptions
from cutline.schema.engine import shared_cursor
from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.schema.results import Notice
from cutline.scoring.messages import Request, as_text

Record: TypeAlias = dict[str, Any]

#: Answers saved beside a case belong to whichever model gave them, and are no part of the case.
_ANSWER_FIELDS = ("answers", "ok", "error", "usage", "model", "variant", "ms")
_PLAIN = ImportOptions()
_FORM = (
    'Write one case a line, with "state" and "questions"; '
    f"for a table of texts, give the question with {Option('ask')}."
)


@dataclass(frozen=True)
class Cases:
    """`path` lasts as long as this object does."""

    name: str
    path: Path
    digest: str
    tracks: dict[str, int]
    questions: tuple[str, ...]
    numbered: bool  # some case had no id, and goes by its row number
    importing: ImportOptions = _PLAIN  # how the copy is imported, such as which gold label means yes
    warnings: tuple[Notice, ...] = ()
    _folder: object = field(default=None, repr=False, compare=False)
    track_named: bool = True  # by the user or by a case; otherwise it is the file's stem

    @property
    def n(self) -> int:
        return sum(self.tracks.values())

    def first(self, count: int) -> list[dict[str, str]]:
        """The first cases, as they will be stored and sent."""
        cases = list(islice(read_records(self.path), count))
        return [
            {"id": case["id"], "text": as_text(case["state"])[:300], "gold": gold, "track": case["track"]}
            for case, gold in zip(cases, self._gold([case.get("gold") for case in cases]), strict=True)
        ]

    def _gold(self, given: list[Any]) -> list[str]:
        texts = [as_text(next(iter(g.values())) if isinstance(g, dict) and len(g) == 1 else g) for g in given]
        if not (positives := self.importing.positives):
            return texts
        meaning = Words(yes_no=True, positive=positives, unlabelled=unlabelled(texts, positives))
        with shared_cursor() as cursor:
            query = f"SELECT {meaning.sql('trim(gold)')} FROM unnest(?::VARCHAR[]) given(gold)"
            return [gold or "" for (gold,) in cursor.execute(query, [texts]).fetchall()]


def read_records(path: Path) -> Iterator[Record]:
    with path.open(encoding="utf-8") as lines:
        yield from map(json.loads, lines)


def cases_from_file(
    path: Path,
    *,
    name: str | None = None,
    track: str | None = None,
    limit: int | None = None,
    encoding: str | None = None,
    importing: ImportOptions = _PLAIN,
) -> Cases:
    with tempfile.TemporaryDirectory(prefix="cutline-") as scratch:
        source = open_source(path, Path(scratch), name=name, encoding=encoding)
        if source.format != "json":
            raise InputError(
                "This is a table, so it needs a question.", remedy=f"Give one with {Option('ask')}.", file=source.name
            )
        return collect(
            _json_lines(source),
            name=source.name,
            track=track,
            limit=limit,
            importing=importing,
            warnings=source.notices,
        )


def _json_lines(source: Source) -> Iterator[tuple[int, Any]]:
    with source.path.open(encoding="utf-8") as lines:
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    yield number, json.loads(line)
            except (ValueError, RecursionError) as error:
                problem = f"This is not JSON ({getattr(error, 'msg', 'too large or too deep')})."
                raise InputError(problem, remedy=_FORM, file=source.name, line=number) from None


def collect(
    records: Iterable[tuple[int | None, Any]],
    *,
    name: str,
    track: str | None = None,
    limit: int | None = None,
    importing: ImportOptions = _PLAIN,
    numbered: bool = False,
    warnings: tuple[Notice, ...] = (),
) -> Cases:
    """From (line, case) pairs. `track` overrides the cases' own; with neither, the track is the file's stem."""
    if limit is not None and limit < 1:
        raise InputError(f"A limit of {limit} leaves no cases.", remedy="Give 1 or more.")
    folder = tempfile.TemporaryDirectory(prefix="cutline-")
    path, seen = Path(folder.name) / "cases.jsonl", set[tuple[str, str]]()
    default_track, questions, named = stem(name), dict[str, None](), bool(track)
    with path.open("wb") as out:
        for row, (line, record) in enumerate(islice(records, limit), 1):
            try:
                case = _checked(record, row=row, track=track, default_track=default_track)
                if (case["track"], case["id"]) in seen:
                    raise InputError(f"The id {case['id']!r} comes twice.", remedy="Give each case its own.")
                out.write(_line(case))
            except InputError as error:
                place = name if line else f"{name}, case {row}"
                raise InputError(error.problem, remedy=error.remedy, file=place, line=line) from None
            seen.add((case["track"], case["id"]))
            questions |= dict.fromkeys(case["questions"])
            numbered |= record.get("id") in (None, "")
            named |= record.get("track") not in (None, "")
    if not seen:
        raise InputError("There are no cases to score.", remedy=_FORM, file=name)
    tracks = dict(sorted(Counter(track for track, _ in seen).items()))
    return Cases(
        Path(name).name, path, file_digest(path), tracks, tuple(questions), numbered, importing, warnings, folder, named
    )


def checked_request(state: Any, questions: Any) -> Request:
    if not isinstance(state, str | dict | list) or not (state.strip() if isinstance(state, str) else state):
        raise InputError("The case has no text to score.", remedy=_FORM)
    if not isinstance(questions, dict) or not questions or "" in questions:
        raise InputError("The case has no named questions.", remedy=_FORM)
    request = Request(state, questions)
    request.typed()
    return request


def _checked(record: Any, *, row: int, track: str | None, default_track: str) -> Record:
    if not isinstance(record, Mapping):
        raise InputError("This is not a case.", remedy=_FORM)
    checked_request(record.get("state"), record.get("questions"))
    names = {"id": record.get("id"), "track": track or record.get("track")}
    for role, default in (("id", row), ("track", default_track)):
        if not isinstance(names[role], str | int | float | None):
            raise InputError(f"The case's {role} is not text.", remedy="Give a word or a number.")
        names[role] = ("" if names[role] is None else str(names[role]).strip()) or str(default)
    return names | {key: value for key, value in record.items() if key not in (*names, *_ANSWER_FIELDS)}


def _line(case: Record) -> bytes:
    try:
        return json.dumps(case, ensure_ascii=False, allow_nan=False).encode() + b"\n"
    except (ValueError, TypeError) as error:
        raise InputError(f"The case is not strict JSON ({error}).", remedy="Use text, numbers and null.") from None
