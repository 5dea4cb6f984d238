"""How a way of choosing the threshold fares on cases that it did not see.

These figures describe the tuning rule on half the data. They are not a guarantee for any one threshold.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial, reduce
from operator import add
from typing import Any

import numpy as np

from cutline.rules.goals import Goal, Limit
from cutline.rules.knob import Knob
from cutline.rules.metrics import ERROR_RATE, FALSE_ALARM_RATE, FLAG_RATE, MISS_RATE, PRECISION, RECALL, Metric
from cutline.schema.arrays import Floats, Ints
from cutline.schema.display import Shown
from cutline.schema.results import DETAIL, as_json, percent
from cutline.schema.wording import share
from cutline.stats.block_splits import MANY, block_counts
from cutline.stats.budgets import allowed, error_budget_stops
from cutline.stats.certify import certified_rank
from cutline.stats.floors import FloorValidation, cross_validate_floors
from cutline.stats.group_splits import certified_miss_counts
from cutline.stats.holdout import Chooser, Counts, drawn_miss_rates, held_out_counts, percentiles, split_miss_rates
from cutline.stats.splits import Splits
from cutline.stats.sweep import Sweep

#: The budgets whose held-out range can follow a slider: every half point to 5%, then every point, then every other.
BUDGETS = np.concatenate((np.arange(0, 10) / 200, np.arange(5, 80) / 100, np.arange(80, 101, 2) / 100))

#: By the prefix of their figures.
HELD_OUT = {metric.prefix: metric for metric in (MISS_RATE, FALSE_ALARM_RATE, ERROR_RATE, PRECISION)}


@dataclass(frozen=True, kw_only=True)
class HalfSplits(Shown):
    """Percentiles over the splits that could be judged. Those of a rate that the goal does not concern are None."""

    summary: str
    splits: int
    judged: int
    #: The rate that the target is about, the target, and the share of the judged splits that broke it.
    rate: str
    target: float | None
    exceed_share: float | None
    #: The share of splits that could not be judged, mostly because no threshold met the goal on the tuning half.
    fallback_share: float
    miss_p05: float | None = None
    miss_median: float | None = None
    miss_p95: float | None = None
    false_alarm_p05: float | None = None
    false_alarm_median: float | None = None
    false_alarm_p95: float | None = None
    error_p05: float | None = None
    error_median: float | None = None
    error_p95: float | None = None
    precision_p05: float | None = None
    precision_median: float | None = None
    precision_p95: float | None = None
    #: The median share flagged or accepted.
    flag_median: float | None = None
    values: Floats = field(metadata=DETAIL, compare=False)


@dataclass(frozen=True, eq=False)
class HeldOutRanges:
    """The 5th, 50th and 95th percentile of the held-out miss or error rate, for each of some rising budgets."""

    budgets: Floats
    low: Floats
    median: Floats
    high: Floats

    def rows(self, in_sample: Floats) -> Ints:
        """For each in-sample rate, the tightest budget that it keeps."""
        return np.minimum(np.searchsorted(self.budgets, in_sample), len(self.budgets) - 1)


def held_out(knobs: Sequence[Knob], goal: Goal, splits: Splits) -> HalfSplits | FloorValidation:
    """Cross-validation for the best F1, with or without floors; half-splits for every other goal.

    Each knob is tuned on its own. Those that share a limit are measured together.
    """
    first, each = knobs[0], goal.split(len(knobs))
    if goal.form in ("f1", "floors") and not goal.certify:
        return _cross_validated(first, goal, splits)
    by_limit: dict[Goal, list[Knob]] = {}
    for knob in knobs:
        by_limit.setdefault(knob.limit.as_sure_as(each) if knob.limit else each, []).append(knob)
    result, *others = (_for_limit(together, limit, splits) for limit, together in by_limit.items())
    for other in others:
        figures = {name: value for name, value in vars(other).items() if name.startswith(f"{other.rate}_")}
        result = replace(result, summary=f"{result.summary} {other.summary}", **figures)
    return result


def _for_limit(knobs: Sequence[Knob], goal: Goal, splits: Splits) -> HalfSplits:
    first, limit = knobs[0], _judged_limit(goal)
    on_misses = goal.form != "floors" and len(goal.limits) == 1 and goal.limits[0].metric.among == MISS_RATE.among
    if not (limit and on_misses and len(knobs) == 1 and not first.weights and goal.miss_cost is None):
        each = (half_split_counts(knob, goal, splits, else_never=len(knobs) > 1) for knob in knobs)
        return summarised(goal, reduce(add, each))
    if first.groups is None or goal.confidence is None:
        return _summary(goal, {MISS_RATE: _miss_rates(first, goal, [limit.value], splits)[0]})
    rank = cache(partial(certified_rank, budget=limit.value, confidence=goal.confidence, searched=goal.shares))
    return summarised(goal, certified_miss_counts(first.values, first.truth, first.groups, rank, **splits.options))


def half_split_counts(
    knob: Knob, goal: Goal, splits: Splits, *, else_never: bool = False, parts: Ints | None = None
) -> Counts:
    """By split, the other half's counts. If nothing meets the goal they are empty; with `else_never`, all pass."""

    def choose(tuning: Sweep) -> Ints:
        stop = goal.stop(tuning, seed=splits.seed)
        return np.array([(0 if else_never else -1) if stop is None else stop])

    if knob.groups is None and len(knob.values) >= MANY and knob.sweep.n:
        return block_counts(knob.values, knob.truth, choose, splits, weights=knob.weights, idle=knob.idle, parts=parts)
    return _counts(knob, choose, splits, parts)


def missed_shares(knob: Knob, goal: Goal, splits: Splits) -> tuple[float, float]:
    """Of all the splits: those whose other half misses any limit, and those whose tuning half gives no threshold."""
    if goal.form == "miss":
        found = _for_limit([knob], goal, splits)
        return (found.exceed_share or 0) * (1 - found.fallback_share), found.fallback_share
    counts = half_split_counts(knob, goal, splits)
    tuned = counts.tp + counts.fp + counts.fn + counts.tn > 0
    kept = np.logical_and.reduce([limit.kept(limit.metric.of(counts)) for limit in goal.limits])
    return float(np.mean(tuned & ~kept)), float(np.mean(~tuned))


def summarised(goal: Goal, counts: Counts) -> HalfSplits:
    metrics = (ERROR_RATE,) if goal.form == "error" else (MISS_RATE, FALSE_ALARM_RATE, PRECISION)
    return _summary(goal, {metric: metric.of(counts)[0] for metric in (*metrics, FLAG_RATE)})


def _judged_limit(goal: Goal) -> Limit | None:
    """The limit whose rate is reported. A recall floor is judged as a miss budget."""
    limit = next(iter(goal.limits), None)
    return Limit(MISS_RATE, limit.budget) if limit and limit.metric is RECALL else limit


def _counts(knob: Knob, choose: Chooser, splits: Splits, parts: Ints | None = None) -> Counts:
    return held_out_counts(
        knob.values,
        knob.truth,
        knob.groups,
        choose,
        idle=knob.idle,
        parts=parts,
        weights=knob.weights,
        **splits.options,
    )


def _cross_validated(knob: Knob, goal: Goal, splits: Splits) -> FloorValidation:
    result = cross_validate_floors(
        knob.values,
        knob.truth,
        ~np.isnan(knob.values),
        knob.groups,
        min_precision=goal.min_precision or 0,
        min_recall=goal.min_recall or 0,
        weights=knob.weights,
        default_cutoff=knob.default_cutoff,
        sign=knob.sweep.sign,
        seed=splits.seed,
        progress=splits.progress,
    )
    return replace(result, summary=floors_sentence(as_json(result), floors=goal.form == "floors"))


def floors_sentence(record: Mapping[str, Any], *, floors: bool) -> str:
    """For a `FloorValidation` as JSON, which is how a saved rule holds it. Bad news comes first."""
    if not record.get("splits") or not isinstance(means := record.get("with_fallbacks"), dict):
        return "There are too few cases to cross-validate."
    precision, recall, held = (
        value if isinstance(value := means.get(name), int | float) else None
        for name in ("precision", "recall", "floors_held_share")
    )
    sentence = f"On unseen folds, precision averages {percent(precision)} and recall {percent(recall)}."
    if floors and held is not None:
        failed = f"Expect to miss these floors on new cases: they failed in {percent(1 - held)} of unseen folds."
        sentence = f"{failed} {sentence}" if held < 0.5 else f"{sentence} The floors held in {percent(held)} of them."
    if fallbacks := record.get("fallbacks"):
        sentence += f" In {fallbacks} of {record['splits']} folds no threshold met the floors, and plain F1 was used."
    return sentence


def floors_mostly_fail(record: object) -> bool:
    """Whether a held-out result, as JSON, shows floors that most unseen folds missed."""
    means = record.get("with_fallbacks") if isinstance(record, dict) else None
    held = means.get("floors_held_share") if isinstance(means, dict) else None
    return isinstance(held, int | float) and held < 0.5


def held_out_ranges(knob: Knob, metric: Metric, splits: Splits, *, also: float | None = None) -> HeldOutRanges:
    """For budgets on the miss rate or the error rate; `also` adds one of the user's own."""
    budgets = BUDGETS if also is None else np.union1d(BUDGETS, [also])
    if metric.within_class and knob.weights:

        def choose(tuning: Sweep) -> Ints:
            stops = np.searchsorted(tuning.tp, tuning.positives - allowed(budgets, tuning.positives))
            return stops if tuning.positives else np.full(len(budgets), -1)

        rates = metric.of(_counts(knob, choose, splits))
    elif metric.within_class:
        rates = _miss_rates(knob, Goal(max_miss=0, certify=False), budgets.tolist(), splits)
    else:
        rates = metric.of(_counts(knob, partial(error_budget_stops, budgets=budgets), splits))
    return HeldOutRanges(budgets, *np.array([percentiles(row) for row in rates]).T)


def is_drawn(knob: Knob, metric: Metric) -> bool:
    """Whether budgets on this metric can be judged at once, with no real splits."""
    return metric.among == MISS_RATE.among and knob.groups is None and not knob.weights


def _miss_rates(knob: Knob, goal: Goal, budgets: list[float], splits: Splits) -> Floats:
    if not is_drawn(knob, MISS_RATE):
        positive = knob.truth & ~np.isnan(knob.values)
        return split_miss_rates(knob.values, positive, knob.groups, np.array(budgets), **splits.options)

    def rank(budget: float, counts: Ints) -> Ints:
        if goal.confidence is None:
            return allowed(budget, counts)
        ranks = {n: certified_rank(n, budget, goal.confidence, searched=goal.shares) for n in set(counts.tolist())}
        return np.array([-1 if ranks[n] is None else ranks[n] for n in counts.tolist()])

    positives, n = knob.sweep.positive_scores, knob.sweep.n
    return np.array(
        [drawn_miss_rates(positives, n, partial(rank, b), splits=splits.count, seed=splits.seed) for b in budgets]
    )


def _summary(goal: Goal, by_metric: dict[Metric, Floats]) -> HalfSplits:
    limit = _judged_limit(goal)
    name, target = (limit.metric.prefix, limit.value) if limit else (MISS_RATE.prefix, None)
    rates = {metric.prefix: column for metric, column in by_metric.items()}
    values = rates[name][~np.isnan(rates[name])]
    splits, exceed = len(rates[name]), None
    if len(values) and limit is not None:
        exceed = float(np.mean(~limit.kept(values)))
    figures = {
        f"{rate}_{point}": None if np.isnan(value) else float(value)
        for rate, column in rates.items()
        for point, value in zip(("p05", "median", "p95"), percentiles(column), strict=True)
        if rate != "flag" or point == "median"
    }
    return HalfSplits(
        summary=_sentence("Tuned" if goal.confidence is None else "Certified", name, target, values, splits, exceed),
        splits=splits,
        judged=len(values),
        rate=name,
        target=target,
        exceed_share=exceed,
        fallback_share=1 - len(values) / splits,
        values=values,
        **figures,
    )


def _sentence(verb: str, name: str, target: float | None, values: Floats, splits: int, exceed: float | None) -> str:
    if not len(values):
        return f"Half of these cases are too few to be {verb.lower()} on, so there is no held-out figure."
    low, median, high = map(percent, percentiles(values))
    sentence = (
        f"{verb} on a random half of the cases, {HELD_OUT[name].quantity} on the other half is typically {median}, "
        f"and from {low} to {high} in nine splits of ten."
    )
    if target is not None:
        sentence += f" It breaks the {share(target)} target in {percent(exceed)} of {len(values):,} splits."
    if len(values) < splits:
        sentence += f" The other {splits - len(values):,} gave no threshold, or nothing to measure."
    return sentence


def without_target(result: HalfSplits) -> HalfSplits:
    """For a threshold picked by hand, where the budget only stands in for the choice and is no target of the user's."""
    start = f"A budget of {share(result.target or 0)} picks about this threshold. "
    sentence = _sentence("Tuned", result.rate, None, result.values, result.splits, None)
    return replace(result, summary=start + sentence)
