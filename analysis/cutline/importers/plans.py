"""What an import would do to a workspace, found by running it in a temporary folder."""

import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from cutline.importers.files import file_digest
from cutline.importers.grid import quoted
from cutline.importers.joining.continuing import find_continued
from cutline.importers.joining.replacing import files_in_force
from cutline.importers.loading import load_grid
from cutline.importers.options import ImportOptions
from cutline.importers.pipeline import Importer
from cutline.importers.results import ImportedFile, counted
from cutline.importers.uploads import Upload, digested, gather, listed_paths, new_and_unchanged
from cutline.schema.display import Shown
from cutline.schema.engine import connect
from cutline.schema.errors import InputError
from cutline.schema.results import Notice
from cutline.schema.wording import listed, plural
from cutline.store.batch import Batch
from cutline.store.catalog import Catalog
from cutline.store.ledger import Import, Ledger
from cutline.store.workspace import Workspace

_NOTHING_NEW = "It holds nothing new, so nothing would change."


@dataclass(frozen=True, kw_only=True)
class FilePlan:
    name: str
    summary: str
    tracks: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    cases: int = 0
    #: Those of its cases that their track already has, from an earlier import or another of these files.
    matched: int = 0
    #: By table, the rows that it takes the place of.
    superseded: dict[str, int]


@dataclass(frozen=True)
class ImportPlan(Shown):
    """`problem` is why the import would be refused."""

    summary: str
    files: tuple[FilePlan, ...] = ()
    problem: str | None = None
    warnings: tuple[Notice, ...] = ()


@dataclass(frozen=True)
class EarlierFile:
    """What a file takes from the one that it continues. `options` has that one's track and model too."""

    name: str
    options: ImportOptions
    day_first: bool | None


@dataclass(frozen=True)
class _DryRunLedger(Ledger):
    """A ledger whose new parts go to a folder of their own, and are never committed."""

    folder: Path = Path()

    @property
    def drafts_folder(self) -> Path:
        return self.folder / "parts"


def plan_import(workspace: Workspace, paths: str | Path | Iterable[str | Path], **options: Any) -> ImportPlan:
    """Say what `import_files` would join and replace, and store nothing."""
    with gather(workspace, listed_paths(paths), **options) as found:
        plan = plan_uploads(workspace, found.uploads)
    return replace(plan, warnings=(*found.notices, *plan.warnings))


def plan_uploads(workspace: Workspace, uploads: Sequence[Upload]) -> ImportPlan:
    """Nothing is written to the workspace, and no other writer has to wait."""
    before, catalog = Ledger.read(workspace.root), workspace.catalog()
    with tempfile.TemporaryDirectory() as folder, connect() as connection:
        ledger = _DryRunLedger(
            **{field.name: getattr(before, field.name) for field in fields(before)}, folder=Path(folder)
        )
        record = Import(len(before.imports) + 1, "", "", "")
        batch = Batch(ledger.holding(record), record, connection, Path(folder))
        importer = Importer(batch, workspace.settings, count_matches=True)
        try:
            fresh, unchanged = new_and_unchanged(batch, digested(uploads))
            if fresh:
                importer.run(fresh, lambda _: None)
        except InputError as error:
            return ImportPlan("These files cannot be imported as they are.", problem=str(error))
    taken_back = batch.record.details.get("replaced", ())
    files = [_planned(file, *importer.matches[file.digest], catalog, taken_back) for file in importer.files]
    again = "It was imported before with these options, so nothing would change."
    files += [FilePlan(name=source.upload.title, summary=again, superseded={}) for source in unchanged]
    summary = " ".join(file.summary if len(files) == 1 else f"{file.name}: {file.summary}" for file in files)
    return ImportPlan(summary or _NOTHING_NEW, tuple(files), warnings=tuple(importer.notices))


def earlier_file(workspace: Workspace, upload: Upload) -> EarlierFile | None:
    """The file that this one continues."""
    ledger = Ledger.read(workspace.root)
    if not (earlier := [file for _, file in files_in_force(ledger)]):
        return None
    with tempfile.TemporaryDirectory() as folder, connect() as connection, suppress(InputError):
        grid = load_grid(connection, Path(folder), upload.path, upload.options, name=upload.title)
        batch = Batch(ledger, Import(len(ledger.imports) + 1, "", "", ""), connection, Path(folder))
        if before := find_continued(batch, grid, file_digest(upload.path), upload.options, earlier):
            # Labels go where their cases are.
            track = before.track if before.file["models"] or before.file["numbered"] else None
            options = before.inherited(upload.options)
            options = replace(options, track=options.track or track, model=before.model)
            return EarlierFile(Path(before.file["name"]).name, options, before.file.get("day_first"))
    return None


def _planned(file: ImportedFile, cases: int, matched: int, catalog: Catalog, taken_back: Sequence[int]) -> FilePlan:
    if not any(file.rows.values()) and file.growing:
        return FilePlan(name=file.name, summary=_NOTHING_NEW, cases=cases, matched=matched, superseded={})

    def named(noun: str, names: Sequence[str], known: Sequence[str]) -> str:
        kinds = {"": [name for name in names if name in known], "new ": [name for name in names if name not in known]}
        return " and ".join(
            f"the {new}{noun}{'s' * (len(own) > 1)} {quoted(own, 4)}" for new, own in kinds.items() if own
        )

    summary = f"It goes into {named('track', file.tracks, list(catalog.tracks)) or 'no track'}"
    summary += f", as {named('model', file.models, catalog.models)}." if file.models else "."
    if file.requests:
        return FilePlan(
            name=file.name,
            summary=f"{summary} It counts {file.requests:,} requests.",
            tracks=file.tracks,
            models=file.models,
            superseded={},
        )
    if matched or set(file.tracks) & catalog.tracks.keys():
        summary += f" {matched:,} of its {plural(cases, 'case')} {'is' if matched == 1 else 'are'} there already."
    replaced = {table: count for table, count in file.superseded.items() if table not in ("cases", "questions")}
    what = [f"all of import {number}" for number in taken_back if file.options.get("replace")]
    what += [counted(replaced)] if replaced else []
    summary += f" It replaces {listed(what or ['nothing'])}."
    return FilePlan(
        name=file.name,
        summary=summary,
        tracks=file.tracks,
        models=file.models,
        cases=cases,
        matched=matched,
        superseded=replaced,
    )
