"""Certifies that a cascade loses at most a margin of accuracy, by betting against a larger loss.

A case's loss is 1 if only the single model is right, -1 if only the cascade is, and otherwise 0. If its mean is the
margin or more, the product of 1 + b(margin - loss) has a mean of at most 1 for every stake b, and so has their
average. By Markov's inequality that reaches 1 / risk with a chance of at most `risk`.
"""

import math

import numpy as np

from cutline.schema.arrays import Bools, Floats

STAKES = 2.0 ** -np.arange(0.5, 6, 0.5)


def within_margin(cascade: Bools, single: Bools, margin: float, risk: float) -> bool:
    """`cascade` and `single` say which of some independent cases each gets right."""
    losses, wins = np.count_nonzero(single & ~cascade), np.count_nonzero(cascade & ~single)
    counts = {1: losses, -1: wins, 0: len(single) - losses - wins}
    wealth = sum(count * np.log1p(STAKES * (margin - loss)) for loss, count in counts.items())
    return bool(np.logaddexp.reduce(wealth) - math.log(len(STAKES)) >= -math.log(risk))


def evidence_against(losses: Floats, margin: float) -> float:
    """The same bet the other way round. While the margin holds, it ever reaches x with a chance of at most 1 / x."""
    values, counts = np.unique(losses, return_counts=True)
    wealth = counts @ np.log1p(np.outer(values - margin, STAKES / (1 + margin)))
    return math.exp(min(np.logaddexp.reduce(wealth) - math.log(len(STAKES)), math.log(1e300)))
