"""Drag a threshold and see what it misses."""

import streamlit as st

from cutline.ui import page, url_state
from cutline.ui.plan import plan_section
from cutline.ui.rule.guarantee import guarantee_section
from cutline.ui.rule.opening import kinds_on, rules_here, saved_rules
from cutline.ui.rule.panel import curve_of
from cutline.ui.rule.saving import save_button
from cutline.ui.selectors import controls, describe, pick_cases, pick_models
from cutline.ui.slider import live_board
from cutline.ui.status import about_saved, overruling
from cutline.ui.text import answer, notices
from cutline.ui.thresholds.board import bands, charts, slider
from cutline.ui.thresholds.evidence import held_out_section, mistakes_section, pick_editor, traffic_section
from cutline.ui.thresholds.panels import open_panel, outlook, panels, pick_seconds
from cutline.ui.thresholds.setup import lead, model_editors, pick_setup

workspace = page.start("Thresholds", "Drag a threshold and see what it misses, here and on cases it has not seen.")
kinds = kinds_on("thresholds")
with controls():
    sample = pick_cases(workspace, kinds=kinds, or_traffic=True)
    models = pick_models(sample, saved=rules_here(workspace, kinds, sample.tracks))
rules = saved_rules(workspace, sample, models)
with controls():
    setup = pick_setup(sample, models, rules)
    saving = st.container(horizontal=True, horizontal_alignment="right")
with st.spinner("Reading the answers"):
    editors, warnings = model_editors(workspace, sample, models, rules, setup)
with saving:
    save_button(workspace, [editor.choice for editor in editors], "Save threshold")

goal, colours = setup.goal, page.colours(workspace)
with st.container(gap="xsmall"):
    describe(workspace, editors[0].kind.cases)
    saved = next(filter(None, map(overruling, editors)), None)
    answer(about_saved(saved) if saved else lead(editors, goal))
with st.container(gap="xsmall"):
    notices(warnings)

board = st.container()
with controls():
    seconds = pick_seconds(workspace, sample, setup.scale)
    more = bool(sample.n) and url_state.toggle("Score distributions and ROC", "charts")
with st.container(gap=None):
    held = bands(editors, goal)
    outlooks = {
        editor.kind.model: outlook(
            workspace, editor.kind, curve_of(editor, editor.kind.main), seconds, held.get(editor.kind.model)
        )
        for editor in editors
    }
by_id = {editor.ids[editor.kind.main]: editor for editor in editors}
with board:
    sliders = [
        slider(editor, setup, held.get(model), outlooks[model], colours[model])
        for editor, model in zip(editors, outlooks, strict=True)
    ]
    figures = panels(editors, outlooks, held, goal, colours) + charts(editors, colours, more=more)
    in_front = (id for id, editor in by_id.items() if editor.kind.model not in vars(seconds).values())
    if opened := live_board(editors[0].key, sliders, figures, active=next(in_front, None)):
        open_panel(opened[0], by_id[opened[1]], seconds)

if sample.models_with_traffic:
    traffic_section(editors)
if not (editors := [editor for editor in editors if editor.kind.first.sweep.n]):
    st.stop()
with page.folded("The cases behind the counts", "cases") as shown:
    if shown:
        mistakes_section(editors)
if goal.form != "capacity":
    with page.folded("Would plain tuning hold on new cases?", "splits") as shown:
        if shown:
            held_out_section(editors, goal, colours)
if goal.confidence is not None:
    guarantee_section(editors)
    if goal.max_miss and not sample.sampling.obstacle(within=True):
        with page.folded("Would more labels pay?", "plan") as shown:
            if shown:
                kind = pick_editor(editors, "plan_of").kind
                plan_section(
                    workspace,
                    kind.cases.selection,
                    kind.model,
                    goal.max_miss,
                    goal.confidence,
                    scale=kind.scale,
                    searched=goal.shares,
                )
