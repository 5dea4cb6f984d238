"""JSON Lines, JSON arrays, and objects that wrap their rows."""

import filecmp
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb

from cutline.importers import limits
from cutline.importers.cells import WIDE, Packing
from cutline.importers.files import Source, scratch_file
from cutline.importers.formats.inspect_logs import Inspect, eval_samples
from cutline.importers.formats.tool import Tool
from cutline.importers.formats.tools import PEEKED, Records, rewrite, tool_of, unwrapped
from cutline.importers.grid import Grid, Wanted, check_width, fold, pointer, quoted, stage
from cutline.schema.engine import Connection, literal, path_literal
from cutline.schema.errors import InputError

#: Leaves are read as text and cast later, so that a bad value can be quoted.
ANSWERS_SHAPE = (
    "MAP(VARCHAR, STRUCT(type VARCHAR, noul VARCHAR, probability VARCHAR, choice VARCHAR, score VARCHAR, "
    "confidence VARCHAR, "
    "probabilities VARCHAR, error VARCHAR))"
)
_USAGE = ("input_tokens", "output_tokens", "prompt_tokens", "completion_tokens", "cost")
_USAGE_SHAPE = f"STRUCT({', '.join(f'{count} VARCHAR' for count in _USAGE)})"
_CLOSERS = literal(rf"(?:[\]}}]\s*){{{limits.NESTING}}}")
_TOO_DEEP = (
    f"CASE WHEN strlen(json) > {2 * limits.NESTING} THEN CASE WHEN regexp_matches(json, {_CLOSERS}) THEN "
    rf"""regexp_matches(regexp_replace(json, '"(?:[^"\\]|\\.)*"', '0', 'g'), {_CLOSERS}) END END"""
)
_NOT_DATA = ("```", "//", "#")
_RECORD_START = re.compile(r"[{[]")
_RECORD_KEYS = {"answers", "picks", "questions", "id", "caseid"}


def load_json(connection: Connection, scratch: Path, source: Source, wanted: Wanted) -> Grid:
    layout, wrapper, lines = _layout(source), None, source
    if layout == "document":
        lines, wrapper = _unwrapped(source, scratch)
    if tool := tool_of(_first_records(lines, is_array=layout == "array")):
        records = partial(enumerate, _array(source), 1) if layout == "array" else partial(_records, lines)
        return _load_tool(connection, scratch, source, wanted, tool, records, "line" if layout == "lines" else "record")
    try:
        grid = _staged(connection, scratch, lines, wanted, is_array=layout == "array")
    except (duckdb.InvalidInputException, _NotRecords):
        tidy = _tidied(source, scratch) if layout == "lines" else None
        if tidy is None:
            raise _array_error(source) from None
        return load_json(connection, scratch, tidy, wanted)
    if layout == "lines":
        grid.unit, grid.locate = "line", lambda row: next(islice(_lines(source), row - 1, None))[0]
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
        raise _array_error(rows) from None
    grid.unit = unit
    rewritten.apply(grid)
    return grid


def _first_records(source: Source, *, is_array: bool) -> list[Any]:
    """As many as are well formed. The full reading says what is wrong with the others."""
    with source.path.open(encoding="utf-8") as stream:
        text = stream.read(limits.MIB) + ("" if is_array else stream.readline(limits.LINE_BYTES))
    found: list[Any] = []
    end = text.find("[") + 1 if is_array else 0
    with suppress(ValueError, RecursionError):
        while len(found) < PEEKED and (following := _RECORD_START.search(text, end)):
            record, end = json.JSONDecoder().raw_decode(text, following.start())
            found.append(record)
    return found


def _records(source: Source) -> Iterator[tuple[int, Any]]:
    for number, line in _lines(source):
        if text := _framed(line):
            record, end = _decode(text, source.name, number)
            if end < len(text):
                raise _followed(source.name, number)
            yield number, record


def _array(source: Source) -> list[Any]:
    return [
        record for document in _documents(source) for record in (document if isinstance(document, list) else [document])
    ]


def _framed(line: str) -> str:
    """A line's record without what some writers put round it; empty for a comment."""
    text = line.strip().strip("\ufeff\x1e").removesuffix(",")
    return "" if text.startswith(_NOT_DATA) else text


def _followed(name: str, line: int | None) -> InputError:
    return InputError("Something follows the record.", remedy="Write one record per line.", file=name, line=line)


class _NotRecords(Exception):
    """Some value is not an object."""


def _keys(connection: Connection, records: str, name: str) -> list[str]:
    """Every key of every record: one first seen on the last line counts too."""
    layouts = f"""
        SELECT json_keys(json)[:{limits.COLUMNS + 1}] AS keys, starts_with(json, '{{') AS is_object,
               {_TOO_DEEP} AS too_deep
        FROM {records} GROUP BY ALL"""
    found = connection.execute(f"""
        SELECT key, bool_and(is_object), bool_or(too_deep), bool_or(repeats), min(place)
        FROM (SELECT unnest(keys || [NULL]) AS key, unnest(range(len(keys) + 1)) AS place, is_object, too_deep, repeats
              FROM (SELECT *, len(keys) > list_unique(keys) AS repeats FROM ({layouts})))
        GROUP BY key ORDER BY 5, 1 LIMIT {limits.COLUMNS + 2}""").fetchall()
    if any(too_deep for _, _, too_deep, _, _ in found):
        raise _too_deep(name)
    if any(not is_object or repeats for _, is_object, _, repeats, _ in found):
        raise _NotRecords
    keys = [key for key, *_ in found if key]
    check_width(len(keys), name)
    if not keys:
        raise InputError("The file has no rows.", remedy="Import a file with at least one record.", file=name)
    return keys


def _staged(connection: Connection, scratch: Path, source: Source, wanted: Wanted, *, is_array: bool) -> Grid:
    records = (
        f"read_json_objects({path_literal(source.path)}, format = '{'array' if is_array else 'newline_delimited'}', "
        f"maximum_object_size = {limits.LINE_BYTES}, compression = 'uncompressed', hive_partitioning = false)"
    )
    keys = _keys(connection, records, source.name)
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
            shape["usage"] = _USAGE_SHAPE
            keys = [key for key in keys if key != "usage"] + [f"usage.{count}" for count in _USAGE]
            cells |= {f"usage.{count}": f"record.usage.{count}" for count in _USAGE}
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


def _layout(source: Source) -> str:
    """An `array` of records, `lines` of them, or a `document` that has to be read whole."""
    with source.path.open(encoding="utf-8") as stream:
        lines = list(islice((line for line in iter(lambda: stream.readline(limits.LINE_BYTES), "") if line.strip()), 2))
    first = lines[0].strip()
    if first.startswith(_NOT_DATA):
        return "lines"
    if first.startswith("["):
        return "lines" if len(lines) > 1 and first.endswith("]") and lines[1].startswith("[") else "array"
    is_open = first.startswith("{") and not first.rstrip(",").endswith("}")
    if len(lines) == 1 or (is_open and (first.endswith("[") or lines[1][0] != "{")):
        return "document"
    return "lines" if len(lines[0]) < limits.LINE_BYTES else "document"


def _lines(source: Source) -> Iterator[tuple[int, str]]:
    with source.path.open(encoding="utf-8") as stream:
        for number, line in enumerate(iter(lambda: stream.readline(limits.LINE_BYTES + 1), ""), 1):
            if len(line) > limits.LINE_BYTES or len(line.encode()) > limits.LINE_BYTES:
                problem = f"The line is longer than {limits.size_text(limits.LINE_BYTES)}."
                raise InputError(problem, remedy="Write one record per line.", file=source.name, line=number)
            if line.strip():
                yield number, line


def _tidied(source: Source, scratch: Path) -> Source | None:
    """Name the broken line; or, if only its framing is off, fix that and keep every line where it is."""
    path, written = scratch_file(scratch), 0
    with path.open("w", encoding="utf-8", newline="") as out:
        for number, line in _lines(source):
            if text := _framed(line):
                _check_record(_decode(text, source.name, number)[0], source.name, number, whole=text)
                out.write("\n" * (number - written - 1) + text + "\n")
                written = number
    return None if filecmp.cmp(path, source.path, shallow=False) else replace(source, path=path)


def _check_record(value: object, name: str, line: int | None, *, whole: str = "") -> None:
    if not isinstance(value, dict):
        problem = f"Expected a JSON object, not {quoted([json.dumps(value)])}."
        raise InputError(problem, remedy='Write each row as {"id": ..., ...}.', file=name, line=line)
    if whole and _decode(whole, name, line or 1)[1] < len(whole):
        raise _followed(name, line)


def _decode(text: str, name: str, line: int, start: int = 0) -> tuple[Any, int]:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(record := dict(pairs)) < len(pairs):
            key = Counter(key for key, _ in pairs).most_common(1)[0][0]
            at = line if "\n" not in text else None
            raise InputError(f"The key {key!r} appears twice in one object.", remedy="Keep one.", file=name, line=at)
        return record

    try:
        value, end = json.JSONDecoder(object_pairs_hook=without_repeats).raw_decode(text, start)
        if "\\ud" in text[start:end].lower():
            json.dumps(value, ensure_ascii=False).encode()
    except RecursionError:
        raise _too_deep(name) from None
    except json.JSONDecodeError as error:
        near = text[max(0, error.pos - 30) : error.pos + 20]
        raise InputError(
            f"This is not valid JSON ({error.msg.lower()}, near {near!r}).",
            remedy="Fix or remove the line.",
            file=name,
            line=line + error.lineno - 1,
        ) from None
    except ValueError as error:  # half a surrogate pair, or a number of thousands of digits
        raise InputError(f"Cannot read a value ({error}).", remedy="Fix the line.", file=name, line=line) from None
    return value, end


def _too_deep(name: str) -> InputError:
    return InputError(f"A record is nested more than {limits.NESTING} deep.", remedy="Flatten it.", file=name)


def _documents(source: Source) -> list[Any]:
    if source.path.stat().st_size > limits.WHOLE_BYTES:
        raise InputError(
            f"This JSON has to be read whole, and the limit for that is {limits.size_text(limits.WHOLE_BYTES)}.",
            remedy="Save it as JSON Lines, one record per line.",
            file=source.name,
        )
    text, values, end = source.path.read_text(encoding="utf-8"), [], 0
    while following := re.compile(r"[^\s,]").search(text, end):
        value, end = _decode(text, source.name, 1, following.start())
        values.append(value)
    return values


def _array_error(source: Source) -> InputError:
    for value in _array(source) if source.path.stat().st_size <= limits.WHOLE_BYTES else ():
        _check_record(value, source.name, None)
    return InputError(
        f"Cannot read this as one list of records, each under {limits.size_text(limits.LINE_BYTES)}.",
        remedy="Mend any record that is broken or longer, and save them in one list or one to a line.",
        file=source.name,
    )


def _unwrapped(source: Source, scratch: Path) -> tuple[Source, str | None]:
    records, wrapper = _documents(source), None
    for record in records:
        _check_record(record, source.name, None)
    if len(records) == 1:
        records, wrapper = _rows_of(records[0], source.name)
    path = scratch_file(scratch)
    with path.open("w", encoding="utf-8") as out:
        out.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    return replace(source, path=path), wrapper


def _rows_of(document: dict[str, Any], name: str) -> tuple[list[Any], str | None]:
    """The rows of `{"results": [...]}`, of a frame saved by columns or as `split`, or of a lone record."""
    if (records := unwrapped(document, name)) is not None:
        return records, None
    if tool_of([document]):
        return [document], None
    values = list(document.values())
    if values and all(isinstance(value, dict) and value and all(map(str.isdigit, value)) for value in values):
        index = dict.fromkeys(key for value in values for key in value)
        return [{title: column.get(key) for title, column in document.items()} for key in index], None
    if {"columns", "data"} <= document.keys() <= {"columns", "data", "index"} and all(
        isinstance(v, list) for v in values
    ):
        rows, titles = document["data"], [str(title) for title in document["columns"]]
        if all(isinstance(row, list) and len(row) == len(titles) for row in rows):
            return [dict(zip(titles, row, strict=True)) for row in rows], None
    lists = [key for key, value in document.items() if isinstance(value, list) and value and isinstance(value[0], dict)]
    if values and not lists and all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)], None
    if not lists or _RECORD_KEYS & {fold(key) for key in document if key not in lists} or "picks" in lists:
        return [document], None
    if len(lists) > 1:
        raise InputError(
            f"The rows could be under any of {quoted(lists)}.", remedy="Save one list by itself.", file=name
        )
    return document[lists[0]], lists[0]
