"""Putting stored rows in a sample's order.

Joining on ids is most of the cost of reading a large track, and most reads return the same ids in the same order: every
column of one model, and often every model. So the join is done once for each order of ids, and remembered.
"""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cutline.schema.arrays import Bools, Floats
from cutline.schema.arrow import from_numpy, to_numpy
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
        spread = np.empty(self.n, values.dtype) if len(self.rows) == self.n else np.full(self.n, fill, values.dtype)
        spread[self.rows] = values
        return spread

    def floats(self, column: str) -> Floats:
        """Read-only where there is no value at all."""
        if self.table[column].null_count == len(self.rows):
            return np.broadcast_to(np.nan, self.n)
        return self.spread(to_numpy(self.table[column]), np.nan)

    def coded(self, column: str) -> Coded:
        coded = Coded.from_arrow(self.table[column])
        return Coded(self.spread(coded.codes, -1), coded.names)


class CaseIndex(Owner):
    """Which case stands in which row. `table` has part, id, gold, gold_alt and assigned.

    The cases are in the table's order or, with `sort`, in order of part and id.
    """

    def __init__(self, views: Views, scope: Scope, table: pa.Table, *, sort: bool = False) -> None:
        self.scope, self.n, self._views = scope, table.num_rows, views
        self.any_raw = views.ledger.any_raw
        self.scans: dict[Hashable, np.ndarray[Any, Any]] = {}
        self._table, self._joining = table.select(["part", "id", "gold", "gold_alt", "assigned"]), threading.Lock()
        keys, rows = table.select(["part", "id"]), np.arange(self.n, dtype=np.int32)
        self._sorting = None
        if sort:
            self._sorting = views.read("SELECT row FROM keys ORDER BY part, id", keys=numbered(keys, "row"))["row"]
            rows[to_numpy(self._sorting)] = rows.copy()
        self._orders: list[tuple[pa.Table, np.ndarray[Any, Any]]] = [(keys, rows)]
        own, gold = Aligned(table, rows, self.n), table["gold"]
        self.track = Coded(own.spread(to_numpy(table["part"]), 0), scope.tracks)
        # Words are coded in the sample's order, so that ties between them break alike however they were imported.
        self.gold = own.coded("gold") if gold.type == pa.bool_() else Coded.from_arrow(self.labels["gold"])

    @cached_property
    def labels(self) -> pa.Table:
        """The table, in the sample's order. Most figures need no ids, so it is put in order on first use."""
        return self._table if self._sorting is None else _taken(self._table, self._sorting)

    @property
    def keys(self) -> pa.Table:
        return self.labels.select(["part", "id"])

    def in_order(self, compute: Callable[[pa.ChunkedArray], NDArray[Any]], column: str) -> NDArray[Any]:
        """A value for each case from one column of the table, with no need to put that column in order."""
        values = compute(self._table[column])
        return values if self._sorting is None else values[to_numpy(self._sorting)]

    def accepts(self, prediction: Coded) -> Bools:
        accepted = prediction.same(self.gold)
        if self._table["gold_alt"].null_count < self.n:
            others = self.labels["gold_alt"].combine_chunks()
            rows = to_numpy(others.value_parent_indices())
            accepted[rows[prediction[rows].same(Coded.from_arrow(pa.chunked_array([others.flatten()])))]] = True
        return accepted

    def read(self, query: str) -> pa.Table:
        columns = (
            f"CASE part {' '.join(f'WHEN {i} THEN {literal(getattr(p, c))}' for i, p in enumerate(self.scope.parts))} "
            f"END::VARCHAR AS {c}"
            for c in ("track", "question", "type", "positive")
        )
        sample = f"SELECT * REPLACE (gold::VARCHAR AS gold), {', '.join(columns)} FROM _keys"
        query = f"WITH sample AS NOT MATERIALIZED ({sample}) FROM ({query})"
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
        return Aligned(table, rows, self.n)

    def scan_of(self, model: str, variant: str) -> Hashable | None:
        """A model's answers come in a fixed order where they are one track's, read with no join."""
        return (model, variant) if len(self.scope.parts) == 1 and self._views.is_plain("answers") else None

    def has_all(self, scan: Hashable, query: str) -> bool:
        """Whether every row of a scan, which `query` gives the part and id of, is one of these cases."""
        if scan not in self.scans:
            self.align_scan(scan, query)
        return bool(self.scans[scan].min(initial=0) >= 0)

    def rows_of(self, keys: pa.Table) -> np.ndarray[Any, Any]:
        with self._joining:
            return self._rows_of(keys)

    def _rows_of(self, keys: pa.Table) -> np.ndarray[Any, Any]:
        for known, rows in self._orders:
            if known.slice(0, len(keys)).equals(keys):
                return rows[: len(keys)]
        mine, places = self._orders[0]
        tables = {"mine": mine.append_column("row", from_numpy(places)), "theirs": numbered(keys, "position")}
        pairs = self._views.read("SELECT row, position FROM mine JOIN theirs USING (part, id)", **tables)
        rows = np.full(len(keys), -1, dtype=np.int32)
        rows[to_numpy(pairs["position"])] = to_numpy(pairs["row"])
        if sum(len(known) for known, _ in self._orders) + len(keys) <= IDS_KEPT:
            self._orders.append((keys, rows))
        return rows


def with_labels(keys: pa.Table, labels: pa.Table) -> pa.Table:
    """`keys` (part and id) in their own order, beside the other columns of `labels`; null where it lacks the case."""

    def names(table: pa.Table, pooled: bool) -> pa.ChunkedArray:
        return pc.binary_join_element_wise(table["part"].cast(pa.string()), table["id"], ":") if pooled else table["id"]

    pooled = bool(pc.max(keys["part"]).as_py() or pc.max(labels["part"]).as_py())
    rest = _taken(labels.drop_columns(["part", "id"]), pc.index_in(names(keys, pooled), names(labels, pooled)))
    return pa.Table.from_arrays([*keys.columns, *rest.columns], [*keys.column_names, *rest.column_names])


def _taken(table: pa.Table, rows: pa.Array | pa.ChunkedArray) -> pa.Table:
    """`table.take(rows)`, with no work on the columns that hold nothing."""
    columns = (pa.nulls(len(rows), c.type) if c.null_count == len(c) else c.take(rows) for c in table.columns)
    return pa.Table.from_arrays(list(columns), table.column_names)


def numbered(table: pa.Table, name: str) -> pa.Table:
    return table.append_column(name, from_numpy(np.arange(len(table), dtype=np.int32)))
