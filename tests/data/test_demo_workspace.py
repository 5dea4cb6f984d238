"""The demo as it ships: whole, small, free of public text, in step with its sources and with its page in the docs."""

import re

import pytest
from sklearn.metrics import roc_auc_score

from cutline.labelling.batches import add_labels, next_cases
from cutline.labelling.starting import start_queue, track_to_label
from cutline.rules.goals import Goal
from cutline.rules.metrics import PRECISION
from cutline.schema.places import DEMO_FOLDER
from cutline.schema.selection import Selection
from data.recipe import agent, written
from data.recipe.pool import POOL, retrieval_log
from data.recipe.scoring import MODELS
from tests.support import ROOT, cutline

NAMES = tuple(model.name for model in MODELS)
YES_NO = {"passage-relevance": "true", "tool-guard": "false", "risky-actions": "true"}
OTHERS = ("tool-choice", "action-severity")


def test_it_is_small_and_holds_nothing_of_the_machine_that_built_it(demo):
    files = [path for path in DEMO_FOLDER.rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in files) < 2_000_000
    listed = {f"parts/{part.file}" for record in demo.imports() for part in record.parts}
    assert {path.relative_to(DEMO_FOLDER).as_posix() for path in files} == listed | {"workspace.json", "settings.json"}
    for path in DEMO_FOLDER.glob("*.json"):
        assert not re.search(r'"/|\.cache|[A-Z]:\\\\', path.read_text(encoding="utf-8"))
    assert demo.damage() == ()


def test_it_opens_on_a_track_with_text_and_every_track_says_where_its_labels_come_from(demo):
    catalog = demo.catalog()
    assert next(iter(catalog.tracks)) == "passage-relevance"
    assert catalog.models == catalog.track("passage-relevance").models == NAMES
    for track in catalog.tracks:
        source = "Berkeley Function Calling Leaderboard" if track.startswith("tool-") else "model-labelled"
        source = "no labels" if track == POOL else source
        assert source in demo.settings.track(track).note
    assert all(demo.settings.price(name).example for name in NAMES)


def test_public_tracks_hold_no_text(demo):
    query = "SELECT count(*), count(state), count(instructions) FROM cases JOIN questions USING (track, id) "
    assert demo.sql(query + "WHERE track LIKE 'tool-%'").to_numpy().tolist() == [[634 + 180, 0, 0]]


@pytest.mark.parametrize("read", [written.passage_relevance, written.risky_actions, written.action_severity])
def test_the_stored_cases_are_those_in_the_sources(demo, read):
    track = read()
    query = """SELECT id, state, instructions, gold FROM cases JOIN questions USING (track, id)
               JOIN labels USING (track, id, question) WHERE track = ? AND label_set = 'gold' ORDER BY id"""
    expected = [
        [case["id"], case["state"], asked["instructions"], str(case["gold"][name]).lower()]
        for case in track.cases
        for name, asked in case["questions"].items()
    ]
    assert demo.sql(query, [track.name]).to_numpy().tolist() == sorted(expected)


def test_every_model_answered_everything_with_tokens_latency_and_a_version(demo):
    answers = demo.sql("SELECT * FROM answers WHERE track != ?", [POOL])
    assert answers.error.isna().all()
    assert ((answers.input_tokens > 0) & (answers.latency_ms > 0)).all()
    for model in MODELS:
        (version,) = set(answers.version[answers.model == model.name])
        assert version.startswith(f"{model.source}@")
    cases = demo.sql("SELECT track FROM cases").track.value_counts()
    counts = answers.groupby(["track", "variant", "model"]).size()
    for (track, variant, _), n in counts.items():
        assert n == cases[track] if variant == "base" else 100 <= n <= 105
    expected = {(track, variant) for track in YES_NO for variant in ("base", "repeat", "reworded")}
    expected |= {("tool-choice", variant) for variant in ("base", "repeat", "reversed", "reworded")}
    expected |= {("action-severity", "base")}
    assert set(counts.index) == {(*pair, name) for pair in expected for name in NAMES}


def test_the_log_has_no_labels_and_a_few_certify_the_goal_that_it_opens_on(demo):
    """A passage counts as on topic only if it was written for that query, which errs on the strict side."""
    assert demo.sql("FROM labels WHERE track = ?", [POOL]).empty and track_to_label(demo) == POOL
    assert len(demo.sql("FROM scored WHERE track = ?", [POOL])) == len(retrieval_log().cases)
    own = {f"q{case['group'][-2:]}-p{case['id'][-3:]}" for case in written.passage_relevance().cases}
    start_queue(demo, Selection(POOL), Goal.limiting(PRECISION))
    for _ in range(4):
        status = add_labels(demo, {id: id in own for id in next_cases(demo, 10).id})
    assert status.certified


def test_agent_steps_cover_every_task_role_and_effect(demo):
    steps = demo.sql("SELECT * FROM steps WHERE model = 'minilm'")
    assert set(zip(steps.task, steps.step, strict=True)) == {(step.task, step.number) for step in agent.read_steps()}
    assert set(steps.effect) == {"read", "write", "none"}
    assert (steps.groupby("task").split.nunique() == 1).all()
    picks = demo.sql(
        "SELECT DISTINCT coalesce(pick.kind, pick.role) AS what FROM (SELECT unnest(picks) pick FROM steps)"
    )
    assert set(picks.what) == {"tool", "span", "fixed", "stop"}


def test_the_saved_rules_export(demo, tmp_path):
    cutline(demo, "export", "-o", tmp_path / "policy.json")
    assert {"passage-relevance", "tool-guard", "tool-choice"} <= {rule.tracks[0] for rule in demo.settings.rules()}
    assert (tmp_path / "policy.json").stat().st_size > 0


@pytest.mark.parametrize("track", [*YES_NO, *OTHERS])
def test_the_docs_give_the_figures_of_the_stored_answers(demo, track):
    query = """SELECT * FROM answers JOIN labels USING (track, id, question)
               WHERE track = ? AND model = ? AND variant = 'base' AND label_set = 'gold'"""
    cells = []
    for name in NAMES:
        rows = demo.sql(query, [track, name])
        if track in YES_NO:
            yes = rows.gold == "true"
            cells.append(f"{roc_auc_score(yes, rows.p):.2f} / {((rows.p >= 0.5) == yes).mean():.0%}")
        else:
            top = [options[p.argmax()] for options, p in zip(rows.options, rows.probabilities, strict=True)]
            cells.append(f"{(rows.gold == top).mean():.0%}")
    assert f"| `{track}` | {' | '.join(cells)} |" in (ROOT / "docs" / "demo.md").read_text(encoding="utf-8")
