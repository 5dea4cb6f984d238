"""The controls that correct how one file is read. They start from the guess, and give import options."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from cutline.importers.options import ANSWER_ROLES, ROLES, ImportOptions
from cutline.importers.previews import Preview
from cutline.schema.options import Option, mentions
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
_NO_COLUMN = {
    "count": "Each row is one request",
    "gold": "No column is the gold",
    "time": "No column is the time",
    "id": "Number the rows",
}
#: The answers to "what are these rows?", by their options.
_KINDS = {
    "append": ("Append", "They are new cases."),
    "corrections": ("Corrections", "They are the same cases. Earlier rows that the file lacks stay."),
    "replace": ("Replace the earlier import", "It is taken back as this one goes in. Undo reverses both."),
}


def ask_options(look: Callable[..., Preview], key: str, start: ImportOptions) -> ImportOptions:
    """`look(**options)` previews the file, and `start` has the options of an earlier file that it continues.

    Only what differs from the automatic reading becomes an option.
    """
    source, numbers, names, roles = (st.container() for _ in range(4))
    asked = {mention.name for mention in mentions(look(**start.stated()).problem or "") if isinstance(mention, Option)}
    more = st.expander(
        "More columns and options", expanded=bool(asked & {"time_format", "levels", "sheet", "encoding"})
    )
    further = more.container()
    opening = ask_source(look, key, table=source, more=more) | {"only": start.only, "skip": start.skip}
    guess = look(**opening)
    if not guess.columns:
        return ImportOptions.of(**opening)
    options: dict[str, Any] = dict(opening)
    with names:
        options |= _names(guess, key, start)
    main = [*(_MAIN if guess.kind in (None, "table") else ()), *(_TRAFFIC if guess.kind != "steps" else ())]
    with roles:
        pairs = ask_roles(guess, main, key, start=start)
        show_guesses(guess, start)
    with further:
        others = [role for role in ROLES if role not in (*main, *_TRAFFIC, *_MAIN[3:], "score")]
        pairs += ask_roles(guess, others, key, start=start)
        texts = {"question": "Question", "variant": "Variant", "labels": "Label set", "gold": "Gold of every row"}
        texts |= {"levels": "Levels", "classes": "Classes", "time_format": "Time format"}
        options |= ask_texts(key, start=start, **texts)
    with numbers:
        for role in (role for role in guess.undecided if role not in dict(pairs)):
            if st.checkbox(_NO_COLUMN.get(role, f"No {role}"), start.mapped(role) == [""], key=f"{key}-no-{role}"):
                pairs.append((role, ""))
        options["map"] = [pair for pair in pairs if not (options["gold"] and pair[0] == "gold")]
        options |= _meanings(look(**options), key, start, levels=bool(options["levels"]))
    return ImportOptions.of(**options)


def answers_given(key: str) -> dict[str, Any]:
    """What the user has said to `ask_about_rows`, as options."""
    kind = st.session_state.get(f"{key}-rows")
    if kind == "ids_of":
        return {"ids_of": st.session_state.get(f"{key}-owner")}
    if kind == "position":
        return {"map": [("id", "")]}
    return {kind: True} if kind else {}


def ask_about_rows(key: str, problem: str, earlier: list[str]) -> None:
    """The question that a refusal asks of rows whose ids are taken. It stays for as long as it has an answer."""
    asked = [mention for mention in mentions(problem) if isinstance(mention, Option)]
    kinds = _KINDS | {
        "ids_of": ("Ids of an earlier file", "They are about that file's cases."),
        "position": ("Join by position", "They are the earlier file's rows, in order from the first."),
    }
    named = {"position" if option == Option("map", "id=") else option.name for option in asked} & kinds.keys()
    offered = st.session_state[f"{key}-offered"] = named | st.session_state.get(f"{key}-offered", set())
    if not offered or not (named or st.session_state.get(f"{key}-rows")):
        return
    shown = [kind for kind in kinds if kind in offered]
    kind = st.radio(
        "What are these rows?",
        shown,
        None,
        format_func=lambda kind: kinds[kind][0],
        captions=[kinds[kind][1] for kind in shown],
        horizontal=True,
        key=f"{key}-rows",
    )
    if kind == "ids_of":
        st.selectbox("Ids of", earlier, None, key=f"{key}-owner", placeholder="choose a file", width=320)


def _names(guess: Preview, key: str, start: ImportOptions) -> dict[str, str | None]:
    left, right = st.columns(2)
    default = guess.stem
    track = left.text_input(
        "Track",
        start.track or "",
        key=f"{key}-track",
        placeholder="from the file's rows" if "track" in guess.roles else f"that of its cases, else {default}",
        help="The decision point that these cases belong to, such as `injection guard`.",
    )
    model = right.text_input(
        "Model",
        start.model or "",
        key=f"{key}-model",
        placeholder="from the file's rows" if "model" in guess.roles else default,
        help="Whose answers these are. Use one name for all of a model's files. A file of cases or labels needs none.",
    )
    return {"track": track.strip() or None, "model": model.strip() or None}


def _meanings(seen: Preview, key: str, start: ImportOptions, *, levels: bool) -> dict[str, Any]:
    options: dict[str, Any] = {}
    places = cells()
    if seen.kind != "steps" and (seen.kind == "systemone" or any(role in seen.roles for role in ANSWER_ROLES)):
        help = "What the numbers in the score, top or options columns are. Raw scores keep their own units."
        scales = ["raw"] if levels else list(_SCALES)
        first = scales.index(start.scale) if start.scale in scales else 0
        options["scale"] = next(places).selectbox(
            "Numbers are", scales, first, format_func=_SCALES.__getitem__, key=f"{key}-scale-{levels}", help=help
        )
        help = "A number that stands for a missing answer, such as -1. Those rows count as unscored."
        sentinels = next(places).text_input(
            "Means no score", " ".join(start.missing_score), key=f"{key}-sentinel", placeholder="none", help=help
        )
        options["missing_score"] = sentinels.split()
        if options["scale"] == "raw":
            help = "As for a distance: a case is then flagged at or below the threshold."
            options["lower_is_positive"] = next(places).checkbox(
                "Lower means yes", start.lower_is_positive, key=f"{key}-lower", help=help
            )
    return options | ask_labels(seen, key, places, start=start)
