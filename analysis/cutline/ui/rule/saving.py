"""The one button that saves a rule."""

from collections.abc import Callable, Sequence

import streamlit as st

from cutline.rules.choice import Choice
from cutline.rules.saved.saving import model_words, replacement_notices, save_rule, saved_in_slot
from cutline.rules.saved.status import saved_status
from cutline.schema.options import Action
from cutline.schema.results import format_threshold
from cutline.store.workspace import Workspace
from cutline.ui.status import badge
from cutline.ui.text import plain

_HELP = "Record this as the track's rule, for the Export page. It replaces the saved one of its kind."


def save_button(
    workspace: Workspace,
    choices: Sequence[Choice],
    label: str = "Save rule",
    *,
    save: Callable[[Choice], str] | None = None,
    name_tracks: bool = False,
) -> None:
    """It asks first where there are several choices, a certificate is lacking, or more than thresholds would change.

    `save` replaces the usual way of saving, and returns the sentence to show.
    """
    slots = {choice.slot for choice in choices}
    if not name_tracks and len(slots) == 1 and (saved := saved_status(workspace, saved_in_slot(workspace, *slots))):
        st.markdown(f":gray[Saved:] {badge(saved)}", help=plain(saved.summary), width="content")
    warnings = [
        choice.refusals or (*choice.shortfall, *replacement_notices(workspace, choice.outline())) for choice in choices
    ]
    pressed: list[Choice] = []
    if len(choices) == 1 and not warnings[0]:
        label = plain(_label(choices[0], track=True)) if name_tracks else label
        pressed += choices if st.button(label, type="primary", icon=":material/save:", help=_HELP) else []
    else:
        with st.popover(label, type="primary", icon=":material/save:", key="save"):
            st.caption(_HELP)
            for choice, own in zip(choices, warnings, strict=True):
                key, refused = f"save-{choice.slot}-{choice.kind.models[0]}", bool(choice.refusals)
                if st.button(
                    plain(_label(choice, track=name_tracks or len(slots) > 1)),
                    key=key,
                    width="stretch",
                    disabled=refused,
                ):
                    pressed.append(choice)
                for notice in own:
                    st.caption(f":orange[:material/warning:] {plain(notice.message)}")
    for choice in pressed:
        with st.spinner("Gathering the evidence"):
            st.session_state["_saved"] = save(choice) if save else _save(workspace, choice)
        st.rerun()
    if message := st.session_state.pop("_saved", ""):
        st.toast(plain(message), icon=":material/check:")


def _save(workspace: Workspace, choice: Choice) -> str:
    save_rule(workspace, choice.rule())
    if (status := saved_status(workspace, saved_in_slot(workspace, choice.slot))) and status.status == "broken":
        return f"Saved {_what(choice)}, which is still broken. Mend it with {Action.FIX}."
    verdict = "certified" if choice.claim.certificate else "not certified"
    if choice.goal and choice.goal.rates and choice.claim.goal is None:
        verdict += f" and with no target, since it does not keep to {choice.goal}"
    return f"Saved {_what(choice)}, {verdict}. Download it on the Export page."


def _label(choice: Choice, *, track: bool) -> str:
    return f"Save {_what(choice)}" + f" on {choice.kind.cases.tracks[0]}" * track


def _what(choice: Choice) -> str:
    models = model_words(choice.outline())
    (value, *others) = choice.kind.shortest_thresholds(choice.thresholds).values()
    return (
        f"the {choice.kind.name.replace('sliced_', 'per-slice ')} rule of {models}"
        if others
        else f"{models} at {format_threshold(value)}"
    )
