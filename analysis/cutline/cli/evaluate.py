from functools import partial
from typing import Annotated

import typer

from cutline.cli.on_files import FileOptions, Files, on_files
from cutline.cli.options import Model, Signal
from cutline.rules.presets.single import Evaluation
from cutline.rules.run.single import evaluate
from cutline.rules.scale import Scale
from cutline.schema.selection import Selection
from cutline.store.workspace import Workspace


def command(
    workspace: Workspace,
    selection: Selection,
    threshold: Annotated[float, typer.Option(help="Flag or accept the cases that reach this.")],
    file_options: FileOptions,
    files: Files = None,
    model: Model = None,
    signal: Signal = None,
    save: Annotated[bool, typer.Option("--save", help="Record this threshold as the track's choice.")] = False,
) -> Evaluation:
    """Measure a threshold: misses and false alarms with a positive class, else coverage and error."""
    scale = Scale(signal) if signal else None
    study = partial(evaluate, threshold=threshold, model=model, scale=scale, save=save)
    return on_files(study, workspace, selection, files, file_options, model=model, save=save)
