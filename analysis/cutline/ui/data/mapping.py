"""The controls that say which column of a file is which, and the preview beside them. Data and Score share them."""

import re
from collections.abc import Callable, Collection, Iterator
from typing import Any

import pandas as pd
import streamlit as st

from cutline.importers.options import ROLES, WIDE_ROLES, ImportOptions
from cutline.importers.previews import Preview
from cutline.importers.values import is_yes_no
from cutline.ui.tables import HIDE_GRID_DOWNLOAD
from cutline.ui.text import plain

#: What a role's control is called. Any other goes by the role's own name.
_LABELS = {
    "gold": "Gold (the right answer)",
    "score": "Score (for yes)",
    "id": "Case id",
    "prediction": "Prediction (a label)",
    "top": "Top (its probability)",
    "options": "Options (one column each)",
    "state": "Text",
    "time": "Time (when it arrived)",
    "count": "Count (requests in the row)",
    "highest": "Highest score (of a count)",
    "weight": "Weight (cases it stands for)",
}
_EXAMPLES = {
    "levels": "as in LOW,MEDIUM,HIGH",
    "classes": "from class 0, as in ham,spam",
    "time_format": "as in %d/%m/%Y",
}
_NOTHING = ImportOptions()


def cells() -> Iterator[Any]:
    """Places for controls, two to a row, so that a column's name fits in each."""
    while True:
        yield from st.columns(2)


def ask_source(look: Callable[..., Preview], key: str, *, table: Any, more: Any) -> dict[str, Any]:
    """The options that open a file. The choice of a database's table goes into `table`, and the rest into `more`."""
    with more:
        opening = ask_texts(key, sheet="Sheet", encoding="Encoding", query="Query")
    if tables := look(**opening).tables:
        opening["table"] = table.selectbox("Table", tables, None, key=f"{key}-table", placeholder="choose one")
    return opening


def ask_texts(key: str, *, start: ImportOptions = _NOTHING, **labels: str) -> dict[str, str | None]:
    texts = {}
    for (name, label), cell in zip(labels.items(), cells(), strict=False):
        before = getattr(start, name) or ""
        value = before if isinstance(before, str) else ",".join(before)
        typed = cell.text_input(label, value, key=f"{key}-named-{name}", placeholder=_EXAMPLES.get(name))
        texts[name] = typed.strip() or None
    return texts


def ask_roles(
    guess: Preview,
    roles: Collection[str],
    key: str,
    *,
    several: Collection[str] = WIDE_ROLES,
    start: ImportOptions = _NOTHING,
) -> list[tuple[str, str]]:
    """(role, column) where the choice differs from the automatic one; an empty column turns a guess off.

    The controls begin with the mapping in `start` if it has one, and otherwise with the suggestions.
    """
    pairs: list[tuple[str, str]] = []
    for role, cell in zip(roles, cells(), strict=False):
        label, automatic = _LABELS.get(role, role), guess.roles.get(role, [])
        suggested = [guess.suggestions[role]] if role in guess.suggestions and not start.stated() else []
        first = list(filter(None, start.mapped(role) or automatic or suggested))
        shared: dict[str, Any] = {
            "options": list(dict.fromkeys([*first, *guess.columns])),
            "key": f"{key}-{role}-{hash(guess.columns)}",
            "format_func": lambda column: column.partition(f" ({guess.tool}).")[2] or column,
            "help": plain(ROLES[role]),
            "placeholder": "row number" if role == "id" else "none",
        }
        if role in several:
            chosen = cell.multiselect(label, default=first, accept_new_options=True, **shared)
        else:
            picked = cell.selectbox(
                label, ["", *shared.pop("options")], index=1 if first else None, accept_new_options=True, **shared
            )
            chosen = automatic if picked and automatic[:1] == [picked] else [picked] * bool(picked)
        if chosen != automatic:
            pairs += [(role, column) for column in chosen or [""]]
    return pairs


def show_guesses(guess: Preview, start: ImportOptions = _NOTHING) -> None:
    if guess.suggestions and not start.stated():
        guessed = ", ".join(f"{column} as {role}" for role, column in guess.suggestions.items())
        st.caption(plain(f"Guessed from the names, so please check: {guessed}."))


def ask_labels(
    seen: Preview, key: str, places: Iterator[Any], *, positive: bool = True, start: ImportOptions = _NOTHING
) -> dict[str, list[str]]:
    """What gold labels other than yes and no stand for."""
    if all(map(is_yes_no, seen.labels)) and not start.positive:
        return {}
    options = {}
    if positive:
        help = "The label, or the labels, that count as yes; for numbers, type a bound such as `>=0.5`."
        shares = any(re.fullmatch(r"0?[.,]\d*[1-9]\d*", label) for label in seen.labels)
        offered = dict.fromkeys([*start.positives, *([">=0.5", ">0.5"] if shares else seen.labels)])
        options["positive"] = next(places).multiselect(
            "Positive label",
            list(offered),
            start.positives,
            accept_new_options=True,
            key=f"{key}-positive",
            placeholder="none",
            help=help,
        )
    help = "Gold values that stand for a case nobody labelled, such as 0 or `skip`."
    options["missing"] = next(places).multiselect(
        "Means no label",
        list(dict.fromkeys([*start.missing, *seen.labels])),
        start.missing,
        key=f"{key}-missing",
        placeholder="none",
        help=help,
    )
    return options


def show_written(rows: pd.DataFrame | None) -> None:
    st.html(HIDE_GRID_DOWNLOAD)
    _show_rows("As written", rows)


def show_read(rows: pd.DataFrame | None) -> None:
    _show_rows("As Cutline reads it", rows)


def _show_rows(title: str, rows: pd.DataFrame | None) -> None:
    if rows is not None and not rows.empty:
        st.caption(title)
        st.dataframe(rows, hide_index=True, row_height=26, placeholder="")
