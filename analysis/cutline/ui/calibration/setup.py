"""The Calibration page's own controls, and each model's result under them."""

from dataclasses import dataclass
from functools import partial

import streamlit as st

from cutline.policy import Rule
from cutline.rules.scale import read_together
from cutline.schema.errors import SelectionError
from cutline.schema.results import Notice, Progress
from cutline.stats.calibration import BINS, Binning
from cutline.stats.parallel import in_parallel
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace
from cutline.studies.calibration.recalibration import offered_methods
from cutline.studies.calibration.reliability import MOST_BINS, Calibration, calibration, signals_of, stated
from cutline.ui import url_state
from cutline.ui.background import run_in_background
from cutline.ui.rule.opening import saved_rules

_SIGNALS = {
    "score": "score, against the outcome",
    "confidence": "confidence, against being right",
    "margin": "margin of the top two",
    "entropy": "entropy, as exp(-entropy)",
    "vendor": "vendor's confidence field",
}
_METHODS = {"none": "None", "platt": "Platt", "temperature": "Temperature", "isotonic": "Isotonic"}
_SIGNAL_HELP = (
    "The number to check and put a threshold on. The score is p(positive) and flags cases; confidence is the top "
    "probability and accepts answers. Only what the stored probabilities allow is offered."
)
_METHOD_HELP = (
    "Platt stretches and shifts the logits. A temperature softens or sharpens all options at once, and needs them all. "
    "Isotonic fits any rising curve, and needs many cases."
)


@dataclass(frozen=True)
class Setup:
    signal: str
    method: str | None
    bins: int
    binning: Binning


def pick_setup(workspace: Workspace, sample: Sample, models: list[str]) -> Setup:
    """It opens on the signal and the method of the saved rule, where there is one."""
    read_together(sample, models)
    allowed = dict(zip(models, in_parallel(partial(signals_of, sample), models), strict=True))
    signals = {name: label for name, label in _SIGNALS.items() if any(name in own for own in allowed.values())}
    if not signals:
        stated(sample, models[0], None)  # raises with the reason
        raise SelectionError("These models state no probabilities here.", remedy="Choose another model or track.")
    rules = saved_rules(workspace, sample, models)
    signal = url_state.choice("Signal", signals, "signal", default=_signal_of(rules), help=_SIGNAL_HELP, width=270)
    usable = {m for model in models if signal in allowed[model] for m in offered_methods(stated(sample, model, signal))}
    raw = [sample.answers(model).raw for model in models]
    methods = {name: label for name, label in _METHODS.items() if name in usable or (name == "none" and not all(raw))}
    saved = next((rule.calibrator for rule in rules if rule.signal == signal), None)
    default = saved.method if saved else "platt" if any(raw) else None
    method = url_state.choice("Recalibrate", methods, "fit", default=default, style="buttons", help=_METHOD_HELP)
    with st.popover("Bins", icon=":material/bar_chart:", key="bins"):
        bins = round(url_state.number("Number of bins", "bins", BINS, low=1, high=MOST_BINS, step=1))
        help = "Equal counts suit scores that crowd together. Tied scores always share a bin."
        kinds = {"width": "Equal width", "count": "Equal count"}
        binning = url_state.choice("Binning", kinds, "binning", style="buttons", help=help)
    return Setup(signal, None if method == "none" else method, bins, "count" if binning == "count" else "width")


def results_for(
    workspace: Workspace, sample: Sample, models: list[str], setup: Setup
) -> tuple[list[Calibration], list[Notice]]:
    """A model that cannot be shown, or cannot be fitted, gives a notice."""

    def unfitted(model: str) -> Calibration | SelectionError:
        try:
            raw = sample.answers(model).raw  # it has nothing to show until it is fitted
            return _study(workspace, sample, model, setup, setup.method if raw else None, None)
        except SelectionError as error:
            return error

    results, problems = [], []
    for model, found in zip(models, in_parallel(unfitted, models), strict=True):
        try:
            if isinstance(found, SelectionError):
                raise found
            results.append(found)
            if setup.method and not found.fit:
                work = partial(_study, workspace, sample, model, setup, setup.method)
                results[-1] = run_in_background(sample, ("fit", model, setup), f"Fitting for {model}", work) or found
        except SelectionError as error:
            problems.append(Notice("not_shown", str(error)))
    if not results:
        raise SelectionError(" ".join(dict.fromkeys(notice.message for notice in problems)))
    return results, problems


def _signal_of(rules: list[Rule]) -> str | None:
    return rules[0].signal if rules else None


def _study(
    workspace: Workspace, sample: Sample, model: str, setup: Setup, fit: str | None, progress: Progress | None
) -> Calibration:
    return calibration(
        workspace,
        sample.selection,
        model=model,
        signal=setup.signal,
        bins=setup.bins,
        binning=setup.binning,
        fit=fit,
        progress=progress,
    )
