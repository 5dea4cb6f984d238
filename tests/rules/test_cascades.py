"""Cascades of many stages, those that abstain, and a margin on later cases."""

import numpy as np
import pytest
from scipy.special import expit

import cutline as api
from cutline import Selection
from cutline.policy import Policy
from cutline.schema.prices import Price
from cutline.stats.margin import evidence_against
from cutline.stats.routes import Contender, cheapest, follow, savings_path
from tests.support import add_scores, cutline

TRACK, SKILLS = Selection("t"), {"small": 1.1, "medium": 1.5, "large": 2.0}


def answers(rng, n, **skills):
    gold, ease = rng.random(n) < 0.5, rng.gamma(4, 0.25, n)
    return gold, {name: expit(skill * rng.normal(skill * ease * (2 * gold - 1))) for name, skill in skills.items()}


def priced(workspace):
    for place, model in enumerate(workspace.catalog().models):
        workspace.settings.set_price(model, Price(per_call=1 + 24 * (model == "large") + place / 10))
    return workspace


def specialists(rng, n):
    """Each of four cheap models is sure of its own quarter of the cases, and guesses at the rest."""
    gold, topic = rng.random(n) < 0.5, rng.integers(4, size=n)
    sure = np.where(gold, rng.uniform(0.9, 1, n), rng.uniform(0, 0.1, n))
    scores = {f"m{own}": np.where(topic == own, sure, rng.uniform(0.3, 0.7, n)) for own in range(4)}
    return gold, scores | {"large": sure}


def test_every_route_that_is_searched_has_the_figures_of_a_plain_walk():
    gold, scores = specialists(rng := np.random.default_rng(0), 600)
    costs = [rng.uniform(0.5, 1.5, 600) * (25 if name == "large" else 1) for name in scores]
    contenders = [
        Contender(np.maximum(p, 1 - p), (p >= 0.5) == gold, cost)
        for p, cost in zip(scores.values(), costs, strict=True)
    ]
    rows = rng.random(600) < 0.8
    routes = [*savings_path(contenders, rows)[1], *cheapest(contenders, rows, within=0.01)[1]]
    assert {len(route.models) for route in routes} >= {3, 4, 5}
    for route in routes:
        assert [route.accuracy, route.cost] == pytest.approx([own.mean() for own in follow(route, contenders, rows)])


def test_the_search_finds_and_ships_a_route_of_more_than_three_models(workspace):
    gold, scores = specialists(np.random.default_rng(1), 4000)
    found = api.search_cascades(priced(add_scores(workspace, gold, **scores)), TRACK, within=0.02, save=True)
    assert found.certified and len(found.winner.models) > 3 and found.held_out.saving > 0.85
    policy, right = Policy.loads(api.export(workspace).dumps()), []
    for case in range(300):
        decisions = (policy.decide(scores[model][case], model=model) for model in found.winner.models)
        right.append((next(own for own in decisions if own.action == "accept").answer == "true") == gold[case])
    assert np.mean(right) > 0.96 and api.statuses(workspace)[0].sound
    given = cutline(workspace, "cascade", *scores, "--threshold", 0.9, *["--second-threshold", 0.8] * 3)
    assert given["thresholds"] == {"first": 0.9, "second": 0.8, "third": 0.8, "fourth": 0.8}
    assert (
        "3 stages"
        in cutline(workspace, "cascade", *scores, "--threshold", 0.9, *["--second-threshold", 0.8] * 2, status=2)[
            "error"
        ]
    )


def test_only_its_own_thresholds_carry_the_certificate_of_a_cascade_that_abstains(workspace):
    gold, scores = answers(np.random.default_rng(2), 4000, **SKILLS)
    command = ("cascade", "small", "large", "--max-error", 0.03, "--abstain", "--splits", 2)
    found = cutline(priced(add_scores(workspace, gold, **scores)), *command, "--save")
    assert found["certified"] and found["accepted_error"] < 0.03 and 0 < found["person_share"] < 0.5
    assert found["certificate"]["used"] < 3100 and "all accepted answers" in found["certificate"]["covers"]
    policy, (first, last) = api.export(workspace), found["thresholds"].values()
    assert [policy.decide(p, model="large").action for p in (last, 0.5)] == ["accept", "hold"]
    assert cutline(workspace, *command, "--threshold", first, "--second-threshold", last)["certified"]
    assert not cutline(workspace, *command, "--threshold", first + 0.001, "--second-threshold", last)["certified"]


def test_cases_that_the_last_model_was_never_asked_cannot_flatter_the_certificate(workspace):
    gold, scores = answers(np.random.default_rng(3), 4000, small=1.1, large=2.0)
    add_scores(add_scores(workspace, gold, small=scores["small"]), gold[:1000], large=scores["large"][:1000])
    assert not api.cascade(workspace, TRACK, models=["small", "large"], max_error=0.03, abstain=True).feasible


@pytest.mark.parametrize(
    ("later", "verdict"), [({}, "no_evidence"), ({"small": -2.0}, "broken"), ({"large": None}, "too_few")]
)
def test_check_tests_a_margin_on_later_cases(workspace, later, verdict):
    rng, skills = np.random.default_rng(4), {"small": 1.5, "large": 2.0}
    gold, scores = answers(rng, 4000, **skills)
    assert api.search_cascades(priced(add_scores(workspace, gold, **scores)), TRACK, within=0.02, save=True).certified
    gold, scores = answers(rng, 1000, **skills)
    scores = {name: 1 - p if later.get(name) else p for name, p in scores.items() if later.get(name, 0) is not None}
    checked = api.check(add_scores(workspace, gold, first=4000, **scores), api.export(workspace))
    assert checked.rules[0].verdict == verdict and (api.statuses(workspace)[0].status == "broken") == (
        verdict == "broken"
    )
    assert ("with large too" in checked.rules[0].summary) == (verdict == "too_few")


def test_a_loss_exactly_on_the_margin_is_seldom_called_broken_however_often_it_is_checked():
    rng = np.random.default_rng(5)
    histories = rng.choice([1.0, -1.0, 0.0], (200, 3000), p=[0.04, 0.03, 0.93])
    alarms = [any(evidence_against(losses[:n], 0.01) >= 20 for n in range(100, 3001, 300)) for losses in histories]
    assert np.mean(alarms) <= 0.05
