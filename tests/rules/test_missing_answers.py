"""Budgets where the reviewer or the last model has not answered every case."""

import numpy as np
import pytest
from scipy.stats import binom

from cutline.policy import Policy
from cutline.rules.run.cascade_search import search_cascades
from cutline.rules.run.pipelines import cascade, review
from cutline.schema.prices import Price
from cutline.schema.selection import Selection
from tests.support import add_scores

TRACK = Selection("t")


def codes(result):
    return {warning.code for warning in result.warnings}


def reviewed(workspace, **options):
    return review(workspace, TRACK, **{"screen": "s", "reviewer": "r", "splits": 2} | options)


@pytest.mark.parametrize("confidence", [None, 0.95])
@pytest.mark.parametrize("missing", ["low", "high", "anywhere"])
@pytest.mark.parametrize("digits", [2, 6])
def test_a_review_budget_takes_the_highest_threshold_safe_in_the_worst_case(workspace, confidence, missing, digits):
    rng = np.random.default_rng(1)
    gold, score, flags = rng.random(1000) < 0.6, rng.random(1000).round(digits), rng.random(1000) < 0.9
    gold &= score > 0.03
    unjudged = {"low": score < 0.4, "high": score > 0.5, "anywhere": rng.random(1000) < 0.3}[missing]
    add_scores(workspace, gold, s=score, r=np.where(unjudged, np.nan, flags))

    def safe(at):
        dropped, kept = (
            np.sum(gold & (flags | unjudged) & (score < at)),
            np.sum(gold & flags & ~unjudged & (score >= at)),
        )
        return binom.cdf(dropped, dropped + kept, 0.1) <= 0.05 if confidence else dropped / (dropped + kept) <= 0.1

    result = reviewed(workspace, max_dropped=0.1, certify=bool(confidence), searched=1)
    assert result.threshold == max(filter(safe, score))
    assert (result.certified, result.target) == (bool(confidence), {"max_dropped": 0.1})


@pytest.mark.parametrize("cases", [None, {"group": [f"g{i // 2}" for i in range(1000)]}])
def test_a_production_log_does_not_certify_its_own_threshold(workspace, cases):
    score = np.arange(1000) / 1000
    add_scores(workspace, score >= 0, s=score, r=np.where(score >= 0.4, 1, np.nan), cases=cases)
    result = reviewed(workspace, threshold=0.4, max_dropped=0.05)
    assert (result.certified, result.target, result.dropped.value) == (False, None, None)
    assert "Up to 40.0%" in next(warning.message for warning in result.warnings if warning.code == "unjudged_drops")
    result = reviewed(workspace, max_dropped=0.05)
    assert result.certified and 0.01 < result.threshold < 0.04


def test_a_cascade_answers_for_the_cases_that_the_last_model_failed_on(workspace):
    gold = np.arange(1000) >= 300
    add_scores(workspace, gold, s=np.full(1000, 0.95), big=np.where(gold, 0.9, np.nan))
    assert not cascade(workspace, TRACK, models=["s", "big"], max_error=0.05, confidence=0.95).feasible
    result = cascade(workspace, TRACK, models=["s", "big"], threshold=0.9, max_error=0.05, confidence=0.95)
    assert (result.certified, result.target) == (False, None)
    assert result.local_error.value == 0.3
    assert cascade(workspace, TRACK, models=["s", "big"], max_error=0.4, confidence=0.95).certificate.used == 1000


def test_a_track_that_the_last_model_never_answered_is_not_certified_unseen(workspace):
    gold = np.ones(300, dtype=bool)
    add_scores(workspace, gold, s=np.full(300, 0.95), big=np.full(300, 0.9))
    add_scores(workspace, ~gold, track="u", s=np.full(300, 0.95), big=np.full(300, np.nan))
    both, options = Selection(("t", "u")), {"models": ["s", "big"], "per_track": True, "max_error": 0.1}
    assert not cascade(workspace, both, threshold=0.9, **options).certified
    result = cascade(workspace, both, **options)
    assert result.thresholds == {"first": None, "first:t": 0.95, "first:u": None}
    assert set(result.system.along("first:u", result.thresholds).accuracy.value) == {1}


def test_a_search_answers_for_them_too(workspace):
    gold = np.arange(1000) >= 150
    add_scores(workspace, gold, s=np.where(np.arange(1000) < 900, 0.95, 0.4), big=np.where(gold, 0.9, np.nan))
    for model, price in (("s", 0.001), ("big", 1)):
        workspace.settings.set_price(model, Price(per_call=price))
    assert search_cascades(workspace, TRACK, within=0, splits=2, certify=False).winner.models == ("s", "big")
    assert search_cascades(workspace, TRACK, within=0, splits=2, certify=False, max_error=0.05).winner.models == (
        "big",
    )


def test_a_cascade_with_a_positive_class_is_judged_on_that_class_as_its_policy_decides(raw):
    result = cascade(raw.workspace, Selection("tools", positive="a"), models=["small", "large"], threshold=0.6)
    policy, right = Policy.loads(Policy((result.rule(),)).dumps()), []
    for case in raw.cases:
        first, last = (policy.decide(raw.responses[model][case["id"]], model=model) for model in ("small", "large"))
        if case["track"] == "tools" and raw.responses["small"][case["id"]] and not last.cautious:
            right.append(((first if first.action == "accept" else last).answer == "a") == (case["gold"]["q"] == "a"))
    whole = cascade(raw.workspace, Selection("tools"), models=["small", "large"], threshold=0.6)
    assert result.accuracy.count == sum(right) > whole.accuracy.count
    assert policy.rules[0].options["one_against_rest"] and "one_against_rest" not in whole.rule().options


def test_a_log_that_reviewed_nearly_all_still_counts_what_it_spared(workspace):
    score = np.arange(1000) / 1000
    add_scores(workspace, score >= 0.5, s=score, r=np.where(score >= 0.05, score, np.nan))
    assert reviewed(workspace, threshold=0.05).review_rate.value == 0.95
