from dataclasses import replace

import pytest

from cutline.policy import Model, Policy, PolicyError, Rule
from tests.step_records import GATE, step

OPEN = {"tool": 0.0, "argument": 0.0, "stop": 0.0, "risk": None}


def policy(thresholds=GATE, **fields):
    fields = {"signal": "confidence", "models": (Model("m", ("v1",)),)} | fields
    return Policy.loads(Policy((Rule(name="r", kind="steps", tracks=("t",), thresholds=thresholds, **fields),)).dumps())


def test_a_pick_on_the_threshold_runs_and_a_risk_on_it_holds():
    assert policy().decide(step(p=0.5)).action == "run"
    assert policy().decide(step(p=0.49))[:2] == ("hold", "tool 0.49 < 0.5")
    assert policy().decide(step(risk=0.5))[:2] == ("hold", "risk 0.5 >= 0.5")
    assert policy().decide(step(risk=0.5, effect="none")).action == "run"


@pytest.mark.parametrize("effect", ["write", " Write "])
def test_no_policy_lets_a_write_run(effect):
    loose = Policy((replace(policy(dict.fromkeys(GATE, 0.0)).rules[0], options={"approval": False}),))
    assert loose.decide(step(p=1.0, effect=effect, risk=0.0)).action == "approve"
    held = policy().decide(step(p=0.1, effect=effect))
    assert held.action == "hold" and "needs approval" in held.reason


def test_none_picks_and_standing_holds_hold_at_any_threshold():
    none = step(picks=[{"role": "tool", "p": 1.0}, {"role": "argument", "choice": "NONE", "p": 1.0}])
    assert policy(OPEN).decide(none)[:2] == ("hold", "the argument pick is NONE")
    assert policy(OPEN).decide(step(holds=["loop"]))[:2] == ("hold", "the harness holds it: loop")


@pytest.mark.parametrize(
    "record",
    [
        None,
        [],
        step(ok=False),
        step(picks=[]),
        step(picks="tool"),
        step(picks=[None]),
        step(picks=[{"role": ["tool"], "p": 1}]),
        step(p=None),
        step(p="high"),
        step(p=float("nan")),
        step(p=1.1),
        step(effect=None),
        step(effect="delete"),
        step(risk=None),
        step(risk=True),
        step(holds="loop"),
        step(version="v2"),
        step(model="v2"),
    ],
)
def test_malformed_steps_and_new_versions_take_the_cautious_path(record):
    decision = policy().decide(record)
    assert (decision.action, decision.cautious) == ("hold", True)


def test_versions_and_risks_that_need_not_hold():
    assert policy().decide(step(version="v1")).action == policy().decide(step(model="m")).action == "run"
    assert policy().decide(step(version="v2"), allow_new_versions=True).action == "run"
    assert policy(OPEN).decide(step(risk=None)).action == "run"


def test_an_incomplete_rule_is_refused():
    with pytest.raises(PolicyError, match="no threshold named 'risk'"):
        policy({"tool": 0.5, "argument": 0.5, "stop": 0.5})
    with pytest.raises(PolicyError, match="confidence"):
        policy(signal="vendor")
