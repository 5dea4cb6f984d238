"""The four joint sliders of the Agent steps page."""

from functools import partial

import streamlit as st

from cutline.figures.steps import gate_paths
from cutline.policy.steps import THRESHOLDS
from cutline.rules.steps.figures import StepCurve, step_curve
from cutline.rules.steps.preset import StepGate, StepsRule
from cutline.rules.steps.run import on_two_sides, saved_gate
from cutline.schema.results import percent
from cutline.stats.parallel import in_parallel
from cutline.stats.steps import on_path
from cutline.store.steps import Steps
from cutline.store.workspace import Workspace
from cutline.ui.rule.editor import RuleEditor, edit
from cutline.ui.slider import Chart, Note, Point, Readout, Slider, live_board
from cutline.ui.status import under_status
from cutline.ui.steps.setup import Setup
from cutline.ui.text import ms

_HELP = {
    "tool": "A step is held unless the probability of its tool reaches this.",
    "argument": "A step is held unless the probability of every argument reaches this.",
    "stop": "A decision to stop is held unless its probability reaches this.",
    "risk": "A read action is held when p(the goal changes something) is at or above this.",
}


def board_key(steps: Steps) -> str:
    return repr(("steps", steps.tracks, steps.model))


def gate_editor(workspace: Workspace, steps: Steps, setup: Setup) -> RuleEditor[StepsRule]:
    kind = StepsRule(steps, person_seconds=setup.person_seconds)
    if setup.goal and setup.goal.form == "error":
        kind = on_two_sides(steps, setup.tune_on, person_seconds=setup.person_seconds)
    defaults = on_path(0.5, kind.path_risk)
    return edit(kind, setup.goal, key=board_key(steps), saved=saved_gate(workspace, steps), defaults=defaults)


def board(editor: RuleEditor[StepsRule], now: StepGate, colour: str) -> None:
    steps, gate = now.steps, now.thresholds
    found = in_parallel(partial(step_curve, steps, gate, person_seconds=now.person_seconds), THRESHOLDS)
    curves = {name: curve for name, curve in zip(THRESHOLDS, found, strict=True) if curve}
    if not curves:
        return
    sliders = [_slider(editor, name, curve, now, colour) for name, curve in curves.items()]
    chart = Chart(
        gate_paths(curves, colour, budget=editor.goal.max_error if editor.goal else None),
        "Where each slider leads",
        help="Each line is what one slider can reach while the other three stay where they are.",
        markers=[Point("automatic", "error")],
        height=220,
    )
    live_board(editor.key, [under_status(editor, slider) for slider in sliders], [chart], joint=True)
    if missing := [name for name in THRESHOLDS if name not in curves]:
        st.caption(f"No slider for {' or '.join(missing)}: it applies to none of these steps.")


def _slider(editor: RuleEditor[StepsRule], name: str, curve: StepCurve, now: StepGate, colour: str) -> Slider:
    return Slider(
        id=name,
        label=name.capitalize(),
        help=_HELP[name],
        colour=colour,
        thresholds=curve.thresholds,
        value=now.thresholds[name],
        columns={column: values for column, values in vars(curve).items() if column != "thresholds"}
        | {
            "alone": percent(now.task_success.alone.value),
            "fallback_only": percent(now.task_success.fallback_only.value),
        },
        headline="{automatic.count:count} of {automatic.total:count} steps are automatic, {error.count:count} of them "
        "wrong. Decisions to stop: {stops:count}. Writes, which still need approval: {need_approval:count}.",
        readouts=_readouts(now),
        notes=[Note(_baselines(now))],
        marks=editor.marks(name),
        known=editor.kind.known_levels(name),
        none_label="no check" if name == "risk" else "hold all",
        ends=("hold more", "run more") if name == "risk" else ("run more", "hold more"),
    )


def _readouts(now: StepGate) -> list[Readout]:
    whole = "The share of tasks with every step right, if"
    wait = f"The model's time for a task, plus an assumed {now.person_seconds:g} s for each held step and approval."
    return [
        Readout("Automatic", "automatic", help="The share of steps that pass the gate."),
        Readout("Error among them", "error", help="Automatic steps that are wrong.", undefined="none automatic"),
        Readout("Success with a person", "with_person", help=f"{whole} a person makes each held step right."),
        Readout(
            "Success with fallback",
            "with_fallback",
            help=f"{whole} the fallback model takes each held step.",
            undefined="not recorded",
        ),
        Readout(
            "Time with a person", "with_person_ms", "ms", help=wait, undefined="not recorded", detail="a task, assumed"
        ),
        Readout(
            "Time with fallback",
            "with_fallback_ms",
            "ms",
            help="The model's time for a task, plus the fallback's on each held step.",
            undefined="not recorded",
            detail="a task",
        ),
    ]


def _baselines(now: StepGate) -> str:
    def takes(milliseconds: float | None) -> str:
        return "" if milliseconds is None else f" in {ms(milliseconds)}"

    alone = f"Alone, with no gate, task success is {{alone}}{takes(now.task_ms.alone)}."
    if now.task_success.fallback_only.value is None:
        return alone
    return f"{alone} With the fallback only, it is {{fallback_only}}{takes(now.task_ms.fallback_only)}."
