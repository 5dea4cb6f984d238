from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cutline.stats.no_miss import no_miss_trials
from cutline.stats.points import Points, class_weights, mixed
from cutline.stats.routes import Contender, Route, cheapest, follow
from cutline.stats.splits import half_splits
from cutline.stats.sweep import Sweep
from cutline.stats.wilson import wilson

seeds = st.integers(0, 10_000)


@given(seeds, st.integers(2, 90), st.none() | st.sampled_from([0.0, 0.13, 0.9]))
def test_a_tally_agrees_with_counting_at_each_threshold(seed, n, prevalence):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random(n) < 0.1, np.nan, rng.integers(0, 8, n) / 7)
    outcome = np.r_[True, False, rng.random(n - 2) < 0.3]
    low = rng.integers(0, 12, n).astype(float)
    high = np.where(np.isnan(values), low, rng.integers(0, 30, n))
    at = np.r_[rng.permutation(8) / 7, 0.5, 0.5, np.nan, 2]
    points, weights = (
        Points(Sweep(np.nan_to_num(values), outcome), at, outcome, prevalence),
        class_weights(outcome, prevalence),
    )
    quantiles = points.quantiles((high, low), (0.5, 0.95))
    assert prevalence is None or np.average(outcome, weights=weights) == pytest.approx(prevalence)
    for row, threshold in enumerate(at):
        fate = np.where(values >= threshold, high, low)
        assert points.mean((high, low))[row] == pytest.approx(np.average(fate, weights=weights))
        assert points.share((high > 5, low > 5)).value[row] == pytest.approx(np.average(fate > 5, weights=weights))
        for share, found in zip((0.5, 0.95), quantiles, strict=True):
            assert found[row] == np.quantile(fate, share - 1e-9, weights=weights, method="inverted_cdf")


def test_an_unknown_value_is_unknown_at_every_threshold():
    outcome = np.array([False, True])
    points = Points(Sweep(np.array([0.2, 0.8]), outcome), np.array([np.nan, 0.5, 0]), outcome)
    pair = (np.array([np.nan, 1]), np.zeros(2))
    assert np.isnan([points.mean(pair), *points.quantiles(pair, [0.5])]).all()


def test_the_interval_of_another_mix_covers():
    rng = np.random.default_rng(0)
    rates = mixed(wilson(rng.binomial(120, 0.93, 4000), 120), wilson(rng.binomial(300, 0.4, 4000), 300), 0.7)
    truth = 0.7 * 0.93 + 0.3 * 0.4
    assert np.mean((rates.low <= truth) & (truth <= rates.high)) == pytest.approx(0.95, abs=0.015)


@pytest.mark.parametrize("grouped", [False, True])
def test_no_miss_trials_agree_with_tuning_each_half(grouped):
    rng = np.random.default_rng(1)
    score, caught = rng.random(60).round(1), rng.random(60) < 0.15
    groups = np.arange(60) // 4 if grouped else None
    expected = [
        np.sum(score[caught & ~half] < score[caught & half].min())
        for half in half_splits(60, groups, splits=200, seed=3)
        if (caught & half).any() and (caught & ~half).any()
    ]
    trials = no_miss_trials(score, caught, groups, splits=200, seed=3)
    assert trials.extra_misses.tolist() == expected
    assert trials.extra_miss_share == np.mean(np.array(expected) > 0)


def test_one_catch_cannot_be_held_out():
    trials = no_miss_trials(np.linspace(0, 1, 10), np.arange(10) == 4)
    assert (trials.splits, trials.extra_miss_share) == (0, None)


@settings(max_examples=25)
@given(seeds, st.sampled_from([0, 0.05, 0.2]))
def test_the_search_agrees_with_trying_every_route(seed, within):
    rng, n = np.random.default_rng(seed), 60
    contenders = []
    for skill, price in ((0.5, 1), (0.7, 4), (0.9, 20)):
        signal = rng.integers(1, 5, n) / 4
        correct = rng.random(n) < skill + signal / 4 - 0.1
        contenders.append(Contender(np.where(rng.random(n) < 0.1, np.nan, signal), correct, price * rng.random(n)))
    rows = rng.random(n) < 0.7
    floor, costs = max(contender.correct[rows].mean() for contender in contenders) - within - 1e-9, []
    for order in (order for length in (1, 2, 3) for order in permutations(range(3), length)):
        for at in product(*(contenders[model].grid for model in order[:-1])):
            correct, cost = follow(Route(order, at, 0, 0), contenders, rows)
            costs += [cost.mean()] * bool(correct.mean() >= floor)
    _, routes = cheapest(contenders, rows, within=within)
    assert routes[0].cost == pytest.approx(min(costs))
    for route in routes:
        correct, cost = follow(route, contenders, rows)
        assert (route.accuracy, route.cost) == pytest.approx((correct.mean(), cost.mean()))
