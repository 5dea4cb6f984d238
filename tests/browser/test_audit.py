import json

import pandas as pd
from playwright.sync_api import expect

import cutline
from tests.browser import driver
from tests.shipped import drifted, label, ship
from tests.traffic import add_gold, add_log, week

LOG = drifted()
GOLD = dict(zip(LOG.id, LOG.gold, strict=True))


def drift(workspace):
    ship(workspace)
    add_log(workspace, LOG.assign(state="case " + LOG.id))


def on_screen(page):
    return page.locator(".st-key-case").inner_text().split()[-1]


def press(page, key):
    before = page.get_by_test_id("answer").inner_text()
    page.keyboard.press(key)
    expect(page.get_by_test_id("answer")).not_to_have_text(before, timeout=60_000)
    driver.settle(page)


def test_from_a_drifted_week_through_the_audit_to_a_new_certified_export(page, serve, workspace):
    drift(workspace)
    url, answer = serve(workspace.root), page.get_by_test_id("answer")
    driver.open_page(page, f"{url}/monitor")
    expect(answer).to_contain_text("needs attention")
    expect(page.get_by_text("Expect about 45 labels")).to_be_visible()
    page.get_by_role("button", name="Audit").click()
    expect(answer).to_contain_text("This audits", timeout=60_000)
    driver.settle(page)
    while "is broken" not in answer.inner_text():
        press(page, "y" if GOLD[on_screen(page)] else "n")
    audited = cutline.queue_status(workspace).labels_used
    page.get_by_role("button", name="Fix").click()
    expect(answer).to_contain_text(f"yet, after {audited} labels", timeout=60_000)
    fixed = label(workspace, LOG, most=120)
    page.reload()
    expect(answer).to_contain_text("fewer positives", timeout=60_000)
    expect(page.locator(".st-key-fix")).to_contain_text("Positives caught")
    driver.settle(page)
    page.get_by_role("button", name="Save rule").click()
    expect(page.get_by_test_id("stToast")).to_contain_text("Saved, certified", timeout=60_000)
    driver.open_page(page, f"{url}/monitor")
    expect(answer).to_contain_text("needs no attention")
    driver.open_page(page, f"{url}/export")
    with page.expect_download() as download:
        page.get_by_test_id("stDownloadButton").first.get_by_role("button").click()
    [rule] = json.loads(download.value.path().read_text())["rules"]
    assert rule["certificate"]["thresholds"] == {"flag": fixed.threshold}
    assert LOG.gold[LOG.score >= fixed.threshold].mean() >= 0.8


def test_two_people_label_over_days(page, serve, workspace):
    drift(workspace)
    cutline.start_audit(workspace)
    driver.open_page(page, f"{serve(workspace.root)}/label?open=answers")
    first = on_screen(page)
    press(page, "y")
    page.reload()
    expect(page.locator(".st-key-case")).to_be_visible(timeout=60_000)
    driver.settle(page)
    press(page, "u")
    assert on_screen(page) == first and cutline.queue_status(workspace).labels_used == 0

    cutline.add_labels(workspace, {first: False}, labeller="bo")  # while this tab stood idle
    press(page, "y")
    expect(page.get_by_text(f"Labellers disagree on case {first}")).to_be_visible()
    driver.choose(page, "Settle it as", "yes")
    expect(page.get_by_test_id("answer")).to_contain_text("(1 of 1)")
    assert not cutline.queue_status(workspace).disagreements
    driver.choose(page, "It is yes. Change it to", "no")
    expect(page.get_by_test_id("answer")).to_contain_text("(0 of 1)")

    page.get_by_role("button", name="Label in a spreadsheet").click()
    batches = []
    for name, size in (("ann", 7), ("cy", 4)):
        page.get_by_role("spinbutton", name="Cases").fill(str(size))
        page.get_by_role("textbox", name="For").fill(name)
        with page.expect_download() as download:
            page.get_by_role("button", name="Download", exact=True).click()
        batches.append(list(pd.read_csv(download.value.path()).id))
        driver.settle(page)
    assert list(map(len, batches)) == [7, 4] and not set(batches[0]) & set(batches[1])

    page.keyboard.press("Escape")
    offer = page.get_by_role("button", name="Label that case now")
    press(page, "y")
    expect(page.get_by_text(f"It waits for case {batches[0][0]}")).to_be_visible()
    offer.click()
    expect(page.locator(".st-key-case")).to_contain_text(batches[0][0])


def test_a_band_is_fixed_on_a_random_sample(page, serve, workspace):
    add_gold(workspace, add_log(workspace, week(n=4000, prevalence=0.3)))
    cutline.band(workspace, cutline.Selection("t"), max_miss=0.1, min_precision=0.7, splits=0, save=True)
    log = add_log(workspace, week(1, n=4000, prevalence=0.3, gap=2))
    cutline.start_audit(workspace)
    assert label(workspace, log, size=40).verdict == "broken"
    driver.open_page(page, f"{serve(workspace.root)}/monitor")
    page.get_by_role("button", name="Fix").click()
    expect(page.locator(".st-key-standing")).to_be_visible(timeout=60_000)
    label(workspace, log, size=2000, most=4000)
    page.reload()
    expect(page.locator(".st-key-fix")).to_contain_text("Sent to review", timeout=60_000)
    driver.settle(page)
    page.get_by_role("button", name="Save rule").click()
    expect(page.get_by_test_id("stToast")).to_contain_text("Saved, certified", timeout=60_000)
