import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn import config_context
from sklearn.ensemble import AdaBoostClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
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


def related(groups=900):
    """Four near copies of each case, which a nearest neighbour recognises."""
    features, labels = cases(groups)
    group = np.repeat(np.arange(groups), 4)
    return features[group] + np.random.default_rng(1).normal(0, 1e-4, (len(group), 2)), labels[group] == "spam", group


def test_cross_validation_with_routing_gives_it_the_groups_unasked():
    features, labels, groups = related()
    model = CertifiedThresholdClassifier(KNeighborsClassifier(40, weights="distance"), min_recall=0.9)
    options = {"cv": GroupKFold(3), "scoring": "recall", "return_estimator": True}
    with config_context(enable_metadata_routing=True):
        folds = cross_validate(model, features, labels, params={"groups": groups}, **options)
    assert all(fitted.rule_.certificate.grouped for fitted in folds["estimator"])
    assert folds["test_score"].min() >= 0.9


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("piped", [False, True])
def test_a_wrapped_search_gets_the_groups(routing, piped):
    features, labels, groups = related(300)
    search = GridSearchCV(LogisticRegression(), {"C": [0.1, 1]}, cv=GroupKFold(2))
    model = CertifiedThresholdClassifier(make_pipeline(StandardScaler(), search) if piped else search, max_miss=0.2)
    with config_context(enable_metadata_routing=routing):
        assert model.fit(features, labels, groups=groups.astype(str).tolist()).certified_


def test_a_classifier_that_cannot_route_is_fitted_without_the_groups():
    features, labels, groups = related(300)
    model = CertifiedThresholdClassifier(AdaBoostClassifier(n_estimators=3), max_miss=0.2)
    assert model.fit(features, labels, groups=groups).certified_


@pytest.mark.parametrize("routing", [False, True])
def test_weights_reach_the_wrapped_classifier_with_their_own_rows(routing):
    features, labels = cases(1000)
    with config_context(enable_metadata_routing=routing):
        inner = LogisticRegression().set_fit_request(sample_weight=True) if routing else LogisticRegression()
        weighted, by_class = (
            CertifiedThresholdClassifier(classifier, pos_label="spam").fit(features, labels, **params)
            for classifier, params in (
                (inner, {"sample_weight": np.where(labels == "spam", 9, 1)}),
                (LogisticRegression(class_weight={"spam": 9, "ham": 1}), {}),
            )
        )
    assert weighted.certified_ and weighted.estimator_.intercept_ == pytest.approx(by_class.estimator_.intercept_)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("size", [1, 3])
def test_the_hold_out_has_its_share_of_the_positives(size):
    group = np.repeat(np.arange(400), size)
    features = np.random.default_rng(0).normal(size=(len(group), 2))
    for seed in range(8):
        model = CertifiedThresholdClassifier(LogisticRegression(), uncertified="warn", random_state=seed)
        held = model.fit(features, group < 23, groups=group if size > 1 else None).rule_.in_sample
        assert held.tp + held.fn == 7 * size


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("classifier", [LogisticRegression(), RidgeClassifier()])
@pytest.mark.parametrize("label", ["spam", "ham"])
def test_a_rule_that_flags_nothing_still_ranks(classifier, label):
    features, labels = cases(400)
    inner = classifier.fit(features, labels)
    flipped = np.where(labels == "spam", "ham", "spam")  # so that the surest case is a false alarm
    model = CertifiedThresholdClassifier(
        FrozenEstimator(inner), max_false_alarm=0.001, pos_label=label, uncertified="warn"
    ).fit(features, flipped)
    margins = model.decision_function(features)
    assert model.rule_ is not None and model.threshold_ is None
    assert (model.classes_[(margins > 0).astype(int)] == model.predict(features)).all()
    assert roc_auc_score(labels, margins) == pytest.approx(roc_auc_score(labels, inner.decision_function(features)))
