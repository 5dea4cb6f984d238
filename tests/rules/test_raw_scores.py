"""A raw score decides as the probability in the same order does, whichever way it runs."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import cutline
from cutline import CutlineError, Goal, Policy, Selection, Workspace

T, RNG = Selection("t"), np.random.default_rng(5)
GOLD = RNG.random(400) < 0.4
P = np.round(1 / (1 + np.exp(-RNG.normal(2 * GOLD - 1, 1))), 2)


def distance(p):
    return np.round(50 - 40 * np.asarray(p), 6)


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    """The model `p` gives probabilities, and `d` the same as distances."""
    workspace = Workspace(tmp_path_factory.mktemp("raw"))
    frame = pd.DataFrame({"id": range(400), "gold": GOLD, "score": P})
    cutline.import_frame(workspace, frame, track="t", model="p")
    far = frame.assign(score=distance(P)).drop(columns="gold")
    cutline.import_frame(workspace, far, track="t", model="d", scale="raw", lower_is_positive=True)
    return workspace


@pytest.mark.parametrize(
    "goal", [Goal(max_miss=0.1, confidence=0.9), Goal(min_precision=0.7, min_recall=0.5, certify=False)], ids=str
)
def test_tuning_gives_the_same_cases_in_the_scores_own_units(both, goal):
    p, d = (cutline.tune(both, T, goal, model=model, splits=20) for model in "pd")
    assert d.threshold == distance(p.threshold)
    assert (d.in_sample.tp, d.in_sample.fp, d.in_sample.auroc, d.certified) == (
        np.sum(GOLD & (distance(P) <= d.threshold)),
        p.in_sample.fp,
        p.in_sample.auroc,
        p.certified,
    )
    assert d.held_out.summary == p.held_out.summary


@pytest.mark.parametrize(("positive", "flagged"), [(True, distance(P) <= 30), (False, distance(P) >= 30)])
def test_the_runtime_flags_the_same_cases(both, positive, flagged):
    result = cutline.choose(both, T.replace(positive=positive), threshold=30, model="d", splits=0)
    document = json.loads(Policy((result.rule(),)).dumps())
    policy = Policy.from_json(document)
    decisions = [policy.decide(float(value)) for value in distance(P)]
    assert [(d.action == "flag", d.value) for d in decisions] == list(zip(flagged, distance(P), strict=True))
    assert (result.in_sample.tp + result.in_sample.fp, document["version"]) == (flagged.sum(), 3)
    assert policy.decide({"noul": "inf"}).cautious
    document["rules"][0]["options"]["reading"]["t"]["raw"]["d"] = "higher"
    assert Policy.from_json(document).rules[0].edited


def test_pipelines_take_raw_thresholds(both):
    p, d = (cutline.gate(both, T, model=model, threshold=at) for model, at in (("p", 0.3), ("d", 38)))
    assert (d.misses, d.call_rate) == (p.misses, p.call_rate)
    judged = cutline.review(both, T, screen="p", reviewer="d", threshold=0.2, reviewer_threshold=26, splits=0)
    assert judged.misses == np.sum(GOLD & (P < 0.6))
    assert Policy((judged.rule(),)).decide(26.4, model="d").action == "pass"
    screened = cutline.review(both, T, screen="d", reviewer="p", threshold=42, splits=0)
    assert screened.reviewed == np.sum(P >= 0.2)
    with pytest.raises(CutlineError, match="no verdicts"):
        cutline.review(both, T, screen="p", reviewer="d", threshold=0.2)
    with pytest.raises(CutlineError, match="raw scores"):
        cutline.cascade(both, T, models=["p", "d"], threshold=0.9)


def test_a_calibrator_makes_them_probabilities(both):
    with pytest.raises(CutlineError, match="no calibration until"):
        cutline.calibration(both, T, model="d")
    fit = cutline.calibration(both, T, model="d", fit="platt").fit
    oracle = LogisticRegression(C=1e9).fit(distance(P)[:, None], GOLD)
    assert (fit.slope, fit.intercept) == pytest.approx(
        (oracle.coef_[0, 0], oracle.intercept_[0]), rel=0.05
    )  # Platt softens its targets
    result = cutline.choose(both, T, threshold=0.5, model="d", scale=fit.scale, splits=0)
    policy = Policy.loads(Policy((result.rule(),)).dumps())
    assert sorted(policy.decide(float(value)).value for value in distance(P)) == sorted(result.scored.values)


def test_no_figure_takes_a_raw_score_for_a_probability(both):
    compared = cutline.compare(both, T, models=["p", "d"])
    assert "raw_cut_off" in [notice.code for notice in compared.warnings]
    assert compared.models[0].auroc == compared.models[1].auroc
    assert 10 < compared.models[1].threshold < 50
    assert cutline.overview(both).tracks[0].models[1].accuracy.value is None
    assert [given.model for given in cutline.doubtful_labels(both, T).answers] == ["p"]
    (period,) = cutline.monitor(both, T, threshold=30, model="d").periods
    assert period.score_quantiles["p50"] == np.median(distance(P))
    with pytest.raises(CutlineError, match="raw scores beside"):
        cutline.import_frame(both, pd.DataFrame({"id": [0], "score": [0.5]}), track="t", model="d")
