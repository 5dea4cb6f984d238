"""Bringing files into a workspace: all of them or none, and no change when repeated."""

import hashlib
import json
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from cutline.importers.files import data_files, file_digest, stem
from cutline.importers.formats.columnar import write_frame
from cutline.importers.gold_checks import stray_gold
from cutline.importers.grid import quoted
from cutline.importers.import_checks import (
    Meanings,
    count_failures,
    keep_earlier_times,
    note_replaced_rows,
    relabelled,
    restore_settings,
)
from cutline.importers.joining import Joiner
from cutline.importers.manifests import read_manifest
from cutline.importers.mapping import map_columns
from cutline.importers.options import ImportOptions
from cutline.importers.reading import Reading, load_grid, read_mapped
from cutline.schema.errors import InputError, WorkspaceError
from cutline.schema.options import Action, Option
from cutline.schema.results import Notice, Progress
from cutline.store.batch import Batch
from cutline.store.files import unwritable
from cutline.store.workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd

_NOUNS = {"labels": "gold label", "answers": "answer", "steps": "agent step", "cases": "case"}


@dataclass(frozen=True)
class Upload:
    """A file to import. `name` is what messages call it, and its stem the default track and model."""

    path: Path
    options: ImportOptions = field(default_factory=ImportOptions)
    name: str = ""

    @property
    def title(self) -> str:
        return self.name or str(self.path)


@dataclass(frozen=True)
class ImportedFile:
    name: str
    digest: str  # of its bytes, stem and options
    content: str  # of its bytes alone
    options: dict[str, Any]
    kind: str
    records: int
    roles: dict[str, list[str]]
    tracks: tuple[str, ...]
    models: tuple[str, ...]
    numbered: bool
    rows: dict[str, int]
    failures: int
    standing: int = 0  # the failures that leave an earlier answer in place

    @property
    def mapping(self) -> str:
        """The roles that were given to a column of another name."""
        named = {role: columns for role, columns in self.roles.items() if columns != [role] and self.kind == "table"}
        return " ".join(f"{role}={_title(columns).replace(', ', ',')}" for role, columns in named.items())


@dataclass(frozen=True)
class ImportResult:
    """`number` is what `undo` takes; it is None when nothing changed."""

    number: int | None
    files: tuple[ImportedFile, ...]
    unchanged: tuple[str, ...]
    rows: dict[str, int]
    superseded: dict[str, int]
    summary: str
    warnings: tuple[Notice, ...]

    @property
    def tracks(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(track for file in self.files for track in file.tracks))


def import_files(
    workspace: Workspace, paths: str | Path | Iterable[str | Path], *, progress: Progress | None = None, **options: Any
) -> ImportResult:
    """Import files, folders and manifests. The options are the flags of `cutline import`; `map` may be a dict."""
    base, uploads = options.pop("base", None), []
    notices: list[Notice] = []
    given = ImportOptions.of(**options)
    listed = [Path(path).expanduser() for path in ([paths] if isinstance(paths, str | Path) else paths)]
    for path in listed:
        if path.suffix.lower() == ".toml":
            manifest = read_manifest(path, base=base, overrides=given)
            uploads += [Upload(file, own) for file, own in manifest.files]
            notices += manifest.notices
        else:
            uploads += [
                Upload(file, given) for file in data_files(path) if workspace.root not in file.resolve().parents
            ]
    result = import_uploads(
        workspace, uploads, name=_title([path.resolve().name for path in listed]), progress=progress
    )
    return replace(result, warnings=(*notices, *result.warnings))


def import_frame(workspace: Workspace, frame: "pd.DataFrame", *, name: str = "frame", **options: Any) -> ImportResult:
    """Import a pandas frame as if it were a file called `name`."""
    with tempfile.TemporaryDirectory() as folder:
        path = write_frame(frame, Path(folder), name=name)
        return import_uploads(workspace, [Upload(path, ImportOptions.of(**options), name)])


def import_uploads(
    workspace: Workspace,
    uploads: Sequence[Upload],
    *,
    name: str = "",
    again: bool = False,
    progress: Progress | None = None,
) -> ImportResult:
    """One import of several files, each with its own options. With `again`, those imported before are read anew."""
    if not uploads:
        raise InputError("There is nothing to import.", remedy="Name a file, a folder or a manifest.")
    report = progress or (lambda _: None)
    contents = {path: file_digest(path) for path in {upload.path for upload in uploads}}
    by_digest = {_digest(upload, contents[upload.path]): upload for upload in uploads}
    name = name or _title([Path(upload.title).name for upload in uploads])
    try:
        with workspace.importing(name=name, digest=hashlib.sha256("".join(by_digest).encode()).hexdigest()) as batch:
            done = set() if again else {file["digest"] for file in _files_in_force(batch)}
            fresh = {digest: upload for digest, upload in by_digest.items() if digest not in done}
            unchanged = tuple(upload.title for digest, upload in by_digest.items() if digest in done)
            if not fresh:
                stale = relabelled(batch, by_digest.keys())
                raise _Unchanged
            importer = _Importer(batch, Meanings(workspace.settings, batch))
            importer.run(fresh, contents, report)
    except _Unchanged:
        summary = f"Nothing changed: already imported {quoted(unchanged, 3)} with these options."
        summary += " To bring back rows that a later import superseded, undo that one."
        return ImportResult(None, (), unchanged, {}, {}, summary, stale)
    except duckdb.OutOfMemoryException as error:
        raise WorkspaceError(
            "The import ran out of memory.", remedy="Set CUTLINE_MEMORY=4GB, or split the file."
        ) from error
    except OSError as error:
        raise unwritable(workspace.root, str(error)) from error
    importer.meanings.save()
    record, files = batch.record, tuple(importer.files)
    summary = _summary(files, record.superseded, unchanged)
    strays = stray_gold(workspace, {track for file in files for track in file.tracks}, yes_no=False)
    importer.notices += [stray.notice for stray in strays]
    return ImportResult(
        record.number, files, unchanged, record.rows, record.superseded, summary, tuple(importer.notices)
    )


@dataclass(frozen=True)
class Undone:
    number: int
    name: str
    summary: str


def undo_import(workspace: Workspace, number: int | None = None) -> Undone:
    """Take back an import, by default the last, with the track settings that it made."""
    record = workspace.undo(number)
    restore_settings(workspace.settings, record.details.get("settings", {}))
    back = " What it superseded is back." if record.superseded else ""
    summary = f"Undid import {record.number} ({record.name}), which had added {counted(record.rows)}.{back}"
    return Undone(record.number, record.name, summary)


class _Unchanged(Exception):
    """Leaves the batch without committing it."""


class _Importer:
    def __init__(self, batch: Batch, meanings: Meanings) -> None:
        self.batch, self.meanings = batch, meanings
        self.files: list[ImportedFile] = []
        self.notices: list[Notice] = []

    def run(self, uploads: dict[str, Upload], contents: dict[Path, str], report: Progress) -> None:
        batch, readings = self.batch, {}
        for done, (digest, upload) in enumerate(uploads.items()):
            grid = load_grid(batch.connection, batch.scratch, upload.path, upload.options, name=upload.title)
            report((done + 0.6) / len(uploads) * 0.6)
            readings[digest] = read_mapped(map_columns(grid, upload.options), batch.scratch, upload.options)
            report((done + 1) / len(uploads) * 0.6)
        # Cases go first, so that the rows that name no track find them.
        order = sorted(readings, key=lambda digest: _rank(readings[digest]))
        for done, digest in enumerate(order, 1):
            self._store(uploads[digest], readings[digest], digest, contents[uploads[digest].path])
            report(0.6 + 0.4 * done / len(order))
        if not batch.record.rows:
            raise InputError(
                "The files hold no gold label, answer or case to store.", remedy="Check the mapping and the filters."
            )
        self.notices += self.meanings.check({track for file in self.files for track in file.tracks})
        details = {
            "files": [asdict(file) for file in self.files],
            "warnings": [asdict(notice) for notice in self.notices],
        }
        batch.record = replace(
            batch.record, details=batch.record.details | details | {"settings": self.meanings.record()}
        )

    def _store(self, upload: Upload, reading: Reading, digest: str, content: str) -> None:
        batch, options = self.batch, upload.options
        earlier = [*_files_in_force(batch), *map(asdict, self.files)]
        numbered = batch.ledger.holding(batch.record).numbered
        joiner = Joiner(batch, reading, numbered=numbered)
        placement = joiner.place(track=options.track, append=options.append)
        if reading.mapping.kind == "table" and "score" not in reading.mapping.roles:
            asked = (
                None
                if "question" in reading.mapping.roles and not options.question
                else joiner.asked_type(placement, options.question)
            )
            if asked and asked != reading.type:
                reading = read_mapped(reading.mapping, batch.scratch, options, asked=asked)
        selects = {table: joiner.selects(placement, table, select) for table, select in reading.tables.items()}
        same_bytes = any(file["content"] == content and set(file["tracks"]) & set(placement.tracks) for file in earlier)
        by_position = reading.numbered and not options.append and not same_bytes
        if by_position and set(placement.tracks) & joiner.catalog.tracks.keys():
            note_replaced_rows(reading.grid, {table: parts[0][0] for table, parts in selects.items()})
        if options.append and not reading.numbered:
            reading.grid.note("append", f"its rows have ids, so {Option('append')} changes nothing.")
        if reading.numbered:
            batch.record = replace(
                batch.record,
                details={"numbered": sorted({*batch.record.details.get("numbered", ()), *placement.tracks})},
            )
        before, rows = len(batch.record.parts), dict.fromkeys(selects, 0)
        for table, parts in selects.items():
            for select, loose in parts:
                own = keep_earlier_times(batch, select, reading) if table == "cases" else select
                rows[table] += batch.add(table, _only_news(table, own, reading), loose=loose)
        added = batch.record.parts[before:]
        failures, standing = count_failures(batch, added)
        if standing and by_position and ("labels" in selects or "state" in reading.mapping.roles):
            raise reading.grid.error(
                f"It has no ids, and {standing:,} of its rows have no answer where an earlier file's row of the same "
                "number has one. That answer would be paired with this file's case.",
                f"For new cases, add {Option('append')}. To replace the earlier file, take it back first with "
                f"{Action.UNDO}.",
            )
        models = [c.name for part in added if part.table in ("answers", "steps") for c in part.contents if c.name]
        self.meanings.remember(reading, options, added)
        self.notices += reading.grid.notices
        self.files.append(
            ImportedFile(
                name=upload.title,
                digest=digest,
                content=content,
                options=options.stated(),
                kind=reading.mapping.kind,
                records=reading.grid.count(),
                roles={role: reading.mapping.columns(role) for role in reading.mapping.roles},
                tracks=placement.tracks if added else (),
                models=tuple(dict.fromkeys(models)),
                numbered=reading.numbered,
                rows=rows,
                failures=failures,
                standing=standing,
            )
        )


def _only_news(table: str, select: str, reading: Reading) -> str:
    """What stands beside answers adds to their cases. It does not restate them, which would slow every later query."""
    if table == "questions" and reading.mapping.kind == "table":
        return f"FROM ({select}) ANTI JOIN questions USING (track, id, question)"
    if table == "cases" and "labels" not in reading.tables and "answers" in reading.tables:
        fields = ("state", "group", "split", *({"time", "weight"} & reading.mapping.roles.keys()))
        same = " AND ".join(f'(n."{name}" IS NULL OR n."{name}" = o."{name}")' for name in fields)
        return f"""
            FROM ({select}) n ANTI JOIN (FROM cases WHERE declared) o ON n.track = o.track AND n.id = o.id AND {same}
            AND (n.slices IS NULL OR list_has_all(map_entries(o.slices), map_entries(n.slices)))"""
    return select


def _rank(reading: Reading) -> tuple[bool, bool]:
    declares = "answers" not in reading.tables and ("questions" in reading.tables or "state" in reading.mapping.roles)
    return not declares, "labels" not in reading.tables


def _files_in_force(batch: Batch) -> list[dict[str, Any]]:
    """The files of earlier imports, apart from those undone or damaged."""
    ledger = batch.ledger
    live = (record for record in ledger.imports if not record.undone and all(map(ledger.intact, record.parts)))
    return [file for record in live for file in record.details.get("files", ()) if isinstance(file, dict)]


def _digest(upload: Upload, content: str) -> str:
    """The stem counts unless the options leave it nothing to name."""
    options = upload.options
    named = "" if options.track and options.model else stem(upload.title)
    return hashlib.sha256(json.dumps([content, named, options.stated()], sort_keys=True).encode()).hexdigest()


def _title(names: Sequence[str]) -> str:
    names = list(dict.fromkeys(names))
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def counted(rows: dict[str, int]) -> str:
    """`3 gold labels and 1 answer`. Cases are mentioned only when there is nothing else."""
    shown = {table: rows[table] for table in _NOUNS if rows.get(table) and table != "cases"}
    shown = shown or {"cases": rows.get("cases") or rows.get("questions", 0)}
    return " and ".join(f"{count:,} {_NOUNS[table]}{'s' * (count != 1)}" for table, count in shown.items())


def _summary(files: Sequence[ImportedFile], superseded: dict[str, int], unchanged: Sequence[str]) -> str:
    rows = {table: sum(file.rows.get(table, 0) for file in files) for table in (*_NOUNS, "questions")}
    tracks = list(dict.fromkeys(track for file in files for track in file.tracks))
    models = list(dict.fromkeys(model for file in files for model in file.models))
    summary = f"Imported {counted(rows)}" + (f" by {quoted(models, 4)}" if models else "")
    summary += f" into the track {tracks[0]!r}." if len(tracks) == 1 else f" into {len(tracks)} tracks."
    if failures := sum(file.failures - file.standing for file in files):
        summary += f" {failures:,} failed or {'is' if failures == 1 else 'are'} empty, and will count as unscored."
    if standing := sum(file.standing for file in files):
        summary += (
            f" For {standing:,} that failed or {'is' if standing == 1 else 'are'} empty, the earlier answer stands."
        )
    if replaced := {table: count for table, count in superseded.items() if table in ("labels", "answers", "steps")}:
        summary += f" They supersede {counted(replaced)}."
    if unchanged:
        summary += f" Skipped {len(unchanged):,} file(s) imported before."
    return summary
