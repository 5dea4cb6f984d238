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
from cutline.rules.assumptions import assumed
from cutline.rules.cost import finite_or_none, or_nan
from cutline.rules.holdout import HeldOutRanges
from cutline.rules.presets.single import SingleRule
from cutline.rules.presets.table_rule import Curve
from cutline.rules.scale import Scale
from cutline.schema.arrays import Floats
from cutline.schema.errors import SelectionError
from cutline.schema.results import Progress
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace
from cutline.studies.outlook import (
    Pipeline,
    confidence_at,
    in_cascade,
    in_review,
    nearby,
    plain_thresholds,
    usual_second,
)
from cutline.ui import url_state
from cutline.ui.background import run_in_background
from cutline.ui.costs.cascade import board_key as cascade_key
from cutline.ui.costs.prices import price_editor
from cutline.ui.costs.review import ASSUMED
from cutline.ui.costs.review import board_key as review_key
from cutline.ui.slider import Chart, Point, Range, literal, move
from cutline.ui.thresholds.setup import ModelEditor

TRADE, UNSEEN, RELIABILITY, REVIEW, CASCADE = "trade-off", "unseen", "reliability", "review", "cascade"
_PAGES = {TRADE: "compare", RELIABILITY: "calibration", REVIEW: "review_cost", CASCADE: "cascade"}
HEIGHT = 135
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
    pipelines: dict[str, Pipeline] = field(default_factory=dict)
    captions: dict[str, str] = field(default_factory=dict)


def pick_seconds(workspace: Workspace, sample: Sample, scale: Scale) -> Seconds:
    if not sample.n:
        return Seconds(None, None)

    def pick(label: str, name: str, signal: str, help: str) -> str | None:
        if len(sample.models) < 2:
            return None
        usual = usual_second(workspace, sample, Scale(signal))
        return url_state.choice(label, sample.models, name, default=usual, help=help, width=190)

    reviewer = (
        pick(
            "Reviewer",
            "reviewer",
            "score",
            "It judges what a cheaper model flags. Other models are priced in front of a person.",
        )
        if scale.on_score
        else None
    )
    fallback = pick("Fallback", "last", "confidence", "It answers when a cheaper model is unsure.")
    price_editor(workspace, sample, sample.models, ["volume", "reviewer_cost"])
    return Seconds(reviewer, fallback)


def outlook(
    workspace: Workspace, kind: SingleRule, table: Curve, seconds: Seconds, held: HeldOutRanges | None
) -> Outlook:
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
        found.captions[UNSEEN] = f"Tuned for {{budget:percent}} on one half, {name} gets {{range}} on the other."
    prices = tuple(map(workspace.settings.price, kind.cases.models))
    stated = assumed(workspace, kind.cases)
    for panel, second, make in ((REVIEW, seconds.reviewer, in_review), (CASCADE, seconds.fallback, in_cascade)):
        key = (panel, kind.key, second, prices, stated, table.thresholds.tobytes())
        work = partial(_explained, partial(make, workspace, kind, second, table))
        pipeline = run_in_background(kind.cases, key, None, work) or "Working it out…"
        if isinstance(pipeline, str):
            found.captions[panel] = pipeline
            continue
        saving, words = _saving(panel, pipeline.saving)
        found.pipelines[panel], found.captions[panel] = pipeline, f"{_sentence(panel, kind, pipeline)} {words}"
        found.columns |= saving | {f"{panel}_x": pipeline.passed_on, f"{panel}_y": pipeline.quality}
        found.columns |= {} if pipeline.sure is None else {"sure": pipeline.sure, "unsure": 1 - pipeline.sure}
    return found


def _explained(make: Callable[[], Pipeline], _: Progress) -> Pipeline | str:
    try:
        with _ONE_AT_A_TIME:
            return make()
    except SelectionError as error:
        return literal(error.problem)


def _sentence(panel: str, kind: SingleRule, pipeline: Pipeline) -> str:
    first, second = literal(pipeline.first), literal(pipeline.second or "a person")
    if panel == REVIEW:
        misses = "together they miss" if pipeline.second else "it misses" if kind.scale.on_score else "it errs on"
        return f"{first} sends {{review_x:percent}} to {second}; {misses} {{review_y:percent}}."
    unsure = "answers under {sure:percent} sure"
    if kind.scale.on_score and kind.cases.type == "noul":
        unsure = "scores from {unsure:number} to {sure:number}"
    handed = f"{first} hands {second} its" if pipeline.first == kind.model else f"{second} backs up {first}'s"
    return f"{handed} {unsure}. {'Accuracy' if pipeline.second else 'On the rest, accuracy'} is {{cascade_y:percent}}."


def _saving(panel: str, saving: Floats) -> tuple[dict[str, Any], str]:
    if np.isnan(saving).all():
        return {}, _NO_PRICES
    columns = {f"{panel}_verb": np.where(saving < 0, "It costs an extra", "It saves"), f"{panel}_size": np.abs(saving)}
    return columns, f"{{{panel}_verb}} {{{panel}_size:percent}}."


def panels(
    editors: list[ModelEditor],
    outlooks: Mapping[str, Outlook],
    held: Mapping[str, HeldOutRanges],
    colours: Mapping[str, str],
) -> list[Chart]:
    """The figures are cached, since they do not depend on where the sliders stand and take long to build."""
    kinds = {editor.kind.model: editor.kind for editor in editors if editor.kind.first.sweep.n}
    if not kinds:
        return []
    first = next(iter(kinds.values()))
    flags, chief = first.scale.on_score, first.limited[0]
    mixed = len(kinds) > 1 and any(kind.raw for kind in kinds.values())  # their scores share no axis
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
        if mixed:
            curves = {model: (kind.along(kind.main, most=300), kind.first.sweep) for model, kind in kinds.items()}
            shares = {
                model: (curve.flag_rate.value, nearby(sweep, sweep.stops(curve.thresholds))[0])
                for model, (curve, sweep) in curves.items()
            }
            return lines(shares, colours, ("Flagged", "Positive"))
        stops = {model: (kind.stops(kind.main, most=300), kind.first.sweep) for model, kind in kinds.items()}
        found = {model: (at, nearby(sweep, sweep.stops(at))[0]) for model, (at, sweep) in stops.items()}
        titles = ("Score", "Positive") if flags else ("Confidence", "Right")
        return lines(found, colours, titles, x_percent=False, diagonal=not any(kind.raw for kind in kinds.values()))

    def trade() -> Any:
        return compact(trade_off({model: kind.along(kind.main) for model, kind in kinds.items()}, colours, x, y))

    x, y = ("recall", "precision") if flags else ("coverage", "error_rate")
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
            f"{chief.label} over half-splits",
            "Plain tuning for the rate that the slider has now, on a random half of the cases, and measured on the "
            "other, 500 times: the median, and nine splits in ten. A certified threshold leaves room for this spread.",
            tuple(held.items()),
            lambda: compact(held_out_band(held, colours, chief.prefix)),
            [Range("budget_at", "p50_at", "p05_at", "p95_at")] * bool(held),
        ),
        panel(
            RELIABILITY,
            "Reliability",
            "What a score really means. On the dotted line it is a true probability. Opens Calibration.",
            None,
            reliability,
            [Point("flag_rate" if mixed else "threshold", "nearby")],
        ),
        pipeline(
            REVIEW,
            "Review cost",
            f"Only the {'flagged' if flags else 'held'} cases are reviewed: by a dearer model, or else by a person. "
            "The saving is against reviewing all, after paying for both.",
            ("Reviewed", "Missed" if flags else "Error rate"),
        ),
        pipeline(
            CASCADE,
            "Cascade",
            "An answer stands when it is as sure, either way, as a score at this threshold. The dearest model is shown "
            "as a cheap one's fallback. The saving is against the fallback alone.",
            ("Escalated", "Accuracy"),
        ),
    ]


def share_thresholds(editors: list[ModelEditor]) -> None:
    """For Compare, which takes them on the plain score, or on the confidence where no class is positive."""
    sample, shared = editors[0].kind.cases, []
    for editor in editors if editors[0].kind.scale.on_score == (sample.outcome is not None) else ():
        kind, value = editor.kind, editor.value(editor.kind.main)
        if (at := plain_thresholds(kind, np.array([or_nan(value)]))) is not None:
            shared.append(f"{kind.model}={finite_or_none(at)}")
    url_state.remember("threshold", shared or None)


def open_panel(name: str, editor: ModelEditor, own: Outlook) -> None:
    """Go to a panel's own page, with this model at this threshold."""
    kind, pipeline = editor.kind, own.pipelines.get(name)
    at = plain_thresholds(kind, np.array([or_nan(editor.value(kind.main))]))
    address, page = {"track": kind.cases.tracks[0]}, _PAGES[name]
    if name == TRADE:
        address |= {"cut": "given" if url_state.get("threshold") else "goal"}
    elif name == REVIEW and kind.scale.on_score:
        address |= {"use": "review", "screen": kind.model, "reviewer": (pipeline and pipeline.second) or ASSUMED}
        move(review_key(kind.cases, kind.model), "review", None if at is None else finite_or_none(at))
    elif pipeline and pipeline.second and at is not None:
        address |= {"first": pipeline.first, "last": pipeline.second, "sure_by": "confidence", "abstain": "0"}
        move(
            cascade_key(kind.cases, [pipeline.first, ""], "confidence"),
            "first",
            finite_or_none(confidence_at(kind, at)),
        )
    elif name == REVIEW:  # held answers go to a person at the end of a cascade
        address, page = address | {"abstain": "1"}, _PAGES[CASCADE]
    url_state.stay_on(kind.cases.tracks)
    st.switch_page(f"pages/{page}.py", query_params=address)
