"""The model that does best for a goal, and the pairs of models worth pricing."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cutline.rules.cost import MILLION, finite_or_none
from cutline.rules.goals import Goal
from cutline.rules.holdout import missed_shares
from cutline.rules.measure import mean_of
from cutline.rules.metrics import FLAG_RATE, RECALL
from cutline.rules.population import Over
from cutline.rules.presets.single import SingleRule
from cutline.rules.run.default_models import cheap_and_expensive
from cutline.rules.run.recommendation import ON_CONFIDENCE, ON_SCORE, ModelAtGoal, Recommendation
from cutline.rules.run.single import OVER_CAPACITY, single_rule
from cutline.rules.scale import Scale
from cutline.rules.search import Candidates, best_thresholds, candidates, plain_offer
from cutline.schema.arrays import Bools
from cutline.schema.errors import SelectionError
from cutline.schema.results import Notice, Progress, format_threshold, percent
from cutline.schema.selection import Selection
from cutline.schema.wording import money, share
from cutline.stats.holdout import Counts
from cutline.stats.splits import Splits
from cutline.store.workspace import Workspace

#: How many half-splits a comparison at a goal draws. Each takes a pass over every model's cases.
GOAL_SPLITS = 100


def recommend(
    workspace: Workspace,
    selection: Selection,
    goal: Goal,
    *,
    models: Sequence[str] = (),
    splits: int = 0,
    seed: int = 0,
    progress: Progress | None = None,
) -> Recommendation:
    """The best of `models`, by default all, for a goal, and the cheapest that meets it.

    A certificate allows for picking among them. With `splits`, each is also tuned on so many random halves.
    """
    sample, scale = workspace.sample(selection, or_traffic=True), goal.scale
    kinds, warnings = [], list[Notice]()
    for kind in [single_rule(sample, model, scale) for model in [*dict.fromkeys(models or sample.models)] or [""]]:
        try:
            warnings += kind.notices()
            kinds.append(kind)
        except SelectionError as error:
            warnings.append(Notice("left_out", str(error)))
    if not kinds:
        raise SelectionError(" ".join(dict.fromkeys(notice.message for notice in warnings)))

    def pair(signal: str) -> tuple[str, ...]:
        first, last = cheap_and_expensive(workspace, sample, Scale(signal)) if sample.n else ("", None)
        return (first, last) if last else ()

    found = best_of(kinds, _among(goal.among(sample.count_models), len(kinds)), seed=seed)
    return replace(
        with_costs(workspace, kinds, _with_figures(kinds, found, Splits(splits, seed, progress))),
        review=() if sample.outcome is None else pair("score"),
        cascade=pair("confidence"),
        warnings=tuple(dict.fromkeys(warnings)),
    )


def _with_figures(kinds: Sequence[SingleRule], found: Recommendation, splits: Splits) -> Recommendation:
    goal = found.goal

    def filled(kind: SingleRule, own: ModelAtGoal) -> ModelAtGoal:
        if own.feasible:
            metrics = ON_SCORE if kind.scale.on_score else ON_CONFIDENCE
            columns = kind.measure(metrics, {kind.main: own.threshold})
            rates = {metric.key: metric.at(columns[metric.key]) for metric in metrics}
            own = replace(own, rates=rates, shown=kind.shortest_threshold(kind.main, own.threshold))
        if splits.count and goal.limits and kind.n and not kind.cases.weights.unfit:
            missed, lacking = missed_shares(kind.knobs(goal)[kind.main], goal, splits)
            own = replace(own, missed_share=missed, no_threshold_share=lacking)
        return own

    return replace(found, models=tuple(map(filled, kinds, found.models)))


def with_costs(workspace: Workspace, kinds: Sequence[SingleRule], found: Recommendation) -> Recommendation:
    """With each model's cost, and the cheapest that meets the goal."""

    def cost(kind: SingleRule) -> float | None:
        cases = kind.population.over(Over.TRAFFIC)
        return finite_or_none(MILLION * mean_of(cases, cases.spend(0, workspace.settings.price(kind.model)).cost))

    costs = {kind.model: cost(kind) for kind in kinds}
    models = tuple(replace(own, cost_per_million=costs[own.model]) for own in found.models)
    priced = {own.model: own.cost_per_million for own in models if own.feasible and own.cost_per_million is not None}
    cheapest = min(priced, key=lambda model: (priced[model], model != found.model), default=None)
    summary = found.summary
    if cheapest is not None and cheapest != found.model:
        against = f", against {money(priced[found.model])}" if found.model in priced else ""
        summary += f" The cheapest that meets the goal is {cheapest}, at {money(priced[cheapest])} a million requests"
        summary += f"{against}."
    elif cheapest is not None and len(priced) > 1:
        summary += f" It is also the cheapest that meets the goal, at {money(priced[cheapest])} a million requests."
    return replace(found, summary=summary, models=models, cheapest=cheapest)


def best_of(kinds: Sequence[SingleRule], goal: Goal, *, seed: int = 0) -> Recommendation:
    if goal.form == "capacity":
        return _best_within_capacity(kinds, goal)
    found = {kind.models[0]: candidates(kind, goal, seed=seed)[kind.main] for kind in kinds}
    by_model = {kind.model: kind for kind in kinds}
    tables = {model: own.knob.weighted_counts(own.best) for model, own in found.items() if own.best is not None}
    best = _winner([(kind, found[kind.model]) for kind in kinds if kind.model in tables])
    if best is None:
        who = f"{kinds[0].models[0]} cannot" if len(kinds) == 1 else "None of these models can"
        verb = "be certified for" if goal.confidence else "reach"
        summary = f"{who} {verb} {goal}. {next(iter(found.values())).advice}"
        if len(kinds) == 1:
            summary = f"{summary} {plain_offer(kinds[0], goal)[1]}".strip()
    else:
        who = f"{best} does best: it" if len(tables) > 1 else best
        summary = _sentence(who, by_model[best], found[best], tables[best])
    return Recommendation(
        summary=summary,
        goal=goal,
        model=best,
        threshold=found[best].threshold if best else None,
        certified=best is not None and goal.confidence is not None,
        models=tuple(
            ModelAtGoal(
                model,
                own.best is not None,
                own.threshold,
                None if own.best is None else by_model[model].share(by_model[model].main, own.threshold),
            )
            for model, own in found.items()
        ),
    )


def _among(goal: Goal, models: int) -> Goal:
    return replace(goal, searched=max(goal.shares, models)) if goal.certify else goal


def _winner(entrants: Sequence[tuple[SingleRule, Candidates]]) -> str | None:
    """The model that was asked the most meets each other one in turn, on the cases that both were asked."""
    ordered = sorted(entrants, key=lambda entrant: -np.count_nonzero(entrant[0].first.answers.asked))
    best = next(iter(ordered), None)
    for rival in ordered[1:]:
        assert best is not None
        asked = [kind.first.answers.asked for kind, _ in (best, rival)]
        shared = None if np.array_equal(asked[0], asked[1]) else asked[0] & asked[1]
        if _merit(*rival, shared) > _merit(*best, shared):
            best = rival
    return best[0].model if best else None


def _merit(kind: SingleRule, found: Candidates, shared: Bools | None) -> float:
    """A failed answer takes the cautious action. On only some `shared` cases, the model is tuned afresh on those."""
    scores, goal = kind.first, found.goal
    sweep = scores.sweep if shared is None else scores.within(shared)
    if (stop := found.best if shared is None else goal.uncertified.stop(sweep)) is None:
        return -math.inf
    rows = scores.answers.asked if shared is None else shared
    acted = (scores.values >= sweep.levels[stop]) | (~scores.usable & kind.scale.on_score)
    weights = kind.cases.weights.whole(kind.cases.n) * rows
    table = Counts(*(weights @ (side & truth) for side in (acted, ~acted) for truth in (scores.truth, ~scores.truth)))
    return goal.merit(table, kind.share(kind.main, found.threshold) if shared is None else float(FLAG_RATE.of(table)))


def _best_within_capacity(kinds: Sequence[SingleRule], goal: Goal) -> Recommendation:
    """The model that catches the most, as far as labels tell."""
    found = {kind.model: kind.figures(at) for kind in kinds if (at := best_thresholds(kind, goal))}
    recalls = {model: getattr(figures, RECALL.key).value for model, figures in found.items()}
    best = max(found, key=lambda model: recalls[model] or 0, default=None)
    shares = {model: getattr(figures, FLAG_RATE.key).value for model, figures in found.items()}
    summary = f"No threshold flags {goal}. {OVER_CAPACITY}"
    if best is not None:
        caught = "" if recalls[best] is None else f" and catches {percent(recalls[best])} of the labelled positives"
        winner = next(kind for kind in kinds if kind.model == best)
        start = format_threshold(winner.shortest_threshold(winner.main, found[best].threshold))
        summary = f"For {goal}, {best} flags {percent(shares[best])} of cases, from {start}{caught}."
    thresholds = {model: figures.threshold for model, figures in found.items()}
    each = (
        ModelAtGoal(kind.model, kind.model in found, thresholds.get(kind.model), shares.get(kind.model))
        for kind in kinds
    )
    return Recommendation(
        summary=summary,
        goal=goal,
        model=best,
        threshold=thresholds.get(best or ""),
        certified=False,
        models=tuple(each),
    )


def _sentence(who: str, kind: SingleRule, found: Candidates, table: Counts) -> str:
    goal, verb = found.goal, f"{kind.name}s"
    sure = f"on new cases, at {share(goal.confidence)} confidence" if goal.confidence else "on these cases"
    sentence = f"For {goal} {sure}, {who} {verb} {percent(kind.share(kind.main, found.threshold))} of cases"
    if goal.form not in ("miss", "error") and table.tp + table.fn:
        sentence += f" and catches {percent(float(RECALL.of(table)))} of positives"
    if goal.confidence and found.plain is not None:
        sentence += (
            f". Plain tuning, with no such promise, {verb} {percent(kind.share(kind.main, found.at(found.plain)))}"
        )
    return f"{sentence}."
