"""What one model's thresholds mean beyond its own errors: their reliability, and their use in a review or a cascade."""

import numpy as np

from cutline.rules.presets.cascade import CascadeRule
from cutline.rules.presets.review import ReviewRule
from cutline.rules.presets.single import SingleRule
from cutline.rules.presets.table_rule import Curve
from cutline.rules.run.default_models import cheap_and_expensive
from cutline.rules.scale import Scale
from cutline.schema.arrays import Floats, Ints
from cutline.schema.errors import SelectionError
from cutline.stats.signals import yes_no_confidence
from cutline.stats.sweep import Sweep
from cutline.stats.wilson import ratio
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace

_FEWEST_A_SIDE = 15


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
    return share, flagged[last] - flagged[first]


def usual_second(workspace: Workspace, sample: Sample, scale: Scale) -> str | None:
    """The reviewer for a score, or the fallback for a confidence."""
    return cheap_and_expensive(workspace, sample, scale)[1]


def require_second_model(kind: SingleRule, chosen: str | None) -> str:
    """The model that stands behind this one. Raises, in a few words, where there is none."""
    if chosen is None:
        raise SelectionError("It needs a second model's answers to these cases.")
    if chosen == kind.model:
        raise SelectionError(f"{chosen} is the second model here. Drag another, or change it below.")
    if kind.scale not in (Scale("score"), Scale("confidence")):
        raise SelectionError("It uses plain scores, not a saved calibrator or signal.")
    return chosen


def as_screen(workspace: Workspace, kind: SingleRule, reviewer: str | None, thresholds: Floats) -> Curve:
    """The flagged cases go to a reviewer, whose verdict stands."""
    if not kind.scale.on_score:
        raise SelectionError("A review needs a threshold on a positive class.")
    system = ReviewRule(workspace, kind.cases, kind.model, require_second_model(kind, reviewer))
    return system.curve(system.main, thresholds, system.complete({}), timed=False)


def as_first(workspace: Workspace, kind: SingleRule, fallback: str | None, thresholds: Floats) -> Curve:
    """The model's answer stands from the matching confidence, and the fallback answers the rest."""
    system = CascadeRule(workspace, kind.cases, [kind.model, require_second_model(kind, fallback)])
    return system.curve(system.main, confidence_at(kind, thresholds), {system.main: None}, timed=False)


def confidence_at(kind: SingleRule, thresholds: Floats) -> Floats:
    """How sure a yes/no answer with this score is. A score of 0.2 is as sure as one of 0.8."""
    return yes_no_confidence(thresholds) if kind.scale.on_score else thresholds
