from typing import Annotated, Literal

import typer

from cutline.rules.saved.saving import rename_rule
from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.store.workspace import Workspace
from cutline.studies.tidying import rename

What = Literal["track", "model", "labels", "rule"]
Within = Annotated[str | None, typer.Option(help="For a model or a label set: only in this track.")]


def command(workspace: Workspace, what: What, old: str, new: str, track: Within = None) -> object:
    """Rename a track, a model, a label set or a saved rule. Onto a name that exists, the first three are joined."""
    if what != "rule":
        return rename(workspace, what, old, new, track=track)
    check_no_track(track)
    return {"summary": f"Renamed the {what} {old} to {rename_rule(workspace, old, new).name}."}


def check_no_track(track: str | None) -> None:
    if track:
        raise InputError("A rule is known by its name alone.", remedy=f"Leave out {Option('track')}.")
