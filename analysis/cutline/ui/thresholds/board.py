"""The live board of the Thresholds page."""

from functools import partial
from typing import Any

import numpy as np

from cutline.figures.thresholds import score_histogram, spread_low, trade_off, traffic_figure
from cutline.rules.cost import or_nan
from cutline.rules.goals import Goal
from cutline.rules.holdout import HeldOutRanges, held_out_ranges, is_drawn
from cutline.rules.metrics import RECALL
from cutline.rules.presets.single import SingleRule, heavy_ties
from cutline.rules.presets.table_rule import Curve
from cutline.rules.scale import Scored
from cutline.schema.results import Progress
from cutline.schema.selection import SINCE
from cutline.stats.splits import Splits
from cutline.studies.histograms import histogram, traffic_histogram
from cutline.ui.background import run_in_background
from cutline.ui.rule.panel import INTERVAL, curve_of, readout, rule_slider
from cutline.ui.slider import Chart, Confusion, Line, Note, Point, Readout, Slider
from cutline.ui.text import number
from cutline.ui.thresholds.panels import Outlook
from cutline.ui.thresholds.setup import ModelEditor, Setup


def bands(editors: list[ModelEditor], goal: Goal) -> dict[str, HeldOutRanges]:
    """Those that need real splits are missing until they have been computed."""
    found = {}
    for kind in (editor.kind for editor in editors if editor.kind.first.sweep.n):
        metric = kind.limited[0]
        key = ("band", kind.key, also := goal.rates.get(metric.limit))
        if is_drawn(kind.knob, metric):
            found[kind.model] = kind.cases.recent(key, partial(_band, kind, also, None))
        elif ready := run_in_background(kind.cases, key, f"Half-splits of {kind.model}", partial(_band, kind, also)):
            found[kind.model] = ready
    return found


def _band(kind: SingleRule, also: float | None, progress: Progress | None) -> HeldOutRanges:
    return held_out_ranges(kind.knob, kind.limited[0], Splits(progress=progress), also=also)


def slider(editor: ModelEditor, setup: Setup, held: HeldOutRanges | None, further: Outlook, colour: str) -> Slider:
    kind, name = editor.kind, editor.kind.main
    value, marked, chief = editor.value(name), editor.marked(name), kind.limited[0]
    sweep, curve = kind.first.sweep, curve_of(editor, name)
    thresholds, stops = curve.thresholds, sweep.stops(curve.thresholds)
    columns: dict[str, Any] = {**vars(kind.knob.counts(stops)), "tied": heavy_ties(sweep, stops)}
    readouts = [readout(chief), readout(kind.traffic)]
    if SINCE in kind.cases.filters and (traffic := kind.traffic_curve()).per_day is not None:
        columns["daily"] = kind.daily(thresholds)
        help = f"Out of about {traffic.per_day:,.0f} cases a day, labelled or not."
        readouts.append(Readout(f"{kind.acted.capitalize()} a day", "daily", "count", help=help))
    if held is not None:
        rows = held.rows(np.nan_to_num(getattr(curve, chief.key).value))
        if "tuned" in marked and (budget := setup.goal.rates.get(chief.limit)) is not None:
            rows[stops == sweep.stop(marked["tuned"])] = np.searchsorted(held.budgets, budget)
        shares = {"budget": held.budgets, "p05": held.low, "p50": held.median, "p95": held.high}
        columns |= {"budget": held.budgets[rows]} | {
            f"{name}_at": spread_low(own[rows]) for name, own in shares.items()
        }
        columns["range"] = np.array(list(map(_range, held.low, held.high)), dtype=object)[rows]
    exact: dict[str, Any] = {}
    if kind.unseen is not None:
        exact["known"] = None  # the measured cases would fall on both sides of a shorter one
        # A typed value flags the same tuning cases as the stop above it, but not the same measured ones.
        thresholds = np.where(stops == sweep.stop(value), or_nan(value), thresholds)
        measured = vars(kind.unseen.curve(name, thresholds))
        curve = Curve(**vars(curve) | {"thresholds": thresholds})
        for metric in (chief, kind.traffic):
            columns[column := f"measured_{metric.key}"] = measured[metric.key]
            help = "On the split that was not tuned on." + INTERVAL
            readouts.append(Readout(f"{metric.label} on {setup.measure_on}", column, help=help))
    readouts += [readout(metric) for metric in kind.limited[1:] if metric is not RECALL]
    if not sweep.n:
        readouts = [shown for shown in readouts if shown.column in (kind.traffic.key, "daily")]
    return rule_slider(
        editor,
        name,
        curve=curve,
        value_label="Threshold" if kind.sign > 0 else "Flag at or below",
        label=kind.model if kind.scale == setup.scale else f"{kind.model}: {kind.scale.name}",
        help=f"A case is {kind.acted} when its {kind.scale.name} is {kind.reaching} the threshold.",
        colour=colour,
        columns=lambda _: columns | further.columns,
        captions=further.captions,
        headline=_headline(kind.first),
        none_headline=None if kind.scale.on_score else "Accepts nothing.",
        readouts=readouts,
        confusion=None if not sweep.n else Confusion() if kind.scale.on_score else _ACCEPTED,
        notes=[
            Note("{tied:count} cases tie at this score; the next stop along drops them all.", when="tied", tone="warn")
        ],
        none_label=f"{name} nothing",
        ends=(f"{name} more", f"{name} less"),
        **exact,
    )


_ACCEPTED = Confusion(
    rows=("Right", "Wrong"), columns=("Accepted", "Held back"), names=("right", "errors", "needlessly", "rightly")
)


def _range(low: float, high: float) -> str | None:
    """Rounded outwards, to fit a narrow panel."""
    if np.isnan(low):
        return None
    unit = 10 if high < 0.1 else 1
    return f"{np.floor(round(low * 100 * unit, 6)) / unit:g}–{np.ceil(round(high * 100 * unit, 6)) / unit:g}%"


def _headline(scores: Scored) -> str:
    if not scores.scale.on_score and not scores.sweep.n:
        return "Accepts {coverage:percent} of answers."
    if not scores.scale.on_score:
        return "Accepts {coverage:percent}; {error_rate:percent} of those are wrong."
    if not scores.sweep.positives:
        return "Flags {flag_rate:percent} of cases."
    return "Misses {miss_rate:percent} of positives and flags {flag_rate:percent} of cases."


def charts(editors: list[ModelEditor], colours: dict[str, str], *, more: bool) -> list[Chart]:
    """Those below the panels. They are cached, since they do not depend on the sliders and take long to build."""
    key = ("charts", more, *((editor.kind.first, colours[editor.kind.model]) for editor in editors))
    labelled = [editor for editor in editors if editor.kind.first.sweep.n]
    unseen = [editor for editor in editors if editor.kind.has_traffic and (more or editor not in labelled)]
    return editors[0].kind.cases.cached(
        key, lambda: (_of_labels(labelled, colours) if more and labelled else []) + _of_traffic(unseen, colours)
    )


def _of_traffic(editors: list[ModelEditor], colours: dict[str, str]) -> list[Chart]:
    return [
        Chart(
            traffic_figure(
                *traffic_histogram(editor.kind.traffic_curve(), raw=editor.kind.raw),
                editor.kind.scale.name,
                colours[editor.kind.model],
            ),
            f"All traffic of {editor.kind.model}",
            markers=[Line(slider=editor.ids[editor.kind.main])],
        )
        for editor in editors
    ]


def _of_labels(editors: list[ModelEditor], colours: dict[str, str]) -> list[Chart]:
    accept = not editors[0].kind.scale.on_score
    histograms = [
        Chart(
            score_histogram(
                histogram(editor.kind.first.sweep, raw=editor.kind.raw), editor.kind.first.scale.name, accept=accept
            ),
            f"{'Confidence' if accept else 'Scores'} of {editor.kind.model}",
            help="The further apart the two classes lie, the better any threshold can do.",
            markers=[Line(slider=editor.ids[editor.kind.main])],
        )
        for editor in editors
    ]
    if accept:
        return histograms

    def each(figure: str) -> str:
        return ", ".join(
            f"{editor.kind.model} {number(getattr(editor.kind.first.sweep, figure))}" for editor in editors
        )

    axes = ("false_alarm_rate", "recall")
    tables = {editor.kind.model: editor.kind.along(editor.kind.main) for editor in editors}
    caption = f"AUROC (0.5 is chance): {each('auroc')}. Average precision: {each('average_precision')}."
    return [*histograms, Chart(trade_off(tables, colours, *axes), "ROC curve", caption=caption, markers=[Point(*axes)])]
