"""Figures of review, skip gates and cascades."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cutline.figures.theme import BAD, GOOD, NEUTRAL, escape, faded, new_figure
from cutline.rules.presets.cascade_results import Alone
from cutline.rules.presets.gate import MIXES
from cutline.rules.presets.review_results import ReviewerAlone
from cutline.rules.presets.table_rule import Curve
from cutline.schema.arrays import Floats
from cutline.stats.frontier import frontier
from cutline.stats.no_miss import NoMissTrials

_DASHED = {"color": NEUTRAL, "dash": "dash", "width": 1.5}


def _line(figure: Any, x: Any, y: Any, name: str, **line: Any) -> None:
    figure.add_scatter(x=x, y=y, name=escape(name), mode="lines", line=line)


def _level(figure: Any, y: float | None, name: str) -> None:
    if y is not None:
        _line(figure, [0, 1], [y, y], name, **_DASHED)


def review_saving(curve: Curve, colour: str) -> Any:
    figure = new_figure("Sent to review", "Saving", x_percent=True, y_percent=True)
    _line(figure, curve.review_rate.value, curve.saving, "true", color=colour)
    _line(figure, curve.review_rate.value, curve.saving_ignoring_screen, "ignoring the screen's cost", **_DASHED)
    return figure.update_yaxes(zeroline=True)


def review_misses(curve: Curve, alone: ReviewerAlone, colour: str) -> Any:
    figure = new_figure("Sent to review", "Miss rate", x_percent=True, y_percent=True, legend=True)
    _line(figure, curve.review_rate.value, curve.miss_rate.value, "whole system", color=colour)
    _level(figure, alone.miss_rate.value, "reviewer alone")
    return figure.update_yaxes(rangemode="tozero")


def latency(share: Floats, title: str, curve: Curve, colour: str) -> Any:
    unit, size = ("Seconds", 1000) if curve.p95_ms.max() >= 2000 else ("Milliseconds", 1)
    figure = new_figure(title, unit, x_percent=True)
    for name, values, dash in (
        ("mean", curve.mean_ms, "solid"),
        ("p50", curve.p50_ms, "dot"),
        ("p95", curve.p95_ms, "dash"),
    ):
        _line(figure, share, values / size, name, color=colour, dash=dash, width=2 if dash == "solid" else 1.5)
    return figure.update_yaxes(rangemode="tozero")


def extra_misses(trials: NoMissTrials) -> Any:
    figure = new_figure("Misses added on the unseen half", "Share of splits", y_percent=True, height=220)
    misses, splits = np.unique(trials.extra_misses, return_counts=True)
    colours = np.where(misses > 0, BAD, GOOD)
    figure.add_bar(x=misses, y=splits / trials.splits, marker_color=colours, hovertemplate="%{x}: %{y}<extra></extra>")
    return figure.update_xaxes(dtick=1 if misses.max() <= 20 else None, showgrid=False)


def gate_saving(curve: Curve, ceiling: float | None, colour: str, *, priced: bool) -> Any:
    """Without prices, the share of requests not paid for stands in for the saving."""
    figure = new_figure(
        "Miss rate", "Net saving" if priced else "Requests not paid for", x_percent=True, y_percent=True
    )
    _line(
        figure, curve.miss_rate.value, curve.saving if priced else 1 - curve.paid_rate.value, "this gate", color=colour
    )
    _level(figure, ceiling, "a perfect, free gate")
    return figure.update_yaxes(zeroline=True)


def gate_mixes(ceilings: Sequence[float | None], savings: Floats, prevalence: float, *, priced: bool) -> Any:
    """The frame for the live dots, one for each mix; `savings` holds every value that they can take."""
    low = max(min(0.0, float(np.nanmin(savings))), -1.0)
    title = "Net saving" if priced else "Requests not paid for"
    figure = new_figure(
        "Share of positives in traffic",
        title,
        x_percent=True,
        y_percent=True,
        x_range=(-0.03, 1.03),
        y_range=(low - 0.05, 1.05),
        legend=True,
    )
    _line(figure, MIXES, ceilings, "a perfect, free gate", **_DASHED)
    _line(figure, [prevalence] * 2, [low, 1], "your mix", color=NEUTRAL, dash="dot", width=1)
    return figure.update_yaxes(zeroline=True)


def cascade_frontier(curve: Curve, alone: Sequence[Alone], colours: Mapping[str, str], *, priced: bool) -> Any:
    """Accuracy against cost; without prices, against the share of cases escalated."""
    figure = new_figure(
        "Cost per million requests" if priced else "Escalated", "Accuracy", x_percent=not priced, y_percent=True
    )
    x = curve.cost_per_million if priced else 1 - curve.local_share.value
    accuracy = curve.accuracy.value
    colour = colours[alone[0].model]
    shown = alone if priced else (alone[0], alone[-1])
    places = [system.cost_per_million for system in shown] if priced else [0, 1]
    figure.add_scatter(x=x, y=accuracy, mode="lines", line_color=faded(colour, 0.35), name="cascade", showlegend=False)
    best = frontier(x, accuracy)
    _line(figure, x[best], accuracy[best], "frontier", color=colour, shape="vh")
    _line(
        figure,
        [places[0], places[-1]],
        [shown[0].accuracy.value, shown[-1].accuracy.value],
        "random routing",
        **_DASHED,
    )
    for place, baseline in zip(places, shown, strict=True):
        marker = {"color": colours[baseline.model], "size": 11, "symbol": "diamond"}
        figure.add_scatter(
            x=[place], y=[baseline.accuracy.value], mode="markers", marker=marker, name=escape(baseline.model)
        )
    return figure.update_xaxes(tickprefix="$") if priced else figure


def cascade_error(curve: Curve, budget: float, colour: str) -> Any:
    figure = new_figure("Kept local", "Error among them", x_percent=True, y_percent=True)
    _line(figure, curve.local_share.value, curve.local_error.value, "error", color=colour)
    _level(figure, budget, "budget")
    return figure.update_yaxes(rangemode="tozero")
