"""A workspace that lasts for one study of some files, and leaves nothing behind."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from cutline.importers.importing import import_files, listed_paths
from cutline.schema.errors import InputError
from cutline.schema.results import Notice
from cutline.store.workspace import Workspace

_NAMES = ("track", "question", "model", "labels")


@contextmanager
def from_files(paths: str | Path | Iterable[str | Path], **options: Any) -> Iterator[Workspace]:
    """The options are those of `import_files`.

    A `track`, `question`, `model` or `labels` that the files already have is left for the study to select.
    """
    paths, names = listed_paths(paths), {role: name for role in _NAMES if (name := options.pop(role, None))}
    with tempfile.TemporaryDirectory(prefix="cutline-") as folder:
        if names and "-" not in paths:  # a pipe can be read only once
            with suppress(InputError):
                unnamed = _imported(Path(folder, "unnamed"), paths, options)
                held = _held(unnamed)
                names = {role: name for role, name in names.items() if name not in held[role] and len(held[role]) < 2}
            if not names:
                yield unnamed
                return
        yield _imported(Path(folder, "named"), paths, options | names)


def _imported(folder: Path, paths: list[Path | str], options: dict[str, Any]) -> Workspace:
    import_files(workspace := Workspace(folder), paths, **options)
    return workspace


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
