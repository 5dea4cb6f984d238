import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, hypergeom
from sklearn import metrics

from benchmarks.labelling import coverage, false_warnings
from cutline.rules.goals import Goal
from cutline.rules.holdout import held_out
from cutline.rules.knob import Knob
from cutline.rules.measure import tabulate
from cutline.rules.metrics import PRECISION, RECALL
from cutline.stats.calibration import reliability
from cutline.stats.paired import paired
from cutline.stats.rates import rate
from cutline.stats.recalibration import fit_isotonic
from cutline.stats.sampling import randomness
from cutline.stats.splits import Splits, half_splits
from cutline.stats.sweep import Sweep
from cutline.stats.traffic import days_covered
from cutline.stats.weights import Weights

SEEDS = st.integers(0, 10**6)


def cases(seed, n=60):
    rng = np.random.default_rng(seed)
    truth = np.arange(n) % 3 == 0
    return (rng.random(n) * 0.7 + 0.3 * truth).round(1), truth, rng.integers(1, 6, n)


@given(SEEDS)
def test_weighted_figures_equal_scikit_learns(seed):
    score, truth, weight = cases(seed)
    sweep, flagged = Sweep(score, truth, None, Weights(weight / 7)), score >= 0.5
    found = tabulate((PRECISION, RECALL), sweep, sweep.stops(np.array([0.5])))
    ours = [found["precision"].value[0], found["recall"].value[0], sweep.auroc, sweep.average_precision]
    oracles = (
        (metrics.precision_score, flagged),
        (metrics.recall_score, flagged),
        (metrics.roc_auc_score, score),
        (metrics.average_precision_score, score),
    )
    assert ours == pytest.approx([oracle(truth, given, sample_weight=weight) for oracle, given in oracles])
    assert reliability(score, truth, weights=sweep.weights).brier == pytest.approx(
        metrics.brier_score_loss(truth, score, sample_weight=weight)
    )
    assert all(0 <= rates.low[0] <= rates.value[0] <= rates.high[0] <= 1 for rates in found.values())


@given(
    SEEDS,
    st.sampled_from(
        [
            Goal(max_miss=0.2, certify=False),
            Goal(max_error=0.4, certify=False),
            Goal(best_f1=True),
            Goal(max_false_alarm=0.25, certify=False),
        ]
    ),
)
def test_whole_weights_tune_as_repeated_cases_do(seed, goal):
    score, truth, weight = cases(seed)
    weighted, repeated = (
        Sweep(score, truth, None, Weights(weight * 1.0)),
        Sweep(score.repeat(weight), truth.repeat(weight)),
    )
    assert goal.stop(weighted) == goal.stop(repeated)
    for ours, theirs in (
        (fit(score, truth, weighted.weights), fit(repeated.score, repeated.outcome)) for fit in [fit_isotonic]
    ):
        assert ours.y == pytest.approx(theirs.y)


def test_weighted_held_out_counts_match_brute_force():
    (score, truth, weight), expected = cases(1), []
    for half in half_splits(60, splits=5):
        threshold = np.sort(score[half & truth].repeat(weight[half & truth]))[int(0.25 * weight[half & truth].sum())]
        expected.append(np.average(score[~half & truth] < threshold, weights=weight[~half & truth]))
    axis = Knob.over(score, truth, None, Weights(weight * 1.0))
    assert held_out([axis], Goal(max_miss=0.25, certify=False), Splits(5)).values == pytest.approx(expected)


def test_equal_weights_give_nearly_the_exact_interval():
    found, exact = rate(np.arange(200) < 30, weights=Weights(np.ones(200))), binomtest(30, 200).proportion_ci()
    assert (found.low, found.high) == pytest.approx(exact, abs=0.002)


def test_a_weighted_difference_is_that_of_the_weighted_rates():
    score, truth, weight = cases(2)
    found = paired(score >= 0.5, truth, weights=Weights(weight * 1.0))
    assert found.difference == pytest.approx(np.average((score >= 0.5) * 1.0 - truth, weights=weight))
    assert found.low < found.difference < found.high


def test_the_test_of_randomness_uses_hypergeometric_tails():
    pool = np.repeat([0.0, 1.0], [900, 100])
    assert randomness(pool, np.repeat([0.0, 1.0], [38, 12])) == pytest.approx(4 * hypergeom.sf(11, 1000, 100, 50))


def test_random_labels_are_rarely_called_biased():
    assert max(false_warnings(200).values()) <= 0.025


def test_reweighted_intervals_cover():
    assert min(coverage(60).values()) >= 0.88  # the least of 90 noisy shares


@pytest.mark.parametrize(
    ("hours", "days"),
    [
        (np.arange(7 * 24), 7),
        (np.arange(7).repeat(20) * 24, 7),
        (np.r_[0:48, 240:288], 4),
        ([5, 5], 1),
        ([0.5, 240.5], 20),
    ],
)
def test_days_covered(hours, days):
    assert days_covered(np.array(hours) * 3600.0) == pytest.approx(days, rel=0.01)
