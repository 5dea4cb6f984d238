"""The rule that flags a case when its score reaches a threshold."""

from dataclasses import dataclass, replace
from typing import ClassVar

from cutline.rules.cost import finite_or_none, or_nan
from cutline.rules.goals import Goal
from cutline.rules.metrics import FALSE_ALARM_RATE, FLAG_RATE, MISS_RATE, OF_SCORE, PRECISION, RECALL, f1
from cutline.rules.presets.single import Evaluation, SingleRule
from cutline.rules.route import Thresholds
from cutline.rules.traffic import traffic_sentence
from cutline.schema.errors import SelectionError
from cutline.schema.options import Option
from cutline.schema.results import Rate, percent
from cutline.stats.holdout import Counts
from cutline.stats.traffic import TrafficCurve


@dataclass(frozen=True, kw_only=True)
class FlagEvaluation(Evaluation):
    positive: str | None
    tp: int
    fp: int
    fn: int
    tn: int
    precision: Rate
    recall: Rate
    miss_rate: Rate
    false_alarm_rate: Rate
    flag_rate: Rate
    #: The same as `flag_rate`: a policy flags the requests that failed.
    flag_rate_with_unscored: float | None
    f1: float | None
    auroc: float | None
    average_precision: float | None


class FlagRule(SingleRule):
    name = main = "flag"
    purpose = "Flags a case when its score reaches the threshold."
    acted, on_all, on_none = "flagged", "flags everything", "flags nothing"
    traffic, limited, metrics = FLAG_RATE, (MISS_RATE, FALSE_ALARM_RATE, PRECISION, RECALL), OF_SCORE
    mistakes: ClassVar = {"missed": (False, True), "falsely flagged": (True, False)}
    usual = 0.5
    other_goals = ("f1", "costs", "capacity")

    def search(self, goal: Goal) -> Thresholds | None:
        curve = self._timed_traffic()
        threshold = curve.lowest_where(lambda at: self.keeps({self.main: at}, goal))
        return None if threshold is None else {self.main: threshold}

    def keeps(self, thresholds: Thresholds, goal: Goal) -> bool:
        curve, capacity = self._timed_traffic(), goal.max_flagged_per_day or 0
        share = or_nan(self.whole_share(thresholds[self.main]).value)
        if goal.on_average:
            return share * or_nan(curve.per_day) <= capacity * (1 + 1e-9)
        return curve.fits_most_days(or_nan(thresholds[self.main]), share, capacity)

    def _timed_traffic(self) -> TrafficCurve:
        if (curve := self.traffic_curve()).per_day is None:
            remedy = f"Import them with {Option('map', 'time=COLUMN')}."
            raise SelectionError("A capacity is a number of cases a day, and these cases have no time.", remedy=remedy)
        return curve

    def figures(self, thresholds: Thresholds) -> FlagEvaluation:
        sweep, threshold = self.first.sweep, thresholds[self.main]
        stop, unfit = sweep.stop(threshold), sweep.weights.unfit
        result = self._evaluation(
            FlagEvaluation,
            threshold,
            n=sweep.n,
            unscored=self.first.unscored,
            positive=self.positive,
            **{cell: int(count) for cell, count in vars(Counts.at(sweep, stop)).items()},
            flag_rate_with_unscored=None,
            f1=None if unfit or not sweep.positives else finite_or_none(f1(Counts.at(sweep.weighted, stop))),
            auroc=None if unfit else sweep.auroc,
            average_precision=None if unfit else sweep.average_precision,
        )
        summary, miss = result.summary, result.miss_rate
        if miss.total:
            counted = f"{miss.count:,} of {miss.total:,} positives ({percent(miss.value)})"
            summary += f" misses {f'about {percent(miss.value)} of positives' if sweep.weights else counted} and"
        summary += f" flags {percent(result.flag_rate.value)} of all cases."
        summary += f" Its misses are unknown: {unfit}." * bool(unfit) + traffic_sentence(result.traffic, on_score=True)
        return replace(result, summary=summary, flag_rate_with_unscored=result.flag_rate.value)
