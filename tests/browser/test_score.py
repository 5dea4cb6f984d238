import pytest
from playwright.sync_api import expect

from cutline.store.workspace import Workspace
from tests.browser import driver
from tests.scoring.examples import rows
from tests.scoring.fake_host import FakeHost, share

QUESTION = "Does this ask for a refund?"
TEXTS = [f"Message *{index}*" for index in range(80)]
SCORES = [share(text, QUESTION) for text in TEXTS]
GOLD = [(p > 0.5) != (index % 7 == 0) for index, p in enumerate(SCORES)]
PATIENCE = {"timeout": driver.PATIENCE_S * 1000}


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("scoring") / "workspace")


def type_in(page, label, text):
    field = page.get_by_role("textbox", name=label, exact=True).locator("visible=true")
    field.fill(text)
    field.blur()
    driver.settle(page)


def describe_cases(page, file):
    page.locator('input[type="file"]').set_input_files(file)
    type_in(page, "Question", QUESTION)
    driver.choose(page, "Positive label", "refund")


def test_a_job_outlives_its_tab_and_leads_to_a_threshold(browser, page, serve, workspace, tmp_path):
    file = tmp_path / "refunds.csv"
    lines = (f"{text},{'refund' if gold else 'other'}\n" for text, gold in zip(TEXTS, GOLD, strict=True))
    file.write_text("text,label\n" + "".join(lines))
    url = serve(workspace.root)
    with FakeHost() as host:
        host.hold_after(30)
        with driver.watched_page(browser) as first:
            driver.open_page(first, f"{url}/score")
            type_in(first, "Name", "judge")
            type_in(first, "URL", host.url)
            first.get_by_role("spinbutton", name="Dollars per request").fill("0.01")
            first.get_by_role("button", name="Save model").click()
            describe_cases(first, file)
            expect(first.get_by_test_id("answer")).to_contain_text("80 new requests and 0 cached, for about $0.80")
            assert host.bodies == []
            first.get_by_role("button", name="Start scoring").click()
            expect(first.locator(".st-key-job-1")).to_contain_text("has done 30 of 80 requests", **PATIENCE)

        driver.open_page(page, f"{url}/score")
        job = page.locator(".st-key-job-1")
        expect(job).to_contain_text("Waiting for the host", **PATIENCE)
        host.released.set()
        expect(job).to_contain_text("80 scored, 0 from the cache, 0 failed, for $0.80", **PATIENCE)

        describe_cases(page, file)
        expect(page.get_by_test_id("answer")).to_contain_text("everything is cached")
        page.get_by_role("button", name="Load from the cache").click()
        expect(job).to_contain_text("0 scored, 80 from the cache", **PATIENCE)
        assert len(host.bodies) == 80
        assert rows(workspace, "SELECT count(*), count(DISTINCT import) FROM answers") == [(80, 1)]

        job.get_by_role("link", name="Choose a threshold").click()
        driver.card(page).wait_for()
        driver.settle(page)
        before = driver.threshold(page)
        with driver.drag(page, 0.8):
            pass
        threshold = driver.threshold(page)
        assert threshold != before
        flagged = [gold for p, gold in zip(SCORES, GOLD, strict=True) if p >= threshold]
        counts = driver.confusion(page)
        assert (counts["tp"], counts["fp"]) == (sum(flagged), len(flagged) - sum(flagged))

        driver.save(page, "Save threshold")
        driver.open_page(page, f"{url}/score")
        page.get_by_role("tab", name="Try one case").click()
        type_in(page, "Text", "Money back, please")
        page.get_by_role("button", name="Try it").click()
        action = "flag" if share("Money back, please", QUESTION) >= threshold else "pass"
        expect(page.get_by_test_id("answer")).to_contain_text(f"The saved threshold decides: {action}.", **PATIENCE)


def test_a_column_named_weight_can_be_said_to_hold_no_weights(page, serve, tmp_path):
    file = tmp_path / "parcels.csv"
    file.write_text("text,weight\nA box,2\nA crate,30\n")
    driver.open_page(page, f"{serve(tmp_path / 'workspace')}/score")
    with FakeHost() as host:
        type_in(page, "Name", "judge")
        type_in(page, "URL", host.url)
        page.get_by_role("button", name="Save model").click()
        driver.settle(page)
    page.locator('input[type="file"]').set_input_files(file)
    type_in(page, "Question", QUESTION)
    refusal = page.get_by_text("runs from 2 to 30")
    expect(refusal).to_be_visible()
    page.get_by_text("No weight", exact=True).click()
    driver.settle(page)
    expect(refusal).to_have_count(0)
