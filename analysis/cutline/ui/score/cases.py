"""The Score page's main form: cases, a question, what the job would cost, and the button that starts it."""

import tempfile
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import streamlit as st

from cutline.importers.files import stem
from cutline.scoring.cases import Cases
from cutline.scoring.models import ModelInfo
from cutline.scoring.score import list_jobs, plan_scoring, read_cases, start_scoring
from cutline.scoring.tables import Layout, survey
from cutline.store.workspace import Workspace
from cutline.ui.page import leave_demo, on_loopback
from cutline.ui.text import answer, notices

T = TypeVar("T")

_KINDS = {"noul": "Yes or no", "choice": "One of several options", "score": "A level on a scale"}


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
    layout = _kept("layout", file.stamp, lambda: survey(file.path, name=file.name))
    reading = {} if layout.has_questions else _describe_table(layout, file)
    if reading is None:
        return
    row = st.container(horizontal=True, vertical_alignment="center")
    outlook = st.container()
    with (more := st.expander("Variants, spending cap and more")):
        reading |= _pick_scope(file)
    cases = _kept("cases", (file.stamp, repr(reading)), lambda: read_cases(file.path, name=file.name, **reading))
    with more:
        terms = _pick_terms(model, cases)
    # The cache grows while a job runs, so the plan is worked out afresh whenever one starts or ends.
    jobs = [(job.job, job.started, job.active) for job in list_jobs(workspace, most=20).jobs]
    state = cases.digest, repr((reading, terms, jobs)), model.name, workspace.settings.revision
    plan = _kept("plan", state, lambda: plan_scoring(workspace, cases, model=model.name, **terms))
    with outlook:
        notices((*plan.warnings, *st.session_state.get("score-imported", {}).get(cases.digest, ())))
    with row:
        label = "Start scoring" if plan.new else "Load from the cache"
        clicked = st.button(
            label, type="primary", icon=":material/play_arrow:", disabled=bool(model.problem and plan.new)
        )
        with st.container():
            answer(plan.summary)
    if clicked:
        with outlook, st.spinner("Starting the job"):
            started = start_scoring(workspace, plan, background=True)
            st.session_state["score-imported"] = {cases.digest: [n for n in started.warnings if n not in plan.warnings]}
        leave_demo()
        st.rerun()


def _kept(name: str, key: Hashable, work: Callable[[], T]) -> T:
    """The session's last outcome under this name, for as long as its key stays the same."""
    slot = f"score-kept-{name}"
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

        return _kept("file", upload.file_id, copy)
    typed = st.text_input("Or the path of a file on this machine", key="score-path").strip() if on_loopback() else ""
    if not typed:
        st.caption("Drop a table of texts, or System One cases. You will see the cost before anything is sent.")
        return None
    path = Path(typed).expanduser()
    return _File(path, path.name, (typed, path.stat().st_mtime_ns if path.is_file() else None))


def question_inputs(
    key: str, *, kind: str = "noul", instructions: str = "", options: str = ""
) -> dict[str, Any] | None:
    """The `ask`, `options` and `levels` of a typed question; None until it is complete."""
    left, right = st.columns([2, 1])
    ask = left.text_input("Question", instructions, key=f"{key}-ask", placeholder="Does this message ask for a refund?")
    kind = right.selectbox("Answer", list(_KINDS), list(_KINDS).index(kind), _KINDS.__getitem__, key=f"{key}-kind")
    if kind == "noul":
        return {"ask": ask} if ask.strip() else None
    label = (
        "Options, one a line, as name or name = description" if kind == "choice" else "Levels, one a line, lowest first"
    )
    lines = [line for line in st.text_area(label, options, key=f"{key}-options").splitlines() if line.strip()]
    return {"ask": ask, "options" if kind == "choice" else "levels": lines} if ask.strip() and lines else None


def _describe_table(layout: Layout, file: _File) -> dict[str, Any] | None:
    key, columns = f"score-{layout.columns}", list(layout.columns)
    left, middle, right = st.columns(3)
    text = left.multiselect("Text", columns, layout.text, key=f"{key}-text", help="The columns that the model reads.")
    gold = middle.selectbox(
        "Right answer",
        ["", *columns],
        ["", *columns].index(layout.gold or ""),
        lambda column: column or "(none)",
        key=f"{key}-gold",
        help="Choosing a threshold needs the right answers. They can also be imported later, on the Data page.",
    )
    asked = question_inputs("score-table")
    positive = None
    if gold and layout.words.get(gold) and not (asked and len(asked) > 1):
        positive = right.selectbox("Label that means yes", layout.words[gold], None, key=f"{key}-{gold}-positive")
        if asked and positive is None:
            st.info("Pick the label that means yes.")
            return None
    if not text or asked is None:
        st.info("Type the question to ask about each text." if text else "Pick the column that holds the text.")
        st.dataframe(layout.first_rows, hide_index=True)
        return None
    return asked | {"text": text, "gold": gold, "positive": positive}


def _pick_scope(file: _File) -> dict[str, Any]:
    left, right = st.columns(2)
    track = left.text_input(
        "Track",
        placeholder=f"The cases' own, else {stem(file.name)}",
        help="The decision point that the cases belong to.",
    )
    limit = right.number_input("Only the first", 1, value=None, placeholder="All cases", help="For a cheap trial run.")
    return {"track": track.strip() or None, "limit": limit}


def _pick_terms(model: ModelInfo, cases: Cases) -> dict[str, Any]:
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
    terms = {"variants": variants, "wordings": wordings, "question": question}
    return terms | {"max_cost": cap, "scheduler": scheduler.strip() or None}
