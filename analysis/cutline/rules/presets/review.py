"""The rule that sends a case to a reviewer when a cheap screen scores it high."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any, Self

import numpy as np

from cutline.policy import Rule
from cutline.rules.assumptions import Assumptions
from cutline.rules.cost import MILLION, finite_or_none, monthly, or_nan
from cutline.rules.goals import Goal
from cutline.rules.knob import Knob
from cutline.rules.measure import Amount, Columns
from cutline.rules.metrics import DROPPED, FALSE_ALARM_RATE, MISS_RATE, REVIEW_RATE, FailureMasks, Metric, taking
from cutline.rules.population import Over
from cutline.rules.presets.priced import PricedRule, latency, timing
from cutline.rules.presets.review_results import Review, ReviewerAlone, ReviewSplits, review_summary
from cutline.rules.presets.table_rule import Curve
from cutline.rules.route import Routed, Thresholds
from cutline.rules.scale import Scale, reversed_notices
from cutline.schema.arrays import Bools, Floats
from cutline.schema.errors import InputError, SelectionError
from cutline.schema.options import Option
from cutline.schema.results import Notice, percent
from cutline.stats.masks import Mask, all_of, as_array, negated
from cutline.stats.no_miss import NoMissTrials, no_miss_trials
from cutline.stats.points import saving
from cutline.stats.splits import Splits
from cutline.stats.wilson import Rates
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace

#: Missing verdicts hide misses if they are this many times as common among dropped positives as among the rest, and
#: leave the rates undefined if they are also this share of all positives.
LOPSIDED, MATERIAL = 2, 0.01


def _unjudged(routed: Routed) -> Mask:
    return len(routed.table.stages) > 1 and routed.decided(1).unscored


def _reviewer_flags(routed: Routed) -> Mask:
    """Whether it sees the case or not."""
    return all_of(routed.decided(1).actions["flag"], negated(_unjudged(routed)))


def _caught(routed: Routed) -> Mask:
    """The positives that the reviewer flags; all of them where it is assumed."""
    return all_of(routed.truth(), len(routed.table.stages) == 1 or _reviewer_flags(routed))


CATCHES_DROPPED = replace(DROPPED, truth=_caught)
FLAGGED_AT_ONCE = replace(
    REVIEW_RATE,
    key="unreviewed_flag_rate",
    label="Flagged at once",
    meaning="The share of all requests that are flagged without review.",
    acted=taking("flag"),
)
#: Of the positives, and of those with no verdict, the ones that the screen passes.
_PASSED = replace(MISS_RATE, key="passed")
_PASSED_UNJUDGED = replace(
    _PASSED, key="passed_unjudged", truth=lambda routed: all_of(routed.truth(), _unjudged(routed))
)


class ReviewRule(PricedRule):
    """The system's errors are on the labelled cases that the reviewer judged. With no `reviewer`, one is assumed: it
    errs at the stated rates, whatever the screen said.
    """

    name = main = "review"
    purpose = "Sends a case to the reviewer when the screen's score reaches the threshold."
    acted, on_all, on_none = "sent on by the screen", "sends every case on", "reviews nothing"
    traffic, limited = REVIEW_RATE, (CATCHES_DROPPED,)
    metrics = (CATCHES_DROPPED, MISS_RATE, FALSE_ALARM_RATE, REVIEW_RATE)

    def __init__(
        self,
        workspace: Workspace,
        sample: Sample,
        screen: str | None,
        reviewer: str | None,
        *,
        reviewer_threshold: float | None = None,
        assume: Assumptions | None = None,
    ) -> None:
        super().__init__(
            workspace, sample, [screen] if reviewer is None else [screen, reviewer], Scale("score"), assume
        )
        if reviewer == self.model:
            raise InputError("The screen and the reviewer are the same model.", remedy="Name two different ones.")
        self.reviewer, self.reviewer_threshold = reviewer, reviewer_threshold

    @classmethod
    def saved(cls, workspace: Workspace, sample: Sample, rule: Rule) -> Self:
        screen, reviewer = (*(model.name for model in rule.models), None)[:2]
        verdict = or_nan(rule.thresholds["verdict"]) if "verdict" in rule.thresholds else None
        return cls(workspace, sample, screen, reviewer, reviewer_threshold=verdict)

    @property
    def key(self) -> Hashable:
        return self.name, self.models, self.reviewer_threshold

    @property
    def quantity(self) -> str:
        dropped = "positives" if self.reviewer is None else "the reviewer's catches"
        return f"the share of {dropped} that the screen drops"

    def options(self) -> dict[str, Any]:
        return super().options() | {"assumptions": self.assumptions.stated}

    def complete(self, found: Thresholds) -> dict[str, float | None]:
        judging = self.reviewer is not None and self.reviewer_threshold is not None
        return dict(found) | ({"verdict": self.reviewer_threshold} if judging else {})

    def is_raw(self, threshold: str) -> bool:
        return self.cases.answers(self.reviewer).raw if threshold == "verdict" else self.raw

    def known_levels(self, name: str) -> Floats | None:
        return None if name == "verdict" else super().known_levels(name)

    def trials(self, routed: Routed) -> dict[str, FailureMasks]:
        """The reviewer never sees what the screen drops, and flags a case that it fails on: that case is caught."""
        n, acted, open_cases = routed.population.n, routed.acted(), all_of(routed.truth(), _unjudged(routed))
        caught = as_array(_caught(routed), n) | all_of(open_cases, acted)
        dropped = replace(DROPPED.failures(acted, caught), unknown=as_array(all_of(open_cases, negated(acted)), n))
        return super().trials(routed) | {DROPPED.limit: dropped}

    def knobs(self, goal: Goal | None = None) -> dict[str, Knob]:
        """It rests on every case that the screen scored, and holds whatever the missing verdicts are."""
        if self.reviewer is None:
            return {self.main: Knob.of(self.first)}
        first, routed = self.first, self.route(self._judging({self.main: None}))
        caught, unjudged = (as_array(mask, self.cases.n) for mask in (_caught(routed), _unjudged(routed)))
        details: dict[str, Any] = {"unit": "caught positive", "unjudged": (first.truth & unjudged)[first.usable]}
        return {self.main: Knob.over(first.values, caught, self.cases.groups, self.cases.weights, self.sign, **details)}

    def held_out(self, goal: Goal | None, splits: Splits) -> ReviewSplits | NoMissTrials:
        [knob] = self.knobs().values()
        trials = no_miss_trials(
            knob.values, knob.truth & self.first.usable, knob.groups, sign=self.sign, **splits.options
        )
        return trials if goal is None else ReviewSplits.of(super().held_out(goal, splits), trials)

    def measure(self, figures: Iterable[Metric | Amount], thresholds: Thresholds, **how: Any) -> Columns:
        return super().measure(figures, self._judging(thresholds), **how)

    def _judging(self, thresholds: Thresholds) -> Thresholds:
        """With the reviewer's threshold. Raises unless its verdicts can be had."""
        stated = self.assumptions
        if self.reviewer is None and None in (stated.reviewer_recall, stated.reviewer_false_alarms):
            remedy = (
                f"Give {Option('reviewer', 'MODEL')}, or {Option('reviewer_recall')}, "
                f"{Option('reviewer_false_alarms')} and {Option('reviewer_cost')}."
            )
            raise InputError("Name the reviewer, or state how good it is.", remedy=remedy)
        if self.reviewer and self.cases.answers(self.reviewer).raw and self.reviewer_threshold is None:
            problem = f"{self.reviewer} gives raw scores, which are no verdicts until they have a threshold."
            raise InputError(problem, remedy=f"Give {Option('reviewer_threshold')}.")
        if not np.any(self.population.over(Over.JUDGED).answered) or not self.population.over(Over.JUDGED).n:
            raise SelectionError(f"{self.model} and {self.reviewer} have answered none of the same labelled cases.")
        return self.complete(thresholds)

    def _errors(self, *, alone: bool = False) -> tuple[Metric, Metric]:
        """The misses and false alarms of the system, or of the reviewer `alone`."""
        misses, alarms = (replace(metric, over=Over.JUDGED) for metric in (MISS_RATE, FALSE_ALARM_RATE))
        if self.reviewer:
            acted = _reviewer_flags if alone else lambda routed: routed.ends_in("flag")
            return replace(misses, acted=acted), replace(alarms, acted=acted)

        def flags(routed: Routed, chance: float | None) -> Floats:
            reviewed, at_once = (True, False) if alone else (routed.took("review"), routed.took("flag"))
            return np.asarray(at_once + np.multiply(reviewed, or_nan(chance)))

        recall, false_alarms = self.assumptions.reviewer_recall, self.assumptions.reviewer_false_alarms
        return (
            replace(misses, chance=lambda routed: 1 - flags(routed, recall)),
            replace(alarms, chance=lambda routed: flags(routed, false_alarms)),
        )

    def _costs(self) -> tuple[Amount, Amount]:
        flat = MILLION * or_nan(self.assumptions.reviewer_cost)
        assumed = Amount("reviewer_cost_per_million", lambda routed: np.multiply(flat, routed.took("review")))
        return self.cost("screen_cost_per_million", 0), self.cost(assumed.key, 1) if self.reviewer else assumed

    def wait(self, routed: Routed, stage: int | None = None) -> Floats:
        if self.reviewer or stage == 0:
            return super().wait(routed, stage)
        return self.wait(routed, 0) + np.multiply(or_nan(self.assumptions.reviewer_ms), routed.took("review"))

    def alone(self, stage: int, thresholds: Thresholds) -> Columns:
        if self.reviewer:
            return super().alone(stage, thresholds)
        waits = dict.fromkeys(("mean_ms", "p50_ms", "p95_ms"), np.array([or_nan(self.assumptions.reviewer_ms)]))
        return waits | {"cost": np.array([MILLION * or_nan(self.assumptions.reviewer_cost)])}

    def measured_figures(self, *, timed: bool) -> Iterable[Metric | Amount]:
        shares = (REVIEW_RATE, FLAGGED_AT_ONCE, CATCHES_DROPPED, _PASSED, _PASSED_UNJUDGED)
        return *shares, *self._errors(), *self._costs(), *[timing(self.wait)] * timed

    def derived(self, curve: Curve, thresholds: Thresholds, **how: Any) -> Columns:
        screen, reviewer = curve.screen_cost_per_million, curve.reviewer_cost_per_million
        alone, volume = self.alone(1, thresholds)["cost"][0], self.assumptions.volume
        hidden = _hides_misses(curve) & (curve.passed_unjudged.count > MATERIAL * curve.passed.total)
        reason = "the reviewer has no verdict on the positives that the screen drops"
        return {
            "cost_per_million": screen + reviewer,
            "cost_per_month": monthly(screen + reviewer, volume),
            "screen_cost_per_month": monthly(screen, volume),
            "reviewer_cost_per_month": monthly(reviewer, volume),
            "saving": saving(screen + reviewer, alone),
            "saving_ignoring_screen": saving(reviewer, alone),
            "miss_rate": curve.miss_rate.undefined(reason, hidden),
            "dropped": curve.dropped.undefined(reason, hidden),
        }

    def break_even(self, thresholds: Thresholds) -> float | None:
        """The loosest threshold at which the screen pays for itself; None if costs are unknown or it never does."""
        others = {name: value for name, value in thresholds.items() if name != self.main}

        def find() -> float | None:
            if np.isnan(alone := self.alone(1, thresholds)["cost"][0]):
                return None
            cases = self.population.over(Over.TRAFFIC if self.prevalence is None else Over.LABELLED)
            at = cases.where("scored", lambda: cases.answered).sweep(0).thresholds[1:]
            costs = self.measure(self._costs(), thresholds, moving=self.main, at=at)
            paying = np.flatnonzero(saving(sum(costs.values()), alone) >= 0)
            return float(at[paying[-1]]) if len(paying) else None

        return self.cases.recent(("break even", self.key, self.stated, *others.items()), find)

    def figures(self, thresholds: Thresholds) -> Review:
        point, judged = self.point(thresholds), self.population.over(Over.JUDGED)
        n = int(np.count_nonzero(as_array(judged.answered, judged.n)))
        result = self.record(
            Review,
            point,
            summary="",
            screen=self.model,
            reviewer=self.reviewer,
            assumed=self.reviewer is None,
            threshold=thresholds[self.main],
            flag_threshold=thresholds.get("flag"),
            n=n,
            unscored=judged.n - n,
            reviewed=int(point.review_rate.count[0]),
            misses=self._count(point.miss_rate),
            false_alarms=self._count(point.false_alarm_rate),
            break_even_threshold=self.break_even(thresholds),
            latency=latency(vars(point)),
            reviewer_only=self._reviewer_alone(thresholds),
            assumptions=self.assumptions,
            warnings=self._notices(thresholds, point),
            system=self,
        )
        return replace(result, summary=review_summary(result))

    def _count(self, rates: Rates) -> float:
        """An expected number, where the reviewer is assumed."""
        return (
            int(rates.count[0]) if self.reviewer or np.isnan(rates.value[0]) else float(rates.value[0] * rates.total[0])
        )

    def _reviewer_alone(self, thresholds: Thresholds) -> ReviewerAlone:
        misses, alarms = self.measure(self._errors(alone=True), thresholds, moving=None).values()
        alone = self.alone(1, thresholds)
        return ReviewerAlone(
            self._count(misses),
            MISS_RATE.at(misses),
            self._count(alarms),
            FALSE_ALARM_RATE.at(alarms),
            finite_or_none(alone["cost"]),
            finite_or_none(monthly(alone["cost"], self.assumptions.volume)),
            latency(alone),
        )

    def _notices(self, thresholds: Thresholds, point: Curve) -> tuple[Notice, ...]:
        notices = [
            *self.cases.warnings,
            *(own for stage in range(len(self.models)) for own in self.spend(stage).notices),
        ]
        if self.reviewer is None and self.assumptions.reviewer_cost is None:
            message = f"The reviewer has no price, so costs are unknown. Give {Option('reviewer_cost')}."
            notices.append(Notice("no_price", message))
        if unscored := self.first.unscored:
            message = f"{self.model} has no usable score for {unscored:,} cases. The policy sends them to review"
            notices.append(Notice("unscored", f"{message}, and traffic, cost and errors count them so."))
        if unjudged := self.population.over(Over.LABELLED).n - self.population.over(Over.JUDGED).n:
            message = f"{self.reviewer} has no verdict on {unjudged:,} labelled cases, which the errors leave out."
            notices.append(Notice("no_verdict", f"{message} The policy flags a case that the reviewer fails on."))
        if _hides_misses(point)[0]:
            unseen, dropped = point.passed_unjudged.count[0], point.dropped
            message = (
                f"{self.reviewer} has no verdict on {unseen:,} of the {point.passed.count[0]:,} positives that the "
                f"screen drops. Up to {percent((dropped.count[0] + unseen) / (dropped.total[0] + unseen))} of its "
                f"catches may be dropped. Score those cases with {self.reviewer}."
            )
            notices.append(Notice("unjudged_drops", message))
        if self.level(thresholds.get("flag")) <= self.level(thresholds[self.main]):
            message = "The threshold for flagging is no stricter than the one for review"
            notices.append(Notice("crossed", f"{message}, so the screen decides every case it scores."))
        return (*notices, *reversed_notices(self.model, self.first.sweep))


def _hides_misses(curve: Curve) -> Bools:
    """At each threshold: whether verdicts are missing mostly on what the screen drops, as in a log of production."""
    positives, unjudged = curve.passed, curve.passed_unjudged
    sent, sent_unjudged = positives.total - positives.count, unjudged.total - unjudged.count
    return np.asarray((unjudged.count > 0) & (unjudged.count * sent >= LOPSIDED * sent_unjudged * positives.count))
