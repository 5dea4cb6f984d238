"""`check` and `diff` on a machine that has only policies and files."""

import json

import numpy as np
import pandas as pd
import pytest

import cutline as api
from cutline.policy import Policy
from tests.shipped import drifted, ship
from tests.support import cutline
from tests.traffic import add_log, week


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    rule = ship(workspace := api.Workspace(folder / "tuning"))
    api.export(workspace, folder / "old.json")
    api.evaluate(workspace, api.Selection(), threshold=0.7, save=True)
    api.export(workspace, folder / "new.json")
    sound, bad = week(1, gap=3), drifted(n=3000)
    tables = {"sound": sound, "bad": bad, "scores": bad.drop(columns="gold"), "gold": bad[["id", "gold"]]}
    for name, table in (tables | {"tuning": week(gap=3), "elsewhere": bad.assign(track="other")}).items():
        table.to_csv(folder / f"{name}.csv", index=False)
    return folder, sound.score.between(rule.thresholds["flag"], 0.7, "left").mean()


@pytest.mark.parametrize(
    ("names", "status", "verdict"),
    [
        ("sound", 0, "no_evidence"),
        ("bad", 1, "broken"),
        ("scores gold", 1, "broken"),
        ("gold scores", 1, "broken"),
        ("scores", 0, "too_few"),
        ("tuning", 0, "too_few"),
        ("elsewhere", 1, "too_few"),
    ],
)
def test_check_takes_the_files_for_the_new_cases_and_stores_nothing(files, workspace, names, status, verdict):
    folder, _ = files
    checked = cutline(
        workspace, "check", folder / "old.json", *(folder / f"{name}.csv" for name in names.split()), status=status
    )
    assert checked["rules"][0]["verdict"] == verdict and not workspace.imports()


def test_another_models_file_is_tried_in_the_place_of_the_rules_own(files, workspace):
    checked = cutline(workspace, "check", files[0] / "old.json", files[0] / "bad.csv", "--model", "next", status=1)
    assert checked["rules"][0]["verdict"] == "broken"


def test_diff_fails_over_its_limit_or_where_it_cannot_tell(files, workspace):
    folder, changed = files
    old, new, cases = folder / "old.json", folder / "new.json", folder / "sound.csv"
    assert cutline(workspace, "diff", old, new, cases, "--max-changed", 0.05)["changed_share"] == pytest.approx(changed)
    assert "Over the limit" in cutline(workspace, "diff", old, new, cases, "--max-changed", 0.001, status=1)["summary"]
    assert cutline(workspace, "diff", old, new, folder / "scores.csv", "--max-changed", 0.5)["passed"]
    assert cutline(workspace, "diff", old, new, "--max-changed", 1, status=1)["changed_share"] is None
    assert cutline(workspace, "diff", old, old, "--max-changed", 0)["passed"]
    assert "not a share" in cutline(workspace, "diff", old, new, "--max-changed", 5, status=2)["error"]


def test_a_range_of_time_keeps_a_weeks_warnings(workspace):
    ship(workspace)
    add_log(workspace, drifted())
    [whole, ranged] = (api.monitor(workspace, api.Selection(since=since)) for since in (None, "2026-03-09"))
    assert ranged.periods == whole.periods[1:] and "score_shift" in {notice.code for notice in ranged.warnings}
    assert "No case is from" in cutline(workspace, "monitor", "--since", "2026-04-01", status=1)["summary"]


@pytest.mark.parametrize(
    ("options", "times", "attention"),
    [
        ({"track": "t", "model": "week1"}, True, True),
        ({"track": "other", "model": "m"}, True, True),
        ({"track": "week1", "model": "week1"}, True, True),
        ({"track": "other", "model": "m"}, False, False),
        ({"track": "other", "model": "rival"}, True, False),
    ],
)
def test_a_rule_needs_attention_when_its_newest_traffic_went_elsewhere(workspace, tmp_path, options, times, attention):
    ship(workspace)
    week(1, n=500).drop(columns=["gold", *["time"] * (not times)]).to_csv(tmp_path / "week1.csv", index=False)
    api.import_files(workspace, tmp_path / "week1.csv", **options)
    assert (api.monitor(workspace).needs_attention, api.statuses(workspace)[0].sound) == (attention, not attention)


def test_a_rival_on_the_same_cases_is_no_alarm(workspace):
    ship(workspace)
    add_log(workspace, week(gap=3), "rival")
    assert api.monitor(workspace).passed and api.statuses(workspace)[0].sound


def detector_scores(seed, gap):
    """A probability, and a distance that is lower for a yes."""
    rng = np.random.default_rng(seed)
    gold = rng.random(600) < 0.4
    a, b = rng.normal(gap * (gold - 0.5), size=(2, 600))
    columns = {"id": np.arange(600) + 600 * seed, "gold": gold, "a": 1 / (1 + np.exp(-a)), "b": 50 - 10 * b}
    return pd.DataFrame(columns).round(4)


@pytest.fixture(scope="module")
def guards(tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("guards"), detector_scores(0, gap=3)
    workspace, raw = api.Workspace(folder / "tuning"), {"scale": "raw", "lower_is_positive": True}
    for model, options in (("a", {}), ("b", raw)):
        api.import_frame(workspace, table[["id", "gold"]].assign(score=table[model]), track="t", model=model, **options)
    for name, budget in (("old", 0.05), ("new", 0.3)):
        api.any_of(workspace, api.Selection("t"), api.Goal(max_miss=budget), models=["a", "b"], splits=0, save=True)
        api.export(workspace, folder / f"{name}.json")
    return folder / "old.json", folder / "new.json"


@pytest.mark.parametrize("form", ["columns", "rows", "decision log"])
@pytest.mark.slow
def test_a_guards_file_may_mix_raw_scores_and_probabilities(guards, workspace, tmp_path, form):
    table, files = detector_scores(1, gap=0.5), [tmp_path / "later.csv"]
    old, new = map(Policy.load, guards)
    responses = table[["a", "b"]].to_dict("records")
    if form == "decision log":
        files.append(tmp_path / "log.jsonl")
        records = (old.record(response, id=case) for response, case in zip(responses, table.id, strict=True))
        files[1].write_text("\n".join(map(json.dumps, records)))
    long = table.melt(["id", "gold"], var_name="model", value_name="score")
    {"columns": table, "rows": long, "decision log": table[["id", "gold"]]}[form].to_csv(files[0], index=False)
    before, after = (np.array([made.action for made in policy.decide_all(responses)]) for policy in (old, new))
    [target] = cutline(workspace, "check", guards[0], *files, status=1)["rules"][0]["targets"]
    assert target["verdict"] == "broken" and f"{np.sum(before[table.gold] == 'pass')} of" in target["summary"]
    assert cutline(workspace, "diff", *guards, *files)["changed_share"] == pytest.approx(np.mean(before != after))
