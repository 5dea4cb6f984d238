from typing import Annotated

import typer

from cutline.cli.rule_command import number, rule_command
from cutline.rules.presets.gate import GateRule
from cutline.rules.run.pipelines import gate

command = rule_command(
    gate,
    GateRule,
    "Price a gate that skips an expensive call, or retrieves more, when the score is low.",
    assume=("call_cost", "retrieve_cost", "volume", "prevalence"),
    threshold=number("Make the call from this score up."),
    on_low=Annotated[str, typer.Option(help="What a low score does: skip the call, or retrieve more.")],
    call_cost=number("Dollars for one call behind the gate."),
    retrieve_cost=number("Dollars for more retrieval on one request."),
)
