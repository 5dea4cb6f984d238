import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from statsmodels.stats.proportion import proportion_confint

from cutline.stats.rates import rate
from cutline.stats.slices import auroc_interval, rates_by
from cutline.stats.wilson import Z_95


def test_rates_by_slice_match_statsmodels_and_the_grouped_rate():
    rng = np.random.default_rng(0)
    slice, groups = rng.integers(3, size=300), rng.integers(40, size=300)
    hits = rng.random(40)[groups] < rng.random(300)
    alone, grouped = rates_by(slice, 4, hits), rates_by(slice, 4, hits, groups)
    for number in range(3):
        own = slice == number
        expected = proportion_confint(hits[own].sum(), own.sum(), method="wilson")
        assert (alone.low[number], alone.high[number]) == pytest.approx(expected)
        assert grouped.at(number) == rate(hits, own, groups=groups)
    assert alone.at(3).value is grouped.at(3).value is None


def test_the_auroc_interval_is_delongs_from_all_pairs():
    rng = np.random.default_rng(1)
    outcome = rng.random(90) < 0.3
    score = np.round(rng.normal(outcome), 1)
    wins = (np.sign(score[outcome][:, None] - score[~outcome]) + 1) / 2
    error = np.sqrt(wins.mean(1).var(ddof=1) / wins.shape[0] + wins.mean(0).var(ddof=1) / wins.shape[1])
    value, low, high = auroc_interval(score, outcome)
    assert value == pytest.approx(roc_auc_score(outcome, score))
    width = np.log(high / (1 - high)) - np.log(low / (1 - low))
    assert width * value * (1 - value) == pytest.approx(2 * Z_95 * error)
    copied = auroc_interval(score.repeat(4), outcome.repeat(4), np.arange(90).repeat(4))
    assert copied == pytest.approx((value, low, high), abs=0.005)


def test_a_perfect_ranking_of_few_cases_keeps_a_wide_interval():
    outcome = np.arange(20) >= 15
    low, _ = proportion_confint(5, 5, method="wilson")
    assert auroc_interval(np.arange(20.0), outcome) == pytest.approx((1, low, 1))
    assert auroc_interval(np.arange(5.0), outcome[:5]) is None
