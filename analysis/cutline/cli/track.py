from dataclasses import asdict
from typing import Annotated

import typer

from cutline.store.workspace import Workspace
from cutline.studies.tracks import configure_track


def command(
    workspace: Workspace,
    track: str,
    question: Annotated[str | None, typer.Option(help="The question meant when a command names none.")] = None,
    labels: Annotated[str | None, typer.Option(help="The label set meant when a command names none.")] = None,
    positive: Annotated[str | None, typer.Option(help="The class to catch; '' to forget it.")] = None,
    note: Annotated[str | None, typer.Option(help="A sentence shown with the track.")] = None,
    sampling: Annotated[
        str | None, typer.Option(help="How the labels were drawn: random, by-class or by-score.")
    ] = None,
    sampled_by: Annotated[str | None, typer.Option(help="For by-score: whose score. Default: the likeliest.")] = None,
) -> dict[str, object]:
    """Set or show a track's positive class, default question and label set, sampling and note."""
    settings = configure_track(
        workspace,
        track,
        question=question,
        labels=labels,
        positive=positive,
        note=note,
        sampling=sampling,
        sampled_by=sampled_by,
    )
    return {"summary": f"Settings of {track}.", **asdict(settings)}
