"""The section of the Export page that checks a policy on newer cases, lists its changes and offers its report."""

import pandas as pd
import streamlit as st

from cutline.figures.report import report_html
from cutline.policy import Policy
from cutline.store.cache import CACHE
from cutline.store.workspace import Workspace
from cutline.studies.monitoring.changes import diff, previous
from cutline.studies.monitoring.check import VERDICTS, Check, RuleCheck, check
from cutline.studies.monitoring.report import report
from cutline.ui import url_state
from cutline.ui.next_steps import state_of
from cutline.ui.page import explained
from cutline.ui.tables import table
from cutline.ui.text import notices, plain

_COLOURS = {"broken": "red", "too_few": "orange", "no_evidence": "blue", "no_target": "gray"}
_ABOUT = (
    "Each target is tested on the labelled answers that tuning did not see, as `cutline check` does. "
    "The test stays valid however often you look. No evidence of a break is not proof that a rule holds."
)


def watch_section(workspace: Workspace, policy: Policy) -> None:
    before, checked = previous(workspace, policy), policy
    with explained():
        st.subheader("Does it still hold?", anchor=False, help=_ABOUT)
        if before is not None:
            options = {"saved": "The saved choices", "before": "The export before"}
            picked = url_state.choice(
                "Policy to check", options, "checked", style="buttons", label_visibility="collapsed"
            )
            checked = before if picked == "before" else policy
        key = ("check", state_of(workspace), repr(checked.rules))
        with st.spinner("Checking the newer cases"):
            result = CACHE.get(key, lambda: check(workspace, checked))
        _verdicts(result)
    st.subheader("Report", anchor=False)
    st.caption("One HTML file with the choices, charts, guarantees and caveats. It opens offline and quotes no case.")
    st.download_button(
        "Download the report",
        lambda: report_html(report(workspace, checked)),
        file_name="cutline-report.html",
        mime="text/html",
        on_click="ignore",
        icon=":material/description:",
    )


def _verdicts(result: Check) -> None:
    if result.passed:
        st.markdown(plain(result.summary))
    else:
        st.error(plain(result.summary), icon=":material/error:")
    for rule in result.rules:
        with st.container(border=True, gap="xsmall"):
            badge = f":{_COLOURS[rule.verdict]}-badge[{VERDICTS[rule.verdict].capitalize()}]"
            st.markdown(f"{badge} {plain(rule.rule)}  \n{plain(rule.summary)}")
            notices(rule.warnings)
    if watched := [rule for rule in result.rules if rule.traffic and (rule.traffic.answers or rule.new_labelled)]:
        _traffic(watched)
    else:
        st.caption("Nothing new has arrived since tuning. Import newer answers on the Data page, labelled or not.")


def _traffic(rules: list[RuleCheck]) -> None:
    shifted = {True: "yes", False: "no", None: "cannot tell"}
    rows = [
        {
            "Rule": rule.rule,
            "New answers": traffic.answers,
            "New labelled": rule.new_labelled,
            "Share before": traffic.share_before,
            "Share since": traffic.share,
            "Scores shifted": shifted[traffic.scores_shifted],
            "New versions": "; ".join(f"{m}: {', '.join(v)}" for m, v in traffic.new_versions.items()) or "none",
        }
        for rule in rules
        if (traffic := rule.traffic)
    ]
    share = "The share of answers that the rule flags, accepts, sends on, keeps or runs."
    table(pd.DataFrame(rows), "traffic", help={"Share before": share, "Share since": share})


def changes_section(workspace: Workspace, policy: Policy) -> None:
    """What a download would change for whoever runs the last export."""
    if (before := previous(workspace, policy)) is None:
        return
    result = CACHE.get(
        ("diff", workspace.root, workspace.revision, repr((before.rules, policy.rules))),
        lambda: diff(workspace, before, policy),
    )
    with st.expander(plain(result.summary), icon=":material/difference:"):
        for effect in result.effects:
            st.markdown(f"**{plain(effect.rule)}** {plain(effect.summary)}")
        rows = [
            (change.rule, change.what, change.before or "none", change.after or "none") for change in result.changes
        ]
        table(pd.DataFrame(rows, columns=["Rule", "What", "Before", "Now"]), "policy-changes")
