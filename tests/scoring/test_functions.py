import threading
import types

import numpy as np
import pytest

from cutline.schema.errors import InputError
from cutline.scoring.messages import ScoringError
from cutline.scoring.score import plan_scoring, score
from cutline.scoring.setups import function_model
from tests.scoring.examples import EVERY_TYPE, cases, rows, write_cases
from tests.support import cutline


def test_a_function_is_cached_until_what_it_uses_changes(workspace):
    weights, calls = np.array([0.1]), []

    def by_number(text):
        calls.append(text)
        return weights[0] * int(text[5:])

    assert score(workspace, cases(3), model=by_number).scored == 3
    assert score(workspace, cases(4), model=by_number).cached == 3
    assert len(calls) == 4 + 3  # the cached cases are spot-checked
    weights[0] = 0.25
    assert score(workspace, cases(4), model=by_number).scored == 4
    assert rows(workspace, "SELECT model, p FROM scored ORDER BY id") == [("by_number", i / 4) for i in range(4)]
    with pytest.raises(InputError, match="Another process"):
        score(workspace, cases(5), model=by_number, background=True)


def test_functions_are_told_apart_by_code_and_by_version():
    lock = threading.Lock()

    def locked(text):
        return float(lock.locked())

    with pytest.raises(InputError, match="version"):
        function_model(locked)
    with pytest.raises(InputError, match="with a name"):
        function_model(lambda text: 0.1)
    models = [function_model(lambda text: 0.1, "f"), function_model(lambda text: 0.2, "f")]
    models += [function_model(locked, name, version=version) for name, version in (("a", 1), ("a", 2), ("b", 1))]
    assert len({model.identity() for model in models}) == 5
    assert function_model(lambda text: 0.1, "g").identity() == models[0].identity()


def test_it_may_take_the_question_and_each_bad_result_fails_only_its_case(workspace):
    def judge(text, question):
        if question["type"] != "noul":
            return {"bugs": np.float32(0.75), "hr": 0.25} if question["type"] == "choice" else {0: 0.5, 2: 0.5}
        return [0.5, {"yes": 0.2, "no": 0.8}, None, 1.5, "yes", np.nan][int(text[5:])]

    status = score(workspace, cases(7, EVERY_TYPE), model=judge)
    assert (status.scored, status.unanswered, status.failed) == (3, 1, 4)
    assert "the function raised IndexError: list index out of range" in status.failures
    assert rows(workspace, "SELECT p FROM scored WHERE question = 'urgent' ORDER BY id") == [(0.5,), (0.2,)]
    assert rows(workspace, "SELECT DISTINCT choice FROM scored WHERE question = 'queue'") == [("bugs",)]


def test_a_function_in_a_file_is_a_saved_model(workspace, tmp_path):
    code, file = tmp_path / "guard.py", write_cases(tmp_path / "c.jsonl", cases(2))
    code.write_text("def guard(text):\n    return 0.25\n")
    cutline(workspace, "models", "add", "guard", "--backend", "function", "--source", f"{code}:guard")
    assert cutline(workspace, "score", file, "--model", "guard")["scored"] == 2
    again = plan_scoring(workspace, file, model="guard")
    assert (again.new, again.warnings[0].code) == (0, "function_unchanged")
    code.write_text("def guard(text):\n    return 0.75\n")
    assert cutline(workspace, "models", "try", "guard", "text 0", "--ask", "Is this urgent?")["summary"].endswith(
        "75.0%."
    )
    code.write_text("def guard(text:\n")
    with pytest.raises(ScoringError, match="SyntaxError"):
        score(workspace, file, model="guard")


def test_a_function_whose_data_has_changed_does_not_pass_off_its_cached_answers(workspace, tmp_path):
    code, weights = tmp_path / "weighted.py", tmp_path / "weights.txt"
    code.write_text(f"import pathlib\ndef guard(text):\n    return float(pathlib.Path({str(weights)!r}).read_text())\n")
    command = ("score", write_cases(tmp_path / "c.jsonl", cases(8)), "--model", "guard")
    cutline(workspace, "models", "add", "guard", "--backend", "function", "--source", f"{code}:guard")
    weights.write_text("0.25")
    assert [cutline(workspace, *command)["cached"] for _ in range(2)] == [0, 8]
    weights.write_text("0.75")
    assert "--set version=" in cutline(workspace, *command, status=2)["error"]
    assert cutline(workspace, *command, "--set", "version=2")["scored"] == 8
    assert rows(workspace, "SELECT DISTINCT p FROM scored") == [(0.75,)]


def test_nor_does_a_function_in_memory_whose_module_has_changed(workspace):
    config = types.ModuleType("config")

    def guard(text):
        return config.weight

    config.weight = 0.8
    score(workspace, cases(2), model=guard)
    config.weight = 0.2
    with pytest.raises(ScoringError, match="function_model"):
        score(workspace, cases(2), model=guard)
    assert score(workspace, cases(2), model=function_model(guard, version="2")).scored == 2
