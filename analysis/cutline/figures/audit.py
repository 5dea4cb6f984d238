"""The figures of an audit: stability, slices and label sets."""

from collections.abc import Mapping
from typing import Any

from cutline.figures.dots import Dot, dot_plot, error_bars
from cutline.figures.theme import escape, new_figure
from cutline.schema.tables import BASE_VARIANT
from cutline.studies.audit.labels import LabelAgreement
from cutline.studies.audit.robustness import Robustness
from cutline.studies.audit.slices import FIGURES, Slice, Slices

#: How many of the weakest slices are drawn.
SLICES_DRAWN = 15


def flips_figure(result: Robustness, colours: Mapping[str, str]) -> Any:
    dots = [Dot.of(figures.variant, figures.model, figures.flip_rate) for figures in result.variants]
    return (
        dot_plot(dots, colours, "Answers that change").update_layout(showlegend=True).update_xaxes(rangemode="tozero")
    )


def variant_accuracy_figure(result: Robustness, colours: Mapping[str, str]) -> Any:
    """Variants that cover different cases each get the base's accuracy on their own cases."""
    uneven = len({(figures.model, figures.base_accuracy) for figures in result.variants}) > len(
        {figures.model for figures in result.variants}
    )
    dots = []
    for variant in result.variants:
        base = f"{BASE_VARIANT}, cases of {variant.variant}" if uneven else BASE_VARIANT
        dots += [
            Dot.of(base, variant.model, variant.base_accuracy),
            Dot.of(variant.variant, variant.model, variant.accuracy),
        ]
    dots = list(dict.fromkeys(dots))
    return dot_plot(dots, colours, "Accuracy").update_layout(showlegend=True)


def slices_figure(result: Slices, colours: Mapping[str, str]) -> Any:
    drawn = list(dict.fromkeys(figure.slice for figure in result.slices))[:SLICES_DRAWN]
    lopsided = {figure.slice for figure in result.slices if figure.one_class}
    dots = [
        Dot(
            figure.slice + " (one class)" * (figure.slice in lopsided),
            figure.model,
            figure.value,
            figure.low,
            figure.high,
            _hover(result, figure),
        )
        for figure in result.slices
        if figure.slice in drawn
    ]
    return dot_plot(dots, colours, FIGURES[result.figure].heading, percent=result.figure != "auroc").update_layout(
        showlegend=True
    )


def option_count_figure(result: Slices, colours: Mapping[str, str]) -> Any:
    figure = new_figure(
        "Number of options", FIGURES[result.figure].heading, x_log=True, y_percent=result.figure != "auroc", legend=True
    )
    counts = set()
    for model in (model for model in colours if result.curve(model)):
        curve = result.curve(model)
        counts |= {int(point.slice) for point in curve}
        values = [point.value for point in curve]
        figure.add_scatter(
            x=[int(point.slice) for point in curve],
            y=values,
            name=escape(model),
            mode="lines+markers",
            line={"color": colours[model]},
            error_y=error_bars(values, [point.low for point in curve], [point.high for point in curve]),
            hovertext=[f"{escape(model)}, {point.slice} options<br>{escape(_hover(result, point))}" for point in curve],
            hoverinfo="text",
        )
    return figure.update_xaxes(tickvals=sorted(counts)) if len(counts) <= 12 else figure


def label_sets_figure(result: LabelAgreement, colours: Mapping[str, str]) -> Any:
    dots = [Dot.of(accuracy.labels, accuracy.model, accuracy.accuracy) for accuracy in result.accuracies]
    return dot_plot(dots, colours, "Accuracy").update_layout(showlegend=True)


def _hover(result: Slices, figure: Slice) -> str:
    return f"{result.reading(figure)} on {figure.among:,} cases"
