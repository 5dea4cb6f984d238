"""What a rule records of how its tuning data was written, and how responses are read under it."""

import json

import numpy as np
import pandas as pd
import pytest

from cutline.importers.importing import import_files
from cutline.policy import Policy, served
from cutline.rules.choice import Choice
from cutline.rules.run.single import single_rule
from cutline.schema.errors import InputError
from cutline.schema.selection import Selection
from cutline.store.workspace import Workspace
from cutline.studies.applying import apply
from cutline.studies.file_passes import needs_of

SINGLES = np.append(np.random.default_rng(0).random(300), [0.7, 0.8, 0.95, 1e-9]).astype(np.float32)
SPELLINGS = {"short": str, "full": lambda x: repr(float(x)), "nine digits": lambda x: f"{float(x):.9g}"}


def table(path, scores):
    path.write_text("score,gold\n" + "".join(f"{score},{i % 2}\n" for i, score in enumerate(scores)))
    return path


def rule_of(workspace, **selection):
    kind = single_rule(workspace.sample(Selection("t", **selection)))
    return Choice(kind, {kind.main: 0.5}).outline()


def served_score(rule, given):
    return Policy((rule,)).decide(given).value


def stored(workspace):
    with workspace.connect() as connection:
        return [p for (p,) in connection.execute("SELECT coalesce(p, raw) FROM answers ORDER BY id::INT").fetchall()]


def test_the_short_spelling_is_numpys():
    assert [served.respelled(float(x), served.SHORT) for x in SINGLES] == [float(str(x)) for x in SINGLES]


@pytest.mark.parametrize("scale", ["probability", "logit", "raw"])
@pytest.mark.parametrize("tuned_as", ["short", "full", "parquet"])
@pytest.mark.slow
def test_a_32_bit_score_has_one_value_however_it_is_spelt(workspace, tmp_path, tuned_as, scale):
    path = table(tmp_path / "a.csv", map(SPELLINGS.get(tuned_as, str), SINGLES))
    if tuned_as == "parquet":
        pd.read_csv(path, dtype={"score": "float32"}).to_parquet(path := tmp_path / "a.parquet")
    import_files(workspace, path, track="t", model="m", scale=scale)
    rule, tuned = rule_of(workspace), stored(workspace)
    for name, spell in SPELLINGS.items():
        assert [served_score(rule, json.loads(spell(x))) for x in SINGLES] == tuned
        if scale == "probability":
            other = Workspace(tmp_path / name)
            options = needs_of(rule, "t", {})[0].options.stated()
            import_files(other, table(tmp_path / "b.csv", map(spell, SINGLES)), **options)
            assert stored(other) == tuned


def test_64_bit_scores_are_left_alone(workspace, tmp_path):
    import_files(workspace, table(tmp_path / "a.csv", np.random.default_rng(0).random(20)), track="t", model="m")
    assert served_score(rule_of(workspace), 0.699999988079071) == 0.699999988079071


def test_each_question_of_one_import_keeps_its_scale(workspace, tmp_path):
    table(tmp_path / "a.csv", [0.25, 0.75])
    table(tmp_path / "b.csv", [25, 75])
    (manifest := tmp_path / "import.toml").write_text(
        '[defaults]\ntrack = "t"\nmodel = "m"\n[[file]]\npath = "a.csv"\nquestion = "a"\n'
        '[[file]]\npath = "b.csv"\nquestion = "b"\nscale = "percent"\n'
    )
    import_files(workspace, manifest)
    assert served_score(rule_of(workspace, question="a"), 0.5) == 0.5
    assert served_score(rule_of(workspace, question="b"), 0.5) == 0.005


def test_ordered_words_count_from_zero_in_a_file_and_in_a_response(workspace, tmp_path):
    path = table(tmp_path / "a.csv", ["LOW", "high", "", " Medium"])
    with pytest.raises(InputError, match="'Medium', which is none of 'LOW', 'HIGH'"):
        import_files(workspace, path, levels="LOW,HIGH")
    import_files(workspace, path, track="t", model="m", levels="LOW,MEDIUM,HIGH")
    rule = rule_of(workspace)
    assert stored(workspace) == [0, 2, None, 1]
    assert [served_score(rule, word) for word in ("low", "HIGH")] == [0, 2]
    assert "none of the levels" in Policy((rule,)).decide("SEVERE").reason


def test_a_grade_is_its_first_number(workspace, tmp_path):
    import_files(workspace, table(tmp_path / "a.csv", ["4/5", "2.5 out of 5"]), track="t", model="m", scale="raw")
    assert (
        stored(workspace)
        == [served_score(rule_of(workspace), {"noul": grade}) for grade in ("4 / 5", "2,5/5")]
        == [4, 2.5]
    )


def test_classes_that_were_named_on_import_are_named_in_a_response(workspace, tmp_path):
    (path := tmp_path / "a.csv").write_text('gold,probs\n3,"[0.1,0.2,0.7]"\n1,"[0.6,0.3,0.1]"\n2,"[0.1,0.8,0.1]"\n')
    import_files(workspace, path, track="t", model="m")
    rule = rule_of(workspace, positive="2")
    for listed in ([0.1, 0.2, 0.7], {"LABEL_0": 0.1, "LABEL_1": 0.2, "LABEL_2": 0.7}):
        assert served_score(rule, {"type": "choice", "probabilities": listed}) == 0.2


@pytest.mark.parametrize(
    ("options", "scores", "served_as"),
    [
        ({"scale": "raw", "missing_score": "-1"}, ["-1.0", "3", "0"], [-1, -1.0, {"noul": " -1,0"}]),
        ({"missing_score": "0"}, ["0", "0.9", "0.1"], [0, {"probabilities": {"yes": 0, "no": 1}}]),
        ({"levels": "low,high", "missing_score": "9"}, ["9", "high", "low"], ["9"]),
    ],
)
def test_a_score_that_means_none_takes_the_cautious_action(workspace, tmp_path, options, scores, served_as):
    path = table(tmp_path / "t.csv", scores * 4)
    import_files(workspace, path, **options)
    policy = Policy.from_json(Policy([rule_of(workspace)]).to_json())
    assert {(made.action, made.cautious) for made in map(policy.decide, served_as)} == {("flag", True)}
    assert not policy.decide({"noul": scores[2]}).cautious
    assert apply(policy, path).actions == {"flag": 8, "pass": 4}
    assert apply(policy, path, missing_score=scores[2]).cautious == 8


def test_a_rule_finds_its_model_among_several_columns_and_needs_no_weights(workspace, tmp_path):
    import_files(workspace, table(tmp_path / "t.csv", [0.1, 0.9]), model="small")
    policy, path = Policy([rule_of(workspace)]), tmp_path / "wide.csv"
    path.write_text("large,small,other,weight\n0.1,0.9,0.1,1\n0.1,0.8,0.1,2\n0.9,0.1,0.1,3\n")
    assert apply(policy, path, map={"score": ["large", "small"]}).actions == {"flag": 2, "pass": 1}
    with pytest.raises(InputError, match="none is named for 'small'"):
        apply(policy, path, map={"score": ["large", "other"]})
