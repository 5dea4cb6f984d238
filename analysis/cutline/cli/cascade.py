from typing import Annotated

import typer

from cutline.cli.options import Certify, Confidence, Save, Searched, Seed, Signal, Splits, Volume, named_threshold
from cutline.cli.output import progress_bar
from cutline.rules.assumptions import Assumptions
from cutline.rules.choice import OutOfReach
from cutline.rules.presets.cascade_results import Cascade
from cutline.rules.run.cascade_search import SEARCH_SPLITS, search_cascades
from cutline.rules.run.pipelines import cascade
from cutline.rules.run.search_results import CascadeSearch
from cutline.schema.errors import InputError
from cutline.schema.selection import Selection
from cutline.store.workspace import Workspace


def command(
    workspace: Workspace,
    selection: Selection,
    models: Annotated[list[str] | None, typer.Argument(help="Two or more, in the order asked.")] = None,
    threshold: Annotated[float | None, typer.Option(help="The first model answers from this confidence up.")] = None,
    second_threshold: Annotated[
        list[float] | None,
        typer.Option(help="For the later models: once for all, or once for each. Default: the same."),
    ] = None,
    track_threshold: Annotated[
        list[str] | None, typer.Option(metavar="TRACK=X", help="The first model's threshold on one track. Repeatable.")
    ] = None,
    max_error: Annotated[
        float | None, typer.Option(help="Share of the first model's answers that may be wrong.")
    ] = None,
    per_track: Annotated[bool, typer.Option("--per-track", help="Keep that budget on each track.")] = False,
    abstain: Annotated[
        bool,
        typer.Option(
            "--abstain",
            help="A person gets what the last model is unsure of. The budget is then on all accepted answers.",
        ),
    ] = False,
    certify: Certify = True,
    confidence: Confidence = None,
    searched: Searched = None,
    within: Annotated[
        float | None, typer.Option(help="Search for the cheapest this near the best model: 0.01 is one point.")
    ] = None,
    signal: Signal = None,
    volume: Volume = None,
    splits: Splits = SEARCH_SPLITS,
    seed: Seed = 0,
    save: Save = False,
) -> Cascade | CascadeSearch | OutOfReach:
    """Price a cheap model that escalates when unsure. With --within, search the models named, or all of them."""
    if within is None:
        return cascade(
            workspace,
            selection,
            models=models or (),
            threshold=threshold,
            second_threshold=second_threshold or None,
            track_thresholds=dict(named_threshold(text, "TRACK") for text in track_threshold or ()),
            per_track=per_track,
            abstain=abstain,
            signal=signal or "confidence",
            assume=Assumptions(volume=volume),
            max_error=max_error,
            certify=certify,
            confidence=confidence,
            searched=searched,
            splits=splits,
            seed=seed,
            save=save,
        )
    if abstain:
        raise InputError(
            "A margin is about answering every case.", remedy="To abstain, name the models and give --max-error."
        )
    if threshold is not None or second_threshold or track_threshold or per_track or (searched or 1) > 1:
        raise InputError("A search chooses the thresholds and counts the models itself.", remedy="Leave those out.")
    with progress_bar("Searching") as progress:
        return search_cascades(
            workspace,
            selection,
            within=within,
            models=models or (),
            signal=signal or "confidence",
            assume=Assumptions(volume=volume),
            max_error=max_error,
            certify=certify,
            confidence=confidence,
            splits=splits,
            seed=seed,
            save=save,
            progress=progress,
        )
