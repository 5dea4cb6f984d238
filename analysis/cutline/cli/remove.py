from typing import Literal

from cutline.rules.saving import remove_rule
from cutline.store.workspace import Workspace


def command(workspace: Workspace, what: Literal["rule"], name: str) -> dict[str, object]:
    """Take a saved rule out of the policy."""
    return {"summary": f"Removed the {what} {remove_rule(workspace, name).name}."}
