"""Saves a calibrator or a confidence signal, and carries the saved threshold over to it."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit

from cutline.policy import Calibrator, Rule
from cutline.rules.choice import Choice
from cutline.rules.goals import Goal
from cutline.rules.presets.single import SingleRule
from cutline.rules.run.single import single_rule
from cutline.rules.saved.reopening import kind_of, sample_at, saved_for
from cutline.rules.saved.saving import save_rule, saved_in_slot
from cutline.rules.scale import Scale, Scored
from cutline.schema.errors import InputError, SelectionError
from cutline.schema.options import Option
from cutline.schema.results import Notice, Progress
from cutline.schema.selection import Selection
from cutline.stats.signals import calibrate, logit, snap
from cutline.store.workspace import Workspace


@dataclass(frozen=True)
class Equivalent:
    """A saved threshold on another scale, and how many of these cases it decides differently."""

    threshold: float | None
    changed: int


@dataclass(frozen=True, kw_only=True)
class SavedScale:
    summary: str
    name: str
    threshold: float | None
    previous_threshold: float | None
    #: Cases decided differently from the rule that was re-expressed; None if none was.
    changed: int | None
    warnings: tuple[Notice, ...] = ()


def equivalent(rule: Rule, scores: Scored) -> Equivalent | None:
    return re_expressed(Scale.of(rule), rule.thresholds[kind_of(rule).main], scores)


def re_expressed(old: Scale, threshold: float | None, scores: Scored) -> Equivalent | None:
    """A threshold on the scale of `scores`; None for another signal, or for a calibrator that reverses order.

    Where no threshold decides every case as before, it errs on the cautious side: a flag rule still flags all that it
    flagged, and an accept rule accepts nothing new.
    """
    new = scores.scale
    if old == new:
        return Equivalent(threshold, 0)
    if old.signal != new.signal or any(scale.calibrator and scale.calibrator.slope < 0 for scale in (old, new)):
        return None
    if threshold is None:
        return Equivalent(None, 0)
    traffic = scores.sample.traffic(scores.model, counts=False)
    answers = traffic.answers(scores.model)
    before, after = old.values(traffic, answers), new.values(traffic, answers)
    threshold *= old.sign(answers)
    # An answer that the new scale cannot score takes the cautious action.
    lost = int(np.count_nonzero(np.isnan(after) & (before < threshold if new.on_score else before >= threshold)))
    known = ~np.isnan(before) & ~np.isnan(after)
    reached, values = before[known] >= threshold, after[known]
    if old.calibrator is None or not answers.raw:
        mapped = _through(new.calibrator, _least_reaching(old.calibrator, threshold))
        if np.array_equal(values >= mapped, reached):
            return Equivalent(mapped, lost)
    if new.on_score and not reached.any() and (scores.raw or values.max(initial=0) < 1):
        return Equivalent(scores.sign * float(np.nextafter(values.max(initial=0), np.inf)), lost)
    kept = values[reached] if new.on_score else values[values > values[~reached].max(initial=-1.0)]
    if not len(kept):
        return Equivalent(None, int(reached.sum()) + lost)
    changed = int(np.count_nonzero((values >= kept.min()) != reached))
    return Equivalent(scores.sign * float(kept.min()) + 0.0, changed + lost)


def _through(calibrator: Calibrator | None, value: float) -> float:
    """For a temperature, it is exact only between two options."""
    if calibrator is None:
        return value
    if calibrator.method == "temperature":
        return float(snap(expit(logit(np.array([value]), calibrator.floor) / calibrator.temperature))[0])
    return float(calibrate(np.array([value]), calibrator)[0])


def _least_reaching(calibrator: Calibrator | None, threshold: float) -> float:
    """The probability from which a calibrator reaches a threshold, to nine decimals."""
    if calibrator is None:
        return threshold
    return bisect_left(range(10**9), threshold, key=lambda step: _through(calibrator, step / 1e9)) / 1e9


def rescaled_choice(workspace: Workspace, kind: SingleRule, threshold: float | None, *, seed: int = 0) -> Choice:
    """It aims at the saved rule's goal. A certificate does not carry over to another scale."""
    old = saved_for(workspace, kind)
    goal = Goal.of(old) if old else None
    if old and goal and Scale.of(old) != kind.scale:
        goal = goal.uncertified
    return Choice(kind, {kind.main: threshold}, goal, seed=seed)


def save_scale(
    workspace: Workspace,
    selection: Selection,
    *,
    scale: Scale,
    model: str | None = None,
    threshold: float | str | None = "equivalent",
    seed: int = 0,
    progress: Progress | None = None,
) -> SavedScale:
    """Save a flag or accept rule on `scale`. `threshold` is on that scale; None is never reached.

    By default the saved rule's threshold is re-expressed. With no saved rule, a calibrated one starts at 0.5 (flag)
    or 0.9 (accept). The summary says which happened.
    """
    kind = single_rule(sample_at(workspace, selection), model, scale)
    scores, old = kind.first, saved_for(workspace, kind)
    same = old and equivalent(old, scores)
    origin = ""
    if isinstance(threshold, str):
        threshold, origin = _unstated(kind, old, same or None)
    shortest = partial(kind.shortest_threshold, kind.main)
    carried = same if same and shortest(same.threshold) == shortest(threshold) else None
    rule = rescaled_choice(workspace, kind, threshold, seed=seed).rule(progress)
    displaced = saved_in_slot(workspace, rule.slot)
    warnings = save_rule(workspace, rule)
    summary = f"Saved: {scores.model} {rule.kind}s {_place(threshold)} on its {scale.name}.{origin}"
    if old and (Scale.of(old), old.thresholds) != (scale, rule.thresholds):
        summary += _replaced(old, rule, carried)
    if displaced and displaced != old:
        summary += f" In the export it takes the place of the {displaced.kind} rule of {displaced.models[0].name}."
    return SavedScale(
        summary=summary,
        name=displaced.name if displaced else rule.name,
        threshold=threshold,
        previous_threshold=old.thresholds[kind_of(old).main] if old else None,
        changed=carried.changed if carried else None,
        warnings=warnings,
    )


def _unstated(kind: SingleRule, old: Rule | None, same: Equivalent | None) -> tuple[float | None, str]:
    scores = kind.first
    if same:
        return same.threshold, ""
    remedy = f"Give {Option('threshold')}, on the {scores.scale.name}."
    if old:
        problem = f"The saved threshold is on the {Scale.of(old).name}, and has no equivalent here. Nothing was saved."
        raise SelectionError(problem, remedy=remedy)
    if scores.scale.calibrator is None:
        raise InputError("A signal is saved together with a threshold.", remedy=remedy)
    return kind.usual, " No threshold was saved before, so this is the default one."


def _place(threshold: float | None) -> str:
    return "nothing" if threshold is None else f"at {threshold}"


def _replaced(old: Rule, new: Rule, carried: Equivalent | None) -> str:
    threshold = old.thresholds[kind_of(old).main]
    before = (
        f"the earlier threshold ({'never reached' if threshold is None else threshold} on the {Scale.of(old).name})"
    )
    if carried is None:
        words = f" It replaces {before}."
    elif not carried.changed:
        words = f" This re-expresses {before} and decides every one of these cases as it did."
    else:
        effect = "flagged too" if Scale.of(new).on_score else "held too"
        words = f" This is the nearest cautious equivalent of {before}: {carried.changed:,} more cases are {effect}."
    lost = [
        name
        for name, gone in (
            ("target", old.target and not new.target),
            ("certificate", old.certified and not new.certified),
        )
        if gone
    ]
    return words + (f" The earlier {' and '.join(lost)} did not carry over; tune again for that." if lost else "")
