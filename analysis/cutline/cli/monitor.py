from pathlib import Path
from typing import Annotated

import typer

from cutline.cli.options import Model
from cutline.policy import Policy
from cutline.schema.selection import Selection
from cutline.store.workspace import Workspace
from cutline.studies.monitoring.periods import Monitoring, monitor


def command(
    workspace: Workspace,
    selection: Selection,
    by: Annotated[str, typer.Option(help="day or week. Weeks start on Monday, in UTC.")] = "week",
    threshold: Annotated[float | None, typer.Option(help="Follow this threshold in place of the saved rules.")] = None,
    model: Model = None,
    policy: Annotated[Path | None, typer.Option(help="Follow this policy's rules in place of the saved ones.")] = None,
) -> Monitoring:
    """Follow the traffic by day or week, and say whether anything needs attention. Exits 1 if so."""
    loaded = Policy.load(policy) if policy else None
    return monitor(workspace, selection, by=by, threshold=threshold, model=model, policy=loaded)
