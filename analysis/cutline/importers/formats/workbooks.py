"""Spreadsheets. The chosen sheet is written out as CSV, a line per row, and read like any other."""

import csv
import re
import zipfile
import zlib
from dataclasses import replace
from itertools import islice
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from cutline.importers import limits
from cutline.importers.files import Source, scratch_file
from cutline.importers.formats.delimited import load_delimited
from cutline.importers.grid import Grid, Wanted, fold, quoted
from cutline.schema.engine import Connection
from cutline.schema.errors import InputError
from cutline.schema.options import Option

_SHEET = re.compile(r"xl/worksheets/[^/]+\.xml")
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"[^>]*(?<!/)><')
#: No cell with a value takes fewer bytes of XML.
_CELL_BYTES = 15


def load_workbook(connection: Connection, scratch: Path, source: Source, wanted: Wanted) -> Grid:
    text = scratch_file(scratch)
    try:
        with source.path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            _check_extent(source)
            chosen, others = _choose_sheet(book, source.name, wanted.expected, wanted.sheet)
            with text.open("w", encoding="utf-8", newline="") as out:
                writer = csv.writer(out, lineterminator="\n")
                writer.writerows([_cell_text(cell) for cell in row] for row in chosen.iter_rows())
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(
            f"Cannot open the workbook ({error}).",
            remedy="It is damaged or has a password. Save it again.",
            file=source.name,
        ) from None
    grid = load_delimited(connection, scratch, replace(source, path=text), wanted, delimiter=",")
    if others:
        grid.note(
            "sheets", f"read the sheet {chosen.name!r}, not {quoted(others)}. Pick another with {Option('sheet')}."
        )
    return grid


def _check_extent(source: Source) -> None:
    """A sheet is loaded as one rectangle, so a stray cell far from the rest has to be found before that."""
    if not zipfile.is_zipfile(source.path):
        return
    with zipfile.ZipFile(source.path) as archive:
        for member in filter(_SHEET.fullmatch, archive.namelist()):
            letters, last = set[bytes](), b"1"
            with archive.open(member) as stream:
                head = tail = stream.read(limits.MIB)
                while chunk := stream.read(limits.MIB):
                    tail = tail[-limits.MIB :] + chunk
            # The stated dimension may be stale, or count cells that only have a format.
            for column, row in _FILLED_CELL.findall(head[: 1 << 16] + tail[-(1 << 16) :]):
                letters, last = letters | {column}, row
            widest = max(letters, key=lambda column: (len(column), column), default=b"A")
            width = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(widest)))
            area, most_filled = width * int(last), archive.getinfo(member).file_size // _CELL_BYTES
            if area > limits.SHEET_CELLS or area > max(limits.SPARSE_CELLS, 20 * most_filled):
                raise InputError(
                    f"A sheet reaches to column {widest.decode()} and row {int(last):,}, which makes {area:,} cells.",
                    remedy="Delete any stray cell far from the table, or save the table as CSV.",
                    file=source.name,
                )


def _choose_sheet(
    book: CalamineWorkbook, name: str, expected: frozenset[str], wanted: str | None
) -> tuple[CalamineSheet, list[str]]:
    """The sheet asked for, else the first visible one that names most of the expected columns."""
    if wanted is not None and wanted not in book.sheet_names:
        raise InputError(f"There is no sheet {wanted!r}.", remedy=f"Use one of {quoted(book.sheet_names)}.", file=name)
    visible = [
        about.name
        for about in book.sheets_metadata
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
    ]
    sheets = [sheet for title in ([wanted] if wanted else visible) if (sheet := book.get_sheet_by_name(title)).height]
    if not sheets:
        raise InputError("The workbook has no rows to read.", remedy="Import a sheet with a header row.", file=name)
    if any(sheet.height * sheet.width > limits.SHEET_CELLS for sheet in sheets):
        raise InputError(f"A sheet has over {limits.SHEET_CELLS:,} cells.", remedy="Save it as CSV.", file=name)

    def known(sheet: CalamineSheet) -> int:
        return max(len(expected & {fold(str(cell)) for cell in row}) for row in islice(sheet.iter_rows(), 40))

    chosen = max(sheets, key=known)
    return chosen, [sheet.name for sheet in sheets if sheet is not chosen]


def _cell_text(cell: object) -> str:
    """Sheets keep every number as a float, so a label typed as 3 comes back as 3.0."""
    if isinstance(cell, bool):
        return str(cell).lower()
    return re.sub(r"\.0$", "", repr(cell)) if isinstance(cell, float) else str(cell)
