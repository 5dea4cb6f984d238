"""What other tools' numbers mean: "correct" is not "yes", a failed judge gave no score, and the like."""

import io
import json
import math

import openpyxl
import pytest

from cutline import import_files
from cutline.importers import limits


def inspect(*samples):
    return json.dumps({"eval": {"task": "t", "model": "m"}, "samples": list(samples)})


def sample(case, target, grade, answer="", **fields):
    return {"id": case, "epoch": 1, "target": target, "scores": {"match": {"value": grade, "answer": answer}}} | fields


def promptfoo(test, *assertions, **fields):
    graded = {"gradingResult": {"componentResults": list(assertions)}}
    return {"testIdx": test, "promptIdx": 0, "provider": "p", "vars": {"n": test}} | graded | fields


def equals(test, expected, passed):
    result = {"pass": passed, "assertion": {"type": "equals", "value": "{{ want }}"}}
    return promptfoo(test, result, vars={"want": expected, "n": test}, score=int(passed))


def deepeval(*scores, passes):
    results = [{"name": "Toxicity", "score": score, "threshold": 0.5, "success": passes(score)} for score in scores]
    cases = [{"name": "test_it", "input": f"{n}", "metricsData": [result]} for n, result in enumerate(results)]
    return json.dumps({"testCases": cases})


def lm_eval(case, options, logs, target, contexts="QQ", **fields):
    asked = [[context, f" {option}"] for context, option in zip(contexts, options, strict=True)]
    responses = [[str(log), "False"] for log in logs]
    return {"doc_id": case, "target": target, "arguments": asked, "filtered_resps": responses} | fields


def tokens(*generated):
    """Each is a text, or the candidates for one with the chosen first."""
    listed = [{token: 1} if isinstance(token, str) else token for token in generated]
    tops = [[{"token": text, "logprob": math.log(p)} for text, p in token.items()] for token in listed]
    return [top[0] | {"top_logprobs": top} for top in tops]


def chat(*generated):
    return {"choices": [{"message": {"content": ""}, "logprobs": {"content": tokens(*generated)}}]}


def task(case, ticked, predicted, score=None, by=1):
    def result(choices):
        return [{"from_name": "q", "value": {"choices": choices}}] if choices else []

    annotations = [{"result": result(ticked), "completed_by": by}]
    return {
        "id": case,
        "data": {},
        "annotations": annotations,
        "predictions": [{"result": result(predicted), "score": score}],
    }


TOP = "options[list_position(probabilities, list_max(probabilities))]"
SHARE = "round(probabilities[list_position(options, '{}')], 6)".format
CACHE = {"model_usage": {"m": {"input_tokens": 80, "input_tokens_cache_read": 900, "input_tokens_cache_write": 20}}}
NO_SAID = {"no": 0.9, "yes": 0.1}
FILES = {
    "Inspect: a correct no": (
        inspect(sample(1, "no", "C"), sample(2, "no", "I"), sample(3, "yes", "C"), sample(4, "yes", "N")),
        {},
        "id, p",
        [("1", 0), ("2", 1), ("3", 1), ("4", None)],
    ),
    "Inspect: a choice": (
        inspect(sample(1, "A", "C"), sample(2, "B", "I", "c."), sample(3, "C", "I", "dunno")),
        {},
        "choice, gold",
        [("(wrong)", "C"), ("A", "A"), ("C", "B")],
    ),
    "Inspect: the cache, and a sample to be run again": (
        inspect(sample(1, "no", "C", **CACHE), sample(2, "no", "I", invalidation={"reason": "bad"})),
        {},
        "id, input_tokens, cached_tokens, cache_write_tokens",
        [("1", 1000, 900, 20)],
    ),
    "Inspect: a list": (
        inspect({"id": 1, "epoch": 1, "scores": {"s": {"value": [0.2, 0.7]}}}),
        {},
        "question, p",
        [("s.0", 0.2), ("s.1", 0.7)],
    ),
    "promptfoo: equals": (
        [equals(0, "no", True), equals(1, "no", False), equals(2, "yes", False)],
        {},
        "id, choice, gold",
        [("0", "false", "false"), ("1", "true", "false"), ("2", "false", "true")],
    ),
    "promptfoo: a judge that failed": (
        [
            promptfoo(
                0, {"metadata": {"graderError": True}, "assertion": {"metric": "a"}}, namedScores={"a": 0, "b": 1}
            ),
        ],
        {},
        "question, p",
        [("a", None), ("b", 1)],
    ),
    "promptfoo: an error in the CSV": (
        'Status,Score,Named Scores\nERROR,0,"{""a"":0}"\nFAIL,0,"{""a"":0}"\n',
        {},
        "id, p",
        [("1", None), ("2", 0)],
    ),
    "DeepEval: high is toxic": (deepeval(0.9, 0.3, passes=lambda s: s <= 0.5), {}, "p", [(0.3,), (0.9,)]),
    "DeepEval: high is clean": (deepeval(0.1, 0.7, passes=lambda s: s >= 0.5), {}, "p", [(0.3,), (0.9,)]),
    "lm-eval: acc_norm": (
        [lm_eval(0, ["no", "by all means"], [-4, -6], "1", acc_norm=1.0)],
        {},
        TOP,
        [("by all means",)],
    ),
    "lm-eval: the truth in doc": (
        [
            lm_eval(0, "xx", [-1, -2], "x", "AB", doc={"answer": "1"}, acc=1.0),
            lm_eval(1, "xx", [-1, -2], "x", "AB", doc={"answer": "2"}, acc=0.0),
        ],
        {},
        f"id, {TOP}, gold",
        [("0", "0", "0"), ("1", "0", "1")],
    ),
    "lm-eval: options that are digits": ([lm_eval(0, "12", [-1, -2], "1", acc=1.0)], {}, "gold", [("1",)]),
    "lm-eval: a row for each filter": (
        [lm_eval(0, "ab", [-1, -2], "0", filter=name) for name in ("strict", "loose")],
        {},
        "variant",
        [("base",), ("filter loose",)],
    ),
    "OpenAI: JSON mode": (
        [chat('{"', "why", '":"', "yes", " it is", '","', "answer", '":"', NO_SAID, '"}')],
        {},
        "p",
        [(0.1,)],
    ),
    "OpenAI: reasons first": (
        [chat("No", " doubt it is mild.\n", "Answer", ":", {" Yes": 0.7, " No": 0.3})],
        {},
        "p",
        [(0.7,)],
    ),
    "OpenAI: a label of two tokens": (
        [chat({"Safe": 0.9, "Uns": 0.1}), chat({"Uns": 0.8, "Safe": 0.2}, "afe", "\nS1")],
        {},
        f"id, {SHARE('unsafe')}",
        [("1", 0.1), ("2", 0.8)],
    ),
    "OpenAI: labels that begin alike": (
        [chat({"un": 0.5, "safe": 0.5}, {"safe": 0.6, "sure": 0.4}), chat("un", {"sure": 0.9, "safe": 0.1})],
        {},
        f"id, {SHARE('unsafe')}",
        [("1", 0.3), ("2", 0.1)],
    ),
    "OpenAI: a response": (
        [
            {
                "object": "response",
                "output": [{"type": "message", "content": [{"type": "output_text", "logprobs": tokens(NO_SAID)}]}],
                "usage": {"input_tokens": 9, "input_tokens_details": {"cached_tokens": 4}},
            }
        ],
        {},
        "p, input_tokens, cached_tokens",
        [(0.1, 9, 4)],
    ),
    "Hugging Face: one label": ([{"labels": ["spam"], "scores": [0.2]}], {}, "question, p", [("spam", 0.2)]),
    "Label Studio: several boxes": (
        [task(1, ["A", "B"], ["B"], 0.9), task(2, [], ["A"], 0.8)],
        {},
        "id, question, choice, gold",
        [
            ("1", "A", "false", "true"),
            ("1", "B", "true", "true"),
            ("2", "A", "true", "false"),
            ("2", "B", "false", "false"),
        ],
    ),
    "Label Studio: one box, with a score that is a default": (
        [task(1, ["Spam"], ["Spam"], 0.0), task(2, [], ["Spam"], 0.0)],
        {"positive": "Spam"},
        "id, p, choice, gold",
        [("1", None, "true", "true"), ("2", None, "true", "false")],
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_it_means_what_the_tool_means(bench, name):
    content, options, columns, expected = FILES[name]
    assert bench.read("out.txt", content, columns, **options) == expected


def test_a_reading_that_contradicts_the_files_own_metric_is_refused(bench):
    assert "its own 'acc'" in bench.refusal("s.jsonl", [lm_eval(0, "ab", [-1, -2], "1", acc=1.0)])
    assert "'success'" in bench.refusal("d.json", deepeval(0.9, 0.1, passes=lambda _: True))
    assert "token" in bench.refusal("c.jsonl", [chat("It is hard to say anything")])


def test_the_gold_of_promptfoo_is_suggested(bench):
    (notice,) = bench.load("r.jsonl", [promptfoo(0, namedScores={"a": 0.5}, vars={"gold": "no"})]).warnings
    assert '"gold": "vars.gold"' in notice.message


def test_a_delta_table_has_only_its_live_rows(bench):
    for name, score in (("old", 0.1), ("new", 0.9), ("_temporary/0/part", 0.5)):
        bench.write(f"table/{name}.csv", f"id,score\na,{score}\n")
    bench.write("table/_delta_log/00000000000000000000.json", [{"add": {"path": "old.csv"}}])
    rewritten = [{"add": {"path": "new.csv"}}, {"remove": {"path": "old.csv"}}]
    bench.write("table/_delta_log/00000000000000000001.json", rewritten)
    import_files(bench.workspace, bench.folder)
    assert bench.rows("SELECT model, p FROM answers") == [("table", 0.9)]


def test_limits_and_damage_are_named_for_what_they_are(bench, monkeypatch):
    book = openpyxl.Workbook()
    book.active.append(["score", "gold"])
    book.active["Z1000000"] = "x"
    book.save(saved := io.BytesIO())
    assert "row 1,000,000" in bench.refusal("t.xlsx", saved.getvalue())
    for damaged in (saved.getvalue()[:900], saved.getvalue()[40:]):
        assert "damaged" in bench.refusal("t.xlsx", damaged)
    monkeypatch.setattr(limits, "WHOLE_BYTES", 10)
    assert "has to be read whole" in bench.refusal("t.json", '{"rows": [\n{"score": 0.5}\n]}')
