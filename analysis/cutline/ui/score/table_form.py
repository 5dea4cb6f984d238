"""The controls that turn a table into cases: its question, and its columns as the Data page names them."""

from typing import Any

import streamlit as st

from cutline.importers.options import ROLES
from cutline.importers.values import is_yes_no
from cutline.scoring.tables import Layout
from cutline.ui.text import plain

_KINDS = {"noul": "Yes or no", "choice": "One of several options", "score": "A level on a scale"}
_FURTHER = {"track": "Track column", "group": "Group", "split": "Split", "time": "Time", "weight": "Weight"}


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


def describe_table(layout: Layout, more: Any) -> dict[str, Any] | None:
    """The options of `read_cases`; None until they are complete. The rarer controls go into the container `more`."""
    key, start = f"score-{hash(layout.columns)}", layout.suggestions | layout.roles
    left, middle, right = st.columns(3)
    help = "The columns that the model reads."
    text = left.multiselect("Text", layout.columns, start.get("state"), key=f"{key}-text", help=help)
    help = "Choosing a threshold needs the right answers. They can also be imported later, on the Data page."
    gold = _column(middle, "Gold (the right answer)", layout, start.get("gold"), key=f"{key}-gold", help=help)
    roles = {
        "id": _column(right, "Case id", layout, start.get("id"), key=f"{key}-id", help=ROLES["id"], none="row number")
    }
    if guessed := ", ".join(f"{column} as {role}" for role, column in layout.suggestions.items()):
        st.caption(plain(f"Guessed from the names, so please check: {guessed}."))
    for (role, label), cell in zip(_FURTHER.items(), [*more.columns(3), *more.columns(3)], strict=False):
        roles[role] = _column(cell, label, layout, start.get(role), key=f"{key}-{role}", help=ROLES[role])
    asked = question_inputs("score-table")
    meanings = _meanings(layout.words.get(gold, []), f"{key}-{gold}", yes_no=not (asked and len(asked) > 1))
    if not text or asked is None:
        st.info("Type the question to ask about each text." if text else "Pick the column that holds the text.")
        return None
    if meanings.get("positive", "") is None:
        st.info("Which gold label means yes? Pick it as Positive label.")
        return None
    changed = {role: column for role, column in roles.items() if column != layout.roles.get(role, "")}
    return asked | meanings | {"text": text, "gold": gold, "map": changed}


def _column(cell: Any, label: str, layout: Layout, start: str | None, *, none: str = "none", **widget: Any) -> str:
    choices = ["", *layout.columns]
    return str(cell.selectbox(label, choices, choices.index(start or ""), lambda column: column or none, **widget))


def _meanings(words: list[str], key: str, *, yes_no: bool) -> dict[str, Any]:
    """What gold labels other than yes and no stand for."""
    if not words:
        return {}
    left, right, _ = st.columns(3)
    help = "Gold values that stand for a case nobody labelled, such as 0 or `skip`."
    missing = right.multiselect("Means no label", words, key=f"{key}-missing", placeholder="none", help=help)
    if not yes_no or all(is_yes_no(word) or word in missing for word in words):
        return {"missing": missing}
    help = "The gold label that counts as yes."
    return {"missing": missing, "positive": left.selectbox("Positive label", words, None, key=f"{key}-yes", help=help)}
