"""The cheapest way to route cases through some models that stays near the best model's accuracy.

Every order of up to three is tried at all its thresholds. Longer routes grow from the best shorter ones.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from cutline.schema.arrays import Bools, Floats, Ints
from cutline.stats.masks import Mask, any_of, either

#: The most thresholds tried for each model: quantiles of its signal, which use no label.
GRID = 64
#: The steps of a path of routes, as shares of the best model's cost.
SAVINGS = np.arange(1, 100) / 100
#: The most routes of one length that are grown by a model.
GROWN = 25


@dataclass(frozen=True)
class Route:
    """Models by their place in the search, in the order asked, with a threshold for each but the last."""

    models: tuple[int, ...]
    thresholds: tuple[float, ...]
    accuracy: float
    cost: float


@dataclass(frozen=True, eq=False)
class Contender:
    """One model's signal (NaN: always escalated), correctness and cost on every case."""

    signal: Floats
    correct: Bools
    cost: Floats

    def on(self, rows: Bools) -> "Contender":
        return Contender(self.signal[rows], self.correct[rows], self.cost[rows])

    @cached_property
    def grid(self) -> Floats:
        known = np.sort(self.signal[~np.isnan(self.signal)])
        distinct = known[np.diff(known, prepend=np.nan) != 0]
        places = np.maximum(-(-np.arange(GRID) * len(known) // GRID) - 1, 0)
        return distinct if len(distinct) <= GRID else np.unique(known[places])

    def levels(self, rows: Bools) -> Ints:
        """How many of the grid's thresholds each case reaches: it is escalated at the others."""
        return np.searchsorted(self.grid, np.nan_to_num(self.signal[rows], nan=-np.inf), side="right")


def ends_right(route: Route, contenders: Sequence[Contender]) -> Bools:
    right = contenders[route.models[-1]].correct
    for model, threshold in zip(route.models[-2::-1], route.thresholds[::-1], strict=True):
        right = either(contenders[model].signal >= threshold, (contenders[model].correct, right))
    return right


def ends_known(route: Route, contenders: Sequence[Contender], asked: Sequence[Mask]) -> Mask:
    """The cases that an early model keeps, or that the last one was `asked`."""
    if (last := asked[route.models[-1]]) is True:
        return True
    early = zip(route.models, route.thresholds, strict=False)
    return any_of(last, *(contenders[model].signal >= threshold for model, threshold in early))


def follow(route: Route, contenders: Sequence[Contender], rows: Bools) -> tuple[Bools, Floats]:
    """Whether each of `rows` ends with a right answer, and what it costs."""
    cost = contenders[route.models[-1]].cost
    for model, threshold in zip(route.models[-2::-1], route.thresholds[::-1], strict=True):
        cost = contenders[model].cost + cost * ~(contenders[model].signal >= threshold)
    return ends_right(route, contenders)[rows], cost[rows]


def cheapest(
    contenders: Sequence[Contender],
    rows: Bools,
    *,
    within: float,
    longest: int | None = None,
    allowed: Sequence[Bools] | None = None,
    weights: Floats | None = None,
) -> tuple[int, list[Route]]:
    """The most accurate model on `rows`, and each order's cheapest route `within` its accuracy; the cheapest first.

    `allowed` marks the thresholds of each model's grid that it may use when it goes first. Among routes of one cost,
    the shorter and then the more accurate wins. The best model alone always qualifies.
    """
    table = _Table(contenders, rows, 1.0 if weights is None else weights[rows] / weights[rows].mean())
    floor, routes = table.right[table.best].sum() - within * table.n - 1e-7, list[Route]()

    def ranked() -> list[Route]:
        distinct: dict[tuple[float, float], Route] = {}
        for route in sorted(routes, key=lambda route: (_rounded(route.cost), len(route.models), -route.accuracy)):
            distinct.setdefault((_rounded(route.cost), route.accuracy), route)  # drops one padded with an idle model
        by_order: dict[tuple[int, ...], Route] = {}
        return [route for route in distinct.values() if by_order.setdefault(route.models, route) is route]

    for family in table.families(longest, allowed, lambda: ranked()[:GROWN]):
        if (fits := family.right >= floor).any():
            least = fits & (family.cost <= family.cost[fits].min() * (1 + 1e-12))
            routes.append(family.route(int(np.argmax(np.where(least, family.right, -1))), table.n))
    return table.best, ranked()


def savings_path(
    contenders: Sequence[Contender], rows: Bools, *, longest: int | None = None, allowed: Sequence[Bools] | None = None
) -> tuple[int, list[Route]]:
    """The most accurate model on `rows`; and for each of `SAVINGS` on its cost, the most accurate route."""
    table, path = _Table(contenders, rows, 1.0), dict[int, Route]()
    budgets = table.cost[table.best].sum() * (1 - SAVINGS)

    def in_order() -> list[Route]:
        return list(dict.fromkeys(path[step] for step in sorted(path)))

    for family in table.families(longest, allowed, in_order):
        rising = np.argsort(family.cost, axis=None, kind="stable")
        gains, costs = family.right.ravel()[rising], family.cost.ravel()[rising]
        leader = np.maximum.accumulate(
            np.where(gains > np.append(-np.inf, np.maximum.accumulate(gains)[:-1]), np.arange(len(gains)), 0)
        )
        for step, affordable in enumerate(np.searchsorted(costs, budgets, "right")):
            if affordable and np.isfinite(most := gains[place := leader[affordable - 1]]):
                merit = (most / table.n, -costs[place] / table.n)
                if step not in path or merit > (path[step].accuracy, -path[step].cost):
                    path[step] = family.route(int(rising[place]), table.n)
    return table.best, in_order()


def _rounded(cost: float) -> float:
    return float(f"{cost:.9e}")


class _Family(NamedTuple):
    """One order of models, with the total right answers and cost at each combination of the thresholds in `grids`."""

    order: tuple[int, ...]
    grids: Sequence[Floats]
    right: Floats
    cost: Floats

    def route(self, place: int, n: int) -> Route:
        at = np.unravel_index(place, self.right.shape)
        thresholds = tuple(float(grid[step]) for grid, step in zip(self.grids, at, strict=False))
        return Route(self.order, thresholds, float(self.right[at] / n), float(self.cost[at] / n))


class _Table:
    """Totals for every order and threshold, from histograms over the grids."""

    def __init__(self, contenders: Sequence[Contender], rows: Bools, weights: Floats | float) -> None:
        self.n, self.grids = int(np.count_nonzero(rows)), [contender.grid for contender in contenders]
        self.levels = [contender.levels(rows) for contender in contenders]
        self.sizes = [len(grid) + 1 for grid in self.grids]
        self.right = [contender.correct[rows] * weights for contender in contenders]
        self.cost = [contender.cost[rows] * weights for contender in contenders]
        self.best = min(range(len(contenders)), key=lambda model: (-self.right[model].sum(), self.cost[model].sum()))

    def families(
        self, longest: int | None, allowed: Sequence[Bools] | None, leaders: Callable[[], list[Route]]
    ) -> Iterator[_Family]:
        """`leaders` gives the best routes so far. A first threshold that is not `allowed` gets infinitely few right."""
        for family in self._families(min(longest or len(self.grids), len(self.grids)), leaders):
            if allowed is not None and family.grids:
                first = family.order[0]
                may = allowed[first][np.searchsorted(self.grids[first], family.grids[0])]
                right = np.where(may.reshape(-1, *[1] * (len(family.grids) - 1)), family.right, -np.inf)
                family = family._replace(right=right)
            yield family

    def _families(self, longest: int, leaders: Callable[[], list[Route]]) -> Iterator[_Family]:
        models = range(len(self.levels))
        right, cost = ([np.array([values.sum()]) for values in side] for side in (self.right, self.cost))
        for model in models:
            yield _Family((model,), (), right[model], cost[model])
        for pair in permutations(models, 2):
            (first, second), grids = pair, [self.grids[model] for model in pair]
            cells = self.levels[first] * self.sizes[second] + self.levels[second]
            two_right = right[first] + self._escalated(cells, pair, self.right[second] - self.right[first])[:, -1]
            two_cost = cost[first] + self._escalated(cells, pair, self.cost[second])[:, -1]
            yield _Family(pair, grids[:1], two_right, two_cost)
            for last in (model for model in models if longest > 2 and model not in pair):
                gains = self._escalated(cells, pair, self.right[last] - self.right[second])[:, :-1]
                costs = self._escalated(cells, pair, self.cost[last])[:, :-1]
                yield _Family((*pair, last), grids, two_right[:, None] + gains, two_cost[:, None] + costs)
        for length in range(3, longest):
            routes = [route for route in leaders() if len(route.models) == length]
            for route, model, place in product(routes[:: len(routes) // GROWN + 1], models, range(length + 1)):
                if model not in route.models:
                    yield self._grown(route, model, place)

    def _escalated(self, cells: Ints, models: tuple[int, ...], values: Floats) -> Floats:
        """Totals over the cases that both escalate, by their thresholds. In the last column the second always does."""
        height, width = (self.sizes[model] for model in models)
        totals: Floats = np.bincount(cells, values, height * width).reshape(height, width).cumsum(0).cumsum(1)[:-1]
        return totals

    def _grown(self, route: Route, model: int, place: int) -> _Family:
        """With one more model, and every threshold for the stage that this opens. The others keep theirs."""
        order, free = (*route.models[:place], model, *route.models[place:]), min(place, len(route.thresholds))
        grids = [np.array([threshold]) for threshold in route.thresholds]
        grids.insert(free, self.grids[order[free]])

        def totals(kept_there: bool) -> list[Floats]:
            right, cost = self.right[order[-1]], self.cost[order[-1]]
            for stage, own in reversed(list(enumerate(order[:-1]))):
                step = np.searchsorted(self.grids[own], grids[stage][:1])
                kept = kept_there if stage == free else self.levels[own] > step
                right, cost = np.where(kept, self.right[own], right), self.cost[own] + np.where(kept, 0.0, cost)
            return [np.asarray(right), cost]

        levels, size = self.levels[order[free]], self.sizes[order[free]]
        right, cost = (
            (kept.sum() + np.bincount(levels, escalated - kept, size).cumsum()[:-1]).reshape(list(map(len, grids)))
            for kept, escalated in zip(totals(True), totals(False), strict=True)
        )
        return _Family(order, grids, right, cost)
