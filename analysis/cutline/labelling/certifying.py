"""Saves the threshold that a queue has certified as a rule."""

from collections.abc import Sequence
from dataclasses import replace

from cutline.labelling.plan import QueuePlan
from cutline.labelling.queue import Queue, open_queue
from cutline.labelling.status import QueueStatus, status_of
from cutline.policy import Rule
from cutline.rules.certificates import Certificate
from cutline.rules.choice import Choice
from cutline.rules.presets.cascade import CascadeRule
from cutline.rules.presets.table_rule import TableRule
from cutline.rules.run.single import single_rule
from cutline.rules.saved.reopening import reopen
from cutline.rules.saved.saving import save_rule, with_fingerprint
from cutline.rules.scale import Scale
from cutline.schema.errors import SelectionError
from cutline.schema.results import as_json
from cutline.schema.wording import share
from cutline.store.history import sample_as_of
from cutline.store.queues import Answer, labels_digest
from cutline.store.workspace import Workspace

_VOIDED_BY = (
    "New cases differ in kind or mix from the pool, or the model, its version or the question's wording changes.",
    "The labellers saw the scores, or corrected only the labels that hurt.",
    "The model, filter or goal was picked after seeing labels of the queue's own cases.",
)
_GROUPED = "Cases come in groups, so this is about one random case of a new group."


def save_queue_rule(workspace: Workspace, queue: int | None = None, *, track: str | None = None) -> QueueStatus:
    """Save a queue's best certified threshold as its track's rule. Labelling may go on, and be saved again."""
    rule, status = queue_rule(open_queue(workspace, queue, track))
    warnings = save_rule(workspace, rule)
    return replace(status, summary=f"Saved. {status.summary}", warnings=(*warnings, *status.warnings))


def queue_rule(queue: Queue) -> tuple[Rule, QueueStatus]:
    plan, answers = queue.plan, queue.file.answers()
    status = status_of(queue, answers)
    if not status.certified or plan.goal is None:
        raise SelectionError(
            "This queue has certified no threshold to save.", remedy=f"{status.summary} {status.advice}"
        )
    rule = _retuned_rule(queue, answers, status) if plan.looks else _walked_rule(queue, status)
    last = answers[-1].number if answers else 0
    drawn = {"number": queue.number, "started": plan.started, "answers": last, "digest": labels_digest(answers, last)}
    data = {"positive": rule.data["positive"], "sequence": plan.sequence, "queue": drawn}
    rule = replace(rule, data=data | ({"after": plan.after} if plan.after else {}))
    then = reopen(queue.workspace, rule, at=plan.sequence)
    return with_fingerprint(replace(rule, data=rule.data | {"digest": then.digest(), "cases": then.n})), status


def _walked_rule(queue: Queue, status: QueueStatus) -> Rule:
    plan, kind = queue.plan, _kind(queue)
    assert plan.goal is not None
    thresholds: dict[str, float | None] = {kind.main: status.threshold}
    outline = Choice(kind, thresholds).outline()
    figures = {"summary": status.summary, "n": plan.pool, kind.traffic.key: status.share, "labels": status.labels_used}
    return replace(
        outline,
        models=kind.served(),
        options=outline.options | ({} if plan.scope_from is None else {"scope_from": plan.scope_from}),
        target=plan.goal.target,
        evidence={"in_sample": figures},
        certificate=as_json(_certificate(plan, status, thresholds)),
        data={"positive": kind.cases.selection.positive},
    )


def _retuned_rule(queue: Queue, answers: Sequence[Answer], status: QueueStatus) -> Rule:
    choice = queue.retuned(answers).choice
    assert choice and choice.claim.certificate
    issued = choice.claim.certificate
    covers = issued.covers + f" {_GROUPED}" * queue.plan.grouped
    certificate = replace(
        issued,
        covers=covers,
        grouped=queue.plan.grouped,
        labels_drawn="queue",
        voided_by=_VOIDED_BY + _corrected(status),
    )
    return replace(choice.rule(), certificate=as_json(certificate))


def _corrected(status: QueueStatus) -> tuple[str, ...]:
    return tuple(notice.message for notice in status.warnings if notice.code == "corrected_labels")


def _kind(queue: Queue) -> TableRule:
    """On the workspace as it stood when the pool was frozen."""
    plan, workspace = queue.plan, queue.workspace
    sample = sample_as_of(workspace, plan.selection, plan.sequence, or_traffic=True)
    kind: TableRule = single_rule(sample, plan.models[0], Scale(plan.signal))
    if len(plan.models) > 1:
        kind = CascadeRule(workspace, sample, plan.models, whole_answer=True)
    kind.rests_on_traffic = True
    return kind


def _certificate(plan: QueuePlan, status: QueueStatus, thresholds: dict[str, float | None]) -> Certificate:
    goal, limit = plan.goal, plan.limit
    assert goal is not None
    drawn = (
        f"Cutline drew its {status.labels_used:,} labels from {plan.pool:,} cases, by a walk that may stop at any time."
    )
    if plan.attempt > 1:
        drawn += f" It is attempt {plan.attempt} on these cases, and each takes its own risk."
    covers = [f"With {share(plan.confidence)} confidence, {limit.metric.quantity} on new cases is {limit.bound}."]
    if plan.scope_from is not None:
        side = "more" if plan.sign > 0 else "less"
        covers.append(f"The scope is the positives that score {plan.scope_from} or {side}.")
        covers.append("The others are not covered, and may be most of them.")
    if plan.grouped:
        covers.append(_GROUPED)
    covers += ["Answers that failed or are missing are not covered.", drawn]
    return Certificate(
        quantity=limit.metric.quantity,
        target=limit.value,
        confidence=plan.confidence,
        searched=goal.shares,
        used=status.labels_used,
        grouped=plan.grouped,
        seed=0,
        covers=" ".join(covers),
        voided_by=_VOIDED_BY + _corrected(status),
        thresholds=thresholds,
        labels_drawn="queue",
        assumes=drawn,
    )
