"""The seeded splitter that every model and study shares. A group always stays together.

Draw splits over all the cases of a selection and then mask by a model's usable answers, so that every model is judged
on the same splits.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from cutline.schema.arrays import Bools, Ints
from cutline.schema.results import Progress

H = TypeVar("H")
T = TypeVar("T")

SPLITS = 500
#: Up to this many cases, a half is corrected from a list of those on one side.
_LISTED = 100_000


@dataclass(frozen=True)
class Splits:
    """How many random half-splits to draw, their seed, and who is told of the progress. With 0, none is drawn."""

    count: int = SPLITS
    seed: int = 0
    progress: Progress | None = field(default=None, compare=False)

    @property
    def options(self) -> dict[str, Any]:
        """As the functions on arrays take them."""
        return {"splits": self.count, "seed": self.seed, "progress": self.progress}


def half_splits(n: int, groups: Ints | None = None, *, splits: int = SPLITS, seed: int = 0) -> Iterator[Bools]:
    """For each split, which cases are in the tuning half: half the cases (or groups), rounded down."""
    rng = np.random.default_rng(seed)
    units = n if groups is None else group_count(groups)
    for _ in range(splits):
        tuning = _random_half(units, rng)
        yield tuning if groups is None else tuning[groups]


def quarter(n: int, groups: Ints | None, *, seed: int = 0) -> Bools:
    """The cases to fit something on that a certificate must then leave uncounted."""
    first, second = half_splits(n, groups, splits=2, seed=seed)
    return first & second


def group_count(groups: Ints) -> int:
    return int(groups.max(initial=-1)) + 1


def first_of_each_group(groups: Ints, rows: Ints) -> Ints:
    """Of `rows`, taken in their order, the first in each group; by rising group."""
    first = np.full(group_count(groups), len(rows))
    np.minimum.at(first, groups[rows], np.arange(len(rows)))
    found: Ints = rows[first[first < len(rows)]]
    return found


def half_splits_of(
    rows: Ints, n: int, groups: Ints | None = None, *, splits: int = SPLITS, seed: int = 0
) -> Iterator[Bools]:
    """The same splits as `half_splits` gives, for only some of the cases."""
    size, units = (n, rows) if groups is None else (group_count(groups), groups[rows])
    return (half[units] for half in half_splits(size, splits=splits, seed=seed))


def hold_out(
    tuning_sets: Iterable[H], trial: Callable[[H], T | None], *, count: int, progress: Progress | None = None
) -> list[T]:
    """Run `trial` on each of `count` splits: it tunes on the marked cases and measures on the rest.

    A split that it cannot judge gives None, and is left out.
    """
    results = []
    for done, tuning in enumerate(tuning_sets, 1):
        if (result := trial(tuning)) is not None:
            results.append(result)
        if progress:
            progress(done / count)
    return results


def _random_half(n: int, rng: np.random.Generator) -> Bools:
    # Coin flips, then a random correction to the exact size: uniform by symmetry, and far quicker than a shuffle.
    half = np.unpackbits(np.frombuffer(rng.bytes(-(-n // 8)), dtype=np.uint8), count=n).view(np.bool_)
    while (excess := int(np.count_nonzero(half)) - n // 2) and n > _LISTED:
        tried = rng.integers(n, size=abs(excess))  # about half of them are on the side that has too many
        half[tried] = excess < 0
    half[rng.choice(np.flatnonzero(half == (excess > 0)) if excess else 0, abs(excess), replace=False)] = excess < 0
    return half


def stratified_folds(
    outcome: Bools, groups: Ints | None = None, *, folds: int = 5, repeats: int = 1, seed: int = 0
) -> Iterator[Ints]:
    """For each repeat, every case's fold. Cases, or groups ordered by their share of positives, are dealt in turn."""
    rng = np.random.default_rng(seed)
    share = outcome if groups is None else np.bincount(groups, weights=outcome) / np.maximum(np.bincount(groups), 1)
    for _ in range(repeats):
        shuffled = rng.permutation(len(share))
        fold = np.empty(len(share), dtype=np.int64)
        fold[shuffled[np.argsort(share[shuffled], kind="stable")]] = np.arange(len(share)) % folds
        yield fold if groups is None else fold[groups]
