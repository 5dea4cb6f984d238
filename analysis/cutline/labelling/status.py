"""What a queue's labels certify so far, and what further labels would buy."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from cutline.labelling.audit_status import labels_expected, verdict_and_advice
from cutline.labelling.fix_status import Fix, fix_of, retuned_fix
from cutline.labelling.queue import Queue, open_queue
from cutline.labelling.survey import Estimates, estimates
from cutline.rules.goals import Goal
from cutline.schema.arrays import Ints
from cutline.schema.display import Shown
from cutline.schema.options import Option
from cutline.schema.results import DETAIL, Notice, Rate, percent
from cutline.schema.wording import plural, share
from cutline.stats.audit import AuditVerdict
from cutline.stats.sampling import TAILS
from cutline.stats.walk import BAD, GOOD, SKIPPED, UNASKED, Counting, Standing
from cutline.store.queues import KNOWN, Answer, corrections, disputed
from cutline.store.workspace import Workspace

#: A rung is called unlikely to pass once it has counted this many cases and is over its budget.
TELLING = 50
#: Beyond this many rungs, the best case says nothing about what is likely.
STEPS_AHEAD = 8
#: A case on one person's screen is kept from the others this long. One that is kept longer is out in a batch.
ON_SCREEN_SECONDS = 120


@dataclass(frozen=True)
class Step:
    """A rung, and the labels that it took, or would take at best."""

    labels: int
    threshold: float
    share: float


@dataclass(frozen=True)
class Disagreement:
    id: str
    #: Each label with who gave it. The first stands.
    labels: tuple[str, ...]
    position: int = field(metadata=DETAIL)


@dataclass(frozen=True, kw_only=True)
class QueueStatus(Shown):
    summary: str
    queue: int
    track: str
    model: str
    goal: Goal | None
    certified: bool = False
    #: The best certified threshold, and the share of all requests that it flags, accepts or keeps.
    threshold: float | None = None
    share: float | None = None
    labels_used: int
    skipped: int
    #: No further label can certify more; for a survey, all its cases are answered.
    done: bool
    #: For the next rung, if every answer is good; for a miss budget, an estimate from the share of positives.
    labels_to_next: int | None = None
    advice: str = ""
    pool: int
    attempt: int
    #: For a survey: the share of the traffic that is positive, and the figures at some thresholds.
    positive_rate: Rate | None = None
    estimates: tuple[dict[str, float | Rate], ...] = ()
    #: For an audit: the rule, and `broken`, `holds`, `undecided`, or `open` while it still asks for labels.
    rule: str | None = None
    verdict: AuditVerdict | None = None
    #: About how many labels it takes to show a rule that is well off its target, and the most that it can take.
    labels_expected: int | None = None
    labels_at_most: int | None = None
    #: For the fix of a rule: the old and the new one side by side.
    fix: Fix | None = None
    #: The id of the case that is out in a batch, where no later label can count before it has one.
    waiting_for: str | None = None
    disagreements: tuple[Disagreement, ...] = ()
    warnings: tuple[Notice, ...] = ()
    passed_steps: tuple[Step, ...] = field(default=(), metadata=DETAIL)
    possible_steps: tuple[Step, ...] = field(default=(), metadata=DETAIL)
    survey: Estimates | None = field(default=None, metadata=DETAIL, repr=False)


def queue_status(workspace: Workspace, queue: int | None = None, *, track: str | None = None) -> QueueStatus:
    """Of the queue with this number; by default the newest."""
    return status_of(open_queue(workspace, queue, track))


def resumed_status(queue: Queue, why: str) -> QueueStatus:
    status = status_of(queue)
    return replace(status, warnings=(Notice("queue_resumed", f"Queue {queue.number} {why}."), *status.warnings))


def status_of(queue: Queue, answers: Sequence[Answer] | None = None) -> QueueStatus:
    plan, answers = queue.plan, queue.file.answers() if answers is None else answers
    states = queue.states(answers)
    labelled, skipped = int(np.count_nonzero(states >= BAD)), int(np.count_nonzero(states == SKIPPED))
    disagreements = _disagreements(queue, answers)
    status = QueueStatus(
        summary="",
        queue=queue.number,
        track=plan.track,
        model=plan.models[0],
        goal=plan.goal,
        labels_used=labelled,
        skipped=skipped,
        done=not (states == UNASKED).any(),
        pool=plan.pool,
        attempt=plan.attempt,
        disagreements=disagreements,
        warnings=_notices(queue, answers, skipped, len(disagreements)),
    )
    if plan.looks:
        return _of_retuning(queue, answers, states, status)
    if plan.audit:
        status = _of_audit(queue, answers, status)
    else:
        status = _of_walk(queue, states, status) if plan.goal else _of_survey(queue, states, status)
    if plan.fix:
        fix = fix_of(queue, states, len(status.passed_steps))
        status = replace(status, rule=fix.rule, fix=fix, summary=f"{status.summary} {fix.summary}".strip())
    return status


def _of_audit(queue: Queue, answers: Sequence[Answer], status: QueueStatus) -> QueueStatus:
    audit, (expected, most) = queue.audit(answers), labels_expected(queue.plan)
    summary, advice = verdict_and_advice(audit, queue.plan, status.labels_used)
    status = replace(
        status,
        summary=summary,
        advice=advice,
        goal=None,
        done=audit.verdict != "open",
        rule=audit.plan["audit"]["rule"],
        verdict=audit.verdict,
        labels_expected=expected,
        labels_at_most=most,
    )
    return _with_held_up_case(queue, audit.waiting[:1], status)


def _of_retuning(queue: Queue, answers: Sequence[Answer], states: Ints, status: QueueStatus) -> QueueStatus:
    plan, found, used = queue.plan, queue.retuned(answers), plural(status.labels_used, "label")
    assert plan.looks
    open_, rule = np.flatnonzero(states[: found.size] < BAD), found.old.name
    status = replace(
        status,
        rule=rule,
        done=not (states[open_] == UNASKED).any(),
        labels_to_next=len(open_) or None,
        labels_expected=found.size,
        labels_at_most=plan.looks[-1],
    )
    if found.choice:
        fix = retuned_fix(found.old, found.choice, plan.failed_share)
        summary = f"{found.choice.claim.summary} It took {used}. {fix.summary}"
        assert fix.after
        return replace(
            status, summary=summary, certified=True, fix=fix, threshold=fix.after.threshold, share=fix.after.share
        )
    if found.complete:
        advice = "Fix it again with more traffic, or loosen the goal."
        return replace(status, summary=f"After {used}, {rule} cannot be fixed. {found.refusal}", advice=advice)
    summary = f"This tunes {rule} again for {plan.aim}, on {found.size:,} random recent cases."
    summary += f" {len(open_):,} still need a label."
    advice = f"If those certify nothing, it goes on to {plan.looks[-1]:,} at most." * (found.size < plan.looks[-1])
    advice = f"The first labels certified nothing. {advice}" if found.refusal else advice
    advice = "Answer the skipped cases: the sample has to be whole." if status.done else advice
    return replace(status, summary=summary, advice=advice.strip())


def _with_held_up_case(queue: Queue, first: Sequence[int], status: QueueStatus) -> QueueStatus:
    """Labels are read in order, so one case that is out in a batch holds up all those after it."""
    if status.done or not first or (holder := queue.file.holder(first[0], for_at_least=ON_SCREEN_SECONDS)) is None:
        return status
    id, batch = queue.cases[first[0]].id, f"{holder}'s batch" if holder else "a batch"
    advice = f"It waits for case {id}, which is out in {batch}. No later label counts until that one is in."
    return replace(status, waiting_for=id, advice=advice)


def _disagreements(queue: Queue, answers: Sequence[Answer]) -> tuple[Disagreement, ...]:
    def said(answer: Answer) -> str:
        who = "already known" if answer.source == KNOWN else answer.labeller or "a batch"
        return f"{queue.plan.options.get(str(answer.gold), answer.gold)} ({who})"

    return tuple(
        Disagreement(queue.cases[at].id, tuple(map(said, given)), at) for at, given in disputed(answers).items()
    )


def _of_walk(queue: Queue, states: Ints, status: QueueStatus) -> QueueStatus:
    plan, walk = queue.plan, queue.walk
    now, is_recall = walk.replay(states), walk.counting is Counting.RECALL
    steps = tuple(Step(*step) for step in zip(now.spent, plan.thresholds, plan.request_shares, strict=False))
    possible: tuple[Step, ...] = ()
    if len(now.waiting) and not is_recall:
        best_case = replace(walk, rungs=walk.rungs[: now.passed + STEPS_AHEAD]).at_best(states)
        steps_ahead = zip(
            best_case.unasked[now.passed :],
            plan.thresholds[now.passed :],
            plan.request_shares[now.passed :],
            strict=False,
        )
        possible = tuple(Step(status.labels_used + more, rung, part) for more, rung, part in steps_ahead)
    done = not len(now.waiting) or not (is_recall or possible)
    to_next, used = None, plural(status.labels_used, "label")
    if not done:
        to_next = _labels_for_positives(queue, states, now) if is_recall else possible[0].labels - status.labels_used
    summary = f"Nothing is certified for {plan.aim}{'' if done else ' yet'}, after {used}."
    if steps:
        summary = (
            f"Certified for {plan.aim} at {share(plan.confidence)} confidence: {plan.onwards(steps[-1].threshold)}, "
            f"{plan.models[0]} {plan.method.verb} {percent(steps[-1].share)} of cases. {used} so far."
        )
    status = replace(
        status,
        summary=summary,
        certified=bool(steps),
        threshold=steps[-1].threshold if steps else None,
        share=steps[-1].share if steps else None,
        done=done,
        labels_to_next=to_next,
        advice=_advice(queue, now, to_next, done=done),
        passed_steps=steps,
        possible_steps=possible,
    )
    return _with_held_up_case(queue, now.waiting[:1].tolist(), status)


def _labels_for_positives(queue: Queue, states: Ints, now: Standing) -> int | None:
    """The labels that should bring the positives still needed. The model's own view counts as one positive."""
    positives, labelled = int(np.count_nonzero(states == GOOD)), int(np.count_nonzero(states >= BAD))
    suggested = queue.plan.expected_positives
    if (needed := queue.walk.clean_run(now.against)) is None or not (suggested or positives):
        return None
    prevalence = (positives + 1) / (labelled + 1 / suggested) if suggested else positives / labelled
    return math.ceil(max(needed - now.counted, 1) / prevalence)


def _advice(queue: Queue, now: Standing, to_next: int | None, *, done: bool) -> str:
    plan, walk = queue.plan, queue.walk
    if now.passed == len(plan.rungs):
        return "Every threshold of the ladder is certified. There is nothing more to gain."
    next_share = percent(plan.request_shares[now.passed])
    step = f"the next threshold ({next_share} of cases)" if now.passed else "the first threshold"
    against = f"{now.against:,} of {now.counted:,} cases count against {step}"
    if done and plan.fix and not now.passed:
        return f"{against}, and no further label can pass it. Fix it again with more traffic, or loosen the goal."
    if done:
        return f"{against}, and no further label can pass it." + (
            "" if now.passed else " Loosen the goal or try another model."
        )
    if now.counted >= TELLING and now.against > walk.budget * now.counted:
        return f"{against}, which is over the budget. Further labels are unlikely to help."
    if walk.counting is not Counting.RECALL:
        return f"It takes at least {to_next:,} more to certify {step}."
    if now.passed:
        return f"It takes {f'about {to_next:,}' if to_next else 'many'} more to certify {step}."
    cost = f"about {to_next:,} more labels" if to_next else "that many divided by the share of positives"
    advice = f"No way of picking cases makes a miss budget cheap: it takes {walk.clean_run():,} positives, or {cost}."
    cheaper = f"misses among scores {Option('above')} a floor, or {Option('max_misses_per_request')}"
    return advice + (f" Two narrower promises cost far less: {cheaper}." if plan.scope_from is None else "")


def _of_survey(queue: Queue, states: Ints, status: QueueStatus) -> QueueStatus:
    plan, found = queue.plan, estimates(queue, states)
    progress = f"{status.labels_used:,} of {plan.survey_labels:,} labels"
    if found is None:
        return replace(status, summary=f"The survey has {progress}. Estimates start once each range of scores has one.")
    rows = np.unique(np.minimum(np.searchsorted(plan.shares, TAILS), len(plan.shares) - 1))
    table = tuple(
        {"threshold": plan.thresholds[row]} | {key: rates.at(row) for key, rates in found.rates.items()} for row in rows
    )
    truly = "are positive" if plan.signal == "score" else f"are answered rightly by {plan.models[0]}"
    unfinished = "Its intervals assume that you finish it, not that you stop when they please you."
    return replace(
        status,
        summary=(
            f"From {progress}, {found.positive_rate} of all cases {truly}. A survey estimates, and certifies nothing."
        ),
        advice="" if status.done else unfinished,
        positive_rate=found.positive_rate,
        estimates=table,
        survey=found,
    )


def _notices(queue: Queue, answers: Sequence[Answer], skipped: int, differing: int) -> tuple[Notice, ...]:
    found = []
    if skipped:
        effect = "count against every threshold" if queue.plan.goal else "widen the intervals"
        effect = "delay the verdict" if queue.plan.audit or queue.plan.looks else effect
        found.append(Notice("skipped", f"Until answered, {plural(skipped, 'skipped case')} will {effect}."))
    if differing:
        message = (
            f"A later label differs for {plural(differing, 'case')}. The first stands until a correction settles it."
        )
        found.append(Notice("labellers_differ", message))
    if corrected := corrections(answers):
        counted = "1 label was" if corrected == 1 else f"{corrected:,} labels were"
        voided = "verdict" if queue.plan.audit else "certificate"
        message = f"{counted} corrected. Correcting only the labels that hurt voids the {voided}."
        found.append(Notice("corrected_labels", message))
    if queue.plan.attempt > 1:
        message = (
            f"This is attempt {queue.plan.attempt} on these cases. It reads cases that no earlier one held, but each "
            "attempt takes its own risk of a false certificate."
        )
        found.append(Notice("later_attempt", message))
    return tuple(found)
