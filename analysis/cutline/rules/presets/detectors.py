"""What the presets share that read several detectors, each a question and a model, on one track."""

import hashlib
from abc import abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from cutline.policy import Model, Rule
from cutline.rules.goals import Goal
from cutline.rules.metrics import FP, TP, Metric
from cutline.rules.population import Signal
from cutline.rules.presets.flag import FlagRule
from cutline.rules.presets.table_rule import Curve, TableRule
from cutline.rules.route import Routed, Thresholds, signal_of
from cutline.rules.scale import Scale
from cutline.rules.search import labels_obstacle
from cutline.schema.arrays import Bools, Floats
from cutline.schema.errors import InputError, SelectionError
from cutline.schema.options import Option
from cutline.schema.results import Notice
from cutline.schema.selection import Selection
from cutline.schema.wording import listed
from cutline.stats.masks import Mask, all_of, any_of, negated
from cutline.store.sample import Sample
from cutline.store.sampling import BY_CLASS
from cutline.store.workspace import Workspace

ANY_GOLD = "A case counts as positive if any of its golds is."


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


class DetectorsRule(TableRule):
    """A clause fires when `at_least` of the detectors reach their thresholds."""

    one_line = False

    def __init__(self, detectors: Sequence[FlagRule], names: Sequence[str], at_least: int) -> None:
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
        self.at_least = at_least
        if len(self.cases.tracks) > 1:
            raise InputError("Detectors are combined on one track.", remedy="Select one.")
        if not 1 <= at_least <= len(self.detectors):
            raise InputError(
                f"{at_least} of {len(self.detectors)} detectors cannot fire.",
                remedy=f"Give {Option('at_least')} from 1 to their number.",
            )

    @classmethod
    @abstractmethod
    def of_saved(cls, workspace: Workspace, detectors: Sequence[FlagRule], rule: Rule) -> Self: ...

    @classmethod
    def load(cls, workspace: Workspace, rule: Rule, selection: Selection, *, at: int | None, labelled: bool) -> Self:
        def load(part: dict[str, Any]) -> FlagRule:
            own = selection.replace(question=part["question"], positive=part["positive"], labels=part.get("labels"))
            return FlagRule.load(
                workspace, rule.detectors[rule.options["parts"].index(part)], own, at=at, labelled=labelled
            )

        return cls.of_saved(workspace, list(map(load, rule.options["parts"])), rule)

    @classmethod
    def load_traffic(cls, workspace: Workspace, rule: Rule, selection: Selection) -> Self:
        return cls.load(workspace, rule, selection, at=None, labelled=False)

    @classmethod
    def saved(cls, workspace: Workspace, sample: Sample, rule: Rule) -> Self:
        return cls.load(workspace, rule, sample.selection, at=sample.sequence, labelled=bool(sample.labelled.all()))

    @property
    def decides_with_gaps(self) -> bool:
        """Whether a case that lacks some scores can get other actions than the cautious one. Its errors then count."""
        return self.at_least > 1

    @property
    def signals(self) -> tuple[Signal, ...]:
        return tuple(
            Signal(detector.model, detector.scale, detector.cases, self.decides_with_gaps)
            for detector in self.detectors.values()
        )

    def table_options(self) -> dict[str, Any]:
        parts = [{"name": name, "model": detector.model} for name, detector in self.detectors.items()]
        return {"parts": parts} | ({"at_least": self.at_least} if self.at_least > 1 else {})

    @property
    def key(self) -> Hashable:
        return self.name, self.signals, tuple(self.detectors), self.at_least

    @property
    def signal(self) -> str:
        return "highest score"

    @property
    def raw(self) -> bool:
        return False

    @property
    def sign(self) -> int:
        return 1

    def faults(self) -> tuple[Notice, ...]:
        return tuple(dict.fromkeys(fault for detector in self.detectors.values() for fault in detector.faults()))

    def is_raw(self, threshold: str) -> bool:
        return list(self.detectors.values())[signal_of(self.table([threshold]).cut_of(threshold))].raw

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

        return self.table_options() | {"parts": [part(*pair) for pair in self.detectors.items()]}

    def served(self) -> tuple[Model, ...]:
        served = [model for own in self.detectors.values() for model in own.served()]
        return tuple(
            Model(
                name, tuple(sorted({version for model in served if model.name == name for version in model.versions}))
            )
            for name in self.models
        )

    def digest(self) -> str | None:
        return _joined([own.digest() for own in self.detectors.values()])

    def earlier_digest(self) -> str | None:
        return _joined([own.earlier_digest() for own in self.detectors.values()])

    @cached_property
    def labelled_values(self) -> Floats:
        """By detector and case; NaN where a score is missing, and for a case that does not count."""
        cases = self.population
        if not np.any(usable := cases.labelled & cases.answered):
            raise SelectionError("No case has a score and a label from every one of these detectors.")
        return np.where(usable, list(map(cases.values, range(len(self.detectors)))), np.nan)

    @property
    def counted(self) -> Bools:
        return np.asarray(~np.isnan(self.labelled_values).all(axis=0))

    @property
    def complete_cases(self) -> Bools:
        return np.asarray(~np.isnan(self.labelled_values).any(axis=0))

    def obstacle(self, goal: Goal) -> str:
        """Why the labels cannot bear a certificate; empty if they can."""
        if (
            self.cases.sampling.drawn == BY_CLASS
            and len({own.cases.selection.question for own in self.detectors.values()}) > 1
        ):
            return "Labels drawn by one question's class are no random sample of what any question calls positive."
        return next(filter(None, (labels_obstacle(own, goal) for own in self.detectors.values())), "")

    @property
    def detector_metrics(self) -> list[Metric]:
        return [metric for place in range(len(self.detectors)) for metric in _of_detector(place)]

    def each_detector(
        self, point: Curve, thresholds: Thresholds
    ) -> tuple[tuple[DetectorFigures, ...], tuple[Notice, ...]]:
        """With the warnings about them. `thresholds` are by detector."""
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
        if left_out := np.count_nonzero(~self.counted):
            message = (
                f"{left_out:,} cases lack a detector's score or gold. They count as traffic, and not in the errors."
            )
            warnings.append(Notice("unscored", message))
        if (
            self.at_least == 1
            and (idle := [row.name for row in detectors if not row.only_catches])
            and len(detectors) > 1
        ):
            message = f"At these thresholds, the others catch all that {listed(idle)} catch{'es' * (len(idle) == 1)}."
            warnings.append(Notice("adds_nothing", message))
        return detectors, tuple(dict.fromkeys(warnings))


def _joined(digests: list[str | None]) -> str | None:
    return None if None in digests else hashlib.sha256(repr(digests).encode()).hexdigest()


def _of_detector(place: int) -> tuple[Metric, ...]:
    """At its loosest threshold. Each is labelled with its field of `DetectorFigures`."""

    def fires(routed: Routed) -> Mask:
        return routed.reached(routed.table.stages[0].clauses[-1].cuts[place])

    def fires_alone(routed: Routed) -> Mask:
        others = (routed.reached(cut) for cut in routed.table.stages[0].clauses[-1].cuts if cut.detector != place)
        return all_of(fires(routed), negated(any_of(*others)))

    counted = (("catches", TP, fires), ("only_catches", TP, fires_alone), ("only_false_alarms", FP, fires_alone))
    return tuple(Metric(f"{name}_{place}", name, "", cells, acted=acted) for name, cells, acted in counted)
