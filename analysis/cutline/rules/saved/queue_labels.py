"""The labels that other queues gave to a rule's new cases, as far as they are a random draw for its target.

Every queue reads cases in one order that is fixed by their names. So the cases that a target counts, taken in that
order up to the first with no label, are independent draws whatever the queue was for.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cutline.policy import Rule
from cutline.rules.goals import Limit
from cutline.rules.metrics import CASCADE_LOSS
from cutline.rules.saved.audits import is_for, queues_about, rows_of
from cutline.rules.saved.draws import (
    counts_whole_groups,
    drawn_from,
    is_true,
    joint_question,
    label_obstacle,
    predictions,
    stakes,
)
from cutline.rules.saved.drift import in_time
from cutline.rules.saved.new_data import FLOAT_NOISE, Arrivals
from cutline.schema.tables import YES
from cutline.stats.audit import FAILED, IGNORED
from cutline.store.queues import QueueFile, standing_labels
from cutline.store.workspace import Workspace


@dataclass(frozen=True)
class Drawn:
    queue: int
    #: Its labels of new cases; how many of those were read; and the cases that count, with their failures.
    labels: int
    read: int
    n: int
    failures: int


def newer_queues(workspace: Workspace, rule: Rule) -> list[tuple[QueueFile, dict[str, Any]]]:
    """Those that may hold cases from after its tuning. Its audits have their own test."""
    tuned_at = rule.data.get("sequence")
    return [
        (file, plan)
        for file, plan in queues_about(workspace, rule)
        if plan["sequence"] != tuned_at and not is_for(rule, plan, "audit")
    ]


def drawn_labels(workspace: Workspace, rule: Rule, new: Arrivals, limit: Limit) -> list[Drawn]:
    queues = [(file, plan) for file, plan in newer_queues(workspace, rule) if plan["sequence"] > new.sequence]
    return [drawn for file, plan in queues if (drawn := _drawn(file, plan, rule, new, limit)).labels]


def _drawn(file: QueueFile, plan: Mapping[str, Any], rule: Rule, new: Arrivals, limit: Limit) -> Drawn:
    now, cases = new.now, file.cases()
    labels = {cases[at]: gold for at, gold in standing_labels(file.answers()).items() if gold is not None}
    pool = new.answers & (now.arrived <= plan["sequence"]) & in_time(now.cases.times, plan["where"])
    pool &= now.arrived > (plan.get("fix") or plan.get("audit") or {}).get("after", 0)
    if not labels or not pool.any() or plan["track"] not in now.cases.tracks or now.cases.unit != "case":
        return Drawn(file.number, 0, 0, 0, 0)
    same_scores = (plan["models"][0], plan["signal"], None) == (rule.models[0].name, rule.signal, rule.calibrator)
    gold_of = {
        row: gold
        for row, (case, gold) in zip(
            rows_of(now.cases, [case.id for case in labels]).tolist(), labels.items(), strict=True
        )
        if row >= 0
        and pool[row]
        and not (same_scores and abs(now.values[row] - case.value) > FLOAT_NOISE * abs(case.value))
    }
    given = sum(not now.labelled[row] for row in gold_of)  # the others are tested as the workspace's own
    other_question = plan["question"] != (joint_question(rule) or plan["question"])
    if not given or other_question or counts_whole_groups(rule, now, limit) or label_obstacle(rule, now, limit):
        return Drawn(file.number, given, 0, 0, 0)
    rows = drawn_from(now.cases, pool, 0.5 ** plan["attempt"] if plan["target"] else 0)
    if_true, if_false = stakes(rule, now, limit, rows)
    needs = if_true != if_false
    gaps = np.flatnonzero(needs & ~np.isin(rows, list(gold_of)))
    end = gaps[0] if len(gaps) else len(rows)
    read, outcome = np.flatnonzero(needs[:end]), if_true[:end].copy()
    positive, loss = YES if joint_question(rule) else now.cases.selection.positive, limit.metric is CASCADE_LOSS
    for place, answer, fallback in zip(read, *predictions(rule, now, rows[read]), strict=True):
        if not is_true(
            gold_of[rows[place]], answer, fallback, positive=positive if rule.signal == "score" else None, loss=loss
        ):
            outcome[place] = if_false[place]
    return Drawn(file.number, given, len(read), int(np.sum(outcome != IGNORED)), int(np.sum(outcome == FAILED)))
