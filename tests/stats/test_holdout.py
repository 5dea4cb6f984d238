from collections import Counter
from fractions import Fraction
from functools import partial
from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest
from scipy.stats import chisquare, ks_2samp

from cutline.rules.goals import Goal
from cutline.stats.block_splits import block_counts
from cutline.stats.bloom import text_hashes
from cutline.stats.budgets import allowed, error_budget_stops
from cutline.stats.holdout import drawn_miss_rates, held_out_counts, split_miss_rates
from cutline.stats.splits import Splits, half_splits, stratified_folds
from cutline.stats.weights import Weights


def miss_rate(score, gold, tuning, budget):
    """One split, by the definition."""
    tuned, held = np.sort(score[gold & tuning]), score[gold & ~tuning]
    if not len(tuned) or not len(held):
        return np.nan
    index = int(Fraction(str(budget)) * len(tuned))
    return 1.0 if index == len(tuned) else float(np.mean(held < tuned[index]))


@pytest.mark.parametrize("budget", [0, 0.25, 0.5, 1])
def test_drawn_splits_follow_the_distribution_over_all_splits(budget):
    score = np.array([0.1, 0.3, 0.3, 0.3, 0.6, 0.8, 0.8, 0.9, 0.2, 0.3, 0.5, 0.7, 0.1])
    gold = np.arange(13) < 8
    every = (miss_rate(score, gold, np.isin(np.arange(13), half), budget) for half in combinations(range(13), 6))
    exact = Counter(np.nan_to_num(list(every), nan=-1).round(9))
    drawn = drawn_miss_rates(score[gold], 13, partial(allowed, budget), splits=100_000)
    seen = Counter(np.nan_to_num(drawn, nan=-1).round(9))
    assert set(seen) == set(exact)
    for value, count in exact.items():
        assert seen[value] / 100_000 == pytest.approx(count / exact.total(), abs=0.005)


def tied(seed, n=90):
    rng = np.random.default_rng(seed)
    gold = rng.random(n) < 0.4
    score = np.clip(rng.normal(0.4 + 0.25 * gold, 0.2), 0, 1).round(1)
    score[rng.random(n) < 0.1] = np.nan
    return score, gold, np.unique(rng.integers(0, 30, n), return_inverse=True)[1]


@pytest.mark.parametrize("seed", range(3))
def test_real_splits_agree_with_the_definition(seed):
    score, gold, groups = tied(seed)
    gold &= ~np.isnan(score)
    budgets = np.array([0, 0.05, 0.29, 1])
    slow = [
        [miss_rate(score, gold, half, b) for half in half_splits(90, groups, splits=40, seed=seed)] for b in budgets
    ]
    np.testing.assert_allclose(split_miss_rates(score, gold, groups, budgets, splits=40, seed=seed), slow)


@pytest.mark.parametrize("seed", range(3))
def test_any_rule_is_measured_on_the_other_half(seed):
    score, gold, groups = tied(seed)
    found = held_out_counts(score, gold, groups, partial(error_budget_stops, budgets=[0.2]), splits=30, seed=seed)
    for split, half in enumerate(half_splits(90, groups, splits=30, seed=seed)):
        tuning, held = half & ~np.isnan(score), ~half & ~np.isnan(score)
        within = [t for t in set(score[tuning]) if (~gold[tuning & (score >= t)]).mean() <= 0.2]
        flagged = score >= min(within, default=2)
        cells = [(held & (flagged == f) & (gold == g)).sum() for f, g in ((1, 1), (1, 0), (0, 1), (0, 0))]
        assert [cell[0, split] for cell in (found.tp, found.fp, found.fn, found.tn)] == cells


def test_every_half_is_equally_likely():
    seen = Counter(half.tobytes() for half in half_splits(7, splits=7000))
    assert len(seen) == 35
    assert all(sum(half) == 3 for half in seen)
    assert chisquare(list(seen.values())).pvalue > 0.001


def test_a_group_is_never_divided():
    _, gold, groups = tied(0)
    for parts in (*half_splits(90, groups, splits=5), *stratified_folds(gold, groups, repeats=5)):
        assert all(len(set(parts[groups == group])) == 1 for group in set(groups))


def test_folds_share_the_positives_evenly():
    gold = np.arange(103) < 22
    for fold in stratified_folds(gold, repeats=5):
        assert sorted(np.bincount(fold[gold])) == [4, 4, 4, 5, 5]


@pytest.mark.parametrize("goal", [Goal(max_miss=0.1, certify=False), Goal(max_error=0.3), Goal(max_false_alarm=0.2)])
@pytest.mark.parametrize(("weighted", "digits"), [(False, 9), (False, 2), (True, 9)])
@pytest.mark.slow
def test_counts_drawn_by_block_are_distributed_as_those_of_real_splits(goal, weighted, digits):
    rng, goal = np.random.default_rng(0), goal.uncertified if weighted else goal
    outcome, parts = rng.random(6000) < 0.4, rng.integers(3, size=6000)
    score = np.where(rng.random(6000) < 0.1, np.nan, rng.normal(1.5 * outcome).round(digits))
    weights = Weights(rng.pareto(2.5, 6000) + 0.2 if weighted else None)

    def choose(tuning):
        return np.array([-1 if (stop := goal.stop(tuning)) is None else stop])

    for how in ({"idle": np.isnan(score) & (parts == 0), "parts": None}, {"idle": None, "parts": parts}):
        real = held_out_counts(score, outcome, None, choose, weights=weights, splits=150, **how)
        drawn = block_counts(score, outcome, choose, Splits(150), weights=weights, **how)
        for cell in vars(real):
            assert ks_2samp(getattr(real, cell)[-1], getattr(drawn, cell)[-1]).pvalue > 1e-3, cell


def test_a_large_half_is_exact_and_favours_no_case():
    halves = np.array(list(half_splits(100_003, splits=40)))
    assert set(halves.sum(axis=1)) == {50_001} and halves.sum(axis=0).var() == pytest.approx(10, rel=0.03)


def test_a_texts_hash_depends_on_all_of_it_and_on_nothing_else():
    texts = ["", "a", "a\0", "é" * 9, *(f"{'x' * size}{end}" for size in (7, 8, 30) for end in "yz")]
    whole = text_hashes(pa.chunked_array([texts]))
    assert len(set(whole)) == len(texts)
    assert (text_hashes(pa.chunked_array([pa.array(["b", *texts[:4]])[1:], texts[4:]])) == whole).all()
