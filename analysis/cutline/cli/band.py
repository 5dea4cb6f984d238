from typing import Annotated

import typer

from cutline.cli.options import Certify, Confidence, Model, Save, Searched, Seed, Splits
from cutline.rules.assumptions import Assumptions
from cutline.rules.choice import OutOfReach
from cutline.rules.combined import band
from cutline.rules.kinds.band import BandFigures
from cutline.schema.selection import Selection
from cutline.stats.splits import SPLITS
from cutline.store.workspace import Workspace


def command(
    workspace: Workspace,
    selection: Selection,
    model: Model = None,
    max_miss: Annotated[float | None, typer.Option(help="Share of positives that may be allowed.")] = None,
    min_precision: Annotated[float | None, typer.Option(help="Share of blocked cases that must be positive.")] = None,
    allow_below: Annotated[float | None, typer.Option(help="Measure this threshold, in place of tuning it.")] = None,
    block_from: Annotated[float | None, typer.Option(help="Likewise, the one for blocking.")] = None,
    reviewer_cost: Annotated[float | None, typer.Option(help="Dollars a review.")] = None,
    volume: Annotated[float | None, typer.Option(help="Requests a month, where cases have no times.")] = None,
    certify: Certify = True,
    confidence: Confidence = None,
    searched: Searched = None,
    splits: Splits = SPLITS,
    seed: Seed = 0,
    save: Save = False,
) -> BandFigures | OutOfReach:
    """Allow low scores, block high ones, and review those between."""
    return band(
        workspace,
        selection,
        model=model,
        max_miss=max_miss,
        min_precision=min_precision,
        allow_below=allow_below,
        block_from=block_from,
        assume=Assumptions(reviewer_cost=reviewer_cost, volume=volume),
        certify=certify,
        confidence=confidence,
        searched=searched,
        splits=splits,
        seed=seed,
        save=save,
    )
