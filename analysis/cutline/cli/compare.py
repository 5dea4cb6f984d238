from pathlib import Path
from typing import Annotated

import typer

from cutline.cli.case_lists import Saved, write_cases
from cutline.cli.goal import OptionalGoal
from cutline.cli.options import Seed, Splits, named_threshold
from cutline.cli.output import progress_bar
from cutline.schema.selection import Selection
from cutline.stats.splits import SPLITS
from cutline.store.workspace import Workspace
from cutline.studies.comparison.compare import Comparison, compare


def command(
    workspace: Workspace,
    selection: Selection,
    models: Annotated[list[str] | None, typer.Argument(help="Two or more. Default: all.")] = None,
    model: Annotated[list[str] | None, typer.Option(help="Another way to name a model. Repeatable.")] = None,
    saved: Saved = False,
    threshold: Annotated[
        list[str] | None, typer.Option(metavar="MODEL=X", help="A model's own threshold. Repeatable.")
    ] = None,
    goal: OptionalGoal = None,
    splits: Splits = SPLITS,
    seed: Seed = 0,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write the cases they disagree on.")] = None,
) -> Comparison:
    """Compare models on the cases that all of them answered: accuracy, kinds of error, cost and speed.

    Given a goal, it also tunes each for that, and names the cheapest that meets it.
    """
    with progress_bar("Comparing") as progress:
        result = compare(
            workspace,
            selection,
            models=[*(models or ()), *(model or ())],
            at="saved" if saved else "default",
            thresholds=dict(named_threshold(text, "MODEL") for text in threshold or ()),
            max_miss=goal.max_miss if goal and goal.form == "miss" else None,
            goal=goal,
            splits=splits,
            seed=seed,
            progress=progress,
        )
    if output:
        write_cases(workspace, result.disagreements(), output)
    return result
