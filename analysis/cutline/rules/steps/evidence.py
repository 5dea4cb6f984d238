"""Breaks down why steps are held, which ones are automatic, and how good their picks are."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cutline.policy import Model, Policy, Rule
from cutline.policy.steps import NONE, ROLES
from cutline.rules.measure import Units, share_of
from cutline.rules.route import Thresholds
from cutline.schema.arrays import Bools, Floats, Ints
from cutline.schema.results import Rate
from cutline.stats.sweep import Sweep
from cutline.store.steps import Steps

#: The most actions, kinds of argument and reasons of the harness that are listed, commonest first.
MOST_LISTED = 30


@dataclass(frozen=True)
class HoldReason:
    """A step may have several reasons. `only_reason` counts those that would run without this one."""

    reason: str
    steps: int
    wrong: int
    only_reason: int


@dataclass(frozen=True)
class ActionFigures:
    action: str
    proposed: int
    automatic: int
    need_approval: int
    error_rate: Rate


@dataclass(frozen=True)
class PickFigures:
    """One kind of pick. The means compare `p` with the vendor's `confidence`; AUROC is right against wrong."""

    pick: str
    picks: int
    accuracy: Rate
    none_picks: int
    mean_p: float | None
    mean_vendor: float | None
    auroc_p: float | None
    auroc_vendor: float | None
    #: How many reach their role's threshold on `p`, and how many would on the vendor's field.
    reach_on_p: int
    reach_on_vendor: int | None


@dataclass(frozen=True)
class TracedStep:
    step: int
    action: str | None
    effect: str | None
    picks: str
    decision: str
    reason: str
    correct: bool | None
    fallback_correct: bool | None
    text: str | None


def hold_reasons(steps: Steps, gate: Thresholds) -> tuple[HoldReason, ...]:
    proposals = steps.proposals
    causes = {f"{role} pick under its threshold": proposals.held_by(role, gate[role]) for role in ROLES}
    causes["risky read"] = proposals.held_by("risk", gate["risk"])
    causes[f"a pick is {NONE}"], causes["malformed step"] = steps.none_pick, steps.malformed
    codes = steps.hold_reasons.codes
    listed = _commonest(codes)
    for code in listed:
        causes[f"harness: {steps.hold_reasons.names[code]}"] = _marked(steps.n, steps.hold_rows[codes == code])
    causes["harness: other reasons"] = _marked(steps.n, steps.hold_rows[~np.isin(codes, listed)])
    single = np.sum(list(causes.values()), axis=0, dtype=np.int8) == 1
    found = (
        HoldReason(reason, _count(held), _count(held & ~proposals.correct), _count(held & single))
        for reason, held in causes.items()
        if held.any()
    )
    return tuple(sorted(found, key=lambda figures: -figures.steps))


def action_figures(steps: Steps, gate: Thresholds) -> tuple[ActionFigures, ...]:
    proposals, codes = steps.proposals, steps.action.codes + 1
    automatic, listed, names = proposals.automatic(gate), _commonest(codes), ("(not named)", *steps.action.names)
    actions = [(names[code], codes == code) for code in listed] + [("(other actions)", ~np.isin(codes, listed))]
    found = (
        ActionFigures(
            name,
            _count(rows),
            _count(rows & automatic),
            _count(rows & automatic & steps.write),
            share_of(steps, ~proposals.correct, rows & automatic, reason="none automatic"),
        )
        for name, rows in actions
        if rows.any()
    )
    return tuple(sorted(found, key=lambda figures: (-figures.automatic, -figures.proposed)))


def pick_kinds(steps: Steps) -> list[tuple[str, str, Bools]]:
    """The name, the role and the picks of each kind that occurs."""
    picks = steps.picks
    argument, codes = picks.role.equals("argument"), picks.kind.codes + 1
    names = ["argument", *(f"{'fixed-list' if kind == 'fixed' else kind} argument" for kind in picks.kind.names)]
    kinds = [
        ("tool", "tool", picks.role.equals("tool")),
        *((names[code], "argument", argument & (codes == code)) for code in _commonest(codes[argument])),
        ("stop", "stop", picks.role.equals("stop")),
    ]
    return [kind for kind in kinds if kind[2].any()]


def judged_picks(steps: Steps) -> tuple[Bools, Bools]:
    """Which picks are known to be right or wrong, and which are right. A step's only pick shares its verdict."""
    picks = steps.picks
    borrowed = ~picks.judged & (np.bincount(picks.row, minlength=steps.n) == 1)[picks.row]
    return picks.judged | borrowed, np.where(borrowed, steps.proposals.correct[picks.row], picks.correct)


def pick_figures(steps: Steps, gate: Thresholds) -> tuple[PickFigures, ...]:
    picks, found = steps.picks, []
    for figures, role, rows in steps.cached("picks", lambda: _whatever_the_gate(steps)):
        bar = np.inf if (threshold := gate[role]) is None else threshold
        on_p, on_vendor = (int(np.count_nonzero(rows & (values >= bar))) for values in (picks.p, picks.vendor))
        found.append(
            replace(figures, reach_on_p=on_p, reach_on_vendor=None if figures.mean_vendor is None else on_vendor)
        )
    return tuple(found)


def _whatever_the_gate(steps: Steps) -> list[tuple[PickFigures, str, Bools]]:
    picks, (judged, right) = steps.picks, judged_picks(steps)
    tasks = steps.proposals.task[picks.row]

    def figures(name: str, rows: Bools) -> PickFigures:
        on_p, on_vendor = (
            Sweep.of(rows & judged & ~np.isnan(values), values, right).auroc for values in (picks.p, picks.vendor)
        )
        accuracy = share_of(Units(tasks), right, rows & judged, reason="not labelled")
        means = _mean(picks.p[rows]), _mean(picks.vendor[rows])
        return PickFigures(name, _count(rows), accuracy, _count(rows & picks.none), *means, on_p, on_vendor, 0, None)

    return [(figures(name, rows), role, rows) for name, role, rows in pick_kinds(steps)]


def risk_catch_rate(steps: Steps, gate: Thresholds) -> Rate:
    """Of the read actions on goals that truly change something, the share that the risk threshold holds."""
    risky = steps.effect.equals("read") & steps.gold_risky
    held = steps.proposals.held_by("risk", gate["risk"])
    return share_of(steps, held, risky, reason="no read action is labelled risky")


def trace_task(steps: Steps, gate: Thresholds, task: str) -> tuple[TracedStep, ...]:
    """One task's steps in order, decided by the runtime itself."""
    models = (Model(steps.model),)
    rule = Rule(
        name="trace", kind="steps", tracks=steps.tracks, models=models, signal="confidence", thresholds={**gate}
    )
    policy, traced = Policy((rule,)), []
    for step in steps.records(task):
        decision = policy.decide(step)
        picks = ", ".join(_described(pick) for pick in step["picks"] or () if pick)
        outcome = (step["correct"], step["fallback_correct"], step["state"])
        traced.append(
            TracedStep(step["step"], step["action"], step["effect"], picks, decision.action, decision.reason, *outcome)
        )
    return tuple(traced)


def tasks_to_read(steps: Steps, gate: Thresholds, *, most: int = 300) -> dict[str, bool]:
    """Task names, those with a wrong automatic step first, and whether each has one."""
    proposals = steps.proposals
    sound = proposals.every_step(proposals.correct | ~proposals.automatic(gate))
    first = np.argsort(sound, kind="stable")[:most]
    return dict(zip(steps.task_names(first), (~sound[first]).tolist(), strict=True))


def _described(pick: dict[str, Any]) -> str:
    p = "no p" if pick["p"] is None else f"{pick['p']:.4g}"
    return " ".join(filter(None, [pick["name"] or pick["role"], pick["choice"], f"({p})"]))


def _commonest(codes: np.ndarray) -> list[int]:
    counts = np.bincount(codes)
    return [int(code) for code in np.argsort(-counts, kind="stable")[:MOST_LISTED] if counts[code]]


def _marked(n: int, rows: Ints) -> Bools:
    marked = np.zeros(n, dtype=bool)
    marked[rows] = True
    return marked


def _mean(values: Floats) -> float | None:
    return None if np.isnan(values).all() else float(np.nanmean(values))


def _count(rows: Bools) -> int:
    return int(np.count_nonzero(rows))
