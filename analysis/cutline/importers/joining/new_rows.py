"""A source that is read again repeats its rows. Those that it gave before are not stored again."""

from collections.abc import Sequence
from typing import Any

from cutline.schema.engine import identifier
from cutline.schema.tables import COLUMNS, KEYS
from cutline.store.batch import Batch
from cutline.store.views import Views, keys

#: These depend on a row's place among the others, or on the columns beside it.
_INCIDENTAL = ("request", "declared")


def new_rows(batch: Batch, table: str, select: str, earlier: Sequence[dict[str, Any]]) -> str:
    """The rows that differ from what the `earlier` files of a source last said. So a correction made since stands."""
    sequences = {number for file in earlier for number in range(file["sequences"][0], file["sequences"][1] + 1)}
    views = Views(batch.ledger)
    if not sequences or not views.of(table):
        return select
    given = {column for column, *_ in batch.fetch(f"DESCRIBE {select}")}
    compared = {column: kind for column, kind in COLUMNS[table].items() if column not in _INCIDENTAL}
    own = ", ".join(
        f"{'n.' + identifier(name) if name in given else 'NULL'}::{kind}" for name, kind in compared.items()
    )
    said = f"""
        SELECT arg_max(hash({", ".join(map(identifier, compared))}), sequence) AS digest, {keys(table)}
        FROM ({views.scan(table, views.of(table))})
        WHERE sequence IN (SELECT unnest({sorted(sequences)})) GROUP BY {keys(table)}"""
    case = identifier("id" if "id" in KEYS[table] else "task")
    return f"FROM ({select}) n ANTI JOIN ({said}) o ON n.{case} = o.{case} AND hash({own}) = o.digest"
