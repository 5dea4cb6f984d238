import json
from dataclasses import replace

import numpy as np
import pytest

from cutline.policy import Calibrator, Policy
from cutline.rules.goals import Goal
from cutline.rules.holdout import held_out_ranges
from cutline.rules.metrics import MISS_RATE
from cutline.rules.run.single import choose, evaluate, single_rule, tune
from cutline.rules.saved.reopening import has_positive_of
from cutline.rules.saved.status import statuses
from cutline.rules.scale import Scale, scored
from cutline.schema.selection import Selection
from cutline.stats.splits import Splits
from cutline.studies.histograms import histogram
from cutline.studies.mistakes import mistakes
from tests.support import add_scores, cutline, run

TRACK = Selection("t")


def two_models(workspace):
    rng = np.random.default_rng(0)
    gold = rng.random(600) < 0.5
    a, b = (1 / (1 + np.exp(-rng.normal(gap * (gold - 0.5)))) for gap in (3, 1.5))
    cases = {"split": np.where(np.arange(600) < 400, "dev", "test"), "state": [f"case {i}" for i in range(600)]}
    add_scores(workspace, gold, cases=cases, a=a.round(2), b=b)
    return gold, a.round(2)


@pytest.fixture
def filled(workspace, fill):
    return workspace, *fill(workspace, two_models)


def codes(result):
    return {warning.code for warning in result.warnings}


def test_unscored_cases_are_counted_and_never_scored(workspace):
    add_scores(workspace, [1, 1, 0, 0], m=[0.9, np.nan, 0.6, 0.1])
    result = evaluate(workspace, TRACK, threshold=0.6)
    assert (result.n, result.unscored, result.tp, result.fp, result.fn, result.tn) == (3, 1, 1, 1, 0, 1)
    assert result.flag_rate_with_unscored == 0.75


def test_undefined_rates_are_null_with_a_reason(workspace):
    add_scores(workspace, [0, 0], m=[0.2, 0.1])
    result = cutline(workspace, "evaluate", "--threshold", 0.5)
    assert (result["recall"], result["precision"], result["auroc"]) == (None, None, None)
    assert result["undefined"]["precision"] == "nothing is flagged"
    assert cutline(workspace, "tune", "--max-miss", 0.05)["feasible"] is False


def test_warnings_for_backwards_ranking_few_positives_and_ties(workspace):
    add_scores(workspace, [1] * 20 + [0] * 20, m=[0.2] * 20 + [0.7] * 20)
    assert codes(evaluate(workspace, TRACK, threshold=0.7)) == {"backwards", "few_positives", "ties"}


def test_hard_labels_have_accuracy_but_no_coverage(workspace, tmp_path):
    (tmp_path / "t.csv").write_text("gold,prediction\na,a\nb,a\n")
    cutline(workspace, "import", tmp_path / "t.csv")
    result = cutline(workspace, "evaluate", "--threshold", 0.5)
    assert (result["accuracy"], result["coverage"]) == (0.5, None)


def test_tuning_on_one_split_never_sees_the_other(filled):
    workspace, gold, score = filled
    result = tune(workspace, TRACK, Goal(max_miss=0.1, certify=False), model="a", tune_on="dev", measure_on="test")
    tuned = np.sort(score[:400][gold[:400]])
    assert result.threshold == tuned[len(tuned) // 10]
    assert result.measured.fn == np.sum(score[400:][gold[400:]] < result.threshold)
    assert result.rule().where == ()


def test_the_slider_and_the_command_give_the_same_held_out_figures(filled):
    workspace, _, _ = filled
    figures = held_out_ranges(single_rule(workspace.sample(TRACK), "a").knob, MISS_RATE, Splits(), also=0.075)
    row = figures.rows(np.array([0.075]))[0]
    held = cutline(workspace, "tune", "--model", "a", "--max-miss", 0.075, "--no-certify")["held_out"]
    assert [figures.low[row], figures.median[row], figures.high[row]] == [
        held[f"miss_{p}"] for p in ("p05", "median", "p95")
    ]


@pytest.mark.parametrize(
    "goal",
    [
        Goal(max_miss=0.1, confidence=0.95),
        Goal(max_false_alarm=0.1, confidence=0.95),
        Goal(max_error=0.05, confidence=0.95),
        Goal(min_precision=0.85, confidence=0.95),
        Goal(min_precision=0.8, min_recall=0.8, confidence=0.95),
    ],
    ids=str,
)
def test_a_certified_threshold_breaks_its_target_less_often_than_a_tuned_one(filled, goal):
    workspace, _, _ = filled
    result = tune(workspace, TRACK, goal, model="a", splits=100)
    assert goal.met(result.scored.sweep, result.scored.sweep.stop(result.threshold))
    assert result.rule().to_json()["certified"]
    assert Goal.of(result.rule()) == replace(goal, searched=2)
    assert result.held_out.exceed_share < 0.25


def test_a_dragged_threshold_is_certified_only_on_a_certified_stop(filled):
    workspace, _, _ = filled
    goal = Goal(max_miss=0.05, confidence=0.95)
    best = tune(workspace, TRACK, goal, model="a").threshold
    rules = [
        choose(workspace, TRACK, threshold=t, model="a", goal=goal).rule() for t in (best - 0.1, best, best + 1e-9, 0.9)
    ]
    assert [rule.certificate is not None for rule in rules] == [True, True, False, False]
    assert [rule.target.get("max_miss") for rule in rules] == [0.05, 0.05, 0.05, None]
    assert all(rule.evidence["held_out"]["miss_p95"] is not None for rule in rules)


def test_searching_among_models_costs_confidence(filled):
    workspace, _, _ = filled
    alone, among = (tune(workspace, TRACK, Goal(max_miss=0.1, confidence=0.95, searched=m), model="b") for m in (1, 8))
    assert among.threshold < alone.threshold
    assert among.rule().certificate["searched"] == 8


def test_groups_widen_intervals_and_count_once_in_a_certificate(workspace):
    gold = np.arange(400) < 200
    score = np.repeat(np.random.default_rng(0).random(80), 5)
    add_scores(workspace, gold, cases={"group": (np.arange(400) // 5).astype(str)}, m=score)
    add_scores(workspace, gold, track="alone", m=score)
    grouped, alone = (evaluate(workspace, Selection(track), threshold=0.5).recall for track in ("t", "alone"))
    assert grouped.high - grouped.low > 2 * (alone.high - alone.low)
    assert tune(workspace, TRACK, Goal(max_miss=0.05, confidence=0.95), splits=20).positives_needed == 59


def test_saving_replaces_only_the_rule_of_the_same_kind(filled, tmp_path):
    workspace, _, _ = filled
    cutline(workspace, "tune", "--model", "a", "--max-miss", 0.05, "--save")
    cutline(workspace, "tune", "--model", "a", "--max-error", 0.05, "--splits", 10, "--save")
    cutline(workspace, "tune", "--model", "b", "--miss-cost", 5, "--false-alarm-cost", 1, "--splits", 10, "--save")
    cutline(workspace, "export", "-o", tmp_path / "p.json")
    policy = Policy.load(tmp_path / "p.json")
    assert [(rule.kind, rule.models[0].name) for rule in policy.rules] == [("flag", "b"), ("accept", "a")]
    assert workspace.settings.rule_for("flag", ("t",), "q", "a").target["max_miss"] == 0.05
    workspace.settings.remove(policy.rules[0])
    cutline(workspace, "export", "--load", tmp_path / "p.json")
    assert {rule.name: rule for rule in workspace.settings.rules()} == {rule.name: rule for rule in policy.rules}


def test_the_overview_notices_data_that_changed_under_a_rule(filled):
    workspace, _, _ = filled
    cutline(workspace, "evaluate", "--model", "a", "--threshold", 0.4, "--save")
    [row] = cutline(workspace, "overview")["tracks"]
    assert (row["n"], row["saved"][0]["thresholds"], row["warnings"]) == (600, {"flag": 0.4}, [])
    add_scores(workspace, [1], a=[0.123])
    assert [warning["code"] for warning in cutline(workspace, "overview")["tracks"][0]["warnings"]] == ["stale"]


def test_export_warns_when_corrected_labels_or_new_groups_undo_a_certificate(filled, tmp_path):
    workspace, gold, _ = filled
    cutline(workspace, "tune", "--model", "a", "--max-miss", 0.05, "--confidence", 0.95, "--save")

    def warnings():
        return [warning["code"] for warning in cutline(workspace, "export", "-o", tmp_path / "p.json")["warnings"]]

    grouped = {"gold": gold, "cases": {"group": (np.arange(600) % 5).astype(str)}}
    for change, warning in (({"gold": ~gold}, "broken"), (grouped, "stale")):
        assert warnings() == []
        add_scores(workspace, **change)
        assert warnings() == [warning] and statuses(workspace)[0].status in ("broken", "lapsed")
        workspace.undo()
    workspace.undo()
    assert warnings() == ["stale"]


def test_a_rule_keeps_its_positive_classes_when_the_tracks_change_theirs(filled):
    workspace, gold, score = filled
    add_scores(workspace, gold, track="u", a=score)
    cutline(workspace, "track", "u", "--positive", "false")
    pooled = tune(workspace, Selection(["t", "u"]), Goal(max_miss=0.1, certify=False), model="a").rule()
    accept = tune(
        workspace, Selection("t", positive=False), Goal(max_error=0.1, certify=False), model="a", splits=2
    ).rule()
    cutline(workspace, "track", "u", "--positive", "true")
    assert [status.warnings for status in statuses(workspace, Policy((pooled, accept)))] == [(), ()]
    assert not has_positive_of(pooled, workspace.sample(Selection(["t", "u"])))


def test_a_calibrator_that_reorders_cases_cannot_be_certified(published):
    tools, goal = Selection("B_tool_selection"), Goal(max_error=0.2, confidence=0.95)
    assert tune(published, tools, goal, model="laya", splits=2).feasible
    turned = Scale("confidence", Calibrator("platt", slope=-1.0))
    assert "reorders" in tune(published, tools, goal, model="laya", scale=turned, splits=2).summary


def test_nor_can_a_temperature_over_many_options(demo):
    tempered = Scale("confidence", Calibrator("temperature", temperature=2.0))
    goal = Goal(max_error=0.4, confidence=0.95)
    assert not tune(demo, Selection("tool-choice"), goal, model="ms-marco", scale=tempered, splits=2).feasible
    assert tune(demo, Selection("tool-guard"), goal, model="minilm", scale=tempered, splits=2).feasible


def test_apply_counts_failures_as_flagged_and_writes_each_decision(filled, tmp_path):
    workspace, _, _ = filled
    cutline(workspace, "evaluate", "--model", "a", "--threshold", 0.4, "--save")
    cutline(workspace, "export", "-o", tmp_path / "p.json")
    rows = [{"answers": {"q": {"noul": p}}} for p in (0.4, 0.39)] + [{"ok": False}, {"track": "elsewhere"}]
    (tmp_path / "r.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8-sig")
    result = cutline(workspace, "apply", tmp_path / "p.json", tmp_path / "r.jsonl", "-o", tmp_path / "out.jsonl")
    assert [result[key] for key in ("n", "flagged", "cautious", "skipped")] == [3, 2, 1, 1]
    assert [json.loads(line)["action"] for line in (tmp_path / "out.jsonl").read_text().splitlines()] == [
        "flag",
        "pass",
        "flag",
    ]
    assert (
        "No rule"
        in cutline(workspace, "apply", tmp_path / "p.json", tmp_path / "r.jsonl", "--model", "b", status=2)["error"]
    )


def test_missed_cases_come_with_their_text(filled):
    workspace, gold, score = filled
    frame = mistakes(single_rule(workspace.sample(TRACK), "a"), 0.5, "missed")
    assert set(frame.text) == {f"case {i}" for i in np.flatnonzero(gold & (score < 0.5))}
    assert frame.score.is_monotonic_increasing


def test_the_histogram_bins_two_decimal_scores_exactly(workspace):
    add_scores(workspace, np.ones(101), m=np.arange(101) / 100)
    assert histogram(scored(workspace.sample(TRACK)).sweep).positives.tolist() == [5] * 19 + [6]


def test_a_tracks_positive_class_is_its_default(filled):
    workspace, gold, _ = filled
    cutline(workspace, "track", "t", "--positive", "no")
    assert cutline(workspace, "evaluate", "--model", "a", "--threshold", 0)["tp"] == (~gold).sum()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["tune", "--model", "a"], "one target"),
        (["tune", "--model", "a", "--max-miss", 5], "give 0.05"),
        (["tune", "--model", "a", "--max-miss", "nan"], "not a share"),
        (["tune", "--model", "a", "--max-miss", 0.1, "--confidence", 95], "such as 0.95"),
        (["tune", "--model", "a", "--max-miss", 0.1, "--measure-on", "test"], "--tune-on"),
        (["evaluate", "--threshold", 0.5], "--model"),
        (["evaluate", "--model", "a", "--threshold", "inf"], "not a threshold"),
        (["export"], "--save"),
        (["price", "a", "--input", -1], "not a price"),
    ],
)
def test_bad_options_exit_2_with_a_remedy(filled, arguments, words):
    done = run(filled[0], *arguments)
    assert done.exit_code == 2
    assert words in done.stderr


def test_published_thresholds(published):
    for track, positive, threshold, flagged in (
        ("G_indirect_injection", True, 0.48, 0.5375),
        ("H_groundedness", False, 0.05, 0.66),
    ):
        result = tune(published, Selection(track, positive=positive), Goal(max_miss=0.05, certify=False), model="jev")
        assert (result.threshold, result.in_sample.flag_rate.value) == (threshold, flagged)
