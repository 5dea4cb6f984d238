"""Charts of a rule's traffic over time."""

import math
from collections.abc import Sequence
from typing import Any

from cutline.figures.theme import BAD, NEUTRAL, new_figure
from cutline.rules.metrics import LIMITED
from cutline.rules.saved.timeline import TAILS
from cutline.schema.results import Rate
from cutline.studies.monitoring.periods import RuleHistory

_GUIDE = {"color": NEUTRAL, "dash": "dot", "width": 1.5}


def _over_time(y_title: str, **options: Any) -> Any:
    return new_figure("", y_title, height=230, **options).update_xaxes(type="category", nticks=5)


def _starts(history: RuleHistory) -> list[str]:
    return [period.start for period in history.periods]


def _rates(figure: Any, history: RuleHistory, rates: Sequence[Rate], colour: str) -> Any:
    above = [(rate.high or 0) - (rate.value or 0) for rate in rates]
    below = [(rate.value or 0) - (rate.low or 0) for rate in rates]
    errors = {"array": above, "arrayminus": below, "thickness": 1, "width": 3}
    y = [rate.value for rate in rates]
    figure.add_scatter(x=_starts(history), y=y, error_y=errors, mode="lines+markers", line={"color": colour}, name="")
    return figure.update_yaxes(rangemode="tozero")


def share_figure(history: RuleHistory, colour: str) -> Any:
    figure = _over_time(f"Share {history.acted}", y_percent=True, legend=False)
    if history.expected.value is not None:
        figure.add_hline(history.expected.value, line=_GUIDE, annotation_text="expected")
    return _rates(figure, history, [period.flag_rate for period in history.periods], colour)


def volume_figure(history: RuleHistory, colour: str) -> Any:
    figure = _over_time("Requests", legend=True)
    figure.add_bar(x=_starts(history), y=[period.n for period in history.periods], name="scored", marker_color=colour)
    failed = [period.unscored for period in history.periods]
    figure.add_bar(x=_starts(history), y=failed, name="failed", marker={"color": BAD, "pattern": {"shape": "/"}})
    return figure.update_layout(barmode="stack")


def scores_figure(history: RuleHistory, colour: str) -> Any:
    """The tail that the rule acts on. Where positives are rare, the bulk of the scores is one flat line far from it."""
    figure, usual = _over_time(history.signal.capitalize(), legend=True), history.expected.value or 0.05
    nearest = sorted(sorted(TAILS, key=lambda tail: abs(math.log(tail / usual)))[:3])
    for tail, dash in zip(nearest, ("dot", "solid", "dash"), strict=True):
        y = [period.tail[TAILS.index(tail)] if period.tail else None for period in history.periods]
        line = {"color": colour, "dash": dash, "width": 2}
        figure.add_scatter(
            x=_starts(history), y=y, mode="lines+markers", line=line, marker={"size": 4}, name=f"top {100 * tail:g}%"
        )
    if history.threshold is not None:
        figure.add_hline(history.threshold, line=_GUIDE, annotation_text="threshold")
    return figure


def target_figure(history: RuleHistory, place: int, colour: str) -> Any:
    target = history.periods[0].targets[place]
    figure = _over_time(LIMITED[target.target].label, y_percent=True, legend=False)
    figure.add_hline(target.value, line=_GUIDE, annotation_text="target")
    return _rates(figure, history, [period.targets[place].observed for period in history.periods], colour)
