"""One case at a time, by keyboard, beside what the labels certify so far."""

import json
import uuid
from typing import Any

import streamlit as st

from cutline.figures.labelling import progress_figure
from cutline.figures.theme import PALETTE
from cutline.labelling.certifying import save_queue_rule
from cutline.labelling.queue import Queue, QueueCase
from cutline.labelling.status import QueueStatus, status_of
from cutline.ui import page
from cutline.ui.charts import chart
from cutline.ui.labelling.batches import batch_controls
from cutline.ui.labelling.survey import survey_board
from cutline.ui.text import answer, notices, plain

#: A case on one person's screen is kept from the others this long.
HOLD_SECONDS = 120
#: With more options than this, they are picked from a list.
MOST_BUTTONS = 9


def labelling_view(queue: Queue, row: Any) -> None:
    with row:
        batch_controls(queue)
    _labelling(queue)


@st.fragment
def _labelling(queue: Queue) -> None:
    """The next case is sent first; the rest follows while the labeller reads it."""
    with page.explained():
        top, (left, right) = st.container(), st.columns([3, 2], gap="medium")
        status = status_of(queue)
        with left, st.container(border=True):
            _case(queue, status)
        with top:
            answer(status.summary)
        with right:
            _standing(queue, status)
        if status.survey:
            survey_board(queue, status.survey)


def _labeller() -> str:
    return str(st.session_state.setdefault("_labeller", f"page {uuid.uuid4().hex[:8]}"))


def _current(queue: Queue, status: QueueStatus) -> QueueCase | None:
    """A case that was just undone comes first."""
    undone: QueueCase | None = st.session_state.get(f"_undone-{queue.number}")
    if undone:
        return undone
    skipped = bool(status.skipped) and (status.done or st.session_state.get("skipped-again", False))
    cases = (
        queue.next(1, labeller=_labeller(), hold=HOLD_SECONDS, skipped=skipped) if skipped or not status.done else []
    )
    return next(iter(cases), None)


def _give(queue: Queue, position: int, gold: str | None) -> None:
    st.session_state.pop(f"_undone-{queue.number}", None)
    st.session_state["_turn"] = st.session_state.get("_turn", 0) + 1
    queue.add({position: gold}, labeller=_labeller())


def _undo(queue: Queue) -> None:
    if case := queue.undo(_labeller()):
        st.session_state[f"_undone-{queue.number}"] = case


def _case(queue: Queue, status: QueueStatus) -> None:
    """Each button belongs to its case, so a key pressed early can never label the next one unseen."""
    plan, case = queue.plan, _current(queue, status)
    if case is None:
        st.markdown("There is nothing left to label.")
    else:
        st.markdown(f"**{plain(case.question or plan.prompt)}**")
        with st.container(height=230, border=False, key="case"):
            st.text(
                readable(case.text) if case.text else f"This case came with no text. Look it up by its id: {case.id}",
                width="stretch",
            )
    with st.container(horizontal=True, vertical_alignment="center"):
        if case is not None:
            _answers(queue, case)
        st.button("Undo", key="undo", shortcut="U", type="tertiary", on_click=_undo, args=(queue,))
    if case is not None:
        st.caption(plain(f"Case {case.id}. Its score is hidden, so that it cannot sway you."))


def _answers(queue: Queue, case: QueueCase) -> None:
    options, key = queue.plan.options, f"{queue.number}-{case.position}-{st.session_state.get('_turn', 0)}"
    if len(options) > MOST_BUTTONS:
        st.selectbox(
            "Answer",
            options,
            None,
            key=key,
            placeholder="Type to search",
            label_visibility="collapsed",
            width=260,
            on_change=lambda: _give(queue, case.position, st.session_state[key]),
        )
    else:
        for shortcut, (gold, word) in zip(
            "YN" if queue.plan.type == "noul" else "123456789", options.items(), strict=False
        ):
            st.button(
                plain(word),
                key=f"{shortcut}-{key}",
                shortcut=shortcut,
                on_click=_give,
                args=(queue, case.position, gold),
            )
    help = "A skipped case counts against the goal until it is answered."
    st.button(
        "Skip",
        key=f"skip-{key}",
        shortcut="S",
        type="tertiary",
        help=help,
        on_click=_give,
        args=(queue, case.position, None),
    )


def _standing(queue: Queue, status: QueueStatus) -> None:
    plan = queue.plan
    if plan.goal:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.badge(
                "Certified" if status.certified else "Not certified yet", color="green" if status.certified else "gray"
            )
            st.space("stretch")
            if status.certified:
                _save(queue)
        colour = page.colours(queue.workspace).get(plan.models[0], PALETTE[0])
        chart(progress_figure(status, plan.method.verb, colour), key="progress")
    else:
        st.progress(min((status.labels_used + status.skipped) / plan.survey_labels, 1.0))
    st.markdown(plain(status.advice))
    notices(status.warnings)
    if status.skipped and not status.done:
        st.toggle("Show the skipped cases again", key="skipped-again")


def _save(queue: Queue) -> None:
    if st.button(
        "Save rule",
        type="primary",
        icon=":material/save:",
        help="Record the certified threshold as the track's rule. It replaces the saved one of its kind.",
    ):
        with st.spinner("Saving"):
            saved = save_queue_rule(queue.workspace, queue.number)
        replaced = " ".join(notice.message for notice in saved.warnings if notice.code == "replaced_rule")
        st.toast(plain(f"Saved, certified. {replaced} Download it on the Export page."), icon=":material/check:")


def readable(text: str) -> str:
    """A case that is a JSON object shows as a line for each field."""
    try:
        fields = json.loads(text)
    except ValueError:
        return text
    if not isinstance(fields, dict):
        return text
    return "\n\n".join(
        f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in fields.items()
    )
