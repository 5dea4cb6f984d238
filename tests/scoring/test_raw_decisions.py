"""Raw OpenAI Decisions replies, imported and then decided by an exported policy."""

import pytest

from cutline.policy import Model, Policy, Rule
from tests.scoring.examples import rows, write_cases
from tests.support import cutline


def reply(*answers):
    return {"model": "d-1", "answers": list(answers), "usage": {"input_tokens": 40, "output_tokens": 0}}


def predicate(p, name="urgent"):
    return {"type": "predicate", "name": name, "probability": p}


def choice(name, *shares):
    listed = [{"value": value, "probability": p} for value, p in shares]
    return {"type": "choice", "name": name, "choice": shares[0][0], "confidence": 0.5, "probabilities": listed}


LEVELS = [{"value": 0, "label": "calm", "probability": 0.3}, {"value": 1, "label": "cross", "probability": 0.7}]
EVERY_TYPE = reply(
    predicate(0.8),
    choice("queue", ("bugs", 0.75), ("it's", 0.25)),
    choice("paid", (False, 0.9), (True, 0.1)),
    {"type": "score", "name": "mood", "score": 0.7, "confidence": 0.4, "probabilities": LEVELS},
    {"type": "refusal", "name": "polite"},
)


def decide(response, question, question_type="noul", positive="true"):
    asked = {"question": question, "question_type": question_type, "positive": positive}
    rule = Rule(name="r", kind="flag", tracks=("t",), models=(Model("m", ("d-1",)),), thresholds={"flag": 0.5}, **asked)
    return Policy((rule,)).decide(response)


@pytest.mark.parametrize("wrapped", [False, True])
def test_every_type_is_imported(workspace, tmp_path, wrapped):
    other = {"model": "d-1", "answers": {"urgent": {"noul": 0.1}}}
    records = [{"id": id} | ({"response": body} if wrapped else body) for id, body in (("a", EVERY_TYPE), ("b", other))]
    cutline(workspace, "import", write_cases(tmp_path / "m.jsonl", records))
    query = "SELECT question, type, p, choice, options, probabilities, error FROM answers ORDER BY id, question"
    assert rows(workspace, query) == [
        ("mood", "score", None, None, ["0", "1"], [0.3, 0.7], None),
        ("paid", "choice", None, "false", ["false", "true"], [0.9, 0.1], None),
        ("polite", None, None, None, None, None, "refused"),
        ("queue", "choice", None, "bugs", ["bugs", "it's"], [0.75, 0.25], None),
        ("urgent", "noul", 0.8, None, None, None, None),
        ("urgent", "noul", 0.1, None, None, None, None),
    ]
    assert rows(workspace, "SELECT version, input_tokens FROM requests WHERE id = 'a'") == [("d-1", 40)]


def test_the_runtime_reads_every_type():
    assert decide(EVERY_TYPE, "urgent").reason == "score 0.8 >= 0.5"
    assert decide({"response": EVERY_TYPE}, "queue", "choice", "it's").reason == "score 0.25 < 0.5"
    assert decide(EVERY_TYPE, "paid", "choice", "false").reason == "score 0.9 >= 0.5"
    assert decide(EVERY_TYPE, "mood", "score", "1").reason == "score 0.7 >= 0.5"
    assert "not answered" in decide(EVERY_TYPE, "polite").reason
    assert decide(reply(predicate(0.1, None), predicate(0.2, None)), "1").reason == "score 0.2 < 0.5"


def test_a_policy_tuned_on_unnamed_replies_decides_them(workspace, tmp_path):
    scores = [0.9, 0.7, 0.4, 0.2]
    file = write_cases(
        tmp_path / "m.jsonl", [reply(predicate(p, None)) | {"id": str(p), "gold": p > 0.5} for p in scores]
    )
    cutline(workspace, "import", file, "--question", "urgent")
    assert (
        cutline(workspace, "tune", "--question", "urgent", "--max-miss", 0, "--no-certify", "--save")["threshold"]
        == 0.7
    )
    cutline(workspace, "export", "-o", tmp_path / "policy.json")
    applied = cutline(workspace, "apply", tmp_path / "policy.json", file)
    assert (applied["n"], applied["flagged"]) == (4, 2)


@pytest.mark.parametrize(
    ("answers", "message", "reason"),
    [
        ([predicate(0.1), predicate(0.9)], "its own name", "same name"),
        ([choice("urgent", ("true", 0.6), (True, 0.4))], "comes twice", "malformed"),
        ([predicate(1.5)], "1.5", "1.5"),
    ],
)
def test_an_ambiguous_reply_is_refused_by_both(workspace, tmp_path, answers, message, reason):
    file = write_cases(tmp_path / "m.jsonl", [reply(predicate(0.5)), reply(*answers)])
    error = cutline(workspace, "import", file, status=2)["error"]
    assert "line 2" in error
    assert message in error
    assert reason in decide(reply(*answers), "urgent").reason
