"""The fix of a rule that no walk can certify: it is tuned again on a random sample of its recent cases.

The sample is looked at when it has each of a few sizes that are fixed beforehand, and the looks share the risk.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile

import numpy as np

from cutline.labelling.drawn_sample import DrawnWorkspace
from cutline.labelling.plan import QueuePlan
from cutline.policy import Rule
from cutline.rules.choice import Choice, tuned
from cutline.rules.goals import Goal
from cutline.rules.preset import Outcomes
from cutline.rules.run.whole_policy import with_model
from cutline.rules.saved.reopening import kind_of, selection_of
from cutline.rules.search import advice, candidates
from cutline.schema.errors import SelectionError
from cutline.stats.certify import labels_needed
from cutline.store.cache import CACHE
from cutline.store.queues import FrozenCase
from cutline.store.workspace import Workspace

#: By look: its size against the first, and the equal parts of the risk of which it takes one.
LOOKS = ((1, 4), (2, 4), (4, 4), (8, 8), (16, 8))
#: The first look has this many times the fewest labels that could certify anything.
HEADROOM = 2
FEWEST, MOST = 100, 20_000


@dataclass(frozen=True, eq=False)
class Retuned:
    old: Rule
    #: The labels that the present look takes, and whether it has them all.
    size: int
    complete: bool
    #: The certified thresholds; or why the last look gave none.
    choice: Choice | None = None
    refusal: str = ""


def looks_for(goal: Goal, outcomes: Outcomes, available: int) -> list[int]:
    """From the share of the labelled cases that each limit counts, in the smallest part in which it must hold."""
    assert goal.confidence is not None
    judged, parts = outcomes.answered & outcomes.labelled, list(outcomes.parts.values()) or [outcomes.answered]
    needs = []
    for limit in goal.limits:
        counted = judged & outcomes.trials[limit.metric.limit].among
        share = (min(np.count_nonzero(counted & part) for part in parts) + 1) / (np.count_nonzero(judged) + 2)
        searched = LOOKS[0][1] * len(goal.limits) * len(parts)
        needs.append(labels_needed(limit.budget, goal.confidence, searched=searched) / share)
    first = max(50 * math.ceil(HEADROOM * max(needs) / 50), FEWEST)
    return sorted({min(first * times, available, MOST) for times, _ in LOOKS})


def retuned(
    workspace: Workspace, plan: QueuePlan, cases: Sequence[FrozenCase], labels: Mapping[int, str | None]
) -> Retuned:
    """`labels` are the queue's standing ones, by position."""
    assert plan.looks and plan.goal
    old, refusal = _old_rule(plan), ""
    given = tuple(takewhile(bool, (labels.get(position) or "" for position in range(plan.looks[-1]))))
    complete = [(size, parts) for size, (_, parts) in zip(plan.looks, LOOKS, strict=False) if size <= len(given)]
    for size, parts in reversed(complete):  # they all hold together, so the largest may go first
        state = (workspace.root, workspace.revision, workspace.settings.revision, plan.started, old.name)
        drawn = DrawnWorkspace(workspace, plan, [case.id for case in cases[:size]], given[:size])
        work = partial(_tuned, drawn, plan, old, replace(plan.goal, searched=parts), size)
        if isinstance(found := CACHE.get(("retuned", state, given[:size]), work, recent=True), Choice):
            return Retuned(old, size, True, found)
        refusal = refusal or found
    finished = len(complete) == len(plan.looks)
    return Retuned(old, plan.looks[len(complete) - finished], finished, refusal=refusal)


def _old_rule(plan: QueuePlan) -> Rule:
    """Under today's names."""
    assert plan.fix
    rule = replace(Rule.from_json(plan.fix["old"]), tracks=(plan.track,))
    for was, now in zip(rule.models, plan.models, strict=True):
        rule = rule if was.name == now else replace(with_model(rule, was.name, now), calibrator=rule.calibrator)
    return rule


def _tuned(drawn: DrawnWorkspace, plan: QueuePlan, old: Rule, goal: Goal, size: int) -> Choice | str:
    """Before the last look, it waits for every knob: a band could else settle for blocking nothing."""
    assert plan.looks
    selection = selection_of(old).replace(where=[(name, value) for name, value in plan.where])
    try:
        kind = kind_of(old).bind(drawn, replace(old, target=goal.target), selection)
        if (choice := tuned(kind, goal, splits=0)) is None:
            return "No thresholds can be certified on them."
    except SelectionError as error:
        return str(error)
    if size < plan.looks[-1] and (lacking := advice(candidates(kind, goal))):
        return lacking
    return choice if choice.claim.certificate else f"{choice.claim.summary} {advice(candidates(kind, goal))}".strip()
