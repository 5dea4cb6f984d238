"""A survey's estimates on a slider."""

from cutline.figures.labelling import estimate_figure
from cutline.figures.theme import PALETTE
from cutline.labelling.queue import Queue
from cutline.labelling.survey import Estimates
from cutline.rules.metrics import ERROR_RATE, OF_CONFIDENCE, OF_SCORE, PRECISION, RECALL
from cutline.ui import page
from cutline.ui.slider import Chart, Line, Readout, Slider, live_board, position


def survey_board(queue: Queue, found: Estimates) -> None:
    key, model = f"survey|{queue.number}|{queue.plan.started}", queue.plan.models[0]
    colour = page.colours(queue.workspace).get(model, PALETTE[0])
    metrics = [metric for metric in (*OF_SCORE, *OF_CONFIDENCE) if metric.key in found.rates]
    # Only its stops have estimates, so a typed value moves to the nearest.
    wanted = position(key, model, 0.5) or 0.0
    slider = Slider(
        id=model,
        label=model,
        colour=colour,
        thresholds=found.thresholds,
        sign=queue.plan.sign,
        value=float(found.thresholds[abs(found.thresholds - wanted).argmin()]),
        columns=found.rates,
        readouts=[
            Readout(metric.label, metric.key, help=metric.meaning, undefined=metric.undefined) for metric in metrics
        ],
    )
    charts = [
        Chart(
            estimate_figure(found.thresholds, found.rates[metric.key], metric.label, colour),
            metric.label,
            markers=[Line()],
        )
        for metric in metrics
        if metric in (PRECISION, RECALL, ERROR_RATE)
    ]
    live_board(key, [slider], charts)
