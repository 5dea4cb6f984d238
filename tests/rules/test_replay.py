"""An exported policy, run case by case over raw responses, gives the page's own counts, cost and latency."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cutline.policy import Policy, PolicyError
from cutline.rules.assumptions import Assumptions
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


class Meter:
    """The cost and time of one model's requests. One that failed takes the mean."""

    def __init__(self, raw, model, cases):
        price, given = raw.prices[model], {case["id"]: raw.responses[model][case["id"]] for case in cases}
        self.known = {
            id: np.array([(price.per_call or 0) + self._tokens(price, r["usage"]) / 1e6, r["ms"]])
            for id, r in given.items()
            if answered(r)
        }
        self.mean = np.mean(list(self.known.values()), axis=0)

    @staticmethod
    def _tokens(price, usage):
        return (price.input or 0) * usage["input_tokens"] + (price.output or 0) * usage["output_tokens"]

    def __call__(self, case):
        return self.known.get(case["id"], self.mean)


def assert_spent(spent, cost, mean, p50, p95):
    costs, times = np.transpose(spent)
    assert cost == pytest.approx(costs.mean() * 1e6)
    assert [mean, p50, p95] == pytest.approx([times.mean(), *np.quantile(times, [0.5, 0.95], method="inverted_cdf")])


def row_of(curve, value):
    """The slider's table, and the row that the browser shows for a value."""
    stops = curve.thresholds([value], most=40)
    return stops, 0 if value is None else np.count_nonzero(stops >= value)


@few
@given(events, orders, thresholds, thresholds, st.none() | st.sampled_from([0.3, 0.7]))
def test_review(raw, event, order, at, flag, verdict):
    (track, positive), (screen, reviewer, _) = event, order
    sample = raw.workspace.sample(Selection(track, positive=positive))
    system = ReviewRule(raw.workspace, sample, screen, reviewer, reviewer_threshold=verdict)
    result = review_at(system, at, flag)
    policy = shipped(result)
    cases = [c for c in raw.cases if c["track"] == track and answered(raw.responses[reviewer][c["id"]])]
    screening, reviewing, seen, spent = Meter(raw, screen, cases), Meter(raw, reviewer, cases), Counter(), []
    for case in cases:
        first = policy.decide(raw.responses[screen][case["id"]], model=screen)
        second = policy.decide(raw.responses[reviewer][case["id"]], model=reviewer)
        final, gold = second if first.action == "review" else first, str(case["gold"]["q"]).lower() == positive
        seen.update([first.action, (gold, final.action)] + ["unscored"] * first.cautious)
        seen["dropped"] += gold and second.action == "flag" and first.action == "pass"
        spent.append(screening(case) + (first.action == "review") * reviewing(case))
    counts = [seen["review"], seen["flag"], seen[True, "pass"], seen[False, "flag"], seen["dropped"]]
    assert result.unscored == seen["unscored"] > 0
    assert counts == [
        result.reviewed,
        result.unreviewed_flag_rate.count,
        result.misses,
        result.false_alarms,
        result.dropped.count,
    ]
    assert_spent(spent, result.cost_per_million, *vars(result.latency).values())
    for moving, value, other in (("review", at, flag), ("flag", flag, at)):
        stops, row = row_of(system.scores, value)
        page = system.curve(stops, moving=moving, other=other)
        rates = (page.review_rate, page.unreviewed_flag_rate, page.miss_rate, page.false_alarm_rate, page.dropped)
        assert counts == [rate.count[row] for rate in rates]
        assert_spent(spent, page.cost[row], page.mean_ms[row], page.p50_ms[row], page.p95_ms[row])


@few
@given(events, orders, thresholds, st.sampled_from(["skip", "retrieve"]))
def test_gate(raw, event, order, at, on_low):
    (track, positive), model = event, order[0]
    sample = raw.workspace.sample(Selection(track, positive=positive))
    assume = Assumptions(call_cost=0.01, retrieve_cost=0.002)
    system = GateRule(raw.workspace, sample, model, on_low=on_low, assume=assume)
    result = gate_at(system, at)
    policy, cases = shipped(result), [case for case in raw.cases if case["track"] == track]
    decisions = [policy.decide(raw.responses[model][case["id"]]) for case in cases]
    actions, meter = Counter(decision.action for decision in decisions), Meter(raw, model, cases)
    misses = sum(
        str(case["gold"]["q"]).lower() == positive and decision.action == on_low and not decision.cautious
        for case, decision in zip(cases, decisions, strict=True)
    )
    cost = np.mean([meter(case)[0] for case in cases]) + (0.01 * actions["call"] + 0.012 * actions["retrieve"]) / len(
        cases
    )
    paid = actions["call" if on_low == "skip" else "retrieve"]
    assert ((result.call_rate or result.retrieve_rate).count, result.misses) == (paid, misses)
    stops, row = row_of(system.scores, at)
    page = system.curve(stops)
    assert (page.paid_rate.count[row], page.miss_rate.count[row]) == (paid, misses)
    assert [result.cost_per_million, page.cost[row]] == pytest.approx([cost * 1e6] * 2)


@few
@given(
    st.sampled_from([("guard",), ("tools",), ("grouped", "guard", "tools")]),
    orders,
    st.integers(2, 3),
    st.tuples(thresholds, thresholds, thresholds),
    st.booleans(),
    st.sampled_from(["confidence", "margin", "entropy"]),
)
def test_cascade(raw, tracks, order, length, values, per_track, signal):
    models, at = order[:length], {"first": values[0]}
    at |= {"second": values[1]} if length == 3 else {}
    at |= {f"first:{tracks[-1]}": values[2]} if per_track else {}
    system = CascadeRule(raw.workspace, raw.workspace.sample(Selection(tracks)), models, signal=signal)
    result = cascade_at(system, at)
    policy = shipped(result)
    cases = [c for c in raw.cases if c["track"] in tracks and answered(raw.responses[models[-1]][c["id"]])]
    meters, seen, spent = {model: Meter(raw, model, cases) for model in models}, Counter(), []
    for case in cases:
        spent.append(np.zeros(2))
        for model in models:
            decision = policy.decide(raw.responses[model][case["id"]], model=model, track=case["track"])
            spent[-1] += meters[model](case)
            if decision.action != "escalate":
                break
        right = decision.answer == str(case["gold"]["q"]).lower()
        seen.update([model] + ["right"] * right + ["local error"] * (model == models[0] and not right))
    counts = [seen[models[0]], seen["right"], seen["local error"]]
    assert [stage.answered.count for stage in result.stages] == [seen[model] for model in models]
    assert [result.local_share.count, result.accuracy.count, result.local_error.count] == counts
    assert_spent(spent, result.cost_per_million, *vars(result.latency).values())
    for name in set(at) - ({"first"} if per_track else set()):
        stops, row = row_of(system.signals(name), at[name])
        page = system.curve(name, stops, at)
        assert [rate.count[row] for rate in (page.local_share, page.accuracy, page.local_error)] == counts
        assert page.only_last.count[row] == result.against_last.only_b
        assert page.accuracy.low[row] == pytest.approx(result.accuracy.low)
        assert_spent(spent, page.cost[row], page.mean_ms[row], page.p50_ms[row], page.p95_ms[row])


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
        ({"models": [{"name": "small"}]}, "2 or 3 different models"),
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
