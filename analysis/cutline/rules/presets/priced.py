"""What the presets share that spend money and time on each request."""

from collections.abc import Callable, Sequence

import numpy as np

from cutline.rules.assumptions import Assumptions, assumed, check_mix
from cutline.rules.cost import MILLION, Latency, Spend, finite_or_none
from cutline.rules.measure import Amount, Columns
from cutline.rules.population import Over
from cutline.rules.presets.table_rule import Curve, TableRule
from cutline.rules.route import Routed, Thresholds
from cutline.rules.scale import Scale
from cutline.schema.arrays import Floats
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace


class PricedRule(TableRule):
    """A case pays for every stage that it gets to. Costs are per million requests."""

    #: Whether a stated share of positives reweights its traffic.
    takes_mix = True

    def __init__(
        self,
        workspace: Workspace,
        sample: Sample,
        models: Sequence[str | None],
        scale: Scale,
        assume: Assumptions | None,
    ) -> None:
        super().__init__(sample, models, scale)
        self.assumptions = assumed(workspace, sample, assume)
        self.prices = tuple(map(workspace.settings.price, self.models))
        self.prevalence = self.assumptions.prevalence if self.takes_mix else None
        self.stated = (self.prices, self.assumptions, repr(self.table_options()))

    def point(self, thresholds: Thresholds) -> Curve:
        check_mix(self.population.over(Over.LABELLED).truth, self.prevalence)
        return super().point(thresholds)

    def spend(self, stage: int) -> Spend:
        """On the cases that the figures of cost are about."""
        cases = self.population.over(Over.TRAFFIC if self.prevalence is None else Over.LABELLED)
        return cases.spend(stage, self.prices[stage])

    @property
    def unpriced(self) -> list[str]:
        return [model for stage, model in enumerate(self.models) if not self.spend(stage).priced]

    def cost(self, key: str, stage: int, *, alone: bool = False) -> Amount:
        """That of one stage; `alone`, as if its model were asked every case."""

        def per_case(routed: Routed) -> Floats:
            return MILLION * routed.population.spend(stage, self.prices[stage]).cost * (alone or routed.arriving(stage))

        return Amount(key, per_case)

    def wait(self, routed: Routed, stage: int | None = None) -> Floats:
        """In milliseconds: the whole wait, or that for one stage's model alone."""
        if stage is not None:
            return routed.population.spend(stage, self.prices[stage]).ms
        return np.asarray(sum(self.wait(routed, place) * routed.arriving(place) for place in range(len(self.models))))

    def alone(self, stage: int, thresholds: Thresholds) -> Columns:
        """The `cost` and the latencies of one stage's model, asked every case."""

        def make() -> Columns:
            figures = (self.cost("cost", stage, alone=True), timing(lambda routed: self.wait(routed, stage)))
            return self.measure(figures, thresholds, moving=None)

        return self.cases.cached(("alone", self.key, self.stated, stage), make)


def timing(wait: Callable[[Routed], Floats]) -> Amount:
    return Amount("mean_ms", wait, (("p50_ms", 0.5), ("p95_ms", 0.95)))


def latency(columns: Columns) -> Latency:
    return Latency(*(finite_or_none(columns[key]) for key in ("mean_ms", "p50_ms", "p95_ms")))
