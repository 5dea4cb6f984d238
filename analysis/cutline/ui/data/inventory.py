"""What the workspace holds, what did not join, and the imports that can be undone."""

from dataclasses import asdict

import pandas as pd
import streamlit as st

from cutline.store.cache import CACHE
from cutline.store.workspace import Workspace
from cutline.studies.inventory import Gap, Inventory, gap_rows, inventory
from cutline.ui import url_state
from cutline.ui.data.tidying import outcome, rename_or_remove, undo_or_redo
from cutline.ui.tables import table
from cutline.ui.text import answer, notices

_GAPS: dict[Gap, str] = {
    "without_case": "Answers without a case",
    "without_gold": "Cases without gold",
    "unanswered": "Labelled cases that a model has not answered",
    "failures": "Failed answers",
}
_HELP = {
    "Track": "One decision point, such as an injection guard.",
    "Without gold": "Cases that have no gold label for any question. They count only as traffic.",
    "Counted": "Requests that were imported as counts by day, slice and rounded score.",
    "Questions": "`noul` is yes/no, `choice` picks an option, and `score` picks an ordered level.",
    "Label sets": "Separate sets of gold answers for the same cases.",
    "Variant": "`base`, or a repeat, another wording or another order of options.",
    "Failures": "Failed, refused or empty answers. They count as unscored, never as 0 or 0.5.",
    "Without case": "Answers whose track and id match no imported case or gold label.",
    "Unanswered": "Labelled cases that the model has neither answered nor failed on.",
    "Served": "The model version that the responses report.",
}


def show_inventory(workspace: Workspace) -> None:
    key = ("inventory", workspace.root, workspace.revision, workspace.settings.revision)
    with st.spinner("Counting…"):
        held = CACHE.get(key, lambda: inventory(workspace, rules=False))
    outcome()
    answer(held.summary)
    notices(held.warnings)
    if not held.tracks:
        _first_steps()
    if not held.imports:
        return
    views = {"tracks": "Tracks", "models": "Models", "gaps": "Did not join", "tidy": "Rename or remove"}
    offered = (views if held.tracks else {}) | {"imports": "History"}
    shown = url_state.choice("Show", offered, "holdings", style="buttons", label_visibility="collapsed")
    if shown == "imports":
        _history(workspace, held)
    elif shown == "tidy":
        rename_or_remove(workspace)
    elif shown == "gaps":
        _gaps(workspace, held)
    elif rows := getattr(held, shown):
        _table([asdict(row) for row in rows], shown)
    else:
        st.info("No model has answered a case yet. Import its outputs, or score the cases.")


def _table(rows: list[dict[str, object]], name: str) -> None:
    cells = [{key: ", ".join(v) if isinstance(v, tuple) else v for key, v in row.items()} for row in rows]
    frame = pd.DataFrame(cells).rename(columns=lambda column: column.replace("_", " ").capitalize())
    frame = frame.drop(
        columns=[column for column in ("Steps", "Counted", "Served") if column in frame and not frame[column].any()]
    )
    counts = {
        str(column): st.column_config.NumberColumn(format="localized", help=_HELP.get(str(column)))
        for column in frame.select_dtypes("integer")
    }
    table(frame.fillna(""), name, help=_HELP, column_config=counts)


def _gaps(workspace: Workspace, held: Inventory) -> None:
    for gap, title in _GAPS.items():
        if count := held.count(gap):
            st.subheader(f"{title}: {count:,}", anchor=False)
            table(rows := gap_rows(workspace, gap), title.lower(), height=220 if count > 5 else None)
            if len(rows) < count:
                st.caption(f"These are the first {len(rows):,}. `cutline sql` can list them all.")
    if held.stray_gold:
        st.subheader("Gold that matches no option", anchor=False)
        _table([asdict(row) for row in held.stray_gold], "gold that matches no option")
    elif not any(map(held.count, _GAPS)):
        st.success("Every answer has its case, every case has gold, and every model has answered them all.")


def _history(workspace: Workspace, held: Inventory) -> None:
    chosen = undo_or_redo(workspace, held.imports)
    if chosen.commands:
        st.code("\n".join(chosen.commands), language=None, wrap_lines=True)
    notices(() if chosen.undone else chosen.warnings)
    hidden = ("commands", "warnings")
    _table(
        [{key: value for key, value in asdict(record).items() if key not in hidden} for record in held.imports],
        "imports",
    )


def _first_steps() -> None:
    left, right = st.columns(2, gap="medium")
    left.markdown(
        "**A table** needs the model's probability of yes and the right answer. Other columns become filters."
    )
    left.code("id,score,gold,language\na1,0.93,yes,en\na2,0.08,no,de", language=None)
    right.markdown("**System One files** need no mapping. Drop the cases and each model's responses, in any order.")
    right.code(
        '{"id": "a1", "track": "guard", "questions": {"attack": {"type": "noul"}}, "gold": {"attack": true}}\n'
        '{"id": "a1", "track": "guard", "answers": {"attack": {"type": "noul", "noul": 0.93}}}',
        language=None,
        wrap_lines=True,
    )
    with st.container(horizontal=True):
        st.page_link("pages/score.py", label="No outputs yet? Score your cases", icon=":material/play_circle:")
        st.page_link("pages/overview.py", label="Look at the demo", icon=":material/dashboard:")
