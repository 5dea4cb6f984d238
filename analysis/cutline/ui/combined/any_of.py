"""The panel of a rule that flags a case when any detector fires."""

from typing import Any

import pandas as pd
import streamlit as st

from cutline.policy import Rule
from cutline.rules.metrics import FALSE_ALARM_RATE, FLAG_RATE, MISS_RATE, PRECISION
from cutline.rules.presets.any_of import AnyFigures, AnyRule
from cutline.rules.run.combined import any_rule
from cutline.schema.errors import SelectionError
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace
from cutline.ui import page, url_state
from cutline.ui.combined.held_out import held_out_sentence
from cutline.ui.rule.editor import RuleEditor, edit
from cutline.ui.rule.goal import looked_at, pick_form, pick_goal
from cutline.ui.rule.guarantee import void_if
from cutline.ui.rule.opening import model_names, saved_goal, saved_rule
from cutline.ui.rule.panel import curve_of, readout, rule_slider, save_and_describe
from cutline.ui.slider import Readout, Slider, live_board
from cutline.ui.tables import table
from cutline.ui.text import notices, plain


def any_view(workspace: Workspace, sample: Sample, top: Any, row: Any) -> None:
    rule = saved_rule(workspace, sample, AnyRule)
    with top:
        questions, models = _pick_detectors(workspace, sample, rule)
    with row:
        form = pick_form([goal] if (goal := saved_goal(rule)) else [], has_positive=True, on_score=True)
        goal, _ = pick_goal(
            AnyRule, form, saved_goal(rule), searched=looked_at("any", sample, [repr((questions, models))])
        )
    kind = any_rule(workspace, sample.selection, questions, models, goal)
    rule = rule if rule and set(rule.thresholds) == set(kind.detectors) and model_names(rule) == kind.models else None
    editor = edit(
        kind,
        goal,
        key=f"any|{sample.selection!r}|{questions}|{models}",
        saved=rule,
        defaults=dict.fromkeys(kind.detectors, 0.5),
    )
    result: AnyFigures = editor.choice.result()
    save_and_describe(workspace, editor, row)
    notices((*result.warnings, *editor.warnings))
    colours = page.colours(workspace)
    live_board(
        editor.key, [_slider(editor, name, colours[own.model]) for name, own in kind.detectors.items()], joint=True
    )
    st.markdown(plain(editor.choice.claim.summary))
    rows = [
        {
            "Detector": own.name,
            "Catches": own.catches,
            "Only it catches": own.only_catches,
            "Only it flags wrongly": own.only_false_alarms,
        }
        for own in result.detectors
    ]
    table(pd.DataFrame(rows), "detectors")
    held_out_sentence(kind, goal)
    if goal.confidence and (certificate := editor.choice.claim.certificate):
        st.subheader("What the certificate promises", anchor=False)
        st.markdown(plain(f"{certificate.covers} It covers these thresholds together, and no other setting."))
        void_if(certificate)


def _pick_detectors(workspace: Workspace, sample: Sample, rule: Rule | None) -> tuple[list[str], list[str]]:
    track, parts = workspace.catalog().track(sample.tracks[0]), rule.options["parts"] if rule else []
    offered = [
        name
        for name, question in track.questions.items()
        if question.label_sets and question.models and question.type == sample.type
    ]
    questions = [str(sample.selection.question)]
    if len(offered) > 1:
        usual = (
            list(dict.fromkeys(part["question"] for part in parts)) or list(dict.fromkeys([*questions, *offered]))[:4]
        )
        questions = url_state.choices("Questions", offered, "detectors", default=usual, width=340)
    usual = list(model_names(rule)) or list(track.models[: 1 if len(questions) > 1 else 3])
    models = url_state.choices("Models", track.models, "any_models", default=usual, width=340)
    if len(questions) * len(models) < 2:
        raise SelectionError(
            "This takes two or more detectors.", remedy="Choose several questions or models, or a track that has them."
        )
    return questions, models


def _slider(editor: RuleEditor[AnyRule], name: str, colour: str) -> Slider:
    alone = f"only_catches_{list(editor.kind.detectors).index(name)}"
    return rule_slider(
        editor,
        name,
        label=name,
        colour=colour,
        curve=curve_of(editor, name, most=800),
        columns=lambda curve: {"alone": getattr(curve, alone).count},
        headline="Together they miss {miss_rate} of positives and flag {flag_rate} of cases.",
        readouts=[
            *map(readout, (MISS_RATE, FLAG_RATE, FALSE_ALARM_RATE, PRECISION)),
            Readout(f"Only {name} catches", "alone", "count"),
        ],
        notes=editor.notes,
    )
