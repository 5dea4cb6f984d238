"""How a result shows itself at a prompt and in a notebook."""

import html
import re
import textwrap
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from functools import singledispatch
from typing import Any

from cutline.schema.errors import SelectionError
from cutline.schema.results import Notice, Rate, percent
from cutline.schema.wording import plural, share

_SUMMARY_WIDTH, _FIGURE_WIDTH, _MOST_ROWS = 400, 120, 40
#: The names of the figures that are shares of a whole, though they are not a `Rate`.
_SHARE = re.compile(
    r"(?!average_)(\w+_)?(rate|share|saving|prevalence|precision|recall|accuracy)(_\w+)?"
    r"|(miss|false_alarm|flag|error|automatic)_(median|p05|p95)"
    r"|extra_traffic|traffic_saved|worst_pooled|worst_sliced|reviewer_false_alarms"
)


def figure_text(name: str, value: float) -> str:
    """A threshold in full, a share as a percentage, and any other figure to four digits. `name` may be a path."""
    if "threshold" in name or name.endswith(("allow_below", "block_from")):
        return repr(float(value))
    if _SHARE.fullmatch(own := name.rpartition(".")[2]):
        return share(value) if own.startswith("min_") else percent(value)
    return f"{value:,.0f}" if abs(value) >= 1e4 else f"{value:.4g}"


class Shown:
    """For a dataclass with a `summary`: a `repr` that is that sentence, and an HTML view of its main figures.

    The `repr` leaves most fields out, so it must never key a cache.
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.__repr__ = Shown.__repr__  # type: ignore[method-assign]  # or `dataclass` would write its own

    def __repr__(self) -> str:
        count = len(_warnings(self))
        warned = f" ({plural(count, 'warning')})" if count else ""
        return f"<{type(self).__name__}: {textwrap.shorten(_summary(self), _SUMMARY_WIDTH)}{warned}>"

    def _repr_html_(self) -> str:
        rows = "".join(
            f'<tr><th style="text-align:left">{html.escape(name)}</th>'
            f'<td style="text-align:left">{html.escape(text)}</td></tr>'
            for name, text in list(_figures(self))[:_MOST_ROWS]
        )
        warnings = "".join(f"<li>{html.escape(notice.message)}</li>" for notice in _warnings(self))
        summary = f"<p><b>{html.escape(_summary(self))}</b></p>"
        # The classes stop MathJax from reading two dollar signs as a formula.
        body = summary + (warnings and f"<ul>{warnings}</ul>") + (rows and f"<table>{rows}</table>")
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


class Plotted(Shown):
    def plot(self) -> Any:
        """The result's main chart, as a Plotly figure."""
        return figure_of(self)


@singledispatch
def figure_of(result: object) -> Any:
    """`cutline.figures.results` registers the chart of each type of result."""
    raise SelectionError(f"No chart is known for {type(result).__name__}.", remedy="Import `cutline.figures.results`.")


def _summary(result: object) -> str:
    return str(getattr(result, "summary", "")) or ", ".join(f"{name} {text}" for name, text in _figures(result))


def _warnings(result: object) -> tuple[Notice, ...]:
    return tuple(getattr(result, "warnings", ()))


def _figures(result: Any) -> Iterator[tuple[str, str]]:
    """The fields that fit on a line, with those of `in_sample`; for a list of records, how many there are."""
    for field in fields(result):
        value = getattr(result, field.name)
        if field.metadata.get("detail") or field.name in ("summary", "warnings") or value is None:
            continue
        if field.name == "in_sample" and is_dataclass(value):
            yield from ((name, text) for name, text in _figures(value) if not hasattr(result, name))
        elif field.name == "certificate" and hasattr(value, "covers"):
            yield field.name, value.covers
        elif isinstance(value, float):
            yield field.name, figure_text(field.name, value)
        elif isinstance(value, Rate | str | int):
            yield field.name, textwrap.shorten(str(value), _FIGURE_WIDTH)
        elif isinstance(value, tuple | dict) and value:
            flat = isinstance(value, dict) or not is_dataclass(value[0])
            yield field.name, str(value) if flat and len(str(value)) <= _FIGURE_WIDTH else f"{len(value):,} of them"
