"""A broken rule beside its fix, on the recent traffic."""

from dataclasses import dataclass, field, replace

import numpy as np

from cutline.labelling.queue import Queue
from cutline.policy import Rule
from cutline.rules.choice import Choice
from cutline.rules.measure import Units, share_of
from cutline.rules.metrics import PRECISION, Metric
from cutline.rules.presets.table_rule import TableRule
from cutline.rules.route import Thresholds
from cutline.schema.arrays import Bools, Ints
from cutline.schema.results import Rate, percent
from cutline.stats.masks import as_array
from cutline.stats.walk import BAD, GOOD, Counting


@dataclass(frozen=True, kw_only=True)
class Side:
    #: None where it has several.
    threshold: float | None
    #: What it flags, accepts or keeps of the recent traffic.
    share: float
    per_day: float | None
    #: The target's rate, and on a score the precision, from the queue's labels. They describe, and certify nothing.
    rate: Rate
    precision: Rate | None
    #: By label: what else the rule's kind is judged by.
    figures: dict[str, Rate] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Fix:
    summary: str
    rule: str
    metric: str
    before: Side
    after: Side | None = None
    #: On a score: the new rule's recall over the old one's, and a cautious range for that.
    recall_ratio: float | None = None
    recall_ratio_range: tuple[float, float] | None = None


def fix_of(queue: Queue, states: Ints, passed: int) -> Fix:
    """`passed` is the number of rungs that the queue has certified."""
    plan, old = queue.plan, queue.plan.fix
    assert old is not None
    labelled, was = states >= BAD, queue.reached_by_old_rule
    truth = states == (BAD if plan.method.counting is Counting.BELOW_PER_REQUEST else GOOD)
    truth |= ~np.asarray(queue.walk.suspect)

    def rate(metric: Metric, acted: Bools) -> Rate:
        """From the cases that it is about, in the queue's order up to the first that lacks a label it needs."""
        hits, among = (as_array(mask, len(acted)) for mask in metric.cells(acted, truth))
        if_true, if_false = (metric.failures(acted, np.full(len(acted), label)) for label in (True, False))
        needs = ((if_true.among != if_false.among) | (if_true.failed != if_false.failed)) & queue.walk.suspect
        return share_of(Units(None), hits, among & (np.cumsum(needs & ~labelled) == 0), reason="too few labels")

    def side(at: float | None, acted: Bools, part: float) -> Side:
        return Side(
            threshold=at,
            share=part,
            per_day=old["per_day"] and part * old["per_day"],
            rate=rate(plan.limit.metric, acted),
            precision=rate(PRECISION, acted) if plan.signal == "score" else None,
        )

    before, metric = side(old["threshold"], was, old.get("request_share", old["share"])), plan.limit.metric.label
    if not passed:
        return Fix(summary="", rule=old["rule"], metric=metric, before=before)
    now = queue.values >= plan.rungs[passed - 1]
    old_share, share = old["share"], plan.shares[passed - 1]  # of the pool, which is what the labels speak for
    summary = f"The old rule {plan.method.verb} {percent(before.share)} of the same cases."
    ratios = (
        _recall_ratios(old_share, share, rate(PRECISION, was & now), rate(PRECISION, was ^ now))
        if plan.signal == "score"
        else None
    )
    if ratios and share != old_share:
        value, low, high = (abs(ratio - 1) for ratio in ratios)
        moved = "fewer" if share < old_share else "more"
        summary += (
            f" The new one catches about {value:.0%} {moved} positives ({min(low, high):.0%} to {max(low, high):.0%})."
        )
    elif plan.signal == "score" and share < old_share:
        summary += " The new one catches fewer positives; the labels cannot yet say how many."
    return Fix(
        summary=summary,
        rule=old["rule"],
        metric=metric,
        before=before,
        after=side(plan.thresholds[passed - 1], now, plan.request_shares[passed - 1]),
        recall_ratio=ratios and ratios[0],
        recall_ratio_range=ratios and (min(ratios[1:]), max(ratios[1:])),
    )


def retuned_fix(old: Rule, choice: Choice, failed_share: float) -> Fix:
    """Both rules on the sample that the new one was tuned on, which flatters that one a little."""
    kind = choice.kind
    assert isinstance(kind, TableRule) and choice.goal
    chief = next(metric for metric in kind.limited if metric.limit in choice.goal.rates or metric is kind.limited[-1])

    def side(thresholds: Thresholds) -> Side:
        metrics = dict.fromkeys((chief, *kind.metrics, kind.traffic))
        columns = kind.measure(metrics, thresholds, moving=None)
        figures = {metric.label: metric.at(columns[metric.key]) for metric in metrics}
        if failed_share:
            stage = kind.table().stages[0]
            cautious = stage.on_unscored != stage.otherwise
            figures[kind.traffic.label] = _with_failed(figures[kind.traffic.label], failed_share, acted=cautious)
        acted, daily = figures[kind.traffic.label].value or 0.0, kind.traffic_curve().per_day
        return Side(
            threshold=thresholds[kind.main] if len(thresholds) == 1 else None,
            share=acted,
            per_day=daily and acted * daily,
            rate=figures[chief.label],
            precision=figures.get(PRECISION.label),
            figures=figures,
        )

    before, after = side(old.thresholds), side(choice.thresholds)
    moves = [
        f"{label.lower()} {percent(was.value)} to {percent(now.value)}"
        for (label, was), now in zip(before.figures.items(), after.figures.values(), strict=True)
        if was.value != now.value
    ]
    summary = f"From the old rule to the new: {', '.join(moves)}." if moves else "It decides as the old rule does."
    return Fix(summary=summary, rule=old.name, metric=chief.label, before=before, after=after)


def _with_failed(rate: Rate, failed_share: float, *, acted: bool) -> Rate:
    """From a share of the answered requests to one of them all."""
    value, low, high = (
        None if share is None else (1 - failed_share) * share + failed_share * acted
        for share in (rate.value, rate.low, rate.high)
    )
    return replace(rate, value=value, low=low, high=high)


def _recall_ratios(before: float, after: float, shared: Rate, apart: Rate) -> tuple[float, float, float] | None:
    """A rule catches its share of the traffic times its precision, so no missed positive need be found.

    `shared` is the precision among the cases that both rules flag, and `apart` among those that only one does.
    """
    if before == after:
        return 1.0, 1.0, 1.0
    ratios = []
    for both, one in ((shared.value, apart.value), (shared.low, apart.high), (shared.high, apart.low)):
        if not both or one is None or not min(before, after):
            return None
        wider = 1 + abs(after - before) * one / (min(before, after) * both)
        ratios.append(wider if after > before else 1 / wider)
    return ratios[0], ratios[1], ratios[2]
