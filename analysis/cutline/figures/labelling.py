"""Charts of a labelling queue."""

from typing import Any

import numpy as np

from cutline.figures.theme import NEUTRAL, UNIT, faded, new_figure
from cutline.labelling.status import QueueStatus
from cutline.schema.arrays import Floats
from cutline.stats.wilson import Rates


def progress_figure(status: QueueStatus, verb: str, colour: str) -> Any:
    """The share of traffic certified against the labels given, and the most that further labels could reach."""
    figure = new_figure("Labels", f"Certified: share it {verb}", y_percent=True, height=260, legend=True)
    steps, now = status.passed_steps, (status.labels_used, status.share or 0)
    reached = [(0, 0.0), *((step.labels, step.share) for step in steps), now]
    ahead = [now, *((step.labels, step.share) for step in status.possible_steps)]
    for name, points, line in (
        ("so far", reached, {"color": colour, "width": 3}),
        ("next, if every answer is good", ahead, {"color": NEUTRAL, "dash": "dot"}),
    ):
        x, y = zip(*points, strict=True)
        figure.add_scatter(x=x, y=y, name=name, mode="lines", line=line | {"shape": "hv"})
    figure.add_scatter(x=now[:1], y=now[1:], mode="markers", marker={"color": colour, "size": 10}, showlegend=False)
    return figure.update_yaxes(rangemode="tozero")


def estimate_figure(thresholds: Floats, rates: Rates, label: str, colour: str) -> Any:
    """A rate at every threshold, inside its 95% interval."""
    figure = new_figure("Threshold", label, y_percent=True, y_range=UNIT, legend=False)
    known = ~np.isnan(rates.value)
    x, band = thresholds[known], np.concatenate((rates.low[known], rates.high[known][::-1]))
    figure.add_scatter(
        x=np.concatenate((x, x[::-1])), y=band, mode="none", fill="toself", fillcolor=faded(colour), hoverinfo="skip"
    )
    return figure.add_scatter(x=x, y=rates.value[known], mode="lines", line={"color": colour, "width": 2})
