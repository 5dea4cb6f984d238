"""From a path to a grid of text, by whichever format the file's bytes show."""

import hashlib
from dataclasses import replace
from pathlib import Path

import duckdb

from cutline.importers.columns.mapping import KNOWN_NAMES
from cutline.importers.columns.stated import row_filter
from cutline.importers.files import Source, open_source
from cutline.importers.formats.columnar import load_parquet
from cutline.importers.formats.decisions import read_decisions
from cutline.importers.formats.delimited import load_delimited
from cutline.importers.formats.json_records import load_eval_log, load_json
from cutline.importers.formats.named_scores import read_named_scores
from cutline.importers.formats.partitioned import load_partitioned
from cutline.importers.formats.promptfoo import recognise_table
from cutline.importers.formats.score_rows import read_score_rows
from cutline.importers.grid import Grid, Wanted, fold
from cutline.importers.options import ImportOptions
from cutline.importers.sources.addresses import POSTGRES
from cutline.schema.engine import Connection
from cutline.schema.errors import InputError
from cutline.schema.options import Option

#: Fields whose insides are no columns, unless an option names one.
_CLOSED = ("state", "text", "questions", "answers", "picks", "gold_alt")


def load_grid(
    connection: Connection, scratch: Path, path: Path, options: ImportOptions, *, name: str | None = None
) -> Grid:
    """The file as text columns, whatever its format, without the rows that the options filter out."""
    named = (*(column for _, column in options.map if column), *(field for field, _ in (*options.only, *options.skip)))
    inside = any(fold(column).startswith(("answers", "usage")) for column in named)
    expected = frozenset(KNOWN_NAMES | set(map(fold, named)))
    parse_answers, roles = not inside and not path.is_dir(), frozenset(role for role, column in options.map if column)
    wanted = Wanted(
        named, expected, options.sheet, options.table, options.query, parse_answers, roles, options.positives
    )

    def load(file: Path, title: str | None) -> Grid:
        return _load(connection, scratch, open_source(file, scratch, name=title, encoding=options.encoding), wanted)

    grid = load_partitioned(connection, scratch, path, name or str(path), load) if path.is_dir() else load(path, name)
    if not grid.count():
        raise grid.error("The file has a header but no rows.", "Import a file with at least one row.")
    own = sorted(fold(title) for title in grid.columns if title not in {*grid.hidden, *grid.preset.values()})
    grid.titles = tuple(own)
    grid.layout = hashlib.sha256(repr([grid.tool, own]).encode()).hexdigest()[:16]
    read_named_scores(grid, options)
    closed = [*_CLOSED, *(column for role, column in grid.preset.items() if role != "metrics")]
    grid.open_nested(but=[title for title in closed if not any(column.startswith(f"{title}.") for column in named)])
    read_decisions(grid, options)
    for column in named:
        grid.open_path(column)
    if kept := row_filter(grid, options):
        grid = replace(grid, relation=f"(FROM {grid.relation} WHERE {kept})")
        if not grid.count():
            grid.note("no_rows", f"no row passes {Option('only')} and {Option('skip')}.")
    read_score_rows(grid, options)
    return grid


def needs_reloading(grid: Grid, loaded_with: ImportOptions, options: ImportOptions) -> bool:
    """Whether other options would give other rows or columns."""
    added = [column for role, column in options.map if column and (role, column) not in loaded_with.map]
    filtered = (options.only, options.skip) != (loaded_with.only, loaded_with.skip)
    rewritten = grid.tool or grid.preset or grid.answers
    same = replace(options, track=None) == replace(loaded_with, track=None)
    return filtered or bool(rewritten and not same) or not all("*" in name or grid.find(name) for name in added)


def _load(connection: Connection, scratch: Path, source: Source, wanted: Wanted) -> Grid:
    is_database = source.format in ("duckdb", "sqlite") or source.name.startswith(POSTGRES)
    if (wanted.table or wanted.query) and not is_database:
        remedy = f"Leave out {Option('table' if wanted.table else 'query')}."
        raise InputError("This is not a DuckDB or SQLite file.", remedy=remedy, file=source.name)
    try:
        grid = _by_format(connection, scratch, source, wanted)
    except duckdb.InvalidInputException as error:
        reason = str(error).splitlines()[0].replace(str(source.path), source.name)
        remedy = "Save it again as CSV, JSON Lines or Parquet."
        raise InputError(f"Cannot read the file ({reason}).", remedy=remedy, file=source.name) from None
    grid.notices[:0] = source.notices
    grid.stem = wanted.table or grid.stem
    recognise_table(grid)
    return grid


def _by_format(connection: Connection, scratch: Path, source: Source, wanted: Wanted) -> Grid:
    """The readers that need a further library are imported only when they are used."""
    match source.format:
        case "parquet":
            return load_parquet(connection, scratch, source, wanted)
        case "json":
            return load_json(connection, scratch, source, wanted)
        case "inspect":
            return load_eval_log(connection, scratch, source, wanted)
        case "workbook":
            from cutline.importers.formats.workbooks import load_workbook

            return load_workbook(connection, scratch, source, wanted)
        case "numpy":
            from cutline.importers.formats.arrays import load_arrays

            return load_arrays(connection, scratch, source, wanted)
        case "duckdb" | "sqlite":
            from cutline.importers.formats.databases import load_database

            return load_database(connection, scratch, source, wanted)
    return load_delimited(connection, scratch, source, wanted)
