"""What `tune` and `evaluate` need to study files directly: the options of `import`, and a passing workspace."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, TypeVar

import typer

from cutline.cli.import_options import import_options
from cutline.cli.options import OptionGroup
from cutline.schema.errors import InputError, SelectionError
from cutline.schema.options import Option
from cutline.schema.selection import Selection
from cutline.store.workspace import Workspace

R = TypeVar("R", bound=Any)

#: The command has these itself, and the last three are about earlier imports.
_LEFT_OUT = ("model", "variant", "labels", "track", "question", "positive", "append", "corrections", "replace")


def _file_options(**given: Any) -> dict[str, Any]:
    return {name: value for name, value in given.items() if value}


_file_options.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
    [option for name, option in inspect.signature(import_options).parameters.items() if name not in _LEFT_OUT]
)

Files = Annotated[
    list[str] | None, typer.Argument(help="Study these files, as `import` reads them, and store nothing.")
]
FileOptions = Annotated[dict[str, Any], OptionGroup(_file_options)]


def on_files(
    study: Callable[[Workspace, Selection], R],
    workspace: Workspace,
    selection: Selection,
    files: list[str] | None,
    file_options: dict[str, Any],
    *,
    model: str | None,
    save: bool,
) -> R:
    """With no files, the study runs on the workspace."""
    if not files:
        if file_options:
            raise InputError(
                f"{Option(next(iter(file_options)))} says how to read a file.", remedy="Name the files too."
            )
        return study(workspace, selection)
    if save:
        raise InputError(
            "Files are studied without being stored.", remedy="Write a policy with `tune -o`, or import them first."
        )
    from cutline.studies.from_files import from_files, import_warnings

    names = {"track": next(iter(selection.tracks), None), "question": selection.question, "labels": selection.labels}
    with from_files(files, model=model, positive=selection.positive, **names, **file_options) as passing:
        warnings = import_warnings(passing)
        try:
            result = study(passing, selection.replace(positive=None))
        except SelectionError as error:  # what the importer left out is the likely cause
            raise SelectionError(" ".join([str(error), *(own.message for own in warnings)])) from None
    found: R = replace(result, warnings=(*warnings, *result.warnings))
    return found
