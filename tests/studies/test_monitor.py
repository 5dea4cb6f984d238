import numpy as np
import pytest

from cutline.rules.goals import Goal
from cutline.rules.run.single import tune
from cutline.schema.errors import SelectionError
from cutline.schema.selection import Selection
from cutline.studies.monitoring.periods import monitor
from tests.support import add_scores, cutline
from tests.traffic import add_gold, add_log, mostly_flagged, week


def test_periods_match_a_group_by(workspace):
    log = add_log(workspace, week()[500:])
    add_log(workspace, week(1))
    days = cutline(workspace, "monitor", "--threshold", 0.5, "--by", "day", "--until", "2026-03-09")["periods"]
    expected = (log.score >= 0.5).groupby(log.time.dt.date.astype(str)).agg(["size", "mean"])
    assert [(day["start"], day["n"], day["flag_rate"]) for day in days] == list(expected.itertuples(name=None))
    assert [period.start for period in monitor(workspace, threshold=0.5).periods] == ["2026-03-02", "2026-03-09"]


def test_it_says_when_a_rule_needs_attention_and_why(workspace):
    add_gold(workspace, add_log(workspace, week().assign(version="v1")).sample(2500, random_state=0))
    tune(workspace, Selection("t"), Goal(max_miss=0.1, confidence=0.95), splits=2, save=True)
    labelled = add_gold(workspace, add_log(workspace, week(1)).sample(800, random_state=0))
    calm = monitor(workspace)
    assert not calm.needs_attention and "needs no attention" in calm.summary
    assert calm.periods[1].targets[0].observed.total == labelled.gold.sum()
    changed = week(2, prevalence=0.2).assign(version="v2")
    add_log(workspace, changed.assign(score=changed.score.where(np.arange(7000) % 10 > 0)))
    add_gold(workspace, mostly_flagged(changed))
    result = monitor(workspace)
    found = {notice.code for notice in result.periods[2].warnings}
    assert result.needs_attention and found == {
        "share_shift",
        "score_shift",
        "new_version",
        "failures",
        "labels_not_random",
    }
    assert result.periods[2].targets[0].observed.value is None


def test_a_capacity_is_watched(workspace):
    add_log(workspace, week())
    tune(workspace, Selection("t"), Goal(max_flagged_per_day=30), save=True)
    add_log(workspace, week(1, n=14_000))
    assert [[notice.code for notice in period.warnings] for period in monitor(workspace).periods] == [
        [],
        ["over_capacity"],
    ]


def test_cases_with_no_time_are_placed_at_their_import(workspace):
    result = monitor(add_scores(workspace, [1, 0], m=[0.9, 0.1]), threshold=0.5, by="day")
    assert (result.periods[0].start, result.warnings[0].code) == (workspace.imports()[0].at[:10], "no_times")
    with pytest.raises(SelectionError, match="No threshold has been saved"):
        monitor(workspace)
