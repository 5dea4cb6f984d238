"""Lists the cases that a threshold gets wrong."""

from typing import TYPE_CHECKING

import numpy as np

from cutline.rules.presets.single import SingleRule
from cutline.schema.arrays import Bools
from cutline.stats.masks import as_array

if TYPE_CHECKING:
    import pandas as pd


def mistaken(kind: SingleRule, threshold: float | None, mistake: str) -> Bools:
    (acted, truth), scores = kind.mistakes[mistake], kind.first
    acts = as_array(kind.route({kind.main: threshold}).acted(), kind.n)
    found: Bools = scores.usable & (acts == acted) & (scores.truth == truth)
    return found


def mistakes(kind: SingleRule, threshold: float | None, mistake: str, *, most: int | None = None) -> "pd.DataFrame":
    """The cases with their text, those furthest from the threshold first."""
    (acted, _), scores = kind.mistakes[mistake], kind.first
    rows = np.flatnonzero(mistaken(kind, threshold, mistake))
    rows = rows[np.argsort(scores.values[rows] * (-1 if acted else 1), kind="stable")][:most]
    frame = kind.cases.cases(rows)
    frame.insert(3, kind.scale.name, scores.sign * scores.values[rows] + 0.0)
    if kind.cases.type != "noul" or not kind.scale.on_score:
        frame.insert(3, "answer", scores.answers.prediction[rows].texts())
    return frame
