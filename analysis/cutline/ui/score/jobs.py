"""The Score page's jobs, which follow their progress on disk and so look the same from any tab."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import streamlit as st

from cutline.schema.errors import CutlineError
from cutline.scoring.resuming import setup_was_edited
from cutline.scoring.score import cancel_job, list_jobs, remove_job, resume_job
from cutline.scoring.status import Status
from cutline.store.workspace import Workspace
from cutline.ui.page import explained
from cutline.ui.text import notices, plain

_SHOWN, _TRACK_LINKS = 6, 3
_BADGES = {
    "done": ":green-badge[Finished]",
    "capped": ":orange-badge[At its cap]",
    "cancelled": ":gray-badge[Cancelled]",
    "failed": ":red-badge[Failed]",
    "interrupted": ":orange-badge[Interrupted]",
}


def show_jobs(workspace: Workspace) -> None:
    st.subheader("Jobs", anchor=False, help="A job runs in a process of its own, so you can close this tab.")
    active = [job.job for job in list_jobs(workspace, most=_SHOWN).jobs if job.active]
    st.fragment(_cards, run_every=1 if active else None)(workspace, active)


def _cards(workspace: Workspace, active: list[int]) -> None:
    with explained():
        jobs = list_jobs(workspace, most=_SHOWN + 1).jobs
        if [job.job for job in jobs[:_SHOWN] if job.active] != active:
            st.rerun()
        if not jobs:
            st.caption("None yet. Answers appear on the other pages while a job runs.")
        for job in jobs[:_SHOWN]:
            with st.container(border=True, key=f"job-{job.job}", gap="xsmall"):
                _card(workspace, job)
        if len(jobs) > _SHOWN:
            st.caption("`cutline jobs` lists the older ones.")


def _card(workspace: Workspace, job: Status) -> None:
    st.markdown(f"**Job {job.job}** {_badge(job)} {plain(job.file)}")
    if job.state not in ("done", "failed"):
        st.progress(job.done / job.requests if job.requests else 0.0)
    (st.error if job.state == "failed" else st.markdown)(plain(job.summary))
    notices(job.warnings)
    if problem := st.session_state.pop(f"score-problem-{job.job}", None):
        st.error(plain(problem))
    resumable = not job.active and (job.state != "done" or job.failed > 0)
    edited = resumable and setup_was_edited(workspace, job.job)
    if edited:
        price = " The current one scores every case afresh; the original pays only for the rest." * job.has_answers
        st.info(plain(f"The set-up of {job.model} has changed since this job ran.{price}"))
    elif job.state == "failed":
        st.caption("You can change the model on the Models tab, and then resume.")
    if job.state == "capped":
        st.number_input("New cap in dollars", 0.0, value=2.0 * (job.max_cost or 0), format="%g", key=f"cap-{job.job}")
    with st.container(horizontal=True, vertical_alignment="center"):
        if job.has_answers:
            _links(workspace, job)
        if job.active:
            _button("Cancel", job, lambda: cancel_job(workspace, job.job, wait=False), disabled=job.cancelling)
            return
        resume = partial(_resume, workspace, job)
        if edited:
            _button("Resume with the current set-up", job, partial(resume, setup="current"))
            if job.has_answers:
                _button("Resume with the original", job, partial(resume, setup="original"))
        elif resumable:
            _button("Retry failures" if job.state == "done" else "Resume", job, resume)
        _button("Dismiss", job, lambda: remove_job(workspace, job.job), help="Its answers stay in the workspace.")


def _resume(workspace: Workspace, job: Status, *, setup: str | None = None) -> None:
    """The cap is read at the click: one typed just before it arrives in the same run."""
    cap = st.session_state.get(f"cap-{job.job}") if job.state == "capped" else None
    resume_job(workspace, job.job, max_cost=cap, setup=setup, background=True)


def _badge(job: Status) -> str:
    if job.cancelling:
        return ":gray-badge[Cancelling]"
    if job.state == "waiting" or job.silent_seconds is not None:
        return ":orange-badge[Waiting]"
    if job.state == "done" and (job.failed or job.unanswered):
        return ":orange-badge[Finished with gaps]"
    return _BADGES.get(job.state, ":blue-badge[Running]")


def _links(workspace: Workspace, job: Status) -> None:
    held = workspace.catalog().tracks
    ready = [track for track in job.tracks if track in held and held[track].can_be_tuned]
    for track in ready[:_TRACK_LINKS]:
        label = "Choose a threshold" if len(job.tracks) == 1 else plain(track)
        st.page_link(
            "pages/thresholds.py", label=label, icon=":material/tune:", query_params={"track": track, "demo": "0"}
        )
    if not ready and job.state == "done":
        st.page_link("pages/data.py", label="Import the right answers", icon=":material/upload_file:")


def _button(
    label: str, job: Status, action: Callable[[], object], *, help: str | None = None, disabled: bool = False
) -> None:
    def act() -> None:
        try:
            action()
        except CutlineError as error:
            st.session_state[f"score-problem-{job.job}"] = str(error)

    look: Literal["tertiary", "secondary"] = "tertiary" if help else "secondary"
    st.button(label, key=f"{label}-{job.job}", on_click=act, help=help, type=look, disabled=disabled)
