"""The panel of a guard: two handles, and the grid of thresholds that follows them."""

from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from cutline.figures.theme import POSITIVE
from cutline.policy.presets import guard_key
from cutline.rules.goals import Goal
from cutline.rules.presets.band import BLOCK
from cutline.rules.presets.guard import HANDLES, REVIEW, GuardRule
from cutline.rules.presets.guard_results import GuardFigures
from cutline.rules.presets.table_rule import Curve
from cutline.rules.route import Thresholds
from cutline.rules.run.combined import detectors_of
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace
from cutline.ui import page
from cutline.ui.combined.band import band_headline
from cutline.ui.combined.evidence import detector_table
from cutline.ui.combined.setup import Setup
from cutline.ui.rule.claims import claim_notes, promise_section
from cutline.ui.rule.editor import RuleEditor, edit
from cutline.ui.rule.goal import asked_for
from cutline.ui.rule.panel import readout, rule_slider, save_and_describe
from cutline.ui.slider import Grid, Readout, Slider, live_board
from cutline.ui.tables import table
from cutline.ui.text import notices, threshold

_HELP = "A risk is about the chance that a case is positive. It sets every threshold in the grid below."


def guard_view(workspace: Workspace, sample: Sample, setup: Setup, goal: Goal, row: Any) -> None:
    rule = setup.saved(GuardRule.name)
    detectors = detectors_of(workspace, sample.selection, setup.questions, setup.models)
    names = [part["name"] for part in rule.options["parts"]] if rule else []
    if rule:
        places = [(part["question"], part["model"]) for part in rule.options["parts"]]
        detectors.sort(key=lambda own: places.index((own.cases.selection.question, own.model)))
    kind = GuardRule(workspace, detectors, goal, names, by=setup.by, at_least=setup.at_least)
    key = f"guard|{sample.selection!r}|{list(kind.detectors)}|{setup.models}|{setup.by}|{setup.at_least}"
    # A saved rule shows exactly as it is, even where the curves have moved since. A new goal lets all follow again.
    kept, asked = st.session_state.setdefault("_overrides", {}), asked_for()
    if key not in kept or kept[key][0] != asked:
        kept[key] = asked, kind.overrides(rule.thresholds) if rule and key not in kept else {}
    fixed = kept[key][1]
    handles = HANDLES if setup.banded else (BLOCK,)

    def through(at: Thresholds) -> Thresholds:
        thresholds: Thresholds = kind.complete({REVIEW: at[BLOCK], **at}) | fixed
        return thresholds

    editor = edit(kind, goal, key=key, saved=rule, defaults=dict.fromkeys(handles, 0.5), through=through)
    result: GuardFigures = editor.choice.result()
    save_and_describe(workspace, editor, row)
    notices((*result.warnings, *editor.warnings))
    colour = page.colours(workspace)[kind.model]
    live_board(key, [_slider(editor, handle, fixed, colour) for handle in handles], joint=True, one_rail=setup.banded)
    _override(editor, fixed)
    if len(result.detectors) > 1:
        detector_table(result.detectors)
    if result.slice_miss_rates:
        rows = [{str(kind.by): value, "Slips through": rate} for value, rate in result.slice_miss_rates.items()]
        table(pd.DataFrame(rows), "misses-by-slice")
    promise_section(editor)


def _slider(editor: RuleEditor[GuardRule], handle: str, fixed: Thresholds, colour: str) -> Slider:
    kind, banded = editor.kind, REVIEW in editor.ids
    curve = kind.along_handle(handle, editor.positions, fixed)
    here = np.arange(len(curve.thresholds)) == kind.ladder.rung(editor.value(handle))

    def columns(_: Curve) -> dict[str, Any]:
        moving = {name: at for name, at in kind.columns(handle).items() if name not in fixed}
        cells = {
            f"cell{place}": [_cell(at) for at in moving[name]]
            if name in moving
            else _cell(now) + " (set)" * (name in fixed)
            for place, (name, now) in enumerate(editor.choice.thresholds.items())
        }
        over = curve.reviews_per_day > ((kind.goal and kind.goal.max_reviews_per_day) or np.inf)
        return cells | {"here": here, "moved": ~here, "load": np.where(over, "bad", "")}

    return rule_slider(
        editor,
        handle,
        label=f"{handle.capitalize()} from",
        help=_HELP,
        value_label="Risk",
        colour=POSITIVE if handle == BLOCK else colour,
        curve=curve,
        columns=columns,
        headline=f"The guard {band_headline(curve)}",
        readouts=_readouts(kind),
        grid=_grid(editor, HANDLES if banded else (BLOCK,)),
        notes=claim_notes(editor),
        none_label="never",
    )


def _cell(value: float | None) -> str:
    return threshold(value, none="never")


def _readouts(kind: GuardRule) -> list[Readout]:
    capacity = kind.goal and kind.goal.max_reviews_per_day
    detail = f"on the mean day, of {capacity:,.10g}" if capacity else "on the mean day"
    found = [
        *map(readout, kind.metrics),
        Readout(
            "Reviews a day", "reviews_per_day", "count", detail=detail, tone="load", undefined="no times or volume"
        ),
    ]
    if kind.goal and kind.goal.miss_cost is not None:
        help = "Of misses, false blocks and priced reviews. A reviewed case is taken to end rightly."
        found.append(Readout("Cost per 1,000", "cost_per_thousand", "count", help=help))
    if kind.own:
        help = "The slice in which most positives are allowed."
        found.append(
            Readout("Worst slice", "worst_miss_rate", "percent", detail="slips through in {worst_slice}", help=help)
        )
    return found


def _grid(editor: RuleEditor[GuardRule], handles: tuple[str, ...]) -> Grid:
    kind, places = editor.kind, {name: place for place, name in enumerate(editor.choice.thresholds)}
    slices = {value: value for value in kind.own} | {None: "any other" if kind.own else "every case"}
    rows = {
        caption: [
            " / ".join(f"{{cell{places[guard_key(handle, name, value)]}}}" for handle in handles)
            for name in kind.detectors
        ]
        for value, caption in slices.items()
    }
    return Grid(f"{' / '.join(handles).capitalize()} from", list(kind.detectors), rows)


def _override(editor: RuleEditor[GuardRule], fixed: dict[str, float | None]) -> None:
    kind, thresholds = editor.kind, editor.choice.thresholds
    cells = {
        guard_key(handle, name, value): f"{handle.capitalize()} on {name}"
        + (f", {value or 'any other'}" if kind.own else "")
        for handle in editor.ids
        for name in kind.detectors
        for value in (*kind.own, None)
    }
    with st.expander("Set one threshold by hand", expanded=bool(fixed)):
        st.caption(
            "It then stays put while the handles move. A rule with such a threshold is measured, and not certified."
        )
        with st.container(horizontal=True, vertical_alignment="bottom"):
            name = st.selectbox("Threshold", cells, format_func=cells.__getitem__, width=300)
            value = st.number_input("Value", value=thresholds[name], format="%g", placeholder="never", width=150)
            st.button("Set", on_click=fixed.update, args=({name: value},))
            st.button("Let all follow the handles", on_click=fixed.clear, disabled=not fixed)
