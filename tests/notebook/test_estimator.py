import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import check_estimator

import cutline
from cutline import CertifiedThresholdClassifier
from cutline.notebook.estimator import NotCertifiedWarning


def cases(n, seed=0):
    rng = np.random.default_rng(seed)
    gold = rng.random(n) < 0.4
    return rng.normal(gold[:, None], size=(n, 2)), np.where(gold, "spam", "ham")


@pytest.mark.filterwarnings("ignore")
def test_it_passes_the_estimator_checks():
    results = check_estimator(CertifiedThresholdClassifier(LogisticRegression(), uncertified="warn"), on_fail=None)
    results = [result for result in results if "Name it with pos_label" not in str(result["exception"])]
    assert len(results) > 40
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@pytest.mark.parametrize(
    ("classifier", "label"), [(KNeighborsClassifier(15, weights="distance"), "spam"), (RidgeClassifier(), "ham")]
)
def test_the_budget_holds_on_new_cases_even_for_a_classifier_that_memorises(classifier, label):
    fitted = CertifiedThresholdClassifier(classifier, max_miss=0.1, confidence=0.99, pos_label=label).fit(*cases(2000))
    features, labels = cases(5000, seed=1)
    assert fitted.certified_ and fitted.rule_.in_sample.n == 600
    assert 0.01 < np.mean(fitted.predict(features)[labels == label] != label) < 0.1


def test_a_group_stays_on_one_side_of_the_split():
    features, labels = cases(1000)
    twice = np.repeat(np.arange(1000), 2)
    memory = CertifiedThresholdClassifier(KNeighborsClassifier(1), max_false_alarm=0.9, pos_label="spam")
    rule = memory.fit(features[twice], labels[twice], groups=twice).rule_
    assert rule.certificate.grouped and rule.in_sample.accuracy.value < 0.75


def test_a_frozen_classifier_is_certified_on_every_case():
    classifier, (features, labels) = LogisticRegression().fit(*cases(200, seed=2)), cases(500)
    fitted = CertifiedThresholdClassifier(FrozenEstimator(classifier), pos_label="spam").fit(features, labels)
    scores = classifier.predict_proba(features)[:, 1]
    assert fitted.threshold_ == cutline.threshold(labels == "spam", scores, max_miss=0.05, confidence=0.95).threshold


def test_too_few_cases_raise_or_are_marked_uncertified():
    with pytest.raises(ValueError, match="It takes 59 labelled positives"):
        CertifiedThresholdClassifier(LogisticRegression(), pos_label="spam").fit(*cases(100))
    with pytest.warns(NotCertifiedWarning):
        fitted = CertifiedThresholdClassifier(LogisticRegression(), pos_label="spam", uncertified="warn").fit(
            *cases(100)
        )
    assert not fitted.certified_ and fitted.threshold_ is not None


def test_words_need_a_positive_label():
    with pytest.raises(ValueError, match="pos_label"):
        CertifiedThresholdClassifier(LogisticRegression()).fit(*cases(600))


@pytest.mark.parametrize("shape", [np.asarray, csr_array, pd.DataFrame, np.ndarray.tolist])
def test_oversampled_rows_count_once(shape):
    features, labels = cases(100)
    rows = np.concatenate([np.arange(100), np.repeat(np.flatnonzero(labels == "spam"), 20)])
    with pytest.raises(ValueError, match="groups with a labelled positive"):
        CertifiedThresholdClassifier(KNeighborsClassifier(1), max_miss=0.1).fit(
            shape(features[rows]), labels[rows] == "spam"
        )
