"""One case at a time, by keyboard, beside what the labels certify so far."""

import json
import uuid
from typing import Any

import streamlit as st

from cutline.figures.labelling import progress_figure
from cutline.figures.theme import PALETTE
from cutline.labelling.certifying import save_queue_rule
from cutline.labelling.queue import Queue, QueueCase
from cutline.labelling.status import ON_SCREEN_SECONDS, QueueStatus, status_of
from cutline.rules.saved.status import Status, status_of_queue
from cutline.ui import page, url_state
from cutline.ui.charts import chart
from cutline.ui.labelling.answers import disagreements, own_answers
from cutline.ui.labelling.batches import batch_controls
from cutline.ui.labelling.survey import survey_board
from cutline.ui.labelling.verdicts import audit_standing, side_by_side
from cutline.ui.status import about_saved, badge
from cutline.ui.text import answer, notices, plain

#: With more options than this, they are picked from a list.
MOST_BUTTONS = 9


def labelling_view(queue: Queue, row: Any) -> None:
    if (before := url_state.get("tab")) != [_tab()]:  # after a reload, the case that was on the screen comes back
        for tab in before or ():
            queue.file.lease([], tab, 0)
        url_state.remember("tab", [_tab()])
    url_state.publish("tab", [_tab()])
    if not any(url_state.get("labeller") or ()):
        url_state.remember("labeller", [f"labeller {_tab()[:4]}"])
    with row:
        help = "Your answers are kept under it. It is in this page's address, so a reload keeps it."
        url_state.text("Your name", "labeller", help=help, width=170)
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
        saved = status_of_queue(queue.workspace, queue.number)
        troubled = saved if saved and not saved.sound else None
        with top:
            answer(about_saved(troubled) if troubled else status.summary)
        with right:
            _standing(queue, status, troubled)

        def show(position: int) -> None:
            _text(queue.shown([position])[0])

        disagreements(queue, status, _labeller(), show)
        own_answers(queue, _labeller(), show)
        if status.survey:
            survey_board(queue, status.survey)


def _tab() -> str:
    """Cases are kept for a tab, so that two tabs under one name get different ones."""
    return str(st.session_state.setdefault("_tab", uuid.uuid4().hex[:8]))


def _labeller() -> str:
    return (url_state.get("labeller") or [_tab()])[0]


def _text(case: QueueCase) -> None:
    text = readable(case.text) if case.text else f"This case came with no text. Look it up by its id: {case.id}"
    st.text(text, width="stretch")


def _current(queue: Queue, status: QueueStatus) -> QueueCase | None:
    """A case that was just undone, or asked for, comes first."""
    undone: QueueCase | None = st.session_state.get(f"_undone-{queue.number}")
    if undone:
        return undone
    skipped = bool(status.skipped) and (status.done or st.session_state.get("skipped-again", False))
    cases = (
        queue.next(1, labeller=_tab(), hold=ON_SCREEN_SECONDS, skipped=skipped) if skipped or not status.done else []
    )
    return next(iter(cases), None)


def _give(queue: Queue, position: int, gold: str | None) -> None:
    st.session_state.pop(f"_undone-{queue.number}", None)
    st.session_state["_turn"] = st.session_state.get("_turn", 0) + 1
    queue.add({position: gold}, labeller=_labeller())


def _take(queue: Queue, id: str) -> None:
    position = next(case.position for case in queue.cases if case.id == id)
    st.session_state[f"_undone-{queue.number}"] = queue.shown([position])[0]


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
            _text(case)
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


def _standing(queue: Queue, status: QueueStatus, troubled: Status | None) -> None:
    """`troubled` is the status of the rule that was saved from this queue, unless that is sound."""
    plan = queue.plan
    if plan.audit:
        audit_standing(queue, status)
    elif plan.goal:
        with st.container(horizontal=True, vertical_alignment="center", key="standing"):
            if troubled:
                st.markdown(badge(troubled), width="content")
            else:
                st.badge(
                    "Certified" if status.certified else "Not certified yet",
                    color="green" if status.certified else "gray",
                )
            st.space("stretch")
            if status.certified:
                _save(queue)
        if troubled:
            st.caption(plain(f"On this queue's own cases: {status.summary}"))
        if status.fix:
            side_by_side(status.fix, "" if plan.looks else plan.method.verb)
        elif size := status.labels_expected:
            st.progress(
                1 - (status.labels_to_next or 0) / size, f"{size - (status.labels_to_next or 0):,} of {size:,} labels"
            )
        else:
            colour = page.colours(queue.workspace).get(plan.models[0], PALETTE[0])
            chart(progress_figure(status, plan.method.verb, colour), key="progress")
    else:
        st.progress(min((status.labels_used + status.skipped) / plan.survey_labels, 1.0))
    if status.verdict != "broken":
        st.markdown(plain(status.advice))
    if status.waiting_for:
        st.button("Label that case now", on_click=_take, args=(queue, status.waiting_for))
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
        st.toast(
            plain(
                f"Saved, {status_of_queue(queue.workspace, queue.number)}. {replaced} Download it on the Export page."
            ),
            icon=":material/check:",
        )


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
