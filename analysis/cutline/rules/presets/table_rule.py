"""A decision table bound to cases and models. A preset adds its knobs, its metrics and its words."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import fields
from functools import cached_property
from types import SimpleNamespace
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from cutline.policy import Model, Rule
from cutline.policy.presets import PRESETS, Shape
from cutline.policy.table import Table
from cutline.rules.cost import finite_or_none, or_nan
from cutline.rules.faults import score_faults
from cutline.rules.goals import Goal
from cutline.rules.knob import Knob
from cutline.rules.measure import Amount, Columns, mean_of, measure
from cutline.rules.metrics import MISSES_PER_REQUEST, OF_CONFIDENCE, OF_SCORE, FailureMasks, Metric
from cutline.rules.population import Over, Population, Signal
from cutline.rules.preset import Outcomes, Preset
from cutline.rules.reading import check_units, raw_facts, reading_options
from cutline.rules.route import Routed, Thresholds, signal_of
from cutline.rules.scale import Scale, Scored, scored
from cutline.rules.traffic import known_levels, traffic_curve
from cutline.schema.arrays import Floats, Ints
from cutline.schema.coded import Coded
from cutline.schema.results import Notice
from cutline.schema.selection import Selection
from cutline.stats.groups import in_order_of_cases
from cutline.stats.masks import Mask, any_of, as_array
from cutline.stats.traffic import TrafficCurve
from cutline.stats.wilson import Rates
from cutline.store.answers import two_options
from cutline.store.arrival import arrival
from cutline.store.history import sample_as_of
from cutline.store.sample import Sample
from cutline.store.scope import TrackScope
from cutline.store.workspace import Workspace

R = TypeVar("R")


class Curve(SimpleNamespace):
    """A rule's figures by key, as attributes: one entry for each of its `thresholds`."""


class TableRule(Preset[Sample]):
    """Nothing is read until it is needed, so a rule can be replayed where only its first model has answers."""

    #: What it measures besides the metrics that it reports.
    further: ClassVar[tuple[Metric, ...]] = ()
    #: Whether it was chosen on the unlabelled cases too, so that their versions and scales are known to it.
    rests_on_traffic = False
    one_against_rest = False
    #: The field whose slices have thresholds of their own.
    by: str | None = None
    #: The share of positives that the user states for the traffic.
    prevalence: float | None = None
    #: What its figures depend on besides its `key`, such as prices.
    stated: Hashable = ()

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
        return cls.saved(workspace, sample, rule)

    @classmethod
    @abstractmethod
    def saved(cls, workspace: Workspace, sample: Sample, rule: Rule) -> Self:
        """Set up as the rule was."""

    @property
    def key(self) -> Hashable:
        return self.name, self.models, self.scale

    @property
    def model(self) -> str:
        return self.models[0]

    @cached_property
    def first(self) -> Scored:
        return scored(self.cases, self.model, self.scale)

    @property
    def signals(self) -> tuple[Signal, ...]:
        return tuple(Signal(model, self.scale) for model in self.models)

    @cached_property
    def population(self) -> Population:
        return Population(self.cases, self.signals, one_against_rest=self.one_against_rest).sliced_by(self.by)

    @property
    def has_traffic(self) -> bool:
        return self.population.traffic is not self.population

    def table_options(self) -> dict[str, Any]:
        """The options that its table is made from."""
        return {}

    def table(self, thresholds: Iterable[str] = ()) -> Table:
        return PRESETS[self.name].table(Shape(self.models, tuple(thresholds), self.table_options()))

    def route(self, thresholds: Thresholds, population: Population | None = None) -> Routed:
        return Routed(self.table(thresholds), thresholds, population or self.population)

    def measure(self, figures: Iterable[Metric | Amount], thresholds: Thresholds, **how: Any) -> Columns:
        """As `measure.measure`, on its own table and cases."""
        moving = self.main if self.main in thresholds and "within" not in how else None
        how = {"moving": moving, "prevalence": self.prevalence} | how
        return measure(self.table(thresholds), thresholds, self.population, figures, **how)

    def measured_figures(self, *, timed: bool) -> Iterable[Metric | Amount]:
        """All that a slider or a result needs. Latencies take most of the work, and are left out unless `timed`."""
        return *self.metrics, *self.further

    def derived(self, curve: Curve, thresholds: Thresholds, **how: Any) -> Columns:
        """What follows from the measured figures, such as a saving."""
        return {}

    def curve(self, name: str, at: Floats, thresholds: Thresholds | None = None, *, timed: bool = True) -> Curve:
        """Its figures as the threshold `name` takes each value of `at`, with the others as given."""
        others = {other: value for other, value in (thresholds or {}).items() if other != name}

        def make() -> Curve:
            return self._curve(others | {name: None}, timed, moving=name, at=at)

        return self.cases.recent(("curve", self.key, self.stated, name, at.tobytes(), *others.items(), timed), make)

    def along(
        self, name: str, thresholds: Thresholds | None = None, keep: Iterable[float | None] = (), *, most: int = 2000
    ) -> Curve:
        """Its figures at the `stops` of one threshold, for a slider or a chart."""
        return self.curve(name, self.stops(name, [(thresholds or {}).get(name), *keep], most=most), thresholds)

    def point(self, thresholds: Thresholds) -> Curve:
        return self._curve(thresholds, True)

    def _curve(self, thresholds: Thresholds, timed: bool, **how: Any) -> Curve:
        curve = Curve(thresholds=how.get("at"), **self.measure(self.measured_figures(timed=timed), thresholds, **how))
        vars(curve).update(self.derived(curve, thresholds, **how))
        return curve

    def record(self, result: type[R], point: Curve, **others: Any) -> R:
        """A result, with each field that `others` does not give taken from the figure of its name."""
        metrics = {metric.key: metric for metric in self.measured_figures(timed=False) if isinstance(metric, Metric)}

        def first(key: str, column: Rates | Floats) -> object:
            if not isinstance(column, Rates):
                return finite_or_none(column)
            return metrics[key].at(column) if key in metrics else column.at(0)

        wanted = {field.name for field in fields(result)} - set(others)  # type: ignore[arg-type]
        return result(**{key: first(key, column) for key, column in vars(point).items() if key in wanted}, **others)

    def stops(self, name: str, keep: Iterable[float | None] = (), *, most: int = 2000) -> Floats:
        """About `most` real scores for a slider, strictest first, after NaN (never reached).

        Each of `keep` has a stop that treats every known case as it does, labelled or not.
        """
        table = self.table([name])
        cut, answered = table.cut_of(name), self.population.over(Over.ANSWERED)
        if name != cut.threshold and table.slice_by:
            answered = answered.in_slice(table.slice_by, name.partition(":")[2])
        sweep, everything = answered.sweep(signal_of(cut)), self.known_levels(name)

        def usual() -> Floats:
            if not self.has_traffic or signal_of(cut) or self.signals[0].detector:
                return sweep.levels[sweep.thinned(most)[1:]]
            # Between two labelled scores, the share acted on still moves.
            labelled = sweep.levels[sweep.thinned(most * 7 // 10)[1:]]
            return np.union1d(labelled, self.traffic_curve().levels(most * 3 // 10))

        kept = sweep.sign * np.array([value for value in keep if value is not None], dtype=float)
        if everything is not None:
            kept = everything[(places := np.searchsorted(everything, kept))[places < len(everything)]]
        levels = np.union1d(self.cases.cached(("stops", self.key, name, most), usual), kept)
        return np.append(np.nan, sweep.sign * levels[::-1] + 0.0)

    def knobs(self, goal: Goal) -> dict[str, Knob]:
        return {self.main: Knob.of(self.first)}

    def share(self, knob: str, threshold: float | None) -> float:
        table = self.table([knob])
        names = (cut.threshold for clause in table.stages[0].clauses for cut in clause.cuts if cut.threshold)
        sliced = table.slice_by and knob != table.cut_of(knob).threshold
        how = {"within": (table.slice_by, knob.partition(":")[2])} if sliced else {"moving": None}
        return float(self.measure([self.traffic], dict.fromkeys(names, threshold), **how)[self.traffic.key].value[0])

    def traffic_curve(self) -> TrafficCurve:
        return traffic_curve(self.cases, self.model, self.scale)

    def known_levels(self, name: str) -> Floats | None:
        return known_levels(self.first)

    @property
    def positive(self) -> str | None:
        return self.cases.selection.positive if self.scale.on_score or self.one_against_rest else None

    @property
    def raw(self) -> bool:
        return self.scale.is_raw(self.cases.answers(self.model))

    @property
    def sign(self) -> int:
        return self.population.sign(0)

    def sign_at(self, name: str) -> int:
        """That of the signal which a threshold is on."""
        return self.population.sign(signal_of(self.table([name]).cut_of(name)))

    def faults(self) -> tuple[Notice, ...]:
        return (*super().faults(), *self.first.cached("faults", lambda: score_faults(self.first)))

    def level(self, threshold: float | None) -> float:
        """What the first model's values are compared with; NaN is never reached."""
        return self.sign * or_nan(threshold)

    def outcomes(self, thresholds: Thresholds) -> Outcomes:
        return self._outcomes(self.route(thresholds))

    def traffic_outcomes(self, thresholds: Thresholds) -> Outcomes:
        return self._outcomes(self.route(thresholds, self.population.whole))

    def of_all_requests(self, share: float) -> float:
        cases, stage = self.population.over(Over.TRAFFIC), self.table().stages[0]
        failed = 0.0 if cases.answered is True else mean_of(cases, np.where(cases.answered, 0.0, 1.0))
        return (1 - failed) * share + failed * (stage.on_unscored != stage.otherwise)

    def trials(self, routed: Routed) -> dict[str, FailureMasks]:
        """By the name of each limit that a rule of this kind can be held to."""
        usual = (*OF_SCORE, MISSES_PER_REQUEST) if self.scale.on_score else OF_CONFIDENCE
        trials: dict[str, FailureMasks] = {}
        for metric in (*self.limited, *usual):
            if metric.limit and metric.limit not in trials:
                trials[metric.limit] = metric.failures(metric.acted(routed), routed.truth())
        return trials

    def _outcomes(self, routed: Routed) -> Outcomes:
        """Of several detectors, the value is the highest."""
        cases, unscored = routed.population, routed.decided(0).unscored
        values, trials = cases.values(0), self.trials(routed)
        covered: Mask = True
        incomplete: Mask = False
        if cases.signals[0].detector:
            values = np.fmax.reduce(list(map(cases.values, range(len(cases.signals)))))
            incomplete = any_of(*map(cases.missing, range(len(cases.signals))))
            if not cases.signals[0].optional:
                values = np.where(unscored, np.nan, values)
                covered = cases.answered  # where one fails and another fires, the case is decided but not judged
                trials = {name: trial.within(covered) for name, trial in trials.items()}
        return Outcomes(
            cases=cases.cases,
            values=values,
            acted=as_array(routed.acted(), cases.n),
            truth=cases.truth,
            labelled=cases.labelled,
            covered=covered,
            expected=cases.cases.answers(self.model).expected,
            asked=cases.asked,
            versions=lambda: self._versions(cases.cases),
            trials=trials,
            actions=routed.first_actions,
            cautious_action=routed.table.stages[0].on_unscored,
            sign=self.sign,
            incomplete=incomplete,
            together=bool(cases.signals[0].detector),
        )

    def _versions(self, cases: Sample) -> dict[str, tuple[Coded, Ints]]:
        present = [cases.answers(model) for model in self.models if model in cases.models]
        return {answers.model: (answers.version, arrival(cases, answers.model)) for answers in present}

    def digest(self) -> str | None:
        return self._digest(self.cases.digest, in_order_of_cases)

    def earlier_digest(self) -> str | None:
        """It numbered the groups in the order in which the database gave them."""
        return self._digest(self.cases.earlier_digest, np.asarray)

    def _digest(self, digest: Callable[..., str], numbered: Callable[[Ints], Ints]) -> str | None:
        sample = self.cases

        def make() -> str:
            each = map(sample.answers, self.models)
            columns = (column for answers in each for column in (answers.score, answers.confidence, answers.correct))
            groups = () if sample.declared_groups is None else (numbered(sample.declared_groups),)
            return digest(*groups, *(np.nan_to_num(column, nan=-1) for column in columns))

        return (
            sample.cached(("data digest", numbered, *self.models), make)
            if set(self.models) <= set(sample.models)
            else None
        )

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
        reading = reading_options(self._tuned_on(self.model), self.models, words)
        return ({"by_track": by_track} if len(parts) > 1 else {}) | reading | self.table_options()

    def _words(self, part: TrackScope) -> dict[str, Any]:
        if part.type == "noul":
            return {"yes": part.yes_label, "no": part.no_label, "raw": raw_facts(self.cases, self.models, part)}
        return {"two_options": list(two_options(self.cases.index, part))}
