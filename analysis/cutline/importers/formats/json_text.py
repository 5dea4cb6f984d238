"""JSON as Python reads it: how a file is laid out, the rows that a document wraps, and where a bad record stands."""

import filecmp
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from cutline.importers import limits
from cutline.importers.files import Source, scratch_file
from cutline.importers.formats.tools import PEEKED, tool_of, unwrapped
from cutline.importers.grid import fold, quoted
from cutline.schema.errors import InputError

_NOT_DATA = ("```", "//", "#")
_RECORD_START = re.compile(r"[{[]")
_RECORD_KEYS = {"answers", "picks", "questions", "id", "caseid"}


def first_records(source: Source, *, is_array: bool) -> list[Any]:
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


def line_records(source: Source) -> Iterator[tuple[int, Any]]:
    for number, line in numbered_lines(source):
        if text := _framed(line):
            record, end = _decode(text, source.name, number)
            if end < len(text):
                raise _followed(source.name, number)
            yield number, record


def array_records(source: Source) -> list[Any]:
    return [
        record for document in _documents(source) for record in (document if isinstance(document, list) else [document])
    ]


def _framed(line: str) -> str:
    """A line's record without what some writers put round it; empty for a comment."""
    text = line.strip().strip("\ufeff\x1e").removesuffix(",")
    return "" if text.startswith(_NOT_DATA) else text


def _followed(name: str, line: int | None) -> InputError:
    return InputError("Something follows the record.", remedy="Write one record per line.", file=name, line=line)


def layout_of(source: Source) -> str:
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


def numbered_lines(source: Source) -> Iterator[tuple[int, str]]:
    with source.path.open(encoding="utf-8") as stream:
        for number, line in enumerate(iter(lambda: stream.readline(limits.LINE_BYTES + 1), ""), 1):
            if len(line) > limits.LINE_BYTES or len(line.encode()) > limits.LINE_BYTES:
                problem = f"The line is longer than {limits.size_text(limits.LINE_BYTES)}."
                raise InputError(problem, remedy="Write one record per line.", file=source.name, line=number)
            if line.strip():
                yield number, line


def tidied(source: Source, scratch: Path) -> Source | None:
    """Name the broken line; or, if only its framing is off, fix that and keep every line where it is."""
    path, written = scratch_file(scratch), 0
    with path.open("w", encoding="utf-8", newline="") as out:
        for number, line in numbered_lines(source):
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
        raise too_deep_error(name) from None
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


def too_deep_error(name: str) -> InputError:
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


def array_error(source: Source) -> InputError:
    for value in array_records(source) if source.path.stat().st_size <= limits.WHOLE_BYTES else ():
        _check_record(value, source.name, None)
    return InputError(
        f"Cannot read this as one list of records, each under {limits.size_text(limits.LINE_BYTES)}.",
        remedy="Mend any record that is broken or longer, and save them in one list or one to a line.",
        file=source.name,
    )


def as_lines(source: Source, scratch: Path) -> tuple[Source, str | None]:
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
