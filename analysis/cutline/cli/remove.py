from cutline.cli.rename import What, Within, check_no_track
from cutline.rules.saved.saving import remove_rule
from cutline.schema.options import Action
from cutline.store.workspace import Workspace
from cutline.studies.tidying import remove


def command(workspace: Workspace, what: What, name: str, track: Within = None) -> object:
    """Remove a track, a model, a label set or a saved rule. `undo` takes that back."""
    if what != "rule":
        return remove(workspace, what, name, track=track)
    check_no_track(track)
    return {"summary": f"Removed the {what} {remove_rule(workspace, name).name}. To take it back, use {Action.UNDO}."}
