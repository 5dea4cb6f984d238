"""Tabulates a rule at every threshold, for sliders and charts."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from cutline.rules.kinds.single import SingleRule
from cutline.schema.arrays import Floats, Ints
from cutline.stats.sweep import Sweep
from cutline.stats.wilson import Rates

HISTOGRAM_BINS = 20


@dataclass(frozen=True, eq=False)
class Curves:
    """Exact figures at up to about 2,000 real stops. `thresholds` is NaN at the stop that flags nothing."""

    stops: Ints
    thresholds: Floats
    rates: dict[str, Rates]


@dataclass(frozen=True, eq=False)
class Histogram:
    """Counts in bins closed on the left, the last on both sides. For an accept rule, right and wrong answers."""

    edges: Floats
    positives: Ints
    negatives: Ints


def curves(kind: SingleRule, *, keep: Iterable[float | None] = ()) -> Curves:
    """`keep` lists thresholds whose stops must be in the table."""
    scores, sweep = kind.first, kind.first.sweep
    usual = scores.cached("stops", sweep.thinned)
    extra = np.setdiff1d(np.array([sweep.stop(threshold) for threshold in keep], dtype=np.int64), usual)

    def make() -> Curves:
        stops = np.union1d(usual, extra)
        return Curves(stops, sweep.thresholds[stops], kind.rates(sweep.thresholds[stops]))

    return scores.cached(("curves", *extra.tolist()), make)


def histogram(sweep: Sweep) -> Histogram:
    edges = np.arange(HISTOGRAM_BINS + 1) / HISTOGRAM_BINS
    stops = [*sweep.stops(edges[:-1]), 0]
    return Histogram(edges, -np.diff(sweep.tp[stops]), -np.diff(sweep.fp[stops]))
