"""Manifests: a TOML list of files with their import options, so that an import can be reviewed and repeated."""

import glob
import json
import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cutline.importers.formats.folders import data_files
from cutline.importers.grid import quoted
from cutline.importers.options import ImportOptions
from cutline.importers.sources.addresses import path_or_address
from cutline.schema.errors import InputError, SelectionError
from cutline.schema.options import Option
from cutline.schema.paths import typed_path
from cutline.schema.results import Notice
from cutline.schema.selection import Selection
from cutline.store.scope import resolve
from cutline.store.workspace import Workspace

_FORM = 'List each file as [[file]] with path = "..." and its options.'


@dataclass(frozen=True)
class Manifest:
    files: tuple[tuple[Path | str, ImportOptions], ...]  # text is the address of a source
    notices: tuple[Notice, ...]
    positives: dict[str, str]  # the class to catch, by track


def read_manifest(path: Path, *, base: str | Path | None = None, overrides: ImportOptions | None = None) -> Manifest:
    """Paths count from `base`, by default the manifest's folder. `overrides` win over every file's options."""
    document = _document(path)
    folder = typed_path(base) if base else path.parent
    if not folder.is_dir():
        raise InputError("There is no such folder.", remedy=f"Check {Option('base')}.", file=str(folder))
    files, absent = [], []
    for number, entry in enumerate(document["file"], 1):
        given = document.get("defaults", {}) | entry | (overrides.stated() if overrides else {})
        wanted, optional = given.pop("path", None), given.pop("optional", False)
        try:
            options = ImportOptions.of(**given)
            patterns = wanted if isinstance(wanted, list) else [wanted]
            if not patterns or not all(isinstance(pattern, str) and pattern for pattern in patterns):
                raise InputError("It has no path.", remedy=_FORM)
            for pattern in patterns:
                found = _matching(folder, pattern)
                if not found and not optional:
                    raise InputError(
                        f"There is no {pattern!r} in {folder}.",
                        remedy=f"Check {Option('base')}, or add optional = true.",
                    )
                files += [(file, options) for file in found]
                absent += [pattern] * (not found)
        except InputError as error:
            raise InputError(error.problem, remedy=error.remedy, file=f"{path}, entry {number}") from None
    if not files:
        raise InputError(
            f"None of its files is in {folder}.", remedy=f"Name their folder with {Option('base')}.", file=str(path)
        )
    absent = list(dict.fromkeys(absent))
    notices = [Notice("absent_files", f"Skipped {len(absent)} absent file(s): {quoted(absent, 40)}.")] if absent else []
    return Manifest(tuple(files), tuple(notices), _positives(document, path))


def set_positives(workspace: Workspace, positives: dict[str, str]) -> list[Notice]:
    """Give each imported track its class to catch, unless the user has chosen one."""
    if not positives:
        return []
    catalog, notices = workspace.catalog(), []
    for track in sorted(positives.keys() & catalog.tracks.keys()):
        try:
            selection = Selection(track, positive=positives[track])
            (scope,) = resolve(selection, catalog, workspace.settings, labelled=False).parts
        except SelectionError as error:
            notices.append(Notice("positive_not_set", f"The positive class of {track!r} was not set. {error}"))
            continue
        if scope.question not in (saved := workspace.settings.track(track).positives):
            workspace.settings.set_track(track, positives=saved | {scope.question: scope.positive})
    return notices


def _positives(document: dict[str, Any], path: Path) -> dict[str, str]:
    tracks = document.get("tracks", {})
    if not isinstance(tracks, dict) or not all(
        isinstance(own, dict) and own.keys() == {"positive"} for own in tracks.values()
    ):
        raise InputError(
            "Cannot read its tracks.", remedy='Write [tracks.NAME] with positive = "LABEL".', file=str(path)
        )
    return {track: str(Selection(positive=own["positive"]).positive) for track, own in tracks.items()}


def manifest_text(files: Iterable[tuple[str, ImportOptions]]) -> str:
    """The manifest that would repeat an import of these files."""

    def value(item: object) -> str:
        if isinstance(item, tuple):
            return f"[{', '.join(value('='.join(entry) if isinstance(entry, tuple) else entry) for entry in item)}]"
        return json.dumps(item, ensure_ascii=False)

    entries = ({"path": name} | options.stated() for name, options in files)
    return "\n".join(
        "[[file]]\n" + "".join(f"{key} = {value(item)}\n" for key, item in entry.items()) for entry in entries
    )


def _document(path: Path) -> dict[str, Any]:
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"Cannot read the manifest: {error.strerror}.", remedy="Check the path.", file=str(path)
        ) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"This is not valid TOML in UTF-8: {error}.", remedy=_FORM, file=str(path)) from None
    if unknown := document.keys() - {"file", "defaults", "tracks"}:
        raise InputError(
            f"A manifest has no {quoted(sorted(unknown))}.",
            remedy=f"{_FORM} Shared ones go under [defaults].",
            file=str(path),
        )
    entries = document.get("file")
    if not isinstance(entries, list) or not all(
        isinstance(entry, dict) for entry in [*entries, document.get("defaults", {})]
    ):
        raise InputError("The manifest lists no files.", remedy=_FORM, file=str(path))
    return document


def _matching(folder: Path, pattern: str) -> Sequence[Path | str]:
    if isinstance(path := path_or_address(pattern), str):
        return [path]
    if (exact := folder / path).exists():
        return data_files(exact)
    matches = glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207 (Path.glob refuses absolute patterns)
    return [folder / match for match in sorted(matches) if (folder / match).is_file()]
