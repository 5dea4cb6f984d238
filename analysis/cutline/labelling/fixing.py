"""Starts the fix of a broken rule: its own goal, certified on the recent traffic. It reuses its audit's labels."""

from dataclasses import replace

import numpy as np

from cutline.labelling.auditing import FIRST_DRAW, Stretch, plan_on, recent_stretch, saved_rule
from cutline.labelling.plan import METHODS
from cutline.labelling.queue import all_queues
from cutline.labelling.retuning import FEWEST, looks_for
from cutline.labelling.starting import asked_after, create_queue, refuse_damage, start_on
from cutline.labelling.status import QueueStatus, resumed_status, status_of
from cutline.policy import Rule
from cutline.rules.goals import QUEUE_FORMS, Goal, limits_of, searched_for
from cutline.rules.metrics import CASCADE_LOSS, MISS_RATE, RECALL
from cutline.rules.presets.accept import AcceptRule
from cutline.rules.presets.flag import FlagRule
from cutline.rules.saved.audits import audits_of, rule_key
from cutline.rules.saved.draws import draw_obstacle, drawn_from
from cutline.rules.saved.margins import margin_of
from cutline.rules.saved.new_data import arrivals
from cutline.rules.saved.reopening import kind_of, traffic_of
from cutline.rules.scale import Scale
from cutline.schema.errors import SelectionError
from cutline.schema.options import Action, Option
from cutline.schema.selection import SINCE
from cutline.store.files import locked
from cutline.store.queues import queues_lock
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace


def start_fix(workspace: Workspace, rule: str | None = None, *, since: str | None = None) -> QueueStatus:
    """Certify new thresholds for a saved rule's goal, on the cases of its audit or on those `since` a time.

    The status has the old and the new rule side by side in `fix`. Nothing is saved until `save_queue_rule`.
    """
    saved = saved_rule(workspace, rule)
    stretch, goal = stretch_to_fix(workspace, saved, since), walkable_goal(saved)
    if goal is None:
        return _start_sample(workspace, saved, stretch)
    now, model = arrivals(workspace, saved).now, saved.models[0].name
    assert isinstance(now.cases, Sample)
    acted, values = stretch.of(now) & now.acted, Scale(saved.signal).values(now.cases, now.cases.answers(model))
    fix = {
        "rule": saved.name,
        "decides": rule_key(saved),
        "after": stretch.after,
        "cut": float(values[acted].min()) if acted.any() else None,
        "threshold": saved.thresholds[kind_of(saved).main],
    }
    selection = traffic_of(saved)
    sample = workspace.sample(selection.replace(where=[*selection.where, *stretch.where]), or_traffic=True)
    fallback, above = saved.models[-1].name if len(saved.models) > 1 else None, saved.options.get("scope_from")
    return start_on(
        workspace, sample, goal, model=model, fallback=fallback, above=above, start=None, survey=None, fix=fix
    )


def _start_sample(workspace: Workspace, rule: Rule, stretch: Stretch) -> QueueStatus:
    now = arrivals(workspace, rule).now
    if (goal := _sampled_goal(rule)) is None or (obstacle := draw_obstacle(now)):
        recent = f", with {Option('since', stretch.since)}" if stretch.since else ""
        raise SelectionError(
            f"No queue can fix {rule.name}: {obstacle if goal else 'it has no budget or floor to certify'}.",
            remedy=f"Import random labels of the recent cases, and tune it again with {Action.TUNE}{recent}.",
        )
    assert isinstance(now.cases, Sample)
    refuse_damage(now.cases)
    for model in rule.models:
        now.cases.answers(model.name)  # raises for one that is not here
    rows = drawn_from(now.cases, stretch.of(now), FIRST_DRAW)
    if len(rows) < FEWEST:
        raise SelectionError(f"There are only {len(rows):,} recent cases to tune on.", remedy="Import more traffic.")
    plan, pool = plan_on(rule, now, rows, stretch)
    old = replace(rule, evidence={}, certificate=None, data={"cases": 0, "positive": rule.data.get("positive")})
    fix = {"rule": rule.name, "decides": rule_key(rule), "after": stretch.after, "old": old.to_json()}
    plan = replace(plan, target=goal.target, fix=fix, looks=looks_for(goal, now, len(rows)))
    if stretch.after:
        requests = now.asked & asked_after(now.cases, rule.models[0].name, stretch.after)
        plan = replace(plan, failed_share=float(np.mean(~now.answered[requests])))
    assert plan.looks
    with locked(queues_lock(workspace.root)):
        for queue in reversed(all_queues(workspace)):
            if queue.plan.looks and (queue.plan.fix, queue.plan.where, queue.plan.pool) == (fix, plan.where, plan.pool):
                return resumed_status(queue, "already fixes this rule on these cases")
        return status_of(create_queue(workspace, plan, pool, np.arange(plan.looks[-1])))


def _sampled_goal(rule: Rule) -> Goal | None:
    """Its model is settled before these labels, so no risk is spent on choosing one."""
    if (
        (goal := Goal.of(rule)) is None
        or goal.form in QUEUE_FORMS
        or margin_of(rule) is not None
        or not limits_of(rule)
    ):
        return None
    return replace(goal, certify=True, searched=1) if all(limit.budget for limit in goal.limits) else None


def queue_can_fix(rule: Rule) -> bool:
    return bool(walkable_goal(rule) or (_sampled_goal(rule) and rule.table and len(rule.tracks) == 1))


def stretch_to_fix(workspace: Workspace, rule: Rule, since: str | None = None) -> Stretch:
    audits = audits_of(workspace, rule)
    if since is None and (broken := [audit.plan for audit in audits if audit.verdict == "broken"]):
        return Stretch(dict(broken[-1]["where"]).get(SINCE), broken[-1]["audit"]["after"])
    return recent_stretch(rule, arrivals(workspace, rule), audits, since)


def fix_advice(rule: Rule) -> str:
    if queue_can_fix(rule):
        return f"Retune it on the recent traffic with {Action.FIX}."
    return f"Tune it again on the recent labelled cases, with {Option('since', 'DATE')}."


def walkable_goal(rule: Rule) -> Goal | None:
    """The rule's goal, if a queue can certify a rule of its kind for it."""
    if len(limits := limits_of(rule)) != 1 or len(rule.tracks) > 1:
        return None
    metric = limits[0].metric
    method = METHODS.get(MISS_RATE.limit if metric is RECALL else metric.limit)
    fits = len(rule.models) == 2 if metric is CASCADE_LOSS else kind_of(rule) in (FlagRule, AcceptRule)
    if method is None or method.signal != rule.signal or not fits:
        return None
    confidence = goal.confidence if (goal := Goal.of(rule)) else None
    return Goal.limiting(metric, limits[0].value, confidence, searched_for(rule))
