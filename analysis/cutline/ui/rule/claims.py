"""What is claimed of a rule with several sliders, during a drag and after it."""

from typing import Any

import numpy as np
import streamlit as st

from cutline.rules.cost import or_nan
from cutline.rules.presets.table_rule import Curve
from cutline.schema.arrays import Bools
from cutline.ui.page import folded
from cutline.ui.rule.editor import RuleEditor
from cutline.ui.rule.guarantee import void_if
from cutline.ui.slider import Note, literal
from cutline.ui.status import overruling
from cutline.ui.text import plain


def standing(editor: RuleEditor[Any], name: str, curve: Curve) -> dict[str, Bools]:
    """The columns of `claim_notes`: the stop that treats the cases as the slider does now, and the others."""
    reached = editor.kind.sign_at(name) * curve.thresholds >= editor.kind.sign_at(name) * or_nan(editor.value(name))
    here = np.arange(len(reached)) == np.count_nonzero(reached)
    return {"here": here, "moved": ~here}


def claim_notes(editor: RuleEditor[Any]) -> list[Note]:
    """A claim is about the rule as it stands, so it is withdrawn while a slider is elsewhere."""
    claimed, overruled = editor.choice.claim, overruling(editor)
    return [
        *[Note(literal(claimed.summary), when="here", tone="good" if claimed.certificate else "")] * (not overruled),
        Note("Let go to see whether this keeps the goal.", when="moved"),
        *editor.notes,
    ]


def promise_section(editor: RuleEditor[Any]) -> None:
    if certificate := editor.choice.claim.certificate:
        with folded("What the certificate promises", "promise") as shown:
            if shown:
                st.markdown(plain(f"{certificate.covers} It covers these thresholds together, and no other setting."))
                void_if(certificate)
