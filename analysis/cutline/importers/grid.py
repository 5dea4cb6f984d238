"""Any file as columns of text, staged on disk, with the means to say where a bad value stands."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import duckdb

from cutline.importers import limits
from cutline.importers.cells import WIDE, as_list
from cutline.importers.files import scratch_file, stem
from cutline.schema.engine import Connection, bare_literal, literal, path_literal
from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.schema.results import Notice

_STAGING_MEMORY = "256MiB"


def pointer(*keys: str) -> str:
    return literal("".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys))


def parsed(text: str, shape: str) -> str:
    """JSON text as a DuckDB type; null where it has another shape."""
    return f"CASE WHEN json_valid({text}) THEN from_json({text}, {literal(json.dumps(shape))}) END"


@lru_cache(maxsize=4 * limits.COLUMNS)
def fold(name: str) -> str:
    """`Input Tokens`, `input-tokens` and `inputTokens` are one name."""
    return re.sub(r"[\s_\-()\ufeff\u200b]+", "", name.casefold())


def quoted(values: Iterable[object], most: int = 8) -> str:
    listed = [repr(value if len(str(value)) <= 60 else f"{str(value)[:60]}…") for value in values]
    return ", ".join(listed[:most]) + (f" and {len(listed) - most:,} more" if len(listed) > most else "")


@dataclass(frozen=True)
class Check:
    """Refuse the first row `where` this holds. `{}` in `problem` stands for the row's `value`."""

    where: str
    value: str
    problem: str
    remedy: str


class TableNeededError(InputError):
    """A database has several tables, and none of them was named."""

    def __init__(self, named: str | None, tables: tuple[str, ...], *, file: str) -> None:
        problem = f"There is no table {named!r}; it has" if named else "The database has the tables"
        remedy = f"Name one with {Option('table', 'NAME')}, or select rows with {Option('query', 'SQL')}."
        super().__init__(f"{problem} {quoted(tables, 30) or 'none'}.", remedy=remedy, file=file)
        self.tables = tables


@dataclass(frozen=True)
class Wanted:
    """What a format's reader needs to know of the import's options."""

    columns: tuple[str, ...] = ()  # those that the options name
    expected: frozenset[str] = frozenset()  # folded names that mark a header row, and are likely to take a role
    sheet: str | None = None
    table: str | None = None
    query: str | None = None
    parse_answers: bool = True
    roles: frozenset[str] = frozenset()  # those that the user maps
    positive: tuple[str, ...] = ()

    def places(self, titles: Iterable[str]) -> list[int]:
        return [index for index, title in enumerate(titles) if fold(title) in self.expected]


@dataclass
class Grid:
    connection: Connection
    name: str
    relation: str  # a subquery with `row`, counted from 1 over the rows that hold something
    columns: dict[str, str]  # the user's name for a column, and SQL that gives it as text
    locate: Callable[[int], int] = int  # from `row` to the user's count of `unit`; may read the file again
    unit: str = "row"
    semicolons: bool = False
    headless: bool = False  # the file has no header, so its columns are named by their places
    trimmed: bool = False  # no cell is empty text or has blanks around it
    answers: str | None = None  # System One answers, where they were parsed while the file was staged
    notices: list[Notice] = field(default_factory=list)
    stem: str = ""  # the default track and model
    layout: str = ""  # the same for files with the same columns
    titles: tuple[str, ...] = ()  # those columns' names, folded
    day_first: bool | None = None  # in a date such as 03/04/2026, as this file or the one before it settles
    #: Where the rows come from several files: from `row` to its own file's grid and row.
    origin: "Callable[[int], tuple[Grid, int]] | None" = None
    #: The tool whose results these are, and the column that its reader made for each role.
    tool: str | None = None
    preset: dict[str, str] = field(default_factory=dict)
    hidden: set[str] = field(default_factory=set)  # columns that an option can name, but that are no slices
    #: SQL for the rows that stand for a request to a model, where others hold only a person's label.
    answering: str = "true"
    times: dict[tuple[str, str | None], str] = field(default_factory=dict)  # the columns of times read so far
    responses: bool = False  # a tool's rows have been rewritten as System One records
    optional_top: bool = False  # a prediction with no probability beside it is a hard label, not a failure

    def __post_init__(self) -> None:
        self.stem = self.stem or stem(self.name)

    def copy(self) -> "Grid":
        """To try a mapping on, which adds columns and notices and reads times."""
        return replace(self, columns=dict(self.columns), hidden=set(self.hidden), notices=list(self.notices), times={})

    def preset_text(self, role: str) -> str:
        return self.columns[self.preset[role]] if role in self.preset else "NULL::VARCHAR"

    def add_preset(self, role: str, text: str) -> None:
        self.preset[role] = f"{role} ({self.tool})"
        self.columns[self.preset[role]] = text

    def drop_preset(self, *roles: str) -> None:
        for role in self.preset.keys() & set(roles):
            del self.columns[self.preset.pop(role)]

    def fetch(self, select: str, rest: str = "") -> list[tuple[Any, ...]]:
        return self.connection.execute(f"SELECT {select} FROM {self.relation} {rest}").fetchall()

    def count(self, where: str = "true") -> int:
        return int(self.fetch("count(*)", f"WHERE {where}")[0][0])

    def distinct(self, value: str, *, most: int = 1000) -> list[str]:
        rest = f"WHERE ({value}) IS NOT NULL GROUP BY 1 ORDER BY min(row) LIMIT {most}"
        return [text for (text,) in self.fetch(value, rest)]

    def having(self, columns: dict[str, str], test: Callable[[str], str]) -> dict[str, str]:
        """The columns in which some cell passes a test, which gives SQL for a cell."""
        if len(columns) > WIDE:
            places = f"list_transform({as_list(columns.values())}, lambda cell, n: CASE WHEN {test('cell')} THEN n END)"
            passing = {place for (place,) in self.fetch(f"DISTINCT unnest({places})")}
            passes = [place in passing for place in range(1, len(columns) + 1)]
        else:
            passes = (
                list(self.fetch(", ".join(f"bool_or({test(sql)})" for sql in columns.values()))[0]) if columns else []
            )
        return {name: sql for (name, sql), kept in zip(columns.items(), passes, strict=True) if kept}

    def place(self, row: int) -> str:
        """Where the user finds a row, such as "line 7"."""
        if self.origin:
            grid, own = self.origin(row)
            return f"{grid.place(own)} of {grid.name}"
        return f"{self.unit} {self.locate(row)}"

    def note(self, code: str, message: str) -> None:
        if (notice := Notice(code, f"{self.name}: {message}")) not in self.notices:
            self.notices.append(notice)

    def error(self, problem: str, remedy: str, *, row: int | None = None) -> InputError:
        if row and self.origin:
            grid, own = self.origin(row)
            return grid.error(problem, remedy, row=own)
        if row is None or self.unit == "line":
            return InputError(problem, remedy=remedy, file=self.name, line=row and self.locate(row))
        return InputError(problem, remedy=remedy, file=f"{self.name}, {self.unit} {self.locate(row)}")

    def refuse(self, checks: Sequence[Check], *, relation: str | None = None) -> None:
        """Run all the checks in one pass, and raise for the first bad row."""
        if not checks:
            return
        source = relation or self.relation
        failed = " ".join(f"WHEN {check.where} THEN {index}" for index, check in enumerate(checks))
        found = self.connection.execute(
            f"SELECT min(row), arg_min(failed, row), count(DISTINCT row) "
            f"FROM (SELECT row, CASE {failed} END AS failed FROM {source}) WHERE failed IS NOT NULL"
        )
        row, index, count = found.fetchall()[0]
        if count:
            check = checks[index]
            shown = f"SELECT ({check.value})::VARCHAR FROM {source} WHERE row = {row} AND ({check.where}) LIMIT 1"
            value = self.connection.execute(shown).fetchall()[0][0]
            more = f" {count - 1:,} more {'row has' if count == 2 else 'rows have'} a problem." if count > 1 else ""
            raise self.error(quoted([value or ""]).join(check.problem.rsplit("{}", 1)) + more, check.remedy, row=row)

    def find(self, name: str) -> str | None:
        """The column or nested field with this name, ignoring case and spacing unless that is ambiguous."""
        if name in self.columns:
            return name
        matches = [column for column in self.columns if fold(column) == fold(name)]
        if len(matches) > 1:
            raise self.error(
                f"The columns {quoted(matches)} could each be {name!r}.", f"Pick one with {Option('map')}, or rename."
            )
        return matches[0] if matches else None

    def open_path(self, path: str) -> None:
        """Add a field inside a JSON column as a column, if some row has it: `a.0.b`, or `a[0].b`, passes a list."""
        steps = re.sub(r"\[(\d+)\]", r".\1", path).split(".")
        for depth in range(len(steps) - 1, 0, -1) if not self.find(path) else ():
            if parent := self.find(".".join(steps[:depth])):
                text = f"CASE WHEN json_valid({self.columns[parent]}) THEN {self.columns[parent]} END"
                if self.fetch("1", f"WHERE json_exists({text}, {pointer(*steps[depth:])}) LIMIT 1"):
                    self.columns[path] = f"json_extract_string({text}, {pointer(*steps[depth:])})"
                    return

    def get(self, *names: str) -> str:
        """SQL for the first of these columns that exists; null text if none does."""
        return next((self.columns[found] for name in names if (found := self.find(name))), "NULL::VARCHAR")

    def open_nested(self, *, but: Iterable[str] = ()) -> None:
        """Add the fields of JSON objects and short lists of numbers as columns, named `parent.child`."""
        closed = {fold(name) for name in but}
        level = {name: sql for name, sql in self.columns.items() if fold(name) not in closed}
        for _ in range(limits.FIELD_DEPTH):
            inner: dict[str, str] = {}
            for name, keys in self._keys(level).items():
                text = f"CASE WHEN json_valid({level[name]}) THEN {level[name]} END"
                inner |= {f"{name}.{key}": f"json_extract_string({text}, {pointer(key)})" for key in keys}
            level = {name: sql for name, sql in inner.items() if name not in self.columns}
            self.columns |= level
            check_width(len(self.columns), self.name)

    def _keys(self, columns: dict[str, str]) -> dict[str, list[str]]:
        keys = {}
        # Each column's largest value is on record, so this seldom has to read a row.
        late = " OR ".join(f"{sql} >= '{{'" for sql in columns.values())
        if 0 < len(columns) <= WIDE and not self.fetch("1", f"WHERE {late} LIMIT 1"):
            return {}
        for name, sql in self.having(columns, lambda cell: f"starts_with({cell}, '{{')").items():
            layouts = f"SELECT json_keys({sql}) AS k FROM {self.relation} WHERE json_valid({sql}) GROUP BY 1"
            found = self.connection.execute(f"SELECT DISTINCT unnest(k) FROM ({layouts}) ORDER BY 1 LIMIT 201")
            # An object with hundreds of keys is a lookup, not a record.
            if len(names := [key for (key,) in found.fetchall()]) <= 200:
                keys[name] = names
        return keys


def stage(connection: Connection, scratch: Path, select: str, *, width: int = 0) -> str:
    """Run a SELECT once, in order, and return it as a relation with `row`. `width` is a file's number of cells."""
    path = scratch_file(scratch, ".parquet")
    # A row group is held in memory whole, so a wide one has to be short.
    rows = min(32768, max(2048, 1_000_000 // (width or len(connection.execute(f"DESCRIBE {select}").fetchall()))))
    layout = f"PARQUET_VERSION v2, COMPRESSION uncompressed, WRITE_BLOOM_FILTER false, ROW_GROUP_SIZE {rows}"
    copy = f"COPY ({select}) TO {bare_literal(path)} (FORMAT parquet, {layout})"
    # A filter that is pushed down works each cell out twice. The others take time in the square of the width.
    skipped = "filter_pushdown" + ",common_subexpressions,statistics_propagation,unused_columns" * (width > WIDE)
    with _setting(connection, "preserve_insertion_order", "true"), _setting(connection, "disabled_optimizers", skipped):
        try:
            # To keep the order DuckDB buffers as much as its limit allows, and is no faster for it.
            with _setting(connection, "memory_limit", _STAGING_MEMORY):
                connection.execute(copy)
        except duckdb.OutOfMemoryException:
            connection.execute(copy)
    return (
        "(SELECT * EXCLUDE (file_row_number), file_row_number + 1 AS row "
        f"FROM read_parquet({path_literal(path)}, file_row_number = true, hive_partitioning = false))"
    )


@contextmanager
def _setting(connection: Connection, name: str, value: str) -> Iterator[None]:
    [(before,)] = connection.execute(f"SELECT current_setting('{name}')::VARCHAR").fetchall()
    connection.execute(f"SET {name} = '{value}'")
    try:
        yield
    finally:
        connection.execute(f"SET {name} = '{before}'")


def check_width(count: int, name: str) -> None:
    if count > limits.COLUMNS:
        raise InputError(
            f"The file has more than {limits.COLUMNS:,} columns.", remedy="Drop those not needed.", file=name
        )
