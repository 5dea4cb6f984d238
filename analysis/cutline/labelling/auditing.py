"""Starts an audit: draws the new cases whose labels test a saved rule."""

import math
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from cutline.labelling.audit_status import expected_labels_sentence
from cutline.labelling.plan import QueuePlan
from cutline.labelling.queue import Queue
from cutline.labelling.starting import Pool, create_queue, plan_for, refuse_damage
from cutline.labelling.status import QueueStatus, resumed_status, status_of
from cutline.policy import Rule
from cutline.rules.goals import Limit, limits_of
from cutline.rules.metrics import FP, TP
from cutline.rules.preset import Outcomes
from cutline.rules.saved.audits import Audit, audits_of, rule_key
from cutline.rules.saved.draws import (
    counts_whole_groups,
    drawn_from,
    joint_question,
    label_obstacle,
    predictions,
    stakes,
    with_their_groups,
)
from cutline.rules.saved.drift import in_time
from cutline.rules.saved.export import saved_policy
from cutline.rules.saved.new_data import Arrivals, arrivals
from cutline.rules.saved.timeline import Timeline
from cutline.schema.arrays import Bools, Ints
from cutline.schema.errors import SelectionError
from cutline.schema.options import Action, Option
from cutline.schema.selection import SINCE, UNTIL, Selection
from cutline.schema.tables import NO, YES
from cutline.stats.audit import IGNORED, LONGEST, horizon
from cutline.store.catalog import one_of
from cutline.store.files import locked
from cutline.store.queues import queues_lock
from cutline.store.sample import Sample
from cutline.store.sampling import counted_bias, not_from_counts
from cutline.store.workspace import Workspace

#: The first walk on any cases reads from here too, so the walk to a new threshold finds the audit's labels waiting.
FIRST_DRAW = 0.5


@dataclass(frozen=True)
class Stretch:
    """Recent traffic: from a time; or where cases have none, what arrived after a sequence."""

    since: str | None = None
    after: int = 0

    @property
    def where(self) -> list[tuple[str, str]]:
        return list(Selection(since=self.since).where)

    def of(self, now: Outcomes) -> Bools:
        if self.since and now.cases.times is None:
            raise SelectionError(f"The cases of {now.cases.title} have no time to select by.")
        return now.answered & (now.arrived > self.after) & in_time(now.cases.times, self.where)


def start_audit(workspace: Workspace, rule: str | None = None, *, since: str | None = None) -> QueueStatus:
    """Draw new cases at random from those that a saved rule's targets count. Their labels feed `check` and its status.

    It takes the weeks that Monitor warns of, or else all that is new; `since` names another start.
    An audit that is unfinished, or that no newer case has followed, goes on.
    """
    saved = saved_rule(workspace, rule)
    with locked(queues_lock(workspace.root)):
        new, audits = arrivals(workspace, saved), audits_of(workspace, saved)
        if audit := _audit_to_resume(saved, new, audits, since):
            return resumed_status(Queue(workspace, audit.queue), "already audits this rule on these cases")
        queue = create_queue(workspace, *_draw(workspace, saved, new, audits, since))
    return status_of(queue)


def audit_outlook(workspace: Workspace, rule: str | None = None) -> str:
    """How many labels an audit would take, without starting one. Raises if there can be none."""
    saved = saved_rule(workspace, rule)
    new, audits = arrivals(workspace, saved), audits_of(workspace, saved)
    if audit := _audit_to_resume(saved, new, audits, None):
        return status_of(Queue(workspace, audit.queue)).summary
    return expected_labels_sentence(_draw(workspace, saved, new, audits, None)[0])


def saved_rule(workspace: Workspace, name: str | None) -> Rule:
    rules = {rule.name: rule for rule in saved_policy(workspace).rules}
    return rules[one_of("saved rule", name, rules)]


def recent_stretch(rule: Rule, new: Arrivals, audits: list[Audit], since: str | None) -> Stretch:
    """Sound weeks would water a break down, so it starts where the alarms do."""
    if since:
        return Stretch(since)
    now, timeline = new.now, Timeline(new.now, rule, audits=audits)
    after = max([new.sequence, *(audit.plan["sequence"] for audit in audits if audit.verdict == "holds")])
    fresh, first = new.answers & (now.arrived > after), timeline.alarming_since
    if first is not None:
        alarming = np.zeros_like(fresh)
        alarming[np.concatenate([rows for _, rows in timeline.members[first:]])] = True
        fresh = fresh & alarming if (fresh & alarming).any() else fresh if fresh.any() else alarming & ~new.seen
    if not fresh.any() and (until := dict(rule.where).get(UNTIL)):
        return Stretch(until)
    if not fresh.any():
        raise SelectionError(
            f"No new case has arrived for {rule.name}.",
            remedy=f"Bring newer traffic in with {Action.IMPORT}; it needs no labels.",
        )
    if now.cases.times is None or np.isnan(start := now.cases.times[fresh].min()):
        return Stretch(after=int(now.arrived[fresh].min()) - 1)
    return Stretch(datetime.fromtimestamp(math.floor(start), UTC).isoformat())


def _audit_to_resume(rule: Rule, new: Arrivals, audits: list[Audit], since: str | None) -> Audit | None:
    if not audits or {test.limit for test in audits[-1].tests} != set(limits_of(rule)):
        return None
    audit = audits[-1]
    if since and dict(audit.plan["where"]).get(SINCE) != dict(Stretch(since).where)[SINCE]:
        return None
    return audit if audit.verdict == "open" or new.now.arrived.max() <= audit.plan["sequence"] else None


def _draw(
    workspace: Workspace, rule: Rule, new: Arrivals, audits: list[Audit], since: str | None
) -> tuple[QueuePlan, Pool, Ints]:
    now, traffic = new.now, new.now.cases
    if not (limits := limits_of(rule)):
        raise SelectionError(f"{rule.name} has no budget or floor to audit.", remedy=f"Give it one with {Action.TUNE}.")
    for obstacle in filter(None, (label_obstacle(rule, now, limit) for limit in limits)):
        remedy = f"Import labels for a random sample of its new {traffic.unit}s, and check it."
        raise SelectionError(f"{rule.name} cannot be audited: {obstacle}.", remedy=remedy)
    assert isinstance(traffic, Sample)
    refuse_damage(traffic)
    stretch = recent_stretch(rule, new, audits, since)
    recent = stretch.of(now)
    tuned_at = new.sequence if (recent & new.answers).any() else 0
    recent &= new.answers if tuned_at else ~new.seen
    rows = drawn_from(traffic, recent, FIRST_DRAW)
    follows = np.zeros(len(rows), dtype=bool)
    if any(counts_whole_groups(rule, now, limit) for limit in limits):
        rows, follows = with_their_groups(traffic, recent, rows)
    if (weights := traffic.given_weights) is not None and len(rows) and np.ptp(weights[rows]) > 0:
        raise SelectionError(
            "The new cases are weighted, so they are not the traffic itself.", remedy="Import the whole log."
        )
    if counted := new.among_counts(recent):
        whole, drawn, requests = counted
        if bias := counted_bias(whole.cases, whole.values, drawn, requests, sign=whole.sign):
            raise not_from_counts(bias)
    tests, kept = _tests(rule, now, limits, rows, follows)
    if not kept.any():
        raise SelectionError(
            f"None of the {len(rows):,} new cases counts for {limits[0].metric.quantity} of {rule.name}.",
            remedy=f"Import more traffic, or start earlier with {Option('since')}.",
        )
    plan, pool = plan_on(rule, now, rows, stretch)
    audit = {"rule": rule.name, "decides": rule_key(rule), "after": stretch.after, "tuned_at": tuned_at, "tests": tests}
    audit["imports"] = _imports(traffic, now.arrived[rows[kept]])
    target = {limit.metric.limit: limit.value for limit in limits}
    return (
        replace(plan, target=target, audit=audit),
        pool,
        np.flatnonzero(kept),
    )


def plan_on(rule: Rule, now: Outcomes, rows: Ints, stretch: Stretch) -> tuple[QueuePlan, Pool]:
    """For labelling some of a rule's recent cases. Several questions are put as one."""
    assert isinstance(now.cases, Sample)
    pool = Pool(now.cases, rows, now.values[rows], np.zeros(0), predictions(rule, now, rows)[0])
    models = [model.name for model in rule.models if model.name in now.cases.models]
    plan = plan_for(now.cases, pool, models, rule.signal, None, None)
    if question := joint_question(rule):
        plan = replace(plan, question=question, type="noul", positive=YES, options={YES: "yes", NO: "no"})
        gold = np.where(now.labelled[rows], np.where(now.truth[rows], YES, NO).astype(object), np.array(None))
        pool = replace(pool, joint_gold=gold.tolist())
    return replace(plan, where=plan.where + list(map(list, stretch.where))), pool


def _tests(
    rule: Rule, now: Outcomes, limits: tuple[Limit, ...], rows: Ints, follows: Bools
) -> tuple[list[dict[str, Any]], Bools]:
    """Each target, cheapest first, on all the cases and on each part; and which of `rows` any of them could read."""
    judged = now.answered & now.labelled
    positives = float(now.truth[judged].mean()) if now.truth[judged].any() else None
    if positives is None and now.values[rows].min(initial=0) >= 0 and now.values[rows].max(initial=0) <= 1:
        positives = float(now.values[rows].mean()) if len(rows) else None
    found, kept = [], np.zeros(len(rows), dtype=bool)
    for limit in sorted(limits, key=lambda limit: limit.metric.among != TP + FP):
        at_stake, only = np.stack(stakes(rule, now, limit, rows)), limit.metric.only_class
        for part, members in {"new cases": np.ones(now.cases.n, dtype=bool), **now.parts}.items():
            own = np.where(members[rows] & ~(follows & (only is None)), at_stake, IGNORED)
            readable = np.flatnonzero(own.any(axis=0))[: horizon(limit.budget) if only is None else LONGEST]
            if len(readable):
                kept[readable] = True
                counted = 1.0 if only is None else positives and (positives if only else 1 - positives)
                found.append((limit, part, own * np.isin(np.arange(len(rows)), readable), counted))
    tests = [
        {"limit": limit.metric.limit, "value": limit.value, "part": part, "counted": counted}
        | {"if_true": _digits(own[0][kept]), "if_false": _digits(own[1][kept])}
        for limit, part, own, counted in found
    ]
    in_group = _digits(np.diff(np.cumsum(~follows)[kept], prepend=0) == 0)
    return [test | {"follows": in_group} for test in tests] if follows.any() else tests, kept


def _digits(codes: Ints | Bools) -> str:
    return "".join(map(str, codes.astype(int).tolist()))


def _imports(traffic: Sample, sequences: Ints) -> list[int]:
    arrived = ", ".join(map(str, np.unique(sequences)))
    return sorted(
        traffic.read(f"SELECT DISTINCT import FROM scored WHERE sequence IN ({arrived})").column(0).to_pylist()
    )
