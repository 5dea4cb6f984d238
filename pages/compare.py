"""Compare models on the cases that they all answered."""

from typing import Any

import streamlit as st

from cutline.studies.comparison.compare import GIVEN, compare
from cutline.ui import compare as sections
from cutline.ui import page, selectors, text, url_state
from cutline.ui.compare_goal import at_a_goal

PLACES = {
    "default": "Default threshold",
    "saved": "Saved thresholds",
    "budget": "Equal miss budget",
    "goal": "A goal, with costs",
}
EVIDENCE = {"errors": "Kinds of error", "tests": "Tests", "value": "Cost and speed", "cases": "Disagreements"}

workspace = page.start("Compare", "Which model is better on the same cases, and in what way?")
with selectors.controls():
    sample = selectors.pick_cases(workspace, pooled=True)
    models = selectors.pick_models(sample, most=6, at_least=2)
with st.container(horizontal=True, vertical_alignment="center"):
    given = sections.given_thresholds(models)
    places = {GIVEN: "Your thresholds"} | PLACES if given else PLACES
    at = url_state.choice("Compare at", places, "cut", style="buttons", label_visibility="collapsed")
    sections.pool_all_button(workspace, sample)
    selectors.describe(workspace, sample)

if at == "goal":
    at_a_goal(workspace, sample, models)
    st.stop()

colours = page.colours(workspace)
if at == "budget":
    result = sections.at_equal_budget(workspace, sample, models, colours)
    sections.accuracy(result, colours)
else:
    where: dict[str, Any] = {"thresholds": given} if at == GIVEN else {"at": at}
    url_state.publish("threshold", [f"{model}={value}" for model, value in given.items() if at == GIVEN])
    key = ("comparison", *models, repr(where), workspace.settings.revision)
    result = sample.recent(key, lambda: compare(workspace, sample.selection, models=models, **where))
    text.answer(result.summary)
    if at == GIVEN:
        sections.standings(result)
    sections.accuracy(result, colours)
    text.notices(result.warnings)

evidence = url_state.choice("Evidence", EVIDENCE, "evidence", style="buttons", label_visibility="collapsed")
if evidence == "errors":
    sections.errors(result, colours)
elif evidence == "tests":
    sections.tests([*result.track_pairs, *result.pairs], "paired-tests")
elif evidence == "value":
    sections.cost_and_speed(workspace, result, colours)
else:
    sections.disagreements(result)
