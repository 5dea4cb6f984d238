"""A file, read and validated: one SELECT for each stored table that it has rows for."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import duckdb

from cutline.importers.decisions import read_decisions
from cutline.importers.files import Source, open_source
from cutline.importers.formats.columnar import load_parquet
from cutline.importers.formats.delimited import load_delimited
from cutline.importers.formats.json_records import load_json
from cutline.importers.grid import Grid, fold
from cutline.importers.mapping import KNOWN_NAMES, Mapping, map_columns, row_filter
from cutline.importers.options import ImportOptions
from cutline.importers.rows import Rows, unique
from cutline.importers.steps import read_steps
from cutline.importers.systemone import SystemOne
from cutline.importers.tables import Table
from cutline.importers.words import Words
from cutline.schema.engine import Connection
from cutline.schema.errors import InputError
from cutline.schema.options import Option


@dataclass(frozen=True)
class Reading:
    """Each SELECT has its table's columns, a unique key and `row`. `track` is null where the file names none.

    They stay valid for as long as the connection and the scratch folder do.
    """

    mapping: Mapping
    tables: dict[str, str]
    numbered: bool = False  # the ids are row numbers
    type: str | None = None  # of a table's answers
    words: Words = field(default_factory=Words)

    @property
    def grid(self) -> Grid:
        return self.mapping.grid


def read_file(
    connection: Connection, scratch: Path, path: Path, options: ImportOptions | None = None, *, name: str | None = None
) -> Reading:
    options = options or ImportOptions()
    grid = load_grid(connection, scratch, path, options, name=name)
    return read_mapped(map_columns(grid, options), scratch, options)


def load_grid(
    connection: Connection, scratch: Path, path: Path, options: ImportOptions, *, name: str | None = None
) -> Grid:
    """The file as text columns, whatever its format, without the rows that the options filter out."""
    source = open_source(path, scratch, name=name, encoding=options.encoding)
    mapped = [column for _, column in options.map]
    try:
        grid = _load(connection, scratch, source, options)
    except duckdb.InvalidInputException as error:
        reason = str(error).splitlines()[0].replace(str(source.path), source.name)
        remedy = "Save it again as CSV, JSON Lines or Parquet."
        raise InputError(f"Cannot read the file ({reason}).", remedy=remedy, file=source.name) from None
    grid.notices[:0] = source.notices
    if not grid.count():
        raise grid.error("The file has a header but no rows.", "Import a file with at least one row.")
    closed = ["state", "text", "questions", "answers", "picks", "gold_alt"]
    grid.open_nested(but=[name for name in closed if not any(column.startswith(f"{name}.") for column in mapped)])
    read_decisions(grid, options)
    if kept := row_filter(grid, options):
        grid = replace(grid, relation=f"(FROM {grid.relation} WHERE {kept})")
        if not grid.count():
            grid.note("no_rows", f"no row passes {Option('only')} and {Option('skip')}.")
    return grid


def _load(connection: Connection, scratch: Path, source: Source, options: ImportOptions) -> Grid:
    mapped = {fold(column) for _, column in options.map if column}
    if source.format == "parquet":
        return load_parquet(connection, scratch, source)
    if source.format == "json":
        inside = any(column.startswith(("answers", "usage")) for column in mapped)
        return load_json(connection, scratch, source, parse_answers=not inside)
    if source.format == "workbook":
        from cutline.importers.formats.workbooks import load_workbook

        return load_workbook(connection, scratch, source, expected=KNOWN_NAMES | mapped, sheet=options.sheet)
    return load_delimited(connection, scratch, source, expected=KNOWN_NAMES | mapped)


def read_mapped(mapping: Mapping, scratch: Path, options: ImportOptions, *, asked: str | None = None) -> Reading:
    """`asked` is the question's type, where it is known from elsewhere."""
    grid = mapping.grid
    if mapping.kind == "steps":
        return Reading(mapping, {"steps": unique(grid, "steps", read_steps(mapping, options))})
    rows = Rows(mapping, options, scratch)
    reader = SystemOne(rows) if mapping.kind == "systemone" else Table(rows, asked=asked)
    tables = {
        name: select if name == "cases" or rows.one_row_a_case else unique(grid, name, select)
        for name, select in reader.selects().items()
    }
    if "gold" in mapping.roles and grid.count() and not grid.count(f"{mapping.raw('gold')} IS NOT NULL"):
        grid.note("no_gold", "its gold column is empty.")
    return Reading(mapping, tables, rows.numbered, reader.type if isinstance(reader, Table) else None, reader.words)
