"""What may be said of some thresholds: that they are certified, that they keep a goal here, or nothing."""

from dataclasses import dataclass, replace
from typing import Any

from cutline.rules.certificates import Certificate
from cutline.rules.goals import Goal
from cutline.rules.preset import Preset
from cutline.rules.route import Thresholds
from cutline.rules.search import candidates
from cutline.schema.wording import share


@dataclass(frozen=True)
class Claim:
    summary: str = ""
    #: The goal to save them with: only one that they keep, and with a confidence only if they are certified.
    goal: Goal | None = None
    certificate: Certificate | None = None


def claim(kind: Preset[Any], thresholds: Thresholds, goal: Goal | None, *, seed: int = 0) -> Claim:
    if goal is None:
        return Claim()
    found, words = candidates(kind, goal, seed=seed), kind.aim(goal)
    if kind.over_capacity(thresholds, goal):
        return Claim("It sends more cases to review than the daily capacity, and is not certified.")
    if not found or not kind.on_knobs(thresholds):
        return _uncertified(goal, words, met=kind.keeps(thresholds, goal))
    placed = [(knob, kind.position(thresholds, name)) for name, knob in found.items()]
    placed = [(knob, at) for knob, at in placed if at is not None or not _idle_keeps(knob.goal, len(found))]
    if not placed:
        return Claim("It keeps no answer, so there is nothing to certify.")
    if goal.confidence is not None and all(knob.covers(at) for knob, at in placed):
        issued = [
            knob.goal.certificate(knob.certified, kind.cases.sampling, seed=seed, quantity=kind.quantity)
            for knob, _ in placed
            if knob.certified
        ]
        # A capacity is an estimate, and so is the least cost.
        limits: dict[str, Any] = goal.rates
        promised = kind.aim(Goal(**limits))
        whole = replace(issued[0], used=sum(part.used for part in issued), thresholds=dict(kind.settled(thresholds)))
        return Claim(
            f"Certified to keep {promised}, with {share(goal.confidence)} confidence.",
            goal,
            kind.reword_certificate(whole),
        )
    if any(knob.knob.quarter_aside for knob, _ in placed):  # those labels are among "these cases" too
        return claim(kind, thresholds, goal.uncertified, seed=seed)
    met = all(knob.met(at) for knob, at in placed)
    if not met and any(knob.knob.unjudged is not None and knob.knob.unjudged.any() for knob, _ in placed):
        return Claim(f"Counting positives with no verdict, it is not shown to keep {words}, and is not certified.")
    return _uncertified(goal, words, met=met)


def _idle_keeps(goal: Goal, knobs: int) -> bool:
    """What accepts or blocks nothing cannot err. A rule's only threshold has no precision then, and keeps no floor."""
    return goal.form == "error" or (knobs > 1 and goal.most_flagged)


def _uncertified(goal: Goal, words: str, *, met: bool) -> Claim:
    if met and not goal.limits:
        return Claim(f"It is tuned {words}.", goal)
    if met:
        return Claim(f"It keeps {words} on these cases, but is not certified.", goal.uncertified)
    return Claim(f"It does not keep {words}, and is not certified.")
