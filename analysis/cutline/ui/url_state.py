"""Widgets whose values follow the user from page to page and live in the URL, so that a link reproduces a view.

Each has a `name`, which is its URL parameter; widgets of one name on different pages share their value. A remembered
value that a page cannot offer gives way to the default there, and is still remembered for the other pages.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import streamlit as st

from cutline.ui.slider.positions import PARAMETER as SLIDERS
from cutline.ui.text import plain

#: Values that mean something on one track only, and so are forgotten when the track changes.
OF_THE_TRACK = (
    *("question", "labels", "positive", "where", "scale", "tune_on", "measure_on", "goal", "certify", "searched"),
    *("since", "until", "max_flagged_per_day", "queue", "threshold"),
    *("max_miss", "max_false_alarm", "max_error", "min_precision", "min_recall", "miss_cost", "false_alarm_cost"),
    *("max_dropped", "screen", "reviewer", "flagging", "judging", "verdict", "on_low"),
    *("detectors", "any_models", "banded", "at_least", "band_goal", "max_reviews_per_day", "on_average"),
    *("first", "middle", "last", "per_track", "abstain", "sure_by"),
)


def arrive(page: str) -> None:
    """Take in the URL when a page opens. After that the session leads and the URL follows."""
    if st.session_state.get("_page") == page:
        return
    st.session_state["_page"] = page
    given = {name: st.query_params.get_all(name) for name in st.query_params if name != SLIDERS}
    for name in sorted(given, key=lambda name: name != "track"):
        remember(name, given[name])


def remember(name: str, values: Sequence[str] | None) -> None:
    """Set a value, or forget it with None. Call it from a callback, or before the widget is drawn."""
    values_by_name = _remembered()
    if name == "track" and values_by_name.get(name) != list(values or ()):
        leave_track()
    if values is None:
        values_by_name.pop(name, None)
    else:
        values_by_name[name] = list(values)


def stay_on(tracks: Sequence[str]) -> None:
    """Call before following a link to the tracks in view, which may be only the default: their values then stay."""
    _remembered()["track"] = list(tracks)


def leave_track() -> None:
    for name in OF_THE_TRACK:
        _remembered().pop(name, None)


def get(name: str) -> list[str] | None:
    return _remembered().get(name)


def publish(name: str, values: Sequence[str]) -> None:
    """Show a value in the URL."""
    if st.query_params.get_all(name) == list(values):
        return
    if values:
        st.query_params[name] = list(values)
    else:
        del st.query_params[name]


def choice(
    label: str,
    options: Sequence[str] | Mapping[str, str],
    name: str,
    *,
    default: str | None = None,
    style: Literal["menu", "buttons"] = "menu",
    **widget: Any,
) -> str:
    """One of `options`; a mapping gives each value its plain-text caption."""
    captions = options if isinstance(options, Mapping) else {option: option for option in options}
    value = next(v for v in (*(get(name) or ()), default, *captions) if v is not None and v in captions)
    bound = _bind(name, value, [value], lambda picked: [picked])
    if style == "menu":
        st.selectbox(label, list(captions), format_func=captions.__getitem__, **bound, **widget)
    else:
        st.segmented_control(
            label, list(captions), format_func=lambda v: plain(captions[v]), required=True, **bound, **widget
        )
    return value


def choices(label: str, options: Sequence[str], name: str, *, default: Sequence[str] = (), **widget: Any) -> list[str]:
    """Any number of `options`. The default applies until the user chooses, and where none of the choice is offered.

    An empty parameter in the URL means that the user cleared a default.
    """
    remembered = get(name)
    values = [value for value in dict.fromkeys(remembered or ()) if value in options]
    if not values and remembered not in ([], [""]):
        values = list(default)
    st.multiselect(label, options, **_bind(name, values, values or [""] * bool(default), list), **widget)
    return values


def number(label: str, name: str, default: float, *, low: float, high: float, step: float, **widget: Any) -> float:
    try:
        value = float((get(name) or [str(default)])[0])
    except ValueError:
        value = default
    value = float(min(max(value, low), high) if math.isfinite(value) else default)
    bound = _bind(name, value, [repr(value).removesuffix(".0")], lambda typed: [repr(typed)])
    widget.setdefault("format", "%g")
    st.number_input(label, float(low), float(high), step=float(step), **bound, **widget)
    return value


def percentage(label: str, name: str, default: float, *, low: float = 0, high: float = 1, **widget: Any) -> float:
    """A share from 0 to 1, typed as a percentage. 2.9 gives exactly 0.029."""
    typed = number(f"{label} (%)", name, round(default * 100, 10), low=low * 100, high=high * 100, step=1, **widget)
    return round(typed / 100, 12)


def text(label: str, name: str, *, default: str = "", **widget: Any) -> str:
    value = (get(name) or [default])[0]
    st.text_input(
        label, **_bind(name, value, [value] * bool(value or default), lambda typed: [typed.strip()]), **widget
    )
    return value


def toggle(label: str, name: str, *, default: bool = False, **widget: Any) -> bool:
    value = default if get(name) is None else get(name) == ["1"]
    st.toggle(label, **_bind(name, value, [str(int(value))], lambda on: [str(int(on))]), **widget)
    return value


def _bind(name: str, value: object, texts: Sequence[str], encode: Callable[[Any], list[str]]) -> dict[str, Any]:
    key = f"view-{name}"
    st.session_state[key] = value
    publish(name, texts)
    return {"key": key, "on_change": lambda: remember(name, encode(st.session_state[key]))}


def _remembered() -> dict[str, list[str]]:
    values_by_name: dict[str, list[str]] = st.session_state.setdefault("_remembered", {})
    return values_by_name
