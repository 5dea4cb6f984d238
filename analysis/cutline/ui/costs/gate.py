"""The Review cost page, for a gate that skips an expensive call."""

from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from cutline.figures.costs import gate_mixes, gate_saving
from cutline.rules.presets.gate import MIXES, Gate, GateRule
from cutline.rules.run.default_models import best_ranker
from cutline.schema.results import percent
from cutline.schema.wording import money
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace
from cutline.ui import page, url_state
from cutline.ui.costs.prices import ask_for_prices, price_editor
from cutline.ui.costs.readouts import show_notices
from cutline.ui.rule.editor import RuleEditor, edit
from cutline.ui.rule.goal import looked_at, pick_goal
from cutline.ui.rule.guarantee import guarantee_section
from cutline.ui.rule.opening import model_names, saved_goal, saved_rule
from cutline.ui.rule.panel import INTERVAL, curve_of, readout, rule_slider, save_and_describe, saving_words
from cutline.ui.slider import Chart, Point, Readout, literal, live_board
from cutline.ui.tables import table
from cutline.ui.text import plain, rate

_ON_LOW = {"skip": "skips the call", "retrieve": "retrieves more"}


def gate_view(workspace: Workspace, sample: Sample, top: Any, row: Any) -> None:
    """`top` and `row` are the page's two rows of controls."""
    rule = saved_rule(workspace, sample, GateRule)
    with top:
        usual = rule.models[0].name if rule else best_ranker(sample)
        help = "The model that scores every request. A positive is one that is worth the call."
        model = url_state.choice("Gate", sample.models, "screen", default=usual, help=help, width=190)
        help = "Skip the expensive call, or keep it and pay for more retrieval first."
        on_low = url_state.choice(
            "A low score", _ON_LOW, "on_low", default=rule.options.get("on_low") if rule else None, help=help, width=190
        )
    own = rule if model_names(rule) == (model,) else None
    with row:
        searched = looked_at("gate", sample, [model])
        goal, _ = pick_goal(GateRule, "miss", saved_goal(rule), searched=searched)
        price_editor(workspace, sample, [model], ("volume", "prevalence", "call_cost", "retrieve_cost"))
    system = GateRule(workspace, sample, model, on_low=on_low)
    editor = edit(
        system,
        goal,
        key=f"gate|{sample.selection!r}|{model}",
        saved=own,
        defaults={system.main: system.first.usual(0.1)},
    )
    result: Gate = editor.choice.result()
    save_and_describe(workspace, editor, row)
    needed = ["call_cost"] if system.skips else ["call_cost", "retrieve_cost"]
    ask_for_prices(workspace, sample, system.unpriced, needed)
    show_notices((*result.warnings, *editor.warnings))
    _board(editor, result, page.colours(workspace)[model])
    _quality(result)
    _mixes(result)
    guarantee_section([editor])


def _board(editor: RuleEditor[GateRule], result: Gate, colour: str) -> None:
    system, curve, priced = result.system, curve_of(editor, "call"), result.saving is not None
    paid, saved = system.cases.recent(
        ("by mix", system.key, system.stated, curve.thresholds.tobytes()), lambda: system.by_mix(curve.thresholds)
    )
    by_mix = saved if priced else 1 - paid
    columns = saving_words(curve.saving) | {
        "gain": curve.saving if priced else 1 - curve.paid_rate.value,
        **{f"mix{i}": mix for i, mix in enumerate(MIXES)},
        **{f"gain{i}": gain for i, gain in enumerate(by_mix)},
    }
    side = "from" if system.sign > 0 else "up to"
    slider = rule_slider(
        editor,
        "call",
        label=f"{'Call' if system.skips else 'Call at once'} {side} this score of {system.model}",
        help=f"{'Below' if system.sign > 0 else 'Above'} the threshold, the gate {_ON_LOW[system.on_low]}.",
        colour=colour,
        columns=lambda _: columns,
        headline=_headline(result),
        readouts=_readouts(result),
        notes=editor.notes,
        none_label="every score is low",
        ends=("call more", "skip more") if system.skips else ("retrieve less", "retrieve more"),
    )
    charts = []
    if result.miss_rate.value is not None:
        figure = gate_saving(curve, result.max_saving, colour, priced=priced)
        help = "Anything saved above the dashed line comes from requests that needed the money spent."
        charts.append(Chart(figure, "What misses buy", help=help, markers=[Point("miss_rate", "gain")]))
    if result.prevalence is not None and not np.isnan(by_mix).any():
        figure = gate_mixes([mix.max_saving for mix in result.by_mix], by_mix, result.prevalence, priced=priced)
        help = "Each dot is this threshold on traffic with another share of positives. They are estimates."
        dots = [Point(f"mix{i}", f"gain{i}") for i in range(len(MIXES))]
        charts.append(Chart(figure, "In other traffic", help=help, markers=dots))
    live_board(editor.key, [slider], charts)


def _headline(result: Gate) -> str:
    if result.system.skips:
        text = "keeps {paid_rate} of calls and skips {miss_rate} of those that were needed."
        against = "making every call"
    else:
        text = "retrieves more for {paid_rate} of requests, while {unserved_rate} need that and go without."
        against = "always retrieving more"
    if result.saving is not None:
        text += f" It {{verb}} {{size:percent}} {{against}} {against}."
    if result.max_saving is not None:
        text += f" A perfect, free gate would save {percent(result.max_saving)}."
    return f"{literal(result.model)} {text}"


def _readouts(result: Gate) -> list[Readout]:
    skips, mixed = result.system.skips, result.assumptions.prevalence is not None
    paid = "the call" if skips else "more retrieval"
    lost = "skipped" if skips else "sent for retrieval that they did not need"
    return [
        readout(result.system.paid, reweighted=mixed),
        Readout("Miss rate", "miss_rate", undefined="no positives", help=f"Positives that are {lost}.{INTERVAL}"),
        Readout(
            "Net saving",
            "saving",
            "percent",
            tone="saving",
            detail=f"ceiling {percent(result.max_saving)} at {percent(result.prevalence)} positives",
            undefined="the call is free" if result.no_gate_cost_per_million == 0 else "needs prices",
            help=f"Against paying for {paid} on every request, after the gate's own cost.",
        ),
        Readout(
            "Per million",
            "cost_per_million",
            "money",
            detail="of which the gate {gate_cost_per_million:money}",
            undefined="needs prices",
            help=f"The cost of a million requests. With {paid} on each: {money(result.no_gate_cost_per_million)}.",
        ),
        Readout(
            "Per month",
            "cost_per_month",
            "money",
            undefined="needs a volume and prices",
            help="At your monthly volume.",
        ),
        readout(result.system.unserved, reweighted=mixed),
    ]


def _quality(result: Gate) -> None:
    st.subheader("The gate's accuracy is not the quality of your answers", anchor=False)
    paid = "the call" if result.system.skips else "more retrieval"
    left, right = st.columns(2, border=True)
    left.markdown(
        f"**The gate, measured.** It agrees with the label on {plain(rate(result.gate_accuracy))} of these cases. "
        f"It scores {plain(rate(result.miss_rate))} of positives low, and {plain(rate(result.false_alarm_rate))} of "
        "negatives high."
    )
    right.markdown(
        f"**End to end, not measured.** {plain(rate(result.unserved_rate))} of requests needed {paid} and go without. "
        "How many final answers that spoils depends on what follows the gate. To measure it, label the final answers "
        "as a track of their own."
    )


def _mixes(result: Gate) -> None:
    if result.by_mix[0].paid_rate is None:
        return
    with st.expander("The saving in other traffic, as a table"):
        rows = [
            {
                "Share of positives": percent(mix.prevalence),
                "Calls kept" if result.system.skips else "Retrieves more": percent(mix.paid_rate),
                "Net saving": "unknown" if mix.saving is None else percent(mix.saving),
                "A perfect, free gate": "unknown" if mix.max_saving is None else percent(mix.max_saving),
            }
            for mix in result.by_mix
        ]
        table(pd.DataFrame(rows), "gate-saving-by-mix")
