from typing import Annotated

import typer

from cutline.cli.rule_command import number, rule_command
from cutline.rules.presets.review import ReviewRule
from cutline.rules.run.pipelines import review

command = rule_command(
    review,
    ReviewRule,
    "Price a pre-screen in front of a reviewer, at a threshold or at the highest one that keeps a budget.",
    assume=("reviewer_cost", "reviewer_recall", "reviewer_false_alarms", "reviewer_ms", "volume", "prevalence"),
    screen=Annotated[str | None, typer.Option("--screen", "--model", help="The model that sees every case.")],
    reviewer=Annotated[str | None, typer.Option(help="The model whose saved verdicts are the review.")],
    threshold=number("Review from this score up."),
    flag_threshold=number("Flag without review from this score up."),
    reviewer_threshold=number("On its score; default: its own answer."),
    reviewer_cost=number("With no --reviewer: dollars a review."),
    reviewer_recall=number("With no --reviewer: positives it flags."),
    reviewer_false_alarms=number("With no --reviewer: negatives it flags."),
    reviewer_ms=number("With no --reviewer: milliseconds a review."),
)
