"""One look for every figure: on the live board, on a page and in a report, on light and dark backgrounds.

Every colour has a contrast of at least 3:1 on both themes. Backgrounds are transparent, and text is `INK`, which the
dashboard swaps for its theme's text colour.
"""

import html
from collections.abc import Iterable
from itertools import cycle
from typing import Any

#: Models. Any two stay apart under simulated colour blindness of each kind, and the first four by a wide margin.
PALETTE = ("#2f7ed8", "#c77c00", "#a53c75", "#666723", "#6d9e8d", "#9b6c6c", "#446396", "#727fa5")

#: Classes and outcomes, never models. Positives are the cases to catch.
POSITIVE = "#e0443e"
NEGATIVE = "#71839b"
#: Baselines, diagonals and targets.
NEUTRAL = "#8a8a8a"
#: An axis from 0 to 1, with room for a line at either end.
UNIT = (-0.02, 1.02)
GUIDE = {"color": NEUTRAL, "dash": "dot", "width": 1}
#: Gains and losses. Red and green look alike to some readers: say it in words or by position as well.
GOOD = "#2e9e4f"
BAD = POSITIVE

#: Spelled as browsers spell it, and used for nothing else, so that a style sheet can pick out the text that has it.
INK = "rgb(27, 35, 49)"
GRID = "rgba(128,128,128,0.18)"
TRANSPARENT = "rgba(0,0,0,0)"
FONT = '"Source Sans", system-ui, sans-serif'

#: Plotly's `config`, wherever a figure is shown.
CONFIG = {"displayModeBar": False, "scrollZoom": False}

_AXIS = {
    "automargin": True,
    "gridcolor": GRID,
    "linecolor": GRID,
    "ticklabelstandoff": 4,
    "zeroline": False,
    "zerolinecolor": NEUTRAL,
    "title": {"standoff": 10, "font": {"size": 12}},
}
_TEMPLATE = {
    "layout": {
        "colorway": PALETTE,
        "xaxis": _AXIS,
        "yaxis": _AXIS,
        "hovermode": "closest",
        "hoverlabel": {"namelength": -1, "bgcolor": "#303947", "font": {"color": "#ffffff"}},
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom", "bgcolor": TRANSPARENT},
        "shapedefaults": {"line": {"color": NEUTRAL}},
        "annotationdefaults": {"arrowcolor": NEUTRAL},
    }
}


def model_colours(models: Iterable[str]) -> dict[str, str]:
    """Pass all the workspace's models, in its order, so that a model has one colour on every page."""
    return dict(zip(dict.fromkeys(models), cycle(PALETTE)))


def faded(colour: str, opacity: float = 0.2) -> str:
    """A "#rrggbb" colour made translucent, for bands and fills."""
    red, green, blue = bytes.fromhex(colour.removeprefix("#"))
    return f"rgba({red},{green},{blue},{opacity})"


def escape(text: object) -> str:
    """Users' text for a trace name, tick, title, annotation or hover template, where Plotly reads tags and `%{}`."""
    return html.escape(str(text), quote=False).replace("%{", "%&#123;")


def new_figure(
    x_title: str = "",
    y_title: str = "",
    *,
    x_percent: bool = False,
    y_percent: bool = False,
    x_log: bool = False,
    y_log: bool = False,
    x_range: tuple[float, float] | None = None,
    y_range: tuple[float, float] | None = None,
    height: int = 300,
    legend: bool | None = None,
) -> Any:
    """An empty, compact `go.Figure`. Titles are plain text; a percent axis takes shares from 0 to 1.

    Ranges are Plotly's: powers of ten on a log axis. By default the legend shows when there are several traces.
    """
    import plotly.graph_objects as go

    return go.Figure(
        layout={
            "template": _TEMPLATE,
            "height": height,
            "margin": {"l": 8, "r": 16, "t": 12, "b": 8},
            "paper_bgcolor": TRANSPARENT,
            "plot_bgcolor": TRANSPARENT,
            "font": {"family": FONT, "size": 12, "color": INK},
            "showlegend": legend,
            "xaxis": _axis(x_title, x_range, percent=x_percent, log=x_log),
            "yaxis": _axis(y_title, y_range, percent=y_percent, log=y_log),
        }
    )


def _axis(title: str, limits: tuple[float, float] | None, *, percent: bool, log: bool) -> dict[str, Any]:
    axis: dict[str, Any] = {"title": {"text": escape(title)}, "range": limits}
    if percent:
        axis |= {"tickformat": ".2~%", "hoverformat": ".1%", "autorangeoptions": {"clipmax": UNIT[1]}}
    if log:
        axis |= {"type": "log", "minorloglabels": "complete", "nticks": 4}
    return axis
