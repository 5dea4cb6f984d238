"""Small reads of the workspace's views, without the cost of a connection."""

from collections.abc import Collection
from typing import Any

import pyarrow as pa

from cutline.store.views import Views
from cutline.store.workspace import Workspace


def fetch(workspace: Workspace, tracks: Collection[str], query: str, **tables: pa.Table) -> list[tuple[Any, ...]]:
    """Naming `tracks` leaves out files that cannot matter to them; it does not filter the rows."""
    table = Views(workspace.ledger(), tracks).read(query, **tables)
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))
