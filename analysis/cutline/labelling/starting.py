"""Starts a queue: freezes the pool, halves it, and fixes the ladder before any label is seen."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cutline.labelling.plan import METHODS, QueuePlan
from cutline.labelling.queue import Queue, all_queues
from cutline.labelling.status import QueueStatus, resumed_status, status_of
from cutline.rules.cost import or_nan
from cutline.rules.goals import Goal
from cutline.rules.metrics import MISS_RATE, SCOPED_MISS_RATE
from cutline.rules.saved.draws import draw_order, halves_from
from cutline.rules.scale import Scale, truth_of
from cutline.schema.arrays import Bools, Floats, Ints
from cutline.schema.engine import literal
from cutline.schema.errors import InputError, SelectionError
from cutline.schema.options import Option
from cutline.schema.selection import Selection
from cutline.schema.tables import BASE_VARIANT, NO, YES
from cutline.schema.wording import listed
from cutline.stats.certify import check_confidence
from cutline.stats.sampling import allocation, strata_cuts, stratum_sizes
from cutline.stats.traffic import TrafficCurve
from cutline.stats.walk import Counting, fewest_cases, plan_walk
from cutline.store.files import locked
from cutline.store.provenance import corrected_labels
from cutline.store.queries import own
from cutline.store.queues import FrozenCase, QueueFile, queues_lock, standing_labels
from cutline.store.sample import Sample
from cutline.store.sampling import RANDOM, counted_bias, not_from_counts
from cutline.store.workspace import Workspace

SURVEY_LABELS = 300


@dataclass(frozen=True, eq=False)
class Pool:
    """The scored traffic, one case of each group, in a random order that depends only on the cases' names."""

    traffic: Sample
    rows: Ints
    values: Floats
    #: From 0 to 1, rising.
    draw: Floats
    #: For a saved rule's cases: the answers that it judges; and where it asks several questions, their joint gold.
    answers: Sequence[str | None] | None = None
    joint_gold: Sequence[str | None] | None = None


def start_queue(
    workspace: Workspace,
    selection: Selection,
    goal: Goal | None = None,
    *,
    model: str | None = None,
    fallback: str | None = None,
    above: float | None = None,
    start: float | None = None,
    survey: int | None = None,
) -> QueueStatus:
    """Draw the cases whose labels certify `goal`; or, with no goal, a `survey` of so many labels.

    `fallback` is a cascade's last model, for `max_loss`. `above` narrows a miss budget to the positives that score at
    least that. `start` is the least share of the traffic that is worth flagging or accepting.
    """
    sample = workspace.sample(selection, or_traffic=True)
    return start_on(workspace, sample, goal, model=model, fallback=fallback, above=above, start=start, survey=survey)


def start_on(
    workspace: Workspace,
    sample: Sample,
    goal: Goal | None,
    *,
    model: str | None,
    fallback: str | None,
    above: float | None,
    start: float | None,
    survey: int | None,
    fix: dict[str, Any] | None = None,
) -> QueueStatus:
    """A `fix` has its goal from the rule that it replaces, not from any label, so it may read the cases of an audit."""
    goal = _checked_goal(goal, sample, fallback=fallback, above=above, start=start, survey=survey)
    signal = METHODS[goal.limits[0].metric.limit].signal if goal else Scale.usual(sample).signal
    models = [sample.answers(name).model for name in dict.fromkeys([model, *filter(None, [fallback])])]
    if fallback and len(set(models)) < 2:
        raise InputError("A cascade takes two different models.", remedy=f"Name the cheap one with {Option('model')}.")
    after = fix["after"] if fix else 0
    pool = _pool(sample, models[0], Scale(signal), after=after)
    any_search = goal is not None and goal.searched is None
    goal = goal and goal.among(lambda: max(pool.traffic.count_models() - len(models[1:]), 1))
    with locked(queues_lock(workspace.root)):
        plan = plan_for(sample, pool, models, signal, goal, above)
        requests = _requests(sample, models[0], Scale(signal), after=after, timed=bool(fix))
        if fix:
            old = _with_rungs(plan, pool, requests, np.array([or_nan(fix["cut"])]))
            figures = {"share": old.shares[0], "request_share": old.request_shares[0], "per_day": requests.per_day}
            plan = replace(plan, fix=fix | figures)
        queues = all_queues(workspace)
        if goal is None:
            plan, positions = _survey(plan, pool, requests, survey or SURVEY_LABELS)
        else:
            plan = replace(plan, start=plan.method.start if start is None else start)
        if queue := next((queue for queue in reversed(queues) if _is_repeated(queue, plan, pool, any_search)), None):
            return resumed_status(queue, "already has this goal on these cases, and goes on")
        if goal is not None:
            earlier = [queue.plan for queue in queues if not fix and _has_labels_from(queue, plan, pool)]
            attempt = 1 + max([sum(not (other.audit or other.fix) for other in earlier), *map(_halvings, earlier)])
            plan, positions = _walk(replace(plan, attempt=attempt), pool, requests)
        queue = create_queue(workspace, plan, pool, positions)
    return status_of(queue)


def create_queue(workspace: Workspace, plan: QueuePlan, pool: Pool, positions: Ints) -> Queue:
    """Call with `queues_lock` held. The labels that the workspace or another queue has for its cases come with it."""
    cases, known = _frozen_cases(plan, pool, positions)
    for queue in all_queues(workspace):
        known = _labels_from(queue, plan, cases) | known
    return Queue(workspace, QueueFile.create(workspace.root, workspace.settings, asdict(plan), cases, known).number)


def _labels_from(queue: Queue, plan: QueuePlan, cases: list[FrozenCase]) -> dict[int, str]:
    """An id may have gone to another case since, so the text must be the same too; or with no text, the score."""
    if (queue.plan.track, queue.plan.question) != (plan.track, plan.question) or queue.plan.labels not in (
        None,
        plan.labels,
    ):
        return {}
    labels = {at: gold for at, gold in standing_labels(queue.file.answers()).items() if gold is not None}
    given = {
        (case.id, case.text or queue.cases[case.position].value): labels[case.position]
        for case in queue.shown(list(labels))
    }
    return {case.position: given[name] for case in cases if (name := (case.id, case.text or case.value)) in given}


def refuse_damage(sample: Sample) -> None:
    for notice in sample.damage:
        raise SelectionError("A queue has to draw from all the traffic.", remedy=notice.message)


def _checked_goal(
    goal: Goal | None,
    sample: Sample,
    *,
    fallback: str | None,
    above: float | None,
    start: float | None,
    survey: int | None,
) -> Goal | None:
    refuse_damage(sample)
    if len(sample.tracks) > 1:
        raise SelectionError("A queue labels one track.", remedy=f"Name it with {Option('track')}.")
    if (goal is None) == (survey is None) or (survey is not None and not 20 <= survey <= 20_000):
        raise InputError(
            "Give a goal to certify, or a survey of 20 to 20,000 labels.",
            remedy=f"Such as {Option('min_precision', '0.8')} or {Option('survey', '300')}.",
        )
    if start is not None and not 0 < start <= 1:
        raise InputError(f"{start} is not a share of the traffic to start at.", remedy="For 25%, give 0.25.")
    if goal is None:
        return None
    if len(goal.limits) != 1 or (limit := goal.limits[0]).metric.limit not in (*METHODS, "min_recall"):
        ways = listed(str(Option(name)) for name in METHODS if name != "max_scoped_miss")
        raise InputError(f"A queue cannot certify {goal}.", remedy=f"It takes one of {ways}.")
    if not 0 < limit.budget < 1:
        raise InputError(f"No number of labels can certify {goal}.", remedy="Allow a small budget.")
    is_miss = limit.metric.among == MISS_RATE.among
    if (above is not None and not (is_miss and math.isfinite(above))) or (goal.form == "scoped_miss" and above is None):
        raise InputError(
            "A scope is a score, and goes with a miss budget.",
            remedy=f"Give {Option('max_miss')} and {Option('above')}.",
        )
    if (fallback is None) == (goal.form == "loss"):
        raise InputError(
            "A cascade's loss needs its last model.", remedy=f"Give {Option('max_loss')} and {Option('fallback')}."
        )
    metric = (MISS_RATE if above is None else SCOPED_MISS_RATE) if is_miss else limit.metric
    confidence = 0.95 if goal.confidence is None else goal.confidence
    check_confidence(confidence)
    return Goal.limiting(metric, limit.budget if is_miss else limit.value, confidence, goal.searched)


def _pool(sample: Sample, model: str, scale: Scale, *, after: int) -> Pool:
    traffic = sample.traffic(model, counts=False)
    answers = traffic.answers(model)
    truth_of(sample, sample.answers(model), scale)
    if (weights := traffic.traffic_weights.values) is not None and np.ptp(weights):
        raise SelectionError(
            "These cases are weighted, so they are not the traffic itself.", remedy="Import the whole log."
        )
    if traffic is sample and sample.sampling.drawn != RANDOM:
        raise SelectionError(
            "These cases were picked, so they are not the traffic itself.", remedy="Import the whole log."
        )
    if (whole := sample.traffic(model)).counted:
        scores = scale.values(whole, whole.answers(model))
        sampled = whole.counted.counts.of(whole.n) == 0
        if bias := counted_bias(whole, scores, sampled, ~np.isnan(scores), sign=scale.sign(answers)):
            raise not_from_counts(bias)
    values = scale.values(traffic, answers)
    rows, draw = draw_order(traffic, ~np.isnan(values) & (answers.sequence > after))
    if len(rows) < 20:
        problem = f"{model} has a {scale.name} for only {len(rows):,} independent cases here."
        problem += " Counts have no case to label." * bool(whole.counted)
        raise SelectionError(problem, remedy="Import more of its traffic; it needs no labels.")
    return Pool(traffic, rows, values[rows], draw)


def _requests(sample: Sample, model: str, scale: Scale, *, after: int, timed: bool) -> TrafficCurve:
    """All that the model was asked after a sequence, whether it answered or failed. Values rise as a pool's do."""
    traffic = sample.traffic(model)
    answers = traffic.answers(model)
    asked = answers.asked & asked_after(traffic, model, after) if after else answers.asked
    times = traffic.times[asked] if timed and traffic.times is not None else None
    return TrafficCurve(scale.values(traffic, answers)[asked], traffic.traffic_weights[asked], times)


def asked_after(traffic: Sample, model: str, after: int) -> Bools:
    """The cases whose answer, or failure, arrived after a sequence."""
    of_model = f"model = {literal(model)} AND variant = {literal(BASE_VARIANT)}"
    failures = f"FROM failures WHERE {of_model} AND sequence > {after}"
    recent = traffic.answers(model).sequence > after
    recent[traffic.read(f"SELECT row FROM sample SEMI JOIN ({failures}) USING (track, id)")["row"].to_numpy()] = True
    return recent


def plan_for(
    sample: Sample, pool: Pool, models: list[str], signal: str, goal: Goal | None, above: float | None
) -> QueuePlan:
    part = sample.scope.parts[0]
    words = {YES: part.yes_label or "yes", NO: part.no_label or "no"}
    return QueuePlan(
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        track=part.track,
        question=part.question,
        type=part.type,
        labels=part.labels,
        positive=part.positive,
        where=[list(test) for test in sample.scope.where],
        models=models,
        signal=signal,
        options=words if part.type == "noul" else {option: option for option in _options(pool.traffic)},
        target=goal.target if goal else {},
        scope_from=above,
        pool=len(pool.rows),
        sequence=sample.sequence,
        grouped=pool.traffic.groups is not None,
        attempt=1,
        horizon=0,
        rungs=[],
        shares=[],
        sign=Scale(signal).sign(sample.answers(models[0])),
        raw=Scale(signal).is_raw(sample.answers(models[0])),
    )


def _options(traffic: Sample) -> list[str]:
    stated = traffic.read(
        f"SELECT DISTINCT unnest(options) AS name FROM questions q WHERE {own(traffic.scope.parts[0], 'q')} ORDER BY 1"
    )
    return list(dict.fromkeys([*traffic.options(), *stated["name"].to_pylist()]))


def _has_labels_from(queue: Queue, plan: QueuePlan, pool: Pool) -> bool:
    """Whether an earlier walk has read labels of cases in this pool."""
    if queue.plan.goal is None or (queue.plan.track, queue.plan.question) != (plan.track, plan.question):
        return False
    read = [queue.cases[position].id for position in standing_labels(queue.file.answers())]
    return bool(read) and bool(pc.any(pc.is_in(pool.traffic.ids, pa.array(read).cast(pool.traffic.ids.type))).as_py())


def _is_repeated(queue: Queue, plan: QueuePlan, pool: Pool, any_search: bool) -> bool:
    """Whether the plan asks for what an earlier queue already does, on the same answers.

    With `any_search` the user has not said how many models share the risk, so one that came later changes nothing.
    """

    def aim(of: QueuePlan) -> tuple[Any, ...]:
        target = of.target | ({"searched": None} if any_search else {})
        return of.selection.replace(labels=None), of.models, target, of.scope_from, of.pool, of.survey_labels

    starts_alike = queue.plan.start is None or math.isclose(queue.plan.start, plan.start or 0)
    if (
        queue.plan.audit
        or queue.plan.looks
        or (plan.fix and not queue.plan.fix)
        or aim(queue.plan) != aim(plan)
        or not starts_alike
    ):
        return False
    ids = pa.array([case.id for case in queue.cases]).cast(pool.traffic.ids.type)
    positions = np.flatnonzero(np.asarray(pc.is_in(pool.traffic.ids, ids))[pool.rows])
    then = {(case.id, case.value, case.answer, case.fallback_answer) for case in queue.cases}
    return then == set(_answers(plan, pool, positions))


def _halvings(plan: QueuePlan) -> int:
    """How often the pool is halved to leave what a queue does not hold. A fix takes more: recent cases are scarce."""
    return plan.attempt + bool(plan.fix)


def _walk(plan: QueuePlan, pool: Pool, requests: TrafficCurve) -> tuple[QueuePlan, Ints]:
    """The first attempt's queue is the upper half of the draw. Each later one halves what no queue has held."""
    assert plan.start is not None
    counting, budget, risk = plan.method.counting, plan.limit.budget, plan.risk
    inside = pool.values >= (-np.inf if plan.scope_from is None else plan.sign * plan.scope_from)
    low, high = np.searchsorted(pool.draw, [0.5 ** _halvings(plan), 0.5 ** (plan.attempt - 1)])
    queue = halves_from(pool.draw, 0.5**plan.attempt)[: high - low]
    queue, others = queue[inside[queue]], np.sort(pool.values[:low][inside[:low]])
    needed = fewest_cases(counting, budget, risk)
    if needed is None or len(queue) < needed or not len(others):
        have = (
            f"{len(queue):,} of these are left to draw from"
            if plan.attempt > 1
            else f"the queue would hold {len(queue):,}"
        )
        problem = (
            f"Certifying {plan.aim} takes {f'{needed:,} cases or more' if needed else 'too many cases'}, and {have}."
        )
        raise SelectionError(problem, remedy="Import more traffic, which needs no labels, or loosen the goal.")
    walk, rows = plan_walk(pool.values[queue], others, counting, budget=budget, risk=risk, start=plan.start)
    suggested = float(others.mean()) if counting is Counting.RECALL and not plan.raw else None
    plan = replace(plan, horizon=walk.horizon, expected_positives=suggested)
    return _with_rungs(plan, pool, requests, walk.rungs), queue[rows]


def _survey(plan: QueuePlan, pool: Pool, requests: TrafficCurve, labels: int) -> tuple[QueuePlan, Ints]:
    """From the lower half of the draw. Strata take turns, so that any number of labels is spread as it should be."""
    rising, half = np.sort(pool.values), pool.values[: np.searchsorted(pool.draw, 0.5)]
    cuts = strata_cuts(np.sort(half)) if plan.signal == "score" else np.zeros(0)  # with no rare class, draw uniformly
    stratum, sizes = np.searchsorted(cuts, half, "right"), stratum_sizes(rising, cuts)
    wanted = np.minimum(allocation(sizes, labels), np.bincount(stratum, minlength=len(sizes)))
    members = [np.flatnonzero(stratum == number)[:count] for number, count in enumerate(wanted)]
    turn = np.concatenate([np.arange(len(rows)) / len(rows) for rows in members])
    positions = np.concatenate(members)[np.lexsort((pool.draw[np.concatenate(members)], turn))]
    plan = replace(plan, survey_labels=len(positions), cuts=cuts.tolist(), sizes=sizes.tolist())
    return _with_rungs(plan, pool, requests, TrafficCurve(rising).levels(240)[::-1]), positions


def _with_rungs(plan: QueuePlan, pool: Pool, requests: TrafficCurve, rungs: Floats) -> QueuePlan:
    """A request that failed takes the cautious action: it is flagged, and is never accepted or kept."""
    reaching = requests.reaching(rungs)
    in_pool = reaching if requests.n == len(pool.values) else TrafficCurve(pool.values).reaching(rungs)
    return replace(
        plan,
        rungs=rungs.tolist(),
        shares=(in_pool / len(pool.values)).tolist(),
        requests=requests.n + requests.unscored,
        acted=(reaching + requests.unscored * (plan.signal == "score")).tolist(),
    )


def _answers(plan: QueuePlan, pool: Pool, positions: Ints) -> list[tuple[str, float, str | None, str | None]]:
    """Each case's id, value, answer and fallback's answer."""
    rows, traffic = pool.rows[positions], pool.traffic
    first, *fallback = (traffic.answers(model).prediction[rows].texts() for model in plan.models)
    last = list(fallback[-1]) if fallback else [None] * len(rows)
    first = first if pool.answers is None else np.array(pool.answers, dtype=object)[positions]
    return list(zip(traffic.ids.take(rows).to_pylist(), pool.values[positions].tolist(), first, last, strict=True))


def _frozen_cases(plan: QueuePlan, pool: Pool, positions: Ints) -> tuple[list[FrozenCase], dict[int, str]]:
    """The cases, and by position the labels that the workspace already has for them."""
    rows, traffic = pool.rows[positions], pool.traffic
    (questions, texts), gold = traffic.wording(rows), traffic.gold[rows].texts()
    if pool.joint_gold is not None:
        questions, gold = [None] * len(rows), np.array(pool.joint_gold, dtype=object)[positions]
    worded = zip(_answers(plan, pool, positions), questions, texts, strict=True)
    cases = [FrozenCase(position, *case, question, text) for position, (case, question, text) in enumerate(worded)]
    known = () if corrected_labels(traffic) else gold  # those would void its certificate
    return cases, {position: gold for position, gold in enumerate(known) if gold is not None}


def track_to_label(workspace: Workspace) -> str | None:
    """The track whose answers most outnumber its labels."""
    query = """
        SELECT track FROM (SELECT track, count(*) / count(DISTINCT model) AS answers FROM scored GROUP BY 1)
        LEFT JOIN (SELECT track, count(*) AS labels FROM labels GROUP BY 1) USING (track)
        ORDER BY answers - coalesce(labels, 0) DESC, track LIMIT 1"""
    with workspace.connect() as connection:
        return next((str(track) for (track,) in connection.execute(query).fetchall()), None)
