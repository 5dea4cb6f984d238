"""The one random order in which queues read cases, and what a label would mean for a rule's target."""

from typing import NamedTuple

import numpy as np

from cutline.policy import Rule
from cutline.rules.goals import Limit
from cutline.rules.metrics import CASCADE_LOSS, DROPPED, FP, SCOPED_MISS_RATE, TP
from cutline.rules.preset import Outcomes
from cutline.schema.arrays import Bools, Floats, Ints
from cutline.schema.tables import NO, YES
from cutline.stats.audit import IGNORED
from cutline.stats.splits import group_count
from cutline.store.cases import Cases
from cutline.store.sample import Sample


def draw_order(cases: Cases, pool: Bools) -> tuple[Ints, Floats]:
    """One case of each group in the pool, and its draw: from 0 to 1, rising, and set by the cases' names alone."""
    rows, keys = np.flatnonzero(pool), cases.keys
    rows = rows[np.argsort(keys[rows])]
    if (groups := cases.groups) is not None:
        from pandas.util import hash_array

        rows = rows[np.unique(groups[rows], return_index=True)[1]]
        keys = hash_array(keys)  # the least hash of a group is not uniform
        rows = rows[np.argsort(keys[rows])]
    return rows, keys[rows] / 2.0**64


def drawn_from(cases: Cases, pool: Bools, start: float) -> Ints:
    """The pool as a queue reads it: from the draw `start` to twice that, then from half of it, and so on down."""
    rows, draw = draw_order(cases, pool)
    return rows[halves_from(draw, start)]


def halves_from(draw: Floats, start: float) -> Ints:
    if not start:
        return np.arange(len(draw))
    below = np.flatnonzero(draw < 2 * start)
    return below[np.argsort(-np.frexp(draw[below])[1], kind="stable")]


def is_true(gold: str, answer: str | None, fallback: str | None, *, positive: str | None, loss: bool) -> bool:
    """The case is positive; or with no `positive`, rightly answered; or for a cascade's `loss`, not lost."""
    if loss:  # a last model that has not answered is taken to be right
        return gold == answer or fallback not in (gold, None)
    return gold == (answer if positive is None else positive)


def with_their_groups(cases: Cases, pool: Bools, rows: Ints) -> tuple[Ints, Bools]:
    """Each of `rows`, followed by the rest of its group in a random order; and which cases follow in that way."""
    if (groups := cases.groups) is None:
        return rows, np.zeros(len(rows), dtype=bool)
    turn = np.full(group_count(groups), -1)
    turn[groups[rows]] = np.arange(len(rows))
    members = np.flatnonzero(pool & (turn[groups] >= 0))
    members = members[np.lexsort((cases.keys[members], turn[groups[members]]))]
    return members, np.diff(groups[members], prepend=-1) == 0


def joint_question(rule: Rule) -> str | None:
    """Where its detectors answer different questions: the one whose answer is yes if any of theirs is positive."""
    asked = dict.fromkeys(
        {YES: part["question"], NO: f"not {part['question']}"}[part["positive"]]
        if part["question_type"] == "noul"
        else f"{part['question']} is {part['positive']}"
        for part in rule.options.get("parts", ())
    )
    return " or ".join(asked) if len(asked) > 1 else None


def counts_whole_groups(rule: Rule, outcomes: Outcomes, limit: Limit) -> bool:
    """Whether the target counts one case of a class from each group, which one label cannot find."""
    return limit.metric.within_class and outcomes.cases.declared_groups is not None and "queue" not in rule.data


def draw_obstacle(outcomes: Outcomes) -> str:
    """Why no queue can draw from a rule's cases; empty if one can."""
    cases = outcomes.cases
    if not isinstance(cases, Sample) or len(cases.tracks) > 1:
        return "a queue labels the cases of one track"
    if (weights := cases.traffic_weights.values) is not None and np.ptp(weights):
        return "its cases are weighted, so they are not the traffic itself"
    return ""


def label_obstacle(rule: Rule, outcomes: Outcomes, limit: Limit) -> str:
    """Why a case's label cannot tell whether it keeps a limit; empty if it can."""
    if limit.metric.limit == DROPPED.limit and len(rule.models) > 1:
        return "its target also takes the reviewer's verdicts"
    if rule.signal != "score" and rule.positive and outcomes.cases.type != "noul":
        return "it judges a choice by one class alone"
    return draw_obstacle(outcomes)


class Stakes(NamedTuple):
    """Whether each case is ignored, kept or failed, if its label is true and if it is false."""

    if_true: Ints
    if_false: Ints


def stakes(rule: Rule, outcomes: Outcomes, limit: Limit, rows: Ints) -> Stakes:
    metric, counts = limit.metric, np.broadcast_to(outcomes.covered, outcomes.cases.n)[rows]
    acted = (outcomes.trials[metric.limit].among if metric.among == TP + FP else outcomes.acted)[rows]
    if metric is SCOPED_MISS_RATE:
        counts = counts & (outcomes.values[rows] >= outcomes.sign * rule.options["scope_from"])
    trials = (metric.failures(acted, np.full(len(rows), truth)) for truth in (True, False))
    if_true, if_false = (np.where(counts & trial.among, 1 + trial.failed, IGNORED) for trial in trials)
    if metric is CASCADE_LOSS:  # where the models agree, no label can make a loss
        first, last = predictions(rule, outcomes, rows)
        if_false = np.where(np.equal(np.array(first, object), np.array(last, object)), if_true, if_false)
    return Stakes(if_true, if_false)


def predictions(rule: Rule, outcomes: Outcomes, rows: Ints) -> tuple[list[str | None], list[str | None]]:
    """The answers that its target judges, as a rule its first model's; and those of its last model."""
    cases = outcomes.cases
    assert isinstance(cases, Sample)
    first, last = (
        list(cases.answers(model.name).prediction[rows].texts()) if model.name in cases.models else [None] * len(rows)
        for model in (rule.models[0], rule.models[-1])
    )
    return list(outcomes.standing_answers()[rows] if outcomes.standing_answers else first), list(last)
