"""A file, read and validated: one SELECT for each stored table that it has rows for."""

from dataclasses import dataclass, field
from pathlib import Path

from cutline.importers.grid import Grid
from cutline.importers.loading import load_grid
from cutline.importers.mapping import Mapping, map_columns
from cutline.importers.options import ImportOptions
from cutline.importers.rows import Rows, unique
from cutline.importers.steps import read_steps
from cutline.importers.systemone import SystemOne
from cutline.importers.tables import Table
from cutline.importers.words import Words
from cutline.schema.engine import Connection

__all__ = ["Reading", "load_grid", "read_file", "read_mapped"]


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
    constants: dict[str, str] = field(default_factory=dict)  # the text columns with one value throughout
    numbers: tuple[str, ...] = ()  # see `Rows.numbers`

    @property
    def grid(self) -> Grid:
        return self.mapping.grid

    @property
    def declares_cases(self) -> bool:
        """A file of cases starts a track. Bare labels or answers wait for one."""
        return "answers" not in self.tables and ("questions" in self.tables or "state" in self.mapping.roles)


def read_file(
    connection: Connection, scratch: Path, path: Path, options: ImportOptions | None = None, *, name: str | None = None
) -> Reading:
    options = options or ImportOptions()
    grid = load_grid(connection, scratch, path, options, name=name)
    return read_mapped(map_columns(grid, options), scratch, options)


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
    answer_type = reader.type if isinstance(reader, Table) else None
    return Reading(mapping, tables, rows.numbered, answer_type, reader.words, rows.constants, tuple(rows.numbers))
