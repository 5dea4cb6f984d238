"""Compares models on the same cases: which is better, by how much and in what way."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from cutline.rules.goals import Goal
from cutline.rules.measure import share_of
from cutline.rules.run.recommendation import Recommendation
from cutline.rules.run.recommending import GOAL_SPLITS, recommend
from cutline.rules.saved.reopening import sample_at
from cutline.rules.scale import FEW_POSITIVES
from cutline.schema.arrays import Bools
from cutline.schema.display import Plotted
from cutline.schema.errors import InputError, SelectionError
from cutline.schema.results import DETAIL, Notice, Progress, Rate, format_threshold, percent
from cutline.schema.selection import Selection
from cutline.schema.wording import listed
from cutline.stats.parallel import in_parallel
from cutline.stats.splits import SPLITS
from cutline.store.catalog import one_of
from cutline.store.sample import Sample
from cutline.store.settings import Settings
from cutline.store.workspace import Workspace
from cutline.studies.comparison.budget import HeldOut, held_out, miss_budget_stops, shared_sweeps, tunable_models
from cutline.studies.comparison.model_metrics import Confusion, ModelMetrics, confusions, hidden_rankers, model_metrics
from cutline.studies.comparison.pairs import Contest, Pair, opposite_errors, pair_between, pairs_of, shared_cases
from cutline.studies.comparison.predictions import (
    PLACES,
    Predictions,
    case_table,
    chosen_models,
    classes,
    differ,
    predict,
    predict_at,
)
from cutline.studies.comparison.ranking import Ranking, at_saved_goal, ranking
from cutline.studies.comparison.value import FLAG_EVERYTHING, Offer, baselines, offers

if TYPE_CHECKING:
    import pandas as pd

#: Where the models stand when their thresholds are named.
GIVEN = "given"


@dataclass(frozen=True, kw_only=True)
class Comparison(Plotted):
    """`a` to `p_value` are about the first two models; `pairs` has every two."""

    summary: str
    at: str
    max_miss: float | None
    n: int
    left_out: int
    a: str
    b: str
    accuracy_a: Rate
    accuracy_b: Rate
    only_a: int
    only_b: int
    difference: float
    difference_interval: tuple[float, float]
    p_value: float
    disagreement: Rate
    #: By AUROC, which no threshold affects; None without a positive class, or for hard labels.
    ranking: Ranking | None
    models: tuple[ModelMetrics, ...]
    pairs: tuple[Pair, ...]
    #: Where several tracks are pooled.
    tracks: tuple[ModelMetrics, ...]
    track_pairs: tuple[Pair, ...]
    #: At a miss budget. These pairs compare the share of negatives passed, and allow for the tuning.
    held_out: tuple[HeldOut, ...]
    budget_pairs: tuple[Pair, ...]
    confusions: tuple[Confusion, ...]
    #: What the offers' quality is: "accuracy", or at a miss budget "negatives passed".
    quality: str
    offers: tuple[Offer, ...]
    #: Given a goal: each model tuned for it, beside its cost.
    at_goal: Recommendation | None = None
    warnings: tuple[Notice, ...]
    sample: Sample = field(metadata=DETAIL, repr=False, compare=False)
    verdicts: tuple[Predictions, ...] = field(metadata=DETAIL, repr=False, compare=False)
    shared: Bools = field(metadata=DETAIL, repr=False, compare=False)

    def disagreements(self, *, most: int | None = None) -> "pd.DataFrame":
        """The cases that the models do not all decide alike, in order of track and id."""
        rows = np.flatnonzero(_disputed(self.sample, self.verdicts, self.shared))[:most]
        return case_table(self.sample, rows, ((predictions.model, predictions) for predictions in self.verdicts))


def compare(
    workspace: Workspace,
    selection: Selection,
    *,
    models: Sequence[str] = (),
    at: str = "default",
    thresholds: Mapping[str, float | None] | None = None,
    max_miss: float | None = None,
    goal: Goal | None = None,
    splits: int = SPLITS,
    seed: int = 0,
    progress: Progress | None = None,
) -> Comparison:
    """Compare models, by default all, on the cases that every one of them answered.

    They stand `at` the "default" threshold or their "saved" thresholds, unless `thresholds` names one; or, given
    `max_miss`, each at its own threshold for that miss budget, which is tested on `splits` half-splits.
    With a `goal`, `at_goal` has what `recommend` gives for these models.
    """
    sample = sample_at(workspace, selection, at)
    sample.sampling.require_rates()
    decided, shared, warnings = _contenders(sample, workspace.settings, models, at, thresholds or {}, max_miss)
    at = GIVEN if thresholds else at
    right = {predictions.model: predictions.correct for predictions in decided}
    measured = tuple(in_parallel(lambda own: model_metrics(sample, own, shared, sample.selection.tracks), decided))
    pairs = pairs_of([Contest(None, right, shared, sample.groups, sample.weights)])
    tracks, track_pairs = _by_track(sample, decided, shared)

    trivial, judged = baselines(sample, shared), shared
    if max_miss is not None:
        trivial, judged = {FLAG_EVERYTHING: trivial[FLAG_EVERYTHING]}, shared & classes(sample).negative
    priced, price_warnings = offers(sample, workspace.settings, right, trivial, judged=judged, shared=shared)

    held: tuple[HeldOut, ...] = ()
    budget_pairs: tuple[Pair, ...] = ()
    ranked = ranking(sample, decided, shared)
    if max_miss is None:
        sentences = (
            _lead(ranked, at_saved_goal(workspace, sample, decided, shared), measured)
            if ranked and at == "default"
            else "",
            _side_by_side(measured) * (at == GIVEN),
            _verdict(measured, pairs, at),
            _track_tally(track_pairs),
            opposite_errors(sample, decided, shared),
        )
        summary = " ".join(filter(None, sentences))
        warnings += hidden_rankers(sample, decided, shared)
    else:
        if splits:
            held, budget_pairs = held_out(
                sample, decided, shared, max_miss=max_miss, splits=splits, seed=seed, progress=progress
            )
        summary = _budget_verdict(measured, budget_pairs, max_miss)
    at_goal = None
    if goal:
        at_goal = recommend(
            workspace, sample.selection, goal, models=list(right), splits=min(splits, GOAL_SPLITS), seed=seed
        )
        summary = f"{at_goal.summary} {summary}" if max_miss is None else f"{summary} {at_goal.summary}"
    return Comparison(
        summary=summary,
        at_goal=at_goal,
        at=at if max_miss is None else "budget",
        max_miss=max_miss,
        n=pairs[0].n,
        left_out=sample.n - pairs[0].n,
        a=pairs[0].a,
        b=pairs[0].b,
        accuracy_a=measured[0].accuracy,
        accuracy_b=measured[1].accuracy,
        only_a=pairs[0].only_a,
        only_b=pairs[0].only_b,
        difference=pairs[0].difference,
        difference_interval=(pairs[0].low, pairs[0].high),
        p_value=pairs[0].p_value,
        disagreement=share_of(sample, _disputed(sample, decided, shared), shared),
        ranking=ranked,
        models=measured,
        pairs=pairs,
        tracks=tracks,
        track_pairs=track_pairs,
        held_out=held,
        budget_pairs=budget_pairs,
        confusions=tuple(found for predictions in decided for found in confusions(sample, predictions, shared)),
        quality="accuracy" if max_miss is None else "negatives passed",
        offers=priced,
        warnings=(*warnings, *_class_notices(sample, shared, tuned=max_miss is not None), *price_warnings),
        sample=sample,
        verdicts=decided,
        shared=shared,
    )


def _contenders(
    sample: Sample,
    settings: Settings,
    models: Sequence[str],
    at: str,
    thresholds: Mapping[str, float | None],
    max_miss: float | None,
) -> tuple[tuple[Predictions, ...], Bools, list[Notice]]:
    names, warnings = chosen_models(sample, models), list(sample.warnings)
    if len(names) < 2:
        problem = f"A comparison needs two different models, and has only {names[0]}."
        raise SelectionError(problem, remedy="Name another, or import or score its answers to the same cases.")
    if max_miss is not None:
        if at != "default" or thresholds:
            raise InputError(
                "A miss budget sets its own thresholds.", remedy="Leave out the budget, or the other thresholds."
            )
        names, dropped = tunable_models(sample, names)
        warnings += dropped
    for model, threshold in thresholds.items():
        answers = sample.answers(one_of("model", model, names, place=" compared"))
        if threshold is not None and not (math.isfinite(threshold) if answers.raw else 0 <= threshold <= 1):
            raise InputError(f"{threshold} is not a threshold for {model}.", remedy="Give one from 0 to 1.")

    def decide(model: str) -> Predictions:
        return (
            predict_at(sample, model, thresholds[model])
            if model in thresholds
            else predict(sample, settings, model, at=at)
        )

    decided = tuple(in_parallel(decide, names))
    shared, unpaired = shared_cases(sample, {predictions.model: predictions.usable for predictions in decided})
    warnings += [*unpaired, *(notice for predictions in decided for notice in predictions.warnings)]
    if max_miss is not None:
        sweeps = shared_sweeps(sample, names, shared).items()
        decided = tuple(
            predict_at(sample, m, sweep.threshold(int(miss_budget_stops(sweep, [max_miss])[0]))) for m, sweep in sweeps
        )
    return decided, shared, warnings


def _by_track(
    sample: Sample, decided: Sequence[Predictions], shared: Bools
) -> tuple[tuple[ModelMetrics, ...], tuple[Pair, ...]]:
    if len(sample.tracks) == 1:
        return (), ()
    right = {predictions.model: predictions.correct for predictions in decided}
    rows = {track: own for track in sample.tracks if (own := shared & sample.track.equals(track)).any()}
    measured = tuple(
        model_metrics(sample, predictions, own, (track,)) for track, own in rows.items() for predictions in decided
    )
    return measured, pairs_of(
        [Contest(track, right, own, sample.groups, sample.weights) for track, own in rows.items()]
    )


def _disputed(sample: Sample, decided: Sequence[Predictions], shared: Bools) -> Bools:
    disputed: Bools = shared & np.logical_or.reduce([differ(sample, decided[0], other) for other in decided[1:]])
    return disputed


def _class_notices(sample: Sample, shared: Bools, *, tuned: bool) -> list[Notice]:
    kinds = classes(sample)
    positives, negatives = (np.count_nonzero(rows & shared) for rows in (kinds.positive, kinds.negative))
    if bool(positives) != bool(negatives):
        missing, rule = ("negatives", "everything") if positives else ("positives", "nothing")
        return [Notice("one_class", f"There are no {missing} here, so accuracy only rewards flagging {rule}.")]
    if tuned and positives < FEW_POSITIVES:
        message = f"The thresholds rest on {positives} positives, so other cases could well change the order."
        return [Notice("few_positives", message)]
    return []


def _lead(ranked: Ranking, at_goal: tuple[str, str] | None, measured: Sequence[ModelMetrics]) -> str:
    """Accuracy at the default threshold depends on where that happens to fall on each model's scale."""
    best, lead = (at_goal[0], f"{at_goal[1]} {ranked.summary}") if at_goal else (ranked.better, ranked.summary)
    if best in (None, max(measured, key=lambda metrics: metrics.accuracy.value or 0).model):
        return lead
    return f"{lead} The default threshold disagrees, and may suit {best}'s scale less well:"


def _side_by_side(measured: Sequence[ModelMetrics]) -> str:
    def of(own: ModelMetrics) -> str:
        at = f"At {format_threshold(next(iter(own.thresholds.values()), None))}, {own.model}"
        if own.recall and own.precision:
            return f"{at} catches {percent(own.recall.value)} at {percent(own.precision.value)} precision."
        if own.coverage and own.error_rate:
            return f"{at} accepts {percent(own.coverage.value)} with {percent(own.error_rate.value)} wrong."
        return ""

    return " ".join(filter(None, map(of, measured[:4])))


def _verdict(measured: Sequence[ModelMetrics], pairs: Sequence[Pair], at: str) -> str:
    first, second, *rest = sorted(measured, key=lambda metrics: -(metrics.accuracy.value or 0))
    pair = pair_between(pairs, first.model, second.model)
    place = f" {PLACES.get(at, 'at these thresholds')}" if first.thresholds or second.thresholds else ""
    figures = (
        f"{percent(first.accuracy.value)} against {percent(second.accuracy.value)} on {pair.n:,} shared cases{place} "
        f"({pair.gap(first.model)})."
    )
    if pair.better:
        sentence = f"{first.model} is more accurate than {'the runner-up, ' * bool(rest)}{second.model}: {figures}"
    else:
        sentence = f"There is no clear difference in accuracy between {first.model} and {second.model}: {figures}"
    behind = [other.model for other in rest if pair_between(pairs, first.model, other.model).better]
    if behind and not pair.better:
        sentence += f" {first.model} is clearly ahead of {listed(behind)}."
    return sentence


def _track_tally(pairs: Sequence[Pair]) -> str | None:
    """For two models: who leads on how many of the pooled tracks."""
    if not pairs or len({(pair.a, pair.b) for pair in pairs}) > 1:
        return None
    winners = [pair.better for pair in pairs]
    parts = [f"{model} leads on {winners.count(model)}" for model in (pairs[0].a, pairs[0].b) if model in winners]
    parts += [f"there is no clear difference on {winners.count(None)}"] if None in winners else []
    return f"Of {len(pairs)} {'tracks' if len(pairs) > 1 else 'track'}, {listed(parts)}."


def _budget_verdict(measured: Sequence[ModelMetrics], pairs: Sequence[Pair], max_miss: float) -> str:
    alarms = {metrics.model: metrics.false_alarm_rate.value or 0.0 for metrics in measured if metrics.false_alarm_rate}
    first, second, *rest = sorted(alarms, key=alarms.__getitem__)
    start = f"Tuned to miss at most {max_miss * 100:.10g}% of positives,"
    figures = f"{percent(alarms[first])} of negatives against {percent(alarms[second])}"
    if not pairs:
        return f"{start} {first} flags {figures} for {second}. This difference has not been tested."
    pair = pair_between(pairs, first, second)
    if pair.better:
        rival = f"{'the runner-up, ' * bool(rest)}{second}"
        return f"{start} {first} raises fewer false alarms than {rival}: {figures} ({pair.gap(second)})."
    return f"{start} {first} and {second} show no clear difference in false alarms: {figures} ({pair.gap(second)})."
