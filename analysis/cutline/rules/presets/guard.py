"""The rule that allows, reviews or blocks on several detectors, in each slice, moved by two handles."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from cutline.policy import Rule
from cutline.policy.presets import guard_key
from cutline.rules.assumptions import Assumptions, assumed
from cutline.rules.certificates import MIX_CHANGES, Certificate
from cutline.rules.cost import finite_or_none, or_nan
from cutline.rules.goals import Goal
from cutline.rules.knob import Knob
from cutline.rules.measure import Columns, Handle, mean_of
from cutline.rules.metrics import FP, MISSES_PER_REQUEST, Metric
from cutline.rules.population import Over, Population
from cutline.rules.presets.band import BLOCK, BLOCK_RATE, HELD_RATE, RIGHTLY_BLOCKED, SLIPPED, WRONGLY_BLOCKED, BandRule
from cutline.rules.presets.detectors import ANY_GOLD, DetectorsRule
from cutline.rules.presets.flag import FlagRule
from cutline.rules.presets.guard_results import GuardFigures, guard_summary
from cutline.rules.presets.guard_windows import ReviewLoad, best_window
from cutline.rules.presets.ladder import Ladder
from cutline.rules.presets.sliced import MOST_SLICES
from cutline.rules.presets.table_rule import Curve
from cutline.rules.route import Thresholds
from cutline.schema.arrays import Bools, Floats, Ints
from cutline.schema.errors import InputError, SelectionError
from cutline.schema.options import Option
from cutline.schema.results import Notice
from cutline.schema.wording import listed
from cutline.stats.masks import any_of, as_array
from cutline.stats.splits import Splits, quarter
from cutline.store.catalog import one_of
from cutline.store.workspace import Workspace

REVIEW = "review"
HANDLES = (REVIEW, BLOCK)
#: A slice gets curves of its own from this many labelled cases.
FEWEST = 30
_FALSE_BLOCKS = replace(WRONGLY_BLOCKED, key="false_blocks_per_request", counts=FP, among=MISSES_PER_REQUEST.among)

Keeps = Mapping[str, Callable[[float | None], bool]]


class GuardRule(DetectorsRule):
    """The handles are two risks on a `Ladder`. For a certificate, that is fitted on a quarter of the labels, and the
    rest are counted. A reviewed case is taken to end rightly.
    """

    name, main = "guard", REVIEW
    purpose = "Allows, reviews or blocks on several detectors, each with its own thresholds in each slice."
    acted, on_all, on_none = BandRule.acted, BandRule.on_all, BandRule.on_none
    traffic, limited, other_goals = HELD_RATE, (SLIPPED, RIGHTLY_BLOCKED, WRONGLY_BLOCKED), ("costs", "reviews")
    metrics, further = BandRule.metrics, (BLOCK_RATE, MISSES_PER_REQUEST, _FALSE_BLOCKS)

    def __init__(
        self,
        workspace: Workspace,
        detectors: Sequence[FlagRule],
        goal: Goal | None,
        names: Sequence[str] = (),
        *,
        by: str | None = None,
        at_least: int = 1,
        assume: Assumptions | None = None,
    ) -> None:
        super().__init__(detectors, names, at_least)
        self.by = by and one_of("field", by, self.cases.fields, place=" to slice by")
        self.goal, self.assumptions = goal, assumed(workspace, self.cases, assume)
        self.stated = self.assumptions

    @classmethod
    def of_saved(cls, workspace: Workspace, detectors: Sequence[FlagRule], rule: Rule) -> Self:
        names, options = [part["name"] for part in rule.options["parts"]], rule.options
        return cls(
            workspace, detectors, Goal.of(rule), names, by=options.get("by"), at_least=options.get("at_least", 1)
        )

    @property
    def key(self) -> Hashable:
        return super().key, self.by, self.goal and self.goal.among(self.cases.count_models), self.assumptions

    @property
    def decides_with_gaps(self) -> bool:
        return True

    def table_options(self) -> dict[str, Any]:
        return super().table_options() | ({"by": self.by} if self.by else {})

    @classmethod
    def in_brief(cls, rule: Rule) -> str:
        by = f", by {rule.options['by']}" if "by" in rule.options else ""
        some = f"at least {rule.options['at_least']} of " if "at_least" in rule.options else ""
        return f"Allow, review or block on {some}{listed(part['name'] for part in rule.options['parts'])}{by}"

    def known_levels(self, name: str) -> None:
        """Its thresholds are short already."""

    def sign_at(self, name: str) -> int:
        return 1 if name in HANDLES else super().sign_at(name)

    @cached_property
    def own(self) -> tuple[str, ...]:
        """The slices with thresholds of their own, picked by their size alone."""
        if not self.by:
            return ()
        slices = self.population.over(Over.ANSWERED).slices(self.by)
        sizes = np.bincount(slices.codes + 1, minlength=len(slices.names) + 1)[1:]
        largest = np.argsort(-sizes, kind="stable")[:MOST_SLICES]
        return tuple(sorted(slices.names[code] for code in largest if sizes[code] >= FEWEST))

    def cells(self, handle: str) -> dict[str, tuple[int, int]]:
        """By the name of each of a handle's thresholds: its detector's place, and its slice's, the pooled one last."""
        values = list(enumerate((*self.own, None)))
        return {
            guard_key(handle, name, value): (row, column)
            for row, name in enumerate(self.detectors)
            for column, value in values
        }

    @cached_property
    def _set_aside(self) -> Bools | None:
        """The cases that a certificate does not count, since the curves are fitted on them."""
        return quarter(self.cases.n, self.cases.groups) if self.goal and self.goal.certify else None

    @property
    def _fitted(self) -> Bools:
        rows = self.complete_cases if self._set_aside is None else self.complete_cases & self._set_aside
        if not rows.any():
            raise SelectionError("There are too few labels to put the detectors on one scale.", remedy="Label more.")
        return rows

    @cached_property
    def ladder(self) -> Ladder:
        raw, cases = [detector.raw for detector in self.detectors.values()], self.population
        fit = partial(Ladder.fit, cases, self._fitted, self._slices(cases), len(self.own), raw)
        return self.cases.cached(("ladder", self.signals, self.by, bool(self.goal and self.goal.certify)), fit)

    def _slices(self, cases: Population) -> Ints:
        if not self.by:
            return np.full(cases.n, -1)
        slices = cases.slices(self.by)
        return np.array([*(self.own.index(name) if name in self.own else -1 for name in slices.names), -1])[
            slices.codes
        ]

    def height(self, cases: Population, handle: str, fixed: Thresholds | None = None) -> Ints:
        """The number of rungs at which each case fires, where the cells in `fixed` do not follow the handle.

        A missing score never blocks, and sends to review where it could have fired.
        """
        slices, top = self._slices(cases), len(self.ladder.rungs) + 1
        heights = self.ladder.heights(cases, slices)
        for name, (place, column) in self.cells(handle).items():
            if fixed and name in fixed:
                rows = (slices % (len(self.own) + 1) == column) & ~np.isnan(values := cases.values(place))
                heights[place, rows] = top * (values[rows] >= cases.sign(place) * or_nan(fixed[name]))
        heights[np.isnan(heights)] = top if handle == REVIEW else 0
        return np.asarray(np.partition(heights, -self.at_least, axis=0)[-self.at_least], dtype=np.int64)

    def _risk(self, handle: str, fixed: Thresholds | None, cases: Population) -> Floats:
        return np.concatenate([[-1], self.ladder.rungs, [2]])[self.height(cases, handle, fixed)]

    def knobs(self, goal: Goal) -> dict[str, Knob]:
        blocking = {name: value for name, value in goal.rates.items() if name != SLIPPED.limit}
        limits = {
            REVIEW: None if goal.max_miss is None else Goal(max_miss=goal.max_miss),
            BLOCK: Goal(max_false_alarm=goal.max_false_alarm, min_precision=goal.min_precision, most_flagged=True)
            if blocking
            else None,
        }
        aside = self._set_aside if goal.certify else None
        cases, counted = self.population, self.counted if aside is None else self.counted & ~aside

        def knob(handle: str, label: str) -> Knob:
            values = np.where(counted, self._risk(handle, None, cases), np.nan)
            details = {"obstacle": self.obstacle(goal), "required": True, "limit": limits[handle], "label": label}
            return Knob.over(
                values,
                cases.truth,
                cases.groups,
                cases.weights,
                1,
                quarter_aside=aside is not None,
                **details,
            )

        return {name: knob(name, label) for name, label in ((REVIEW, "Allowing"), (BLOCK, "Blocking")) if limits[name]}

    def complete(self, found: Thresholds) -> dict[str, float | None]:
        """Where the handles would cross, blocking wins."""
        block = self.ladder.rung(found.get(BLOCK))
        rungs = {REVIEW: min(self.ladder.rung(found.get(REVIEW)), block), BLOCK: block}
        return {name: at[rungs[handle]] for handle in HANDLES for name, at in self.columns(handle).items()}

    def columns(self, handle: str) -> dict[str, list[float | None]]:
        """Each of a handle's thresholds at every rung, and past the last."""
        signs = [detector.sign for detector in self.detectors.values()]

        def make() -> dict[str, list[float | None]]:
            return {
                name: [
                    *(
                        signs[row] * at + 0.0 if math.isfinite(at) else None
                        for at in self.ladder.cells[row, column].tolist()
                    ),
                    None,
                ]
                for name, (row, column) in self.cells(handle).items()
            }

        return self.cases.recent(("guard columns", self.key, handle), make)

    def position(self, thresholds: Thresholds, knob: str) -> float | None:
        """The rung whose thresholds are nearest."""
        columns, distance = self.columns(knob), np.zeros(len(self.ladder.rungs) + 1)
        for name, (row, column) in self.cells(knob).items():
            wanted = thresholds.get(name, thresholds.get(guard_key(knob, list(self.detectors)[row])))
            level = np.inf if wanted is None else self.population.sign(row) * wanted
            near = np.searchsorted(self.ladder.cells[row, column], level)
            distance += np.where(
                [at == wanted for at in columns[name]], 0, 1000 + np.abs(np.arange(len(distance)) - near)
            )
        return self.ladder.risk(len(distance) - 1 - int(np.argmin(distance[::-1])))

    def handles(self, thresholds: Thresholds) -> dict[str, float | None]:
        return {handle: self.position(thresholds, handle) for handle in HANDLES}

    def overrides(self, thresholds: Thresholds) -> dict[str, float | None]:
        """The thresholds that are not where the nearest handles would put them."""
        usual = self.complete(self.handles(thresholds))
        return {name: at for name, at in thresholds.items() if name not in usual or usual[name] != at}

    def on_knobs(self, thresholds: Thresholds) -> bool:
        return dict(thresholds) == self.complete(self.handles(thresholds))

    @cached_property
    def load_of_reviews(self) -> ReviewLoad:
        return ReviewLoad(self.population.over(Over.EVERY_REQUEST), self.assumptions.volume)

    def windows(self, goal: Goal, keeps: Keeps) -> Bools:
        """By the rungs of review and of block: whether the pair keeps the goal's limits and its capacity."""
        risks = [*self.ladder.rungs.tolist(), None]
        review, block = (np.array([name not in keeps or keeps[name](at) for at in risks]) for name in HANDLES)
        allowed: Bools = np.triu(review[:, None] & block)
        if goal.max_reviews_per_day is None:
            return allowed
        heights = (self.height(self.load_of_reviews.requests, handle) for handle in HANDLES)
        return allowed & self.load_of_reviews.windows_fit(*heights, size=len(risks), goal=goal)

    def choose(self, goal: Goal, best: Thresholds, keeps: Keeps) -> Thresholds | None:
        if goal.miss_cost is None and not goal.limits:
            raise InputError(
                "A capacity alone does not say where to review.",
                remedy=f"Add a limit, or {Option('miss_cost')} and {Option('false_alarm_cost')}.",
            )
        if self.cases.weights.unfit:
            return None
        pair = (self.population.over(cases) for cases in (Over.ANSWERED, Over.TRAFFIC))
        found = best_window(
            self.windows(goal, keeps), *pair, height=self.height, goal=goal, review_cost=self.assumptions.reviewer_cost
        )
        return found and dict(zip(HANDLES, map(self.ladder.risk, found), strict=True))

    def search(self, goal: Goal) -> Thresholds | None:
        found = self.cases.recent(("guard", self.key, goal), lambda: self.choose(goal, {}, {}))
        return found and self.complete(found)

    def keeps(self, thresholds: Thresholds, goal: Goal) -> bool:
        return super().keeps(thresholds, goal) if goal.limits else thresholds == self.search(goal)

    def over_capacity(self, thresholds: Thresholds, goal: Goal) -> bool:
        if goal.max_reviews_per_day is None:
            return False
        requests = self.load_of_reviews.requests
        return not self.load_of_reviews.fits(as_array(self.route(thresholds, requests).took(REVIEW), requests.n), goal)

    def reword_certificate(self, certificate: Certificate) -> Certificate:
        limits = listed(f"{limit.metric.quantity} is {limit.bound}" for limit in self.goal.limits) if self.goal else ""
        promise = (
            f"{limits} on new cases, over all slices together. A miss is a positive that is allowed; precision and "
            f"false alarms are about blocking. What review does is not covered. {ANY_GOLD}"
        )
        return replace(
            certificate.promising(promise), voided_by=tuple(dict.fromkeys((*certificate.voided_by, MIX_CHANGES)))
        )

    def share(self, knob: str, threshold: float | None) -> float:
        [found] = self.measure([HELD_RATE], self.complete(dict.fromkeys(HANDLES, threshold))).values()
        return float(found.value[0])

    def held_out(self, goal: Goal | None, splits: Splits) -> None:
        """None: its curves are fitted, so repeating the tuning of the handles alone would flatter it."""

    def derived(self, curve: Curve, thresholds: Thresholds, **how: Any) -> Columns:
        goal, reviews = self.goal, curve.review_rate.value
        miss, block = map(or_nan, (goal.miss_cost, goal.false_alarm_cost) if goal else (None, None))
        mistakes = miss * curve.misses_per_request.value + block * curve.false_blocks_per_request.value
        return {
            "reviews_per_day": reviews * or_nan(self.load_of_reviews.per_day),
            "cost_per_thousand": 1000 * (mistakes + (self.assumptions.reviewer_cost or 0) * reviews),
        }

    def along_handle(self, handle: str, handles: Thresholds, fixed: Thresholds) -> Curve:
        """Its figures at every rung of one handle, with `worst_slice` and that one's miss rate."""
        moving = HANDLES if len(handles) == 1 else (handle,)  # one handle alone leaves no band
        other = self.ladder.rung(handles.get(BLOCK if handle == REVIEW else REVIEW))
        at = np.append(self.ladder.rungs, np.nan)
        thresholds = {name: column[other] for end in HANDLES for name, column in self.columns(end).items()} | dict(
            fixed
        )
        lowest = {
            name: -self.population.sign(row) * math.inf
            for end in moving
            for name, (row, _) in self.cells(end).items()
            if name not in fixed
        }
        how: dict[str, Any] = {"moving": Handle(lowest, partial(self._risk, handle, fixed)), "at": at}

        def make() -> Curve:
            curve = self._curve(thresholds, False, **how)
            if self.own:
                misses = np.array([column.value for column in self._slice_misses(thresholds, **how).values()])
                worst = np.argmax(np.nan_to_num(misses, nan=-1), axis=0)
                vars(curve).update(
                    worst_slice=np.array(self.own)[worst], worst_miss_rate=misses[worst, np.arange(len(at))]
                )
            return curve

        return self.cases.recent(("guard curve", self.key, moving, other, *fixed.items()), make)

    def _slice_misses(self, thresholds: Thresholds, **how: Any) -> Columns:
        return {
            value: self.measure([SLIPPED], thresholds, within=(self.by, value), **how)[SLIPPED.key]
            for value in self.own
        }

    def measured_figures(self, *, timed: bool) -> Iterable[Metric]:
        """What each detector alone catches does not follow from a handle's order, so a slider leaves it out."""
        return *self.metrics, *self.further, *self.detector_metrics * timed

    def figures(self, thresholds: Thresholds) -> GuardFigures:
        point, handles = self.point(thresholds), self.handles(thresholds)
        detectors, warnings = self.each_detector(
            point, {name: thresholds[guard_key(REVIEW, name)] for name in self.detectors}
        )
        misses = {value: SLIPPED.at(rates) for value, rates in self._slice_misses(thresholds).items()}
        result = self.record(
            GuardFigures,
            point,
            summary="",
            by=self.by,
            at_least=self.at_least,
            review_from=handles[REVIEW],
            block_from=handles[BLOCK],
            thresholds=dict(thresholds),
            n=self.population.over(Over.ANSWERED).n,
            detectors=detectors,
            slice_miss_rates=dict(sorted(misses.items(), key=lambda pair: -(pair[1].value or 0))),
            assumptions=self.assumptions,
            warnings=(*warnings, *self._crowded(finite_or_none(point.false_alarm_rate.value))),
        )
        return replace(result, summary=guard_summary(result))

    def _crowded(self, wrongly_blocked: float | None) -> tuple[Notice, ...]:
        """Blocking spares a review, so too small a capacity is met by blocking."""
        if not (self.goal and self.goal.max_reviews_per_day) or (wrongly_blocked or 0) <= 0.5:
            return ()
        requests = self.load_of_reviews.requests
        lacking = mean_of(requests, self._lacks_a_score(requests).astype(float)) * or_nan(self.load_of_reviews.per_day)
        cause = f" Requests that lack a score come to {lacking:,.0f} a day, and are reviewed unless they are blocked."
        message = f"It blocks most negatives.{cause * (lacking >= 0.5)} A larger capacity may spare them."
        return (Notice("blocks_most", message),)

    def _lacks_a_score(self, cases: Population) -> Bools:
        return as_array(any_of(*map(cases.missing, range(len(self.detectors)))), cases.n)
