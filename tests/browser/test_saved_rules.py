"""A saved rule opens as it was saved, and its card says the worst first."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser import driver
from tests.support import add_scores, cutline


def add(workspace, seed, gap):
    rng = np.random.default_rng(seed)
    gold = rng.random(800) < 0.5
    scores = {model: 1 / (1 + np.exp(-rng.normal(gap * (gold - 0.5)))) for model in "abcd"}
    add_scores(workspace, gold, first=1000 * seed, cases={"split": ["dev", "test"] * 400}, **scores)


def open_only_rule(page, url):
    driver.open_page(page, f"{url}/export")
    page.get_by_role("button", name="Open", exact=True).first.click()
    page.locator(".cl-slider").first.wait_for()
    driver.settle(page)


@pytest.mark.parametrize(
    ("command", "button"),
    [
        (("tune", "--model", "d", "--max-miss", 0.1, "--searched", 4), "Save threshold"),
        (("review", "--screen", "d", "--reviewer", "b", "--max-dropped", 0.1), "Save rule"),
    ],
)
def test_a_rule_reopens_with_its_model_filter_and_positive_class(page, serve, workspace, command, button):
    add(workspace, 0, 3)
    cutline(workspace, *command, "--confidence", 0.95, "--where", "split=dev", "--positive", "false", "--save")
    [before], revision = workspace.settings.rules(), workspace.settings.revision
    open_only_rule(page, serve(workspace.root))
    page.get_by_role("button", name=button).first.click()
    if command[0] == "tune":
        page.get_by_role("button", name="Save d at").click()
    expect(page.get_by_test_id("stToast")).to_contain_text(", certified", timeout=60_000)
    [after] = workspace.settings.rules()
    assert workspace.settings.revision != revision
    assert (after.fingerprint, after.where, after.certified) == (before.fingerprint, before.where, True)


def test_a_broken_rule_is_never_green_and_a_lost_ledger_can_be_restored(page, serve, workspace):
    add(workspace, 0, 3)
    cutline(workspace, "tune", "--model", "a", "--max-miss", 0.05, "--confidence", 0.95, "--save")
    add(workspace, 1, -1)
    url = serve(workspace.root)
    for name in ("", "export"):
        driver.open_page(page, f"{url}/{name}")
        expect(page.get_by_test_id("answer")).to_contain_text("broken")
        assert not page.get_by_text("Certified", exact=True).count()
    (workspace.root / "workspace.json").unlink()
    driver.open_page(page, f"{url}/export")
    page.get_by_role("button", name="Restore").click()
    expect(page.get_by_test_id("answer")).to_contain_text("broken", timeout=60_000)
