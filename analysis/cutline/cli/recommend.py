from typing import Annotated

import typer

from cutline.cli.goal import StatedGoal
from cutline.cli.options import Seed
from cutline.rules.run.recommendation import Recommendation
from cutline.rules.run.recommending import recommend
from cutline.schema.selection import Selection
from cutline.store.workspace import Workspace


def command(
    workspace: Workspace,
    selection: Selection,
    goal: StatedGoal,
    model: Annotated[list[str] | None, typer.Option(help="A model to choose among. Repeatable. Default: all.")] = None,
    splits: Annotated[int, typer.Option(min=0, help="Also tune each model on so many random halves.")] = 0,
    seed: Seed = 0,
) -> Recommendation:
    """Show every model's result for a target beside its cost, and name the best and the cheapest that meet it."""
    return recommend(workspace, selection, goal, models=model or (), splits=splits, seed=seed)
