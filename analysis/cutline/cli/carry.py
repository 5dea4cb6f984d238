from pathlib import Path
from typing import Annotated

import typer

from cutline.cli.case_lists import check_list_path, write_cases
from cutline.cli.options import Save
from cutline.cli.output import progress_bar
from cutline.rules.run.whole_policy import DraftPolicy, carry_over
from cutline.store.workspace import Workspace


def command(
    workspace: Workspace,
    model: Annotated[str | None, typer.Argument(help="The new model.")] = None,
    version: Annotated[str | None, typer.Option(help="The new served version.")] = None,
    replacing: Annotated[str | None, typer.Option(help="The model to replace. Default: each rule's first.")] = None,
    track: Annotated[list[str] | None, typer.Option(help="Only these tracks' rules.")] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write the cases whose action changes.")] = None,
    save: Save = False,
) -> DraftPolicy:
    """Tune the saved rules to their own goals on a new model or version, beside the old ones."""
    if output and save:  # a refusal after the save would leave no changes to list
        check_list_path(workspace, output)
    with progress_bar("Tuning") as progress:
        result = carry_over(
            workspace, model, version=version, replacing=replacing, tracks=track or (), save=save, progress=progress
        )
    if output:
        write_cases(workspace, result.changed_cases(), output)
    return result
