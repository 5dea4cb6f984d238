"""The buttons that lead from a rule in trouble to its audit, and to its fix."""

from collections.abc import Callable

import streamlit as st

from cutline.labelling.auditing import audit_outlook, start_audit
from cutline.labelling.fixing import queue_can_fix, start_fix, stretch_to_fix
from cutline.labelling.status import QueueStatus
from cutline.policy import Rule
from cutline.schema.errors import SelectionError
from cutline.store.cache import CACHE
from cutline.store.queues import queues_revision
from cutline.store.workspace import Workspace
from cutline.ui import url_state
from cutline.ui.rule.opening import open_rule
from cutline.ui.text import plain


def state_of(workspace: Workspace) -> tuple[object, ...]:
    """All that a rule's standing depends on."""
    return workspace.root, workspace.revision, workspace.settings.revision, queues_revision(workspace.root)


def audit_button(workspace: Workspace, rule: Rule, *, urgent: bool) -> None:
    """Beside it: how many labels the audit will take, or why there can be none."""

    def outlook() -> tuple[bool, str]:
        try:
            return True, audit_outlook(workspace, rule.name)
        except SelectionError as error:
            return False, str(error)

    possible, words = CACHE.get(("audit outlook", state_of(workspace), rule.name), outlook, recent=True)
    with st.container(horizontal=True, vertical_alignment="center"):
        pressed = possible and st.button(
            "Audit this rule",
            key=f"audit-{rule.name}",
            type="primary" if urgent else "secondary",
            icon=":material/fact_check:",
        )
        st.caption(plain(words))
    if pressed:
        _open(lambda: start_audit(workspace, rule.name))


def fix_button(workspace: Workspace, rule: Rule) -> None:
    """A rule that no queue can certify opens on its own page, with only the recent cases."""
    by_queue = queue_can_fix(rule)
    with st.container(horizontal=True, vertical_alignment="center"):
        pressed = st.button("Fix this rule", key=f"fix-{rule.name}", type="primary", icon=":material/build:")
        st.caption(
            "Retunes it on the recent traffic, with the labels so far. You see the cost before you save."
            if by_queue
            else "Opens it on the recent cases. A rule of this kind needs imported labels for a random sample of them."
        )
    if pressed and by_queue:
        _open(lambda: start_fix(workspace, rule.name))
    elif pressed:
        url_state.remember("track", rule.tracks)
        since = stretch_to_fix(workspace, rule).since
        try:
            open_rule(rule)
        finally:  # it clears the filters, and leaves by an exception
            url_state.remember("since", [since] if since else None)


def _open(start: Callable[[], QueueStatus]) -> None:
    with st.spinner("Drawing the cases"):
        status = start()
    url_state.remember("queue", [str(status.queue)])
    st.switch_page("pages/label.py", query_params={"queue": str(status.queue)})
