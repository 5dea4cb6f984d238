"""The Combined rules page, the Overview's live table, and pooling on the Cascade page."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from cutline.importers.importing import import_frame
from cutline.policy import Policy
from cutline.schema.results import percent
from tests.browser import driver
from tests.rules.test_combined import languages

CASES = languages(n=1500)
OTHER = CASES.assign(score=np.random.default_rng(1).beta(1 + 4 * CASES.gold, 3))


@pytest.fixture
def url(workspace, serve):
    for model, table in (("m", CASES), ("n", OTHER)):
        import_frame(workspace, pd.concat([table.assign(track=track) for track in "tu"]), model=model)
    return serve(workspace.root)


def test_a_weak_slice_leads_to_a_rule_for_each_slice(page, url, workspace):
    driver.open_page(page, f"{url}/audit?track=t&model=m&figure=miss_rate")
    page.get_by_role("link", name="Tune a threshold for each language").click()
    driver.card(page, "slice:de").wait_for()
    driver.settle(page)
    expect(page.get_by_text("Slicing helps")).to_be_visible(timeout=60_000)
    with driver.drag(page, 0.4, "slice:de"):
        at, german = driver.threshold(page, "slice:de"), CASES[CASES.gold & (CASES.language == "de")]
        assert driver.readout(page, "Miss rate", "slice:de") == percent((german.score < at).mean())
    driver.save(page)
    [rule] = workspace.settings.rules()
    assert (rule.kind, rule.thresholds["slice:de"]) == ("sliced_flag", at)


def test_both_handles_of_a_band_and_each_detector_answer_before_release(page, url, workspace):
    driver.open_page(page, f"{url}/combined?combine=band&track=t&model=m")
    for handle, place in (("allow", 0.2), ("block", 0.8)):
        with driver.drag(page, place, handle):
            allow, block = (driver.threshold(page, name) for name in ("allow", "block"))
            between = CASES.score.between(allow, block, inclusive="left")
            assert driver.readout(page, "Sent to review") == percent(between.mean())
    driver.save(page)
    driver.open_page(page, f"{url}/combined?combine=any&track=t")
    with driver.drag(page, 0.7, "n"):
        m, n = (driver.threshold(page, name) for name in "mn")
        assert driver.readout(page, "Miss rate") == percent(((CASES.score < m) & (OTHER.score < n))[CASES.gold].mean())
    driver.save(page)
    saved = {rule.kind: rule.thresholds for rule in workspace.settings.rules()}
    assert saved == {"band": {"allow": allow, "block": block}, "any": {"m": m, "n": n}}


def test_all_tracks_are_previewed_then_saved_and_the_totals_follow_a_drag(page, url, workspace):
    driver.open_page(page, url)
    page.get_by_text("Tune every track to one goal").click()
    page.get_by_role("button", name="Preview").click()
    save = page.get_by_role("button", name="Save 2 rules")
    save.wait_for()
    assert not workspace.settings.rules()
    save.click()
    expect(page.get_by_test_id("answer")).to_contain_text("2 certified", timeout=60_000)
    driver.settle(page)
    scores = {"m": CASES.score, "n": OTHER.score}
    first, second = (scores[rule.models[0].name][CASES.gold] for rule in workspace.settings.rules())
    with driver.drag(page, 0.8):
        misses = (first < driver.threshold(page)).sum() + (
            second < workspace.settings.rules()[1].thresholds["flag"]
        ).sum()
        expect(page.locator(".cl-totals")).to_contain_text(f"{misses:,}")
        assert driver.readout(page, "Status") == "Not saved"


def test_pooling_keeps_the_models_and_each_track_starts_at_the_pooled_threshold(page, url, workspace):
    import_frame(workspace, CASES, track="v", model="n")
    for track in "vu":
        import_frame(workspace, CASES.assign(score=0.01 + 0.98 * CASES.gold), track=track, model="reviewer")
    driver.open_page(page, f"{url}/cascade?track=t")
    shown = page.url.partition("first=")[2][:8]
    for track in "uv":
        driver.choose(page, "Tracks", track)
    assert shown in page.url and "reviewer" not in page.url
    expect(page.get_by_text("in common on v: accuracy leaves that out")).to_be_visible()
    driver.type_threshold(page, 0.8)
    page.get_by_text("One threshold per track").click()
    driver.settle(page)
    assert [driver.threshold(page, f"first:{track}") for track in "tu"] == [0.8, 0.8]
    page.get_by_text("The cheapest within reach").click()
    expect(page.get_by_text("It does not use the per-track ones")).to_be_visible()


def test_a_guards_grid_follows_its_handles_and_reopens_with_an_override(page, url, workspace):
    driver.open_page(page, f"{url}/combined?track=t&by=language&band_goal=costs")
    grid = page.locator(".cl-grid")
    before = grid.inner_text()
    expect(page.get_by_text("It is tuned to the least cost")).to_be_visible()
    with driver.drag(page, 0.8, "block"):
        assert grid.inner_text() != before
        expect(page.get_by_text("It is tuned to the least cost")).to_be_hidden()
        held = driver.readout(page, "Sent to review")
    page.get_by_text("Set one threshold by hand").click()
    page.get_by_label("Value", exact=True).fill("0.999")
    page.keyboard.press("Enter")
    driver.settle(page)
    assert driver.readout(page, "Sent to review") == held
    page.get_by_role("button", name="Set", exact=True).click()
    expect(grid).to_contain_text("0.999 (set)")
    driver.settle(page)
    driver.save(page)
    [rule] = workspace.settings.rules()
    policy, scores = Policy((rule,)), zip(CASES.score, OTHER.score, CASES.language, strict=True)
    actions = pd.Series([policy.decide({"m": m, "n": n}, slice=language).action for m, n, language in scores])
    driver.open_page(page, f"{url}/combined")
    assert rule.thresholds["review:m/slice:de"] == 0.999
    assert driver.readout(page, "Sent to review") == percent((actions == "review").mean())
