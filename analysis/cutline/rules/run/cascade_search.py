"""The search for the cheapest models, order and thresholds that stay near the best model's accuracy."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cutline.policy import Rule
from cutline.rules.assumptions import Assumptions
from cutline.rules.certificates import Certificate, certificate_on
from cutline.rules.choice import Choice, finished
from cutline.rules.cost import MILLION, finite_or_none, spend
from cutline.rules.goals import Goal
from cutline.rules.knob import Knob
from cutline.rules.measure import Units, mean_of, share_of
from cutline.rules.population import right_answers
from cutline.rules.presets.cascade import CascadeRule, confidence_scale
from cutline.rules.presets.cascade_results import Cascade
from cutline.rules.run.margin_walk import MarginWalk
from cutline.rules.run.running import keeping_assumptions
from cutline.rules.run.search_results import Candidate, CascadeSearch, Unseen, search_summary
from cutline.rules.saved.saving import with_fingerprint
from cutline.rules.scale import Scale, scored
from cutline.rules.traffic import shortest_thresholds
from cutline.schema.arrays import Bools
from cutline.schema.errors import InputError, SelectionError
from cutline.schema.results import Notice, Progress, as_json
from cutline.schema.selection import Selection
from cutline.schema.wording import points
from cutline.stats.paired import paired
from cutline.stats.points import saving
from cutline.stats.routes import Contender, Route, cheapest, ends_known, ends_right, follow, savings_path
from cutline.stats.splits import Splits, half_splits, hold_out, quarter
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace

#: How many halves a cascade is measured on. Each takes a pass over the cases.
SEARCH_SPLITS = 40
#: A model is left out of the search if it answered less than this share of what the most complete one did.
COVERAGE = 0.8
FEWEST_CASES = 20


def search_cascades(
    workspace: Workspace,
    selection: Selection,
    *,
    within: float,
    models: Sequence[str] = (),
    longest: int | None = None,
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
    """The cheapest route through `models` (by default all) that is certified to stay `within` the best one's accuracy.

    `within` is a share: 0.01 is one point. With `certify=False`, it is the cheapest that does so on half of the cases.
    With a budget on the first model's error, only thresholds that keep it are offered.
    """
    if not 0 <= within <= 1:
        raise InputError(f"{within} is not a margin of accuracy.", remedy="For one point, give 0.01.")
    sample = workspace.sample(selection)
    sample.sampling.require_rates()
    names, contenders, warnings = _contenders(workspace, sample, models or sample.models, signal)
    asked = [sample.answers(name).asked for name in names]
    sureness = Goal(max_loss=within, certify=certify, confidence=confidence).confidence
    goal = (
        None
        if max_error is None
        else Goal(max_error=max_error, certify=certify, confidence=confidence, searched=2 * len(names))
    )
    cases, shared = Units(sample.groups, sample.weights), np.logical_and.reduce(asked)

    def allowed(seen: Bools, aim: Goal | None) -> list[Bools] | None:
        entrants = zip(names, contenders, strict=True)
        return [_allowed(sample, *entrant, signal, seen, aim, seed) for entrant in entrants] if aim else None

    half = next(half_splits(sample.n, sample.groups, seed=seed))
    searched, refusal, used = quarter(sample.n, sample.groups, seed=seed) if certify else half, "", 0
    seen = searched & shared
    if not all(cases.weights.of(len(seen)) @ side for side in (seen, shared & ~seen)):
        raise SelectionError("These cases cannot be split without dividing a group.", remedy="Select more.")
    if sureness is None:
        limits = allowed(searched, goal)
        best, routes = cheapest(
            contenders, seen, within=within, longest=longest, allowed=limits, weights=cases.weights.values
        )
    else:
        best, path = savings_path(
            contenders, seen, longest=longest, allowed=allowed(searched, goal and goal.uncertified)
        )
        walk = MarginWalk(sample, ~searched, contenders, asked, within, (1 - sureness) / (2 if goal else 1), seed)
        routes, refusal = walk.along(path, best, allowed(np.ones(sample.n, dtype=bool), goal))
        right_in_all = [cases.weights.of(sample.n) @ (own.correct & shared) for own in contenders]
        if not routes and max(right_in_all) > right_in_all[best]:  # the model to keep is the best on all the cases
            refusal = refusal if path else f"The quarter of the cases that lays the routes favours {names[best]}."
            best = int(np.argmax(right_in_all))
        alone, used = Route((best,), (), 0, 0), len(walk.counted)
        right, cost = follow(alone, contenders, seen)
        routes = routes or [replace(alone, accuracy=mean_of(Units(), right.astype(float)), cost=mean_of(Units(), cost))]
    candidates = tuple(_candidate(sample, [names[i] for i in route.models], route, signal) for route in routes[:10])
    measured = ~searched & asked[best] & ends_known(routes[0], contenders, asked)
    winner, whole, unseen = candidates[0], None, _unseen(routes[0], contenders, best, measured, cases, within)
    certificate = _certificate(sample, winner, within, sureness, used, seed) if sureness and not refusal else None
    if len(winner.models) > 1:
        kind = CascadeRule(workspace, sample, winner.models, signal=signal, assume=assume)
        choice = Choice(
            kind,
            winner.by_name,
            goal,
            seed=seed,
            unseen=unseen,
            searched=len(names),
        )
        whole = replace(choice.result(), searched=len(names))
        if certificate:
            whole, certificate = _certified(whole, choice, certificate, names[best]), _with_budget(certificate, choice)
        whole = keeping_assumptions(workspace, kind, finished(workspace, whole, save=save))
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
        splits=splits,
        held_share=_held_share(routes[0], contenders, best, measured, cases, within, Splits(splits, seed, progress)),
        candidates=candidates,
        certified=certificate is not None,
        certificate=certificate,
        saved=whole is not None and whole.saved,
        warnings=warnings,
        cascade=whole,
    )
    return replace(result, summary=search_summary(result, refusal))


def _certificate(
    sample: Sample, winner: Candidate, within: float, confidence: float, used: int, seed: int
) -> Certificate:
    issued = certificate_on(
        used,
        sample.groups is not None,
        "the accuracy lost",
        within,
        confidence,
        sample.sampling,
        seed=seed,
        survives_mix=False,
    )
    thresholds: dict[str, float | None] = winner.by_name
    promise = f"its accuracy on new cases is within {points(within)} of that of every model searched."
    return replace(issued, thresholds=thresholds).promising(promise)


def _with_budget(certificate: Certificate, choice: Choice) -> Certificate:
    if not (choice.goal and choice.claim.certificate):
        return certificate
    return replace(certificate, covers=f"{certificate.covers} It also keeps {choice.kind.aim(choice.goal)}.")


def _certified(whole: Cascade, choice: Choice, margin: Certificate, best: str) -> Cascade:
    certificate = _with_budget(margin, choice)
    budgets = choice.claim.goal.target if choice.claim.certificate and choice.claim.goal else {}
    target = budgets | {"within": margin.target, "confidence": margin.confidence}

    def rule() -> Rule:
        plain = choice.rule()
        data = plain.data | {"best_model": best}
        return with_fingerprint(replace(plain, target=target, certificate=as_json(certificate), data=data))

    return replace(whole, certified=True, certificate=certificate, make_rule=rule)


def _held_share(
    route: Route, contenders: Sequence[Contender], best: int, rows: Bools, cases: Units, within: float, splits: Splits
) -> float:
    loss = contenders[best].correct[rows].astype(float) - ends_right(route, contenders)[rows]
    excess = (loss - within) * cases.weights[rows].of(len(loss))
    groups = None if cases.groups is None else np.unique(cases.groups[rows], return_inverse=True)[1]
    halves = half_splits(len(loss), groups, splits=splits.count, seed=splits.seed)
    held = hold_out(
        halves, lambda half: [np.einsum("i,i", excess, half) <= 1e-9], count=splits.count, progress=splits.progress
    )
    return float(np.mean(held)) if held else math.nan


def _candidate(sample: Sample, models: Sequence[str], route: Route, signal: str) -> Candidate:
    early = (scored(sample, model, Scale(signal)) for model in models[:-1])
    short = (
        float(shortest_thresholds(own, np.array([at]))[0]) for own, at in zip(early, route.thresholds, strict=True)
    )
    return Candidate(tuple(models), route.thresholds, route.accuracy, MILLION * route.cost, tuple(short))


def _contenders(
    workspace: Workspace, sample: Sample, models: Sequence[str], signal: str
) -> tuple[tuple[str, ...], list[Contender], tuple[Notice, ...]]:
    """The models that can be searched. A failed answer is escalated, and is wrong where nothing comes after it."""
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
    if np.count_nonzero(np.logical_and.reduce([given.usable for given in entered])) < FEWEST_CASES:
        raise SelectionError(f"A search needs {FEWEST_CASES} cases that every model answered.", remedy="Select more.")
    if gaps := np.count_nonzero(~np.logical_and.reduce([given.asked for given in entered])):
        message = f"{gaps:,} cases were not put to every model. They play no part in choosing a route"
        warnings.append(Notice("unscored", f"{message}, and count in testing it where they can."))
    every = np.ones(sample.n, dtype=bool)
    contenders = [
        Contender(
            scale.values(sample, given),
            right_answers(sample, given),
            spend(given, workspace.settings.price(given.model), every).cost,
        )
        for given in entered
    ]
    return tuple(given.model for given in entered), contenders, tuple(warnings)


def _allowed(
    sample: Sample, model: str, contender: Contender, signal: str, half: Bools, goal: Goal, seed: int
) -> Bools:
    """Judged on all the model's answers in `half`, also those to cases that another model did not answer."""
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
