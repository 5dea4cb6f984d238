"""Measures one model on the shared cases, and names the mistakes that it makes."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from cutline.rules.measure import share_of
from cutline.rules.scale import scored
from cutline.rules.traffic import shortest_thresholds
from cutline.schema.arrays import Bools
from cutline.schema.results import DETAIL, Notice, Rate, percent
from cutline.stats.decimals import SHORT
from cutline.stats.sweep import Sweep
from cutline.store.sample import Sample
from cutline.studies.comparison.predictions import Predictions, classes, pair_counts

#: A threshold hides a model whose best one would add this much accuracy, if its AUROC is at least the second.
HIDDEN_GAIN, RANKS_WELL = 0.1, 0.7
#: How many of a model's commonest wrong answers are listed.
CONFUSIONS = 5


@dataclass(frozen=True)
class ModelMetrics:
    """One model on the shared cases of one track, or of all of them. Figures that do not apply are None."""

    track: str | None
    model: str
    n: int
    #: By track, as short as changes no decision. None in place of a number flags, or accepts, nothing.
    thresholds: dict[str, float | None] = field(metadata=DETAIL)
    threshold: float | None
    accuracy: Rate
    miss_rate: Rate | None
    false_alarm_rate: Rate | None
    precision: Rate | None
    recall: Rate | None
    auroc: float | None
    #: Under a saved accept rule.
    coverage: Rate | None
    error_rate: Rate | None
    #: For a `score` question: the share of answers above, and below, the gold level.
    too_high: Rate | None
    too_low: Rate | None


@dataclass(frozen=True)
class Confusion:
    """A wrong answer that a model gives often, where there is no positive class."""

    model: str
    gold: str
    answer: str
    cases: int


def model_metrics(sample: Sample, predictions: Predictions, rows: Bools, tracks: Sequence[str]) -> ModelMetrics:
    def share(hits: Bools, among: Bools, reason: str = "no cases") -> Rate:
        return share_of(sample, hits, rows & among, reason=reason)

    kinds, wrong = classes(sample), ~predictions.correct
    binary, gated = (rows & kinds.either).any(), (rows & predictions.gated).any()
    thresholds = {track: value for track, value in predictions.thresholds.items() if track in tracks}
    ordered = sample.type == "score" and not binary
    above = predictions.answers.prediction.levels() - sample.gold.levels() if ordered else None
    sweep = _ranking(sample, predictions, rows) if binary and len(tracks) == 1 else None
    return ModelMetrics(
        track=tracks[0] if len(tracks) == 1 else None,
        model=predictions.model,
        n=int(np.count_nonzero(rows)),
        thresholds={track: _shortest_threshold(sample, predictions, track) for track in thresholds},
        threshold=next(iter(thresholds.values())) if len(set(thresholds.values())) == 1 else None,
        accuracy=share(predictions.correct, rows),
        miss_rate=share(wrong, kinds.positive, "there are no positives") if binary else None,
        false_alarm_rate=share(wrong, kinds.negative, "there are no negatives") if binary else None,
        precision=share(kinds.positive, predictions.flagged, "nothing is flagged") if binary else None,
        recall=share(predictions.flagged, kinds.positive, "there are no positives") if binary else None,
        auroc=None if sweep is None else sweep.auroc,
        coverage=share(predictions.accepted, predictions.gated) if gated else None,
        error_rate=share(wrong, predictions.accepted, "nothing is accepted") if gated else None,
        too_high=None if above is None else share(wrong & (above > 0), rows),
        too_low=None if above is None else share(wrong & (above < 0), rows),
    )


def _shortest_threshold(sample: Sample, predictions: Predictions, track: str) -> float | None:
    if (value := predictions.thresholds[track]) is None or value == round(value, SHORT):
        return value
    return float(
        shortest_thresholds(scored(sample, predictions.model, predictions.scales[track]), np.array([value]))[0]
    )


def _ranking(sample: Sample, predictions: Predictions, rows: Bools) -> Sweep | None:
    """None for hard labels, which rank nothing."""
    if not (rows & ~predictions.answers.hard).any():
        return None
    key = ("ranking", predictions.model, hash(np.packbits(rows).tobytes()))
    return sample.cached(
        key, lambda: Sweep.of(rows, predictions.answers.score, classes(sample).positive, None, sample.weights)
    )


def confusions(sample: Sample, predictions: Predictions, shared: Bools) -> list[Confusion]:
    rows = shared & ~predictions.correct & ~classes(sample).either & (predictions.answers.prediction.codes >= 0)
    commonest = pair_counts(sample.gold[rows], predictions.answers.prediction[rows], most=CONFUSIONS)
    return [Confusion(predictions.model, *found) for found in commonest]


def hidden_rankers(sample: Sample, decided: Sequence[Predictions], shared: Bools) -> list[Notice]:
    found = []
    for part in sample.scope.parts:
        rows = shared & sample.track.equals(part.track)
        for predictions in decided if part.positive and rows.any() else ():
            sweep = _ranking(sample, predictions, rows)
            if sweep is None or (sweep.auroc or 0) < RANKS_WELL:
                continue
            table, now = sweep.weighted, np.average(predictions.correct[rows], weights=sweep.weights.values)
            best = (table.tp + table.negatives - table.fp).max() / table.n
            if best - now >= HIDDEN_GAIN:
                place = f" in {part.track}" if len(sample.tracks) > 1 else ""
                message = (
                    f"This threshold undersells {predictions.model}{place}: its AUROC is {sweep.auroc:.2f}, "
                    f"and another threshold gets {percent(best)} of these cases right. Compare at an equal miss "
                    "budget."
                )
                found.append(Notice("ranks_well", message))
    return found
