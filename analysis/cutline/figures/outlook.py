"""The small charts that stand side by side under the sliders. A model's colour is that of its slider."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cutline.figures.theme import GUIDE, escape, new_figure
from cutline.schema.arrays import Floats


def compact(figure: Any) -> Any:
    axis = {"nticks": 4, "title": {"standoff": 7, "font": {"size": 11}}, "tickfont": {"size": 10}, "tickangle": 0}
    return figure.update_layout(showlegend=False, margin={"l": 2, "r": 12, "t": 8, "b": 2}, xaxis=axis, yaxis=axis)


def lines(
    curves: Mapping[str, tuple[Floats, Floats]],
    colours: Mapping[str, str],
    titles: tuple[str, str],
    *,
    x_percent: bool = True,
    diagonal: bool = False,
) -> Any:
    """By model, x and a share."""
    figure = new_figure(*titles, x_percent=x_percent, y_percent=True)
    if not curves:
        figure.update_layout(xaxis_range=(0, 1), yaxis_range=(0, 1))
    if diagonal:
        figure.add_scatter(x=[0, 1], y=[0, 1], mode="lines", line=GUIDE, hoverinfo="skip")
    for model, (x, y) in curves.items():
        order = np.argsort(x)
        figure.add_scatter(
            x=x[order].astype(np.float32),
            y=y[order].astype(np.float32),
            mode="lines" if len(x) > 12 else "lines+markers",
            name=escape(model),
            line={"color": colours[model], "width": 2},
        )
    return compact(figure)
