"""Rates where each labelled case stands for many cases of the traffic.

Every rate is A / (A + B), two weighted counts. Its upper limit adds to A one phantom case, with the largest weight
where such a case could lie, and is the 97.5% point of the beta distribution with that mean and the variance of the
linearised ratio. The lower limit swaps A and B. The interval is approximate, and stays between 0 and 1.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np
import scipy  # its `special` loads on first use, which an import of files never comes to
from numpy.typing import ArrayLike

from cutline.schema.arrays import Bools, Floats, Ints
from cutline.stats.masks import Pair, both
from cutline.stats.wilson import Rates, ratio, wilson


class Sides(Protocol):
    """Cases on the two sides of each of some thresholds."""

    #: False where there is no threshold, so that nothing says which outcomes a case could have had.
    ordered: bool

    def total(self, pair: Pair, values: Floats | None = None) -> Floats:
        """At each threshold, the sum of `values` over the cases that count; by default, their number."""

    @property
    def heaviest(self) -> tuple[Floats, Floats]:
        """The largest weight on each side, with the cases at the nearest score across the threshold."""


class OneSide:
    """The `Sides` of cases with no threshold. Only the first of a pair is read."""

    ordered = False

    def __init__(self, weights: Floats) -> None:
        self.heaviest = (np.array([weights.max(initial=0)]),) * 2

    def total(self, pair: Pair, values: Floats | None = None) -> Floats:
        cases = np.asarray(pair[0], dtype=bool)
        return np.array([float(np.count_nonzero(cases) if values is None else np.einsum("i,i", values, cases))])


@dataclass(frozen=True, eq=False)
class Weights:
    """The user's own weights. With no `values`, all cases count the same, and it is false."""

    values: Floats | None = None
    #: If set, the cases stand for the traffic in no known way, so that every rate is undefined for this reason.
    unfit: str = ""

    def __bool__(self) -> bool:
        return self.values is not None

    def __getitem__(self, rows: Bools | Ints) -> Self:
        return self if self.values is None else replace(self, values=self.values[rows])

    @property
    def counts(self) -> Floats | None:
        """The values, if they are numbers of requests."""
        return None

    def of(self, n: int) -> Floats:
        return np.ones(n) if self.values is None else self.values

    def whole(self, n: int) -> Ints:
        """In proportion, as whole numbers, so that exact counting applies. Slice this, not the weights."""
        if self.values is None or not n:
            return np.ones(n, dtype=np.int64)
        scaled = self.values * 2.0 ** min(44 - int(np.frexp(self.values.sum())[1]), 1000)
        units: Ints = np.rint(scaled, out=scaled.view(np.int64), casting="unsafe")
        return units

    def effective_size(self, n: int) -> float:
        """Kish's: the unweighted cases that would tell as much."""
        values = self.of(n)
        return float(np.nan_to_num(ratio(values.sum() ** 2, values @ values)))

    def shares(self, sides: Sides, hits: Pair, among: Pair, design_effect: ArrayLike = 1.0) -> tuple[Floats, ...]:
        """The rate and its 95% limits. A phantom case of the largest weight covers what no label happened to show."""
        assert self.values is not None
        others = _without(among, hits)
        a, b = (sides.total(pair, self.values) for pair in (hits, others))
        squares = [sides.total(pair, self._squares) for pair in (hits, others)]
        heaviest, strata = sides.heaviest, self._by_stratum(sides, hits, others)
        possible = ([bool(np.ndim(side) or side) for side in hits], list(map(_may_differ, hits, among)))
        phantoms = [
            np.maximum(heaviest[0] * (flagged or not passed), heaviest[1] * (passed or not flagged))
            for flagged, passed in possible
        ]
        high = _upper(a, b, squares[0], squares[1], phantoms[0], strata, design_effect)
        mirrored = [(weight, y, x, n) for weight, x, y, n in strata]
        low = 1 - _upper(b, a, squares[1], squares[0], phantoms[1], mirrored, design_effect)
        value = ratio(a, a + b)
        return value, np.minimum(low, value), np.maximum(high, value)

    @cached_property
    def _squares(self) -> Floats:
        assert self.values is not None
        return self.values**2

    def _by_stratum(self, sides: Sides, hits: Pair, others: Pair) -> list[tuple[float, Floats, Floats, int]]:
        return []


UNWEIGHTED = Weights()


@dataclass(frozen=True, eq=False)
class Counts(Weights):
    """Each row is so many requests. Nothing was sampled, so a rate is that of the requests written out."""

    @property
    def counts(self) -> Floats | None:
        return self.values

    def effective_size(self, n: int) -> float:
        return float(self.of(n).sum())


@dataclass(frozen=True, eq=False, kw_only=True)
class StratumWeights(Weights):
    """Labels drawn at random within strata. `sizes` counts each stratum's traffic, and `drawn` its labels."""

    stratum: Ints
    sizes: Floats
    drawn: Ints

    @classmethod
    def drawn_from(cls, stratum: Ints, sizes: ArrayLike) -> Self:
        drawn, totals = np.bincount(stratum, minlength=np.size(sizes)), np.asarray(sizes, dtype=float)
        return cls(ratio(totals, drawn)[stratum], stratum=stratum, sizes=totals, drawn=drawn)

    def __getitem__(self, rows: Bools | Ints) -> Self:
        return replace(super().__getitem__(rows), stratum=self.stratum[rows])

    def _by_stratum(self, sides: Sides, hits: Pair, others: Pair) -> list[tuple[float, Floats, Floats, int]]:
        return [
            (size / n, sides.total(_within(hits, own)), sides.total(_within(others, own)), n)
            for number, (size, n) in enumerate(zip(self.sizes.tolist(), self.drawn.tolist(), strict=True))
            if (own := self.stratum == number).any()
        ]


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassWeights(Weights):
    """Labels drawn at random within each class. A rate within one class needs no weights."""

    positive: Bools
    #: The labelled positives and negatives; and the traffic's share of positives, with its limits.
    drawn: tuple[int, int]
    prevalence: tuple[float, float, float]

    @classmethod
    def at(cls, positive: Bools, prevalence: tuple[float, float, float]) -> Self:
        drawn = int(np.count_nonzero(positive)), int(np.count_nonzero(~positive))
        values = np.where(positive, prevalence[0] / drawn[0], (1 - prevalence[0]) / drawn[1])
        return cls(values, positive=positive, drawn=drawn, prevalence=prevalence)

    def __getitem__(self, rows: Bools | Ints) -> Self:
        return replace(super().__getitem__(rows), positive=self.positive[rows])

    def shares(self, sides: Sides, hits: Pair, among: Pair, design_effect: ArrayLike = 1.0) -> tuple[Floats, ...]:
        """Each class's exact limits, mixed at both limits of the share of positives."""
        classes = (self.positive, ~self.positive)
        for own in classes:
            if all(np.array_equal(side, own) for side in among) or (sides.ordered and not _any(_within(among, ~own))):
                plain = _exact(sides.total(hits), sides.total(among), design_effect)
                return plain.value, plain.low, plain.high

        def cell(pair: Pair, own: Bools, n: int) -> Rates:
            found = _exact(sides.total(_within(pair, own)), n, design_effect)
            return replace(found, high=found.high * (not sides.ordered or _any(_within(pair, own))))

        a, b = (
            [cell(pair, *own) for own in zip(classes, self.drawn, strict=True)]
            for pair in (hits, _without(among, hits))
        )

        def mixed(share: float, of_a: str, of_b: str) -> Floats:
            top, rest = (
                share * getattr(x, end) + (1 - share) * getattr(y, end) for (x, y), end in ((a, of_a), (b, of_b))
            )
            return ratio(top, top + rest)

        value, ends = mixed(self.prevalence[0], "value", "value"), self.prevalence[1:]
        low = np.fmin(*(mixed(share, "low", "high") for share in ends))
        high = np.fmax(*(mixed(share, "high", "low") for share in ends))
        return value, np.minimum(np.nan_to_num(low), value), np.maximum(np.nan_to_num(high, nan=1.0), value)


def weighted_rates(weights: Weights, sides: Sides, hits: Pair, among: Pair, plain: Rates) -> Rates:
    """`plain` is the same rate unweighted: it gives the counts, and the widening that groups call for."""
    if weights.counts is not None:
        return wilson(*(np.rint(sides.total(pair, weights.counts)).astype(np.int64) for pair in (hits, among)))
    independent = wilson(plain.count, plain.total)
    effect = np.fmax(ratio(plain.high - plain.low, independent.high - independent.low) ** 2, 1.0)
    value, low, high = weights.shares(sides, hits, among, effect)
    return Rates(plain.count, plain.total, value, low, high)


def _exact(count: Floats, total: Floats | int, design_effect: ArrayLike) -> Rates:
    """Clopper-Pearson limits, which keep their coverage near 0 and 1, where Wilson's dip."""
    plain = wilson(np.rint(count), np.rint(total))
    hits, rest = ratio(plain.count, design_effect), ratio(plain.total - plain.count, design_effect)
    low = np.where(hits > 0, scipy.special.betaincinv(np.maximum(hits, 1e-9), rest + 1, 0.025), 0.0)
    return replace(
        plain, low=low, high=np.where(rest > 0, scipy.special.betaincinv(hits + 1, np.maximum(rest, 1e-9), 0.975), 1.0)
    )


def _within(pair: Pair, cases: Bools) -> Pair:
    return both(cases, pair[0]), both(cases, pair[1])


def _without(among: Pair, hits: Pair) -> Pair:
    def rest(cases: ArrayLike, hit: ArrayLike) -> ArrayLike:
        if np.ndim(hit):
            return both(~np.asarray(hit, dtype=bool), cases)
        return False if hit else cases

    return rest(among[0], hits[0]), rest(among[1], hits[1])


def _any(pair: Pair) -> bool:
    return bool(np.any(pair[0]) or np.any(pair[1]))


def _may_differ(hit: ArrayLike, among: ArrayLike) -> bool:
    """Whether a case on one side of the threshold could count without being a hit."""
    return bool(np.ndim(among) or among) and not np.array_equal(hit, among)


def _upper(
    a: Floats,
    b: Floats,
    a_squares: Floats,
    b_squares: Floats,
    phantom: Floats,
    strata: list[tuple[float, Floats, Floats, int]],
    design_effect: ArrayLike,
) -> Floats:
    """A beta limit with the variance of the linearised ratio. Dividing by n + 2 keeps a small stratum's spread."""
    with np.errstate(invalid="ignore", divide="ignore"):
        total = a + b + phantom
        share = (a + phantom) / total
        spread = (a_squares + phantom**2) * (1 - share) ** 2 + b_squares * share**2
        for weight, x, y, n in strata:
            spread = spread - (weight * (x * (1 - share) - y * share)) ** 2 / (n + 2)
        size = share * (1 - share) * total**2 / spread / np.asarray(design_effect)
        limit = scipy.special.betaincinv(share * size, (1 - share) * size, 0.975)
    return np.where(b <= 1e-12 * total, 1.0, np.where(share == 0, 0.0, limit))
