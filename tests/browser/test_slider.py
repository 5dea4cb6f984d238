import json
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from cutline.schema.results import percent
from cutline.schema.wording import money
from cutline.ui import text
from tests.browser import slider_app
from tests.browser.driver import (
    PATIENCE_S,
    card,
    choose,
    confusion,
    drag,
    headline,
    open_page,
    readout,
    settle,
    threshold,
    type_threshold,
)
from tests.browser.slider_app import GOLD, HOSTILE, ODD_NAME, SAVED, SCORES


@pytest.fixture(scope="module")
def url(serve, tmp_path_factory):
    return serve(tmp_path_factory.mktemp("workspace"), slider_app.__file__)


def flags(name, value):
    return np.zeros(len(GOLD), bool) if value is None else SCORES[name] >= value


def assert_exact(page, name="fine"):
    flagged = flags(name, threshold(page, name))
    cells = {"tp": flagged & GOLD, "fp": flagged & ~GOLD, "fn": ~flagged & GOLD, "tn": ~flagged & ~GOLD}
    assert confusion(page, name) == {cell: cases.sum() for cell, cases in cells.items()}
    assert readout(page, "Miss rate", name) == percent(cells["fn"].sum() / GOLD.sum())
    assert readout(page, "Flagged", name, part="detail") == f"{flagged.sum():,} of 6,000"


def committed(page):
    return page.get_by_test_id("stText").inner_text().removeprefix("committed ")


def test_figures_move_before_release_and_commit_in_full(page, url):
    open_page(page, url)
    assert headline(page, ODD_NAME).startswith(f"{ODD_NAME} misses")
    expect(page.locator(".legendtext").last).to_have_text(ODD_NAME)
    for name in reversed(SCORES):
        with drag(page, 0.1, name) as move:
            seen = set()
            for place in (0.2, 1, 0.7):
                move(place)
                assert_exact(page, name)
                seen.add(headline(page, name))
            assert len(seen) == 3
            assert committed(page) == "0.5 False"
    value = threshold(page)
    assert value in SCORES["fine"]
    assert committed(page) == f"{value!r} True"

    received = []
    page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: received.append(len(frame))))
    open_page(page, page.url)
    assert threshold(page) == value
    assert_exact(page, ODD_NAME)
    first_load = sum(received)
    with drag(page, 0.3):
        received.clear()
    assert sum(received) < first_load / 10, "a release that changes no table must not send the tables again"


def test_typed_values_marks_and_keys(page, url):
    open_page(page, f"{url}/?n=1")
    for value in (0.4321, 7, -1e-9, None):
        type_threshold(page, value)
        assert threshold(page) == value
        assert_exact(page)
    assert readout(page, "Precision", part="detail") == "nothing flagged"
    expect(page.locator(".cl-note")).to_be_visible()
    expect(page.locator(".cl-badge")).to_have_text("not certified")
    type_threshold(page, "0,5")
    expect(page.locator(".cl-problem")).to_contain_text("not a number")
    assert committed(page) == "None True"

    page.get_by_role("button", name="saved").click()
    settle(page)
    assert committed(page) == "0.30000000000000004 True"
    assert_exact(page)
    thumb = page.get_by_role("slider")
    thumb.click()
    assert threshold(page) == SAVED

    lowest = SCORES["fine"].min()
    for key, stop in (("Home", 0), ("ArrowLeft", 0), ("ArrowRight", 1), ("ArrowUp", 2), ("ArrowDown", 1), ("Home", 0)):
        thumb.press(key)
        assert thumb.get_attribute("aria-valuenow") == str(stop)
    settle(page)
    assert committed(page) == f"{lowest} True"
    assert "certified. fine misses 0.0%" in thumb.get_attribute("aria-valuetext")
    expect(page.locator(".cl-badge")).to_have_text("certified")
    expect(page.locator(".cl-note")).to_be_hidden()
    assert page.locator(".cl-certified").count() == 2
    page.locator('[data-readout="Miss rate"] .cl-term').focus()
    expect(page.get_by_role("tooltip")).to_have_text("The share of positives that are not flagged.")


def test_a_position_stays_with_its_key(page, url):
    open_page(page, f"{url}/?n=1")
    for place in (0.2, 0.3):
        with drag(page, place):
            pass
    value = threshold(page)
    page.get_by_text("Push down").click()
    settle(page)
    assert threshold(page) == value
    choose(page, "Scale", "calibrated")
    assert (threshold(page), committed(page)) == (0.5, "0.5 False")
    for _ in range(2):
        page.get_by_role("button", name="Preset").click()
        settle(page)
        assert threshold(page) == 0.75
        with drag(page, 0.4):
            pass
    link = page.url
    for name in ("joint", "models"):
        page.get_by_role("link", name=name).click()
        settle(page)
    assert (threshold(page), committed(page)) == (value, f"{value!r} True")
    open_page(page, link)
    assert committed(page) == "0.5 False"


def test_markers_sit_on_log_and_reversed_axes_after_resize_and_theme_change(page, url):
    open_page(page, f"{url}/?n=1")
    chart = page.locator('[data-chart="Log and reversed"]')

    def assert_placed():
        flagged = flags("fine", threshold(page))
        area, dot = chart.locator(".nsewdrag").bounding_box(), chart.locator(".cl-point").bounding_box()
        x = area["x"] + area["width"] * (np.log10(flagged[~GOLD].mean()) + 3) / 3
        y = area["y"] + area["height"] * (~flagged[GOLD]).mean()
        assert (dot["x"] + dot["width"] / 2, dot["y"] + dot["height"] / 2) == pytest.approx((x, y), abs=1.5)

    with drag(page, 0.7):
        assert_placed()
    page.set_viewport_size({"width": 1000, "height": 768})
    page.emulate_media(color_scheme="dark")
    settle(page)
    assert_placed()
    expect(chart.locator(".xtitle")).to_have_css("fill", "rgb(230, 234, 240)")
    type_threshold(page, None)
    expect(chart.locator(".cl-point")).to_be_hidden()


def test_a_joint_board_never_shows_a_stale_table(page, url):
    def both():
        fine, tied = (flags(name, threshold(page, name)) for name in ("fine", "tied"))
        return f"Both flag {(fine & tied).sum():,} cases."

    open_page(page, f"{url}/joint?delay=3")
    with drag(page, 0.3, "tied"):
        assert headline(page) == both()
    card(page, "fine").locator(".cl-rail").click(position={"x": 300, "y": 12})
    with drag(page, 0.6, "tied") as move:
        assert headline(page) in ("Both flag … cases.", both())
        expect(page.locator(".cl-headline")).to_have_text(both(), timeout=PATIENCE_S * 1000)
        move(0.7)
        held = threshold(page, "tied")
        assert headline(page) == both()
    assert (threshold(page, "tied"), headline(page)) == (held, both())


def test_users_text_stays_literal_and_tables_download_safely(page, url):
    page.emulate_media(color_scheme="dark")
    open_page(page, f"{url}/basics")
    assert page.get_by_test_id("answer").inner_text() == HOSTILE[0]
    for place in ("stAlert", "stRadioGroup"):
        shown = page.get_by_test_id(place).get_by_test_id("stMarkdownContainer")
        assert [line.strip() for line in shown.all_text_contents()] == HOSTILE
        assert shown.locator("a, img").count() == 0
    expect(page.locator(".xtitle")).to_have_css("fill", "rgb(230, 234, 240)")
    choose(page, "Models", "tied")
    choose(page, "View", "two")
    expect(page.get_by_test_id("stMultiSelect")).to_contain_text("tied")

    page.get_by_test_id("stDataFrame").hover()
    expect(page.get_by_role("button", name="Search")).to_be_visible()
    expect(page.locator('[aria-label="Download as CSV"]')).to_have_count(1)
    expect(page.locator('[aria-label="Download as CSV"]')).to_be_hidden()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    assert download.value.suggested_filename == "odd-cases.csv"
    lines = Path(download.value.path()).read_text("utf-8-sig").splitlines()
    assert lines[0] == "'=name,miss,miss low,miss high"
    assert lines[1].startswith("'=1+1,0.125,")


def test_the_browser_formats_figures_as_python_does(page):
    rng = np.random.default_rng(0)
    values = [
        *(np.arange(1601) / 1600),
        *(np.arange(-40, 40) / 8),
        *(rng.normal(size=500) * 10 ** rng.uniform(-9, 9, 500)),
    ]
    values = [*map(float, values), 0.0004, 0.9996, 999.5, 999.996, 1234.5]
    source = (files("cutline.ui.slider") / "frontend" / "format.js").read_text()
    for name in ("percent", "points", "count", "number", "money", "ms"):
        shown = page.evaluate(f"() => {{ {source}; return {json.dumps(values)}.map((v) => FORMATS.{name}(v)) }}")
        assert shown == list(map(money if name == "money" else getattr(text, name), values))
