from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats import contingency_tables, inter_rater, multitest

from cutline.rules.metrics import FALSE_ALARM_RATE
from cutline.stats import paired as module
from cutline.stats.agreement import kappa
from cutline.stats.budgets import miss_budget_stop
from cutline.stats.frontier import frontier
from cutline.stats.holdout import held_out_counts
from cutline.stats.paired import difference_interval, holm, mcnemar, paired, sign_flip, with_tuning
from cutline.stats.sweep import Sweep

counts = st.integers(0, 400)


@given(counts, counts)
def test_mcnemar_matches_statsmodels(only_a, only_b):
    expected = contingency_tables.mcnemar([[5, only_a], [only_b, 5]], exact=True).pvalue
    assert mcnemar(only_a, only_b) == pytest.approx(expected, rel=1e-9, abs=0)


@given(st.lists(st.integers(-4, 4), min_size=1, max_size=10))
def test_the_grouped_test_matches_every_swap_of_whole_groups(leads):
    totals = np.array(list(product((1, -1), repeat=len(leads)))) @ leads
    assert sign_flip(np.array(leads)) == pytest.approx(np.mean(np.abs(totals) >= abs(sum(leads))))


def test_many_groups_pass_smoothly_to_the_normal_limit(monkeypatch):
    leads = np.random.default_rng(1).integers(-3, 4, 3000)
    exact = sign_flip(leads)
    monkeypatch.setattr(module, "_EXACT_WORK", 0)
    assert sign_flip(leads) == pytest.approx(exact, abs=2e-3)


@pytest.mark.parametrize(("a", "b", "n"), [(58, 67, 400), (0, 0, 30), (7, 0, 25), (1, 12, 14), (3, 3, 6)])
def test_the_interval_ends_where_the_score_test_starts_to_reject(a, b, n):
    for end in difference_interval(a, b, n):

        def misfit(share, end=end):
            return -stats.multinomial.logpmf([a, b, n - a - b], n, [share + end, share, 1 - 2 * share - end])

        bounds = (max(0, -end), (1 - end) / 2)
        share = optimize.minimize_scalar(misfit, bounds=bounds, method="bounded", options={"xatol": 1e-12}).x
        z = (a - b - n * end) / np.sqrt(n * (2 * share + end * (1 - end)))
        assert abs(z) == pytest.approx(stats.norm.ppf(0.975), abs=1e-4)


def test_on_many_cases_the_interval_is_scipys_paired_one():
    a, b = np.random.default_rng(0).random((2, 20_000)) < [[0.8], [0.7]]
    result, expected = paired(a, b), stats.ttest_rel(a * 1.0, b * 1.0).confidence_interval()
    assert (result.low, result.high) == pytest.approx(tuple(expected), abs=5e-5)


def test_copies_within_a_group_add_no_evidence():
    a, b = np.random.default_rng(0).random((2, 80)) < [[0.8], [0.6]]
    once, copied = paired(a, b), paired(a.repeat(5), b.repeat(5), groups=np.arange(80).repeat(5))
    assert (copied.low, copied.high, copied.p_value) == pytest.approx((once.low, once.high, once.p_value))
    assert paired(a, b, groups=np.arange(80)).p_value == once.p_value


def false_findings(samples, *, n, splits, budget=0.05):
    """How often two equally good models differ clearly at a miss budget: as fixed, and allowing for the tuning."""
    rng, found = np.random.default_rng(0), []
    for seed in range(samples):
        gold, passed, alarms = rng.random(n) < 0.4, [], []
        for score in rng.normal(1.5 * gold, size=(2, n)):
            sweep = Sweep(score, gold)
            passed.append(score < sweep.threshold(miss_budget_stop(sweep, budget)))
            counts = held_out_counts(
                score, gold, None, lambda half: np.array([miss_budget_stop(half, budget)]), splits=splits, seed=seed
            )
            alarms.append(FALSE_ALARM_RATE.of(counts)[0])
        fixed = paired(*passed, ~gold)
        found.append((fixed.clear, with_tuning(fixed, alarms[1] - alarms[0]).clear))
    return np.mean(found, axis=0)


def test_tuned_thresholds_fool_mcnemar_but_not_the_widened_test():
    as_fixed, widened = false_findings(150, n=400, splits=30)
    assert as_fixed > 0.15
    assert widened <= 0.08


def test_extremes():
    right = np.ones(10, dtype=bool)
    assert paired(right, ~right).high == 1
    assert paired(right, right).low < 0 < paired(right, right).high
    assert paired(right, right, ~right).difference is None


@pytest.mark.parametrize("p_values", [[0.01, 0.04, 0.03, 0.5], [0.02, 0.02, 1.0], [0.3]])
def test_holm_matches_statsmodels_and_skips_missing_tests(p_values):
    adjusted = holm([np.nan, *p_values])
    assert np.isnan(adjusted[0])
    assert adjusted[1:] == pytest.approx(multitest.multipletests(p_values, method="holm")[1])


@given(st.lists(st.tuples(*[st.sampled_from([0, 1, 2, 3, np.nan])] * 2), max_size=12))
def test_the_frontier_matches_brute_force(points):
    expected = [
        not np.isnan(c + q) and not any(c2 <= c and q2 >= q and (c2, q2) != (c, q) for c2, q2 in points)
        for c, q in points
    ]
    assert frontier([c for c, _ in points], [q for _, q in points]).tolist() == expected


@pytest.mark.parametrize("classes", [2, 5])
def test_kappa_matches_statsmodels_and_scikit_learn(classes):
    rng = np.random.default_rng(classes)
    a = rng.integers(classes, size=200)
    b = np.where(rng.random(200) < 0.6, a, rng.integers(classes - 1, size=200))
    expected = inter_rater.cohens_kappa(np.bincount(a * classes + b, minlength=classes**2).reshape(classes, classes))
    for result in (kappa(a, b), kappa(a.repeat(3), b.repeat(3), groups=np.arange(200).repeat(3))):
        assert result.value == pytest.approx(cohen_kappa_score(a, b))
        assert (result.low, result.high) == pytest.approx((expected.kappa_low, expected.kappa_upp))


def test_kappa_claims_nothing_it_cannot_measure():
    zeros, mixed = np.zeros(6, dtype=int), np.arange(6) % 2
    assert kappa(zeros, zeros) is None
    assert kappa(zeros[:0], zeros[:0]) is None
    assert (kappa(mixed, mixed).value, kappa(mixed, mixed).low) == (1, None)
