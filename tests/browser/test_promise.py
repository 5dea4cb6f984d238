import numpy as np
import pytest
from playwright.sync_api import expect

from cutline.store.workspace import Workspace
from tests.browser import driver
from tests.support import add_scores, cutline

MODEL = "</script><img src=x> **m**"


def add(workspace, seed, gap):
    gold = np.arange(480) < 120
    score = 1 / (1 + np.exp(-np.random.default_rng(seed).normal(gap * gold - 1)))
    add_scores(workspace, gold, first=1000 * seed, **{MODEL: score})


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    folder = tmp_path_factory.mktemp("promise")
    workspace = Workspace(folder / "workspace")
    add(workspace, 0, 1.5)
    cutline(workspace, "tune", "--max-miss", 0.1, "--save")
    cutline(workspace, "export", "-o", folder / "first.json")
    cutline(workspace, "tune", "--max-miss", 0.05, "--confidence", 0.95, "--save")
    return workspace


def test_the_plan_turns_a_typed_price_into_money(page, serve, shipped):
    driver.open_page(page, f"{serve(shipped.root)}/thresholds?open=plan")
    expect(page.get_by_text("This is an estimate.")).to_contain_text("more positives")
    price = page.get_by_role("spinbutton", name="Dollars per flagged case")
    price.fill("0.01")
    price.press("Enter")
    driver.settle(page)
    expected = cutline(shipped, "plan", "--call-cost", 0.01)["summary"]
    expect(page.get_by_text("This is an estimate.")).to_have_text(expected)


def test_a_break_shows_on_the_export_page_and_in_a_report_that_needs_no_network(page, serve, shipped, tmp_path):
    driver.open_page(page, f"{serve(shipped.root)}/export")
    expect(page.get_by_text("Too few cases to tell", exact=True)).to_be_visible()
    expect(page.get_by_text("1 rule changed")).to_be_visible()
    add(shipped, 1, -1)
    page.get_by_text("Broken", exact=True).first.wait_for()
    driver.settle(page)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the report").click()
    download.value.save_as(tmp_path / "report.html")

    page.goto("about:blank")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".plot.js-plotly-plot")).to_have_count(2)
    expect(page.get_by_text("Broken on newer cases.")).to_be_visible()
    expect(page.get_by_role("cell", name=MODEL, exact=True).first).to_be_visible()
    assert page.locator("img").count() == 0
    assert requests == [(tmp_path / "report.html").as_uri()]
