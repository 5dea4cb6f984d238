"""Counts of requests beside the cases that were imported one by one. Each request is counted once."""

from typing import NamedTuple

import numpy as np

from cutline.schema.arrays import Bools, Floats, Ints
from cutline.stats.traffic import DAY
from cutline.stats.weights import Counts
from cutline.store import queries
from cutline.store.alignment import CaseIndex

#: A day's cases of which this share has a label are a sample of its traffic, not its log.
SAMPLE = 0.9


class Counted(NamedTuple):
    """Over a model's traffic, whose rows are cells of a GROUP BY and single cases."""

    is_cell: Bools
    counts: Counts
    #: For each row, the cell with the lowest score that rounding does not tell from its own.
    lowest_alike: Ints


def read_counts(index: CaseIndex, model: str, labelled: Bools, days: Floats | None, given: Floats | None) -> Counted:
    """`given` are the user's own weights."""
    cells = index.align(queries.of_model(index.scope, "counts", model, "count::DOUBLE AS count, highest"))
    scored = queries.of_model(index.scope, "scored", model, "coalesce(p, raw) AS score")
    counts, scores = cells.floats("count"), index.align(scored).floats("score")
    is_cell = ~np.isnan(counts)
    logged = _logged(is_cell, labelled, index.track.codes.astype(np.int64), days)
    each = 1.0 if given is None or np.isnan(given[logged]).any() else np.nan_to_num(given)
    weights = Counts(np.where(is_cell, counts, logged * each))
    return Counted(is_cell, weights, _lowest_alike(scores, cells.floats("highest"), is_cell))


def _logged(is_cell: Bools, labelled: Bools, track: Ints, days: Floats | None) -> Bools:
    """The single cases that add to the traffic: those of a track with no counts, and the logs of uncounted days."""
    uncounted: Bools = (np.bincount(track, is_cell) == 0)[track]
    if days is None or np.isnan(days[is_cell]).all():
        return uncounted
    day = np.unique(np.nan_to_num(days / DAY).astype(np.int64) * (track.max() + 1) + track, return_inverse=True)[1]
    is_log = (np.bincount(day, is_cell) == 0) & (np.bincount(day, labelled) < SAMPLE * np.bincount(day))
    return np.asarray(uncounted | (is_log[day] & ~np.isnan(days)))


def _lowest_alike(scores: Floats, highest: Floats, is_cell: Bools) -> Ints:
    """Cells whose ranges overlap form one block, and a case joins the nearest block.

    A cell that does not state its highest score was rounded down, and reaches up to the next.
    """
    rows, cells = np.arange(len(scores)), np.flatnonzero(is_cell & ~np.isnan(scores))
    if not len(cells):
        return rows
    cells = cells[np.argsort(scores[cells])]
    low, levels = scores[cells], np.append(np.unique(scores[cells]), np.inf)
    below_next = np.nextafter(levels[levels.searchsorted(low, "right")], -np.inf)
    reach = np.maximum.accumulate(np.where(np.isnan(highest[cells]), below_next, highest[cells]))
    starts = np.flatnonzero(low[1:] > reach[:-1]) + 1
    borders = np.maximum(reach[starts - 1] / 2 + low[starts] / 2, np.nextafter(reach[starts - 1], np.inf))
    return np.where(np.isnan(scores), rows, cells[np.append(0, starts)][borders.searchsorted(scores, "right")])
