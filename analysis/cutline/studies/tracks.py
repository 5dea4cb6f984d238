"""Sets a track's default question, label set and positive class."""

from cutline.schema.selection import Selection
from cutline.store.settings import TrackSettings
from cutline.store.workspace import Workspace


def configure_track(
    workspace: Workspace,
    track: str,
    *,
    question: str | None = None,
    labels: str | None = None,
    positive: str | None = None,
    note: str | None = None,
) -> TrackSettings:
    """Save the given defaults, once they are known to fit the track. A `positive` of "" forgets the saved one."""
    workspace.catalog().track(track)
    changes: dict[str, object] = {"question": question, "labels": labels, "note": note}
    if question or labels or positive is not None:
        sample = workspace.sample(Selection(track, question=question, labels=labels, positive=positive or None))
        settled, positives = sample.scope.parts[0], workspace.settings.track(track).positives
        if positive and sample.outcome is not None:
            changes["positives"] = positives | {settled.question: settled.positive}
        elif positive == "":
            changes["positives"] = {name: value for name, value in positives.items() if name != settled.question}
    if changes := {name: value for name, value in changes.items() if value is not None}:
        workspace.settings.set_track(track, **changes)
    return workspace.settings.track(track)
