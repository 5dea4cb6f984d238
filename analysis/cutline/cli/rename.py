from typing import Literal

from cutline.rules.saving import rename_rule
from cutline.store.workspace import Workspace


def command(workspace: Workspace, what: Literal["rule"], old: str, new: str) -> dict[str, object]:
    """Give a saved rule the name that your code will ask for."""
    return {"summary": f"Renamed the {what} {old} to {rename_rule(workspace, old, new).name}."}
