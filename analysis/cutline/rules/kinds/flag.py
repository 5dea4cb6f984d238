"""The rule that flags a case when its score reaches a threshold."""

from dataclasses import dataclass
from typing import ClassVar

from cutline.rules.kind import Thresholds
from cutline.rules.kinds.single import Evaluation, SingleRule
from cutline.rules.metrics import FALSE_ALARM_RATE, FLAG_RATE, MISS_RATE, OF_SCORE, PRECISION, RECALL
from cutline.schema.results import Rate, percent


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
    flag_rate_with_unscored: float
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

    def measure(self, thresholds: Thresholds) -> FlagEvaluation:
        sweep, unscored, figures = self.first.sweep, self.first.unscored, self._figures(thresholds[self.main])
        stop, miss = sweep.stop(thresholds[self.main]), figures["miss_rate"]
        tp, fp = int(sweep.tp[stop]), int(sweep.fp[stop])
        if miss.total:
            figures["summary"] += f" misses {miss.count:,} of {miss.total:,} positives ({percent(miss.value)}) and"
        figures["summary"] += f" flags {percent(figures['flag_rate'].value)} of all cases."
        return FlagEvaluation(
            **figures,
            n=sweep.n,
            unscored=unscored,
            positive=self.positive,
            tp=tp,
            fp=fp,
            fn=sweep.positives - tp,
            tn=sweep.negatives - fp,
            flag_rate_with_unscored=(tp + fp + unscored) / (sweep.n + unscored),
            f1=2 * tp / (tp + fp + sweep.positives) if sweep.positives else None,
            auroc=sweep.auroc,
            average_precision=sweep.average_precision,
        )
