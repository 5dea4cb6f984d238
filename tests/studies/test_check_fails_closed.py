"""`check` and `monitor` fail unless they have looked, and found nothing."""

import json

import numpy as np
import pandas as pd
import pytest

import cutline as api
from cutline import Goal, Selection, Workspace, import_frame
from tests.rules.test_safe_defaults import bring, log
from tests.support import cutline

OLD, SOUND, BAD = log(4000), log(600, 1, first=9000), log(400, 2, first=9000, positives_at=0.0)


def shipped(workspace, cases=OLD):
    api.tune(bring(workspace, cases), Selection("t"), Goal(max_miss=0.1), splits=0, save=True)
    return api.export(workspace)


@pytest.fixture
def policy(workspace, fill):
    return fill(workspace, shipped)


@pytest.fixture
def fresh(tmp_path):
    return Workspace(tmp_path / "fresh")


def test_a_sound_rule_passes_with_or_without_new_cases(workspace, policy, fresh):
    assert api.check(workspace, policy).passed
    assert api.check(bring(fresh, SOUND), policy).passed


def test_a_workspace_with_nothing_to_check_fails(policy, fresh, tmp_path):
    (tmp_path / "p.json").write_text(policy.dumps())
    assert "could not be checked" in cutline(fresh, "check", tmp_path / "p.json", status=1)["summary"]
    assert not api.check(bring(fresh, SOUND, "another"), policy).passed


def test_a_slim_edited_or_lapsed_rule_fails(workspace, policy):
    assert "slim" in api.check(workspace, api.Policy.loads(policy.dumps(slim=True))).rules[0].failure
    edited = policy.to_json()
    edited["rules"][0]["thresholds"] = {"flag": 0.001}
    assert "edited" in api.check(workspace, api.Policy.from_json(edited)).rules[0].failure
    import_frame(workspace, OLD.head(3)[["id"]].assign(gold=~OLD.gold.head(3)), track="t")
    assert "lapsed" in api.check(workspace, policy).rules[0].failure


def test_labels_that_cannot_bear_a_test_fail(workspace, policy):
    new = log(4000, 3, first=9000)
    import_frame(bring(workspace, new[["id", "score"]]), new[new.score > 0.6][["id", "gold"]], track="t")
    assert "not a random sample" in api.check(workspace, policy).rules[0].failure


@pytest.mark.parametrize("files", [[BAD, OLD], [pd.concat([OLD, BAD])], [pd.concat([OLD.tail(3000), BAD])]])
def test_the_tuning_cases_cannot_hide_a_break_in_another_workspace(policy, fresh, files):
    for cases in files:
        bring(fresh, cases)
    [rule] = api.check(fresh, policy).rules
    assert rule.verdict == "broken" and 370 <= rule.new_labelled <= 400


def test_new_cases_under_the_old_ids_all_count(policy, fresh):
    assert api.check(bring(fresh, BAD.assign(id=np.arange(400))), policy).rules[0].new_labelled == 400


def test_coarse_scores_under_the_old_ids_cannot_be_told_apart(workspace, fresh):
    policy = shipped(workspace, OLD.round(1))
    assert "cannot be told" in api.check(bring(fresh, log(3000, 5).round(1)), policy).rules[0].failure


def test_a_policy_with_no_record_fails_where_its_cases_may_be(policy, fresh):
    document = json.loads(policy.dumps())
    del document["rules"][0]["data"]["tuning_cases"]
    assert api.check(bring(fresh, SOUND), api.Policy.from_json(document)).passed
    assert "cannot be told" in api.check(bring(fresh, OLD), api.Policy.from_json(document)).rules[0].failure


def test_a_folder_imported_again_shows_its_bad_day(workspace):
    def day(number, **how):
        cases = log(2500, number, first=10_000 * number, **how)
        return cases.assign(gold=cases.gold.astype(object).where(np.arange(2500) % 5 == 0))

    days = [day(number) for number in range(1, 5)]
    policy = shipped(workspace, pd.concat(days))
    bring(workspace, pd.concat([*days, day(5, positives_at=-1)]))
    assert api.check(workspace, policy).rules[0].verdict == "broken"


@pytest.mark.parametrize(("later", "status"), [(12, 1), (2000, 0)])
def test_a_few_cases_after_midnight_do_not_clear_an_alarm(workspace, later, status):
    weeks = [log(2000), log(2000, 1, positives_at=-2), log(later, 2)]
    starts = pd.date_range("2026-03-02", periods=3, freq="7D")
    cases = pd.concat(week.assign(time=start) for week, start in zip(weeks, starts, strict=True))
    bring(workspace, cases.assign(id=np.arange(len(cases))).drop(columns="gold"))
    assert cutline(workspace, "monitor", "--threshold", 0.5, status=status)["needs_attention"] == bool(status)
