"""Cases from a table of texts and one question that is asked of them all."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from cutline.importers.grid import Grid, fold, quoted
from cutline.importers.loading import load_grid
from cutline.importers.options import ROLES, ImportOptions
from cutline.importers.values import is_yes_no
from cutline.schema.engine import connect
from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.schema.results import Notice
from cutline.scoring.cases import Cases, Record, collect
from cutline.scoring.messages import Question

_TEXT_NAMES = ("state", "text", "input", "prompt", "message", "content", "query", "request")
_GOLD_NAMES = ("gold", "label", "expected", "truth")
_COLUMNS_SURVEYED, _MOST_LABELS = 60, 50
_KEPT_ROLES = ("id", "track", "group", "split")
#: A column with one of these names would be taken for a model's answer, or for a part of the case, on import.
_RESERVED = {fold(name) for name in (*ROLES, "questions", "answers", "expect", "picks", "usage")}


def typed_question(instructions: str, *, options: Sequence[str] = (), levels: Sequence[str] = ()) -> dict[str, Any]:
    """Yes/no, unless it has `options` (each `name` or `name=description`) or ordered `levels`."""
    if not instructions.strip():
        raise InputError("The question is empty.", remedy="Write what the model should decide about each text.")
    if options and levels:
        raise InputError("A question has options or levels, not both.", remedy="Leave one of them out.")
    question: dict[str, Any] = {"type": "noul", "instructions": instructions.strip()}
    if levels:
        question |= {"type": "score", "criteria": [level.strip() for level in levels]}
    if options:
        parts = [option.partition("=") for option in options]
        criteria = {name.strip(): description.strip() or None for name, _, description in parts}
        if len(criteria) < len(options) or "" in criteria:
            raise InputError("Two options have the same name, or one has none.", remedy="Give each its own.")
        question |= {"type": "choice", "criteria": criteria}
    Question.read("typed here", question)
    return question


@contextmanager
def open_table(path: Path, *, name: str | None = None) -> Iterator[Grid]:
    with tempfile.TemporaryDirectory(prefix="cutline-") as scratch, connect() as connection:
        yield load_grid(connection, Path(scratch), path, ImportOptions(), name=name)


def guess_columns(grid: Grid) -> tuple[str | None, str | None]:
    """The columns that seem to hold the text and the right answer."""
    text, gold = (next(filter(None, map(grid.find, names)), None) for names in (_TEXT_NAMES, _GOLD_NAMES))
    others = [column for column in grid.columns if column != gold and fold(column) not in _KEPT_ROLES]
    return text or (others[0] if len(others) == 1 else None), gold


@dataclass(frozen=True)
class Layout:
    """What a file seems to hold. `words` has, for each column of few labels that are not yes and no, those labels."""

    has_questions: bool
    columns: tuple[str, ...] = ()
    text: str | None = None
    gold: str | None = None
    words: dict[str, list[str]] = field(default_factory=dict)
    first_rows: dict[str, list[str | None]] = field(default_factory=dict)


def survey(path: Path, *, name: str | None = None) -> Layout:
    with open_table(path, name=name) as grid:
        if "questions" in grid.columns:
            return Layout(has_questions=True)
        columns = dict(islice(grid.columns.items(), _COLUMNS_SURVEYED))
        labels = {
            column: grid.distinct(f"nullif(trim({sql}), '')", most=_MOST_LABELS + 1) for column, sql in columns.items()
        }
        words = {
            c: found for c, found in labels.items() if len(found) <= _MOST_LABELS and not all(map(is_yes_no, found))
        }
        rows = grid.fetch(", ".join(columns.values()), "ORDER BY row LIMIT 5")
        first_rows = {column: [row[index] for row in rows] for index, column in enumerate(columns)}
        return Layout(False, tuple(grid.columns), *guess_columns(grid), words, first_rows)


def cases_from_table(
    path: Path,
    questions: dict[str, Any],
    *,
    name: str | None = None,
    text: Sequence[str] = (),
    gold: str | None = None,
    positive: str | None = None,
    track: str | None = None,
    limit: int | None = None,
) -> Cases:
    """Several `text` columns make a state with one field each. An empty `gold` means that there is no such column."""
    with open_table(path, name=name) as grid:
        guessed_text, guessed_gold = guess_columns(grid)
        texts = [_column(grid, column) for column in text or filter(None, [guessed_text])]
        if not texts:
            raise grid.error(f"Which of {quoted(grid.columns)} holds the text?", f"Name it with {Option('text')}.")
        gold = guessed_gold if gold is None else gold and _column(grid, gold)
        if gold in texts:
            raise grid.error(f"The column {gold!r} is both the text and the right answer.", "Pick another for one.")
        blank = " AND ".join(f"coalesce(regexp_matches({grid.columns[c]}, '^\\s*$'), true)" for c in texts)
        warnings = list(grid.notices)
        if skipped := grid.count(blank):
            warnings.append(Notice("no_text", f"{skipped:,} of the rows have no text, and are left out."))
        records = _records(grid, questions, texts, gold or None, where=f"NOT ({blank})")
        numbered = grid.find("id") is None
        return collect(
            records,
            name=grid.name,
            track=track,
            limit=limit,
            positive=positive,
            numbered=numbered,
            warnings=tuple(warnings),
        )


def _column(grid: Grid, name: str) -> str:
    if (found := grid.find(name)) is None:
        raise grid.error(f"There is no column {name!r}.", f"The columns are {quoted(grid.columns)}.")
    return found


def _records(
    grid: Grid, questions: dict[str, Any], texts: list[str], gold: str | None, *, where: str
) -> Iterator[tuple[None, Record]]:
    fields = {role: column for role in _KEPT_ROLES if (column := grid.find(role))}
    fields |= {c: c for c in grid.columns if c not in (*texts, gold) and fold(c) not in _RESERVED}
    query = f"SELECT row, {', '.join(grid.columns.values())} FROM {grid.relation} WHERE {where} ORDER BY row"
    cursor = grid.connection.execute(query)
    while rows := cursor.fetchmany(2048):
        for number, *values in rows:
            row = dict(zip(grid.columns, values, strict=True))
            record: Record = {key: row[column] for key, column in fields.items() if row[column]}
            if "id" not in fields:
                record["id"] = str(number)
            record["state"] = row[texts[0]] if len(texts) == 1 else {column: row[column] or "" for column in texts}
            record["questions"] = questions
            if gold and row[gold]:
                record["gold"] = dict.fromkeys(questions, row[gold])
            yield None, record
