"""The Agent steps page's controls, and the gate that they recommend."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import streamlit as st

from cutline.rules.goals import Goal
from cutline.rules.saved.saving import saved_in_slot
from cutline.rules.steps.figures import PERSON_SECONDS
from cutline.rules.steps.preset import StepGate, StepsRule
from cutline.rules.steps.run import certify_steps, saved_gate, tune_steps, usual_tuning_split
from cutline.schema.errors import SelectionError
from cutline.schema.selection import Selection
from cutline.store.steps import Steps, load_steps, step_tracks
from cutline.store.workspace import Workspace
from cutline.ui import url_state
from cutline.ui.rule.goal import STEP_NAMES, pick_goal, popover
from cutline.ui.rule.opening import saved_goal

_WAYS = {"hand": "By hand", "budget": "Error budget", "certify": "Certify"}
_FORMS = {"budget": "error", "certify": "task_error"}
_WAYS_HELP = (
    "An error budget searches all four thresholds on one split and reports on the other. Certify gives a promise about "
    "new tasks, along one path fixed beforehand."
)


@dataclass(frozen=True)
class Setup:
    person_seconds: float
    goal: Goal | None
    tune_on: str | None


def pick_steps(workspace: Workspace) -> Steps:
    known = step_tracks(workspace)
    if not known:
        remedy = "On the Data page, import a file with one step a line: task, step, action, effect, picks and correct."
        raise SelectionError("This page needs recorded agent steps.", remedy=f"{remedy} The demo has some.")
    # These have names of their own, so that the track and filter chosen for the other pages stay as they are.
    wish = next((name for name in url_state.get("track") or () if name in known), None)
    track = url_state.choice("Track", list(known), "agent", default=wish, width=150)
    rule = saved_in_slot(workspace, (StepsRule.name, (track,), None))
    help, usual = "The model that picks tools and arguments.", rule.models[0].name if rule else None
    model = url_state.choice("Model", known[track], "picker", default=usual, help=help, width=150)
    whole = load_steps(workspace, Selection(track), model)
    fields = [name for name in whole.filters if name not in ("task", "track")]
    tests = {f"{name}={value}": (name, value) for name in fields for value in whole.values(name, most=50)}
    saved = {f"{name}={value}": (name, value) for name, value in (rule.where if rule else ()) if name in whole.filters}
    tests |= saved
    active = len(set(saved if (asked := url_state.get("tasks")) is None else asked) & set(tests))
    with st.popover(f"Filter ({active})" if active else "Filter", icon=":material/filter_list:", key="filter"):
        help = "Tasks are kept whole. Values of one field are alternatives; different fields must all match."
        picked = url_state.choices("Keep only", list(tests), "tasks", default=list(saved), help=help, width=340)
    return load_steps(workspace, Selection(track, where=[tests[test] for test in picked]), model)


def pick_setup(workspace: Workspace, steps: Steps) -> Setup:
    """It opens on the saved gate's goal, where there is one."""
    rule = saved_gate(workspace, steps)
    saved, tune_on = saved_goal(rule), None
    usual = next((way for way, form in _FORMS.items() if saved and saved.form == form), None)
    way = url_state.choice("Choose the gate", _WAYS, "way", default=usual, style="buttons", help=_WAYS_HELP)
    goal, more = (
        pick_goal(StepsRule, _FORMS[way], saved, searched=None, certify=way == "certify", names=STEP_NAMES)
        if way in _FORMS
        else (None, popover())
    )
    with more:
        if way == "budget" and (split := usual_tuning_split(splits := steps.split.present())):
            split = rule.data.get("split", split) if rule else split
            tune_on = url_state.choice(
                "Tune on", splits, "steps_split", default=split, help="The rest is for reporting."
            )
        help = "An assumption: the time a person takes over each held step or approval."
        seconds = url_state.number(
            "Seconds a person takes", "person", PERSON_SECONDS, low=0, high=86_400, step=5, help=help
        )
    return Setup(seconds, goal, tune_on)


def recommended(workspace: Workspace, steps: Steps, setup: Setup) -> StepGate | None:
    if (goal := setup.goal) is None:
        return None
    shared: dict[str, Any] = {"model": steps.model, "person_seconds": setup.person_seconds, **goal.rates}
    if goal.confidence is None:
        work = partial(tune_steps, tune_on=setup.tune_on, splits=0, certify=False)
    else:
        work = partial(certify_steps, confidence=goal.confidence)
    return steps.recent(("recommended", setup), lambda: work(workspace, steps.selection, **shared))
