"""Bringing files into a workspace: all of them or none, and no change when repeated."""

import hashlib
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb

from cutline.importers.checks.gold import stray_gold
from cutline.importers.checks.stored import superseded_gold
from cutline.importers.formats.columnar import write_frame
from cutline.importers.grid import quoted
from cutline.importers.joining.storing import DOUBT_COLUMN
from cutline.importers.manifests import set_positives
from cutline.importers.options import ImportOptions
from cutline.importers.pipeline import Importer
from cutline.importers.results import ImportResult, counted, short_list, summary_of
from cutline.importers.uploads import Upload, digested, gather, listed_paths, new_and_unchanged
from cutline.schema.errors import InputError, WorkspaceError
from cutline.schema.results import Progress
from cutline.store.files import unwritable
from cutline.store.workspace import Workspace

__all__ = ["DOUBT_COLUMN", "ImportResult", "Upload", "counted", "import_files", "import_frame", "import_uploads"]


def import_files(
    workspace: Workspace, paths: str | Path | Iterable[str | Path], *, progress: Progress | None = None, **options: Any
) -> ImportResult:
    """Import files, folders, manifests, `postgresql://` and `s3://` addresses, or "-" for standard input.

    The options are the flags of `cutline import`; `map` may be a dict.
    """
    return import_arranged(workspace, paths, list, progress=progress, **options)


def import_arranged(
    workspace: Workspace,
    paths: str | Path | Iterable[str | Path],
    arrange: Callable[[list[Upload]], list[Upload]],
    *,
    progress: Progress | None = None,
    **options: Any,
) -> ImportResult:
    """As `import_files`. `arrange` is given the files that the paths stand for, and says how each is read."""
    listed = listed_paths(paths)
    with gather(workspace, listed, **options) as gathered:
        names = [path.resolve().name for path in listed if isinstance(path, Path)]
        name = short_list([*names, *(upload.title for upload in gathered.uploads if upload.growing)])
        if gathered.unchanged and not gathered.uploads:
            result = _nothing_new(tuple(gathered.unchanged))
        else:
            result = import_uploads(workspace, arrange(gathered.uploads), name=name, progress=progress)
            result = replace(result, unchanged=(*result.unchanged, *gathered.unchanged))
    return replace(
        result, warnings=(*gathered.notices, *result.warnings, *set_positives(workspace, gathered.positives))
    )


def tracks_of(workspace: Workspace, paths: str | Path | Iterable[str | Path], **options: Any) -> tuple[str, ...]:
    """The tracks that these files went into when they were imported with these options, and that are still there."""
    local = [path for path in listed_paths(paths) if isinstance(path, Path)]
    with gather(workspace, local, **options) as gathered:
        digests, known = digested(gathered.uploads), workspace.catalog().tracks
    files = (file for record in workspace.imports() for file in record.files if file["digest"] in digests)
    return tuple(dict.fromkeys(track for file in files for track in file["tracks"] if track in known))


def import_frame(workspace: Workspace, frame: object, *, name: str = "frame", **options: Any) -> ImportResult:
    """Import a pandas, Polars or Arrow table as if it were a file called `name`."""
    with tempfile.TemporaryDirectory() as folder:
        path = write_frame(frame, Path(folder), name=name)
        return import_uploads(workspace, [Upload(path, ImportOptions.of(**options), name, recurring=name != "frame")])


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
    sources = digested(uploads)
    if again:
        sources = {digest: source.as_corrections() for digest, source in sources.items()}
    name = name or short_list([Path(upload.title).name for upload in uploads])
    try:
        with workspace.importing(name=name, digest=hashlib.sha256("".join(sources).encode()).hexdigest()) as batch:
            fresh, done = (list(sources.values()), []) if again else new_and_unchanged(batch, sources)
            unchanged = tuple(source.upload.title for source in done)
            if not fresh:
                stale = superseded_gold(batch, sources.keys())
                raise _Unchanged
            importer = Importer(batch, workspace.settings)
            importer.run(fresh, progress or (lambda _: None))
            if not batch.record.rows:
                raise _Unchanged
    except _Unchanged:
        if fresh:
            return _nothing_new(tuple(source.upload.title for source in sources.values()))
        summary = f"Nothing changed: already imported {quoted(unchanged, 3)} with these options."
        summary += " To bring back rows that a later import superseded, undo that one."
        return ImportResult(None, (), unchanged, {}, {}, summary, stale)
    except duckdb.OutOfMemoryException as error:
        raise WorkspaceError(
            "The import ran out of memory.", remedy="Set CUTLINE_MEMORY=4GB, or split the file."
        ) from error
    except OSError as error:
        raise unwritable(workspace.root, str(error)) from error
    record, files = batch.record, tuple(importer.files)
    summary = summary_of(files, record.superseded, unchanged)
    if replaced := record.details.get("replaced"):
        summary += f" They take the place of import {', '.join(map(str, replaced))}."
    if importer.has_choices:
        strays = stray_gold(workspace, {track for file in files for track in file.tracks}, yes_no=False)
        importer.notices += [stray.notice for stray in strays]
    return ImportResult(
        record.number, files, unchanged, record.rows, record.superseded, summary, tuple(importer.notices)
    )


def _nothing_new(names: tuple[str, ...]) -> ImportResult:
    return ImportResult(None, (), names, {}, {}, f"Nothing changed: there is nothing new in {quoted(names, 3)}.", ())


class _Unchanged(Exception):
    """Leaves the batch without committing it."""
