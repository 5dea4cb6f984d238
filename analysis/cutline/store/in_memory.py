"""Cases that are only arrays in memory, in the shape that the rule engine reads from a workspace."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from cutline.schema.arrays import Bools, Floats, Ints
from cutline.schema.coded import Coded
from cutline.schema.selection import Selection
from cutline.schema.tables import BASE_VARIANT, DEFAULT_LABELS, DEFAULT_QUESTION, NO, YES
from cutline.stats.signals import yes_no_confidence
from cutline.store.answers import Answers
from cutline.store.cases import fingerprint
from cutline.store.sample import Sample
from cutline.store.sampling import Sampling, drawn_as
from cutline.store.scope import Scope, TrackScope

T = TypeVar("T")


class ArrayAnswers(Answers):
    """A score for every case: the probability of yes, or with a `raw_sign` a score in its own units."""

    def __init__(self, model: str, scores: Floats, outcome: Bools, raw_sign: int) -> None:
        self.model, self.variant, self.mixed = model, BASE_VARIANT, False
        self.raw, self.sign = bool(raw_sign), raw_sign or 1
        self.score = scores * self.sign + 0.0
        self.usable = self.expected = self.asked = np.ones(len(scores), dtype=bool)
        self.hard = ~self.usable
        self.version = Coded(np.broadcast_to(np.int32(-1), len(scores)), ())
        self.sequence = np.zeros(len(scores), dtype=np.int64)
        self.correct = ~self.usable if self.raw else (scores >= 0.5) == outcome

    @cached_property
    def confidence(self) -> Floats:
        return np.full(len(self.score), np.nan) if self.raw else yes_no_confidence(self.score)


class ArraySample(Sample):
    """One model's answers to one yes/no question, all labelled. It serves the rules with one threshold.

    What is worked out from it is kept with it, not in the shared cache, and so is freed with it.
    """

    type, sequence, imports, models_with_traffic, times, damage, id_hashes = "noul", 0, (), (), None, (), None

    _labelled_only, models_with_counts = True, ()

    def __init__(
        self,
        outcome: Bools,
        scores: Floats,
        *,
        track: str,
        model: str,
        raw_sign: int = 0,
        groups: Ints | None = None,
        weights: Floats | None = None,
        sampling: str | None = None,
        yes_label: str | None = None,
        no_label: str | None = None,
    ) -> None:
        part = TrackScope(track, DEFAULT_QUESTION, "noul", DEFAULT_LABELS, YES, (model,), yes_label, no_label, sampling)
        self.scope, self.tracks, self.models, self.n = Scope((part,), ()), (track,), (model,), len(outcome)
        self.selection = Selection(track, question=part.question, labels=part.labels, positive=YES)
        self.outcome, self.declared_groups, self.copies, self.given_weights = outcome, groups, None, weights
        self.gold, self.labelled = Coded(outcome.astype(np.int32), (NO, YES)), np.ones(self.n, dtype=bool)
        self._answers, self._warnings = ArrayAnswers(model, scores, outcome, raw_sign), ()
        self._computed: dict[Hashable, Any] = {}

    def cached(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._computed:
            self._computed[key] = make()
        found: T = self._computed[key]
        return found

    recent = cached

    def answers(self, model: str | None = None, variant: str = BASE_VARIANT) -> Answers:
        return self._answers

    @property
    def any_raw(self) -> bool:
        return self._answers.raw

    @cached_property
    def sampling(self) -> Sampling:
        return drawn_as(self, self)

    def digest(self, *columns: np.ndarray[Any, Any]) -> str:
        return fingerprint("", self.gold.codes, *columns)
