"""Joins a file that has no `id` to its track's cases by a column that they share, whatever the order of its rows."""

from dataclasses import replace
from typing import Any

from cutline.importers.columns.case_ids import id_like, tells_rows_apart
from cutline.importers.columns.mapping import Mapping
from cutline.importers.grid import fold
from cutline.importers.options import ImportOptions, mapped
from cutline.importers.reading import Reading
from cutline.schema.engine import literal
from cutline.schema.options import Action, Option
from cutline.store.batch import Batch

_COLUMNS_TRIED = 30
_JOINED = "id in the track"


def rejoined(
    batch: Batch, reading: Reading, options: ImportOptions, track: str, earlier: list[dict[str, Any]]
) -> Mapping | None:
    """The mapping to read the file with instead, if any. `earlier` are the files that the track already has."""
    mapping = reading.mapping
    guessed = mapping.guessed_id
    if not earlier or options.append or options.ids_of or "id" in mapping.stated or not (guessed or reading.numbered):
        return None
    named_by = [file["guessed_id"] for file in earlier if file.get("guessed_id")]
    if guessed and any(fold(name) == fold(guessed) or ("+" in name and "+" in guessed) for name in named_by):
        return None
    shared = _shared_columns(batch, mapping, track)
    for column, held in shared.items():
        if (found := _join_on(batch, mapping, column, held, track)) is not None:
            return None if found is mapping else found
    if guessed and not shared and track in batch.ledger.holding(batch.record).numbered:
        return replace(
            mapping, roles={role: own for role, own in mapping.roles.items() if role != "id"}, guessed_id=None
        )
    if reading.numbered:
        _check_order(batch, mapping, shared, track)
    if reading.numbered and named_by and not {"labels", "answers"} <= reading.tables.keys():
        raise mapping.grid.error(
            f"Its rows have no ids, and the cases of {track!r} are named by {named_by[0]!r}.",
            f"Give it that column. To join the files by position instead, take the earlier one back with {Action.UNDO} "
            f"and import both with {mapped('id')} (no column).",
        )
    return None


def _check_order(batch: Batch, mapping: Mapping, shared: dict[str, str], track: str) -> None:
    """An id that repeats cannot join two files, but it shows when their rows are in different orders."""
    for column in id_like(shared):
        held = f"SELECT id AS held_id, {shared[column]} AS held_key FROM cases WHERE track = {literal(track)}"
        query = f"FROM {mapping.grid.relation} JOIN ({held}) ON held_id = row::VARCHAR"
        [(row,)] = batch.fetch(f"SELECT min(row) {query} WHERE trim(held_key) <> {mapping.cell(column)}")
        if row:
            raise mapping.grid.error(
                f"It has no ids, and its {column!r} is not that of the same row in {track!r}.",
                f"Give both files a column that names each case once. For new cases, add {Option('append')}.",
                row=row,
            )


def check_counting(batch: Batch, reading: Reading, options: ImportOptions, track: str) -> None:
    """Row numbers count from 1, so beside ids that count from 0 each answer would meet its neighbour's gold."""
    numbered = track in batch.ledger.holding(batch.record).numbered
    if options.append or reading.numbered == numbered or {"labels", "answers"} <= reading.tables.keys():
        return
    if reading.numbered:
        held = " UNION ALL ".join(f"SELECT track, id FROM {table}" for table in ("labels", "answers"))
        found = batch.fetch(f"FROM ({held}) WHERE track = {literal(track)} AND id = '0' LIMIT 1")
        problem = f"Its rows have no ids and are numbered from 1, but the ids in {track!r} count from 0."
    else:
        found = reading.grid.fetch("1", f"WHERE {reading.mapping.text('id')} = '0' LIMIT 1")
        problem = f"Its ids count from 0, but the rows in {track!r} had none and are numbered from 1."
    if found:
        raise reading.grid.error(problem, f"Give both files ids, or join them by position with {mapped('id')} on both.")


def _shared_columns(batch: Batch, mapping: Mapping, track: str) -> dict[str, str]:
    """For each of the file's columns that the track's cases have too, SQL for it over `cases`."""
    query = f"SELECT DISTINCT unnest(map_keys(slices)) FROM cases WHERE track = {literal(track)}"
    slices = {fold(name): f"slices[{literal(name)}]" for (name,) in batch.fetch(query)}
    own = mapping.columns("id") if mapping.guessed_id else list(mapping.unused())
    shared = {name: slices[fold(name)] for name in id_like(own) if fold(name) in slices}
    if not mapping.guessed_id:
        shared |= dict.fromkeys(mapping.columns("state"), "state")
        shared |= {name: slices[fold(name)] for name in own if fold(name) in slices}
    return dict(list(shared.items())[:_COLUMNS_TRIED])


def _join_on(batch: Batch, mapping: Mapping, column: str, held: str, track: str) -> Mapping | None:
    """None if the column does not identify the cases on both sides; `mapping` itself if its ids already agree."""
    grid, text = mapping.grid, mapping.cell(column)
    if not tells_rows_apart(mapping, column):
        return None
    keys = f"_keys_{batch.ledger.sequence}"
    batch.fetch(f"""CREATE OR REPLACE TEMP TABLE {keys} AS
        SELECT trim({held}) AS held_key, id AS held_id
        FROM cases WHERE track = {literal(track)} AND {held} IS NOT NULL""")
    [(cases, distinct)] = batch.fetch(f"SELECT count(*), count(DISTINCT held_key) FROM {keys}")
    if distinct < cases:
        return None
    own = mapping.text("id") if mapping.guessed_id else "row::VARCHAR"
    lookup = f"LEFT JOIN {keys} ON held_key = {text}"
    [(rows, matched, moved)] = grid.fetch(
        f"count(DISTINCT {text}), count(DISTINCT held_id), count(*) FILTER (held_id <> {own})",
        lookup,
    )
    if matched <= min(rows, cases) / 2:
        return None
    if not moved:
        return mapping
    if held != "state" and not id_like([column]):
        raise grid.error(
            f"It has no ids, and shares {column!r} with the cases of {track!r}, but in another order.",
            f"If that column names the case, take the earlier file back with {Action.UNDO} and import both with "
            f"{mapped('id', column)}. To join them by position, add {mapped('id')} (no column).",
        )
    grid.note("joined_on", f"{matched:,} of its {rows:,} cases joined those of {track!r} by {column!r}.")
    joined = f"coalesce(held_id, {literal(column + ' ')} || {f'left(md5({text}), 16)' if held == 'state' else text})"
    return replace(with_ids(mapping, joined, lookup), guessed_id=None)


def with_ids(mapping: Mapping, ids: str, lookup: str) -> Mapping:
    """The mapping with other ids: SQL over the grid and the table that `lookup` joins to it."""
    grid = mapping.grid
    relation = f"(SELECT own.*, {ids} AS joined_id FROM {grid.relation} own {lookup})"
    other = replace(
        grid, relation=relation, columns=grid.columns | {_JOINED: "joined_id"}, hidden=grid.hidden | {_JOINED}
    )
    return replace(mapping, grid=other, roles=mapping.roles | {"id": {_JOINED: _JOINED}})
