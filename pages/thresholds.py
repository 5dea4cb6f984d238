"""Drag a threshold and see what it misses."""

import streamlit as st

from cutline.rules.run.recommending import best_of
from cutline.ui import page, url_state
from cutline.ui.plan import plan_section
from cutline.ui.rule.guarantee import guarantee_section
from cutline.ui.rule.opening import kinds_on, rules_here, saved_rules
from cutline.ui.rule.panel import curve_of
from cutline.ui.rule.saving import save_button
from cutline.ui.selectors import controls, describe, pick_cases, pick_models
from cutline.ui.slider import live_board
from cutline.ui.text import answer, notices
from cutline.ui.thresholds.board import bands, charts, slider
from cutline.ui.thresholds.evidence import held_out_section, mistakes_section, pick_editor, traffic_section
from cutline.ui.thresholds.panels import open_panel, outlook, panels, pick_seconds, share_thresholds
from cutline.ui.thresholds.setup import lead, leading, model_editors, pick_setup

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
    best = best_of([editor.kind for editor in editors], goal)
    answer(lead(editors, best))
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
    figures = panels(editors, outlooks, held, colours) + charts(editors, colours, more=more)
    first = leading(editors, best)
    share_thresholds(editors)
    if opened := live_board(editors[0].key, sliders, figures, active=first.ids[first.kind.main]):
        open_panel(opened[0], by_id[opened[1]], outlooks[by_id[opened[1]].kind.model])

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
