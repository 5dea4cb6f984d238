"""Every model's result at one goal beside its cost, as records and as a table."""

from dataclasses import dataclass, field

from cutline.rules.goals import Goal
from cutline.rules.metrics import COVERAGE, ERROR_RATE, FALSE_ALARM_RATE, FLAG_RATE, PRECISION, RECALL
from cutline.schema.display import Shown
from cutline.schema.results import DETAIL, Notice, Rate, format_threshold, percent
from cutline.schema.wording import money

#: What is shown of a threshold on a score, and of one on a confidence.
ON_SCORE, ON_CONFIDENCE = (PRECISION, RECALL, FALSE_ALARM_RATE, FLAG_RATE), (ERROR_RATE, COVERAGE)
_LABELS = {metric.key: metric.label for metric in (*ON_SCORE, *ON_CONFIDENCE)}


@dataclass(frozen=True)
class ModelAtGoal:
    model: str
    feasible: bool
    threshold: float | None
    #: The share of cases flagged or accepted.
    share: float | None
    #: Of the model's own requests; None without a price.
    cost_per_million: float | None = None
    #: At that threshold, on the labelled cases; by the name in other results.
    rates: dict[str, Rate] = field(default_factory=dict)
    #: Of random half-splits, those in which it missed a limit on the unseen half, and those that gave no threshold.
    missed_share: float | None = None
    no_threshold_share: float | None = None
    #: The shortest decimal that treats every known case as the threshold does.
    shown: float | None = field(default=None, metadata=DETAIL, compare=False)


@dataclass(frozen=True, kw_only=True)
class Recommendation(Shown):
    summary: str
    goal: Goal
    #: None if no model meets the goal.
    model: str | None
    threshold: float | None
    certified: bool
    models: tuple[ModelAtGoal, ...]
    #: The cheapest of the priced models that meet the goal.
    cheapest: str | None = None
    #: The screen and the reviewer, and the first and last model of a cascade, that the cost pages start with.
    review: tuple[str, ...] = ()
    cascade: tuple[str, ...] = ()
    warnings: tuple[Notice, ...] = ()

    def table(self) -> list[dict[str, str]]:
        """For a person to read, the cheapest first. A column that no model has is left out."""
        met = "Certified" if self.goal.certify else "Meets the goal"
        rows = [
            {"Model": own.model, met: "yes" if own.feasible else "no"}
            | {"Per million": money(own.cost_per_million)}
            | ({"Threshold": format_threshold(own.shown)} if own.feasible else {})
            | {_LABELS[key]: percent(rate.value) for key, rate in own.rates.items()}
            | ({} if own.missed_share is None else {"Splits that miss the goal": percent(own.missed_share)})
            | ({"Splits with no threshold": percent(own.no_threshold_share)} if own.no_threshold_share else {})
            for own in sorted(self.models, key=lambda own: (own.cost_per_million is None, own.cost_per_million or 0))
        ]
        columns = dict.fromkeys(column for row in sorted(rows, key=len, reverse=True) for column in row)
        return [{column: row.get(column, "") for column in columns} for row in rows]
