"""`apply` on files other than plain JSON Lines."""

import gzip
import json
from dataclasses import replace

import pandas as pd
import pytest

from cutline.policy import Model, Policy, Rule
from cutline.schema.errors import InputError
from cutline.studies.applying import apply
from tests.step_records import GATE, random_steps, step
from tests.support import cutline

RULE = Rule(
    name="r", kind="steps", tracks=("agent",), models=(Model("m", ("v1",)),), signal="confidence", thresholds=GATE
)
POLICY = Policy((RULE,))


def table(path, records):
    frame = pd.DataFrame(records)
    if path.suffix == ".csv":
        frame.assign(**{name: frame[name].map(json.dumps) for name in {"picks", "holds"} & set(frame)}).to_csv(path)
    else:
        frame.to_parquet(path)
    return path


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_table_of_agent_steps_is_decided_as_the_runtime_would(tmp_path, suffix):
    records = random_steps(3, 80)
    found = apply(POLICY, table(tmp_path / f"steps.{suffix}", records), output=tmp_path / "decided.jsonl")
    written = pd.read_json(tmp_path / "decided.jsonl", lines=True)
    assert written.id.tolist() == [f"{record['task']}:{record['step']}" for record in records]
    assert written.action.tolist() == [made.action for made in POLICY.decide_all(records)]
    assert found.actions == written.action.value_counts().to_dict()
    assert (found.n, found.skipped, set(found.actions)) == (len(records), 0, {"run", "approve", "hold"})


def test_steps_of_a_new_version_are_held_unless_it_is_allowed(tmp_path):
    path = table(tmp_path / "steps.csv", [step("a", version="v1"), step("b", version="v2")])
    found = apply(POLICY, path)
    assert (found.actions, found.cautious) == ({"run": 1, "hold": 1}, 1)
    assert "version 'v2'" in found.warnings[0].message
    assert apply(POLICY, path, allow_new_versions=True).actions == {"run": 2}


def test_steps_of_a_track_with_no_rule_are_skipped(tmp_path):
    records = [step(task, track=track) for task, track in zip("abc", ["agent", "agent", "other"], strict=True)]
    found = apply(POLICY, table(tmp_path / "steps.csv", records))
    assert (found.n, found.skipped, found.actions) == (2, 1, {"run": 2})


@pytest.mark.parametrize("lines", [1, 1000])
def test_a_truncated_gzip_file_is_refused(tmp_path, lines):
    text = "".join(json.dumps(step(number=number)) + "\n" for number in range(lines))
    (path := tmp_path / "steps.jsonl.gz").write_bytes(gzip.compress(text.encode())[:-6])
    with pytest.raises(InputError, match="damaged"):
        apply(POLICY, path)


def test_steps_that_the_runtime_cannot_read_count_as_cautious(tmp_path):
    records = [step("a"), step("b", risk=None), step("c", p=0.01)]
    found = apply(POLICY, table(tmp_path / "steps.parquet", records))
    assert found.cautious == sum(made.cautious for made in POLICY.decide_all(records)) == 1


GERMAN = Rule(
    name="de",
    kind="flag",
    tracks=("t",),
    question="q",
    question_type="noul",
    positive="true",
    models=(Model("m"),),
    thresholds={"flag": 0.5},
    where=(("lang", "de"), ("split", "dev")),
)


def scores_file(path, **fields):
    rows = [dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True)]
    if path.suffix == ".csv":
        return table(path, rows)
    lines = (row | {"answers": {"q": {"type": "noul", "noul": row.pop("score")}}} for row in rows)
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


@pytest.mark.parametrize("name", ["rows.csv", "responses.jsonl"])
def test_rows_outside_the_rules_filter_or_track_are_skipped_and_counted(tmp_path, name):
    fields = {"id": list("abcde"), "track": list("ttttu"), "lang": ["de", "en", "en", None, "de"], "split": ["x"] * 5}
    path, out = scores_file(tmp_path / name, **fields, score=[0.9, 0.1, 0.9, 0.1, 0.9]), tmp_path / "out.csv"
    found = apply(Policy((GERMAN,)), path, track="t", output=out)
    assert (found.n, found.flagged, found.skipped, found.actions) == (2, 1, 3, {"flag": 1, "pass": 1})
    assert pd.read_csv(out).id.tolist() == ["a", "d"]
    said = {notice.code: notice.message for notice in found.warnings}
    assert said["outside_rule"] == "Skipped 2 responses: the rule de is only for lang=de."
    assert "1 response of 'u'" in said["other_tracks"] and "1 response" in said["filter_unchecked"]


def test_steps_outside_the_rules_filter_are_skipped(tmp_path):
    records = [step("a", site="shop"), step("b", site="bank")]
    found = apply(Policy((replace(RULE, where=(("site", "shop"),)),)), table(tmp_path / "steps.csv", records))
    assert (found.n, found.skipped) == (1, 1)


def test_the_scale_that_an_error_advises_can_be_given(tmp_path, workspace):
    (policy := tmp_path / "policy.json").write_text(Policy((GERMAN,)).dumps())
    command = ("apply", policy, scores_file(tmp_path / "rows.csv", id=["a", "b"], score=[90, 10]))
    assert "--scale percent" in cutline(workspace, *command, status=2)["error"]
    assert cutline(workspace, *command, "--scale", "percent")["actions"] == {"flag": 1, "pass": 1}
    assert "tuned on probabilities" in cutline(workspace, *command, "--scale", "raw", status=2)["error"]


def detector(name, **reading):
    facts = {"t": {fact: {"m": value} for fact, value in reading.items()}}
    return {"name": name, "question": name, "question_type": "noul", "positive": "true", "model": "m", "reading": facts}


MIXED = replace(
    GERMAN,
    kind="any",
    question="toxic",
    where=(),
    thresholds={"toxic": 0.5, "distance": 12.0},
    options={"parts": [detector("toxic"), detector("distance", raw="lower")]},
)
SCORES = {"toxic": [0.9, 0.1, 0.1, 0.1], "distance": [50, 12, 12.5, None]}


@pytest.mark.parametrize("shape", ["wide", "mapped", "long", "typed by hand", "responses in a table", "folder"])
def test_a_file_may_mix_a_guards_raw_scores_and_probabilities(tmp_path, shape):
    wide, path, options = pd.DataFrame({"id": list("abcd")} | SCORES), tmp_path / "rows.csv", {}
    long = wide.melt("id", var_name="question", value_name="score")
    if shape == "typed by hand":
        text = "Export of May\n\nID; Toxic ;distance\na;0,9;50\n\nb;0,1;12\nc;0,1;12,5\nd;0,1;#N/A\n"
        path.write_text(text, encoding="utf-16")
    elif shape == "responses in a table":
        answers = [
            json.dumps({name: {"type": "noul", "noul": SCORES[name][row]} for name in SCORES}) for row in range(4)
        ]
        wide[["id"]].assign(answers=answers).to_csv(path, index=False)
    elif shape == "folder":
        (path := tmp_path / "logs").mkdir()
        for name, rows in long.groupby("question"):
            rows.to_csv(path / f"{name}.csv", index=False)
    else:
        options = {"map": {"score": "p_*"}} if shape == "mapped" else {}
        names = {name: f"p_{name}" for name in SCORES if options}
        (long if shape == "long" else wide.rename(columns=names)).to_csv(path, index=False)
    found = apply(Policy((MIXED,)), path, output=tmp_path / "out.csv", **options)
    assert (found.n, found.flagged, found.cautious, found.skipped) == (4, 3, 1, 0)
    assert pd.read_csv(tmp_path / "out.csv").action.tolist() == ["flag", "flag", "pass", "flag"]


def test_a_detector_with_no_scores_at_all_is_named(tmp_path):
    with pytest.raises(InputError, match="no scores for 'distance'"):
        apply(Policy((MIXED,)), table(tmp_path / "rows.csv", [{"id": "a", "toxic": 0.1}]))


def test_daily_files_may_use_the_same_ids(tmp_path):
    (folder := tmp_path / "logs").mkdir()
    for day, score in enumerate((0.1, 0.9)):
        table(folder / f"day{day}.csv", [{"id": 1, "score": score}])
    assert apply(Policy((GERMAN,)), folder).actions == {"pass": 1, "flag": 1}


@pytest.mark.parametrize("name", ["rows.csv", "responses.jsonl"])
def test_no_id_becomes_a_formula(tmp_path, name):
    ids = ["=1+1", "-5", 'a,"b"', "@x", "＋1", "plain"]  # noqa: RUF001
    apply(Policy((GERMAN,)), scores_file(tmp_path / name, id=ids, score=[0.1] * 6), output=tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv").id.tolist() == [
        f"'{id}" if id[0] in "=@" + ids[4][0] else id for id in ids
    ]


def test_an_output_with_no_rows_has_its_header_and_can_be_written_again(tmp_path):
    path = scores_file(tmp_path / "rows.csv", id=["a"], track=["other"], score=[0.1])
    for _ in range(2):
        assert apply(Policy((GERMAN,)), path, output=tmp_path / "out.csv").skipped == 1
    assert (tmp_path / "out.csv").read_text("utf-8-sig") == '"id","track","action","rule","value","cautious"\n'


@pytest.mark.parametrize("rule", [GERMAN, replace(GERMAN, question_type="choice", positive="spam")])
def test_answers_that_never_name_the_positive_class_are_refused(tmp_path, rule):
    path = table(tmp_path / "rows.csv", [{"p_junk": 0.9, "p_fine": 0.1}])
    with pytest.raises(InputError, match="these answers have 'fine', 'junk'"):
        apply(Policy((rule,)), path, map={"options": "p_*"})
