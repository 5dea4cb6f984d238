"""The cascade whose last model hands its unsure cases to a person. Its budget is on all the accepted answers."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cutline.policy import Rule
from cutline.rules.assumptions import Assumptions
from cutline.rules.goals import Goal
from cutline.rules.knob import Knob
from cutline.rules.metrics import ERROR_RATE, FP, LOCAL_ERROR, LOCAL_SHARE, TP, FailureMasks, Metric
from cutline.rules.population import Over
from cutline.rules.preset import Outcomes
from cutline.rules.presets.cascade import ACCURACY, CascadeRule
from cutline.rules.presets.cascade_results import Cascade
from cutline.rules.route import Routed, Thresholds
from cutline.schema.arrays import Bools
from cutline.schema.results import Notice, percent
from cutline.stats.masks import all_of, any_of, as_array
from cutline.stats.splits import quarter
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace

#: The one knob: the last model's threshold, with the earlier ones where they were laid.
ACCEPTING = "accepting"
#: An earlier model keeps the answers that hold its own error to this part of the budget. The rest is the last one's.
EARLY_PART = 0.5

ACCEPTED_ERROR = replace(
    ERROR_RATE,
    key="accepted_error",
    meaning="The share of accepted answers that are wrong, whichever model gave them.",
    quantity="the error among all accepted answers",
    over=Over.LABELLED,
    acted=lambda routed: routed.ends_in("accept"),
    truth=Routed.ends_right,
)
PERSON_SHARE = Metric(
    "person_share",
    "To a person",
    "The share of the labelled requests that no model is sure of, or that the last one fails on.",
    TP + FP,
    over=Over.LABELLED,
    acted=lambda routed: routed.ends_in("hold"),
)


class AbstainingRule(CascadeRule):
    """For a certificate, the earlier thresholds are laid on a quarter of the labels, and the rest are counted."""

    purpose = "Asks models in turn until one is sure enough, and otherwise a person."
    set_by_budget, limited = False, (ACCEPTED_ERROR,)
    metrics = (ACCEPTED_ERROR, PERSON_SHARE, LOCAL_ERROR, LOCAL_SHARE, ACCURACY)

    def __init__(
        self,
        workspace: Workspace,
        sample: Sample,
        models: Sequence[str],
        goal: Goal | None,
        *,
        signal: str = "confidence",
        assume: Assumptions | None = None,
    ) -> None:
        super().__init__(workspace, sample, models, signal=signal, assume=assume)
        self.budget, self.certifies = goal and goal.max_error, bool(goal and goal.certify)

    @classmethod
    def saved(cls, workspace: Workspace, sample: Sample, rule: Rule) -> Self:
        return cls(workspace, sample, [model.name for model in rule.models], Goal.of(rule), signal=rule.signal)

    @property
    def key(self) -> Hashable:
        return super().key, self.budget, self.certifies

    @property
    def quantity(self) -> str:
        return ACCEPTED_ERROR.quantity

    def table_options(self) -> dict[str, Any]:
        return {"abstain": True}

    @classmethod
    def in_brief(cls, rule: Rule) -> str:
        return f"{super().in_brief(rule)}, then a person"

    @cached_property
    def _set_aside(self) -> Bools | None:
        return quarter(self.cases.n, self.cases.groups) if self.certifies else None

    @property
    def earlier(self) -> dict[str, float | None]:
        """The thresholds of all but the last model, each tuned on the cases that reach it."""

        def lay() -> dict[str, float | None]:
            cases, laid = self.population, {}
            arriving = np.ones(cases.n, dtype=bool) if self._set_aside is None else self._set_aside
            goal = Goal(max_error=EARLY_PART * (self.budget or 0), certify=False)
            for place, name in enumerate([self.main, *self.later[:-1]]):
                values = np.where(arriving, cases.values(place), np.nan)
                sweep = Knob.over(values, cases.right(place), cases.groups, cases.weights).sweep
                laid[name] = self.shortest_threshold(name, sweep.threshold((goal.stop(sweep) if sweep.n else 0) or 0))
                arriving = arriving & ~(values >= self.level(laid[name]))
            return laid

        return self.cases.cached(("earlier thresholds", self.key), lay)

    def knobs(self, goal: Goal) -> dict[str, Knob]:
        """An answer that an earlier model keeps is accepted at any threshold. One never asked for counts as wrong."""
        cases, last = self.population, len(self.models) - 1
        routed = self.route(self.complete({ACCEPTING: None}))
        unasked = self._unasked(routed)
        values = np.where(as_array(routed.arriving(last), cases.n) & ~unasked, cases.values(last), 1.0)
        aside = self._set_aside if goal.certify else None
        counted = cases.asked if aside is None else cases.asked & ~aside
        right = as_array(routed.ends_right(), cases.n) & ~unasked
        return {
            ACCEPTING: Knob.over(
                np.where(counted, values, np.nan), right, cases.groups, cases.weights, quarter_aside=aside is not None
            )
        }

    def _unasked(self, routed: Routed) -> Bools:
        """The cases that reach a model which has neither answered nor failed on them."""
        cases = routed.population
        gaps = (
            all_of(routed.arriving(place), model not in cases.cases.models or ~cases.cases.answers(model).asked)
            for place, model in enumerate(self.models)
        )
        return as_array(any_of(*gaps), cases.n) & cases.asked

    def complete(self, found: Thresholds) -> dict[str, float | None]:
        return self.earlier | {self.later[-1]: found[ACCEPTING]}

    def position(self, thresholds: Thresholds, knob: str) -> float | None:
        return thresholds[self.later[-1] if knob == ACCEPTING else knob]

    def on_knobs(self, thresholds: Thresholds) -> bool:
        last = thresholds[self.later[-1]]
        return last is not None and last <= 1 and dict(thresholds) == self.complete({ACCEPTING: last})

    def share(self, knob: str, threshold: float | None) -> float:
        return 1 - float(self.measure([PERSON_SHARE], self.complete({knob: threshold}))[PERSON_SHARE.key].value[0])

    def of_all_requests(self, share: float) -> float:
        return share

    def trials(self, routed: Routed) -> dict[str, FailureMasks]:
        right = as_array(routed.ends_right(), routed.population.n)
        return {ACCEPTED_ERROR.limit: ACCEPTED_ERROR.failures(ACCEPTED_ERROR.acted(routed), right)}

    def _outcomes(self, routed: Routed) -> Outcomes:
        def standing() -> NDArray[Any]:
            cases, said = routed.population.cases, np.full(routed.population.n, None)
            for place, model in enumerate(self.models):
                if model in cases.models:
                    said = np.where(routed.ending_at(place), cases.answers(model).prediction.texts(), said)
            return said

        return replace(super()._outcomes(routed), standing_answers=standing)

    def figures(self, thresholds: Thresholds) -> Cascade:
        result = super().figures(thresholds)
        assert result.accepted_error and result.person_share
        summary = (
            f"{self.model} answers {percent(result.local_share.value)} of cases, and "
            f"{percent(result.person_share.value)} go to a person. Of all the accepted answers, "
            f"{percent(result.accepted_error.value)} are wrong."
        )
        if (net := result.saving) is not None:
            summary += (
                f" The models cost {percent(abs(net))} {'less' if net >= 0 else 'more'} than {self.models[-1]} alone."
            )
        unasked = np.count_nonzero(self._unasked(self.route(thresholds)))
        message = f"{unasked:,} labelled cases reach a model that was not asked them. Tuning counts those as wrong."
        notices = (Notice("unscored", f"{message} Score them."),) * bool(unasked)
        return replace(result, summary=summary, warnings=(*notices, *result.warnings))
