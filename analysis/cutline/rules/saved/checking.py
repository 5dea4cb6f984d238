"""Testing a saved rule's targets on the labelled cases that tuning did not see."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from cutline.policy import Rule
from cutline.rules.goals import Limit, limits_of
from cutline.rules.metrics import CASCADE_LOSS, FP, TP
from cutline.rules.preset import Outcomes
from cutline.rules.saved.audits import Audit, AuditTest, audits_of
from cutline.rules.saved.margins import check_margin, margin_of
from cutline.rules.saved.new_data import Arrivals
from cutline.rules.saved.queue_labels import Drawn, drawn_labels
from cutline.rules.saved.target_check import TargetCheck
from cutline.schema.arrays import Bools, Ints
from cutline.schema.options import Action
from cutline.schema.results import Notice, percent
from cutline.stats.monitoring import Verdict, judge_target
from cutline.stats.splits import first_of_each_group
from cutline.stats.wilson import ratio, wilson
from cutline.store.sampling import BY_CLASS, BY_SCORE, RANDOM, WEIGHTED, bias_evidence
from cutline.store.workspace import Workspace

_REVISED = "the earlier cases, as now labelled,"
#: New groups count as incomplete if their mean size is under this share of the tuning groups'.
COMPLETE_SHARE = 0.75


def count_tests(rules: Iterable[Rule]) -> int:
    """How many targets share the risk of a false alarm."""
    return sum(len(limits_of(rule)) + (margin_of(rule) is not None) for rule in rules)


def check_targets(workspace: Workspace, new: Arrivals, rule: Rule, tests: int) -> tuple[TargetCheck, ...]:
    """On the workspace's own newer labels, on those of queues, and on the rule's audits. Any of them can break it."""
    audits, limits = audits_of(workspace, rule), [own for own in limits_of(rule) if own.metric.limit in new.now.trials]
    checked = [
        _with_audits(_check_target(new, limit, tests, drawn_labels(workspace, rule, new, limit)), limit, audits)
        for limit in limits
    ]
    if (margin := margin_of(rule)) is not None:
        found = check_margin(workspace, rule, new.now, one_of_each_group(new.now, new.evidence), tests)
        checked.append(_on_own_labels(new, Limit(CASCADE_LOSS, margin), [found]))
    return tuple(checked)


def broken_by(audits: Iterable[Audit], limits: Iterable[Limit]) -> list[str]:
    """In words, each of these limits that an audit has broken."""
    return [
        _audit_check(audit, test, limit).summary
        for limit in limits
        for audit, test in _tests_of(audits, limit)
        if test.reading.verdict == "broken"
    ]


def _tests_of(audits: Iterable[Audit], limit: Limit) -> list[tuple[Audit, AuditTest]]:
    """Newest first. A rule that breaks one limit breaks any tighter one."""
    return [
        (audit, test)
        for audit in reversed(list(audits))
        for test in audit.tests
        if test.limit == limit
        or (test.limit.metric is limit.metric and test.limit.budget > limit.budget and test.reading.verdict == "broken")
    ]


def _with_audits(checked: TargetCheck, limit: Limit, audits: Iterable[Audit]) -> TargetCheck:
    tests = [(audit, test) for audit, test in _tests_of(audits, limit) if test.reading.n]
    if broken := [(audit, test) for audit, test in tests if test.reading.verdict == "broken"]:
        return _audit_check(*broken[0], limit)
    if not tests or checked.verdict == "broken":
        return checked
    audit, test = tests[0]
    if audit.verdict == "open" and (checked.unfit_labels or checked.n > test.reading.n):
        return checked
    return _audit_check(audit, test, limit)


def _audit_check(audit: Audit, test: AuditTest, limit: Limit) -> TargetCheck:
    reading = test.reading
    judged = judge_target(*reading.broke_at or (reading.failures, reading.n), test.limit.budget, rules=len(audit.tests))
    verdicts: dict[str, Verdict] = {"broken": "broken", "open": "too_few"}
    said = {
        "broken": "",
        "open": ", which is not finished",
        "holds": ", and it holds",
        "undecided": ", which cannot tell",
    }
    return TargetCheck(
        summary=f"{test} That is from audit {audit.queue}{said[reading.verdict]}.",
        target=limit.metric.limit,
        value=limit.value,
        verdict=verdicts.get(reading.verdict, "no_evidence"),
        observed=test.observed,
        n=reading.n,
        failures=reading.failures,
        evidence=judged.evidence,
        evidence_needed=judged.evidence_needed,
        cases_needed=judged.cases_needed,
        queue=audit.queue,
    )


def one_of_each_group(outcomes: Outcomes, pool: Bools) -> Bools:
    """The member with the least hash of its name, which is as good as random whatever the order of arrival."""
    if (groups := outcomes.cases.groups) is None:
        return pool
    members = np.flatnonzero(pool)
    members = members[np.argsort(outcomes.cases.keys[members])]
    drawn = np.zeros_like(pool)
    drawn[first_of_each_group(groups, members)] = True
    return drawn


def group_notices(new: Arrivals) -> list[Notice]:
    """The early members of a group may differ from the rest, and no choice among them can make up for that."""
    if new.before is None or new.before.cases.groups is None or not new.evidence.any():
        return []
    then, now = _group_size(new.before, new.before.answered & new.before.labelled), _group_size(new.now, new.evidence)
    if not now < COMPLETE_SHARE * then:
        return []
    message = f"The new groups have {now:.1f} labelled cases each, against {then:.1f} in tuning."
    return [
        Notice("groups_incomplete", f"{message} If they are still arriving, the verdict may change: check again then.")
    ]


def _group_size(outcomes: Outcomes, rows: Bools) -> float:
    groups = outcomes.cases.groups
    return 1.0 if groups is None else float(ratio(np.count_nonzero(rows), len(np.unique(groups[rows]))))


def _check_target(new: Arrivals, limit: Limit, tests: int, queues: Sequence[Drawn]) -> TargetCheck:
    """Where old cases could hide a break, those that would show it get their own test and part of the risk."""
    looks = {"new cases": new.evidence}
    if (new.evidence & new.seen).any() and (fresh := new.evidence & ~new.seen).any():
        looks["the cases with new ids"] = fresh
    if new.revised.any():
        looks[_REVISED] = new.seen & ~new.evidence
    looks |= {name: new.evidence & rows for name, rows in new.now.parts.items()}
    tests *= len(looks) + sum(drawn.n > 0 for drawn in queues)
    own = _on_own_labels(new, limit, [_test(new, limit, tests, cases, name) for name, cases in looks.items()])
    found = [own] + [
        replace(
            _judged(limit, tests, drawn.n, drawn.failures, f"the new cases of queue {drawn.queue}"), queue=drawn.queue
        )
        for drawn in queues
        if drawn.n
    ]
    best = max(found, key=lambda check: (check.verdict == "broken", bool(check.unfit_labels), check.n))
    unused = (
        f"Queue {drawn.queue} labelled {drawn.labels:,} newer cases, but "
        f"{f'only {drawn.read:,}' if drawn.read else 'none'} of them can test {limit.metric.quantity} of this rule: "
        "the rest are no random draw of the cases that it counts."
        for drawn in queues
        if drawn.read < drawn.labels / 2
    )
    return best if best.verdict == "broken" else replace(best, unused_labels=" ".join(unused))


def _on_own_labels(new: Arrivals, limit: Limit, found: list[TargetCheck]) -> TargetCheck:
    batches = 2 * new.now.arrived + new.answers  # the old rows of a folder that is imported again are no new traffic
    counted, pool = new.among_counts(new.evidence), new.now.answered & (new.answers | ~new.seen)
    unfit = (
        unfit_labels(*counted, None, limit) if counted else unfit_labels(new.now, new.evidence, pool, batches, limit)
    )
    if unfit:
        seen = f"On them it is {percent(found[0].observed.value)}, which may be far off."
        summary = f"Target: {limit}. The new labels cannot test it: {unfit}. {seen} Label a random sample of new cases."
        return replace(found[0], summary=summary, verdict="too_few", unfit_labels=unfit)
    return next((check for check in found if check.verdict == "broken"), found[0])


def unfit_labels(outcomes: Outcomes, labelled: Bools, pool: Bools, batches: Ints | None, limit: Limit) -> str:
    """Why some labelled cases of a pool do not stand for it, as far as one limit is concerned; empty if they do."""
    declared, metric = outcomes.cases.declared_sampling, limit.metric
    if not labelled.any() or (declared == BY_CLASS and metric.within_class):
        return ""
    if declared not in (RANDOM, BY_SCORE):  # by score, the test below tells whether these too were drawn so
        return "they are weighted" if declared == WEIGHTED else "they were not drawn at random"
    if metric.among == TP + FP:  # a rate among the flagged cases needs only those to be random
        pool = pool & outcomes.acted
    if batches is not None:
        pool = pool & (np.bincount(batches, weights=labelled & pool) > 0)[batches]
    groups = outcomes.cases.groups
    evidence = bias_evidence(
        outcomes.cases.rounded(outcomes.values)[pool],
        labelled[pool],
        None if groups is None else groups[pool],
        outcomes.cases.traffic_weights[pool].counts,
        batches=None if batches is None else batches[pool],
        sign=outcomes.sign,
    )
    if not evidence and declared == BY_SCORE and not (pool & ~labelled).any():
        return "they were drawn by score"
    return evidence and f"they are not a random part of the traffic ({evidence})"


def label_notices(checked: Sequence[TargetCheck]) -> tuple[Notice, ...]:
    remedy = f"Draw a random sample of the new cases with {Action.AUDIT}."
    unfit = [f"The newer labels cannot test this rule: {own.unfit_labels}." for own in checked if own.unfit_labels]
    unused = [own.unused_labels for own in checked if own.unused_labels]
    return tuple(
        Notice(code, f"{message} {remedy}")
        for code, messages in (("labels_not_random", unfit), ("queue_labels_unused", unused))
        for message in dict.fromkeys(messages)
    )


def revision_notices(new: Arrivals, rule: Rule) -> list[Notice]:
    if not (revised := np.count_nonzero(new.revised)):
        return []
    message = f"The label or verdict has changed for {revised:,} of the cases from before tuning."
    for limit in limits_of(rule):
        if limit.metric.limit in new.now.trials:
            found = _test(new, limit, 1, new.seen & ~new.evidence, _REVISED)
            if found.failures > limit.budget * found.n:
                message += f" They no longer keep the target ({limit}): it is {percent(found.observed.value)}."
    return [Notice("revised_labels", f"{message} Tune again on the corrected cases.")]


def _test(new: Arrivals, limit: Limit, tests: int, cases: Bools, name: str) -> TargetCheck:
    trial = new.now.trials[limit.metric.limit]
    counted = one_of_each_group(new.now, cases & trial.pool & new.now.covered) & trial.among
    n, failures = int(np.count_nonzero(counted)), int(np.count_nonzero(counted & trial.failed))
    unknown = 0 if trial.unknown is None else int(np.count_nonzero(cases & trial.unknown))
    return _judged(limit, tests, n, failures, name, unknown)


def _judged(limit: Limit, tests: int, n: int, failures: int, name: str, unknown: int = 0) -> TargetCheck:
    test = judge_target(failures, n, limit.budget, rules=tests)
    observed = wilson(n - failures if limit.metric.higher_is_better else failures, n).at(
        0, reason="no new labelled cases count"
    )
    found = f"{percent(observed.value)} ({observed.count:,} of {n:,})"
    summary = f"Target: {limit}. " + (f"On {name} it is {found}." if n else "No new labelled case bears on it.")
    verdict = test.verdict
    if verdict == "too_few":
        summary += f" It takes at least {test.cases_needed:,} to tell."
    elif verdict == "no_evidence" and failures / n > limit.budget:
        summary += " That is off target, but could still be chance."
    if unknown:
        summary += f" The reviewer has not answered {unknown:,} positives that the screen dropped: score them with it."
        if verdict == "no_evidence" and (failures + unknown) / (n + unknown) > limit.budget:
            verdict = "too_few"
    return TargetCheck(
        summary=summary,
        target=limit.metric.limit,
        value=limit.value,
        verdict=verdict,
        observed=observed,
        n=n,
        failures=failures,
        evidence=test.evidence,
        evidence_needed=test.evidence_needed,
        cases_needed=test.cases_needed,
    )
