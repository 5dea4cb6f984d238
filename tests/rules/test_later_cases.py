"""A saved rule meets later cases: their slices spelt in other ways or missing, new groups, and later times."""

import numpy as np
import pandas as pd
import pytest

from cutline.importers.importing import import_frame
from cutline.policy import Policy
from cutline.rules.saved.status import statuses
from tests.support import cutline


def week(first, values, *, sunk=0.0, n=800):
    rng = np.random.default_rng(first)
    gold, side = rng.random(n) < 0.5, np.arange(n) % 2
    score = (0.4 - sunk) * gold + (0.3 + 0.3 * side) * rng.random(n)
    table = pd.DataFrame({"id": np.arange(first, first + n), "track": "t", "gold": gold, "score": score})
    return table.assign(tier=np.array(values)[side]) if values else table


@pytest.mark.parametrize(("written", "given"), [(("False", "True"), True), (("0.0", "1.0"), 1), (("EN", "DE"), "de")])
def test_the_runtime_finds_a_slices_threshold(workspace, written, given):
    import_frame(workspace, week(0, written), model="m")
    cutline(workspace, "tune", "--max-miss", 0.1, "--by", "tier", "--splits", 2, "--save")
    policy = Policy(workspace.settings.rules())
    assert policy.decide(0.5, slice=given) == policy.decide(0.5, slice=written[1]) != policy.decide(0.5)


@pytest.mark.parametrize("scope", [("--by", "tier"), ("--where", "tier=1.0")])
@pytest.mark.parametrize(("later", "words"), [(("0", "1"), "broken"), (None, "could not be checked")])
@pytest.mark.slow
def test_a_broken_week_fails_the_check(workspace, tmp_path, scope, later, words):
    import_frame(workspace, week(0, ("0.0", "1.0")), model="m")
    cutline(workspace, "tune", "--max-miss", 0.1, *scope, "--splits", 2, "--save")
    cutline(workspace, "export", "-o", tmp_path / "policy.json")
    import_frame(workspace, week(1000, later, sunk=0.3), model="m")
    assert words in cutline(workspace, "check", tmp_path / "policy.json", status=1)["summary"]


def test_a_rule_on_groups_stands_when_more_of_the_log_arrives(workspace, tmp_path):
    def log(first):
        table = week(first, None)
        return table.assign(group="u" + (table.id // 2).astype(str))

    import_frame(workspace, log(0).drop(columns="gold"), model="m")
    import_frame(workspace, log(0)[["id", "track", "gold"]])
    cutline(workspace, "tune", "--max-miss", 0.1, "--splits", 2, "--save")
    import_frame(workspace, log(1000).drop(columns="gold"), model="m")
    assert [own.status for own in statuses(workspace)] == ["certified"]


def test_cases_after_the_tuning_stretch_are_new_whenever_they_came(workspace):
    for first, day, sunk in ((0, "2026-03-02", 0), (1000, "2026-03-16", 0.3)):
        import_frame(workspace, week(first, None, sunk=sunk).assign(time=day), model="m")
    cutline(workspace, "tune", "--max-miss", 0.1, "--until", "2026-03-10", "--splits", 2, "--save")
    assert [own.status for own in statuses(workspace)] == ["broken"]
