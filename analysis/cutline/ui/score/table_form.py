"""The controls that turn a table into cases: its question, and the Data page's own for its columns."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from cutline.importers.previews import Preview
from cutline.importers.values import is_yes_no
from cutline.scoring.tables import CASE_ROLES
from cutline.ui.data.mapping import ask_labels, ask_roles, cells, show_guesses

_KINDS = {"noul": "Yes or no", "choice": "One of several options", "score": "A level on a scale"}
_MAIN = ("state", "gold", "id")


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


def describe_table(look: Callable[..., Preview], key: str, more: Any) -> dict[str, Any] | None:
    """The options of `read_cases`; None until they are complete.

    `look(**options)` previews the file. The rarer controls go into the container `more`.
    """
    guess = look()
    pairs = ask_roles(guess, _MAIN, key, several=("state", "gold"))
    show_guesses(guess)
    with more:
        pairs += ask_roles(guess, [role for role in CASE_ROLES if role not in _MAIN], key)
    if guess.undecided and "weight" not in dict(pairs) and st.checkbox("No weight", key=f"{key}-no-weight"):
        pairs.append(("weight", ""))
    picked = [column for role, column in pairs if role == "state"] or guess.roles.get("state", [])
    text, mapped = list(filter(None, picked)), [pair for pair in pairs if pair[0] != "state"]
    asked = question_inputs("score-table")
    seen, yes_no = look(map=mapped) if mapped else guess, not (asked and len(asked) > 1)
    meanings = ask_labels(seen, key, cells(), positive=yes_no)
    if not text or asked is None:
        st.info("Type the question to ask about each text." if text else "Pick the column that holds the text.")
        return None
    unclear = [label for label in seen.labels if not is_yes_no(label) and label not in meanings["missing"]]
    if yes_no and unclear and not meanings["positive"]:
        st.info("Which gold label means yes? Pick it as Positive label.")
        return None
    return asked | meanings | {"text": text, "map": mapped}
