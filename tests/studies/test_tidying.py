"""Renaming, joining, removing, undoing and redoing."""

import numpy as np
import pandas as pd
import pytest

import cutline
from cutline import CutlineError, Goal, Price, Selection
from tests.support import add_scores

GOLD = np.arange(80) % 2 == 0
SCORES = np.where(GOLD, 0.6, 0.1) + np.arange(80) / 400


def rows(workspace, query="SELECT track, id, model, p FROM answers"):
    with workspace.connect() as connection:
        return connection.execute(f"FROM ({query}) ORDER BY ALL").fetchall()


def load(workspace, name, options=None, **columns):
    return cutline.import_frame(workspace, pd.DataFrame(columns), name=name, **options or {})


def test_a_certified_rule_and_its_price_follow_each_rename_and_its_undoing(workspace):
    add_scores(workspace, GOLD, m=SCORES)
    workspace.settings.set_price("m", Price(per_call=0.5))
    cutline.tune(workspace, Selection("t"), Goal(max_miss=0.1, confidence=0.9), splits=0, save=True)
    before = workspace.settings.rules()
    for change in (("track", "t", "guard"), ("model", "m", "small"), ("labels", "gold", "people")):
        cutline.rename(workspace, *change)
    (rule,), (status,) = workspace.settings.rules(), cutline.statuses(workspace)
    assert (rule.name, rule.tracks, rule.models[0].name, rule.labels) == (before[0].name, ("guard",), "small", "people")
    assert (status.status, status.warnings) == ("certified", ())
    assert (workspace.settings.price("small").per_call, workspace.settings.price("m").known) == (0.5, False)
    with pytest.raises(CutlineError, match="Undo 4 first"):
        cutline.undo_import(workspace, 2)
    for _ in range(3):
        cutline.undo_import(workspace)
    assert (workspace.settings.rules(), workspace.settings.price("m").per_call) == (before, 0.5)
    assert rows(workspace, "SELECT DISTINCT track, model FROM answers") == [("t", "m")]


def test_in_a_join_the_newer_answer_stands_and_other_cases_are_never_paired(workspace):
    add_scores(workspace, [1, 0], m=[0.9, 0.2], twin=[0.5, 0.5])
    add_scores(workspace, [0, 1], first=1, later=[0.3, 0.8])
    assert "Both had 1 answer" in cutline.rename(workspace, "model", "m", "later").summary
    assert [p for *_, model, p in rows(workspace) if model == "later"] == [0.9, 0.3, 0.8]
    add_scores(workspace, [0], track="u", m=[0.1])
    with pytest.raises(CutlineError, match="other gold or text"):
        cutline.rename(workspace, "track", "u", "t")


def test_a_removed_track_takes_the_answers_that_joined_it_and_can_be_imported_again(workspace):
    load(workspace, "m", id=["a", "z"], score=[0.9, 0.1])
    load(workspace, "cases", {"track": "t"}, id=["a"], gold=[1])
    before = rows(workspace)
    cutline.remove(workspace, "track", "t")
    assert (rows(workspace), list(workspace.catalog().tracks)) == ([], [])
    assert load(workspace, "cases", {"track": "t"}, id=["a"], gold=[1]).number == 4
    cutline.undo_import(workspace, 3)
    assert (rows(workspace), rows(workspace, "SELECT id FROM labels")) == (before, [("a",)])


def test_a_redone_import_stays_under_what_came_after_it(workspace):
    add_scores(workspace, [1, 0], m=[0.9, 0.2])
    cutline.undo_import(workspace)
    add_scores(workspace, [1], m=[0.7])
    cutline.redo_import(workspace)
    assert [p for *_, p in rows(workspace)] == [0.7, 0.2]
    with pytest.raises(CutlineError, match="Nothing can be redone"):
        cutline.redo_import(workspace)


def test_status_counts_the_cases_that_a_model_never_answered(workspace):
    add_scores(workspace, [1, 0, 1], m=[0.9, 0.2, np.nan])
    add_scores(workspace, [1], other=[0.7])
    held = cutline.inventory(workspace)
    assert held.summary.endswith("other has no answer for 2 labelled cases.")
    assert [(row.model, row.unanswered) for row in held.models] == [("m", 0), ("other", 2)]


def test_corrections_go_into_the_set_under_audit_and_void_its_certificates(workspace):
    scores = np.where(np.arange(80) == 1, 0.99, SCORES)
    load(workspace, "t", {"labels": "people"}, id=range(80), gold=GOLD, score=scores)
    goal, cases = Goal(max_miss=0.1, confidence=0.9), Selection("t")
    assert cutline.tune(workspace, cases, goal, splits=0, save=True).certified
    cutline.import_frame(workspace, cutline.doubtful_labels(workspace, cases).cases().assign(gold="true"))
    assert rows(workspace, "SELECT label_set, count(*), count_if(gold = 'true') FROM labels GROUP BY 1") == [
        ("people", 80, 41)
    ]
    assert cutline.statuses(workspace)[0].status == "lapsed"
    assert "only where a model disagreed" in cutline.tune(workspace, cases, goal, splits=0).summary


def test_repeats_are_warned_of_until_they_are_grouped(workspace):
    columns = {"sample_id": np.arange(80) // 4, "gold": np.arange(80) // 4 % 2, "score": SCORES}
    for options, codes in (({}, ["repeated_cases"]), ({"map": {"group": "sample_id"}}, [])):
        load(workspace, "t", options, **columns)
        assert [notice.code for notice in workspace.sample(Selection("t")).warnings] == codes


def save(workspace, threshold, model="m", track="t"):
    cutline.evaluate(workspace, Selection(track), model=model, threshold=threshold, save=True)


@pytest.mark.parametrize(
    "change",
    [
        lambda workspace: cutline.remove_rule(workspace, "t/q/flag"),
        lambda workspace: cutline.rename_rule(workspace, "t/q/flag", "guard"),
        lambda workspace: save(workspace, 0.7),
        lambda workspace: save(workspace, 0.7, "other"),
    ],
)
def test_undo_brings_back_a_rule_and_leaves_the_import(workspace, change):
    def saved():
        return workspace.settings.rules(), workspace.settings.runners_up(), len(rows(workspace))

    add_scores(workspace, GOLD, m=SCORES, other=SCORES)
    add_scores(workspace, GOLD, track="u", m=SCORES)
    for arguments in ((0.3, "other"), (0.5,), (0.5, "m", "u")):
        save(workspace, *arguments)
    before = saved()
    change(workspace)
    after = saved()
    assert "The earlier rule is back" in cutline.undo_import(workspace).summary
    assert saved() == before != after
    cutline.redo_import(workspace)
    assert saved() == after


def test_a_returning_rule_never_displaces_a_later_one_or_keeps_an_old_name(workspace):
    add_scores(workspace, GOLD, m=SCORES)
    save(workspace, 0.5)
    save(workspace, 0.5)
    assert len(workspace.imports()) == 1
    cutline.remove_rule(workspace, "t/q/flag")
    save(workspace, 0.7)
    with pytest.raises(CutlineError, match="has since been saved in the place"):
        cutline.undo_import(workspace)
    cutline.rename(workspace, "track", "t", "guard")
    with pytest.raises(CutlineError, match=r"Undo 3 .* first"):
        cutline.undo_import(workspace, 2)
    assert [rule.thresholds for rule in workspace.settings.rules()] == [{"flag": 0.7}]


def test_a_redone_import_follows_each_rename_that_it_missed_and_its_undoing(workspace):
    held = "SELECT track, model, count(*) FROM answers JOIN labels USING (track, id) GROUP BY ALL"
    add_scores(workspace, [1, 0], m=[0.9, 0.2])
    add_scores(workspace, [1], first=2, m=[0.8])
    cutline.undo_import(workspace)
    for change in (("track", "t", "u"), ("model", "m", "small"), ("track", "u", "guard")):
        cutline.rename(workspace, *change)
    cutline.redo_import(workspace, 2)
    assert rows(workspace, held) == [("guard", "small", 3)]
    for expected in (("u", "small", 3), ("u", "m", 3), ("t", "m", 3)):
        cutline.undo_import(workspace)
        assert rows(workspace, held) == [expected]


def test_a_redone_import_takes_no_rename_from_before_its_undoing(workspace):
    add_scores(workspace, [1], track="a", m=[0.9])
    add_scores(workspace, [1], track="c", m=[0.8])
    cutline.rename(workspace, "track", "a", "b")
    cutline.rename(workspace, "track", "c", "a")
    cutline.undo_import(workspace, 2)
    cutline.redo_import(workspace)
    assert rows(workspace, "SELECT track, p FROM answers") == [("a", 0.8), ("b", 0.9)]


@pytest.mark.parametrize("away", ["replaced", "removed"])
def test_rows_that_an_undo_brings_back_follow_a_rename_too(workspace, away):
    load(workspace, "gold", {"track": "t"}, id=["a"], gold=[1])
    load(workspace, "m", {"track": "t"}, id=["a"], score=[0.9])
    if away == "replaced":
        load(workspace, "m", {"track": "t", "replace": True}, id=["a"], score=[0.1])
    else:
        cutline.remove(workspace, "model", "m")
    cutline.rename(workspace, "track", "t", "guard")
    cutline.undo_import(workspace, 3)
    assert rows(workspace) == [("guard", "a", "m", 0.9)]
