"""What a screen in front of a reviewer saves and misses, as records and in a sentence."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from cutline.rules.assumptions import Assumptions
from cutline.rules.cost import Latency
from cutline.rules.kind import Result
from cutline.schema.arrays import Floats
from cutline.schema.display import Plotted
from cutline.schema.results import DETAIL, Rate, percent
from cutline.stats.wilson import Rates

if TYPE_CHECKING:
    from cutline.rules.kinds.review import ReviewRule


@dataclass(frozen=True, eq=False)
class ReviewCurve:
    """One entry a threshold. Costs are per million requests."""

    thresholds: Floats
    review_rate: Rates
    unreviewed_flag_rate: Rates
    miss_rate: Rates
    false_alarm_rate: Rates
    dropped: Rates
    screen_cost: Floats
    reviewer_cost: Floats
    cost: Floats
    saving: Floats
    saving_ignoring_screen: Floats
    mean_ms: Floats
    p50_ms: Floats
    p95_ms: Floats


@dataclass(frozen=True)
class ReviewerAlone:
    misses: float
    miss_rate: Rate
    false_alarms: float
    false_alarm_rate: Rate
    cost_per_million: float | None
    cost_per_month: float | None
    latency: Latency


@dataclass(frozen=True, kw_only=True)
class Review(Result, Plotted):
    screen: str
    reviewer: str | None
    #: The reviewer's errors are stated and not measured, so `misses` and `false_alarms` are expected values.
    assumed: bool
    threshold: float | None
    flag_threshold: float | None
    #: The cases that both models answered, and those that only the reviewer did. The figures cover both.
    n: int
    unscored: int
    reviewed: int
    review_rate: Rate
    unreviewed_flag_rate: Rate
    misses: float
    miss_rate: Rate
    false_alarms: float
    false_alarm_rate: Rate
    #: The share of the reviewer's catches that the screen passes.
    dropped: Rate
    cost_per_million: float | None
    screen_cost_per_million: float | None
    reviewer_cost_per_million: float | None
    cost_per_month: float | None
    screen_cost_per_month: float | None
    reviewer_cost_per_month: float | None
    saving: float | None
    saving_ignoring_screen: float | None
    break_even_threshold: float | None
    latency: Latency
    reviewer_only: ReviewerAlone
    assumptions: Assumptions
    system: "ReviewRule" = field(metadata=DETAIL, repr=False, compare=False)


def review_summary(result: Review) -> str:
    at = (
        "With no review"
        if result.threshold is None
        else f"At {result.system.shown(result.system.main, result.threshold)}"
    )
    text = f"{at}, {result.screen} sends {percent(result.review_rate.value)} of cases to review"
    if result.saving is not None:
        effect = f"saves {percent(result.saving)}" if result.saving >= 0 else f"costs {percent(-result.saving)} more"
        text += f" and {effect} against the reviewer alone"
        if result.screen_cost_per_million:
            text += f" (ignoring the screen's own cost, it would seem to save {percent(result.saving_ignoring_screen)})"
    text += (
        f". The system misses {result.misses:,.0f} of {result.miss_rate.total:,} positives, "
        f"and the reviewer alone {result.reviewer_only.misses:,.0f}."
    )
    return f"With an assumed reviewer: {text[0].lower()}{text[1:]}" if result.assumed else text
