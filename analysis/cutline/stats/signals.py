"""Signals and calibrators over arrays. `cutline.policy.signals` must agree with them, answer by answer."""

from dataclasses import dataclass

import numpy as np

from cutline.policy.calibrator import Calibrator
from cutline.policy.signals import DECIMALS, GRID, NEARLY_WHOLE, WHOLE
from cutline.schema.arrays import Bools, Floats, Ints
from cutline.schema.coded import Coded


def complement(p: Floats) -> Floats:
    """1 - p, taken in decimal where p has at most 15 decimals, so that 1 - 0.07 is 0.93."""
    digits = np.rint(p * DECIMALS)
    return np.where(digits / DECIMALS == p, (DECIMALS - digits) / DECIMALS, 1 - p)


def yes_no_confidence(p: Floats) -> Floats:
    return np.maximum(p, complement(p))


def snap(values: Floats) -> Floats:
    return np.rint(values * GRID) / GRID


def logit(p: Floats, floor: float) -> Floats:
    clipped = np.clip(p, floor, 1 - floor)
    return np.log(clipped / (1 - clipped))


def calibrate(values: Floats, calibrator: Calibrator) -> Floats:
    """Apply a Platt or isotonic calibrator. A temperature applies to `Distributions`."""
    if calibrator.method == "isotonic":
        return snap(np.where(np.isnan(values), np.nan, np.interp(values, calibrator.x, calibrator.y)))
    z = calibrator.slope * (values if calibrator.raw else logit(values, calibrator.floor)) + calibrator.intercept
    return snap((1 + np.tanh(z / 2)) / 2)


@dataclass(frozen=True)
class Distributions:
    """The listed probabilities of `n` cases, end to end: entry i gives `p[i]` to `option[i]` in case `row[i]`.

    Each method returns one value per case, NaN where the stored probabilities do not allow it.
    """

    row: Ints
    option: Coded
    p: Floats
    n: int

    def sum(self, values: Floats | Bools) -> Floats:
        return np.bincount(self.row, weights=values, minlength=self.n).astype(float)

    def complete(self) -> Bools:
        """Whether a case lists all of its probability, give or take rounding."""
        return self.sum(self.p) >= NEARLY_WHOLE

    def top(self) -> Floats:
        return self._largest(self.p)

    def of(self, chosen: Bools) -> Floats:
        """The probability of the one entry per case that is `chosen`; 0 if none is and nothing is left over."""
        known = (self.sum(chosen) > 0) | (self.sum(self.p) >= WHOLE)
        return np.where(known, self.sum(np.where(chosen, self.p, 0.0)), np.nan)

    def margin(self) -> Floats:
        """The top probability less the second."""
        top = self.top()
        leading = self.p == top[self.row]
        second = np.where(self.sum(leading) > 1, top, self._largest(np.where(leading, np.nan, self.p)))
        return snap(top - np.where(np.isnan(second) & (top >= WHOLE), 0.0, second))

    def entropy(self) -> Floats:
        """exp(-entropy): 1 when certain and 1/K when K options are level, so that higher is surer."""
        share = self.p / np.maximum(self.sum(self.p), 1e-300)[self.row]
        surprise = self.sum(share * np.log(np.where(share > 0, share, 1.0)))
        return np.where(self.complete(), snap(np.exp(surprise)), np.nan)

    def tempered(self, temperature: float, floor: float) -> "Distributions":
        """softmax(log p / temperature). Cases that list only their top few options drop out."""
        log_p = np.log(np.maximum(self.p, floor))
        weight = np.exp((log_p - self._largest(log_p)[self.row]) / temperature)
        kept = self.complete()[self.row]
        return Distributions(self.row[kept], self.option[kept], snap(weight / self.sum(weight)[self.row])[kept], self.n)

    def _largest(self, values: Floats) -> Floats:
        largest = np.full(self.n, np.nan)
        starts = np.flatnonzero(np.diff(self.row, prepend=-1))
        if len(starts):
            largest[self.row[starts]] = np.fmax.reduceat(values, starts)
        return largest
