"""What the kinds share whose cases are questions that models answered."""

import copy
import inspect
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from cutline.policy import Model, Rule
from cutline.rules.axis import Axis
from cutline.rules.cost import or_nan
from cutline.rules.faults import score_faults
from cutline.rules.kind import Outcomes, RuleKind, Thresholds
from cutline.rules.metrics import MISSES_PER_REQUEST, OF_CONFIDENCE, OF_SCORE
from cutline.rules.reading import check_units, raw_facts, reading_options
from cutline.rules.scale import Scale, Scored, scored, truth_of
from cutline.rules.traffic import known_levels, traffic_curve
from cutline.schema.arrays import Bools, Floats, Ints
from cutline.schema.coded import Coded
from cutline.schema.results import Notice
from cutline.schema.selection import Selection
from cutline.stats.traffic import TrafficCurve
from cutline.store.answers import Answers, two_options
from cutline.store.history import sample_as_of
from cutline.store.sample import Sample
from cutline.store.sampling import RANDOM
from cutline.store.scope import TrackScope
from cutline.store.workspace import Workspace

#: Random labels on this share of the traffic stand for it, so that costs and misses describe the very same cases.
NEARLY_ALL = 0.9


class OnAnswers(RuleKind[Sample]):
    """Nothing is read until it is needed, so a rule can be replayed where only its first model has answers."""

    #: Whether its cases are all the traffic, where a later model may have answered only a few.
    is_traffic = False
    #: Whether it was chosen on the unlabelled cases too, so that their versions and scales are known to it.
    rests_on_traffic = False

    def __init__(self, sample: Sample, models: Sequence[str | None], scale: Scale) -> None:
        self.cases, self.scale = sample, scale
        self.models = (sample.answers(models[0]).model, *map(str, models[1:]))

    @classmethod
    def load(cls, workspace: Workspace, rule: Rule, selection: Selection, *, at: int | None, labelled: bool) -> Self:
        needs_no_label = rule.data.get("cases") == 0 or "queue" in rule.data
        sample = sample_as_of(workspace, selection, at, labelled=labelled, or_traffic=needs_no_label)
        check_units(rule, sample)
        return cls.saved(workspace, sample, rule)

    @classmethod
    def bind(cls, workspace: Workspace, rule: Rule, selection: Selection) -> Self:
        return cls.saved(workspace, workspace.sample(selection, or_traffic=True), rule)

    @classmethod
    def load_traffic(cls, workspace: Workspace, rule: Rule, selection: Selection) -> Self:
        check_units(rule, sample := workspace.sample(selection, or_traffic=True))
        return cls.saved(workspace, sample, rule).all_traffic

    @classmethod
    @abstractmethod
    def saved(cls, workspace: Workspace, sample: Sample, rule: Rule) -> Self:
        """Set up as the rule was."""

    @cached_property
    def first(self) -> Scored:
        return scored(self.cases, self.models[0], self.scale)

    @cached_property
    def on_traffic(self) -> Self | None:
        if self._twin is None:
            return None
        nearly_all = np.count_nonzero(self._twin.cases.labelled) >= NEARLY_ALL * self._twin.cases.n
        return None if nearly_all and self.cases.sampling.drawn == RANDOM else self._twin

    @cached_property
    def _twin(self) -> Self | None:
        if (traffic := self.cases.traffic(self.models[0])) is self.cases:
            return None
        twin, computed = (
            copy.copy(self),
            inspect.getmembers(type(self), lambda member: isinstance(member, cached_property)),
        )
        twin.__dict__ = {name: value for name, value in vars(self).items() if name not in dict(computed)}
        twin.cases, twin.is_traffic = traffic, True
        return twin

    @property
    def all_traffic(self) -> Self:
        return self._twin or self

    def traffic_curve(self) -> TrafficCurve:
        return traffic_curve(self.cases, self.models[0], self.scale)

    def known_levels(self, name: str) -> Floats | None:
        return known_levels(self.first)

    def first_axis(self, **details: Any) -> Axis:
        return self.first.axis(traffic=self.traffic_curve if self.on_traffic else None, **details)

    @property
    def positive(self) -> str | None:
        return self.cases.selection.positive if self.scale.on_score else None

    @property
    def raw(self) -> bool:
        return self.scale.is_raw(self.cases.answers(self.models[0]))

    @property
    def sign(self) -> int:
        return self.scale.sign(self.cases.answers(self.models[0]))

    def faults(self) -> tuple[Notice, ...]:
        return (*super().faults(), *self.first.cached("faults", lambda: score_faults(self.first)))

    def level(self, threshold: float | None) -> float:
        """What the first model's values are compared with; NaN is never reached."""
        return self.sign * or_nan(threshold)

    def truth(self, answers: Answers) -> Bools:
        return truth_of(self.cases, answers, self.scale)

    def reached(self, values: Floats, thresholds: Thresholds) -> Bools:
        """Which of the first model's values the rule acts on."""
        return values >= self.level(thresholds[self.main])

    def outcomes(self, thresholds: Thresholds) -> Outcomes:
        sample, first = self.cases, self.cases.answers(self.models[0])
        truth, values = self.truth(first), self.scale.values(sample, first)
        acted = self.reached(values, thresholds)
        metrics = (*self.limited, *((*OF_SCORE, MISSES_PER_REQUEST) if self.scale.on_score else OF_CONFIDENCE))
        trials = {metric.limit: metric.trial(acted, truth) for metric in dict.fromkeys(metrics) if metric.limit}
        return Outcomes(
            sample, values, acted, truth, sample.labelled, first.expected, self._versions, trials, self.sign
        )

    def _versions(self) -> dict[str, tuple[Coded, Ints]]:
        present = [self.cases.answers(model) for model in self.models if model in self.cases.models]
        return {answers.model: (answers.version, answers.sequence) for answers in present}

    def digest(self) -> str | None:
        sample = self.cases

        def make() -> str:
            each = map(sample.answers, self.models)
            columns = (column for answers in each for column in (answers.score, answers.confidence, answers.correct))
            groups = () if sample.declared_groups is None else (sample.declared_groups,)
            return sample.digest(*groups, *(np.nan_to_num(column, nan=-1) for column in columns))

        return sample.cached(("data digest", *self.models), make) if set(self.models) <= set(sample.models) else None

    def _tuned_on(self, model: str) -> Sample:
        return self.cases.traffic(model) if self.rests_on_traffic or not self.cases.n else self.cases

    def served(self) -> tuple[Model, ...]:
        each = (self._tuned_on(model).answers(model) for model in self.models)
        return tuple(Model(answers.model, answers.version[answers.usable].present()) for answers in each)

    def options(self) -> dict[str, Any]:
        parts = self.cases.scope.parts
        words = {part.track: self._words(part) for part in parts}
        by_track = {
            part.track: {
                "question": part.question,
                "question_type": part.type,
                "labels": part.labels,
                "positive": part.positive,
            }
            for part in parts
        }
        return ({"by_track": by_track} if len(parts) > 1 else {}) | reading_options(
            self._tuned_on(self.models[0]), self.models, words
        )

    def _words(self, part: TrackScope) -> dict[str, Any]:
        if part.type == "noul":
            return {"yes": part.yes_label, "no": part.no_label, "raw": raw_facts(self.cases, self.models, part)}
        return {"two_options": list(two_options(self.cases.index, part))}
