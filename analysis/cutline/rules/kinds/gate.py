"""The rule that skips an expensive call on a low score: what that saves, and what it loses."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from cutline.policy import Rule
from cutline.policy.presets import ON_LOW
from cutline.rules.assumptions import Assumptions, assumed, check_mix
from cutline.rules.axis import Axis
from cutline.rules.cost import MILLION, Spend, known, monthly, or_nan, spend, with_traffic
from cutline.rules.goals import Goal
from cutline.rules.kind import Result, Thresholds
from cutline.rules.kinds.on_answers import OnAnswers
from cutline.rules.metrics import ACCURACY, CALL_RATE, FALSE_ALARM_RATE, MISS_RATE
from cutline.rules.scale import Scale, reversed_notices
from cutline.schema.arrays import Bools, Floats
from cutline.schema.display import Plotted
from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.schema.results import DETAIL, Notice, Rate, percent
from cutline.stats.threshold_curve import ThresholdCurve, saving
from cutline.stats.wilson import Rates, ratio
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace

#: The shares of positives at which the saving is also shown.
MIXES = (0.01, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.99)


@dataclass(frozen=True, eq=False)
class GateCurve:
    """One entry a threshold. Costs are per million requests."""

    thresholds: Floats
    #: The requests that get the thing paid for: the call, or more retrieval.
    paid_rate: Rates
    miss_rate: Rates
    false_alarm_rate: Rates
    gate_accuracy: Rates
    #: The requests that needed the thing paid for, and did not get it.
    unserved_rate: Rates
    gate_cost: Floats
    cost: Floats
    saving: Floats


@dataclass(frozen=True)
class AtMix:
    prevalence: float
    paid_rate: float | None
    saving: float | None
    max_saving: float | None


@dataclass(frozen=True, kw_only=True)
class Gate(Result, Plotted):
    model: str
    on_low: str
    threshold: float | None
    #: Traffic and cost cover both; the gate's own errors cover `n`.
    n: int
    unscored: int
    prevalence: float
    #: The calls kept; or, where a low score retrieves more and every call is made, the share that does.
    call_rate: Rate | None
    retrieve_rate: Rate | None
    misses: int
    miss_rate: Rate
    false_alarm_rate: Rate
    #: How often the gate agrees with the label. It says nothing of the quality of the final answers.
    gate_accuracy: Rate
    #: The share of all requests that needed the call (or more retrieval) and did not get it.
    unserved_rate: Rate
    cost_per_million: float | None
    gate_cost_per_million: float | None
    no_gate_cost_per_million: float | None
    cost_per_month: float | None
    saving: float | None
    max_saving: float | None
    by_mix: tuple[AtMix, ...]
    assumptions: Assumptions
    system: "GateRule" = field(metadata=DETAIL, repr=False, compare=False)


class GateRule(OnAnswers):
    """Positives are the cases worth the call. One that the gate failed on is paid for in full, as in the policy.

    With `on_low="retrieve"` every call is made, and a low score buys more retrieval first. The saving is then against
    retrieving more for every request.
    """

    name, main, set_by_budget = "gate", "call", True
    purpose = "Makes the expensive call only when the score reaches the threshold."
    acted, on_all, on_none = "given the call", "scores no request low", "scores every request low"
    traffic, limited, metrics = CALL_RATE, (MISS_RATE,), (MISS_RATE, FALSE_ALARM_RATE, CALL_RATE)

    def __init__(
        self,
        workspace: Workspace,
        sample: Sample,
        model: str | None,
        *,
        on_low: str = "skip",
        assume: Assumptions | None = None,
    ) -> None:
        if on_low not in ON_LOW:
            raise InputError(f"A low score cannot {on_low!r}.", remedy=f"The choices are: {', '.join(ON_LOW)}.")
        super().__init__(sample, [model], Scale("score"))
        self.model, self.on_low, self.skips = self.models[0], on_low, on_low == "skip"
        self.actions = ("call", on_low, "call" if self.skips else on_low)
        self.assumptions = stated = assumed(workspace, sample, assume)
        self._price = workspace.settings.price(self.model)
        self._at_stake = MILLION * or_nan(stated.call_cost if self.skips else stated.retrieve_cost)
        #: The cost with no gate: every call, and if a low score retrieves, all the further retrieval.
        self.baseline = self._at_stake + (0 if self.skips else MILLION * or_nan(stated.call_cost))
        #: All that the figures depend on, besides the cases and the threshold.
        self.priced_key = (self.key, on_low, self._price, stated)

    @classmethod
    def saved(cls, workspace: Workspace, sample: Sample, rule: Rule) -> Self:
        return cls(workspace, sample, rule.models[0].name, on_low=rule.options.get("on_low", "skip"))

    @property
    def key(self) -> Hashable:
        return self.name, self.models

    def options(self) -> dict[str, Any]:
        return super().options() | {"on_low": self.on_low, "assumptions": self.assumptions.stated}

    def axes(self, goal: Goal) -> dict[str, Axis]:
        return {self.main: self.first_axis()}

    @cached_property
    def outcome(self) -> Bools:
        outcome = self.first.truth[self.first.answers.expected]
        check_mix(outcome, self.assumptions.prevalence)
        return outcome

    @cached_property
    def scores(self) -> ThresholdCurve:
        return self.cases.cached(self.key, lambda: self.first.curve(self.first.answers.expected))

    @cached_property
    def gating(self) -> Spend:
        return spend(self.first.answers, self._price, self.first.answers.expected)

    def curve(self, thresholds: Floats) -> GateCurve:
        traffic = self.on_traffic if self.assumptions.prevalence is None else None
        everything = traffic._curve(thresholds) if traffic else None
        return with_traffic(self._curve(thresholds), everything, ("paid_rate", "gate_cost", "cost", "saving"))

    def _curve(self, thresholds: Floats) -> GateCurve:
        outcome, live = self.outcome, self.scores.live
        points = self.scores.at(thresholds, self.assumptions.prevalence)
        paid, needed = self._paid(), outcome if self.skips else ~outcome
        paid_rate, gate_cost = points.share(paid), MILLION * points.mean((self.gating.cost, self.gating.cost))
        cost = self._cost(paid_rate.value, gate_cost)
        return GateCurve(
            points.thresholds,
            paid_rate,
            points.rate(*MISS_RATE.pairs(outcome, rows=live)),
            points.rate(*FALSE_ALARM_RATE.pairs(outcome, rows=live)),
            points.rate(*ACCURACY.pairs(outcome, rows=live)),
            points.share((needed & ~paid[0], needed & ~paid[1])),
            gate_cost,
            cost,
            saving(cost, self.baseline),
        )

    def by_mix(self, thresholds: Floats) -> tuple[Floats, Floats]:
        """The share paid for and the net saving, by each of `MIXES` and each threshold. NaN without both classes."""
        classes = (self.outcome, ~self.outcome)
        points, weight = self.scores.at(thresholds), np.array(MIXES)[:, None]
        paid = [points.within(self._paid(), cases).value for cases in classes]
        gate = [MILLION * ratio(self.gating.cost[cases].sum(), cases.sum()) for cases in classes]
        share = weight * paid[0] + (1 - weight) * paid[1]
        return share, saving(self._cost(share, weight * gate[0] + (1 - weight) * gate[1]), self.baseline)

    def ceiling(self, prevalence: float) -> float | None:
        """What a perfect, free gate would save."""
        return round(1 - prevalence, 12) if self.skips else known(ratio(prevalence * self._at_stake, self.baseline))

    def measure(self, thresholds: Thresholds) -> Gate:
        threshold, stated = thresholds[self.main], self.assumptions.prevalence
        prevalence = (
            float(np.average(self.outcome, weights=self.scores.sweep.weights.values)) if stated is None else stated
        )
        at = np.array([or_nan(threshold)])
        row, (paid, saved) = self.curve(at), self.by_mix(at)
        result = Gate(
            summary="",
            model=self.model,
            on_low=self.on_low,
            threshold=threshold,
            n=self.scores.scored.n,
            unscored=len(self.outcome) - self.scores.scored.n,
            prevalence=prevalence,
            call_rate=row.paid_rate.at(0) if self.skips else None,
            retrieve_rate=None if self.skips else row.paid_rate.at(0),
            misses=int(row.miss_rate.count[0]),
            miss_rate=MISS_RATE.at(row.miss_rate),
            false_alarm_rate=FALSE_ALARM_RATE.at(row.false_alarm_rate),
            gate_accuracy=row.gate_accuracy.at(0),
            unserved_rate=row.unserved_rate.at(0),
            cost_per_million=known(row.cost),
            gate_cost_per_million=known(row.gate_cost),
            no_gate_cost_per_million=known(self.baseline),
            cost_per_month=known(monthly(row.cost, self.assumptions.volume)),
            saving=known(row.saving),
            max_saving=self.ceiling(prevalence),
            by_mix=tuple(AtMix(mix, known(paid[i]), known(saved[i]), self.ceiling(mix)) for i, mix in enumerate(MIXES)),
            assumptions=self.assumptions,
            warnings=self.notices(),
            system=self,
        )
        return replace(result, summary=_summary(result))

    def notices(self) -> tuple[Notice, ...]:
        found, stated = [*self.cases.warnings, *self.gating.notices], self.assumptions
        if stated.call_cost is None:
            found.append(
                Notice("no_price", f"The call has no price, so the net saving is unknown. Give {Option('call_cost')}.")
            )
        if not self.skips and stated.retrieve_cost is None:
            found.append(
                Notice(
                    "no_price", f"More retrieval has no price, so costs are unknown. Give {Option('retrieve_cost')}."
                )
            )
        if unscored := np.count_nonzero(~self.scores.live):
            fate = "makes their calls" if self.skips else "retrieves more for them"
            message = f"{self.model} has no usable score for {unscored:,} cases. The policy {fate}"
            found.append(Notice("unscored", f"{message}, and traffic and cost count them so."))
        return (*found, *reversed_notices(self.model, self.scores.scored))

    def _paid(self) -> tuple[Bools, Bools]:
        always, unscored = np.ones(len(self.outcome), dtype=bool), ~self.scores.live
        return (always, unscored) if self.skips else (unscored, always)

    def _cost(self, paid: Floats, gate_cost: Floats) -> Floats:
        return gate_cost + self.baseline - (1 - paid) * self._at_stake


def _summary(result: Gate) -> str:
    at = (
        "With every score low"
        if result.threshold is None
        else f"At {result.system.shown(result.system.main, result.threshold)}"
    )
    if result.call_rate is not None:
        text, against = f"keeps {percent(result.call_rate.value)} of calls", "making every call"
        text += f" and skips {result.misses:,} of the {result.miss_rate.total:,} that were needed."
    else:
        assert result.retrieve_rate is not None
        text, against = (
            f"retrieves more for {percent(result.retrieve_rate.value)} of requests",
            "always retrieving more",
        )
        text += f", and {percent(result.unserved_rate.value)} of all requests need that and go without."
    if (net := result.saving) is not None:
        text += f" It {f'saves {percent(net)}' if net >= 0 else f'costs {percent(-net)} more'} against {against}."
    if result.max_saving is not None:
        mix = f"{percent(result.prevalence)} positives"
        text += f" A perfect, free gate would save {percent(result.max_saving)} with {mix}."
    return f"{at}, {result.model} {text}"
