"""On a messy log, the pages' headlines and tiles say what a plain loop over the saved policy counts."""

import pytest

from cutline.policy import Policy
from cutline.schema.results import percent
from cutline.schema.wording import money
from cutline.ui.text import points
from tests import oracle
from tests.browser import driver


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return oracle.messy_log(tmp_path_factory.mktemp("log"), 1, ("weights", "unlabelled", "failures", "groups", "times"))


@pytest.fixture
def saved_at(page, serve, log):
    """Types thresholds that lie between the scores, saves them, and gives the policy."""

    def save(address, thresholds, button="Save rule"):
        for rule in log.workspace.settings.rules():
            log.workspace.settings.remove(rule)
        driver.open_page(page, f"{serve(log.workspace.root)}/{address}")
        for slider, value in thresholds.items():
            driver.type_threshold(page, value, slider)
        driver.save(page, button)
        return Policy(log.workspace.settings.rules())

    return save


def tiles(page, *labels):
    return [driver.readout(page, label) for label in labels]


def test_thresholds(page, log, saved_at):
    found = oracle.flag_figures(log, saved_at("thresholds?models=small", {None: 0.43715}, "Save threshold"))
    missed, flagged = percent(found["miss_rate"]), percent(found["flag_rate"])
    assert driver.headline(page) == f"Misses {missed} of positives and flags {flagged} of cases."
    assert tiles(page, "Precision", "False alarms") == [
        percent(found[key]) for key in ("precision", "false_alarm_rate")
    ]


def test_review(page, log, saved_at):
    found = oracle.review_figures(log, saved_at("review-cost?screen=small&reviewer=large", {None: 0.31315}))
    assert f"sends {percent(found['review_rate'])} of cases to review" in driver.headline(page)
    assert f"The system misses {percent(found['miss_rate'])} of positives" in driver.headline(page)
    assert tiles(page, "Per million", "Catches dropped") == [
        money(found["cost_per_million"]),
        percent(found["dropped"]),
    ]


def test_cascade(page, log, saved_at):
    found = oracle.cascade_figures(log, saved_at("cascade?first=small&last=large", {None: 0.61315}), ["small", "large"])
    kept, right = percent(found["local_share"]), percent(found["accuracy"])
    assert driver.headline(page).startswith(f"small answers {kept} of cases. The cascade is right on {right}")
    assert tiles(page, "Per million", "Local error") == [
        money(found["cost_per_million"]),
        percent(found["local_error"]),
    ]
    assert driver.readout(page, "Against the fallback").replace("\N{MINUS SIGN}", "-") == points(found["lead"])


def test_band(page, log, saved_at):
    found = oracle.band_figures(
        log, saved_at("combined?combine=band&model=small", {"block": 0.81315, "allow": 0.21315})
    )
    missed, blocked, reviewed = (percent(found[key]) for key in ("miss_rate", "false_alarm_rate", "review_rate"))
    assert driver.headline(page) == (
        f"It lets {missed} of positives through, wrongly blocks {blocked} of negatives, and sends {reviewed} of cases "
        "to review."
    )
