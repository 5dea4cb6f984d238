"""The tables and charts under the Agent steps page's sliders."""

from dataclasses import asdict

import pandas as pd
import streamlit as st

from cutline.figures.steps import automatic_bars, held_bars, vendor_scatter
from cutline.rules.choice import held_out_for
from cutline.rules.goals import Goal
from cutline.rules.steps.evidence import tasks_to_read, trace_task
from cutline.rules.steps.preset import StepGate, StepHalves, StepsRule
from cutline.schema.results import Progress, percent
from cutline.schema.wording import share
from cutline.stats.splits import Splits
from cutline.ui import url_state
from cutline.ui.background import run_in_background
from cutline.ui.charts import chart
from cutline.ui.rule.guarantee import void_if
from cutline.ui.tables import table
from cutline.ui.text import ms, plain, rate

_SECTIONS = {"gate": "Held and automatic", "picks": "Picks", "tasks": "Task success and time", "task": "One task"}


def goal_section(best: StepGate, goal: Goal) -> None:
    if best.certificate:
        st.subheader("What the certificate promises", anchor=False)
        path = "It was found by raising the tool, argument and stop thresholds together, with the risk threshold fixed."
        st.markdown(plain(f"{best.certificate.covers} It rests on {best.certificate.used:,} tasks. {path}"))
        void_if(best.certificate)
    if best.measured:
        st.subheader("The tuned gate on tasks it has not seen", anchor=False)
        sides = {
            f"tuned on {best.tune_on or 'a random half'}": best,
            f"unseen: {best.measure_on or 'the rest'}": best.measured,
        }
        rows = [
            {
                "Tasks": f"{name} ({side.tasks:,})",
                "Automatic": side.automatic_share,
                "Error among them": side.error_rate,
                "Success with a person": side.task_success.with_person,
                "Success with fallback": side.task_success.with_fallback,
            }
            for name, side in sides.items()
        ]
        table(pd.DataFrame(rows), "tuned gate")
        budget, kind = goal.limits[0].value, StepsRule(best.steps)

        def work(progress: Progress) -> StepHalves:
            halves: StepHalves = held_out_for(kind, goal, Splits(progress=progress))
            return halves

        if halves := run_in_background(best.steps, ("halves", budget), "Half-splits of the tasks", work):
            st.markdown(plain(_halves_sentence(halves, budget)))


def _halves_sentence(halves: StepHalves, budget: float) -> str:
    return (
        f"Over {halves.splits:,} random halves of the tasks, tuning on one half broke the {share(budget)} budget on "
        f"the other {percent(halves.exceed_share)} of the time (median error {percent(halves.error_median)}, 95th "
        f"percentile {percent(halves.error_p95)}). For a promise that holds, choose Certify."
    )


def evidence(now: StepGate) -> None:
    section = url_state.choice("Evidence", _SECTIONS, "step_evidence", style="buttons")
    {"gate": _gate, "picks": _picks, "tasks": _tasks, "task": _one_task}[section](now)


def _gate(now: StepGate) -> None:
    left, right = st.columns(2)
    with left:
        if now.held:
            chart(held_bars(now.held), "Why steps are held", caption="A step can be held for several reasons.")
            rows = [(hold.reason, hold.steps, hold.wrong, hold.only_reason) for hold in now.held]
            help = {"Only reason": "Steps that would be automatic but for this."}
            table(pd.DataFrame(rows, columns=["Reason", "Steps", "Wrong", "Only reason"]), "held steps", help=help)
            if now.risky_reads_held.total:
                held = now.risky_reads_held
                st.caption(f"The risk check holds {held.count:,} of the {held.total:,} read steps in risky tasks.")
        else:
            st.markdown("No step is held.")
    with right:
        if now.automatic:
            caption = (
                f"Leaving out decisions to stop, the error among automatic steps is {rate(now.action_error_rate)}."
            )
            chart(automatic_bars(now.actions), "What the automatic steps are", caption=caption)
        columns = ["Action", "Proposed", "Automatic", "Need approval", "Error"]
        table(
            pd.DataFrame([tuple(vars(action).values()) for action in now.actions], columns=columns), "automatic steps"
        )


def _picks(now: StepGate) -> None:
    columns = ["Pick", "Picks", "Accuracy", "NONE", "Mean p", "Mean vendor's", "AUROC of p", "AUROC of vendor's"]
    columns += ["Pass on p", "Pass on vendor's"]
    frame = pd.DataFrame([tuple(vars(pick).values()) for pick in now.picks], columns=columns)
    help = {
        "Pick": "A span argument is picked from pieces of the text, a fixed-list one from the tool's own values.",
        "Accuracy": "Among the picks that are labelled. The arguments of a wrong tool usually are not.",
        "NONE": "Picks that say no candidate fits. They always hold the step.",
        "Pass on vendor's": "The picks that would pass if the same threshold were put on the vendor's confidence.",
    }
    numbers = {column: st.column_config.NumberColumn(format="%.2f") for column in columns[4:8]}
    table(frame.dropna(axis="columns", how="all"), "picks", help=help, column_config=numbers)
    if any(pick.mean_vendor is not None for pick in now.picks):
        caption = "Each dot is a pick. Off the diagonal, a threshold chosen for p means something else on the other."
        chart(vendor_scatter(now.steps.picks), "Top probability against the vendor's confidence", caption=caption)
    else:
        st.caption("These picks carry no `confidence` field, so p cannot be set against the vendor's own figure.")


def _tasks(now: StepGate) -> None:
    ways = {
        "alone": "Alone, with no gate",
        "with_person": f"A person takes held steps ({now.person_seconds:g} s each, assumed)",
        "with_fallback": "The fallback takes held steps",
        "fallback_only": "The fallback takes every step",
    }
    rows = [(label, getattr(now.task_success, way), ms(getattr(now.task_ms, way))) for way, label in ways.items()]
    table(pd.DataFrame(rows, columns=["Way of running", "Task success", "Time a task"]), "task success")
    st.caption(
        "A task succeeds when all its recorded steps are right, and a person is taken to be always right. Steps are "
        "replayed as recorded: a corrected step does not change the later ones."
    )


def _one_task(now: StepGate) -> None:
    tasks = tasks_to_read(now.steps, now.thresholds)
    labels = {name: f"{name} (a wrong automatic step)" if failed else name for name, failed in tasks.items()}
    task = url_state.choice("Task", labels, "task", help="Tasks with a wrong automatic step come first.", width=340)
    order = ["step", "action", "effect", "decision", "correct", "fallback_correct", "picks", "reason", "text"]
    traced = map(asdict, trace_task(now.steps, now.thresholds, task))
    frame = pd.DataFrame(traced, columns=order).dropna(axis="columns", how="all")
    help = {"Decision": "What the exported policy returns: run, approve (a write) or hold."}
    table(frame.rename(columns=lambda name: name.replace("_", " ").capitalize()), f"task {task}", help=help)
