"""The five panels of the Thresholds page, and the threshold that follows the user from page to page."""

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
PANELS = ("Precision and recall", "On unseen cases", "Reliability", "Review cost", "Cascade")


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
