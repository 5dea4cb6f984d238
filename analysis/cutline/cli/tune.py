from pathlib import Path
from typing import Annotated, Any

import typer

from cutline.cli.goal import StatedGoal
from cutline.cli.on_files import FileOptions, Files, on_files
from cutline.cli.options import Model, Save, Seed, Signal, Splits
from cutline.cli.output import progress_bar
from cutline.rules.choice import OutOfReach
from cutline.rules.presets.sliced import Sliced
from cutline.rules.run.combined import tune_by
from cutline.rules.run.single import Tuning, tune
from cutline.rules.run.whole_policy import DraftPolicy, tune_all
from cutline.rules.run.writing import written
from cutline.rules.scale import Scale
from cutline.schema.errors import InputError
from cutline.schema.paths import check_output, is_policy
from cutline.schema.selection import Selection
from cutline.stats.splits import SPLITS
from cutline.store.workspace import Workspace


def command(
    workspace: Workspace,
    selection: Selection,
    goal: StatedGoal,
    file_options: FileOptions,
    files: Files = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write the rule as a policy file.")] = None,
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
    if output:
        check_output(output, is_policy, inputs=map(Path, files or ()))
    scale = Scale(signal) if signal else None

    def study(workspace: Workspace, selection: Selection) -> Tuning | Sliced | OutOfReach | DraftPolicy:
        result: Tuning | Sliced | OutOfReach | DraftPolicy
        with progress_bar("Splitting") as progress:
            how: dict[str, Any] = {"model": model, "splits": splits, "seed": seed, "save": save, "progress": progress}
            if every:
                result = tune_all(workspace, goal, selection=selection, **how)
            elif by:
                result = tune_by(workspace, selection, goal, by=by, scale=scale, **how)
            else:
                result = tune(workspace, selection, goal, scale=scale, tune_on=tune_on, measure_on=measure_on, **how)
        return written(result, output) if output else result

    return on_files(study, workspace, selection, files, file_options, model=model, save=save)
