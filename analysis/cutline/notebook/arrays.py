"""A threshold from labels and scores, by the same rule engine as `tune`."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from cutline.figures.results import threshold_figure
from cutline.notebook import columns
from cutline.policy import Policy
from cutline.rules.certificates import Certificate
from cutline.rules.choice import Choice, held_out_for
from cutline.rules.goals import Goal
from cutline.rules.holdout import HalfSplits
from cutline.rules.presets.single import Evaluation, SingleRule
from cutline.rules.run.single import single_rule, tune_rule
from cutline.rules.saved.export import write_file
from cutline.schema.arrays import Bools
from cutline.schema.display import Shown
from cutline.schema.errors import InputError, SelectionError
from cutline.schema.options import Option
from cutline.schema.results import DETAIL, Notice
from cutline.stats.floors import FloorValidation
from cutline.stats.signals import yes_no_confidence
from cutline.stats.splits import Splits
from cutline.store.catalog import one_of
from cutline.store.in_memory import ArraySample
from cutline.store.sampling import DRAWN

_RAW = Option("scale", "raw")


@dataclass(frozen=True, kw_only=True, eq=False)
class Threshold(Shown):
    """What `threshold` found. That none will do is a normal result: `feasible` is false, and `summary` says why."""

    summary: str
    #: In the scores' own units. None if nothing is feasible, or if the rule is to flag nothing.
    threshold: float | None
    feasible: bool
    certified: bool
    certificate: Certificate | None
    goal: Goal
    in_sample: Evaluation | None
    #: Where nothing can be certified: the labels needed in all, if more would help.
    labels_needed: int | None
    warnings: tuple[Notice, ...]
    kind: SingleRule = field(metadata=DETAIL)
    seed: int = field(metadata=DETAIL)

    @cached_property
    def held_out(self) -> HalfSplits | FloorValidation:
        """How tuning for this goal fares on unseen cases. It is worked out on first use, as it can be slow."""
        found: HalfSplits | FloorValidation = held_out_for(self.kind, self.goal, Splits(seed=self.seed))
        return found

    def predict(self, y_score: ArrayLike) -> Bools:
        """Whether each new score is flagged; for an error budget, whether its answer is accepted."""
        choice, kind = self._choice(), self.kind
        scores = columns.numbers("y_score", columns.column("y_score", y_score))
        if not kind.raw:
            columns.check_probabilities("y_score", scores, f"It was tuned on probabilities. For others, give {_RAW}.")
        values = scores * kind.sign if kind.scale.on_score else yes_no_confidence(scores)
        return np.asarray(values >= kind.level(choice.thresholds[kind.main]))

    def plot(self) -> Any:
        """A Plotly figure of the rates at every threshold, with this one marked."""
        return threshold_figure(self.kind, self.threshold)

    def policy(self) -> Policy:
        """The rule with its evidence, as `export` gives it."""
        return Policy((self._choice().rule(),))

    def save(self, path: str | Path, *, slim: bool = False) -> Policy:
        """Write the policy file; `slim` writes only what the runtime needs."""
        policy = self.policy()
        write_file(Path(path), policy.dumps(slim=slim))
        return policy

    def _choice(self) -> Choice:
        if not self.feasible:
            raise SelectionError("There is no threshold to use.", remedy=self.summary)
        return Choice(self.kind, {self.kind.main: self.threshold}, self.goal, seed=self.seed)


def threshold(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    max_miss: float | None = None,
    max_false_alarm: float | None = None,
    max_error: float | None = None,
    min_precision: float | None = None,
    min_recall: float | None = None,
    best_f1: bool = False,
    miss_cost: float | None = None,
    false_alarm_cost: float | None = None,
    certify: bool = True,
    confidence: float | None = None,
    searched: int = 1,
    positive: object = None,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    sampling: Literal["random", "by-class", "by-score"] = "random",
    scale: Literal["probability", "raw"] | None = None,
    lower_is_positive: bool = False,
    track: str = "default",
    model: str = "model",
    seed: int = 0,
) -> Threshold:
    """Find the threshold on `y_score`, the score of the `positive` one of the two labels in `y_true`, for a goal.

    The options up to `searched` are those of `Goal`. A budget or floor is certified, which takes cases
    drawn at random that the model was not fitted on. Cases that share one of `groups` count as one piece of evidence.
    Unequal weights give estimates and never a certificate. Scores are raw if any lies outside 0 to 1, unless `scale`
    says. `track` and `model` name the saved rule.
    """
    goal = Goal(
        max_miss=max_miss,
        max_false_alarm=max_false_alarm,
        max_error=max_error,
        min_precision=min_precision,
        min_recall=min_recall,
        best_f1=best_f1 or None,
        miss_cost=miss_cost,
        false_alarm_cost=false_alarm_cost,
        certify=certify,
        confidence=confidence,
        searched=searched,
    )
    if y_true is None or y_score is None:
        raise InputError("Give both y_true and y_score.")
    given = columns.aligned(y_true=y_true, y_score=y_score, groups=groups, sample_weight=sample_weight)
    outcome, yes_label, no_label = columns.binary(given["y_true"], positive)
    scores = columns.numbers("y_score", given["y_score"])
    raw = lower_is_positive or bool(scores.min() < 0 or scores.max() > 1)
    if scale is not None:
        raw = one_of("scale", scale, ("probability", "raw")) == "raw"
    if not raw:
        if lower_is_positive:
            raise InputError(f"{Option('lower_is_positive')} is for scores in their own units.", remedy=f"Give {_RAW}.")
        columns.check_probabilities("y_score", scores, f"For scores in their own units, give {_RAW}.")
    sample = ArraySample(
        outcome,
        scores,
        track=track,
        model=model,
        raw_sign=(-1 if lower_is_positive else 1) * raw,
        groups=columns.group_numbers(given["groups"]) if "groups" in given else None,
        weights=columns.weights(given["sample_weight"]) if "sample_weight" in given else None,
        sampling=one_of("way of sampling", sampling, DRAWN),
        yes_label=yes_label,
        no_label=no_label,
    )
    kind = single_rule(sample, model, goal.scale)
    tuning = tune_rule(kind, goal, splits=0, seed=seed)
    return Threshold(
        summary=tuning.summary,
        threshold=tuning.threshold,
        feasible=tuning.feasible,
        certified=tuning.certified,
        certificate=tuning.certificate,
        goal=goal,
        in_sample=tuning.in_sample,
        labels_needed=tuning.labels_needed,
        warnings=tuning.warnings,
        kind=kind,
        seed=seed,
    )
