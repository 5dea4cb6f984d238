"""JSON Lines, JSON arrays, and objects that wrap their rows, staged by DuckDB."""

import json
from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import duckdb

from cutline.importers import limits
from cutline.importers.cells import WIDE, Packing
from cutline.importers.files import Source, scratch_file
from cutline.importers.formats.inspect_logs import Inspect, eval_samples
from cutline.importers.formats.json_text import (
    array_error,
    array_records,
    as_lines,
    first_records,
    layout_of,
    line_records,
    numbered_lines,
    tidied,
    too_deep_error,
)
from cutline.importers.formats.tool import Tool
from cutline.importers.formats.tools import Records, rewrite, tool_of
from cutline.importers.grid import Grid, Wanted, check_width, fold, pointer, stage
from cutline.schema.engine import Connection, literal, path_literal
from cutline.schema.errors import InputError

#: Leaves are read as text and cast later, so that a bad value can be quoted.
ANSWERS_SHAPE = (
    "MAP(VARCHAR, STRUCT(type VARCHAR, noul VARCHAR, probability VARCHAR, choice VARCHAR, score VARCHAR, "
    "confidence VARCHAR, "
    "probabilities VARCHAR, error VARCHAR))"
)
_USAGE = ("input_tokens", "output_tokens", "prompt_tokens", "completion_tokens", "cost")
_CACHED = "prompt_tokens_details.cached_tokens"
_CLOSERS = literal(rf"(?:[\]}}]\s*){{{limits.NESTING}}}")
_TOO_DEEP = (
    f"CASE WHEN strlen(json) > {2 * limits.NESTING} THEN CASE WHEN regexp_matches(json, {_CLOSERS}) THEN "
    rf"""regexp_matches(regexp_replace(json, '"(?:[^"\\]|\\.)*"', '0', 'g'), {_CLOSERS}) END END"""
)


def load_json(connection: Connection, scratch: Path, source: Source, wanted: Wanted) -> Grid:
    layout, wrapper, lines = layout_of(source), None, source
    if layout == "document":
        lines, wrapper = as_lines(source, scratch)
    if tool := tool_of(first_records(lines, is_array=layout == "array")):
        records = partial(enumerate, array_records(source), 1) if layout == "array" else partial(line_records, lines)
        return _load_tool(connection, scratch, source, wanted, tool, records, "line" if layout == "lines" else "record")
    try:
        grid = _staged(connection, scratch, lines, wanted, is_array=layout == "array")
    except (duckdb.InvalidInputException, _NotRecords):
        tidy = tidied(source, scratch) if layout == "lines" else None
        if tidy is None:
            raise array_error(source) from None
        return load_json(connection, scratch, tidy, wanted)
    if layout == "lines":
        grid.unit, grid.locate = "line", lambda row: next(islice(numbered_lines(source), row - 1, None))[0]
    else:
        grid.unit = "record"
    if wrapper:
        grid.note("wrapped", f"read the rows under {wrapper!r}; the keys beside it were left out.")
    return grid


def load_eval_log(connection: Connection, scratch: Path, source: Source, wanted: Wanted) -> Grid:
    return _load_tool(
        connection, scratch, source, wanted, Inspect, lambda: enumerate(eval_samples(source), 1), "sample"
    )


def _load_tool(
    connection: Connection,
    scratch: Path,
    source: Source,
    wanted: Wanted,
    tool: type[Tool],
    records: Records,
    unit: str,
) -> Grid:
    rows = replace(source, path=scratch_file(scratch))
    rewritten = rewrite(tool(wanted), records, rows.path, name=source.name, unit=unit)
    try:
        grid = _staged(connection, scratch, rows, wanted, is_array=False)
    except duckdb.InvalidInputException:
        raise array_error(rows) from None
    grid.unit = unit
    rewritten.apply(grid)
    return grid


class _NotRecords(Exception):
    """Some value is not an object."""


def _keys(connection: Connection, records: str, name: str) -> tuple[list[str], bool]:
    """Every key of every record, even one first seen on the last line; and whether any speaks of cached tokens."""
    layouts = f"""
        SELECT json_keys(json)[:{limits.COLUMNS + 1}] AS keys, starts_with(json, '{{') AS is_object,
               {_TOO_DEEP} AS too_deep, contains(json, 'cached_tokens"') AS cached
        FROM {records} GROUP BY ALL"""
    found = connection.execute(f"""
        SELECT key, bool_and(is_object), bool_or(too_deep), bool_or(repeats), min(place), bool_or(cached)
        FROM (SELECT unnest(keys || [NULL]) AS key, unnest(range(len(keys) + 1)) AS place, is_object, too_deep, repeats,
                     cached
              FROM (SELECT *, len(keys) > list_unique(keys) AS repeats FROM ({layouts})))
        GROUP BY key ORDER BY 5, 1 LIMIT {limits.COLUMNS + 2}""").fetchall()
    if any(too_deep for _, _, too_deep, *_ in found):
        raise too_deep_error(name)
    if any(not is_object or repeats for _, is_object, _, repeats, *_ in found):
        raise _NotRecords
    keys = [key for key, *_ in found if key]
    check_width(len(keys), name)
    if not keys:
        raise InputError("The file has no rows.", remedy="Import a file with at least one record.", file=name)
    return keys, any(cached for *_, cached in found)


def _staged(connection: Connection, scratch: Path, source: Source, wanted: Wanted, *, is_array: bool) -> Grid:
    records = (
        f"read_json_objects({path_literal(source.path)}, format = '{'array' if is_array else 'newline_delimited'}', "
        f"maximum_object_size = {limits.LINE_BYTES}, compression = 'uncompressed', hive_partitioning = false)"
    )
    keys, any_cached = _keys(connection, records, source.name)
    # One parse serves all keys, except those that DuckDB's case-blind structs cannot tell apart.
    spellings = Counter(key.lower() for key in keys)
    shape = {key: "VARCHAR" for key in keys if spellings[key.lower()] == 1 and "\0" not in key}
    cells = {key: f"json_extract_string(json, {pointer(key)})" for key in keys}
    cells |= {key: f"struct_extract(record, {literal(key)})" for key in shape}
    extra = ""
    if wanted.parse_answers and "answers" in shape:
        shape["answers"], extra = ANSWERS_SHAPE, ", record.answers AS answers"
        cells["answers"] = "CASE WHEN record.answers IS NULL THEN json_extract_string(json, '/answers') END"
        if "usage" in shape:
            counts = (*_USAGE, _CACHED) if any_cached else _USAGE
            details = ", prompt_tokens_details STRUCT(cached_tokens VARCHAR)" * any_cached
            shape["usage"] = f"STRUCT({', '.join(f'{count} VARCHAR' for count in _USAGE)}{details})"
            keys = [key for key in keys if key != "usage"] + [f"usage.{count}" for count in counts]
            cells |= {f"usage.{count}": f"record.usage.{count}" for count in counts}
    record = f", from_json(json, {literal(json.dumps(shape))}) AS record" if shape else ""
    packing, texts = Packing(len(keys), wanted.places(keys)), [cells[key] for key in keys]
    rows = f"(SELECT json{record} FROM {records})"
    if len(keys) > WIDE and not extra:  # each use of a struct is planned with all its fields, so a map serves better
        rows = f"(SELECT json, from_json(json, '\"MAP(VARCHAR, VARCHAR)\"') AS record FROM {records})"
        texts = [f"record[{literal(key)}]" for key in keys]
    relation = stage(connection, scratch, f"SELECT {packing.select(texts)}{extra} FROM {rows}", width=len(keys))
    grid = Grid(connection, source.name, relation, {}, answers="answers" if extra else None)
    for key, cell in zip(keys, packing.cells, strict=True):
        # Rows that spell one key in different ways ("id", "ID") share a column.
        twin = next((other for other in grid.columns if fold(other) == fold(key)), None) if len(keys) < 500 else None
        if twin and not grid.count(f"{grid.columns[twin]} IS NOT NULL AND {cell} IS NOT NULL"):
            grid.columns[twin] = f"coalesce({grid.columns[twin]}, {cell})"
        else:
            grid.columns[key] = cell
    return grid
