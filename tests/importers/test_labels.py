"""Gold as people keep it, and scores as tools write them."""

from contextlib import suppress

import pyarrow as pa
import pytest

from cutline import import_files, import_frame
from cutline.schema.selection import Selection
from cutline.store.files import BackedUp

T, F = "true", "false"
#: The file, its options, the columns to look at, and what they hold.
READ = {
    "label beside a score": ("score,label\n0.9,1\n0.7,0\n0.4,1\n", {}, "p, gold", [(0.4, T), (0.7, F), (0.9, T)]),
    "target beside a prediction": ("score,prediction,target\n0.9,1,1\n0.2,0,0\n", {}, "p, gold", [(0.2, F), (0.9, T)]),
    "a target that is text": (
        "score,target\n" + "".join(f"0.5,host{n}\n" for n in range(30)),
        {},
        "DISTINCT gold",
        [(None,)],
    ),
    "a prediction and its probability": (
        "gold,prediction,probability\n1,1,0.9\n1,0,0.8\n",
        {},
        "p, type",
        [(0.2, "noul"), (0.9, "noul")],
    ),
    "a prediction and the probability of yes": ("prediction,prob\n1,0.9\n0,0.3\n", {}, "p", [(0.3,), (0.9,)]),
    "a vector of two": ('gold,probability\n1,"[0.3,0.7]"\n', {}, "p, gold", [(0.7, T)]),
    "classes counted from 1": (
        'gold,probs\n3,"[0.1,0.2,0.7]"\n',
        {},
        "options, gold",
        [(["1", "2", "3"], "3")],
    ),
    "named classes": (
        "gold,prediction,top\nham,LABEL_0,0.9\nspam,LABEL_1,0.8\n",
        {"classes": "ham,spam", "positive": "spam"},
        "p, gold",
        [(0.1, F), (0.8, T)],
    ),
    "a share of raters": (
        "score,gold\n0.1,0.83\n0.2,0.5\n0.3,49%\n0.4,-1\n0.5,NaN\n",
        {"positive": ">=0.5"},
        "p, gold",
        [(0.1, T), (0.2, T), (0.3, F), (0.4, None), (0.5, None)],
    ),
    "no label": (
        "score,gold\n0.1,1\n0.2,0\n0.3,-1\n0.4,Unsure\n0.5,skip\n",
        {"positive": 1},
        "p, gold",
        [(0.1, T), (0.2, F), (0.3, None), (0.4, None), (0.5, None)],
    ),
    "-1 as the other class": ("score,gold\n0.1,1\n0.2,-1\n", {"positive": 1}, "p, gold", [(0.1, T), (0.2, F)]),
    "none as the other class": (
        "score,gold\n0.1,hate\n0.2,none\n",
        {"positive": "hate"},
        "p, gold",
        [(0.1, T), (0.2, F)],
    ),
    "maybe as a class": (
        "gold,prediction\nyes,maybe\nmaybe,no\n",
        {},
        "choice, gold",
        [("maybe", "yes"), ("no", "maybe")],
    ),
    "-1 as a class": ("gold,prediction\n-1,1\n0,-1\n", {}, "choice, gold", [("-1", "0"), ("1", "-1")]),
    "a skip beside two classes": ("gold,prediction\nham,spam\nskip,ham\n", {}, "id, gold", [("1", "ham"), ("2", None)]),
    "labels joined by bars": (
        "score,gold\n0.1,rude|spam\n0.2,ok\n",
        {"positive": "spam"},
        "p, gold",
        [(0.1, T), (0.2, F)],
    ),
    "a column for each of two classes": ("y_true,y_pred,proba_0,proba_1\n1,0,0.6,0.4\n", {}, "p, gold", [(0.4, T)]),
    "a vector as NumPy prints it": ("gold,probs\n2,[0.  0.3 0.7]\n", {}, "probabilities", [([0, 0.3, 0.7],)]),
    "names and numbers as Python prints them": (
        "out\n\"[{'label': 'b', 'score': 0.9, 'n': 1}, {'label': 'a', 'score': 0.8, 'n': 2}]\"\n",
        {},
        "question, p",
        [("a", 0.8), ("b", 0.9)],
    ),
    "numbers between spaces": ("1 0.9\n0 0.2\n", {"map": {"score": "column 2"}}, "p", [(0.2,), (0.9,)]),
    "t and f": ("score,gold\n0.1,t\n0.2,f\n", {}, "p, gold", [(0.1, T), (0.2, F)]),
    "tags, one of which counts": (
        "score,gold\n0.1,\"['rude', 'spam']\"\n0.2,[]\n0.3,\n",
        {"positive": "spam"},
        "p, gold",
        [(0.1, T), (0.2, F), (0.3, None)],
    ),
    "tags beside a score for each": (
        [{"gold": ["a"], "labels": ["b", "a"], "scores": [0.3, 0.2]}],
        {},
        "question, p, gold",
        [("a", 0.2, T), ("b", 0.3, F)],
    ),
    "accepted answers": ([{"gold": ["x", "z"], "prediction": "z"}], {}, "gold, gold_alt", [("x", ["z"])]),
    "one-hot gold": (
        [{"gold": [0, 1], "score": 0.3}, {"gold": [1, 0], "score": 0.4}],
        {},
        "p, gold",
        [(0.3, T), (0.4, F)],
    ),
    "a verdict and its categories": (
        'gold,prediction\nsafe,"unsafe\nS1,S2"\nsafe,safe\n',
        {},
        "id, choice",
        [("1", "unsafe"), ("2", "safe")],
    ),
    "names and numbers": (
        [
            {"found": [{"category": "Hate", "severity": 2}, {"category": "Violence"}]},
            {"found": [{"category": "Violence", "severity": 4}, {"category": "Hate", "severity": 0}]},
        ],
        {"scale": "raw"},
        "id, question, raw",
        [("1", "Hate", 2), ("1", "Violence", None), ("2", "Hate", 0), ("2", "Violence", 4)],
    ),
    "no header": (
        "0.9,1\n0.2,0\n",
        {"map": {"score": "column 1", "gold": "column 2"}},
        "p, gold",
        [(0.2, F), (0.9, T)],
    ),
    "a failure that ok alone marks": (
        "score,gold,ok\n0,0,false\n0.2,0,true\n0.7,0,true\n0.9,1,true\n",
        {},
        "id, p",
        [("1", None), ("2", 0.2), ("3", 0.7), ("4", 0.9)],
    ),
}


@pytest.mark.parametrize("name", READ)
def test_it_is_read_rightly(bench, name):
    content, options, columns, expected = READ[name]
    assert bench.read("t.txt", content, columns, **options) == expected


@pytest.mark.parametrize(
    ("content", "options", "remedy"),
    [
        ("score,label\n0.9,1\n0.6,1\n0.2,0\n", {}, "own verdict. If it is the right answer, add --map gold=label"),
        ("score,gold\n0.9,0.83\n0.1,1\n", {"positive": 1}, "--positive '>=0.5'"),
        ("score\n4/5\n7/10\n", {"scale": "raw"}, "other grades are out of 5"),
        ("score\nHIGH\n", {}, "--levels"),
        ([{"score": 0.1, "gold": [1, 1, 0]}], {}, "--map rater=gold"),
        ("gold,prediction\nham,LABEL_0\nspam,LABEL_1\n", {}, "--classes ham,spam"),
        ("text,annotator,label\nhi,a,1\nhi,b,0\n", {}, "--map id=text"),
        ("id,gold,who\na,1,x\na,0,y\n", {}, "--map rater=COLUMN"),
        (
            [{"r": [{"name": "a", "value": 0.1}]}, {"r": [{"name": "b", "value": 0.1}]}],
            {"map": {"score": "r.0.value"}},
            "--map score=r.a",
        ),
    ],
)
def test_what_would_be_misread_is_refused_with_a_remedy(bench, content, options, remedy):
    assert remedy in bench.refusal("t.txt", content, **options)


@pytest.mark.parametrize(
    "content",
    [
        "id,annotator,label\na,x,yes\na,y,1\na,z,no\nb,x,yes\nb,y,no\nb,z,skip\n",
        "item_id,annotation_id,worker_id,label\na,1,x,1\na,2,y,1\na,3,z,0\nb,4,x,1\nb,5,y,0\n",
        "id,rater_x,rater_y,rater_z\na,1,1,0\nb,1,0,\n",
    ],
)
def test_the_majority_of_raters_is_the_gold_and_each_is_a_label_set(bench, content):
    bench.load("m.csv", "id,score\na,0.9\nb,0.2\n")
    tied = [notice.message for notice in bench.load("g.csv", content).warnings if notice.code == "annotators_tied"]
    assert tied[0].endswith("divided: 'b'.")
    assert bench.rows("SELECT label_set[-1], id, gold FROM labels") == [
        ("d", "a", T),
        *(("x", "a", T), ("x", "b", T), ("y", "a", T), ("y", "b", F), ("z", "a", F)),
    ]


def test_gold_that_counts_from_one_is_refused_beside_another_files_probabilities(bench):
    bench.load("g.csv", "id,gold\na,3\nb,1\n")
    rows = [{"id": "a", "probs": [0.1, 0.2, 0.7]}, {"id": "b", "probs": [0.6, 0.2, 0.2]}]
    assert "--classes 1,2,3" in bench.refusal("m.jsonl", rows)
    bench.load("m.jsonl", rows, classes="1,2,3")
    assert bench.workspace.sample(Selection("g")).answers().correct.all()


def test_scores_do_not_meet_earlier_gold_that_is_not_yes_or_no(bench):
    bench.load("g.csv", "id,gold\na,fail\nb,pass\n")
    assert "--positive LABEL" in bench.refusal("m.csv", "id,score\na,0.9\nb,0.2\n")


def test_no_label_is_left_out_where_the_gold_comes_before_the_scores(bench):
    bench.load("g.csv", "id,gold\na,1\nb,0\nc,-1\nd,unknown\n")
    bench.load("m.csv", "id,score\na,0.9\nb,0.2\nc,0.5\nd,0.6\n")
    assert bench.workspace.sample(Selection("g")).outcome.tolist() == [True, False]


def test_labels_without_a_score_name_the_likely_column(bench):
    (notice,) = bench.load("t.csv", "id,gold,risk\na,1,0.9\nb,0,0.25\nc,0,0.1\n").warnings
    assert (notice.code, '"score": "risk"' in notice.message) == ("no_score", True)


LANGFUSE = """id,timestamp,traceId,name,value,source,dataType,stringValue,authorUserId
1,2026-03-02 10:00:00,t1,harm,0.1,EVAL,NUMERIC,,
2,2026-03-02 11:00:00,t1,harm,0.8,EVAL,NUMERIC,,
3,2026-03-03 10:00:00,t1,harm,1,ANNOTATION,BOOLEAN,True,ann
4,2026-03-02 10:00:00,t1,topic,0,API,CATEGORICAL,login,
5,2026-03-03 10:00:00,t1,topic,0,ANNOTATION,CATEGORICAL,billing,ann
"""
PHOENIX = [
    {"span_id": "t1", "name": name, "annotator_kind": kind, "source": "API", "result": {"score": score, "label": label}}
    for name, kind, score, label in [
        ("harm", "LLM", 0.8, "harmful"),
        ("harm", "HUMAN", 1, "harmful"),
        ("topic", "CODE", None, "login"),
        ("topic", "HUMAN", None, "billing"),
    ]
]


@pytest.mark.parametrize("content", [LANGFUSE, PHOENIX], ids=["Langfuse", "Phoenix"])
def test_a_row_for_each_score(bench, content):
    assert bench.read("scores.txt", content, "id, question, p, choice, gold") == [
        ("t1", "harm", 0.8, None, T),
        ("t1", "topic", None, "login", "billing"),
    ]


def test_opentelemetry_events(bench):
    def event(span, **attributes):
        named = {f"gen_ai.evaluation.{key}".replace("value", "score.value"): v for key, v in attributes.items()}
        return {"span_id": span, "attributes": named | ({} if attributes["value"] else {"error.type": "timeout"})}

    events = [event("a", name="harm", value=0.8), event("b", name="harm", value=0)]
    assert bench.read("e.jsonl", events, "id, p, error") == [("a", 0.8, None), ("b", None, "timeout")]


def test_any_data_frame_is_imported(bench):

    import_frame(bench.workspace, pa.table({"id": ["a"], "score": [0.5], "gold": [True]}))
    assert bench.scores() == [("a", 0.5, T)]


@pytest.mark.parametrize("writes", range(1, 6))
def test_a_kill_never_leaves_rows_without_their_positive_label(workspace, tmp_path, monkeypatch, writes):
    (file := tmp_path / "mail.csv").write_text("id,gold,score\na,spam,0.9\nb,ham,0.1\n")
    write, done = BackedUp.write, []

    def killed_after_some(self, content):
        if len(done) == writes:
            raise KeyboardInterrupt
        done.append(write(self, content))

    monkeypatch.setattr(BackedUp, "write", killed_after_some)
    with suppress(KeyboardInterrupt):
        import_files(workspace, file, positive="spam")
    assert workspace.settings.track("mail").yes_label == ("spam" if workspace.imports() else None)
    assert bool(workspace.imports()) == (writes >= 3)
