"""Charts of one track's thresholds. Mappings are by model, and so are `colours`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cutline.figures.theme import BAD, GUIDE, NEGATIVE, NEUTRAL, POSITIVE, UNIT, escape, faded, new_figure
from cutline.rules.holdout import HELD_OUT, HalfSplits, HeldOutRanges
from cutline.rules.metrics import OF_CONFIDENCE, OF_SCORE
from cutline.rules.presets.table_rule import Curve
from cutline.schema.arrays import Floats, Ints
from cutline.schema.wording import share
from cutline.stats.floors import FloorValidation
from cutline.stats.wilson import ratio
from cutline.studies.histograms import Histogram

_TITLES = {metric.key: metric.label for metric in (*OF_SCORE, *OF_CONFIDENCE)}


def score_histogram(counts: Histogram, signal: str, *, accept: bool) -> Any:
    """Each class as shares of itself, so that a rare class stays visible."""
    figure = new_figure(
        signal[0].upper() + signal[1:], "Share of the class", y_percent=True, x_range=_span(counts.edges)
    )
    usual, event = ("Negatives", counts.negatives), ("Positives", counts.positives)
    if accept:
        usual, event = ("Right", counts.positives), ("Wrong", counts.negatives)
    for (name, values), colour in ((usual, NEGATIVE), (event, POSITIVE)):
        figure.add_bar(
            x=((counts.edges[:-1] + counts.edges[1:]) / 2).tolist(),
            y=np.nan_to_num(ratio(values, values.sum())).tolist(),
            customdata=values.tolist(),
            name=f"{name} ({values.sum():,})",
            marker_color=colour,
            hovertemplate="%{customdata:,} cases",
        )
    return figure.update_layout(barmode="group", bargap=0.12)


def _span(edges: Floats) -> tuple[float, float]:
    """From the first edge to the last, which is the way that the slider runs, with a small margin."""
    margin = (edges[-1] - edges[0]) / 50
    return float(edges[0] - margin), float(edges[-1] + margin)


def traffic_figure(edges: Floats, counts: Ints, signal: str, colour: str) -> Any:
    """On a log scale, since the few high scores are the ones that matter."""
    figure = new_figure(signal[0].upper() + signal[1:], "Cases", x_range=_span(edges), y_log=True, legend=False)
    figure.add_bar(
        x=((edges[:-1] + edges[1:]) / 2).tolist(),
        y=counts.tolist(),
        marker_color=colour,
        hovertemplate="%{y:,} cases<extra></extra>",
    )
    return figure.update_layout(bargap=0.12)


def trade_off(tables: Mapping[str, Curve], colours: Mapping[str, str], x: str, y: str) -> Any:
    """One rate against another, over all thresholds."""
    y_range = None if y == "error_rate" else UNIT
    figure = new_figure(_TITLES[x], _TITLES[y], x_percent=True, y_percent=True, x_range=UNIT, y_range=y_range)
    if (x, y) == ("false_alarm_rate", "recall"):
        figure.add_scatter(x=[0, 1], y=[0, 1], mode="lines", line=GUIDE, showlegend=False, hoverinfo="skip")
    for model, table in tables.items():
        figure.add_scatter(
            x=getattr(table, x).value.astype(np.float32),
            y=getattr(table, y).value.astype(np.float32),
            mode="lines" if len(table.thresholds) > 12 else "lines+markers",
            name=escape(model),
            line={"color": colours[model], "width": 2},
        )
    return figure.update_yaxes(rangemode="tozero")


def spread_low(shares: Floats) -> Floats:
    """Where a share lies on an axis that has room for the low ones, and still ends at 100%."""
    return np.sqrt(shares)


def held_out_band(bands: Mapping[str, HeldOutRanges], colours: Mapping[str, str], rate: str) -> Any:
    """Both axes are `spread_low`."""
    figure = new_figure(f"{rate.capitalize()} budget", "Other half", x_range=UNIT, y_range=UNIT)
    figure.add_scatter(x=[0, 1], y=[0, 1], mode="lines", line=GUIDE, showlegend=False)
    for model, band in bands.items():
        known = ~np.isnan(band.median)
        budgets, low, median, high = (
            spread_low(own[known]) for own in (band.budgets, band.low, band.median, band.high)
        )
        figure.add_scatter(
            x=np.concatenate((budgets, budgets[::-1])),
            y=np.concatenate((low, high[::-1])),
            mode="none",
            fill="toself",
            fillcolor=faded(colours[model], 0.16),
            showlegend=False,
        )
        line = {"color": colours[model], "width": 1.5}
        figure.add_scatter(x=budgets, y=median, mode="lines", name=escape(model), line=line)
    ticks = np.array([0, 0.05, 0.3, 1])
    axis = {"tickvals": spread_low(ticks), "ticktext": list(map(share, ticks.tolist()))}
    return figure.update_layout(xaxis=axis, yaxis=axis, hovermode=False)


def split_distribution(result: HalfSplits, colour: str) -> Any:
    """How the held-out rate falls over the splits. The target is a bin's edge, so no bar lies on both sides of it."""
    figure = new_figure(
        f"Held-out {HELD_OUT[result.rate].quantity.removeprefix('the ')}",
        "Splits",
        x_percent=True,
        height=230,
        legend=False,
    )
    values, target = result.values, result.target
    anchor = float(values.min()) if target is None else target
    width = max(np.ptp(np.append(values, anchor)) / 24, 1e-4)
    floor = result.rate == "precision"
    bins, counts = np.unique(
        np.floor((values - anchor) / width) if floor else np.ceil((values - anchor) / width) - 1, return_counts=True
    )
    broken = (bins < 0 if floor else bins >= 0) & (target is not None)
    figure.add_bar(
        x=anchor + (bins + 0.5) * width,
        y=counts,
        width=width * 0.92,
        marker={
            "color": np.where(broken, BAD, colour).tolist(),
            "pattern": {"shape": np.where(broken, "/", "").tolist()},
        },
        hovertemplate="%{y} splits near %{x}<extra></extra>",
    )
    if target is not None:
        figure.add_vline(target, line={"color": NEUTRAL, "dash": "dash"}, annotation_text=f"target {share(target)}")
    return figure


def fold_scatter(result: FloorValidation, colour: str, min_precision: float | None, min_recall: float | None) -> Any:
    figure = new_figure("Held-out recall", "Held-out precision", x_percent=True, y_percent=True, height=250)
    for name, rows, style in (
        ("tuned within the floors", ~result.fell_back, {"color": faded(colour, 0.5)}),
        ("fell back to plain F1", result.fell_back, {"color": faded(BAD, 0.6), "symbol": "x"}),
    ):
        if rows.any():
            figure.add_scatter(
                x=result.recalls[rows], y=result.precisions[rows], mode="markers", name=name, marker=style
            )
    if min_recall:
        figure.add_vline(min_recall, line=GUIDE)
    if min_precision:
        figure.add_hline(min_precision, line=GUIDE)
    return figure.update_layout(showlegend=bool(result.fallbacks))
