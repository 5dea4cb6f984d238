"""Finds the saved rules that a page opens on, and opens a saved rule on its page."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from cutline.policy import Rule
from cutline.rules.goals import Goal
from cutline.rules.preset import Preset
from cutline.rules.saved.reopening import has_positive_of
from cutline.rules.saved.saving import saved_in_slot
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace
from cutline.ui import url_state
from cutline.ui.rule.goal import STEP_NAMES
from cutline.ui.slider import forget_all

#: By kind of rule: the page that edits it, and what that page must be told.
_PAGES: dict[str, tuple[str, dict[str, str]]] = {
    "flag": ("thresholds", {}),
    "accept": ("thresholds", {"goal": "error"}),
    "review": ("review_cost", {"use": "review"}),
    "gate": ("review_cost", {"use": "gate"}),
    "cascade": ("cascade", {}),
    "steps": ("agent_steps", {}),
    "sliced_flag": ("combined", {"combine": "slices"}),
    "sliced_accept": ("combined", {"combine": "slices", "goal": "error"}),
    "band": ("combined", {"combine": "band"}),
    "any": ("combined", {"combine": "any"}),
    "guard": ("combined", {"combine": "guard"}),
}
#: Parameters that would hide a saved rule, besides those of the track.
_SHARED = ("model", "by", "confidence", "way", "agent", "picker", "tasks", "steps_split", *STEP_NAMES.values())


def kinds_on(page: str) -> list[str]:
    return [kind for kind, (name, _) in _PAGES.items() if name == page]


def open_rule(rule: Rule) -> None:
    """Go to the rule's page, with every control and slider as it was saved."""
    page, stated = _PAGES[rule.kind]
    url_state.leave_track()
    for name in _SHARED:
        url_state.remember(name, None)
    forget_all()
    address = {"track": list(rule.tracks), **({"question": rule.question} if rule.question else {}), **stated}
    st.switch_page(f"pages/{page}.py", query_params=address)


def open_on_saved(workspace: Workspace, kinds: Sequence[str]) -> None:
    """Until the user has chosen a track or anything on it, show one that has a saved rule of these kinds."""
    known = workspace.catalog().tracks
    rules = [rule for rule in workspace.settings.rules() if rule.kind in kinds and set(rule.tracks) <= set(known)]
    if rules and all(url_state.get(name) is None for name in ("track", *url_state.OF_THE_TRACK)):
        url_state.remember("track", rules[0].tracks)


def rules_here(workspace: Workspace, kinds: Sequence[str], tracks: Sequence[str]) -> list[Rule]:
    """The saved rules of these kinds and tracks; first those of the kind that the controls ask for."""

    def asked(rule: Rule) -> bool:
        stated = _PAGES[rule.kind][1]
        return bool(stated) and all(url_state.get(name) == [value] for name, value in stated.items())

    rules = (rule for rule in workspace.settings.rules() if rule.kind in kinds and rule.tracks == tuple(sorted(tracks)))
    return sorted(rules, key=lambda rule: (not asked(rule), kinds.index(rule.kind)))


def saved_rule(workspace: Workspace, sample: Sample, kind: type[Preset[Any]]) -> Rule | None:
    """This selection's rule, if its thresholds are on this selection's positive class."""
    rule = saved_in_slot(workspace, (kind.name, sample.tracks, sample.selection.question))
    return rule if rule and has_positive_of(rule, sample) else None


def saved_rules(workspace: Workspace, sample: Sample, models: Sequence[str]) -> list[Rule]:
    """Each model's last rules with one threshold, on this question and positive class; those in the export first."""
    chosen, exported = sample.selection, workspace.settings.rules()
    found = (
        workspace.settings.rule_for(kind, chosen.tracks, chosen.question, model)
        for kind in kinds_on("thresholds")
        for model in models
    )
    return sorted(
        (rule for rule in found if rule and has_positive_of(rule, sample)), key=lambda rule: rule not in exported
    )


def model_names(rule: Rule | None) -> tuple[str, ...]:
    return tuple(model.name for model in rule.models) if rule else ()


def saved_goal(rule: Rule | None) -> Goal | None:
    return Goal.of(rule) if rule else None
