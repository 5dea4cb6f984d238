"""Answers already given: those that two labellers disagree on, and one's own."""

from collections.abc import Callable

import pandas as pd
import streamlit as st

from cutline.labelling.queue import Queue
from cutline.labelling.status import QueueStatus
from cutline.store.queues import standing_labels
from cutline.ui import page
from cutline.ui.tables import table
from cutline.ui.text import plain

#: More disagreements than this wait their turn.
SHOWN = 3


def disagreements(queue: Queue, status: QueueStatus, labeller: str, show: Callable[[int], None]) -> None:
    """`show` draws the case at a position."""
    for dispute in status.disagreements[:SHOWN]:
        with st.container(border=True, key=f"dispute-{dispute.position}"):
            st.markdown(f"**Labellers disagree on case {plain(dispute.id)}:** {plain(', then '.join(dispute.labels))}")
            show(dispute.position)
            _correction(queue, dispute.position, labeller, "Settle it as")


def own_answers(queue: Queue, labeller: str, show: Callable[[int], None]) -> None:
    with page.folded("Your answers", "answers") as shown:
        if not shown:
            return
        if not (positions := list(dict.fromkeys(answer.position for answer in reversed(queue.given_by(labeller))))):
            st.caption("You have given none in this queue under this name.")
            return
        standing = standing_labels(queue.file.answers())
        cases = {case.position: case for case in queue.shown(positions)}
        words = {
            at: "skipped" if (gold := standing[at]) is None else queue.plan.options.get(gold, gold) for at in cases
        }
        left, right = st.columns([3, 2], gap="medium")
        with left:
            rows = [(case.id, words[at], case.text) for at, case in cases.items()]
            table(
                pd.DataFrame(rows, columns=["Case", "Label that stands", "Text"]),
                f"queue-{queue.number}-answers",
                height=250 if len(rows) > 6 else None,
            )
        with right:
            position = st.selectbox("Case to correct", positions, format_func=lambda at: cases[at].id)
            show(position)
            _correction(queue, position, labeller, f"It is {words[position]}. Change it to")


def _correction(queue: Queue, position: int, labeller: str, prompt: str) -> None:
    key, options = f"{prompt}-{queue.number}-{position}", queue.plan.options

    def correct() -> None:
        if (gold := st.session_state.pop(key, None)) is not None:  # an interrupted run calls this twice
            queue.add({position: gold}, labeller=labeller, correct=True)

    st.selectbox(plain(prompt), options, None, options.__getitem__, key=key, on_change=correct, width=260)
