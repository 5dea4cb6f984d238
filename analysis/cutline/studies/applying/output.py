"""The file of decisions that `apply` writes: CSV that no spreadsheet would run, or JSON Lines."""

import codecs
import json
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cutline.schema.engine import Connection, bare_literal, literal
from cutline.schema.formulas import FORMULA, NUMBER

#: How an earlier output starts, as CSV and as JSON Lines.
EARLIER_OUTPUT = (
    r'("line",)?"id","track","action",[^\n]*"cautious"\n|\{[^\n]*"action": ?[^\n]*"cautious": ?(true|false)\}\n'
)
_is_formula, _is_number = re.compile(FORMULA).match, re.compile(NUMBER).fullmatch


@dataclass(frozen=True)
class Draft:
    """Rows gather here, so that a bad line leaves no half-written output."""

    path: Path
    is_csv: bool

    def start(self, columns: Sequence[str]) -> None:
        self.path.write_bytes(codecs.BOM_UTF8 + self.encoded(columns, [columns]) if self.is_csv else b"")

    def encoded(self, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
        if self.is_csv:
            lines: Iterable[str] = map(",".join, zip(*map(_cells, zip(*rows, strict=True)), strict=True))
        else:
            lines = (json.dumps(dict(zip(columns, row, strict=True))) for row in rows)
        return "".join(f"{line}\n" for line in lines).encode(errors="replace")

    def append(self, rows: bytes) -> None:
        with self.path.open("ab") as file:
            file.write(rows)

    def copy(self, connection: Connection, columns: Sequence[str], rows: str, *, texts: Sequence[str]) -> None:
        """The whole file from a query. `texts` are its columns of users' text."""
        if not connection.execute(f"SELECT 1 FROM (FROM {rows}) LIMIT 1").fetchall():
            self.start(columns)
            return
        select, form = ", ".join(columns), "FORMAT json"
        if self.is_csv:
            select = ", ".join(f"{_inert(name)} AS {name}" if name in texts else name for name in columns)
            header = bare_literal("\ufeff" + self.encoded(columns, [columns]).decode())
            form = f"FORMAT csv, HEADER false, NEW_LINE '\\n', PREFIX {header}, SUFFIX '\n'"
        connection.execute(f"COPY (SELECT {select} FROM {rows}) TO {bare_literal(self.path)} ({form})")


def _cells(column: Sequence[Any]) -> Iterable[str]:
    """A whole column at a time, since most hold a few words, numbers, or text that needs only its quotes."""
    kinds = set(map(type, column)) - {type(None)}
    if kinds <= {int, float}:
        return ["" if number is None else repr(number) for number in column]
    if kinds in ({str}, {bool}) and len(words := set(column)) < len(column) / 10:
        return map({word: _cell(word) for word in words}.__getitem__, column)
    return [
        f'"{text}"' if type(text) is str and text[:1].isalnum() and '"' not in text else _cell(text) for text in column
    ]


def _cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, int | float):
        return str(value).lower()
    text = str(value)
    return ("\"'" if _is_formula(text) and not _is_number(text) else '"') + text.replace('"', '""') + '"'


def _inert(text: str) -> str:
    risky = f"regexp_matches({text}, {literal(FORMULA)}) AND NOT regexp_full_match({text}, {literal(NUMBER)})"
    plain = f"{text} BETWEEN '0' AND '9~' OR {text} BETWEEN 'A' AND 'z~'"  # spares most cells the patterns
    return f"CASE WHEN {plain} THEN {text} WHEN {risky} THEN '''' || {text} ELSE {text} END"


@contextmanager
def drafting(output: str | Path | None) -> Iterator[Draft | None]:
    if output is None:
        yield None
        return
    with tempfile.TemporaryDirectory() as folder:
        draft = Draft(Path(folder, "draft"), Path(output).suffix.lower() == ".csv")
        yield draft
        with draft.path.open("rb") as rows, Path(output).open("wb") as file:
            shutil.copyfileobj(rows, file, 1 << 20)
