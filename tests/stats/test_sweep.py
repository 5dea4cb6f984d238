from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from statsmodels.stats.proportion import proportion_confint

from cutline.rules.goals import Goal
from cutline.stats.budgets import allowed, error_budget_stops, false_alarm_stop, miss_budget_stop
from cutline.stats.rates import rate
from cutline.stats.sweep import Sweep
from cutline.stats.wilson import wilson

# One decimal, so that ties are common; either class may be empty.
cases = st.lists(st.tuples(st.integers(0, 10), st.booleans()), min_size=1, max_size=40).map(
    lambda rows: (np.array([score / 10 for score, _ in rows]), np.array([gold for _, gold in rows]))
)
budgets = st.integers(0, 100).map(lambda n: n / 100)


def counts(score, gold, threshold):
    flagged = np.zeros(len(score), dtype=bool) if threshold is None else score >= threshold
    return int((flagged & gold).sum()), int((flagged & ~gold).sum())


def candidates(score):
    """Every operating point, from flagging nothing down."""
    return [None, *sorted(set(score), reverse=True)]


@given(cases, st.integers(-1, 21))
def test_any_threshold_has_the_counts_of_a_direct_comparison(data, twentieths):
    sweep, threshold = Sweep(*data), twentieths / 20
    stop = sweep.stop(threshold)
    assert (sweep.tp[stop], sweep.fp[stop]) == counts(*data, threshold)


@given(cases)
def test_auroc_and_average_precision_agree_with_scikit_learn(data):
    score, gold = data
    sweep = Sweep(score, gold)
    assert sweep.auroc == (pytest.approx(metrics.roc_auc_score(gold, score)) if 0 < gold.sum() < len(gold) else None)
    assert sweep.average_precision == (
        pytest.approx(metrics.average_precision_score(gold, score)) if gold.any() else None
    )


@given(st.integers(1, 500), st.floats(0, 1))
def test_intervals_agree_with_statsmodels(total, share):
    count = round(total * share)
    found = wilson(count, total).at(0)
    assert (found.low, found.high) == pytest.approx(proportion_confint(count, total, method="wilson"), abs=1e-12)


def test_a_rate_with_no_denominator_is_undefined_and_says_why():
    found = rate(np.array([True]), np.array([False]), reason="no positives")
    assert (found.value, found.low, found.reason) == (None, None, "no positives")


@given(cases, st.integers(0, 1000), st.booleans())
def test_rates_along_the_sweep_equal_rates_at_each_threshold(data, seed, grouped):
    score, _ = data
    rng = np.random.default_rng(seed)
    groups = rng.integers(0, 6, len(score)) if grouped else None
    among = rng.random((2, len(score))) < 0.8
    hits = among & (rng.random((2, len(score))) < 0.5)
    sweep = Sweep(*data, groups)
    found = sweep.rates(np.arange(len(sweep)), hits=tuple(hits), among=tuple(among))
    for stop, threshold in enumerate(sweep.thresholds):
        flagged = score >= threshold
        direct = rate(np.where(flagged, *hits), np.where(flagged, *among), groups=groups)
        assert vars(found.at(stop)) == pytest.approx(vars(direct))


def test_a_grouped_interval_matches_a_bootstrap_of_whole_groups():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(300), rng.integers(1, 9, 300))
    hits = rng.random(len(groups)) < rng.beta(0.6, 1.2, 300)[groups]
    drawn = rng.integers(0, 300, (4000, 300))
    shares = np.bincount(groups, hits)[drawn].sum(axis=1) / np.bincount(groups)[drawn].sum(axis=1)
    found, naive = rate(hits, groups=groups), rate(hits)
    assert (found.low, found.high) == pytest.approx(np.quantile(shares, [0.025, 0.975]), abs=0.004)
    assert found.high - found.low > 1.4 * (naive.high - naive.low)


def test_thinning_keeps_real_stops_the_ends_and_those_asked_for():
    rng = np.random.default_rng(0)
    sweep = Sweep(rng.random(50_000), rng.random(50_000) < 0.001)
    stops = sweep.thinned(400, keep=[12_345])
    assert len(stops) <= 404
    assert {0, 12_345, len(sweep) - 1} <= set(stops)
    assert set(sweep.tp[stops]) == set(range(sweep.positives + 1))


def test_a_budget_is_counted_exactly():
    for hundredths in range(101):
        n = np.arange(400)
        assert allowed(hundredths / 100, n).tolist() == [int(Fraction(hundredths, 100) * total) for total in range(400)]


@given(cases, budgets)
def test_budgets_pick_what_brute_force_picks(data, budget):
    score, gold = data
    sweep, exact = Sweep(score, gold), Fraction(str(budget))
    points = [counts(score, gold, threshold) for threshold in candidates(score)]
    positives, negatives = points[-1]
    keeps_misses = [i for i, (tp, _) in enumerate(points) if positives - tp <= exact * positives]
    keeps_alarms = [i for i, (_, fp) in enumerate(points) if fp <= exact * negatives]
    keeps_errors = [i for i, (tp, fp) in enumerate(points) if fp <= exact * (tp + fp)]
    assert miss_budget_stop(sweep, budget) == (keeps_misses[0] if positives else None)
    assert false_alarm_stop(sweep, budget) == (keeps_alarms[-1] if negatives else None)
    assert error_budget_stops(sweep, budget)[0] == keeps_errors[-1]


@given(cases, st.integers(1, 9), st.integers(1, 9))
def test_the_cheapest_stop_is_the_highest_of_least_cost(data, miss, alarm):
    score, gold = data
    costs = [(gold.sum() - tp) * miss + fp * alarm for tp, fp in (counts(*data, t) for t in candidates(score))]
    assert Goal(miss_cost=miss / 10, false_alarm_cost=alarm / 10).stop(Sweep(score, gold)) == costs.index(min(costs))


def test_one_grouped_stop_has_the_rates_that_it_has_among_many():
    rng = np.random.default_rng(0)
    outcome = rng.random(200) < 0.4
    sweep = Sweep(rng.integers(0, 8, 200).astype(float), outcome, rng.integers(0, 40, 200), sign=-1)
    for hits, among in (((outcome, False), (True, False)), ((False, outcome), (outcome, outcome))):
        together = sweep.rates(np.arange(len(sweep)), hits=hits, among=among)
        alone = [sweep.rates(np.array([stop]), hits=hits, among=among).at(0) for stop in range(len(sweep))]
        assert alone == [together.at(stop) for stop in range(len(sweep))]
