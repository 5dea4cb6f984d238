"""The form that starts a queue."""

from typing import Any

import streamlit as st

from cutline.labelling.plan import METHODS
from cutline.labelling.starting import SURVEY_LABELS, start_queue, track_to_label
from cutline.rules.goals import Goal
from cutline.rules.metrics import LIMITED
from cutline.store.workspace import Workspace
from cutline.ui import url_state
from cutline.ui.rule.goal import popover
from cutline.ui.selectors import controls, describe, pick_cases
from cutline.ui.text import answer

NEW = "new"
#: By limit: its caption, and what a user should know before choosing it.
_GOALS = {
    "min_precision": (
        "A precision floor",
        "Find a threshold whose flags are mostly right. It often takes under 200 labels.",
    ),
    "max_error": ("An error budget", "Few accepted answers are wrong. It often takes a few hundred labels."),
    "max_loss": (
        "A cascade's loss",
        "A cheap model keeps its sure answers and loses little accuracy. Only disagreements need a label.",
    ),
    "max_miss": (
        "A miss budget",
        (
            "No way of picking cases makes this cheap: at 1% positives it takes thousands of labels. The next "
            "two goals cost far less."
        ),
    ),
    "max_scoped_miss": (
        "Misses above a score",
        "A miss budget for the positives that score above a floor. Those below it are not covered.",
    ),
    "max_misses_per_request": (
        "Misses per request",
        "Missed positives as a share of all requests. A budget of 1% takes about 500 labels.",
    ),
    "survey": ("A survey", "Estimates at every threshold, to explore before choosing a goal. It certifies nothing."),
}


def start_form(workspace: Workspace) -> None:
    _open_on_unlabelled(workspace)
    with controls():
        sample = pick_cases(workspace, or_traffic=True, needs="a model's scores")
        model = url_state.choice("Model", sample.models, "label_model", width=190)
    others = [name for name in sample.models if name != model]
    offered = {
        name: caption
        for name, (caption, _) in _GOALS.items()
        if (sample.outcome is not None or name == "survey" or METHODS[name].signal != "score")
        and (others or name != "max_loss")
    }
    options: dict[str, Any] = {}
    with controls():
        name, goal = url_state.choice("Aim for", offered, "label_goal", width=230), None
        if metric := LIMITED.get(name):
            limit = url_state.percentage(metric.prompt, f"label_{name}", metric.usual, help=metric.meaning, width=150)
            options |= _own_options(name, others)
            with popover():
                confidence = url_state.percentage("Confidence", "confidence", 0.95, low=0.5, high=0.9999)
                help = (
                    "The least share of traffic worth flagging or accepting. Raise it if the surest answers are "
                    "often wrong."
                )
                options["start"] = url_state.percentage(
                    "Start at", f"start_{name}", METHODS[name].start, low=1e-6, help=help
                )
            goal = Goal.limiting(metric, limit, confidence)
        else:
            options["survey"] = int(
                url_state.number("Labels", "survey", SURVEY_LABELS, low=20, high=20_000, step=50, width=150)
            )
        pressed = st.button("Start labelling", type="primary", icon=":material/play_arrow:")
    describe(workspace, sample)
    answer(_GOALS[name][1])
    st.caption(
        "The goal is fixed before the first label. You may stop at any time, and what is certified by then stands."
    )
    if pressed:
        with st.spinner("Drawing the cases"):
            status = start_queue(workspace, sample.selection, goal, model=model, **options)
        url_state.remember("queue", [str(status.queue)])
        st.rerun()


def _own_options(name: str, others: list[str]) -> dict[str, Any]:
    if name == "max_loss":
        return {"fallback": url_state.choice("Fallback", others, "last", width=190)}
    if name == "max_scoped_miss":
        return {"above": url_state.number("Above", "above", 0.05, low=-1e12, high=1e12, step=0.01, width=150)}
    return {}


def _open_on_unlabelled(workspace: Workspace) -> None:
    if url_state.get("track") is None and (track := track_to_label(workspace)):
        url_state.remember("track", [track])
        url_state.remember("queue", [NEW])
