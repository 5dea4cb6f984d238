"""The "try one case" box: a model's probabilities for one text, and what the saved threshold decides."""

import json
from contextlib import suppress
from typing import Any

import pandas as pd
import streamlit as st

from cutline.schema.tables import DEFAULT_QUESTION, NO, YES
from cutline.schema.wording import money
from cutline.scoring.models import ModelInfo
from cutline.scoring.questions import saved_questions
from cutline.scoring.tables import typed_question
from cutline.scoring.trial import Trial, try_case
from cutline.store.workspace import Workspace
from cutline.ui.score.table_form import question_inputs
from cutline.ui.tables import table
from cutline.ui.text import answer, count, ms, notices, plain


def try_one_case(workspace: Workspace, model: ModelInfo) -> None:
    saved = saved_questions(workspace, model.name)
    picked = st.selectbox(
        "Saved threshold",
        saved,
        0 if saved else None,
        lambda case: f"{case.track}: {case.name}",
        placeholder=f"None is saved for {model.name} yet",
        disabled=not saved,
        help="Save one on the Thresholds page to see what it decides. It holds only for the wording it was tuned on.",
    )
    start = {"kind": picked.type, "instructions": picked.instructions, "options": picked.options} if picked else {}
    asked = question_inputs(f"score-trial-{picked}", **start)
    text = st.text_area("Text", key="score-trial-text", help="Plain text, or a JSON object.")
    inputs = repr((model, picked, asked, text, workspace.settings.revision))
    if st.button("Try it", type="primary", disabled=model.problem is not None):
        if asked is None or not text.strip():
            st.info("Type a question and a text first.")
            return
        questions = {picked.name if picked else DEFAULT_QUESTION: typed_question(asked.pop("ask"), **asked)}
        with st.spinner("Asking the model"):
            trial = try_case(workspace, model.name, _state(text), questions, track=picked.track if picked else None)
            st.session_state["score-trial"] = {inputs: trial}  # a running job redraws the page every few seconds
    if inputs in (tried := st.session_state.get("score-trial", {})):
        _show(tried[inputs])


def _state(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(text), dict | list):
            return parsed
    return text


def _show(trial: Trial) -> None:
    answer(trial.summary)
    facts = [f"Rule {verdict.rule}: {verdict.reason}" for verdict in trial.decisions]
    facts += [f"version {trial.version}"] if trial.version else []
    facts += [f"{count(trial.input_tokens)} input tokens"] if trial.input_tokens else []
    facts += ["from the cache"] if trial.cached else [ms(trial.latency_ms), f"cost {money(trial.cost)}"]
    st.caption(plain(" · ".join(facts)))
    notices(trial.warnings)
    for name, shares in trial.probabilities.items():
        words = {YES: "yes", NO: "no"} if list(shares) == [YES, NO] else {}
        frame = pd.DataFrame({"Answer": [words.get(key, key) for key in shares], "Probability": list(shares.values())})
        bar = st.column_config.ProgressColumn(min_value=0, max_value=1, format="%.4f")
        table(frame.sort_values("Probability", ascending=False), f"trial-{name}", column_config={"Probability": bar})
