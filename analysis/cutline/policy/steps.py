"""The gate on an agent's proposed step. The response is the step record itself: `effect`, `picks`, `risk`, `holds`.

Thresholds, all four required:

- `tool`, `argument`, `stop`: every pick's `p` must reach its role's threshold. None holds every step with such a pick.
- `risk`: a `read` action is held when its `risk` is at or above this, or is missing. None turns the check off.

Actions: `run` (automatic), `approve` (automatic, but a `write`: a person must approve it first) and `hold` (give the
step to a person or a fallback model). No field of a rule can make a `write` run, or let a `NONE` pick through.

Targets: `max_error` is the share of automatic steps (`run` and `approve`) that are wrong. `max_task_error` is the
share of tasks with any wrong automatic step, and is the only one that a certificate covers.
"""

from typing import Any

from .decision import Decision, Request, check_version, compare, reading_of
from .rule import Rule
from .served import Unusable, probability
from .signals import served_version, unwrap

ROLES = ("tool", "argument", "stop")
THRESHOLDS = (*ROLES, "risk")
EFFECTS = ("read", "write", "none")
#: The choice by which a model says that no candidate fits.
NONE = "NONE"


def decide_step(rule: Rule, request: Request) -> Decision:
    step = unwrap(request.response)
    check_version(step_version(step, rule), rule.models[0], request)
    scale = reading_of(rule, request.track, rule.models[0]).scale
    effect, picks = word_of(step.get("effect")), picks_of(step, scale)
    if effect not in EFFECTS:
        raise Unusable("the step's effect is not read, write or none")
    reasons = _standing_holds(step) + [f"the {role} pick is {NONE}" for role, choice, _ in picks if choice == NONE]
    for role, _, p in picks:
        reached, reason = compare(role, p, rule.thresholds[role])
        if not reached:
            reasons.append(reason)
    if effect == "read" and rule.thresholds["risk"] is not None:
        if step.get("risk") is None:
            raise Unusable("the read action has no risk")
        risky, reason = compare("risk", probability(step["risk"], scale), rule.thresholds["risk"])
        if risky:
            reasons.append(reason)
    action = "hold" if reasons else "approve" if effect == "write" else "run"
    reasons = reasons or ["every pick reaches its threshold"]
    if effect == "write":
        reasons.append("a write action always needs approval")
    proposed = None if step.get("action") is None else str(step["action"])
    return Decision(action, "; ".join(reasons), rule.name, min(p for _, _, p in picks), proposed)


def word_of(value: object) -> str:
    return value.strip().lower() if isinstance(value, str) else ""


def step_version(step: dict[str, Any], rule: Rule) -> str | None:
    """A step's `model` field may be the model's own name, which states no version."""
    version = served_version(step)
    return None if version in (None, rule.models[0].name) else str(version)


def picks_of(step: dict[str, Any], scale: str) -> list[tuple[str, object, float]]:
    picks = step.get("picks")
    if not isinstance(picks, list) or not picks:
        raise Unusable("the step has no picks")
    if not all(isinstance(pick, dict) and word_of(pick.get("role")) in ROLES for pick in picks):
        raise Unusable("a pick's role is not tool, argument or stop")
    return [(word_of(pick["role"]), pick.get("choice"), probability(pick.get("p"), scale)) for pick in picks]


def _standing_holds(step: dict[str, Any]) -> list[str]:
    holds = step.get("holds")
    if holds is not None and not isinstance(holds, list):
        raise Unusable("the step's holds are not a list")
    return [f"the harness holds it: {reason}" for reason in holds or ()]
