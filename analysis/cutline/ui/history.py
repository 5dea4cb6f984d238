"""The parts of the Monitor page."""

import pandas as pd
import streamlit as st

from cutline.figures.monitoring import scores_figure, share_figure, target_figure, volume_figure
from cutline.rules.metrics import LIMITED
from cutline.rules.saved.reopening import kind_of
from cutline.rules.saved.status import statuses
from cutline.schema.selection import Selection
from cutline.store.cache import CACHE
from cutline.store.queues import queues_revision
from cutline.store.workspace import Workspace
from cutline.studies.monitoring.periods import Monitoring, RuleHistory, monitor
from cutline.ui import page
from cutline.ui.charts import chart
from cutline.ui.status import badge
from cutline.ui.tables import table
from cutline.ui.text import notices, plain


def monitored(workspace: Workspace, selection: Selection, by: str) -> Monitoring:
    state = (workspace.root, workspace.revision, workspace.settings.revision, queues_revision(workspace.root))
    return CACHE.get(("monitor", state, selection, by), lambda: monitor(workspace, selection, by=by))


def history_section(workspace: Workspace, history: RuleHistory, result: Monitoring) -> None:
    rule, status = next(
        pair
        for pair in zip(workspace.settings.rules(), statuses(workspace), strict=True)
        if pair[0].name == history.rule
    )
    own = "" if history.summary in result.summary else f" {plain(history.summary)}"
    st.markdown(f"{badge(status)} {plain(kind_of(rule).in_brief(status.shown))}{own and f' ·{own}'}")
    notices(notice for notice in history.warnings if notice.message not in history.summary and notice.code != "stale")
    if not history.periods:
        return
    colour = page.colours(workspace)[rule.models[0].name]
    charts = [
        (share_figure(history, colour), f"Share {history.acted}", "Lines are 95% intervals."),
        (
            scores_figure(history, colour),
            "Scores",
            "Boxes hold the middle half; whiskers reach the 5th and 99th percentile.",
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
                    f"To follow {LIMITED[target.target].quantity} too, import labels for a random sample of "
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
