from typing import Annotated

import typer

from cutline.cli.costs import Prevalence, Searched, Volume
from cutline.cli.options import Certify, Confidence, Model, Save, Seed
from cutline.rules.assumptions import Assumptions
from cutline.rules.choice import OutOfReach
from cutline.rules.kinds.gate import Gate
from cutline.rules.pipelines import gate
from cutline.schema.selection import Selection
from cutline.store.workspace import Workspace


def command(
    workspace: Workspace,
    selection: Selection,
    model: Model = None,
    threshold: Annotated[float | None, typer.Option(help="Make the call from this score up.")] = None,
    max_miss: Annotated[float | None, typer.Option(help="Share of positives that may score lower: 0.05.")] = None,
    certify: Certify = True,
    confidence: Confidence = None,
    searched: Searched = None,
    call_cost: Annotated[float | None, typer.Option(help="Dollars for one call behind the gate.")] = None,
    on_low: Annotated[str, typer.Option(help="What a low score does: skip the call, or retrieve more.")] = "skip",
    retrieve_cost: Annotated[float | None, typer.Option(help="Dollars for more retrieval on one request.")] = None,
    volume: Volume = None,
    prevalence: Prevalence = None,
    seed: Seed = 0,
    save: Save = False,
) -> Gate | OutOfReach:
    """Price a gate that skips an expensive call, or retrieves more, when the score is low."""
    return gate(
        workspace,
        selection,
        model=model,
        threshold=threshold,
        on_low=on_low,
        assume=Assumptions(volume=volume, prevalence=prevalence, call_cost=call_cost, retrieve_cost=retrieve_cost),
        max_miss=max_miss,
        certify=certify,
        confidence=confidence,
        searched=searched,
        seed=seed,
        save=save,
    )
