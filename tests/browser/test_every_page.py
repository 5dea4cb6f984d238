import json
from urllib.parse import urlencode

import numpy as np
from playwright.sync_api import expect

from cutline.schema.prices import Price
from tests.browser import driver
from tests.support import add_scores, cutline

PAGES = (
    "",
    "thresholds",
    "combined",
    "calibration",
    "compare",
    "audit",
    "review-cost",
    "cascade",
    "agent-steps",
    "export",
    "data",
)
MARKUP = "=1+1 **b** <i class=hurt>i</i> $x$ :red[r] ![](/hurt.png) [l](/hurt) {y} 'q\""
INTERPRETED = '.hurt, [src*="hurt"], [href$="/hurt"], .katex, tspan[style*="italic"]'


def test_users_text_stays_text_on_every_page_and_in_the_report(page, serve, workspace, tmp_path):
    rng = np.random.default_rng(0)
    gold, track, models = rng.random(300) < 0.5, f"t {MARKUP}", [f"{name} {MARKUP}" for name in "ab"]
    cases = {"state": [f"{MARKUP} {i}" for i in range(300)], "split": rng.choice([MARKUP, "test"], 300)}
    scores = {model: 1 / (1 + np.exp(-rng.normal(3 * gold - 1.5))) for model in models}
    add_scores(workspace, gold, track=track, cases=cases, usage={"version": [MARKUP] * 300}, **scores)
    workspace.settings.set_track(track, note=MARKUP)
    for rank, model in enumerate(models, 1):
        workspace.settings.set_price(model, Price(per_call=rank**3 / 1000))
    pick = {"role": "tool", "choice": MARKUP, "p": 0.9, "correct": True}
    step = {"step": 0, "action": MARKUP, "effect": "read", "picks": [pick], "holds": [MARKUP], "correct": True}
    (tmp_path / "s.jsonl").write_text("".join(json.dumps(step | {"task": f"{MARKUP}{i}"}) + "\n" for i in range(4)))
    cutline(workspace, "import", tmp_path / "s.jsonl", "--track", f"s {MARKUP}", "--model", models[0])
    cutline(workspace, "tune", "--track", track, "--model", models[0], "--max-miss", 0.1, "--save")
    cutline(workspace, "cascade", *models, "--track", track, "--threshold", 0.8, "--save")
    cutline(workspace, "report", "-o", tmp_path / "report.html")

    url = serve(workspace.root)
    for name in PAGES:
        driver.open_page(page, f"{url}/{name}?{urlencode({'track': track})}")
        assert page.locator(INTERPRETED).count() == 0, name
        expect(page.get_by_test_id("stMain"), name).to_contain_text("**b** <i class=hurt>", timeout=20_000)
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator(INTERPRETED).count() == 0
    assert MARKUP in page.locator("body").inner_text()


def test_the_answer_and_the_slider_are_on_the_first_screen_of_the_demo(page, serve, workspace):
    url = serve(workspace.root)
    for name in PAGES[:-1]:
        driver.open_page(page, f"{url}/{name}")
        assert page.get_by_text("Demo data").first.is_visible()
        leads = [page.locator('[data-testid="answer"], .cl-headline').first]
        if name in ("thresholds", "calibration", "review-cost", "cascade", "agent-steps"):
            leads.append(page.locator(".cl-rail").first)
        for box in (lead.bounding_box() for lead in leads):
            assert box["y"] + box["height"] < driver.VIEWPORT["height"], name
    assert workspace.imports() == ()
