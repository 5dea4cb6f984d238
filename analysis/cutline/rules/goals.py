"""Goals, and the stop of a sweep that meets one: on the cases at hand, or with a certificate."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from cutline.policy import PolicyError, Rule
from cutline.rules.certificates import Certificate, certificate
from cutline.rules.metrics import FN, FP, LIMITED, RECALL, TN, TP, Cells, Metric
from cutline.schema.arrays import Bools, Floats
from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.schema.wording import share
from cutline.stats.budgets import cheapest_stop, error_budget_stops, false_alarm_stop, miss_budget_stop
from cutline.stats.certify import Certified, certify_error, certify_false_alarm, certify_miss
from cutline.stats.floors import best_f1_stop
from cutline.stats.holdout import Counts
from cutline.stats.sweep import Sweep
from cutline.store.sampling import Sampling

#: The fields that are given together.
FORMS = {
    "miss": ("max_miss",),
    "false_alarm": ("max_false_alarm",),
    "error": ("max_error",),
    "dropped": ("max_dropped",),
    "task_error": ("max_task_error",),
    "floors": ("min_precision", "min_recall"),
    "f1": ("best_f1",),
    "costs": ("miss_cost", "false_alarm_cost"),
    "band": ("max_miss", "min_precision"),
    "capacity": ("max_flagged_per_day",),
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
    """One of: a budget on one rate; precision and recall floors; the best F1; the costs of errors; a daily capacity.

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
    max_misses_per_request: float | None = None
    max_scoped_miss: float | None = None
    max_loss: float | None = None
    on_average: bool = False
    certify: bool = True
    confidence: float | None = None
    searched: int | None = None

    def __post_init__(self) -> None:
        if len(self._forms()) != 1:
            ways = (
                " with ".join(map(str, map(Option, FORMS[form])))
                for form in ("miss", "false_alarm", "error", "floors", "f1", "costs", "capacity")
            )
            raise InputError("Give one target.", remedy=f"Use one of: {', '.join(ways)}.")
        for limit in self.limits:
            if not 0 <= limit.value <= 1:
                problem = f"{limit.value} is not a share, for {limit.metric.quantity}."
                raise InputError(problem, remedy="For 5%, give 0.05.")
        costs = (self.miss_cost, self.false_alarm_cost)
        if self.form == "costs" and not all(cost is not None and 0 < cost < math.inf for cost in costs):
            raise InputError("Give the cost of a miss and of a false alarm, both above 0.")
        if self.max_flagged_per_day is not None and not 0 < self.max_flagged_per_day < math.inf:
            raise InputError(f"{self.max_flagged_per_day} is not a number of cases a day.", remedy="Give one above 0.")
        if self.confidence is not None and not self.rates:
            raise InputError("Only a budget or a floor can be certified.", remedy=f"Leave out {Option('confidence')}.")
        if self.confidence is not None and not self.certify:
            raise InputError("Plain tuning has no confidence.", remedy=f"Leave out {Option('confidence')}.")
        if self.on_average and self.max_flagged_per_day is None:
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
            return cls(**{field.name: stated[field.name] for field in fields(cls) if field.name in stated})
        except (InputError, TypeError):
            return None

    def _forms(self) -> list[str]:
        given = [form for form, names in FORMS.items() if any(getattr(self, name) is not None for name in names)]
        if given == ["miss", "floors", "band"] and self.min_recall is None:
            return ["band"]
        return [form for form in given if form != "band"]

    @property
    def form(self) -> str:
        return self._forms()[0]

    @property
    def rates(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in LIMITED if getattr(self, name) is not None}

    @property
    def limits(self) -> tuple[Limit, ...]:
        """Without floors of 0, which promise nothing and so need no share of the risk."""
        stated = tuple(Limit(LIMITED[name], value) for name, value in self.rates.items())
        return tuple(limit for limit in stated if limit.value or not limit.metric.higher_is_better) or stated

    @property
    def target(self) -> dict[str, Any]:
        stated = {name: value for name in FORMS[self.form] if (value := getattr(self, name)) is not None}
        if self.form == "capacity":
            return stated | {"on_average": self.on_average}
        return stated | ({"confidence": self.confidence, "searched": self.shares} if self.certify else {})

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
    def uncertified(self) -> "Goal":
        return replace(self, certify=False, confidence=None)

    def __str__(self) -> str:
        if self.max_flagged_per_day is not None:
            days = "on average" if self.on_average else "on 19 days in 20"
            return f"at most {self.max_flagged_per_day:,.10g} flagged a day {days}"
        if self.form == "costs":
            return f"the least cost, at {self.miss_cost:g} a miss and {self.false_alarm_cost:g} a false alarm"
        return " and ".join(f"{limit.bound} {limit.metric.noun}" for limit in self.limits) or "the best F1"

    def stop(self, sweep: Sweep, *, seed: int = 0) -> int | None:
        """The stop to use; None if none will do."""
        if self.confidence is not None:
            return self.certified(sweep, seed=seed).best
        if self.miss_cost is not None and self.false_alarm_cost is not None:
            return cheapest_stop(sweep, self.miss_cost, self.false_alarm_cost)
        if self.form in ("floors", "f1"):
            return best_f1_stop(sweep, self.min_precision or 0, self.min_recall or 0)
        [limit] = self.limits
        return _TUNERS[limit.metric.among](sweep, limit.value)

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
        if self.form == "costs":
            return -float(table.fn * (self.miss_cost or 0) + table.fp * (self.false_alarm_cost or 0)) / n
        if self.form in ("floors", "f1"):
            return float(table.tp) / max(float(2 * table.tp + table.fp + table.fn), 1)
        by_cells: dict[Cells, float] = {
            TP + FN: -acted,
            TP + FP: acted,
            FP + TN: float(np.nan_to_num(RECALL.of(table))),
        }
        return by_cells[self.limits[0].metric.among]

    def certified(self, sweep: Sweep, *, seed: int = 0) -> Certified:
        """Two floors share the risk, and the best F1 among the stops certified for both is recommended."""
        assert self.confidence is not None
        searched = self.shares * len(self.limits)
        each = [
            _CERTIFIERS[limit.metric.among](sweep, limit.budget, self.confidence, searched=searched, seed=seed)
            for limit in self.limits
        ]
        if failed := [attempt for attempt in each if not attempt.feasible]:
            return max(failed, key=lambda attempt: attempt.needed or math.inf)
        if len(each) == 1:
            return each[0]
        stops = each[0].stops & each[1].stops
        if not stops.any():
            advice = "Each floor can be certified, but at no threshold both. Loosen one, or label more cases."
            return replace(each[0], stops=stops, best=None, threshold=None, advice=advice)
        best = int(np.argmax(np.where(stops, sweep.tp / (sweep.flagged + sweep.positives), -1)))
        return replace(each[0], stops=stops, best=best, threshold=sweep.threshold(best))

    def certificate(
        self, certified: Certified, sampling: Sampling, *, seed: int = 0, quantity: str = ""
    ) -> Certificate:
        """`quantity` names the limited rate in place of its metric's usual words."""
        assert self.confidence is not None
        first, *others = self.limits
        also = "".join(f"{limit.metric.quantity} is {limit.bound} and " for limit in others)
        return certificate(
            certified,
            also + (quantity or first.metric.quantity),
            first.value,
            self.confidence,
            sampling,
            searched=self.shares,
            seed=seed,
            survives_mix=first.metric.within_class,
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
