import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import cutline
from cutline.schema.results import as_json
from cutline.store.workspace import Workspace

RNG = np.random.default_rng(0)
GOLD = RNG.random(900) < 0.4
LOGITS = RNG.normal(3 * GOLD - 1.5).round(2)
SCORES = (1 / (1 + np.exp(-LOGITS))).round(2)
GROUPS, WEIGHTS = RNG.integers(0, 500, 900), RNG.integers(1, 5, 900)
#: By track: further columns, the options of the import, and the same for `threshold`.
DATA = {
    "plain": ({}, {}, {}),
    "grouped": ({"group": GROUPS}, {}, {"groups": GROUPS}),
    "weighted": ({"weight": WEIGHTS}, {"map": {"weight": "weight"}}, {"sample_weight": WEIGHTS}),
    "distances": ({"score": -LOGITS}, {"scale": "raw", "lower_is_positive": True}, {"lower_is_positive": True}),
}
GOALS = [
    {"max_miss": 0.05},
    {"max_miss": 0.05, "confidence": 0.95},
    {"max_miss": 0.001, "confidence": 0.95},
    {"max_false_alarm": 0.1, "confidence": 0.9, "searched": 3},
    {"min_precision": 0.7, "min_recall": 0.7, "confidence": 0.9},
    {"best_f1": True},
    {"miss_cost": 5, "false_alarm_cost": 1},
    {"max_error": 0.05, "confidence": 0.9},
]


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("arrays"))
    for track, (columns, options, _) in DATA.items():
        frame = pd.DataFrame({"id": [f"c{i:04}" for i in range(900)], "gold": GOLD, "score": SCORES} | columns)
        cutline.import_frame(workspace, frame, track=track, model="model", **options)
    return workspace


@pytest.mark.parametrize("track", DATA)
def test_it_gives_the_numbers_of_tune(imported, track):
    columns, _, options = DATA[track]
    for goal in GOALS[: -1 if track == "distances" else None]:
        expected = cutline.tune(imported, cutline.Selection(track), cutline.Goal(**goal), splits=0)
        found = cutline.threshold(GOLD, columns.get("score", SCORES), **goal, **options)
        for name in ("threshold", "feasible", "certified", "certificate", "in_sample", "labels_needed", "warnings"):
            assert as_json(getattr(found, name)) == as_json(getattr(expected, name)), (goal, name)
    expected = cutline.tune(imported, cutline.Selection(track), cutline.Goal(max_miss=0.05))
    found = cutline.threshold(GOLD, columns.get("score", SCORES), max_miss=0.05, **options)
    assert as_json(found.held_out) == as_json(expected.held_out)


@pytest.mark.parametrize(
    ("scores", "options", "action"),
    [
        (SCORES, {"max_miss": 0.05}, "flag"),
        (LOGITS, {"max_miss": 0.05}, "flag"),
        (-LOGITS, {"max_miss": 0.05, "lower_is_positive": True}, "flag"),
        (SCORES, {"max_error": 0.05}, "accept"),
    ],
)
def test_the_saved_policy_decides_as_predict_does(scores, options, action, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CUTLINE_WORKSPACE", raising=False)
    rule = pickle.loads(pickle.dumps(cutline.threshold(GOLD, scores, confidence=0.9, **options)))
    assert list(tmp_path.iterdir()) == []
    rule.save("policy.json")
    policy = cutline.Policy.load("policy.json")
    assert policy.rules[0].certified and 0 < rule.predict(scores).sum() < len(scores)
    assert [decision.action == action for decision in policy.decide(scores)] == rule.predict(scores).tolist()
    assert rule.plot().layout.shapes[0].x0 == rule.threshold


def test_containers_and_spellings_of_the_labels_agree():
    words, expected = np.where(GOLD, "spam", "ham"), cutline.threshold(GOLD, SCORES, max_miss=0.1).threshold
    for labels, scores, positive in [
        (GOLD.astype(int).tolist(), SCORES.tolist(), None),
        (pd.Series(GOLD, dtype="boolean"), pd.Series(SCORES, dtype="Float64"), None),
        (pd.Series(words, dtype="category"), pd.DataFrame({"p": SCORES}), "spam"),
        (pa.array(np.where(GOLD, "Yes", "no")), pa.array(SCORES), None),
        (2 * GOLD - 1, SCORES, None),
        (1 - GOLD, SCORES, 0),
    ]:
        assert cutline.threshold(labels, scores, max_miss=0.1, positive=positive).threshold == expected


@pytest.mark.parametrize(
    ("labels", "scores", "options", "message"),
    [
        ([0, 1], [0.1, np.nan], {}, "y_score has 1 value that is missing, the first at position 1"),
        ([0, 1], np.ma.array([0.1, 0.2], mask=[1, 0]), {}, "missing"),
        (["spam", np.nan], [0.1, 0.2], {"positive": "spam"}, "y_true has 1 value that is missing"),
        ([0, 1], [0.1, np.inf], {}, "infinite"),
        ([0, 1], ["0.1", "0.2"], {}, "other than numbers"),
        ([1, 1], [0.1, 0.2], {}, "only the label"),
        ([], [], {}, "no cases"),
        ([0, 1, 2], [0.1, 0.2, 0.3], {}, "3 different values"),
        ([1, 2], [0.1, 0.2], {}, "Which of"),
        (["yes", "true"], [0.1, 0.2], {}, "Which of"),
        (["a", "b"], [0.1, 0.2], {"positive": "c"}, "no label 'c'"),
        ([0, 1], [0.1, 0.2, 0.3], {}, "lengths differ"),
        (pd.Series([0, 1]), pd.Series([0.1, 0.2], index=[1, 0]), {}, "different indexes"),
        ([0, 1], [[0.9, 0.1], [0.2, 0.8]], {}, "predict_proba"),
        ([0, 1], [0.1, 2], {"scale": "probability"}, "not from 0 to 1"),
        ([0, 1], [0.1, 0.2], {"groups": ["a", None]}, "groups has 1 value that is missing"),
        ([0, 1], [0.1, 0.2], {"sample_weight": [1, -1]}, "negative"),
        ([0, 1], [0.1, 0.2], {"sample_weight": [0, 0]}, "weight of 0"),
        ([0, 1], [0.1, 0.2], {"confidence": 95}, "Cannot certify at confidence"),
    ],
)
def test_bad_input_is_refused(labels, scores, options, message):
    with pytest.raises(cutline.CutlineError, match=message):
        cutline.threshold(labels, scores, max_miss=0.1, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"max_miss": 0.1, "sample_weight": WEIGHTS},
        {"max_miss": 0.1, "groups": GROUPS % 10},
        {"max_miss": 0.1, "sampling": "by-score"},
        {"min_precision": 0.6, "sampling": "by-class"},
    ],
)
def test_weak_evidence_certifies_nothing_and_cannot_be_used(options, tmp_path):
    rule = cutline.threshold(GOLD, SCORES, confidence=0.95, **options)
    assert (rule.certified, rule.feasible, rule.threshold) == (False, False, None)
    for use in (lambda: rule.predict(SCORES), lambda: rule.save(tmp_path / "policy.json")):
        with pytest.raises(cutline.CutlineError, match="cannot be certified"):
            use()


def test_predict_refuses_scores_that_it_cannot_judge():
    rule = cutline.threshold(GOLD, SCORES, max_miss=0.1)
    for scores in ([np.nan], [-2.0]):
        with pytest.raises(cutline.CutlineError, match="position 0"):
            rule.predict(scores)


def test_a_path_stands_for_a_policy(imported, tmp_path):
    policy = cutline.threshold(GOLD, SCORES, max_miss=0.1, track="plain").save(path := tmp_path / "policy.json")
    assert cutline.check(imported, str(path)) == cutline.check(imported, policy)
    assert cutline.statuses(imported, path) == cutline.statuses(imported, policy)
