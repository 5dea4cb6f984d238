"""Labelled positives against the traffic that a certified threshold would flag."""

from typing import Any

from cutline.figures.theme import NEUTRAL, PALETTE, faded, new_figure
from cutline.studies.plan import Plan


def plan_figure(plan: Plan, colour: str = PALETTE[0]) -> Any:
    unit = "Labelled groups with a positive" if plan.grouped else "Labelled positives"
    figure = new_figure(unit, "Cases flagged (estimate)", y_percent=True, legend=True)
    points, sizes = plan.points, [point.positives for point in plan.points]
    figure.add_scatter(
        x=sizes + sizes[::-1],
        y=[point.flag_rate_high for point in points] + [point.flag_rate_low for point in reversed(points)],
        name="8 in 10 samples",
        mode="none",
        fill="toself",
        fillcolor=faded(colour, 0.15),
        hoverinfo="skip",
    )
    figure.add_scatter(
        x=sizes,
        y=[point.flag_rate for point in points],
        customdata=[(point.more_positives, point.threshold) for point in points],
        name="Certified",
        mode="lines",
        line={"color": colour},
        hovertemplate="%{customdata[0]:,} more: threshold %{customdata[1]:.4g} flags %{y:.1%}<extra></extra>",
    )
    figure.add_scatter(
        x=[plan.positives, sizes[-1]],
        y=[plan.limit_flag_rate] * 2,
        name="Not certified",
        mode="lines",
        line={"color": NEUTRAL, "dash": "dash"},
    )
    marks = {"today": (plan.positives, plan.flag_rate)}
    if plan.suggested:
        marks[f"{plan.suggested.more_positives:,} more"] = (plan.suggested.positives, plan.suggested.flag_rate)
    for text, (x, y) in marks.items():
        figure.add_scatter(
            x=[x],
            y=[y],
            text=[text],
            mode="markers+text",
            textposition="top right",
            marker={"color": colour, "size": 9},
            cliponaxis=False,
            showlegend=False,
            hoverinfo="skip",
        )
    return figure
