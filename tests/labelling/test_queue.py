import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from cutline.labelling.batches import add_labels, next_cases
from cutline.labelling.certifying import save_queue_rule
from cutline.labelling.queue import open_queue
from cutline.labelling.starting import start_queue
from cutline.labelling.status import queue_status
from cutline.policy import Policy
from cutline.rules.goals import Goal
from cutline.rules.run.single import evaluate
from cutline.rules.saved.export import export
from cutline.rules.saved.status import statuses
from cutline.schema.errors import InputError, SelectionError
from cutline.schema.selection import Selection
from cutline.store.workspace import Workspace
from cutline.studies.monitoring.check import check
from cutline.studies.monitoring.periods import monitor
from tests.support import cutline
from tests.traffic import add_gold, add_log, week, with_failures

TRACK, PRECISE = Selection("t"), Goal(min_precision=0.8, confidence=0.95)
LOG = week(n=12_000).assign(id=lambda log: [f"{i:06}" for i in range(len(log))], state="=1+1")
GOLD = dict(zip(LOG.id, LOG.gold, strict=True))


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    add_log(workspace := Workspace(tmp_path_factory.mktemp("log")), LOG)
    return workspace


@pytest.fixture
def workspace(imported, tmp_path):
    return Workspace(shutil.copytree(imported.root, tmp_path / "workspace"))


def label(workspace, n, size=30):
    for _ in range(n // size):
        status = add_labels(workspace, {id: GOLD[id] for id in next_cases(workspace, size).id})
    return status


def codes(result):
    return {notice.code for notice in result.warnings}


def test_from_an_unlabelled_log_to_a_certified_rule_that_the_runtime_applies(workspace):
    assert not start_queue(workspace, TRACK, PRECISE).certified
    status = label(workspace, 150)
    flagged = LOG.score >= status.threshold
    assert status.certified and LOG.gold[flagged].mean() >= 0.8 and flagged[LOG.gold].mean() > 0.6
    assert (status.labels_used, status.share) == (150, flagged.mean())
    save_queue_rule(workspace)
    policy = Policy.loads(export(workspace).dumps())
    assert policy.rules[0].certificate["labels_drawn"] == "queue" and statuses(workspace)[0].sound
    assert sum(policy.decide(score).action == "flag" for score in LOG.score[:500]) == flagged[:500].sum()
    assert evaluate(workspace, TRACK, threshold=0.5).n == 0  # no study sees a queue's labels

    label(workspace, 30)
    add_gold(workspace, LOG.sample(100, random_state=0))
    assert statuses(workspace)[0].sound
    add_gold(workspace, add_log(workspace, week(1, gap=0, n=3000).assign(score=0.99)).sample(200, random_state=0))
    assert statuses(workspace)[0].status == "broken"


@pytest.mark.parametrize("change", ["corrected", "rescored"])
def test_its_rule_lapses_with_what_it_rests_on(workspace, change):
    start_queue(workspace, TRACK, PRECISE)
    first = next_cases(workspace, 1).id[0]
    label(workspace, 90)
    save_queue_rule(workspace)
    if change == "corrected":
        assert "corrected_labels" in codes(add_labels(workspace, {first: not GOLD[first]}, correct=True))
    else:
        add_log(workspace, LOG.assign(score=LOG.score / 2))
    assert statuses(workspace)[0].status == "lapsed"


def test_a_batch_comes_back_from_a_spreadsheet(workspace, tmp_path):
    cutline(workspace, "queue", "start", "--min-precision", 0.8)
    cutline(workspace, "queue", "next", "-n", 20, "-o", file := tmp_path / "batch.csv")
    batch = pd.read_csv(file, dtype=str)
    assert list(batch) == ["id", "text", "gold", "reference"] and set(batch.text) == {"'=1+1"}
    batch["gold"] = ["Yes ", "TRUE", "1", "skip", None] * 4
    batch.assign(id=batch.id.astype(int))[::-1].to_csv(file, sep=";", index=False, encoding="utf-16")
    for summary in ("Added 12 labels (4 skipped, 4 left blank).", "Added 0 labels (16 already known, 4 left blank)."):
        result = cutline(workspace, "queue", "add", file)
        assert result["summary"].startswith(summary) and (result["labels_used"], result["skipped"]) == (12, 4)
    assert set(batch.id[4::5]) <= set(next_cases(workspace, 20).id)
    assert set(next_cases(workspace, 20, skipped=True).id) == set(batch.id[3::5])
    assert "conflicting_labels" in codes(add_labels(workspace, {batch.id[0]: "no"}))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda batch: batch.assign(gold=["yes", "maybe"]), "Row 2: 'maybe' is not an answer"),
        (lambda batch: batch.assign(gold="yes", id=batch.id.to_numpy()[::-1]), "Sort whole rows"),
        (lambda batch: pd.concat([batch.assign(gold="yes"), batch.assign(gold="no")]), "two different labels"),
        (lambda batch: batch.drop(columns="gold"), "needs the columns"),
    ],
)
def test_a_bad_batch_adds_nothing(workspace, change, words):
    start_queue(workspace, TRACK, PRECISE)
    with pytest.raises(InputError, match=words):
        add_labels(workspace, change(next_cases(workspace, 2)))
    assert queue_status(workspace).labels_used == 0


def test_people_labelling_at_once_get_different_cases_and_lose_nothing(workspace):
    def person(name):
        queue, seen = open_queue(Workspace(workspace.root)), []
        for _ in range(10):
            [case] = queue.next(1, labeller=name, hold=60)
            queue.add({case.position: "true"}, labeller=name)
            seen.append(case.id)
        return seen

    start_queue(workspace, TRACK, PRECISE)
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(person, "ab")
    assert len({*first, *second}) == queue_status(workspace).labels_used == 20
    assert open_queue(workspace).undo("a").id == first[-1] and queue_status(workspace).labels_used == 19


def test_another_goal_reads_other_cases_and_the_same_goal_resumes(workspace):
    start_queue(workspace, TRACK, PRECISE)
    label(workspace, 30)
    assert "queue_resumed" in codes(start_queue(workspace, TRACK, PRECISE))
    assert start_queue(workspace, TRACK, Goal(min_precision=0.7)).attempt == 2
    assert not {case.id for case in open_queue(workspace, 1).cases} & {
        case.id for case in open_queue(workspace, 2).cases
    }


@pytest.mark.parametrize("change", ["rescored", "later start"])
def test_the_same_goal_gets_a_new_queue_on_other_scores_or_from_another_start(workspace, change):
    start_queue(workspace, TRACK, PRECISE)
    label(workspace, 30)
    if change == "rescored":
        add_log(workspace, LOG.assign(score=LOG.score / 2))
    start = 0.02 if change == "later start" else None
    status = start_queue(workspace, TRACK, PRECISE, start=start)
    assert (status.queue, status.attempt, status.labels_used) == (2, 2, 0)
    assert start_queue(workspace, TRACK, PRECISE, start=start).queue == 2


def test_a_queue_resumes_where_a_second_attempt_would_have_too_few_cases(workspace):
    goal = Goal(max_error=0.001)
    start_queue(workspace, TRACK, goal)
    label(workspace, 30)
    assert "queue_resumed" in codes(start_queue(workspace, TRACK, goal))


def test_a_miss_budget_says_what_it_costs_and_a_scope_is_stated(workspace):
    status = start_queue(workspace, TRACK, Goal(max_miss=0.1))
    assert status.labels_to_next > 300 and "narrower promises" in status.advice
    start_queue(workspace, TRACK, Goal(max_miss=0.1), above=0.3)
    status = label(workspace, 300, 150)
    assert (LOG.score[LOG.gold & (LOG.score >= 0.3)] < status.threshold).mean() <= 0.1
    save_queue_rule(workspace)
    [rule] = export(workspace).rules
    assert "max_miss" not in rule.target and "The others are not covered" in rule.certificate["covers"]
    assert check(workspace, export(workspace)).rules[0].targets[0].target == "max_scoped_miss"


@pytest.mark.parametrize(
    ("goal", "options", "bad"),
    [
        (Goal(max_misses_per_request=0.02), {}, lambda at: (LOG.gold & (LOG.score < at)).mean()),
        (
            Goal(max_error=0.05),
            {},
            lambda at: ((LOG.score >= 0.5) != LOG.gold)[(LOG.score - 0.5).abs() + 0.5 >= at].mean(),
        ),
        (
            Goal(max_loss=0.01),
            {"fallback": "big"},
            lambda at: (((LOG.score >= 0.5) != LOG.gold) & ((LOG.score - 0.5).abs() + 0.5 >= at)).mean(),
        ),
    ],
    ids=["per request", "error", "cascade"],
)
def test_the_other_promises_hold_and_are_saved(workspace, goal, options, bad):
    add_log(workspace, LOG.assign(score=LOG.gold * 1.0), "big")
    start_queue(workspace, TRACK, goal, model="m", **options)
    assert bad(label(workspace, 400, 100).threshold) <= goal.limits[0].value
    save_queue_rule(workspace)
    assert statuses(workspace)[0].status == monitor(workspace).rules[0].status == "certified"


def test_a_survey_estimates_every_stop_and_skips_widen_it(workspace):
    start_queue(workspace, TRACK, survey=200)
    ids = next_cases(workspace, 300).id
    unsure = add_labels(workspace, {id: "skip" if place % 20 == 19 else GOLD[id] for place, id in enumerate(ids)})
    status = add_labels(workspace, {id: GOLD[id] for id in ids})
    assert (
        status.done
        and unsure.positive_rate.high > status.positive_rate.high > LOG.gold.mean() > status.positive_rate.low
    )
    precision, truth = (
        status.survey.rates["precision"],
        np.array([LOG.gold[LOG.score >= at].mean() for at in status.survey.thresholds]),
    )
    assert np.mean(~(truth < precision.low) & ~(truth > precision.high)) > 0.95
    with pytest.raises(SelectionError, match="no threshold to save"):
        save_queue_rule(workspace)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((), "Give a goal"),
        (("--max-loss", 0.01), "--fallback"),
        (("--max-error", 0), "No number of labels"),
        (("--max-error", 0.0001), "Import more traffic"),
        (("--min-precision", 0.8, "--min-recall", 0.8), "cannot certify"),
        (("--min-precision", 0.8, "--above", 0.5), "goes with a miss budget"),
    ],
)
def test_a_queue_that_cannot_work_is_refused(workspace, arguments, words):
    assert words in cutline(workspace, "queue", "start", *arguments, status=2)["error"]


@pytest.mark.parametrize("form", ["today's", "without a digest", "without references"])
def test_another_workspaces_batch_is_refused_though_its_ids_are_the_same(tmp_path, form):
    batches = []
    for name in ("first", "other"):
        add_log(workspace := Workspace(tmp_path / name), LOG[:500].assign(state=f"a text of the {name} workspace"))
        start_queue(workspace, TRACK, PRECISE)
        batch = next_cases(workspace, 5).assign(gold="yes")
        if form == "without a digest":
            batch["reference"] = batch.reference.str.rpartition("_")[0]
        batches.append(batch.drop(columns="reference") if form == "without references" else batch)
    with pytest.raises(InputError, match="from another workspace"):
        add_labels(workspace, batches[0])
    assert queue_status(workspace).labels_used == 0
    assert add_labels(workspace, batches[1]).labels_used == 5


def test_a_queue_closes_with_its_track_and_opens_when_that_is_undone(workspace):
    start_queue(workspace, TRACK, PRECISE)
    label(workspace, 30)
    cutline(workspace, "undo")
    with pytest.raises(SelectionError, match="no longer in the workspace"):
        next_cases(workspace)
    cutline(workspace, "redo")
    cutline(workspace, "remove", "track", "t")
    add_log(workspace, LOG[:100].assign(state="another text"))
    with pytest.raises(SelectionError, match="closed when its track 't' was removed"):
        next_cases(workspace)
    assert cutline(workspace, "queue", "list")["queues"] == []
    cutline(workspace, "undo")
    cutline(workspace, "undo")
    assert queue_status(workspace).labels_used == len(next_cases(workspace)) == 30


def test_no_queue_starts_on_a_track_with_a_damaged_part(workspace):
    add_log(workspace, week(1, n=100))
    next(workspace.root.glob("parts/0002-answers-*")).write_bytes(b"")
    with pytest.raises(SelectionError, match="damaged"):
        start_queue(workspace, TRACK, PRECISE)


def test_the_models_that_could_have_been_picked_share_the_risk(workspace):
    first = start_queue(workspace, TRACK, PRECISE)
    add_log(workspace, LOG, model="rival")
    assert start_queue(workspace, TRACK, PRECISE, model="m").queue == first.queue
    assert (first.goal.searched, start_queue(workspace, TRACK, PRECISE, model="rival").goal.searched) == (1, 2)


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("goal", [PRECISE, Goal(max_error=0.1)])
def test_shares_are_of_all_requests_with_failed_ones_and_whole_groups(tmp_path, goal, grouped):
    log = with_failures(LOG)
    if grouped:  # the low scores come in fours
        log["group"] = np.where(log.score < 0.03, "g" + (log.index // 16).astype(str), log.id)
    add_log(workspace := Workspace(tmp_path), log)
    start_queue(workspace, TRACK, goal)
    status = label(workspace, 120, size=60)
    if goal is PRECISE:
        acted = log.score.isna() | (log.score >= status.threshold)
    else:
        acted = np.maximum(log.score, 1 - log.score).round(9) >= round(status.threshold, 9)
    assert status.share == pytest.approx(acted.mean()) and f"{acted.mean():.1%} of cases" in status.summary


def test_a_survey_counts_failed_requests_as_flagged(tmp_path):
    log = add_log(workspace := Workspace(tmp_path), with_failures(LOG))
    start_queue(workspace, TRACK, survey=60)
    for row in label(workspace, 60, size=60).estimates:
        flagged = log.score.isna() | (log.score >= row["threshold"])
        assert (row["flag_rate"].count, row["flag_rate"].total) == (flagged.sum(), len(log))
