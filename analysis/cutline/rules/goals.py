"""Goals, and the stop of a sweep that meets one: on the cases at hand, or with a certificate."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from cutline.policy import PolicyError, Rule
from cutline.rules.certificates import Certificate, certificate_on
from cutline.rules.metrics import FN, FP, LIMITED, RECALL, TN, TP, Cells, Metric
from cutline.rules.scale import Scale
from cutline.schema.arrays import Bools, Floats
from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.schema.results import DETAIL
from cutline.schema.wording import share
from cutline.stats.budgets import error_budget_stops, false_alarm_stop, miss_budget_stop
from cutline.stats.certify import Certified, certify_error, certify_false_alarm, certify_miss
from cutline.stats.floors import best_f1_stop
from cutline.stats.holdout import Counts
from cutline.stats.sweep import Sweep
from cutline.store.sampling import Sampling

#: The usual goals, by the fields that state them. Any other set of limits has the form `limits`.
FORMS = {
    "miss": ("max_miss",),
    "false_alarm": ("max_false_alarm",),
    "error": ("max_error",),
    "dropped": ("max_dropped",),
    "task_error": ("max_task_error",),
    "floors": ("min_precision", "min_recall"),
    "f1": ("best_f1",),
    "costs": ("miss_cost", "false_alarm_cost"),
    "capacity": ("max_flagged_per_day",),
    "reviews": ("max_reviews_per_day",),
    "per_request": ("max_misses_per_request",),
    "scoped_miss": ("max_scoped_miss",),
    "loss": ("max_loss",),
}


#: A budget or floor is certified at this confidence unless the user says otherwise.
CONFIDENCE = 0.95
#: Only a labelling queue can certify these.
QUEUE_FORMS = ("per_request", "scoped_miss", "loss")


def _error_stop(sweep: Sweep, budget: float) -> int | None:
    return int(error_budget_stops(sweep, budget)[0]) or None


#: How a budget is tuned and certified depends only on the cells that its metric is out of.
_TUNERS: dict[Cells, Callable[[Sweep, float], int | None]] = {
    TP + FN: miss_budget_stop,
    FP + TN: false_alarm_stop,
    TP + FP: _error_stop,
}
_CERTIFIERS: dict[Cells, Callable[..., Certified]] = {
    TP + FN: certify_miss,
    FP + TN: certify_false_alarm,
    TP + FP: certify_error,
}


@dataclass(frozen=True)
class Limit:
    """A budget or a floor on one metric."""

    metric: Metric
    value: float

    @property
    def budget(self) -> float:
        """The share of cases that may go against it."""
        return round(1 - self.value, 15) if self.metric.higher_is_better else self.value

    @property
    def bound(self) -> str:
        return f"{'at least' if self.metric.higher_is_better else 'at most'} {share(self.value)}"

    def kept(self, found: Floats) -> Bools:
        """An undefined rate keeps no limit."""
        return found >= self.value if self.metric.higher_is_better else found <= self.value

    def __str__(self) -> str:
        return f"{self.metric.quantity.removeprefix('the ')} {self.bound}"


@dataclass(frozen=True, kw_only=True)
class Goal:
    """Any limits on rates, and what to optimise within them; or a daily capacity.

    One budget gets the loosest or strictest threshold that keeps it. Otherwise it is the least cost, given the costs of
    errors, or else the best F1.

    A budget or floor is certified at `confidence`, by default 95%; `certify=False` asks for plain tuning. `searched` is
    the number of candidates that you are choosing among, by default every model that answered the cases.
    A capacity holds on 19 days in 20, or `on_average`.
    """

    max_miss: float | None = None
    max_false_alarm: float | None = None
    max_error: float | None = None
    max_dropped: float | None = None
    max_task_error: float | None = None
    min_precision: float | None = None
    min_recall: float | None = None
    best_f1: bool | None = None
    miss_cost: float | None = None
    false_alarm_cost: float | None = None
    max_flagged_per_day: float | None = None
    max_reviews_per_day: float | None = None
    max_misses_per_request: float | None = None
    max_scoped_miss: float | None = None
    max_loss: float | None = None
    on_average: bool = False
    certify: bool = True
    confidence: float | None = None
    searched: int | None = None
    #: Under a precision floor alone: flag all that it allows, in place of the best F1.
    most_flagged: bool = field(default=False, repr=False, metadata=DETAIL)

    def __post_init__(self) -> None:
        forms = self._forms()
        if not forms or (len(forms) > 1 and {"capacity", *QUEUE_FORMS} & set(forms)) or {"f1", "costs"} <= set(forms):
            ways = (
                " with ".join(map(str, map(Option, FORMS[form])))
                for form in ("miss", "false_alarm", "error", "floors", "f1", "costs", "capacity")
            )
            raise InputError("Give one target.", remedy=f"Use one of: {', '.join(ways)}. Budgets and floors combine.")
        for limit in self.limits:
            if not 0 <= limit.value <= 1:
                problem = f"{limit.value} is not a share, for {limit.metric.quantity}."
                raise InputError(problem, remedy="For 5%, give 0.05.")
        costs = (self.miss_cost, self.false_alarm_cost)
        if "costs" in forms and not all(cost is not None and 0 < cost < math.inf for cost in costs):
            raise InputError("Give the cost of a miss and of a false alarm, both above 0.")
        if self.capacity is not None and not 0 < self.capacity < math.inf:
            raise InputError(f"{self.capacity} is not a number of cases a day.", remedy="Give one above 0.")
        if self.confidence is not None and not self.rates:
            raise InputError("Only a budget or a floor can be certified.", remedy=f"Leave out {Option('confidence')}.")
        if self.confidence is not None and not self.certify:
            raise InputError("Plain tuning has no confidence.", remedy=f"Leave out {Option('confidence')}.")
        if self.on_average and self.capacity is None:
            raise InputError(f"{Option('on_average')} goes with a daily capacity.")
        if self.searched is not None and self.searched < 1:
            raise InputError(f"Cannot search {self.searched} models.", remedy="Give 1 or more.")
        object.__setattr__(self, "certify", self.certify and bool(self.rates))
        if self.certify and self.confidence is None:
            object.__setattr__(self, "confidence", CONFIDENCE)
        if not self.certify:
            object.__setattr__(self, "searched", 1)

    @classmethod
    def limiting(
        cls,
        metric: Metric,
        value: float | None = None,
        confidence: float | None = None,
        searched: int | None = None,
        *,
        certify: bool = True,
    ) -> "Goal":
        """A limit on one metric; by default, its usual one."""
        stated: dict[str, Any] = {metric.limit: metric.usual if value is None else value}
        return cls(**stated, certify=certify, confidence=confidence, searched=searched)

    @classmethod
    def of(cls, rule: Rule) -> "Goal | None":
        """The goal that a rule was saved with, if any."""
        promised = rule.certificate or {}
        stated: dict[str, Any] = (
            {"confidence": promised.get("confidence")} | rule.target | {"searched": searched_for(rule)}
        )
        stated["certify"] = stated["confidence"] is not None
        stated.setdefault("on_average", "max_flagged_per_day" in stated)  # policies before version 3 knew no other way
        try:
            return cls(**{name: stated[name] for name in (known.name for known in fields(cls)) if name in stated})
        except (InputError, TypeError):
            return None

    def _forms(self) -> list[str]:
        return [form for form, names in FORMS.items() if any(getattr(self, name) is not None for name in names)]

    @cached_property
    def form(self) -> str:
        return forms[0] if len(forms := self._forms()) == 1 else "limits"

    @property
    def rates(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in LIMITED if getattr(self, name) is not None}

    @cached_property
    def limits(self) -> tuple[Limit, ...]:
        """Without floors of 0, which promise nothing and so need no share of the risk."""
        stated = tuple(Limit(LIMITED[name], value) for name, value in self.rates.items())
        return tuple(limit for limit in stated if limit.value or not limit.metric.higher_is_better) or stated

    @property
    def target(self) -> dict[str, Any]:
        stated = {
            name: value for form in self._forms() for name in FORMS[form] if (value := getattr(self, name)) is not None
        }
        stated |= {} if self.capacity is None else {"on_average": self.on_average}
        return stated | ({"confidence": self.confidence, "searched": self.shares} if self.certify else {})

    @property
    def capacity(self) -> float | None:
        """Cases a day: those flagged, or those that a guard sends to review."""
        return self.max_reviews_per_day if self.max_flagged_per_day is None else self.max_flagged_per_day

    @property
    def shares(self) -> int:
        """The equal parts into which a certificate's risk is split."""
        return self.searched or 1

    def among(self, models: Callable[[], int]) -> "Goal":
        """Allowing for a choice among so many models, unless the user has said how many."""
        return replace(self, searched=models()) if self.certify and self.searched is None else self

    def split(self, parts: int) -> "Goal":
        """For one of several certificates that must hold together."""
        return replace(self, searched=self.shares * parts) if self.certify else self

    def as_sure_as(self, other: "Goal") -> "Goal":
        return replace(self, certify=other.certify, confidence=other.confidence, searched=other.searched)

    @property
    def scale(self) -> Scale:
        """An error budget goes with the confidence, and every other goal with the score."""
        return Scale("confidence" if self.form == "error" else "score")

    @property
    def uncertified(self) -> "Goal":
        return replace(self, certify=False, confidence=None)

    def __str__(self) -> str:
        stated = [f"{limit.bound} {limit.metric.noun}" for limit in self.limits]
        if self.capacity is not None:
            days = "on average" if self.on_average else "on 19 days in 20"
            stated.append(
                f"at most {self.capacity:,.10g} {'flagged' if self.max_flagged_per_day else 'reviews'} a day {days}"
            )
        limits = " and ".join(stated)
        if self.miss_cost is None:
            return limits or "the best F1"
        cost = f"the least cost, at {self.miss_cost:g} a miss and {self.false_alarm_cost:g} a false alarm"
        return f"{cost}, with {limits}" if limits else cost

    def stop(self, sweep: Sweep, *, seed: int = 0) -> int | None:
        """The stop to use; None if none will do."""
        if self.confidence is not None:
            return self.certified(sweep, seed=seed).best
        if self.form in ("floors", "f1") and not self.most_flagged:
            return best_f1_stop(sweep, self.min_precision or 0, self.min_recall or 0)
        if self.form not in ("limits", "costs"):
            return _TUNERS[self.limits[0].metric.among](sweep, self.limits[0].budget)
        table = Counts.at(sweep.weighted, np.arange(len(sweep)))
        return self._best(sweep, [limit.kept(limit.metric.of(table)) for limit in self.limits])

    def _best(self, sweep: Sweep, allowed: list[Bools]) -> int | None:
        """Of the stops in every one of `allowed`, the cheapest or that with the best F1; the highest of ties."""
        table, stops = sweep.weighted, np.logical_and.reduce([np.ones(len(sweep), dtype=bool), *allowed])
        if not sweep.n or not stops.any():
            return None
        if self.miss_cost is None or self.false_alarm_cost is None:
            return int(np.argmax(np.where(stops, table.tp / np.maximum(table.flagged + table.positives, 1), -1)))
        cost = np.where(stops, (table.positives - table.tp) * self.miss_cost + table.fp * self.false_alarm_cost, np.inf)
        return int(np.argmax(cost <= cost.min() * (1 + 1e-12)))

    def met(self, sweep: Sweep, stop: int) -> bool:
        """Whether a stop keeps to the goal's rates on these cases."""
        return all(limit.kept(limit.metric.of(Counts.at(sweep.weighted, stop))) for limit in self.limits)

    def merit(self, table: Counts, acted: float) -> float:
        """How good a threshold that meets the goal is, to choose between models. Higher is better.

        `acted` is the share of the traffic that it flags or accepts.
        """
        if self.form == "capacity":
            return float(np.nan_to_num(RECALL.of(table)))
        n = float(table.tp + table.fp + table.fn + table.tn)
        if self.miss_cost is not None:
            return -float(table.fn * (self.miss_cost or 0) + table.fp * (self.false_alarm_cost or 0)) / n
        if self.form in ("floors", "f1", "limits"):
            return float(table.tp) / max(float(2 * table.tp + table.fp + table.fn), 1)
        by_cells: dict[Cells, float] = {
            TP + FN: -acted,
            TP + FP: acted,
            FP + TN: float(np.nan_to_num(RECALL.of(table))),
        }
        return by_cells[self.limits[0].metric.among]

    def certified(self, sweep: Sweep, *, seed: int = 0) -> Certified:
        """Several limits share the risk, and the best of the stops that are certified for all is recommended."""
        assert self.confidence is not None
        searched = self.shares * len(self.limits)
        each = [
            _CERTIFIERS[limit.metric.among](sweep, limit.budget, self.confidence, searched=searched, seed=seed)
            for limit in self.limits
        ]
        if failed := [attempt for attempt in each if not attempt.feasible]:
            return max(failed, key=lambda attempt: attempt.needed or math.inf)
        if len(each) == 1 and self.form != "limits":
            return each[0]
        stops = np.logical_and.reduce([attempt.stops for attempt in each])
        if (best := self._best(sweep, [stops])) is None:
            advice = "Each limit can be certified, but at no threshold all. Loosen one, or label more cases."
            return replace(each[0], stops=stops, best=None, threshold=None, advice=advice)
        return replace(each[0], stops=stops, best=best, threshold=sweep.threshold(best))

    def certificate(
        self, certified: Certified, sampling: Sampling, *, seed: int = 0, quantity: str = ""
    ) -> Certificate:
        """`quantity` names the limited rate in place of its metric's usual words."""
        assert self.confidence is not None
        first, *others = self.limits
        also = "".join(f"{limit.metric.quantity} is {limit.bound} and " for limit in others)
        return certificate_on(
            certified.used,
            certified.sweep.groups is not None,
            also + (quantity or first.metric.quantity),
            first.value,
            self.confidence,
            sampling,
            searched=self.shares,
            seed=seed,
            survives_mix=all(limit.metric.within_class for limit in self.limits),
            at_least=first.metric.higher_is_better,
        )


def searched_for(rule: Rule) -> int:
    """How many candidates a saved rule was chosen among. Only a certificate counts separate tracks as well."""
    counts = (record.get("searched") for record in (rule.target, rule.options, rule.certificate or {}))
    return next((count for count in counts if isinstance(count, int) and count > 0), 1)


def limits_of(rule: Rule) -> tuple[Limit, ...]:
    """The rates that a saved rule promises. A limit that no case can break promises nothing."""
    stated = [Limit(metric, rule.target[name]) for name, metric in LIMITED.items() if rule.target.get(name) is not None]
    for limit in stated:
        if isinstance(limit.value, bool) or not isinstance(limit.value, int | float) or not 0 <= limit.value <= 1:
            problem = f"Rule {rule.name!r} has {limit.metric.limit} {limit.value!r:.40}."
            raise PolicyError(f"{problem} Give a share from 0 to 1.")
    return tuple(limit for limit in stated if limit.budget < 1)
