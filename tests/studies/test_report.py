from dataclasses import replace

import numpy as np
import pytest

from cutline.policy import Calibrator, Policy
from cutline.rules.saved.export import export
from cutline.store.workspace import Workspace
from cutline.studies.monitoring.changes import changes, previous
from cutline.studies.monitoring.report import report
from tests.support import add_scores, cutline


@pytest.fixture
def policy(workspace):
    gold = np.arange(400) < 200
    score = np.where(gold, np.linspace(0.3, 1, 400), np.linspace(0, 0.4, 400))
    add_scores(workspace, gold, m=score, cases={"state": ["private words"] * 400})
    cutline(workspace, "tune", "--max-miss", 0.05, "--confidence", 0.95, "--save")
    return export(workspace)


def test_changes_name_what_differs_from_the_export_before(workspace, policy):
    assert previous(workspace, policy) is None
    assert changes(policy, Policy.loads(policy.dumps())).changes == ()
    cutline(workspace, "tune", "--max-miss", 0.1, "--no-certify", "--save")
    newer = export(workspace)
    result = changes(previous(workspace, newer), newer)
    assert [change.what for change in result.changes] == ["Threshold", "Target", "Certified"]
    assert float(result.changes[0].after) == newer.rules[0].thresholds["flag"]
    assert "No longer certified" in result.summary


def test_added_removed_and_recalibrated_rules(policy):
    [rule] = policy.rules
    moved = Policy((replace(rule, tracks=("u",), name="u"),))
    assert [change.change for change in changes(policy, moved).changes] == ["added", "removed"]
    one, other = (Policy((replace(rule, calibrator=Calibrator("isotonic", x=(0, 1), y=(0, y))),)) for y in (0.9, 1))
    assert [change.what for change in changes(one, other).changes] == ["Calibrator"]


def test_the_charts_show_the_tuning_cases_even_once_they_are_superseded(workspace, policy):
    add_scores(workspace, np.arange(400) < 200, m=np.full(400, 0.01))
    [rule] = report(workspace, policy).rules
    at = rule.curves.thresholds.tolist().index(rule.curves.threshold)
    assert rule.curves.rates["miss_rate"].value[at] == policy.rules[0].evidence["in_sample"]["miss_rate"] == 0.02
    assert rule.check.verdict == "broken"


def test_the_file_holds_the_promise_and_no_case(workspace, policy, tmp_path):
    cutline(workspace, "report", "-o", tmp_path / "r.html")
    text = (tmp_path / "r.html").read_text()
    assert policy.rules[0].certificate["covers"] in text and "The guarantee is void if" in text
    assert "private words" not in text and str(tmp_path) not in text


def test_a_policy_reports_without_its_data(policy, tmp_path):
    file, empty = tmp_path / "p.json", Workspace(tmp_path / "empty")
    file.write_text(policy.dumps())
    cutline(empty, "report", file, "-o", tmp_path / "r.html")
    assert "it has no charts" in (tmp_path / "r.html").read_text()
    assert "overwrite" in cutline(empty, "report", file, "-o", file, status=2)["error"]
    assert "saved" in cutline(empty, "report", "-o", tmp_path / "none.html", status=2)["error"]
