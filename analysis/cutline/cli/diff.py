from pathlib import Path
from typing import Annotated

import typer

from cutline.store.workspace import Workspace
from cutline.studies.monitoring.changes import Difference, diff


def command(
    workspace: Workspace,
    before: Path,
    after: Annotated[Path | None, typer.Argument(help="Default: the saved rules.")] = None,
) -> Difference:
    """Say how two policies differ, and what that changes on the workspace's cases."""
    return diff(workspace, before, after)
