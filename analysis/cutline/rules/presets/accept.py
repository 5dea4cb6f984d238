"""The rule that accepts an answer when the model is sure enough, and holds the rest."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from cutline.rules.knob import Knob
from cutline.rules.measure import share_of
from cutline.rules.metrics import COVERAGE, ERROR_RATE, OF_CONFIDENCE
from cutline.rules.presets.single import Evaluation, SingleRule
from cutline.rules.route import Thresholds
from cutline.rules.traffic import traffic_sentence
from cutline.schema.arrays import Bools
from cutline.schema.results import Notice, Rate, percent
from cutline.store.answers import Answers


@dataclass(frozen=True, kw_only=True)
class AcceptEvaluation(Evaluation):
    accepted: int | None
    coverage: Rate
    error_rate: Rate


class AcceptRule(SingleRule):
    """A hard label among probabilities is an answer like any other, but is never accepted, as in the policy."""

    name = main = "accept"
    purpose = "Accepts an answer when the model is sure enough, and holds the rest."
    acted, on_none = "accepted", "accepts nothing"
    traffic, limited, metrics = COVERAGE, (ERROR_RATE,), OF_CONFIDENCE
    mistakes: ClassVar = {"accepted but wrong": (True, False), "held back but right": (False, True)}
    usual = 0.9

    @cached_property
    def _hard(self) -> Bools:
        return self.first.answers.hard & ~self.first.usable

    @property
    def knob(self) -> Knob:
        return Knob.of(self.first, idle=self._hard if self._hard.any() else None)

    def notices(self) -> tuple[Notice, ...]:
        if not (hard := np.count_nonzero(self._hard)):
            return super().notices()
        message = f"{hard:,} answers of {self.models[0]} are labels with no probability, so they are always held."
        blind = (self.first.answers.usable & ~self.first.usable & ~self._hard).any()
        others = (notice for notice in super().notices() if blind or notice.code != "no_value")
        return (*others, Notice("hard_labels", message))

    def figures(self, thresholds: Thresholds) -> AcceptEvaluation:
        answers, threshold = self.cases.answers(self.model), thresholds[self.main]
        if self.scale.signal == "confidence" and answers.usable.any() and answers.hard[answers.usable].all():
            return self._accuracy_only(answers, threshold)
        sweep, hard = self.first.sweep, int(np.count_nonzero(self._hard))
        accepted = int(sweep.flagged[sweep.stop(threshold)])
        result = self._evaluation(
            AcceptEvaluation, threshold, n=sweep.n + hard, unscored=self.first.unscored - hard, accepted=accepted
        )
        error = result.error_rate
        counted = f" ({error.count:,} of {error.total:,})" * (not sweep.weights)
        wrong = f", and {percent(error.value)} of those are wrong{counted}" if error.total else ""
        summary = f"{result.summary} has {percent(result.coverage.value)} of its answers accepted{wrong}."
        return replace(result, summary=summary + traffic_sentence(result.traffic, on_score=False))

    def _accuracy_only(self, answers: Answers, threshold: float | None) -> AcceptEvaluation:
        accuracy = share_of(self.cases, answers.correct, answers.usable)
        undefined = Rate.undefined("the answers are labels with no probability")
        return AcceptEvaluation(
            summary=f"{answers.model} is right on {percent(accuracy.value)}. It gives no probabilities to threshold.",
            model=answers.model,
            signal=self.scale.name,
            threshold=threshold,
            n=accuracy.total,
            unscored=int(np.count_nonzero(answers.expected & ~answers.usable)),
            accuracy=accuracy,
            accepted=None,
            coverage=undefined,
            error_rate=undefined,
            warnings=self.cases.warnings,
        )
