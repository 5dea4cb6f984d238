"""Mounts the live board and keeps the browser and the session agreed on where its sliders stand."""

import hashlib
import json
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from importlib.resources import files
from typing import Any

import streamlit as st
from streamlit.components.v1 import declare_component

from cutline.ui.slider.payload import Json, board_payload, standing
from cutline.ui.slider.positions import dragged, widget_key, write_url
from cutline.ui.slider.spec import Chart, Slider, Total

#: Joined into one module, in this order.
_SCRIPTS = ("format.js", "dom.js", "table.js", "rail.js", "panel.js", "chart.js", "board.js")


@dataclass
class _Link:
    """What one board's browser side is known to hold."""

    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    #: The number of each slider's latest commit.
    commits: dict[str, int] = field(default_factory=dict)
    values: dict[str, float | None] = field(default_factory=dict)
    #: Whether the browser waits for figures that its table lacks.
    waiting: bool = False
    sent: Json = field(default_factory=lambda: {"revision": 0, "digest": None, "sliders": {}})


def live_board(
    key: str,
    sliders: Sequence[Slider],
    charts: Sequence[Chart] = (),
    *,
    joint: bool = False,
    one_rail: bool = False,
    totals: Sequence[Total] = (),
    active: str | None = None,
) -> tuple[str, str] | None:
    """Show sliders whose figures and chart markers move during the drag. A release reruns the page.

    `key` is the one given to `position`. By default the sliders stand side by side, each above its own headline and
    readouts. With `joint`, they drive one shared panel: compute each slider's table with the others at their committed
    values, under the same column names. With `one_rail` too, two sliders with the same stops are handles on one rail.
    With `totals`, the sliders are the rows of a table, under figures that add them up.

    The charts' captions start with those of the slider `active`. When a chart's title is pressed, this gives its name
    and the id of the slider that was last moved; for a slider's own link, no name and its id.
    """
    link: _Link = st.session_state.setdefault("_slider_links", {}).setdefault(key, _Link())
    board = board_payload(sliders, charts, joint=joint, totals=totals)
    data = {
        **board,
        "key": key,
        "oneRail": one_rail,
        "active": active,
        "link": link.id,
        "plotly": _serve_plotly() if charts else None,
        "standing": _standing(link, sliders, board),
    }
    write_url(key, {slider.id: slider.value for slider in sliders})
    # Registered on every run, because the registry belongs to the running server and not to this module.
    mount = st.components.v2.component("cutline_live_board", js=_source(*_SCRIPTS), css=_css(), isolate_styles=False)
    receive = partial(_receive, key, link)
    opened = mount(key=widget_key(key), data=data, on_commits_change=receive, on_opened_change=receive).get("opened")
    return (opened["chart"], opened["slider"]) if opened else None


def _receive(key: str, link: _Link) -> None:
    """The browser sends every slider's latest commit, so none is lost when reruns are merged."""
    commits: dict[str, Any] = st.session_state[widget_key(key)].get("commits") or {}
    for id, commit in commits.items():
        if commit["number"] > link.commits.get(id, 0):
            dragged(key, id, commit["value"])
            link.commits[id], link.values[id] = commit["number"], commit["value"]
            link.waiting |= commit["waiting"]


def _standing(link: _Link, sliders: Sequence[Slider], board: Json) -> Json:
    """A new revision only if the browser has something to learn: Streamlit does not send an unchanged message twice."""
    digest = hashlib.sha256(json.dumps(board, allow_nan=False).encode()).hexdigest()
    now = {slider.id: {**standing(slider), "commit": link.commits.get(slider.id, 0)} for slider in sliders}
    values = {id: slider["value"] for id, slider in now.items()}
    # Joint tables hold for the values they were sent with, and `value_certified` for its own value only.
    tied = board["joint"] or any(slider.value_certified is not None for slider in sliders)
    if link.waiting or digest != link.sent["digest"] or values != link.values or (tied and now != link.sent["sliders"]):
        link.sent = {"revision": link.sent["revision"] + 1, "digest": digest, "sliders": now}
        link.values, link.waiting = values, False
    return link.sent


def _serve_plotly() -> str:
    """Serve the copy of Plotly.js that the Python package ships, and give its path on the server."""
    component = declare_component("plotly", path=str(files("plotly") / "package_data"))
    base = st.get_option("server.baseUrlPath").strip("/")
    return f"{'/' if base else ''}{base}/component/{component.name}/plotly.min.js"


def _css() -> str:
    return _source("board.css")


@cache
def _source(*names: str) -> str:
    folder = files("cutline.ui.slider") / "frontend"
    return "\n".join((folder / name).read_text(encoding="utf-8") for name in names)
