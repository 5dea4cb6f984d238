"""What requests will cost, what they did cost, and the cap."""

import math
from collections.abc import Sequence

import numpy as np

from cutline.schema.prices import Price
from cutline.scoring.messages import Reply

CHARACTERS_PER_TOKEN = 4


def dollars(amount: float) -> str:
    """Cents, or two significant digits for less than ten cents."""
    decimals = 2 if amount == 0 or amount >= 0.1 else 1 - math.floor(math.log10(amount))
    return f"${amount:,.{decimals}f}"


def guessed_cost(price: Price, *, characters: float, questions: float) -> float | None:
    """One request's cost from its length alone; None where the price is unknown."""
    return _total(price, [Reply(input_tokens=characters / CHARACTERS_PER_TOKEN, output_tokens=questions)])


def actual_cost(price: Price, reply: Reply) -> float | None:
    return _total(price, [reply])


def _total(price: Price, replies: Sequence[Reply]) -> float | None:
    """Over the replies whose cost is known; None if there is none."""
    usage = [(r.input_tokens, r.output_tokens, r.cost, r.cached_tokens, r.cache_write_tokens) for r in replies]
    tokens_in, tokens_out, recorded, cached, written = np.array(usage, dtype=float).reshape(-1, 5).T
    costs = price.cost(tokens_in, tokens_out, recorded, cached_tokens=cached, cache_write_tokens=written)
    known = costs[~np.isnan(costs)]
    return float(known.sum()) if len(known) else None


class Savings:
    """What the replies taken from the cache would have cost. They are priced many at a time, which is far quicker."""

    def __init__(self, price: Price) -> None:
        self._price = price
        self._unpriced: list[Reply] = []
        self._total: float | None = None

    def add(self, reply: Reply) -> None:
        self._unpriced.append(reply)

    def total(self) -> float | None:
        if (more := _total(self._price, self._unpriced)) is not None:
            self._total = (self._total or 0) + more
        self._unpriced.clear()
        return self._total


class Budget:
    """Requests under way are reserved at the worst ratio of real to guessed cost seen so far."""

    def __init__(self, cap: float | None, *, spent: float | None, uncapped: float | None) -> None:
        """`uncapped` is the part of `spent` that the cap does not cover."""
        self.cap, self.spent, self._uncapped = cap, spent, uncapped or 0
        self._reserved = 0.0
        self.ratio: float | None = None

    def allows(self, guess: float, *, idle: bool) -> bool:
        """Until one reply has shown how good the guesses are, a capped job sends one request at a time."""
        if self.cap is None:
            return True
        if self.ratio is None and not idle:
            return False
        committed = (self.spent or 0) - self._uncapped + ((0 if idle else self._reserved) + guess) * (self.ratio or 1)
        return committed <= self.cap * (1 + 1e-9)

    def reserve(self, guess: float) -> None:
        self._reserved += guess

    def settle(self, guess: float | None, cost: float | None, *, billed: bool) -> None:
        """A billed request that reports no tokens counts at its guess."""
        self._reserved -= guess or 0
        if not billed:
            return
        if cost is None and guess is not None:
            cost = guess * (self.ratio or 1)
        if cost is not None:
            self.spent = (self.spent or 0) + cost
            self.ratio = max(self.ratio or 0, cost / guess if guess else 1)
