"""Where each slider stands: kept for the session and mirrored in the URL.

A position belongs to its board's `key`. Build the key from everything that gives a threshold its meaning (track,
question, positive class, signal, calibrator), in a form that is the same in every process. The URL carries a digest of
the key beside each value, so a link cannot move a threshold onto another scale.
"""

import hashlib
import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

import streamlit as st

PARAMETER = "at"
_NONE = "none"


@dataclass
class _Positions:
    #: By key digest and slider id.
    values: dict[tuple[str, str], float | None] = field(default_factory=dict)
    #: Sliders whose URL entry is spent. The browser's URL lags behind the session, so it is read only once.
    settled: set[tuple[str, str]] = field(default_factory=set)
    #: What each slider that follows others is a threshold on, and the last drag of that which it has taken up.
    subjects: dict[tuple[str, str], Hashable] = field(default_factory=dict)
    seen: dict[tuple[str, str], object] = field(default_factory=dict)
    #: By subject, the last drag and where it ended; the latest comes last.
    drags: dict[Hashable, tuple[object, float | None]] = field(default_factory=dict)


def position(key: str, id: str, default: float | None) -> float | None:
    """The committed threshold, or `default` until the slider is moved. None is the "flag nothing" stop."""
    return _positions().values.get((_digest(key), id), default)


def moved(key: str, id: str) -> bool:
    """Whether the user, a link or `move` has set this slider, so that it no longer follows its default."""
    return (_digest(key), id) in _positions().values


def move(key: str, id: str, value: float | None) -> None:
    """Set a slider, on this page or another. Call it from a widget's callback, or else before `position`."""
    if value is not None and math.isinf(value):
        raise ValueError('A threshold is a finite number, or None for "flag nothing".')
    positions, slider = _positions(), (_digest(key), id)
    positions.values[slider] = None if value is None or math.isnan(value) else float(value)
    positions.settled.add(slider)


def dragged(key: str, id: str, value: float | None) -> None:
    """`move`, by the user's own hand: sliders on the same subject follow."""
    move(key, id, value)
    positions, slider = _positions(), (_digest(key), id)
    if (subject := positions.subjects.get(slider)) is not None:
        positions.seen[slider] = drag = object()
        positions.drags.pop(subject, None)
        positions.drags[subject] = drag, value


def follow(key: str, id: str, subject: Hashable) -> None:
    """Take up the last drag of any slider, on any page, that has this `subject`. Call it before `position`."""
    positions, slider = _positions(), (_digest(key), id)
    positions.subjects[slider] = subject
    drag, value = positions.drags.get(subject, (None, None))
    if drag is not None and positions.seen.get(slider) is not drag:
        positions.seen[slider] = drag
        move(key, id, value)


def dragged_subjects() -> list[Hashable]:
    """The latest first."""
    return list(reversed(_positions().drags))


def forget(key: str, id: str) -> None:
    """Let a slider follow its default again."""
    positions, slider = _positions(), (_digest(key), id)
    positions.values.pop(slider, None)
    positions.settled.add(slider)


def forget_all() -> None:
    """Send every slider back to its default, which is the saved threshold where there is one."""
    _positions().values.clear()
    _positions().drags.clear()


def widget_key(key: str) -> str:
    return _widget_key(_digest(key))


def write_url(key: str, values: Mapping[str, float | None]) -> None:
    """Put this board's positions in the URL, and drop those of boards that are no longer on the page.

    Sliders at their default are written too: the default may be another by the time that the link is opened.
    """
    settled, board = _positions().settled, _digest(key)
    before = st.query_params.get_all(PARAMETER)
    others = ((entry, entry.partition("_")[0]) for entry in before)
    entries = [entry for entry, other in others if other != board and _widget_key(other) in st.session_state]
    for id, value in values.items():
        settled.add((board, id))
        entries.append(f"{board}_{id}_{_NONE if value is None else repr(float(value))}")
    if sorted(entries) == sorted(before):
        return
    if entries:
        st.query_params[PARAMETER] = entries
    else:
        del st.query_params[PARAMETER]


def _positions() -> _Positions:
    positions: _Positions = st.session_state.setdefault("_slider_positions", _Positions())
    for entry in st.query_params.get_all(PARAMETER):
        board, _, rest = entry.partition("_")
        id, _, text = rest.rpartition("_")
        try:
            value = None if text == _NONE else float(text)
        except ValueError:
            continue
        if (board, id) not in positions.settled and (value is None or math.isfinite(value)):
            positions.values[board, id] = value
            positions.settled.add((board, id))
    return positions


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:10]


def _widget_key(digest: str) -> str:
    return f"board-{digest}"
