"""The panel of a rule that allows, reviews or blocks."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from cutline.figures.theme import POSITIVE
from cutline.figures.thresholds import score_histogram
from cutline.rules.goals import Goal
from cutline.rules.presets.band import ALLOW, BLOCK, BandFigures, BandRule
from cutline.rules.presets.table_rule import Curve
from cutline.rules.scale import Scale
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace
from cutline.studies.histograms import histogram
from cutline.ui import page
from cutline.ui.combined.evidence import held_out_sentence
from cutline.ui.combined.setup import Setup
from cutline.ui.costs.prices import ask_for_prices
from cutline.ui.rule.claims import claim_notes, standing
from cutline.ui.rule.editor import RuleEditor, edit
from cutline.ui.rule.guarantee import guarantee_section
from cutline.ui.rule.panel import curve_of, readout, rule_slider, save_and_describe
from cutline.ui.slider import Chart, Line, Readout, live_board
from cutline.ui.text import notices


def band_view(workspace: Workspace, sample: Sample, setup: Setup, goal: Goal, row: Any) -> None:
    rule, [model] = setup.saved(BandRule.name), setup.models
    kind = BandRule(workspace, sample, model, Scale.of(rule) if rule else None)
    defaults = {ALLOW: kind.first.sweep.threshold(len(kind.first.sweep) - 1), BLOCK: None}
    editor = edit(kind, goal, key=f"band|{sample.selection!r}|{model}|{kind.scale!r}", saved=rule, defaults=defaults)
    result: BandFigures = editor.choice.result()
    save_and_describe(workspace, editor, row)
    notices((*result.warnings, *editor.warnings))
    _board(editor, page.colours(workspace)[model])
    ask_for_prices(workspace, sample, [], ("reviewer_cost",))
    held_out_sentence(kind, goal)
    if goal.confidence:
        guarantee_section([editor], {ALLOW: "Allowing", BLOCK: "Blocking"})


def band_headline(curve: Curve) -> str:
    if np.isnan(curve.miss_rate.value).all() or np.isnan(curve.false_alarm_rate.value).all():
        return "sends {review_rate} of cases to review, and blocks {block_rate}. These labels cannot show its mistakes."
    return (
        "lets {miss_rate} of positives through, wrongly blocks {false_alarm_rate} of negatives, "
        "and sends {review_rate} of cases to review."
    )


def _board(editor: RuleEditor[BandRule], colour: str) -> None:
    kind, thresholds = editor.kind, editor.choice.thresholds
    keep = [*thresholds.values(), *(value for name in thresholds for value in editor.marked(name).values())]
    headline = f"It {band_headline(kind.point(thresholds))}"
    words: dict[str, Any] = {
        "headline": headline,
        "readouts": _readouts(kind),
        "notes": claim_notes(editor),
        "none_label": "never",
    }
    sliders = []
    for name, label, own_colour in ((ALLOW, "Review from", colour), (BLOCK, "Block from", POSITIVE)):
        slider = rule_slider(
            editor,
            name,
            label=label,
            colour=own_colour,
            curve=curve_of(editor, name, keep),
            columns=partial(standing, editor, name),
            **words,
        )
        sliders.append(
            replace(slider, marks=[replace(mark, label=f"{mark.label} {name}") for mark in slider.marks[:1]])
        )
    figure = kind.first.cached(
        "band histogram",
        lambda: score_histogram(histogram(kind.first.sweep, raw=kind.raw), kind.scale.name, accept=False),
    )
    chart = Chart(
        figure, "Allowed on the left, blocked on the right", markers=[Line(slider=ALLOW), Line(slider=BLOCK)], wide=True
    )
    live_board(editor.key, sliders, [chart], joint=True, one_rail=True)


def _readouts(kind: BandRule) -> list[Readout]:
    return [
        *map(readout, kind.metrics),
        Readout("Reviews a day", "reviews_per_day", "count", undefined="no times or volume"),
        Readout(
            "Review cost",
            "cost_per_million",
            "money",
            detail="a million; {cost_per_day:money} a day",
            undefined="no price",
        ),
    ]
