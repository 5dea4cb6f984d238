"""Live boards and UI basics on seeded random scores, for test_slider.py."""

import time

import numpy as np
import pandas as pd
import streamlit as st

from cutline.figures.theme import NEGATIVE, POSITIVE, escape, model_colours, new_figure
from cutline.schema.results import Notice
from cutline.stats.sweep import Sweep
from cutline.stats.wilson import wilson
from cutline.ui import text
from cutline.ui.charts import chart
from cutline.ui.slider import (
    Chart,
    Confusion,
    Line,
    Mark,
    Note,
    Point,
    Range,
    Readout,
    Slider,
    literal,
    live_board,
    move,
    moved,
    position,
)
from cutline.ui.tables import table

ODD_NAME = "<b>{x}</b> %{y} $a$"
SAVED = 0.1 + 0.2
HOSTILE = [
    "**a** _b_ `c` ~~d~~ snake_case <b>e</b> &amp; \\* a|b {x}",
    ":smile: :+1: :material/home: :red[x] :streamlit: a:b 12:30",
    "![i](http://127.0.0.1/i.png) http://127.0.0.1/a www.example.com me@example.com",
    "$1 and $2, a -> b <- c <-> d -- e >= f <= g ~= h",
    "# title",
    "1. first",
    "- item",
    "---",
]

_rng = np.random.default_rng(0)
GOLD = _rng.random(6000) < 0.3
_logits = {name: _rng.normal(gap * (GOLD - 0.5), 1.2) for name, gap in [("a", 3), ("b", 2), ("c", 3), ("d", 1)]}
SCORES = {
    "fine": 1 / (1 + np.exp(-_logits["a"])),
    "tied": np.round(1 / (1 + np.exp(-_logits["b"])), 2),
    "crowded": 1 / (1 + np.exp(-6 * _logits["c"])),
    ODD_NAME: np.round(_logits["d"] * 10, 1),
}
COLOURS = model_colours(SCORES)


def model_slider(key, name):
    sweep = Sweep(SCORES[name], GOLD)
    value = position(key, name, 0.5)
    stops = sweep.thinned(400, keep=[sweep.stop(value)])
    tp, fp = sweep.tp[stops], sweep.fp[stops]
    fn, tn = sweep.positives - tp, sweep.negatives - fp
    miss = wilson(fn, sweep.positives)
    return Slider(
        id=name,
        label=name,
        colour=COLOURS[name],
        thresholds=sweep.thresholds[stops],
        value=value,
        columns={
            "tp": tp,
            "fp": fp,
            "fn": fn,
            "tn": tn,
            "miss": miss,
            "over": miss.value > 0.5,
            "precision": wilson(tp, tp + fp),
            "alarms": wilson(fp, sweep.negatives),
            "flagged": wilson(tp + fp, sweep.n),
            "saving": 1500 - 0.61 * (tp + fp),
        },
        headline=literal(name) + " misses {miss} of positives and flags {flagged} of all cases.",
        readouts=[
            Readout("Miss rate", "miss", help="The share of positives that are not flagged."),
            Readout("False alarms", "alarms", help="The share of negatives that are flagged."),
            Readout("Precision", "precision", undefined="nothing flagged"),
            Readout("Flagged", "flagged"),
            Readout("Saving", "saving", "money", tone="saving", detail="per month"),
        ],
        confusion=Confusion(),
        notes=[Note("Most positives are missed: {miss:rate}.", when="over", tone="warn")],
        marks=[Mark("saved", SAVED), Mark("recommended", 0.25)],
        certified=(miss.high < 0.1) & ~((miss.value > 0.02) & (miss.value < 0.04)),
        certified_label="at most 10% missed, at 95% confidence",
        ends=("flag more", "flag less"),
    )


def charts():
    scores = new_figure("Score", "Cases").update_layout(barmode="overlay")
    for name, cases, colour in (("negative", ~GOLD, NEGATIVE), ("positive", GOLD, POSITIVE)):
        scores.add_histogram(x=SCORES["fine"][cases], name=name, marker_color=colour, opacity=0.7, nbinsx=25)
    roc = new_figure("False alarms", "Miss rate", x_percent=True, y_percent=True, x_log=True, x_range=(-3, 0))
    roc.update_yaxes(range=(1, 0))
    misses = new_figure("Flagged", "Miss rate", x_percent=True, y_percent=True)
    for name, score in SCORES.items():
        sweep = Sweep(score, GOLD)
        stops = sweep.thinned(200)
        line = {"y": 1 - sweep.tp[stops] / sweep.positives, "name": escape(name), "line_color": COLOURS[name]}
        roc.add_scatter(x=sweep.fp[stops] / sweep.negatives, showlegend=False, **line)
        misses.add_scatter(x=sweep.flagged[stops] / sweep.n, **line)
    return [
        Chart(scores, "Scores", markers=[Line(slider="fine")], caption="Cases right of the line are flagged."),
        Chart(roc, "Log and reversed", markers=[Point("alarms", "miss")], help="Both axes are awkward."),
        Chart(misses, "Misses", markers=[Range("flagged", "miss", "miss.low", "miss.high")]),
    ]


def models():
    key = st.sidebar.selectbox("Scale", ["raw", "calibrated"])
    st.sidebar.button("Preset", on_click=move, args=(key, "fine", 0.75))
    if st.sidebar.toggle("Push down"):
        st.info("This moves the board to another place in the page.")
    sliders = [model_slider(key, name) for name in list(SCORES)[: int(st.query_params.get("n", 4))]]
    live_board(key, sliders, charts())
    st.text(f"committed {position(key, 'fine', 0.5)!r} {moved(key, 'fine')}")


def joint():
    values = {name: position("both", name, 0.5) for name in ("fine", "tied")}
    if moved("both", "fine"):
        time.sleep(float(st.query_params.get("delay", 0)))
    sliders = []
    for name, other in (("fine", "tied"), ("tied", "fine")):
        sweep = Sweep(SCORES[name], GOLD)
        stops = sweep.thinned(400, keep=[sweep.stop(values[name])])
        passes = np.zeros(len(GOLD), bool) if values[other] is None else SCORES[other] >= values[other]
        both = sweep.rates(stops, hits=(passes, False))
        panel = {"headline": "Both flag {both.count} cases.", "readouts": [Readout("Both", "both")]}
        table = {"thresholds": sweep.thresholds[stops], "value": values[name], "columns": {"both": both}}
        sliders.append(Slider(id=name, label=name, **table, **(panel if name == "fine" else {})))
    figure = new_figure("Threshold", "Both", y_percent=True, x_range=(0, 1), y_range=(0, 1))
    live_board("both", sliders, [Chart(figure, "Both", markers=[Point("threshold", "both")])], joint=True)


def basics():
    text.answer(HOSTILE[0])
    text.notices([Notice("odd", line) for line in HOSTILE])
    st.radio("Names", HOSTILE, format_func=text.plain)
    st.multiselect("Models", list(SCORES))
    st.segmented_control("View", ["one", "two"])
    table(pd.DataFrame({"=name": ["=1+1", "plain"], "miss": [wilson(k, 8).at(0) for k in (1, 2)]}), "odd/cases")
    chart(charts()[2].figure, "Misses", caption="A static chart.")


if __name__ == "__main__":
    st.set_page_config(layout="wide")
    st.navigation([st.Page(page) for page in (models, joint, basics)]).run()
