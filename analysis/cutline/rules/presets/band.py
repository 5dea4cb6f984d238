"""The rule that allows low scores, blocks high ones, and sends those between to review."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from cutline.policy import Rule
from cutline.rules.assumptions import Assumptions, assumed
from cutline.rules.certificates import MIX_CHANGES, Certificate
from cutline.rules.cost import DAYS_A_MONTH, MILLION, finite_or_none, or_nan
from cutline.rules.goals import Goal
from cutline.rules.knob import Knob
from cutline.rules.measure import Columns
from cutline.rules.metrics import FALSE_ALARM_RATE, FP, MISS_RATE, PRECISION, REVIEW_RATE, TP, Metric, taking
from cutline.rules.population import Over
from cutline.rules.preset import Result
from cutline.rules.presets.table_rule import Curve, TableRule
from cutline.rules.route import Thresholds
from cutline.rules.scale import Scale, model_notices
from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.schema.results import Notice, Rate, format_threshold, percent
from cutline.schema.wording import share
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace

ALLOW, BLOCK = "allow", "block"
SLIPPED = replace(
    MISS_RATE, label="Slips through", meaning="The share of positives that are allowed.", prompt="Allow at most"
)
RIGHTLY_BLOCKED = replace(
    PRECISION,
    label="Rightly blocked",
    meaning="The share of blocked cases that are positive.",
    undefined="nothing is blocked",
    usual=0.95,
    acted=taking(BLOCK),
)
WRONGLY_BLOCKED = replace(
    FALSE_ALARM_RATE, label="Wrongly blocked", meaning="The share of negatives that are blocked.", acted=taking(BLOCK)
)
HELD_RATE = Metric(
    "held_rate", "Not allowed", "The share of all cases that are reviewed or blocked.", TP + FP, over=Over.TRAFFIC
)
BLOCK_RATE = replace(
    HELD_RATE,
    key="block_rate",
    label="Blocked",
    meaning="The share of all cases that are blocked.",
    acted=taking(BLOCK),
)


@dataclass(frozen=True, kw_only=True)
class BandFigures(Result):
    model: str
    allow_below: float | None
    block_from: float | None
    n: int
    miss_rate: Rate
    precision: Rate
    false_alarm_rate: Rate
    review_rate: Rate
    block_rate: Rate
    reviews_per_day: float | None
    #: Of the reviews alone.
    cost_per_million: float | None
    cost_per_day: float | None
    assumptions: Assumptions


class BandRule(TableRule):
    """It acts on a case by not allowing it. Each of its two thresholds has a limit of its own, and half the risk."""

    name, main = "band", ALLOW
    purpose = "Allows low scores, blocks high ones, and sends those between to review."
    acted, on_all, on_none = "reviewed or blocked", "allows nothing", "allows everything"
    traffic, limited = HELD_RATE, (SLIPPED, RIGHTLY_BLOCKED)
    metrics, further = (SLIPPED, RIGHTLY_BLOCKED, WRONGLY_BLOCKED, REVIEW_RATE), (BLOCK_RATE,)

    def __init__(
        self,
        workspace: Workspace,
        sample: Sample,
        model: str | None,
        scale: Scale | None = None,
        *,
        assume: Assumptions | None = None,
    ) -> None:
        super().__init__(sample, [model], scale or Scale("score"))
        self.stated = self.assumptions = assumed(workspace, sample, assume)

    @classmethod
    def saved(cls, workspace: Workspace, sample: Sample, rule: Rule) -> Self:
        return cls(workspace, sample, rule.models[0].name, Scale.of(rule))

    def knobs(self, goal: Goal) -> dict[str, Knob]:
        """A precision floor is an error budget among the blocked: the lowest threshold that keeps it."""
        if goal.max_miss is None or goal.min_precision is None:
            raise InputError(
                "A band needs both its limits.", remedy=f"Give {Option('max_miss')} and {Option('min_precision')}."
            )
        return {
            ALLOW: Knob.of(self.first, limit=Goal(max_miss=goal.max_miss), required=True, label="Allowing"),
            BLOCK: Knob.of(
                self.first, limit=Goal(min_precision=goal.min_precision, most_flagged=True), label="Blocking"
            ),
        }

    def complete(self, found: Thresholds) -> dict[str, float | None]:
        """Where the two would cross, blocking wins, and nothing is reviewed."""
        allow, block = (self.level(found.get(name)) for name in (ALLOW, BLOCK))
        return {ALLOW: finite_or_none(self.sign * np.fmin(allow, block) + 0.0), BLOCK: found.get(BLOCK)}

    def settled(self, thresholds: Thresholds) -> Thresholds:
        return self.complete(thresholds)

    def position(self, thresholds: Thresholds, knob: str) -> float | None:
        return self.complete(thresholds)[knob]

    def reword_certificate(self, certificate: Certificate) -> Certificate:
        promise = (
            f"both hold on new cases: at most {share(certificate.target)} of positives are allowed, and the blocked "
            "cases keep their precision floor. What review does with the cases between is not covered."
        )
        return replace(certificate.promising(promise), voided_by=(*certificate.voided_by, MIX_CHANGES))

    @classmethod
    def in_brief(cls, rule: Rule) -> str:
        allow, block = (format_threshold(rule.thresholds[name]) for name in (ALLOW, BLOCK))
        return f"With {rule.models[0].name}, review from {allow} and block from {block}"

    def derived(self, curve: Curve, thresholds: Thresholds, **how: Any) -> Columns:
        """A stated volume goes before that of the cases' times."""
        volume = self.assumptions.volume
        per_day = or_nan(self.traffic_curve().per_day) if volume is None else volume / DAYS_A_MONTH
        cost = curve.review_rate.value * or_nan(self.assumptions.reviewer_cost)
        reviews = curve.review_rate.value * per_day
        return {"reviews_per_day": reviews, "cost_per_million": MILLION * cost, "cost_per_day": cost * per_day}

    def figures(self, thresholds: Thresholds) -> BandFigures:
        nothing = Notice("blocks_nothing", "It blocks nothing: every case that is not allowed goes to review.")
        result = self.record(
            BandFigures,
            self.point(thresholds),
            summary="",
            model=self.model,
            allow_below=self.position(thresholds, ALLOW),
            block_from=thresholds[BLOCK],
            n=self.first.sweep.n,
            assumptions=self.assumptions,
            warnings=model_notices(self.first) + (nothing,) * (thresholds[BLOCK] is None),
        )
        daily = "" if result.reviews_per_day is None else f" ({result.reviews_per_day:,.0f} a day)"
        summary = (
            f"{self.model} lets {percent(result.miss_rate.value)} of positives through, wrongly blocks "
            f"{percent(result.false_alarm_rate.value)} of negatives, and sends {percent(result.review_rate.value)} of "
            f"cases to review{daily}."
        )
        return replace(result, summary=summary)
