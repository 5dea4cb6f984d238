"""Writing parts: the rows of one import, and the merging of its small parts."""

import uuid
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cutline.schema.engine import Connection, bare_literal, identifier, literal, path_literal
from cutline.schema.errors import InputError
from cutline.schema.tables import COLUMNS
from cutline.store.files import checksum, sync
from cutline.store.ledger import Content, Import, Ledger, Part
from cutline.store.packs import PARQUET
from cutline.store.views import Views, keys, same_key

if TYPE_CHECKING:
    import pyarrow as pa

#: Distinct combinations of track, question and model in one part. Past this a column is almost surely mis-mapped.
MOST_CONTENTS = 20_000

_VIEWS = " ".join((*COLUMNS, "requests"))
_CONTENTS = {
    "cases": "track, NULL, NULL, NULL, NULL",
    "questions": "track, question, type, NULL, NULL",
    "labels": "track, question, NULL, label_set, NULL",
    "answers": "track, question, type, model, variant",
    "counts": "track, question, type, model, variant",
    "steps": "track, NULL, NULL, model, NULL",
}


def contents_query(table: str, rows: str) -> str:
    return f"SELECT DISTINCT {_CONTENTS[table]} FROM ({rows}) ORDER BY ALL LIMIT {MOST_CONTENTS + 1}"


class Batch:
    """An import in the making. Nothing it writes is visible to others until the workspace commits its ledger.

    `scratch` is a folder for temporary files. `database` is for queries that use none of the workspace's views.
    """

    def __init__(self, ledger: Ledger, record: Import, connection: Connection, scratch: Path) -> None:
        self.ledger, self.record, self.database, self.scratch = ledger, record, connection, scratch
        #: By track, the changes to its settings that are committed together with these rows.
        self.track_settings: dict[str, dict[str, Any]] = {}
        self._viewed: tuple[Import, ...] | None = None

    @property
    def connection(self) -> Connection:
        """The database with all the workspace's views, which include the rows added so far."""
        if self._viewed is not self.ledger.imports:
            Views(self.ledger).create(self.database, used_by=_VIEWS)
            self._viewed = self.ledger.imports
        return self.database

    def fetch(self, query: str) -> list[tuple[Any, ...]]:
        """Run one statement. Quicker than `connection`, since it creates only the views that the statement names."""
        Views(self.ledger).create(self.database, used_by=query)
        return self.database.execute(query).fetchall()

    def add(
        self, table: str, rows: "str | pa.Table", *, loose: bool = False, constants: Mapping[str, str] | None = None
    ) -> int:
        """Store a SELECT or an Arrow table whose keys are unique, and return the number of rows.

        Naming the `constants`, text columns with one value throughout, only saves time. So does leaving out a column
        of nulls, or giving it as a NULL with no type: it is not written, and the views read it as null.
        """
        if not isinstance(rows, str):
            self.database.register("_given_rows", rows)
            rows = "FROM _given_rows"
        given = {column for column, kind, *_ in self.fetch(f"DESCRIBE {rows}") if kind != '"NULL"'}
        # An ENUM is stored as text is, but without looking each row's value up in a dictionary.
        enums = {column: f"ENUM{literal(value)}" for column, value in (constants or {}).items() if "\0" not in value}
        described = set(_CONTENTS[table].split(", "))
        kinds = {column: enums.get(column, kind) for column, kind in COLUMNS[table].items()}
        columns = ", ".join(
            f"{identifier(column) if column in given else 'NULL'}::{kind} AS {identifier(column)}"
            for column, kind in kinds.items()
            if column in given or column in described
        )
        sequence = self.ledger.sequence + 1
        query = f"SELECT {columns}, {self.record.number} AS import, {sequence} AS sequence FROM ({rows})"
        part = self.write(table, query, loose=loose, uniform=described <= {*enums, "NULL"})
        if not part.rows:
            return 0
        views = Views(self.ledger.holding(self.record.plus(part, 0)))
        superseded = self._superseded(views, part)
        part = replace(part, overlaps=bool(superseded or views.damaged))
        self.record = self.record.plus(part, superseded)
        self.ledger = replace(self.ledger.holding(self.record), sequence=sequence)
        return part.rows

    def compact(self) -> None:
        """Rewrite the import as one part a table. Rows keep their sequence, so the views do not change."""
        views, kept = Views(self.ledger), []
        for table, loose in dict.fromkeys((part.table, part.loose) for part in self.record.parts):
            parts = [part for part in self.record.parts if (part.table, part.loose) == (table, loose)]
            if len(parts) > 1 and not set(parts) & set(views.damaged):
                merged = self.write(table, views.scan(table, parts), loose=loose)
                parts = [replace(merged, overlaps=loose or views.any_loose or any(p.overlaps for p in parts))]
            kept += parts
        self.record = replace(self.record, parts=tuple(kept))
        self.ledger = self.ledger.holding(self.record)

    def write(self, table: str, query: str, *, loose: bool, uniform: bool = False) -> Part:
        """A new part, which counts once an import lists it. `uniform` rows all have the contents of the first."""
        path = self.ledger.drafts_folder / f"{self.record.number:04}-{table}-{uuid.uuid4().hex[:12]}.parquet"
        path.parent.mkdir(exist_ok=True)
        self.ledger = replace(self.ledger, drafts=self.ledger.drafts | {path.name})
        target = bare_literal(path)
        [(rows,)] = self.database.execute(f"COPY ({query}) TO {target} ({PARQUET})").fetchall()
        stored = f"FROM read_parquet({path_literal(path)}, hive_partitioning = false){' LIMIT 1' * uniform}"
        contents = self.database.execute(contents_query(table, stored)).fetchall()
        if len(contents) > MOST_CONTENTS:
            problem = f"These rows hold more than {MOST_CONTENTS:,} combinations of track, question and model."
            raise InputError(problem, remedy="Check that no id or text column is mapped to one of those roles.")
        sync(path)
        return Part(path.name, table, rows, checksum(path), tuple(Content(*row) for row in contents), loose, False)

    def _superseded(self, views: Views, part: Part) -> int:
        """How many of the part's rows take the place of an older one."""
        own = part.subjects(any_track=views.any_loose)
        older = [p for p in views.of(part.table) if p != part and own & p.subjects(any_track=views.any_loose)]
        if not older or part.table == "counts":
            return 0
        usable = "error IS NULL" if part.table == "answers" else "true"
        new, old = (
            f"SELECT {keys(part.table)} FROM ({views.rows(part.table, parts)}) WHERE {usable}"
            for parts in ([part], older)
        )
        query = f"SELECT count(*) FROM ({new}) n SEMI JOIN ({old}) o ON {same_key(part.table, 'n', 'o')}"
        return int(self.database.execute(query).fetchall()[0][0])
