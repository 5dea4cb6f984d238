"""The one way from a bound rule and a goal, or given thresholds, to a result that may be saved."""

from dataclasses import replace
from typing import Any

from cutline.rules.assumptions import set_assumptions
from cutline.rules.choice import Choice, finished, out_of_reach
from cutline.rules.goals import Goal
from cutline.rules.preset import Preset
from cutline.rules.route import Thresholds
from cutline.rules.search import best_thresholds
from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.stats.splits import Splits
from cutline.store.workspace import Workspace


def run(
    workspace: Workspace, kind: Preset[Any], given: Thresholds | None, goal: Goal | None, splits: Splits, *, save: bool
) -> Any:
    """The kind's own `Result` at the thresholds `given`, or else at the goal's; `OutOfReach` if it has none."""
    if given is None and goal is None:
        remedy = f"Use {Option('threshold')} or {Option(kind.limited[0].limit)}."
        raise InputError("Give a threshold, or a budget to choose one by.", remedy=remedy)
    if goal and given is None and (given := best_thresholds(kind, goal, seed=splits.seed)) is None:
        return finished(workspace, out_of_reach(kind, goal, seed=splits.seed), save=save)
    assert given is not None
    choice = Choice(kind, given, goal, splits=splits.count, seed=splits.seed)
    unseen = choice.held_out(splits.progress) if goal or not kind.set_by_budget else None
    result = choice.result(unseen)
    if goal and unseen:
        result = replace(result, summary=f"{result.summary} {unseen.summary}")
    return keeping_assumptions(workspace, kind, finished(workspace, result, save=save))


def keeping_assumptions(workspace: Workspace, kind: Preset[Any], result: Any) -> Any:
    """A save also keeps what the user stated, which the costs rest on."""
    if result.saved and (stated := getattr(result, "assumptions", None)) and stated.stated:
        set_assumptions(workspace, kind.cases.selection, **stated.stated)
    return result


def budget(
    kind: Preset[Any] | type[Preset[Any]],
    limit: float | None,
    certify: bool,
    confidence: float | None,
    searched: int | None,
) -> Goal | None:
    """A limit on the kind's chief metric."""
    if limit is not None:
        return Goal.limiting(kind.limited[0], limit, confidence, searched, certify=certify)
    if confidence is not None:
        raise InputError("A certificate is for a budget.", remedy=f"Give {Option(kind.limited[0].limit)}.")
    return None
