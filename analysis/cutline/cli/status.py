from cutline.store.workspace import Workspace
from cutline.studies.inventory import Inventory, inventory


def command(workspace: Workspace) -> Inventory:
    """Show what each track and model holds, what did not join, and the imports so far."""
    return inventory(workspace)
