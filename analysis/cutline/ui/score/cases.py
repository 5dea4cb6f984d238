"""The Score page's main form: cases, a question, what the job would cost, and the button that starts it."""

import tempfile
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
import streamlit as st

from cutline.importers.files import stem
from cutline.importers.joining.names import offered_track, original
from cutline.importers.previews import SHOWN_ROWS, Preview
from cutline.schema.paths import typed_path
from cutline.scoring.cases import Cases
from cutline.scoring.models import ModelInfo
from cutline.scoring.score import list_jobs, plan_scoring, read_cases, start_scoring
from cutline.scoring.tables import preview_cases
from cutline.store.workspace import Workspace
from cutline.ui.data.mapping import ask_source, show_read, show_written
from cutline.ui.page import explained, leave_demo, on_loopback
from cutline.ui.score.table_form import describe_table
from cutline.ui.text import answer, notices, plain

T = TypeVar("T")


@dataclass(frozen=True)
class _File:
    path: Path
    name: str
    stamp: Hashable
    folder: object = None  # keeps an upload's copy on disk


def score_cases(workspace: Workspace, model: ModelInfo) -> None:
    file = _pick_file()
    if file is None:
        return
    main, row = st.container(), st.container(horizontal=True, vertical_alignment="center")
    plan_area, (written, read) = st.container(), st.columns(2)
    columns = st.expander("More columns and options")
    further, more = columns.container(), st.expander("Variants, spending cap and more")
    preview, key = partial(_preview, file.path, file.name, file.stamp), f"score-{hash(file.stamp)}"
    with main:
        opening = ask_source(preview, key, table=main, more=columns)
        if (seen := preview(**opening)).tables:
            st.info("This file has several tables. Choose one.")
            return
        with written:
            show_written(seen.written)
        read_options = {} if "questions" in seen.columns else describe_table(partial(preview, **opening), key, further)
    with more:
        scope = _pick_scope(file, offered := _continued_track(workspace, file, seen), key)
    if offered and offered == scope["track"]:
        main.caption(plain(f"These cases go into the track {offered}. “Variants, spending cap and more” changes that."))
    if read_options is None:
        return
    read_options |= opening | scope
    with plan_area, explained():
        load = partial(read_cases, file.path, name=file.name, **read_options)
        cases = _session_cached("cases", (file.stamp, repr(read_options)), load)
        with read:
            show_read(pd.DataFrame(cases.first(SHOWN_ROWS)))
        with more:
            options = _pick_job_options(model, cases)
        _show_plan(workspace, model, cases, options, row)


def _show_plan(workspace: Workspace, model: ModelInfo, cases: Cases, options: dict[str, Any], row: Any) -> None:
    """The plan's warnings here, and in `row` its cost beside the button that starts it."""
    # The cache grows while a job runs, so the plan is worked out afresh whenever one starts or ends.
    jobs = [(job.job, job.started, job.active) for job in list_jobs(workspace, most=20).jobs]
    state = cases.digest, repr((cases.name, cases.importing, options, jobs)), model.name, workspace.settings.revision
    plan = _session_cached("plan", state, lambda: plan_scoring(workspace, cases, model=model.name, **options))
    notices((*plan.warnings, *st.session_state.get("score-imported", {}).get(cases.digest, ())))
    if any(notice.code == "scores_estimated" for notice in plan.warnings) and st.checkbox("Rescore", key="score-again"):
        plan = _session_cached(
            "rescoring", state, lambda: plan_scoring(workspace, cases, model=model.name, rescore=True, **options)
        )
    with row:
        label = "Start scoring" if plan.new else "Load from the cache"
        clicked = st.button(
            label, type="primary", icon=":material/play_arrow:", disabled=bool(model.problem and plan.new)
        )
        with st.container():
            answer(plan.summary)
    if clicked:
        with st.spinner("Starting the job"):
            started = start_scoring(workspace, plan, background=True)
            st.session_state["score-imported"] = {cases.digest: [n for n in started.warnings if n not in plan.warnings]}
        leave_demo()
        st.rerun()


@st.cache_data(max_entries=50, show_spinner="Reading the file…")
def _preview(path: Path, name: str, stamp: Hashable, **options: Any) -> Preview:
    """`stamp` changes with the file, and so keys the cache."""
    return preview_cases(path, name=name, **options)


def _session_cached(name: str, key: Hashable, work: Callable[[], T]) -> T:
    """The session's last outcome under this name, for as long as its key stays the same."""
    slot = f"score-cached-{name}"
    if slot not in st.session_state or st.session_state[slot][0] != key:
        with st.spinner("Reading the cases"):
            st.session_state[slot] = key, work()
    result: T = st.session_state[slot][1]
    return result


def _pick_file() -> _File | None:
    upload = st.file_uploader(
        "Cases",
        key="score-upload",
        help="A table with a column of texts (CSV, TSV, Excel, Parquet or JSON Lines), and if you have them the right "
        "answers. Or System One JSON Lines, where each case brings its own `state` and `questions`.",
    )
    if upload is not None:

        def copy() -> _File:
            folder = tempfile.TemporaryDirectory(prefix="cutline-")
            (path := Path(folder.name) / "upload").write_bytes(upload.getvalue())
            return _File(path, Path(upload.name).name, upload.file_id, folder)

        return _session_cached("file", upload.file_id, copy)
    typed = st.text_input("Or the path of a file on this machine", key="score-path").strip() if on_loopback() else ""
    if not typed:
        st.caption("Drop a table of texts, or System One cases. You will see the cost before anything is sent.")
        return None
    path = typed_path(typed)
    return _File(path, path.name, (typed, path.stat().st_mtime_ns if path.is_file() else None))


def _continued_track(workspace: Workspace, file: _File, seen: Preview) -> str:
    """The track that the file's name continues. A later file with no ids cannot join one."""
    track = "" if "track" in seen.roles else offered_track(file.name, workspace.catalog().tracks)
    return track if "id" in seen.roles or track == original(file.name) else ""


def _pick_scope(file: _File, offered: str, key: str) -> dict[str, Any]:
    left, right = st.columns(2)
    track = left.text_input(
        "Track",
        offered,
        key=f"{key}-track",
        placeholder=f"The cases' own, else {stem(file.name)}",
        help="The decision point that the cases belong to.",
    )
    limit = right.number_input("Only the first", 1, value=None, placeholder="All cases", help="For a cheap trial run.")
    return {"track": track.strip() or None, "limit": limit}


def _pick_job_options(model: ModelInfo, cases: Cases) -> dict[str, Any]:
    left, right = st.columns(2)
    variants = []
    if left.checkbox("Repeat each request", help="Asks again, past the cache, to see whether the answers are stable."):
        variants.append("repeat")
    if right.checkbox("Reverse the options", help="Shows whether the order of a choice's options sways the model."):
        variants.append("reversed")
    typed = st.text_area("Other wordings of the question, one a line", height=68, help="Each is scored as a variant.")
    lines = [line.strip() for line in typed.splitlines() if line.strip()]
    wordings = {"reworded" if number == 1 else f"reworded-{number}": line for number, line in enumerate(lines, 1)}
    names = cases.questions
    question = st.selectbox("Question to reword", names) if wordings and len(names) > 1 else None
    left, right = st.columns(2)
    cap = left.number_input(
        "Spending cap in dollars",
        0.0,
        value=None,
        format="%g",
        placeholder="None",
        help="The job stops on reaching it.",
    )
    scheduler = ""
    if model.url is None and on_loopback():
        scheduler = right.text_input(
            "Dask scheduler", placeholder="tcp://127.0.0.1:8786", help="Scores on that cluster."
        )
    options = {"variants": variants, "wordings": wordings, "question": question}
    return options | {"max_cost": cap, "scheduler": scheduler.strip() or None}
