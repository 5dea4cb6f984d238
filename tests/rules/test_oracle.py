"""On messy logs, every figure of every preset, slider and study is what a plain loop over the policy counts."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import cutline
from cutline import Assumptions, Goal, Selection
from cutline.policy import Policy
from cutline.rules.choice import Choice
from cutline.rules.presets.abstaining import AbstainingRule
from cutline.rules.presets.accept import AcceptRule
from cutline.rules.presets.band import BandRule
from cutline.rules.presets.cascade import CascadeRule
from cutline.rules.presets.flag import FlagRule
from cutline.rules.presets.gate import GateRule
from cutline.rules.presets.guard import GuardRule
from cutline.rules.presets.review import ReviewRule
from cutline.rules.run.combined import any_rule, detectors_of
from cutline.rules.scale import Scale
from cutline.schema.results import percent
from tests import oracle
from tests.oracle import DAYS, PRICES, TRAITS, mean, messy_log, shipped
from tests.support import add_scores
from tests.support import cutline as command

TRACK = Selection("t")
QUICK = [(), TRAITS[:-1], ("weights", "unlabelled"), ("unlabelled", "failures", "times", "raw"), ("failures", "groups")]
DRAWN = [tuple(np.array(TRAITS)[np.random.default_rng(seed).random(len(TRAITS)) < 0.5]) for seed in range(20)]


@pytest.fixture(
    scope="module",
    params=[
        pytest.param((seed, traits), id=f"{seed}-{'-'.join(traits)}", marks=[pytest.mark.slow] * (seed >= len(QUICK)))
        for seed, traits in enumerate(QUICK + DRAWN)
    ],
)
def log(request, tmp_path_factory):
    return messy_log(tmp_path_factory.mktemp("log"), *request.param)


@pytest.fixture
def sample(log):
    return log.workspace.sample(TRACK)


@pytest.fixture(scope="module")
def probabilities(log, tmp_path_factory):
    """The log, or its like with probabilities: raw scores have no confidence and no default threshold."""
    return messy_log(tmp_path_factory.mktemp("log"), log.seed, log.traits - {"raw"}) if "raw" in log.traits else log


def figure(source, key):
    found = getattr(source, key) if hasattr(source, key) else getattr(source.latency, key)
    return getattr(found, "value", found)


def agree(kind, thresholds, count, elsewhere=()):
    """The result, and the row of each slider that the browser shows, against the loop. Returns the first and last."""
    result = kind.figures(thresholds)
    expected = count(shipped(Choice(kind, thresholds, splits=0)))
    own = {key: value for key, value in expected.items() if key not in elsewhere}
    assert {key: figure(result, key) for key in own} == pytest.approx(own)
    for name in set(thresholds) - {"verdict"}:
        curve = kind.along(name, thresholds, most=30)
        row = 0 if thresholds[name] is None else np.count_nonzero(curve.thresholds >= thresholds[name])
        shown = {key: None if np.isnan(value := figure(curve, key)[row]) else value for key in expected}
        assert shown == pytest.approx(expected), name
    return result, expected


@pytest.mark.parametrize("at", [None, 0.3, 0.437])
def test_flag(log, sample, at):
    kind, threshold = FlagRule(sample, "small", Scale("score")), at and log.threshold(at)
    result, expected = agree(kind, {"flag": threshold}, lambda policy: oracle.flag_figures(log, policy))
    assert f"flags {percent(expected['flag_rate'])} of all cases" in result.summary
    if "times" in log.traits and at:
        daily = expected["flag_rate"] * sum(case.weight for case in log.cases) / DAYS
        [week] = cutline.monitor(log.workspace, TRACK, model="small", threshold=threshold).periods
        assert [result.traffic.flagged_per_day, week.flagged_per_day] == pytest.approx([daily] * 2)
        assert week.flag_rate.value == pytest.approx(expected["flag_rate"])


def test_accept(probabilities):
    log, sample = probabilities, probabilities.workspace.sample(TRACK)
    kind = AcceptRule(sample, "small", Scale("confidence"))
    agree(kind, {"accept": 0.777}, lambda policy: oracle.accept_figures(log, policy))


@pytest.mark.parametrize("ends", [(0.2, 0.813), (0.5, None), (0.9, 0.4)])
def test_band(log, sample, ends):
    kind = BandRule(log.workspace, sample, "small", assume=Assumptions(volume=3000, reviewer_cost=2))
    thresholds = {name: at and log.threshold(at) for name, at in zip(("allow", "block"), ends, strict=True)}
    result, expected = agree(kind, thresholds, lambda policy: oracle.band_figures(log, policy))
    assert result.cost_per_million == pytest.approx(2e6 * expected["review_rate"])
    assert result.reviews_per_day == pytest.approx(100 * expected["review_rate"], rel=0.02)


def test_gate(log, sample):
    kind = GateRule(log.workspace, sample, "small", assume=Assumptions(call_cost=0.01))
    thresholds = {"call": log.threshold(0.313)}
    result, expected = agree(kind, thresholds, lambda policy: oracle.gate_figures(log, policy, 0.01), ["paid_rate"])
    assert result.call_rate.value == pytest.approx(expected["paid_rate"])


@pytest.mark.parametrize("at_least", [1, 2])
def test_any(log, at_least):
    kind, thresholds = (
        any_rule(log.workspace, TRACK, (), ["small", "medium"], None, at_least),
        {"small": 0.613, "medium": 0.8},
    )
    thresholds = {name: log.threshold(at) for name, at in thresholds.items()}
    agree(kind, thresholds, lambda policy: oracle.any_figures(log, policy, ["small", "medium"]))


@pytest.mark.parametrize(("at_least", "overridden"), [(1, False), (2, False), (2, True)])
def test_guard(log, at_least, overridden):
    models, handles = list(PRICES), {"review": 0.3, "block": 0.8}
    kind = GuardRule(
        log.workspace, detectors_of(log.workspace, TRACK, (), models), None, by="language", at_least=at_least
    )
    fixed = (
        {"review:small/slice:de": log.threshold(0.05), "block:large/slice:en": log.threshold(0.97)}
        if overridden
        else {}
    )
    thresholds = kind.complete(handles) | fixed
    result, expected = kind.figures(thresholds), oracle.guard_figures(log, shipped(Choice(kind, thresholds)), models)
    assert {key: figure(result, key) for key in expected} == pytest.approx(expected)
    assert kind.overrides(thresholds) == fixed
    for handle, risk in handles.items():
        curve, row = kind.along_handle(handle, handles, fixed), kind.ladder.rung(risk)
        assert {key: figure(curve, key)[row] for key in expected} == pytest.approx(expected)
        assert curve.worst_miss_rate[row] == pytest.approx(next(iter(result.slice_miss_rates.values())).value)


@pytest.mark.parametrize("flag", [None, 0.913])
def test_review(log, sample, flag):
    kind = ReviewRule(log.workspace, sample, "small", "large", reviewer_threshold=log.threshold(0.45))
    thresholds = kind.complete({"review": log.threshold(0.313), "flag": flag and log.threshold(flag)})
    agree(kind, thresholds, lambda policy: oracle.review_figures(log, policy))


@pytest.mark.parametrize("models", [["small", "large"], list(PRICES)])
def test_cascade(probabilities, models):
    log, sample = probabilities, probabilities.workspace.sample(TRACK)
    kind, thresholds = CascadeRule(log.workspace, sample, models), {"first": 0.813, "second": 0.7}
    thresholds = dict(list(thresholds.items())[: len(models) - 1])
    result, expected = agree(kind, thresholds, lambda policy: oracle.cascade_figures(log, policy, models), ["lead"])
    assert result.against_last.difference == pytest.approx(expected["lead"])


def test_abstaining_cascade(probabilities):
    log, models = probabilities, list(PRICES)
    kind = AbstainingRule(log.workspace, log.workspace.sample(TRACK), models, None)
    thresholds = {"first": 0.913, "second": 0.8, "third": 0.777}
    agree(kind, thresholds, lambda policy: oracle.abstaining_figures(log, policy, models))


def test_per_slice(log):
    goal = Goal(max_miss=0.2, certify=False)
    result = cutline.tune_by(log.workspace, TRACK, goal, by="language", model="small", splits=0)
    policy = shipped(result)
    expected = oracle.flag_figures(log, policy)
    assert [result.rate.value, result.share.value] == pytest.approx([expected["miss_rate"], expected["flag_rate"]])
    assert {name for name, own in result.slices.items() if not own.fallback} >= {"en", "de"}
    for name, own in result.slices.items():
        within = oracle.flag_figures(replace(log, cases=[c for c in log.cases if c.language == name]), policy)
        assert [own.rate.value, own.share.value] == pytest.approx([within["miss_rate"], within["flag_rate"]])


def test_monitor_estimates_a_target_and_raises_no_alarm_for_weights(log):
    goal = Goal(max_miss=0.2, certify=False)
    policy = Policy((cutline.tune(log.workspace, TRACK, goal, model="small", splits=0).rule(),))
    found = cutline.monitor(log.workspace, policy=policy)
    assert found.periods[0].targets[0].observed.value == pytest.approx(oracle.flag_figures(log, policy)["miss_rate"])
    assert "labels_not_random" not in {warning.code for warning in found.warnings}


def test_diff(log, sample):
    kind = FlagRule(sample, "small", Scale("score"))
    policies = [Policy((Choice(kind, {"flag": log.threshold(at)}, splits=0).rule(),)) for at in (0.3, 0.6)]
    [effect], (before, after) = (
        cutline.diff(log.workspace, *policies).effects,
        (oracle.flag_figures(log, own) for own in policies),
    )
    found = [effect.share_before, effect.share_after, effect.rate_before, effect.rate_after]
    expected = [before["flag_rate"], after["flag_rate"], before["miss_rate"], after["miss_rate"]]
    assert [rate.value for rate in found] == pytest.approx(expected)


@pytest.mark.parametrize("traits", [("ties",), ("raw",)])
@pytest.mark.slow
def test_counts_beside_the_labelled_cases(tmp_path, traits):
    log = oracle.as_counts(messy_log(tmp_path, 1, ("unlabelled", "failures", "times", *traits)), tmp_path)
    sample = log.workspace.sample(TRACK)
    test_flag(log, sample, 0.437)
    test_band(log, sample, (0.2, 0.813))
    test_gate(log, sample)
    test_per_slice(log)
    test_diff(log, sample)
    test_monitor_estimates_a_target_and_raises_no_alarm_for_weights(log)
    if "raw" not in traits:
        test_accept(log)


def test_compare_calibration_and_overview(probabilities):
    log = probabilities
    shared = log.labelled("small", "large")
    accuracy = {model: mean(shared, lambda case, model=model: case.right(model)) for model in ("small", "large")}
    found = cutline.compare(log.workspace, TRACK, models=["small", "large"])
    assert {own.model: own.accuracy.value for own in found.models} == pytest.approx(accuracy)
    assert found.difference == pytest.approx(accuracy["small"] - accuracy["large"])
    assert accuracy["large"] > accuracy["small"] and "small is more accurate" not in found.summary
    if "weights" in log.traits:
        assert sum(case.right("small") for case in shared) > sum(case.right("large") for case in shared)
    assert found.offers[0].latency_p50_ms == oracle.quantile(shared, lambda case: case.ms["small"], 0.5)
    answered = log.labelled("small")
    [row] = cutline.overview(log.workspace).tracks
    own = next(own for own in row.models if own.model == "small")
    assert own.accuracy.value == pytest.approx(mean(answered, lambda case: case.right("small")))
    brier = mean(answered, lambda case: (case.scores["small"] - case.truth) ** 2)
    assert cutline.calibration(log.workspace, TRACK, model="small").brier == pytest.approx(brier)


def test_the_cascade_search_follows_the_weights(probabilities):
    log = probabilities
    found = cutline.search_cascades(
        log.workspace, TRACK, models=["small", "large"], within=0.02, splits=5, certify=False
    )
    assert found.winner.models[-1] == "large"


def test_a_rule_carried_to_an_unlabelled_version_has_no_miss_rate(workspace):
    rng = np.random.default_rng(0)
    gold = rng.random(400) < 0.5
    add_scores(workspace, gold, m=0.3 * gold + 0.7 * rng.random(400), usage={"version": ["v1"] * 400})
    cutline.tune(workspace, TRACK, Goal(max_miss=0.05), save=True)
    newer = {"id": [f"n{i}" for i in range(300)], "score": rng.random(300) / 2, "version": "v2"}
    pd.DataFrame(newer).to_csv(path := workspace.root.parent / "v2.csv", index=False)
    command(workspace, "import", path, "--track", "t", "--model", "m", "--question", "q")
    [rule] = cutline.carry_over(workspace, version="v2").rules
    assert rule.thresholds and rule.rate.value is None and rule.effect is None


def test_a_carried_detector_takes_its_new_models_name(tmp_path):
    workspace = messy_log(tmp_path, 0, ()).workspace
    cutline.any_of(workspace, TRACK, Goal(max_miss=0.2), models=["small", "medium"], splits=0, save=True)
    [rule] = cutline.carry_over(workspace, model="large", replacing="medium").rules
    assert set(rule.thresholds) == {"small", "large"}
