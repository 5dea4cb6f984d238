"""What the two kinds share that put one threshold on one model."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from cutline.policy import Rule
from cutline.policy.decision import sign_of
from cutline.rules.cost import finite_or_none, or_nan
from cutline.rules.goals import Goal
from cutline.rules.knob import Knob
from cutline.rules.population import Over
from cutline.rules.preset import Figures
from cutline.rules.presets.table_rule import TableRule
from cutline.rules.reading import imported_scales, in_units
from cutline.rules.route import Thresholds
from cutline.rules.scale import Scale, model_notices
from cutline.rules.traffic import TrafficFigures, positive_rate
from cutline.schema.arrays import Floats, Ints
from cutline.schema.results import Notice, Rate
from cutline.schema.tables import YES
from cutline.stats.sweep import Sweep
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace

#: Ties at the threshold are worth a warning from this share of the cases, and this many.
TIED_SHARE, TIED_CASES = 0.05, 10


@dataclass(frozen=True, kw_only=True)
class Evaluation(Figures):
    model: str
    signal: str
    threshold: float | None  # None: flag or accept nothing
    n: int
    unscored: int
    accuracy: Rate
    traffic: TrafficFigures | None = None


E = TypeVar("E", bound=Evaluation)


class SingleRule(TableRule):
    set_by_budget = True
    #: The mistakes that it can make: for each, whether such a case is acted on, and its truth.
    mistakes: ClassVar[dict[str, tuple[bool, bool]]]
    #: The threshold where nothing better is known.
    usual: ClassVar[float]
    #: The same model on the split kept for measuring.
    unseen: "SingleRule | None" = None

    def __init__(self, sample: Sample, model: str | None, scale: Scale) -> None:
        super().__init__(sample, [model], scale)

    @classmethod
    def saved(cls, workspace: Workspace, sample: Sample, rule: Rule) -> Self:
        return cls(sample, rule.models[0].name, Scale.of(rule))

    @property
    def knob(self) -> Knob:
        return Knob.of(self.first)

    def knobs(self, goal: Goal) -> dict[str, Knob]:
        return {} if goal.form == "capacity" else {self.main: self.knob}

    def notices(self) -> tuple[Notice, ...]:
        """The warnings that hold at every threshold."""
        return model_notices(self.first)

    @abstractmethod
    def figures(self, thresholds: Thresholds) -> Evaluation: ...

    def measured(self, thresholds: Thresholds) -> Evaluation | None:
        return self.unseen.figures(thresholds) if self.unseen else None

    def whole_share(self, threshold: float | None) -> Rate:
        """The share acted on, of every request."""
        every = replace(self.traffic, over=Over.EVERY_REQUEST)
        return every.at(self.measure([every], {self.main: threshold}, moving=None)[every.key])

    def daily(self, thresholds: Floats) -> Floats:
        """The requests acted on in a day, at each threshold. NaN without times."""
        every = replace(self.traffic, over=Over.EVERY_REQUEST)
        [share] = self.measure([every], {self.main: None}, at=thresholds).values()
        return np.asarray(share.value * or_nan(self.traffic_curve().per_day))

    def traffic_figures(self, threshold: float | None) -> TrafficFigures:
        curve, acted = self.traffic_curve(), self.whole_share(threshold)
        return TrafficFigures(
            n=curve.n,
            unlabelled=curve.n - self.first.sweep.n,
            unscored=curve.unscored,
            flag_rate=acted,
            cases_per_day=curve.per_day,
            flagged_per_day=finite_or_none(or_nan(acted.value) * or_nan(curve.per_day)),
            positive_rate=positive_rate(self.first, curve, threshold),
        )

    def _as_imported(self, threshold: float) -> str:
        """A threshold is a probability, whatever the scale of the file that the scores came from."""
        if not (scales := imported_scales(self.cases, self.model)) or self.raw:
            return ""
        plain = self.scale == Scale("score") and self.cases.type == "noul" and self.positive == YES
        return f" (a probability{in_units(threshold, *scales) if plain and len(scales) == 1 else ''})"

    def _evaluation(self, result: type[E], threshold: float | None, **others: Any) -> E:
        """With the fields that both kinds have, and the start of a summary."""
        sweep, warnings = self.first.sweep, self.notices()
        stop = sweep.stop(threshold)
        if tied := heavy_ties(sweep, np.array([stop]))[0]:
            message = f"{tied:,} of {self.model}'s {sweep.n:,} cases tie at {sweep.threshold(stop)}."
            step = "rise" if self.sign > 0 else "fall"
            warnings += (Notice("ties", f"{message} The smallest {step} in the threshold would drop them all."),)
        at = (
            "With no threshold that can be reached"
            if threshold is None
            else f"At {self.shortest_threshold(self.main, threshold)}{self._as_imported(threshold)}"
        )
        return self.record(
            result,
            self.point({self.main: threshold}),
            summary=f"{at}, {self.model}",
            model=self.model,
            signal=self.scale.name,
            threshold=threshold,
            traffic=self.traffic_figures(threshold),
            warnings=warnings,
            **others,
        )

    @classmethod
    def in_brief(cls, rule: Rule) -> str:
        lower = rule.thresholds[cls.main] is not None and sign_of(rule, rule.tracks[0]) < 0
        return super().in_brief(rule) + " or less" * lower

    @classmethod
    def describe(cls, rule: Rule, positive: str | None = None) -> str:
        if (value := rule.thresholds[cls.main]) is None:
            return f"{cls.name.capitalize()} nothing"
        subject = f"{rule.models[0].name}'s {Scale.of(rule).name}" + (f" for {positive!r}" if positive else "")
        side = "more" if sign_of(rule, rule.tracks[0]) > 0 else "less"
        return f"{cls.name.capitalize()} when {subject} is {value} or {side}"


def heavy_ties(sweep: Sweep, stops: Ints) -> Ints:
    """How many cases have exactly each stop's score, where that is many; else 0."""
    tied = sweep.flagged[stops] - sweep.flagged[np.maximum(stops - 1, 0)]
    return np.where(tied >= max(TIED_CASES, TIED_SHARE * sweep.n), tied, 0)
