from typing import Annotated

import typer

from cutline.cli.options import Model, Searched, Seed
from cutline.schema.selection import Selection
from cutline.store.workspace import Workspace
from cutline.studies.plan import Plan, plan


def command(
    workspace: Workspace,
    selection: Selection,
    model: Model = None,
    max_miss: Annotated[float, typer.Option(help="Share of positives that may be missed.")] = 0.05,
    confidence: Annotated[float, typer.Option(help="The confidence to certify at.")] = 0.95,
    reviewer: Annotated[str | None, typer.Option(help="The model that flagged cases go to, for its price.")] = None,
    call_cost: Annotated[float | None, typer.Option(help="Dollars that each flagged case costs.")] = None,
    searched: Searched = None,
    seed: Seed = 0,
) -> Plan:
    """Estimate how much less a certified miss budget would flag with more labelled positives."""
    return plan(
        workspace,
        selection,
        max_miss=max_miss,
        confidence=confidence,
        model=model,
        reviewer=reviewer,
        call_cost=call_cost,
        searched=searched,
        seed=seed,
    )
