"""A workspace that lasts for one study of some files, and leaves nothing behind."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from cutline.importers.columns.mapping import Mapping
from cutline.importers.grid import Grid
from cutline.importers.importing import import_arranged, import_files
from cutline.importers.mapping import map_columns
from cutline.importers.options import ImportOptions
from cutline.importers.sources.addresses import STANDARD_INPUT
from cutline.importers.uploads import Upload, listed_paths
from cutline.schema.errors import InputError
from cutline.schema.results import Notice
from cutline.store.workspace import Workspace

#: The options that name something, each with the role of a column that does.
_ROLES = {"track": "track", "question": "question", "model": "model", "labels": "label_set"}


@contextmanager
def from_files(paths: str | Path | Iterable[str | Path], **options: Any) -> Iterator[Workspace]:
    """The options are those of `import_files`.

    A `track`, `question`, `model` or `labels` that the files already have is left for the study to select.
    """
    paths, names = listed_paths(paths), {role: name for role in _ROLES if (name := options.pop(role, None))}

    def arrange(files: list[Upload]) -> list[Upload]:
        return [replace(files[0], mapper=partial(_map_with_names, names))] if len(files) == 1 else files

    with tempfile.TemporaryDirectory(prefix="cutline-") as folder:
        if names and STANDARD_INPUT not in paths:  # a pipe can be read only once
            with suppress(InputError):
                import_arranged(workspace := Workspace(Path(folder, "first")), paths, arrange, **options)
                held = _held(workspace)
                names = {role: name for role, name in names.items() if len(held[role]) < 2}
                if all(name in held[role] for role, name in names.items()):
                    names = {}
            if not names:
                yield workspace
                return
        import_files(workspace := Workspace(Path(folder, "named")), paths, **options | names)
        yield workspace


def _map_with_names(names: dict[str, str], grid: Grid, options: ImportOptions) -> tuple[Mapping, ImportOptions]:
    """Takes the names of which the file plainly has no choice, so that it need not be imported again with them."""
    mapping = map_columns(grid.copy(), options)
    wide = any(len(mapping.columns(role)) > 1 for role in ("gold", "score", "prediction"))
    # A response's questions, a tool's metrics and several columns or raters bring names of their own.
    unclear = {
        "model": wide,
        "question": wide or bool(grid.tool) or mapping.kind != "table",
        "labels": wide or "rater" in mapping.roles,
    }
    taken: dict[str, Any] = {}
    for option, name in names.items():
        role = _ROLES[option]
        values = mapping.grid.distinct(f"coalesce({mapping.text(role)}, '')", most=2) if role in mapping.roles else []
        if not unclear.get(option) and len(values) < 2 and name not in values:
            taken[option] = name
    options = replace(options, **taken)
    if any(_ROLES[option] in mapping.roles for option in taken):  # a model's column then gives its version
        mapping = map_columns(grid, options)
    return mapping, options


def import_warnings(workspace: Workspace) -> tuple[Notice, ...]:
    return tuple(Notice(**own) for record in workspace.imports() for own in record.details.get("warnings", ()))


def _held(workspace: Workspace) -> dict[str, set[str]]:
    catalog = workspace.catalog()
    questions = [question for track in catalog.tracks.values() for question in track.questions.values()]
    return {
        "track": set(catalog.tracks),
        "question": {question.name for question in questions},
        "model": set(catalog.models),
        "labels": {name for question in questions for name in question.label_sets},
    }
