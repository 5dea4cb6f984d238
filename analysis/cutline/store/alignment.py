"""Putting stored rows in a sample's order.

Joining on ids is most of the cost of reading a large track, and most reads return the same ids in the same order: every
column of one model, and often every model. So the join is done once for each order of ids, and remembered.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cutline.schema.arrays import Bools, Floats
from cutline.schema.coded import Coded
from cutline.schema.engine import literal
from cutline.store.cache import Owner
from cutline.store.scope import Scope
from cutline.store.views import Views

#: How many ids, over all the orders remembered, are worth their memory.
IDS_KEPT = 6_000_000


@dataclass(frozen=True)
class Aligned:
    """Row i of `table` belongs to case `rows[i]` of a sample of `n`."""

    table: pa.Table
    rows: np.ndarray[Any, Any]
    n: int

    @cached_property
    def _in_order(self) -> bool:
        return len(self.rows) == self.n and bool((self.rows[1:] > self.rows[:-1]).all())

    def spread(self, values: np.ndarray[Any, Any], fill: object) -> np.ndarray[Any, Any]:
        if self._in_order:
            return np.require(values, requirements="W")
        spread = np.full(self.n, fill, dtype=values.dtype)
        spread[self.rows] = values
        return spread

    def floats(self, column: str) -> Floats:
        if self.table[column].null_count == len(self.rows):
            return np.full(self.n, np.nan)
        return self.spread(self.table[column].to_numpy(), np.nan)

    def coded(self, column: str) -> Coded:
        coded = Coded.from_arrow(self.table[column])
        return Coded(self.spread(coded.codes, -1), coded.names)


class CaseIndex(Owner):
    """Which case stands in which row. `table` has part, id, gold, gold_alt and assigned, in the sample's order."""

    def __init__(self, views: Views, scope: Scope, table: pa.Table) -> None:
        self.scope, self.n, self._views = scope, table.num_rows, views
        self.any_raw = views.ledger.any_raw
        self.track = Coded(table["part"].to_numpy(), scope.tracks)
        self.gold = Coded.from_arrow(table["gold"])
        self.labels = table.select(["part", "id", "gold", "gold_alt", "assigned"])
        self.keys = table.select(["part", "id"])
        self.scans: dict[Hashable, np.ndarray[Any, Any]] = {}
        self._orders: list[tuple[pa.Table, np.ndarray[Any, Any]]] = [(self.keys, np.arange(self.n, dtype=np.int32))]

    def accepts(self, prediction: Coded) -> Bools:
        accepted = prediction.same(self.gold)
        if self.labels["gold_alt"].null_count < self.n:
            others = self.labels["gold_alt"].combine_chunks()
            rows = others.value_parent_indices().to_numpy()
            accepted[rows[prediction[rows].same(Coded.from_arrow(pa.chunked_array([others.flatten()])))]] = True
        return accepted

    def read(self, query: str) -> pa.Table:
        columns = (
            f"CASE part {' '.join(f'WHEN {i} THEN {literal(getattr(p, c))}' for i, p in enumerate(self.scope.parts))} "
            f"END::VARCHAR AS {c}"
            for c in ("track", "question", "type", "positive")
        )
        query = f"WITH sample AS NOT MATERIALIZED (SELECT *, {', '.join(columns)} FROM _keys) FROM ({query})"
        return self._views.read(query, _keys=numbered(self.labels, "row"))

    def align(self, query: str) -> Aligned:
        """`query` gives `part`, `id` and other columns, with at most one row for a case. Other cases are dropped."""
        return self.align_scan(None, query)

    def align_scan(self, scan: Hashable | None, query: str) -> Aligned:
        """As `align`. Queries of one `scan` give the same cases in the same order, so only the first reads ids."""
        if scan not in self.scans:
            found = self._views.read(query)
            rows = self.rows_of(found.select(["part", "id"]))
            if scan is not None:
                self.scans[scan] = rows
            return self._aligned(found.drop_columns(["part", "id"]), rows)
        found, rows = self._views.read(f"SELECT * EXCLUDE (part, id) FROM ({query})"), self.scans[scan]
        return self._aligned(found, rows[: len(found)])

    def _aligned(self, table: pa.Table, rows: np.ndarray[Any, Any]) -> Aligned:
        if rows.min(initial=0) < 0:
            table, rows = table.filter(rows >= 0), rows[rows >= 0]
        return Aligned(table, rows, len(self.keys))

    def scan_of(self, model: str, variant: str) -> Hashable | None:
        """A model's answers come in a fixed order where they are one track's, read with no join."""
        return (model, variant) if len(self.scope.parts) == 1 and self._views.is_plain("answers") else None

    def rows_of(self, keys: pa.Table) -> np.ndarray[Any, Any]:
        for known, rows in self._orders:
            if known.slice(0, len(keys)).equals(keys):
                return rows[: len(keys)]
        tables = {"mine": numbered(self.keys, "row"), "theirs": numbered(keys, "position")}
        pairs = self._views.read("SELECT row, position FROM mine JOIN theirs USING (part, id)", **tables)
        rows = np.full(len(keys), -1, dtype=np.int32)
        rows[pairs["position"].to_numpy()] = pairs["row"].to_numpy()
        if sum(len(known) for known, _ in self._orders) + len(keys) <= IDS_KEPT:
            self._orders.append((keys, rows))
        return rows


def with_labels(keys: pa.Table, labels: pa.Table) -> pa.Table:
    """`keys` (part and id) in their own order, beside the other columns of `labels`; null where it lacks the case."""

    def names(table: pa.Table, pooled: bool) -> pa.ChunkedArray:
        return pc.binary_join_element_wise(table["part"].cast(pa.string()), table["id"], ":") if pooled else table["id"]

    pooled = bool(pc.max(keys["part"]).as_py() or pc.max(labels["part"]).as_py())
    rows, rest = pc.index_in(names(keys, pooled), names(labels, pooled)), labels.drop_columns(["part", "id"])
    found = (
        pa.nulls(len(keys), column.type) if column.null_count == len(column) else column.take(rows)
        for column in rest.columns
    )
    return pa.Table.from_arrays([*keys.columns, *found], [*keys.column_names, *rest.column_names])


def numbered(table: pa.Table, name: str) -> pa.Table:
    return table.append_column(name, pa.array(np.arange(len(table), dtype=np.int32)))
