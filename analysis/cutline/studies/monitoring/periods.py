"""Follows a rule's traffic by day or by week, and says whether anything needs attention."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from cutline.labelling.fixing import fix_advice
from cutline.policy import Policy, Rule
from cutline.rules.choice import Choice
from cutline.rules.goals import limits_of
from cutline.rules.preset import Preset
from cutline.rules.run.single import single_rule
from cutline.rules.saved.audits import audits_of
from cutline.rules.saved.drift import Window
from cutline.rules.saved.export import saved_policy
from cutline.rules.saved.reopening import kind_of, traffic_of
from cutline.rules.saved.saving import as_policy
from cutline.rules.saved.status import ATTENTION, State, Status, statuses
from cutline.rules.saved.strays import STRAYED
from cutline.rules.saved.timeline import DOUBTS, PERIODS, Period, Timeline
from cutline.schema.display import Plotted
from cutline.schema.errors import SelectionError
from cutline.schema.options import Action, Option
from cutline.schema.results import DETAIL, Notice, Rate, format_threshold, percent
from cutline.schema.selection import SINCE, UNTIL, Selection, filter_words
from cutline.store.catalog import one_of
from cutline.store.workspace import Workspace
from cutline.studies.monitoring.enforcement import ADVICE, Enforcement, enforcement

MOST_PERIODS = 400


@dataclass(frozen=True, kw_only=True)
class RuleHistory:
    rule: str
    summary: str
    #: None for a threshold that is not a saved rule.
    status: State | None
    needs_attention: bool
    #: What to do next, if it does.
    advice: str = ""
    #: The share at tuning; for a threshold of your own, that of the first period.
    expected: Rate
    periods: tuple[Period, ...]
    warnings: tuple[Notice, ...]
    #: What production did, where its log says.
    production: Enforcement | None = None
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
        timeline = Timeline(kind.traffic_outcomes(choice.thresholds), choice.outline(), by, saved=False)
        found = [_history(kind, timeline, None)]
        found[0] = replace(found[0], warnings=choice.out_of_range + found[0].warnings)
    else:
        policy = saved_policy(workspace) if policy is None else as_policy(policy)
        rules = policy.matching(question=selection.question, model=model)
        rules = [rule for rule in rules if not selection.tracks or set(selection.tracks) & set(rule.tracks)]
        if not rules:
            raise SelectionError("No saved rule matches.", remedy=f"Save one, or give {Option('threshold')}.")
        standing = {status.rule: status for status in statuses(workspace, policy)}
        found = [_of_rule(workspace, policy, rule, standing[rule.name], selection, by) for rule in rules]
    found.sort(key=lambda history: (history.status != "broken", not history.needs_attention))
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


def _of_rule(
    workspace: Workspace, policy: Policy, rule: Rule, status: Status, asked: Selection, by: str
) -> RuleHistory:
    """A range of time only picks the periods: each is still held to the traffic that the rule was tuned on."""
    selection, within = traffic_of(rule), [test for test in asked.where if test[0] in (SINCE, UNTIL)]
    try:
        where = selection.where + asked.without(SINCE, UNTIL).where
        kind = kind_of(rule).load_traffic(workspace, rule, selection.replace(where=where))
        outcomes = kind.traffic_outcomes(rule.thresholds)
        timeline = Timeline(outcomes, rule, by, within=within, audits=audits_of(workspace, rule))
        if within and not timeline.members:
            raise SelectionError(f"No {kind.unit} is from {' and '.join(filter_words(within))}.")
        return _history(kind, timeline, status, enforcement(workspace, timeline, kind.acted, policy))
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


def _history(
    kind: Preset[Any], timeline: Timeline, status: Status | None, production: Enforcement | None = None
) -> RuleHistory:
    rule, by, count = timeline.rule, timeline.by, len(timeline.members)
    notices = [notice for notice in (status.warnings if status else ()) if notice.code != ATTENTION]
    if (times := timeline.outcomes.cases.times) is None:
        notices.append(Notice("no_times", f"These {kind.unit}s have no time, so each is placed when it was imported."))
    elif untimed := np.count_nonzero(np.isnan(times)):
        notices.append(Notice("no_times", f"{untimed:,} cases have no time, and are left out."))
    if count > MOST_PERIODS:
        notices.append(Notice("many_periods", f"Only the latest {MOST_PERIODS} of {count:,} {by}s are shown."))
    name = rule.name if status else f"{rule.models[0].name} at {format_threshold(rule.thresholds[kind.main])}"
    expected, reasons = timeline.baseline[0].share, [timeline.alarm]
    if status and status.status in ("broken", "lapsed"):
        reasons.insert(0, status.summary)
    elif status:
        reasons += [
            own.message
            for own in status.warnings
            if own.code == STRAYED or (own.code == ATTENTION and not timeline.alarm)
        ]
    departs = [production.summary] if production and production.needs_attention else []
    reasons = departs + reasons
    if any(reasons):
        summary = f"{name} needs attention. {' '.join(reasons)}"
    elif timeline.current is not None:
        latest = timeline.period(timeline.current)
        share = f"{percent(latest.flag_rate.value)} of {latest.flag_rate.total:,} {kind.unit}s were {kind.acted}"
        summary = f"{name} needs no attention. In the {by} of {latest.start}, {share}, "
        summary += f"against {percent(expected.value)} expected."
    else:
        summary = f"{name} has no traffic with a time."
    advice = _advice(rule, status, timeline) if status and any(reasons) else ""
    if production:
        notices += production.notices
        summary += f" {production.summary}" * (not departs)
        advice = ADVICE if departs and status and status.status not in ("broken", "lapsed") else advice
    return RuleHistory(
        rule=rule.name,
        summary=" ".join(summary.split()),
        status=status.status if status else None,
        needs_attention=any(reasons),
        advice=advice,
        production=production,
        expected=expected,
        periods=tuple(map(timeline.period, range(count)[-MOST_PERIODS:])),
        warnings=tuple(dict.fromkeys((*notices, *timeline.alarms))),
        acted=kind.acted,
        signal=kind.signal,
        threshold=kind.chart_threshold(rule),
    )


def _advice(rule: Rule, status: Status, timeline: Timeline) -> str:
    codes = {notice.code for notice in (*timeline.alarms, *status.warnings)}
    if status.status == "broken":
        return fix_advice(rule)
    if status.status == "lapsed":
        return f"Tune it again with {Action.TUNE}."
    if STRAYED in codes:
        return "Import the newest traffic under this rule's track and model."
    if "new_version" in codes:
        return "Carry it over to the new version."
    if codes & {*DOUBTS, ATTENTION} and limits_of(rule) and not codes & {"failures", "over_capacity"}:
        return f"Find out whether it still keeps its target with {Action.AUDIT}."
    if "failures" in codes:
        return "Find out why its requests fail."
    return f"Tune it again on the recent traffic with {Action.TUNE}."
