"""Follow each saved rule by day or week."""

import streamlit as st

from cutline.schema.selection import Selection
from cutline.ui import page, url_state
from cutline.ui.history import attention_section, history_section, monitored
from cutline.ui.selectors import controls, time_range
from cutline.ui.text import answer

workspace = page.start("Monitor", "Does each saved rule still see the traffic that it was tuned on?")
with controls():
    by = url_state.choice("By", {"day": "Day", "week": "Week"}, "period", default="week", style="buttons")
    picker = st.container(width="content")
    selection = Selection(where=time_range({}))
with st.spinner("Reading the traffic"):
    result = monitored(workspace, selection, by)
answer(result.summary)
attention_section(workspace, result)
captions = {history.rule: f"{history.rule}{' (needs attention)' * history.needs_attention}" for history in result.rules}
longest = max(result.rules, key=lambda history: (history.needs_attention, len(history.periods)))
with picker:
    name = url_state.choice("Rule", captions, "rule", default=longest.rule, width=380)
history_section(workspace, next(history for history in result.rules if history.rule == name), result)
