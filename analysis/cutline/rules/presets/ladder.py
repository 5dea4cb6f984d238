"""Puts several detectors, in several slices, on one scale of risk, so that one handle moves all their thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from cutline.rules.population import Population
from cutline.schema.arrays import Bools, Floats, Ints
from cutline.stats.risk_curves import risk_curves
from cutline.stats.signals import logit

#: A probability this near 0 or 1 is as sure as any, to a curve.
SUREST = 1e-6
#: The curves are fitted on at most so many cases.
MOST_FITTED = 50_000


@dataclass(frozen=True, eq=False)
class Ladder:
    """`rungs` are rising risks, the first 0. `cells` has a level by detector, slice and rung; infinity is never.

    The last slice is the pooled one. Levels are short decimals that rise with the rungs, and a case's risk is defined
    by those that it reaches, so the thresholds decide exactly as the handle does.
    """

    rungs: Floats
    cells: Floats

    @classmethod
    def fit(cls, cases: Population, rows: Bools, slices: Ints, count: int, raw: Sequence[bool]) -> "Ladder":
        """On some labelled `rows`. `slices` numbers each case's, from 0 to below `count`; -1 is any other."""
        chosen = np.flatnonzero(rows)
        chosen = chosen[:: -(-len(chosen) // MOST_FITTED)]
        weights, curves = cases.weights.of(cases.n)[chosen], []
        for place, own_units in enumerate(raw):
            values = cases.values(place)[chosen]
            scale = _Raw(values, float(np.nanmin(cases.whole.values(place)))) if own_units else _Probability()
            offsets, slopes = risk_curves(
                x := scale.feature(values), cases.positive_for(place)[chosen], slices[chosen], count, weights
            )
            curves.append(
                (scale, offsets[:, None], slopes[:, None], offsets[slices[chosen]] + slopes[slices[chosen]] * x)
            )
        places = np.append(np.linspace(0, 1, 120), 1 - np.geomspace(1e-4, 0.2, 80))
        seen = np.quantile(np.max([odds for *_, odds in curves], axis=0), places)
        rungs = np.unique(_short(scipy.special.expit(np.clip(np.append(seen, np.linspace(-9, 9, 181)), -12, 12))))
        cells = np.array([scale.levels((logit(rungs, 0) - offsets) / slopes) for scale, offsets, slopes, _ in curves])
        lowest = np.minimum(np.array([scale.lowest for scale, *_ in curves])[:, None, None], cells[:, :, :1])
        return cls(np.append(0, rungs), np.maximum.accumulate(np.concatenate([lowest, cells], axis=2), axis=2))

    def heights(self, cases: Population, slices: Ints) -> Floats:
        """By detector and case, the number of rungs that it reaches; NaN where it has no score."""
        found = np.empty((len(self.cells), cases.n))
        for own in np.unique(slices):
            rows = slices == own
            for place, levels in enumerate(self.cells[:, own]):
                values = cases.values(place)[rows]
                found[place, rows] = np.where(np.isnan(values), np.nan, np.searchsorted(levels, values, "right"))
        return found

    def rung(self, risk: float | None) -> int:
        """The place of the first rung at or above a risk; for None, the place past the last."""
        return len(self.rungs) if risk is None else int(np.searchsorted(self.rungs, risk))

    def risk(self, rung: int) -> float | None:
        return float(self.rungs[rung]) if rung < len(self.rungs) else None


class _Probability:
    lowest = 0.0

    def feature(self, values: Floats) -> Floats:
        return logit(values, SUREST)

    def levels(self, x: Floats) -> Floats:
        edge = np.log(1 / SUREST - 1)
        return np.where(
            x > edge, np.inf, np.where(x <= -edge, 0.0, _short(scipy.special.expit(np.clip(x, -edge, edge))))
        )


class _Raw:
    def __init__(self, values: Floats, lowest: float) -> None:
        self.mean, self.spread, self.lowest = values.mean(), values.std() or 1.0, lowest

    def feature(self, values: Floats) -> Floats:
        return np.asarray((values - self.mean) / self.spread)

    def levels(self, x: Floats) -> Floats:
        return np.asarray(np.round(self.mean + self.spread * x, 2 - int(np.floor(np.log10(self.spread)))))


def _short(chances: Floats) -> Floats:
    """To three digits of the distance from the nearer of 0 and 1."""
    scale = 10.0 ** (2 - np.floor(np.log10(np.minimum(chances, 1 - chances))))
    return np.asarray(np.rint(chances * scale) / scale)
