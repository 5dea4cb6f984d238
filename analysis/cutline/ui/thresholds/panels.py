"""The five panels under the sliders of the Thresholds page, and the way from each to its own page."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import streamlit as st

from cutline.figures.outlook import compact, lines
from cutline.figures.thresholds import held_out_band, trade_off
from cutline.rules.cost import finite_or_none, or_nan
from cutline.rules.goals import Goal
from cutline.rules.holdout import Band
from cutline.rules.presets.single import SingleRule
from cutline.rules.presets.table_rule import Curve
from cutline.rules.scale import Scale
from cutline.schema.arrays import Floats
from cutline.schema.errors import SelectionError
from cutline.schema.results import Progress
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace
from cutline.studies.outlook import as_first, as_screen, confidence_at, nearby, usual_second
from cutline.ui import url_state
from cutline.ui.background import run_in_background
from cutline.ui.costs.cascade import board_key as cascade_key
from cutline.ui.costs.prices import price_editor
from cutline.ui.costs.review import board_key as review_key
from cutline.ui.slider import Chart, Point, Range, literal, move
from cutline.ui.thresholds.setup import ModelEditor

TRADE, UNSEEN, RELIABILITY, REVIEW, CASCADE = "trade-off", "unseen", "reliability", "review", "cascade"
HEIGHT = 150
#: Side by side, the curves of four models on a million cases would take over a gigabyte.
_ONE_AT_A_TIME = threading.Lock()
_NO_PRICES = "The saving needs prices: set them below."


@dataclass(frozen=True)
class Seconds:
    """The models that stand behind the one being dragged."""

    reviewer: str | None
    fallback: str | None


@dataclass
class Outlook:
    """One slider's further columns, and by panel, its live sentence."""

    columns: dict[str, Any] = field(default_factory=dict)
    captions: dict[str, str] = field(default_factory=dict)


def pick_seconds(workspace: Workspace, sample: Sample, scale: Scale) -> Seconds:
    if len(sample.models) < 2 or not sample.n:
        return Seconds(None, None)

    def pick(label: str, name: str, signal: str, help: str) -> str:
        usual = usual_second(workspace, sample, Scale(signal))
        return url_state.choice(label, sample.models, name, default=usual, help=help, width=190)

    reviewer = pick("Reviewer", "reviewer", "score", "It judges the flagged cases.") if scale.on_score else None
    fallback = pick("Fallback", "last", "confidence", "It answers when the first model is unsure.")
    price_editor(workspace, sample, sample.models, ["volume"])
    return Seconds(reviewer, fallback)


def outlook(workspace: Workspace, kind: SingleRule, table: Curve, seconds: Seconds, held: Band | None) -> Outlook:
    found, name = Outlook(), literal(kind.model)
    if not kind.first.sweep.n:
        return found
    found.columns["nearby"], found.columns["near"] = nearby(kind.first.sweep, kind.first.sweep.stops(table.thresholds))
    if kind.scale.on_score:
        found.captions[TRADE] = f"{name} catches {{recall}}, and {{precision}} of its flags are right."
        found.captions[RELIABILITY] = "Of the {near} cases nearest this score, {nearby:percent} are positive."
    else:
        found.captions[TRADE] = f"{name} accepts {{coverage}}, and {{error_rate}} of those are wrong."
        found.captions[RELIABILITY] = "Of the {near} answers about this sure, {nearby:percent} are right."
    if held is not None:
        found.captions[UNSEEN] = "Tuned for {budget:percent} on half the cases, it gets {range} on the rest."
    prices = tuple(map(workspace.settings.price, kind.cases.models))
    stated = repr(workspace.settings.track(kind.cases.tracks[0]))
    for panel, second, make in ((REVIEW, seconds.reviewer, _review), (CASCADE, seconds.fallback, _cascade)):
        key = (panel, kind.key, second, prices, stated, table.thresholds.tobytes())
        work = partial(_explained, partial(make, workspace, kind, second, table.thresholds))
        columns, found.captions[panel] = run_in_background(kind.cases, key, None, work) or ({}, "Working it out…")
        found.columns |= columns
    return found


def _explained(make: Callable[[], tuple[dict[str, Any], str]], _: Progress) -> tuple[dict[str, Any], str]:
    try:
        with _ONE_AT_A_TIME:
            return make()
    except SelectionError as error:
        return {}, literal(error.problem)


def _review(workspace: Workspace, kind: SingleRule, reviewer: str | None, at: Floats) -> tuple[dict[str, Any], str]:
    curve = as_screen(workspace, kind, reviewer, at)
    saving, words = _saving(REVIEW, curve.saving)
    text = f"{literal(str(reviewer))} reviews {{review_x:percent}}; together they miss {{review_y:percent}}. {words}"
    return {"review_x": curve.review_rate.value, "review_y": curve.miss_rate.value} | saving, text


def _cascade(workspace: Workspace, kind: SingleRule, fallback: str | None, at: Floats) -> tuple[dict[str, Any], str]:
    curve = as_first(workspace, kind, fallback, at)
    saving, words = _saving(CASCADE, curve.saving)
    columns = {"sure": curve.thresholds, "unsure": 1 - curve.thresholds}
    kept = "under {sure:percent} confidence"
    if kind.scale.on_score and kind.cases.type == "noul":
        kept = "scored {unsure:number} to {sure:number}"
    text = f"{literal(str(fallback))} answers cases {kept}. Accuracy is {{cascade_y:percent}}. {words}"
    return columns | {"cascade_x": curve.last_share.value, "cascade_y": curve.accuracy.value} | saving, text


def _saving(panel: str, saving: Floats) -> tuple[dict[str, Any], str]:
    if np.isnan(saving).all():
        return {}, _NO_PRICES
    columns = {f"{panel}_verb": np.where(saving < 0, "It costs an extra", "It saves"), f"{panel}_size": np.abs(saving)}
    return columns, f"{{{panel}_verb}} {{{panel}_size:percent}}."


def panels(
    editors: list[ModelEditor],
    outlooks: Mapping[str, Outlook],
    held: Mapping[str, Band],
    goal: Goal,
    colours: Mapping[str, str],
) -> list[Chart]:
    """The figures are cached, since they do not depend on where the sliders stand and take long to build."""
    kinds = {editor.kind.model: editor.kind for editor in editors if editor.kind.first.sweep.n}
    if not kinds:
        return []
    first = next(iter(kinds.values()))
    flags, chief = first.scale.on_score, first.limited[0]
    shown = tuple((kind.key, colours[model]) for model, kind in kinds.items())

    def panel(name: str, title: str, help: str, key: Any, draw: Callable[[], Any], markers: list[Any]) -> Chart:
        figure = first.cases.recent((name, shown, key), draw)
        opens = name != UNSEEN
        return Chart(figure, title, help=help, markers=markers, height=HEIGHT, name=name, small=True, opens=opens)

    def pipeline(name: str, title: str, help: str, titles: tuple[str, str]) -> Chart:
        x, y = f"{name}_x", f"{name}_y"
        found = {model: (own.columns[x], own.columns[y]) for model, own in outlooks.items() if x in own.columns}
        key = tuple((model, pair[0].tobytes(), pair[1].tobytes()) for model, pair in found.items())
        return panel(name, title, help, key, lambda: lines(found, colours, titles), [Point(x, y)] * bool(found))

    def reliability() -> Any:
        stops = {model: (kind.stops(kind.main, most=300), kind.first.sweep) for model, kind in kinds.items()}
        found = {model: (at, nearby(sweep, sweep.stops(at))[0]) for model, (at, sweep) in stops.items()}
        titles = ("Score", "Positive") if flags else ("Confidence", "Right")
        return lines(found, colours, titles, x_percent=False, diagonal=not any(kind.raw for kind in kinds.values()))

    def trade() -> Any:
        return compact(trade_off({model: kind.along(kind.main) for model, kind in kinds.items()}, colours, x, y))

    x, y = ("recall", "precision") if flags else ("coverage", "error_rate")
    reach = min(1, max(0.25, 4 * goal.rates.get(chief.limit, 0.25)))
    return [
        panel(
            TRADE,
            "Precision and recall" if flags else "Coverage and error",
            "Each line holds all of one model's thresholds. Opens Compare.",
            None,
            trade,
            [Point(x, y)],
        ),
        panel(
            UNSEEN,
            "On unseen cases",
            "Plain tuning for the rate that the slider has now, on a random half of the cases, and measured on the "
            "other, 500 times: the median, and nine splits in ten. A certified threshold leaves room for this spread.",
            (reach, tuple(held.items())),
            lambda: compact(held_out_band(held, colours, chief.prefix, reach=reach)),
            [Range("budget", "p50", "p05", "p95")] * bool(held),
        ),
        panel(
            RELIABILITY,
            "Reliability",
            "What a score really means. On the dotted line it is a true probability. Opens Calibration.",
            None,
            reliability,
            [Point("threshold", "nearby")],
        ),
        pipeline(
            REVIEW,
            "Review cost",
            "Only the flagged cases go to the reviewer. The saving is against reviewing all, after paying for both.",
            ("Reviewed", "Missed"),
        ),
        pipeline(
            CASCADE,
            "Cascade",
            "The model's answer stands when it is as sure, either way, as a score at this threshold. The saving is "
            "against the fallback alone.",
            ("Escalated", "Accuracy"),
        ),
    ]


def open_panel(name: str, editor: ModelEditor, seconds: Seconds) -> None:
    """Go to a panel's own page, with this model at this threshold."""
    kind, value = editor.kind, editor.value(editor.kind.main)
    address = {"track": kind.cases.tracks[0]}
    if name == REVIEW:
        address |= {"use": "review", "screen": kind.model} | (
            {"reviewer": seconds.reviewer} if seconds.reviewer else {}
        )
        move(review_key(kind.cases, kind.model), "review", value if kind.scale == Scale("score") else None)
    elif name == CASCADE:
        address |= {"first": kind.model, "sure_by": "confidence"}
        key = cascade_key(kind.cases, [kind.model, ""], "confidence")
        move(key, "first", None if kind.raw else finite_or_none(confidence_at(kind, np.array([or_nan(value)]))))
    page = {TRADE: "compare", RELIABILITY: "calibration", REVIEW: "review_cost", CASCADE: "cascade"}[name]
    st.switch_page(f"pages/{page}.py", query_params=address)
