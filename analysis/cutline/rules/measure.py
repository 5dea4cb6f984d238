"""The one place that counts cases into figures. Pages, commands and studies all get theirs here."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np

from cutline.policy.table import Table
from cutline.rules.cost import or_nan
from cutline.rules.metrics import ALL, Metric
from cutline.rules.population import Over, Population
from cutline.rules.route import Forced, Routed, Thresholds, signal_of
from cutline.schema.arrays import Bools, Floats, Ints
from cutline.schema.results import Rate
from cutline.stats.masks import Mask, as_array
from cutline.stats.points import Point, Points
from cutline.stats.rates import rate
from cutline.stats.sweep import Sweep
from cutline.stats.weights import UNWEIGHTED, Weights
from cutline.stats.wilson import Rates

#: By key, a `Rates` for each metric and an array for each amount; one entry a threshold.
Columns: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Amount:
    """A quantity of each request, such as its cost. `key` names its mean; `quantiles` have keys of their own."""

    key: str
    per_case: Callable[[Routed], Floats]
    quantiles: tuple[tuple[str, float], ...] = ()
    over: Over = Over.TRAFFIC


@dataclass(frozen=True)
class Handle:
    """Several thresholds that move as one. A case reaches them all, in effect, once the handle is down at its value."""

    #: The thresholds as every case reaches them.
    lowest: Thresholds
    values: Callable[[Population], Floats]


def measure(
    table: Table,
    thresholds: Thresholds,
    population: Population,
    figures: Iterable[Metric | Amount],
    *,
    moving: str | Handle | None = None,
    at: Floats | None = None,
    within: tuple[str, str] | None = None,
    prevalence: float | None = None,
) -> Columns:
    """The figures as the threshold `moving` takes each value of `at` (NaN is never reached); else at `thresholds`.

    `within` is a field and a value, for one slice's figures. With a `prevalence`, the labelled cases stand for traffic
    with that share of positives.
    """
    columns: Columns = {}
    counted: dict[int, tuple[Point, Routed, Routed]] = {}
    population = population.sliced_by(within[0] if within else None)
    for figure in figures:
        traffic = figure.over in (Over.TRAFFIC, Over.EVERY_REQUEST)
        # Counts have no latencies, and their mean in place of each would flatten the quantiles.
        source = population.without_counts if isinstance(figure, Amount) and figure.quantiles else population
        cases = source.over(Over.LABELLED if traffic and prevalence is not None else figure.over)
        cases = cases.in_slice(*within) if within else cases
        if id(cases) not in counted:
            counted[id(cases)] = _counter(table, thresholds, cases, moving, at, prevalence)
        points, high, low = counted[id(cases)]
        if isinstance(figure, Metric):
            rates = _rates(figure, points, high, low)
            columns[figure.key] = rates if cases.n or traffic or within else rates.undefined("there are no labels")
            continue
        each = figure.per_case(high)
        pair = (each, each if low is high else figure.per_case(low))
        columns[figure.key] = points.mean(pair)
        if figure.quantiles:
            keys, shares = zip(*figure.quantiles, strict=True)
            columns |= dict(zip(keys, points.quantiles(pair, shares), strict=True))
    return columns


def _counter(
    table: Table,
    thresholds: Thresholds,
    cases: Population,
    moving: str | Handle | None,
    at: Floats | None,
    prevalence: float | None,
) -> tuple[Point, Routed, Routed]:
    """A weighted rate's interval depends on the cases near the threshold, so it is taken as a slider would take it."""
    if isinstance(moving, Handle):
        assert at is not None
        high, low = (
            Routed(table, {**thresholds, **end}, cases) for end in (moving.lowest, dict.fromkeys(moving.lowest))
        )
        sweep = Sweep(moving.values(cases), cases.truth, cases.groups, cases.weights)
        return Points(sweep, at, cases.truth, prevalence), high, low
    if moving is None or (at is None and not cases.weights):
        routed = Routed(table, thresholds, cases)
        return Point(cases.truth, cases.groups, cases.weights, prevalence), routed, routed
    at = np.array([or_nan(thresholds[moving])]) if at is None else at
    high, low = (Routed(table, {**thresholds, moving: None}, cases, Forced(moving, side)) for side in (True, False))
    return Points(cases.sweep(signal_of(table.cut_of(moving))), at, cases.truth, prevalence), high, low


def _rates(metric: Metric, points: Point, high: Routed, low: Routed) -> Rates:
    if metric.chance:
        return points.expected((metric.chance(high), metric.chance(low)), as_array(metric.masks(high)[1], points.n))
    above = metric.masks(high)
    below = above if low is high else metric.masks(low)
    hits, among = (above[0], below[0]), (above[1], below[1])
    of_requests = metric.among == ALL and metric.over not in (Over.ANSWERED, Over.JUDGED)
    return points.share(hits) if of_requests else points.rate(hits, among)


def tabulate(metrics: Iterable[Metric], sweep: Sweep, stops: Ints, acted: tuple[Mask, Mask] = (True, False)) -> Columns:
    """For cases that are already in order: `acted` are those acted on if they reach a stop, and if they do not."""
    cells = {metric.key: [metric.cells(side, sweep.outcome) for side in acted] for metric in metrics}
    return {
        key: sweep.rates(stops, hits=(above[0], below[0]), among=(above[1], below[1]))
        for key, (above, below) in cells.items()
    }


class Counted(Protocol):
    """Cases with their one set of weights, and their groups."""

    @property
    def weights(self) -> Weights: ...

    @property
    def groups(self) -> Ints | None: ...


@dataclass(frozen=True, eq=False)
class Units:
    """Things to count that are no sample's cases, such as an agent's tasks."""

    groups: Ints | None = None
    weights: Weights = UNWEIGHTED


def share_of(cases: Counted, hits: Bools, among: Bools | None = None, *, reason: str = "no cases") -> Rate:
    """For a figure that no table gives: the share of the cases `among`, by default all, that are `hits`."""
    return rate(hits, among, groups=cases.groups, weights=cases.weights, reason=reason)


def mean_of(cases: Counted, values: Floats) -> float:
    return float(np.average(values, weights=cases.weights.values))


def quantiles_of(cases: Counted, values: Floats, shares: Sequence[float]) -> list[float]:
    """Each is one of the values, as in a rule's figures."""
    return [
        float(found[0])
        for found in Point(np.ones(len(values), dtype=bool), None, cases.weights, None).quantiles(
            (values, values), shares
        )
    ]
