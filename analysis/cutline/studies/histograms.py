"""Histograms of a model's scores."""

from dataclasses import dataclass

import numpy as np

from cutline.schema.arrays import Floats, Ints
from cutline.stats.sweep import Sweep
from cutline.stats.traffic import TrafficCurve

HISTOGRAM_BINS = 20


@dataclass(frozen=True, eq=False)
class Histogram:
    """Counts in bins closed on the left, the last on both sides. For an accept rule, right and wrong answers."""

    edges: Floats
    positives: Ints
    negatives: Ints


def bin_edges(values: Floats, bins: int, *, raw: bool) -> Floats:
    """Rising edges of even bins: from 0 to 1, or over raw scores, where a few whole grades get a bin each."""
    if not raw:
        return np.arange(bins + 1) / bins
    low, high = float(values.min()), float(values.max())
    if low == high or (high - low < bins and not (values % 1).any()):
        return np.arange(high - low + 2) + low - 0.5
    return np.linspace(low, high, bins + 1)


def histogram(sweep: Sweep, *, raw: bool = False) -> Histogram:
    """The edges are in the thresholds' units, so they fall where lower is positive."""
    edges = sweep.sign * bin_edges(sweep.levels[1:], HISTOGRAM_BINS, raw=raw)
    stops = [*sweep.stops(edges[:-1]), 0]
    return Histogram(
        edges,
        *(
            _in_bins(column[stops], total)
            for column, total in ((sweep.weighted.tp, sweep.positives), (sweep.weighted.fp, sweep.negatives))
        ),
    )


def _in_bins(from_edge: Ints, total: int) -> Ints:
    """Weighted counts are scaled to the number of labels."""
    return np.rint(-np.diff(from_edge) * (total / max(int(from_edge[0]), 1))).astype(np.int64)


def traffic_histogram(traffic: TrafficCurve, *, raw: bool = False) -> tuple[Floats, Ints]:
    """The edges of even bins over all the scores, and the cases in each."""
    edges = traffic.sign * bin_edges(traffic.rising, 2 * HISTOGRAM_BINS, raw=raw)
    return edges, -np.diff(np.append(traffic.reaching(edges[:-1]), 0))
