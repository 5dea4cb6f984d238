from typing import Annotated

import typer

from cutline.cli.options import Model, Save, Seed, Signal, Splits
from cutline.cli.output import progress_bar
from cutline.rules.goals import Goal
from cutline.rules.scale import Scale
from cutline.rules.tune import Tuning, tune
from cutline.schema.selection import Selection
from cutline.stats.splits import SPLITS
from cutline.store.workspace import Workspace


def command(
    workspace: Workspace,
    selection: Selection,
    goal: Goal,
    model: Model = None,
    signal: Signal = None,
    tune_on: Annotated[str | None, typer.Option(help="Tune on this split only.")] = None,
    measure_on: Annotated[str | None, typer.Option(help="Also measure the threshold on this split.")] = None,
    splits: Splits = SPLITS,
    seed: Seed = 0,
    save: Save = False,
) -> Tuning:
    """Find the threshold for one target, and see how that way of choosing holds on unseen cases."""
    with progress_bar("Splitting") as progress:
        return tune(
            workspace,
            selection,
            goal,
            model=model,
            scale=Scale(signal) if signal else None,
            tune_on=tune_on,
            measure_on=measure_on,
            splits=splits,
            seed=seed,
            save=save,
            progress=progress,
        )
