"""What a guard does, as a record and in a sentence."""

from dataclasses import dataclass

from cutline.rules.assumptions import Assumptions
from cutline.rules.preset import Result
from cutline.rules.presets.detectors import DetectorFigures
from cutline.schema.results import Rate, percent


@dataclass(frozen=True, kw_only=True)
class GuardFigures(Result):
    by: str | None
    at_least: int
    #: The two handles, as risks; and the thresholds that they give each detector.
    review_from: float | None
    block_from: float | None
    thresholds: dict[str, float | None]
    n: int
    miss_rate: Rate
    precision: Rate
    false_alarm_rate: Rate
    review_rate: Rate
    block_rate: Rate
    reviews_per_day: float | None
    #: Of misses, false blocks and, if they have a price, reviews. None unless the goal states costs.
    cost_per_thousand: float | None
    detectors: tuple[DetectorFigures, ...]
    #: The worst first.
    slice_miss_rates: dict[str, Rate]
    assumptions: Assumptions


def guard_summary(result: GuardFigures) -> str:
    daily = "" if result.reviews_per_day is None else f" ({result.reviews_per_day:,.0f} a day)"
    text = f"sends {percent(result.review_rate.value)} of cases to review{daily}"
    text += f" and blocks {percent(result.block_rate.value)}."
    if result.miss_rate.value is not None and result.false_alarm_rate.value is not None:
        text += (
            f" It lets {percent(result.miss_rate.value)} of positives through, and wrongly blocks "
            f"{percent(result.false_alarm_rate.value)} of negatives."
        )
    if result.cost_per_thousand is not None:
        reviews = f", with reviews at {price:g} each" if (price := result.assumptions.reviewer_cost) else ""
        text += f" That costs {result.cost_per_thousand:,.4g} per 1,000 of these cases{reviews}."
    for value, rate in list(result.slice_miss_rates.items())[:1]:
        text += f" It lets most through where {result.by} is {value}: {percent(rate.value)}." * bool(rate.value)
    return f"The guard {text}"
