"""Turns answers into the number that a threshold is compared with."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from cutline.policy import Calibrator, Rule
from cutline.policy.signals import SIGNALS
from cutline.schema.arrays import Bools, Floats
from cutline.schema.errors import InputError, SelectionError
from cutline.schema.options import Action, Option
from cutline.schema.results import Notice
from cutline.stats.parallel import in_parallel
from cutline.stats.signals import calibrate
from cutline.stats.sweep import Sweep
from cutline.store.answers import Answers
from cutline.store.cache import Owner
from cutline.store.sample import Sample

#: With fewer positives than this, even no miss at all cannot show a miss rate under 5%.
FEW_POSITIVES = 59

#: From this confidence, an answer counts as confident.
CONFIDENT = 0.9

SIGNAL_NAMES = {
    "score": "score",
    "confidence": "confidence",
    "margin": "margin",
    "entropy": "exp(-entropy)",
    "vendor": "vendor's confidence",
}


@dataclass(frozen=True)
class Scale:
    """A signal and an optional calibrator. A threshold belongs to one scale and means nothing on another.

    The signal `score` makes a rule that flags positives; any other makes one that accepts confident answers.
    """

    signal: str = "score"
    calibrator: Calibrator | None = None

    def __post_init__(self) -> None:
        if self.signal not in SIGNALS:
            raise InputError(f"There is no signal {self.signal!r}.", remedy=f"The choices are: {', '.join(SIGNALS)}.")
        if self.signal == "vendor" and self.calibrator and self.calibrator.method == "temperature":
            raise InputError("A temperature does not change the vendor's field.", remedy="Fit Platt or isotonic.")

    @classmethod
    def of(cls, rule: Rule) -> "Scale":
        return cls(rule.signal, rule.calibrator)

    @classmethod
    def usual(cls, sample: Sample) -> "Scale":
        """The score where there is a positive class, and otherwise the confidence."""
        return cls("confidence" if sample.outcome is None else "score")

    @property
    def on_score(self) -> bool:
        """Whether the truth is the case's class. Otherwise it is whether the answer is right."""
        return self.signal == "score"

    @property
    def kind(self) -> str:
        """The kind of rule that puts one threshold on this scale."""
        return "flag" if self.on_score else "accept"

    @property
    def name(self) -> str:
        return SIGNAL_NAMES[self.signal] + (f" after {self.calibrator.method} calibration" if self.calibrator else "")

    def is_raw(self, answers: Answers) -> bool:
        """Whether these answers are in their own units on this scale, and not from 0 to 1."""
        return answers.raw and self.on_score and self.calibrator is None

    def sign(self, answers: Answers) -> int:
        """-1 where a lower raw score is positive. A value reaches a threshold if it is at least sign × threshold."""
        return answers.sign if self.is_raw(answers) else 1

    def values(self, sample: Sample, answers: Answers) -> Floats:
        """One per case, NaN where there is none: exactly what `cutline.policy` computes, times `sign`."""
        calibrator = self.calibrator
        if answers.mixed:
            problem = f"{answers.model} has raw scores here beside scores of another kind or direction."
            raise SelectionError(problem, remedy="Select one track at a time, or import them all in one way.")
        if calibrator and self.on_score and calibrator.raw != answers.raw:
            problem = f"The calibrator was fitted to scores of another kind than {answers.model} now has."
            raise SelectionError(problem, remedy="Fit it again.")
        tempered = calibrator is not None and calibrator.method == "temperature"
        if self.signal == "vendor":
            values = np.where((answers.vendor >= 0) & (answers.vendor <= 1), answers.vendor, np.nan)
        elif not tempered and self.signal in ("score", "confidence"):
            values = answers.score if self.signal == "score" else answers.confidence
        else:
            listed = answers.distributions
            if calibrator and tempered:
                listed = listed.tempered(calibrator.temperature, calibrator.floor)
            if self.signal == "score":
                names = listed.option.names
                codes = np.array([names.index(p.positive) if p.positive in names else -2 for p in sample.scope.parts])
                values = listed.of(listed.option.codes == codes[sample.track.codes[listed.row]])
            else:
                values = {"confidence": listed.top, "margin": listed.margin, "entropy": listed.entropy}[self.signal]()
        if calibrator and not tempered:
            values = calibrate(values, calibrator)
        return values if answers.usable.all() else np.where(answers.usable, values, np.nan)


@dataclass(frozen=True, eq=False)
class Scored(Owner):
    """One model's values on one scale, beside the truth. Arrays cover the whole sample; `sweep` covers `usable`."""

    sample: Sample
    answers: Answers
    scale: Scale
    values: Floats
    truth: Bools  # the case is positive (flag), or the answer is right (accept)
    usable: Bools
    sweep: Sweep

    @property
    def model(self) -> str:
        return self.answers.model

    @property
    def raw(self) -> bool:
        return self.scale.is_raw(self.answers)

    @property
    def sign(self) -> int:
        return self.sweep.sign

    def usual(self, probability: float) -> float:
        """A threshold to start from. Raw scores have none of their own: it flags as many cases as are positive."""
        sweep = self.sweep
        if not self.raw:
            return probability
        if not sweep.n:
            return self.sign * float(np.nanmedian(self.sample.traffic(self.model).answers(self.model).score)) + 0.0
        return float(sweep.thresholds[1 + np.argmin(np.abs(sweep.flagged[1:] - sweep.positives))])

    @property
    def unscored(self) -> int:
        return int(np.count_nonzero(self.answers.expected & ~self.usable))

    def within(self, rows: Bools) -> Sweep:
        """The sweep of some of the usable cases."""
        if not (self.usable & ~rows).any():
            return self.sweep
        return Sweep.of(self.usable & rows, self.values, self.truth, self.sample.groups, self.sample.weights, self.sign)

    @property
    def obstacle(self) -> str:
        """Why no threshold on this scale can be certified; empty if one can."""
        calibrator = self.scale.calibrator
        if calibrator is None:
            return ""
        tempered = calibrator.method == "temperature"
        if not (np.bincount(self.answers.distributions.row).max(initial=0) > 2 if tempered else calibrator.slope < 0):
            return ""
        return (
            "Its calibrator reorders the cases that it was fitted on, which would void a certificate. "
            "Certify on the uncalibrated scale, or fit Platt or isotonic."
        )

    def notices(self) -> tuple[Notice, ...]:
        """What was left out, and why."""
        found = list(self.sample.warnings)
        blind = int(np.count_nonzero(self.answers.usable & ~self.usable))
        if failed := self.unscored - blind:
            message = f"{self.model} has no usable answer for {failed:,} labelled cases, which are left out."
            found.append(Notice("unscored", message))
        if blind:
            message = f"{blind:,} answers of {self.model} lack the probabilities that its {self.scale.name} needs."
            effect = "They count as unscored, and a policy flags them."
            found.append(Notice("no_value", f"{message} {effect if self.scale.on_score else 'They are left out.'}"))
        return tuple(found)


def scored(sample: Sample, model: str | None = None, scale: Scale | None = None) -> Scored:
    """Cached with the sample. Raises where the scale has no value for any case."""
    answers, chosen = sample.answers(model), scale or Scale.usual(sample)
    return sample.cached(("scored", answers.model, chosen), lambda: _score(sample, answers, chosen))


def read_together(sample: Sample, models: Sequence[str], scale: Scale | None = None) -> None:
    """Cache what `scored` gives for several models, side by side. Any error is raised when it is asked for."""

    def read(model: str) -> None:
        with suppress(SelectionError):
            scored(sample, model, scale).sweep.auroc  # noqa: B018

    in_parallel(read, models)


def truth_of(sample: Sample, answers: Answers, scale: Scale) -> Bools:
    truth = sample.outcome if scale.on_score else answers.correct
    if truth is None:
        raise SelectionError(
            "This needs a positive class: the option to catch.", remedy=f"Choose one with {Option('positive')}."
        )
    return truth


def _score(sample: Sample, answers: Answers, scale: Scale) -> Scored:
    truth = truth_of(sample, answers, scale)
    if answers.usable.any():
        values = scale.values(sample, answers)
        if not (usable := ~np.isnan(values)).any():
            problem = f"The stored answers of {answers.model} give no {scale.name} to put a threshold on."
            remedy = "Import its probabilities, or choose another signal or model."
            raise SelectionError(problem, remedy="They are raw scores: put it on the score." if answers.raw else remedy)
    elif answers.model in sample.models_with_traffic:
        values, usable = answers.score, answers.usable
    else:
        problem = f"{answers.model} has no usable answer for any of the {sample.n:,} labelled cases selected."
        raise SelectionError(problem, remedy=f"See what failed or did not join with {Action.STATUS}.")
    sweep = Sweep.of(usable, values, truth, sample.groups, sample.weights, scale.sign(answers))
    return Scored(sample, answers, scale, values, truth, usable, sweep)


def model_notices(scores: Scored) -> tuple[Notice, ...]:
    """The warnings that hold at every threshold."""
    sweep, found = scores.sweep, list(scores.notices())
    if not sweep.n:
        message = f"No case that {scores.model} answered has a label, so its mistakes are unknown."
        return (*found, Notice("no_labels", f"{message} Label some with {Action.LABEL}."))
    if not scores.scale.on_score:
        if sweep.auroc is not None and sweep.auroc < 0.5:
            message = f"{scores.model} is surer of its wrong answers than of its right ones (AUROC {sweep.auroc:.2f})."
            found.append(Notice("backwards", message))
        return tuple(found)
    found += ranking_notices(scores.model, sweep, raw=scores.answers.raw)
    if hard := np.count_nonzero(scores.answers.hard):
        message = f"{hard:,} answers of {scores.model} are labels with no probability, and count as a score of 1 or 0."
        found.append(Notice("hard_labels", message))
    return tuple(found)


def ranking_notices(model: str, sweep: Sweep, *, raw: bool = False) -> list[Notice]:
    found = []
    if sweep.auroc is not None and sweep.auroc < 0.5:
        message = f"{model} ranks positives below negatives (AUROC {sweep.auroc:.2f}, where chance is 0.5)."
        advice = "Check what its score means; no threshold can fix this."
        if raw:
            advice = f"Check whether it should be imported with {Option('lower_is_positive')}, or without."
        found.append(Notice("backwards", f"{message} {advice}"))
    if not sweep.positives or not sweep.negatives:
        missing = "negatives" if sweep.positives else "positives"
        found.append(Notice("one_class", f"There are no {missing} among these cases, so some rates are undefined."))
    if 0 < sweep.positives < FEW_POSITIVES:
        message = f"Only {sweep.positives} cases are positive, so one miss moves the miss rate by"
        found.append(Notice("few_positives", f"{message} {100 / sweep.positives:.1f} points."))
    return found


def reversed_notices(model: str, sweep: Sweep) -> tuple[Notice, ...]:
    """For the first model of a pipeline."""
    if sweep.auroc is None or sweep.auroc >= 0.5:
        return ()
    message = f"{model} ranks positives below negatives (AUROC {sweep.auroc:.2f}). Check the positive class."
    return (Notice("reversed", message),)
