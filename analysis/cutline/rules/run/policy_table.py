"""The rule that stands for each track in the table of the whole policy, and what it costs at each threshold."""

from dataclasses import dataclass

import numpy as np

from cutline.policy import Rule
from cutline.rules.assumptions import assumed
from cutline.rules.cost import MILLION
from cutline.rules.goals import Goal
from cutline.rules.measure import mean_of
from cutline.rules.population import Over
from cutline.rules.presets.accept import AcceptRule
from cutline.rules.presets.flag import FlagRule
from cutline.rules.presets.single import SingleRule
from cutline.rules.run.recommending import recommend
from cutline.rules.run.single import single_rule
from cutline.rules.saved.reopening import reopen
from cutline.rules.saved.saving import saved_in_slot
from cutline.schema.arrays import Floats
from cutline.schema.selection import Selection
from cutline.store.workspace import Workspace


@dataclass(frozen=True, eq=False)
class TrackRule:
    kind: SingleRule
    #: None for a track with no saved rule of one threshold: it then gets its best model and the usual budget.
    saved: Rule | None
    goal: Goal | None


def track_rule(workspace: Workspace, selection: Selection) -> TrackRule:
    for name in (FlagRule.name, AcceptRule.name):
        if rule := saved_in_slot(workspace, (name, selection.tracks, selection.question)):
            kind = reopen(workspace, rule)
            assert isinstance(kind, SingleRule)
            return TrackRule(kind, rule, None if "queue" in rule.data else Goal.of(rule))
    sample = workspace.sample(selection, or_traffic=True)
    if not sample.n:
        return TrackRule(single_rule(sample, sample.models_with_traffic[0]), None, None)
    goal = Goal.limiting((FlagRule if sample.outcome is not None else AcceptRule).limited[0])
    best = recommend(workspace, sample.selection, goal)
    return TrackRule(single_rule(sample, best.model or best.models[0].model), None, goal)


def cost_per_million(workspace: Workspace, kind: SingleRule, acted: Floats) -> Floats:
    """The model's own cost; and where its price is stated, a review or call for each flagged or held case."""
    cases, stated = kind.population.over(Over.TRAFFIC), assumed(workspace, kind.cases)
    own = mean_of(cases, cases.spend(0, workspace.settings.price(kind.model)).cost)
    further = stated.reviewer_cost if stated.reviewer_cost is not None else stated.call_cost or 0.0
    return np.asarray(MILLION * (own + further * (acted if kind.scale.on_score else 1 - acted)))
