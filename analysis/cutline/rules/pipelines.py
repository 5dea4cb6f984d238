"""Pricing a review, a skip gate or a cascade: at given thresholds, or at those that keep a budget."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from cutline.policy.presets import track_key
from cutline.rules.assumptions import Assumptions, set_assumptions
from cutline.rules.choice import Choice, OutOfReach, finished, out_of_reach
from cutline.rules.default_models import default_cascade
from cutline.rules.goals import Goal
from cutline.rules.kind import RuleKind
from cutline.rules.kinds.cascade import CascadeRule
from cutline.rules.kinds.cascade_results import Cascade
from cutline.rules.kinds.gate import Gate, GateRule
from cutline.rules.kinds.review import ReviewRule
from cutline.rules.kinds.review_results import Review
from cutline.rules.tuning import best_thresholds
from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.schema.results import Progress
from cutline.schema.selection import Selection
from cutline.stats.splits import SPLITS
from cutline.store.catalog import one_of
from cutline.store.workspace import Workspace


def review(
    workspace: Workspace,
    selection: Selection,
    *,
    screen: str | None = None,
    reviewer: str | None = None,
    threshold: float | None = None,
    flag_threshold: float | None = None,
    reviewer_threshold: float | None = None,
    assume: Assumptions | None = None,
    max_dropped: float | None = None,
    certify: bool = True,
    confidence: float | None = None,
    searched: int | None = None,
    splits: int = SPLITS,
    seed: int = 0,
    save: bool = False,
    progress: Progress | None = None,
) -> Review | OutOfReach:
    """Price the screen at `threshold`, or else at the highest one that drops at most `max_dropped` of the catches.

    Cases from `flag_threshold` up are flagged without review. The reviewer's verdict is its prediction, or its score
    against `reviewer_threshold`; with no `reviewer`, `assume` describes one. `save` also keeps what `assume` states.
    """
    kind = ReviewRule(
        workspace, workspace.sample(selection), screen, reviewer, reviewer_threshold=reviewer_threshold, assume=assume
    )
    goal = budget(kind, max_dropped, certify, confidence, searched)
    if (found := _thresholds(kind, threshold, goal, seed)) is None:
        return _out_of_reach(workspace, kind, goal, seed, save)
    choice = Choice(
        kind, found | ({} if flag_threshold is None else {"flag": flag_threshold}), goal, splits=splits, seed=seed
    )
    result: Review = choice.result(choice.held_out(progress))
    return finished_with(workspace, result, save=save)


def gate(
    workspace: Workspace,
    selection: Selection,
    *,
    model: str | None = None,
    threshold: float | None = None,
    on_low: str = "skip",
    assume: Assumptions | None = None,
    max_miss: float | None = None,
    certify: bool = True,
    confidence: float | None = None,
    searched: int | None = None,
    seed: int = 0,
    save: bool = False,
) -> Gate | OutOfReach:
    """Price the gate at `threshold`, or else at the highest one within `max_miss`. `save` also keeps `assume`."""
    kind = GateRule(workspace, workspace.sample(selection), model, on_low=on_low, assume=assume)
    goal = budget(kind, max_miss, certify, confidence, searched)
    if (found := _thresholds(kind, threshold, goal, seed)) is None:
        return _out_of_reach(workspace, kind, goal, seed, save)
    result: Gate = Choice(kind, found, goal, seed=seed).result()
    return finished_with(workspace, result, save=save)


def cascade(
    workspace: Workspace,
    selection: Selection,
    *,
    models: Sequence[str] = (),
    threshold: float | None = None,
    second_threshold: float | None = None,
    track_thresholds: Mapping[str, float] | None = None,
    per_track: bool = False,
    signal: str = "confidence",
    assume: Assumptions | None = None,
    max_error: float | None = None,
    certify: bool = True,
    confidence: float | None = None,
    searched: int | None = None,
    seed: int = 0,
    save: bool = False,
) -> Cascade | OutOfReach:
    """Price `models`, asked in that order. The first keeps its answer from `threshold` up, or from its track's own.

    Without a threshold, it gets the lowest one that keeps its error within `max_error`: one for all the tracks, or one
    `per_track`. The second of three models shares the first's threshold unless it is given its own. With no
    `models`, it takes the pair that `recommend` names.
    """
    sample = workspace.sample(selection)
    own = {
        track_key(one_of("track", name, sample.tracks, place=" selected")): at
        for name, at in (track_thresholds or {}).items()
    }
    if not models:
        models, searched = default_cascade(workspace, sample), searched and max(searched, len(sample.models) - 1)
    kind = CascadeRule(workspace, sample, models, signal=signal, per_track=per_track or bool(own), assume=assume)
    goal, found = budget(kind, max_error, certify, confidence, searched), kind.complete({kind.main: threshold})
    if threshold is None and len(own) < len(sample.tracks):
        if (best := _thresholds(kind, None, goal, seed)) is None and not own:
            return _out_of_reach(workspace, kind, goal, seed, save)
        found = best or found
    elif per_track:
        found |= {track_key(track): threshold for track in kind.tracks}
    thresholds = found | own | _second(len(models), second_threshold, found[kind.main])
    choice = Choice(kind, thresholds, goal, seed=seed)
    result: Cascade = replace(choice.result(), searched=choice.goal.shares if choice.goal else 1)
    return finished_with(workspace, result, save=save)


def budget(
    kind: RuleKind[Any] | type[RuleKind[Any]],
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


P = TypeVar("P", Review, Gate, Cascade)


def finished_with(workspace: Workspace, result: P, *, save: bool) -> P:
    """As `finished`; a save also keeps the assumptions that the costs rest on."""
    result = finished(workspace, result, save=save)
    if result.saved:
        set_assumptions(workspace, result.system.cases.selection, **result.assumptions.stated)
    return result


def _thresholds(
    kind: RuleKind[Any], given: float | None, goal: Goal | None, seed: int
) -> dict[str, float | None] | None:
    if given is not None:
        return kind.complete({kind.main: given})
    if goal is None:
        remedy = f"Use {Option('threshold')} or {Option(kind.limited[0].limit)}."
        raise InputError("Give a threshold, or a budget to choose one by.", remedy=remedy)
    return best_thresholds(kind, goal, seed=seed)


def _out_of_reach(workspace: Workspace, kind: RuleKind[Any], goal: Goal | None, seed: int, save: bool) -> OutOfReach:
    assert goal is not None
    return finished(workspace, out_of_reach(kind, goal, seed=seed), save=save)


def _second(models: int, given: float | None, first: float | None) -> dict[str, float | None]:
    if models == 2 and given is not None:
        raise InputError("A second threshold needs a third model.", remedy="Name one, or leave the threshold out.")
    if models == 3 and given is None and first is None:
        raise InputError("The second model needs a threshold.", remedy=f"Give {Option('second_threshold')}.")
    return {"second": first if given is None else given} if models == 3 else {}
