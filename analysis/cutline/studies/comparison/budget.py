"""Compares models' false alarms, with each tuned to the same miss budget."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from cutline.rules.measure import tabulate
from cutline.rules.metrics import FALSE_ALARM_RATE, MISS_RATE, OF_SCORE
from cutline.rules.scale import scored
from cutline.schema.arrays import Bools, Floats, Ints
from cutline.schema.errors import InputError, SelectionError
from cutline.schema.results import Notice, Progress
from cutline.schema.wording import listed
from cutline.stats.budgets import miss_budget_stop
from cutline.stats.holdout import held_out_counts, percentiles
from cutline.stats.paired import paired, with_tuning
from cutline.stats.sweep import Sweep
from cutline.stats.wilson import Rates
from cutline.store.sample import Sample
from cutline.studies.comparison.pairs import Pair, holm_corrected
from cutline.studies.comparison.predictions import Predictions, classes

#: With fewer splits that could be judged, their spread is too rough to test with.
FEWEST_SPLITS = 30


@dataclass(frozen=True)
class HeldOut:
    """One model, tuned on half the cases and measured on the other half, over the `splits` that could be judged."""

    model: str
    splits: int
    miss_median: float
    miss_p95: float
    exceed_share: float
    false_alarm_median: float
    false_alarm_p95: float
    #: The share of the splits in which no other model raised fewer false alarms.
    best_share: float


@dataclass(frozen=True, eq=False)
class BudgetCurve:
    """One model's threshold and rates at each of some miss budgets."""

    thresholds: Floats
    rates: dict[str, Rates]


def tunable_models(sample: Sample, models: Sequence[str]) -> tuple[tuple[str, ...], tuple[Notice, ...]]:
    """The models that have a threshold to move. Raises unless there are two, and a class to catch."""
    if sample.outcome is None:
        problem = "A miss budget needs a positive class, the option to catch, in every track."
        raise SelectionError(problem, remedy="Choose one, or compare at the default threshold.")
    hard = [m for m in models if (a := sample.answers(m)).usable.any() and a.hard[a.usable].all()]
    if not hard:
        return tuple(models), ()
    problem = f"{listed(hard)} gave hard labels only, with no score to put a threshold on"
    if len(models) - len(hard) < 2:
        raise SelectionError(f"{problem}.", remedy="Compare at the default threshold, or choose models with scores.")
    return tuple(m for m in models if m not in hard), (Notice("hard_labels", f"Left out: {problem}."),)


def shared_sweeps(sample: Sample, models: Sequence[str], shared: Bools) -> dict[str, Sweep]:
    """`shared` must be the cases that all of `models` scored. Raises unless they hold both classes."""
    kinds = classes(sample)
    for name, rows in (("positive", kinds.positive), ("negative", kinds.negative)):
        if not (rows & shared).any():
            problem = f"None of the shared cases is {name}, so misses cannot be traded against false alarms."
            raise SelectionError(problem, remedy="Widen the filter, or compare at the default threshold.")
    if shared.all():
        return {model: scored(sample, model).sweep for model in models}
    key = ("shared sweeps", tuple(models))
    return sample.cached(key, lambda: {model: scored(sample, model).within(shared) for model in models})


def miss_budget_stops(sweep: Sweep, budgets: Sequence[float]) -> Ints:
    """-1 where there is no positive to tune on."""
    if not all(0 <= budget < 1 for budget in budgets):
        raise InputError("A miss budget is a share from 0 up to 1.", remedy="For 5%, give 0.05.")
    return np.array([-1 if (stop := miss_budget_stop(sweep, budget)) is None else stop for budget in budgets])


def budget_curve(sweep: Sweep, budgets: Sequence[float]) -> BudgetCurve:
    stops = miss_budget_stops(sweep, budgets)
    return BudgetCurve(sweep.thresholds[stops], tabulate(OF_SCORE, sweep, stops))


def held_out(
    sample: Sample,
    decided: Sequence[Predictions],
    shared: Bools,
    *,
    max_miss: float,
    splits: int,
    seed: int,
    progress: Progress | None,
) -> tuple[tuple[HeldOut, ...], tuple[Pair, ...]]:
    """Each model on the same half-splits, and the paired differences in the share of negatives passed."""
    kinds, misses, alarms = classes(sample), {}, {}
    for place, predictions in enumerate(decided):

        def report(share: float, place: int = place) -> None:
            if progress:
                progress((place + share) / len(decided))

        score = np.where(shared, predictions.values, np.nan)
        counts = held_out_counts(
            score,
            kinds.positive,
            sample.groups,
            lambda half: miss_budget_stops(half, [max_miss]),
            weights=sample.weights,
            splits=splits,
            seed=seed,
            progress=report,
        )
        misses[predictions.model], alarms[predictions.model] = MISS_RATE.of(counts)[0], FALSE_ALARM_RATE.of(counts)[0]
    judged = ~np.isnan(misses[decided[0].model] + alarms[decided[0].model])
    if not judged.any():
        return (), ()
    alarms = {model: rates[judged] for model, rates in alarms.items()}
    fewest = np.min(list(alarms.values()), axis=0)
    records = tuple(_record(model, misses[model][judged], alarms[model], fewest, max_miss) for model in alarms)
    if np.count_nonzero(judged) < FEWEST_SPLITS:
        return records, ()
    return records, _false_alarm_pairs(decided, alarms, kinds.negative & shared, sample)


def _record(model: str, misses: Floats, alarms: Floats, fewest: Floats, max_miss: float) -> HeldOut:
    (_, miss_median, miss_p95) = percentiles(misses).tolist()
    (_, alarm_median, alarm_p95) = percentiles(alarms).tolist()
    exceeded, best = float(np.mean(misses > max_miss)), float(np.mean(alarms == fewest))
    return HeldOut(model, len(misses), miss_median, miss_p95, exceeded, alarm_median, alarm_p95, best)


def _false_alarm_pairs(
    decided: Sequence[Predictions], alarms: Mapping[str, Floats], negatives: Bools, sample: Sample
) -> tuple[Pair, ...]:
    tests = []
    for a, b in combinations(decided, 2):
        fixed = paired(a.correct, b.correct, negatives, groups=sample.groups, weights=sample.weights)
        tests.append((None, a.model, b.model, with_tuning(fixed, alarms[b.model] - alarms[a.model])))
    return holm_corrected(tests)
