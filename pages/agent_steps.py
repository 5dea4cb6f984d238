"""Drag the gate that decides which of an agent's steps run unattended."""

import streamlit as st

from cutline.rules.steps.preset import StepsRule
from cutline.ui import page
from cutline.ui.rule.saving import save_button
from cutline.ui.selectors import controls
from cutline.ui.steps.board import board, gate_editor
from cutline.ui.steps.evidence import evidence, goal_section
from cutline.ui.steps.setup import pick_setup, pick_steps, recommended
from cutline.ui.text import answer, notices, plain

workspace = page.start("Agent steps", "Which of an agent's steps can run unattended?")
with controls():
    steps = pick_steps(workspace)
    setup = pick_setup(workspace, steps)
    saving = st.container(horizontal=True, horizontal_alignment="right")
best = recommended(workspace, steps, setup)
editor = gate_editor(workspace, steps, setup)
choice = editor.choice
now = StepsRule(steps, person_seconds=setup.person_seconds).figures(choice.thresholds)
chosen = best if best and best.feasible and best.thresholds == choice.thresholds else now
with saving:
    save_button(workspace, [choice], "Save gate")

with st.container(gap="xsmall"):
    filters = "".join(f", {name} = {value}" for name, value in steps.selection.where)
    note = workspace.settings.track(steps.tracks[0]).note
    st.caption(plain(f"{now.n:,} labelled steps in {now.tasks:,} tasks{filters}. {note}"))
    if best:
        answer(best.summary)
    if best and chosen is not best:
        st.caption(plain(f"The sliders are not on a recommended gate. {choice.claim.summary}"))
board(editor, now, page.colours(workspace)[steps.model])
with st.container(gap="xsmall"):
    notices((*choice.out_of_range, *chosen.warnings))
if best and setup.goal:
    goal_section(best, setup.goal)
evidence(now)
