"""Why an agent's steps are held, what runs, and what its picks are worth."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cutline.figures.theme import BAD, GUIDE, NEGATIVE, NEUTRAL, UNIT, escape, faded, new_figure
from cutline.rules.steps.evidence import ActionFigures, HoldReason
from cutline.rules.steps.figures import StepCurve
from cutline.store.steps import Picks

#: The most bars, and the most picks, that a chart draws.
MOST_BARS = 12
MOST_DOTS = 2000
_DASHES = {"tool": "solid", "argument": "dash", "stop": "dot", "risk": "longdashdot"}


def gate_paths(curves: Mapping[str, StepCurve], colour: str, *, budget: float | None = None) -> Any:
    """Where each slider can take the gate while the other three stay."""
    figure = new_figure("Automatic steps", "Error among them", x_percent=True, y_percent=True, legend=True)
    for name, curve in curves.items():
        line = {"color": colour, "dash": _DASHES[name], "width": 1.6}
        figure.add_scatter(x=curve.automatic.value, y=curve.error.value, mode="lines", line=line, name=name)
    if budget is not None:
        figure.add_hline(budget, line={"dash": "dot", "width": 1}, annotation_text="budget")
    return figure.update_yaxes(rangemode="tozero")


def held_bars(reasons: Sequence[HoldReason]) -> Any:
    return _right_and_wrong("Held steps", [(reason.reason, reason.steps, reason.wrong) for reason in reasons])


def automatic_bars(actions: Sequence[ActionFigures]) -> Any:
    rows = [(action.action, action.automatic, action.error_rate.count) for action in actions if action.automatic]
    return _right_and_wrong("Automatic steps", rows)


def vendor_scatter(picks: Picks) -> Any:
    """Each pick's probability against the vendor's field; an even sample where there are many."""
    figure = new_figure("Top probability (p)", "Vendor's confidence", x_range=UNIT, legend=True)
    figure.add_scatter(x=[0, 1], y=[0, 1], mode="lines", line=GUIDE, name="same scale", hoverinfo="skip")
    rows = np.flatnonzero(~np.isnan(picks.vendor) & ~np.isnan(picks.p))
    rows = rows[:: max(1, -(-len(rows) // MOST_DOTS))]
    kinds = (
        ("right", picks.judged & picks.correct, NEGATIVE, "circle"),
        ("wrong", picks.judged & ~picks.correct, BAD, "x"),
        ("not labelled", ~picks.judged, NEUTRAL, "circle-open"),
    )
    for name, chosen, colour, symbol in kinds:
        if len(own := rows[chosen[rows]]):
            marker = {"color": faded(colour, 0.7), "symbol": symbol, "size": 6}
            figure.add_scatter(x=picks.p[own], y=picks.vendor[own], mode="markers", marker=marker, name=name)
    return figure


def _right_and_wrong(title: str, rows: Sequence[tuple[str, int, int]]) -> Any:
    shown = rows[:MOST_BARS]
    figure, places = new_figure(title, legend=True, height=110 + 24 * len(shown)), list(range(len(shown)))
    for name, colour, counts in (
        ("proposal right", NEGATIVE, [total - wrong for _, total, wrong in shown]),
        ("proposal wrong", BAD, [wrong for _, _, wrong in shown]),
    ):
        figure.add_bar(x=counts, y=places, orientation="h", name=name, marker_color=colour, hovertemplate="%{x:,}")
    labels = [escape(name if len(name) <= 40 else f"{name[:39]}…") for name, _, _ in shown]
    figure.update_yaxes(tickvals=places, ticktext=labels, autorange="reversed", showgrid=False, zeroline=False)
    return figure.update_layout(barmode="stack", legend_traceorder="normal")
