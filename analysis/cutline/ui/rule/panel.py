"""The one panel of a rule: a slider for each threshold, with its preset's metrics as live readouts."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import streamlit as st

from cutline.rules.metrics import Metric
from cutline.rules.population import Over
from cutline.rules.presets.table_rule import Curve, TableRule
from cutline.schema.arrays import Floats
from cutline.store.workspace import Workspace
from cutline.ui.rule.editor import RuleEditor
from cutline.ui.rule.saving import save_button
from cutline.ui.selectors import describe
from cutline.ui.slider import Mark, Readout, Slider
from cutline.ui.status import under_status

INTERVAL = " The range is a 95% interval."


def curve_of(editor: RuleEditor[Any], name: str, keep: Iterable[float | None] = (), *, most: int = 2000) -> Curve:
    """The rule's figures as one slider moves, with the others where they stand."""
    kind: TableRule = editor.kind
    return kind.along(name, editor.choice.thresholds, [*editor.marked(name).values(), *keep], most=most)


def rule_slider(
    editor: RuleEditor[Any],
    name: str,
    *,
    label: str,
    colour: str,
    curve: Curve | None = None,
    columns: Callable[[Curve], Mapping[str, Any]] | None = None,
    marks: Sequence[Mark] = (),
    **words: Any,
) -> Slider:
    """`columns` and `marks` come on top of the rule's own. `words` are the other fields of `Slider`."""
    curve = curve or curve_of(editor, name, (mark.value for mark in marks))
    own = {key: column for key, column in vars(curve).items() if key != "thresholds"}
    slider = Slider(
        id=editor.ids[name],
        label=label,
        colour=colour,
        thresholds=curve.thresholds,
        value=editor.value(name),
        sign=editor.kind.sign_at(name),
        columns=own | dict(columns(curve) if columns else {}),
        marks=[*editor.marks(name), *marks],
        **editor.band(name, curve.thresholds) | words,
    )
    return under_status(editor, slider)


def readout(metric: Metric, *, reweighted: bool = False) -> Readout:
    """Reweighted to a stated share of positives, a share of the requests is no longer "k of n"."""
    key, of_requests = metric.key, metric.over in (Over.TRAFFIC, Over.LABELLED)
    detail = f"{{{key}.low}} to {{{key}.high}}, in your mix" if reweighted and of_requests else None
    return Readout(metric.label, key, help=metric.meaning + INTERVAL, undefined=metric.undefined, detail=detail)


def saving_words(saving: Floats) -> dict[str, Any]:
    """The columns of "{verb} {size:percent} {against}"."""
    loss = saving < 0
    return {
        "verb": np.where(loss, "costs", "saves"),
        "size": np.abs(saving),
        "against": np.where(loss, "more than", "against"),
    }


def save_and_describe(workspace: Workspace, editor: RuleEditor[Any], row: Any) -> None:
    """The Save button at the end of the `row` of controls, and the line that says which cases these are."""
    with row, st.container(horizontal=True, horizontal_alignment="right"):
        save_button(workspace, [editor.choice])
    describe(workspace, editor.kind.cases)
