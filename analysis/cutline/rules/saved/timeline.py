"""A rule's traffic by day or by week, beside the traffic that it was tuned on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property

import numpy as np

from cutline.policy import Rule
from cutline.rules.goals import limits_of
from cutline.rules.measure import Units, share_of
from cutline.rules.preset import Outcomes
from cutline.rules.saved.audits import Audit
from cutline.rules.saved.checking import unfit_labels
from cutline.rules.saved.drift import Window, drift, drift_notices, in_time, tuning_stretch
from cutline.schema.arrays import Bools, Floats, Ints
from cutline.schema.results import DETAIL, Notice, Rate, percent
from cutline.schema.selection import SINCE
from cutline.stats.masks import Mask
from cutline.stats.monitoring import share_shift
from cutline.stats.traffic import DAY, days_covered
from cutline.stats.weights import UNWEIGHTED, Weights
from cutline.store.cases import Cases
from cutline.store.sample import Sample
from cutline.store.sampling import WEIGHTED

#: The warnings that only cast doubt on a rule's targets, and that an audit of the same cases settles.
DOUBTS = ("share_shift", "score_shift", "labels_not_random")
#: By name: a period's length in days, and the days from Thursday 1 January 1970 back to the start of its period.
PERIODS = {"day": (1, 0), "week": (7, 3)}
QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95, 0.99)
#: The shares of the traffic whose scores are followed, from the end that a rule acts on.
TAILS = (0.0001, 0.0003, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95)


@dataclass(frozen=True)
class PeriodTarget:
    """A target on one period's labels. `check` gives the verdict over all of them."""

    target: str
    value: float
    observed: Rate


@dataclass(frozen=True, kw_only=True)
class Period:
    start: str
    n: int
    unscored: int
    #: The share flagged, accepted, sent on, kept or run, of all the requests.
    flag_rate: Rate
    flagged_per_day: float
    score_quantiles: dict[str, float]
    score_gap: float | None
    versions: tuple[str, ...]
    labelled: int
    targets: tuple[PeriodTarget, ...]
    warnings: tuple[Notice, ...]
    #: The score that each of `TAILS` reaches.
    tail: tuple[float, ...] = field(metadata=DETAIL)


class Timeline:
    """Each period is worked out when it is first asked for. A rule that is not `saved` is held to its first period."""

    def __init__(
        self,
        outcomes: Outcomes,
        rule: Rule,
        by: str = "week",
        *,
        saved: bool = True,
        within: Sequence[tuple[str, str]] = (),
        audits: Sequence[Audit] = (),
    ) -> None:
        self.outcomes, self.rule, self.by, self._saved, self._audits = outcomes, rule, by, saved, audits
        times = outcomes.cases.times
        #: A case with no time of its own is placed when it was imported.
        self.times = outcomes.cases.import_times()[outcomes.arrived] if times is None else times
        #: The first date and the cases of each period.
        periods = _by_period(self.times, outcomes.asked & in_time(self.times, within), by)
        self.members = [(start, rows) for start, rows in periods if outcomes.cases.requests(rows)]
        self._periods: dict[int, Period] = {}

    def period(self, place: int) -> Period:
        if place not in self._periods:
            start, rows = self.members[place]
            period = _period(self.outcomes, self.rule, self.times, start, rows, *self.baseline)
            if (
                self._saved
                and 0 < len(recent := rows[self._since_stretch[rows]]) < len(rows)
                and self.outcomes.cases.requests(recent)
            ):
                # It was retuned on the end of this period, so the cases before that are no news.
                period = replace(
                    period,
                    warnings=_period(self.outcomes, self.rule, self.times, start, recent, *self.baseline).warnings,
                )
            if any(np.all(self._covered_by(audit, rows)) for audit in self._audits if audit.verdict == "holds"):
                period = replace(period, warnings=tuple(own for own in period.warnings if own.code not in DOUBTS))
            self._periods[place] = period
        return self._periods[place]

    @cached_property
    def current(self) -> int | None:
        """The latest period; or one with an alarm, until half a usual period's cases have come after it."""
        sizes = [self.outcomes.cases.requests(rows) for _, rows in self.members]
        usual, later = np.median(sizes or [0]), 0
        for place in reversed(range(len(sizes))):
            if later >= min(sizes[place], usual) / 2:
                break
            if self.period(place).warnings:
                return place
            later += sizes[place]
        return len(sizes) - 1 if sizes else None

    @property
    def alarms(self) -> tuple[Notice, ...]:
        return () if self.current is None else self.period(self.current).warnings

    @property
    def alarm(self) -> str:
        """In a sentence; empty if there is none."""
        if self.current is None or not self.alarms:
            return ""
        return f"In the {self.by} of {self.members[self.current][0]}: {' '.join(own.message for own in self.alarms)}"

    @property
    def alarming_since(self) -> int | None:
        """The first of the periods that have had an alarm, one after another, up to the current one."""
        if (place := self.current) is None or not self.alarms:
            return None
        while place and self.period(place - 1).warnings:
            place -= 1
        return place

    @cached_property
    def baseline(self) -> tuple[Window, tuple[int, int]]:
        """What to expect, and how many of those requests failed out of how many."""
        outcomes, times, sequence = self.outcomes, self.times, self.rule.data.get("sequence")
        if not self._saved and self.members:
            rows = self.members[0][1]
        else:
            stretch = tuning_stretch(outcomes, self.rule)
            by_then = stretch & (outcomes.arrived <= (sequence if isinstance(sequence, int) else 0))
            if not (before := outcomes.answered & by_then).any():
                return Window.recorded(self.rule), (0, 0)
            # Failures among counts have no time of arrival, and go by their day.
            in_range = in_time(outcomes.cases.times, self.rule.where)
            by_day = in_range & (times <= np.nanmax(times[before], initial=0))
            rows = np.flatnonzero(outcomes.asked & np.where(outcomes.arrived | outcomes.answered, by_then, by_day))
        requests = outcomes.cases.requests(rows) or len(rows)
        window = Window.of(outcomes, rows)
        return window, (outcomes.failed(rows) or requests - window.answers, requests)

    @cached_property
    def _since_stretch(self) -> Bools:
        return tuning_stretch(
            self.outcomes, replace(self.rule, where=tuple(test for test in self.rule.where if test[0] == SINCE))
        )

    def _covered_by(self, audit: Audit, rows: Ints) -> Mask:
        """Whether each of a period's answers since tuning was in the audit's pool."""
        rows = rows[self.outcomes.answered[rows] & (self.outcomes.arrived[rows] > audit.plan["audit"]["tuned_at"])]
        arrived = self.outcomes.arrived[rows]
        drawn = (audit.plan["audit"]["after"] < arrived) & (arrived <= audit.plan["sequence"])
        return bool(len(rows)) and drawn & in_time(self.times[rows], audit.plan["where"])


def _by_period(times: Floats, asked: Bools, by: str) -> list[tuple[str, Ints]]:
    """The first date and the cases of each period that has any."""
    (days, offset), rows = PERIODS[by], np.flatnonzero(asked & ~np.isnan(times))
    number = times[rows]
    number += offset * DAY
    number /= days * DAY
    number = np.floor(number, out=number).astype(np.int32)
    if (number[1:] < number[:-1]).any():
        order = np.argsort(number, kind="stable")
        number, rows = number[order], rows[order]
    starts = np.flatnonzero(np.append(len(rows) > 0, number[1:] != number[:-1]))
    dates = (
        datetime.fromtimestamp((int(first) * days - offset) * DAY, UTC).date().isoformat() for first in number[starts]
    )
    return list(zip(dates, np.split(rows, starts[1:]), strict=False))


def _period(
    outcomes: Outcomes, rule: Rule, times: Floats, start: str, rows: Ints, before: Window, failing: tuple[int, int]
) -> Period:
    answered = rows[outcomes.answered[rows]]
    now, requests = Window.of(outcomes, rows), outcomes.cases.requests(rows)
    unscored = outcomes.failed(rows)
    served = {model: version[answered].present() for model, (version, _) in outcomes.versions().items()}
    change = drift(before, now, unscored=0, served=served, rule=rule)
    warnings = drift_notices(change, rule)
    if (shift := share_shift(failing, (unscored, requests))) and shift.shifted and shift.size > 0:
        message = (
            f"{percent(unscored / requests)} of requests failed, against {percent(failing[0] / failing[1])} before."
        )
        warnings.append(Notice("failures", f"{message} They take the cautious action."))
    traffic = outcomes.cases.traffic_weights[rows]
    weights, days = traffic.of(len(rows)), max(days_covered(times[rows], traffic.counts), 1)
    daily = float(weights[outcomes.acted[rows]].sum()) / days
    loads = {"max_flagged_per_day": ("flags", daily)}
    if "max_reviews_per_day" in rule.target:
        loads["max_reviews_per_day"] = (
            "reviews",
            float(weights[outcomes.actions()[rows].equals("review")].sum()) / days,
        )
    for name, (verb, load) in loads.items():
        # A count at capacity varies by its square root.
        if isinstance(capacity := rule.target.get(name), int | float) and load > capacity + 3 * np.sqrt(
            capacity / days
        ):
            warnings.append(
                Notice("over_capacity", f"It {verb} {load:,.0f} a day, against a capacity of {capacity:,.10g}.")
            )
    targets, unfit = _targets(outcomes, rule, answered)
    quantiles = np.quantile(outcomes.sign * now.values + 0.0, QUANTILES).tolist() if len(now.values) else []
    return Period(
        start=start,
        n=requests - unscored,
        unscored=unscored,
        flag_rate=now.share,
        flagged_per_day=daily,
        score_quantiles={f"p{round(100 * at):02}": value for at, value in zip(QUANTILES, quantiles, strict=False)},
        score_gap=change.score_gap,
        versions=next(iter(served.values())),
        labelled=int(np.count_nonzero(outcomes.labelled[answered])),
        targets=targets,
        warnings=(*warnings, *unfit),
        tail=tuple(outcomes.sign * np.quantile(now.values, 1 - np.array(TAILS))) if len(now.values) else (),
    )


def _targets(outcomes: Outcomes, rule: Rule, rows: Ints) -> tuple[tuple[PeriodTarget, ...], list[Notice]]:
    limits = [limit for limit in limits_of(rule) if limit.metric.limit in outcomes.trials]
    own, groups, found, notices = rows[outcomes.labelled[rows]], outcomes.cases.groups, [], []
    weights = _stated_weights(outcomes.cases, own)
    traffic = outcomes.cases.traffic_weights if outcomes.cases.traffic_weights.counts is None else UNWEIGHTED
    for limit in limits:
        trial, observed = outcomes.trials[limit.metric.limit], Rate.undefined("no labels")
        if len(own):
            pool = np.zeros(outcomes.cases.n, dtype=bool)
            pool[rows] = True
            if not weights and (unfit := unfit_labels(outcomes, outcomes.labelled & pool, pool, None, limit)):
                observed = Rate.undefined("labels not random")
                notices.append(Notice("labels_not_random", f"Its labels cannot test {limit.metric.quantity}: {unfit}."))
            else:
                hits = trial.failed[own] != limit.metric.higher_is_better
                cases = Units(None if groups is None else groups[own], weights or traffic[own])
                observed = share_of(cases, hits, trial.among[own], reason=limit.metric.undefined)
        found.append(PeriodTarget(limit.metric.limit, limit.value, observed))
    return tuple(found), notices


def _stated_weights(cases: Cases, rows: Ints) -> Weights:
    """The user's own weights give an estimate, as in tuning, though no test."""
    given = cases.given_weights if isinstance(cases, Sample) and cases.declared_sampling == WEIGHTED else None
    return UNWEIGHTED if given is None or np.isnan(given[rows]).any() else Weights(given[rows])
