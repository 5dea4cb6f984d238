"""A file that is imported again under its name: the earlier rows that remain, and replacing the earlier import."""

from collections.abc import Iterator, Sequence
from typing import Any

from cutline.importers.files import stem
from cutline.importers.grid import Grid, quoted
from cutline.importers.joining.names import original
from cutline.importers.options import ImportOptions
from cutline.schema.engine import literals
from cutline.schema.errors import InputError
from cutline.schema.options import Action, Option
from cutline.schema.wording import plural
from cutline.store.batch import Batch
from cutline.store.ledger import Import, Ledger

#: Options that pick another part of a file, or store it in another place.
_PARTS = ("variant", "labels", "question", "sheet", "table", "query", "only", "skip")


def files_in_force(ledger: Ledger) -> Iterator[tuple[Import, dict[str, Any]]]:
    """The files of the imports so far, apart from those undone or damaged."""
    for record in ledger.imports:
        if not record.undone and all(map(ledger.intact, record.parts)):
            yield from ((record, file) for file in record.files)


def replace_earlier(batch: Batch, uploads: Sequence[tuple[str, ImportOptions]]) -> list[int]:
    """Take back, as part of this import, the earlier imports of these files. Returns their numbers."""
    found = {}
    for record, file in files_in_force(batch.ledger):
        if any(_is_same_file(file, name, options) for name, options in uploads):
            found[record.number] = record
    for record in found.values():
        if others := [f["name"] for f in record.files if not any(_is_same_file(f, *upload) for upload in uploads)]:
            raise InputError(
                f"Import {record.number} also brought {quoted(others)}, which replacing it would remove.",
                remedy=f"Import them again with it, or take it back yourself with {Action.UNDO}.",
            )
        batch.ledger = batch.ledger.undoing(record.number)
    return list(found)


def check_older_rows(batch: Batch, before: Ledger, grid: Grid, options: ImportOptions) -> None:
    """Call once the file is stored. An earlier one that it overlaps only in part would leave rows behind."""
    for record, file in files_in_force(batch.ledger):
        if record.number == batch.record.number or options.append or not _is_same_file(file, grid.name, options):
            continue
        table = next((table for table in ("answers", "steps", "labels") if file["rows"].get(table)), None)
        if table is None or not file["tracks"] or ("sequences" not in file and len(record.files) > 1):
            continue
        first, last = file.get("sequences") or (0, batch.ledger.sequence)
        own = f"import = {record.number:d} AND sequence BETWEEN {first:d} AND {last:d}"
        view = "scored" if table == "answers" else table
        query = f"SELECT count(*) FROM {view} WHERE {own} AND track IN ({literals(file['tracks'])})"
        [(left,)] = batch.fetch(query)
        [(had,)] = Batch(before, batch.record, batch.database, batch.scratch).fetch(query) if left else [(0,)]
        if 0 < left < had:
            raise grid.error(
                f"Import {record.number}, of the same name, has {plural(left, table[:-1])} that this one lacks.",
                f"If it takes that file's place, add {Option('replace')}. To keep those rows as well, add "
                f"{Option('corrections')}.",
            )


def _is_same_file(file: dict[str, Any], name: str, options: ImportOptions) -> bool:
    if original(file["name"]) != original(name):
        return False
    before = ImportOptions.of(**{key: value for key, value in file["options"].items() if key in _PARTS})
    if any(getattr(before, key) != getattr(options, key) for key in _PARTS):
        return False
    return all(
        (stated in file[f"{key}s"] if stated else key not in file["options"] and stem(file["name"]) == stem(name))
        or (key == "model" and not file["models"])
        for key, stated in (("track", options.track), ("model", options.model))
    )
