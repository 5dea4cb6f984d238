"""A folder of hive partitions, as one grid. Each `key=value` in a file's path is a column."""

import os
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from cutline.importers.cells import Packing
from cutline.importers.formats.folders import dataset_name, partitions
from cutline.importers.grid import Grid, check_width, stage
from cutline.schema.engine import Connection, literal
from cutline.schema.errors import InputError


def load_partitioned(
    connection: Connection, scratch: Path, folder: Path, name: str, load: Callable[[Path, str], Grid]
) -> Grid:
    """`load` reads one file under a name. A column that a file lacks is empty in its rows."""
    grids = []
    for file, keys in partitions(folder).items():
        grid = load(file, os.path.join(name, file.relative_to(folder)))  # noqa: PTH118 (Path would spoil s3://)
        grid.columns = {key: f"{literal(value)}::VARCHAR" for key, value in keys.items()} | grid.columns
        grids.append(grid)
    if not grids:
        raise InputError("This folder is no table, or has no rows.", remedy="Name one of its files.", file=name)
    titles = list(dict.fromkeys(title for grid in grids for title in grid.columns))
    check_width(len(titles), name)
    packing = Packing(len(titles))
    selects = (
        f"SELECT {packing.select([grid.columns.get(title, 'NULL::VARCHAR') for title in titles])} FROM {grid.relation}"
        for grid in grids
    )
    relation = stage(connection, scratch, _union(list(selects)))
    starts = [0, *accumulate(grid.count() for grid in grids)]

    def origin(row: int) -> tuple[Grid, int]:
        place = bisect_left(starts, row) - 1
        return grids[place], row - starts[place]

    return replace(
        grids[0],
        name=name,
        stem=dataset_name(folder),
        relation=relation,
        columns=dict(zip(titles, packing.cells, strict=True)),
        origin=origin,
        trimmed=all(grid.trimmed for grid in grids),
        notices=list({notice.code: notice for grid in reversed(grids) for notice in grid.notices}.values()),
    )


def _union(selects: list[str]) -> str:
    """Balanced, since DuckDB limits how deep a query may be."""
    if len(selects) == 1:
        return selects[0]
    half = len(selects) // 2
    return f"({_union(selects[:half])}) UNION ALL ({_union(selects[half:])})"
