"""The one tuner and certifier: which thresholds of a rule meet a goal."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cutline.rules.goals import FORMS, QUEUE_FORMS, Goal
from cutline.rules.knob import Knob
from cutline.rules.label_drift import drift_obstacle
from cutline.rules.preset import Preset
from cutline.rules.worst_case import WorstCase
from cutline.schema.arrays import Ints
from cutline.schema.errors import InputError
from cutline.schema.options import Action, Option
from cutline.schema.results import format_threshold
from cutline.schema.wording import listed
from cutline.stats.certify import Certified
from cutline.stats.sweep import Sweep
from cutline.store.cases import Cases


@dataclass(frozen=True, eq=False)
class Candidates:
    """The stops of one knob that meet a goal: `plain` on the cases at hand, and those that are `certified`."""

    knob: Knob
    #: With its share of the risk.
    goal: Goal
    plain: int | None
    certified: Certified | None
    #: Why there is no `best`, and what to do.
    advice: str

    @property
    def best(self) -> int | None:
        """The stop to recommend."""
        return self.plain if self.certified is None else self.certified.best

    @property
    def threshold(self) -> float | None:
        return self.at(self.best)

    @property
    def marks(self) -> dict[str, float | None]:
        """The thresholds worth knowing, the recommended one first."""
        stops = {"certified": self.certified.best if self.certified else None, "tuned": self.plain}
        return {name: self.at(stop) for name, stop in stops.items() if stop is not None}

    def at(self, stop: int | None) -> float | None:
        return None if stop is None else self.knob.sweep.threshold(stop)

    def covers(self, threshold: float | None) -> bool:
        return self.certified is not None and self.certified.covers(threshold)

    def met(self, threshold: float | None) -> bool:
        """Whether a threshold keeps the goal on these cases. A goal with no limits is kept only by its own."""
        sweep, stop = self.knob.sweep, self.knob.sweep.stop(threshold)
        if stop == self.plain:
            return True
        if worst := _worst_case(self.knob):
            return worst.met(self.goal, stop)
        return bool(self.goal.limits) and self.goal.met(sweep, stop)


def candidates(kind: Preset[Any], goal: Goal, *, seed: int = 0) -> dict[str, Candidates]:
    """By threshold name. Each knob spends an equal part of the risk."""

    def find() -> dict[str, Candidates]:
        knobs = kind.knobs(goal)
        obstacle = " ".join(fault.message for fault in kind.faults()) or labels_obstacle(kind, goal) if knobs else ""
        return {
            name: _on_knob(replace(knob, obstacle=obstacle or knob.obstacle), goal, cases, len(knobs), seed)
            for name, knob in knobs.items()
        }

    check_fit(kind, goal)
    cases: Cases = kind.cases
    goal = goal.among(cases.count_models)
    return cases.recent(("candidates", kind.key, goal, seed), find)


def best_thresholds(kind: Preset[Any], goal: Goal, *, seed: int = 0) -> dict[str, float | None] | None:
    """None if nothing meets the goal. Where only some knobs do, the others are never reached."""
    if not (found := candidates(kind, goal, seed=seed)):
        searched = kind.search(goal) if goal.confidence is None else None
        return None if searched is None else dict(searched)
    lacking = [own for own in found.values() if own.best is None]
    if len(lacking) == len(found) or any(own.knob.required for own in lacking):
        return None
    chosen = kind.choose(goal, {name: knob.threshold for name, knob in found.items()}, keeping(found))
    return None if chosen is None else kind.complete(chosen)


def keeping(found: Mapping[str, Candidates]) -> dict[str, Callable[[float | None], bool]]:
    """By knob, the test of whether a place on it keeps its part of the goal, as surely as the goal asks."""
    return {name: own.met if own.certified is None else own.covers for name, own in found.items()}


def advice(found: Mapping[str, Candidates]) -> str:
    """Why the knobs that have no threshold have none. Those with the same reason are named together."""
    labels: dict[str, list[str]] = {}
    for own in found.values():
        if own.best is None:
            labels.setdefault(own.advice, []).append(own.knob.label)
    return " ".join(
        f"{listed(names)}: {why}" if all(names) and len(labels) > 1 else why for why, names in labels.items()
    )


def plain_offer(kind: Preset[Any], goal: Goal) -> tuple[dict[str, float | None] | None, str]:
    """Where a goal cannot be certified: what plain tuning would give, and that in a sentence."""
    if not goal.certify or kind.faults() or (plain := best_thresholds(kind, goal.uncertified)) is None:
        return None, ""
    values = {name: format_threshold(value) for name, value in kind.shortest_thresholds(plain).items()}
    at = listed(value if len(values) == 1 else f"{name} {value}" for name, value in values.items())
    at = at if len(values) <= 4 else "thresholds that do so on these cases"
    return (
        plain,
        f"Plain tuning gives {at}, with no promise about new cases. For that, use {Option('certify', 'False')}.",
    )


def labels_obstacle(kind: Preset[Any], goal: Goal) -> str:
    """Why the way that the labels were drawn rules out a certificate for this goal; empty if it does not."""
    by_class = kind.scale.on_score
    found = (
        kind.cases.sampling.obstacle(within=limit.metric.only_class if by_class else None) for limit in goal.limits
    )
    return next(filter(None, found), "")


def check_fit(kind: Preset[Any], goal: Goal) -> None:
    allowed = {metric.limit for metric in kind.limited}
    if goal.form in QUEUE_FORMS:
        raise InputError(f"Only a labelling queue certifies {goal}.", remedy=f"Start one with {Action.LABEL}.")
    aims = {form for form in ("f1", "costs", "capacity", "reviews") if any(getattr(goal, name) for name in FORMS[form])}
    if not (set(goal.rates) <= allowed and aims <= set(kind.other_goals)):
        remedy = f"It can limit {listed(metric.quantity for metric in kind.limited)}."
        if "max_error" in goal.rates or allowed == {"max_error"}:
            remedy += " An error budget goes with a confidence signal, and every other target with the score."
        raise InputError(f"The {kind.scale.name} cannot be tuned for {goal} in this kind of rule.", remedy=remedy)


def _on_knob(knob: Knob, goal: Goal, cases: Cases, knobs: int, seed: int) -> Candidates:
    goal = (knob.limit.as_sure_as(goal) if knob.limit else goal).split(knobs)
    sweep, worst = knob.sweep, _worst_case(knob)

    def refused(reason: str) -> Certified:
        return Certified(np.zeros(len(sweep), dtype=bool), None, None, None, False, reason, 0, sweep)

    if (not sweep.n and not knob.label) or knob.weights.unfit:
        advice = f"There are no labels to tune on. Label some with {Action.LABEL}, or aim for a daily capacity."
        advice = cases.sampling.notices[0].message if sweep.n else advice
        return Candidates(knob, goal, None, refused(advice) if goal.certify else None, advice)
    plain = worst.stop(goal.uncertified) if worst else goal.uncertified.stop(sweep)
    plain = None if knob.must_act and not plain else plain
    if not goal.certify:
        return Candidates(knob, goal, plain, None, "" if plain is not None else _why_not(knob, goal))
    certified = _certified(knob, goal, seed)
    if certified.feasible and knob.groups is not None and cases.groups is not cases.declared_groups:
        certified = _with_copies_apart(certified, knob, goal, cases.declared_groups, seed)
    refusal = knob.obstacle or (knob.must_act if certified.best == 0 else "")
    if not refusal and certified.best is not None:
        refusal = drift_obstacle(knob, goal, certified.best, cases.times, knobs=knobs, seed=seed)
    if refusal:
        return Candidates(knob, goal, plain, refused(refusal), refusal)
    advice = re.sub("positive|negative", knob.unit, certified.advice) if knob.unit else certified.advice
    if knob.quarter_aside and certified.needed:
        advice += " Those numbers leave out the quarter of the labels that sets up this kind of rule."
    return Candidates(knob, goal, plain, certified, advice)


def _certified(knob: Knob, goal: Goal, seed: int) -> Certified:
    return worst.certify(goal, seed=seed) if (worst := _worst_case(knob)) else goal.certified(knob.sweep, seed=seed)


def _with_copies_apart(together: Certified, knob: Knob, goal: Goal, declared: Ints | None, seed: int) -> Certified:
    """Copies of a text may be one case repeated, or a request that is common. A stop must be certified either way."""
    sweep = Sweep.of(~np.isnan(knob.values), knob.values, knob.truth, declared, knob.weights, knob.sweep.sign)
    apart = _certified(replace(knob, groups=declared, sweep=sweep), goal, seed)
    stops = together.stops & apart.stops
    tried = (together.best, apart.best, *np.flatnonzero(stops)[-1:].tolist())
    if (best := next((stop for stop in tried if stop is not None and stops[stop]), None)) is None:
        advice = "Some texts come many times, and no threshold keeps the target both on every request and on each text."
        return replace(together, stops=stops, best=None, threshold=None, advice=advice)
    return replace(together, stops=stops, best=best, threshold=sweep.threshold(best))


def _worst_case(knob: Knob) -> WorstCase | None:
    return WorstCase(knob.sweep, knob.unjudged) if knob.unjudged is not None and knob.unjudged.any() else None


def _why_not(knob: Knob, goal: Goal) -> str:
    sweep, negatives = knob.sweep, goal.form == "false_alarm"
    if goal.form != "error" and not (sweep.negatives if negatives else sweep.positives):
        return f"There are no {knob.unit or ('negative' if negatives else 'positive')}s to tune on."
    return "No threshold does that on these cases. Loosen the target or try another model."
