import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import cutline
from benchmarks.guards import (
    HARMS,
    TRACK,
    cascade_margins,
    false_guards,
    false_margins,
    guard_costs,
    moderation_log,
    three_models,
)
from cutline.policy import Policy, PolicyError
from cutline.rules.goals import Goal
from cutline.rules.presets.guard import GuardRule
from cutline.rules.run.combined import detectors_of
from cutline.schema.prices import Price
from cutline.stats.risk_curves import POOLED_PRIOR, risk_curves
from tests.support import add_scores
from tests.support import cutline as command

QUESTIONS = [word for harm in HARMS for word in ("--question", harm)]
COSTS = ("--miss-cost", 20, "--false-alarm-cost", 1)


@pytest.fixture(scope="module")
def log():
    return moderation_log(np.random.default_rng(0), 14, daily=400)


@pytest.fixture
def moderated(workspace, fill, log):
    def moderation(workspace):
        cutline.import_frame(workspace, log.assign(track="t"), model="m")

    fill(workspace, moderation)
    return workspace


def test_the_pooled_curve_is_a_ridge_logistic_fit():
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=300), rng.random(300)
    positive = rng.random(300) < 1 / (1 + np.exp(1 - 2 * x))
    offsets, slopes = risk_curves(x, positive, np.full(300, -1), 0, weights)
    oracle = LogisticRegression(C=1 / POOLED_PRIOR, fit_intercept=False, tol=1e-10)
    oracle.fit(np.column_stack([np.ones(300), x]), positive, weights / weights.mean())
    assert [*offsets, *slopes] == pytest.approx(oracle.coef_[0], abs=1e-5)


def test_the_window_is_the_cheapest_that_fits(moderated):
    goal = Goal(miss_cost=20, false_alarm_cost=1, max_reviews_per_day=30)
    kind = GuardRule(moderated, detectors_of(moderated, TRACK, list(HARMS), ()), goal, by="language")
    best = kind.search(goal)
    assert not kind.over_capacity(best, goal)
    least, rng = kind.figures(best).cost_per_thousand, np.random.default_rng(0)
    near = np.array([kind.ladder.rung(at) for at in kind.handles(best).values()]) + rng.integers(-15, 15, (40, 2))
    others = [kind.complete(dict(zip(("review", "block"), map(kind.ladder.risk, pair), strict=True))) for pair in near]
    fitting = [own for own in others if not kind.over_capacity(own, goal)]
    assert 5 < len(fitting) < 40 and all(kind.figures(own).cost_per_thousand >= least - 1e-9 for own in fitting)


def test_a_guard_is_saved_shipped_and_refused_when_damaged(moderated, log):
    found = command(moderated, "band", *QUESTIONS, "--by", "language", *COSTS, "--max-reviews-per-day", 30, "--save")
    assert found["reviews_per_day"] < 30 and all(len(repr(at)) < 11 for at in found["thresholds"].values())
    assert [own.status for own in cutline.statuses(moderated)] == ["tuned"]
    policy = Policy.loads(Policy(moderated.settings.rules()).dumps(slim=True))
    wide = log.pivot(index=["id", "language"], columns="question", values="score")
    answers = (
        {"language": key[1], "answers": {q: {"noul": p} for q, p in row.items()}} for key, row in wide.iterrows()
    )
    actions = pd.Series([policy.decide(response).action for response in answers])
    assert [(actions == "review").mean(), (actions == "block").mean()] == pytest.approx(
        [found["review_rate"], found["block_rate"]]
    )
    assert policy.decide({"answers": {"abuse": {"noul": 0.0}}}).action == "review"
    document = policy.to_json()
    document["rules"][0]["options"]["at_least"] = 6
    with pytest.raises(PolicyError, match="at_least"):
        Policy.from_json(document)


def test_a_certificate_counts_the_cases_that_one_detector_failed_on(workspace):
    rng = np.random.default_rng(0)
    gold, hard = rng.random((2, 4000)) < [[0.25], [0.3]]
    a, b = 1 / (1 + np.exp(-rng.normal([np.where(hard, 0.5, 4) * (gold - 0.5), 4 * (gold - 0.5)], 1 + hard)))
    add_scores(workspace, gold, a=a, b=np.where(hard, np.nan, b))
    responses = [
        {"a": first, "b": None if failed else second} for first, second, failed in zip(a, b, hard, strict=True)
    ]

    def actions(result):
        return np.array([made.action for made in Policy((result.rule(),)).decide_all(responses[:1500])])

    both = cutline.any_of(
        workspace, cutline.Selection("t"), Goal(max_miss=0.05), models=["a", "b"], at_least=2, splits=0
    )
    assert both.certified and np.mean(actions(both)[gold[:1500]] == "pass") < 0.06
    guard = cutline.band(workspace, cutline.Selection("t"), model=["a", "b"], max_miss=0.05, max_false_alarm=0.02)
    assert guard.certified and np.mean(actions(guard)[~gold[:1500]] == "block") < 0.025


def test_monitor_sees_a_guard_over_its_capacity(moderated):
    command(moderated, "band", *QUESTIONS, *COSTS, "--max-reviews-per-day", 30, "--save")
    later = moderation_log(np.random.default_rng(1), 3, daily=1500)
    cutline.import_frame(
        moderated, later.assign(track="t", id=later.id + 10**5, time=later.time + pd.Timedelta(days=14)), model="m"
    )
    assert "over_capacity" in {warning["code"] for warning in command(moderated, "monitor", status=1)["warnings"]}


def test_limits_are_certified_under_a_capacity_or_out_of_reach(moderated):
    asked = ("band", *QUESTIONS, "--by", "language", "--max-miss", 0.3, "--max-false-alarm", 0.02)
    found = command(moderated, *asked, "--max-reviews-per-day", 90)
    assert found["certified"] and found["miss_rate"] < 0.3 and found["false_alarm_rate"] < 0.02
    tight = command(moderated, *asked[:-4], "--max-miss", 0.05, "--max-false-alarm", 0.005, "--max-reviews-per-day", 5)
    assert not tight["feasible"] and "capacity" in tight["summary"]
    stated = {"questions": list(HARMS), "by": "language", "max_miss": 0.3}
    assert not cutline.band(moderated, TRACK, **stated, overrides={"review:spam/slice:de": 0.9}).certified


def test_a_certified_margin_is_saved_and_too_few_cases_keep_the_best_model(workspace):
    gold, scores = three_models(np.random.default_rng(0), 4000)
    add_scores(workspace, gold, **scores)
    add_scores(workspace, gold[:200], track="few", **{model: own[:200] for model, own in scores.items()})
    for model, price in zip(scores, (1, 5, 25), strict=True):
        workspace.settings.set_price(model, Price(per_call=price))
    found = command(workspace, "cascade", "--track", "t", "--within", 0.02, "--save")
    [rule] = workspace.settings.rules()
    assert found["certified"] and found["held_out"]["saving"] > 0.4 and rule.target["within"] == 0.02
    assert [own.status for own in cutline.statuses(workspace)] == ["certified"] and not rule.edited
    few = command(workspace, "cascade", "--track", "few", "--within", 0.01, "--save", status=1)
    assert (few["certified"], few["winner"]["models"]) == (False, [few["best_model"]])


@pytest.mark.slow
def test_the_simulations():
    rng = np.random.default_rng(1)
    (cost, over), (top, _) = guard_costs(rng).values()
    assert cost < 0.7 * top and over <= 0.15
    assert false_margins(rng, 2000) <= 0.05 and false_guards(rng, 100, "max_miss") <= 0.1
    outside, saving = cascade_margins(rng, 10, certify=True)
    assert outside <= 0.1 and saving > 0.4
