from pathlib import Path
from typing import Annotated

import typer

from cutline.cli.importing import Options
from cutline.store.workspace import Workspace
from cutline.studies.monitoring.changes import Difference, diff


def command(
    workspace: Workspace,
    before: Path,
    options: Options,
    after: Annotated[Path | None, typer.Argument(help="Default: the saved rules.")] = None,
    files: Annotated[
        list[Path] | None, typer.Argument(help="The cases to compare on. Default: the workspace's.")
    ] = None,
    max_changed: Annotated[
        float | None,
        typer.Option(help="Exit 1 if more than this share of a rule's decisions changes, or if that is unknown."),
    ] = None,
) -> Difference:
    """Say how two policies differ, and what that changes on the workspace's cases or on those in the files."""
    return diff(workspace, before, after, files or (), max_changed=max_changed, **options)
