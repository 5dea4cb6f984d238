"""Files saved by each released format must open whole. The fixtures hold random numbers, and are never regenerated."""

import json
import shutil

import jsonschema
import pytest

from cutline.policy import Policy
from cutline.rules.saved.export import policy_schema
from cutline.schema.prices import Price
from cutline.scoring.score import plan_scoring
from cutline.store.workspace import Workspace
from tests.support import ROOT, add_scores, cutline

FIRST = ROOT / "tests" / "fixtures" / "format-1"
RESULTS = json.loads((FIRST / "results.json").read_text())


@pytest.fixture
def first(tmp_path):
    return Workspace(shutil.copytree(FIRST / "workspace", tmp_path / "workspace"))


@pytest.fixture(scope="module")
def read_only(tmp_path_factory):
    return Workspace(shutil.copytree(FIRST / "workspace", tmp_path_factory.mktemp("first") / "workspace"))


def rows(name):
    return [json.loads(line) for line in (FIRST / name).read_text().splitlines()]


def test_the_first_workspace_opens_whole(first):
    counts = {"cases": 160, "questions": 320, "labels": 320, "scored": 636, "failures": 2, "steps": 10}
    assert {view: len(first.sql(f"FROM {view}")) for view in counts} == counts
    assert first.damage() == ()
    assert [record.undone for record in first.imports()] == [False, False, False, False, True, False]
    assert first.settings.price("large") == Price(per_call=0.001)
    assert first.settings.rules() == Policy.load(FIRST / "policy.json").rules
    assert first.settings.rule_for("flag", ("t",), "q", "large") is not None

    gold = {case["id"]: case["gold"]["q"] != (case["id"] == "c0") for case in rows("cases.jsonl")}  # c0 was corrected
    caught = sum(gold[r["id"]] and r["answers"]["q"]["noul"] >= 0.5 for r in rows("small.jsonl") if "answers" in r)
    result = cutline(first, "evaluate", "--track", "t", "--model", "small", "--threshold", 0.5)
    assert (result["n"], result["unscored"], result["tp"]) == (159, 1, caught)


def test_its_rules_still_match_its_data_and_it_takes_new_rows(first, tmp_path):
    assert cutline(first, "export", "-o", tmp_path / "policy.json")["warnings"] == []
    add_scores(first, [1], small=[0.9])
    assert cutline(first, "check", FIRST / "policy.json")["rules"][0]["new_labelled"] == 1


def test_the_first_policy_decides_as_it_did():
    jsonschema.validate(json.loads((FIRST / "policy.json").read_text()), json.loads(policy_schema()))
    policy = Policy.load(FIRST / "policy.json")

    def count(kind, action):
        decisions = (policy.decide(response, kind=kind, model="small") for response in rows("small.jsonl"))
        return sum(decision.action == action and not decision.cautious for decision in decisions)

    flag, accept = (policy.rule(kind=kind).evidence["in_sample"] for kind in ("flag", "accept"))
    scores = [response["answers"]["q"]["noul"] for response in rows("small.jsonl") if "answers" in response]
    assert count("flag", "flag") == flag["tp"] + flag["fp"]
    assert count("accept", "accept") == accept["accepted"]
    assert count("review", "review") == sum(score >= 0.3 for score in scores)
    assert count("gate", "call") == sum(score >= 0.2 for score in scores)
    assert count("cascade", "accept") == sum(not 0.2 < score < 0.8 for score in scores)
    step = {"action": "look", "effect": "read", "risk": 0.1, "picks": [{"role": "tool", "choice": "look", "p": 0.5}]}
    assert policy.decide(step, kind="steps").action == "run"


@pytest.mark.parametrize("name", ["format-1-renamed", "format-2"])
def test_a_queue_a_job_and_an_undone_import_outlive_a_rename_and_its_undoing(tmp_path, monkeypatch, name):
    """Each was started on the track `old`, which then became `new`."""

    def held():
        places = "SELECT track, model, count(*) AS n FROM scored GROUP BY ALL ORDER BY ALL"
        queue, job = cutline(workspace, "queue", "status"), cutline(workspace, "jobs", "show", 1)
        return workspace.sql(places).to_numpy().tolist(), {queue["track"], *job["tracks"]}

    monkeypatch.setattr("cutline.store.ledger.KEEP_SECONDS", float("inf"))  # the fixtures are older than that
    folder = shutil.copytree(FIRST.with_name(name), tmp_path / name)
    workspace = Workspace(folder / "workspace")
    assert workspace.settings.rules()[0].tracks == ("new",)
    assert "Added 3 labels" in cutline(workspace, "queue", "add", folder / "batch.csv")["summary"]
    asked = map(json.loads, (workspace.root / "jobs" / "1" / "cases.jsonl").read_text().splitlines())
    assert plan_scoring(workspace, asked, model="paid").cached == 3
    if name == "format-2":
        assert workspace.settings.rules()[0].thresholds == {"flag": 0.6}
        cutline(workspace, "undo")
    cutline(workspace, "redo", 2)
    assert held() == ([["new", "m", 120], ["new", "paid", 3]], {"new"})
    cutline(workspace, "undo")
    assert held() == ([["old", "m", 120], ["old", "paid", 3]], {"old"})
    assert [(rule.tracks, rule.thresholds) for rule in workspace.settings.rules()] == [(("old",), {"flag": 0.5})]


#: These count the one failed request too. The oracle tests them.
OF_ALL_REQUESTS = {"flag_rate", "flag_median", "coverage", "extra_traffic"}


def leaves(value, path=()):
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {place: leaf for key, item in items for place, leaf in leaves(item, (*path, key)).items()}


@pytest.mark.parametrize("line", RESULTS)
def test_every_kind_of_rule_gives_the_figures_that_it_was_released_with(read_only, line):
    as_then = ["--searched", 1] if "--confidence" in line else ["--no-certify"] * ("--m" in line.replace("--model", ""))
    expected, found = (
        leaves(RESULTS[line]),
        leaves(cutline(read_only, *line.split(), *as_then * (not line.startswith("steps")))),
    )
    expected = {place: value for place, value in expected.items() if place[-1] not in OF_ALL_REQUESTS}
    assert {place: found.get(place) for place in expected} == pytest.approx(expected, abs=1e-8)
