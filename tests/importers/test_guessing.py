"""Ordinary files that invite a wrong reading: each is read rightly, warned of, or refused with the way out."""

import json

import pytest

from cutline import import_files, preview
from cutline.importers.joining.names import continued
from cutline.importers.plans import plan_import

TOP = "id,gold,label,score\na,bad,ok,0.6\nb,ok,ok,0.9\nc,bad,bad,0.8\n"
FLAGGED = "id,gold,score,error\na,1,0.9,false\nb,0,0.2,false\n"
WORDS = "question,score\nIs it safe?,0.1\nIs it safe?,0.2\nWho won?,0.3\n"
#: The file, its options, the columns to look at, and what they hold.
READ = {
    "the predicted label's score": (TOP, {"positive": "bad"}, "id, p", [("a", 0.4), ("b", 0.1), ("c", 0.8)]),
    "a label that follows the score": (
        "gold,label,score\n1,1,0.9\n1,0,0.2\n",
        {},
        "id, p",
        [("1", 0.9), ("2", 0.2)],
    ),
    "a pipeline's default": (
        json.dumps([{"label": "a", "score": 0.3}, {"label": "b", "score": 0.9}, {"label": "c", "score": 0.4}]),
        {},
        "choice, probabilities",
        [("a", [0.3]), ("b", [0.9]), ("c", [0.4])],
    ),
    "a failure's stand-in": (FLAGGED + "c,1,0,true\n", {}, "id, p", [("a", 0.9), ("b", 0.2), ("c", None)]),
    "a failure's sentinel": (FLAGGED + "c,1,-1,503\n", {}, "id, p", [("a", 0.9), ("b", 0.2), ("c", None)]),
    "a flag on mistakes": (FLAGGED + "c,1,0.3,true\n", {}, "id, p", [("a", 0.9), ("b", 0.2), ("c", 0.3)]),
    "a sentinel": ("score\n-1.0\n1.00001\n", {"missing_score": -1}, "id, p", [("1", None), ("2", 1)]),
    "raw answers in a response": (
        [{"id": "a", "answers": {"q": {"noul": -3.5}}}, {"id": "b", "answers": {"q": {"noul": 99}}}],
        {"scale": "raw", "lower_is_positive": True, "missing_score": 99},
        "id, raw, lower, p, error",
        [("a", -3.5, True, None, None), ("b", None, True, None, "no answer")],
    ),
    "graded gold": (
        "gold,score\n1,0.1\n2.0,0.2\n3,0.3\n",
        {"positive": [2, 3]},
        "p, gold",
        [(0.1, "false"), (0.2, "true"), (0.3, "true")],
    ),
    "prose questions": (WORDS, {}, "DISTINCT question", [("",)]),
    "worded questions of one case": (
        "id,question,score\na,Is it safe?,0.1\na,Who won?,0.3\n",
        {},
        "question",
        [("Is it safe?",), ("Who won?",)],
    ),
    "a column for each of many questions": (
        ",".join(f"gold_{n},p_{n}" for n in range(12)) + "\n" + ",".join(f"{n % 2},0.{n + 10}" for n in range(12)),
        {"map": {"gold": "gold_*", "score": "p_*"}},
        "p, question, gold",
        [((n + 10) / 100, str(n), ["false", "true"][n % 2]) for n in range(12)],
    ),
    "usual names": (
        "user_id,TransactionID,y_true,y_pred,y_score\nu,T1,1,0,0.4\n",
        {},
        "id, gold, p, choice",
        [("T1", "true", 0.4, None)],
    ),
}


@pytest.mark.parametrize("name", READ)
def test_it_is_read_rightly(bench, name):
    content, options, columns, expected = READ[name]
    assert bench.read("t.txt", content, columns, **options) == expected


def test_a_label_that_may_be_the_gold_is_asked_about(bench):
    message = bench.refusal("t.csv", "label,score\n0,0.9\n1,0.6\n0,0.7\n")
    assert "--map prediction=label --map top=score" in message


def test_what_is_offered(bench):
    def suggested(content):
        return preview(bench.write("t.csv", content)).suggestions

    assert suggested("gold,a_score,b_score\n1,0.1,0.2\n") == {"score": "*_score"}
    pycaret = "gold,prediction_label,prediction_score\n1,1,0.6\n0,0,0.9\n1,0,0.55\n"
    assert suggested(pycaret) == {"prediction": "prediction_label", "top": "prediction_score"}
    known = ["gpt-4", "guard-2026-03-02", "fraud"]
    names = ["gpt-5.csv", "guard_2026-03-09.csv", "fraud week 12.jsonl", "fraud (1).csv", "fraud-v2.csv"]
    assert [continued(name, known) for name in names] == [None, known[1], "fraud", "fraud", None]


def codes(result):
    return [notice.code for notice in result.warnings]


def test_logits_that_become_equal_are_warned_of(bench):
    assert codes(preview(bench.write("t.csv", "score\n50\n60\n"), scale="logit")) == ["saturated"]
    assert codes(preview(bench.write("t.csv", "score\n5\n60\n60\n"), scale="logit")) == []
    spread = bench.write("t.csv", "x_a,x_b\n50,0\n60,0\n")
    assert codes(preview(spread, scale="logit", map={"options": "x_*"})) == ["saturated"]


def test_files_without_ids_join_on_what_they_share(bench):
    bench.load("gold.csv", "text,rank,gold\nfirst,1,1\nsecond,2,0\n", track="t")
    assert "--map id=rank" in bench.refusal("m.csv", "rank,score\n2,0.2\n1,0.9\n", track="t")
    assert "joined_on" in codes(bench.load("m.csv", "text,score\nsecond,0.2\nfirst,0.9\n", track="t"))
    assert bench.scores() == [("1", 0.9, "1"), ("2", 0.2, "0")]


def test_row_numbers_never_meet_guessed_ids(bench):
    bench.load("m.csv", "doc_id,score\n0,0.9\n1,0.2\n", track="t")
    assert "named by 'doc_id'" in bench.refusal("gold.csv", "gold\n1\n0\n", track="t")
    bench.load("gold.csv", "gold\n1\n0\n", track="u")
    assert "count from 0" in bench.refusal("m.csv", "id,score\n0,0.9\n1,0.2\n", track="u")


def test_a_shorter_file_is_refused_until_it_replaces_the_earlier(bench):
    bench.load("fraud.csv", "id,score,gold\na,0.9,1\nb,0.2,0\n")
    revision, shorter = bench.workspace.revision, bench.write("fraud (1).csv", "id,score,gold\na,0.8,1\n")
    assert "1 answer that this one lacks" in plan_import(bench.workspace, shorter).problem
    assert plan_import(bench.workspace, shorter, corrections=True).summary == (
        "It goes into the track 'fraud', as the model 'fraud'. 1 of its 1 case is there already. "
        "It replaces 1 gold label and 1 answer."
    )
    assert bench.workspace.revision == revision
    import_files(bench.workspace, shorter, replace=True)
    assert bench.scores() == [("a", 0.8, "true")]
    bench.workspace.undo()
    assert bench.scores() == [("a", 0.9, "true"), ("b", 0.2, "false")]


def test_a_wide_file_keeps_every_cell(bench):
    header, cells = (",".join(f"{mark}{n}" for n in range(300)) for mark in ("f", " v"))
    bench.load("w.csv", f"{header},id,model,score,run\n{cells},a,x,0.5,1\n{cells},a,y,0.7,2\n")
    assert bench.rows("SELECT model, p FROM answers") == [("x", 0.5), ("y", 0.7)]
    assert bench.rows("SELECT slices FROM cases") == [({f"f{n}": f"v{n}" for n in range(300)},)]
