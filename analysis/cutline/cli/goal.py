"""The options that state a goal."""

from typing import Annotated

import typer

from cutline.cli.options import Certify, Confidence, OptionGroup, Searched
from cutline.rules.goals import Goal


def goal_options(
    max_miss: Annotated[float | None, typer.Option(help="Share of positives that may be missed: 0.05.")] = None,
    max_false_alarm: Annotated[float | None, typer.Option(help="Share of negatives that may be flagged.")] = None,
    max_error: Annotated[float | None, typer.Option(help="Share of accepted answers that may be wrong.")] = None,
    min_precision: Annotated[float | None, typer.Option(help="Floor on precision; best F1 above the floors.")] = None,
    min_recall: Annotated[float | None, typer.Option(help="Floor on recall.")] = None,
    best_f1: Annotated[bool, typer.Option("--best-f1", help="The best F1, with no floors.")] = False,
    miss_cost: Annotated[float | None, typer.Option(help="The cost of a miss, in any unit.")] = None,
    false_alarm_cost: Annotated[float | None, typer.Option(help="The cost of a false alarm, in that unit.")] = None,
    max_flagged_per_day: Annotated[
        float | None, typer.Option(help="A capacity, kept on 19 days in 20. It needs times, and no labels.")
    ] = None,
    on_average: Annotated[bool, typer.Option("--on-average", help="Keep the capacity on the mean day only.")] = False,
    certify: Certify = True,
    confidence: Confidence = None,
    searched: Searched = None,
) -> Goal:
    return Goal(
        max_miss=max_miss,
        max_false_alarm=max_false_alarm,
        max_error=max_error,
        min_precision=min_precision,
        min_recall=min_recall,
        best_f1=best_f1 or None,
        miss_cost=miss_cost,
        false_alarm_cost=false_alarm_cost,
        max_flagged_per_day=max_flagged_per_day,
        on_average=on_average,
        certify=certify,
        confidence=confidence,
        searched=searched,
    )


StatedGoal = Annotated[Goal, OptionGroup(goal_options)]
OptionalGoal = Annotated[Goal | None, OptionGroup(goal_options, optional=True)]
