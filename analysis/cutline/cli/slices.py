from pathlib import Path
from typing import Annotated

import typer

from cutline.cli.case_lists import Models, Saved, write_cases
from cutline.schema.selection import Selection
from cutline.store.workspace import Workspace
from cutline.studies.audit.slices import FIGURES, Slices, slices


def command(
    workspace: Workspace,
    selection: Selection,
    by: Annotated[str | None, typer.Option(help="option_count, version, track or a field of the cases.")] = None,
    figure: Annotated[str, typer.Option(help=f"One of {', '.join(FIGURES)}.")] = "accuracy",
    model: Models = None,
    saved: Saved = False,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write the weakest slice's cases.")] = None,
) -> Slices:
    """Break a figure down by a field, with the weakest slice first."""
    at = "saved" if saved else "default"
    result = slices(workspace, selection, by=by, figure=figure, models=model or (), at=at)
    if output:
        write_cases(workspace, result.cases(), output)
    return result
