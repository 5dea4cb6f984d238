import numpy as np
import pytest
from scipy.stats import binom, fisher_exact, ks_2samp

from cutline.stats.monitoring import judge_target, score_shift, share_shift


@pytest.mark.parametrize(("failures", "n", "budget"), [(0, 0, 0.05), (3, 60, 0.05), (30, 200, 0.1), (5, 5, 0.5)])
def test_evidence_is_the_mean_likelihood_ratio(failures, n, budget):
    ratios = [
        binom.pmf(failures, n, budget + (1 - budget) / 2**j) / binom.pmf(failures, n, budget) for j in range(1, 9)
    ]
    assert judge_target(failures, n, budget).evidence == pytest.approx(np.mean(ratios))


def test_checking_after_every_case_rarely_fails_a_rule_that_holds():
    alive = np.array([1.0])
    for n in range(1, 301):
        alive = np.convolve(alive, [0.95, 0.05])[: judge_target(0, n, 0.05).breaking_count]
    assert 0.005 < 1 - alive.sum() <= 0.05


def test_verdicts():
    verdicts = [judge_target(*counts, 0.05).verdict for counts in ((0, 0), (1, 58), (1, 59), (6, 10), (60, 200))]
    assert verdicts == ["too_few", "too_few", "no_evidence", "broken", "broken"]
    edge = judge_target(0, 200, 0.05).breaking_count
    assert [judge_target(edge, 200, 0.05, rules=rules).verdict for rules in (1, 10)] == ["broken", "no_evidence"]
    assert [judge_target(1, 500, budget).verdict for budget in (0, 1)] == ["broken", "no_evidence"]


def test_a_shift_must_be_both_real_and_large():
    rng = np.random.default_rng(0)
    before = rng.random(100_000)
    assert score_shift(before, rng.random(500) ** 2).shifted
    assert not score_shift(before, rng.random(5) ** 2).shifted
    assert not score_shift(before, before + 0.02).shifted
    assert share_shift((100, 1000), (200, 1000)).shifted
    assert not share_shift((100, 1000), (2, 10)).shifted
    assert not share_shift((100_000, 10**6), (103_000, 10**6)).shifted
    assert score_shift(before, before[:0]) is None and share_shift((1, 2), (0, 0)) is None


def test_the_limiting_laws_agree_with_the_exact_tests():
    rng = np.random.default_rng(0)
    before, after = rng.random(4000).round(2), (rng.random(3000) ** 1.1).round(2)
    assert score_shift(before, after).p_value == pytest.approx(ks_2samp(before, after).pvalue, rel=0.1)
    exact = fisher_exact([[3000, 47_000], [3200, 46_800]]).pvalue
    assert share_shift((3000, 50_000), (3200, 50_000)).p_value == pytest.approx(exact, rel=0.1)
