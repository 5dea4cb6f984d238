"""The sentence on how plain tuning of a combined rule fares on unseen cases."""

from typing import Any

import streamlit as st

from cutline.rules.choice import held_out_for
from cutline.rules.goals import Goal
from cutline.rules.preset import Preset
from cutline.stats.splits import Splits
from cutline.ui.background import run_in_background
from cutline.ui.text import plain


def held_out_sentence(kind: Preset[Any], goal: Goal) -> None:
    unseen = run_in_background(
        kind.cases,
        ("held out", kind.key, goal.uncertified),
        "Splitting the cases",
        lambda progress: held_out_for(kind, goal.uncertified, Splits(progress=progress)),
    )
    if unseen:
        st.markdown(plain(unseen.summary))
