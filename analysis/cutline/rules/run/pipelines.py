"""Pricing a review, a skip gate or a cascade: at given thresholds, or at those that keep a budget."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle

from cutline.policy.presets import track_key
from cutline.rules.assumptions import Assumptions
from cutline.rules.choice import OutOfReach
from cutline.rules.presets.abstaining import AbstainingRule
from cutline.rules.presets.cascade import CascadeRule
from cutline.rules.presets.cascade_results import Cascade
from cutline.rules.presets.gate import Gate, GateRule
from cutline.rules.presets.review import ReviewRule
from cutline.rules.presets.review_results import Review
from cutline.rules.run.cascade_search import SEARCH_SPLITS
from cutline.rules.run.default_models import default_cascade
from cutline.rules.run.running import budget, run
from cutline.rules.search import best_thresholds
from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.schema.results import Progress
from cutline.schema.selection import Selection
from cutline.schema.wording import plural
from cutline.stats.splits import SPLITS, Splits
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
    given = None if threshold is None else kind.complete({kind.main: threshold})
    if flag_threshold is not None and (found := given or (goal and best_thresholds(kind, goal, seed=seed))):
        given = {**found, "flag": flag_threshold}
    result: Review | OutOfReach = run(workspace, kind, given, goal, Splits(splits, seed, progress), save=save)
    return result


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
    splits: int = SPLITS,
    seed: int = 0,
    save: bool = False,
    progress: Progress | None = None,
) -> Gate | OutOfReach:
    """Price the gate at `threshold`, or else at the highest one within `max_miss`. `save` also keeps `assume`."""
    kind = GateRule(workspace, workspace.sample(selection), model, on_low=on_low, assume=assume)
    goal = budget(kind, max_miss, certify, confidence, searched)
    given = None if threshold is None else {kind.main: threshold}
    result: Gate | OutOfReach = run(workspace, kind, given, goal, Splits(splits, seed, progress), save=save)
    return result


def cascade(
    workspace: Workspace,
    selection: Selection,
    *,
    models: Sequence[str] = (),
    threshold: float | None = None,
    second_threshold: float | Sequence[float] | None = None,
    track_thresholds: Mapping[str, float] | None = None,
    per_track: bool = False,
    abstain: bool = False,
    signal: str = "confidence",
    assume: Assumptions | None = None,
    max_error: float | None = None,
    certify: bool = True,
    confidence: float | None = None,
    searched: int | None = None,
    splits: int = SEARCH_SPLITS,
    seed: int = 0,
    save: bool = False,
    progress: Progress | None = None,
) -> Cascade | OutOfReach:
    """Price `models`, asked in that order. The first keeps its answer from `threshold` up, or from its track's own.

    Without a threshold, it gets the lowest one that keeps its error within `max_error`: one for all the tracks, or one
    `per_track`. Later models share the first's threshold, or take `second_threshold`: one for all, or one each. With no
    `models`, it takes the pair that `recommend` names.

    With `abstain` the last model has a threshold too, below which a person decides, and `max_error` is about all the
    accepted answers.
    """
    sample = workspace.sample(selection)
    own = {
        track_key(one_of("track", name, sample.tracks, place=" selected")): at
        for name, at in (track_thresholds or {}).items()
    }
    if not models:
        models, searched = default_cascade(workspace, sample), searched and max(searched, len(sample.models) - 1)
    goal = budget(CascadeRule, max_error, certify, confidence, searched)
    kind: CascadeRule
    first: dict[str, float | None] | None = {CascadeRule.main: threshold}
    if abstain:
        if per_track or own:
            raise InputError(
                "A cascade that abstains has one threshold for each model.", remedy="Leave out those by track."
            )
        kind = AbstainingRule(workspace, sample, models, goal, signal=signal, assume=assume)
        if threshold is None and second_threshold is not None:
            raise InputError("A budget chooses all the thresholds.", remedy=f"Give {Option('threshold')} too, or none.")
        first = None if threshold is None else first
    else:
        kind = CascadeRule(workspace, sample, models, signal=signal, per_track=per_track or bool(own), assume=assume)
        if threshold is None and len(own) < len(sample.tracks):
            first = (goal and best_thresholds(kind, goal, seed=seed)) or (first if own and goal else None)
        elif per_track:
            first = {kind.main: threshold} | {track_key(track): threshold for track in kind.tracks}
    given = first and first | own | _later(kind.later, second_threshold, first[kind.main])
    result: Cascade | OutOfReach = run(workspace, kind, given, goal, Splits(splits, seed, progress), save=save)
    return (
        replace(result, searched=goal.among(sample.count_models).shares)
        if goal and isinstance(result, Cascade)
        else result
    )


def _later(names: list[str], given: float | Sequence[float] | None, first: float | None) -> dict[str, float | None]:
    stated = list(given) if isinstance(given, Sequence) else [] if given is None else [given]
    if stated and not names:
        raise InputError("A second threshold needs a third model.", remedy="Name one, or leave the threshold out.")
    if names and not stated and first is None:
        raise InputError("The second model needs a threshold.", remedy=f"Give {Option('second_threshold')}.")
    if len(stated) > 1 and len(stated) != len(names):
        problem = f"{len(stated)} later thresholds do not fit {plural(len(names), 'stage')}."
        raise InputError(problem, remedy="Give one for all, or one for each.")
    return dict(zip(names, cycle(stated or [first]), strict=False))
