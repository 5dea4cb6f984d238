from typing import Annotated

import typer

from cutline.importers.importing import Undone, undo_import
from cutline.store.workspace import Workspace


def command(
    workspace: Workspace,
    number: Annotated[int | None, typer.Argument(help="As `cutline status` lists it. Default: the last.")] = None,
) -> Undone:
    """Take back an import. Whatever it superseded returns."""
    return undo_import(workspace, number)
