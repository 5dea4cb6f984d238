from typing import Annotated

import typer

from cutline.cli.rule_command import number, rule_command
from cutline.rules.presets.any_of import AnyRule
from cutline.rules.run.combined import any_of

command = rule_command(
    any_of,
    AnyRule,
    "Flag a case if any of several questions or models fires. It is positive if any of their golds is.",
    question=Annotated[list[str] | None, typer.Option(help="Repeat it for each question that can fire.")],
    model=Annotated[list[str] | None, typer.Option(help="Repeat it for each model that can fire.")],
    threshold=number("One threshold for all, in place of a goal."),
)
