"""Hard cases that fail, a detector that goes down, common texts and weights: figures and promises must count them."""

import numpy as np
import pandas as pd
import pytest

import cutline as api
from cutline.rules.choice import Choice
from cutline.rules.presets.guard import GuardRule
from cutline.rules.run.combined import detectors_of
from cutline.rules.saved.reopening import has_positive_of
from cutline.rules.search import best_thresholds

TRACK = api.Selection("t")


def scores(rng, gold, quality):
    return (1 / (1 + np.exp(-2 * quality * (quality * (2 * gold - 1) + rng.normal(size=len(gold)))))).round(4)


def add(workspace, cases, model, score, **options):
    api.import_frame(workspace, cases.assign(score=score), track="t", model=model, **options)


def week(number, n=1500, timed=True):
    rng = np.random.default_rng(number)
    cases = pd.DataFrame({"id": [f"w{number}-{i}" for i in range(n)], "gold": rng.random(n) < 0.3})
    start = pd.Timestamp("2026-03-02") + pd.Timedelta(weeks=number)
    return rng, cases.assign(time=start + pd.to_timedelta(np.linspace(0, 6.9, n), "D")) if timed else cases


@pytest.mark.parametrize("absent", [False, True])
@pytest.mark.parametrize("price", [1e-5, 0.02])  # the model with the gaps is on the route, or is not
def test_a_margin_is_certified_on_the_hard_cases_that_one_model_lacks(workspace, absent, price):
    rng, cases = week(0, 6000, timed=False)
    hard, gold = rng.random(6000) < 0.12, cases.gold.to_numpy()
    given = {
        "tiny": np.where(hard, np.nan, scores(rng, gold, 0.5)),
        "small": scores(rng, np.where(hard, rng.random(6000) < 0.3, gold), 1.7),
        "big": scores(rng, gold, 2.1),
    }
    for (model, score), cost in zip(given.items(), (price, 1e-4, 0.01), strict=True):
        kept = ~np.isnan(score) if absent else slice(None)
        add(workspace, cases[kept], model, score[kept])
        workspace.settings.set_price(model, api.Price(per_call=cost))
    winner = api.search_cascades(workspace, TRACK, within=0.01).winner
    answer = given[winner.models[-1]]
    for model, threshold in zip(winner.models[-2::-1], winner.thresholds[::-1], strict=True):
        answer = np.where(np.maximum(given[model], 1 - given[model]) >= threshold - 1e-9, given[model], answer)
    assert np.mean((answer >= 0.5) == gold) >= np.mean((given["big"] >= 0.5) == gold) - 0.01


def test_the_cases_that_the_last_model_fails_on_go_to_a_person(workspace):
    rng, cases = week(0, timed=False)
    small, big = (scores(rng, cases.gold, quality) for quality in (1, 2))
    failed = (np.abs(small - 0.5) < 0.4) & (rng.random(len(cases)) < 0.15)
    add(workspace, cases, "small", small)
    add(workspace, cases, "big", np.where(failed, np.nan, big))
    found = api.cascade(workspace, TRACK, models=["small", "big"], threshold=0.95, second_threshold=0.5, abstain=True)
    assert found.person_share.value == failed.mean() > 0.02
    assert found.local_share.value == np.mean(np.maximum(small, 1 - small).round(4) >= 0.95)


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.slow
def test_monitor_knows_how_many_requests_failed_in_tuning(workspace, timed):
    for number, failing in enumerate((0.05, 0.05, 0.2)):
        rng, cases = week(number, timed=timed or number > 0)
        add(workspace, cases, "m", np.where(rng.random(len(cases)) < failing, np.nan, scores(rng, cases.gold, 1)))
        if not number:
            api.tune(workspace, TRACK, api.Goal(max_miss=0.1), save=True)
            continue
        codes = [notice.code for notice in api.monitor(workspace).rules[0].periods[-1].warnings]
        assert ("failures" in codes) == (failing > 0.05)


@pytest.mark.parametrize("down", ["a", "b"])
def test_monitor_sees_any_detector_of_a_guard_go_down(workspace, down):
    for number in range(2):
        rng, cases = week(number)
        failed = (rng.random(len(cases)) < 0.3) & (number > 0)
        for model in "ab":
            add(workspace, cases, model, np.where(failed & (model == down), np.nan, scores(rng, cases.gold, 1)))
        if not number:
            tuned = api.band(workspace, TRACK, model=["a", "b"], max_miss=0.1, save=True)
    [history] = api.monitor(workspace).rules
    assert history.expected.value == pytest.approx(tuned.review_rate.value + tuned.block_rate.value)
    assert history.periods[-1].unscored == failed.sum() and history.needs_attention


def test_a_guard_with_a_raw_detector_is_found_by_its_page(workspace):
    rng, cases = week(0)
    add(workspace, cases, "a", scores(rng, cases.gold, 1))
    add(workspace, cases, "b", 40 * scores(rng, cases.gold, 1), scale="raw")
    api.band(workspace, TRACK, model=["a", "b"], max_miss=0.1, save=True)
    assert has_positive_of(workspace.settings.rules()[0], workspace.sample(TRACK))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.slow
def test_a_guard_that_is_said_to_keep_its_goal_keeps_it_on_all_the_labels(workspace, seed):
    rng, cases = week(seed, 600)
    for model in "ab":
        add(workspace, cases, model, scores(rng, cases.gold, 1))
    goal = api.Goal(max_miss=0.05)
    guard = GuardRule(workspace, detectors_of(workspace, TRACK, (), ["a", "b"]), goal)
    plain = Choice(guard, best_thresholds(guard, goal.uncertified), goal)
    assert plain.claim.goal is not None and plain.figures.miss_rate.value <= 0.05


def test_a_threshold_on_logits_is_said_to_be_a_probability(workspace):
    add(workspace, week(0, 4)[1], "m", [-2, -1, 1, 2], scale="logit")
    assert "(a probability: about 0 as a logit)" in api.evaluate(workspace, TRACK, threshold=0.5).summary


def test_a_text_that_is_common_is_not_certified_away_as_one_case(workspace):
    rng, cases = week(0, 900, timed=False)
    common = cases.gold & (rng.random(900) < 0.3)
    cases["text"] = np.where(common, "the usual", cases.id)
    add(workspace, cases, "m", np.where(common, 0.01, scores(rng, cases.gold, 2)))
    found = api.tune(workspace, TRACK, api.Goal(max_miss=0.05))
    assert found.certified and found.in_sample.miss_rate.value <= 0.05


def test_a_calibrator_keeps_the_decisions_on_unlabelled_traffic(workspace):
    rng, cases = week(0, 260, timed=False)
    score = scores(rng, cases.gold, 0.7)
    add(workspace, cases.assign(gold=cases.gold.where(np.arange(260) < 40)), "m", score)
    api.evaluate(workspace, TRACK, threshold=0.5, save=True)
    for fit in ("temperature", "platt", None):
        api.calibration(workspace, TRACK, fit=fit, save=True)
        decisions = api.export(workspace).decide(np.append(score, [0.4999, 0.5001]))
        assert [made.action == "flag" for made in decisions] == [*(score >= 0.5), False, True]


def test_label_sets_name_the_model_that_is_best_by_weight(workspace):
    heavy = np.arange(300) < 100
    cases = pd.DataFrame({"id": range(300), "gold": True, "w": np.where(heavy, 20, 1)})
    for model, right in {"a": heavy, "b": ~heavy | (np.arange(300) < 30), "c": ~heavy}.items():
        add(workspace, cases, model, np.where(right, 0.9, 0.1), map={"weight": "w"})
    api.import_frame(workspace, cases[["id", "gold"]], track="t", labels="other")
    assert "a is the most accurate" in api.labels(workspace, TRACK, a="gold", b="other").summary


def test_the_report_says_why_a_check_failed(workspace, tmp_path):
    for number in range(2):
        rng, cases = week(number, 600, timed=False)
        add(workspace, cases if number else cases.assign(lang="en"), "m", scores(rng, cases.gold, 1))
        if not number:
            api.tune(workspace, api.Selection("t", where={"lang": "en"}), api.Goal(max_miss=0.1), save=True)
    assert "could not be checked" in api.write_report(workspace, tmp_path / "r.html").summary
    assert "It fails its check" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize("quality", [2, 1.2])  # without the copies, the cheap model is as good, or it is not
def test_a_margin_counts_every_copy_of_a_text_that_the_cheap_model_gets_wrong(workspace, quality):
    rng, cases = week(0, 4000, timed=False)
    common, gold = cases.gold & (rng.random(4000) < 0.3), cases.gold.to_numpy()
    cases["text"] = np.where(common, "the usual", cases.id)
    small, big = (scores(rng, gold, own) for own in (quality, 2.1))
    given = {"small": np.where(common, 0.001, small), "big": np.where(common, 1, big)}
    for (model, score), cost in zip(given.items(), (1e-4, 0.01), strict=True):
        add(workspace, cases, model, score)
        workspace.settings.set_price(model, api.Price(per_call=cost))
    winner = api.search_cascades(workspace, TRACK, within=0.02).winner
    answer = given[winner.models[-1]]
    if winner.thresholds:
        answer = np.where(np.abs(given["small"] - 0.5) + 0.5 >= winner.thresholds[0] - 1e-9, given["small"], answer)
    assert np.mean((answer >= 0.5) == gold) >= np.mean((given["big"] >= 0.5) == gold) - 0.02
