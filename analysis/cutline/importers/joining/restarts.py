"""Ids and row numbers that start again in each file. A later file's get its name in front, or are counted on."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cutline.importers.files import stem
from cutline.importers.grid import quoted
from cutline.importers.options import mapped
from cutline.importers.reading import Reading
from cutline.schema.engine import literal, literals
from cutline.schema.options import Option
from cutline.store.batch import Batch

Files = Sequence[dict[str, Any]]


def file_named(reading: Reading, name: str, earlier: Files) -> dict[str, Any]:
    """The newest earlier file of this name."""
    for same in (str, lambda path: Path(path).name, stem):
        if found := [file for file in earlier if same(file["name"]) == same(name) and len(file["tracks"]) == 1]:
            return found[-1]
    names = dict.fromkeys(Path(file["name"]).name for file in earlier)
    remedy = f"Give {Option('ids_of')} one of {quoted(names, 20)}." if names else "Import that file first."
    raise reading.grid.error(f"No file named {name!r} was imported into one track.", remedy)


def new_prefix(reading: Reading, earlier: Files) -> str:
    taken, name = {file.get("id_prefix") for file in earlier}, reading.grid.stem
    return next(prefix for n in range(1, len(taken) + 2) if (prefix := f"{name}{f'-{n}' * (n > 1)}:") not in taken)


def check_whose_ids(batch: Batch, reading: Reading, tracks: Sequence[str], earlier: Files) -> None:
    """Where ids have started again, an id alone no longer names one case."""
    own = [file for file in earlier if set(file["tracks"]) & set(tracks)]
    prefixes = list({file["id_prefix"] for file in own if file.get("id_prefix")})
    if not prefixes or reading.mapping.kind == "steps":
        return
    ids = f"SELECT {reading.mapping.text('id')} AS id FROM {reading.grid.relation}"
    if any(reading.grid.count(f"starts_with({reading.mapping.text('id')}, {literal(p)})") for p in prefixes):
        return
    held = " UNION ALL ".join(f"SELECT id FROM {t} WHERE track IN ({literals(tracks)})" for t in ("labels", "answers"))
    prefixed = f"SELECT prefix || id AS id FROM ({ids}), unnest([{literals(prefixes)}]) names(prefix)"
    if batch.fetch(f"FROM ({prefixed}) SEMI JOIN ({held}) USING (id) LIMIT 1"):
        raise _ambiguous(reading, "Ids", own)


def check_positions(reading: Reading, tracks: Sequence[str], earlier: Files) -> None:
    """Before a file with no ids joins another by position: one row too few would shift every label after it."""
    own = [file for file in earlier if set(file["tracks"]) & set(tracks) and file["numbered"] and file["records"]]
    if not own:
        return
    rows = reading.grid.count()
    last = max(file.get("offset", 0) + file["records"] for file in own)
    if rows != last and len({file.get("offset", 0) for file in own}) > 1:
        raise _ambiguous(reading, "Row numbers", own)
    if "id" not in reading.mapping.stated and rows not in (last, *(file["records"] for file in own)):
        raise reading.grid.error(
            f"It has no ids, so it can only join by position; but it has {rows:,} rows, and "
            f"{Path(own[-1]['name']).name} has {own[-1]['records']:,}.",
            f"Give both files ids. If its rows are that file's, in order from the first, add {mapped('id')} (no "
            f"column). If they are new cases, add {Option('append')}.",
        )


def _ambiguous(reading: Reading, what: str, files: Files) -> Exception:
    names = [Path(file["name"]).name for file in files if file["models"]] or [Path(f["name"]).name for f in files]
    return reading.grid.error(
        f"{what} start again in each of {quoted(dict.fromkeys(names))}, so its rows could belong to any of them.",
        f"Say which, as in {Option('ids_of', names[-1])}. If they are new cases, add {Option('append')}.",
    )
