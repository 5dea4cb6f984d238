"""The controls that correct how one file is read. They start from the guess, and give import options."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from cutline.importers.names import original
from cutline.importers.options import ANSWER_ROLES, ROLES, ImportOptions
from cutline.importers.previews import Preview
from cutline.ui.data.mapping import ask_labels, ask_roles, ask_source, ask_texts, cells, show_guesses

_MAIN = ("gold", "score", "id", "prediction", "top", "options")
_TRAFFIC = ("time", "weight")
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
    further = more.container()
    opening = ask_source(look, key, table=source, more=more)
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
            options["map"] = ask_roles(guess, _MAIN, key)
            show_guesses(guess)
    if guess.kind != "steps":
        with roles:
            options["map"] = options.get("map", []) + ask_roles(guess, _TRAFFIC, key)
    with further:
        others = [
            role
            for role in ROLES
            if role not in _MAIN + _TRAFFIC or (guess.kind == "systemone" and role in ("id", "gold"))
        ]
        options["map"] = options.get("map", []) + ask_roles(guess, others, key)
        options |= ask_texts(key, question="Question", variant="Variant", labels="Label set")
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


def _meanings(seen: Preview, key: str) -> dict[str, Any]:
    options: dict[str, Any] = {}
    places = cells()
    if seen.kind == "table" and any(role in seen.roles for role in ANSWER_ROLES):
        help = "What the numbers in the score, top or options columns are. Raw scores keep their own units."
        options["scale"] = next(places).selectbox(
            "Numbers are", list(_SCALES), format_func=_SCALES.__getitem__, key=f"{key}-scale", help=help
        )
        help = "A number that stands for a missing answer, such as -1. Those rows count as unscored."
        sentinel = next(places).text_input("Means no score", key=f"{key}-sentinel", placeholder="none", help=help)
        options["missing_score"] = sentinel.split()
        if options["scale"] == "raw":
            help = "As for a distance: a case is then flagged at or below the threshold."
            options["lower_is_positive"] = next(places).checkbox("Lower means yes", key=f"{key}-lower", help=help)
    return options | ask_labels(seen, key, places)
