import json

import duckdb
import numpy as np
import pyarrow as pa
import pytest

from cutline.schema.engine import limit_threads
from cutline.schema.errors import InputError, SelectionError, WorkspaceError
from cutline.schema.prices import Price
from cutline.schema.selection import Selection
from cutline.store.workspace import Workspace
from tests.support import add_scores, cutline

NAN = float("nan")


def scores(workspace, model="m", track="t"):
    return workspace.sample(Selection(track)).answers(model).score.tolist()


def add(workspace, table, *rows, loose=False, **shared):
    rows = [shared | row for row in rows]
    with workspace.importing() as batch:
        batch.add(table, pa.table({name: [row.get(name) for row in rows] for row in rows for name in row}), loose=loose)
    return batch.record


def test_reading_creates_nothing(workspace):
    assert workspace.catalog().tracks == {}
    assert workspace.sql("FROM answers").empty
    assert not workspace.root.exists()


def test_newer_rows_supersede_and_undo_brings_the_older_back(workspace):
    add_scores(workspace, [1, 0], m=[0.9, 0.1])
    add_scores(workspace, [0], m=[0.4])
    assert workspace.imports()[-1].superseded == {"labels": 1, "answers": 1}
    assert scores(workspace) == [0.4, 0.1]
    workspace.undo()
    assert scores(workspace) == [0.9, 0.1]
    assert workspace.sample(Selection("t")).outcome.tolist() == [True, False]
    with pytest.raises(WorkspaceError, match="undone"):
        workspace.undo(2)


def test_a_failure_never_replaces_a_success(workspace):
    add_scores(workspace, [1, 0], m=[0.9, NAN])
    add_scores(workspace, [1, 0], m=[NAN, NAN])
    assert workspace.sql("SELECT id, p FROM answers ORDER BY id").fillna(-1).p.tolist() == [0.9, -1]
    add_scores(workspace, [1, 0], m=[NAN, 0.2])
    assert scores(workspace) == [0.9, 0.2]
    assert workspace.sql("FROM failures").empty


def test_answers_with_no_track_or_question_join_cases_that_arrive_later(workspace):
    answer = {"track": "stem", "question": "", "model": "m", "variant": "base", "type": "noul"}
    add(workspace, "answers", {"id": "a", "p": 0.7}, {"id": "z", "p": 0.1}, loose=True, **answer)
    add(workspace, "labels", {"id": "a", "track": "guard", "question": "attack", "label_set": "gold", "gold": "YES"})
    add(workspace, "labels", {"id": "a", "track": "other", "question": "x", "label_set": "gold", "gold": "no"})
    assert scores(workspace, track="guard") == [0.7]
    rows = workspace.sql("SELECT track, question FROM answers ORDER BY id").to_numpy().tolist()
    assert rows == [["guard", "attack"], ["stem", "decision"]]


def test_case_fields_merge(workspace):
    for row in ("'text' AS state, map {'a': '1', 'b': '1'} AS slices", "'dev' AS split, map {'b': '2'} AS slices"):
        with workspace.importing() as batch:
            batch.add("cases", f"SELECT 't' AS track, 'x' AS id, {row}")
    [case] = workspace.sql("SELECT state, split, slices FROM cases").to_dict("records")
    assert case == {"state": "text", "split": "dev", "slices": {"a": "1", "b": "2"}}


def test_a_request_counts_once_however_many_questions_it_answered(workspace):
    request = {"track": "t", "id": "a", "model": "m", "variant": "base", "request": 1, "input_tokens": 100, "p": 0.5}
    add(workspace, "answers", {"question": "one"}, {"question": "two"}, **request)
    assert workspace.sql("SELECT input_tokens, answers FROM requests").to_numpy().tolist() == [[100, 2]]


def test_an_import_that_fails_leaves_nothing(workspace):
    with pytest.raises(InputError), workspace.importing() as batch:
        batch.add("cases", "SELECT 't' AS track, 'x' AS id")
        raise InputError("bad row")
    assert workspace.imports() == ()
    assert not list(workspace.root.glob("parts/*"))


def test_compaction_changes_no_view(workspace):
    add_scores(workspace, [1, 0], m=[0.9, 0.1])
    row = {"track": "t", "id": "0000000", "question": "q", "model": "m", "variant": "base", "type": "noul"}
    for p in (0.2, 0.3):
        with workspace.importing(extend=1) as batch:
            batch.add("answers", pa.Table.from_pylist([row | {"p": p}]))
    before = workspace.sql("FROM answers ORDER BY id")
    workspace.compact(1)
    assert len(workspace.imports()[0].parts) == 2
    assert workspace.sql("FROM answers ORDER BY id").equals(before)
    assert scores(workspace) == [0.3, 0.1]


def test_an_open_workspace_sees_another_ones_writes(workspace):
    add_scores(workspace, [1], m=[0.9])
    assert scores(workspace) == [0.9]
    add_scores(Workspace(workspace.root), [0], first=1, m=[0.2])
    assert scores(workspace) == [0.9, 0.2]


@pytest.mark.parametrize("file", ["workspace.json", "settings.json"])
def test_a_newer_format_is_refused(workspace, file):
    workspace.root.mkdir()
    (workspace.root / file).write_text(json.dumps({"format": 99}))
    assert "Upgrade Cutline" in cutline(workspace, "price", "m", "--input", 1, status=2)["error"]
    assert json.loads((workspace.root / file).read_text()) == {"format": 99}


def test_awkward_names_stay_text(tmp_path):
    workspace = Workspace(tmp_path / "it's [a]*=b")
    track, model = "x'); DROP VIEW answers; --", '"; <b>=1'
    add_scores(workspace, [1, 0], track=track, cases={"split": ["o'k", "no"]}, **{model: [0.9, 0.1]})
    assert workspace.sample(Selection(track, where={"split": "o'k"})).answers(model).score.tolist() == [0.9]
    assert cutline(workspace, "sql", "SELECT DISTINCT track, model FROM answers")["rows"] == [
        {"track": track, "model": model}
    ]


def test_sql_reads_the_views_and_nothing_else(workspace, tmp_path):
    add_scores(workspace, [1], m=[0.9])
    (tmp_path / "other.csv").write_text("a\n1\n")
    for query in (f"COPY answers TO '{tmp_path}/out.csv'", f"FROM read_csv('{tmp_path}/other.csv')", "SELEC"):
        with pytest.raises(InputError):
            workspace.sql(query)
    assert not (tmp_path / "out.csv").exists()


def test_gold_that_is_no_option_is_reported_not_counted(workspace):
    shared = {"track": "t", "question": "q"}
    add(workspace, "questions", {"id": "a"}, {"id": "b"}, type="choice", options=["x", "y"], **shared)
    add(
        workspace,
        "labels",
        {"id": "a", "gold": "x", "gold_alt": ["y"]},
        {"id": "b", "gold": "?"},
        label_set="gold",
        **shared,
    )
    add(workspace, "answers", {"id": "a"}, {"id": "b"}, model="m", variant="base", choice="y", **shared)
    sample = workspace.sample(Selection("t"))
    assert sample.answers().correct.tolist() == [True]
    assert "'?'" in sample.warnings[0].message


def test_an_option_outside_the_top_few_has_no_score(workspace):
    shared = {"track": "t", "question": "q"}
    add(workspace, "labels", *({"id": id} for id in "abc"), label_set="gold", gold="z", **shared)
    listed = {"a": [0.6, 0.4], "b": [0.6, 0.3]}
    rows = [{"id": id, "options": ["x", "y"], "probabilities": p} for id, p in listed.items()]
    add(
        workspace,
        "answers",
        *rows,
        {"id": "c", "options": ["z"], "probabilities": [0.7]},
        model="m",
        variant="base",
        **shared,
    )
    np.testing.assert_equal(workspace.sample(Selection("t", positive="z")).answers().score, [0, NAN, 0.7])


@pytest.mark.parametrize(
    ("selection", "words"),
    [
        (Selection("tt"), "Did you mean 't'"),
        (Selection("t", question="x"), "choices are: q"),
        (Selection("t", labels="x"), "choices are: gold"),
        (Selection("t", positive="maybe"), "true or false"),
        (Selection("t", where={"splt": "dev"}), "Did you mean 'split'"),
        (Selection("t", where={"split": "train"}), "split takes: dev, test"),
    ],
)
def test_a_bad_selection_lists_the_choices(workspace, selection, words):
    add_scores(workspace, [1, 0], cases={"split": ["dev", "test"]}, m=[0.9, 0.1])
    with pytest.raises(SelectionError, match=words):
        workspace.sample(selection)


def test_a_version_filter_keeps_only_that_versions_answers(workspace):
    add_scores(workspace, [1, 0, 1], usage={"version": ["v1", "v2", "v1"]}, m=[0.9, 0.1, 0.3])
    assert workspace.sample(Selection("t", where={"version": "v1"})).answers().score.tolist() == [0.9, 0.3]


@pytest.mark.parametrize(
    ("price", "costs"),
    [
        (Price(), [7, 7, 7]),
        (Price(per_call=0), [0, 0, 0]),
        (Price(input=2, output=4, per_call=1), [11, 3, NAN]),
        (Price(input=2), [NAN, 2, NAN]),
        (Price(input=2, output=0), [2, 2, NAN]),
    ],
)
def test_an_unknown_price_or_token_count_is_not_free(price, costs):
    np.testing.assert_allclose(price.cost(np.array([1e6, 1e6, NAN]), np.array([2e6, 0, NAN]), np.full(3, 7.0)), costs)


@pytest.mark.parametrize(("memory", "threads"), [("900MB", 7), ("100MB", 1), ("4GB", 16)])
def test_many_cores_use_no_more_threads_than_the_memory_feeds(memory, threads):
    with duckdb.connect(config={"threads": 16, "memory_limit": memory}) as connection:
        limit_threads(connection)
        assert connection.execute("SELECT current_setting('threads')").fetchall() == [(threads,)]
