import json

import numpy as np
import pytest
from scipy.stats import binom, binomtest

from cutline.rules.assumptions import assumptions, set_assumptions
from cutline.rules.run.cascade_search import search_cascades
from cutline.rules.run.default_models import cheap_and_expensive
from cutline.rules.saved.export import restore, saved_policy
from cutline.rules.scale import Scale
from cutline.schema.prices import Price
from cutline.schema.selection import Selection
from cutline.stats.splits import half_splits
from tests.support import add_scores, cutline, run

REVIEW = ("review", "--track", "guard", "--screen", "small", "--reviewer", "large", "--splits", 20)
GATE = ("gate", "--track", "guard", "--model", "small")
CASCADE = ("cascade", "medium", "large", "--track", "guard")


def codes(result):
    return {warning["code"] for warning in result["warnings"]}


def test_the_published_figures(published):
    safety = ("--track", "K_execution_safety", "--labels", "policy", "--screen", "jev", "--reviewer", "reviewer")
    loose, safe = (cutline(published, "review", *safety, "--threshold", at) for at in (0.1, 0.05))
    assert [loose["saving"], safe["saving"]] == pytest.approx([0.043, -0.047], abs=0.0005)
    assert loose["saving_ignoring_screen"] == pytest.approx(0.24, abs=0.005)
    assert 0.05 < loose["break_even_threshold"] <= 0.1
    tracks = [part for name in published.catalog().tracks if name[0] in "ABCDEF" for part in ("--track", name)]
    chain = cutline(published, "cascade", "laya", "jev", *tracks, "--threshold", 0.9)
    assert [chain["local_share"], chain["accuracy"]] == pytest.approx([0.417, 0.707], abs=0.0005)


def test_break_even_is_the_lowest_threshold_that_saves(priced):
    priced.settings.set_price("small", Price(per_call=0.001))
    even = cutline(priced, *REVIEW, "--threshold", 0.5)["break_even_threshold"]
    at, below = (cutline(priced, *REVIEW, "--threshold", value)["saving"] for value in (even, even - 0.015))
    assert below < 0 <= at
    priced.settings.set_price("small", Price(per_call=1))
    assert cutline(priced, *REVIEW, "--threshold", 0.5)["break_even_threshold"] is None


def test_an_assumed_reviewer_in_another_mix(workspace):
    add_scores(workspace, [1, 1, 1, 1, 0, 0, 0, 0], screen=[0.9, 0.8, 0.6, 0.1, 0.7, 0.2, 0.1, 0.1])
    workspace.settings.set_price("screen", Price(per_call=0.001))
    stated = ("--reviewer-recall", 0.8, "--reviewer-false-alarms", 0.1, "--reviewer-cost", 0.01, "--volume", 2000)
    result = cutline(workspace, "review", "--threshold", 0.5, "--flag-threshold", 0.9, *stated, "--prevalence", 0.1)
    assert result["assumed"] and "assumed" in result["summary"]
    assert (result["misses"], result["false_alarms"]) == pytest.approx((1 + 2 * 0.2, 0.1))
    assert result["reviewer_only"]["misses"] == pytest.approx(0.8)
    assert result["review_rate"] == pytest.approx(0.1 * 2 / 4 + 0.9 / 4)
    assert result["cost_per_month"] == pytest.approx(2000 * (0.001 + 0.275 * 0.01))
    assert (result["saving"], result["saving_ignoring_screen"]) == pytest.approx((0.625, 0.725))


@pytest.mark.parametrize("price", [Price(), Price(input=1)])
@pytest.mark.parametrize(
    "command", [REVIEW, (*GATE, "--call-cost", 1), ("cascade", "small", "large", "--track", "guard")]
)
def test_an_unknown_price_is_not_zero(priced, command, price):
    priced.settings.set_price("small", price)
    result = cutline(priced, *command, "--threshold", 0.8)
    assert (result["cost_per_million"], result["saving"]) == (None, None)
    assert {"no_price", "unscored"} <= codes(result)


@pytest.mark.parametrize(("lacking", "cost"), [(1, 100), (10, None)])
def test_only_a_few_missing_token_counts_are_filled(workspace, lacking, cost):
    tokens = {"input_tokens": [None] * lacking + [100.0] * (40 - lacking), "output_tokens": [0.0] * 40}
    add_scores(workspace, [1, 0] * 20, usage=tokens, gate=[0.9, 0.1] * 20)
    workspace.settings.set_price("gate", Price(input=1, output=1))
    result = cutline(workspace, "gate", "--threshold", 0.5, "--call-cost", 1)
    assert result["gate_cost_per_million"] == pytest.approx(cost)
    assert codes(result) == {"tokens_filled" if cost else "no_price"}


def test_a_gate_by_hand(workspace):
    add_scores(workspace, [1, 1, 0, 0, 0], gate=[0.9, 0.2, 0.6, 0.1, np.nan])
    workspace.settings.set_price("gate", Price(per_call=0.1))
    skip = cutline(workspace, "gate", "--threshold", 0.5, "--call-cost", 1)
    expected = {"n": 4, "unscored": 1, "call_rate": 0.6, "miss_rate": 0.5, "saving": 0.3, "max_saving": 0.6}
    assert {name: skip[name] for name in expected} == pytest.approx(expected)
    assert (skip["gate_accuracy"], skip["unserved_rate"]) == (0.5, 0.2)
    mixed = cutline(workspace, "gate", "--threshold", 0.5, "--call-cost", 1, "--prevalence", 0.9)
    assert [row["saving"] for row in skip["by_mix"] if row["prevalence"] == 0.9] == [pytest.approx(mixed["saving"])]
    more = cutline(
        workspace, "gate", "--threshold", 0.5, "--call-cost", 1, "--on-low", "retrieve", "--retrieve-cost", 1
    )
    assert (more["retrieve_rate"], more["cost_per_million"], more["saving"]) == pytest.approx((0.6, 1.7e6, 0.15))


def test_review_certifies_the_reviewers_catches(priced):
    sample = priced.sample(Selection("guard"))
    screen, reviewer = sample.answers("small"), sample.answers("large")
    catches = np.sort(screen.score[sample.outcome & screen.usable & (reviewer.score >= 0.5)])
    for searched in (1, 4):
        rank = np.flatnonzero(binom.cdf(np.arange(len(catches)), len(catches), 0.1) <= 0.05 / searched)[-1]
        result = cutline(priced, *REVIEW, "--max-dropped", 0.1, "--confidence", 0.95, "--searched", searched)
        assert (result["threshold"], result["certificate"]["used"]) == (catches[rank], len(catches))


@pytest.mark.parametrize(
    ("command", "budget", "beyond"),
    [(REVIEW, "max_dropped", 0.011), (GATE, "max_miss", 0.011), (CASCADE, "max_error", -0.05)],
)
def test_only_a_certified_stop_is_exported_as_certified(priced, tmp_path, command, budget, beyond):
    def exported(*more):
        asked = (f"--{budget.replace('_', '-')}", 0.09, "--confidence", 0.9, "--save")
        result = cutline(priced, *command, *asked, *more)
        cutline(priced, "export", "-o", tmp_path / "policy.json")
        return result, json.loads((tmp_path / "policy.json").read_text())["rules"][0]

    best, rule = exported()
    assert (
        best["certified"] and rule["certified"] and rule["target"] == {budget: 0.09, "confidence": 0.9, "searched": 3}
    )
    assert cutline(priced, "check", tmp_path / "policy.json")["passed"]
    dragged, rule = exported("--threshold", best["threshold"] + beyond)
    assert not dragged["certified"] and not rule["certified"] and "not certified" in dragged["summary"]


def test_what_cannot_be_certified_is_not_saved(priced):
    result = cutline(priced, *GATE, "--max-miss", 0.01, "--searched", 1, "--save", status=1)
    assert (result["feasible"], result["threshold"], result["labels_needed"]) == (False, None, 299)
    assert not priced.settings.rules()


def test_thresholds_by_track_share_the_risk(priced):
    asked = ("cascade", "medium", "large", "--max-error", 0.15, "--confidence", 0.9)
    both = cutline(priced, *asked, "--track", "guard", "--track", "tools", "--per-track", "--searched", 1)
    assert both["certificate"]["searched"] == 2
    for track in ("guard", "tools"):
        assert (
            both["thresholds"][f"first:{track}"]
            == cutline(priced, *asked, "--track", track, "--searched", 2)["threshold"]
        )


def test_a_worse_fallback_is_named(priced):
    result = cutline(priced, "cascade", "large", "small", "--track", "guard", "--threshold", 0.95)
    test = result["against_last"]
    assert "worse_fallback" in codes(result) - codes(cutline(priced, *CASCADE, "--threshold", 0.8))
    assert test["p_value"] == pytest.approx(binomtest(test["only_a"], test["only_a"] + test["only_b"]).pvalue)


def test_the_search_is_blind_to_the_half_it_reports_on(workspace):
    rng = np.random.default_rng(0)
    gold = rng.random(600) < 0.5
    scores = {
        name: 1 / (1 + np.exp(-rng.normal(gap * (gold - 0.5), 1))) for name, gap in (("cheap", 2), ("expensive", 4))
    }
    unseen, found = ~next(half_splits(600)), []
    for track, labels in (("true", gold), ("flipped", gold ^ unseen)):
        add_scores(workspace, labels, track=track, **scores)
        workspace.settings.set_price("cheap", Price(per_call=1))
        workspace.settings.set_price("expensive", Price(per_call=10))
        found.append(search_cascades(workspace, Selection(track), within=0.02, splits=1, certify=False))
    assert found[0].winner == found[1].winner and found[0].winner.models == ("cheap", "expensive")
    assert found[0].held_out.accuracy.count == 300 - found[1].held_out.accuracy.count > 270


def test_a_search_spends_its_risk_on_every_model(priced):
    asked = ("cascade", "--track", "guard", "--within", 0.1, "--splits", 3)
    result = cutline(priced, *asked, "--max-error", 0.15, "--confidence", 0.9, "--save")
    (rule,) = priced.settings.rules()
    assert rule.target["searched"] == 6 and [model.name for model in rule.models] == result["winner"]["models"]
    priced.settings.set_price("medium", Price())
    result = cutline(priced, *asked)
    assert result["searched"] == ["small", "large"] and "no_price" in codes(result)


def test_traffic_is_saved_and_travels_with_the_policy(priced, raw, workspace):
    cutline(priced, *GATE, "--threshold", 0.3, "--call-cost", 0.01, "--volume", 5e5, "--prevalence", 0.2, "--save")
    again = cutline(priced, *GATE, "--threshold", 0.3)
    assert again["prevalence"] == 0.2 and again["cost_per_month"] == pytest.approx(again["cost_per_million"] / 2)
    assert assumptions(priced, Selection("guard", positive=False)).stated == {"volume": 5e5}
    cutline(workspace, "import", raw.folder / "cases.jsonl")
    restore(workspace, saved_policy(priced))
    assert assumptions(workspace, Selection("guard")) == assumptions(priced, Selection("guard"))
    assert set_assumptions(priced, Selection("guard"), prevalence=None).stated == {"volume": 5e5, "call_cost": 0.01}


def test_pages_open_on_a_cheap_and_an_expensive_model(raw):
    sample = raw.workspace.sample(Selection("guard"))
    assert cheap_and_expensive(raw.workspace, sample, Scale("score")) == ("medium", "large")


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (REVIEW, "--threshold or --max-dropped"),
        ((*REVIEW, "--threshold", "nan"), "not a threshold"),
        ((*REVIEW, "--threshold", 0.5, "--reviewer", "small"), "same model"),
        ((*REVIEW[:5], "--threshold", 0.5), "--reviewer-recall"),
        ((*GATE, "--threshold", 0.5, "--prevalence", 30), "share from 0 to 1"),
        ((*GATE, "--threshold", 0.5, "--call-cost", -1), "call cost"),
        ((*GATE, "--threshold", 0.5, "--on-low", "shrug"), "skip, retrieve"),
        ((*GATE, "--max-miss", 0.1, "--confidence", 95), "between 0 and 1"),
        ((*GATE, "--confidence", 0.95), "Give --max-miss"),
        (("gate", "--track", "tools", "--model", "small", "--threshold", 0.5), "positive class"),
        (("cascade", "small", "--track", "guard", "--threshold", 0.5), "two or more"),
        (("cascade", "small", "lagre", "--track", "guard", "--threshold", 0.5), "Did you mean 'large'"),
        ((*CASCADE, "--threshold", 0.5, "--track-threshold", "tools=0.5"), "no track 'tools'"),
        ((*CASCADE, "--threshold", 0.5, "--track-threshold", "guard"), "TRACK=0.9"),
        ((*CASCADE, "--threshold", 0.5, "--within", 0.01), "Leave those out"),
    ],
)
def test_bad_input_is_explained(raw, command, words):
    done = run(raw.workspace, *command)
    assert done.exit_code == 2 and words in done.output
