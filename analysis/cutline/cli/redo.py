from typing import Annotated

import typer

from cutline.store.workspace import Workspace
from cutline.studies.tidying import Changed, redo_import


def command(
    workspace: Workspace,
    number: Annotated[
        int | None, typer.Argument(help="As `cutline status` lists it. Default: the last undone.")
    ] = None,
) -> Changed:
    """Bring back an import, a rename, a removal or a save that was undone."""
    return redo_import(workspace, number)
