"""The rows of the Overview page."""

from collections.abc import Sequence
from html import escape

import pandas as pd
import streamlit as st

from cutline.schema.results import percent
from cutline.store.workspace import Workspace
from cutline.studies.overview import ModelQuality, TrackRow
from cutline.ui.page import colours
from cutline.ui.status import badge
from cutline.ui.tables import table
from cutline.ui.text import plain
from cutline.ui.wording import worded

#: Past this many, the rest are only in the table.
CARDS_SHOWN = 40

_TYPES = {
    "noul": "yes/no",
    "choice": "choice",
    "score": "ordered levels",
    "steps": "agent steps",
    "none": "no question",
}
_WIDTHS = [3, 3.4, 3]
_QUALITY_HELP = (
    "AUROC is the chance that a positive case outscores a negative one: 1 is perfect and 0.5 is chance. "
    "Without a positive class, or without probabilities, the figure is accuracy with its 95% interval."
)


def track_cards(workspace: Workspace, rows: Sequence[TrackRow]) -> None:
    palette = colours(workspace)
    for index, row in enumerate(rows[:CARDS_SHOWN]):
        with st.container(border=True, gap="xsmall", key=f"track-{index}"):
            about, models, saved = st.columns(_WIDTHS)
            with about.container(gap=None):
                _link(row)
                st.caption(plain(_size(row)), help=plain(workspace.settings.track(row.track).note) or None)
            with models.container(gap=None):
                measures = dict.fromkeys("accuracy" if model.auroc is None else "AUROC" for model in row.models)
                st.caption(f"Models, by {' or '.join(measures)}" if measures else "No model yet", help=_QUALITY_HELP)
                st.html("".join(_bar(model, palette[model.model]) for model in row.models) or "<span></span>")
            with saved.container(gap=None):
                st.caption("Saved threshold")
                for choice in row.saved:
                    st.markdown(f"{badge(choice.standing)} {plain(choice.text)}")
                if not row.saved:
                    st.markdown("None yet")
            for warning in row.warnings:
                st.caption(f":orange[:material/warning:] {plain(warning.message)}")
    if len(rows) > CARDS_SHOWN:
        st.caption(f"{len(rows) - CARDS_SHOWN} more are in the table below.")


def track_table(rows: Sequence[TrackRow]) -> None:
    records = [
        {"Track": row.track, "Question": row.question, "Type": _TYPES[row.type], "Labelled": row.n}
        | {"Model": model and model.model, "AUROC": model and model.auroc, "Accuracy": model and model.accuracy}
        | {"Saved": "; ".join(map(str, row.saved)), "Warnings": worded(" ".join(w.message for w in row.warnings))}
        for row in rows
        for model in row.models or [None]
    ]
    table(pd.DataFrame(records), "overview")


def _link(row: TrackRow) -> None:
    target = "agent_steps" if row.type == "steps" else "thresholds" if row.n and row.models else "data"
    address = {"track": row.track} | ({"question": row.question} if row.question else {})
    label, icon = f"**{plain(row.track)}**", ":material/arrow_forward:"
    st.page_link(f"pages/{target}.py", label=label, icon=icon, icon_position="right", query_params=address)


def _size(row: TrackRow) -> str:
    if row.type == "steps":
        return f"{row.n:,} agent steps"
    positives = "" if row.positives is None else f", {row.positives:,} positive"
    return f"{row.n:,} labelled cases{positives}. Question: {row.question} ({_TYPES[row.type]})"


def _bar(quality: ModelQuality, colour: str) -> str:
    accuracy = quality.accuracy
    value = accuracy.value if quality.auroc is None else quality.auroc
    text = percent(value) if quality.auroc is None else f"{quality.auroc:.3f}"
    if quality.auroc is None and accuracy.low is not None and accuracy.high is not None:
        text += f' <small style="opacity:.7">{accuracy.low * 100:.0f} to {accuracy.high * 100:.0f}</small>'
    return f"""
        <div style="display:grid;grid-template-columns:7.5rem 1fr 6.5rem;gap:.5rem;align-items:center;font-size:.9rem">
          <span style="overflow:hidden;text-overflow:ellipsis;white-space:nowrap">{escape(quality.model)}</span>
          <span style="height:6px;border-radius:3px;background:rgba(128,128,128,.2)"><span style="display:block;
            height:6px;border-radius:3px;width:{(value or 0) * 100:.1f}%;background:{colour}"></span></span>
          <span style="white-space:nowrap">{text}</span>
        </div>"""
