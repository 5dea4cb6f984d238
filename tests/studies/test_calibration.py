import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, softmax

from cutline.importers.importing import import_frame
from cutline.policy import Policy
from cutline.rules.run.single import choose
from cutline.rules.scale import scored
from cutline.schema.selection import Selection
from cutline.store.workspace import Workspace
from cutline.studies.calibration.confidence_signals import confidence_signals
from cutline.studies.calibration.reliability import calibration, overall_summary
from tests.support import add_scores, cutline, run

T = Selection("t")


def yes_no(workspace, *, sharpness=3.0, n=600, **more):
    rng = np.random.default_rng(0)
    z = rng.normal(0, 1.5, n)
    return add_scores(workspace, rng.random(n) < expit(z), m=expit(sharpness * z).round(2), **more)


def choices(workspace, *, type="choice", keep=4, n=200):
    """Four overconfident, rounded options. The vendor's field is compressed, but knows what is right."""
    rng = np.random.default_rng(0)
    z = rng.normal(0, 1.2, (n, 4))
    gold, p = (z + rng.gumbel(size=z.shape)).argmax(axis=1), softmax(3 * z, axis=1).round(3)
    cases, responses = [], []
    for at in range(n):
        key, top = {"id": f"c{at:03}", "track": "t"}, np.argsort(-p[at], kind="stable")[:keep]
        answer = {"type": type, "probabilities": {str(k): p[at, k] for k in top}}
        answer["confidence"] = round(0.2 * (top[0] == gold[at]) + 0.25 * rng.random(), 2)
        cases.append(key | {"questions": {"q": {"type": type}}, "gold": {"q": str(gold[at])}})
        responses.append(key | {"ok": True, "answers": {"q": answer}})
    for name, rows in (("cases", cases), ("m", responses)):
        path = workspace.root.parent / f"{name}.jsonl"
        path.write_text("\n".join(map(json.dumps, rows)))
        cutline(workspace, "import", path)
    return responses, gold, p


@pytest.fixture(scope="module")
def picked(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("choices") / "workspace")
    return workspace, choices(workspace)[0]


@pytest.mark.parametrize("signal", ["score", "confidence", "margin", "entropy", "vendor"])
@settings(max_examples=8)
@given(fit=st.sampled_from([None, "platt", "temperature", "isotonic"]), place=st.floats(0, 1))
def test_replaying_a_calibrated_or_signal_rule_gives_the_sliders_counts(picked, signal, fit, place):
    (workspace, responses), selection = picked, T.replace(positive="2" if signal == "score" else None)
    fit = "platt" if (signal, fit) == ("vendor", "temperature") else fit
    scale = calibration(workspace, selection, signal=signal, fit=fit).scale
    one = scored(workspace.sample(selection), "m", scale)
    stop = round(place * (len(one.sweep) - 1))
    rule = choose(workspace, selection, threshold=one.sweep.threshold(stop), scale=scale, splits=1).rule()
    policy = Policy.loads(Policy((rule,)).dumps())
    reached = np.array([policy.decide(response).action == scale.kind for response in responses])
    assert (reached.sum(), (reached & one.truth).sum()) == (one.sweep.flagged[stop], one.sweep.tp[stop])


@pytest.mark.parametrize("method", ["platt", "temperature", "isotonic"])
def test_recalibration_helps_an_overconfident_model(workspace, method):
    result = calibration(yes_no(workspace, n=2000), T, fit=method)
    assert result.curve.beyond_chance and result.fit.helps and result.fit.after.ece < result.fit.before.ece / 2
    assert (result.fit.temperature or 1 / (result.fit.slope or 1 / 3)) == pytest.approx(3, rel=0.25)


def test_a_fit_is_judged_on_unseen_groups_and_says_when_it_does_not_help(workspace):
    # Isotonic regression learns each group's outcome by heart if the group is split between folds.
    rng = np.random.default_rng(0)
    p = rng.random(60)
    groups = {"group": [f"g{at}" for at in np.repeat(range(60), 10)]}
    add_scores(workspace, np.repeat(rng.random(60) < p, 10), m=np.repeat(p, 10), cases=groups)
    result = calibration(workspace, T, fit="isotonic")
    assert not result.fit.helps and result.fit.after.brier > result.fit.before.brier
    assert "no clear miscalibration" in result.summary and " helps" not in result.summary


def test_saving_a_calibrator_re_expresses_the_threshold(workspace):
    before = cutline(yes_no(workspace), "tune", "--max-miss", 0.1, "--confidence", 0.9, "--splits", 5, "--save")
    saved = cutline(workspace, "calibration", "--fit", "platt", "--save")
    [rule] = workspace.settings.rules()
    assert rule.thresholds["flag"] == pytest.approx(rule.calibrator.map(before["threshold"]))
    assert rule.evidence["in_sample"]["tp"] == before["in_sample"]["tp"] and saved["rule"]["changed"] == 0
    assert (rule.target, rule.certificate) == ({"max_miss": 0.1}, None)
    assert "re-expresses" in saved["summary"] and "certificate did not carry over" in saved["summary"]
    cutline(workspace, "calibration", "--save")
    assert workspace.settings.rules()[0].thresholds == {"flag": before["threshold"]}


@pytest.mark.parametrize(("signal", "verb", "sign"), [("score", "flagged", 1), ("confidence", "held", -1)])
def test_with_no_exact_equivalent_the_threshold_errs_on_the_cautious_side(workspace, signal, verb, sign):
    yes_no(workspace)
    old = calibration(workspace, T, signal=signal, threshold=0.72, save=True)
    new = calibration(workspace, T, signal=signal, fit="isotonic", save=True)
    was = old.scored.values >= 0.72
    now = scored(old.scored.sample, "m", new.scale).values >= new.rule.threshold
    moved = sign * (now.astype(int) - was)
    assert moved.min() == 0 and moved.sum() == new.rule.changed > 0 and f"are {verb} too" in new.summary


def test_a_threshold_never_crosses_to_another_signal(workspace):
    choices(workspace)
    assert "together with a threshold" in run(workspace, "calibration", "--save").output
    cutline(workspace, "calibration", "--threshold", 0.8, "--save")
    refused = run(workspace, "calibration", "--signal", "vendor", "--fit", "platt", "--save")
    assert refused.exit_code == 2 and "no equivalent" in refused.output
    assert workspace.settings.rules()[0].signal == "confidence"
    saved = cutline(workspace, "calibration", "--signal", "vendor", "--threshold", 0.25, "--save")
    assert "replaces the earlier threshold (0.8 on the confidence)" in saved["summary"]


def test_signals_are_ranked_and_the_vendors_scale_is_flagged(picked):
    result = confidence_signals(picked[0], T)
    assert [signal.signal for signal in result.compared] == ["confidence", "margin", "entropy", "vendor"]
    assert (result.best, result.warnings[0].code) == ("vendor", "vendor_scale")


def test_only_what_the_stored_probabilities_allow_is_offered(workspace):
    choices(workspace, keep=1)
    result = cutline(workspace, "calibration", "--signals", "--fit", "platt")
    assert set(result["signals"]["not_offered"]) == {"margin", "entropy"} and result["option_log_loss"] is None
    for arguments in (["--fit", "temperature"], ["--signal", "entropy"]):
        assert "every option's probability" in cutline(workspace, "calibration", *arguments, status=2)["error"]


def test_score_questions_give_the_error_in_levels(workspace):
    _, gold, p = choices(workspace, type="score")
    result, off = calibration(workspace, T), p.argmax(axis=1) - gold
    levels = result.levels
    assert (levels.mean_error.value, levels.bias.value) == pytest.approx((np.abs(off).mean(), off.mean()))
    assert levels.within_one.count == (np.abs(off) <= 1).sum()
    assert levels.weighted_mean_error == pytest.approx(np.abs(p @ np.arange(4) / p.sum(axis=1) - gold).mean())
    assert result.option_log_loss == pytest.approx(-np.log(p[np.arange(200), gold].clip(3e-4)).mean(), rel=0.02)


def test_bad_selections_get_a_plain_explanation(workspace, tmp_path):
    add_scores(workspace, [1] * 12, m=np.linspace(0.5, 1, 12))
    add_scores(workspace, [1, 0, 1], track="few", m=[0.9, 0.2, np.nan])
    (tmp_path / "hard.csv").write_text("prediction,gold\na,a\nb,a\n")
    cutline(workspace, "import", tmp_path / "hard.csv")
    one_class = cutline(workspace, "calibration", "--track", "t")
    assert one_class["auroc"] is None and "one_class" in [w["code"] for w in one_class["warnings"]]
    assert cutline(workspace, "calibration", "--track", "few")["unscored"] == 1
    for arguments, words in (
        (["--track", "t", "--fit", "platt"], "both positive and negative"),
        (["--track", "few", "--fit", "platt"], "too few"),
        (["--track", "hard"], "hard labels only"),
        (["--track", "t", "--bins", "0"], "1 to 100"),
        (["--track", "t", "--threshold", "0.5"], "--save"),
        (["--track", "t", "--threshold", "90", "--save"], "from 0 to 1"),
    ):
        assert words in cutline(workspace, "calibration", *arguments, status=2)["error"]


def test_the_published_figures(published):
    results = [calibration(published, Selection("D_rag_gate"), model=model) for model in ("laya", "jev")]
    laya = results[0]
    assert (laya.ece, laya.confident.error_rate.value) == pytest.approx((0.21423, 0.33051), abs=1e-5)
    assert "33.1% for laya" in overall_summary(results)
    intents = calibration(published, Selection("F_cardinality_multilingual"), model="laya")
    assert intents.ece == pytest.approx(0.38763, abs=1e-5) and "overconfident" in intents.summary


def test_every_error_in_levels_follows_the_weights(workspace):
    _, gold, p = choices(workspace, type="score")
    weights = np.where(gold == 0, 20.0, 1.0)
    frame = pd.DataFrame({"id": [f"c{at:03}" for at in range(200)], "weight": weights})
    import_frame(workspace, frame, track="t", map={"weight": "weight"})
    expected = np.average(np.abs(p @ np.arange(4) / p.sum(axis=1) - gold), weights=weights)
    assert calibration(workspace, T).levels.weighted_mean_error == pytest.approx(expected)
