"""What the panels of combined rules share: their claim during a drag, and the evidence below them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from cutline.rules.choice import held_out_for
from cutline.rules.cost import or_nan
from cutline.rules.goals import Goal
from cutline.rules.preset import Preset
from cutline.rules.presets.detectors import DetectorFigures
from cutline.rules.presets.table_rule import Curve
from cutline.schema.arrays import Bools
from cutline.stats.splits import Splits
from cutline.ui.background import run_in_background
from cutline.ui.page import folded
from cutline.ui.rule.editor import RuleEditor
from cutline.ui.rule.guarantee import void_if
from cutline.ui.slider import Note, literal
from cutline.ui.status import overruling
from cutline.ui.tables import table
from cutline.ui.text import plain


def held_out_sentence(kind: Preset[Any], goal: Goal) -> None:
    """Only for plain tuning: under a certificate it would describe another rule than the one on screen."""
    if goal.certify:
        return
    unseen = run_in_background(
        kind.cases,
        ("held out", kind.key, goal.uncertified),
        "Splitting the cases",
        lambda progress: held_out_for(kind, goal.uncertified, Splits(progress=progress)),
    )
    if unseen:
        st.markdown(plain(unseen.summary))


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


def detector_table(detectors: Sequence[DetectorFigures]) -> None:
    rows = [
        {
            "Detector": own.name,
            "Catches": own.catches,
            "Only it catches": own.only_catches,
            "Only it flags wrongly": own.only_false_alarms,
        }
        for own in detectors
    ]
    table(pd.DataFrame(rows), "detectors")


def promise_section(editor: RuleEditor[Any]) -> None:
    if certificate := editor.choice.claim.certificate:
        with folded("What the certificate promises", "promise") as shown:
            if shown:
                st.markdown(plain(f"{certificate.covers} It covers these thresholds together, and no other setting."))
                void_if(certificate)
