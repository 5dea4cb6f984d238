"""From a file to a policy in one command, with no workspace."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

from cutline.cli import COMMANDS
from cutline.importers import pipeline
from cutline.policy import Policy
from tests.support import cutline, run

RNG = np.random.default_rng(0)
GOLD = RNG.random(800) < 0.4
TABLE = pd.DataFrame({"id": range(800), "label": GOLD, "score": (0.4 * GOLD + 0.6 * RNG.random(800)).round(4)})


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("scores.csv", index=False)


def test_it_gives_what_import_tune_and_export_give_and_stores_nothing(workspace):
    direct = cutline(workspace, "tune", "scores.csv", "--max-miss", 0.05, "-o", "policy.json")
    assert not workspace.imports() and not workspace.settings.rules()
    cutline(workspace, "import", "scores.csv")
    stored = cutline(workspace, "tune", "--max-miss", 0.05, "--save")
    assert direct["certified"] and direct["in_sample"] == stored["in_sample"]
    assert Policy.load("policy.json").rules == workspace.settings.rules()
    TABLE.assign(id=TABLE.id + 800, score=TABLE.score / 2).to_csv("later.csv", index=False)
    assert "broken" in cutline(workspace, "check", "policy.json", "later.csv", status=1)["summary"]


def test_a_name_selects_what_the_files_hold_and_otherwise_names_it(workspace):
    other = TABLE.assign(score=TABLE.score**2)
    pd.concat([TABLE.assign(model="a"), other.assign(model="b")]).to_csv("both.csv", index=False)
    found = cutline(workspace, "evaluate", "both.csv", "--model", "b", "--threshold", 0.3)
    assert found["miss_rate"] == pytest.approx((other.score < 0.3)[GOLD].mean())
    assert "a, b" in cutline(workspace, "evaluate", "both.csv", "--model", "c", "--threshold", 0.3, status=2)["error"]
    names = ("--model", "mine", "--track", "guard", "--question", "attack")
    cutline(workspace, "tune", "scores.csv", *names, "--max-miss", 0.1, "-o", "policy.json")
    [rule] = Policy.load("policy.json").rules
    assert (rule.name, rule.models[0].name) == ("guard/attack/flag", "mine")


def test_it_takes_the_options_of_import(workspace):
    TABLE.assign(label=np.where(GOLD, "toxic", "fine"), grade=100 - 100 * TABLE.score).drop(columns="score").to_csv(
        "odd.csv"
    )
    how = ("--positive", "toxic", "--map", "score=grade", "--scale", "raw", "--lower-is-positive")
    found = cutline(workspace, "evaluate", "odd.csv", *how, "--threshold", 50.001)
    assert found["miss_rate"] == pytest.approx((TABLE.score < 0.5)[GOLD].mean())
    assert "Name the files" in cutline(workspace, "evaluate", "--scale", "raw", "--threshold", 1, status=2)["error"]


def test_positive_picks_the_class_of_a_choice(workspace):
    classes = pd.DataFrame(RNG.dirichlet([1, 1, 1], 300), columns=["p_cat", "p_dog", "p_fox"])
    classes.assign(gold=(gold := RNG.choice(["cat", "dog", "fox"], 300))).to_csv("pets.csv", index=False)
    assert "--map" in cutline(workspace, "evaluate", "pets.csv", "--threshold", 0.4, status=2)["error"]
    found = cutline(workspace, "evaluate", "pets.csv", "--map", "options=p_*", "--positive", "dog", "--threshold", 0.4)
    assert found["miss_rate"] == pytest.approx((classes.p_dog < 0.4)[gold == "dog"].mean())


def test_nothing_is_written_or_overwritten_without_cause(workspace, tmp_path):
    assert not cutline(workspace, "tune", "scores.csv", "--max-miss", 0.001, "-o", "p.json", status=1)["feasible"]
    assert not (tmp_path / "p.json").exists()
    assert "input" in cutline(workspace, "tune", "scores.csv", "--max-miss", 0.1, "-o", "scores.csv", status=2)["error"]
    assert "-o" in cutline(workspace, "tune", "scores.csv", "--max-miss", 0.1, "--save", status=2)["error"]


def test_help_groups_every_command_with_the_first_ones_first(workspace):
    shown = run(workspace, "--help").output
    listed = [
        line.split()[0]
        for line in shown[shown.index("Start here") :].splitlines()
        if line.startswith("  ") and line[2] != " "
    ]
    assert listed == list(COMMANDS) and listed[0] == "tune"


@pytest.mark.parametrize("models", [[], ["served-1"], ["mine"], ["mine", "other"]])
def test_a_file_is_read_once_whether_a_name_is_new_or_selects(workspace, models):
    if models:
        pd.concat(TABLE.assign(model=model) for model in models).to_csv("scores.csv", index=False)
    with patch.object(pipeline, "load_grid", wraps=pipeline.load_grid) as load:
        cutline(workspace, "tune", "scores.csv", "--model", "mine", "--track", "t", "--max-miss", 0.1, "-o", "p.json")
    [model] = Policy.load("p.json").rules[0].models
    assert (load.call_count, model.name, "served-1" in model.versions) == (1, "mine", models == ["served-1"])


@pytest.mark.parametrize("words", [("spam", "ham"), (True, False)])
def test_check_reads_a_file_with_the_policy_s_word_for_yes(workspace, words):
    TABLE.assign(label=np.where(GOLD, "spam", "ham")).to_csv("words.csv", index=False)
    cutline(workspace, "tune", "words.csv", "--max-miss", 0.05, "--positive", "spam", "-o", "policy.json")
    later = TABLE.assign(id=TABLE.id + 800, label=np.where(GOLD, *words))
    later.to_csv("good.csv", index=False)
    later.assign(score=later.score / 2).to_csv("bad.csv", index=False)
    assert "no evidence of a break" in cutline(workspace, "check", "policy.json", "good.csv")["summary"]
    assert "broken" in cutline(workspace, "check", "policy.json", "bad.csv", status=1)["summary"]
