"""Estimates at every threshold from a survey's labels."""

from dataclasses import dataclass

import numpy as np

from cutline.labelling.queue import Queue
from cutline.rules.measure import tabulate
from cutline.rules.metrics import (
    COVERAGE,
    ERROR_RATE,
    FALSE_ALARM_RATE,
    FLAG_RATE,
    MISS_RATE,
    PRECISION,
    RECALL,
)
from cutline.schema.arrays import Bools, Floats, Ints
from cutline.schema.results import Rate
from cutline.stats.sweep import Sweep
from cutline.stats.walk import GOOD, SKIPPED, UNASKED
from cutline.stats.weights import StratumWeights
from cutline.stats.wilson import Rates, wilson


@dataclass(frozen=True, eq=False)
class Estimates:
    thresholds: Floats
    #: By the key of each metric. The share flagged or accepted is exact.
    rates: dict[str, Rates]
    #: The share of the traffic that is positive, or rightly answered.
    positive_rate: Rate


def estimates(queue: Queue, states: Ints) -> Estimates | None:
    """None until every stratum has a label. The limits allow for any answer to the skipped cases."""
    plan, stratum = queue.plan, np.searchsorted(queue.plan.cuts or [], queue.values, "right")
    sizes, thresholds, asked = plan.sizes or [], np.array(plan.rungs), np.zeros(len(states), dtype=bool)
    for number in range(len(sizes)):  # up to the first gap: labels beyond it may have been picked
        members = np.flatnonzero(stratum == number)
        asked[members] = np.logical_and.accumulate(states[members] != UNASKED)
    answered, skipped = asked & (states != SKIPPED), states == SKIPPED
    if not np.bincount(stratum[answered], minlength=len(sizes)).all():
        return None
    metrics = (PRECISION, RECALL, MISS_RATE, FALSE_ALARM_RATE) if plan.signal == "score" else (ERROR_RATE,)

    def table(rows: Bools, truth: Bools) -> dict[str, Rates]:
        sweep = Sweep(queue.values[rows], truth[rows], None, StratumWeights.drawn_from(stratum[rows], sizes))
        stops = sweep.stops(thresholds)
        return tabulate(metrics, sweep, stops) | {"positive_rate": sweep.rates(stops, hits=(sweep.outcome,) * 2)}

    rates = table(answered, states == GOOD)
    if (asked & skipped).any():
        # A skip hurts most as a positive below the threshold and a negative above it, and helps most the other way.
        cuts = np.unique(np.concatenate(([-np.inf, np.inf], queue.values[asked & skipped])))
        cuts = cuts[np.unique(np.linspace(0, len(cuts) - 1, 12).astype(np.int64))]
        extremes = [
            table(asked, (states == GOOD) | (skipped & ((queue.values >= cut) == above)))
            for cut in cuts
            for above in (True, False)
        ]
        rates = {key: _widened(found, [extreme[key] for extreme in extremes]) for key, found in rates.items()}
    requests, acted = plan.requests or plan.pool, FLAG_RATE if plan.signal == "score" else COVERAGE
    exact = wilson(np.rint(np.array(plan.request_shares) * requests), requests)
    positive_rate = rates.pop("positive_rate").at(0)
    return Estimates(np.array(plan.thresholds), rates | {acted.key: exact}, positive_rate)


def _widened(rates: Rates, extremes: list[Rates]) -> Rates:
    low = np.fmin.reduce([rates.low, *(extreme.low for extreme in extremes)])
    high = np.fmax.reduce([rates.high, *(extreme.high for extreme in extremes)])
    return Rates(rates.count, rates.total, rates.value, low, high)
