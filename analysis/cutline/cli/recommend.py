from typing import Annotated

import typer

from cutline.cli.goal import StatedGoal
from cutline.cli.options import Seed
from cutline.rules.run.recommending import Recommendation, recommend
from cutline.schema.selection import Selection
from cutline.store.workspace import Workspace


def command(
    workspace: Workspace,
    selection: Selection,
    goal: StatedGoal,
    model: Annotated[list[str] | None, typer.Option(help="A model to choose among. Repeatable. Default: all.")] = None,
    seed: Seed = 0,
) -> Recommendation:
    """Name the model that does best for a target, and the pairs worth pricing as a review or a cascade."""
    return recommend(workspace, selection, goal, models=model or (), seed=seed)
