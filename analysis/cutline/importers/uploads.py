"""The files that an import names, with their options, and which of them were imported before."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from cutline.importers.files import file_digest, stem
from cutline.importers.formats.folders import data_files
from cutline.importers.joining.replacing import files_in_force
from cutline.importers.manifests import read_manifest
from cutline.importers.options import ImportOptions
from cutline.schema.paths import typed_path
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

    @property
    def title(self) -> str:
        return self.name or str(self.path)


@dataclass(frozen=True)
class Gathered:
    uploads: list[Upload] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    positives: dict[str, str] = field(default_factory=dict)  # by track, as manifests state them


def listed_paths(paths: str | Path | Iterable[str | Path]) -> list[Path]:
    return [typed_path(path) for path in ([paths] if isinstance(paths, str | Path) else paths)]


def gather(workspace: Workspace, paths: Iterable[Path], **options: Any) -> Gathered:
    """The files that these files, folders and manifests stand for."""
    base, found = options.pop("base", None), Gathered()
    given = ImportOptions.of(**options)
    for path in paths:
        if path.suffix.lower() == ".toml":
            manifest = read_manifest(path, base=base, overrides=given)
            found.uploads.extend(Upload(file, own, recurring=True) for file, own in manifest.files)
            found.notices.extend(manifest.notices)
            found.positives.update(manifest.positives)
        else:
            files = (file for file in data_files(path) if workspace.root not in file.resolve().parents)
            found.uploads.extend(Upload(file, given, recurring=True) for file in files)
    return found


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
    fresh = [source for source in sources.values() if source.digest not in done]
    # Replacing an import takes back all its files, so the unchanged ones have to come again too.
    if any(source.upload.options.replace for source in fresh):
        fresh = [source for source in sources.values() if source in fresh or source.upload.options.replace]
    return fresh, [source for source in sources.values() if source not in fresh]


def _digest(upload: Upload, content: str) -> str:
    """The stem counts unless the options leave it nothing to name."""
    options = upload.options
    named = "" if options.track and options.model else stem(upload.title)
    return hashlib.sha256(json.dumps([content, named, options.stated()], sort_keys=True).encode()).hexdigest()
