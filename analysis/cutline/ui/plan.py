"""The section of the Thresholds page that says what more labels would buy."""

from functools import partial

import pandas as pd
import streamlit as st

from cutline.figures.plan import plan_figure
from cutline.rules.scale import Scale
from cutline.schema.selection import Selection
from cutline.store.workspace import Workspace
from cutline.studies.plan import Plan, plan
from cutline.ui import url_state
from cutline.ui.background import run_in_background
from cutline.ui.charts import chart
from cutline.ui.page import colours, explained
from cutline.ui.tables import table
from cutline.ui.text import notices, plain

_ABOUT = (
    "A certified threshold is lower than the best one, to allow for the luck of the sample. More positives leave less "
    "to luck. The curve assumes that new cases resemble today's."
)


def plan_section(
    workspace: Workspace,
    selection: Selection,
    model: str,
    budget: float,
    confidence: float,
    *,
    scale: Scale | None = None,
    searched: int = 1,
) -> None:
    with explained():
        lead = st.container()
        reviewer, call_cost = _price(workspace, selection, model)
        study = partial(
            plan,
            workspace,
            selection,
            max_miss=budget,
            confidence=confidence,
            model=model,
            scale=scale,
            reviewer=reviewer,
            call_cost=call_cost,
            searched=searched,
        )
        key = ("plan", *study.keywords.values(), reviewer and workspace.settings.price(reviewer))
        if (result := run_in_background(workspace.sample(selection), key, "Planning", lambda _: study())) is None:
            return
        with lead:
            st.markdown(plain(result.summary))
            notices(notice for notice in result.warnings if notice.code in ("unpriced", "rough_plan"))
        left, right = st.columns(2)
        with left:
            chart(plan_figure(result, colours(workspace)[model]), "What more labels would buy", help=_ABOUT)
        with right:
            _table(result)


def _price(workspace: Workspace, selection: Selection, model: str) -> tuple[str | None, float | None]:
    """Where flagged cases go: to another model on these cases, or to something at a typed price."""
    others = {f"model:{name}": name for name in workspace.sample(selection).models if name != model}
    saved = workspace.settings.rule_for("review", selection.tracks, selection.question, model)
    default = f"model:{saved.models[-1].name}" if saved else None
    with st.container(horizontal=True):
        help = "What a flagged case costs you. It turns the traffic saved into money."
        options = {"typed": "something at a price I type", **others}
        picked = url_state.choice("Flagged cases go to", options, "flagged_to", default=default, help=help, width=260)
        if picked in others:
            return others[picked], None
        help = "Leave it at 0 to see traffic only."
        typed = url_state.number(
            "Dollars per flagged case", "flagged_cost", 0, low=0, high=1e6, step=0.01, help=help, width=200
        )
    return None, typed or None


def _table(result: Plan) -> None:
    points = result.points
    frame = pd.DataFrame(
        {
            "More positives": [point.more_positives for point in points],
            "More cases": [point.more_cases for point in points],
            "Threshold": [point.threshold for point in points],
            "Flagged (%)": [100 * point.flag_rate for point in points],
        }
    )
    formats = {"Threshold": "%.4g", "Flagged (%)": "%.1f"}
    if result.call_cost is not None:
        frame["Saved per million"] = [point.saved_per_million for point in points]
        formats["Saved per million"] = "dollar"
    config = {name: st.column_config.NumberColumn(format=form) for name, form in formats.items()}
    help = {"More cases": "The cases to label in order to find that many positives, at today's share of positives."}
    table(frame, "labelling-plan", column_config=config, help=help, height=290)
