"""The five panels of the Thresholds page, and the threshold that follows the user from page to page."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from cutline.schema.prices import Price
from cutline.schema.results import percent
from tests.browser import driver
from tests.browser.test_thresholds import go_to
from tests.support import add_scores

RNG = np.random.default_rng(0)
GOLD = RNG.random(900) < 0.3
SMALL, LARGE = (1 / (1 + np.exp(-RNG.normal(gap * (GOLD - 0.5)))) for gap in (2, 4))
PANELS = ("Precision and recall", "Miss rate over half-splits", "Reliability", "Review cost", "Cascade")


@pytest.fixture
def url(workspace, serve):
    add_scores(workspace, GOLD, small=SMALL, large=LARGE)
    workspace.settings.set_price("small", Price(per_call=0.001))
    return serve(workspace.root)


def test_all_five_answer_during_one_drag_on_the_first_screen(page, url, workspace):
    page.set_viewport_size({"width": 1440, "height": 900})
    driver.open_page(page, f"{url}/thresholds?reviewer=large&last=large")
    assert "needs prices" in driver.caption(page, "Review cost")
    workspace.settings.set_price("large", Price(per_call=0.01))
    expect(page.locator('[data-chart="Cascade"]')).to_contain_text("It saves", timeout=60_000)
    driver.settle(page)
    assert len(page.get_by_test_id("stMain").inner_text().split()) <= 450
    assert all(box["y"] + box["height"] <= 900 for box in (n.bounding_box() for n in page.locator(".cl-chart").all()))
    before = [driver.caption(page, panel) for panel in PANELS]
    with driver.drag(page, 0.35, "small"):
        said, at = {panel: driver.caption(page, panel) for panel in PANELS}, driver.threshold(page, "small")
        shown = float(driver.card(page, "small").locator(".cl-field").input_value())
    flagged, kept = at <= SMALL, (at >= SMALL) | (1 - at <= SMALL)
    assert all(now != then for now, then in zip(said.values(), before, strict=True))
    assert ((shown <= SMALL) == flagged).all() and len(str(shown)) < 8
    assert f"catches {percent(flagged[GOLD].mean())}" in said["Precision and recall"]
    missed, saved = (~flagged | (LARGE < 0.5))[GOLD].mean(), 0.9 - flagged.mean()
    assert f"miss {percent(missed)}. It saves {percent(saved)}" in said["Review cost"]
    right = ((np.where(kept, SMALL, LARGE) >= 0.5) == GOLD).mean()
    assert f"is {percent(right)}. It saves {percent(kept.mean() - 0.1)}" in said["Cascade"]

    page.get_by_role("button", name="Open Cascade").click()
    driver.card(page, "first").wait_for()
    driver.settle(page)
    assert driver.readout(page, "Accuracy") == percent(right)
    go_to(page, "Review cost")
    assert driver.threshold(page) == at
    driver.type_threshold(page, 0.2)
    go_to(page, "Thresholds")
    thumb = driver.card(page, "small").get_by_role("slider")
    assert driver.threshold(page, "small") == 0.2
    thumb.press("ArrowRight")
    assert driver.threshold(page, "small") == SMALL[SMALL > 0.2].min()


@pytest.mark.parametrize("track", ["passage-relevance", "tool-guard", "tool-choice"])
def test_on_the_demo_all_five_follow_every_model_and_fit_the_screen(page, serve, tmp_path_factory, track):
    page.set_viewport_size({"width": 1440, "height": 900})
    driver.open_page(page, f"{serve(tmp_path_factory.getbasetemp() / 'empty')}/thresholds?track={track}")
    captions, best = page.locator(".cl-caption"), "minilm" if track == "tool-choice" else "flan-t5"
    expect(captions.last).to_contain_text("It ", timeout=60_000)
    assert captions.first.text_content().startswith(best)
    for model in ("flan-t5", "minilm", "ms-marco"):
        with driver.drag(page, 0.5, model) as move:
            before = captions.all_text_contents()
            move(0.8)
            after = captions.all_text_contents()
            assert page.locator(f".cl-marker[data-follows='{model}'][data-kind=range]:not([hidden])").count() == 1
        assert len(after) == 5 and all(then != now for then, now in zip(before, after, strict=True)), after
        assert all(model in said and not re.search(r"extra \d{3}", said) for said in after[3:])
    page.evaluate("document.querySelector('[data-testid=stMain]').scrollTo(0, 0)")
    assert all(box["y"] + box["height"] <= 900 for box in (node.bounding_box() for node in captions.all()))


def test_dragged_thresholds_go_to_compare_and_outlive_a_calibrator(page, url):
    driver.open_page(page, f"{url}/thresholds")
    for model, at in (("small", 0.3), ("large", 0.6)):
        driver.type_threshold(page, at, model)
    page.get_by_role("button", name="Open Precision and recall").click()
    for scores, at in ((SMALL, 0.3), (LARGE, 0.6)):
        figures = f"{percent((scores >= at)[GOLD].mean())} at {percent(GOLD[scores >= at].mean())} precision"
        expect(page.get_by_test_id("answer")).to_contain_text(figures, timeout=60_000)
    go_to(page, "Calibration")
    flagged = page.locator(".cl-headline").all_text_contents()
    driver.choose(page, "Recalibrate", "Platt")
    expect(page.locator(".cl-slider").first).to_contain_text("platt", timeout=60_000)
    assert page.locator(".cl-headline").all_text_contents() == flagged
