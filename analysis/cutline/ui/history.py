"""The parts of the Monitor page."""

from dataclasses import replace

import pandas as pd
import streamlit as st

from cutline.figures.monitoring import scores_figure, share_figure, target_figure, volume_figure
from cutline.policy import Rule
from cutline.rules.goals import limits_of
from cutline.rules.metrics import LIMITED
from cutline.rules.saved.reopening import kind_of
from cutline.rules.saved.status import NEEDS_ATTENTION, Status, statuses
from cutline.schema.options import Action, mentions
from cutline.schema.selection import Selection
from cutline.store.cache import CACHE
from cutline.store.workspace import Workspace
from cutline.studies.monitoring.periods import Monitoring, RuleHistory, monitor
from cutline.ui import page
from cutline.ui.charts import chart
from cutline.ui.next_steps import audit_button, fix_button, state_of
from cutline.ui.status import badge
from cutline.ui.tables import table
from cutline.ui.text import notices, plain


def monitored(workspace: Workspace, selection: Selection, by: str) -> Monitoring:
    return CACHE.get(("monitor", state_of(workspace), selection, by), lambda: monitor(workspace, selection, by=by))


def attention_section(workspace: Workspace, result: Monitoring) -> None:
    """Each rule that needs attention, with what to do next."""
    for history in (history for history in result.rules if history.needs_attention):
        rule, status = _saved(workspace, history)
        with st.container(border=True, gap="xsmall"):
            reason = history.summary.removeprefix(f"{rule.name} needs attention.") * (
                history.summary not in result.summary
            )
            st.markdown(
                f"{badge(status)} **{plain(rule.name)}** {plain(kind_of(rule).in_brief(status.shown))}. {plain(reason)}"
            )
            if Action.FIX in mentions(history.advice):
                fix_button(workspace, rule)
            elif Action.AUDIT in mentions(history.advice):
                audit_button(workspace, rule, urgent=True)
            elif history.advice:
                st.markdown(f"**Next:** {plain(history.advice)}")


def _saved(workspace: Workspace, history: RuleHistory) -> tuple[Rule, Status]:
    """A day or a range of time may have an alarm that the latest week has not."""
    pairs = zip(workspace.settings.rules(), statuses(workspace), strict=True)
    rule, status = next(pair for pair in pairs if pair[0].name == history.rule)
    return rule, replace(status, caveat=NEEDS_ATTENTION) if history.needs_attention and status.urgency > 2 else status


def history_section(workspace: Workspace, history: RuleHistory, result: Monitoring) -> None:
    rule, status = _saved(workspace, history)
    if not history.needs_attention:
        own = "" if history.summary in result.summary else f" · {plain(history.summary)}"
        st.markdown(f"{badge(status)} {plain(kind_of(rule).in_brief(status.shown))}{own}")
    elif len(result.rules) > 1:
        st.markdown(f"**{plain(rule.name)}**")
    if limits_of(rule) and not {Action.AUDIT, Action.FIX} & set(mentions(history.advice)):
        audit_button(workspace, rule, urgent=False)
    notices(notice for notice in history.warnings if notice.message not in history.summary and notice.code != "stale")
    if not history.periods:
        return
    colour = page.colours(workspace)[rule.models[0].name]
    replayed = "What the rule gives on these scores, not what production did. " * bool(
        history.production and history.production.notices
    )
    charts = [
        (share_figure(history, colour), f"Share {history.acted}", f"{replayed}Lines are 95% intervals."),
        (
            scores_figure(history, colour),
            "Scores near the threshold",
            "Each line is the score that this share of the cases reaches.",
        ),
        (volume_figure(history, colour), "Volume", ""),
    ]
    for place, target in enumerate(history.periods[0].targets):
        if any(period.targets[place].observed.total for period in history.periods):
            charts.append(
                (target_figure(history, place, colour), "The promise", "Only where the labels are a random sample.")
            )
        else:
            st.caption(
                plain(
                    f"To chart {LIMITED[target.target].quantity} too, import labels for a random sample of "
                    f"each {result.by}."
                )
            )
    across = 3 if len(charts) == 3 else 2
    cells = [cell for _ in range(0, len(charts), across) for cell in st.columns(across)]
    for cell, (figure, title, caption) in zip(cells, charts, strict=False):
        with cell:
            chart(figure, title, caption=caption)
    rows = [
        {
            result.by.capitalize(): period.start,
            "Scored": period.n,
            "Failed": period.unscored,
            f"Share {history.acted}": period.flag_rate,
            "A day": round(period.flagged_per_day),
            "Versions": ", ".join(period.versions),
            "Labelled": period.labelled,
            **{LIMITED[target.target].label: target.observed for target in period.targets},
            "Changed": ", ".join(dict.fromkeys(notice.code.replace("_", " ") for notice in period.warnings)),
        }
        for period in reversed(history.periods)
    ]
    table(pd.DataFrame(rows), f"{history.rule}-by-{result.by}")
