"""Follows a rule's traffic by day or by week, and says whether anything needs attention."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from cutline.policy import Policy, Rule
from cutline.rules.choice import Choice
from cutline.rules.goals import limits_of
from cutline.rules.measure import Units, share_of
from cutline.rules.preset import Outcomes, Preset
from cutline.rules.run.single import single_rule
from cutline.rules.saved.checking import unfit_labels
from cutline.rules.saved.export import saved_policy
from cutline.rules.saved.reopening import kind_of, traffic_of
from cutline.rules.saved.saving import as_policy
from cutline.rules.saved.status import State, Status, statuses
from cutline.schema.arrays import Bools, Floats, Ints
from cutline.schema.display import Plotted
from cutline.schema.errors import SelectionError
from cutline.schema.options import Option
from cutline.schema.results import DETAIL, Notice, Rate, format_threshold, percent
from cutline.schema.selection import SINCE, UNTIL, Selection
from cutline.stats.monitoring import share_shift
from cutline.stats.traffic import DAY, days_covered
from cutline.store.catalog import one_of
from cutline.store.workspace import Workspace
from cutline.studies.monitoring.drift import Window, drift, drift_notices

#: By name: a period's length in days, and the days from Thursday 1 January 1970 back to the start of its period.
PERIODS = {"day": (1, 0), "week": (7, 3)}
QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95, 0.99)
MOST_PERIODS = 400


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


@dataclass(frozen=True, kw_only=True)
class RuleHistory:
    rule: str
    summary: str
    #: None for a threshold that is not a saved rule.
    status: State | None
    needs_attention: bool
    #: The share at tuning; for a threshold of your own, that of the first period.
    expected: Rate
    periods: tuple[Period, ...]
    warnings: tuple[Notice, ...]
    acted: str = field(default="", metadata=DETAIL)
    signal: str = field(default="", metadata=DETAIL)
    threshold: float | None = field(default=None, metadata=DETAIL)


@dataclass(frozen=True, kw_only=True)
class Monitoring(Plotted):
    summary: str
    by: str
    needs_attention: bool
    rules: tuple[RuleHistory, ...]
    #: Those of the only rule, if there is just one.
    periods: tuple[Period, ...]
    warnings: tuple[Notice, ...]

    @property
    def passed(self) -> bool:
        return not self.needs_attention


def monitor(
    workspace: Workspace,
    selection: Selection | None = None,
    *,
    by: str = "week",
    threshold: float | None = None,
    model: str | None = None,
    policy: Policy | str | Path | None = None,
) -> Monitoring:
    """The saved rules, or a `policy`'s, on the selected tracks; or one `threshold`. Weeks start on Monday, in UTC."""
    one_of("period", by, PERIODS)
    selection = selection or Selection()
    if threshold is not None:
        kind = single_rule(workspace.sample(selection, or_traffic=True), model)
        choice = Choice(kind, {kind.main: threshold})
        found = [_history(kind, choice.outline(), None, by)]
        found[0] = replace(found[0], warnings=choice.out_of_range + found[0].warnings)
    else:
        policy = saved_policy(workspace) if policy is None else as_policy(policy)
        rules = policy.matching(question=selection.question, model=model)
        rules = [rule for rule in rules if not selection.tracks or set(selection.tracks) & set(rule.tracks)]
        if not rules:
            raise SelectionError("No saved rule matches.", remedy=f"Save one, or give {Option('threshold')}.")
        standing = {status.rule: status for status in statuses(workspace, policy)}
        found = [_of_rule(workspace, rule, standing[rule.name], selection, by) for rule in rules]
    found.sort(key=lambda history: not history.needs_attention)
    troubled = [history for history in found if history.needs_attention]
    if len(found) == 1:
        summary = found[0].summary
    elif troubled:
        summary = (
            f"{len(troubled)} of {len(found)} rules {'needs' if len(troubled) == 1 else 'need'} attention. "
            f"{troubled[0].summary}"
        )
    else:
        summary = f"None of the {len(found)} rules needs attention in its latest {by}."
    warnings = tuple(
        Notice(notice.code, f"{history.rule}: {notice.message}") for history in found for notice in history.warnings
    )
    periods = found[0].periods if len(found) == 1 else ()
    return Monitoring(
        summary=summary, by=by, needs_attention=bool(troubled), rules=tuple(found), periods=periods, warnings=warnings
    )


def _of_rule(workspace: Workspace, rule: Rule, status: Status, asked: Selection, by: str) -> RuleHistory:
    selection = traffic_of(rule)
    try:
        kind = kind_of(rule).load_traffic(workspace, rule, selection.replace(where=selection.where + asked.where))
        return _history(kind, rule, status, by, whole=not asked.where)
    except SelectionError as error:
        return RuleHistory(
            rule=rule.name,
            summary=f"{rule.name} cannot be followed: {error}",
            status=status.status,
            needs_attention=True,
            expected=Window.recorded(rule).share,
            periods=(),
            warnings=status.warnings,
        )


def _history(kind: Preset[Any], rule: Rule, status: Status | None, by: str, *, whole: bool = True) -> RuleHistory:
    outcomes, notices = kind.traffic_outcomes(rule.thresholds), list(status.warnings if status else ())
    if (times := outcomes.cases.times) is None:
        times = outcomes.cases.import_times()[outcomes.arrived]
        notices.append(Notice("no_times", f"These {kind.unit}s have no time, so each is placed when it was imported."))
    elif untimed := np.count_nonzero(np.isnan(times)):
        notices.append(Notice("no_times", f"{untimed:,} cases have no time, and are left out."))
    members = _by_period(times, outcomes.asked, by)
    if len(members) > MOST_PERIODS:
        notices.append(Notice("many_periods", f"Only the latest {MOST_PERIODS} of {len(members):,} {by}s are shown."))
        members = members[-MOST_PERIODS:]
    before, failing = _baseline(outcomes, rule, times, members[0][1] if status is None and members else None, whole)
    periods = tuple(_period(outcomes, rule, times, start, rows, before, failing) for start, rows in members)
    current = _current(periods)
    latest = current.warnings if current else ()
    failed = status.summary if status and status.status in ("broken", "lapsed") else ""
    name, when = (
        rule.name if status else f"{rule.models[0].name} at {format_threshold(rule.thresholds[kind.main])}",
        f"the {by} of {current.start}" if current else "",
    )
    if failed or latest:
        found = f"In {when}: {' '.join(notice.message for notice in latest)}" if latest else ""
        summary = f"{name} needs attention. {failed} {found}"
    elif periods:
        assert current is not None
        share = f"{percent(current.flag_rate.value)} of {current.flag_rate.total:,} {kind.unit}s were {kind.acted}"
        summary = f"{name} needs no attention. In {when}, {share}, against {percent(before.share.value)} expected."
    else:
        summary = f"{name} has no traffic with a time."
    return RuleHistory(
        rule=rule.name,
        summary=" ".join(summary.split()),
        status=status.status if status else None,
        needs_attention=bool(failed or latest),
        expected=before.share,
        periods=periods,
        warnings=(*notices, *latest),
        acted=kind.acted,
        signal=kind.signal,
        threshold=kind.chart_threshold(rule),
    )


def _current(periods: tuple[Period, ...]) -> Period | None:
    """The latest period; or one with an alarm, until half a usual period's cases have come after it."""
    usual, later = np.median([period.n + period.unscored for period in periods] or [0]), 0
    for period in reversed(periods):
        size = period.n + period.unscored
        if later >= min(size, usual) / 2:
            break
        if period.warnings:
            return period
        later += size
    return periods[-1] if periods else None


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


def _baseline(
    outcomes: Outcomes, rule: Rule, times: Floats, first: Ints | None, whole: bool
) -> tuple[Window, tuple[int, int]]:
    """What to expect, and how many of those requests failed out of how many."""
    if first is None:
        sequence = rule.data.get("sequence")
        before = outcomes.answered & (outcomes.arrived <= (sequence if isinstance(sequence, int) and whole else 0))
        for name, bound in rule.where:
            if name in (SINCE, UNTIL):
                before &= (times >= datetime.fromisoformat(bound).replace(tzinfo=UTC).timestamp()) == (name == SINCE)
        if not before.any():
            return Window.recorded(rule), (0, 0)
        first = np.flatnonzero(
            before | (outcomes.asked & ~outcomes.answered & (times <= np.nanmax(times[before], initial=0)))
        )
    window = Window.of(outcomes, first)
    return window, (len(first) - window.answers, len(first))


def _period(
    outcomes: Outcomes, rule: Rule, times: Floats, start: str, rows: Ints, before: Window, failing: tuple[int, int]
) -> Period:
    answered = rows[outcomes.answered[rows]]
    now, unscored = Window.of(outcomes, rows), len(rows) - len(answered)
    served = {model: version[answered].present() for model, (version, _) in outcomes.versions().items()}
    change = drift(before, now, unscored=0, served=served, rule=rule)
    warnings = drift_notices(change, rule)
    if (shift := share_shift(failing, (unscored, len(rows)))) and shift.shifted and shift.size > 0:
        message = (
            f"{percent(unscored / len(rows))} of requests failed, against {percent(failing[0] / failing[1])} before."
        )
        warnings.append(Notice("failures", f"{message} They take the cautious action."))
    weights = outcomes.cases.traffic_weights[rows].of(len(rows))
    days = max(days_covered(times[rows]), 1)
    daily = float(weights[outcomes.acted[rows]].sum()) / days
    capacity = rule.target.get("max_flagged_per_day")
    # A count at capacity varies by its square root.
    if isinstance(capacity, int | float) and daily > capacity + 3 * np.sqrt(capacity / days):
        warnings.append(
            Notice("over_capacity", f"It flags {daily:,.0f} a day, against a capacity of {capacity:,.10g}.")
        )
    targets, unfit = _targets(outcomes, rule, answered)
    quantiles = np.quantile(outcomes.sign * now.values + 0.0, QUANTILES).tolist() if len(now.values) else []
    return Period(
        start=start,
        n=len(answered),
        unscored=unscored,
        flag_rate=now.share,
        flagged_per_day=daily,
        score_quantiles={f"p{round(100 * at):02}": value for at, value in zip(QUANTILES, quantiles, strict=False)},
        score_gap=change.score_gap,
        versions=next(iter(served.values())),
        labelled=int(np.count_nonzero(outcomes.labelled[answered])),
        targets=targets,
        warnings=(*warnings, *unfit),
    )


def _targets(outcomes: Outcomes, rule: Rule, rows: Ints) -> tuple[tuple[PeriodTarget, ...], list[Notice]]:
    limits = [limit for limit in limits_of(rule) if limit.metric.limit in outcomes.trials]
    own, groups, found, notices = rows[outcomes.labelled[rows]], outcomes.cases.groups, [], []
    for limit in limits:
        trial, observed = outcomes.trials[limit.metric.limit], Rate.undefined("no labels")
        if len(own):
            pool = np.zeros(outcomes.cases.n, dtype=bool)
            pool[rows] = True
            if unfit := unfit_labels(outcomes, outcomes.labelled & pool, pool, None, limit):
                observed = Rate.undefined("labels not random")
                notices.append(Notice("labels_not_random", f"Its labels cannot test {limit.metric.quantity}: {unfit}."))
            else:
                hits = trial.failed[own] != limit.metric.higher_is_better
                cases = Units(None if groups is None else groups[own], outcomes.cases.traffic_weights[own])
                observed = share_of(cases, hits, trial.among[own], reason=limit.metric.undefined)
        found.append(PeriodTarget(limit.metric.limit, limit.value, observed))
    return tuple(found), notices
