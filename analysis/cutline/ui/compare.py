"""The sections of the Compare page."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import streamlit as st

from cutline.figures import compare as figures
from cutline.rules.scale import scored
from cutline.rules.traffic import shortest_thresholds
from cutline.schema.options import Action
from cutline.schema.results import Progress
from cutline.schema.wording import listed, money
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace
from cutline.studies.comparison.budget import HeldOut, budget_curve, shared_sweeps
from cutline.studies.comparison.compare import GIVEN, Comparison, compare
from cutline.studies.comparison.pairs import Pair
from cutline.ui import text, url_state
from cutline.ui.background import run_in_background
from cutline.ui.charts import chart
from cutline.ui.slider import Chart, Mark, Range, Readout, Slider, live_board, position
from cutline.ui.tables import table

Colours = Mapping[str, str]

#: The most cases that a page lists; the command writes them all.
MOST_CASES = 20_000
DEFAULT_BUDGET, LARGEST_BUDGET = 0.05, 0.5
_BUDGETS = np.round(np.linspace(0, LARGEST_BUDGET, 501), 3).tolist()

_HELP = {
    "Miss rate": "The share of positives that are not flagged.",
    "False-alarm rate": "The share of negatives that are flagged.",
    "AUROC": "How often a positive outscores a negative, whatever the threshold. Chance is 0.5.",
    "Coverage": "The share of answers that the saved threshold on confidence accepts.",
    "Error when accepted": "The share of the accepted answers that are wrong.",
    "Only A": "Cases that A gets right and B wrong.",
    "Only B": "Cases that B gets right and A wrong.",
    "p": "Exact two-sided McNemar test. Where cases come in groups, whole groups are swapped.",
    "p (Holm)": "Corrected for the other tests of its kind here. Under 0.05, a difference is called clear.",
}


def pool_all_button(workspace: Workspace, sample: Sample) -> None:
    """Offer to select every track in which at least two models have labelled answers."""
    tracks = [
        name
        for name, track in workspace.catalog().tracks.items()
        if any(question.label_sets and len(question.models) > 1 for question in track.questions.values())
    ]
    if set(tracks) - set(sample.tracks):
        st.button(
            "Pool all tracks",
            on_click=url_state.remember,
            args=("track", tracks),
            type="tertiary",
            icon=":material/stacks:",
        )


def given_thresholds(models: Sequence[str]) -> dict[str, float | None]:
    """Where the sliders of the Thresholds page stand, or what a link says."""
    found: dict[str, float | None] = {}
    for model, _, value in (entry.rpartition("=") for entry in url_state.get("threshold") or ()):
        with suppress(ValueError):
            found |= {model: None if value == "None" else float(value)} if model in models else {}
    return found


def at_equal_budget(workspace: Workspace, sample: Sample, models: Sequence[str], colours: Colours) -> Comparison:
    """The answer and the live slider. The test and the held-out figures fill in when they are ready."""
    key = f"compare|{sample.selection!r}"
    asked = position(key, "budget", DEFAULT_BUDGET)
    budget = DEFAULT_BUDGET if asked is None else min(max(asked, 0.0), LARGEST_BUDGET)

    def test(progress: Progress) -> tuple[str, tuple[HeldOut, ...], tuple[Pair, ...]]:
        full = compare(workspace, sample.selection, models=models, max_miss=budget, progress=progress)
        return full.summary, full.held_out, full.budget_pairs

    result = compare(workspace, sample.selection, models=models, max_miss=budget, splits=0)
    sentence, board, rest = st.container(), st.container(), st.container()
    with board:
        _budget_board(key, result, budget, colours)
    with rest:
        if tested := run_in_background(sample, ("compare", tuple(models), budget), "Testing on held-out halves", test):
            result = replace(result, summary=tested[0], held_out=tested[1], budget_pairs=tested[2])
        text.notices(result.warnings)
        _held_out(result, colours)
    with sentence:
        text.answer(result.summary)
    return result


def _budget_board(key: str, result: Comparison, budget: float, colours: Colours) -> None:
    sweeps = shared_sweeps(result.sample, [model.model for model in result.models], result.shared)
    budgets = sorted({*_BUDGETS, budget})
    curves = {model: budget_curve(sweep, budgets) for model, sweep in sweeps.items()}
    columns: dict[str, object] = {"budget": np.array(budgets)}
    readouts, markers = [], []
    for i, (model, curve) in enumerate(curves.items()):
        alarms = f"alarms{i}"
        columns |= {
            alarms: curve.rates["false_alarm_rate"],
            f"miss{i}": curve.rates["miss_rate"],
            f"cut{i}": list(
                map(text.threshold, shortest_thresholds(scored(result.sample, model), curve.thresholds).tolist())
            ),
        }
        readouts += [
            Readout(f"{model}: false alarms", alarms, help=_HELP["False-alarm rate"]),
            Readout(f"{model}: misses", f"miss{i}", help=_HELP["Miss rate"], detail=f"at {{cut{i}:text}}"),
        ]
        markers.append(Range("budget", alarms, f"{alarms}.low", f"{alarms}.high", colour=colours[model]))
    counts = np.array([curve.rates["false_alarm_rate"].count for curve in curves.values()])
    columns["fewest"] = [listed(m for m, own in zip(curves, row, strict=True) if own == row.min()) for row in counts.T]
    slider = Slider(
        id="budget",
        label="Miss budget, the same for every model",
        help="The share of positives that each model may miss: 0.05 is 5%. Each gets the highest threshold within it.",
        thresholds=budgets,
        value=budget,
        value_label="Budget",
        columns=columns,  # type: ignore[arg-type]
        headline="Fewest false alarms on these cases, with at most {budget:percent} missed: {fewest:text}.",
        readouts=readouts,
        marks=[Mark(f"{mark:.0%}", mark) for mark in (0.01, 0.05, 0.1, 0.2)],
        ends=("miss less", "flag less"),
    )
    drawn = _BUDGETS if budget in _BUDGETS else budgets
    figure = figures.budget_figure(drawn, curves, colours)
    live_board(
        key,
        [slider],
        [Chart(figure, "False alarms at each miss budget: lower is better", markers=markers, wide=True, height=230)],
    )


def _held_out(result: Comparison, colours: Colours) -> None:
    if not result.held_out:
        return
    help = "Each model is tuned on a random half of the cases and measured on the other. All get the same halves."
    st.markdown(f"**On unseen cases, over {result.held_out[0].splits} half-splits**", help=help)
    columns = {
        "Misses, median": "miss_median",
        "Misses, 95th percentile": "miss_p95",
        "Splits over budget": "exceed_share",
        "False alarms, median": "false_alarm_median",
        "False alarms, 95th percentile": "false_alarm_p95",
        "Splits with the fewest false alarms": "best_share",
    }
    rows = [
        {"Model": figures.model} | {title: text.percent(getattr(figures, name)) for title, name in columns.items()}
        for figures in result.held_out
    ]
    table(pd.DataFrame(rows), "held-out", download=pd.DataFrame(map(vars, result.held_out)))
    if result.budget_pairs:
        figure = figures.difference_figure(result.budget_pairs, colours, of="negatives passed")
        caption = (
            "These intervals allow for the thresholds having been tuned. The accuracy tests below take them as fixed."
        )
        chart(figure, "Paired difference in negatives passed: the more, the fewer false alarms", caption=caption)


def accuracy(result: Comparison, colours: Colours) -> None:
    left, right = st.columns(2)
    with left:
        chart(figures.accuracy_figure(result, colours), "Accuracy", help="On the shared cases, with 95% intervals.")
    with right:
        help = (
            "On the same cases, with 95% intervals. A filled dot is a clear difference, in the better model's colour."
        )
        pairs = [*result.track_pairs, *result.pairs] if len(result.pairs) == 1 else result.pairs
        chart(figures.difference_figure(pairs, colours), "Paired difference in accuracy", help=help)


def errors(result: Comparison, colours: Colours) -> None:
    if any(model.miss_rate for model in result.models):
        caption = "Two models can score alike while one misses and the other over-flags. Lines are 95% intervals."
        chart(figures.direction_figure(result, colours), "Misses against false alarms", caption=caption)
    if result.at != GIVEN:
        standings(result)
    if result.confusions:
        st.markdown("**Commonest wrong answers**", help="In the tracks that have no positive class.")
        rows = [
            {"Model": c.model, "Right answer": c.gold, "Its answer": c.answer, "Cases": c.cases}
            for c in result.confusions
        ]
        table(pd.DataFrame(rows), "commonest-mistakes")


def standings(result: Comparison) -> None:
    rows = [
        {
            "Track": (metrics.track or figures.POOLED) if result.tracks else None,
            "Model": metrics.model,
            "Cases": metrics.n,
            "Threshold": _thresholds(metrics.thresholds),
            "Accuracy": metrics.accuracy,
            "Precision": metrics.precision,
            "Recall": metrics.recall if result.at == GIVEN else None,
            "Miss rate": None if result.at == GIVEN else metrics.miss_rate,
            "False-alarm rate": metrics.false_alarm_rate,
            "AUROC": metrics.auroc,
            "Coverage": metrics.coverage,
            "Error when accepted": metrics.error_rate,
            "Level too high": metrics.too_high,
            "Level too low": metrics.too_low,
        }
        for metrics in (*result.tracks, *result.models)
    ]
    config = {"AUROC": st.column_config.NumberColumn(format="%.3f", help=_HELP["AUROC"])}
    table(pd.DataFrame(rows).dropna(axis=1, how="all"), "models", help=_HELP, column_config=config, key="standings")


def _thresholds(by_track: Mapping[str, float | None]) -> str | None:
    values = set(by_track.values())
    return "by track" if len(values) > 1 else text.threshold(*values, none="never") if values else None


def tests(pairs: Sequence[Pair], name: str, *, within: str = "Track") -> None:
    """A table of paired tests."""
    rows = [
        {
            within: pair.within or (figures.POOLED if any(other.within for other in pairs) else None),
            "A": pair.a,
            "B": pair.b,
            "Verdict": pair.verdict,
            "A minus B (points)": 100 * pair.difference,
            "Low": 100 * pair.low,
            "High": 100 * pair.high,
            "Cases": pair.n,
            "Only A": pair.only_a,
            "Only B": pair.only_b,
            "p": pair.p_value,
            "p (Holm)": pair.p_holm if any(other.p_holm != other.p_value for other in pairs) else None,
        }
        for pair in pairs
    ]
    config = dict.fromkeys(("A minus B (points)", "Low", "High"), st.column_config.NumberColumn(format="%+.1f"))
    config |= {column: st.column_config.NumberColumn(format="%.3g", help=_HELP[column]) for column in ("p", "p (Holm)")}
    table(pd.DataFrame(rows).dropna(axis=1, how="all"), name, help=_HELP, column_config=config)


def cost_and_speed(workspace: Workspace, result: Comparison, colours: Colours) -> None:
    models = [offer for offer in result.offers if not offer.baseline]
    titles = {"cost_per_million": "cost", "latency_p50_ms": "median latency", "latency_p95_ms": "p95 latency"}
    help = "A filled dot is on the frontier: nothing else, the dotted trivial rules included, is as good for less."
    for column, (axis, title) in zip(st.columns(3), titles.items(), strict=True):
        unknown = [offer.name for offer in models if getattr(offer, axis) is None]
        remedy = f"Set a price with {Action.PRICE}." if title == "cost" else "Import a latency_ms column."
        gap = f"The {title} of {listed(unknown)} is unknown. {remedy}" if unknown else ""
        with column:
            if len(unknown) == len(models):
                st.info(text.plain(gap))
            else:
                figure = figures.value_figure(result, axis, colours)
                chart(figure, f"{result.quality.capitalize()} against {title}", caption=gap, help=help)
    rows = [
        {
            "Model or rule": offer.name,
            result.quality.capitalize(): offer.quality,
            "Per million": money(offer.cost_per_million),
            "Median latency": text.ms(offer.latency_p50_ms),
            "p95 latency": text.ms(offer.latency_p95_ms),
            "On the frontier of": ", ".join(titles[axis] for axis in offer.frontier),
        }
        for offer in result.offers
    ]
    shown = pd.DataFrame(rows)
    numbers = {axis: [getattr(offer, axis) for offer in result.offers] for axis in titles}
    table(shown, "cost-and-speed", download=shown.iloc[:, [0, 1, -1]].assign(**numbers))
    if examples := [offer.name for offer in models if workspace.settings.price(offer.name).example]:
        st.caption(text.plain(f"The prices of {listed(examples)} are examples."))


def disagreements(result: Comparison) -> None:
    split = result.disagreement
    if not split.count:
        st.info("The models decide every shared case alike.")
        return
    st.caption(text.plain(f"They disagree on {split.count:,} of {split.total:,} cases: {text.rate(split)}."))
    case_list(result.disagreements(most=MOST_CASES), "disagreements", total=split.count, command="compare")


def case_list(frame: pd.DataFrame, name: str, *, total: int, command: str) -> None:
    table(frame, name)
    if total > len(frame):
        st.caption(f"These are the first {len(frame):,} of {total:,}. `cutline {command} -o FILE` writes them all.")
