"""Import, tune, export, apply: the runtime must decide each response as the dashboard counted it."""

import json
import math

import numpy as np
import pytest

from cutline.importers.importing import import_files
from cutline.policy import Policy, PolicyError, served
from cutline.rules.choice import Choice
from cutline.rules.run.single import single_rule
from cutline.rules.saved.export import export
from cutline.rules.scale import Scale, scored
from cutline.schema.selection import Selection
from cutline.scoring import clashes, score
from cutline.studies.applying import apply
from tests.support import cutline

RNG = np.random.default_rng(0)
LOGITS = RNG.normal(0, 4, (60, 3)).tolist()
P = (0.9, 0.2, 0.07, 0.6)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, rows):
    with open(name, "w") as file:  # noqa: PTH123
        file.write(rows if isinstance(rows, str) else "".join(json.dumps(row) + "\n" for row in rows))
    return name


def said(answer, **fields):
    return {"answers": {"q": answer}} | fields


def yes(p, **fields):
    return said({"type": "noul", "noul": p}, **fields)


def picks(probabilities, kind="choice", **fields):
    return said({"type": kind, "probabilities": probabilities} | fields)


def labelled(scores, *, question="q", first=0):
    return [
        {"id": f"{first + i}", "track": "t", "gold": {question: i % 2 == 0}, "answers": {question: {"noul": p}}}
        for i, p in enumerate(scores)
    ]


def shape(responses, *, kind="noul", gold=(True, False), unscored=0, positive=None, cases=None, **options):
    return responses, kind, gold, unscored, positive, cases or {}, options


CHOICE = {"kind": "choice", "gold": "abc", "positive": "a"}
SHAPES = {
    "logit": shape([yes(x) for x in (0.2, 0.3, 0.1, -2, 2, 30, -800, 800, *np.ravel(LOGITS))], scale="logit"),
    "percent": shape([yes(x) for x in (60, 1, 0.8, 7, 57.3, "12%", 100, 1e-7, *RNG.random(50) * 100)], scale="percent"),
    "logprob": shape([yes(x) for x in (0, 1e-7, -0.1, -900, *-RNG.random(50))], scale="logprob"),
    "softmax": shape([picks(dict(zip("abc", x, strict=True))) for x in LOGITS], scale="logit", **CHOICE),
    "logprobs": shape([picks({"a": math.log(p), "b": math.log(1 - p)}) for p in P], scale="logprob", **CHOICE),
    "own words": shape(
        [*(picks({"Fail": p, "pass": 1 - p}) for p in P), picks({"pass": 0.7}), said({"choice": "fail"})],
        gold=("fail", "pass"),
        cases={"positive": "fail"},
    ),
    "yes/no by option": shape([picks({"true": p, "false": 1 - p}, "noul") for p in P]),
    "levels": shape(
        [*(picks([p, 0, 1 - p], "score") for p in P), said({"score": "1.5"})], kind="score", gold=(0, 2), positive="2"
    ),
    "versions": shape(
        [
            yes(0.9, model="m", version="1.13"),
            yes(0.1, model="auto", routing={"model": "small"}),
            yes(0.2, model=" big ", version=""),
        ]
    ),
    "envelopes": shape(
        [
            {"model": "outer", "reply": yes(0.9, model="inner")},
            {"version": "7", "reply": yes(0.1, model="hidden")},
            {"success": False, "reply": yes(0.3)},
        ],
        unscored=1,
    ),
    "errors": shape(
        [yes(0.9, ok=True, error="retried"), yes(0.1, error=""), yes(0.2, error="cut off"), yes(0.3, ok="false")],
        unscored=2,
    ),
    "gaps": shape(
        [picks({"a": 0.9, "b": 0.1, "c": None}), picks({"a": 0.2, "c": 0.8}), picks({"a": 0}), picks({"a": "NaN"})],
        unscored=2,
        **CHOICE,
    ),
    "text": shape([yes(x) for x in ("0.9", "0,1", "7%", 1.0000001, "n/a")], unscored=1),
    "top of two": shape([picks({o: p}, choice=o) for o in "ab" for p in (0.93, 0.6)], **CHOICE | {"gold": "ab"}),
}


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.slow
def test_the_policy_decides_each_response_as_the_dashboard_does(workspace, name):
    responses, kind, gold, unscored, positive, case_options, options = SHAPES[name]
    keys = [{"id": f"{i:03}", "track": "t"} for i in range(len(responses))]
    asked = {"questions": {"q": {"type": kind}}}
    cases = [key | asked | {"gold": {"q": gold[i % len(gold)]}} for i, key in enumerate(keys)]
    import_files(workspace, write("c.jsonl", cases), **case_options)
    import_files(workspace, write("r.jsonl", map(dict.__or__, keys, responses)), model="m", **options)
    selection = Selection("t", positive=positive)
    assert np.isnan(scored(workspace.sample(selection), "m", Scale("score")).values).sum() == unscored
    for signal in ("score", "confidence", "margin"):
        values = scored(workspace.sample(selection), "m", Scale(signal)).values
        at = float(np.sort(values[~np.isnan(values)])[np.isfinite(values).sum() // 2])
        kind = single_rule(workspace.sample(selection), "m", Scale(signal))
        rule = Choice(kind, {kind.main: at}).outline()
        workspace.settings.save(rule)
        export(workspace, "p.json")
        apply(Policy.load("p.json"), "r.jsonl", rule=rule.name, output="d.jsonl")
        with open("d.jsonl") as file:  # noqa: PTH123
            decisions = list(map(json.loads, file))
        np.testing.assert_equal([np.nan if d["cautious"] else d["value"] for d in decisions], values)
        assert [d["action"] == rule.kind and not d["cautious"] for d in decisions] == list(values >= at)


def test_the_last_bit_of_exp_does_not_move_a_value(monkeypatch):
    before, exp = [served.probability(x, "logit") for x in (0.2, 0.3, -5, 12)], math.exp
    assert before == pytest.approx([1 / (1 + exp(-x)) for x in (0.2, 0.3, -5, 12)], rel=1e-12)
    monkeypatch.setattr(math, "exp", lambda x: math.nextafter(exp(x), 0))
    assert [served.probability(x, "logit") for x in (0.2, 0.3, -5, 12)] == before


def tuned(workspace, *flags):
    cutline(workspace, "tune", "--max-miss", 0, "--no-certify", "--save", "--splits", 2, *flags)
    return export(workspace)


def test_mixed_scales_are_read_as_probabilities_and_reported(workspace):
    import_files(workspace, write("a.jsonl", labelled([2, -2])), model="m", scale="logit")
    import_files(workspace, write("b.jsonl", labelled([0.9, 0.1], first=2)), model="m", scale="probability")
    applied = apply(tuned(workspace), "b.jsonl")
    assert (applied.flagged, [notice.code for notice in applied.warnings]) == (1, ["mixed_scales"])
    import_files(workspace, write("c.jsonl", labelled([0.8, 0.2])), model="m", corrections=True)
    assert tuned(workspace).rules[0].options["reading"] == {"t": {"float32": {"m": "short"}}}


def test_an_unknown_scale_is_refused_on_loading(workspace):
    import_files(workspace, write("a.jsonl", labelled([2, -2])), model="m", scale="logit")
    with pytest.raises(PolicyError, match="unknown scale"):
        Policy.loads(tuned(workspace).dumps().replace('"logit"', '"odds"'))


def test_responses_of_another_track_are_skipped_unless_their_track_is_set_aside(workspace):
    import_files(workspace, write("r.jsonl", labelled([0.9, 0.1])), model="m", track="u")
    policy = tuned(workspace)
    applied = apply(policy, "r.jsonl", track="u")
    assert (applied.n, applied.skipped, [notice.code for notice in applied.warnings]) == (0, 2, ["other_tracks"])
    applied = apply(policy, "r.jsonl", track="u", map=["track="])
    assert (applied.n, applied.flagged) == (2, 1)
    applied = apply(policy, write("s.jsonl", [yes(0.9, track="t"), yes(0.9, track="u")]), track="u")
    assert (applied.n, applied.skipped) == (1, 1)


def test_a_rule_skips_responses_to_another_rules_question(workspace):
    rows = labelled([0.9, 0.1]) + labelled([0.9, 0.1], question="z", first=2)
    import_files(workspace, write("r.jsonl", rows), model="m")
    tuned(workspace, "--question", "q")
    policy = tuned(workspace, "--question", "z")
    assert apply(policy, "r.jsonl").actions == {"flag": 2, "pass": 2}
    assert apply(policy, "r.jsonl", rule="t/q/flag").skipped == 2
    assert apply(policy, write("s.jsonl", [{"answers": {"other": {"noul": 0.1}}}])).actions == {"flag": 2}


def test_the_other_of_two_options_has_the_rest(workspace):
    import_files(workspace, write("t.csv", "gold,prediction,top\n1,1,.9\n1,0,.8\n0,0,.9\n0,1,.6\n"))
    assert list(workspace.sample(Selection("t", positive="1")).answers().score) == [0.9, 0.2, 0.1, 0.6]
    import_files(workspace, write("u.csv", "gold,prediction,top\n1,1,.9\n1,0,.8\n2,0,.9\n"))
    assert np.isnan(workspace.sample(Selection("u", positive="1")).answers().score).sum() == 2


def test_an_import_says_when_the_earlier_answer_stands(workspace):
    import_files(workspace, write("t.csv", "id,score,gold\na,0.9,1\n"), model="m")
    summary = import_files(workspace, write("n.csv", "id,score,gold\na,,0\n"), model="m", track="t").summary
    assert "the earlier answer stands" in summary
    assert "unscored" not in summary


def test_an_old_score_is_never_paired_with_a_new_rows_gold(workspace):
    import_files(workspace, write("t.csv", "score,gold\n0.9,1\n0.1,0\n"), model="m")
    command = ("import", write("n.csv", "score,gold\n,0\n0.8,1\n"), "--model", "m", "--track", "t")
    assert "--append" in cutline(workspace, *command, status=2)["error"]
    assert list(workspace.sample(Selection("t")).outcome) == [True, False]
    assert "unscored" in cutline(workspace, *command, "--append")["summary"]


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("t.jsonl", [picks({"1": 0.1, "2": 0.9}, "score") | {"id": "a", "gold": {"q": [1.0, 2.0]}}]),
        ("t.csv", 'gold,gold_alt,prediction\n1.0,"[2.0]",2\n1,3.0|2.0,2\n'),
    ],
)
def test_other_accepted_levels_are_spelled_like_gold(workspace, name, rows):
    import_files(workspace, write(name, rows))
    assert workspace.sample(Selection("t")).answers().correct.all()


def test_scoring_a_file_again_restores_its_cases_or_says_why_not(workspace):
    def bring(name, text, gold):
        asked = {"q": {"type": "noul", "instructions": "Is it spam?"}}
        rows = [{"id": "1", "track": "t", "state": text, "questions": asked, "gold": {"q": gold}}]
        notices = clashes.import_cases(workspace, score.read_cases(write(name, rows)), model="m")
        [held] = workspace.sample(Selection("t")).cases(np.array([0]))[["text", "gold"]].to_numpy().tolist()
        return (*held, [notice.code for notice in notices])

    bring("a.jsonl", "first", True)
    bring("b.jsonl", "second", False)
    assert bring("a.jsonl", "first", True) == ("first", "true", [])
    bring("corrected.jsonl", "first", False)
    assert bring("a.jsonl", "first", True) == ("first", "false", ["gold_superseded"])
