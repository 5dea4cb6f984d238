"""The Overview page's table of the policy: a live row for each track."""

import hashlib
from collections.abc import Sequence
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import numpy as np
import pandas as pd
import streamlit as st

from cutline.rules.population import Over
from cutline.rules.presets.single import SingleRule
from cutline.rules.run.policy_table import TrackRule, cost_per_million, track_rule
from cutline.rules.saved.status import NEEDS_ATTENTION, Status, statuses
from cutline.schema.errors import SelectionError
from cutline.schema.options import Action
from cutline.store.workspace import Workspace
from cutline.studies.overview import TrackRow, usual_selection
from cutline.ui.page import colours, showing_demo
from cutline.ui.rule.editor import RuleEditor, edit
from cutline.ui.rule.opening import open_rule
from cutline.ui.rule.saving import save_button
from cutline.ui.slider import Readout, Slider, Total, live_board
from cutline.ui.status import badge
from cutline.ui.tables import table
from cutline.ui.text import advice_links, plain
from cutline.ui.wording import worded

#: Past this many, the rest are only in the table.
ROWS_SHOWN = 20
_TYPES = {
    "noul": "yes/no",
    "choice": "choice",
    "score": "ordered levels",
    "steps": "agent steps",
    "none": "no question",
}
_KEY = "overview"
_TOTALS = (
    Total("Misses and accepted errors", "mistakes", "count"),
    Total("Flagged or held, of all cases", "stopped", "percent", of="cases"),
    Total("A million requests through every track", "cost", "money"),
)
_COST_HELP = "The model's own cost, and a review or gated call for each flagged or held case where you have priced one."


def policy_table(workspace: Workspace, rows: Sequence[TrackRow]) -> None:
    """Rules in trouble come first, then the other saved ones."""
    standing, catalog = {status.rule: status for status in statuses(workspace)}, workspace.catalog()
    ordered = sorted(rows, key=lambda row: min((choice.standing.urgency for choice in row.saved), default=9))
    sliders, moved, shown, without = [], [], set(), []
    unshown: set[str] = set()
    for row in ordered[:ROWS_SHOWN]:
        track = catalog.tracks[row.track]
        try:
            if row.question is None:
                raise SelectionError("It has no question.")
            own = track_rule(workspace, usual_selection(workspace, track, track.questions[row.question]))
            if own.saved is None and row.saved:  # its rules are of other kinds, and are listed below
                unshown |= {choice.rule for choice in row.saved}
                continue
            editor = _editor(own)
            status = standing.get(own.saved.name) if own.saved else None
            sliders.append(_slider(workspace, own, editor, status, several=len(track.questions) > 1))
        except SelectionError:
            without.append(row)
            continue
        shown |= {own.saved.name} if own.saved else set()
        moved += [editor.choice] * (own.saved is None or own.saved.thresholds != editor.choice.thresholds)
    if sliders and (opened := live_board(_KEY, sliders, totals=_TOTALS)):
        link = next(slider.link for slider in sliders if slider.id == opened[1])
        st.switch_page("pages/thresholds.py", query_params=dict(parse_qsl(urlsplit(link).query)))
    with st.container(horizontal=True, vertical_alignment="center"):
        if moved:
            save_button(workspace, moved, "Save a track", name_tracks=True)
        for row in without:
            target = "agent_steps" if row.type == "steps" else "data"
            st.page_link(
                f"pages/{target}.py",
                label=plain(row.track),
                icon=":material/arrow_forward:",
                icon_position="right",
                query_params={"track": row.track},
            )
        for rule in workspace.settings.rules():
            if rule.name in unshown and st.button(plain(f"Open {rule.name}"), key=f"open-{rule.name}"):
                open_rule(rule)
        if len(rows) > ROWS_SHOWN:
            st.caption(f"{len(rows) - ROWS_SHOWN:,} more are in the table below.")
    for choice in {choice.rule: choice for row in ordered[:ROWS_SHOWN] for choice in row.saved}.values():
        if choice.rule not in shown or choice.standing.urgency < 3:
            why = choice.standing.summary * (choice.standing.urgency < 2 or choice.standing.caveat == NEEDS_ATTENTION)
            st.markdown(f"{badge(choice.standing)} **{plain(choice.rule)}** {plain(choice.text)}. {plain(why)}")
            advice_links(f"{why} {Action.FIX}" if why else "")


def _editor(own: TrackRule) -> RuleEditor[SingleRule]:
    kind, chosen = own.kind, own.kind.cases.selection
    name = repr((chosen.tracks[0], chosen.question, kind.model, kind.scale, kind.positive))
    ids = {kind.main: hashlib.sha256(name.encode()).hexdigest()[:10]}
    return edit(
        kind,
        own.goal,
        key=_KEY,
        saved=own.saved,
        defaults={kind.main: kind.first.usual(kind.usual)},
        ids=ids,
        follow_goal=False,
    )


def _slider(
    workspace: Workspace, own: TrackRule, editor: RuleEditor[SingleRule], status: Status | None, *, several: bool
) -> Slider:
    kind, chosen, chief = own.kind, own.kind.cases.selection, own.kind.limited[0]
    saved = [own.saved.thresholds[kind.main]] if own.saved else []
    found = kind.along(kind.main, editor.choice.thresholds, saved, most=300)
    acted, failing = getattr(found, kind.traffic.key), getattr(found, chief.key)
    as_saved = np.zeros(len(found.thresholds), dtype=bool)
    if saved:
        as_saved = acted.count == getattr(kind.point({kind.main: saved[0]}), kind.traffic.key).count[0]
    requests = float((traffic := kind.population.over(Over.EVERY_REQUEST)).weights.of(traffic.n).sum())
    words = status.status + ", but see below" * bool(status.caveat) if status else ""
    tone = "good" if status and status.sound else "bad" if status and status.urgency < 2 else ""
    tone = tone or "warn" * bool(status and status.caveat)
    columns: dict[str, Any] = {
        "status": np.where(as_saved, words.capitalize(), "Not saved"),
        "tone": np.where(as_saved, tone, "warn" if saved else ""),
        "failing": failing,
        "acted": acted,
        "cost": cost_per_million(workspace, kind, acted.value),
        "mistakes": failing.count if kind.cases.n else np.full(len(as_saved), np.nan),
        "stopped": requests * (acted.value if kind.scale.on_score else 1 - acted.value),
        "cases": requests,
    }
    address = {"track": chosen.tracks[0], "question": chosen.question} | ({"demo": 1} if showing_demo() else {})
    return Slider(
        id=editor.ids[kind.main],
        label=f"{chosen.tracks[0]}: {chosen.question}" if several else chosen.tracks[0],
        link=f"thresholds?{urlencode(address)}",
        help=kind.model,
        colour=colours(workspace)[kind.model],
        thresholds=found.thresholds,
        value=editor.value(kind.main),
        sign=kind.sign,
        known=kind.known_levels(kind.main),
        columns=columns,
        readouts=[
            Readout(
                "Status", "status", "text", tone="tone", help=status.summary if status else "No rule is saved for it."
            ),
            Readout(
                chief.label, "failing", help=chief.meaning, undefined=chief.undefined if kind.cases.n else "no labels"
            ),
            Readout(kind.traffic.label, "acted", help=kind.traffic.meaning),
            Readout("Per million", "cost", "money", help=_COST_HELP, undefined="no price"),
        ],
        marks=[mark for mark in editor.marks(kind.main) if mark.label == "saved"],
        none_label=f"{kind.name} nothing",
    )


def track_table(rows: Sequence[TrackRow]) -> None:
    records = [
        {"Track": row.track, "Question": row.question, "Type": _TYPES[row.type], "Labelled": row.n}
        | {"Model": model and model.model, "AUROC": model and model.auroc, "Accuracy": model and model.accuracy}
        | {"Saved": "; ".join(map(str, row.saved)), "Warnings": worded(" ".join(w.message for w in row.warnings))}
        for row in rows
        for model in row.models or [None]
    ]
    table(pd.DataFrame(records), "overview")
