import itertools
import json
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom

from cutline.policy import Policy
from cutline.rules.goals import Goal
from cutline.rules.steps.figures import step_curve, step_figures
from cutline.rules.steps.preset import path_knob
from cutline.rules.steps.run import agent_steps, certify_steps, tune_steps
from cutline.schema.errors import SelectionError
from cutline.schema.selection import Selection
from cutline.stats.steps import Grid, Proposals
from cutline.store.steps import load_steps
from cutline.store.workspace import Workspace
from tests.step_records import GATE, random_steps, step, store
from tests.support import cutline, run

AGENT = Selection("agent")
RECORDS = random_steps(1, tasks=60)
GATES = st.fixed_dictionaries(dict.fromkeys(GATE, st.none() | st.integers(0, 20).map(lambda k: k / 20)))


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return store(Workspace(tmp_path_factory.mktemp("steps") / "workspace"), RECORDS)


@given(gate=GATES)
def test_replaying_the_exported_gate_gives_the_studys_counts(made, gate):
    result = agent_steps(made, AGENT, thresholds=gate, person_seconds=2)
    policy, tasks = Policy.loads(Policy((result.rule(),)).dumps()), defaultdict(list)
    for record in RECORDS:
        tasks[record["task"]].append(record | {"did": policy.decide(record).action})
    steps = list(itertools.chain(*tasks.values()))
    automatic = [s for s in steps if s["did"] != "hold"]
    assert (result.automatic, result.automatic_correct) == (len(automatic), sum(s["correct"] for s in automatic))
    assert result.need_approval == sum(s["did"] == "approve" for s in steps)
    assert not any(s["did"] == "run" and s["effect"] == "write" for s in steps)
    for way, held in (("with_person", lambda s: True), ("with_fallback", lambda s: s["fallback_correct"])):
        won = sum(all(held(s) if s["did"] == "hold" else s["correct"] for s in own) for own in tasks.values())
        assert getattr(result.task_success, way).count == won
    assert result.task_ms.with_person == pytest.approx(sum(s["ms"] + 2000 * (s["did"] != "run") for s in steps) / 60)
    waited = sum(s["ms"] + s["fallback_ms"] * (s["did"] == "hold") for s in steps)
    assert result.task_ms.with_fallback == pytest.approx(waited / 60)
    assert (
        sum(hold.only_reason for hold in result.held)
        <= len(steps) - len(automatic)
        <= sum(h.steps for h in result.held)
    )
    assert sum(action.automatic for action in result.actions) == len(automatic)


@settings(max_examples=15)
@given(gate=GATES, name=st.sampled_from(list(GATE)))
def test_every_row_of_a_slider_is_the_figure_at_that_threshold(made, gate, name):
    steps = load_steps(made, AGENT)
    curve = step_curve(steps, gate, name)
    for row, threshold in enumerate(curve.thresholds):
        at = step_figures(steps, {**gate, name: None if np.isnan(threshold) else threshold})
        for column, rate in (
            (curve.automatic, at.automatic_share),
            (curve.error, at.error_rate),
            (curve.with_person, at.task_success.with_person),
            (curve.with_fallback, at.task_success.with_fallback),
        ):
            shown = column.at(row)
            assert (shown.count, shown.total, shown.high) == (rate.count, rate.total, pytest.approx(rate.high))
        assert (curve.stops[row], curve.need_approval[row]) == (at.automatic_stops, at.need_approval)
        assert curve.with_person_ms[row] == pytest.approx(at.task_ms.with_person)
        assert curve.with_fallback_ms[row] == pytest.approx(at.task_ms.with_fallback)


@pytest.mark.parametrize("budget", [0, 0.1, 0.25])
def test_the_search_finds_what_brute_force_does(made, budget):
    proposals = load_steps(made, AGENT).proposals
    grid = Grid(proposals, levels=5)
    outcomes = []
    for values in itertools.product(*grid.levels.values()):
        automatic = proposals.automatic(dict(zip(GATE, values, strict=True)))
        outcomes.append((automatic.sum(), -(automatic & ~proposals.correct).sum()))
    place = grid.best(np.ones(len(proposals.task), dtype=bool), budget)
    found = proposals.automatic(grid.gate(place))
    assert (found == grid.automatic(place)).all()
    assert (found.sum(), -(found & ~proposals.correct).sum()) == max(o for o in outcomes if -o[1] <= budget * o[0])


def test_tuning_never_sees_the_reported_split(made, workspace):
    flipped = [r | {"correct": not r["correct"]} if r["split"] == "test" else r for r in RECORDS]
    one, other = (tune_steps(w, AGENT, max_error=0.15, splits=5) for w in (made, store(workspace, flipped)))
    assert one.thresholds == other.thresholds and (one.tune_on, one.measure_on) == ("dev", "test")
    assert one.error_rate.value <= 0.15 and "budget_broken" in [w.code for w in other.warnings]
    direct = agent_steps(made, AGENT.replace(where={"split": "test"}), thresholds=one.thresholds)
    assert (one.measured.error_rate, one.measured.task_success) == (direct.error_rate, direct.task_success)
    assert (one.rule().target, one.rule().certificate, one.held_out.splits) == ({"max_error": 0.15}, None, 5)
    assert one.rule().data["digest"] == load_steps(made, AGENT.replace(where={"split": "dev"})).digest()


def test_tasks_stay_whole(workspace):
    records = [step(f"t{task}", n, split=("dev", "test")[(task + n) % 2]) for task in range(6) for n in range(3)]
    store(workspace, records)
    dev = agent_steps(workspace, AGENT.replace(where={"split": "dev"}))
    assert (dev.n, dev.tasks, dev.warnings[0].code) == (9, 3, "mixed_task")
    halved = tune_steps(workspace, AGENT.replace(where={"split": "dev"}), max_error=0.1, splits=0)
    assert (halved.tune_on, halved.n, halved.measured.n) == (None, 3, 6)


def test_the_certificate_holds_where_the_truth_is_known():
    # Three steps a task that move together, on tied values: a task fails at strictness s if it is bad and p >= s.
    rng, values, broken, loosest = np.random.default_rng(0), np.arange(1, 11) / 10, 0, []
    bad_share = 0.7 - 0.65 * values
    for _ in range(1000):
        level = rng.integers(0, 10, 150)
        wrong = np.repeat(rng.random(150) < bad_share[level], 3) & (np.arange(450) % 3 > 0)
        blank, task = np.full(450, np.nan), np.repeat(np.arange(150), 3)
        proposals = Proposals(values[level][task], blank, blank, blank, np.zeros(450, dtype=bool), ~wrong, task)
        strictness = (
            Goal(max_task_error=0.1, confidence=0.95).certified(path_knob(proposals, 0.5).sweep).threshold or np.inf
        )
        broken += bad_share[values >= strictness].sum() / 10 > 0.1
        loosest.append(strictness)
    assert broken <= 50 and np.median(loosest) <= 0.8


def test_the_certified_gate_is_the_loosest_that_the_binomial_test_passes(made):
    result = certify_steps(made, AGENT, max_task_error=0.2)
    strictness = result.thresholds["tool"]
    assert result.thresholds == {"tool": strictness, "argument": strictness, "stop": strictness, "risk": 0.5}
    looser = agent_steps(made, AGENT, thresholds=dict.fromkeys(GATE, round(strictness - 0.1, 1)) | {"risk": 0.5})
    assert binom.cdf(result.task_error_rate.count, 60, 0.2) <= 0.05 < binom.cdf(looser.task_error_rate.count, 60, 0.2)
    assert result.rule().to_json()["certified"] and not looser.rule().to_json()["certified"]


def test_too_few_tasks_is_an_ordinary_answer_and_saves_nothing(made):
    result = cutline(made, "steps", "--max-task-error", 0.01, "--save", status=1)
    assert (result["feasible"], result["tasks_needed"], result["saved"]) == (False, 299, False)
    assert not made.settings.rules()


def test_unlabelled_steps_and_missing_fields_are_never_zero(workspace):
    store(workspace, [step("a", 0), step("a", 1, correct=None), step("b", 0, correct=False), step("c", correct=None)])
    result = cutline(workspace, "steps")
    assert (result["n"], result["unscored"], result["tasks"], result["task_success"]["alone"]) == (2, 2, 2, 0)
    assert result["task_success"]["with_fallback"] is None and result["task_ms"]["alone"] is None
    curve = step_curve(load_steps(workspace, AGENT), GATE, "tool")
    assert np.isnan(curve.with_fallback.value).all() and np.isnan(curve.with_person_ms).all()
    assert step_curve(load_steps(workspace, AGENT), GATE, "stop") is None
    assert load_steps(workspace, AGENT, labelled=False).n == 4


def test_a_saved_gate_is_the_default_and_knows_which_steps_are_new(workspace):
    store(workspace, [step("a"), step("b")])
    cutline(workspace, "steps", "--tool", 0.8, "--risk", "never", "--save")
    store(workspace, [step("b", 1, correct=False), step("c", correct=False), step("d", p=0.7)], name="later")
    assert cutline(workspace, "steps", "--stop", 0.6)["thresholds"] == GATE | {"tool": 0.8, "stop": 0.6, "risk": None}
    steps, [rule] = load_steps(workspace, AGENT), workspace.settings.rules()
    assert (steps.arrived > rule.data["sequence"]).tolist() == [False, False, True, True, True]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--tool", "65", "--save"], "from 0 to 1"),
        (["--tool", "nan"], "not a threshold"),
        (["--risk", "high"], "never"),
        (["--tool", "0.6", "--confidence", "0.95"], "not four free thresholds"),
        (["--tool", "0.6", "--max-error", "0.1"], "only one"),
        (["--max-error", "0.1", "--tune-on", "dev", "--measure-on", "dev"], "different splits"),
        (["--max-error", "0.1", "--tune-on", "train"], "dev, test"),
        (["--where", "split=it's"], "split takes: dev, test"),
        (["--where", "colour=red"], "no field 'colour'"),
        (["--task", "zz"], "no task 'zz'"),
        (["--model", "other"], "no model 'other'"),
    ],
)
def test_bad_requests_are_explained(made, arguments, words):
    done = run(made, "steps", *arguments)
    assert done.exit_code == 2 and words in done.output


def test_a_workspace_without_steps_says_what_to_import(workspace):
    with pytest.raises(SelectionError, match="no agent steps"):
        agent_steps(workspace, Selection())


def test_the_published_figures(workspace, reference, tmp_path):
    source = reference / "laya-agent" / "steps.jsonl"
    cutline(workspace, "import", source, "--track", "agent", "--model", "laya")
    gate = ("--stop", 0.7, "--risk", 0.2, "--tool", 0.65, "--argument", 0.65)
    result = cutline(workspace, "steps", "--where", "split=test", *gate, "--task", "t002", "--save")
    assert [result[key] for key in ("n", "automatic", "automatic_correct", "automatic_stops")] == [158, 51, 46, 42]
    success = [result["task_success"][way] for way in ("alone", "with_person", "with_fallback", "fallback_only")]
    assert success == pytest.approx([0.32394, 0.94366, 0.21127, 0.09859], abs=1e-5)
    assert {w["code"] for w in result["warnings"]} == {"fallback_worse", "vendor_scale"}
    assert [traced["action"] for traced in result["trace"]] == ["weather", "FINISH"]
    cutline(workspace, "export", "-o", tmp_path / "policy.json")
    policy, records = Policy.load(tmp_path / "policy.json"), map(json.loads, source.read_text().splitlines())
    assert sum(policy.decide(record).action != "hold" for record in records if record["split"] == "test") == 51
