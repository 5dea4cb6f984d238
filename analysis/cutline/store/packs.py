"""Packs: copies of many small parts in one file, since opening a file costs as much as reading thousands of rows.

The parts stay the only record. A pack is read in their place only while all of them are wanted, and it is intact.
"""

import json
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import duckdb

from cutline.schema.engine import bare_literal, connect, path_literal
from cutline.store.files import checksum, is_intact, write_whole
from cutline.store.ledger import GRACE_SECONDS, Ledger, Part

#: Parts are packed once so many imports have brought small ones about the same things.
IMPORTS_TO_PACK = 8
SMALL_PART, FULL_PACK = 100_000, 1_000_000
#: Building dictionaries of ids and scores, only to drop them as too large, would take most of the time.
PARQUET = (
    "FORMAT parquet, PARQUET_VERSION v2, COMPRESSION zstd, COMPRESSION_LEVEL 1, DICTIONARY_SIZE_LIMIT 2048, "
    "WRITE_BLOOM_FILTER false"
)


class Pack(NamedTuple):
    path: Path
    crc: int
    rows: int
    parts: frozenset[str]


def packs_in(root: Path) -> tuple[Pack, ...]:
    """The intact ones, oldest first."""
    listed = map(_pack, sorted(_folder(root).glob("*.json")))
    return tuple(pack for pack in listed if pack and is_intact(str(pack.path), pack.crc))


def repack(ledger: Ledger, scratch: Path) -> None:
    """Call with the data lock held. Packs only save time, so a failure to write one is no error."""
    with suppress(OSError, duckdb.Error):
        live = {part.file for part in ledger.parts}
        kept = [pack for pack in packs_in(ledger.root) if pack.parts <= live]
        for parts, files in _due(ledger, {file for pack in kept for file in pack.parts}):
            growing = _outgrown([pack for pack in kept if pack.parts <= files], sum(part.rows for part in parts))
            kept = [*(pack for pack in kept if pack not in growing), _write(ledger, growing, parts, scratch)]
        _sweep(_folder(ledger.root), {pack.path.stem for pack in kept})


def _outgrown(packs: list[Pack], rows: int) -> list[Pack]:
    """The newest packs that join so many new rows. Each at least doubles, so a row is rewritten only a few times."""
    joining: list[Pack] = []
    for pack in reversed(packs):
        if pack.rows > min(rows, FULL_PACK):
            break
        joining, rows = [pack, *joining], rows + pack.rows
    return joining


def _due(ledger: Ledger, packed: set[str]) -> Iterator[tuple[list[Part], set[str]]]:
    """Each kind's parts that are to be packed, with the files of all its parts."""
    kinds: dict[object, list[tuple[int, Part]]] = defaultdict(list)
    for record in ledger.imports:
        for part in (part for part in record.parts if part.rows < SMALL_PART):
            kinds[part.table, part.loose, part.overlaps, part.subjects()].append((record.number, part))
    for members in kinds.values():
        waiting = [(number, part) for number, part in members if part.file not in packed]
        if len({number for number, _ in waiting}) >= IMPORTS_TO_PACK and all(
            ledger.intact(part) for _, part in waiting
        ):
            yield [part for _, part in waiting], {part.file for _, part in members}


def _write(ledger: Ledger, packs: list[Pack], parts: list[Part], scratch: Path) -> Pack:
    path = _folder(ledger.root) / f"{time.time_ns():x}-{uuid.uuid4().hex[:6]}.parquet"
    files, draft = (
        ", ".join(map(path_literal, [*(pack.path for pack in packs), *map(ledger.path, parts)])),
        scratch / path.name,
    )
    with connect() as connection:
        query = f"FROM read_parquet([{files}], hive_partitioning = false, union_by_name = true)"
        [(rows,)] = connection.execute(f"COPY ({query}) TO {bare_literal(draft)} ({PARQUET})").fetchall()
    pack = Pack(
        path, checksum(draft), rows, frozenset(part.file for part in parts).union(*(pack.parts for pack in packs))
    )
    path.parent.mkdir(exist_ok=True)
    draft.rename(path)
    write_whole(path.with_suffix(".json"), json.dumps({"crc": pack.crc, "rows": rows, "parts": sorted(pack.parts)}))
    return pack


def _sweep(folder: Path, kept: set[str]) -> None:
    """A pack that is no longer listed stays a while, for readers that started before the change."""
    for listing in [path for path in folder.glob("*.json") if path.stem not in kept]:
        listing.with_suffix(".retired").touch()
        listing.unlink()
    for path in [path for path in folder.glob("*.parquet") if path.stem not in kept]:
        if not (mark := path.with_suffix(".retired")).exists() or time.time() - mark.stat().st_mtime > GRACE_SECONDS:
            path.unlink()
            mark.unlink(missing_ok=True)


def _folder(root: Path) -> Path:
    return root / "parts" / "packs"


@lru_cache(maxsize=1024)
def _pack(listing: Path) -> Pack | None:
    try:
        said = json.loads(listing.read_bytes())
        return Pack(listing.with_suffix(".parquet"), said["crc"], said["rows"], frozenset(said["parts"]))
    except (OSError, ValueError, KeyError, TypeError):
        return None
