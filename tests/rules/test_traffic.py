"""Unlabelled traffic, and labels that are not a random part of it."""

import numpy as np
import pandas as pd
import pytest

from cutline.importers.importing import import_frame
from cutline.rules.assumptions import Assumptions
from cutline.rules.goals import Goal
from cutline.rules.run.pipelines import cascade, gate, review
from cutline.rules.run.single import evaluate, tune
from cutline.rules.saved.export import export
from cutline.rules.saved.status import statuses
from cutline.schema.errors import InputError
from cutline.schema.prices import Price
from cutline.schema.selection import Selection
from cutline.store.workspace import Workspace
from cutline.studies.monitoring.check import check
from tests.step_records import step, store
from tests.support import cutline
from tests.traffic import add_gold, add_log, mostly_flagged, week

TRACK, MISS = Selection("t"), Goal(max_miss=0.05, confidence=0.95)


def first_week(workspace):
    return add_log(workspace, week())


@pytest.fixture
def log(workspace, fill):
    return fill(workspace, first_week)


def codes(result):
    return {notice.code for notice in result.warnings}


def test_a_capacity_needs_no_label_and_is_saved_as_tuned(workspace, log):
    result = tune(workspace, TRACK, Goal(max_flagged_per_day=30, on_average=True), save=True)
    assert result.threshold == log.score.nlargest(210).min()
    assert result.traffic.flagged_per_day == pytest.approx(30, rel=1e-4) and result.in_sample.miss_rate.value is None
    add_gold(workspace, log.sample(50, random_state=0))
    assert statuses(workspace)[0].status == "tuned"


def test_a_capacity_needs_times(workspace):
    add_log(workspace, week().drop(columns="time"))
    for option in (("--max-flagged-per-day", 5), ("--max-miss", 0.1, "--since", "2026-03-02")):
        assert "--map time=" in cutline(workspace, "tune", *option, status=2)["error"]


def test_a_range_of_time_leaves_out_its_end_and_follows_zones(workspace, log):
    def n(**bounds):
        return evaluate(workspace, Selection("t", **bounds), threshold=0.5).traffic.n

    assert (n(since="2026-03-03", until="2026-03-05"), n(until="2026-03-03T12:00+12:00")) == (2000, 1000)
    with pytest.raises(InputError, match="not a time"):
        n(since="03/04/2026")


def test_labels_from_the_flagged_cases_certify_nothing_of_any_kind(workspace, log):
    add_log(workspace, log.assign(score=np.where(log.gold, 0.9, 0.1))[log.index < 7000], "big")
    add_gold(workspace, mostly_flagged(log).assign(split="dev"))
    results = [
        tune(workspace, TRACK, MISS, model="m", splits=2),
        gate(workspace, TRACK, model="m", max_miss=0.05, confidence=0.95),
        review(workspace, TRACK, screen="m", reviewer="big", max_dropped=0.05, confidence=0.95),
        cascade(workspace, TRACK, models=["m", "big"], max_error=0.3, confidence=0.95),
    ]
    assert all(not result.feasible and "labels_not_random" in codes(result) for result in results)
    assert not tune(workspace, TRACK, Goal(max_miss=0.05, certify=False), model="m", splits=2, save=True).saved


def test_a_split_given_only_to_labelled_cases_does_not_hide_their_bias(workspace, log):
    import_frame(workspace, mostly_flagged(log)[["id", "gold"]].assign(split="dev"), track="t")
    assert not tune(workspace, TRACK, MISS, tune_on="dev", splits=2).feasible


def test_a_certificate_that_assumed_random_labels_lapses_when_the_log_refutes_it(workspace):
    import_frame(workspace, mostly_flagged(week()), track="t", model="m")
    assert (
        "assumes that the labelled cases are a random"
        in tune(workspace, TRACK, MISS, splits=2, save=True).certificate.covers
    )
    add_log(workspace, week())
    [status] = statuses(workspace)
    assert (status.status, codes(status)) == ("lapsed", {"labels_not_random"})


def test_later_biased_labels_neither_reassure_nor_lapse_a_tested_certificate(workspace, log):
    add_gold(workspace, log.sample(2500, random_state=0))
    assert tune(workspace, TRACK, MISS, splits=2, save=True).certificate.labels_drawn == "tested-random"
    later = add_log(workspace, week(1, gap=2, prevalence=0.2))
    add_gold(workspace, mostly_flagged(later))
    [found] = check(workspace, export(workspace)).rules
    assert (found.verdict, found.status) == ("too_few", "certified") and "labels_not_random" in codes(found)
    workspace.undo()
    add_gold(workspace, later.sample(1500, random_state=0))
    assert statuses(workspace)[0].status == "broken"


@pytest.mark.parametrize("sampling", ["by-score", "by-class"])
def test_reweighted_figures_hold_the_truth(workspace, log, sampling):
    strata = log.gold if sampling == "by-class" else pd.qcut(log.score, [0, 0.5, 0.75, 0.875, 0.9375, 1])
    add_gold(workspace, log.groupby(strata, observed=True).sample(200, random_state=0))
    cutline(workspace, "track", "t", "--sampling", sampling)
    result, flagged = evaluate(workspace, TRACK, threshold=0.3), log.score >= 0.3
    truths = (log.gold[flagged].mean(), flagged[log.gold].mean(), log.gold.mean())
    for found, truth in zip((result.precision, result.recall, result.traffic.positive_rate), truths, strict=True):
        assert found.low < truth < found.high and found.value == pytest.approx(truth, rel=0.25)
    assert result.flag_rate.value == flagged.mean() and "reweighted" in codes(result)
    assert tune(workspace, TRACK, MISS, splits=2).feasible == (sampling == "by-class")
    assert not tune(workspace, TRACK, Goal(min_precision=0.5, confidence=0.95), splits=2).feasible


def test_a_range_of_scores_with_no_label_is_not_reweighted(workspace, log):
    add_gold(workspace, log.nlargest(100, "score"))
    cutline(workspace, "track", "t", "--sampling", "by-score")
    result = evaluate(workspace, TRACK, threshold=0.3)
    assert "not_reweighted" in codes(result) and result.traffic.positive_rate.value is None


def test_weights_reach_every_study_as_repeated_cases_would(workspace, tmp_path):
    rows = week(n=150, prevalence=0.4).drop(columns="time").assign(w=np.arange(150) % 4 + 1, channel=["a", "b"] * 75)
    repeated, plain = (
        rows.loc[rows.index.repeat(rows.w)].assign(id=lambda frame: np.arange(len(frame))),
        Workspace(tmp_path / "plain"),
    )
    for own, frame, options in ((workspace, rows, {"map": {"weight": "w"}}), (plain, repeated, {})):
        for model, power in (("m", 1), ("n", 0.3)):
            import_frame(own, frame.assign(score=frame.score**power), track="t", model=model, **options)
            own.settings.set_price(model, Price(per_call=power))
    for command, keys in {
        "compare m n": ("accuracy_a", "accuracy_b"),
        "calibration --model m": ("ece", "ece_positive", "brier"),
        "review --screen n --reviewer m --threshold 0.6": ("review_rate", "miss_rate", "saving"),
        "gate --model m --threshold 0.3": ("call_rate", "miss_rate", "max_saving"),
        "cascade n m --threshold 0.7": ("local_share", "accuracy", "cost_per_million"),
        "tune --model m --best-f1": ("threshold",),
    }.items():
        ours, theirs = (cutline(own, *command.split()) for own in (workspace, plain))
        assert [ours[key] for key in keys] == pytest.approx([theirs[key] for key in keys]), command


def test_costs_come_from_all_the_traffic(workspace, log):
    labelled = add_gold(workspace, mostly_flagged(log))
    add_log(workspace, labelled.assign(score=np.where(labelled.gold, 0.9, 0.1)), "big")
    for model, price in (("m", 1e-6), ("big", 1e-4)):
        workspace.settings.set_price(model, Price(per_call=price))
    sent, unsure = (log.score >= 0.2).mean(), log.score.between(0.1, 0.9, "neither").mean()
    reviewed = review(workspace, TRACK, screen="m", reviewer="big", threshold=0.2, splits=2)
    gated = gate(workspace, TRACK, model="m", threshold=0.2, assume=Assumptions(call_cost=1e-4))
    chained = cascade(workspace, TRACK, models=["m", "big"], threshold=0.9)
    assert (reviewed.review_rate.value, gated.call_rate.value, 1 - chained.local_share.value) == pytest.approx(
        (sent, sent, unsure)
    )
    assert [result.cost_per_million for result in (reviewed, gated, chained)] == pytest.approx(
        [1 + 100 * sent] * 2 + [1 + 100 * unsure]
    )


def test_a_judges_failure_rate_is_corrected_for_its_mistakes(workspace):
    log = week(prevalence=0.1)
    verdict = np.where(np.random.default_rng(7).random(len(log)) < 0.15, ~log.gold, log.gold)
    add_log(workspace, log.assign(score=verdict * 1.0))
    add_gold(workspace, log.sample(400, random_state=0))
    traffic = evaluate(workspace, TRACK, threshold=0.5).traffic
    assert traffic.positive_rate.low < log.gold.mean() < traffic.positive_rate.high < traffic.flag_rate.value


def test_steps_labelled_only_where_the_agent_was_sure_certify_nothing(workspace):
    records = [step(f"t{i}", p=i / 400, correct=True if i > 300 else None) for i in range(400)]
    result = cutline(store(workspace, records), "steps", "--max-task-error", 0.1, "--confidence", 0.95)
    assert not result["certified"] and "labels_not_random" in [warning["code"] for warning in result["warnings"]]
