from typing import Annotated

import typer

from cutline.store.workspace import Workspace
from cutline.studies.tidying import Changed, undo_import


def command(
    workspace: Workspace,
    number: Annotated[int | None, typer.Argument(help="As `cutline status` lists it. Default: the last.")] = None,
) -> Changed:
    """Take back an import, a rename, a removal or a save over a rule. Whatever it superseded returns."""
    return undo_import(workspace, number)
