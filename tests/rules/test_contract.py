"""Every kind of rule, through every verb of the engine, and case by case against its twin in the runtime."""

import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import jsonschema
import numpy as np
import pytest

from cutline.policy import Policy
from cutline.policy.presets import PRESETS
from cutline.policy.presets import STEPS as STEPS_KIND
from cutline.rules.choice import Choice, out_of_reach, tuned
from cutline.rules.goals import Goal
from cutline.rules.presets.accept import AcceptRule
from cutline.rules.presets.band import BandRule
from cutline.rules.presets.cascade import CascadeRule
from cutline.rules.presets.flag import FlagRule
from cutline.rules.presets.gate import GateRule
from cutline.rules.presets.guard import GuardRule
from cutline.rules.presets.review import ReviewRule
from cutline.rules.run.combined import any_rule, detectors_of, sliced_rule
from cutline.rules.saved.export import export, policy_schema
from cutline.rules.saved.kinds import KINDS
from cutline.rules.saved.reopening import reopen_choice
from cutline.rules.saved.saving import save_rule
from cutline.rules.saved.status import statuses
from cutline.rules.scale import Scale
from cutline.rules.steps.preset import StepsRule
from cutline.schema.errors import InputError, SelectionError
from cutline.schema.selection import Selection
from cutline.store.steps import load_steps
from cutline.store.workspace import Workspace
from cutline.studies.monitoring.check import check
from cutline.ui.rule.opening import _PAGES
from tests.step_records import random_steps, store

GUARD, SCORE = Selection("guard"), Scale("score")
MISSES, ERRORS = Goal(max_miss=0.2, confidence=0.9), Goal(max_error=0.1, confidence=0.9)
SCHEMA = jsonschema.Draft202012Validator(json.loads(policy_schema()))
STEPS = random_steps(3, tasks=200, awkward=False)
#: For each kind: how to set it up, the actions that mean it acted, and a budget that its cases can be certified for.
SETUPS = {
    "flag": (lambda w: FlagRule(w.sample(GUARD), "small", SCORE), {"flag"}, 0.2),
    "accept": (lambda w: AcceptRule(w.sample(GUARD), "medium", Scale("confidence")), {"accept"}, 0.1),
    "review": (lambda w: ReviewRule(w, w.sample(GUARD), "small", "large"), {"review"}, 0.2),
    "gate": (lambda w: GateRule(w, w.sample(GUARD), "small"), {"call"}, 0.2),
    "cascade": (lambda w: CascadeRule(w, w.sample(GUARD), ["medium", "large"]), {"accept"}, 0.1),
    "steps": (lambda w: StepsRule(load_steps(w, Selection("agent"))), {"run", "approve"}, 0.2),
    "sliced_flag": (lambda w: sliced_rule(w.sample(GUARD), "small", "slices.language", MISSES), {"flag"}, 0.2),
    "sliced_accept": (lambda w: sliced_rule(w.sample(GUARD), "large", "slices.language", ERRORS), {"accept"}, 0.1),
    "band": (lambda w: BandRule(w, w.sample(GUARD), "medium"), {"review", "block"}, 0.2),
    "any": (lambda w: any_rule(w, GUARD, (), ["small", "medium"], MISSES), {"flag"}, 0.2),
    "guard": (
        lambda w: GuardRule(w, detectors_of(w, GUARD, (), ["small", "medium"]), MISSES, by="slices.language"),
        {"review", "block"},
        0.2,
    ),
}


@pytest.fixture(scope="module")
def with_steps(raw, tmp_path_factory):
    return store(Workspace(shutil.copytree(raw.workspace.root, tmp_path_factory.mktemp("kinds") / "workspace")), STEPS)


@pytest.fixture(params=SETUPS)
def setup(request, with_steps):
    """On a workspace that the tests share, and must not change."""
    return set_up(request.param, with_steps)


@pytest.fixture(params=SETUPS)
def writable(request, with_steps, tmp_path):
    return set_up(request.param, Workspace(shutil.copytree(with_steps.root, tmp_path / "workspace")))


def set_up(name, workspace):
    make, actions, budget = SETUPS[name]
    kind = make(workspace)
    goal = Goal.limiting(kind.limited[-1 if kind.unit == "step" else 0], budget, 0.9, kind.cases.count_models())
    if kind.name == "band":
        goal = replace(goal, min_precision=0.8)
    return SimpleNamespace(workspace=workspace, kind=kind, actions=actions, goal=goal)


def responses(raw, kind):
    if kind.unit == "step":
        return STEPS
    ids, slices = kind.cases.cases(np.arange(kind.cases.n)).id, {case["id"]: case["slices"] for case in raw.cases}
    if kind.name in ("any", "guard"):
        return [{model: raw.responses[model][id] for model in kind.models} | {"slices": slices[id]} for id in ids]
    return [(given := raw.responses[kind.models[0]][id]) and given | {"slices": slices[id]} for id in ids]


def chief(choice):
    return choice.kind.main if choice.kind.main in choice.thresholds else next(iter(choice.thresholds))


def certified(setup):
    return tuned(setup.kind, setup.goal, splits=4)


def status(workspace, rule=None):
    [found] = statuses(workspace, rule and Policy((rule,)))
    return found


def test_every_kind_has_a_table_a_page_and_a_place_here():
    assert set(KINDS) == {*PRESETS, STEPS_KIND} == set(_PAGES) == set(SETUPS)


@pytest.mark.parametrize("value", [None, 0.0, 0.3, 0.7, 0.905, 1.0])
def test_its_arrays_agree_with_the_runtime_on_every_case(raw, setup, value):
    kind = setup.kind
    thresholds = dict.fromkeys(certified(setup).thresholds, value)
    if value and len(thresholds) > 1 and kind.unit != "step":
        thresholds[list(thresholds)[-1]] = (1 + value) / 2
    text = Policy((Choice(kind, thresholds, splits=0).rule(),)).dumps()
    SCHEMA.validate(json.loads(text))
    decisions, outcomes = list(map(Policy.loads(text).decide, responses(raw, kind))), kind.outcomes(thresholds)
    assert [made.action in setup.actions for made in decisions] == outcomes.acted.tolist()
    cautious, lacking = np.array([made.cautious for made in decisions]), ~outcomes.answered | outcomes.incomplete
    if outcomes.together:  # the other detectors may suffice
        assert (cautious >= ~outcomes.answered).all() and (cautious <= lacking).all()
    else:
        assert cautious.tolist() == lacking.tolist()
    assert [made.action for made in decisions] == list(outcomes.actions().texts())
    assert list(map(Policy.loads(Policy.loads(text).dumps(slim=True)).decide, responses(raw, kind))) == decisions


def test_a_tuned_rule_keeps_its_goal_and_a_certified_one_is_no_looser(setup):
    def failure_rate(choice):
        outcomes = setup.kind.outcomes(choice.thresholds)
        trial = outcomes.trials[limit.metric.limit]
        return trial.failed[trial.among & outcomes.answered].mean()

    limit, plain = setup.goal.limits[0], tuned(setup.kind, setup.goal.uncertified)
    assert failure_rate(certified(setup)) <= failure_rate(plain) <= limit.value
    assert plain.claim.certificate is None and plain.claim.goal == setup.goal.uncertified
    is_certified = Choice(setup.kind, plain.thresholds, setup.goal).claim.certificate is not None
    assert is_certified == (plain.thresholds == certified(setup).thresholds)


def test_it_reopens_as_it_was_saved(writable):
    choice = certified(writable)
    save_rule(writable.workspace, choice.rule())
    [saved] = export(writable.workspace).rules
    again = reopen_choice(writable.workspace, saved)
    assert (again.thresholds, again.goal, again.kind.key) == (choice.thresholds, writable.goal, writable.kind.key)
    assert again.figures.evidence() == saved.evidence["in_sample"]
    assert saved.certificate["thresholds"] == saved.thresholds
    assert status(writable.workspace).sound and status(writable.workspace).warnings == ()


def test_its_status_follows_how_it_was_chosen(setup):
    plain = tuned(setup.kind, setup.goal.uncertified, splits=0)
    by_hand = Choice(setup.kind, plain.thresholds, splits=0)
    assert [status(setup.workspace, choice.rule()).status for choice in (plain, by_hand)] == ["tuned", "manual"]


def test_an_edit_lapses_its_certificate(setup):
    rule = certified(setup).rule()
    found = status(setup.workspace, replace(rule, thresholds=rule.thresholds | {chief(certified(setup)): 0.123}))
    assert (found.status, [notice.code for notice in found.warnings]) == ("lapsed", ["edited"])


def test_it_lapses_when_its_data_goes(writable):
    save_rule(writable.workspace, certified(writable).rule())
    brought = (record for record in writable.workspace.imports() if writable.kind.models[0] in str(record.details))
    writable.workspace.undo(max(record.number for record in brought))
    assert status(writable.workspace).status == "lapsed"


def test_its_tuning_cases_are_no_evidence_in_a_check(setup):
    [found] = check(setup.workspace, Policy((certified(setup).rule(),))).rules
    assert (found.verdict, found.new_labelled, found.status) == ("too_few", 0, "certified")


def test_a_goal_out_of_reach_is_an_answer_that_cannot_be_saved(setup):
    goal = replace(setup.goal, confidence=0.99, **{setup.goal.limits[0].metric.limit: 0.0001})
    assert tuned(setup.kind, goal) is None
    with pytest.raises(SelectionError, match="no threshold to save"):
        out_of_reach(setup.kind, goal).rule()


@pytest.mark.parametrize("value", [7, 50, -3])
def test_a_threshold_off_the_scale_is_measured_with_a_warning_and_never_saved(setup, value):
    choice = Choice(setup.kind, {**certified(setup).thresholds, chief(certified(setup)): value})
    assert choice.figures.warnings[0].code == "threshold_out_of_range"
    with pytest.raises(InputError, match="from 0 to 1"):
        choice.rule()
