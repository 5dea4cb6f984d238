"""The Review cost page, for a screen in front of a reviewer."""

from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from cutline.figures.costs import extra_misses, latency, review_misses, review_saving
from cutline.policy import Rule
from cutline.rules.assumptions import assumed
from cutline.rules.choice import held_out_for
from cutline.rules.metrics import REVIEW_RATE
from cutline.rules.presets.review import FLAGGED_AT_ONCE, ReviewRule
from cutline.rules.presets.review_results import Review
from cutline.rules.presets.table_rule import Curve
from cutline.rules.run.default_models import cheap_and_expensive
from cutline.rules.scale import Scale, scored
from cutline.schema.results import percent
from cutline.schema.wording import money
from cutline.stats.no_miss import NoMissTrials
from cutline.stats.splits import Splits
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace
from cutline.ui import page, url_state
from cutline.ui.background import run_in_background
from cutline.ui.charts import chart
from cutline.ui.costs.prices import ask_for_prices, price_editor
from cutline.ui.costs.readouts import latency_readout, show_notices, times
from cutline.ui.rule.editor import RuleEditor, edit, last_dragged
from cutline.ui.rule.goal import looked_at, pick_goal
from cutline.ui.rule.guarantee import guarantee_section
from cutline.ui.rule.opening import model_names, saved_goal, saved_rule
from cutline.ui.rule.panel import INTERVAL, curve_of, readout, rule_slider, save_and_describe, saving_words
from cutline.ui.slider import Chart, Mark, Note, Point, Readout, literal, live_board
from cutline.ui.tables import table
from cutline.ui.text import count, plain

ASSUMED = "(assumed)"
_REVIEWER = ("reviewer_cost", "reviewer_recall", "reviewer_false_alarms")


def review_view(workspace: Workspace, sample: Sample, top: Any, row: Any) -> None:
    """`top` and `row` are the page's two rows of controls."""
    rule = saved_rule(workspace, sample, ReviewRule)
    with top:
        screen, reviewer = _pick_models(workspace, sample, rule)
    own = rule if model_names(rule)[:1] == (screen,) else None
    with row:
        searched = looked_at("review", sample, [screen])
        goal, more = pick_goal(ReviewRule, "dropped", saved_goal(rule), searched=searched)
        with more:
            flagging, verdict = _pick_options(sample, own, reviewer)
        stated = ("volume", "prevalence", *(() if reviewer else (*_REVIEWER, "reviewer_ms")))
        price_editor(workspace, sample, [screen, reviewer] if reviewer else [screen], stated)
    if reviewer is None and not set(_REVIEWER[1:]) <= set(assumed(workspace, sample).stated):
        st.info("With no saved verdicts, state the reviewer's price and how good it is. The result is then assumed.")
        ask_for_prices(workspace, sample, [], _REVIEWER)
        return
    system = ReviewRule(workspace, sample, screen, reviewer, reviewer_threshold=verdict)
    defaults = {"review": system.first.usual(0.1), **({"flag": None} if flagging else {})}
    editor = edit(system, goal, key=board_key(sample, screen), saved=own, defaults=defaults, fixed=system.complete({}))
    result: Review = editor.choice.result()
    save_and_describe(workspace, editor, row)
    ask_for_prices(workspace, sample, system.unpriced, () if reviewer else _REVIEWER)
    show_notices((*result.warnings, *editor.warnings), besides=["crossed"])
    _board(editor, result, page.colours(workspace)[screen], flagging=flagging)
    _against_reviewer(result)
    _unseen(system)
    guarantee_section([editor])


def board_key(sample: Sample, screen: str) -> str:
    return f"review|{sample.selection!r}|{screen}"


def _pick_models(workspace: Workspace, sample: Sample, rule: Rule | None) -> tuple[str, str | None]:
    saved = model_names(rule)
    cheap, expensive = (*saved, None)[:2] if saved else cheap_and_expensive(workspace, sample, Scale("score"))
    if not saved and (dragged := last_dragged(sample)) not in (None, expensive):
        cheap = dragged
    screen = url_state.choice(
        "Screen", sample.models, "screen", default=cheap, help="The cheap model that sees every case.", width=190
    )
    options = {**{model: model for model in sample.models if model != screen}, ASSUMED: "a person"}
    help = "The model whose saved verdicts, mistakes included, stand for the review."
    reviewer = url_state.choice("Reviewer", options, "reviewer", default=expensive or ASSUMED, help=help, width=190)
    return screen, None if reviewer == ASSUMED else reviewer


def _pick_options(sample: Sample, rule: Rule | None, reviewer: str | None) -> tuple[bool, float | None]:
    saved = rule.thresholds if rule else {}
    verdict = saved.get("verdict") if model_names(rule)[1:] == (reviewer,) else None
    help = "Adds a second slider. A case that scores that high is flagged at once, which saves its review."
    flagging = url_state.toggle("Flag sure cases without review", "flagging", default="flag" in saved, help=help)
    if reviewer and sample.answers(reviewer).raw:  # its scores give no verdict by themselves
        scores = scored(sample, reviewer, Scale("score"))
        low, high = sorted(scores.sweep.thresholds[[1, -1]].tolist())
        label, usual = f"The reviewer flags {'from' if scores.sign > 0 else 'up to'}", scores.usual(0.5)
        usual, step = usual if verdict is None else verdict, (high - low) / 20 or 1
        return flagging, url_state.number(
            label, "verdict", usual, low=min(low, usual), high=max(high, usual), step=step
        )
    help = "Off: the verdict is the reviewer's own answer, which for yes or no means a score from 0.5."
    if reviewer and url_state.toggle("Set the reviewer's threshold", "judging", default=verdict is not None, help=help):
        usual = 0.5 if verdict is None else verdict
        return flagging, url_state.number("The reviewer flags from", "verdict", usual, low=0, high=1, step=0.05)
    return flagging, None


def _board(editor: RuleEditor[ReviewRule], result: Review, colour: str, *, flagging: bool) -> None:
    system, marks = result.system, []
    side = "from" if system.sign > 0 else "up to"
    if result.break_even_threshold is not None and result.screen_cost_per_million:
        help = "Left of this, the screen costs more than the reviews that it spares."
        marks.append(Mark("break-even", result.break_even_threshold, help=help))
    curve = curve_of(editor, "review", (mark.value for mark in marks))
    slider = partial(rule_slider, editor, colour=colour, columns=_columns)
    sliders = [
        slider(
            "review",
            label=f"Review {side} this score of {system.model}",
            help=f"A case goes to the reviewer when the screen's score is {system.reaching} this. The rest pass.",
            headline=_headline(result),
            readouts=_readouts(result, flagging=flagging),
            notes=[*_notes(result), *editor.notes],
            marks=marks,
            none_label="review nothing",
            ends=("review more", "review less"),
        )
    ]
    if flagging:
        help = f"A case {system.reaching} this score is flagged on the screen's word alone."
        ends = ("trust the screen more", "trust it less")
        sliders.append(slider("flag", label=f"Flag without review {side}", help=help, none_label="never", ends=ends))
    live_board(editor.key, sliders, _charts(curve, result, colour), joint=flagging)


def _columns(curve: Curve) -> dict[str, Any]:
    return saving_words(curve.saving) | {"loss": (curve.saving < 0) & (curve.saving_ignoring_screen > 0)}


def _headline(result: Review) -> str:
    text = f"{literal(result.screen)} sends {{review_rate}} of cases to review"
    if result.saving is not None:
        text += " and {verb} {size:percent} {against} the reviewer alone"
    about = "about " * result.assumed
    if result.system.cases.weights:
        ours, alone = "{miss_rate} of", percent(result.reviewer_only.miss_rate.value)
    else:
        ours, alone = f"{{miss_rate.count}} of {result.miss_rate.total:,}", count(result.reviewer_only.misses)
    text += f". The system misses {about}{ours} positives, and the reviewer alone {about}{alone}."
    return f"Assumed reviewer: {text}" if result.assumed else text


def _readouts(result: Review, *, flagging: bool) -> list[Readout]:
    alone, mixed = result.reviewer_only, result.assumptions.prevalence is not None
    tag = " (assumed)" * result.assumed
    return [
        readout(REVIEW_RATE, reweighted=mixed),
        *[readout(FLAGGED_AT_ONCE, reweighted=mixed)] * flagging,
        Readout(
            "Saving",
            "saving",
            "percent",
            tone="saving",
            detail="{saving_ignoring_screen:percent} if the screen were free",
            undefined="the reviewer is free" if alone.cost_per_million == 0 else "needs prices",
            help="The share of the reviewer-only bill that is saved, after paying for the screen on every request.",
        ),
        Readout(
            "Per million",
            "cost_per_million",
            "money",
            detail="screen {screen_cost_per_million:money} + reviewer {reviewer_cost_per_million:money}",
            undefined="needs prices",
            help=f"The cost of a million requests. The reviewer alone: {money(alone.cost_per_million)}.",
        ),
        Readout(
            "Per month",
            "cost_per_month",
            "money",
            detail="screen {screen_cost_per_month:money} + reviewer {reviewer_cost_per_month:money}",
            undefined="needs a volume and prices",
            help=f"At your monthly volume. The reviewer alone: {money(alone.cost_per_month)}.",
        ),
        latency_readout(alone.latency, "The reviewer"),
        Readout(
            f"Miss rate{tag}",
            "miss_rate",
            undefined="no positives",
            help=f"Positives that the screen or the reviewer lets pass. The reviewer alone: {alone.miss_rate}.",
        ),
        Readout(
            f"False alarms{tag}",
            "false_alarm_rate",
            undefined="no negatives",
            help=f"Negatives that end up flagged. The reviewer alone: {alone.false_alarm_rate}.",
        ),
        Readout(
            "Catches dropped",
            "dropped",
            undefined="the reviewer catches nothing",
            help="Positives that the reviewer would flag but never sees. The budget is on this rate." + INTERVAL,
        ),
    ]


def _notes(result: Review) -> list[Note]:
    if result.saving is None:
        return []
    if result.break_even_threshold is None:
        return [Note("The screen costs more than the reviews it can spare, at every threshold.", tone="bad")]
    text = "It only seems to save: the screen costs more than the reviews it spares. It breaks even at "
    return [
        Note(
            f"{text}{result.system.shortest_threshold(result.system.main, result.break_even_threshold)}.",
            when="loss",
            tone="warn",
        )
    ]


def _charts(curve: Curve, result: Review, colour: str) -> list[Chart]:
    charts = []
    if result.saving is not None:
        help = "The gap between the lines is the screen's own cost. Below zero, the screen loses money."
        charts.append(
            Chart(review_saving(curve, colour), "Saving", help=help, markers=[Point("review_rate", "saving")])
        )
    if result.miss_rate.value is not None:
        figure = review_misses(curve, result.reviewer_only, colour)
        charts.append(Chart(figure, "Misses", markers=[Point("review_rate", "miss_rate")]))
    if result.latency.mean_ms is not None:
        figure = latency(curve.review_rate.value, "Sent to review", curve, colour)
        charts.append(Chart(figure, "Latency", markers=[Point("review_rate", "mean_ms")]))
    return charts


def _against_reviewer(result: Review) -> None:
    st.subheader("Against the reviewer alone", anchor=False)
    rows = [
        {
            "System": name + " (assumed)" * result.assumed,
            "Miss rate": system.miss_rate,
            "False alarms": system.false_alarm_rate,
            "Per million": money(system.cost_per_million),
            "Per month": money(system.cost_per_month),
            "Latency": times(system.latency),
        }
        for name, system in (("Screen, then reviewer", result), ("Reviewer alone", result.reviewer_only))
    ]
    table(pd.DataFrame(rows), "review-cost")
    if (prevalence := result.assumptions.prevalence) is not None:
        st.caption(f"Traffic, cost and latency are estimates for {plain(percent(prevalence))} positives.")
    if result.assumed:
        st.caption("An assumed reviewer errs regardless of the screen. A real one tends to fail on the same cases.")


def _unseen(system: ReviewRule) -> None:
    st.subheader("Does a threshold that adds no miss stay that way?", anchor=False)
    key = ("no miss", system.model, system.reviewer, system.reviewer_threshold)
    trials: NoMissTrials | None = run_in_background(
        system.cases, key, "Splitting", lambda report: held_out_for(system, None, Splits(progress=report))
    )
    if trials is None:
        return
    st.markdown(plain(trials.summary))
    if trials.splits:
        caption = (
            "This happens about half the time whatever the model, unless scores tie: the lowest catch is as likely to "
            "be in either half. Rely on a certified budget instead."
        )
        every = " With an assumed reviewer, every positive counts as a catch." * (system.reviewer is None)
        chart(extra_misses(trials), caption=caption + every)
