"""`export` for other runtimes; and the manual's Node script and PostgreSQL view decide as the dashboard did."""

import json
import re
import shlex
import subprocess

import pytest

import cutline as api
from cutline.policy import Policy
from cutline.rules.saved.reopening import kind_of, traffic_of
from tests.policy.test_runtime import FLAG
from tests.support import ROOT, cutline, run

MANUAL = (ROOT / "docs" / "policy.md").read_text()


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def example(language):
    return re.search(rf"^```{language}\n(.*?)^```", MANUAL, re.MULTILINE | re.DOTALL)[1]


@pytest.fixture
def dashboard(demo):
    """Runs the manual's exports. Gives the demo's p(yes) for each case, and the dashboard's action."""
    for line in re.findall(r"^cutline (export .*)", MANUAL, re.MULTILINE):
        cutline(demo, *shlex.split(line))
    rule = Policy.load("policy.json").rule(track="tool-guard", kind="flag")
    outcomes = kind_of(rule).load_traffic(demo, rule, traffic_of(rule)).traffic_outcomes(rule.thresholds)
    scores = demo.sample(traffic_of(rule).replace(positive="true"), or_traffic=True).answers(rule.models[0].name).score
    actions = list(outcomes.actions().texts())
    assert set(actions) == {"flag", "pass"}
    return scores.tolist(), actions


def test_the_manuals_node_script_decides_as_the_dashboard_did(node, dashboard, tmp_path):
    scores, actions = dashboard
    lines = (json.dumps({"answers": {"fits": {"type": "noul", "noul": p}}}) + "\n" for p in scores)
    (tmp_path / "responses.jsonl").write_text("".join(lines))
    (tmp_path / "decide.mjs").write_text(example("js"))
    assert subprocess.check_output([node, "decide.mjs"], text=True).split() == actions


def test_the_manuals_postgresql_view_decides_as_the_dashboard_did(postgres, dashboard, tmp_path):
    scores, actions = dashboard
    postgres.execute("CREATE TABLE requests (id bigint, p_fits double precision)")
    postgres.execute("INSERT INTO requests SELECT id, p FROM unnest(%s::float8[]) WITH ORDINALITY t(p, id)", [scores])
    postgres.execute(example("sql").replace("/* action.sql */", (tmp_path / "action.sql").read_text()))
    assert [action for (action,) in postgres.execute("SELECT action FROM decisions ORDER BY id")] == actions


def test_the_runtime_needs_no_rule_and_leaves_a_users_files_alone(workspace, tmp_path):
    for _ in range(2):
        cutline(workspace, "export", "--runtime", "js", "-o", "new")
    assert {file.name for file in (tmp_path / "new").iterdir()} == {"index.js", "index.d.ts", "package.json"}
    (tmp_path / "app.js").write_text("mine")
    cutline(workspace, "export", "--runtime", "js", "-o", ".")
    assert not (tmp_path / "package.json").exists()
    (tmp_path / "index.js").write_text("mine")
    assert "left as it is" in cutline(workspace, "export", "--runtime", "js", "-o", ".", status=2)["error"]
    assert (tmp_path / "index.js").read_text() == "mine"


def test_sql_and_vectors_come_from_the_saved_rules_or_a_file(workspace, tmp_path):
    (tmp_path / "p.json").write_text((policy := Policy((FLAG,))).dumps())
    printed = run(workspace, "export", "--sql", "Postgres", "--policy", "p.json", "--map", "score=p")
    assert printed.stdout == policy.sql("postgresql", columns={"score": "p"}) + "\n"
    assert "--map version=COLUMN" in printed.stderr
    api.restore(workspace, policy)
    assert cutline(workspace, "export", "--sql", "spark")["sql"] == policy.sql("spark")
    for _ in range(2):
        cutline(workspace, "export", "--vectors", "-o", "vectors.json")
        cutline(workspace, "export", "--sql", "sqlite", "--rule", "guard", "-o", "action.sql")
    assert json.loads((tmp_path / "vectors.json").read_text()) == policy.vectors()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--sql oracle", "postgresql, duckdb, sqlite, spark"),
        ("--sql duckdb --rule other", "Name one of: 'guard'"),
        ("--sql duckdb --vectors", "different exports"),
        ("--rule guard", "--sql"),
        ("--runtime js", "-o"),
        ("--runtime go -o out", "python"),
    ],
)
def test_a_wrong_request_names_the_cause(workspace, flags, words):
    api.restore(workspace, Policy((FLAG,)))
    assert words in cutline(workspace, "export", *flags.split(), status=2)["error"]
