"""Prices each case at one stage of a pipeline, in dollars and in time."""

import math
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import numpy as np

from cutline.schema.arrays import Bools, Floats
from cutline.schema.options import Action
from cutline.schema.prices import Price
from cutline.schema.results import Notice
from cutline.stats.masks import Mask
from cutline.store.answers import Answers

A = TypeVar("A", bound=np.ndarray[Any, Any])

MILLION = 1e6
DAYS_A_MONTH = 365.25 / 12
#: Up to this share of a model's answers may lack tokens or a time, and take the mean of the rest.
GAPS_FILLED = 0.05


@dataclass(frozen=True, eq=False)
class Spend:
    """One entry a case. Either array is NaN throughout where it is unknown."""

    cost: Floats
    ms: Floats
    price: Price
    notices: tuple[Notice, ...] = ()

    @property
    def priced(self) -> bool:
        return not np.isnan(self.cost).any()


@dataclass(frozen=True)
class Latency:
    mean_ms: float | None
    p50_ms: float | None
    p95_ms: float | None


def spend(answers: Answers, price: Price, rows: Bools, weights: Floats | None = None, single: Mask = True) -> Spend:
    """A request that failed or is missing is charged the model's mean cost and time. `weights` are the rows'.

    So are the rows that are counts, and not `single` requests.
    """
    cost, notices = priced(answers, price, rows, weights, single)
    answered = _of(rows, answers.usable & single)
    return Spend(cost, _filled(_of(rows, answers.latency_ms), answered, weights), price, notices)


def priced(
    answers: Answers, price: Price, rows: Bools, weights: Floats | None = None, single: Mask = True
) -> tuple[Floats, tuple[Notice, ...]]:
    """The costs of `spend`, and why they are filled in or unknown."""
    answered, cost, model = _of(rows, answers.usable & single), _of(rows, answers.cost(price)), answers.model
    gaps = int(np.count_nonzero(np.isnan(cost) & answered))
    half_priced = price.lacks_a_token_price
    cost = np.full(len(cost), np.nan) if gaps and half_priced else _filled(cost, answered, weights)
    problem = None
    if not np.isnan(cost).any():
        if gaps:
            problem = Notice("tokens_filled", f"{gaps:,} answers of {model} have no cost on record and take the mean.")
    elif not price.known:
        problem = Notice("no_price", f"{model} has no price, so costs are unknown. Set one with {Action.PRICE}.")
    elif half_priced:
        problem = Notice("no_price", f"{model} has only one of its two token prices. Give the other; 0 if it is free.")
    else:
        message = f"{gaps:,} answers of {model} have no token counts, so costs are unknown. Price it per call instead."
        problem = Notice("no_price", message)
    return cost, (problem,) if problem else ()


def _of(rows: Bools, values: A) -> A:
    return values if rows.all() else cast(A, values[rows])


def _filled(values: Floats, answered: Bools, weights: Floats | None) -> Floats:
    known = ~np.isnan(values)
    if not known.any() or np.count_nonzero(answered & ~known) > GAPS_FILLED * np.count_nonzero(answered):
        return np.full(len(values), np.nan)
    if known.all():
        return values
    each = None if weights is None or not weights[known].any() else weights[known]
    return np.where(known, values, np.average(values[known], weights=each))


def monthly(per_million: Any, volume: float | None) -> Any:
    """A cost, or an array of them, at a monthly volume; NaN without one."""
    return per_million * or_nan(volume) / MILLION


def or_nan(value: float | None) -> float:
    return math.nan if value is None else float(value)


def finite_or_none(value: float | Floats) -> float | None:
    """A number, or the first of an array; None where it is unknown."""
    first = float(np.ravel(value)[0])
    return first if math.isfinite(first) else None
