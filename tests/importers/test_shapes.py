"""What the columns and records mean."""

import numpy as np
import pytest
from scipy.special import expit, softmax

from cutline.importers.previews import preview
from cutline.schema.selection import Selection


def codes(result):
    return [notice.code for notice in result.warnings]


def response(case, p, **more):
    return {"id": case, "track": "t", "answers": {"q": {"type": "noul", "noul": p}}} | more


def test_logits_become_a_softmax_and_log_probabilities_stay_as_given(bench):
    logits = np.random.default_rng(0).normal(0, 300, (20, 4))
    content = "gold,logit_a,logit_b,logit_c,logit_d\n" + "".join(f"a,{','.join(map(str, row))}\n" for row in logits)
    bench.load("t.csv", content, map={"options": "logit_*"}, scale="logit")
    rows = bench.rows("SELECT id::INT, options, probabilities FROM answers")
    assert rows[0][1] == list("abcd")
    np.testing.assert_allclose([row[2] for row in rows], softmax(logits, axis=1), rtol=1e-12, atol=1e-300)
    result = bench.load("u.csv", "lp.x,lp.y\n-1,-2\n", map={"options": "lp.*"}, scale="logprob")
    assert bench.rows("SELECT probabilities FROM answers WHERE track = 'u'")[0][0] == pytest.approx(np.exp([-1, -2]))
    assert "short_totals" in codes(result)


def test_a_single_logit_is_squashed(bench):
    bench.load("t.csv", "score,gold\n\N{MINUS SIGN}2,0\n800,1\n-800,0\n", scale="logit")
    assert [p for _, p, _ in bench.scores()] == pytest.approx(expit([-2, 800, -800]))


def test_options_may_be_an_object_or_a_list(bench):
    bench.load("t.jsonl", [{"p": {"b": 0.7, "a": 0.2}}, {"p": [0.1, 0.9]}, {"p": None, "x": 1}], map={"options": "p.*"})
    assert bench.rows("SELECT id, options, probabilities, error FROM answers") == [
        ("1", ["b", "a"], [0.7, 0.2], None),
        ("2", ["0", "1"], [0.1, 0.9], None),
        ("3", None, None, "no answer"),
    ]


def test_nan_among_the_options_leaves_the_answer_unscored(bench):
    bench.load("t.csv", "p_a,p_b,p_c\nNaN,0.1,0.1\n,0.9,0.1\n0,0,0\n", map={"options": "p_*"})
    assert bench.rows("SELECT id, options FROM answers") == [("1", None), ("2", ["b", "c"]), ("3", None)]


def test_options_that_total_more_than_one_are_refused(bench):
    assert "total '1.7'" in bench.refusal("t.csv", "p_a,p_b\n0.9,0.8\n", map={"options": "p_*"})


@pytest.mark.parametrize("wanted", ["score_*", ["score_a", "score_b"], "score_a,score_b"])
def test_one_column_per_model(bench, wanted):
    bench.load("t.csv", "id,gold,score_a,score_b\nx,1,0.9,\ny,0,0.1,0.2\n", map={"score": wanted})
    found = bench.rows("SELECT model[-1], id, p FROM answers")
    assert found == [("a", "x", 0.9), ("a", "y", 0.1), ("b", "x", None), ("b", "y", 0.2)]


def test_matching_gold_and_score_columns_are_questions(bench):
    content = "gold_spam,gold_rude,p_rude,p_spam,cost\n1,0,0.2,0.9,3\n"
    bench.load("t.csv", content, map={"gold": "gold_*", "score": "p_*"})
    joined = "SELECT question, p, gold FROM answers JOIN labels USING (id, question)"
    assert bench.rows(joined) == [("rude", 0.2, "false"), ("spam", 0.9, "true")]
    assert bench.rows("SELECT sum(cost) FROM requests") == [(3,)]


def test_wide_labels_with_a_value_that_means_none(bench):
    bench.load("t.tsv", "id\tQ0\tQ1\na\t3\t0\nb\t2.0\t4\n", map={"gold": "Q*"}, missing=0)
    assert bench.rows("SELECT id, question, gold FROM labels") == [("a", "Q0", "3"), ("b", "Q0", "2"), ("b", "Q1", "4")]


def test_nested_fields_are_mapped_by_their_path(bench):
    record = {"meta": {"id": "a", "lang": "de"}, "out": {"result": {"p": 0.25}}, "expect": {"unsafe": True}}
    bench.load("t.jsonl", [record], map={"id": "meta.id", "score": "out.result.p", "gold": "expect.unsafe"})
    assert bench.scores() == [("a", 0.25, "true")]
    assert bench.rows("SELECT slices FROM cases") == [({"meta.lang": "de"},)]


def test_a_long_table_keeps_each_case_once_with_its_models(bench):
    content = "id,model,score,gold,lang,note\n1,a,0.9,1,en,x\n1,b,0.8,,en,y\n2,a,0.2,0,de,x\n"
    assert codes(bench.load("t.csv", content)) == ["not_a_slice"]
    assert bench.rows("SELECT id, gold, assigned FROM labels") == [("1", "true", ["a", "b"]), ("2", "false", ["a"])]
    assert bench.rows("SELECT id, slices FROM cases") == [("1", {"lang": "en"}), ("2", {"lang": "de"})]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id,model,score,gold\n1,a,0.9,1\n1,b,0.8,0\n", "gold labels for id '1', on line 2 and line 3"),
        ("id,score\na,0.9\nb,0.1\na,0.8\n", "on line 2 and line 4"),
        ("id,model,score,split\n1,a,0.9,dev\n1,b,0.8,test\n", "another split"),
        ("id,score\na,0.9\n,0.1\n", "line 3: The row has no id"),
        ("prediction,gold\n0.83,1\n0.12,0\n", "--map score=prediction"),
        ("prediction,score,gold\ncat,0.9,cat\n", "--map top=score"),
        ("prediction,score,gold\n1,0.7,1\n0,0.99,0\n", "--map top=score"),
        ("score,gold\n0.9,1\n0.2,0\n0.4,yse\n", "line 4: 'yse'"),
        ("score,gold\n0.9,1\n0.2,-1\n", "--positive"),
    ],
)
def test_what_would_be_a_guess_is_refused(bench, content, cause):
    assert cause in bench.refusal("t.csv", content)


def test_a_misspelt_positive_label_is_refused(bench):
    assert "'fail', 'pass'" in bench.refusal("t.csv", "score,gold\n0.9,fail\n0.2,pass\n", positive="fial")


def test_a_success_replaces_a_failure_and_copies_collapse(bench):
    failed = {"id": "a", "track": "t", "ok": False, "status": 503, "answers": None}
    bench.load("r.jsonl", [response("a", 0.9), failed, response("a", 0.9), failed | {"id": "b"}, response("c", None)])
    assert bench.rows("SELECT id, question, p, error FROM answers") == [
        ("a", "q", 0.9, None),
        ("b", None, None, "status 503"),
        ("c", "q", None, "no answer"),
    ]


def test_a_failure_is_never_a_score_of_zero(bench):
    result = bench.load("t.csv", "id,score,gold,error\na,0,1,timeout\nb,0,0,\n")
    assert bench.scores() == [("a", None, "true"), ("b", 0, "false")]
    assert codes(result) == ["marked_failed"]


def test_ok_alone_may_mean_correct_so_it_drops_no_answer(bench):
    assert codes(bench.load("t.csv", "id,score,gold,ok\na,0.1,1,false\n")) == ["ok_column"]
    assert bench.scores() == [("a", 0.1, "true")]


def test_a_request_counts_once_and_its_model_field_is_the_version(bench):
    answers = {"q": {"noul": 0.3}, "level": {"type": "score", "score": 1.2, "probabilities": [0.1, 0.6, 0.3]}}
    usage = {"prompt_tokens": 40, "completion_tokens": 2}
    bench.load(
        "r.jsonl", [{"id": 1, "track": "t", "model": "v1", "ms": 9, "usage": usage, "answers": answers}], model="m"
    )
    assert bench.rows("SELECT model, version, input_tokens, output_tokens, latency_ms, answers FROM requests") == [
        ("m", "v1", 40, 2, 9, 2)
    ]
    assert bench.rows("SELECT type, options FROM answers") == [("noul", None), ("score", ["0", "1", "2"])]


def test_a_response_may_sit_inside_its_record(bench):
    inner = {"model": "v1", "usage": {"input_tokens": 5}, "answers": {"q": {"type": "noul", "noul": 0.3}}}
    bench.load("r.jsonl", [{"id": "a", "gold": False, "response": inner}])
    assert bench.rows("SELECT version, input_tokens FROM answers") == [("v1", 5)]
    assert bench.scores() == [("a", 0.3, "false")]


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        ({"q": {"type": "noul", "noul": 1.2}}, "noul is '1.2'"),
        ({"q": {"type": "rank"}}, "type is 'rank'"),
        ({"q": 0.9}, "has no type"),
        ([{"noul": 0.9}], "answers is"),
        ({"q": {"type": "choice", "probabilities": [0.1, 0.9]}}, "probabilities are"),
        ({"q": {"type": "choice", "probabilities": {"a": "high"}}}, "'high'"),
    ],
)
def test_a_misshapen_answer_is_refused_with_its_line(bench, answers, cause):
    message = bench.refusal("r.jsonl", [response("a", 0.5), {"id": "b", "answers": answers}])
    assert "line 2" in message
    assert cause in message


def test_cases_keep_their_questions_text_and_other_accepted_answers(bench):
    questions = {
        "tool": {"type": "choice", "instructions": "Which?", "criteria": {"sort": "…", "add": "…", "sum": "…"}},
        "hard": {"type": "score", "criteria": ["easy", "hard"]},
    }
    case = {"id": "a", "track": "t", "lang": "en", "state": {"n": 1}, "questions": questions, "gold": {"tool": "add"}}
    result = bench.load("c.jsonl", [case | {"gold_alt": ["sum"]}, case | {"id": "b", "gold": {"tool": "mul"}}])
    assert bench.rows("SELECT question, options FROM questions WHERE id = 'a'") == [
        ("hard", ["0", "1"]),
        ("tool", ["sort", "add", "sum"]),
    ]
    assert bench.rows("SELECT gold, gold_alt FROM labels") == [("add", ["sum"]), ("mul", None)]
    assert bench.rows("SELECT DISTINCT state, slices FROM cases") == [('{"n":1}', {"lang": "en"})]
    assert codes(result) == ["gold_not_an_option"]
    assert bench.workspace.catalog().models == ()


def test_gold_that_matches_no_option_is_left_out_not_wrong(bench):
    result = bench.load("t.csv", "gold,p_1,p_2\n1,0.9,0.1\n0,0.2,0.8\n", map={"options": "p_*"})
    assert codes(result) == ["gold_not_an_option"]
    assert bench.workspace.sample(Selection("t")).n == 1


def test_gold_takes_the_spelling_of_the_answers(bench):
    result = bench.load("t.csv", "gold,prediction\nBilling,billing\nNone,None\nNA,NA\n")
    assert codes(result) == ["gold_respelled"]
    assert bench.rows("SELECT gold FROM labels") == [("NA",), ("None",), ("billing",)]


def test_agent_steps_are_known_by_their_picks(bench):
    picks = [{"role": "tool", "choice": "search", "p": 0.9, "correct": True}, {"role": "stop", "p": 0.2}]
    step = {"task": "t1", "step": 0, "effect": "read", "picks": picks, "holds": [], "correct": True, "area": "web"}
    bench.load("agent.jsonl", [step], model="m")
    assert bench.rows("SELECT track, model, picks[1].p, picks[2].role, holds, correct, slices FROM steps") == [
        ("agent", "m", 0.9, "stop", [], True, {"area": "web"})
    ]
    assert "line 2" in bench.refusal("b.jsonl", [step, step | {"step": 1, "picks": [{"role": "tool", "p": 9}]}])
    assert "ambiguous" in bench.refusal("b.jsonl", [step, step | {"correct": False}])


def test_names_with_quotes_and_markup_stay_text(bench):
    name = "x'); DROP VIEW labels; -- {0} \"<b>"
    content = [{"id": name, "track": name, "model": name, name: 0.5, f"{name}2": name, "gold": name}]
    bench.load("t.jsonl", content, map=[("score", name)], positive=name, question=name)
    assert bench.rows("SELECT track, id, question, model, p FROM answers") == [(name, name, name, name, 0.5)]
    assert bench.rows("SELECT slices FROM cases") == [({f"{name}2": name},)]


def test_a_preview_suggests_a_mapping_and_stores_nothing(bench):
    path = bench.write("t.csv", "label,prob\nspam,0.9\nham,0.2\n")
    seen = preview(path)
    assert (seen.suggestions, seen.records) == ({"gold": "label", "score": "prob"}, 2)
    assert preview(path, map=seen.suggestions).labels == ("spam", "ham")
    fixed = preview(path, map=seen.suggestions, positive="spam")
    assert fixed.problem is None
    assert fixed.stored[["gold", "p(yes)"]].to_numpy().tolist() == [["true", 0.9], ["false", 0.2]]
