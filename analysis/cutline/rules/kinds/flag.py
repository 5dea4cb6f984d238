"""The rule that flags a case when its score reaches a threshold."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from cutline.rules.cost import known, or_nan
from cutline.rules.goals import Goal
from cutline.rules.kind import Thresholds
from cutline.rules.kinds.single import Evaluation, SingleRule
from cutline.rules.metrics import FALSE_ALARM_RATE, FLAG_RATE, MISS_RATE, OF_SCORE, PRECISION, RECALL
from cutline.rules.traffic import traffic_sentence
from cutline.schema.errors import SelectionError
from cutline.schema.options import Option
from cutline.schema.results import Rate, percent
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
    #: What a policy would flag, since it also flags the unscored cases.
    flag_rate_with_unscored: float | None
    f1: float | None
    auroc: float | None
    average_precision: float | None


class FlagRule(SingleRule):
    name = main = "flag"
    purpose = "Flags a case when its score reaches the threshold."
    acted, on_all, on_none = "flagged", "flags everything", "flags nothing"
    actions = ("flag", "pass", "flag")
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
        at = or_nan(thresholds[self.main])
        if goal.on_average:
            return bool(curve.daily(np.array([at]), with_unscored=True)[0] <= capacity * (1 + 1e-9))
        return curve.fits_most_days(at, capacity)

    def _timed_traffic(self) -> TrafficCurve:
        if (curve := self.traffic_curve()).per_day is None:
            remedy = f"Import them with {Option('map', 'time=COLUMN')}."
            raise SelectionError("A capacity is a number of cases a day, and these cases have no time.", remedy=remedy)
        return curve

    def measure(self, thresholds: Thresholds) -> FlagEvaluation:
        sweep, unscored, figures = self.first.sweep, self.first.unscored, self._figures(thresholds[self.main])
        stop, miss = sweep.stop(thresholds[self.main]), figures["miss_rate"]
        tp, fp = int(sweep.tp[stop]), int(sweep.fp[stop])
        if miss.total:
            counted = f"{miss.count:,} of {miss.total:,} positives ({percent(miss.value)})"
            figures["summary"] += (
                f" misses {f'about {percent(miss.value)} of positives' if sweep.weights else counted} and"
            )
        figures["summary"] += f" flags {percent(figures['flag_rate'].value)} of all cases."
        if sweep.weights.unfit:
            figures["summary"] += f" Its misses are unknown: {sweep.weights.unfit}."
        figures["summary"] += traffic_sentence(figures["traffic"], on_score=True)
        table, failed = sweep.weighted, self.traffic_curve().unscored_share
        return FlagEvaluation(
            **figures,
            n=sweep.n,
            unscored=unscored,
            positive=self.positive,
            tp=tp,
            fp=fp,
            fn=sweep.positives - tp,
            tn=sweep.negatives - fp,
            flag_rate_with_unscored=known(failed + (1 - failed) * or_nan(figures["flag_rate"].value)),
            f1=2 * int(table.tp[stop]) / (int(table.flagged[stop]) + table.positives) if miss.total else None,
            auroc=None if sweep.weights.unfit else sweep.auroc,
            average_precision=None if sweep.weights.unfit else sweep.average_precision,
        )
