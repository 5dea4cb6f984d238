"""Below the sliders: how the goal holds on unseen cases, what a certificate covers, and the cases behind the counts."""

from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from cutline.figures.thresholds import fold_scatter, split_distribution
from cutline.rules.choice import held_out_for
from cutline.rules.goals import Goal
from cutline.rules.holdout import HalfSplits
from cutline.rules.presets.single import SingleRule
from cutline.schema.results import format_threshold, percent
from cutline.stats.floors import FloorValidation
from cutline.stats.splits import Splits
from cutline.studies.mistakes import mistaken, mistakes
from cutline.ui import url_state
from cutline.ui.background import run_in_background
from cutline.ui.charts import chart
from cutline.ui.tables import table
from cutline.ui.text import number, plain
from cutline.ui.thresholds.setup import ModelEditor

CASES_SHOWN = 500


def unseen(kind: SingleRule, goal: Goal) -> HalfSplits | FloorValidation | None:
    return run_in_background(
        kind.cases,
        ("held out", kind.key, goal),
        f"Splitting the cases of {kind.model}",
        lambda progress: held_out_for(kind, goal, Splits(progress=progress)),
    )


def traffic_section(editors: list[ModelEditor]) -> None:
    for editor in editors:
        figures = editor.kind.traffic_figures(editor.value(editor.kind.main))
        if figures.unlabelled and figures.positive_rate.value is not None:
            truly = "are truly positive" if editor.kind.scale.on_score else "are answered rightly"
            acted = f"{percent(figures.flag_rate.value)} are {editor.kind.acted} by {editor.kind.model}"
            corrected = f"Corrected for its mistakes, {figures.positive_rate} {truly}."
            st.markdown(plain(f"Of all {figures.n + figures.unscored:,} cases, {acted}. {corrected}"))
    st.page_link(
        "pages/label.py", label="Let Cutline pick the cases to label, and certify a threshold", icon=":material/label:"
    )


def held_out_section(editors: list[ModelEditor], goal: Goal, colours: dict[str, str]) -> None:
    goal = goal.uncertified
    if goal.form in ("f1", "floors"):
        how = "on four fifths of the cases and measured on the rest: 5 folds, 20 times, the same for every model."
    else:
        how = "on a random half of the cases and measured on the other half, 500 times."
        if goal.rates:
            how += (
                " A split that breaks the target stands for a team that tuned, shipped, and did worse than it planned."
            )
    st.caption(plain(f"This is about the plainly tuned threshold, not a certified one. It is tuned for {goal} {how}"))
    editor = pick_editor(editors, "splits_of")
    if (result := unseen(editor.kind, goal)) is None:
        return
    colour = colours[editor.kind.model]
    st.markdown(plain(result.summary))
    if isinstance(result, FloorValidation) and result.splits:
        _folds(editor, result, goal, colour)
    elif isinstance(result, HalfSplits) and result.judged:
        draw = partial(split_distribution, result, colour)
        chart(editor.kind.cases.recent(("splits", editor.kind.key, goal, colour), draw), key="splits")


def _folds(editor: ModelEditor, result: FloorValidation, goal: Goal, colour: str) -> None:
    chart(fold_scatter(result, colour, goal.min_precision, goal.min_recall), key=f"folds-{editor.kind.model}")
    rules = {"Tuned": result.with_fallbacks}
    if result.fallbacks:
        rules = {"Tuned, all folds": result.with_fallbacks, "Without fallbacks": result.without_fallbacks}
    rules |= {
        f"Threshold {format_threshold(editor.kind.knob.default_cutoff)}": result.default_cutoff,
        "Flag everything": result.flag_everything,
    }
    rows = [
        {"Rule": name, "Precision": percent(means.precision), "Recall": percent(means.recall), "F1": number(means.f1)}
        | ({"Floors held": percent(means.floors_held_share)} if goal.rates else {})
        for name, means in rules.items()
    ]
    table(
        pd.DataFrame(rows),
        f"folds-{editor.kind.model}",
        help={"Floors held": "The share of unseen folds that met both."},
    )
    if spread := result.threshold:
        st.caption(
            f"Thresholds chosen: typically {spread.median:.3g}, nine in ten from {spread.p05:.3g} to {spread.p95:.3g}."
        )


def pick_editor(editors: list[ModelEditor], name: str) -> ModelEditor:
    by_model = {editor.kind.model: editor for editor in editors}
    return by_model[url_state.choice("Model", list(by_model), name, width=230)] if len(editors) > 1 else editors[0]


def mistakes_section(editors: list[ModelEditor]) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        editor = pick_editor(editors, "cases_of")
        value = editor.value(editor.kind.main)
        counts = {name: np.count_nonzero(mistaken(editor.kind, value, name)) for name in editor.kind.mistakes}
        options = {name: f"{name.capitalize()} ({count:,})" for name, count in counts.items()}
        mistake = url_state.choice("Show", options, "cases", style="buttons")
    if not counts[mistake]:
        st.caption(f"No case is {mistake} at this threshold.")
        return
    frame = mistakes(editor.kind, value, mistake, most=CASES_SHOWN)
    shown = frame.drop(columns="track")
    if shown["text"].isna().all():
        shown = shown.drop(columns="text")
        st.caption("These cases came without text. Import a `state` column to read them here.")
    table(
        shown,
        f"{editor.kind.model}-{mistake}",
        column_config={"text": st.column_config.TextColumn(width="large")},
        download=partial(mistakes, editor.kind, value, mistake),
        total=int(counts[mistake]),
    )
