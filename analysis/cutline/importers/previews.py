"""How a file would be read, before anything is stored."""

import json
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cutline.importers.columns.mapping import Mapping
from cutline.importers.columns.suggesting import suggestions
from cutline.importers.grid import Grid, TableNeededError
from cutline.importers.loading import load_grid
from cutline.importers.mapping import map_columns
from cutline.importers.options import ImportOptions
from cutline.importers.reading import Reading, read_mapped
from cutline.importers.values import NULL
from cutline.schema.display import Shown
from cutline.schema.engine import connect, identifier, literal
from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.schema.results import DETAIL, Notice
from cutline.schema.tables import DEFAULT_LABELS

if TYPE_CHECKING:
    import pandas as pd

#: A preview validates this many rows. The import validates all.
CHECKED_ROWS = 50_000
SHOWN_ROWS = 6
SHOWN_COLUMNS = 40


@dataclass(frozen=True)
class Preview(Shown):
    """`problem` is why the file would be refused with these options; what could be read until then is filled in."""

    name: str
    summary: str = ""
    kind: str | None = None
    records: int = 0
    columns: tuple[str, ...] = ()
    roles: dict[str, list[str]] = field(default_factory=dict)
    suggestions: dict[str, str] = field(default_factory=dict)
    labels: tuple[str, ...] = ()  # the first distinct gold and predicted labels
    problem: str | None = None
    undecided: tuple[str, ...] = ()  # the roles that the user has to give a column, or none
    tool: str | None = None  # whose results it was recognised as
    stem: str = ""  # the default track and model
    tables: tuple[str, ...] = ()  # of a database in which one has to be chosen
    warnings: tuple[Notice, ...] = ()
    day_first: bool | None = field(default=None, metadata=DETAIL)  # in its dates, where that had to be settled
    written: "pd.DataFrame | None" = field(default=None, metadata=DETAIL)
    stored: "pd.DataFrame | None" = field(default=None, metadata=DETAIL)


def preview(path: str | Path, *, name: str | None = None, day_first: bool | None = None, **options: Any) -> Preview:
    """The options are those of `import_files`. `day_first` is how an earlier file wrote dates such as 03/04/2026."""
    given, result = ImportOptions.of(**options), Preview(name or str(path))
    with tempfile.TemporaryDirectory() as folder, connect() as connection:
        try:
            grid = load_grid(connection, Path(folder), Path(path), given, name=result.name)
            result, grid.day_first = unmapped_preview(grid, result.name), day_first
            grid.relation = f"(FROM {grid.relation} WHERE row <= {CHECKED_ROWS})"
            mapping, undecided, question = _mapped(grid, given)
            result = with_mapping(result, mapping)
            if question:
                likely = {role: column for role, column in result.suggestions.items() if role not in undecided}
                result = replace(result, undecided=undecided, suggestions=likely)
                raise question
            reading = read_mapped(mapping, Path(folder), given)
        except InputError as error:
            result = replace(result, tables=error.tables) if isinstance(error, TableNeededError) else result
            return replace(result, problem=str(error), summary="This file cannot be imported as it is mapped.")
        summary = _summary(reading, result.records)
        return replace(
            result,
            summary=summary,
            stored=_stored(reading, given.labels or DEFAULT_LABELS),
            warnings=tuple(grid.notices),
            day_first=grid.day_first,
        )


def _mapped(grid: Grid, options: ImportOptions) -> tuple[Mapping, tuple[str, ...], InputError | None]:
    """Where a guess ends in a question: the other roles, those in question, and the first question."""
    try:
        return map_columns(grid, options), (), None
    except InputError as error:
        asked = ("time", "gold", "weight", "count")
        role = next((role for role in asked if Option("map", f"{role}=") in error.options), None)
        if role is None or options.mapped(role):
            raise
        mapping, undecided, _ = _mapped(grid, replace(options, map=(*options.map, (role, ""))))
        return mapping, (role, *undecided), error


def unmapped_preview(grid: Grid, name: str) -> Preview:
    """What is known of a file before its columns have roles."""
    columns, written = tuple(grid.columns), _written(grid)
    return Preview(name, records=grid.count(), columns=columns, written=written, tool=grid.tool, stem=grid.stem)


def with_mapping(seen: Preview, mapping: Mapping) -> Preview:
    roles = {role: mapping.columns(role) for role in mapping.roles}
    return replace(seen, kind=mapping.kind, roles=roles, suggestions=suggestions(mapping), labels=_labels(mapping))


def _written(grid: Grid) -> "pd.DataFrame":
    import pandas as pd

    columns = dict(list(grid.columns.items())[:SHOWN_COLUMNS])
    if grid.answers and "answers" in columns:
        columns["answers"] = f"json_merge_patch('{{}}', to_json({grid.answers}))::VARCHAR"
    rows = grid.fetch(", ".join(f"left({sql}, 300)" for sql in columns.values()), f"ORDER BY row LIMIT {SHOWN_ROWS}")
    return pd.DataFrame(rows, columns=list(columns), dtype="string").dropna(axis="columns", how="all")


def _labels(mapping: Mapping) -> tuple[str, ...]:
    """Of a list, or of an object by question, the labels inside it."""
    texts = [text for role in ("gold", "prediction") if (text := mapping.text(role)) != NULL]
    words = [word for text in texts for word in mapping.grid.distinct(text, most=50)]
    return tuple(dict.fromkeys(label for word in words for label in _inside(word)))[:100]


def _inside(word: str) -> list[str]:
    with suppress(ValueError, RecursionError):
        if word.startswith(("[", "{")) and isinstance(value := json.loads(word), list | dict):
            items = value.values() if isinstance(value, dict) else value
            return [item if isinstance(item, str) else json.dumps(item) for item in items if item is not None]
    return [word]


def _stored(reading: Reading, labels: str) -> "pd.DataFrame":
    """The first rows as the workspace would hold them, gold beside its answer."""
    first = {table: f"(FROM ({select}) ORDER BY row LIMIT 200)" for table, select in reading.tables.items()}
    if "steps" in first:
        query = f"SELECT row, track, model, task, step, action, len(picks) AS picks, correct FROM {first['steps']}"
    elif "counts" in first:
        query = f"""SELECT row, nullif(day, '') AS day, coalesce(p, raw) AS lowest, highest, count AS requests,
            slices::VARCHAR AS slices FROM {first["counts"]}"""
    elif "answers" in first:
        gold, join = "", ""
        if "labels" in first:
            gold = "gold,"
            usual = f"SELECT label_set FROM {first['labels']} ORDER BY label_set <> {literal(labels)}, row LIMIT 1"
            label_set = (reading.grid.connection.execute(usual).fetchone() or [labels])[0]
            join = f"""LEFT JOIN {first["labels"]} l
                ON l.track IS NOT DISTINCT FROM a.track AND l.id = a.id AND l.question = a.question
                AND l.label_set = {literal(label_set)}"""
        query = f"""
            SELECT a.row, a.track, a.id, nullif(a.question, '') AS question, model, {gold} p AS {identifier("p(yes)")},
                   raw AS {identifier("raw score")},
                   coalesce(choice, options[list_position(probabilities, list_max(probabilities))]) AS prediction,
                   list_max(probabilities) AS top, error AS unscored
            FROM {first["answers"]} a {join}"""
    elif "labels" in first:
        query = f"SELECT row, track, id, nullif(question, '') AS question, label_set, gold FROM {first['labels']}"
    else:
        query = (
            f"SELECT row, track, id FROM {next(iter(first.values()), '(SELECT 0 AS row, 0 AS track, 0 AS id LIMIT 0)')}"
        )
    if timed := [role for role in ("time", "weight") if role in reading.mapping.roles and "cases" in first]:
        added = ", ".join({"time": 'c.time::VARCHAR AS "time (UTC)"', "weight": "c.weight"}[role] for role in timed)
        query = f"""SELECT q.*, {added} FROM ({query}) q
            LEFT JOIN {first["cases"]} c ON c.track IS NOT DISTINCT FROM q.track AND c.id = q.id"""
    shown = f"SELECT * EXCLUDE (row) FROM ({query}) ORDER BY row LIMIT {SHOWN_ROWS}"
    return reading.grid.connection.execute(shown).df().dropna(axis="columns", how="all")


def _summary(reading: Reading, records: int) -> str:
    answers = {"noul": "yes/no answers", "choice": "answers to a choice"}.get(reading.type or "", "answers")
    nouns = {"labels": "gold labels", "answers": answers, "counts": "counts of requests", "steps": "agent steps"}
    holds = " and ".join(noun for table, noun in nouns.items() if table in reading.tables) or "cases without gold"
    shape = "System One records" if reading.mapping.kind == "systemone" else "rows"
    shape = f"{reading.grid.tool} results" if reading.grid.tool else shape
    checked = f" The first {CHECKED_ROWS:,} are valid; the import checks the rest." if records > CHECKED_ROWS else ""
    return f"{records:,} {shape} with {holds}.{checked}"
