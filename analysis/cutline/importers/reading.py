"""A file, read and validated: one SELECT for each stored table that it has rows for."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from cutline.importers.columns.mapping import Mapping
from cutline.importers.columns.words import Words
from cutline.importers.grid import Grid
from cutline.importers.options import ImportOptions
from cutline.importers.rows.counts import select_counts
from cutline.importers.rows.rows import Rows, unique
from cutline.importers.rows.steps import read_steps
from cutline.importers.rows.systemone import SystemOne
from cutline.importers.rows.table_answers import Answers
from cutline.importers.rows.table_gold import select_labels
from cutline.importers.rows.tables import Table
from cutline.schema.engine import literal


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
    classes: tuple[str, ...] = ()  # the names that its numbered options were given

    @property
    def grid(self) -> Grid:
        return self.mapping.grid

    @property
    def declares_cases(self) -> bool:
        """A file of cases starts a track. Bare labels or answers wait for one."""
        return "answers" not in self.tables and ("questions" in self.tables or "state" in self.mapping.roles)

    def with_model(self, model: str) -> "Reading":
        """For a file that names no model: its answers as this one's."""

        def renamed(select: str) -> str:
            return f"SELECT * REPLACE ({literal(model)} AS model) FROM ({select})"

        tables = {
            table: renamed(rows) if table in ("answers", "counts") else rows for table, rows in self.tables.items()
        }
        constants = self.constants | {"model": model}
        return replace(self, tables=tables, constants=constants, numbers=tuple(map(renamed, self.numbers)))


def read_mapped(mapping: Mapping, scratch: Path, options: ImportOptions, *, asked: str | None = None) -> Reading:
    """`asked` is the question's type, where it is known from elsewhere."""
    grid = mapping.grid
    if mapping.kind == "steps":
        return Reading(mapping, {"steps": unique(grid, "steps", read_steps(mapping, options))})
    rows = Rows(mapping, options, scratch)
    if "count" in mapping.roles:
        return Reading(mapping, {"counts": select_counts(rows)}, True, "noul", constants=rows.constants)
    reader = SystemOne(rows) if mapping.kind == "systemone" else Table(rows, asked=asked)
    selects = reader.selects() if isinstance(reader, SystemOne) else _table_selects(reader)
    tables = {
        name: select if name == "cases" or rows.one_row_a_case else unique(grid, name, select)
        for name, select in selects.items()
        if select
    }
    if "gold" in mapping.roles and grid.count() and not grid.count(f"{mapping.raw('gold')} IS NOT NULL"):
        grid.note("no_gold", "its gold column is empty.")
    reading = Reading(mapping, tables, rows.numbered, None, reader.words, rows.constants, tuple(rows.numbers))
    return replace(reading, type=reader.type, classes=reader.classes) if isinstance(reader, Table) else reading


def _table_selects(table: Table) -> dict[str, str | None]:
    answers = Answers(table).select() if table.answered else None
    table.grid.refuse(table.rows.checks)
    declared = "gold" in table.roles or "state" in table.roles or not table.answered
    return {
        "cases": table.rows.cases(table.mapping.unused("usage"), declared=declared),
        "questions": table.questions(),
        "labels": select_labels(table) if table.gold else None,
        "answers": answers,
    }
