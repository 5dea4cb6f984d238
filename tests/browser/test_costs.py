import numpy as np
import pytest
from playwright.sync_api import expect

from cutline.schema.prices import Price
from cutline.schema.results import percent
from cutline.schema.wording import money
from cutline.store.workspace import Workspace
from tests.browser import driver
from tests.support import add_scores, cutline

ODD = "<b>{small}</b> $"


@pytest.fixture(scope="module")
def costs(tmp_path_factory):
    workspace, rng = Workspace(tmp_path_factory.mktemp("costs")), np.random.default_rng(0)
    for track in ("guard", "rag"):
        gold = rng.random(600) < 0.4
        gaps = {ODD: 2.2, "medium": 2, "large": 4}
        scores = {name: (1 / (1 + np.exp(-rng.normal(gap * (gold - 0.5), 1)))).round(3) for name, gap in gaps.items()}
        add_scores(workspace, gold, track=track, usage={"latency_ms": rng.uniform(20, 90, 600)}, **scores)
    return workspace


@pytest.fixture
def url(costs, serve):
    for rule in costs.settings.rules():
        costs.settings.remove(rule)
    for model, price in ((ODD, 0.0001), ("medium", 0.0003), ("large", 0.001)):
        costs.settings.set_price(model, Price(per_call=price))
    return serve(costs.root)


def press(page, name):
    page.get_by_role("button", name=name).first.click()
    driver.settle(page)


def test_review_cost_moves_before_release_and_is_saved(page, url, costs):
    driver.open_page(page, f"{url}/review-cost")
    assert driver.headline(page).startswith(f"{ODD} sends")
    assert driver.card(page).locator(".cl-headline").bounding_box()["y"] < 700
    press(page, "Save rule")
    assert costs.settings.rules()[0].certificate
    before = driver.readout(page, "Per million")
    with driver.drag(page, 0.6):
        held, at = [driver.readout(page, name) for name in ("Per million", "Sent to review")], driver.threshold(page)
    result = cutline(costs, "review", "--track", "guard", "--screen", ODD, "--reviewer", "large", "--threshold", at)
    assert held == [money(result["cost_per_million"]), percent(result["review_rate"])] and held[0] != before
    assert "was certified, and this one is not" in driver.save(page)
    (rule,) = costs.settings.rules()
    assert (rule.thresholds, rule.certificate) == ({"review": at}, None)
    driver.open_page(page, f"{url}/review-cost?flagging=1")
    assert driver.threshold(page) == at
    with driver.drag(page, 0.8, "flag"):
        assert driver.readout(page, "Flagged at once") != "0.0%"


def test_the_gate_asks_for_its_prices(page, url, costs):
    costs.settings.set_price("medium", Price())
    driver.open_page(page, f"{url}/review-cost?use=gate&track=rag&screen=medium")
    assert driver.readout(page, "Net saving", part="detail") == "needs prices"
    form = page.get_by_test_id("stForm").filter(has_text="What does medium cost?")
    form.get_by_role("textbox", name="Dollars a call").fill("0.00002")
    form.get_by_role("textbox", name="Dollars per gated call").fill("0.005")
    form.get_by_role("button", name="Save").click()
    form.wait_for(state="detached")
    driver.settle(page)
    assert costs.settings.price("medium") == Price(per_call=0.00002)
    before = driver.readout(page, "Net saving")
    with driver.drag(page, 0.55):
        held, at = driver.readout(page, "Net saving"), driver.threshold(page)
    result = cutline(costs, "gate", "--track", "rag", "--model", "medium", "--threshold", at)
    assert before != held == percent(result["saving"])
    press(page, "Prices and traffic")
    page.get_by_role("textbox", name="Requests a month").fill("2,000,000")
    press(page, "Save prices and traffic")
    monthly = page.locator('[data-readout="Per month"] .cl-value')
    expect(monthly).to_have_text(money(2 * result["cost_per_million"]), timeout=40_000)
    assert costs.settings.price("medium") == Price(per_call=0.00002)  # untouched fields keep their values


def test_cascade_moves_before_release_and_takes_the_searchs_winner(page, url, costs):
    driver.open_page(page, f"{url}/cascade?track=guard&track=rag&per_track=1&search=1")
    before = driver.readout(page, "Kept local")
    with driver.drag(page, 0.7, "first:rag"):
        held = [driver.readout(page, name) for name in ("Kept local", "Per million", "Accuracy")]
    own = [f"--track-threshold={track}={driver.threshold(page, f'first:{track}')}" for track in ("guard", "rag")]
    result = cutline(costs, "cascade", ODD, "large", "--track", "guard", "--track", "rag", *own)
    assert held == [percent(result["local_share"]), money(result["cost_per_million"]), percent(result["accuracy"])]
    assert held[0] != before
    page.get_by_text("Certify the margin").click()
    driver.settle(page)
    press(page, "Put the winner on the sliders")
    press(page, "Save rule")
    winner = cutline(costs, "cascade", "--track", "guard", "--track", "rag", "--within", 0.01, "--no-certify")["winner"]
    (rule,) = costs.settings.rules()
    assert [model.name for model in rule.models] == winner["models"]
    assert (list(rule.thresholds.values()), rule.options["searched"]) == (winner["thresholds"], 3)
    driver.open_page(page, f"{url}/cascade")
    assert driver.threshold(page, "first") == winner["thresholds"][0]


def test_a_cascade_that_abstains_is_certified_only_where_it_stands(page, url, costs):
    driver.open_page(page, f"{url}/cascade?track=guard&first=medium&last=large&abstain=1&max_error=8")
    expected = cutline(costs, "cascade", "medium", "large", "--track", "guard", "--max-error", 0.08, "--abstain")
    claim = page.locator(".cl-note:visible", has_text="Certified to keep")
    assert driver.readout(page, "Error rate") == percent(expected["accepted_error"]) and claim.count() == 1
    with driver.drag(page, 0.2, "first"):
        assert claim.count() == 0 and driver.readout(page, "Error rate") != percent(expected["accepted_error"])
    assert claim.count() == 0
    driver.save(page)
    [rule] = costs.settings.rules()
    assert rule.options["abstain"] and not rule.certified


def test_compare_at_a_goal_names_the_cheapest_that_meets_it(page, url, costs):
    driver.open_page(page, f"{url}/compare?track=guard&cut=goal&goal=floors&min_precision=70&min_recall=70&certify=0")
    floors = ("--min-precision", 0.7, "--min-recall", 0.7, "--no-certify")
    expect(page.get_by_test_id("answer")).to_have_text(
        cutline(costs, "recommend", "--track", "guard", *floors)["summary"]
    )
    expect(page.get_by_test_id("answer")).to_contain_text(f"meets the goal is {ODD}")
