"""The saved choices as a policy file."""

import streamlit as st

from cutline.policy import Policy
from cutline.rules.saved.export import to_ship
from cutline.rules.saved.status import headline, statuses
from cutline.ui import page
from cutline.ui.export import downloads, loader, rule_card
from cutline.ui.monitoring import changes_section, watch_section
from cutline.ui.text import answer, notices
from cutline.ui.usage import usage

workspace = page.start("Export", "Your saved thresholds as one JSON file, with the evidence for each.")
lead = st.container()
with st.container(horizontal=True):
    buttons = st.container(horizontal=True, width="content")
    loader(workspace)
policy = Policy(workspace.settings.rules())
found = statuses(workspace)
if not found:
    with lead:
        answer("Nothing is saved yet. Pick a threshold and save it, or load a policy exported earlier.")
    buttons.page_link("pages/thresholds.py", label="Go to Thresholds", icon=":material/tune:")
    st.stop()

with lead:
    answer(f"The policy has {headline(found)}.")
    notices(workspace.damage())
    changes_section(workspace, policy)
with buttons:
    downloads(workspace, policy)
for rule, status in sorted(zip(policy.rules, found, strict=True), key=lambda pair: pair[1].urgency):
    rule_card(workspace, rule, status)
usage(policy)
with st.expander("The policy as JSON"):
    st.code(to_ship(workspace, policy).dumps(), language="json", height=420)
with page.explained():
    watch_section(workspace, policy)
