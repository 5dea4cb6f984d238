"""Measures how well a model's probabilities match what happens."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from cutline.rules.measure import Units, mean_of, share_of
from cutline.rules.saved.reopening import sample_at
from cutline.rules.scale import CONFIDENT, Scale, Scored, model_notices, scored
from cutline.schema.arrays import Bools, Floats
from cutline.schema.display import Plotted
from cutline.schema.errors import InputError, SelectionError
from cutline.schema.options import Action, Option
from cutline.schema.results import DETAIL, Notice, Progress, Rate, percent
from cutline.schema.selection import Selection
from cutline.schema.wording import listed
from cutline.stats.calibration import BINS, Binning, Reliability, calibration_error, reliability
from cutline.stats.separation import Estimate, mean_estimate
from cutline.store.answers import Answers
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace
from cutline.studies.calibration.confidence_signals import (
    NAMES,
    SignalComparison,
    confidence_signals,
    offered_signals,
    vendor_notices,
    why_not_offered,
)
from cutline.studies.calibration.recalibration import Fit, option_log_loss, recalibrate, stated_rows
from cutline.studies.calibration.rescaling import SavedScale, save_scale

MOST_BINS = 100
#: Under this AUROC, a signal barely ranks, however well it is calibrated.
WEAK_AUROC = 0.65


@dataclass(frozen=True)
class Confident:
    """The answers at 0.9 confidence or more."""

    threshold: float
    coverage: Rate
    error_rate: Rate


@dataclass(frozen=True)
class LevelError:
    """For a `score` question. `bias` is above 0 where the model rates too high."""

    n: int
    mean_error: Estimate
    bias: Estimate
    exact: Rate
    within_one: Rate
    #: The same error for the probability-weighted level, on the answers that list every level.
    weighted_mean_error: float | None


@dataclass(frozen=True, kw_only=True)
class Calibration(Plotted):
    """`ece` is for confidence against correctness, `ece_positive` for the score against the outcome.

    `n`, `brier`, `log_loss` and `auroc` are those of `curve`: the chosen `signal`, before any `fit`. Raw scores
    have no figures before one, so theirs are those of the fit, on cases that it did not see.
    """

    summary: str
    model: str
    signal: str
    n: int
    unscored: int
    ece: float | None
    ece_positive: float | None
    brier: float
    log_loss: float
    #: Over all the options of a choice or score question, where they are stored.
    option_log_loss: float | None
    auroc: float | None
    confident: Confident
    curve: Reliability
    levels: LevelError | None
    signals: SignalComparison | None = None
    fit: Fit | None = None
    saved: bool = False
    rule: SavedScale | None = None
    warnings: tuple[Notice, ...]
    scored: Scored = field(metadata=DETAIL, repr=False, compare=False)

    @property
    def scale(self) -> Scale:
        return self.fit.scale if self.fit else self.scored.scale


def calibration(
    workspace: Workspace,
    selection: Selection,
    *,
    model: str | None = None,
    signal: str | None = None,
    bins: int = BINS,
    binning: Binning = "width",
    fit: str | None = None,
    compare_signals: bool = False,
    threshold: float | None = None,
    seed: int = 0,
    save: bool = False,
    progress: Progress | None = None,
) -> Calibration:
    """`signal` is by default the score where there is a positive class, and otherwise the confidence.

    `save` records the signal and the fit as a rule, at `threshold` on the new scale; see `save_scale` for its default.
    """
    if not 1 <= bins <= MOST_BINS or binning not in ("width", "count"):
        raise InputError(f"Cannot make {bins} bins by {binning}.", remedy=f"Give 1 to {MOST_BINS}, by width or count.")
    if threshold is not None and not save:
        raise InputError(
            "A threshold here is only for saving.", remedy=f"Add {Option('save')}, or use {Action.EVALUATE}."
        )
    sample = sample_at(workspace, selection)
    sample.sampling.require_rates()
    scores = stated(sample, model, signal)
    if scores.raw and fit is None:
        problem = (
            f"{scores.model} gives raw scores, which have no calibration until a calibrator makes them probabilities."
        )
        raise SelectionError(problem, remedy=f"Add {Option('fit', 'platt')}, or isotonic.")
    fitted = None if fit is None else recalibrate(scores, fit, bins=bins, binning=binning, seed=seed, progress=progress)
    if scores.raw and fitted:
        result = _of_raw_scores(scores, fitted.after)
    else:
        key = ("calibration", scores, bins, binning, seed)
        result = sample.cached(key, lambda: _measure(scores, bins, binning, seed))
    if compare_signals:
        result = replace(result, signals=confidence_signals(workspace, selection, model=scores.model))
    if fitted is not None:
        summary = f"{result.summary} {fitted.summary}".strip()
        result = replace(result, summary=summary, fit=fitted, warnings=result.warnings + fitted.warnings)
    if save:
        at = "equivalent" if threshold is None else threshold
        saved = save_scale(workspace, selection, scale=result.scale, model=scores.model, threshold=at, seed=seed)
        result = replace(
            result,
            summary=f"{result.summary} {saved.summary}",
            saved=True,
            rule=saved,
            warnings=result.warnings + saved.warnings,
        )
    return result


def signals_of(sample: Sample, model: str) -> tuple[str, ...]:
    """The signals that a model's stored answers allow here, the usual one first."""
    answers = sample.answers(model)
    has_score = sample.outcome is not None and _stated_scores(answers).any()
    return ("score",) * bool(has_score) + offered_signals(sample, answers)


def stated(sample: Sample, model: str | None, signal: str | None) -> Scored:
    """A model's values on an uncalibrated signal, or a plain reason why it has none."""
    answers = sample.answers(model)
    scale = Scale.usual(sample) if signal is None else Scale(signal)
    if answers.usable.any() and not (answers.usable & ~answers.hard).any() and scale.signal != "vendor":
        vendor = "vendor" in offered_signals(sample, answers)
        raise SelectionError(
            f"{answers.model} gives hard labels only here, so there are no probabilities to check.",
            remedy=f"Its own confidence field can be: {Option('signal', 'vendor')}."
            if vendor
            else "Import or score it with them.",
        )
    if scale.signal in ("margin", "entropy", "vendor") and scale.signal not in offered_signals(sample, answers):
        reason = why_not_offered(sample, answers, scale.signal)
        raise SelectionError(f"The {NAMES[scale.signal]} cannot be used. {reason}", remedy="Choose another signal.")
    scores = scored(sample, answers.model, scale)
    if not stated_rows(scores).any():
        raise SelectionError(f"{answers.model} states no probability for the positive class here.")
    return scores


def overall_summary(results: Sequence[Calibration]) -> str:
    """One sentence for several models."""
    if len(results) == 1:
        return results[0].summary
    if raw := [result for result in results if result.scored.raw]:
        each = listed(f"{result.model} (ECE {result.curve.ece:.3f})" for result in raw)
        others = [result for result in results if not result.scored.raw]
        rest = f" {overall_summary(others)}" if others else ""
        return f"A calibrator makes probabilities of the raw scores of {each}.{rest}"
    if fits := [(result.model, result.fit) for result in results if result.fit]:
        effects = {"helps": "helps", "no clear gain": "does not clearly help", "hurts": "hurts"}
        parts = [f"{effects[f.verdict]} {model} (ECE {f.before.ece:.3f} to {f.after.ece:.3f})" for model, f in fits]
        return f"On cases that the fit did not see, recalibration {listed(parts)}."
    states = [
        f"{result.model} {_state(result.curve, result.signal)} (ECE {result.curve.ece:.3f})" for result in results
    ]
    wrong = [(result.model, result.confident.error_rate.value) for result in results]
    sure = [f"{percent(share)} for {model}" for model, share in wrong if share is not None]
    return f"{listed(states)}." + (f" Wrong when at least 90% sure: {listed(sure)}." if sure else "")


def _stated_scores(answers: Answers) -> Bools:
    return answers.usable & ~answers.hard & ~np.isnan(answers.score)


def _measure(scores: Scored, bins: int, binning: Binning, seed: int) -> Calibration:
    sample, answers, signal = scores.sample, scores.answers, scores.scale.signal

    def ece_of(values: Floats, truth: Bools | None, rows: Bools) -> float | None:
        if truth is None or not rows.any():
            return None
        return calibration_error(values[rows], truth[rows], bins=bins, binning=binning, weights=sample.weights[rows])

    own, soft = scores.within(stated_rows(scores)), answers.usable & ~answers.hard
    curve = reliability(
        own.score, own.outcome, own.groups, bins=bins, binning=binning, seed=seed, weights=own.weights, sweep=own
    )
    sure = soft & (answers.confidence >= CONFIDENT)
    confident = Confident(
        CONFIDENT,
        share_of(sample, sure, soft, reason="no probabilities"),
        share_of(sample, ~answers.correct, sure, reason="no answer is that confident"),
    )
    return Calibration(
        summary=_summary(scores, curve, confident),
        model=scores.model,
        signal=signal,
        n=curve.n,
        unscored=scores.unscored,
        ece=curve.ece if signal == "confidence" else ece_of(answers.confidence, answers.correct, soft),
        ece_positive=curve.ece if signal == "score" else ece_of(answers.score, sample.outcome, _stated_scores(answers)),
        brier=curve.brier,
        log_loss=curve.log_loss,
        option_log_loss=None if sample.type == "noul" else option_log_loss(scores),
        auroc=curve.auroc,
        confident=confident,
        curve=curve,
        levels=_level_error(sample, answers) if sample.type == "score" else None,
        warnings=_notices(scores, curve) + vendor_notices(answers),
        scored=scores,
    )


def _of_raw_scores(scores: Scored, curve: Reliability) -> Calibration:
    undefined = Rate.undefined("raw scores state no confidence")
    return Calibration(
        summary="",
        model=scores.model,
        signal=scores.scale.signal,
        n=curve.n,
        unscored=scores.unscored,
        ece=None,
        ece_positive=curve.ece,
        brier=curve.brier,
        log_loss=curve.log_loss,
        option_log_loss=None,
        auroc=curve.auroc,
        confident=Confident(CONFIDENT, undefined, undefined),
        curve=curve,
        levels=None,
        warnings=_notices(scores, curve),
        scored=scores,
    )


def _state(curve: Reliability, signal: str) -> str:
    if not curve.beyond_chance:
        return "shows no clear miscalibration"
    if abs(curve.bias) < curve.ece / 2:
        return "is miscalibrated"
    if signal == "score":
        return f"scores too {'high' if curve.bias > 0 else 'low'} on average"
    return "is overconfident" if curve.bias > 0 else "is underconfident"


def _summary(scores: Scored, curve: Reliability, confident: Confident) -> str:
    sentence = (
        f"{scores.model} {_state(curve, scores.scale.signal)}: its {scores.scale.name} has an ECE of {curve.ece:.3f}, "
        f"where a perfectly calibrated model would show {curve.ece_if_calibrated:.3f} on {curve.n:,} cases."
    )
    wrong = confident.error_rate
    if wrong.value is None:
        return sentence
    return f"{sentence} It is at least 90% sure of {wrong.total:,} answers, and {percent(wrong.value)} are wrong."


def _notices(scores: Scored, curve: Reliability) -> tuple[Notice, ...]:
    found = [notice for notice in model_notices(scores) if notice.code not in ("hard_labels", "few_positives")]
    if hard := int(np.count_nonzero(scores.usable & ~stated_rows(scores))):
        found.append(
            Notice("hard_labels", f"{hard:,} answers of {scores.model} are hard labels, and are off the curve.")
        )
    if scores.scale.signal in ("margin", "entropy"):
        message = f"The {NAMES[scores.scale.signal]} ranks answers but is no probability, so it need not lie on the"
        found.append(Notice("not_a_probability", f"{message} diagonal until Platt or isotonic makes it one."))
    if curve.auroc is not None and 0.5 <= curve.auroc < WEAK_AUROC:
        sides = "positives from negatives" if scores.scale.on_score else "right answers from wrong"
        message = f"The {scores.scale.name} of {scores.model} barely tells {sides} (AUROC {curve.auroc:.2f})."
        found.append(Notice("weak_ranking", f"{message} Calibration cannot fix that."))
    return tuple(found)


def _level_error(sample: Sample, answers: Answers) -> LevelError | None:
    gold, listed = sample.gold.levels(), answers.distributions
    off = answers.prediction.levels() - gold
    rows = answers.usable & ~np.isnan(off)
    if not rows.any():
        return None
    off, groups = off[rows], None if sample.groups is None else sample.groups[rows]
    weighted = listed.sum(listed.p * listed.option.levels()) / np.where(listed.complete(), listed.sum(listed.p), np.nan)
    complete = rows & ~np.isnan(weighted_off := np.abs(weighted - gold))
    size = mean_estimate(np.abs(off), groups, weights := sample.weights[rows])
    return LevelError(
        len(off),
        replace(size, low=max(size.low, 0.0)),
        mean_estimate(off, groups, weights),
        share_of(Units(groups, weights), off == 0),
        share_of(Units(groups, weights), np.abs(off) <= 1),
        mean_of(Units(weights=sample.weights[complete]), weighted_off[complete]) if complete.any() else None,
    )
