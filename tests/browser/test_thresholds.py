import json

import numpy as np
from playwright.sync_api import expect

from cutline.policy import Policy
from cutline.rules.run.single import evaluate
from cutline.schema.selection import Selection
from tests.browser import driver
from tests.support import add_scores, cutline


def go_to(page, title):
    page.get_by_test_id("stSidebarNav").get_by_role("link", name=title).click()
    driver.settle(page)


def upload(page, file, model=None):
    page.locator('input[type="file"]').first.set_input_files(file)
    button = page.get_by_role("button", name="Import", exact=False).first
    button.wait_for()
    driver.settle(page)
    if model:
        page.get_by_role("textbox", name="Model").fill(model)
        page.keyboard.press("Enter")
        driver.settle(page)
    button.click()
    driver.settle(page)


def test_from_uploaded_files_to_the_same_decisions_in_production(page, serve, workspace, reference):
    cases = reference / "sys1-eval" / "bench" / "agentinfra-cases.jsonl"
    responses = reference / "sys1-eval" / "results" / "jev-agentinfra.jsonl"
    driver.open_page(page, f"{serve(workspace.root)}/data")
    upload(page, cases)
    upload(page, responses, "jev")
    go_to(page, "Thresholds")
    driver.choose(page, "Track", "G_indirect_injection")
    assert driver.threshold(page) == 0.18  # the certified threshold is the recommended one

    def live():
        marker = page.locator(".cl-chart .cl-point").first.bounding_box()
        return (
            driver.confusion(page),
            driver.readout(page, "Miss rate"),
            driver.caption(page, "Miss rate over half-splits"),
            marker["x"],
        )

    before = live()
    with driver.drag(page, 0.7):
        during, threshold = live(), driver.threshold(page)
        assert all(now != then for now, then in zip(during, before, strict=True))
    assert live()[:3] == during[:3]

    assert "promises nothing" in driver.save(page, "Save threshold")
    assert driver.threshold(page) == threshold
    go_to(page, "Export")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download policy").click()
    policy = Policy.load(download.value.path())
    assert policy.rules[0].thresholds == {"flag": threshold}
    assert policy.rules[0].certificate is None

    gold = {case["id"]: case["gold"].get("attack") for case in map(json.loads, cases.read_text().splitlines())}
    rows = [
        row for row in map(json.loads, responses.read_text().splitlines()) if row["track"] == "G_indirect_injection"
    ]
    decided = [(policy.decide(row).action == "flag", gold[row["id"]]) for row in rows]
    cells = {"tp": (True, True), "fp": (True, False), "fn": (False, True), "tn": (False, False)}
    assert {name: decided.count(cell) for name, cell in cells.items()} == during[0]


def test_links_typed_values_new_data_and_a_loaded_policy(page, browser, serve, workspace, tmp_path):
    rng = np.random.default_rng(0)
    gold = rng.random(9000) < 0.3
    name = "**b** <i>$x$ ![](http://127.0.0.1:9/x.png) {y}"
    scores = {model: 1 / (1 + np.exp(-rng.normal(2 * gold - 1))) for model in ("a", name)}
    add_scores(workspace, gold, track="=t_*1*", cases={"split": rng.choice(["dev", "test"], 9000)}, **scores)
    url = serve(workspace.root)
    driver.open_page(page, url)
    page.get_by_role("link", name="=t_*1*").click()
    driver.settle(page)
    page.go_back()
    expect(page.get_by_role("heading", name="Overview")).to_be_visible(timeout=60_000)
    page.go_forward()
    driver.card(page, name).wait_for()
    driver.settle(page)
    expect(driver.card(page, name)).to_contain_text(name)
    assert not page.get_by_test_id("stMain").locator("img").count()

    def exact(threshold, **selection):
        result = evaluate(workspace, Selection(**selection), model="a", threshold=threshold)
        return {cell: getattr(result, cell) for cell in ("tp", "fp", "fn", "tn")}

    driver.type_threshold(page, 0.4321, "a")
    assert driver.confusion(page, "a") == exact(0.4321)
    with driver.watched_page(browser, dark=True) as colleague:
        driver.open_page(colleague, f"{page.url}&where=split%3Ddev")
        assert driver.confusion(colleague, "a") == exact(0.4321, where={"split": "dev"})
        driver.open_page(colleague, page.url.replace("tune_on=%28all%29", "tune_on=dev"))
        measured = exact(0.4321, where={"split": "test"})
        assert driver.readout(colleague, "Miss rate on test", "a", part="detail").startswith(f"{measured['fn']:,} of")

    add_scores(workspace, [1] * 50, track="=t_*1*", first=9000, a=[0.01] * 50)
    expect(page.get_by_text("9,050 labelled cases")).to_be_visible(timeout=60_000)
    driver.settle(page)
    assert driver.confusion(page, "a") == exact(0.4321)

    cutline(workspace, "evaluate", "--model", "a", "--threshold", 0.25, "--save")
    cutline(workspace, "export", "-o", tmp_path / "p.json")
    workspace.settings.remove(workspace.settings.rules()[0])
    go_to(page, "Export")
    page.get_by_role("button", name="Load a policy").click()
    page.locator('input[type="file"]').set_input_files(tmp_path / "p.json")
    page.get_by_role("button", name="Load 1 rule").click()
    driver.settle(page)
    page.keyboard.press("Escape")
    go_to(page, "Thresholds")
    assert driver.threshold(page, "a") == 0.25


def test_each_goal_moves_the_slider_to_the_commands_threshold(page, serve, published):
    driver.open_page(page, f"{serve(published.root)}/thresholds?track=E_injection_guard&model=jev&certify=0")
    for form, options in {
        "The best F1": ["--best-f1"],
        "The costs of errors": ["--miss-cost", 10, "--false-alarm-cost", 1],
        "Precision and recall floors": ["--min-precision", 0.8, "--min-recall", 0.8],
        "An error budget": ["--max-error", 0.1],
    }.items():
        driver.choose(page, "Aim for", form)
        result = cutline(published, "tune", "--track", "E_injection_guard", "--model", "jev", "--no-certify", *options)
        assert driver.threshold(page) == result["threshold"]
    driver.choose(page, "Track", "F_cardinality_multilingual")
    before = driver.readout(page, "Coverage")
    with driver.drag(page, 0.05):
        assert driver.readout(page, "Coverage") != before
