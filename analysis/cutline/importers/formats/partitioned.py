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
    preset, some_unasked = _shared_preset(grids, name), any(grid.answering != "true" for grid in grids)
    packing = Packing(len(titles) + some_unasked)

    def select(grid: Grid) -> str:
        cells = [grid.columns.get(title, "NULL::VARCHAR") for title in titles]
        return f"SELECT {packing.select(cells + [f'({grid.answering})::VARCHAR'] * some_unasked)} FROM {grid.relation}"

    relation = stage(connection, scratch, _union(list(map(select, grids))))
    dropped = {column for grid in grids for column in grid.preset.values()} - set(preset.values())
    starts = [0, *accumulate(grid.count() for grid in grids)]

    def origin(row: int) -> tuple[Grid, int]:
        place = bisect_left(starts, row) - 1
        return grids[place], row - starts[place]

    return replace(
        grids[0],
        name=name,
        stem=dataset_name(folder),
        relation=relation,
        columns={title: cell for title, cell in zip(titles, packing.cells, strict=False) if title not in dropped},
        tool=next((grid.tool for grid in grids if grid.tool), None),
        preset=preset,
        hidden={title for grid in grids for title in grid.hidden},
        answering=f"({packing.cells[-1]} = 'true')" if some_unasked else "true",
        optional_top=any(grid.optional_top for grid in grids),
        origin=origin,
        trimmed=all(grid.trimmed for grid in grids),
        notices=list({notice.code: notice for grid in reversed(grids) for notice in grid.notices}.values()),
    )


def _shared_preset(grids: list[Grid], name: str) -> dict[str, str]:
    """The roles that a tool's reader found in any of the files, as if they were one file."""
    preset = {role: column for grid in grids for role, column in grid.preset.items()}
    if "metrics" in preset and preset["metrics"] == preset.get("options"):  # one file shows that they are no choice
        del preset["options"]
    scores = {preset[role] for role in ("score", "options", "metrics") if role in preset}
    scored = [grid for grid in grids if scores & set(grid.preset.values())]
    if len({grid.tool for grid in grids if grid.tool}) > 1 or (
        scored and not any(scores <= set(grid.preset.values()) for grid in scored)
    ):
        problem = "The files of this folder hold different kinds of answer, so they are not one table."
        raise InputError(problem, remedy="Import the files of each kind by themselves.", file=name)
    if scored and not any("prediction" in grid.preset for grid in scored):
        preset.pop("prediction", None)
    return preset


def _union(selects: list[str]) -> str:
    """Balanced, since DuckDB limits how deep a query may be."""
    if len(selects) == 1:
        return selects[0]
    half = len(selects) // 2
    return f"({_union(selects[:half])}) UNION ALL ({_union(selects[half:])})"
