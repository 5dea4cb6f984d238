"""The Data page's controls for renaming, joining and removing, and for undoing and redoing."""

from collections.abc import Callable, Collection
from functools import partial

import streamlit as st

from cutline.schema.errors import CutlineError, InputError
from cutline.store.renaming import NOUNS, Subject
from cutline.store.workspace import Workspace
from cutline.studies.inventory import PastImport
from cutline.studies.tidying import Changed, names_of, redo_import, remove, rename, undo_import
from cutline.ui.text import notices, plain

_OUTCOME, _AIMED = "tidy-outcome", "undo-aimed-at"


def outcome() -> None:
    """What the last button did, shown once."""
    result = st.session_state.pop(_OUTCOME, None)
    if isinstance(result, Changed):
        st.success(plain(result.summary), icon=":material/check_circle:")
        notices(result.warnings)
    elif result:
        st.error(plain(result), icon=":material/error:")


def rename_or_remove(workspace: Workspace) -> None:
    catalog = workspace.catalog()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        what: Subject = st.selectbox("Change a", list(NOUNS), format_func=NOUNS.__getitem__, key="tidy-what", width=150)
        track = None
        if what != "track" and len(catalog.tracks) > 1:
            track = st.selectbox("In", list(catalog.tracks), None, placeholder="every track", key="tidy-in", width=200)
        if not (names := names_of(catalog, what, track)):
            st.caption(f"There is no {NOUNS[what]} here.")
            return
        # A name that has gone must not pass its buttons on to the next one.
        old = st.selectbox("Name", names, None, placeholder="choose one", key=f"tidy-{what}-{hash(names)}", width=240)
        # Typed text arrives with the click that follows it, so Rename is never disabled for the lack of it.
        typed = f"tidy-new-{what}-{hash(names)}"
        st.text_input("New name", key=typed, width=220)
        renaming = partial(_rename, workspace, what, str(old), typed, names, track)
        st.button("Rename", type="primary", disabled=not old, on_click=_run, args=(renaming,))
        removal = partial(remove, workspace, what, str(old), track=track)
        st.button("Remove", disabled=not old, on_click=_run, args=(removal,))
    said = "Saved rules and prices follow a new name."
    if others := [name for name in names if name != old and old]:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            key = f"tidy-join-{what}-{hash(names)}"
            other = st.selectbox("Or make it part of", others, None, placeholder="choose one", key=key, width=240)
            joining = partial(rename, workspace, what, str(old), str(other), track=track)
            st.button("Join", disabled=not other, on_click=_run, args=(joining,))
        if other:
            said = f"{old} becomes part of {other}. Where both have a row for one case, the newer stands."
    st.caption(plain(f"{said} Each change can be undone for a week, under History."))


def _rename(
    workspace: Workspace, what: Subject, old: str, typed: str, names: Collection[str], track: str | None
) -> Changed:
    if not (new := st.session_state[typed].strip()):
        raise InputError("There is no new name.", remedy="Type one, and press Rename.")
    if new in names and new != old:
        raise InputError(f"There is already a {NOUNS[what]} {new!r}.", remedy="To make the two one, use Join.")
    return rename(workspace, what, old, new, track=track)


def undo_or_redo(workspace: Workspace, history: tuple[PastImport, ...]) -> PastImport:
    """Returns the entry that is chosen. A confirmation stays with the entry that it was opened on."""
    entries = {entry.number: entry for entry in history}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        number = st.selectbox(
            "Import",
            list(entries),
            format_func=lambda number: f"{number}: {entries[number].name}",
            key=f"history-{len(entries)}",
            on_change=_aim,
            args=(None,),
            width=420,
        )
        if not entries[number].undone:
            st.button("Undo…", key=f"undo-{number}", on_click=_aim, args=(number,))
        else:
            redoable = any(record.number == number for record in workspace.redoable())
            redo = partial(redo_import, workspace, number)
            st.button("Redo", key=f"redo-{number}", disabled=not redoable, on_click=_run, args=(redo,))
            st.caption("This is undone." if redoable else "This is undone, and can no longer be brought back.")
    if (aimed := entries.get(st.session_state.get(_AIMED) or 0)) and not aimed.undone:
        with st.container(border=True):
            effect = (
                f"removes {aimed.added}. Whatever they superseded returns" if aimed.added else "puts it back as it was"
            )
            st.write(plain(f"Undoing {aimed.number} ({aimed.name}) {effect}."))
            with st.container(horizontal=True):
                label = f"Undo {'import' if aimed.added else 'change'} {aimed.number}"
                st.button(label, type="primary", on_click=_run, args=(partial(undo_import, workspace, aimed.number),))
                st.button("Cancel", on_click=_aim, args=(None,))
    return entries[number]


def _aim(number: int | None) -> None:
    st.session_state[_AIMED] = number


def _run(action: Callable[[], Changed]) -> None:
    _aim(None)
    st.session_state.pop("import-result", None)  # it may name what is about to change
    try:
        st.session_state[_OUTCOME] = action()
    except CutlineError as error:
        st.session_state[_OUTCOME] = str(error)
