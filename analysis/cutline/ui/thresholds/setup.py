"""The Thresholds page's own controls, and an editor for each model under them."""

import hashlib
from dataclasses import dataclass
from typing import TypeAlias

import streamlit as st

from cutline.policy import Rule
from cutline.rules.goals import Goal
from cutline.rules.metrics import ERROR_RATE
from cutline.rules.presets.accept import AcceptRule
from cutline.rules.presets.flag import FlagRule
from cutline.rules.presets.single import SingleRule
from cutline.rules.run.recommendation import Recommendation
from cutline.rules.run.single import on_splits
from cutline.rules.scale import Scale, read_together
from cutline.schema.errors import SelectionError
from cutline.schema.options import Action
from cutline.schema.results import Notice
from cutline.schema.selection import SINCE
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace
from cutline.ui import url_state
from cutline.ui.rule.editor import RuleEditor, edit
from cutline.ui.rule.goal import looked_at, pick_form, pick_goal
from cutline.ui.status import about_saved, overruling

_ALL = "(all)"
ModelEditor: TypeAlias = RuleEditor[SingleRule]


@dataclass(frozen=True)
class Setup:
    goal: Goal
    tune_on: str | None
    measure_on: str | None
    saved_scales: bool  # use the signal and calibrator of each model's saved rule

    @property
    def scale(self) -> Scale:
        return self.goal.scale


def pick_setup(sample: Sample, models: list[str], rules: list[Rule]) -> Setup:
    """The defaults are those of the track's saved `rules`."""
    goals = [goal for rule in rules if (goal := Goal.of(rule) or _stand_in(rule))]
    form = pick_form(
        goals, has_positive=sample.outcome is not None, timed=SINCE in sample.filters, labelled=bool(sample.n)
    )
    kind = AcceptRule if form == "error" else FlagRule
    saved = next((goal for goal in goals if goal.form == form), None)
    goal, more = pick_goal(kind, form, saved, searched=looked_at("thresholds", sample, models))
    with more:
        tune_on, measure_on = _splits(
            sample, next((rule.data.get("split") for rule in rules if rule.kind == kind.name), None)
        )
        rescaled = any(Scale.of(rule) not in (Scale("score"), Scale("confidence")) for rule in rules)
        help = "Off: the model's raw score or confidence. A threshold on one scale means nothing on the other."
        saved_scales = rescaled and url_state.toggle(
            "Use saved calibrators and signals", "scale", default=True, help=help
        )
    return Setup(goal, tune_on, measure_on, saved_scales)


def _stand_in(rule: Rule) -> Goal | None:
    """A threshold on a confidence shows only under an error budget."""
    return None if Scale.of(rule).on_score else Goal.limiting(ERROR_RATE)


def _splits(sample: Sample, saved: str | None) -> tuple[str | None, str | None]:
    splits = sample.values("split") if "split" in sample.fields else ()
    if len(splits) < 2:
        st.caption("Give the cases a `split` column to tune on one part and measure on another.")
        return None, None
    options = {_ALL: "all cases", **{split: split for split in splits}}
    if (tune_on := url_state.choice("Tune on", options, "tune_on", default=saved)) == _ALL:
        return None, None
    return tune_on, url_state.choice("Measure on", [s for s in splits if s != tune_on], "measure_on", default="test")


def board_key(sample: Sample, scale: Scale) -> str:
    """A threshold keeps its meaning under another filter or label set, so these are no part of the key."""
    chosen = sample.selection
    return repr(("thresholds", chosen.tracks, chosen.question, scale.kind, chosen.positive if scale.on_score else None))


def slider_id(model: str, scale: Scale, *, raw: bool) -> str:
    """It names any other scale, so that a position never moves from one to another."""
    return model if raw else f"{model}~{hashlib.sha256(repr(scale).encode()).hexdigest()[:8]}"


def model_editors(
    workspace: Workspace, sample: Sample, models: list[str], rules: list[Rule], setup: Setup
) -> tuple[list[ModelEditor], list[Notice]]:
    """A model that cannot be shown gives a notice in place of its editor."""
    editors, warnings = [], list[Notice]()
    if setup.tune_on is None:
        read_together(sample, models, setup.scale)
    for model in models:
        rule = next((rule for rule in rules if (rule.kind, rule.models[0].name) == (setup.scale.kind, model)), None)
        scale = Scale.of(rule) if rule and setup.saved_scales else setup.scale
        try:
            kind, leaks = on_splits(workspace, sample.selection, model, scale, setup.tune_on, setup.measure_on)
            editor = edit(
                kind,
                setup.goal,
                key=board_key(sample, scale),
                saved=rule if rule and Scale.of(rule) == scale else None,
                defaults={kind.main: kind.first.usual(FlagRule.usual)},
                ids={kind.main: slider_id(model, scale, raw=scale == setup.scale)},
            )
            warnings += (*editor.choice.out_of_range, *leaks, *editor.warnings, *kind.notices())
            editors.append(editor)
        except SelectionError as error:
            warnings.append(Notice("not_shown", str(error)))
    if not editors:
        raise SelectionError(" ".join(dict.fromkeys(notice.message for notice in warnings)))
    return editors, warnings


def leading(editors: list[ModelEditor], best: Recommendation) -> ModelEditor:
    """The model that the page's sentence is about, and so the panels at first."""
    saved = [editor for editor in editors if editor.saved]
    named = [editor for editor in editors if overruling(editor) or editor.kind.model == best.model]
    return next(iter([*filter(overruling, named), *named, *saved, *editors]))


def lead(editors: list[ModelEditor], best: Recommendation) -> str:
    """The sentence that the page leads with. It is about the goal, so a drag never makes it stale."""
    first, goal = leading(editors, best), best.goal
    if status := overruling(first):
        return about_saved(status)
    if best.model is None and not first.kind.cases.n and goal.form != "capacity":
        return (
            f"These cases have no labels, so a threshold shows only how much it flags. Certify one on {Action.LABEL}."
        )
    if best.model is None and "tuned" in first.marked(first.kind.main) and first.saved is None:
        return f"{best.summary} The sliders start at the plainly tuned threshold, which carries no promise."
    return best.summary
