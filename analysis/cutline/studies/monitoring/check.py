"""Whether a shipped policy still keeps its targets, and whether its traffic has changed."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np

from cutline.labelling.fixing import fix_advice
from cutline.policy import Policy, Rule
from cutline.rules.goals import limits_of
from cutline.rules.metrics import LIMITED
from cutline.rules.preset import Outcomes
from cutline.rules.saved.checking import (
    check_targets,
    count_tests,
    group_notices,
    label_notices,
    revision_notices,
)
from cutline.rules.saved.coverage import blind_spot
from cutline.rules.saved.drift import TrafficChange, Window, drift, drift_notices, in_time, tuning_stretch
from cutline.rules.saved.new_data import Arrivals, arrivals, stated_arrivals
from cutline.rules.saved.saving import as_policy
from cutline.rules.saved.status import State, Status, as_recorded, statuses
from cutline.rules.saved.strays import STRAYED
from cutline.rules.saved.target_check import TargetCheck
from cutline.schema.arrays import Bools
from cutline.schema.display import Shown
from cutline.schema.errors import SelectionError
from cutline.schema.results import Notice
from cutline.schema.selection import UNTIL
from cutline.stats.monitoring import Verdict
from cutline.store.workspace import Workspace
from cutline.studies.monitoring.from_files import Files, chosen_rules, holding, listed_files

RuleVerdict: TypeAlias = Verdict | Literal["no_target"]

#: From the worst to the best. A rule takes the worst verdict of its targets.
VERDICTS: dict[RuleVerdict, str] = {
    "broken": "broken",
    "too_few": "too few cases to tell",
    "no_evidence": "no evidence of a break",
    "no_target": "no target to test",
}


@dataclass(frozen=True, kw_only=True)
class RuleCheck:
    rule: str
    status: State
    verdict: RuleVerdict
    #: Why it fails the check: it is broken, lapsed or edited, or could not be checked. Empty if it passes.
    failure: str
    summary: str
    new_labelled: int
    targets: tuple[TargetCheck, ...]
    traffic: TrafficChange | None
    warnings: tuple[Notice, ...]


@dataclass(frozen=True, kw_only=True)
class Check(Shown):
    summary: str
    #: Every rule could be checked, and none is broken, lapsed or edited. It is no proof that they hold.
    passed: bool
    rules: tuple[RuleCheck, ...]
    warnings: tuple[Notice, ...]


def check(
    workspace: Workspace, policy: Policy | str | Path, files: Files = (), *, rule: str | None = None, **options: Any
) -> Check:
    """Test each rule on what it was not tuned on. However often it runs, sound rules fail 1 history in 20 at most.

    With `files`, those are the new cases: they are read with the `options` of `import_files`, and nothing is stored.
    `rule`, or the option `track`, leaves out the other rules.
    """
    policy, paths = as_policy(policy), listed_files(files, options)
    tests, chosen = count_tests(policy.rules), chosen_rules(policy, rule=rule, track=options.get("track"))
    if paths:
        with holding(chosen, paths, options) as held:
            rules = tuple(_check_rule(held, own, as_recorded(own), tests, stated_arrivals) for own in chosen)
    else:
        found = zip(policy.rules, statuses(workspace, policy), strict=True)
        rules = tuple(_check_rule(workspace, own, status, tests, arrivals) for own, status in found if own in chosen)
    warnings = tuple(
        Notice(warning.code, f"{rule.rule}: {warning.message}") for rule in rules for warning in rule.warnings
    )
    passed = bool(rules) and not any(rule.failure for rule in rules)
    return Check(summary=_summary(rules, policy), passed=passed, rules=rules, warnings=warnings)


def _check_rule(
    workspace: Workspace, rule: Rule, status: Status, tests: int, new_in: Callable[[Workspace, Rule], Arrivals]
) -> RuleCheck:
    standing = [
        notice
        for notice in status.warnings
        if notice.code in ("edited", "model_outside_policy", STRAYED)
        or (notice.code, status.status) == ("labels_not_random", "lapsed")
    ]
    try:
        new = new_in(workspace, rule)
    except SelectionError as error:
        return RuleCheck(
            rule=rule.name,
            status=status.status,
            verdict="too_few",
            failure="could not be checked: there are no cases for it here",
            summary="There are no cases for this rule here.",
            new_labelled=0,
            targets=(),
            traffic=None,
            warnings=(Notice("not_checked", f"It could not be checked. {error}"), *standing),
        )
    checked = check_targets(workspace, new, rule, tests)
    untestable = [
        f"This kind of rule cannot be tested on {limit.metric.quantity}."
        for limit in limits_of(rule)
        if limit.metric.limit not in new.now.trials
    ]
    traffic, verdicts = _traffic(new, rule), {target.verdict for target in checked}
    summary = " ".join(target.summary for target in checked) or _without_target(new)
    return RuleCheck(
        rule=rule.name,
        status="broken" if "broken" in verdicts else status.status,
        verdict="broken"
        if status.status == "broken"
        else next((verdict for verdict in VERDICTS if verdict in verdicts), "no_target"),
        failure=_failure(rule, status, new, checked, untestable)
        or (f"could not be checked: {blind}" if checked and (blind := blind_spot(workspace, rule, new)) else ""),
        summary=status.summary if status.status == "broken" and "broken" not in verdicts else summary,
        new_labelled=int(np.count_nonzero(new.evidence)),
        targets=checked,
        traffic=traffic,
        warnings=(
            *standing,
            *group_notices(new),
            *label_notices(checked),
            *drift_notices(traffic, rule),
            *new.warnings,
            *revision_notices(new, rule),
            *new.now.cases.warnings,
            *(Notice("not_checked", message) for message in untestable),
        ),
    )


def _failure(rule: Rule, status: Status, new: Arrivals, checked: tuple[TargetCheck, ...], untestable: list[str]) -> str:
    reasons = {
        "is broken": status.status == "broken" or any(target.verdict == "broken" for target in checked),
        "was edited after it was saved": rule.edited,
        "could not be checked: a slim policy has no targets, so check the full export": not rule.data,
        f"has lapsed: {status.summary.removesuffix('.')}": status.status == "lapsed",
        "could not be checked: its model has no answers here": not (new.now.answered.any() or new.counted),
        "could not be checked: its new cases cannot be told from the old": new.indistinct and bool(checked),
        "could not be checked: its new labels are not a random sample": any(target.unfit_labels for target in checked),
        "could not be checked on every target": bool(untestable),
    }
    return next((reason for reason, applies in reasons.items() if applies), "")


def _without_target(new: Arrivals) -> str:
    name, found = next(iter(new.now.trials)), new.now.chief_rate(new.evidence)
    seen = f" On new cases {LIMITED[name].quantity} is {found}." if found.total else ""
    return f"It was saved with no budget or floor, so it cannot break one.{seen}"


def _traffic(new: Arrivals, rule: Rule) -> TrafficChange:
    before = Window.recorded(rule)
    if (counted := new.counted) and counted.cases.requests(later := _counted_since(new, counted, rule)):
        if (earlier := counted.asked & ~later & tuning_stretch(counted, rule)).any():
            before = Window.of(counted, np.flatnonzero(earlier))
        served = {model: version[later].present() for model, (version, _) in counted.versions().items()}
        unscored = counted.cases.requests(later & ~counted.answered)
        return drift(before, Window.of(counted, np.flatnonzero(later)), unscored=unscored, served=served, rule=rule)
    if new.before is not None and new.before.answered.any():
        before = Window.of(new.before, np.flatnonzero(new.before.asked & tuning_stretch(new.before, rule)))
    served = {
        model: version[arrived > new.sequence].present() for model, (version, arrived) in new.now.versions().items()
    }
    now = Window.of(new.now, np.flatnonzero(new.answers | (new.unscored & new.now.asked)))
    return drift(before, now, unscored=int(np.count_nonzero(new.unscored)), served=served, rule=rule)


def _counted_since(new: Arrivals, counted: Outcomes, rule: Rule) -> Bools:
    """A failed request has no time of arrival, so it goes with the answers of its day."""
    after_stretch = np.logical_not(in_time(days := counted.cases.times, [t for t in rule.where if t[0] == UNTIL]))
    later: Bools = counted.answered & ((counted.arrived > new.sequence) | after_stretch)
    if days is not None and (counts := counted.cases.traffic_weights.counts) is not None:
        later |= counted.asked & ~counted.answered & np.isin(days, days[later & (counts > 0)])
    return later


def _summary(rules: tuple[RuleCheck, ...], policy: Policy) -> str:
    if broken := [rule for rule in rules if rule.verdict == "broken"]:
        found = []
        for rule in broken:
            reasons = " ".join(target.summary for target in rule.targets if target.verdict == "broken")
            found.append(f"{rule.rule} is broken. {reasons}" if reasons else rule.summary)
        return " ".join([*found, *dict.fromkeys(fix_advice(policy.rule(rule.rule)) for rule in broken)])
    if not rules or any(rule.failure for rule in rules):
        return " ".join(f"{rule.rule} {rule.failure}." for rule in rules if rule.failure) or "The policy has no rules."
    counts = {words: sum(rule.verdict == verdict for rule in rules) for verdict, words in VERDICTS.items()}
    each = "; ".join(
        words if len(rules) == 1 else f"{words} for {n} of {len(rules)}" for words, n in counts.items() if n
    )
    changed = any(rule.traffic and rule.traffic.changed for rule in rules)
    summary = f"No rule is shown to be broken: {each}.{' The traffic has changed.' * changed}"
    if any(notice.code == "model_outside_policy" for rule in rules for notice in rule.warnings):
        summary += " A model outside the policy has newer answers, which were not checked."
    return summary
