"""The tables and charts under the Calibration page's sliders."""

from collections.abc import Iterable
from typing import Any

import pandas as pd
import streamlit as st

from cutline.figures.calibration import signal_curves
from cutline.stats.calibration import Reliability
from cutline.stats.separation import Estimate
from cutline.store.workspace import Workspace
from cutline.studies.calibration.confidence_signals import NAMES, confidence_signals
from cutline.studies.calibration.reliability import Calibration
from cutline.ui import page, url_state
from cutline.ui.charts import chart
from cutline.ui.tables import table
from cutline.ui.text import plain

_HELP = {
    "ECE": "Expected calibration error: the gap between stated and observed, averaged over the bins by their size.",
    "ECE if perfect": "The ECE that exactly right probabilities would show on this many cases, by chance alone.",
    "Beyond chance": "Whether the ECE is above what 95% of perfectly calibrated samples would show.",
    "AUROC": "Ranking: 0.5 is chance and 1 is perfect. A model can be well calibrated and still rank poorly.",
    "Brier": "The mean squared error of the probabilities: miscalibration − discrimination + uncertainty.",
    "Miscalibration": "The part of the Brier score that recalibration could remove on these cases.",
    "Discrimination": "What the model's ranking takes off the Brier score. Higher is better.",
    "Uncertainty": "The Brier score of always stating the overall rate.",
    "Log loss": "The mean of −log p(what happened). It punishes confident mistakes hardest.",
    "Log loss, all options": "The mean of −log p(the right option).",
    "Wrong when 90% sure": "Among the answers whose top probability is 0.9 or more (yes or no), before recalibration.",
    "Brier change": "After less before, on unseen cases, with its 95% interval. Below 0 is better.",
    "Gain": "AUROC less that of the first signal on the same cases, with its 95% interval.",
    "Mean error": "The error among accepted answers, averaged over every coverage. Lower is better.",
    "Mean error in levels": "How many levels the answer is from the gold, with its 95% interval.",
    "Bias": "Above 0, the model rates higher than the gold.",
    "Weighted level's error": "The same error for the probability-weighted level.",
}


def evidence(workspace: Workspace, results: list[Calibration], colours: dict[str, str]) -> None:
    if any(result.fit for result in results):
        _fits(results)
    sections = {"figures": "Figures", "signals": "Confidence signals", "bins": "Bin by bin"}
    if any(result.levels for result in results):
        sections["levels"] = "Error in levels"
    section = url_state.choice("Evidence", sections, "calibration_evidence", style="buttons")
    if section == "signals":
        _signals(workspace, results, colours)
    else:
        {"figures": _figures, "bins": _bins, "levels": _levels}[section](results)


def _show(rows: Iterable[dict[str, Any]], name: str) -> None:
    frame = pd.DataFrame(list(rows)).dropna(axis="columns", how="all")
    decimal = map(str, frame.select_dtypes("float"))
    numbers = {name: st.column_config.NumberColumn(format="%.3f", help=_HELP.get(name)) for name in decimal}
    table(frame, name, help=_HELP, column_config=numbers)


def _interval(estimate: Estimate | None, sign: str = "") -> str | None:
    if estimate is None:
        return None
    return f"{estimate.value:{sign}.3f} ({estimate.low:{sign}.3f} to {estimate.high:{sign}.3f})"


def _headline_figures(curve: Reliability) -> dict[str, Any]:
    return {
        "Cases": curve.n,
        "ECE": curve.ece,
        "ECE if perfect": curve.ece_if_calibrated,
        "Beyond chance": "yes" if curve.beyond_chance else "no",
        "AUROC": curve.auroc,
    }


def _figures(results: list[Calibration]) -> None:
    st.caption("As the models state them, before any recalibration. Calibration and ranking are separate virtues.")
    if any(result.scored.raw for result in results):
        st.caption(
            "Raw scores state no probability, so their figures are the calibrator's, on cases that it did not see."
        )
    _show(
        (
            {
                "Model": result.model,
                **_headline_figures(result.curve),
                "At least 90% sure": result.confident.coverage,
                "Wrong when 90% sure": result.confident.error_rate,
            }
            for result in results
        ),
        "calibration",
    )
    _show(
        (
            {
                "Model": result.model,
                "Brier": result.brier,
                "Miscalibration": result.curve.miscalibration,
                "Discrimination": result.curve.discrimination,
                "Uncertainty": result.curve.uncertainty,
                "Log loss": result.log_loss,
                "Log loss, all options": result.option_log_loss,
            }
            for result in results
        ),
        "brier",
    )


def _fits(results: list[Calibration]) -> None:
    st.subheader("Before and after, on cases that the fit did not see", anchor=False)
    fits = [(result.model, result.fit) for result in results if result.fit]
    st.caption(
        f"Each case is judged by a fit on the other {fits[0][1].folds - 1} of {fits[0][1].folds} folds. The sliders "
        "and a saved rule use the fit on all cases, whose parameters are shown here."
    )
    rows: list[dict[str, Any]] = []
    for model, fit in fits:
        before = "overall rate" if fit.scale.calibrator and fit.scale.calibrator.raw else "before"
        for stage, curve in ((before, fit.before), ("after", fit.after)):
            scores = {"ECE": curve.ece, "ECE if perfect": curve.ece_if_calibrated, "Brier": curve.brier}
            rows.append({"Model": model, "Stage": stage, **scores, "Log loss": curve.log_loss, "AUROC": curve.auroc})
        parameters = {
            "slope": fit.slope,
            "intercept": fit.intercept,
            "temperature": fit.temperature,
            "knots": fit.knots,
        }
        fitted = ", ".join(f"{name} {value:.3g}" for name, value in parameters.items() if value is not None)
        rows[-2] |= {"Brier change": "", "Verdict": "", "Fit": ""}
        rows[-1] |= {"Brier change": _interval(fit.brier_change, "+"), "Verdict": fit.verdict, "Fit": fitted}
    _show(rows, "recalibration")


def _bins(results: list[Calibration]) -> None:
    rows = (
        {
            "Model": f"{result.model}, recalibrated" if result.fit else result.model,
            "From": bin.low,
            "To": bin.high,
            "Cases": bin.observed.total,
            "Stated": bin.stated,
            "Observed": bin.observed,
        }
        for result in results
        for bin in (result.fit.after if result.fit else result.curve).bins
    )
    _show(rows, "bins")


def _levels(results: list[Calibration]) -> None:
    rows = (
        {
            "Model": result.model,
            "Cases": levels.n,
            "Mean error in levels": _interval(levels.mean_error),
            "Bias": _interval(levels.bias, "+"),
            "Exact": levels.exact,
            "Within one level": levels.within_one,
            "Weighted level's error": levels.weighted_mean_error,
        }
        for result in results
        if (levels := result.levels)
    )
    _show(rows, "levels")


def _signals(workspace: Workspace, results: list[Calibration], colours: dict[str, str]) -> None:
    st.caption("To put a threshold on one of these and export it, choose it under Signal at the top, then save.")
    for result in results:
        with page.explained():
            compared = confidence_signals(workspace, result.scored.sample.selection, model=result.model)
            st.markdown(f"**{plain(compared.summary)}**")
            left, right = st.columns([3, 2])
            with left:
                rows = (
                    {
                        "Signal": NAMES[signal.signal],
                        "AUROC": _interval(signal.auroc),
                        "Gain": _interval(signal.gain, "+") or "",
                        "Mean error": signal.mean_error,
                    }
                    for signal in compared.compared
                )
                _show(rows, f"signals {result.model}")
                if result.scored.sample.type == "noul":
                    st.caption("With two options, the top probability, margin and entropy put cases in the same order.")
                for name, reason in compared.not_offered.items():
                    st.caption(plain(f"Not offered: the {NAMES[name]}. {reason}"))
            with right:
                chart(signal_curves(compared, colours[result.model]), key=f"signals-{result.model}")
