import importlib.util
import json
import subprocess
import sys

import pytest

from cutline.schema.errors import InputError
from cutline.scoring.backends.huggingface import passes
from cutline.scoring.models import add_model, edit_model
from cutline.scoring.score import plan_scoring, read_cases, score
from tests.scoring.examples import QUEUE, URGENT, cases, codes, rows, write_cases
from tests.support import cutline


def test_a_table_of_texts_becomes_labelled_cases(workspace, host, tmp_path):
    file = tmp_path / "mail.csv"
    file.write_text('text,label,lang,score\n"Win, now",spam,en,0.1\n ,ham,en,0.2\n007,ham,fr,0.3\nlater,,fr,0.4\n')
    command = ("score", file, "--model", "m", "--ask", "Is it spam?")
    assert "--positive" in cutline(workspace, *command, status=2)["error"]
    assert host.bodies == []
    done = cutline(workspace, *command, "--positive", "spam")
    assert (done["scored"], done["warnings"][0]["code"]) == (3, "no_text")
    assert sorted(host.states) == ["007", "Win, now", "later"]
    assert rows(workspace, "SELECT track, id, gold FROM labels ORDER BY id") == [
        ("mail", "1", "true"),
        ("mail", "3", "false"),
    ]
    assert rows(workspace, "SELECT slices FROM cases WHERE id = '3'") == [([("lang", "fr")],)]
    assert rows(workspace, "SELECT DISTINCT model FROM answers") == [("m",)]

    file.write_text("text\nAnother text in row one\n")
    assert "row numbers" in cutline(workspace, *command, status=2)["error"]
    assert cutline(workspace, *command, "--track", "second")["scored"] == 1


def test_a_table_is_mapped_as_an_import_maps_it(workspace, host, tmp_path):
    file = tmp_path / "tickets.csv"
    file.write_text("ticket_id,text,ground_truth,created_at,w\nT-7,Help,yes,2026-03-04,2\nT-9,Thanks,?,2026-03-05,1\n")
    command = ("score", file, "--model", "m", "--ask", "Is it urgent?", "--missing", "?")
    cutline(workspace, *command, "--map", "weight=w")
    query = "SELECT id, gold, time::DATE::VARCHAR, weight FROM scored JOIN cases USING (id) LEFT JOIN labels USING (id)"
    assert sorted(rows(workspace, query)) == [("T-7", "true", "2026-03-04", 2), ("T-9", None, "2026-03-05", 1)]
    numbered = cutline(workspace, *command, "--map", "id=", "--dry-run")
    assert (numbered["cached"], numbered["warnings"][0]["code"]) == (2, "same_text")
    assert "have no score" in cutline(workspace, *command, "--map", "score=w", status=2)["error"]


def test_several_text_columns_and_typed_options(workspace, host, tmp_path):
    file = tmp_path / "pairs.tsv"
    file.write_text("id\tq\tpassage\tgold\nx\tWhy?\tBecause.\tgood\n")
    options = ("--option", "good=It answers", "--option", "bad", "--question", "fit")
    cutline(workspace, "score", file, "--model", "m", "--ask", "Which?", "--text", "q", "--text", "passage", *options)
    [body] = host.bodies
    assert body["state"] == {"q": "Why?", "passage": "Because."}
    assert body["questions"]["fit"]["criteria"] == {"good": "It answers", "bad": None}
    assert rows(workspace, "SELECT id, question, gold FROM scored JOIN labels USING (id, question)") == [
        ("x", "fit", "good")
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("{", "not JSON"),
        ("[1]", "not a case"),
        (json.dumps({"questions": {"q": URGENT}}), "no text"),
        (json.dumps({"state": "s"}), "no named questions"),
        (json.dumps({"state": "s", "questions": {"q": {"type": "box"}}}), "no known type"),
        (json.dumps({"state": "s", "questions": {"q": QUEUE | {"criteria": {"a": None}}}}), "fewer than two"),
        (json.dumps({"state": {"x": float("nan")}, "questions": {"q": URGENT}}), "strict JSON"),
        (json.dumps({"state": "\ud800", "questions": {"q": URGENT}}), "strict JSON"),
        (json.dumps(cases(1)[0]), "comes twice"),
    ],
)
def test_a_bad_case_is_refused_with_its_line(tmp_path, line, message):
    file = tmp_path / "cases.jsonl"
    file.write_text(f"{json.dumps(cases(1)[0])}\n\n{line}\n")
    with pytest.raises(InputError, match=f"line 3: .*{message}"):
        read_cases(file)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--model", "nobody"], "cutline models add"),
        (["--model", "x", "--backend", "magic"], "systemone"),
        (["--model", "m", "--set", "colour=red"], "timeout"),
        (["--model", "m", "--set", "timeout=soon"], "a number"),
        (["--model", "m", "--param", "model=other"], "itself"),
        (["--model", "m", "--param", "api_key=abc"], "--key-env"),
        (["--model", "m", "--set", "parameters=[1]"], "JSON object"),
        (["--model", "x", "--preset", "magic"], "openrouter"),
        (["--model", "x", "--preset", "azure"], "--url"),
        (["--model", "x", "--backend", "classifier"], "No model is named"),
        (["--model", "x", "--backend", "function", "--source", "none.py:f"], "no file"),
        (["--model", "m", "--concurrency", "0"], "out of range"),
        (["--model", "m", "--max-cost", "nan"], "not a spending cap"),
        (["--model", "m", "--limit", "0"], "no cases"),
        (["--model", "m", "--variant", "mine", "--variant", "repeat"], "by itself"),
        (["--model", "m", "--reword", "base=Other words"], "name of its own"),
        (["--model", "m", "--option", "a"], "--ask"),
        (["--model", "x", "--backend", "embedding", "--source", "./no/such/folder"], "no folder"),
    ],
)
def test_bad_options_send_and_store_nothing(workspace, host, tmp_path, arguments, message):
    file = write_cases(tmp_path / "c.jsonl", cases(2))
    assert message in cutline(workspace, "score", file, *arguments, status=2)["error"]
    assert (host.bodies, workspace.imports()) == ([], ())


def test_models_are_added_listed_and_removed(workspace):
    cutline(workspace, "models", "add", "mini", "--backend", "embedding", "--set", "scale=8", "--per-call", 0)
    [listed] = cutline(workspace, "models")["models"]
    assert (listed["settings"], listed["price"]["per_call"]) == ({"scale": 8.0}, 0)
    assert cutline(workspace, "models", "remove", "mini")["models"] == []


def test_a_missing_extra_gives_its_install_command(workspace, tmp_path, monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name, *rest: None if name == "torch" else find(name, *rest))
    file = write_cases(tmp_path / "c.jsonl", cases(1))
    error = cutline(workspace, "score", file, "--model", "x", "--backend", "instruct", status=2)["error"]
    assert 'pip install ".[local]"' in error


def test_planning_imports_no_model_library():
    code = (
        "import sys, cutline.cli.score; from cutline.scoring import backends, setups\n"
        "[backends.backend_class(setups.ModelSetup('m', name)) for name in setups.KINDS]\n"
        "assert not {'torch', 'transformers', 'laya', 'distributed', 'streamlit'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_passes_hold_every_row_once_and_keep_to_the_budget():
    lengths = [index * 37 % 300 + 1 for index in range(500)]
    groups = list(passes(lengths, 256))
    assert sorted(index for group in groups for index in group) == list(range(500))
    assert all(len(group) == 1 or len(group) * max(lengths[i] for i in group) <= 256 for group in groups)


def test_a_served_laya_is_warned_of_its_option_budget(workspace, host):
    add_model(workspace, "laya", backend="systemone", url=host.url, source="english")
    fifty = QUEUE | {"criteria": {f"tool_{index}": "Looks something up in a list" for index in range(50)}}
    [notice] = plan_scoring(workspace, cases(2, {"q": fifty}), model="laya").warnings
    assert "with 50 options, each keeps 4 tokens" in notice.message
    assert plan_scoring(workspace, cases(2, {"q": QUEUE}), model="laya").warnings == ()


def test_a_served_laya_is_warned_of_a_long_question_until_it_is_given_room(workspace, host):
    add_model(workspace, "laya", backend="systemone", url=host.url, source="english")
    wordy = cases(1, {"q": URGENT | {"instructions": "word " * 200}})
    assert codes(plan_scoring(workspace, wordy, model="laya")) == {"instructions_cut"}
    edit_model(workspace, "laya", parameters={"head_max_len": 400})
    assert (codes(score(workspace, wordy, model="laya")), host.bodies[0]["head_max_len"]) == (set(), 400)


def test_editing_a_model_keeps_the_rest_of_it_but_not_its_key_at_another_host(workspace):
    add = ("--preset", "vllm", "--url", "http://127.0.0.1:1", "--key-env", "MY_KEY", "--concurrency", 3)
    [before] = cutline(workspace, "models", "add", "m", *add, "--input", 2, "--output", 0)["models"]
    [after] = cutline(workspace, "models", "edit", "m", "--param", "seed=1", "--set", "timeout=5", "--per-call", 1)[
        "models"
    ]
    parameters = before["settings"]["parameters"] | {"seed": 1}
    settings = before["settings"] | {"timeout": 5, "parameters": parameters}
    assert after == before | {"settings": settings, "price": before["price"] | {"per_call": 1}}
    moved = edit_model(workspace, "m", url="http://127.0.0.1:2")
    assert (moved.models[0].key_variable, codes(moved)) == (None, {"key_dropped"})
    assert "No model is set up" in cutline(workspace, "models", "edit", "nobody", status=2)["error"]
