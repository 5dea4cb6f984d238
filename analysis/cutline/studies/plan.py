"""Estimates the traffic, or money, that more labels would save under a certified miss budget."""

import math
from dataclasses import dataclass, replace

from cutline.rules.cost import spend
from cutline.rules.measure import Units, mean_of
from cutline.rules.presets.flag import FlagRule
from cutline.rules.scale import Scale, Scored, scored
from cutline.schema.display import Plotted
from cutline.schema.errors import InputError, SelectionError
from cutline.schema.options import Option
from cutline.schema.results import Notice, percent
from cutline.schema.selection import Selection
from cutline.schema.wording import share
from cutline.stats.planning import LabelCurve, label_curve
from cutline.store.workspace import Workspace

#: The suggestion is the fewest labels that buy this much of what the whole curve does.
WORTHWHILE = 2 / 3
#: A smaller fall in the flagged share is not worth labelling for.
NOTICEABLE = 0.005


@dataclass(frozen=True, kw_only=True)
class PlanPoint:
    positives: int
    more_positives: int
    #: The cases to label in order to find them, at today's share of positives.
    more_cases: int
    threshold: float | None
    flag_rate: float
    #: Eight in ten fresh samples of this size would flag between these shares.
    flag_rate_low: float
    flag_rate_high: float
    #: Today's flagged share less this one; and that in dollars per million cases, if a flagged case has a price.
    traffic_saved: float
    saved_per_million: float | None


@dataclass(frozen=True, kw_only=True)
class Plan(Plotted):
    summary: str
    model: str
    max_miss: float
    confidence: float
    estimate: bool = True
    #: Today's labelled positives; with `grouped`, the groups that have one.
    positives: int
    grouped: bool
    certified_now: bool
    #: Shares flagged, unscored cases included: today (everything, if nothing is certified), and with endless labels.
    flag_rate: float
    limit_flag_rate: float
    call_cost: float | None
    #: None when more labels would save next to nothing.
    suggested: PlanPoint | None
    points: tuple[PlanPoint, ...]
    warnings: tuple[Notice, ...]


def plan(
    workspace: Workspace,
    selection: Selection,
    *,
    max_miss: float = 0.05,
    confidence: float = 0.95,
    model: str | None = None,
    scale: Scale | None = None,
    reviewer: str | None = None,
    call_cost: float | None = None,
    searched: int | None = None,
    seed: int = 0,
) -> Plan:
    """Estimate the certified threshold at larger numbers of labels.

    A flagged case costs `call_cost` dollars, or the mean price of a request to `reviewer` on these cases.
    """
    if scale is not None and not scale.on_score:
        raise InputError("Labelling is planned for a miss budget, which needs the signal `score`.")
    scores = scored(workspace.sample(selection), model, scale or Scale())
    if obstacle := scores.sample.sampling.obstacle(within=True):
        raise SelectionError(f"More labels of this kind would certify nothing. {obstacle}")
    searched = searched or scores.sample.count_models()
    cost, unpriced = _call_cost(workspace, scores, reviewer, call_cost)
    curve = scores.sample.recent(
        ("plan", scores, max_miss, confidence, searched, seed),
        lambda: label_curve(scores.sweep, max_miss, confidence, searched=searched, seed=seed),
    )
    if curve is None:
        raise SelectionError("There are no positives to plan from.", remedy="Label some cases that should be caught.")
    certified_now = bool(curve.positives[0] == curve.have)
    now = _flagged(scores, curve.stops[0]) if certified_now else 1.0
    points = tuple(_point(scores, curve, index, now, cost) for index in range(len(curve.positives)))
    most = points[-1].traffic_saved
    worthwhile = (point for point in points if most >= NOTICEABLE and point.traffic_saved >= WORTHWHILE * most)
    result = Plan(
        summary="",
        model=scores.model,
        max_miss=max_miss,
        confidence=confidence,
        positives=curve.have,
        grouped=scores.sweep.groups is not None,
        certified_now=certified_now,
        flag_rate=now,
        limit_flag_rate=_flagged(scores, curve.limit),
        call_cost=cost,
        suggested=next(worthwhile, None) if certified_now else points[0],
        points=points,
        warnings=(*scores.notices(), *unpriced, *_too_few_to_see(curve.have, max_miss)),
    )
    return replace(result, summary=_summary(result))


def _call_cost(
    workspace: Workspace, scores: Scored, reviewer: str | None, typed: float | None
) -> tuple[float | None, tuple[Notice, ...]]:
    if typed is not None and reviewer is not None:
        raise InputError(
            "A flagged case has one cost.", remedy=f"Give {Option('reviewer')} or {Option('call_cost')}, not both."
        )
    if typed is not None and not 0 <= typed < math.inf:
        raise InputError(f"{typed} is not a price.", remedy="Give a number of dollars, 0 or more.")
    if reviewer is None:
        return typed, ()
    answers = scores.sample.answers(reviewer)
    paid = spend(answers, workspace.settings.price(reviewer), answers.usable)
    if not len(paid.cost) or not paid.priced:
        message = f"The cost of {reviewer} is unknown, so no money is shown. Set its price, or type a cost per call."
        return None, (Notice("unpriced", message),)
    return mean_of(Units(weights=scores.sample.weights[answers.usable]), paid.cost), paid.notices


def _flagged(scores: Scored, stop: int) -> float:
    kind = FlagRule(scores.sample, scores.model, scores.scale)
    return kind.share(kind.main, scores.sweep.threshold(stop))


def _point(scores: Scored, curve: LabelCurve, index: int, now: float, cost: float | None) -> PlanPoint:
    more, flagged = int(curve.positives[index]) - curve.have, _flagged(scores, curve.stops[index])
    return PlanPoint(
        positives=curve.have + more,
        more_positives=more,
        more_cases=-(-more * scores.sweep.n // curve.have),
        threshold=scores.sweep.threshold(curve.stops[index]),
        flag_rate=flagged,
        flag_rate_low=_flagged(scores, curve.strict_stops[index]),
        flag_rate_high=_flagged(scores, curve.loose_stops[index]),
        traffic_saved=now - flagged,
        saved_per_million=None if cost is None else (now - flagged) * cost * 1e6,
    )


def _too_few_to_see(positives: int, budget: float) -> tuple[Notice, ...]:
    if positives * budget >= 3:
        return ()
    message = f"The curve rests on the lowest few of {positives:,} positives' scores, so it may overstate the gain."
    return (Notice("rough_plan", message),)


def _summary(result: Plan) -> str:
    target, point = f"at most {share(result.max_miss)} misses", result.suggested
    if point is None:
        return (
            f"More labels would save little. Certified for {target}, {result.model} flags {percent(result.flag_rate)} "
            f"of cases, and ten times the labels would give about {percent(result.points[-1].flag_rate)}."
        )
    unit = "groups with a positive" if result.grouped else "positives"
    label = f"Label {point.more_positives:,} more {unit} (about {point.more_cases:,} cases)"
    if result.certified_now:
        gain = f"and flag about {percent(point.flag_rate)} of cases instead of {percent(result.flag_rate)}"
        sentence = f"{label} {gain}, still certified for {target}."
    else:
        sentence = f"{label} to certify {target}, flagging about {percent(point.flag_rate)} of cases."
    if saved := point.saved_per_million:
        against = "" if result.certified_now else ", next to flagging everything"
        sentence += f" That saves about ${saved:,.{0 if saved >= 100 else 2}f} per million cases{against}."
    likely = f"{percent(point.flag_rate_low)} to {percent(point.flag_rate_high)}"
    return f"{sentence} This is an estimate. Eight in ten samples of that size would flag {likely}."
