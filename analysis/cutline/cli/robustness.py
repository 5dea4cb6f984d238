from pathlib import Path
from typing import Annotated

import typer

from cutline.cli.case_lists import Models, Saved, write_cases
from cutline.schema.selection import Selection
from cutline.store.workspace import Workspace
from cutline.studies.audit.robustness import Robustness, robustness


def command(
    workspace: Workspace,
    selection: Selection,
    variant: Annotated[list[str] | None, typer.Option(help="Repeat for several. Default: all.")] = None,
    model: Models = None,
    saved: Saved = False,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write the cases behind flip_rate.")] = None,
) -> Robustness:
    """See how many answers change on a repeat, with the options reversed or under another wording."""
    at = "saved" if saved else "default"
    result = robustness(workspace, selection, models=model or (), variants=variant or (), at=at)
    if output:
        write_cases(workspace, result.changed(), output)
    return result
