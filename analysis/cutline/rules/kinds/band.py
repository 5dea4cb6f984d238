"""The rule that allows low scores, blocks high ones, and sends those between to review."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from cutline.policy import Rule
from cutline.rules.assumptions import Assumptions, assumed
from cutline.rules.axis import Axis
from cutline.rules.certificates import MIX_CHANGES, Certificate
from cutline.rules.cost import DAYS_A_MONTH, MILLION, known, or_nan
from cutline.rules.goals import Goal
from cutline.rules.holdout import HalfSplits, held_out
from cutline.rules.kind import Outcomes, Result, Thresholds
from cutline.rules.kinds.on_answers import OnAnswers
from cutline.rules.metrics import FALSE_ALARM_RATE, FP, MISS_RATE, PRECISION, REVIEW_RATE, TP, Metric
from cutline.rules.scale import Scale, model_notices
from cutline.schema.arrays import Bools, Floats
from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.schema.results import Notice, Progress, Rate, about, percent
from cutline.schema.wording import share
from cutline.stats.wilson import Rates, wilson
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
)
WRONGLY_BLOCKED = replace(FALSE_ALARM_RATE, label="Wrongly blocked", meaning="The share of negatives that are blocked.")
HELD_RATE = Metric("held_rate", "Not allowed", "The share of all cases that are reviewed or blocked.", TP + FP)


@dataclass(frozen=True, eq=False)
class BandCurve:
    """One entry for each pair of thresholds. The load counts failed requests, which go to review."""

    miss_rate: Rates
    precision: Rates
    false_alarm_rate: Rates
    review_rate: Rates
    block_rate: Rates
    reviews_per_day: Floats
    cost_per_million: Floats
    cost_per_day: Floats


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


class BandRule(OnAnswers):
    """It acts on a case by not allowing it. Each of its two thresholds has a limit of its own, and half the risk."""

    name, main = "band", ALLOW
    purpose = "Allows low scores, blocks high ones, and sends those between to review."
    acted, on_all, on_none, actions = (
        "reviewed or blocked",
        "allows nothing",
        "allows everything",
        ("review", "allow", "review"),
    )
    traffic, limited, metrics = (
        HELD_RATE,
        (SLIPPED, RIGHTLY_BLOCKED),
        (SLIPPED, RIGHTLY_BLOCKED, WRONGLY_BLOCKED, REVIEW_RATE),
    )
    other_goals = ("band",)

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
        self.assumptions = assumed(workspace, sample, assume)

    @classmethod
    def saved(cls, workspace: Workspace, sample: Sample, rule: Rule) -> Self:
        return cls(workspace, sample, rule.models[0].name, Scale.of(rule))

    @property
    def key(self) -> Hashable:
        return self.name, self.models, self.scale

    def axes(self, goal: Goal) -> dict[str, Axis]:
        """A precision floor is an error budget among the blocked: the lowest threshold that keeps it."""
        if goal.max_miss is None or goal.min_precision is None:
            raise InputError(
                "A band needs both its limits.", remedy=f"Give {Option('max_miss')} and {Option('min_precision')}."
            )
        return {
            ALLOW: self.first_axis(limit=Goal(max_miss=goal.max_miss), required=True, label="Allowing"),
            BLOCK: self.first_axis(limit=Goal(max_error=round(1 - goal.min_precision, 15)), label="Blocking"),
        }

    def complete(self, found: Thresholds) -> dict[str, float | None]:
        """Where the two cross, nothing is reviewed."""
        return {ALLOW: known(self._allowing(or_nan(found[ALLOW]), or_nan(found.get(BLOCK)))), BLOCK: found.get(BLOCK)}

    def _allowing(self, allow: Any, block: Any) -> Floats:
        return np.atleast_1d(self.sign * np.fmin(self.sign * allow, self.sign * block) + 0.0)

    def position(self, thresholds: Thresholds, axis: str) -> float | None:
        return self.complete(thresholds)[axis]

    def reached(self, values: Floats, thresholds: Thresholds) -> Bools:
        return super().reached(values, self.complete(thresholds))

    def outcomes(self, thresholds: Thresholds) -> Outcomes:
        found = super().outcomes(thresholds)
        blocked = found.values >= self.level(thresholds[BLOCK])
        trials = {SLIPPED.limit: found.trials[SLIPPED.limit], PRECISION.limit: PRECISION.trial(blocked, found.truth)}
        return replace(found, trials=trials, special={BLOCK: blocked})

    def terms(self, certificate: Certificate) -> Certificate:
        covers = (
            f"With {share(certificate.confidence)} confidence, both hold on new cases: at most "
            f"{share(certificate.target)} of positives are allowed, and the blocked cases keep their precision floor. "
            "What review does with the cases between is not covered, nor are answers that failed. "
            f"{certificate.assumes}"
        )
        return replace(certificate, covers=covers, voided_by=(*certificate.voided_by, MIX_CHANGES))

    @classmethod
    def in_brief(cls, rule: Rule) -> str:
        allow, block = (about(rule.thresholds[name]) for name in (ALLOW, BLOCK))
        return f"With {rule.models[0].name}, review from {allow} and block from {block}"

    def held_out(
        self, goal: Goal | None, *, splits: int, seed: int, progress: Progress | None = None
    ) -> HalfSplits | None:
        if goal is None:
            return None
        axis = self.first_axis()
        allowing, blocking = (
            held_out(
                [axis],
                own.limit.as_sure_as(goal.split(2)),
                splits=splits,
                seed=seed,
                progress=progress,
            )
            for own in self.axes(goal).values()
            if own.limit
        )
        assert isinstance(allowing, HalfSplits) and isinstance(blocking, HalfSplits)
        wrong = (blocking.error_p95, blocking.error_median, blocking.error_p05)
        low, median, high = (None if error is None else 1 - error for error in wrong)
        blocked = (
            ""
            if median is None
            else (
                f" The precision of blocking is typically {percent(median)}, and from {percent(low)} to "
                f"{percent(high)}."
            )
        )
        return replace(
            allowing, summary=allowing.summary + blocked, precision_p05=low, precision_median=median, precision_p95=high
        )

    @cached_property
    def _per_day(self) -> float:
        daily = self.traffic_curve().per_day
        return or_nan(self.assumptions.volume) / DAYS_A_MONTH if daily is None else daily

    def curve(self, allow: Floats, block: Floats) -> BandCurve:
        """The two have one length; NaN is never reached."""
        sweep, traffic, allow = self.first.sweep, self.traffic_curve(), self._allowing(allow, block)
        held, blocked = traffic.share(allow), traffic.share(block)
        reviewed = np.maximum(held.value - blocked.value, 0)
        near = wilson(np.rint(reviewed * traffic.n), traffic.n)
        load = reviewed * (1 - traffic.unscored_share) + traffic.unscored_share
        cost = load * or_nan(self.assumptions.reviewer_cost)
        return BandCurve(
            SLIPPED.rates(sweep, sweep.stops(allow)),
            RIGHTLY_BLOCKED.rates(sweep, sweep.stops(block)),
            WRONGLY_BLOCKED.rates(sweep, sweep.stops(block)),
            Rates(
                held.count - blocked.count,
                held.total,
                reviewed,
                np.minimum(near.low, reviewed),
                np.maximum(near.high, reviewed),
            ),
            blocked,
            load * self._per_day,
            MILLION * cost,
            cost * self._per_day,
        )

    def measure(self, thresholds: Thresholds) -> BandFigures:
        row = self.curve(*(np.array([or_nan(thresholds[name])]) for name in (ALLOW, BLOCK)))
        slipped, wrong, daily = (
            SLIPPED.at(row.miss_rate),
            WRONGLY_BLOCKED.at(row.false_alarm_rate),
            known(row.reviews_per_day),
        )
        summary = (
            f"{self.models[0]} lets {percent(slipped.value)} of positives through, wrongly blocks "
            f"{percent(wrong.value)} of negatives, and sends {percent(known(row.review_rate.value))} of cases to "
            f"review{'' if daily is None else f' ({daily:,.0f} a day)'}."
        )
        nothing = Notice("blocks_nothing", "It blocks nothing: every case that is not allowed goes to review.")
        return BandFigures(
            summary=summary,
            model=self.models[0],
            allow_below=self.position(thresholds, ALLOW),
            block_from=thresholds[BLOCK],
            n=self.first.sweep.n,
            miss_rate=slipped,
            precision=RIGHTLY_BLOCKED.at(row.precision),
            false_alarm_rate=wrong,
            review_rate=row.review_rate.at(0),
            block_rate=row.block_rate.at(0),
            reviews_per_day=daily,
            cost_per_million=known(row.cost_per_million),
            cost_per_day=known(row.cost_per_day),
            assumptions=self.assumptions,
            warnings=model_notices(self.first) + (nothing,) * (thresholds[BLOCK] is None),
        )
