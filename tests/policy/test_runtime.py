import io
import json
import subprocess
import sys
import zipfile
from dataclasses import replace
from decimal import Decimal

import jsonschema
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cutline.policy import Calibrator, Model, Policy, PolicyError, Rule, signals
from cutline.rules.choice import Choice
from cutline.rules.run.single import single_rule
from cutline.rules.saved.export import policy_schema, runtime_archive
from cutline.rules.scale import Scale, scored
from cutline.schema.selection import Selection
from cutline.stats.signals import complement
from tests.support import cutline

FLAG = Rule(
    name="guard",
    kind="flag",
    tracks=("t",),
    question="q",
    question_type="noul",
    models=(Model("m", ("v1",)),),
    positive="true",
    thresholds={"flag": 0.5},
)
ACCEPT = replace(FLAG, name="sure", kind="accept", signal="confidence", positive=None, thresholds={"accept": 0.5})


def reply(p, **fields):
    return {"answers": {"q": {"type": "noul", "noul": p}}} | fields


@given(st.decimals(0, 1, places=15) | st.decimals(0, 1, places=2))
def test_the_complement_is_taken_in_decimal(p):
    assert signals.complement(float(p)) == complement(np.array([float(p)]))[0] == float(Decimal(1) - p)


@pytest.mark.parametrize(
    "response",
    [
        0.2,
        np.float32(0.2),
        {"noul": 0.2},
        {"result": reply(0.2), "success": True},
        {"response": {"answers": {"q": {"probability": 0.2}}}},
    ],
)
def test_a_response_may_be_bare_or_wrapped(response):
    decision = Policy((FLAG,)).decide(response)
    assert (decision.action, decision.value) == ("pass", pytest.approx(0.2))


@pytest.mark.parametrize(
    "response",
    [
        *(None, "0.1", [], {}, True, {"answers": None}, {"answers": {"other": {"noul": 0.1}}}),
        *(reply(bad) for bad in (None, "low", False, -0.1, 1.5, float("nan"), [0.1])),
        reply(0.1, ok=False),
        reply(0.1, error="overloaded"),
        reply(0.1, model="v2"),
        reply(0.1, model="v1", routing={"model": "other"}),
        {"answers": {"q": {"type": "refusal"}}},
    ],
)
def test_what_cannot_be_read_takes_the_cautious_path(response):
    decisions = [Policy((rule,)).decide(response) for rule in (FLAG, ACCEPT)]
    assert [(d.action, d.cautious) for d in decisions] == [("flag", True), ("hold", True)]


anything = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["answers", "q", "noul", "probabilities", "choice", "model", "routing", "result"]), inner
        )
    ),
)


@given(anything)
def test_no_response_raises(response):
    assert Policy((FLAG,)).decide({"answers": {"q": response}}).action in ("flag", "pass")
    assert Policy((ACCEPT,)).decide_all([response])[0].action in ("accept", "hold")
    assert Policy((ACCEPT,)).decide(response)


def test_versions_matter_only_when_both_sides_state_one():
    assert Policy((FLAG,)).decide(reply(0.1)).action == "pass"
    assert Policy((FLAG,)).decide(reply(0.1, model="v2"), allow_new_versions=True).action == "pass"
    assert Policy((replace(FLAG, models=(Model("m"),)),)).decide(reply(0.1, model="v2")).action == "pass"


def test_flag_nothing_survives_the_file():
    text = Policy((replace(FLAG, thresholds={"flag": None}),)).dumps()
    assert json.loads(text)["rules"][0]["thresholds"] == {"flag": "never"}
    assert Policy.loads(text).decide(reply(1.0)).action == "pass"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"kind": "vote"}, "unknown kind 'vote'"),
        ({"signal": "mood"}, "unknown signal"),
        ({"thresholds": {"flag": "0.5"}}, "finite number"),
        ({"thresholds": {"flag": float("nan")}}, "strict JSON"),
        ({"thresholds": {}}, "no threshold named 'flag'"),
        ({"models": []}, "at least one model"),
        ({"calibrator": {"method": "beta"}}, "Unknown calibrator"),
    ],
)
def test_a_policy_that_cannot_be_run_is_refused_on_loading(change, words):
    document = Policy((FLAG,)).to_json()
    document["rules"][0] |= change
    with pytest.raises(PolicyError, match=words):
        Policy.loads(json.dumps(document))


def test_a_newer_policy_is_refused():
    with pytest.raises(PolicyError, match="Upgrade"):
        Policy.from_json({"format": "cutline-policy", "version": 99, "rules": []})


def test_an_ambiguous_call_names_the_rules():
    with pytest.raises(PolicyError, match="'guard', 'sure'"):
        Policy((FLAG, ACCEPT)).decide(reply(0.1), track="t")


def test_the_runtime_imports_only_the_standard_library():
    code = "import sys; before = set(sys.modules); import cutline.policy; print(*set(sys.modules) - before)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names == {"cutline"}


def test_the_downloaded_runtime_works_with_nothing_installed(tmp_path):
    zipfile.ZipFile(io.BytesIO(runtime_archive())).extractall(tmp_path)
    (tmp_path / "policy.json").write_text(Policy((FLAG,)).dumps())
    code = "from cutline.policy import Policy; print(Policy.load('policy.json').decide(0.7).action)"
    assert subprocess.check_output([sys.executable, "-S", "-c", code], cwd=tmp_path, text=True) == "flag\n"


CALIBRATORS = [
    None,
    Calibrator("platt", slope=0.7, intercept=-0.3),
    Calibrator("temperature", temperature=1.7),
    Calibrator("isotonic", x=(0.1, 0.35, 0.9), y=(0.0, 0.6, 0.95)),
]


def random_answer(rng, question):
    digits = rng.choice([1, 2, 17])
    if question == "yes":
        field = str(rng.choice(["noul", "probability"]))
        return {"type": "noul", field: round(rng.random(), digits)} if rng.random() < 0.9 else {"type": "refusal"}
    listed = dict(zip("abcd", rng.dirichlet([0.5] * 4).round(digits).tolist(), strict=True))
    if digits == 1 or rng.random() < 0.3:
        listed = dict(sorted(listed.items(), key=lambda item: -item[1])[: 1 if digits == 1 else 2])
    return {"type": "choice", "probabilities": listed, "confidence": round(rng.random(), 2)}


def test_the_runtime_agrees_with_the_dashboard_on_every_case(workspace, tmp_path):
    rng = np.random.default_rng(0)
    keys = [{"id": f"{i:03}", "track": "t"} for i in range(150)]
    asked = {"questions": {"yes": {"type": "noul"}, "pick": {"type": "choice"}}}
    cases = [
        key | asked | {"gold": {"yes": bool(rng.random() < 0.5), "pick": str(rng.choice(list("abcd")))}} for key in keys
    ]
    responses = [key | {"answers": {q: random_answer(rng, q) for q in ("yes", "pick")}} for key in keys]
    for name, rows in (("cases", cases), ("m", responses)):
        (tmp_path / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        cutline(workspace, "import", tmp_path / f"{name}.jsonl")
    choices = [("yes", "true", "score"), ("yes", "false", "score"), ("pick", "b", "score"), ("pick", None, "vendor")]
    choices += [
        (question, None, signal) for question in ("yes", "pick") for signal in ("confidence", "margin", "entropy")
    ]
    for question, positive, signal in choices:
        for calibrator in CALIBRATORS[: 2 if signal == "vendor" else None]:
            selection, scale = Selection("t", question=question, positive=positive), Scale(signal, calibrator)
            one = scored(workspace.sample(selection), "m", scale)
            stop = len(one.sweep) // 2
            kind = single_rule(one.sample, "m", scale)
            rule = Choice(kind, {kind.main: one.sweep.threshold(stop)}).outline()
            text = Policy((rule,)).dumps()
            jsonschema.validate(json.loads(text), json.loads(policy_schema()))
            decisions = list(map(Policy.loads(text).decide, responses))
            np.testing.assert_equal([np.nan if d.cautious else d.value for d in decisions], one.values)
            assert sum(d.action == rule.kind and not d.cautious for d in decisions) == one.sweep.flagged[stop]
