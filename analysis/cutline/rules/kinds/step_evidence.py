"""Breaks down why steps are held, which ones are automatic, and how good their picks are."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cutline.policy import Model, Policy, Rule
from cutline.policy.steps import NONE, ROLES
from cutline.rules.kind import Thresholds
from cutline.schema.arrays import Bools, Floats, Ints
from cutline.schema.results import Rate
from cutline.stats.rates import rate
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
    single = np.sum(list(causes.values()), axis=0) == 1
    found = (
        HoldReason(reason, int(held.sum()), int((held & ~proposals.correct).sum()), int((held & single).sum()))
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
            int(rows.sum()),
            int((rows & automatic).sum()),
            int((rows & automatic & steps.write).sum()),
            rate(~proposals.correct, rows & automatic, groups=proposals.task, reason="none automatic"),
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
    picks, (judged, right) = steps.picks, judged_picks(steps)
    found = []
    for name, role, rows in pick_kinds(steps):
        stated, threshold = rows & ~np.isnan(picks.vendor), gate[role]
        bar = np.inf if threshold is None else threshold
        found.append(
            PickFigures(
                name,
                int(rows.sum()),
                rate(right, rows & judged, groups=steps.proposals.task[picks.row], reason="not labelled"),
                int((rows & picks.none).sum()),
                _mean(picks.p[rows]),
                _mean(picks.vendor[rows]),
                _auroc(steps, (name, "p"), picks.p, right, rows & judged),
                _auroc(steps, (name, "vendor"), picks.vendor, right, rows & judged),
                int((picks.p[rows] >= bar).sum()),
                int((picks.vendor[stated] >= bar).sum()) if stated.any() else None,
            )
        )
    return tuple(found)


def risk_catch_rate(steps: Steps, gate: Thresholds) -> Rate:
    """Of the read actions on goals that truly change something, the share that the risk threshold holds."""
    risky = steps.effect.equals("read") & steps.gold_risky
    held = steps.proposals.held_by("risk", gate["risk"])
    return rate(held, risky, groups=steps.proposals.task, reason="no read action is labelled risky")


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
    return np.bincount(rows, minlength=n) > 0


def _mean(values: Floats) -> float | None:
    return None if np.isnan(values).all() else float(np.nanmean(values))


def _auroc(steps: Steps, key: tuple[str, str], values: Floats, right: Bools, rows: Bools) -> float | None:
    rows = rows & ~np.isnan(values)
    return steps.cached(("auroc", key), lambda: Sweep(values[rows], right[rows]).auroc)
