"""CSV and its relatives. DuckDB reads a regular file; an irregular one is first rewritten row by row."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import duckdb

from cutline.importers import limits
from cutline.importers.cells import Packing, as_list
from cutline.importers.files import Source, scratch_file
from cutline.importers.grid import Grid, Wanted, check_width, fold, quoted, stage
from cutline.schema.engine import Connection, literal, path_literal
from cutline.schema.errors import InputError

_BLANKS = " \t\r\n\u00a0\ufeff\u200b"
_NUMBER = re.compile(r"[-+]?[\d.,]*\d%?")
_FRACTION = re.compile(r"[-+]?\d*[.,]\d+(e-?\d+)?%?")
_TREC = {
    r"[^\s,;]+\s+(Q0|0)\s+\S+\s+\d+\s+[-+]?[\d.]+(e[-+]?\d+)?\s+\S+": [
        *("query_id", "Q0", "doc_id", "rank", "score", "model")
    ],
    r"[^\s,;]+\s+(Q0|0)\s+(?![-+]?\d*\.\d+\s)\S+\s+-?\d": ["query_id", "iteration", "doc_id", "gold"],
}
_RULE = re.compile(r"[-=_:]{3,}|```\w*")
_TOTALS = ("total", "totals", "grandtotal", "sum", "average", "mean")


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    header: list[str]
    header_line: int  # the last line of the header; 0 if the file has none
    above: int  # rows with something in them above the header


def load_delimited(
    connection: Connection, scratch: Path, source: Source, wanted: Wanted, *, delimiter: str = ""
) -> Grid:
    csv.field_size_limit(limits.LINE_BYTES)
    layout = (not delimiter and _spaced_layout(source)) or _find_layout(source, wanted.expected, delimiter)
    check_width(len(layout.header), source.name)
    comments: list[int] = []
    packing = Packing(len(layout.header), wanted.places(layout.header))
    try:
        relation = _stage(connection, scratch, source.path, layout, packing, tidied=False)
    except (duckdb.InvalidInputException, duckdb.ConversionException, _Irregular):
        tidy = scratch_file(scratch)
        with tidy.open("w", encoding="utf-8", newline="") as out:
            rows = (cells for _, cells in _data_rows(source, layout, comments))
            csv.writer(out, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(rows)
        relation = _stage(connection, scratch, tidy, layout, packing, tidied=True)

    def locate(row: int) -> int:
        return next(islice(_data_rows(source, layout, []), row - 1, None), (row, []))[0]

    grid = Grid(connection, source.name, relation, {}, locate, "line", semicolons=layout.delimiter == ";", trimmed=True)
    grid.headless = layout.header[0] == "column 1" and not layout.header_line
    grid.hidden |= {"Q0", "iteration", "rank"} & {*layout.header} if layout.header in _TREC.values() else set()
    _name_columns(grid, dict(zip(packing.cells, layout.header, strict=True)))
    if layout.above:
        grid.note("title_rows", f"the header is on line {layout.header_line}; what stands above it was skipped.")
    if comments:
        grid.note("comments", f"skipped {len(comments):,} comment line(s), the first on line {comments[0]}.")
    _drop_total(grid)
    return grid


class _Irregular(Exception):
    """The file needs the slow, careful reader."""


def _stage(
    connection: Connection, scratch: Path, path: Path, layout: _Layout, packing: Packing, *, tidied: bool
) -> str:
    if not tidied and _needs_tidying(path, layout):
        raise _Irregular
    names = [f"c{index}" for index in range(len(layout.header))]
    longest = limits.LINE_BYTES * 2 if tidied else 2 * limits.MIB
    read = (
        f"read_csv({path_literal(path)}, auto_detect = false, header = false, strict_mode = true, "
        f"delim = {literal(',' if tidied else layout.delimiter)}, quote = '\"', escape = '\"', "
        f"skip = {0 if tidied else layout.header_line}, max_line_size = {longest}, "
        f"hive_partitioning = false, compression = 'none', "
        f"buffer_size = {4 * longest}, columns = {dict.fromkeys(names, 'VARCHAR')})"
    )
    shown = [(name, title) for name, title in zip(packing.cells, layout.header, strict=True) if title][:20]
    repeated = " AND ".join(f"{name} IS NOT DISTINCT FROM {literal(title)}" for name, title in shown)
    select = f"FROM (SELECT {packing.select(names, _trimmed)} FROM {read}) WHERE {packing.filled} AND NOT ({repeated})"
    return stage(connection, scratch, select, width=len(names))


def _trimmed(cell: str) -> str:
    """Trimming every cell is slow, and few need it."""
    edge = f"unicode({cell}) NOT BETWEEN 33 AND 126 OR unicode({cell}[-1]) NOT BETWEEN 33 AND 126"
    return f"CASE WHEN {edge} THEN nullif(trim({cell}, {literal(_BLANKS)}), '') ELSE {cell} END"


def _needs_tidying(path: Path, layout: _Layout) -> bool:
    """DuckDB counts skipped lines its own way, and takes a quote after a space for part of the text."""
    if layout.header_line > 1 or len(layout.header) == 1 or layout.delimiter == " ":
        return True
    odd = (f'{layout.delimiter} "'.encode(), b"\n#", b"\n---", b"\n===", b"\n```")
    with path.open("rb") as stream:
        head = stream.read(limits.MIB)
    return any(mark in head for mark in odd)


def _data_rows(source: Source, layout: _Layout, comments: list[int]) -> Iterator[tuple[int, list[str]]]:
    """Each row that holds data, as wide as the header, with the line it starts on."""
    width = len(layout.header)
    named = max(index for index, title in enumerate(layout.header) if title) + 1
    with source.path.open(encoding="utf-8", newline="") as lines:
        for _ in range(layout.header_line):
            next(lines, None)
        spaced = (" ".join(line.split()) for line in lines) if layout.delimiter == " " else lines
        reader = csv.reader(spaced, delimiter=layout.delimiter, skipinitialspace=True, strict=True)
        while True:
            line = layout.header_line + reader.line_num + 1
            try:
                cells = [cell.strip(_BLANKS) for cell in next(reader)]
            except StopIteration:
                return
            except csv.Error as error:
                remedy = 'Close the quotes, and write a quote inside a quoted cell as "".'
                raise InputError(
                    f"Cannot split the row ({error}).", remedy=remedy, file=source.name, line=line
                ) from None
            padded = (cells + [""] * width)[:width]
            if not any(cells) or padded == layout.header or all(_RULE.fullmatch(cell) for cell in cells if cell):
                continue
            if cells[0].startswith("#") and len(cells) < named:
                comments.append(line)
            elif len(cells) < named or any(cells[width:]):
                raise InputError(
                    f"The row has {len(cells)} cell(s) and the header has {named}: {quoted(cells)}.",
                    remedy=f"Give each row every column, and quote cells that hold {layout.delimiter!r}.",
                    file=source.name,
                    line=line,
                )
            else:
                yield line, padded


def _find_layout(source: Source, expected: frozenset[str], delimiter: str) -> _Layout:
    with source.path.open(encoding="utf-8", newline="") as stream:
        head = stream.read(limits.MIB) + stream.readline(limits.LINE_BYTES)
    if stated := re.match(r'"?sep=(.)"?\s*[\r\n]', head):
        delimiter = stated[1]
    _, layout = max((_try_layout(head, mark, expected) for mark in delimiter or ",\t;|"), key=lambda tried: tried[0])
    titles = [title for title in layout.header if title]
    if not titles:
        raise InputError("The file has no rows.", remedy="Import a table with a header row.", file=source.name)
    if _is_data(titles, layout.header) and not expected & set(map(fold, titles)):
        return _Layout(layout.delimiter, [f"column {n}" for n, _ in enumerate(layout.header, 1)], 0, 0)
    return layout


def _is_data(titles: list[str], cells: list[str]) -> bool:
    """Whether a first row is data. A frame's columns may be named 0, 1, ..., and a table's by thresholds."""
    if titles == list(map(str, range(len(titles)))) and len(titles) > 1:
        return False
    return (
        all(map(_NUMBER.fullmatch, titles))
        or (len(cells) <= 6 and any(map(_FRACTION.fullmatch, titles)))
        or (titles[-1].lower() in ("0", "1", "true", "false") and len(cells) <= 3 and titles[-2:] != ["0", "1"])
    )


def _spaced_layout(source: Source) -> _Layout | None:
    """A TREC run, its judgements, or numbers with only spaces between them."""
    with source.path.open(encoding="utf-8") as stream:
        lines = [line.strip() for line in stream.read(1 << 16).splitlines()[:50] if line.strip()]
    for pattern, header in _TREC.items():
        if all(re.fullmatch(pattern, line) for line in lines[: max(1, len(lines) - 1)]):
            return _Layout(" ", header, 0, 0)
    if lines and all(re.fullmatch(r"[-+\d.e]+( +[-+\d.e]+)+", line) for line in lines[: max(1, len(lines) - 1)]):
        return _Layout(" ", [f"column {n}" for n, _ in enumerate(lines[0].split(), 1)], 0, 0)
    return None


def _try_layout(head: str, delimiter: str, expected: frozenset[str]) -> tuple[tuple[float, ...], _Layout]:
    """The header under this delimiter, and how well it fits."""
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=delimiter, skipinitialspace=True)
    stripped = (([cell.strip(_BLANKS) for cell in cells], reader.line_num) for cells in reader)
    try:
        rows = list(islice(((cells, line) for cells, line in stripped if any(cells)), 200))
    except csv.Error:
        rows = []
    if not rows:
        return (-1,), _Layout(delimiter, [], 0, 0)
    filled = [sum(map(bool, cells)) for cells, _ in rows]
    usual = Counter(reversed(filled)).most_common(1)[0][0]

    def known(cells: Iterable[str]) -> int:
        return len(expected & {fold(cell) for cell in cells})

    # The header is the first row about as full as the data, unless a later row of words names more of the columns.
    full = [index for index, (cells, _) in enumerate(rows) if filled[index] >= min(usual, max(2, usual - 1))]
    best = next((index for index in full if not rows[index][0][0].startswith("# ")), full[0])
    for index, (cells, _) in enumerate(rows[:40]):
        fuller = known(cells) > known(rows[best][0]) or (
            known(cells) == known(rows[best][0]) and filled[index] > filled[best]
        )
        if (
            fuller
            and known(cells) >= min(2, filled[best] < filled[index] or 2)
            and not any(map(_NUMBER.fullmatch, cells))
        ):
            best = index
    header, line = rows[best]
    agree = sum(len(cells) == len(header) for cells, _ in rows[best:]) / len(rows[best:])
    fit = (len(header) > 1, known(header), round(agree, 1), len(header))
    above = sum(not cells[0].startswith("sep=") for cells, _ in rows[:best])
    return fit, _Layout(delimiter, header, line, above)


def _name_columns(grid: Grid, header: dict[str, str]) -> None:
    """`header` has each cell's title."""
    unnamed = grid.having({cell: cell for cell, title in header.items() if not title}, "{} IS NOT NULL".format)
    for index, (cell, title) in enumerate(header.items()):
        if title in grid.columns:
            if grid.count(f"{grid.columns[title]} IS DISTINCT FROM {cell}"):
                raise grid.error(f"Two columns are named {title!r}.", "Rename one.")
        elif title:
            grid.columns[title] = cell
        elif index and cell in unnamed:  # an unnamed first column is a data frame's index
            grid.columns[f"column {index + 1}"] = cell
            grid.note("unnamed_column", f"column {index + 1} holds values but has no name.")


def _drop_total(grid: Grid) -> None:
    """A spreadsheet's last row may sum the others."""
    last = grid.count()
    cells = list(grid.columns.values())
    if last < 2:
        return
    values = grid.fetch(as_list(cells), f"WHERE row = {last}")[0][0]
    word, column = next(((value, sql) for value, sql in zip(values, cells, strict=True) if value), ("", ""))
    is_total = fold(word).rstrip(":") in _TOTALS[: None if None in values else 3]
    others_are_numbers = all(_NUMBER.fullmatch(value) for value in values if value and value != word)
    if is_total and others_are_numbers and grid.count(f"{column} = {literal(word)}") == 1:
        grid.note("total_row", f"the last row, {word!r}, was taken for a total and skipped.")
        grid.relation = f"(SELECT * FROM {grid.relation} WHERE row < {last})"
