"""What one threshold does to all the traffic, labelled or not."""

from dataclasses import dataclass

import numpy as np

from cutline.rules.cost import or_nan
from cutline.rules.measure import Units, share_of
from cutline.rules.scale import Scale, Scored
from cutline.schema.arrays import Floats
from cutline.schema.results import Rate
from cutline.stats.decimals import shortest
from cutline.stats.traffic import TrafficCurve
from cutline.stats.weights import ClassWeights, StratumWeights
from cutline.store.sample import Sample
from cutline.store.sampling import RANDOM


@dataclass(frozen=True, kw_only=True)
class TrafficFigures:
    #: The scored cases, how many of them have no label, and the requests that failed.
    n: int
    unlabelled: int
    unscored: int
    #: The share of all requests that is flagged or accepted. A policy flags those that failed.
    flag_rate: Rate
    #: None unless the cases have times.
    cases_per_day: float | None
    flagged_per_day: float | None
    #: The share of the traffic that is truly positive, or rightly answered, corrected for the model's own errors.
    positive_rate: Rate


def traffic_curve(sample: Sample, model: str, scale: Scale) -> TrafficCurve:
    def make() -> TrafficCurve:
        answers, weights = traffic.answers(model), traffic.traffic_weights
        asked = answers.asked
        times = None if traffic.times is None else traffic.times[asked]
        values = scale.values(traffic, answers)
        rounded = traffic.rounded(values)[asked] if traffic.counted else None
        values, weights = (values, weights) if asked.all() else (values[asked], weights[asked])
        return TrafficCurve(values, weights, times, scale.sign(answers), rounded)

    traffic = sample.traffic(model)
    return traffic.cached(("traffic curve", model, scale), make)


def known_levels(scores: Scored) -> Floats:
    """The rising values of all the cases that a model has scored, labelled or not."""
    if scores.model in scores.sample.models_with_traffic:
        return traffic_curve(scores.sample, scores.model, scores.scale).rising
    return scores.sweep.levels[:0:-1]


def shortest_thresholds(scores: Scored, thresholds: Floats) -> Floats:
    """For each threshold, the shortest decimal that treats every known case the same."""
    return shortest(thresholds, known_levels(scores), scores.sign)


def positive_rate(scores: Scored, curve: TrafficCurve, threshold: float | None) -> Rate:
    """Random labels are weighted within the flagged and the passed cases, whose numbers the traffic gives exactly."""
    sweep, sampling, weights = scores.sweep, scores.sample.sampling, scores.sweep.weights
    if not sweep.n or (sampling.drawn != RANDOM and not weights):
        return Rate.undefined("the labels are not a random sample" if sweep.n else "there are no labels")
    if isinstance(weights, ClassWeights):
        return Rate(sweep.positives, sweep.n, *weights.prevalence)
    flagged = sweep.score >= sweep.sign * or_nan(threshold)
    if not weights and curve.n > sweep.n and 0 < np.count_nonzero(flagged) < sweep.n:
        reached = int(curve.reaching(np.array([or_nan(threshold)]))[0])
        weights = StratumWeights.drawn_from(flagged.astype(np.int64), [curve.n - reached, reached])
    return share_of(Units(sweep.groups, weights), sweep.outcome)


def traffic_sentence(figures: TrafficFigures | None, *, on_score: bool) -> str:
    if figures is None:
        return ""
    daily = "" if figures.flagged_per_day is None else f" That is about {figures.flagged_per_day:,.0f} a day."
    truly = "are truly positive" if on_score else "are answered rightly"
    rate = f" Of the {figures.n:,} scored cases, {figures.positive_rate} {truly}."
    return daily + (rate if figures.unlabelled and figures.positive_rate.value is not None else "")
