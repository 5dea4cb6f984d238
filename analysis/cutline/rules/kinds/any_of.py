"""The rule that flags a case when any of several detectors fires. A case is positive if any of their golds is."""

import hashlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from cutline.policy import Model, Rule
from cutline.rules.axis import Axis
from cutline.rules.certificates import Certificate
from cutline.rules.goals import Goal
from cutline.rules.kind import Outcomes, Result, Thresholds
from cutline.rules.kinds.flag import FlagRule
from cutline.rules.kinds.on_answers import OnAnswers
from cutline.rules.metrics import FALSE_ALARM_RATE, FLAG_RATE, MISS_RATE, PRECISION
from cutline.rules.scale import Scale
from cutline.rules.tuning import labels_obstacle
from cutline.schema.arrays import Bools, Floats
from cutline.schema.errors import InputError, SelectionError
from cutline.schema.options import Option
from cutline.schema.results import Notice, Rate, about, percent
from cutline.schema.selection import Selection
from cutline.schema.wording import listed
from cutline.stats.masks import Pair
from cutline.stats.rates import rate
from cutline.stats.sweep import Sweep
from cutline.store.sample import Sample
from cutline.store.sampling import BY_CLASS
from cutline.store.workspace import Workspace

#: The one axis: every detector at one strictness.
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


class AnyRule(OnAnswers):
    """Its thresholds are tuned along one path, which is fixed without the cases that a certificate counts.

    For a miss budget, each detector lets the same share of the negatives through: positives play no part in that. For
    other goals, the negatives are what is counted, so the detectors share one threshold.
    """

    name, main = "any", TOGETHER
    one_line = False
    purpose = "Flags a case when any detector's score reaches its threshold."
    acted, on_all, on_none, actions = FlagRule.acted, FlagRule.on_all, FlagRule.on_none, FlagRule.actions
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

    @cached_property
    def _twin(self) -> Self | None:
        if self.cases.traffic(self.models[0]) is self.cases:
            return None
        return type(self)([own.all_traffic for own in self.detectors.values()], names=list(self.detectors))

    @property
    def key(self) -> Hashable:
        return self.name, tuple((own.cases.scope, own.model) for own in self.detectors.values()), self.by_rank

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

    def shown(self, name: str, threshold: float | None) -> float | None:
        return self.detectors[name].shown(name, threshold) if name in self.detectors else threshold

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
    def _aligned(self) -> tuple[Floats, Bools, Bools]:
        """Each detector's values, a row each, on the first one's cases; their truth; and which have every gold."""

        def align() -> tuple[Floats, Bools, Bools]:
            rows, truth, labelled = [], np.zeros(self.cases.n, dtype=bool), np.ones(self.cases.n, dtype=bool)
            for own in self.detectors.values():
                place, answers = own.cases.places(self.cases), own.cases.answers(own.model)
                rows.append(np.append(own.scale.values(own.cases, answers), np.nan)[place])
                truth |= np.append(own.truth(answers), False)[place]
                labelled &= np.append(own.cases.labelled, False)[place]
            return np.array(rows), truth, labelled

        return self.cases.cached(("aligned", self.key), align)

    @property
    def usable(self) -> Bools:
        """The cases with every score and every gold."""
        values, _, labelled = self._aligned
        if not (usable := labelled & ~np.isnan(values).any(axis=0)).any():
            raise SelectionError("No case has a score and a label from every one of these detectors.")
        return np.asarray(usable)

    def fired(self, thresholds: Thresholds) -> Bools:
        """By detector and case."""
        fired: Bools = (
            self._aligned[0] >= np.array([own.level(thresholds[name]) for name, own in self.detectors.items()])[:, None]
        )
        return fired

    @cached_property
    def _grids(self) -> Floats | None:
        """For each detector, the rising levels that just pass over 1, 2, ... of the negatives."""
        (values, truth, _), groups = self._aligned, self.cases.groups
        negatives = self.usable & ~truth
        if groups is not None:  # a group's negatives would tell of its positives
            negatives &= (np.bincount(groups, weights=truth) == 0)[groups]
        if not self.by_rank or not negatives.any():
            return None
        ranked = np.sort(values[:, negatives], axis=1)
        above = np.where(np.abs(ranked) > 1e-4, np.round(ranked + 1e-9, 9), ranked)
        return np.maximum.accumulate(np.maximum(above, np.nextafter(ranked, np.inf)), axis=1)

    def axes(self, goal: Goal) -> dict[str, Axis]:
        (values, truth, _), sample, grids = self._aligned, self.cases, self._grids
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
            TOGETHER: Axis.over(
                np.where(self.usable, ranks.max(axis=0), np.nan),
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

        return dict(zip(self.detectors, map(threshold, self.detectors.values(), grids, self._aligned[0]), strict=True))

    def position(self, thresholds: Thresholds, axis: str) -> float | None:
        if (grids := self._grids) is None:
            return next(iter(thresholds.values()))
        levels = [own.level(thresholds[name]) for name, own in self.detectors.items()]
        return (
            None
            if np.isnan(levels).all()
            else float(min(np.searchsorted(*pair, "right") for pair in zip(grids, levels, strict=True)))
        )

    def on_axes(self, thresholds: Thresholds) -> bool:
        return dict(thresholds) == self.complete({TOGETHER: self.position(thresholds, TOGETHER)})

    def terms(self, certificate: Certificate) -> Certificate:
        return replace(certificate, covers=f"{certificate.covers} A case counts as positive if any of its golds is.")

    @classmethod
    def in_brief(cls, rule: Rule) -> str:
        return "Flag if any fires: " + ", ".join(f"{name} at {about(value)}" for name, value in rule.thresholds.items())

    def outcomes(self, thresholds: Thresholds) -> Outcomes:
        """A case with a missing score has a value only if another detector fires: otherwise the policy is cautious."""
        (values, truth, labelled), acted = self._aligned, np.asarray(self.fired(thresholds).any(axis=0))
        complete = ~np.isnan(values).any(axis=0)
        highest = np.where(complete | acted, np.fmax.reduce(values), np.nan)
        trials = {metric.limit: metric.trial(acted, truth) for metric in self.limited}
        return Outcomes(
            self.cases,
            highest,
            acted,
            truth,
            labelled & complete,
            self.cases.answers(self.models[0]).expected,
            self._versions,
            trials,
        )

    def curve(self, name: str, thresholds: Thresholds) -> tuple[Sweep, Pair, Bools]:
        """As one threshold moves: its detector's sweep, what is flagged on each side of it, and by the others."""
        place, rows, sample = list(self.detectors).index(name), self.usable, self.cases
        others = np.asarray(np.delete(self.fired(thresholds), place, axis=0).any(axis=0))[rows]

        def make() -> Sweep:
            values, truth, _ = self._aligned
            return Sweep.of(rows, values[place], truth, sample.groups, sample.weights, self.detectors[name].sign)

        return sample.cached((self.key, name), make), (np.ones(len(others), dtype=bool), others), others

    def measure(self, thresholds: Thresholds) -> AnyFigures:
        sample, rows, truth, fired = self.cases, self.usable, self._aligned[1], self.fired(thresholds)
        acted, alone, traffic = np.asarray(fired.any(axis=0)), fired.sum(axis=0) == 1, self.on_traffic
        miss, precision, alarms, flagged = (
            metric.rate(acted, truth, rows=rows, groups=sample.groups, weights=sample.weights)
            for metric in (MISS_RATE, PRECISION, FALSE_ALARM_RATE, FLAG_RATE)
        )
        if traffic:
            everything = traffic.outcomes(thresholds)
            flagged = rate(everything.acted, everything.answered, weights=traffic.cases.traffic_weights)

        def count(cases: Bools) -> int:
            return int(np.count_nonzero(cases & rows))

        detectors = tuple(
            DetectorFigures(
                name=name,
                question=str(own.cases.selection.question),
                model=own.model,
                threshold=thresholds[name],
                catches=count(fires & truth),
                only_catches=count(fires & alone & truth),
                only_false_alarms=count(fires & alone & ~truth),
            )
            for (name, own), fires in zip(self.detectors.items(), fired, strict=True)
        )
        warnings = tuple(dict.fromkeys(notice for own in self.detectors.values() for notice in own.cases.warnings))
        if left_out := sample.n - count(rows):
            warnings += (Notice("unscored", f"{left_out:,} cases lack a detector's score or gold, and are left out."),)
        if idle := [row.name for row in detectors if not row.only_catches]:
            warnings += (
                Notice(
                    "adds_nothing",
                    f"At these thresholds, the others catch all that {listed(idle)} catch{'es' * (len(idle) == 1)}.",
                ),
            )
        return AnyFigures(
            summary=(
                f"Together the {len(detectors)} detectors miss {percent(miss.value)} of positives and flag "
                f"{percent(flagged.value)} of all cases."
            ),
            thresholds=dict(thresholds),
            n=count(rows),
            unscored=left_out,
            tp=count(acted & truth),
            fp=count(acted & ~truth),
            fn=count(~acted & truth),
            tn=count(~acted & ~truth),
            miss_rate=miss,
            precision=precision,
            false_alarm_rate=alarms,
            flag_rate=flagged,
            detectors=detectors,
            warnings=warnings,
        )
