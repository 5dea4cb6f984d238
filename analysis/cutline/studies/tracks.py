"""Sets a track's default question, label set and positive class."""

from cutline.schema.selection import Selection
from cutline.store.catalog import one_of
from cutline.store.sampling import DRAWN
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
    sampling: str | None = None,
    sampled_by: str | None = None,
) -> TrackSettings:
    """Save the given defaults, once they are known to fit the track. A `positive` of "" forgets the saved one."""
    models = workspace.catalog().track(track).models
    changes: dict[str, object] = {"question": question, "labels": labels, "note": note}
    changes["sampling"] = None if sampling is None else one_of("way of sampling", sampling, DRAWN)
    changes["sampled_by"] = None if sampled_by is None else one_of("model", sampled_by, models, place=f" in {track!r}")
    if question or labels or positive is not None:
        sample = workspace.sample(
            Selection(track, question=question, labels=labels, positive=positive or None), or_traffic=True
        )
        settled, positives = sample.scope.parts[0], workspace.settings.track(track).positives
        if positive and sample.outcome is not None:
            changes["positives"] = positives | {settled.question: settled.positive}
        elif positive == "":
            changes["positives"] = {name: value for name, value in positives.items() if name != settled.question}
    if changes := {name: value for name, value in changes.items() if value is not None}:
        workspace.settings.set_track(track, **changes)
    return workspace.settings.track(track)
