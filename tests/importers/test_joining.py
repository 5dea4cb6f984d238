"""Files meet in the workspace: in any order, again, and taken back."""

import itertools

import pytest

from cutline.importers.importing import import_files
from cutline.schema.errors import InputError
from cutline.schema.selection import Selection
from cutline.studies.inventory import gap_rows, inventory
from cutline.studies.tidying import undo_import
from tests.support import cutline

LABELS = "id,gold\na,1\nb,no\n"
SCORES = "id,score\na,0.9\nb,0.2\n"
CASES = [{"id": case, "track": "guard", "questions": {"attack": {"type": "noul"}}} for case in "ab"]


def codes(result):
    return [notice.code for notice in result.warnings]


def outcomes(bench, track, **selection):
    sample = bench.workspace.sample(Selection(track, **selection))
    scores = bench.rows(f"SELECT id, p FROM answers WHERE track = '{track}'")
    return sample.outcome.tolist(), [p for _, p in scores]


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_cases_labels_and_scores_join_in_any_order(bench, order):
    files = [("cases.jsonl", CASES), ("labels.csv", LABELS), ("m.csv", SCORES)]
    for index in order:
        bench.load(*files[index])
    assert list(bench.workspace.catalog().tracks) == ["guard"]
    assert outcomes(bench, "guard", question="attack") == ([True, False], [0.9, 0.2])


@pytest.mark.parametrize("step", [1, -1])
def test_a_log_and_its_labels_share_the_track_of_whichever_came_first(bench, step):
    for file in [("labels.csv", LABELS), ("m.csv", SCORES + "c,0.5\n")][::step]:
        bench.load(*file)
    track = "labels" if step == 1 else "m"
    assert list(bench.workspace.catalog().tracks) == [track]
    assert outcomes(bench, track) == ([True, False], [0.9, 0.2, 0.5])


@pytest.mark.parametrize("scores_first", [False, True])
@pytest.mark.parametrize("stated_with", ["labels.csv", "m.csv"])
def test_the_positive_word_may_come_with_either_file(bench, scores_first, stated_with):
    files = [("labels.csv", "id,gold\na,Fail\nb,pass\n"), ("m.csv", SCORES)]
    for name, content in files[::-1] if scores_first else files:
        bench.load(name, content, track="t", positive="fail" if name == stated_with else None)
    assert outcomes(bench, "t")[0] == outcomes(bench, "t", positive="fail")[0] == [True, False]
    assert outcomes(bench, "t", positive="pass")[0] == [False, True]


def test_words_without_a_positive_do_not_meet_scores_silently(bench):
    bench.load("m.csv", SCORES, track="t")
    assert "--positive" in bench.refusal("labels.csv", "id,gold\na,fail\nb,pass\n")


def test_ones_and_zeros_stay_options_of_a_choice(bench):
    bench.load("labels.csv", "id,gold\na,1\nb,0\n", track="t")
    bench.load("m.csv", "id,p_0,p_1\na,0.1,0.9\nb,0.6,0.4\n", map={"options": "p_*"})
    bench.load("hard.csv", "id,prediction\na,1\nb,1\n")
    assert bench.rows("SELECT DISTINCT track, type, choice FROM answers") == [
        ("t", "choice", "1"),
        ("t", "choice", None),
    ]
    assert bench.workspace.sample(Selection("t", positive="1")).outcome.tolist() == [True, False]


def test_a_top_probability_on_a_yes_no_question_becomes_a_score(bench):
    bench.load("cases.jsonl", CASES)
    bench.load("m.csv", "id,prediction,top\na,yes,0.8\nb,no,0.93\n")
    assert bench.rows("SELECT id, p FROM answers") == [("a", 0.8), ("b", 0.07)]


def test_an_id_in_several_tracks_is_reported(bench):
    bench.load("cases.jsonl", [*CASES, CASES[1] | {"track": "other"}])
    assert "line 3: The row names no track, and its id 'b' is in several" in bench.refusal("m.csv", SCORES)


def test_a_track_with_several_questions_needs_one_named(bench):
    bench.load("c.jsonl", [{"id": "a", "track": "t", "gold": {"x": True, "y": False}}])
    assert "--question" in bench.refusal("m.csv", SCORES)


def test_a_self_contained_file_joins_only_if_its_gold_agrees(bench):
    bench.load("first.csv", "id,score,gold\n1,0.9,1\n2,0.2,0\n")
    assert bench.load("same.csv", "id,score,gold\n1,0.7,yes\n2,0.1,no\n").tracks == ("first",)
    other = bench.load("other.csv", "id,score,gold\n1,0.7,0\n2,0.1,0\n")
    assert (other.tracks, codes(other)) == (("other",), ["new_track"])


@pytest.mark.parametrize("step", [1, -1])
def test_row_numbers_never_meet_another_files_ids(bench, step):
    for file in [("numbered.csv", "score,gold\n0.9,1\n0.2,0\n"), ("m.csv", "id,score\n1,0.5\n2,0.5\n")][::step]:
        bench.load(*file)
    assert bench.rows("SELECT DISTINCT track, model FROM answers") == [("m", "m"), ("numbered", "numbered")]


def test_row_numbers_that_would_replace_rows_are_refused_and_append_adds(bench):
    where = {"track": "t", "model": "m"}
    bench.load("a.csv", "score,gold\n0.9,1\n0.2,0\n", **where)
    assert "--append" in bench.refusal("b.csv", "score,gold\n0.4,0\n", **where)
    replaced = bench.load("b.csv", "score,gold\n0.4,0\n", corrections=True, **where)
    assert replaced.superseded == {"labels": 1, "answers": 1}
    undo_import(bench.workspace)
    assert not bench.load("b.csv", "score,gold\n0.4,0\n", append=True, **where).warnings
    assert bench.load("b.csv", "score,gold\n0.4,0\n", append=True, **where).number is None
    assert bench.scores() == [("1", 0.9, "true"), ("2", 0.2, "false"), ("3", 0.4, "false")]


def test_a_repeat_changes_nothing_but_other_options_do(bench):
    bench.load("t.csv", SCORES, track="t")
    before = bench.workspace.revision
    assert bench.load("t.csv", SCORES, track="t").number is None
    assert bench.workspace.revision == before
    assert bench.load("t.csv", SCORES, track="t", variant="repeat").number == 2


def test_one_bad_file_stops_them_all(bench):
    paths = [bench.write("good.csv", LABELS), bench.write("bad.csv", "id,score\na,2\n")]
    with pytest.raises(InputError, match=r"bad\.csv, line 2"):
        import_files(bench.workspace, paths)
    assert bench.workspace.imports() == ()


def test_undo_takes_back_the_imports_words_too(bench):
    bench.load("t.csv", "score,gold\n0.9,fail\n0.2,pass\n", positive="fail")
    assert cutline(bench.workspace, "undo")["number"] == 1
    assert bench.workspace.settings.track("t").yes_label is None
    assert cutline(bench.workspace, "status")["tracks"] == []
    assert "no import" in cutline(bench.workspace, "undo", status=2)["error"]


def test_the_inventory_counts_what_did_not_join(bench):
    bench.load("cases.jsonl", CASES)
    bench.load("labels.csv", "id,gold\na,1\n")
    scores = {"a": 0.9, "b": None, "z": 0.5, "y": 0.5}
    bench.load(
        "m.jsonl",
        [{"id": case, "answers": {"attack": {"type": "noul", "noul": p}}} for case, p in scores.items()],
        track="guard",
    )
    held = inventory(bench.workspace)
    assert [(track.cases, track.without_gold) for track in held.tracks] == [(2, 1)]
    assert [(row.answers, row.failures, row.without_case) for row in held.models] == [(3, 1, 2)]
    listed = {gap: list(gap_rows(bench.workspace, gap)["id"]) for gap in ("without_case", "without_gold", "failures")}
    assert listed == {"without_case": ["y", "z"], "without_gold": ["b"], "failures": ["b"]}
    assert held.imports[0].commands[0].endswith("m.jsonl --track guard")


def test_a_log_with_no_labels_is_not_called_a_failure_to_join(bench):
    bench.load("log.csv", "id,score\na,0.9\nb,0.1\n", track="guard")
    assert inventory(bench.workspace).summary == "The workspace holds 1 track, 1 model, 2 cases and 2 answers."


def test_a_path_under_no_users_home_is_refused(bench):
    with pytest.raises(InputError, match="home folder"):
        import_files(bench.workspace, "~no-such-user/scores.csv")
