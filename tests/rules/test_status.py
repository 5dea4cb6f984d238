"""A saved rule has one status, and means the same on every surface."""

import json

import numpy as np
import pyarrow as pa
import pytest

from cutline.policy import Calibrator, Policy
from cutline.rules.goals import Goal
from cutline.rules.run.pipelines import gate
from cutline.rules.run.single import choose, evaluate
from cutline.rules.saved.export import export
from cutline.rules.saved.reopening import reopen_choice
from cutline.rules.saved.status import statuses
from cutline.rules.scale import Scale
from cutline.schema.errors import SelectionError
from cutline.schema.selection import Selection
from tests.step_records import step
from tests.support import add_scores, cutline, run

CERTIFY = ("tune", "--model", "m", "--max-miss", 0.05, "--confidence", 0.95, "--splits", 4, "--save")


def add(workspace, seed=0, *, gap=3.0, models=("m",), **options):
    rng = np.random.default_rng(seed)
    gold = rng.random(600) < 0.5
    scores = {model: 1 / (1 + np.exp(-rng.normal(gap * gold - 1.5))) for model in models}
    return add_scores(workspace, gold, first=1000 * seed, **scores, **options)


def codes(result):
    return [warning["code"] for warning in result["warnings"]]


def everywhere(workspace, folder):
    """The status that each command gives for the one saved rule."""
    exported = cutline(workspace, "export", "-o", folder / "policy.json")
    checked = json.loads(run(workspace, "check", folder / "policy.json", "--json").stdout)
    [row] = cutline(workspace, "overview")["tracks"]
    listed = (checked["rules"], cutline(workspace, "status")["rules"], row["saved"])
    return {*exported["status"].values(), *(rule["status"] for [rule] in listed)}


def test_newer_cases_that_break_a_rule_come_before_its_certificate(workspace, tmp_path):
    cutline(add(workspace), *CERTIFY)
    assert everywhere(workspace, tmp_path) == {"certified"}
    add(workspace, 1)
    assert everywhere(workspace, tmp_path) == {"certified"}
    add(workspace, 2, gap=0)
    assert everywhere(workspace, tmp_path) == {"broken"}
    cutline(workspace, "report", "-o", tmp_path / "report.html")
    assert "Broken on newer cases" in (tmp_path / "report.html").read_text()


def test_an_edited_policy_is_not_certified_unless_it_is_too_old_to_tell(workspace, tmp_path):
    cutline(add(workspace), *CERTIFY)
    document, file = export(workspace).to_json(), tmp_path / "edited.json"
    [rule] = document["rules"] = json.loads(json.dumps(document["rules"]))
    rule["thresholds"]["flag"] = 0.9
    file.write_text(json.dumps(document))
    assert "edited" in codes(cutline(workspace, "export", "--load", file))
    assert everywhere(workspace, tmp_path) == {"lapsed"}
    assert not json.loads((tmp_path / "policy.json").read_text())["rules"][0]["certified"]
    del rule["certificate"]["thresholds"], rule["data"]["fingerprint"]
    assert Policy.from_json(document).rules[0].certified


def test_a_certificate_keeps_the_number_of_models_searched(workspace):
    cutline(add(workspace, models="mno"), *CERTIFY, "--searched", 3)
    assert reopen_choice(workspace, workspace.settings.rules()[0]).goal.searched == 3


def test_a_rule_that_flags_everything_says_so_and_is_not_green(workspace):
    goal = Goal(max_miss=0.05, confidence=0.95)
    choose(add(workspace), Selection("t"), threshold=0.0, goal=goal, splits=0, save=True)
    [status] = statuses(workspace)
    assert str(status) == "certified, but it flags everything" and not status.sound


def test_floors_that_most_unseen_folds_miss_lead_the_summary(workspace):
    best = cutline(add(workspace), "tune", "--best-f1")["in_sample"]
    floors = ("--min-precision", best["precision"], "--min-recall", best["recall"], "--no-certify")
    assert cutline(workspace, "tune", *floors, "--save")["held_out"]["summary"].startswith("Expect to miss")
    assert statuses(workspace)[0].summary.startswith("Its floors fail on most unseen folds.")


def test_replacing_a_rule_says_what_changes(workspace):
    cutline(add(workspace, cases={"split": ["dev", "test"] * 300}), *CERTIFY, "--where", "split=dev")
    result = cutline(workspace, "evaluate", "--threshold", 0.5, "--save")
    assert codes(result) == ["replaced_rule", "certificate_dropped"]
    assert "the filter split=dev becomes (none)" in result["warnings"][0]["message"]


def test_a_weekly_file_under_its_own_name_is_pointed_out(workspace, tmp_path):
    cutline(add(workspace), *CERTIFY)
    add(workspace, 1, models=["week-2"])
    exported = cutline(workspace, "export", "-o", tmp_path / "policy.json")
    checked = cutline(workspace, "check", tmp_path / "policy.json")
    assert "model_outside_policy" in set(codes(exported)) & set(codes(checked))
    assert "week-2" in checked["warnings"][0]["message"] and "outside the policy" in checked["summary"]


def test_two_rules_cannot_share_a_name_and_a_removed_rule_leaves_no_mark(workspace):
    add(workspace, models="mn")
    for model in "mn":
        cutline(workspace, "evaluate", "--model", model, "--threshold", 0.5, "--save")
    cutline(workspace, "gate", "--model", "m", "--threshold", 0.5, "--save")
    assert "already named" in cutline(workspace, "rename", "rule", "t/q/gate", "t/q/flag", status=2)["error"]
    cutline(workspace, "rename", "rule", "t/q/flag", "guard")
    cutline(workspace, "remove", "rule", "guard")
    assert [rule.name for rule in export(workspace).rules] == ["t/q/gate"]
    assert [workspace.settings.rule_for("flag", ("t",), "q", model) for model in "mn"] == [None, None]


def test_a_second_question_is_refused(workspace):
    refusal = cutline(add(workspace), "tune", "--max-miss", 0.1, "--question", "q", "--question", "r", status=2)
    assert "--question" in refusal["error"]


def test_tuning_again_keeps_a_saved_calibrator(workspace):
    scale = Scale("score", Calibrator("platt", slope=0.5))
    evaluate(add(workspace), Selection("t"), threshold=0.5, scale=scale, save=True)
    assert "saved_scale" in codes(cutline(workspace, *CERTIFY))
    assert workspace.settings.rules()[0].calibrator == scale.calibrator


def test_a_gate_saves_held_out_evidence_and_an_infeasible_one_has_no_rule(workspace):
    gate(add(workspace), Selection("t"), max_miss=0.1, certify=False, save=True)
    assert workspace.settings.rules()[0].evidence["held_out"]["miss_median"] == pytest.approx(0.1, abs=0.02)
    with pytest.raises(SelectionError, match="no threshold to save"):
        gate(workspace, Selection("t"), max_miss=0.001, confidence=0.95).rule()


def test_an_accept_rule_counts_hard_labels_among_probabilities_as_held(workspace, tmp_path):
    for text in ("id,score,gold\n1,0.95,1\n2,0.1,0\n", "id,prediction,gold\n3,1,1\n4,1,0\n"):
        (tmp_path / "m.csv").write_text(text)
        cutline(workspace, "import", tmp_path / "m.csv")
    result = evaluate(workspace, Selection("m"), threshold=0.5, scale=Scale("confidence"))
    assert (result.n, result.unscored, result.coverage.value, result.accuracy.value) == (4, 0, 0.5, 0.75)


def test_a_steps_rule_reads_responses_on_the_scale_of_its_import(workspace, tmp_path):
    records = [step(f"t{p}", p=p, risk=10) for p in (40, 90)]
    (tmp_path / "agent.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    cutline(workspace, "import", tmp_path / "agent.jsonl", "--scale", "percent")
    cutline(workspace, "steps", "--tool", 0.5, "--risk", 0.5, "--save")
    assert [export(workspace).decide(record).action for record in records] == ["hold", "run"]


def test_pooled_comparison_uses_each_tracks_saved_positive_class(workspace):
    for track in "tu":
        add_scores(workspace, [1, 1, 1, 0], track=track, a=[0.9, 0.9, 0.9, 0.9], b=[0.9, 0.9, 0.9, 0.1])
        cutline(
            workspace, "evaluate", "--track", track, "--model", "a", "--positive", "false", "--threshold", 0.5, "--save"
        )
    pooled = cutline(workspace, "compare", "a", "b", "--track", "t", "--track", "u")["models"]
    assert [(row["miss_rate"], row["false_alarm_rate"]) for row in pooled if row["model"] == "a"] == [(1, 0)]


def test_missing_tokens_cost_the_same_in_every_study(workspace):
    tokens = pa.array([None] * 20 + list(range(100, 680)))
    add(workspace, models="mn", usage={"input_tokens": tokens, "output_tokens": [0] * 600})
    for model in "mn":
        cutline(workspace, "price", model, "--input", 1, "--output", 0)
    compared = cutline(workspace, "compare", "m", "n")["offers"][0]["cost_per_million"]
    last = cutline(workspace, "cascade", "m", "n", "--threshold", 0.9)["last_only"]["cost_per_million"]
    planned = cutline(workspace, "plan", "--model", "m", "--reviewer", "n")["call_cost"] * 1e6
    assert [compared, last, planned] == pytest.approx([389.5] * 3)


def test_the_recommended_model_flags_least_and_its_certificate_allows_for_the_search(workspace):
    add(add(workspace, gap=1, models=["weak"]), models=["strong"])
    goal = ("--max-miss", 0.05, "--confidence", 0.95)
    best = cutline(workspace, "recommend", *goal)
    alone = cutline(workspace, "tune", "--model", "strong", *goal, "--searched", 2, "--splits", 2)
    assert (best["model"], best["threshold"]) == ("strong", alone["threshold"])
