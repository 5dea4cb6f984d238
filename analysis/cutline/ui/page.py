"""What every page has: its workspace, its title, plain errors, and an eye on new data."""

import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import streamlit as st

from cutline.figures.theme import model_colours
from cutline.policy import PolicyError
from cutline.schema.errors import CutlineError, DamagedError, SelectionError, WorkspaceError
from cutline.schema.options import Action
from cutline.store.demo import demo_workspace
from cutline.store.recovery import recover
from cutline.store.workspace import Workspace
from cutline.ui import access, url_state
from cutline.ui.text import advice_links, notices, plain

#: How often an open page looks for changes made by another process.
WATCH_SECONDS = 2
#: Before redrawing for new data a page rests this many times its last run, so that a busy job cannot swamp the server.
REST, LONGEST_REST_SECONDS = 8, 20

_COMPACT = """<style>
[data-testid="stMainBlockContainer"] {padding: 1.1rem 1.8rem 4rem}
[data-testid="stHeader"] {background: none; pointer-events: none}
[data-testid="stHeader"] button {pointer-events: auto}
[data-testid="stMainBlockContainer"] h1 {padding: 0}
[data-testid="stSidebarHeader"] {height: 2rem; margin-bottom: 0}
[data-testid="stAlertContainer"] {padding: 0.5rem 0.8rem}
[data-testid="stCaptionContainer"] {opacity: 0.78}
[data-testid="stSidebarHeader"]::before {content: "Cutline"; font-size: 1.3rem; font-weight: 700; padding-top: 0.9rem}
[data-testid="stLayoutWrapper"]:has(> .st-key-history) {display: none}
</style>"""

# Streamlit adds to the browser's history for every change of a URL parameter, which would make Back useless.
_ONE_HISTORY_ENTRY = """<script>
if (history.pushState === History.prototype.pushState) history.pushState = function (state, title, url) {
  const samePage = new URL(url, location.href).pathname === location.pathname;
  History.prototype[samePage ? "replaceState" : "pushState"].call(this, state, title, url);
};
</script>"""


@dataclass
class _Watch:
    seen: tuple[str, ...] = ()
    not_before: float = math.inf


def run(page: Any) -> None:
    """Run the page that the navigation picked."""
    fresh = "_watch" not in st.session_state and not page.url_path and not st.query_params
    if fresh and (track := os.environ.get("CUTLINE_TRACK")):
        st.switch_page("pages/thresholds.py", query_params={"track": track})
    url_state.arrive(page.url_path)
    st.html(_COMPACT)
    with st.container(key="history"):
        st.html(_ONE_HISTORY_ENTRY, unsafe_allow_javascript=True)
    # New data never restarts a run, which could lose the click that started it.
    started = time.monotonic()
    watch = st.session_state["_watch"] = _Watch()
    try:
        with explained(whole_page=True):
            watch.seen = _revisions()
            with st.sidebar:
                _demo_switch()
                _look_again()
            page.run()
    finally:
        now = time.monotonic()
        watch.not_before = now + min(REST * (now - started), LONGEST_REST_SECONDS)


def start(title: str, about: str, *, own: bool = False) -> Workspace:
    """Show the title with a line on what the page is for, and return the workspace.

    A page that brings data in asks for the user's `own`, never the demo. The others stop here if it is empty.
    """
    demo = showing_demo() and not own
    workspace = _open(str(own_workspace().root / "demo"), demo=True) if demo else own_workspace()
    with st.container(horizontal=True, vertical_alignment="center"):
        st.title(title, anchor=False, width="content")
        if demo:
            st.badge("Demo data", color="orange")
        st.caption(about)
    if not own and not workspace.catalog().tracks:
        notices(workspace.damage())
        st.info("This workspace is empty. Import saved outputs, or score some cases with a model.")
        st.page_link("pages/data.py", label="Import files", icon=":material/upload_file:")
        st.page_link("pages/score.py", label="Score cases", icon=":material/play_circle:")
        st.stop()
    return workspace


@contextmanager
def explained(*, whole_page: bool = False) -> Iterator[None]:
    """Show an error of the user's making as a sentence. Put it round a section to keep the rest of the page alive."""
    try:
        yield
    except SelectionError as error:
        st.info(plain(error), icon=":material/info:")
        advice_links(str(error))
        notices(own_workspace().damage())  # what seems to be missing may be in a damaged part
    except DamagedError as error:
        if not whole_page:
            raise
        st.error(plain(error), icon=":material/error:")
        if Action.RECOVER in error.options and st.button("Restore", type="primary"):
            try:
                recover(os.environ.get("CUTLINE_WORKSPACE"))
                st.rerun()
            except WorkspaceError as failure:
                st.error(plain(failure))
    except (CutlineError, PolicyError) as error:
        st.error(plain(error), icon=":material/error:")
        advice_links(str(error))


def colours(workspace: Workspace) -> dict[str, str]:
    return model_colours(workspace.catalog().models)


def on_loopback() -> bool:
    """Whether only this machine can connect. Otherwise pages offer no path or endpoint inputs."""
    return access.is_private(st.get_option) and access.is_direct(st.context.headers)


def own_workspace() -> Workspace:
    return _open(os.environ.get("CUTLINE_WORKSPACE"), demo=False)


def showing_demo() -> bool:
    wish = url_state.get("demo")
    return _own_is_empty() if wish is None else wish == ["1"]


def leave_demo() -> None:
    """Call once the user has brought in data, so that the other pages show it."""
    url_state.remember("demo", None)


def _own_is_empty() -> bool:
    return all(record.undone for record in own_workspace().imports())


@st.cache_resource(show_spinner=False)
def _open(root: str | None, *, demo: bool) -> Workspace:
    """One object for all sessions, so that they share what it has loaded."""
    return demo_workspace(str(root)) if demo else Workspace(root)


def _demo_switch() -> None:
    help = "Real outputs of open models, with example prices. The demo is kept apart from your own data."
    url_state.toggle("Show the demo", "demo", default=_own_is_empty(), help=help)


def _revisions() -> tuple[str, ...]:
    workspace = own_workspace()
    return workspace.revision, workspace.settings.revision


@st.fragment(run_every=WATCH_SECONDS)
def _look_again() -> None:
    with explained(whole_page=True):
        watch: _Watch = st.session_state["_watch"]
        if time.monotonic() >= watch.not_before and _revisions() != watch.seen:
            st.rerun()


@contextmanager
def folded(title: str, name: str, *, unfolded: bool = False) -> Iterator[bool]:
    """A section that is a click away, and whether it is open: fill it only then. `open=NAME` in a link unfolds it."""
    asked = unfolded or not {name, "all"}.isdisjoint(url_state.get("open") or ())
    with (section := st.expander(title, expanded=asked, key=f"folded-{name}", on_change="rerun")):
        yield bool(section.open)
