"""Half-splits of many ungrouped cases, drawn as the counts in blocks of neighbouring scores.

The counts have their exact distribution. A threshold can fall only between two blocks, so a first few splits find where
it tends to fall, and the blocks there are made small beside its spread.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from cutline.schema.arrays import Bools, Floats, Ints
from cutline.stats.holdout import Chooser, Counts
from cutline.stats.splits import Splits, half_splits, hold_out
from cutline.stats.sweep import Sweep
from cutline.stats.weights import Weights

#: With fewer cases, real splits are quick enough.
MANY = 100_000
BLOCKS, FIRST_SPLITS = 400, 20


def block_counts(
    score: Floats,
    outcome: Bools,
    choose: Chooser,
    splits: Splits,
    *,
    weights: Weights,
    idle: Bools | None,
    parts: Ints | None,
) -> Counts:
    """As `held_out_counts`, for one target. `choose` may read only a sweep's counts."""
    rising, rng = np.sort(score[~np.isnan(score)]), np.random.default_rng(splits.seed)
    units = weights.whole(len(score)) if weights else None
    coarse = np.linspace(0, len(rising) - 1, BLOCKS).astype(np.int64)
    first = _Blocks(score, outcome, np.unique(rising[coarse]), units, idle, None)
    stops = [stop for half in islice(first.halves(rng), FIRST_SPLITS) if (stop := first.stop(half, choose)) >= 0]
    places = np.searchsorted(rising, first.table.levels[stops])
    reach = (np.ptp(places) if stops else 0) + len(rising) / BLOCKS
    fine = np.linspace(places.min(initial=len(rising)) - reach, places.max(initial=0) + reach, BLOCKS * bool(stops))
    edges = np.append(coarse[::2], np.clip(fine, 0, len(rising) - 1).astype(np.int64))
    blocks = _Blocks(score, outcome, np.unique(rising[edges]), units, idle, parts)
    halves = islice(blocks.halves(rng), splits.count)
    found = hold_out(halves, lambda half: blocks.held_out(half, choose), count=splits.count, progress=splits.progress)
    return Counts(*np.stack(found, axis=-1))


class _Blocks:
    """Tables are by block, from the highest scores down; then by class, positives first; then by part.

    Two more blocks come last: the idle cases, and those that are left out.
    """

    def __init__(
        self, score: Floats, outcome: Bools, starts: Floats, units: Ints | None, idle: Bools | None, parts: Ints | None
    ) -> None:
        self.table = Sweep(starts, np.zeros(len(starts), dtype=bool))
        block = len(starts) - np.searchsorted(starts, score, "right")
        block[np.isnan(score)] = len(starts) + 1
        block[False if idle is None else idle] = len(starts)
        shape = (len(starts) + 2, 2, 1 if parts is None else int(parts.max()) + 1)
        cells = np.ravel_multi_index((block, ~outcome, 0 if parts is None else parts), shape)
        self._sizes = np.bincount(cells, minlength=np.prod(shape))
        self._filled = np.flatnonzero(self._sizes)
        self._units = (
            None
            if units is None
            else units[np.argsort(cells.astype(np.uint16 if len(self._sizes) < 2**16 else int), kind="stable")]
        )
        self.whole = (
            self._sizes if units is None else np.bincount(cells, units, len(self._sizes)).astype(np.int64)
        ).reshape(shape)

    def halves(self, rng: np.random.Generator) -> Iterator[Ints]:
        """Tuning halves without end."""
        sizes = self._sizes[self._filled]
        starts, n = np.cumsum(sizes) - sizes, int(sizes.sum())
        drawn = half_splits(n, splits=2**62, seed=int(rng.integers(2**62)))
        while True:
            half = np.zeros(len(self._sizes), dtype=np.int64)
            if self._units is None:
                half[self._filled] = rng.multivariate_hypergeometric(sizes, n // 2)
            else:
                half[self._filled] = np.add.reduceat(self._units * next(drawn), starts)
            yield half.reshape(self.whole.shape)

    def stop(self, half: Ints, choose: Chooser) -> int:
        """The strictest of the stops that flag the same tuning cases; -1 for none."""
        tp, fp = np.cumsum(np.vstack([[0, 0], half[:-2].sum(axis=2)]), axis=0).T
        stop = int(choose(tuning := self.table.with_counts(tp, tp + fp))[0])
        return stop if stop < 0 else int(np.searchsorted(tuning.flagged, tuning.flagged[stop]))

    def held_out(self, half: Ints, choose: Chooser) -> Ints:
        stop, rest = self.stop(half, choose), (self.whole - half)[:-1]
        return np.where(stop >= 0, np.concatenate([rest[:stop].sum(axis=0), rest[stop:].sum(axis=0)]), 0)
