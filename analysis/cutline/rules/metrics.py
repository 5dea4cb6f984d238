"""The one table of metrics: what each counts, out of what, which way is better, and its words.

Every rule splits the cases two ways. It *acts* on a case (flags, accepts, sends on, keeps or runs it) or not, and the
case is *true* (positive, or rightly answered) or not. A metric is some cells of that table out of some others.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TypeAlias

import numpy as np

from cutline.rules.population import Over
from cutline.rules.route import Routed
from cutline.schema.arrays import Bools, Floats
from cutline.schema.results import Rate, percent
from cutline.stats.holdout import Counts
from cutline.stats.masks import Mask, all_of, any_of, as_array, negated
from cutline.stats.weights import Weights
from cutline.stats.wilson import Rates, ratio

Cells: TypeAlias = tuple[str, ...]
TP, FP, FN, TN = ("tp",), ("fp",), ("fn",), ("tn",)
ALL = TP + FP + FN + TN


@dataclass(frozen=True)
class FailureMasks:
    """A metric, case by case. A group's one case is drawn from `pool`; it counts if it is `among`."""

    pool: Bools
    among: Bools
    failed: Bools
    #: Cases that would be failures or not count at all, depending on an answer that is missing.
    unknown: Bools | None = None

    def within(self, rows: Mask) -> "FailureMasks":
        return replace(self, pool=self.pool & rows, among=self.among & rows, failed=self.failed & rows)


@dataclass(frozen=True)
class Metric:
    key: str  # its name in results
    label: str
    meaning: str
    counts: Cells
    among: Cells = ALL
    _: KW_ONLY
    undefined: str = "no cases"
    #: The cases that it counts; and of routed ones, which it takes to be acted on, and which to be true.
    over: Over = Over.ANSWERED
    acted: Callable[[Routed], Mask] = field(default_factory=lambda: Routed.acted)
    truth: Callable[[Routed], Mask] = field(default_factory=lambda: Routed.truth)
    #: Where an outcome is assumed and not recorded: the chance that each case counts.
    chance: Callable[[Routed], Floats] | None = None
    #: The field of `Goal` that limits it: `max_` where lower is better, `min_` where higher is.
    limit: str = ""
    #: In a sentence, as "the miss rate"; and after "at most 5%", as "misses".
    quantity: str = ""
    noun: str = ""
    #: What its held-out figures' names start with.
    prefix: str = ""
    #: What stands beside its limit on a page, and the limit offered until the user states one.
    prompt: str = ""
    usual: float = 0.05

    @property
    def higher_is_better(self) -> bool:
        return self.limit.startswith("min")

    @property
    def within_class(self) -> bool:
        """Whether it is a rate within one class, which the share of positives does not move."""
        return self.among in (TP + FN, FP + TN)

    @property
    def only_class(self) -> bool | None:
        """The truth of the cases that it is out of; None if they may have either."""
        return self.among == TP + FN if self.within_class else None

    def of(self, table: Counts) -> Floats:
        """NaN where it is undefined."""
        return ratio(*(sum(getattr(table, cell) for cell in cells) for cells in (self.counts, self.among)))

    def cells(self, acted: Mask, truth: Mask) -> tuple[Mask, Mask]:
        """The cases that count, and those that they are out of."""
        return _in_cells(self.counts, acted, truth), _in_cells(self.among, acted, truth)

    def masks(self, routed: Routed) -> tuple[Mask, Mask]:
        needs_truth = any(
            ("tp" in cells, "fn" in cells) != ("fp" in cells, "tn" in cells) for cells in (self.counts, self.among)
        )
        return self.cells(self.acted(routed), self.truth(routed) if needs_truth else True)

    def at(self, rates: Rates, row: int = 0) -> Rate:
        return rates.at(row, reason=self.undefined)

    def failures(self, acted: Mask, truth: Bools) -> FailureMasks:
        hits, among = (as_array(mask, len(truth)) for mask in self.cells(acted, truth))
        pool = among if self.within_class else np.ones(len(truth), dtype=bool)
        return FailureMasks(pool, among, among & ~hits if self.higher_is_better else hits)


def f1(table: Counts) -> Floats:
    return ratio(2 * table.tp, 2 * table.tp + table.fp + table.fn)


def counted(rate: Rate, weights: Weights) -> str:
    """Such as "3 of the 60"; or "5.0% of those", where a count would leave out the weights."""
    return f"{rate.count:,} of the {rate.total:,}" if rate.total and not weights else f"{percent(rate.value)} of those"


def taking(*actions: str) -> Callable[[Routed], Mask]:
    """For a metric that is about only some of the first stage's actions."""
    return lambda routed: routed.took(*actions)


def _in_cells(cells: Cells, acted: Mask, truth: Mask) -> Mask:
    def side(if_true: str, if_false: str) -> Mask:
        true, false = if_true in cells, if_false in cells
        return true if true == false else truth if true else negated(truth)

    if ("tp" in cells, "fp" in cells) == ("fn" in cells, "tn" in cells):
        return side("tp", "fp")
    return any_of(all_of(acted, side("tp", "fp")), all_of(negated(acted), side("fn", "tn")))


MISS_RATE = Metric(
    "miss_rate",
    "Miss rate",
    "The share of positives that are not flagged.",
    FN,
    TP + FN,
    undefined="there are no positives",
    limit="max_miss",
    quantity="the miss rate",
    noun="misses",
    prefix="miss",
    prompt="Miss at most",
)
FALSE_ALARM_RATE = Metric(
    "false_alarm_rate",
    "False alarms",
    "The share of negatives that are flagged.",
    FP,
    FP + TN,
    undefined="there are no negatives",
    limit="max_false_alarm",
    quantity="the false-alarm rate",
    noun="false alarms",
    prefix="false_alarm",
    prompt="False alarms",
)
ERROR_RATE = Metric(
    "error_rate",
    "Error rate",
    "The share of accepted answers that are wrong.",
    FP,
    TP + FP,
    undefined="nothing is accepted",
    limit="max_error",
    quantity="the error rate",
    noun="errors",
    prefix="error",
    prompt="Error at most",
    usual=0.1,
)
PRECISION = Metric(
    "precision",
    "Precision",
    "The share of flagged cases that are positive.",
    TP,
    TP + FP,
    undefined="nothing is flagged",
    limit="min_precision",
    quantity="the precision",
    noun="precision",
    prefix="precision",
    prompt="Precision",
    usual=0.8,
)
RECALL = Metric(
    "recall",
    "Recall",
    "The share of positives that are flagged.",
    TP,
    TP + FN,
    undefined="there are no positives",
    limit="min_recall",
    quantity="the recall",
    noun="recall",
    prompt="Recall",
    usual=0.8,
)
#: The true cases are the reviewer's catches.
DROPPED = replace(
    MISS_RATE,
    key="dropped",
    label="Catches dropped",
    meaning="The share of the reviewer's catches that the screen lets pass unreviewed.",
    undefined="the reviewer catches nothing",
    limit="max_dropped",
    quantity="the share of the reviewer's catches dropped",
    noun="of catches dropped",
    prompt="Drop at most",
)
#: Each task is a false case, acted on when one of its wrong steps is automatic.
TASK_ERROR_RATE = replace(
    FALSE_ALARM_RATE,
    key="task_error_rate",
    label="Tasks gone wrong",
    meaning="The share of tasks with a wrong automatic step.",
    undefined="no task is fully labelled",
    limit="max_task_error",
    quantity="the share of tasks with any wrong automatic step",
    noun="of tasks with a wrong automatic step",
    prompt="Tasks wrong",
    usual=0.1,
)
#: Only a labelling queue certifies these three.
MISSES_PER_REQUEST = Metric(
    "misses_per_request",
    "Misses per request",
    "The share of all requests that are positive and not flagged.",
    FN,
    limit="max_misses_per_request",
    quantity="the share of all requests that are missed positives",
    noun="of requests missed",
    prompt="Missed requests",
    usual=0.01,
)
SCOPED_MISS_RATE = replace(
    MISS_RATE,
    key="scoped_miss_rate",
    meaning="The share not flagged, of the positives that score above a floor.",
    limit="max_scoped_miss",
    quantity="the miss rate within the scope",
    noun="misses within the scope",
)
#: The false cases are those that only the last model answers rightly.
CASCADE_LOSS = Metric(
    "loss",
    "Accuracy lost",
    "The share of all requests that the first model keeps and only the last would answer rightly.",
    FP,
    limit="max_loss",
    quantity="the accuracy lost to the first model",
    noun="of accuracy lost",
    prompt="Lose at most",
    usual=0.02,
)
LOCAL_ERROR = replace(
    ERROR_RATE,
    key="local_error",
    label="Local error",
    meaning="The share of the first model's kept answers that are wrong.",
    undefined="nothing is kept local",
)
STEP_ERROR = replace(
    ERROR_RATE, meaning="The share of automatic steps that are wrong.", undefined="no step is automatic"
)

FLAG_RATE = Metric(
    "flag_rate",
    "Flagged",
    "The share of all requests that are flagged, failed ones included.",
    TP + FP,
    over=Over.TRAFFIC,
    prefix="flag",
)
COVERAGE = Metric(
    "coverage",
    "Coverage",
    "The share of all requests whose answer is sure enough to be accepted.",
    TP + FP,
    over=Over.TRAFFIC,
)
REVIEW_RATE = Metric(
    "review_rate",
    "Sent to review",
    "The share of all requests that the reviewer sees.",
    TP + FP,
    over=Over.TRAFFIC,
    acted=taking("review"),
)
CALL_RATE = Metric("call_rate", "Calls kept", "The share of requests that get the call.", TP + FP, over=Over.TRAFFIC)
LOCAL_SHARE = Metric(
    "local_share", "Kept local", "The share of cases that the first model answers.", TP + FP, over=Over.TRAFFIC
)
AUTOMATIC_SHARE = Metric("automatic_share", "Automatic", "The share of steps that pass the gate.", TP + FP)
ACCURACY = Metric("accuracy", "Accuracy", "The share of cases that are rightly flagged or passed.", TP + TN)
ANSWER_ACCURACY = Metric("accuracy", "Accuracy", "The share of answers that are right.", TP + FN)

#: By the field of `Goal` that limits each.
LIMITED = {
    metric.limit: metric
    for metric in (MISS_RATE, FALSE_ALARM_RATE, ERROR_RATE, PRECISION, RECALL, DROPPED, TASK_ERROR_RATE)
} | {metric.limit: metric for metric in (MISSES_PER_REQUEST, SCOPED_MISS_RATE, CASCADE_LOSS)}


#: What one threshold on a score, and one on a confidence, can be judged by.
OF_SCORE = (PRECISION, RECALL, MISS_RATE, FALSE_ALARM_RATE, FLAG_RATE, ACCURACY)
OF_CONFIDENCE = (COVERAGE, ERROR_RATE, ANSWER_ACCURACY)
