from typing import Annotated

import typer

from cutline.cli.goal import StatedGoal
from cutline.cli.options import Model, Save, Seed, Signal, Splits
from cutline.cli.output import progress_bar
from cutline.rules.choice import OutOfReach
from cutline.rules.presets.sliced import Sliced
from cutline.rules.run.combined import tune_by
from cutline.rules.run.single import Tuning, tune
from cutline.rules.run.whole_policy import DraftPolicy, tune_all
from cutline.rules.scale import Scale
from cutline.schema.errors import InputError
from cutline.schema.selection import Selection
from cutline.stats.splits import SPLITS
from cutline.store.workspace import Workspace


def command(
    workspace: Workspace,
    selection: Selection,
    goal: StatedGoal,
    model: Model = None,
    signal: Signal = None,
    tune_on: Annotated[str | None, typer.Option(help="Tune on this split only.")] = None,
    measure_on: Annotated[str | None, typer.Option(help="Also measure the threshold on this split.")] = None,
    by: Annotated[str | None, typer.Option(metavar="FIELD", help="A threshold for each value of this field.")] = None,
    every: Annotated[bool, typer.Option("--all", help="A rule for each track and question.")] = False,
    splits: Splits = SPLITS,
    seed: Seed = 0,
    save: Save = False,
) -> Tuning | Sliced | OutOfReach | DraftPolicy:
    """Find the threshold for one target, and see how that way of choosing holds on unseen cases."""
    if ((by or every) and (tune_on or measure_on)) or (every and (by or signal)):
        raise InputError(
            "These options do not go together.",
            remedy="--by takes no split; --all takes no --by, split or --signal. Filter with --where.",
        )
    scale = Scale(signal) if signal else None
    with progress_bar("Splitting") as progress:
        if every:
            return tune_all(
                workspace,
                goal,
                selection=selection,
                model=model,
                splits=splits,
                seed=seed,
                save=save,
                progress=progress,
            )
        if by:
            return tune_by(
                workspace,
                selection,
                goal,
                by=by,
                model=model,
                scale=scale,
                splits=splits,
                seed=seed,
                save=save,
                progress=progress,
            )
        return tune(
            workspace,
            selection,
            goal,
            model=model,
            scale=scale,
            tune_on=tune_on,
            measure_on=measure_on,
            splits=splits,
            seed=seed,
            save=save,
            progress=progress,
        )
