"""Every status, on every page that shows a rule."""

import pytest

import cutline
from cutline import Goal, Selection
from tests.browser import driver
from tests.shipped import FLOOR, drifted, label
from tests.traffic import week

FIRST, LATER = week(n=3000, gap=3, prevalence=0.1), drifted(n=4000)
ATTENTION = "Certified, but it needs attention"
#: By track: how its rule is made, what happens to it next, and what every page must call it.
TABLE = {
    "sound": ("tune", "", "Certified"),
    "tuned": ("plain", "", "Tuned"),
    "manual": ("manual", "", "Manual"),
    "lapsed": ("tune", "relabel", "Lapsed"),
    "drifted": ("tune", "drift", ATTENTION),
    "strayed": ("tune", "stray", ATTENTION),
    "broken": ("tune", "drift audit", "Broken"),
    "quietly-broken": ("tune", "decay audit", "Broken"),
    "resaved": ("tune", "drift audit resave", "Broken"),
    "queued": ("queue", "", "Certified"),
    "queued-drifted": ("queue", "drift", ATTENTION),
    "queued-broken": ("queue", "drift audit", "Broken"),
    "band": ("band", "", "Certified"),
    "band-broken": ("band", "drift audit", "Broken"),
    "band-quietly-broken": ("band", "decay audit", "Broken"),
}


def build(workspace, track, made, events):
    own, first, later = Selection(track), *(log.assign(id=track + log.id) for log in (FIRST, LATER))

    decayed = week(2, n=3000, gap=3, prevalence=0.1).assign(gold=False, id=lambda log: track + log.id)  # same scores

    def add(log, model="m", **options):
        cutline.import_frame(workspace, log, track=track, model=model, **options)

    def by_queue():
        cutline.start_queue(workspace, own, FLOOR)
        label(workspace, first, size=60, until=lambda status: status.certified)
        cutline.save_queue_rule(workspace)

    def audit():
        cutline.start_audit(workspace, rule_of(workspace, track).name)
        label(workspace, later, decayed, size=60)

    steps = {
        "tune": lambda: cutline.tune(workspace, own, FLOOR, splits=0, save=True),
        "plain": lambda: cutline.tune(workspace, own, Goal(min_precision=0.8, certify=False), splits=0, save=True),
        "manual": lambda: cutline.evaluate(workspace, own, threshold=0.5, save=True),
        "band": lambda: cutline.band(workspace, own, max_miss=0.1, min_precision=0.8, splits=0, save=True),
        "queue": by_queue,
        "relabel": lambda: add(first[~first.gold].head(3).assign(gold=True), corrections=True),
        "drift": lambda: add(later.drop(columns="gold")),
        "decay": lambda: add(decayed.drop(columns="gold")),
        "stray": lambda: add(later.drop(columns="gold"), "week1"),
        "audit": audit,
        "resave": lambda: cutline.tune(workspace, own.replace(until="2026-03-09"), FLOOR, splits=0, save=True),
    }
    add(first.drop(columns="gold") if made == "queue" else first)
    for step in (made, *events.split()):
        steps[step]()


def rule_of(workspace, track):
    return next(rule for rule in workspace.settings.rules() if rule.tracks == (track,))


@pytest.fixture(scope="module")
def rules(tmp_path_factory):
    workspace = cutline.Workspace(tmp_path_factory.mktemp("statuses"))
    for track, (made, events, _) in TABLE.items():
        build(workspace, track, made, events)
    return workspace


def badges(within):
    """The text of each badge, and whether it is green."""
    read = """all => all.map(badge => {
        const [red, green, blue] = getComputedStyle(badge).color.match(/[0-9.]+/g).map(Number);
        return [badge.textContent.trim(), green > 1.3 * Math.max(red, blue)];
    })"""
    return {tuple(badge) for badge in within.locator(".stMarkdownBadge").evaluate_all(read)}


def test_the_functions_and_the_pages_that_list_rules_agree(page, serve, rules):
    wanted = {rule_of(rules, track).name: words for track, (*_, words) in TABLE.items()}
    assert {status.rule: str(status).capitalize() for status in cutline.statuses(rules)} == wanted
    for result in (cutline.check(rules, cutline.export(rules)), cutline.monitor(rules)):
        assert {own.rule: own.status for own in result.rules} == {
            name: words.split(",")[0].lower() for name, words in wanted.items()
        }
    for address in ("export", "monitor", ""):
        driver.open_page(page, f"{serve(rules.root)}/{address}")
        for name, words in wanted.items():
            line = page.locator("p").filter(has=page.get_by_text(name, exact=True))
            if address == "export" or words in ("Broken", "Lapsed", ATTENTION):
                assert (words, words == "Certified") in badges(line), (address, name)
    assert page.locator('[data-testid^="cl-"][data-tone="good"]').count() == 2  # the rows of `sound` and `queued`


@pytest.mark.parametrize("track", TABLE)
def test_a_rules_own_pages_show_its_status_and_are_green_only_if_it_is_sound(page, serve, rules, track):
    rule, (made, _, words) = rule_of(rules, track), TABLE[track]
    addresses = [f"combined?track={track}&combine=band" if made == "band" else f"thresholds?track={track}"]
    addresses += [f"label?queue={rule.data['queue']['number']}"] if made == "queue" else []
    for address in addresses:
        driver.open_page(page, f"{serve(rules.root)}/{address}")
        assert badges(page.get_by_test_id("stMain")) == {(words, words == "Certified")}, address
        verdicts = set(page.locator(".cl-certificate [data-tone]").all_inner_texts())
        if words == "Certified":
            assert "not certified" not in verdicts, address
        elif words not in ("Tuned", "Manual"):
            assert "certified" not in verdicts, address
    if words not in ("Broken", "Lapsed", ATTENTION):
        driver.open_page(page, f"{serve(rules.root)}/monitor?rule={rule.name}")
        assert (words, words == "Certified") in badges(page.get_by_test_id("stMain"))
