"""Thresholds chosen for a rule, by hand or for a goal, with all the evidence for them."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

from cutline.policy import Model, Rule
from cutline.rules.claims import Claim, claim
from cutline.rules.goals import Goal
from cutline.rules.holdout import HalfSplits, without_target
from cutline.rules.preset import Preset, Result
from cutline.rules.reading import range_notices, raw_range_notices
from cutline.rules.route import Thresholds
from cutline.rules.saved.saving import rule_name, save_rule, with_fingerprint
from cutline.rules.search import advice, best_thresholds, candidates, labels_obstacle, plain_offer
from cutline.rules.tuning_cases import remember
from cutline.schema.errors import InputError
from cutline.schema.results import Notice, Progress, as_json
from cutline.stats.splits import SPLITS, Splits
from cutline.store.workspace import Workspace

R = TypeVar("R", bound=Result)

_TOO_TIGHT = "That would take more reviews than the capacity. Loosen one of them."
NOT_SAVED = Notice("not_saved", "Nothing was saved; any earlier choice still stands.")


@dataclass(frozen=True, kw_only=True)
class OutOfReach(Result):
    """No threshold meets the goal. That is an ordinary answer."""

    feasible: bool = False
    threshold: None = None
    labels_needed: int | None
    #: What plain tuning would give, where only the certificate is out of reach.
    uncertified_thresholds: dict[str, float | None] | None = None


@dataclass(frozen=True, eq=False)
class Choice:
    """Each piece of evidence is worked out when it is first asked for."""

    kind: Preset[Any]
    thresholds: Thresholds
    #: What the user aims for. `claim.goal` is what these thresholds achieve.
    goal: Goal | None = None
    _: KW_ONLY
    splits: int = SPLITS
    seed: int = 0
    #: Held-out figures from the search that found these thresholds, to save in place of the usual ones.
    unseen: object = None
    #: How many models it was picked from, where no goal says.
    searched: int = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "goal", self.goal and self.goal.among(self.kind.cases.count_models))
        for value in self.thresholds.values():
            if value is not None and not math.isfinite(value):
                raise InputError(f"{value} is not a threshold.", remedy="Give a number, such as 0.5.")

    @cached_property
    def claim(self) -> Claim:
        return claim(self.kind, self.thresholds, self.goal, seed=self.seed)

    @cached_property
    def figures(self) -> Any:
        """The kind's own `Figures`."""
        figures = self.kind.figures(self.thresholds)
        return replace(figures, warnings=(*self.out_of_range, *self._beyond_raw_scores, *figures.warnings))

    @cached_property
    def out_of_range(self) -> tuple[Notice, ...]:
        bounded = {name: value for name, value in self.thresholds.items() if not self.kind.is_raw(name)}
        return range_notices(bounded, self.kind.scale, lambda: self.kind.options().get("reading", {}))

    @property
    def refusals(self) -> tuple[Notice, ...]:
        """Why it cannot be saved."""
        return (*self.out_of_range, *self.kind.faults())

    @property
    def shortfall(self) -> tuple[Notice, ...]:
        """Where a certificate was asked for and these thresholds have none: what to know before saving them."""
        if self.goal is None or not self.goal.certify or self.claim.certificate:
            return ()
        return (Notice("not_certified", f"{self.claim.summary} Saving it promises nothing about new cases."),)

    @property
    def _beyond_raw_scores(self) -> tuple[Notice, ...]:
        if not (kind := self.kind).raw:
            return ()
        values = kind.traffic_outcomes(self.thresholds).values
        return raw_range_notices(self.thresholds[kind.main], values, kind.sign)

    def held_out(self, progress: Progress | None = None) -> Any:
        """For the goal if these are its own thresholds, and otherwise for the tightest budget that they keep."""
        if not self.splits:
            return None
        own = self._own_goal()
        goal = own or (self.kind.tightest_budget(self.thresholds) if self.kind.set_by_budget else None)
        result = held_out_for(self.kind, goal, Splits(self.splits, self.seed, progress))
        return without_target(result) if own is None and isinstance(result, HalfSplits) else result

    def _own_goal(self) -> Goal | None:
        for goal in (self.goal, self.goal.uncertified) if self.goal else ():
            if not (found := candidates(self.kind, goal, seed=self.seed)):
                return self.claim.goal
            stops = {
                name: knob.knob.sweep.stop(self.kind.position(self.thresholds, name)) for name, knob in found.items()
            }
            if any(knob.best is not None for knob in found.values()) and all(
                stops[name] == (knob.best or 0) for name, knob in found.items()
            ):
                return goal
        return None

    def result(self, held_out: object = None) -> Any:
        """The figures of a kind that gives a `Result`, with the claim filled in."""
        figures, claimed = self.figures, self.claim
        return replace(
            figures,
            summary=f"{figures.summary} {claimed.summary}".strip(),
            target=claimed.goal.rates if claimed.goal else figures.target,
            certified=claimed.certificate is not None,
            certificate=claimed.certificate,
            held_out=held_out,
            make_rule=self.rule,
        )

    @property
    def slot(self) -> tuple[str, tuple[str, ...], str | None]:
        return self.kind.name, self.kind.cases.tracks, self.kind.cases.selection.question

    def outline(self) -> Rule:
        """What the rule would do and promise, with none of the evidence that takes time to gather."""
        kind, cases, claimed = self.kind, self.kind.cases, self.claim
        selection = cases.selection.without("split") if kind.split else cases.selection
        searched = max(self.goal.shares if self.goal else 1, self.searched)
        return Rule(
            name=rule_name(*self.slot),
            kind=kind.name,
            tracks=cases.tracks,
            question=selection.question,
            question_type=cases.type,
            labels=selection.labels,
            where=selection.where,
            models=tuple(map(Model, kind.models)),
            positive=kind.positive,
            signal=kind.scale.signal,
            calibrator=kind.scale.calibrator,
            thresholds={name: None if at is None else float(at) for name, at in kind.settled(self.thresholds).items()},
            options=kind.options() | ({"searched": searched} if searched > 1 else {}),
            target=as_json(claimed.goal.target if claimed.goal else {}),
            certificate=as_json(claimed.certificate),
        )

    def rule(self, progress: Progress | None = None) -> Rule:
        """The rule to save. Raises if no value can reach one of its thresholds, or its data is at fault."""
        if self.refusals:
            raise InputError(self.refusals[0].message, remedy="Nothing was saved.")
        kind, cases = self.kind, self.kind.cases
        evidence = {"in_sample": self.figures.evidence(), "held_out": self.unseen or self.held_out(progress)}
        if (measured := kind.measured(self.thresholds)) is not None:
            evidence["measured"] = measured
        data = {
            "digest": kind.digest(),
            "positive": cases.selection.positive,
            "cases": kind.n,
            "sequence": cases.sequence,
        }
        data |= {"tuning_cases": remember(kind.outcomes(self.thresholds))} if kind.n else {}
        data |= {"split": kind.split} if kind.split else {}
        return with_fingerprint(replace(self.outline(), models=kind.served(), evidence=as_json(evidence), data=data))


def tuned(kind: Preset[Any], goal: Goal, *, splits: int = SPLITS, seed: int = 0) -> Choice | None:
    """The goal's own thresholds; None if none will do."""
    thresholds = best_thresholds(kind, goal, seed=seed)
    return None if thresholds is None else Choice(kind, thresholds, goal, splits=splits, seed=seed)


def out_of_reach(kind: Preset[Any], goal: Goal, *, seed: int = 0) -> OutOfReach:
    found = candidates(kind, goal, seed=seed)
    first = next(iter(found.values()), None)
    verb = "keeps" if goal.confidence is None else "can be certified to keep"
    plain, offer = plain_offer(kind, goal)
    why = advice(found) or _TOO_TIGHT * bool(goal.max_reviews_per_day)
    return OutOfReach(
        summary=f"No threshold {verb} {kind.aim(goal)}. {why} {offer}".strip(),
        uncertified_thresholds=plain,
        labels_needed=first.certified.needed if first and first.certified else None,
        warnings=tuple(dict.fromkeys((*kind.cases.warnings, *kind.faults()))),
    )


def held_out_for(kind: Preset[Any], goal: Goal | None, splits: Splits) -> Any:
    if kind.cases.weights.unfit:
        return None
    goal = goal and (goal.uncertified if labels_obstacle(kind, goal) else goal.among(kind.cases.count_models))
    key = ("held out", kind.key, goal, splits.count, splits.seed)

    def make() -> Any:
        found = kind.held_out(goal, splits)
        if isinstance(found, HalfSplits) and found.flag_median is not None:
            return replace(found, flag_median=kind.of_all_requests(found.flag_median))
        return found

    return kind.cases.recent(key, make)


def finished(workspace: Workspace, result: R, *, save: bool) -> R:
    """Save the result's rule if asked to, and say what came of that."""
    if not save:
        return result
    if not result.feasible:
        return replace(result, warnings=(*result.warnings, NOT_SAVED))
    return replace(result, saved=True, warnings=(*result.warnings, *save_rule(workspace, result.rule())))
