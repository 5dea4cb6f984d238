"""Tuning every track, carrying a policy over, and comparing and slimming policies."""

import json
from dataclasses import replace

import jsonschema
import numpy as np
import pandas as pd
import pytest

from cutline.importers.importing import import_frame
from cutline.policy import Policy
from cutline.rules.goals import Goal
from cutline.rules.run.whole_policy import carry_over, tune_all
from cutline.rules.saved.export import export, policy_schema
from cutline.rules.saved.status import statuses
from cutline.store.workspace import Workspace
from cutline.studies import overview as overviews
from cutline.studies.monitoring.changes import diff
from tests.support import cutline

GOAL = Goal(max_miss=0.1, confidence=0.95)


def scores(sizes, seed=0, gap=2.5):
    track = np.repeat(list(sizes), list(sizes.values()))
    gold = np.arange(len(track)) % 3 == 0
    score = 1 / (1 + np.exp(1 - np.random.default_rng(seed).normal(gap * gold)))
    return pd.DataFrame({"track": track, "id": np.arange(len(track)), "gold": gold, "score": score})


SIZES = {"a": 600, "b": 900, "tiny": 30}
OLD, NEW = scores(SIZES), scores(SIZES, 1, gap=3.5)


@pytest.fixture
def workspace(tmp_path):
    import_frame(workspace := Workspace(tmp_path / "workspace"), OLD, model="old")
    return workspace


def thresholds(workspace):
    return {rule.tracks[0]: rule.thresholds["flag"] for rule in export(workspace).rules}


def test_tuning_all_previews_then_saves_what_each_track_alone_would_get(workspace):
    draft = tune_all(workspace, GOAL, splits=0)
    assert not workspace.settings.rules()
    assert [(row.track, row.labels_needed) for row in draft.left_out] == [("tiny", 29)]
    assert cutline(workspace, "tune", "--all", "--max-miss", 0.1, "--confidence", 0.95, "--save")["saved"]
    for track, threshold in thresholds(workspace).items():
        alone = cutline(workspace, "tune", "--track", track, "--max-miss", 0.1, "--confidence", 0.95)
        assert alone["threshold"] == threshold
    assert [status.status for status in statuses(workspace)] == ["certified"] * 2


def test_choosing_each_tracks_model_is_paid_for_in_its_certificate(workspace):
    import_frame(workspace, NEW, model="new")
    chosen, named = (
        tune_all(workspace, replace(GOAL, searched=1), model=model, splits=0).rules[1] for model in (None, "new")
    )
    assert chosen.model == "new" and chosen.thresholds["flag"] < named.thresholds["flag"]


def test_carrying_over_retunes_and_lists_the_cases_that_change(workspace):
    tune_all(workspace, GOAL, splits=0, save=True)
    import_frame(workspace, NEW, model="new")
    before, draft = thresholds(workspace), carry_over(workspace, "new", splits=0, save=True)
    after, kept = thresholds(workspace), OLD.track != "tiny"
    changed = kept & ((OLD.score >= OLD.track.map(before)) != (NEW.score >= NEW.track.map(after)))
    assert sorted(draft.changed_cases().id.astype(int)) == OLD.id[changed].tolist()
    assert [(row.model, row.status) for row in draft.rules] == [("new", "certified")] * 2
    assert after == {row.track: row.thresholds["flag"] for row in tune_all(workspace, GOAL, model="new").rules}


def test_with_no_labels_it_flags_the_same_share_and_promises_nothing(workspace):
    tune_all(workspace, GOAL, splits=0, save=True)
    log = NEW.drop(columns="gold").assign(id=NEW.id + 10_000)
    import_frame(workspace, log, model="new")
    before, draft = thresholds(workspace), carry_over(workspace, "new", splits=0, save=True)
    for track, threshold in thresholds(workspace).items():
        was = (OLD.score[OLD.track == track] >= before[track]).mean()
        assert (log.score[log.track == track] >= threshold).mean() == pytest.approx(was)
    assert "not certified" in draft.rules[0].summary
    assert [status.status for status in statuses(workspace)] == ["manual"] * 2


def test_a_diff_says_what_changes_on_the_cases_and_a_slim_file_is_no_change(workspace, tmp_path):
    tune_all(workspace, GOAL, splits=0, save=True)
    cutline(workspace, "export", "--slim", "-o", path := tmp_path / "slim.json")
    jsonschema.validate(json.loads(path.read_text()), json.loads(policy_schema()))
    assert len(path.read_text().splitlines()) <= 25
    assert Policy.load(path).decide(OLD.score, track="a") == export(workspace).decide(OLD.score, track="a")
    assert diff(workspace, path).changed == 0
    before = thresholds(workspace)["a"]
    cutline(workspace, "evaluate", "--track", "a", "--threshold", 0.9, "--save")
    found = diff(workspace, path)
    assert (found.changed, found.unchanged) == (1, 1)
    assert found.effects[0].changed_cases == OLD.score[OLD.track == "a"].between(before, 0.9).sum()


def test_many_tracks_read_at_once_give_the_rows_of_each_alone(tmp_path, monkeypatch):
    table = scores({f"t{number}": 20 + number for number in range(12)})
    table.loc[3, "score"], table.loc[table.track == "t5", "gold"] = np.nan, False
    table.loc[table.track == "t7", "score"] = 1 - table.score
    import_frame(workspace := Workspace(tmp_path), table, model="m")
    assert len(overviews._many_rows(workspace)) == 11
    at_once = overviews.overview(workspace)
    monkeypatch.setattr(overviews, "MANY", 99)
    assert overviews.overview(workspace) == at_once
