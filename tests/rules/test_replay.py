"""An exported policy, run case by case over raw responses, gives the page's own counts."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cutline.policy import Policy, PolicyError
from cutline.rules.choice import Choice
from cutline.rules.presets.cascade import CascadeRule
from cutline.rules.presets.gate import GateRule
from cutline.rules.presets.review import ReviewRule
from cutline.schema.selection import Selection

thresholds = st.none() | st.integers(0, 100).map(lambda k: k / 100) | st.floats(0, 1)
orders = st.permutations(["small", "medium", "large"])
events = st.sampled_from([("guard", "true"), ("guard", "false"), ("grouped", "true"), ("tools", "b")])
few = settings(max_examples=25)


def shipped(result):
    return Policy.loads(Policy((result.rule(),)).dumps())


def review_at(kind, at, flag):
    return Choice(kind, kind.complete({"review": at, "flag": flag}), splits=0).result()


def gate_at(kind, at):
    return Choice(kind, {"call": at}, splits=0).result()


def cascade_at(kind, thresholds):
    return Choice(kind, thresholds, splits=0).result()


def answered(response):
    return bool(response and response["ok"])


@few
@given(
    st.sampled_from([("guard",), ("tools",), ("grouped", "guard", "tools")]),
    orders,
    st.integers(2, 3),
    st.tuples(thresholds, thresholds, thresholds),
    st.booleans(),
    st.sampled_from(["confidence", "margin", "entropy"]),
)
@pytest.mark.slow
def test_a_cascade_on_any_signal_and_tracks(raw, tracks, order, length, values, per_track, signal):
    models, at = order[:length], {"first": values[0]}
    at |= {"second": values[1]} if length == 3 else {}
    at |= {f"first:{tracks[-1]}": values[2]} if per_track else {}
    system = CascadeRule(raw.workspace, raw.workspace.sample(Selection(tracks)), models, signal=signal)
    result = cascade_at(system, at)
    policy, seen = shipped(result), Counter()
    for case in (case for case in raw.cases if case["track"] in tracks and raw.responses[models[0]][case["id"]]):
        for model in models:
            decision = policy.decide(raw.responses[model][case["id"]], model=model, track=case["track"])
            if decision.action != "escalate":
                break
        right, judged = (
            decision.answer == str(case["gold"]["q"]).lower(),
            answered(raw.responses[models[-1]][case["id"]]),
        )
        seen.update(
            [model] * judged + ["right"] * (right and judged) + ["local error"] * (model == models[0] and not right)
        )
    counts = [seen[models[0]], seen["right"], seen["local error"]]
    assert [stage.answered.count for stage in result.stages] == [seen[model] for model in models]
    assert [result.local_share.count, result.accuracy.count, result.local_error.count] == counts
    for name in set(at) - ({"first"} if per_track else set()):
        page = system.along(name, at, most=40)
        row = 0 if at[name] is None else np.count_nonzero(page.thresholds >= at[name])
        assert [rate.count[row] for rate in (page.local_share, page.accuracy, page.local_error)] == counts
        assert page.only_last.count[row] == result.against_last.only_b
        assert page.accuracy.low[row] == pytest.approx(result.accuracy.low)


@few
@given(events, orders, thresholds, thresholds, st.none() | st.sampled_from([0.3, 0.7]))
def test_a_review_of_any_class(raw, event, order, at, flag, verdict):
    (track, positive), (screen, reviewer, _) = event, order
    sample = raw.workspace.sample(Selection(track, positive=positive))
    result = review_at(ReviewRule(raw.workspace, sample, screen, reviewer, reviewer_threshold=verdict), at, flag)
    policy, seen = shipped(result), Counter()
    for case in (case for case in raw.cases if case["track"] == track and raw.responses[screen][case["id"]]):
        first, second = (policy.decide(raw.responses[model][case["id"]], model=model) for model in (screen, reviewer))
        final, gold = second if first.action == "review" else first, str(case["gold"]["q"]).lower() == positive
        seen.update([first.action, (gold, final.action)] * (not second.cautious))
    found = [result.reviewed, result.unreviewed_flag_rate.count, result.misses, result.false_alarms]
    assert found == [seen["review"], seen["flag"], seen[True, "pass"], seen[False, "flag"]]


@pytest.mark.parametrize(
    "response",
    [None, {"ok": False}, {"answers": {"q": {"noul": 7}}}, {"model": "other-2", "answers": {"q": {"noul": 0.0}}}],
)
def test_every_stage_is_cautious(raw, response):
    workspace, sample = raw.workspace, raw.workspace.sample(Selection("guard"))
    results = [
        review_at(ReviewRule(workspace, sample, "small", "large"), 0.2, 0.9),
        gate_at(GateRule(workspace, sample, "small"), 0.2),
        gate_at(GateRule(workspace, sample, "small", on_low="retrieve"), 0.2),
        cascade_at(CascadeRule(workspace, sample, ["small", "medium", "large"]), {"first": 0.6, "second": 0.6}),
    ]
    policies = map(shipped, results)
    decisions = [policy.decide(response, model=m.name) for policy in policies for m in policy.rules[0].models]
    assert [decision.action for decision in decisions] == [
        "review",
        "flag",
        "call",
        "retrieve",
        "escalate",
        "escalate",
        "hold",
    ]
    assert all(decision.cautious for decision in decisions)


def test_thresholds_by_track_need_the_track(raw):
    system = CascadeRule(raw.workspace, raw.workspace.sample(Selection(["guard", "grouped"])), ["small", "large"])
    policy = shipped(cascade_at(system, {"first": 0.6, "first:guard": 0.9}))
    response = {"answers": {"q": {"noul": 0.8}}}
    assert [policy.decide(response, track=track).action for track in ("grouped", "guard")] == ["accept", "escalate"]
    with pytest.raises(PolicyError, match="different thresholds"):
        policy.decide(response)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"thresholds": {"second": 0.5}}, "no threshold named 'first'"),
        ({"models": [{"name": "small"}]}, "2 or more different models"),
        ({"signal": "score"}, "cannot use the signal"),
        ({"kind": "gate", "options": {"on_low": "shrug"}}, "on_low"),
    ],
)
def test_a_damaged_rule_is_refused(raw, change, words):
    system = CascadeRule(raw.workspace, raw.workspace.sample(Selection("guard")), ["small", "large"])
    document = shipped(cascade_at(system, {"first": 0.6})).to_json()
    document["rules"][0] |= change
    with pytest.raises(PolicyError, match=words):
        Policy.from_json(document)
