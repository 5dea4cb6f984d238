"""What a screen in front of a reviewer saves and misses, as records and in a sentence."""

from dataclasses import dataclass, field

from cutline.rules.assumptions import Assumptions
from cutline.rules.cost import Latency
from cutline.rules.holdout import HalfSplits
from cutline.rules.preset import Result
from cutline.rules.presets.priced import PricedRule
from cutline.schema.display import Plotted
from cutline.schema.results import DETAIL, Rate, percent
from cutline.stats.no_miss import NoMissTrials


@dataclass(frozen=True, kw_only=True)
class ReviewSplits(HalfSplits):
    """How its budget fares on unseen cases; and as in `NoMissTrials`, the threshold that drops no catch."""

    extra_miss_share: float | None
    extra_misses_mean: float | None
    extra_misses_p95: int | None
    extra_misses_most: int | None
    catches: float | None
    threshold_median: float | None

    @classmethod
    def of(cls, budget: HalfSplits, trials: NoMissTrials) -> "ReviewSplits":
        figures = {name: value for name, value in vars(trials).items() if name not in ("splits", "extra_misses")}
        return cls(**vars(budget), **figures)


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
    system: PricedRule = field(metadata=DETAIL, repr=False, compare=False)


def review_summary(result: Review) -> str:
    system, alone = result.system, result.reviewer_only
    at = (
        "With no review"
        if result.threshold is None
        else f"At {system.shortest_threshold(system.main, result.threshold)}"
    )
    text = f"{at}, {result.screen} sends {percent(result.review_rate.value)} of cases to review"
    if result.saving is not None:
        effect = f"saves {percent(result.saving)}" if result.saving >= 0 else f"costs {percent(-result.saving)} more"
        text += f" and {effect} against the reviewer alone"
        if result.screen_cost_per_million:
            text += f" (ignoring the screen's own cost, it would seem to save {percent(result.saving_ignoring_screen)})"
    if result.miss_rate.value is None:
        text += f". Its misses are unknown: {result.miss_rate.reason}."
    elif system.cases.weights:
        text += f". The system misses {percent(result.miss_rate.value)} of positives"
        text += f", and the reviewer alone {percent(alone.miss_rate.value)}."
    else:
        text += f". The system misses {result.misses:,.0f} of {result.miss_rate.total:,} positives"
        text += f", and the reviewer alone {alone.misses:,.0f}."
    return f"With an assumed reviewer: {text[0].lower()}{text[1:]}" if result.assumed else text
