"""The Calibration page's sliders, the charts that follow them, and the buttons that save them."""

from dataclasses import dataclass

import numpy as np
import streamlit as st

from cutline.figures.calibration import bin_counts, error_by_coverage, reliability_curves
from cutline.rules.choice import Choice
from cutline.rules.measure import tabulate
from cutline.rules.metrics import OF_CONFIDENCE
from cutline.rules.presets.single import SingleRule
from cutline.rules.run.single import single_rule
from cutline.rules.saved.reopening import saved_for
from cutline.rules.scale import SIGNAL_NAMES, Scale, Scored
from cutline.schema.results import format_threshold
from cutline.stats.calibration import Reliability
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace
from cutline.studies.calibration.reliability import Calibration
from cutline.studies.calibration.rescaling import equivalent, re_expressed, rescaled_choice, save_scale
from cutline.ui.rule.editor import edit, subject_of
from cutline.ui.rule.saving import save_button
from cutline.ui.slider import Chart, Line, Mark, Point, Readout, Slider, live_board
from cutline.ui.slider.positions import follow, move, moved, position
from cutline.ui.text import plain
from cutline.ui.thresholds.setup import slider_id


@dataclass(frozen=True, eq=False)
class ModelPanel:
    """One model's slider. Its id names the scale, so a position never moves to another."""

    id: str
    result: Calibration
    kind: SingleRule
    marks: list[Mark]
    value: float | None

    @property
    def scored(self) -> Scored:
        return self.kind.first

    @property
    def curve(self) -> Reliability:
        return self.result.fit.after if self.result.fit else self.result.curve


def board_key(sample: Sample, signal: str) -> str:
    chosen = sample.selection
    return repr(("calibration", chosen.tracks, chosen.question, signal, chosen.positive if signal == "score" else None))


def model_panel(workspace: Workspace, result: Calibration) -> ModelPanel:
    sample, scale = result.scored.sample, result.scale
    kind, id = single_rule(sample, result.model, scale), slider_id(result.model, scale, raw=not scale.calibrator)
    scores, rule, marks = kind.first, saved_for(workspace, kind), []
    same = rule and sample.cached(
        ("equivalent", scores, Scale.of(rule), *rule.thresholds.items()), lambda: equivalent(rule, scores)
    )
    if rule and same and Scale.of(rule) == scale:
        marks = [Mark("saved", same.threshold, help="The threshold last saved for this model.")]
    elif rule and same:
        old = f"The saved threshold is {format_threshold(rule.thresholds[kind.main])} on the {Scale.of(rule).name}."
        help = f"{old} This is its equivalent here; it decides {same.changed:,} cases differently."
        marks = [Mark("saved, re-expressed", same.threshold, help=help)]
    usual = kind.usual
    start = marks[0].value if marks else usual if scores.sweep.stop(usual) else scores.sweep.threshold(1)
    key, shown = board_key(sample, scale.signal), st.session_state.setdefault("_calibration_scales", {})
    _carry_threshold(key, id, shown.get((key, result.model)), kind)
    shown[key, result.model] = scale
    editor = edit(kind, None, key=key, saved=None, defaults={kind.main: start}, ids={kind.main: id})
    return ModelPanel(id, result, kind, marks, editor.value(kind.main))


def _carry_threshold(key: str, id: str, last: Scale | None, kind: SingleRule) -> None:
    """Under another calibrator, a threshold that the user has set goes on deciding as it did."""
    last = last or Scale(kind.scale.signal)
    if last == kind.scale:
        return
    last_id = slider_id(kind.model, last, raw=not last.calibrator)
    follow(key, last_id, subject_of(kind, last))
    if moved(key, last_id) and (same := re_expressed(last, position(key, last_id, None), kind.first)):
        follow(key, id, subject_of(kind, kind.scale))
        move(key, id, same.threshold)


def board(panels: list[ModelPanel], colours: dict[str, str]) -> None:
    first = panels[0].scored
    flag, signal = first.scale.on_score, SIGNAL_NAMES[first.scale.signal]
    curves = {panel.scored.model: panel.curve for panel in panels}
    before = {
        panel.scored.model: panel.result.fit.before
        for panel in panels
        if panel.result.fit and not panel.result.scored.raw
    }
    reading = "Below the diagonal, a model states more than turns out true. Bars are 95% intervals."
    charts = [
        Chart(
            reliability_curves(curves, colours, signal=signal, flag=flag, before=before),
            "Reliability",
            caption="Solid: recalibrated, on cases that the fit did not see. Dashed: before." if before else reading,
            help=f"Each dot is a bin of cases: what the model stated on average, against what happened. {reading}",
            markers=[Line(), Point("on_curve_x", "on_curve_y")],
            height=290,
        ),
        Chart(bin_counts(curves, colours, signal=signal), "Cases in each bin", markers=[Line()], height=290),
        Chart(
            error_by_coverage({panel.scored.model: panel.scored.sweep for panel in panels}, colours, flag=flag),
            "Error against coverage",
            help="What a threshold can achieve. This depends on the order of the cases, not on calibration.",
            markers=[Point("coverage", "error")],
            height=290,
        ),
    ]
    sliders = [_slider(panel, colours[panel.scored.model]) for panel in panels]
    live_board(board_key(first.sample, first.scale.signal), sliders, charts)


def _slider(panel: ModelPanel, colour: str) -> Slider:
    scores, sweep, flag = panel.scored, panel.scored.sweep, panel.scored.scale.on_score
    stops = sweep.thinned(keep=[sweep.stop(value) for value in (panel.value, *(mark.value for mark in panel.marks))])
    rates, bins = tabulate(OF_CONFIDENCE, sweep, stops), panel.curve.bins
    stated = [bucket.stated for bucket in bins]
    along = np.clip(sweep.thresholds[stops], stated[0], stated[-1])
    verb, nothing = ("flagged", "nothing flagged") if flag else ("accepted", "nothing accepted")
    wrong = "The share of flagged cases that are negative." if flag else "The share of accepted answers that are wrong."
    readouts = [
        Readout("Flagged" if flag else "Coverage", "coverage", help=f"The share of cases that are {verb}."),
        Readout("Wrongly flagged" if flag else "Error rate", "error", help=wrong, undefined=nothing),
    ]
    # A calibrator has seen these very cases, so its claim would overstate it.
    if scores.scale.signal not in ("margin", "entropy") and not scores.scale.calibrator:
        help = f"The error that the stated probabilities promise among the {verb}. It is close to the real one when "
        readouts.append(Readout("Claimed error", "claimed", "percent", help=f"{help}calibrated.", undefined=nothing))
    return Slider(
        id=panel.id,
        label=f"{scores.model}: {scores.scale.name}" if scores.scale.calibrator else scores.model,
        help=f"A case is {verb} when its {scores.scale.name} is at or above the threshold.",
        colour=colour,
        thresholds=sweep.thresholds[stops],
        value=panel.value,
        known=panel.kind.known_levels(panel.kind.main),
        columns={
            "coverage": rates["coverage"],
            "error": rates["error_rate"],
            "claimed": 1 - sweep.mean_score(stops),
            "on_curve_x": along,
            "on_curve_y": np.interp(along, stated, [bucket.observed.value or 0.0 for bucket in bins]),
        },
        headline=scores.scale.kind.capitalize()
        + "s {coverage.count:count} cases, {error.count:count} of them wrongly.",
        none_headline=f"{nothing.capitalize()}.",
        readouts=readouts,
        marks=panel.marks,
        none_label=f"{scores.scale.kind} nothing",
        ends=(f"{scores.scale.kind} more", f"{scores.scale.kind} less"),
    )


def save_buttons(workspace: Workspace, panels: list[ModelPanel]) -> None:
    def save(choice: Choice) -> str:
        panel = next(panel for panel in panels if panel.kind is choice.kind)
        kind = panel.kind
        saved = save_scale(workspace, kind.cases.selection, scale=kind.scale, model=kind.model, threshold=panel.value)
        st.session_state["_scale_saved"] = (panel.id, panel.value, kind.cases.tracks, saved.summary)
        return ""

    save_button(workspace, [rescaled_choice(workspace, panel.kind, panel.value) for panel in panels], save=save)


def saved_message(panels: list[ModelPanel]) -> None:
    """What the last save did to the threshold, for as long as the slider stands there."""
    *place, message = st.session_state.get("_scale_saved", ("",))
    if any(place == [panel.id, panel.value, panel.scored.sample.tracks] for panel in panels):
        st.success(plain(message), icon=":material/check:")
