"""The rule that flags a case when any of several detectors fires. A case is positive if any of their golds is."""

import hashlib
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from cutline.policy import Model, Rule
from cutline.rules.certificates import Certificate
from cutline.rules.cost import finite_or_none
from cutline.rules.goals import Goal
from cutline.rules.knob import Knob
from cutline.rules.metrics import FLAG_RATE, FP, MISS_RATE, TP, Metric
from cutline.rules.population import Signal
from cutline.rules.preset import Result
from cutline.rules.presets.flag import FlagRule
from cutline.rules.presets.table_rule import TableRule
from cutline.rules.route import Routed, Thresholds
from cutline.rules.scale import Scale
from cutline.rules.search import labels_obstacle
from cutline.schema.arrays import Floats
from cutline.schema.errors import InputError, SelectionError
from cutline.schema.options import Option
from cutline.schema.results import Notice, Rate, format_threshold, percent
from cutline.schema.selection import Selection
from cutline.schema.wording import listed
from cutline.stats.masks import Mask, all_of, any_of, negated
from cutline.store.sample import Sample
from cutline.store.sampling import BY_CLASS
from cutline.store.workspace import Workspace

#: The one knob: every detector at one strictness.
TOGETHER = "together"


@dataclass(frozen=True, kw_only=True)
class DetectorFigures:
    name: str
    question: str
    model: str
    threshold: float | None
    #: The positives that it flags; those that no other does; and the negatives that no other flags.
    catches: int
    only_catches: int
    only_false_alarms: int


@dataclass(frozen=True, kw_only=True)
class AnyFigures(Result):
    thresholds: dict[str, float | None]
    n: int
    unscored: int
    tp: int
    fp: int
    fn: int
    tn: int
    miss_rate: Rate
    precision: Rate
    false_alarm_rate: Rate
    flag_rate: Rate
    detectors: tuple[DetectorFigures, ...]


class AnyRule(TableRule):
    """Its thresholds are tuned along one path, which is fixed without the cases that a certificate counts.

    For a miss budget, each detector lets the same share of the negatives through: positives play no part in that. For
    other goals, the negatives are what is counted, so the detectors share one threshold.
    """

    name, main = "any", TOGETHER
    one_line = False
    purpose = "Flags a case when any detector's score reaches its threshold."
    acted, on_all, on_none = FlagRule.acted, FlagRule.on_all, FlagRule.on_none
    traffic, limited, metrics, other_goals = FLAG_RATE, FlagRule.limited, FlagRule.metrics, ("f1", "costs")

    def __init__(self, detectors: Sequence[FlagRule], goal: Goal | None = None, names: Sequence[str] = ()) -> None:
        super().__init__(detectors[0].cases, [detectors[0].model], Scale("score"))
        self.models = tuple(dict.fromkeys(own.model for own in detectors))
        questions = [str(own.cases.selection.question) for own in detectors]
        usual = (
            questions
            if len(self.models) == 1
            else [
                own.model if len(set(questions)) == 1 else f"{question}:{own.model}"
                for question, own in zip(questions, detectors, strict=True)
            ]
        )
        self.detectors = dict(zip(names or usual, detectors, strict=True))
        if len(self.detectors) < 2 or len(self.cases.tracks) > 1:
            raise InputError(
                "This takes two or more detectors on one track.",
                remedy=f"Repeat {Option('question')} or {Option('model')}.",
            )
        self.by_rank = goal is None or {limit.metric.among for limit in goal.limits} == {MISS_RATE.among}

    @classmethod
    def load(cls, workspace: Workspace, rule: Rule, selection: Selection, *, at: int | None, labelled: bool) -> Self:
        def load(part: dict[str, Any]) -> FlagRule:
            own = selection.replace(question=part["question"], positive=part["positive"], labels=part.get("labels"))
            return FlagRule.load(
                workspace, rule.detectors[rule.options["parts"].index(part)], own, at=at, labelled=labelled
            )

        return cls(
            list(map(load, rule.options["parts"])), Goal.of(rule), [part["name"] for part in rule.options["parts"]]
        )

    @classmethod
    def load_traffic(cls, workspace: Workspace, rule: Rule, selection: Selection) -> Self:
        return cls.load(workspace, rule, selection, at=None, labelled=False)

    @classmethod
    def saved(cls, workspace: Workspace, sample: Sample, rule: Rule) -> Self:
        return cls.load(workspace, rule, sample.selection, at=sample.sequence, labelled=bool(sample.labelled.all()))

    @property
    def signals(self) -> tuple[Signal, ...]:
        return tuple(Signal(detector.model, detector.scale, detector.cases) for detector in self.detectors.values())

    def table_options(self) -> dict[str, Any]:
        return {"parts": [{"name": name, "model": detector.model} for name, detector in self.detectors.items()]}

    @property
    def key(self) -> Hashable:
        return self.name, self.signals, tuple(self.detectors), self.by_rank

    @property
    def signal(self) -> str:
        return "highest score"

    @property
    def raw(self) -> bool:
        return False

    @property
    def sign(self) -> int:
        return 1

    def known_levels(self, name: str) -> Floats | None:
        return self.detectors[name].known_levels(name) if name in self.detectors else None

    def shortest_threshold(self, name: str, threshold: float | None) -> float | None:
        return self.detectors[name].shortest_threshold(name, threshold) if name in self.detectors else threshold

    def faults(self) -> tuple[Notice, ...]:
        return tuple(dict.fromkeys(fault for detector in self.detectors.values() for fault in detector.faults()))

    def is_raw(self, threshold: str) -> bool:
        return self.detectors[threshold].raw

    def options(self) -> dict[str, Any]:
        def part(name: str, own: FlagRule) -> dict[str, Any]:
            chosen = own.cases.selection
            described = {
                "name": name,
                "question": chosen.question,
                "question_type": own.cases.type,
                "positive": chosen.positive,
            }
            return described | {"model": own.model, "labels": chosen.labels} | own.options()

        return {"parts": [part(*pair) for pair in self.detectors.items()]}

    def served(self) -> tuple[Model, ...]:
        served = [model for own in self.detectors.values() for model in own.served()]
        return tuple(
            Model(
                name, tuple(sorted({version for model in served if model.name == name for version in model.versions}))
            )
            for name in self.models
        )

    def digest(self) -> str | None:
        digests = [own.digest() for own in self.detectors.values()]
        return None if None in digests else hashlib.sha256(repr(digests).encode()).hexdigest()

    @cached_property
    def _values(self) -> Floats:
        """By detector and case; NaN unless the case has every score and every gold."""
        cases = self.population
        if not np.any(usable := cases.labelled & cases.answered):
            raise SelectionError("No case has a score and a label from every one of these detectors.")
        return np.where(usable, list(map(cases.values, range(len(self.detectors)))), np.nan)

    @cached_property
    def _grids(self) -> Floats | None:
        """For each detector, the rising levels that just pass over 1, 2, ... of the negatives."""
        values, truth, groups = self._values, self.population.truth, self.cases.groups
        negatives = ~np.isnan(values[0]) & ~truth
        if groups is not None:  # a group's negatives would tell of its positives
            negatives &= (np.bincount(groups, weights=truth) == 0)[groups]
        if not self.by_rank or not negatives.any():
            return None
        ranked = np.sort(values[:, negatives], axis=1)
        above = np.where(np.abs(ranked) > 1e-4, np.round(ranked + 1e-9, 9), ranked)
        return np.maximum.accumulate(np.maximum(above, np.nextafter(ranked, np.inf)), axis=1)

    def knobs(self, goal: Goal) -> dict[str, Knob]:
        values, truth, sample, grids = self._values, self.population.truth, self.cases, self._grids
        if grids is None and any(own.raw for own in self.detectors.values()):
            raise InputError(
                "Raw scores can be combined only for a miss budget, with some negatives.",
                remedy=f"Give {Option('max_miss')}.",
            )
        ranks = (
            values
            if grids is None
            else np.array([np.searchsorted(*pair, "right") for pair in zip(grids, values, strict=True)])
        )
        obstacle = next(filter(None, (labels_obstacle(own, goal) for own in self.detectors.values())), "")
        if sample.sampling.drawn == BY_CLASS:
            obstacle = (
                "Labels drawn by one question's class are not a random sample of the cases that any question "
                "calls positive."
            )
        return {
            TOGETHER: Knob.over(
                np.where(np.isnan(values[0]), np.nan, ranks.max(axis=0)),
                truth,
                sample.groups,
                sample.weights,
                obstacle=obstacle,
            )
        }

    def complete(self, found: Thresholds) -> dict[str, float | None]:
        if (strictness := found[TOGETHER]) is None or (grids := self._grids) is None:
            return dict.fromkeys(self.detectors, strictness)

        def threshold(own: FlagRule, grid: Floats, values: Floats) -> float | None:
            level = (
                float(grid[int(strictness) - 1]) if strictness >= 1 else float(np.nanmin(values)) if own.raw else 0.0
            )
            return None if level > 1 and not own.raw else own.sign * level + 0.0

        return dict(zip(self.detectors, map(threshold, self.detectors.values(), grids, self._values), strict=True))

    def position(self, thresholds: Thresholds, knob: str) -> float | None:
        if (grids := self._grids) is None:
            return next(iter(thresholds.values()))
        levels = [own.level(thresholds[name]) for name, own in self.detectors.items()]
        return (
            None
            if np.isnan(levels).all()
            else float(min(np.searchsorted(*pair, "right") for pair in zip(grids, levels, strict=True)))
        )

    def on_knobs(self, thresholds: Thresholds) -> bool:
        return dict(thresholds) == self.complete({TOGETHER: self.position(thresholds, TOGETHER)})

    def reword_certificate(self, certificate: Certificate) -> Certificate:
        return replace(certificate, covers=f"{certificate.covers} A case counts as positive if any of its golds is.")

    @classmethod
    def in_brief(cls, rule: Rule) -> str:
        return "Flag if any fires: " + ", ".join(
            f"{name} at {format_threshold(value)}" for name, value in rule.thresholds.items()
        )

    def share(self, knob: str, threshold: float | None) -> float:
        return float(self.measure([FLAG_RATE], self.complete({knob: threshold}))[FLAG_RATE.key].value[0])

    def measured_figures(self, *, timed: bool) -> Iterable[Metric]:
        each = (metric for place in range(len(self.detectors)) for metric in _of_detector(place))
        return *self.metrics, *each

    def figures(self, thresholds: Thresholds) -> AnyFigures:
        n, point = int(np.count_nonzero(~np.isnan(self._values[0]))), self.point(thresholds)
        detectors = tuple(
            DetectorFigures(
                name=name,
                question=str(detector.cases.selection.question),
                model=detector.model,
                threshold=thresholds[name],
                **{metric.label: int(getattr(point, metric.key).count[0]) for metric in _of_detector(place)},
            )
            for place, (name, detector) in enumerate(self.detectors.items())
        )
        warnings = [notice for detector in self.detectors.values() for notice in detector.cases.warnings]
        if left_out := self.cases.n - n:
            warnings.append(
                Notice("unscored", f"{left_out:,} cases lack a detector's score or gold, and are left out.")
            )
        if idle := [row.name for row in detectors if not row.only_catches]:
            message = f"At these thresholds, the others catch all that {listed(idle)} catch{'es' * (len(idle) == 1)}."
            warnings.append(Notice("adds_nothing", message))
        missed, alarms = point.miss_rate, point.false_alarm_rate
        return self.record(
            AnyFigures,
            point,
            summary=(
                f"Together the {len(detectors)} detectors miss {percent(finite_or_none(missed.value))} of "
                "positives and flag "
                f"{percent(finite_or_none(point.flag_rate.value))} of all cases."
            ),
            thresholds=dict(thresholds),
            n=n,
            unscored=left_out,
            tp=int(missed.total[0] - missed.count[0]),
            fp=int(alarms.count[0]),
            fn=int(missed.count[0]),
            tn=int(alarms.total[0] - alarms.count[0]),
            detectors=detectors,
            warnings=tuple(dict.fromkeys(warnings)),
        )


def _of_detector(place: int) -> tuple[Metric, ...]:
    """Each is labelled with its field of `DetectorFigures`."""

    def fires(routed: Routed) -> Mask:
        return routed.reached(list(routed.table.cuts)[place])

    def fires_alone(routed: Routed) -> Mask:
        others = (routed.reached(cut) for cut in routed.table.cuts if cut.detector != place)
        return all_of(fires(routed), negated(any_of(*others)))

    counted = (("catches", TP, fires), ("only_catches", TP, fires_alone), ("only_false_alarms", FP, fires_alone))
    return tuple(Metric(f"{name}_{place}", name, "", cells, acted=acted) for name, cells, acted in counted)
