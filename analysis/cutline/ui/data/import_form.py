"""The controls that correct how one file is read. They start from the guess, and give import options."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from cutline.importers.names import original
from cutline.importers.options import ANSWER_ROLES, ROLES, WIDE_ROLES, ImportOptions
from cutline.importers.previews import Preview
from cutline.importers.values import is_yes_no
from cutline.ui.text import plain

_MAIN = {
    "gold": "Gold (the right answer)",
    "score": "Score (for yes)",
    "id": "Case id",
    "prediction": "Prediction (a label)",
    "top": "Top (its probability)",
    "options": "Options (one column each)",
}
_TRAFFIC = {"time": "Time (when it arrived)", "weight": "Weight (cases it stands for)"}
_SCALES = {
    "probability": "Probabilities, 0 to 1",
    "percent": "Percentages, 0 to 100",
    "logprob": "Log-probabilities",
    "logit": "Logits",
    "raw": "Raw: grades, distances",
}


def ask_options(look: Callable[..., Preview], key: str, offered: dict[str, str]) -> ImportOptions:
    """`look(**options)` previews the file, and `offered` has the track and the model that its name suggests.

    Only what differs from the automatic reading becomes an option.
    """
    source, numbers, names, roles = (st.container() for _ in range(4))
    more = st.expander("More columns and options")
    with more:
        further = st.container()
        opening = _texts(key, sheet="Sheet", encoding="Encoding", query="Query")
    if tables := look(**opening).tables:
        opening["table"] = source.selectbox("Table", tables, None, key=f"{key}-table", placeholder="choose one")
    guess = look(**opening)
    if not guess.columns:
        return ImportOptions.of(**opening)
    several = "*" in guess.suggestions.get("score", "")
    offered = {
        role: name for role, name in offered.items() if role not in guess.roles and (role, several) != ("model", True)
    }
    options: dict[str, Any] = dict(opening)
    with names:
        options |= _names(guess, key, offered)
    if guess.kind in (None, "table"):
        with roles:
            options["map"] = _roles(guess, _MAIN, key)
            if guess.suggestions:
                guessed = ", ".join(f"{column} as {role}" for role, column in guess.suggestions.items())
                st.caption(plain(f"Guessed from the names, so please check: {guessed}."))
    if guess.kind != "steps":
        with roles:
            options["map"] = options.get("map", []) + _roles(guess, _TRAFFIC, key)
    with further:
        others = [
            role
            for role in ROLES
            if role not in _MAIN | _TRAFFIC or (guess.kind == "systemone" and role in ("id", "gold"))
        ]
        options["map"] = options.get("map", []) + _roles(guess, {role: role for role in others}, key)
        options |= _texts(key, question="Question", variant="Variant", labels="Label set")
        help = "For a file without ids: number its rows after the track's last, so that they add to it."
        later = "id" not in guess.roles and offered.get("track") not in (None, original(guess.name))
        options["append"] = st.checkbox("Append", later, key=f"{key}-append", help=help)
    with numbers:
        options |= _meanings(look(**options), key)
    return ImportOptions.of(**options)


def _names(guess: Preview, key: str, offered: dict[str, str]) -> dict[str, str | None]:
    left, right = st.columns(2)
    default = guess.stem
    track = left.text_input(
        "Track",
        offered.get("track", ""),
        key=f"{key}-track",
        placeholder="from the file's rows" if "track" in guess.roles else f"that of its cases, else {default}",
        help="The decision point that these cases belong to, such as `injection guard`.",
    )
    model = right.text_input(
        "Model",
        offered.get("model", ""),
        key=f"{key}-model",
        placeholder="from the file's rows" if "model" in guess.roles else default,
        help="Whose answers these are. Use one name for all of a model's files. A file of cases or labels needs none.",
    )
    if offered:
        st.caption(f"The {' and '.join(offered)} {'are' if len(offered) > 1 else 'is'} guessed from the file's name.")
    return {"track": track.strip() or None, "model": model.strip() or None}


def _roles(guess: Preview, labels: dict[str, str], key: str) -> list[tuple[str, str]]:
    pairs: list[tuple[str, str]] = []
    cells = [cell for _ in range(0, len(labels), 3) for cell in st.columns(3)]
    for (role, label), cell in zip(labels.items(), cells, strict=False):
        automatic = guess.roles.get(role, [])
        start = automatic or ([guess.suggestions[role]] if role in guess.suggestions else [])
        shared: dict[str, Any] = {
            "options": list(dict.fromkeys([*start, *guess.columns])),
            "key": f"{key}-{role}-{hash(guess.columns)}",
            "format_func": lambda column: column.partition(f" ({guess.tool}).")[2] or column,
            "help": plain(ROLES[role]),
            "placeholder": "row number" if role == "id" else "none",
        }
        if role in WIDE_ROLES:
            chosen = cell.multiselect(label, default=start, accept_new_options=True, **shared)
        else:
            picked = cell.selectbox(
                label, ["", *shared.pop("options")], index=1 if start else None, accept_new_options=True, **shared
            )
            chosen = automatic if picked and automatic[:1] == [picked] else [picked] * bool(picked)
        if chosen != automatic:
            pairs += [(role, column) for column in chosen or [""]]
    return pairs


def _meanings(seen: Preview, key: str) -> dict[str, Any]:
    options: dict[str, Any] = {}
    cells = (cell for _ in range(2) for cell in st.columns(3))
    if seen.kind == "table" and any(role in seen.roles for role in ANSWER_ROLES):
        help = "What the numbers in the score, top or options columns are. Raw scores keep their own units."
        options["scale"] = next(cells).selectbox(
            "Numbers are", list(_SCALES), format_func=_SCALES.__getitem__, key=f"{key}-scale", help=help
        )
        help = "A number that stands for a missing answer, such as -1. Those rows count as unscored."
        sentinel = next(cells).text_input("Means no score", key=f"{key}-sentinel", placeholder="none", help=help)
        options["missing_score"] = sentinel.split()
        if options["scale"] == "raw":
            help = "As for a distance: a case is then flagged at or below the threshold."
            options["lower_is_positive"] = next(cells).checkbox("Lower means yes", key=f"{key}-lower", help=help)
    if not all(map(is_yes_no, seen.labels)):
        options["positive"] = next(cells).multiselect(
            "Positive label",
            seen.labels,
            key=f"{key}-positive",
            placeholder="none",
            help="The label, or the labels, that count as yes. Leave it empty for a choice of options.",
        )
        options["missing"] = next(cells).multiselect(
            "Means no label",
            seen.labels,
            key=f"{key}-missing",
            placeholder="none",
            help="Gold values that stand for a case nobody labelled, such as 0 or `skip`.",
        )
    return options


def _texts(key: str, **labels: str) -> dict[str, str | None]:
    cells = zip(labels.items(), st.columns(3), strict=False)
    return {name: cell.text_input(label, key=f"{key}-named-{name}").strip() or None for (name, label), cell in cells}
