"""The cheapest way to route cases through up to three models that stays near the best model's accuracy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from cutline.schema.arrays import Bools, Floats, Ints

#: The most thresholds tried for each model: quantiles of its signal, which use no label.
GRID = 64
#: The steps of a path of routes, as shares of the best model's cost.
SAVINGS = np.arange(1, 100) / 100


@dataclass(frozen=True)
class Route:
    """Models by their place in the search, in the order asked, with a threshold for each but the last."""

    models: tuple[int, ...]
    thresholds: tuple[float, ...]
    accuracy: float
    cost: float


class Contender:
    """One model's signal (NaN: always escalated), correctness and cost on every case."""

    def __init__(self, signal: Floats, correct: Bools, cost: Floats) -> None:
        self.signal, self.correct, self.cost = signal, correct, cost
        known = signal[~np.isnan(signal)]
        self.grid: Floats = np.unique(known)
        if len(self.grid) > GRID:
            self.grid = np.unique(np.quantile(known, np.arange(GRID) / GRID, method="inverted_cdf"))
        #: How many of the grid's thresholds each case reaches: it is escalated at the others.
        self.level: Ints = np.where(np.isnan(signal), 0, np.searchsorted(self.grid, signal, side="right"))


def follow(route: Route, contenders: Sequence[Contender], rows: Bools) -> tuple[Bools, Floats]:
    """Whether each of `rows` ends with a right answer, and what it costs."""
    last = contenders[route.models[-1]]
    correct, cost = last.correct[rows], last.cost[rows]
    for model, threshold in zip(route.models[-2::-1], route.thresholds[::-1], strict=True):
        contender = contenders[model]
        kept = contender.signal[rows] >= threshold
        correct, cost = (
            np.where(kept, contender.correct[rows], correct),
            contender.cost[rows] + np.where(kept, 0.0, cost),
        )
    return correct, cost


def cheapest(
    contenders: Sequence[Contender],
    rows: Bools,
    *,
    within: float,
    longest: int = 3,
    allowed: Sequence[Bools] | None = None,
    weights: Floats | None = None,
) -> tuple[int, list[Route]]:
    """The most accurate model on `rows`, and each order's cheapest route `within` its accuracy; the cheapest first.

    `allowed` marks the thresholds of each model's grid that it may use when it goes first. Among routes of one cost,
    the shorter and then the more accurate wins. The best model alone always qualifies.
    """
    n = int(np.count_nonzero(rows))
    table = _Table(contenders, rows, 1.0 if weights is None else weights[rows] / weights[rows].mean())
    floor, routes = table.right[table.best].sum() - within * n - 1e-7, []
    for order, right, cost in table.orders(longest, allowed):
        if (fits := right >= floor).any():
            least = fits & (cost <= cost[fits].min() * (1 + 1e-12))
            routes.append(_route(contenders, order, int(np.argmax(np.where(least, right, -1))), right, cost, n))
    distinct: dict[tuple[float, float], Route] = {}
    for route in sorted(routes, key=lambda route: (_rounded(route.cost), len(route.models), -route.accuracy)):
        distinct.setdefault((_rounded(route.cost), route.accuracy), route)  # drops one padded with an idle model
    return table.best, list(distinct.values())


def savings_path(
    contenders: Sequence[Contender], rows: Bools, *, longest: int = 3, allowed: Sequence[Bools] | None = None
) -> tuple[int, list[Route]]:
    """The most accurate model on `rows`; and for each of `SAVINGS` on its cost, the most accurate route."""
    table, n = _Table(contenders, rows, 1.0), int(np.count_nonzero(rows))
    budgets, path = table.cost[table.best].sum() * (1 - SAVINGS), dict[int, Route]()
    for order, right, cost in table.orders(longest, allowed):
        rising = np.argsort(cost, axis=None, kind="stable")
        gains = right.ravel()[rising]
        leader = np.maximum.accumulate(
            np.where(gains > np.append(-np.inf, np.maximum.accumulate(gains)[:-1]), np.arange(len(gains)), 0)
        )
        for step, affordable in enumerate(np.searchsorted(cost.ravel()[rising], budgets, "right")):
            if affordable and np.isfinite(most := gains[place := leader[affordable - 1]]):
                route = _route(contenders, order, int(rising[place]), right, cost, n)
                if step not in path or (most / n, -route.cost) > (path[step].accuracy, -path[step].cost):
                    path[step] = route
    return table.best, list(dict.fromkeys(path[step] for step in sorted(path)))


def _route(
    contenders: Sequence[Contender], order: tuple[int, ...], place: int, right: Floats, cost: Floats, n: int
) -> Route:
    at = np.unravel_index(place, right.shape)
    thresholds = tuple(float(contenders[model].grid[step]) for model, step in zip(order[:-1], at, strict=False))
    return Route(order, thresholds, float(right[at] / n), float(cost[at] / n))


def _rounded(cost: float) -> float:
    return float(f"{cost:.9e}")


class _Table:
    """Right answers and cost in total for every order and threshold, from histograms over the grids."""

    def __init__(self, contenders: Sequence[Contender], rows: Bools, weights: Floats | float) -> None:
        self.levels = [contender.level[rows] for contender in contenders]
        self.sizes = [len(contender.grid) + 1 for contender in contenders]
        self.right = [contender.correct[rows] * weights for contender in contenders]
        self.cost = [contender.cost[rows] * weights for contender in contenders]
        self.best = min(range(len(contenders)), key=lambda model: (-self.right[model].sum(), self.cost[model].sum()))

    def orders(self, longest: int, allowed: Sequence[Bools] | None) -> Iterator[tuple[tuple[int, ...], Floats, Floats]]:
        """A first threshold that is not `allowed` gets infinitely few right."""
        for order, right, cost in self._orders(longest):
            barred = allowed is not None and len(order) > 1 and ~allowed[order[0]].reshape(-1, *[1] * (len(order) - 2))
            yield order, np.where(barred, -np.inf, right), cost

    def _orders(self, longest: int) -> Iterator[tuple[tuple[int, ...], Floats, Floats]]:
        models = range(len(self.levels))
        right, cost = ([np.array([values.sum()]) for values in side] for side in (self.right, self.cost))
        for model in models:
            yield (model,), right[model], cost[model]
        for first, second in permutations(models, 2):
            cells, shape = self.levels[first] * self.sizes[second] + self.levels[second], (first, second)
            gain = self._escalated(cells, shape, self.right[second] - self.right[first])[:, -1]
            two_right, two_cost = (
                right[first] + gain,
                cost[first] + self._escalated(cells, shape, self.cost[second])[:, -1],
            )
            yield (first, second), two_right, two_cost
            for last in (model for model in models if longest > 2 and model not in shape):
                gains = self._escalated(cells, shape, self.right[last] - self.right[second])[:, :-1]
                costs = self._escalated(cells, shape, self.cost[last])[:, :-1]
                yield (first, second, last), two_right[:, None] + gains, two_cost[:, None] + costs

    def _escalated(self, cells: Ints, models: tuple[int, int], values: Floats) -> Floats:
        """Totals over the cases that both escalate, by their thresholds. In the last column the second always does."""
        height, width = (self.sizes[model] for model in models)
        totals: Floats = np.bincount(cells, values, height * width).reshape(height, width).cumsum(0).cumsum(1)[:-1]
        return totals
