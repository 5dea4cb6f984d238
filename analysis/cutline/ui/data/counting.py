"""The query for a log that is too large to move."""

import streamlit as st

from cutline.importers.count_query import DIALECTS, count_query
from cutline.ui import page


@st.fragment
def offer_count_query() -> None:
    with st.expander("Or count a log that is too large to move"):
        st.caption(
            "Run this query where the log is. Drop its result above as the traffic, beside a file of labelled cases."
        )
        engine, table, score, time, by = st.columns(5)
        dialect = engine.selectbox("SQL for", DIALECTS, key="count-dialect")
        name = table.text_input("Log's table", "log", key="count-table")
        scores = score.text_input("Score column", "score", key="count-score")
        times = time.text_input("Time column", "time", key="count-time")
        slices = by.text_input("Slice columns", key="count-by", placeholder="as in lang, version")
        with page.explained():
            fields = [field.strip() for field in slices.split(",") if field.strip()]
            st.code(count_query(name, dialect, score=scores.strip(), time=times.strip(), by=fields), "sql")
