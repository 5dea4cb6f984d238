"""Tests on half-splits whether a threshold for each slice does better than one for all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import scipy

from cutline.rules.goals import Goal, Limit
from cutline.rules.holdout import HalfSplits, half_split_counts, summarised
from cutline.rules.knob import Knob
from cutline.rules.metrics import FLAG_RATE
from cutline.rules.preset import Preset
from cutline.schema.results import percent
from cutline.stats.certify import one_per_group
from cutline.stats.holdout import Counts, percentiles
from cutline.stats.splits import Splits


@dataclass(frozen=True, kw_only=True)
class SlicingTrial(HalfSplits):
    """The rule over all slices, small ones included; and medians for it and for one pooled threshold."""

    helps: bool = False
    worst_sliced: float | None = None
    worst_pooled: float | None = None
    share_sliced: float | None = None
    share_pooled: float | None = None
    #: For "the pooled threshold has the same rate in every slice".
    p_value: float | None = None


def try_slicing(pooled: Knob, slices: Sequence[Knob], goal: Goal, kind: Preset[Any], splits: Splits) -> SlicingTrial:
    """Plain tuning, pooled and on each slice. It helps if the slices truly differ and the worst gains."""
    plain = (pooled.limit or goal).uncertified
    limit, parts = plain.limits[0], np.full(len(pooled.values), len(slices))
    for place, knob in enumerate(slices):
        parts[~np.isnan(knob.values)] = place
    by_part = half_split_counts(pooled, plain, splits, parts=parts)
    under_pooled = [by_part[place : place + 1] for place in range(len(by_part.tp))]
    under_own = [
        half_split_counts(knob, plain, splits).or_else(other) for knob, other in zip(slices, under_pooled, strict=False)
    ]
    whole, one = (reduce(add, tables) for tables in ([*under_own, *under_pooled[len(slices) :]], under_pooled))
    result = SlicingTrial(**vars(summarised(plain, whole)))
    if not result.judged or (stop := plain.stop(pooled.sweep)) is None:
        return replace(result, summary="There are too few cases to try slicing on unseen ones.")

    def worst(tables: Sequence[Counts]) -> float:
        rates = np.array([limit.metric.of(table)[0] for table in tables[: len(slices)]])
        return float(percentiles((np.fmin if limit.metric.higher_is_better else np.fmax).reduce(rates))[1])

    sliced, unsliced = worst(under_own), worst(under_pooled)
    shares = [kind.of_all_requests(float(percentiles(FLAG_RATE.of(table)[0])[1])) for table in (whole, one)]
    p_value = _equal_rates(slices, limit, float(pooled.sweep.levels[stop]))
    helps = p_value < 0.05 and (sliced > unsliced if limit.metric.higher_is_better else sliced < unsliced)
    summary = (
        f"{'Slicing helps' if helps else 'Slicing shows no clear gain, and may only fit noise'}: with plain tuning, on "
        f"unseen cases {limit.metric.quantity} in the worst slice is typically {percent(sliced)}, against "
        f"{percent(unsliced)} with one threshold. {percent(shares[0])} of cases are {kind.acted}, against "
        f"{percent(shares[1])}."
    )
    return replace(
        result,
        summary=summary,
        helps=helps,
        worst_sliced=sliced,
        worst_pooled=unsliced,
        share_sliced=shares[0],
        share_pooled=shares[1],
        p_value=p_value,
    )


def _equal_rates(slices: Sequence[Knob], limit: Limit, level: float) -> float:
    """A chi-squared test that one threshold fails equally often in every slice, on one case of each group."""

    def failures(knob: Knob) -> tuple[int, int]:
        sweep = knob.sweep
        masks = limit.metric.failures(sweep.score >= level, sweep.outcome)
        rows = np.flatnonzero(masks.among)
        rows = rows if sweep.groups is None else rows[one_per_group(sweep.groups[rows])]
        return int(masks.failed[rows].sum()), len(rows)

    failed, total = np.array([counts for counts in map(failures, slices) if counts[1]] or [(0, 1)]).T
    usual = failed.sum() / total.sum()
    if len(total) < 2 or usual in (0, 1):
        return 1.0
    spread = np.sum((failed - usual * total) ** 2 / total)
    return float(scipy.special.chdtrc(len(total) - 1, spread / (usual * (1 - usual))))
