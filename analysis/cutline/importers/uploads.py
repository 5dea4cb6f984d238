"""The files that an import names, with their options, and which of them were imported before."""

import hashlib
import json
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from cutline.importers.columns.mapping import Mapping
from cutline.importers.files import file_digest, scratch_file, stem
from cutline.importers.formats.folders import data_files
from cutline.importers.grid import Grid
from cutline.importers.joining.replacing import files_in_force
from cutline.importers.manifests import read_manifest
from cutline.importers.options import ImportOptions
from cutline.importers.sources import buckets, postgres
from cutline.importers.sources.addresses import POSTGRES, STANDARD_INPUT, STANDARD_INPUT_NAME, path_or_address
from cutline.schema.errors import InputError, without_secrets
from cutline.schema.results import Notice
from cutline.store.batch import Batch
from cutline.store.workspace import Workspace


@dataclass(frozen=True)
class Upload:
    """A file to import. `name` is what messages call it, and its stem the default track and model."""

    path: Path
    options: ImportOptions = field(default_factory=ImportOptions)
    name: str = ""
    #: Whether it is a file of the user's, which may continue or take the place of an earlier one like it.
    recurring: bool = False
    prefilled: bool = False  # its options already have those of the file that it continues
    #: It is a copy of what a source holds now, and adds only the rows that the source has not given before.
    growing: bool = False
    objects: tuple[str, ...] = ()  # digests of the objects in a bucket that it was copied from
    #: In place of `map_columns`, for a caller that settles its rows or its options once the file is loaded.
    mapper: Callable[[Grid, ImportOptions], tuple[Mapping, ImportOptions]] | None = None

    @property
    def title(self) -> str:
        return self.name or str(self.path)

    @property
    def compared_by_row(self) -> bool:
        """A source may return to an earlier state, as when a label is changed back, so its bytes do not tell."""
        return self.growing and not (self.options.append or self.options.replace)


@dataclass(frozen=True)
class Gathered:
    """The copies of sources last until its `with` block ends, or for as long as it does."""

    uploads: list[Upload] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    positives: dict[str, str] = field(default_factory=dict)  # by track, as manifests state them
    unchanged: list[str] = field(default_factory=list)  # the sources that had nothing to fetch

    @cached_property
    def _copies(self) -> "tempfile.TemporaryDirectory[str]":
        return tempfile.TemporaryDirectory(prefix="cutline-source-")

    def new_path(self) -> Path:
        return scratch_file(Path(self._copies.name))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if "_copies" in vars(self):
            self._copies.cleanup()


def listed_paths(paths: str | Path | Iterable[str | Path]) -> list[Path | str]:
    """Those that stay text are the addresses of sources."""
    return [path_or_address(path) for path in ([paths] if isinstance(paths, str | Path) else paths)]


def gather(workspace: Workspace, paths: Iterable[Path | str], **options: Any) -> Gathered:
    """The files that these files, folders, manifests and sources stand for."""
    base, found = options.pop("base", None), Gathered()
    given = ImportOptions.of(**options)
    for path in paths:
        if isinstance(path, str):
            _fetch(workspace, path, given, found)
        elif path.suffix.lower() == ".toml":
            manifest = read_manifest(path, base=base, overrides=given)
            for file, own in manifest.files:
                if isinstance(file, str):
                    _fetch(workspace, file, own, found)
                else:
                    found.uploads.append(Upload(file, own, recurring=True))
            found.notices.extend(manifest.notices)
            found.positives.update(manifest.positives)
        else:
            holds_workspace = workspace.root.is_relative_to(path.resolve())  # whose own files are no data
            files = (f for f in data_files(path) if not (holds_workspace and workspace.root in f.resolve().parents))
            found.uploads.extend(Upload(file, given, recurring=True) for file in files)
    return found


def _fetch(workspace: Workspace, address: str, options: ImportOptions, found: Gathered) -> None:
    path = found.new_path()
    if address == STANDARD_INPUT:
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("A dash reads standard input, and nothing is piped in.", remedy="Pipe in rows.")
        with path.open("wb") as out:
            shutil.copyfileobj(sys.stdin.buffer, out)
        found.uploads.append(Upload(path, options, STANDARD_INPUT_NAME, recurring=True, growing=True))
    elif address.startswith(POSTGRES):
        name = postgres.copy_rows(address, options, path)
        if path.stat().st_size:
            options = replace(options, query=options.query and without_secrets(options.query))
            found.uploads.append(Upload(path, options, name, recurring=True, growing=True))
        else:
            found.unchanged.append(name)
            found.notices.append(Notice("no_rows", f"{name}: it gave no rows."))
    else:
        files = () if options.replace else files_in_force(workspace.ledger())
        known = {mark for _, file in files if file["digest"] for mark in file.get("objects", ())}
        for copy in buckets.download(address, path, options=json.dumps(options.stated()), known=known):
            if copy.objects:
                found.uploads.append(
                    Upload(copy.path, options, copy.name, recurring=True, growing=True, objects=copy.objects)
                )
            else:
                found.unchanged.append(copy.name)


@dataclass(frozen=True)
class Digested:
    upload: Upload
    content: str  # a digest of its bytes
    digest: str  # ... and of its stem and options too

    def as_corrections(self) -> "Digested":
        options = replace(self.upload.options, append=False, corrections=True)
        return replace(self, upload=replace(self.upload, options=options))


def digested(uploads: Sequence[Upload]) -> dict[str, Digested]:
    """The distinct uploads, by their digests."""
    contents = {path: file_digest(path) for path in {upload.path for upload in uploads}}
    found = (Digested(upload, contents[upload.path], _digest(upload, contents[upload.path])) for upload in uploads)
    return {source.digest: source for source in found}


def new_and_unchanged(batch: Batch, sources: dict[str, Digested]) -> tuple[list[Digested], list[Digested]]:
    """The files that are new, and those that were imported before with the same options."""
    done = {file["digest"] for _, file in files_in_force(batch.ledger)}
    fresh = [source for source in sources.values() if source.digest not in done or source.upload.compared_by_row]
    # Replacing an import takes back all its files, so the unchanged ones have to come again too.
    if any(source.upload.options.replace for source in fresh):
        fresh = [source for source in sources.values() if source in fresh or source.upload.options.replace]
    return fresh, [source for source in sources.values() if source not in fresh]


def _digest(upload: Upload, content: str) -> str:
    """The stem counts unless the options leave it nothing to name."""
    options = upload.options
    named = "" if options.track and options.model else stem(upload.title)
    return hashlib.sha256(json.dumps([content, named, options.stated()], sort_keys=True).encode()).hexdigest()
