"""Cases from a table of texts and one question that is asked of them all. The importer says which column is which."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from cutline.importers.columns.mapping import ALIASES, Mapping
from cutline.importers.grid import Grid, TableNeededError, fold, quoted
from cutline.importers.loading import load_grid
from cutline.importers.mapping import map_columns
from cutline.importers.options import ANSWER_ROLES, ROLES, ImportOptions
from cutline.importers.previews import Preview, unmapped_preview, with_mapping
from cutline.schema.engine import connect
from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.schema.results import Notice
from cutline.scoring.cases import Cases, Record, collect
from cutline.scoring.messages import Question

#: Where the importer finds no such column. With no answers in the table, these names are not ambiguous.
_FURTHER_NAMES = {
    "state": ("input", "prompt", "message", "content", "query", "request"),
    "gold": ("label", "expected", "truth"),
}
#: Roles that become fields of the case, and those that stay under their columns' names until the cases are imported.
_FIELDS, _IMPORTED = ("id", "track", "group", "split"), ("time", "weight")
CASE_ROLES = (*_FIELDS, *_IMPORTED, "gold", "state")
_ANSWERS = (*ANSWER_ROLES, "top", "model", "variant", "ok")
#: A column with one of these names would be taken for a model's answer, or for a part of the case, on import.
_RESERVED = {fold(name) for name in (*ROLES, *ALIASES["gold"], "questions", "answers", "picks", "usage")} - {*_IMPORTED}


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
def _mapped(path: Path, name: str | None, options: ImportOptions) -> Iterator[Mapping]:
    if other := [role for role, _ in options.map if role not in CASE_ROLES]:
        raise InputError(f"Cases to score have no {other[0]}.", remedy=f"The roles are {', '.join(CASE_ROLES)}.")
    options = replace(options, map=(*options.map, *((role, "") for role in _ANSWERS)))
    with tempfile.TemporaryDirectory(prefix="cutline-") as scratch, connect() as connection:
        mapping = map_columns(load_grid(connection, Path(scratch), path, options, name=name), options)
        for role, names in _FURTHER_NAMES.items():
            found = next((column for column in map(mapping.grid.find, names) if column in mapping.unused()), None)
            if found and role not in mapping.roles and not options.mapped(role):
                mapping.roles[role] = {found: found}
        taken = {column for role in CASE_ROLES for column in mapping.columns(role)}
        if "state" not in mapping.roles and len(others := [c for c in mapping.grid.columns if c not in taken]) == 1:
            mapping.roles["state"] = {others[0]: others[0]}
        yield mapping


def preview_cases(path: Path, *, name: str | None = None, **options: Any) -> Preview:
    """The importer's preview, with only the roles that cases to score have. `options` are those of `import_files`."""
    given = ImportOptions.of(**options)
    try:
        with _mapped(path, name, given) as mapping:
            seen = with_mapping(unmapped_preview(mapping.grid, name or path.name), mapping)
    except TableNeededError as error:
        return Preview(name or path.name, problem=str(error), tables=error.tables)
    except InputError as error:
        if Option("map", "weight=") not in error.options or given.mapped("weight"):
            raise
        unweighted = options | {"map": (*given.map, ("weight", ""))}
        return replace(preview_cases(path, name=name, **unweighted), undecided=("weight",))
    return replace(seen, suggestions={role: column for role, column in seen.suggestions.items() if role in CASE_ROLES})


def cases_from_table(
    path: Path,
    questions: dict[str, Any],
    options: ImportOptions,
    *,
    name: str | None = None,
    text: Sequence[str] = (),
    limit: int | None = None,
) -> Cases:
    """Several `text` columns make a state with one field each."""
    with _mapped(path, name, options) as mapping:
        grid = mapping.grid
        texts = [_column(grid, column) for column in text] or mapping.columns("state")
        if not texts:
            raise grid.error(f"Which of {quoted(grid.columns)} holds the text?", f"Name it with {Option('text')}.")
        if len(golds := mapping.columns("gold")) > 1:
            raise grid.error(f"The right answer cannot be in each of {quoted(golds)}.", "Pick one.")
        if golds and golds[0] in texts:
            raise grid.error(f"The column {golds[0]!r} is both the text and the right answer.", "Pick another for one.")
        blank = " AND ".join(f"coalesce(regexp_matches({grid.columns[c]}, '^\\s*$'), true)" for c in texts)
        warnings = list(grid.notices)
        if skipped := grid.count(blank):
            warnings.append(Notice("no_text", f"{skipped:,} of the rows have no text, and are left out."))
        stated = [(role, "".join(mapping.columns(role))) for role in _IMPORTED if options.mapped(role)]
        stated += [("group", "")] if options.mapped("group") == [""] else []
        return collect(
            _records(mapping, questions, texts, missing=options.missing, where=f"NOT ({blank})"),
            name=grid.name,
            track=options.track,
            limit=limit,
            importing=ImportOptions(positive=options.positive, map=tuple(stated)),
            numbered="id" not in mapping.roles,
            warnings=tuple(warnings),
        )


def _column(grid: Grid, name: str) -> str:
    if (found := grid.find(name)) is None:
        raise grid.error(f"There is no column {name!r}.", f"The columns are {quoted(grid.columns)}.")
    return found


def _records(
    mapping: Mapping, questions: dict[str, Any], texts: list[str], *, missing: Sequence[str], where: str
) -> Iterator[tuple[None, Record]]:
    grid, gold = mapping.grid, next(iter(mapping.columns("gold")), None)
    fields = {role: mapping.columns(role)[0] for role in _FIELDS if role in mapping.roles}
    fields |= {c: c for c in grid.columns if c not in (*texts, gold) and fold(c) not in _RESERVED}
    fields.pop("id", None)
    case = mapping.text("id") if "id" in mapping.roles else "row::VARCHAR"
    query = f"SELECT {case}, {', '.join(grid.columns.values())} FROM {grid.relation} WHERE {where} ORDER BY row"
    cursor = grid.connection.execute(query)
    while rows := cursor.fetchmany(2048):
        for case_id, *values in rows:
            row = dict(zip(grid.columns, values, strict=True))
            record: Record = {key: row[column] for key, column in fields.items() if row[column]}
            if case_id:
                record["id"] = case_id
            record["state"] = row[texts[0]] if len(texts) == 1 else {column: row[column] or "" for column in texts}
            record["questions"] = questions
            if gold and row[gold] and row[gold].strip() not in missing:
                record["gold"] = dict.fromkeys(questions, row[gold])
            yield None, record
