"""A table or a query of a DuckDB or SQLite file. The file is opened read-only, and a query can reach nothing else."""

import json
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from cutline.importers.files import Source, scratch_file
from cutline.importers.formats.columnar import as_text, load_parquet
from cutline.importers.grid import Grid, TableNeededError, Wanted, check_width
from cutline.schema.engine import Connection, bare_literal, connect, identifier
from cutline.schema.errors import InputError
from cutline.schema.options import Option

_BATCH_ROWS = 32_768
_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
_ONE_SELECT = f"Give {Option('query')} one SELECT over the file's own tables."


def load_database(connection: Connection, scratch: Path, source: Source, wanted: Wanted) -> Grid:
    path = scratch_file(scratch, ".parquet")
    try:
        (_copy_duckdb if source.format == "duckdb" else _copy_sqlite)(source, wanted, path)
    except (duckdb.Error, sqlite3.Error, sqlite3.Warning, pa.ArrowException) as error:
        reason = str(error).splitlines()[0].replace(str(source.path.resolve()), source.name)
        remedy = _ONE_SELECT if wanted.query else "Check that the file is whole."
        if "lock" in reason.lower() or "conflict" in reason.lower():
            remedy = "Close the program that is writing to it, or import a copy."
        raise InputError(f"Cannot read the database ({reason}).", remedy=remedy, file=source.name) from None
    return load_parquet(connection, scratch, replace(source, path=path), wanted)


def _select(source: Source, wanted: Wanted, tables: dict[str, str]) -> str:
    """`tables` has the SQL for each table's name."""
    if wanted.query:
        return wanted.query
    if wanted.table in tables or (wanted.table is None and len(tables) == 1):
        return f"SELECT * FROM {tables[wanted.table or next(iter(tables))]}"
    if not tables:
        raise InputError("The database has no tables.", remedy="Import a file with at least one row.", file=source.name)
    raise TableNeededError(wanted.table, tuple(tables), file=source.name)


def _copy_duckdb(source: Source, wanted: Wanted, target: Path) -> None:
    with connect() as database:
        database.execute(f"ATTACH {bare_literal(source.path.resolve())} AS source (TYPE duckdb, READ_ONLY)")
        database.execute("USE source; SET enable_external_access = false; SET lock_configuration = true")
        listed = "SELECT table_schema, table_name FROM information_schema.tables WHERE table_catalog = 'source'"
        tables = {
            name if schema == "main" else f"{schema}.{name}": f"source.{identifier(schema)}.{identifier(name)}"
            for schema, name in database.execute(f"{listed} ORDER BY ALL").fetchall()
        }
        select = _select(source, wanted, tables)
        if [statement.type for statement in database.extract_statements(select)] != [duckdb.StatementType.SELECT]:
            raise InputError("The query is not one SELECT.", remedy=_ONE_SELECT, file=source.name)
        rows = database.sql(select)
        _check_names(rows.columns, source)
        typed = zip(map(identifier, rows.columns), map(str, rows.types), strict=True)
        texts = ", ".join(f"{as_text(name, kind)} AS {name}" for name, kind in typed)
        batches = rows.project(texts).to_arrow_reader(_BATCH_ROWS)
        with pq.ParquetWriter(target, batches.schema) as out:
            for batch in batches:
                out.write_batch(batch)


def _copy_sqlite(source: Source, wanted: Wanted, target: Path) -> None:
    """A SQLite column may hold values of several types, so each becomes text."""
    with closing(sqlite3.connect(f"{source.path.resolve().as_uri()}?mode=ro", uri=True)) as database:
        database.set_authorizer(lambda action, *_: sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY)
        listed = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
        tables = {name: identifier(name) for (name,) in database.execute(f"{listed} ORDER BY 1")}
        cursor = database.execute(_select(source, wanted, tables))
        names = [column[0] for column in cursor.description or ()]
        _check_names(names, source)
        schema = pa.schema([(name, pa.string()) for name in names])
        with pq.ParquetWriter(target, schema) as out:
            while rows := cursor.fetchmany(_BATCH_ROWS):
                columns = [pa.array(map(_cell_text, column), pa.string()) for column in zip(*rows, strict=True)]
                out.write_batch(pa.record_batch(columns, schema=schema))


def _check_names(names: list[str], source: Source) -> None:
    check_width(len(names), source.name)
    if not names:
        raise InputError("The query is not one SELECT.", remedy=_ONE_SELECT, file=source.name)
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"Two columns are named {twice!r}.", remedy="Rename one with AS.", file=source.name)


def _cell_text(cell: object) -> str | None:
    if cell is None or isinstance(cell, str):
        return cell
    return cell.hex() if isinstance(cell, bytes) else json.dumps(cell).removesuffix(".0")
