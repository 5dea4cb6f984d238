"""The Compare page at a goal: every model's result beside its cost."""

from collections.abc import Sequence

import pandas as pd
import streamlit as st

from cutline.rules.presets.accept import AcceptRule
from cutline.rules.presets.flag import FlagRule
from cutline.rules.run.recommending import GOAL_SPLITS, recommend
from cutline.schema.wording import listed
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace
from cutline.ui.background import run_in_background
from cutline.ui.costs.prices import ask_for_prices
from cutline.ui.rule.goal import looked_at, pick_form, pick_goal
from cutline.ui.rule.opening import saved_goal, saved_rule
from cutline.ui.selectors import controls
from cutline.ui.tables import table
from cutline.ui.text import answer, notices

_HELP = {
    "Per million": "The cost of a million requests to this model.",
    "Splits that miss the goal": f"Of {GOAL_SPLITS} random splits: tuned on one half, it misses a limit on the other.",
    "Splits with no threshold": "No threshold met the goal on the tuning half.",
}


def at_a_goal(workspace: Workspace, sample: Sample, models: Sequence[str]) -> None:
    saved = {kind: saved_goal(saved_rule(workspace, sample, kind)) for kind in (FlagRule, AcceptRule)}
    with controls():
        form = pick_form(list(filter(None, saved.values())), has_positive=sample.outcome is not None)
        kind = AcceptRule if form == "error" else FlagRule
        goal, _ = pick_goal(kind, form, saved[kind], searched=looked_at("compare", sample, models))
    found = recommend(workspace, sample.selection, goal, models=models)
    left_out = [model for model in sample.models if model not in models]
    answer(found.summary + f" That leaves out {listed(left_out)}, which you can add under Models." * bool(left_out))
    rows = st.empty()
    tested = run_in_background(
        sample,
        ("at a goal", tuple(models), goal, workspace.settings.revision),
        "Testing on held-out halves",
        lambda report: recommend(workspace, sample.selection, goal, models=models, splits=GOAL_SPLITS, progress=report),
    )
    with rows.container():
        table(pd.DataFrame((tested or found).table()), "models-at-a-goal", help=_HELP)
    notices(found.warnings)
    ask_for_prices(workspace, sample, [own.model for own in found.models if own.cost_per_million is None])
