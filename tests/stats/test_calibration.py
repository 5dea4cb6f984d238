import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.special import expit, log_softmax, logit, softmax
from sklearn.calibration import _sigmoid_calibration
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score
from statsmodels.stats.proportion import proportion_confint

from cutline.schema.coded import Coded
from cutline.stats.auroc import auroc_influence
from cutline.stats.calibration import reliability, rounding_floor
from cutline.stats.recalibration import fit_isotonic, fit_platt, fit_temperature, temperature_floor
from cutline.stats.separation import estimate, mean_error_over_coverage
from cutline.stats.signals import Distributions, calibrate
from cutline.stats.sweep import Sweep

CASES = st.lists(st.tuples(st.integers(0, 100), st.booleans()), min_size=1, max_size=60)


def arrays(cases):
    return np.array([k / 100 for k, _ in cases]), np.array([y for _, y in cases])


def overconfident(n, seed=0):
    rng = np.random.default_rng(seed)
    z = rng.normal(0, 1.5, n)
    return expit(2.5 * z + 0.5), rng.random(n) < expit(z)


def listed(p):
    n, k = p.shape
    options = Coded(np.tile(np.arange(k, dtype=np.int32), n), tuple(map(str, range(k))))
    return Distributions(np.repeat(np.arange(n), k), options, p.ravel(), n)


@given(CASES, st.sampled_from([1, 7, 10, 100]))
def test_figures_agree_with_integer_binning_and_scikit_learn(cases, bins):
    p, y = arrays(cases)
    result, index = reliability(p, y, bins=bins), np.array([min(k * bins // 100, bins - 1) for k, _ in cases])
    assert result.ece == pytest.approx(sum(abs((p - y)[index == at].sum()) for at in set(index)) / len(p))
    for bucket, at in zip(result.bins, sorted(set(index)), strict=True):
        wilson = proportion_confint(y[index == at].sum(), (index == at).sum(), method="wilson")
        assert (bucket.observed.low, bucket.observed.high) == pytest.approx(wilson, abs=1e-9)
    assert result.brier == pytest.approx(brier_score_loss(y.astype(int), p, labels=[0, 1]))
    assert result.brier == pytest.approx(result.miscalibration - result.discrimination + result.uncertainty)
    best = IsotonicRegression().fit_transform(p, y.astype(float))
    assert result.miscalibration == pytest.approx(result.brier - np.mean((best - y) ** 2), abs=1e-12)
    assert result.auroc == (pytest.approx(roc_auc_score(y, p)) if 0 < y.sum() < len(y) else None)


def test_log_loss_agrees_with_scikit_learn_and_reads_a_served_zero_as_rounding():
    p, y = overconfident(300)
    assert reliability(p, y).log_loss == pytest.approx(log_loss(y, p))
    assert reliability(np.array([0.0, 0.5]), np.array([True, True])).log_loss == pytest.approx(-np.log(0.0025) / 2)


@given(CASES, st.integers(1, 12))
def test_equal_count_bins_never_split_ties(cases, bins):
    p, y = arrays([(k // 10 * 10, y) for k, y in cases])
    found = reliability(p, y, bins=bins, binning="count").bins
    assert len(found) <= bins and sum(bucket.observed.total for bucket in found) == len(p)
    for one in found:
        assert one.observed.total == ((p >= one.low) & ((p < one.high) | (one is found[-1]))).sum()


def test_equal_count_bins_are_equal_without_ties():
    assert [bucket.observed.total for bucket in reliability(*overconfident(200), binning="count").bins] == [20] * 10


def test_the_ece_of_a_perfect_model_is_what_such_a_model_shows():
    rng = np.random.default_rng(0)
    p = rng.beta(4, 1, 200)
    index = np.minimum(p * 10, 9).astype(int)
    eces = [np.abs(np.bincount(index, weights=p - (rng.random(200) < p))).sum() / 200 for _ in range(3000)]
    result = reliability(p, rng.random(200) < p)
    assert result.ece_if_calibrated == pytest.approx(np.mean(eces), rel=0.04)
    assert result.ece_if_calibrated_p95 == pytest.approx(np.quantile(eces, 0.95), rel=0.06)
    y = rng.random(200) < p
    copies = reliability(np.repeat(p, 5), np.repeat(y, 5), np.repeat(np.arange(200), 5))
    assert copies.ece_if_calibrated == pytest.approx(np.mean(eces), rel=0.15)


def test_the_floor_tells_rounding_from_tiny_probabilities():
    assert rounding_floor(np.array([0, 0.07, 1])) == 0.005
    assert rounding_floor(np.array([0, 0.1234, 1])) == 0.00005
    assert rounding_floor(np.array([1e-12, 0.5])) == 5e-13
    assert rounding_floor(np.array([1e-40, 0.5, 1])) == 1e-15
    assert temperature_floor(listed(np.array([[1e-40, 0.25, 0.75]]))) == 5e-41
    assert temperature_floor(listed(np.eye(51)[:2])) == pytest.approx(0.0001)


@pytest.mark.parametrize("decimals", [1, 15])
def test_platt_agrees_with_scikit_learn(decimals):
    p, y = overconfident(500)
    p = p.round(decimals)
    fitted = fit_platt(p, y, floor=0.005)
    a, b = _sigmoid_calibration(logit(np.clip(p, 0.005, 0.995)), y)
    assert (fitted.slope, fitted.intercept) == pytest.approx((-a, -b), abs=1e-3)


@given(CASES)
def test_fits_survive_ties_separation_and_one_class(cases):
    p, y = arrays(cases)
    platt = calibrate(p, fit_platt(p, y, floor=0.005))
    targets = np.where(y, (y.sum() + 1) / (y.sum() + 2), 1 / ((~y).sum() + 2))
    assert platt.mean() == pytest.approx(targets.mean(), abs=1e-6)
    grid = np.linspace(0, 1, 203)
    oracle = IsotonicRegression(out_of_bounds="clip").fit(p, y.astype(float)).predict(grid)
    assert calibrate(grid, fit_isotonic(p, y)) == pytest.approx(oracle, abs=1e-9)


@pytest.mark.parametrize("sharpness", [0.5, 12])
def test_temperature_minimises_log_loss_over_the_logits(sharpness):
    rng = np.random.default_rng(0)
    z = rng.normal(0, 2, (400, 6))
    gold, rows = (z + rng.gumbel(size=z.shape)).argmax(axis=1), np.arange(400) % 4 > 0
    table = listed(softmax(z * sharpness, axis=1))
    fitted = fit_temperature(table, table.option.codes == gold[table.row], rows, floor=temperature_floor(table))
    oracle = minimize_scalar(
        lambda t: -log_softmax(z * sharpness / t, axis=1)[rows, gold[rows]].sum(), bounds=(0.1, 50), method="bounded"
    )
    assert fitted.temperature == pytest.approx(oracle.x, rel=1e-4)


def test_the_auroc_interval_agrees_with_the_bootstrap():
    p, y = overconfident(300)
    sweep, rng = Sweep(p.round(1), y), np.random.default_rng(0)
    drawn = [Sweep(sweep.score[rows], y[rows]).auroc for rows in rng.integers(0, 300, (2000, 300))]
    found = estimate(sweep.auroc, auroc_influence(sweep.score, y, np.ones(300))[1])
    assert found.high - found.value == pytest.approx(1.96 * np.std(drawn), rel=0.06)
    copies = Sweep(np.repeat(sweep.score, 4), np.repeat(y, 4))
    assert estimate(
        *auroc_influence(copies.score, copies.outcome, np.ones(1200)), np.repeat(np.arange(300), 4)
    ).high == pytest.approx(found.high)


@given(CASES)
def test_mean_error_over_coverage_agrees_with_brute_force(cases):
    p, y = arrays([(k // 20, y) for k, y in cases])
    wrong = np.array([(~y)[p == value].mean() for value in np.sort(p)[::-1]])
    assert mean_error_over_coverage(Sweep(p, y)) == pytest.approx(np.mean(wrong.cumsum() / np.arange(1, len(p) + 1)))
