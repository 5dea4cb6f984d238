"""See whether a model's probabilities can be taken at their word, and correct them."""

import streamlit as st

from cutline.studies.calibration.reliability import overall_summary
from cutline.ui import page
from cutline.ui.calibration.board import board, model_panel, save_buttons, saved_message
from cutline.ui.calibration.evidence import evidence
from cutline.ui.calibration.setup import pick_setup, results_for
from cutline.ui.rule.opening import kinds_on, rules_here
from cutline.ui.selectors import controls, describe, pick_cases, pick_models
from cutline.ui.text import answer, notices

workspace = page.start("Calibration", "When a model says 0.9, is it right nine times in ten?")
with controls():
    kinds = kinds_on("thresholds")
    sample = pick_cases(workspace, pooled=True, kinds=kinds)
    models = pick_models(sample, saved=rules_here(workspace, kinds, sample.tracks))
with controls():
    setup = pick_setup(workspace, sample, models)
    saving = st.container(horizontal=True, horizontal_alignment="right")
with st.container(gap="xsmall"):
    results, problems = results_for(workspace, sample, models, setup)
    panels = [model_panel(workspace, result) for result in results]
    describe(workspace, sample)
    answer(overall_summary(results))
    st.caption("ECE is the average gap between a stated probability and what happens: 0 is perfect, 0.1 is ten points.")
    notices(problems)
    saved_message(panels)
with saving, page.explained():
    save_buttons(workspace, panels)

colours = page.colours(workspace)
board(panels, colours)
with st.container(gap="xsmall"):
    notices(notice for result in results for notice in result.warnings)
evidence(workspace, results, colours)
