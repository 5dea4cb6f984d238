"""Sentences and figures on a page. Streamlit reads most strings as Markdown; users' text must pass through `plain`."""

import math
import re
from collections.abc import Iterable
from html import escape

import streamlit as st

from cutline.schema.results import Notice, Rate, percent
from cutline.schema.wording import decimals_for
from cutline.ui.wording import pages_for, worded

__all__ = [
    "advice_links",
    "answer",
    "count",
    "ms",
    "notices",
    "number",
    "percent",
    "plain",
    "points",
    "rate",
    "threshold",
]

_SYNTAX = re.compile(r"[\\`*\[\]<>$~|#&{}]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|^[-+=]|(?<=\d)[.)](?= |$)")
# Emoji, icons, links and arrows are found after escapes are resolved, so these places are split by an empty element.
_SPLIT = re.compile(r"(?<=\\:)|(?<=www)(?=\.)|(?<=\S)(?=@)|(?<=-)(?=-|\\>)|(?<=\\[<>~])(?=[-=])", re.IGNORECASE)


def plain(text: object) -> str:
    """Markdown that shows `text` as it is, on one line: for labels, captions, alerts, help and radio options.

    Selectboxes, multiselects, dataframes, `st.text` and the live board show text literally and need no escaping.
    """
    return _SPLIT.sub(":gray[]", _SYNTAX.sub(r"\\\g<0>", " ".join(worded(str(text)).split())))


def answer(sentence: str) -> None:
    """The plain-text sentence that a page leads with."""
    style = "margin:0;font-size:1.15rem;font-weight:500;line-height:1.4;overflow-wrap:anywhere"
    st.html(f'<p data-testid="answer" style="{style}">{escape(worded(sentence))}</p>')
    advice_links(sentence)


def notices(warnings: Iterable[Notice]) -> None:
    """Each distinct warning of a result. Those about unscored cases share one box, since every model may have one."""
    messages = dict.fromkeys((notice.code == "unscored", notice.message) for notice in warnings)
    unscored = " ".join(message for shared, message in messages if shared)
    for message in dict.fromkeys(unscored if shared else message for shared, message in messages):
        st.warning(plain(message), icon=":material/warning:")
    advice_links(" ".join(message for _, message in messages))


def advice_links(message: str) -> None:
    """The way to each other page that a message's advice is about."""
    addresses = {title: title.lower().replace(" ", "-") for title in pages_for(message)}
    here = st.session_state.get("_page")
    if here is not None and (others := {title: address for title, address in addresses.items() if address != here}):
        with st.container(horizontal=True):
            for title, address in others.items():
                st.page_link(
                    f"pages/{address.replace('-', '_')}.py", label=f"Open {title}", icon=":material/arrow_forward:"
                )


# The formats below give plain text, and agree with those of the live board (slider/frontend/format.js).


def rate(value: Rate) -> str:
    """Such as "12.3% (10.1 to 14.9)"."""
    if value.value is None:
        return str(value)
    return f"{percent(value.value)} ({percent(value.low).removesuffix('%')} to {percent(value.high).removesuffix('%')})"


def count(value: float | None) -> str:
    return "undefined" if value is None or not math.isfinite(value) else f"{value:,.0f}"


def points(difference: float | None) -> str:
    """A difference of two shares, such as "+1.2 points"."""
    return "undefined" if difference is None or not math.isfinite(difference) else f"{difference * 100:+.1f} points"


def number(value: float | None) -> str:
    """Three significant digits, or all the digits before the point."""
    if value is None or not math.isfinite(value):
        return "undefined"
    return f"{value:,.{decimals_for(value)}f}"


def ms(milliseconds: float | None) -> str:
    """Such as "85.0 ms" or "1.20 s"."""
    if milliseconds is None or not math.isfinite(milliseconds):
        return "unknown"
    return f"{number(milliseconds / 1000)} s" if milliseconds >= 1000 else f"{number(milliseconds)} ms"


def threshold(value: float | None, *, none: str = "flag nothing") -> str:
    """Every digit, since a rounded threshold flags other cases. See `Preset.shortest_threshold`."""
    return none if value is None else repr(float(value)).removesuffix(".0")
