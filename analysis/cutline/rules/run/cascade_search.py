"""The search for the cheapest models, order and thresholds that stay near the best model's accuracy."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from cutline.policy.presets import STAGES
from cutline.rules.assumptions import Assumptions
from cutline.rules.certificates import Certificate
from cutline.rules.choice import NOT_SAVED, Choice, finished
from cutline.rules.cost import MILLION, finite_or_none, spend
from cutline.rules.goals import Goal
from cutline.rules.knob import Knob
from cutline.rules.measure import Units, mean_of, share_of
from cutline.rules.population import right_answers
from cutline.rules.presets.cascade import CascadeRule, confidence_scale
from cutline.rules.presets.cascade_results import Cascade
from cutline.rules.run.running import budget, keeping_assumptions
from cutline.rules.scale import Scale, scored
from cutline.rules.traffic import shortest_thresholds
from cutline.schema.arrays import Bools
from cutline.schema.display import Shown
from cutline.schema.errors import InputError, SelectionError
from cutline.schema.options import Option
from cutline.schema.results import DETAIL, Notice, Progress, Rate, percent
from cutline.schema.selection import Selection
from cutline.schema.wording import share
from cutline.stats.paired import Paired, paired
from cutline.stats.points import saving
from cutline.stats.routes import Contender, Route, cheapest, follow
from cutline.stats.splits import half_splits, hold_out
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace

#: The first split gives the winner. All of them show how often such a winner holds.
SEARCH_SPLITS = 40
#: A model is left out of the search if it answered less than this share of what the most complete one did.
COVERAGE = 0.8
FEWEST_CASES = 20


@dataclass(frozen=True)
class Candidate:
    """The cheapest thresholds for one order of models, on the half that was searched."""

    models: tuple[str, ...]
    thresholds: tuple[float, ...]
    accuracy: float
    cost_per_million: float
    #: The shortest decimals that treat every known case as the thresholds do.
    shown: tuple[float, ...] = field(default=(), metadata=DETAIL, compare=False)


@dataclass(frozen=True)
class Unseen:
    """The winner and the best model on the half that the search did not see."""

    n: int
    accuracy: Rate
    cost_per_million: float
    best_accuracy: Rate
    best_cost_per_million: float
    saving: float | None
    #: A is the winner and B the best model.
    against_best: Paired
    within: bool


@dataclass(frozen=True, kw_only=True)
class CascadeSearch(Shown):
    summary: str
    within: float
    searched: tuple[str, ...]
    best_model: str
    winner: Candidate
    held_out: Unseen
    #: Over `splits` repeats of the whole search: how often its winner stayed within the margin on the other half.
    splits: int
    held_share: float
    candidates: tuple[Candidate, ...]
    certified: bool
    certificate: Certificate | None
    saved: bool = False
    warnings: tuple[Notice, ...]
    #: The winner on all the cases; None where it is one model alone.
    cascade: Cascade | None = field(metadata=DETAIL, repr=False, compare=False)


def search_cascades(
    workspace: Workspace,
    selection: Selection,
    *,
    within: float,
    models: Sequence[str] = (),
    longest: int = 3,
    signal: str = "confidence",
    assume: Assumptions | None = None,
    max_error: float | None = None,
    certify: bool = True,
    confidence: float | None = None,
    splits: int = SEARCH_SPLITS,
    seed: int = 0,
    save: bool = False,
    progress: Progress | None = None,
) -> CascadeSearch:
    """Search `models` (by default all) on one half of the cases, and measure the winner on the other.

    `within` is a share: 0.01 is one point of accuracy. With a budget on the first model's error, only thresholds that
    keep it are searched; a certificate spends its risk equally on every model that could have gone first.
    """
    if not 0 <= within <= 1:
        raise InputError(f"{within} is not a margin of accuracy.", remedy="For one point, give 0.01.")
    sample = workspace.sample(selection)
    sample.sampling.require_rates()
    names, contenders, rows, warnings = _contenders(workspace, sample, models or sample.models, signal)
    goal = None if max_error is None else budget(CascadeRule, max_error, certify, confidence, len(names))
    if goal is None and confidence is not None:
        message = f"A margin of accuracy is estimated on unseen cases, and not certified. {Option('max_error')} can be."
        warnings += (Notice("not_certified", message),)
    cases = Units(None if sample.groups is None else sample.groups[rows], sample.weights[rows])
    if goal and goal.confidence and (obstacle := sample.sampling.obstacle(within=None)):
        raise SelectionError(obstacle, remedy=f"To search without a certificate, use {Option('certify', 'False')}.")
    entrants = list(zip(names, contenders, strict=True))

    def trial(half: Bools) -> tuple[int, list[Route], Unseen] | None:
        if not all(cases.weights.of(len(seen)) @ side for seen in [half[rows]] for side in (seen, ~seen)):
            return None
        seen = half[rows]
        allowed = [_allowed(sample, *entrant, signal, half, goal, seed) for entrant in entrants] if goal else None
        best, routes = cheapest(
            contenders, seen, within=within, longest=longest, allowed=allowed, weights=cases.weights.values
        )
        return best, routes[:10], _unseen(routes[0], contenders, best, ~seen, cases, within)

    halves = half_splits(sample.n, sample.groups, splits=splits, seed=seed)
    if not (trials := hold_out(halves, trial, count=splits, progress=progress)):
        raise SelectionError("These cases cannot be split in two without dividing a group.", remedy="Select more.")
    best, routes, unseen = trials[0]
    candidates = tuple(_candidate(sample, [names[i] for i in route.models], route, signal) for route in routes)
    winner, whole = candidates[0], None
    if len(winner.models) > 1:
        kind = CascadeRule(workspace, sample, winner.models, signal=signal, assume=assume)
        choice = Choice(
            kind,
            dict(zip(STAGES, winner.thresholds, strict=False)),
            goal,
            seed=seed,
            unseen=unseen,
            searched=len(names),
        )
        as_asked = choice.claim.certificate is not None or (confidence is None and not (goal and goal.certify))
        whole = finished(workspace, replace(choice.result(), searched=len(names)), save=save and as_asked)
        keeping_assumptions(workspace, kind, whole)
        warnings += (*choice.shortfall, *(NOT_SAVED,) * (save and not as_asked))
        warnings += tuple(notice for notice in whole.warnings if notice not in choice.figures.warnings)
    elif save:
        warnings += (Notice("not_saved", "The winner is one model alone, so there is no cascade to save."),)
    result = CascadeSearch(
        summary="",
        within=within,
        searched=names,
        best_model=names[best],
        winner=winner,
        held_out=unseen,
        splits=len(trials),
        held_share=float(np.mean([held.within for *_, held in trials])),
        candidates=candidates,
        certified=bool(whole and whole.certified),
        certificate=whole.certificate if whole else None,
        saved=whole is not None and whole.saved,
        warnings=warnings,
        cascade=whole,
    )
    return replace(result, summary=_summary(result))


def _candidate(sample: Sample, models: Sequence[str], route: Route, signal: str) -> Candidate:
    early = (scored(sample, model, Scale(signal)) for model in models[:-1])
    short = (
        float(shortest_thresholds(own, np.array([at]))[0]) for own, at in zip(early, route.thresholds, strict=True)
    )
    return Candidate(tuple(models), route.thresholds, route.accuracy, MILLION * route.cost, tuple(short))


def _contenders(
    workspace: Workspace, sample: Sample, models: Sequence[str], signal: str
) -> tuple[tuple[str, ...], list[Contender], Bools, tuple[Notice, ...]]:
    """The models that can be searched, on the cases that they all answered."""
    scale, warnings = confidence_scale(signal), list(sample.warnings)
    answers = [sample.answers(model) for model in dict.fromkeys(models)]
    most, entered = max(given.usable.sum() for given in answers), []
    for entrant in answers:
        if entrant.usable.sum() < COVERAGE * most:
            warnings.append(Notice("left_out", f"{entrant.model} answered too few of these cases to be searched."))
        elif not spend(entrant, workspace.settings.price(entrant.model), entrant.usable).priced:
            warnings.append(
                Notice("no_price", f"{entrant.model} was not searched: its cost is unknown. Give it a price.")
            )
        else:
            entered.append(entrant)
    if len(entered) < 2:
        remedy = " ".join(warning.message for warning in warnings) or "Import another model's answers."
        raise SelectionError("A search needs two models with answers and prices.", remedy=remedy)
    rows = np.logical_and.reduce([contender.usable for contender in entered])
    if rows.sum() < FEWEST_CASES:
        raise SelectionError(f"A search needs {FEWEST_CASES} cases that every model answered.", remedy="Select more.")
    if not rows.all():
        message = f"The search leaves out {np.count_nonzero(~rows):,} cases that some model did not answer."
        warnings.append(Notice("unscored", f"{message} In use they are escalated, which costs more."))
    costs = [
        spend(contender, workspace.settings.price(contender.model), contender.usable).cost[rows[contender.usable]]
        for contender in entered
    ]
    contenders = [
        Contender(scale.values(sample, contender)[rows], right_answers(sample, contender)[rows], cost)
        for contender, cost in zip(entered, costs, strict=True)
    ]
    return tuple(contender.model for contender in entered), contenders, rows, tuple(warnings)


def _allowed(
    sample: Sample, model: str, contender: Contender, signal: str, half: Bools, goal: Goal, seed: int
) -> Bools:
    """Judged on all the model's answers in the half, also those to cases that another model did not answer."""
    answers, groups = sample.answers(model), sample.groups
    values = sample.cached(("signal", model, signal), lambda: confidence_scale(signal).values(sample, answers))
    sweep = Knob.over(np.where(half, values, np.nan), right_answers(sample, answers), groups, sample.weights).sweep
    stops = [sweep.stop(threshold) for threshold in contender.grid]
    if goal.confidence is None:
        return np.array([goal.met(sweep, stop) for stop in stops], dtype=bool)
    return goal.certified(sweep, seed=seed).stops[stops]


def _unseen(
    route: Route, contenders: Sequence[Contender], best: int, rows: Bools, searched: Units, within: float
) -> Unseen:
    cases = Units(None if searched.groups is None else searched.groups[rows], searched.weights[rows])
    (correct, costs), best_correct = follow(route, contenders, rows), contenders[best].correct[rows]
    cost, best_cost = (mean_of(cases, each) for each in (costs, contenders[best].cost[rows]))
    test = paired(correct, best_correct, groups=cases.groups, weights=cases.weights)
    return Unseen(
        n=test.n,
        accuracy=share_of(cases, correct),
        cost_per_million=MILLION * cost,
        best_accuracy=share_of(cases, best_correct),
        best_cost_per_million=MILLION * best_cost,
        saving=finite_or_none(saving(cost, best_cost)),
        against_best=test,
        within=-(test.difference or 0) <= within + 1e-9,
    )


def describe(candidate: Candidate) -> str:
    """Such as "small from 0.9, then large"."""
    *early, last = candidate.models
    steps = [f"{model} from {at}" for model, at in zip(early, candidate.shown or candidate.thresholds, strict=True)]
    return ", then ".join([*steps, last]) if early else f"{last} alone"


def _summary(result: CascadeSearch) -> str:
    unseen, margin = result.held_out, share(result.within).removesuffix("%")
    margin += " point" if margin == "1" else " points"
    text = f"The cheapest within {margin} of {result.best_model} is {describe(result.winner)}."
    text += f" On {unseen.n:,} cases that the search did not see, it is right on {percent(unseen.accuracy.value)}"
    if result.winner.models == (result.best_model,):
        return f"{text}."
    text += f" against {percent(unseen.best_accuracy.value)}"
    text += "" if unseen.within else " (outside the margin)"
    if unseen.saving is not None:
        text += f" and costs {percent(abs(unseen.saving))} {'less' if unseen.saving >= 0 else 'more'}"
    return f"{text}. Such a winner stayed within the margin in {result.held_share:.0%} of {result.splits:,} splits."
