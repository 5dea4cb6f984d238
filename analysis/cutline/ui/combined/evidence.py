"""The evidence below the panels of combined rules."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import streamlit as st

from cutline.rules.choice import held_out_for
from cutline.rules.goals import Goal
from cutline.rules.preset import Preset
from cutline.rules.presets.detectors import DetectorFigures
from cutline.stats.splits import Splits
from cutline.ui.background import run_in_background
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
