"""From a break to a certified rule again, for the kinds that no walk can certify."""

import numpy as np
import pandas as pd
import pytest

import cutline as api
from cutline import Goal, Selection
from cutline.labelling.queue import open_queue
from cutline.policy import Policy
from cutline.stats.audit import FAILED, IGNORED, KEPT, first_that_counts
from tests.shipped import drifted, label
from tests.support import cutline
from tests.traffic import add_gold, add_log, week, with_failures

SLOW = [pytest.mark.slow]


def two_models(workspace, number, gap, *, timed=True):
    log = week(number, n=4000, prevalence=0.3, gap=gap).assign(lang=["en", "de"] * 2000)
    noise = np.random.default_rng(number).normal(0, 0.5, len(log))
    log["big"] = (1 / (1 + np.exp(1 + noise - 1.2 * gap * log.gold + (gap < 3) * log.gold))).round(5)
    log = log if timed else log.drop(columns="time")
    add_log(workspace, log.drop(columns="big"))
    add_log(workspace, log[["id", "gold"]].assign(score=log.big), "big")
    return log


def decided(policy, log):
    models = [model.name for model in policy.rules[0].models]
    for case in log.itertuples():
        scores = {"m": case.score, "big": case.big}
        if policy.rules[0].kind == "cascade":
            decisions = (policy.decide(scores[model], model=model) for model in models)
            yield next(decision for decision in decisions if decision.action != "escalate")
        else:
            yield policy.decide(scores if len(models) > 1 else case.score, slice=case.lang)


@pytest.mark.parametrize(
    ("command", "timed"),
    [
        ("band --model m --max-miss 0.1 --min-precision 0.8", True),
        pytest.param("band --model m --max-miss 0.1 --min-precision 0.8", False, marks=SLOW),
        pytest.param("band --model m --model big --by lang --max-miss 0.1 --max-false-alarm 0.1", True, marks=SLOW),
        pytest.param("tune --model m --max-miss 0.1 --by lang", True, marks=SLOW),
        pytest.param("tune --model m --max-miss 0.1 --max-false-alarm 0.7", True, marks=SLOW),
        pytest.param("any --model m --model big --max-miss 0.1", True, marks=SLOW),
        pytest.param("gate --model m --max-miss 0.1", False, marks=SLOW),
        pytest.param("cascade m big --max-error 0.1 --abstain", True, marks=SLOW),
    ],
)
@pytest.mark.slow
def test_any_kind_is_audited_and_fixed(workspace, command, timed):
    add_gold(workspace, two_models(workspace, 0, 3.5, timed=timed))
    cutline(workspace, *command.split(), "--splits", 1, "--save")
    log = two_models(workspace, 1, 1.5, timed=timed)
    api.start_audit(workspace)
    audited = label(workspace, log, size=40)
    assert audited.verdict == "broken" and "--fix" in cutline(workspace, "monitor", status=1)["rules"][0]["advice"]
    started = api.start_fix(workspace)
    assert started.labels_used > 0 and f"{started.labels_expected:,} random" in started.summary
    assert api.start_fix(workspace).queue == started.queue
    fixed = label(workspace, log, size=2000, most=4000)
    assert fixed.certified and "From the old rule to the new" in fixed.summary
    assert fixed.fix.before.rate.value > 0.1 > fixed.fix.after.rate.value
    api.save_queue_rule(workspace)
    policy = Policy.loads(api.export(workspace).dumps())
    assert api.statuses(workspace)[0].sound and api.check(workspace, policy).passed
    decisions = pd.DataFrame(decided(policy, log))
    if "abstain" in command:
        assert ((decisions.answer == "true") != log.gold)[decisions.action == "accept"].mean() <= 0.1
    else:
        assert decisions.action[log.gold].isin(["allow", "pass", "skip"]).mean() <= 0.1
    queue = open_queue(workspace)
    queue.undo("")
    assert api.statuses(workspace)[0].status == "lapsed"


@pytest.mark.slow
def test_a_guard_on_several_questions_is_labelled_by_one_joint_question(workspace):
    def harms(number, gap):
        logs = {name: week(number, n=3000, prevalence=0.15, gap=gap, seed=seed) for seed, name in enumerate("ab")}
        for name, log in logs.items():
            api.import_frame(workspace, log.drop(columns=["gold"] * number), track="t", model="m", question=name)
        return logs["a"].assign(gold=logs["a"].gold | logs["b"].gold)

    harms(0, 3.5)
    api.band(workspace, Selection("t", question="a"), questions=["a", "b"], max_miss=0.1, save=True)
    log = harms(1, 1.5)
    api.start_audit(workspace)
    assert open_queue(workspace).plan.prompt == "a or b?"
    assert label(workspace, log, size=40).verdict == "broken" and api.statuses(workspace)[0].status == "broken"
    assert api.start_fix(workspace).labels_used > 0 and label(workspace, log, size=2000).certified
    api.save_queue_rule(workspace)
    assert api.statuses(workspace)[0].sound


def test_a_miss_budget_on_groups_is_audited_on_one_positive_of_each(workspace):
    def chats(number, gap):
        log = week(number, n=4000, prevalence=0.3, gap=gap)
        return add_log(workspace, log.assign(group=[f"{number}-{row // 4}" for row in range(len(log))]))

    add_gold(workspace, chats(0, 3.5))
    api.tune(workspace, Selection("t"), Goal(max_miss=0.1), splits=0, save=True)
    log = chats(1, 1.5)
    api.start_audit(workspace)
    assert label(workspace, log, size=1).verdict == "broken"
    queue = open_queue(workspace)
    read = log.set_index("id").loc[[queue.cases[answer.position].id for answer in queue.file.answers()]]
    assert read.groupby("group").gold.sum().max() == 1 and read.groupby("group").size().max() > 1
    assert queue.audit(queue.file.answers()).tests[0].reading.n == read.gold.sum()


def test_a_group_counts_only_its_first_positive():
    truth, follows = np.array([[0, 1, 1, 1, 0, 0, 1], [0, 1, 1, 0, 1, 0, 1]], dtype=bool)
    stakes, every = (np.array([KEPT, FAILED] * 4)[:7], np.full(7, IGNORED)), np.ones(7, dtype=bool)
    if_true, _ = first_that_counts(*stakes, truth, every, ~every, follows)
    assert np.flatnonzero(if_true == IGNORED).tolist() == [2, 4]


@pytest.mark.parametrize("timed", [True, pytest.param(False, marks=SLOW)])
def test_a_fix_counts_failed_requests_in_its_shares_and_cases_a_day(workspace, timed):
    columns = [] if timed else ["time"]
    add_gold(workspace, add_log(workspace, with_failures(week(gap=3), 0.1).drop(columns=columns)))
    cutline(workspace, "tune", "--min-precision", 0.8, "--splits", 1, "--save")
    log = add_log(workspace, with_failures(drifted()).drop(columns=columns))
    api.start_fix(workspace)
    fix = label(workspace, log, size=100, until=lambda status: status.certified).fix
    for side in (fix.before, fix.after):
        flagged = log.score.isna() | (log.score >= side.threshold)
        assert side.share == pytest.approx(flagged.mean())
        assert side.per_day == (pytest.approx(flagged.sum() / 7, rel=1e-3) if timed else None)


@pytest.mark.slow
@pytest.mark.parametrize("timed", [True, False])
def test_a_fix_on_a_random_sample_counts_failed_requests_too(workspace, timed):
    columns = [] if timed else ["time"]
    add_gold(workspace, add_log(workspace, week(n=4000, prevalence=0.3).drop(columns=columns)))
    cutline(workspace, "tune", "--max-miss", 0.1, "--max-false-alarm", 0.7, "--splits", 1, "--save")
    log = add_log(workspace, with_failures(week(1, n=4000, prevalence=0.3, gap=1.5), 0.3).drop(columns=columns))
    api.start_fix(workspace)
    fix = label(workspace, log, size=2000, most=4000).fix
    for side in (fix.before, fix.after):
        flagged = log.score.isna() | (log.score >= side.threshold)
        assert side.share == pytest.approx(flagged.mean(), abs=1e-9 if timed else 0.04)
