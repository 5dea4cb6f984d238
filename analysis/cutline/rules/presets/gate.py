"""The rule that skips an expensive call on a low score: what that saves, and what it loses."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from cutline.policy import Rule
from cutline.policy.presets import ON_LOW
from cutline.rules.assumptions import Assumptions
from cutline.rules.cost import MILLION, finite_or_none, monthly, or_nan
from cutline.rules.measure import Amount, Columns
from cutline.rules.metrics import ACCURACY, CALL_RATE, FALSE_ALARM_RATE, FN, FP, MISS_RATE, TN, TP, Metric, counted
from cutline.rules.population import Over
from cutline.rules.preset import Result
from cutline.rules.presets.priced import PricedRule
from cutline.rules.presets.table_rule import Curve
from cutline.rules.route import Thresholds
from cutline.rules.scale import Scale, reversed_notices
from cutline.schema.arrays import Floats
from cutline.schema.display import Plotted
from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.schema.results import DETAIL, Notice, Rate, percent
from cutline.stats.points import saving
from cutline.stats.wilson import ratio
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace

#: The shares of positives at which the saving is also shown.
MIXES = (0.01, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.99)


PREVALENCE = Metric("prevalence", "Positives", "The share of requests that are positive.", TP + FN, over=Over.LABELLED)
GATE_ACCURACY = replace(ACCURACY, key="gate_accuracy")
#: By what a low score does: the requests that get the thing paid for, and those that needed it and did not.
_PAID = {
    "skip": replace(CALL_RATE, key="paid_rate"),
    "retrieve": Metric(
        "paid_rate", "Retrieves more", "The share of requests that get more retrieval.", FN + TN, over=Over.TRAFFIC
    ),
}
_UNSERVED = {
    low: Metric(
        "unserved_rate",
        "Go without",
        f"The share of all requests that needed {paid} and did not get it.",
        cells,
        over=Over.LABELLED,
    )
    for low, cells, paid in (("skip", FN, "the call"), ("retrieve", FP, "more retrieval"))
}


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
    prevalence: float | None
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


class GateRule(PricedRule):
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
        self.on_low, self.skips = on_low, on_low == "skip"
        super().__init__(workspace, sample, [model], Scale("score"), assume)
        call, retrieval = (
            MILLION * or_nan(cost) for cost in (self.assumptions.call_cost, self.assumptions.retrieve_cost)
        )
        #: What a gate can spare, and the cost with no gate: every call, and any retrieval that a low score buys.
        self._at_stake, self.baseline = (call, call) if self.skips else (retrieval, call + retrieval)

    @classmethod
    def saved(cls, workspace: Workspace, sample: Sample, rule: Rule) -> Self:
        return cls(workspace, sample, rule.models[0].name, on_low=rule.options.get("on_low", "skip"))

    def table_options(self) -> dict[str, Any]:
        return {"on_low": self.on_low}

    def options(self) -> dict[str, Any]:
        return super().options() | {"assumptions": self.assumptions.stated}

    @property
    def paid(self) -> Metric:
        return _PAID[self.on_low]

    @property
    def unserved(self) -> Metric:
        return _UNSERVED[self.on_low]

    def measured_figures(self, *, timed: bool) -> Iterable[Metric | Amount]:
        errors = (MISS_RATE, FALSE_ALARM_RATE, GATE_ACCURACY, self.unserved)
        return self.paid, *errors, self.cost("gate_cost_per_million", 0)

    def derived(self, curve: Curve, thresholds: Thresholds, **how: Any) -> Columns:
        cost = self._cost(curve.paid_rate.value, curve.gate_cost_per_million)
        month = monthly(cost, self.assumptions.volume)
        return {"cost_per_million": cost, "cost_per_month": month, "saving": saving(cost, self.baseline)}

    def by_mix(self, at: Floats) -> tuple[Floats, Floats]:
        """The share paid for and the net saving, by each of `MIXES` and each threshold. NaN without both classes."""
        truth, figures = self.population.over(Over.LABELLED).truth, (self.paid, self.cost("cost", 0))
        if truth.all() or not truth.any():
            return np.full((len(MIXES), len(at)), np.nan), np.full((len(MIXES), len(at)), np.nan)
        ends, mix = [self.measure(figures, {self.main: None}, at=at, prevalence=end) for end in (1, 0)], np.array(MIXES)
        weights = np.column_stack([mix, 1 - mix])
        paid = weights @ np.array([end["paid_rate"].value for end in ends])
        return paid, saving(self._cost(paid, weights @ np.array([end["cost"] for end in ends])), self.baseline)

    def ceiling(self, prevalence: float) -> float | None:
        """What a perfect, free gate would save."""
        return finite_or_none(
            round(1 - prevalence, 12) if self.skips else ratio(prevalence * self._at_stake, self.baseline)
        )

    def figures(self, thresholds: Thresholds) -> Gate:
        threshold, point = thresholds[self.main], self.point(thresholds)
        prevalence = self.prevalence or float(self.measure([PREVALENCE], thresholds)[PREVALENCE.key].value[0])
        paid, saved = self.by_mix(np.array([or_nan(threshold)]))
        result = self.record(
            Gate,
            point,
            summary="",
            model=self.model,
            on_low=self.on_low,
            threshold=threshold,
            n=self.first.sweep.n,
            unscored=self.first.unscored,
            prevalence=finite_or_none(prevalence),
            call_rate=point.paid_rate.at(0) if self.skips else None,
            retrieve_rate=None if self.skips else point.paid_rate.at(0),
            misses=int(point.miss_rate.count[0]),
            no_gate_cost_per_million=finite_or_none(self.baseline),
            max_saving=self.ceiling(prevalence),
            by_mix=tuple(
                AtMix(mix, finite_or_none(paid[i]), finite_or_none(saved[i]), self.ceiling(mix))
                for i, mix in enumerate(MIXES)
            ),
            assumptions=self.assumptions,
            warnings=self.notices(),
            system=self,
        )
        return replace(result, summary=_summary(result))

    def notices(self) -> tuple[Notice, ...]:
        found, stated = [*self.cases.warnings, *self.spend(0).notices], self.assumptions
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
        if unscored := self.first.unscored:
            fate = "makes their calls" if self.skips else "retrieves more for them"
            message = f"{self.model} has no usable score for {unscored:,} cases. The policy {fate}"
            found.append(Notice("unscored", f"{message}, and traffic and cost count them so."))
        return (*found, *reversed_notices(self.model, self.first.sweep))

    def _cost(self, paid: Floats, gate_cost: Floats) -> Floats:
        return gate_cost + self.baseline - (1 - paid) * self._at_stake


def _summary(result: Gate) -> str:
    at = (
        "With every score low"
        if result.threshold is None
        else f"At {result.system.shortest_threshold(result.system.main, result.threshold)}"
    )
    if result.call_rate is not None:
        text, against = f"keeps {percent(result.call_rate.value)} of calls", "making every call"
        text += f" and skips {counted(result.miss_rate, result.system.cases.weights)} that were needed."
    else:
        assert result.retrieve_rate is not None
        text = f"retrieves more for {percent(result.retrieve_rate.value)} of requests"
        against = "always retrieving more"
        text += f", and {percent(result.unserved_rate.value)} of all requests need that and go without."
    if (net := result.saving) is not None:
        text += f" It {f'saves {percent(net)}' if net >= 0 else f'costs {percent(-net)} more'} against {against}."
    if result.max_saving is not None:
        mix = f"{percent(result.prevalence)} positives"
        text += f" A perfect, free gate would save {percent(result.max_saving)} with {mix}."
    return f"{at}, {result.model} {text}"
