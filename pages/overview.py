"""The whole policy as a live table."""

import streamlit as st

from cutline.studies.overview import overview
from cutline.ui import page
from cutline.ui.overview import policy_table, track_table
from cutline.ui.text import answer, notices
from cutline.ui.whole_policy import carry_section, tune_all_section

workspace = page.start("Overview", "A track is one decision in your system. Each needs a model and a threshold.")
with st.spinner("Reading the tracks"):
    result = overview(workspace)

answer(f"{result.summary} Drag a threshold, or open a track or a rule.")
if page.showing_demo():
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption("This is a demo on real outputs of small open models. Your own data is kept apart.", width="content")
        st.page_link("pages/data.py", label="Import your own", icon=":material/upload_file:")
notices(result.warnings)
policy_table(workspace, result.tracks)
for title, section in (
    ("Tune every track to one goal", tune_all_section),
    ("Carry the policy over to a new model or version", carry_section),
):
    with page.folded(title, section.__name__.removesuffix("_section")) as shown:
        if shown:
            section(workspace)
with st.expander("Every model, and each track's warnings"):
    track_table(result.tracks)
