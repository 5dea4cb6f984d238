from typing import Annotated

import typer

from cutline.cli.rule_command import number, rule_command
from cutline.rules.presets.guard import GuardRule
from cutline.rules.run.combined import band

command = rule_command(
    band,
    GuardRule,
    "Allow low scores, block high ones, and review those between: on one detector, or as a guard on several.",
    assume=("reviewer_cost", "volume"),
    model=Annotated[list[str] | None, typer.Option(help="Repeat it for each model that can fire.")],
    question=Annotated[list[str] | None, typer.Option(help="Repeat it for each question that can fire.")],
    by=Annotated[str | None, typer.Option(metavar="FIELD", help="Give each value its own thresholds.")],
    miss_cost=number("The cost of allowing a positive."),
    false_alarm_cost=number("The cost of blocking a negative, in the same unit."),
    max_reviews_per_day=number("A capacity, kept on 19 days in 20."),
    on_average=Annotated[bool, typer.Option("--on-average", help="Keep the capacity on the mean day only.")],
    allow_below=number("Measure this threshold, in place of tuning it. For a guard it is a risk."),
    block_from=number("Likewise, the one for blocking."),
    reviewer_cost=number("Dollars a review. Give the other costs in dollars too."),
    volume=number("Requests a month; default: that of the cases' times."),
    overrides=None,
)
