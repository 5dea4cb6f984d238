"""A path along which thresholds move, as the order in which it reaches the cases. Goals are tuned along it."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np

from cutline.rules.goals import Goal
from cutline.rules.scale import Scored
from cutline.schema.arrays import Bools, Floats, Ints
from cutline.stats.floors import DEFAULT_CUTOFF
from cutline.stats.holdout import Counts
from cutline.stats.sweep import Sweep
from cutline.stats.weights import UNWEIGHTED, Weights


@dataclass(frozen=True, eq=False)
class Knob:
    """The arrays cover the whole selection, so that all models share splits. `sweep` covers the cases with a value."""

    values: Floats
    truth: Bools
    groups: Ints | None
    sweep: Sweep
    _: KW_ONLY
    weights: Weights = UNWEIGHTED
    #: The cases that a certificate rests on, where they are not simply positives or negatives.
    unit: str = ""
    #: Over `sweep`: cases that may or may not be true. A budget must hold either way.
    unjudged: Bools | None = None
    #: Cases with no value that still count as traffic, never acted on.
    idle: Bools | None = None
    #: Why nothing can be certified, whatever the cases show.
    obstacle: str = ""
    #: If set, a threshold that acts on nothing is no answer, for this reason.
    must_act: str = ""
    #: Its own part of the goal, where the knobs have different ones; and whether a rule is of no use without it.
    limit: Goal | None = None
    required: bool = False
    #: What tells it from the rule's other knobs, in a sentence.
    label: str = ""
    #: Whether a quarter of the labels went into the path itself, and so has no value here.
    quarter_aside: bool = False
    #: The threshold that a tuned one is set against.
    default_cutoff: float = DEFAULT_CUTOFF

    @classmethod
    def over(
        cls,
        values: Floats,
        truth: Bools,
        groups: Ints | None,
        weights: Weights = UNWEIGHTED,
        sign: int = 1,
        **details: Any,
    ) -> Self:
        sweep = Sweep.of(~np.isnan(values), values, truth, groups, weights, sign)
        return cls(values, truth, groups, sweep, weights=weights, **details)

    @classmethod
    def of(cls, scores: Scored, **details: Any) -> Self:
        return cls(
            scores.values,
            scores.truth,
            scores.sample.groups,
            scores.sweep,
            weights=scores.sample.weights,
            obstacle=scores.obstacle,
            default_cutoff=scores.usual(DEFAULT_CUTOFF),
            **details,
        )

    def counts(self, stop: int | Ints) -> Counts:
        table = Counts.at(self.sweep, stop)
        if self.idle is None:
            return table
        true, false = (np.count_nonzero(self.idle & side) for side in (self.truth, ~self.truth))
        return replace(table, fn=table.fn + true, tn=table.tn + false)

    def weighted_counts(self, stop: int) -> Counts:
        """In proportion to the traffic that the cases stand for."""
        return Counts.at(self.sweep.weighted, stop) if self.weights else self.counts(stop)

    def within(self, rows: Bools, label: str) -> "Knob":
        """On one slice of the cases."""
        values = np.where(rows, self.values, np.nan)
        sweep = Sweep.of(~np.isnan(values), values, self.truth, self.groups, self.weights, self.sweep.sign)
        idle = None if self.idle is None else self.idle & rows
        return replace(self, values=values, sweep=sweep, idle=idle, label=" ".join(filter(None, (self.label, label))))
