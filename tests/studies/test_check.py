import json
from functools import cache

import numpy as np
import pytest

from benchmarks import group_checks
from cutline.policy import Policy
from cutline.rules.goals import Goal
from cutline.rules.run.single import choose, tune
from cutline.rules.saved.export import export
from cutline.schema.selection import Selection
from cutline.store.workspace import Workspace
from cutline.studies.monitoring.check import check
from tests.support import add_scores, cutline, run

MISS = Goal(max_miss=0.05, confidence=0.95)


def draw(seed, n=600, gap=3.0):
    rng = np.random.default_rng(seed)
    gold = rng.random(n) < 0.5
    return gold, 1 / (1 + np.exp(-rng.normal(gap * gold - 1.5)))


def add(workspace, seed, *, n=600, gap=3.0, first=None, **options):
    gold, score = draw(seed, n, gap)
    add_scores(workspace, gold, m=score, first=1000 * seed if first is None else first, **options)
    return gold, score


def ship(workspace, goal=MISS, track="t", **options):
    tune(workspace, Selection(track), goal, model="m", splits=1, save=True, **options)
    return export(workspace)


def only(workspace, policy):
    [rule] = check(workspace, policy).rules
    return rule


def codes(rule):
    return {warning.code for warning in rule.warnings}


def shipped(workspace):
    add(workspace, 0)
    return ship(workspace)


@pytest.fixture
def policy(workspace, fill):
    return fill(workspace, shipped)


def test_the_tuning_cases_are_no_evidence(workspace, policy):
    result = check(workspace, policy)
    assert result.passed and "too few cases to tell" in result.summary
    assert (result.rules[0].new_labelled, result.warnings) == (0, ())


@pytest.mark.parametrize(
    "goal",
    [
        MISS,
        Goal(max_false_alarm=0.1, certify=False),
        Goal(max_error=0.05, certify=False),
        Goal(min_precision=0.85, min_recall=0.8, certify=False),
    ],
    ids=str,
)
def test_counts_match_the_runtime_on_the_new_cases_alone(workspace, goal):
    add(workspace, 0)
    policy = ship(workspace, goal)
    gold, score = add(workspace, 1)
    actions = [policy.decide({"answers": {"q": {"noul": p}}}).action for p in score.tolist()]
    acted = np.isin(actions, ["flag", "accept"])
    expected = {
        "max_miss": ~acted[gold],
        "min_recall": acted[gold],
        "max_false_alarm": acted[~gold],
        "min_precision": gold[acted],
        "max_error": ((score >= 0.5) != gold)[acted],
    }
    rule = only(workspace, policy)
    found = {
        target.target: (target.observed.count, target.observed.total, target.evidence_needed) for target in rule.targets
    }
    assert found == {name: (expected[name].sum(), len(expected[name]), 20 * len(goal.rates)) for name in goal.rates}
    assert (rule.verdict, rule.warnings) == ("no_evidence", ())


def test_a_break_exits_1_and_undoing_the_import_clears_it(workspace, policy, tmp_path):
    export(workspace, tmp_path / "p.json")
    add(workspace, 1, gap=1)
    assert cutline(workspace, "check", tmp_path / "p.json", status=1)["rules"][0]["verdict"] == "broken"
    shown = run(workspace, "check", tmp_path / "p.json")
    assert shown.exit_code == 1 and "miss rate at most 5%" in shown.output
    workspace.undo()
    assert cutline(workspace, "check", tmp_path / "p.json")["passed"]


@pytest.mark.parametrize("how", ["again", "after an undo", "under other ids"])
def test_importing_the_tuning_data_again_is_no_evidence(workspace, policy, how):
    if how == "after an undo":
        workspace.undo()
    add(workspace, 0, first=5000 * (how == "under other ids"))
    rule = only(workspace, policy)
    assert (rule.verdict, rule.new_labelled, rule.traffic.answers) == ("too_few", 0, 0)


def test_a_grown_and_lightly_corrected_file_counts_only_its_new_rows(workspace, policy):
    (old_gold, old_score), (gold, score) = draw(0), draw(1, 100)
    old_gold[:3] = ~old_gold[:3]
    add_scores(workspace, [*old_gold, *gold], m=[*old_score, *score])
    rule = only(workspace, policy)
    assert (rule.new_labelled, codes(rule)) == (100, {"repeated_import", "revised_labels"})


def test_new_cases_with_old_row_numbers_all_count_even_where_they_equal_the_old(workspace):
    gold = np.arange(400) < 200
    add_scores(workspace, gold, m=np.where(gold, 0.9, 0.1))
    policy = ship(workspace)
    add_scores(workspace, gold, m=np.where(gold & (np.arange(400) >= 12), 0.9, 0.1))
    rule = only(workspace, policy)
    assert (rule.verdict, rule.targets[0].failures, rule.targets[0].n) == ("no_evidence", 12, 200)
    assert codes(rule) == {"reused_ids"}


def test_a_few_changed_scores_under_old_ids_are_no_repeat(workspace):
    gold = np.arange(2000) < 1000
    add_scores(workspace, gold, m=np.where(gold, 0.9, 0.1))
    policy = ship(workspace, Goal(max_miss=0.01, confidence=0.95))
    add_scores(workspace, gold, m=np.where(gold & (np.arange(2000) >= 45), 0.9, 0.1))
    [target] = only(workspace, policy).targets
    assert (target.verdict, target.failures, target.n) == ("broken", 45, 1000)


def test_float_noise_is_a_repeat(workspace, policy):
    gold, score = draw(0)
    add_scores(workspace, gold, m=score * (1 + 1e-8))
    rule = only(workspace, policy)
    assert (rule.new_labelled, codes(rule)) == (0, {"repeated_import"})


@pytest.mark.parametrize(("relabelled", "verdict"), [(15, "too_few"), (60, "broken")])
def test_corrected_labels_that_go_against_the_target_are_never_silent(workspace, relabelled, verdict):
    place = np.arange(4000)
    score = np.where(place < 200, 0.9, 0.1)
    add_scores(workspace, place < 200, m=score)
    policy = ship(workspace)
    add_scores(workspace, place < 200 + relabelled, m=score)
    rule = only(workspace, policy)
    [message] = [warning.message for warning in rule.warnings if warning.code == "revised_labels"]
    assert rule.verdict == verdict and f"{relabelled / (200 + relabelled):.1%}" in message


def test_old_cases_scored_again_do_not_dilute_a_break_on_new_ids(workspace):
    gold = np.arange(4000) < 3000
    add_scores(workspace, gold, m=np.where(gold, 0.9, 0.1))
    policy = ship(workspace)
    add_scores(workspace, [*gold, *[True] * 50], m=[*np.where(gold, 0.9, 0.11), *[0.1] * 50])
    [target] = only(workspace, policy).targets
    assert (target.verdict, target.failures, target.n) == ("broken", 50, 50)


def test_in_another_workspace(policy, tmp_path):
    production, rebuilt = Workspace(tmp_path / "production"), Workspace(tmp_path / "rebuilt")
    assert codes(only(production, policy)) == {"not_checked"}
    add(production, 1, gap=1)
    rule = only(production, policy)
    assert (rule.verdict, rule.new_labelled, codes(rule)) == ("broken", 600, {"tuned_elsewhere", "share_shift"})
    add(rebuilt, 2, track="other")
    add(rebuilt, 0)
    add(rebuilt, 1, n=50)
    assert only(rebuilt, policy).new_labelled == 50


def test_the_split_kept_for_measuring_is_not_new(workspace):
    add(workspace, 0, cases={"split": ["dev", "test"] * 300})
    policy = ship(workspace, tune_on="dev", measure_on="test")
    add(workspace, 1, n=40)
    rule = only(workspace, policy)
    assert (rule.new_labelled, rule.warnings) == (40, ())


def test_one_bad_group_does_not_break_a_rule(workspace, policy):
    groups = ["bad"] * 50 + [f"g{i}" for i in range(100)]
    add_scores(workspace, [True] * 150, m=[0.0] * 50 + [1.0] * 100, first=1000, cases={"group": groups})
    [target] = only(workspace, policy).targets
    assert (target.verdict, target.failures, target.n) == ("no_evidence", 1, 101)


def test_unlabelled_traffic_warns_and_counts_once_labelled(workspace, tmp_path):
    def load(name, header, rows, *options):
        (tmp_path / name).write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
        cutline(workspace, "import", tmp_path / name, "--track", "t", "--question", "q", *options)

    add(workspace, 0, usage={"version": ["v1"] * 600})
    policy, (gold, score) = ship(workspace), draw(1, gap=0)
    served = (
        {"id": f"n{i}", "model": "v2", "answers": {"q": {"type": "noul", "noul": p}}} for i, p in enumerate(score)
    )
    (tmp_path / "live.jsonl").write_text("\n".join(map(json.dumps, served)))
    cutline(workspace, "import", tmp_path / "live.jsonl", "--track", "t", "--model", "m")
    rule = only(workspace, policy)
    assert (rule.verdict, codes(rule)) == (
        "too_few",
        {"new_version", "share_shift", "score_shift", "labels_not_random"},
    )
    assert (rule.traffic.answers, rule.traffic.new_versions) == (600, {"m": ("v2",)})
    load("gold.csv", "id,gold", ((f"n{i}", int(value)) for i, value in enumerate(gold)))
    assert only(workspace, policy).verdict == "broken"


def test_a_rule_with_no_target_is_described_but_cannot_break(workspace):
    add(workspace, 0)
    choose(workspace, Selection("t"), threshold=0.5, splits=1, save=True)
    add(workspace, 1, gap=0)
    rule = only(workspace, export(workspace))
    assert rule.verdict == "no_target" and "miss rate is" in rule.summary


def test_a_target_that_is_not_a_share_is_bad_input(workspace, policy, tmp_path):
    document = json.loads(policy.dumps())
    document["rules"][0]["target"] = {"max_miss": "5%"}
    (tmp_path / "p.json").write_text(json.dumps(document))
    assert "max_miss" in cutline(workspace, "check", tmp_path / "p.json", status=2)["error"]
    assert not check(workspace, Policy(())).passed


@pytest.mark.parametrize(
    ("command", "target"),
    [
        ("review --screen m --reviewer big --max-dropped 0.05", "max_dropped"),
        ("gate --model m --max-miss 0.05", "max_miss"),
        ("cascade m big --max-error 0.1", "max_error"),
    ],
)
def test_pipelines(workspace, command, target):
    def both(seed, gap):
        gold, score = draw(seed, gap=gap)
        verdict = gold ^ (np.arange(600) % 7 == 0)
        add_scores(workspace, gold, m=score, big=verdict, first=1000 * seed)
        return gold, score, verdict

    both(0, 3)
    cutline(workspace, *command.split(), "--track", "t", "--confidence", 0.95, "--save")
    policy = export(workspace)
    gold, score, verdict = both(1, 0.5)
    [threshold] = policy.rules[0].thresholds.values()
    failed = {
        "max_dropped": score[gold & verdict] < threshold,
        "max_miss": score[gold] < threshold,
        "max_error": ((score >= 0.5) != gold)[np.maximum(score, 1 - score) >= threshold],
    }[target]
    rule = only(workspace, policy)
    assert [(t.target, t.failures, t.n, t.verdict) for t in rule.targets] == [
        (target, failed.sum(), len(failed), "broken")
    ]
    assert rule.new_labelled == 600


def test_drops_that_the_reviewer_never_saw_are_not_reassuring(workspace):
    gold, score = draw(0)
    add_scores(workspace, gold, m=score, big=gold)
    cutline(workspace, "review", "--screen", "m", "--reviewer", "big", "--max-dropped", 0.05, "--save")
    policy, (gold, score) = export(workspace), draw(1, gap=1.5)
    reviewed = score >= policy.rules[0].thresholds["review"]
    add_scores(workspace, gold, m=score, big=np.where(reviewed, gold, np.nan), first=1000)
    rule = only(workspace, policy)
    assert rule.verdict == "too_few" and "reviewer has not answered" in rule.summary


def test_agent_steps_are_judged_by_whole_new_tasks(workspace, tmp_path):
    def load(name, wrong, tasks=100):
        steps = (
            {"task": f"{name}{task}", "step": step, "action": "look", "effect": "read", "risk": 0.1}
            | {"picks": [{"role": "tool", "choice": "look", "p": 0.9}], "correct": task >= wrong or step == 0}
            for task in range(tasks)
            for step in range(3)
        )
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, steps)))
        cutline(workspace, "import", tmp_path / f"{name}.jsonl", "--track", "agent", "--model", "m")

    load("old", 0)
    cutline(workspace, "steps", "--max-task-error", 0.05, "--confidence", 0.95, "--save")
    policy = export(workspace)
    load("old", 0, tasks=110)
    assert only(workspace, policy).targets[0].n == 10
    load("new", 30)
    [target] = only(workspace, policy).targets
    assert (target.target, target.failures, target.n, target.verdict) == ("max_task_error", 30, 110, "broken")
    assert "Tasks gone wrong" in _report(workspace, tmp_path)


def _report(workspace, folder):
    cutline(workspace, "report", "-o", folder / "report.html")
    return (folder / "report.html").read_text()


@pytest.mark.parametrize(("first", "later", "verdict"), [(0.2, 0.0, "no_evidence"), (0.0, 0.29, "broken")])
def test_a_group_is_judged_by_a_random_member_whatever_arrives_first(workspace, first, later, verdict):
    def arrive(part, name, miss_rate):
        score = np.where(rng.random(400) < miss_rate, 0.001, rng.uniform(0.6, 1, 400))
        add_scores(
            workspace, np.ones(400), m=score, first=1000 * part, cases={"group": [f"{name}{i}" for i in range(400)]}
        )

    rng = np.random.default_rng(0)
    for part in range(5):
        arrive(part, "old", 0.01)
    policy = ship(workspace)
    arrive(5, "new", first)
    assert "groups_incomplete" in codes(only(workspace, policy))
    for part in range(6, 10):
        arrive(part, "new", later)
    assert only(workspace, policy).verdict == verdict and "groups_incomplete" not in codes(only(workspace, policy))


def test_checks_of_groups_keep_their_false_alarm_rate(monkeypatch):
    monkeypatch.setattr(group_checks, "judge_target", cache(group_checks.judge_target))  # the same counts recur
    (sound, sound_by_first), (broken, broken_by_first) = group_checks.simulate(100).values()
    assert sound <= 0.05 and (sound_by_first, broken, broken_by_first) == (1, 1, 0)
