"""What an audit has found, and a fix beside the rule that it replaces."""

import pandas as pd
import streamlit as st

from cutline.labelling.fix_status import Fix, Side
from cutline.labelling.queue import Queue
from cutline.labelling.status import QueueStatus
from cutline.rules.saved.audits import is_for
from cutline.schema.results import format_threshold, percent
from cutline.ui.next_steps import fix_button
from cutline.ui.text import count, plain, rate

_VERDICTS = {
    "broken": ":red-badge[Broken]",
    "open": ":gray-badge[No verdict yet]",
    "undecided": ":orange-badge[Too close to tell]",
    "holds": ":blue-badge[Holds on these cases]",
}


def audit_standing(queue: Queue, status: QueueStatus) -> None:
    st.markdown(_VERDICTS[status.verdict or "open"])
    if not status.done:
        most = max(status.labels_at_most or 1, status.labels_used)
        st.progress(status.labels_used / most, f"{status.labels_used:,} of at most {most:,} labels")
    elif status.verdict == "broken":
        for rule in queue.workspace.settings.rules():
            if rule.tracks == (queue.plan.track,) and is_for(rule, vars(queue.plan), "audit"):
                fix_button(queue.workspace, rule)
                return
        st.caption("The rule that it audited has since been replaced.")


def side_by_side(fix: Fix, verb: str) -> None:
    def column(side: Side | None) -> dict[str, str]:
        if side is None:
            return {"Threshold": "none certified yet"}
        if side.figures:
            return {label: rate(figure) for label, figure in side.figures.items()}
        cells = {"Threshold": format_threshold(side.threshold), f"Share it {verb}": percent(side.share)}
        cells |= {} if side.per_day is None else {"Cases a day": count(side.per_day)}
        return cells | {fix.metric: rate(side.rate)} | ({"Precision": rate(side.precision)} if side.precision else {})

    before, after = column(fix.before), column(fix.after)
    if fix.recall_ratio is not None and fix.recall_ratio_range:
        low, high = fix.recall_ratio_range
        before["Positives caught"] = "100%"
        after["Positives caught"] = f"{fix.recall_ratio:.0%} as many ({100 * low:.0f} to {100 * high:.0f})"
    with st.container(key="fix"):
        st.table(pd.DataFrame({"Old rule": before, "New rule": after}).fillna("").map(plain))
