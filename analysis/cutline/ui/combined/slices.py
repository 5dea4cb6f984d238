"""The panel of a rule with a threshold for each slice."""

from typing import Any

import pandas as pd
import streamlit as st

from cutline.figures.theme import NEUTRAL
from cutline.policy.presets import POOLED, slice_key
from cutline.rules.choice import held_out_for
from cutline.rules.presets.sliced import Sliced, SlicedAcceptRule, SlicedFlagRule, SlicedRule
from cutline.rules.run.combined import sliced_rule
from cutline.rules.scale import Scale
from cutline.rules.search import best_thresholds
from cutline.stats.splits import Splits
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace
from cutline.ui import page
from cutline.ui.background import run_in_background
from cutline.ui.combined.setup import Setup
from cutline.ui.rule.editor import RuleEditor, edit
from cutline.ui.rule.goal import looked_at, pick_form, pick_goal
from cutline.ui.rule.guarantee import guarantee_section
from cutline.ui.rule.opening import saved_goal
from cutline.ui.rule.panel import readout, rule_slider, save_and_describe
from cutline.ui.slider import Slider, live_board
from cutline.ui.tables import table
from cutline.ui.text import answer, notices, plain, threshold


def slices_view(workspace: Workspace, sample: Sample, setup: Setup, row: Any) -> None:
    [model], by = setup.models, str(setup.by)
    saved = [goal for kind in (SlicedFlagRule, SlicedAcceptRule) if (goal := saved_goal(setup.saved(kind.name)))]
    with row:
        form = pick_form(saved, has_positive=sample.outcome is not None, limits_only=True)
        kind_type = SlicedAcceptRule if form == "error" else SlicedFlagRule
        rule, searched = setup.saved(kind_type.name), looked_at("slices", sample, [f"{model} by {by}"])
        goal, _ = pick_goal(kind_type, form, saved_goal(rule), searched=searched)
    kind = sliced_rule(sample, model, by, goal, Scale.of(rule) if rule else None)
    start = best_thresholds(kind, goal) or kind.complete(dict.fromkeys(map(slice_key, kind.own)))
    editor = edit(
        kind, goal, key=f"slices|{sample.selection!r}|{model}|{by}|{kind.scale!r}", saved=rule, defaults=start
    )
    result: Sliced = editor.choice.result()
    save_and_describe(workspace, editor, row)
    answer(result.summary)
    notices((*result.warnings, *editor.warnings))
    colour = page.colours(workspace)[model]
    own = [name for name, figures in result.slices.items() if not figures.fallback]
    sliders = [_slider(editor, slice_key(name), f"{by} = {name}", colour) for name in own]
    live_board(editor.key, [*sliders, _slider(editor, POOLED, "Pooled, on all cases", NEUTRAL)])
    with st.container():
        trial = run_in_background(
            sample,
            ("slicing", kind.key),
            "Trying it on unseen cases",
            lambda progress: held_out_for(kind, goal, Splits(progress=progress)),
        )
        if trial:
            st.markdown(plain(trial.summary))
    _table(kind, result)
    if goal.confidence:
        guarantee_section([editor], {slice_key(name): f"{by} = {name}" for name in own})


def _slider(editor: RuleEditor[SlicedRule], name: str, label: str, colour: str) -> Slider:
    kind = editor.kind
    return rule_slider(
        editor,
        name,
        label=label,
        help="It decides the slices with no threshold of their own, and any new one." if name == POOLED else "",
        colour=colour,
        curve=kind.in_slice(name, [editor.value(name), *editor.marked(name).values()]),
        readouts=[readout(kind.metric), readout(kind.traffic)],
        none_label=f"{kind.single.name} nothing",
    )


def _table(kind: SlicedRule, result: Sliced) -> None:
    rows = [
        {
            kind.by: name,
            "Labelled": figures.n,
            "Threshold": threshold(kind.shortest_threshold(name, figures.threshold), none="never")
            + " (pooled)" * figures.fallback,
            kind.metric.label: figures.rate,
            "With one threshold": figures.pooled_rate,
            kind.traffic.label: figures.share,
        }
        for name, figures in result.slices.items()
    ]
    table(pd.DataFrame(rows), f"thresholds-by-{kind.by}")
