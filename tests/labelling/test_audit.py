import shutil

import numpy as np
import pandas as pd
import pytest

import cutline as api
from cutline import Goal, Selection, Workspace
from cutline.labelling.auditing import audit_outlook
from cutline.rules.goals import limits_of
from cutline.rules.saved.draws import stakes
from cutline.rules.saved.reopening import replay
from cutline.rules.saved.status import as_recorded
from cutline.schema.errors import SelectionError
from cutline.stats.audit import FAILED, IGNORED, KEPT, read_audit
from tests.shipped import FLOOR, NAME, drifted, label, ship, trials
from tests.support import cutline
from tests.traffic import add_gold, add_log, week

BAD, SOUND = drifted(), week(1, gap=3)


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    ship(workspace := Workspace(tmp_path_factory.mktemp("shipped")))
    return workspace


@pytest.fixture
def workspace(shipped, tmp_path):
    return Workspace(shutil.copytree(shipped.root, tmp_path / "workspace"))


def status(workspace):
    return api.statuses(workspace)[0]


def threshold(workspace):
    return workspace.settings.rules()[0].thresholds["flag"]


def test_from_an_alarm_to_a_verdict_to_a_fix(workspace, tmp_path):
    add_log(workspace, week(1, gap=3))
    old, log = threshold(workspace), add_log(workspace, drifted(2, n=28_000))
    assert str(status(workspace)) == "certified, but it needs attention"
    assert "queue start --audit" in cutline(workspace, "monitor", status=1)["rules"][0]["advice"]
    outlook, started = audit_outlook(workspace), cutline(workspace, "queue", "start", "--audit")
    assert outlook in started["summary"] and (started["labels_expected"], started["labels_at_most"]) == (45, 200)
    assert set(api.next_cases(workspace, 200).id) <= set(log.id[log.score >= old])  # not the sound week before it
    audited = label(workspace, log)
    assert audited.verdict == "broken" and audited.labels_used <= 40 and api.next_cases(workspace).empty
    api.export(workspace, policy := tmp_path / "policy.json")
    assert (
        "audit 1" in cutline(workspace, "check", policy, status=1)["summary"] and status(workspace).status == "broken"
    )
    [exported] = api.Policy.load(policy).rules  # the file alone, on a machine with no workspace
    assert not exported.certified and '"certified": false' in policy.read_text()
    assert as_recorded(exported).status == "broken" and "audit 1" in as_recorded(exported).summary

    assert cutline(workspace, "queue", "start", "--fix", NAME)["labels_used"] == audited.labels_used
    fixed = label(workspace, log, most=150)
    was, now = log.score >= old, log.score >= fixed.threshold
    low, high = fixed.fix.recall_ratio_range
    assert log.gold[now].mean() >= 0.8 and low < log.gold[now].sum() / log.gold[was].sum() < high < 0.7
    assert (fixed.fix.before.share, fixed.fix.after.share) == (was.mean(), now.mean())
    assert "fewer positives" in api.save_queue_rule(workspace).summary and status(workspace).sound
    assert api.check(workspace, api.export(workspace)).passed and api.monitor(workspace).passed


def test_an_audit_that_holds_settles_the_alarm_of_its_own_weeks_only(workspace):
    log = add_log(workspace, week(1, gap=3, prevalence=0.15))
    assert not status(workspace).sound
    api.start_audit(workspace)
    assert label(workspace, log).verdict == "holds" and status(workspace).sound and api.monitor(workspace).passed
    assert api.start_audit(workspace).queue == 1
    add_log(workspace, drifted(2))
    assert not status(workspace).sound and api.start_audit(workspace).pool == 14_000


def test_cases_with_no_time_are_audited_and_fixed_by_their_import(tmp_path):
    workspace, first = Workspace(tmp_path), week(gap=3).drop(columns="time")
    add_gold(workspace, add_log(workspace, first).sample(5000, random_state=0))
    api.tune(workspace, Selection(), FLOOR, splits=0, save=True)
    log = add_log(workspace, BAD.drop(columns="time"))
    api.start_audit(workspace)
    assert label(workspace, log).verdict == "broken" and api.start_fix(workspace).pool == len(log)
    label(workspace, log, most=100)
    api.save_queue_rule(workspace)
    assert (
        status(workspace).sound and api.check(workspace, api.export(workspace)).passed and api.monitor(workspace).passed
    )


def test_a_miss_budget_is_audited_on_all_cases_and_its_fix_flags_more(tmp_path):
    ship(workspace := Workspace(tmp_path), Goal(max_miss=0.1))
    log = add_log(workspace, week(1, gap=1.5, prevalence=0.1))
    assert "Only positives count" in api.start_audit(workspace).summary
    assert label(workspace, log, size=100).verdict == "broken"
    api.start_fix(workspace)
    fixed = label(workspace, log, size=200, until=lambda status: status.certified)
    assert (log.score < fixed.threshold)[log.gold].mean() <= 0.1 and fixed.fix.after.share > fixed.fix.before.share


def test_saving_it_again_or_nudging_it_does_not_clear_a_break(workspace):
    old = threshold(workspace)
    add_log(workspace, BAD)
    api.start_audit(workspace)
    label(workspace, BAD)
    api.tune(workspace, Selection(until="2026-03-09"), FLOOR, splits=0, save=True)
    assert (threshold(workspace), status(workspace).status) == (old, "broken")
    api.evaluate(workspace, Selection(), threshold=old, save=True)
    assert status(workspace).status == "broken" and not api.check(workspace, api.export(workspace)).passed
    api.tune(workspace, Selection(until="2026-03-09"), Goal(min_precision=0.81), splits=0, save=True)
    assert threshold(workspace) != old and str(status(workspace)) == "certified, but its labels are from before a break"


def test_a_break_on_imported_labels_outlasts_a_save_until_the_target_is_loosened(workspace):
    add_gold(workspace, add_log(workspace, BAD))
    for _ in range(2):
        api.evaluate(workspace, Selection(), threshold=threshold(workspace), save=True)
        assert status(workspace).status == "broken" and "does not mend" in status(workspace).summary
    api.choose(workspace, Selection(), threshold=threshold(workspace), goal=Goal(min_precision=0.3), save=True)
    assert status(workspace).status == "tuned"


def test_an_audit_stops_counting_when_its_cases_are_taken_back(workspace):
    add_log(workspace, BAD)
    api.start_audit(workspace)
    label(workspace, BAD)
    workspace.undo()
    assert status(workspace).sound
    add_log(workspace, BAD)
    assert status(workspace).status == "broken"


def test_another_queues_labels_count_where_they_are_a_random_draw(workspace):
    add_log(workspace, BAD)
    api.start_queue(workspace, Selection(since="2026-03-09"), FLOOR)
    label(workspace, BAD, size=30, most=90)  # all of them from the top of the flagged cases
    assert status(workspace).status == "certified"
    assert "queue_labels_unused" in {notice.code for notice in api.monitor(workspace).warnings}
    api.start_queue(workspace, Selection(since="2026-03-09"), Goal(max_miss=0.1))
    label(workspace, BAD, size=600, most=600)
    assert status(workspace).status == "broken" and "queue 2" in status(workspace).summary


def test_an_audit_says_why_it_cannot_start(workspace):
    with pytest.raises(SelectionError, match="No new case"):
        api.start_audit(workspace)
    assert "own goal" in cutline(workspace, "queue", "start", "--audit", "--max-miss", 0.1, status=2)["error"]
    assert NAME in cutline(workspace, "queue", "start", "--audit", "other", status=2)["error"]
    api.import_frame(
        workspace, BAD.drop(columns="gold").assign(weight=1 + BAD.score), track="t", model="m", map={"weight": "weight"}
    )
    with pytest.raises(SelectionError, match="weighted"):
        api.start_audit(workspace)
    api.evaluate(workspace, Selection(), threshold=0.3, save=True)
    with pytest.raises(SelectionError, match="no budget or floor"):
        api.start_audit(workspace)


def test_what_a_label_would_mean_is_what_check_counts_for_every_kind(tmp_path):
    workspace, log = Workspace(tmp_path), week(n=3000, prevalence=0.3).drop(columns="time")
    log["lang"] = np.where(np.arange(len(log)) % 2, "en", "de")
    api.import_frame(workspace, log, track="t", model="m")
    api.import_frame(workspace, log[["id"]].assign(score=np.clip(log.score * 1.3, 0, 1)), track="t", model="big")
    for command in (
        "tune --model m --min-precision 0.8 --min-recall 0.5",
        "tune --model m --max-error 0.1",
        "tune --model m --max-miss 0.1 --by lang",
        "band --model m --max-miss 0.1 --min-precision 0.9",
        "any --model m --model big --max-false-alarm 0.1",
        "gate --model m --max-miss 0.1",
        "cascade m big --max-error 0.1",
    ):
        cutline(workspace, *command.split(), "--no-certify", "--splits", 1, "--save")
    for rule in workspace.settings.rules():
        now = replay(workspace, rule)
        for limit in limits_of(rule):
            trial, at_stake = now.trials[limit.metric.limit], stakes(rule, now, limit, np.arange(now.cases.n))
            counted = np.where(trial.among & now.covered, 1 + trial.failed, IGNORED)
            assert (np.where(now.truth, *at_stake) == counted).all(), rule.name
    new = week(1, n=3000, prevalence=0.3, gap=0.5).drop(columns="time").assign(lang=log.lang)
    add_log(workspace, new)
    add_log(workspace, new, "big")
    for rule in workspace.settings.rules():
        api.start_audit(workspace, rule.name)
        assert label(workspace, new, size=150).done, rule.name


def test_a_skip_can_neither_break_a_rule_nor_bear_it_out():
    def verdict(truth, skipped):
        stake = np.full(len(truth), KEPT), np.full(len(truth), FAILED)
        return read_audit(*stake, truth & ~skipped, ~skipped, skipped, budget=0.2, tests=1).verdict

    half, none = np.arange(200) % 2 == 0, np.zeros(200, dtype=bool)
    assert (verdict(half, none), verdict(~none, none), verdict(half, ~half)) == ("broken", "holds", "undecided")


def test_a_disagreement_is_listed_until_it_is_settled_either_way(workspace):
    add_log(workspace, BAD)
    api.start_audit(workspace)
    one, other = api.next_cases(workspace, 2).id
    api.add_labels(workspace, {one: True, other: True}, labeller="ann")
    differing = api.add_labels(workspace, {one: False, other: False}, labeller="bo").disagreements
    assert [(case.id, case.labels) for case in differing] == [(id, ("yes (ann)", "no (bo)")) for id in (one, other)]
    settled = api.add_labels(workspace, {one: True, other: False}, correct=True)
    assert not settled.disagreements and "1 label was corrected" in settled.warnings[0].message


@pytest.mark.parametrize(
    "start", [api.start_audit, lambda workspace: api.start_queue(workspace, Selection(since="2026-03-09"), FLOOR)]
)
def test_a_queue_names_the_case_that_it_waits_for(workspace, start):
    add_log(workspace, BAD)
    start(workspace)
    [early] = api.next_cases(workspace, 1, labeller="ann").id
    waiting = api.add_labels(workspace, dict.fromkeys(api.next_cases(workspace, 60, labeller="bo").id, True))
    assert waiting.waiting_for == early and f"case {early}, which is out in ann's batch" in waiting.advice
    after = api.add_labels(workspace, {early: True})
    assert after.waiting_for is None and (after.certified or after.verdict == "holds")


def audits(workspace, precision, count, labels):
    """The verdicts of audits that take up to so many labels, each with a new truth for the same cases."""
    api.start_audit(workspace)
    ids, rng, verdicts = api.next_cases(workspace, labels).id, np.random.default_rng(0), []
    with trials(workspace) as reset:
        for _ in range(count):
            verdicts.append(
                api.add_labels(workspace, dict(zip(ids, rng.random(labels) < precision, strict=True))).verdict
            )
            reset()
    return pd.Series(verdicts).value_counts(normalize=True)


@pytest.mark.slow
def test_an_audit_finds_a_break_and_seldom_blames_a_rule_exactly_on_its_floor(workspace):
    add_log(workspace, BAD)
    on_floor, fallen = audits(workspace, 0.8, 2000, 200), audits(workspace, 0.6, 1000, 120)
    assert on_floor["broken"] <= 0.05 and on_floor["holds"] <= 0.05 and fallen["broken"] >= 0.95


@pytest.mark.slow
def test_failures_of_one_detector_do_not_make_random_labels_look_picked(tmp_path):
    workspace = Workspace(tmp_path)
    for number in (0, 1):
        log, rng = add_log(workspace, week(number, n=3000, prevalence=0.3)), np.random.default_rng(number)
        failed = rng.random(len(log)) < 0.5 * (log.score > 0.5)
        add_log(workspace, log.assign(score=log.score.mask(failed), error=np.where(failed, "timeout", "")), "big")
        add_gold(workspace, log.sample(1500, random_state=0))
        if not number:
            api.any_of(workspace, Selection("t"), Goal(max_miss=0.1), models=["m", "big"], splits=0, save=True)
    assert api.monitor(workspace).passed and api.check(workspace, api.export(workspace)).passed
