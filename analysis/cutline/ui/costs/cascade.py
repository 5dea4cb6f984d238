"""The Cascade page's controls and live board."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import streamlit as st

from cutline.figures.costs import cascade_error, cascade_frontier, latency
from cutline.policy import Rule
from cutline.policy.presets import track_key
from cutline.rules.goals import Goal
from cutline.rules.metrics import LOCAL_SHARE
from cutline.rules.presets.abstaining import ACCEPTED_ERROR, PERSON_SHARE, AbstainingRule
from cutline.rules.presets.cascade import LAST_SHARE, CascadeRule, is_per_track
from cutline.rules.presets.cascade_results import Cascade
from cutline.rules.presets.table_rule import Curve
from cutline.rules.run.default_models import cheap_and_expensive
from cutline.rules.scale import SIGNAL_NAMES, Scale
from cutline.rules.search import candidates
from cutline.schema.errors import SelectionError
from cutline.schema.results import percent
from cutline.schema.wording import money
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace
from cutline.ui import url_state
from cutline.ui.costs.readouts import latency_readout
from cutline.ui.rule.claims import claim_notes, standing
from cutline.ui.rule.editor import RuleEditor, edit, last_dragged
from cutline.ui.rule.opening import model_names
from cutline.ui.rule.panel import INTERVAL, readout, rule_slider
from cutline.ui.slider import Chart, Note, Point, Readout, Slider, literal, live_board

#: Where a slider starts if it has no saved rule and no threshold keeps the budget.
USUAL_THRESHOLD = 0.9


@dataclass(frozen=True)
class Setup:
    models: tuple[str, ...]
    signal: str
    per_track: bool
    abstain: bool = False


def board_key(sample: Sample, models: Sequence[str], signal: str) -> str:
    return f"cascade|{sample.selection!r}|{tuple(models[:-1])}|{signal}"


def pick_ends(workspace: Workspace, sample: Sample, rule: Rule | None) -> tuple[str, str]:
    if len(sample.models) < 2:
        raise SelectionError("A cascade needs two models.", remedy="Import or score another model's answers.")
    tracks, shown = st.session_state.get("_cascade_ends", ((), ()))
    pooling = tracks != sample.tracks and set(tracks) & set(sample.tracks) and set(shown) <= set(sample.models)
    if pooling and not rule:
        for name, model in zip(("first", "last"), shown, strict=True):
            url_state.remember(name, [model])
    usual = model_names(rule) or cheap_and_expensive(workspace, sample, Scale("confidence"))
    if not rule and (dragged := last_dragged(sample)) not in (None, usual[-1]):
        usual = (dragged, usual[-1])
    help = "The cheap model. It sees every case, and its answer stands when it is sure enough."
    first = url_state.choice("First model", sample.models, "first", default=usual[0], help=help, width=165)
    others = [model for model in sample.models if model != first]
    help = "The last model asked. Its answer always stands."
    ends = first, url_state.choice("Fallback", others, "last", default=usual[-1], help=help, width=165)
    st.session_state["_cascade_ends"] = sample.tracks, ends
    return ends


def pick_abstain(rule: Rule | None) -> bool:
    help = "A person decides what the fallback is unsure of. The budget is then on all the accepted answers."
    return url_state.toggle("Then a person", "abstain", default=bool(rule and rule.options.get("abstain")), help=help)


def pick_setup(sample: Sample, ends: tuple[str, str], rule: Rule | None, more: Any, *, abstain: bool) -> Setup:
    middle, per_track = list[str](), False
    with more:
        if others := [model for model in sample.models if model not in ends]:
            help = "Asked between the two in this order, each with a threshold of its own."
            usual = [model for model in model_names(rule)[1:-1] if model in others]
            middle = url_state.choices("Middle models", others, "middle", default=usual, help=help)
        signals = {name: caption for name, caption in SIGNAL_NAMES.items() if name != "score"}
        help = "How sure a model is. Confidence is its top probability."
        signal = url_state.choice("Escalate on", signals, "sure_by", default=rule.signal if rule else None, help=help)
    if len(sample.tracks) > 1 and not abstain:
        help = "Give the first model a slider for each track."
        per_track = url_state.toggle(
            "One threshold per track", "per_track", default=bool(rule and is_per_track(rule.thresholds)), help=help
        )
    return Setup((ends[0], *middle, ends[1]), signal, per_track, abstain)


def cascade_editor(
    workspace: Workspace, sample: Sample, setup: Setup, goal: Goal, rule: Rule | None, *, follow_goal: bool = True
) -> RuleEditor[CascadeRule]:
    """The saved rule is used only if its thresholds are on the scales in view. Tracks start at the pooled one."""
    if setup.abstain:
        return _abstaining_editor(workspace, sample, setup, goal, rule)
    rule = None if rule and rule.options.get("abstain") else rule
    whole = len(sample.tracks) > 1 and rule is not None and not rule.options.get("one_against_rest")
    system = CascadeRule(
        workspace, sample, setup.models, signal=setup.signal, per_track=setup.per_track, whole_answer=whole
    )
    in_view = (setup.models[:-1], setup.signal, setup.per_track)
    own = rule if rule and (model_names(rule)[:-1], rule.signal, is_per_track(rule.thresholds)) == in_view else None
    shared = own.thresholds[system.main] if own else None
    defaults = dict.fromkeys(candidates(system, goal), shared if setup.per_track else USUAL_THRESHOLD)
    defaults |= dict.fromkeys(system.later, USUAL_THRESHOLD)
    key = board_key(sample, setup.models, setup.signal)
    start = None
    if setup.per_track and not own:
        pooled = cascade_editor(workspace, sample, replace(setup, per_track=False), goal, rule, follow_goal=False)
        start = {name: pooled.value(name if name in system.later else system.main) for name in defaults}
    fixed = {system.main: shared}
    return edit(system, goal, key=key, saved=own, defaults=defaults, start=start, fixed=fixed, follow_goal=follow_goal)


def _abstaining_editor(
    workspace: Workspace, sample: Sample, setup: Setup, goal: Goal, rule: Rule | None
) -> RuleEditor[CascadeRule]:
    system: CascadeRule = AbstainingRule(workspace, sample, setup.models, goal, signal=setup.signal)
    same = rule and rule.options.get("abstain") and (model_names(rule), rule.signal) == (setup.models, setup.signal)
    defaults = dict.fromkeys([system.main, *system.later], USUAL_THRESHOLD)
    key = f"abstaining|{sample.selection!r}|{setup.models}|{setup.signal}"
    return edit(system, goal, key=key, saved=rule if same else None, defaults=defaults)


def captions(system: CascadeRule) -> dict[str, str]:
    """By threshold name."""
    tracks = {track_key(track): track for track in system.tracks}
    return {name: system.model_at(name) for name in (system.main, *system.later)} | tracks


def board(editor: RuleEditor[CascadeRule], result: Cascade, budget: float, colours: Mapping[str, str]) -> None:
    system, sliders = editor.kind, list[Slider]()
    for name in editor.ids:
        model = system.model_at(name)
        sliders.append(
            rule_slider(
                editor,
                name,
                label=captions(system)[name] if ":" in name else f"{model} answers from this {system.scale.name}",
                help=f"The answer of {model} stands when its {system.scale.name} is at or above the threshold.",
                colour=colours[model],
                columns=partial(_columns, editor, name),
                none_label="escalate all",
                ends=("keep more", "escalate more"),
                **(
                    {}
                    if sliders
                    else _abstaining_panel(editor, result)
                    if result.person_share
                    else _panel(result, editor.notes)
                ),
            )
        )
    curve = system.along(system.main, result.later_thresholds)
    charts = [] if result.person_share else _charts(curve, result, budget, colours)
    live_board(editor.key, sliders, charts, joint=len(sliders) > 1)


def _columns(editor: RuleEditor[CascadeRule], name: str, curve: Curve) -> dict[str, Any]:
    return standing(editor, name, curve) | {
        "escalated": 1 - curve.local_share.value,
        "size": np.abs(curve.saving),
        "side": np.where(curve.saving < 0, "more", "less"),
        "clear": np.select([curve.lead_high < 0, curve.lead_low > 0], ["bad", "good"], ""),
        "worse": curve.last_on_escalated.value < curve.first_on_escalated.value,
    }


def _panel(result: Cascade, others: list[Note]) -> dict[str, Any]:
    first, last = result.first_only, result.last_only
    headline = (
        f"{literal(first.model)} answers {{local_share}} of cases. The cascade is right on {{accuracy}}, against "
        f"{percent(last.accuracy.value)} for {literal(last.model)} alone"
    )
    headline += "." if result.saving is None else ", and costs {size:percent} {side}."
    worse = (
        f"{literal(last.model)} is worse than {literal(first.model)} on the cases escalated to it: "
        "{last_on_escalated} right against {first_on_escalated}."
    )
    notes = [Note(worse, when="worse", tone="warn"), *others]
    return {"headline": headline, "readouts": _readouts(result), "notes": notes}


def _abstaining_panel(editor: RuleEditor[CascadeRule], result: Cascade) -> dict[str, Any]:
    headline = (
        f"{literal(result.models[0])} answers {{local_share}} of cases, and {{person_share}} go to a person. "
        "Of all the accepted answers, {accepted_error} are wrong."
    )
    readouts = [*map(readout, (ACCEPTED_ERROR, PERSON_SHARE, LOCAL_SHARE)), *_cost_readouts(result)]
    return {"headline": headline, "readouts": readouts, "notes": claim_notes(editor)}


def _readouts(result: Cascade) -> list[Readout]:
    alone, last = result.alone, result.last_only
    accuracies = ", ".join(f"{system.model} {percent(system.accuracy.value)}" for system in alone)
    independent = result.system.cases.groups is None and not result.system.cases.weights
    return [
        readout(LOCAL_SHARE),
        *[readout(LAST_SHARE)] * (len(alone) > 2),
        Readout("Accuracy", "accuracy", help=f"Of the final answers. Each model alone: {accuracies}.{INTERVAL}"),
        Readout(
            "Against the fallback",
            "lead",
            "points",
            tone="clear" if independent else None,
            detail="{lead_low:points} to {lead_high:points}"
            if independent
            else "wins {only_cascade}, loses {only_last}",
            help=f"The cascade's accuracy less that of {last.model} alone. The paired test is below.",
        ),
        Readout(
            "Local error",
            "local_error",
            undefined="nothing is kept local",
            help="The share of the first model's kept answers that are wrong. The budget is on this rate." + INTERVAL,
        ),
        *_cost_readouts(result),
    ]


def _cost_readouts(result: Cascade) -> list[Readout]:
    costs = ", ".join(f"{system.model} {money(system.cost_per_million)}" for system in result.alone)
    last = result.last_only
    return [
        Readout(
            "Per million",
            "cost_per_million",
            "money",
            detail=literal(f"fallback alone {money(last.cost_per_million)}"),
            undefined="needs prices",
            help=f"The cost of a million requests. An escalated case pays for every model asked. Alone: {costs}.",
        ),
        Readout(
            "Per month",
            "cost_per_month",
            "money",
            detail=literal(f"fallback alone {money(last.cost_per_month)}"),
            undefined="needs a volume and prices",
            help="At your monthly volume.",
        ),
        latency_readout(last.latency, last.model),
    ]


def _charts(curve: Curve, result: Cascade, budget: float, colours: Mapping[str, str]) -> list[Chart]:
    priced, colour = result.cost_per_million is not None, colours[result.models[0]]
    help = (
        "Diamonds are the models alone. The dashed line sends each case to the first or the last at random: a cascade "
        "is worth having only above it. The curves use one threshold for the first model on all tracks."
    )
    figure = cascade_frontier(curve, result.alone, colours, priced=priced)
    charts = [
        Chart(
            figure,
            "Cost and accuracy",
            help=help,
            markers=[Point("cost_per_million" if priced else "escalated", "accuracy")],
        ),
        Chart(cascade_error(curve, budget, colour), "Local error", markers=[Point("local_share", "local_error")]),
    ]
    if result.latency.mean_ms is not None:
        figure = latency(curve.local_share.value, "Kept local", curve, colour)
        charts.append(Chart(figure, "Latency", markers=[Point("local_share", "mean_ms")]))
    return charts
