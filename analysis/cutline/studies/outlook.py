"""What one model's thresholds mean beyond its own errors: their reliability, and their use in a review or a cascade."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from cutline.rules.assumptions import assumed
from cutline.rules.cost import MILLION, or_nan
from cutline.rules.presets.cascade import CascadeRule
from cutline.rules.presets.review import ReviewRule
from cutline.rules.presets.single import SingleRule
from cutline.rules.presets.table_rule import Curve
from cutline.rules.run.default_models import cheap_and_expensive, mean_cost
from cutline.rules.run.policy_table import cost_per_million
from cutline.rules.run.single import single_rule
from cutline.rules.scale import Scale, scored
from cutline.schema.arrays import Floats, Ints
from cutline.schema.errors import CutlineError, SelectionError
from cutline.stats.points import saving
from cutline.stats.signals import yes_no_confidence
from cutline.stats.sweep import Sweep
from cutline.stats.wilson import ratio
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace

_FEWEST_A_SIDE = 15


@dataclass(frozen=True, eq=False)
class Pipeline:
    """Two stages, at each of a slider's stops. A `second` of None is a person."""

    first: str
    second: str | None
    #: The share that the second stage gets; the misses, errors or accuracy; and the saving against that stage alone.
    passed_on: Floats
    quality: Floats
    saving: Floats
    #: In a cascade: the confidence from which the first model's answer stands.
    sure: Floats | None = None


def nearby(sweep: Sweep, stops: Ints) -> tuple[Floats, Ints]:
    """The share of positives among the cases nearest in rank to each stop, and how many those are.

    They are about the square root of all cases on each side, and tied cases are never split.
    """
    side, flagged, above = max(_FEWEST_A_SIDE, np.sqrt(sweep.n)), sweep.flagged, np.maximum(stops - 1, 0)
    middle = (flagged[above] + flagged[stops]) / 2
    first = np.clip(np.searchsorted(flagged, middle - side, "right") - 1, 0, above)
    last = np.where(stops > 0, np.clip(np.searchsorted(flagged, middle + side), stops, len(sweep) - 1), 0)
    counted = sweep.weighted
    share = ratio(counted.tp[last] - counted.tp[first], counted.flagged[last] - counted.flagged[first])
    return np.full_like(share, np.nan) if sweep.weights.unfit else share, flagged[last] - flagged[first]


def usual_second(workspace: Workspace, sample: Sample, scale: Scale) -> str | None:
    """The reviewer for a score, or the fallback for a confidence."""
    return cheap_and_expensive(workspace, sample, scale)[1]


def stands_behind(workspace: Workspace, sample: Sample, model: str, second: str | None) -> bool:
    """A second model is worth putting behind one that costs less, or whose cost is unknown."""
    if second in (None, model):
        return False
    return not mean_cost(workspace, sample, model) >= mean_cost(workspace, sample, str(second))


def in_review(workspace: Workspace, kind: SingleRule, reviewer: str | None, table: Curve) -> Pipeline:
    """The flagged cases go to the reviewer, whose verdict stands. Where none suits, they go to a person."""
    at = plain_thresholds(kind, table.thresholds)
    if kind.scale.on_score and at is not None and stands_behind(workspace, kind.cases, kind.model, reviewer):
        with suppress(CutlineError):
            system = ReviewRule(workspace, kind.cases, kind.model, reviewer)
            curve = system.curve(system.main, at, system.complete({}), timed=False)
            return Pipeline(kind.model, reviewer, curve.review_rate.value, curve.miss_rate.value, curve.saving)
    return _before_a_person(workspace, kind, table, getattr(table, kind.limited[0].key).value)


def in_cascade(workspace: Workspace, kind: SingleRule, fallback: str | None, table: Curve) -> Pipeline:
    """Answers stand from the matching confidence. The dearest model is a cheap one's fallback, or has a person."""
    sample, model = kind.cases, kind.model
    if kind.raw:
        raise SelectionError("Raw scores have no confidence to escalate on.")
    if (at := plain_thresholds(kind, table.thresholds)) is None:
        raise SelectionError("A cascade escalates on the plain confidence, which orders these cases in another way.")
    sure, pair = confidence_at(kind, at), (model, fallback)
    if not stands_behind(workspace, sample, *pair):
        pair = (cheap_and_expensive(workspace, sample, Scale("confidence"))[0], model)
    if stands_behind(workspace, sample, *pair):
        with suppress(CutlineError):
            system = CascadeRule(workspace, sample, [pair[0], str(pair[1])])
            curve = system.curve(system.main, sure, {system.main: None}, timed=False)
            return Pipeline(*pair, curve.last_share.value, curve.accuracy.value, curve.saving, sure)
    alone = single_rule(sample, model, Scale("confidence"))
    curve = alone.curve(alone.main, sure)
    return replace(_before_a_person(workspace, alone, curve, 1 - curve.error_rate.value), sure=sure)


def _before_a_person(workspace: Workspace, kind: SingleRule, curve: Curve, quality: Floats) -> Pipeline:
    acted, price = getattr(curve, kind.traffic.key).value, assumed(workspace, kind.cases).reviewer_cost
    saved = saving(cost_per_million(workspace, kind, acted), MILLION * or_nan(price))
    return Pipeline(kind.model, None, acted if kind.scale.on_score else 1 - acted, quality, saved)


def plain_thresholds(kind: SingleRule, thresholds: Floats) -> Floats | None:
    """On the plain score or confidence, where a calibrator or another signal keeps the order of the cases."""
    if kind.scale == (plain := Scale("score" if kind.scale.on_score else "confidence")):
        return thresholds
    own, usual = kind.first, scored(kind.cases, kind.model, plain)
    order = np.lexsort((usual.values[rows := own.usable & usual.usable], own.values[rows]))
    values, others = own.values[rows][order], usual.values[rows][order]
    if (np.diff(others) <= 0)[np.diff(values) > 0].any():
        return None
    return np.asarray(usual.sign * np.append(others, np.nan)[np.searchsorted(values, own.sign * thresholds)])


def confidence_at(kind: SingleRule, thresholds: Floats) -> Floats:
    """How sure a yes/no answer with this score is. A score of 0.2 is as sure as one of 0.8."""
    return yes_no_confidence(thresholds) if kind.scale.on_score else thresholds
