import pandas as pd
from playwright.sync_api import expect

from cutline.labelling.status import queue_status
from tests.browser import driver
from tests.traffic import add_log, week


def test_from_an_unlabelled_log_to_a_certified_monitored_rule_by_keyboard(page, serve, workspace):
    log = week(gap=5)
    add_log(workspace, log.assign(state="<b>case</b> " + log.id))
    gold, url, case = dict(zip(log.id, log.gold, strict=True)), serve(workspace.root), page.locator(".st-key-case")

    def press(key):
        before = case.inner_text()
        page.keyboard.press(key)
        expect(case).not_to_have_text(before, timeout=60_000)
        driver.settle(page)
        return before

    driver.open_page(page, f"{url}/thresholds")
    assert 80 < int(driver.readout(page, "Flagged a day")) < 90  # so that 19 days in 20 stay within 100
    with driver.drag(page, 0.9):
        assert driver.readout(page, "Flagged a day") == f"{(log.score >= driver.threshold(page)).sum() / 7:.0f}"
    driver.open_page(page, f"{url}/label")
    page.get_by_role("button", name="Start labelling").click()
    expect(case).to_contain_text("<b>case</b>", timeout=60_000)
    driver.settle(page)
    skipped = press("s")
    press("u")
    assert case.inner_text() == skipped and queue_status(workspace).skipped == 0
    for _ in range(3):
        press("y" if gold[case.inner_text().split()[-1]] else "n")
    assert queue_status(workspace).labels_used == 3

    page.get_by_role("button", name="Label in a spreadsheet").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download", exact=True).click()
    batch = pd.read_csv(download.value.path())
    filled = batch.assign(gold=batch.id.map(gold)).to_csv(index=False).encode()
    page.locator('input[type="file"]').set_input_files({"name": "b.csv", "mimeType": "text/csv", "buffer": filled})
    page.get_by_role("button", name="Add its labels").click()
    expect(page.get_by_text("Added 30 labels.")).to_be_visible(timeout=60_000)
    page.keyboard.press("Escape")
    press("y" if gold[case.inner_text().split()[-1]] else "n")
    page.get_by_role("button", name="Save rule").click()
    expect(page.get_by_test_id("stToast")).to_contain_text("Saved, certified", timeout=60_000)
    add_log(workspace, week(1, gap=5, prevalence=0.2))
    driver.open_page(page, f"{url}/monitor")
    expect(page.get_by_test_id("answer")).to_contain_text("needs attention. In the week of 2026-03-09")
