import json

from playwright.sync_api import expect

from cutline.policy import Policy
from tests.browser import driver
from tests.support import cutline


def count(page, label):
    return int(driver.readout(page, label, part="detail").split()[0].replace(",", ""))


def test_from_the_curve_to_a_calibrated_rule_in_production(page, serve, published, reference):
    track = ("--track", "D_rag_gate", "--model", "laya")
    tuned = cutline(published, "tune", *track, "--max-miss", 0.2, "--splits", 5, "--save")
    url = f"{serve(published.root)}/calibration"
    driver.open_page(page, f"{url}?track=D_rag_gate&model=laya&signal=confidence")
    expect(page.get_by_test_id("answer")).to_contain_text("ECE of 0.214")
    assert (driver.readout(page, "Coverage"), driver.readout(page, "Error rate")) == ("29.5%", "33.1%")
    marker = page.locator(".cl-chart .cl-point").first
    before = marker.bounding_box()["x"]
    with driver.drag(page, 0.2):
        assert count(page, "Coverage") > 118 and marker.bounding_box()["x"] < before

    driver.choose(page, "Signal", "score, against the outcome")
    assert driver.threshold(page) == tuned["threshold"]
    flagged = count(page, "Flagged")
    driver.choose(page, "Recalibrate", "Platt")
    expect(page.get_by_test_id("answer")).to_contain_text("Platt scaling helps")
    assert driver.threshold(page) != tuned["threshold"] and count(page, "Flagged") == flagged
    assert "becomes score after platt calibration" in driver.save(page)
    expect(page.get_by_text("This re-expresses the earlier threshold")).to_be_visible(timeout=60_000)

    policy = Policy.loads(Policy(published.settings.rules()).dumps())
    lines = (reference / "sys1-eval" / "results" / "laya-all.jsonl").read_text(encoding="utf-8-sig").splitlines()
    responses = [record for record in map(json.loads, lines) if record["track"] == "D_rag_gate"]
    assert policy.rules[0].calibrator.method == "platt"
    assert sum(policy.decide(response).action == "flag" for response in responses) == flagged

    driver.open_page(page, f"{url}?track=D_rag_gate&model=laya")
    assert driver.threshold(page) == policy.rules[0].thresholds["flag"]
    driver.open_page(page, f"{url}?track=K_execution_safety&model=reviewer")
    expect(page.get_by_text("hard labels only")).to_be_visible()


def test_every_section_opens_on_the_demo(page, serve, demo):
    driver.open_page(page, f"{serve(demo.root)}/calibration?signal=confidence")
    assert driver.card(page).get_by_role("slider").bounding_box()["y"] < driver.VIEWPORT["height"]
    with driver.drag(page, 0) as move:
        everything = count(page, "Coverage")
        move(0.8)
        assert count(page, "Coverage") < everything
    driver.choose(page, "Evidence", "Confidence signals")
    expect(page.get_by_text("right answers from wrong").first).to_be_visible()
    driver.choose(page, "Evidence", "Bin by bin")
    driver.choose(page, "Recalibrate", "Isotonic")
    expect(page.get_by_text("Before and after, on cases that the fit did not see")).to_be_visible()
    assert "fit=isotonic" in page.url
