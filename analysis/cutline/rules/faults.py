"""Scores on which no rule should ship, whatever its threshold."""

import math

import numpy as np

from cutline.importers.checks.scores import SENTINELS
from cutline.rules.scale import Scored, ranking_notices
from cutline.schema.options import Option
from cutline.schema.results import Notice
from cutline.stats.sweep import Sweep


def score_faults(scores: Scored) -> tuple[Notice, ...]:
    if not scores.scale.on_score:
        return ()
    ranking = ranking_notices(scores.model, scores.sweep, raw=scores.answers.raw) if _inverted(scores.sweep) else ()
    return (*_sentinel(scores), *(notice for notice in ranking if notice.code == "backwards"))


def _inverted(sweep: Sweep) -> bool:
    """Two standard errors under chance, or far under it. Mere noise is no fault: a certificate allows for that."""
    if sweep.auroc is None:
        return False
    error = math.sqrt((sweep.n + 1) / (12 * sweep.positives * sweep.negatives))
    return sweep.auroc <= max(0.5 - 2 * error, 0.25)


def _sentinel(scores: Scored) -> tuple[Notice, ...]:
    """A lone negative number beside scores that have none. Whole grades that run on from -1 to 0 are a scale."""
    if not scores.answers.raw:
        return ()
    values = scores.answers.sign * scores.answers.score[scores.answers.usable]
    if (lowest := values.min(initial=0)) not in SENTINELS:
        return ()
    others = values[values != lowest]
    if not len(others) or others.min() < 0 or not np.ptp(others):
        return ()
    if lowest == -1 and others.min() == 0 and not (others % 1).any():
        return ()
    message = (
        f"{len(values) - len(others):,} scores of {scores.model} are {lowest:g} and no other is below 0, so that seems "
        f"to mean no score. Import them again with {Option('missing_score', f'{lowest:g}')}."
    )
    return (Notice("sentinel", message),)
