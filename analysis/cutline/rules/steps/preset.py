"""The rule that runs an agent's step unattended when every pick is sure enough and the action is not risky."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np

from cutline.policy import Model, Rule
from cutline.policy.steps import ROLES
from cutline.rules.certificates import Certificate
from cutline.rules.cost import or_nan
from cutline.rules.goals import Goal
from cutline.rules.knob import Knob
from cutline.rules.measure import share_of
from cutline.rules.metrics import AUTOMATIC_SHARE, STEP_ERROR, TASK_ERROR_RATE
from cutline.rules.preset import Outcomes, Preset, Result
from cutline.rules.reading import reading_options
from cutline.rules.route import Thresholds
from cutline.rules.scale import Scale
from cutline.rules.steps.evidence import (
    ActionFigures,
    HoldReason,
    PickFigures,
    TracedStep,
    action_figures,
    hold_reasons,
    pick_figures,
    risk_catch_rate,
)
from cutline.rules.steps.figures import PERSON_SECONDS, StepFigures, step_figures
from cutline.schema.arrays import Bools, Floats
from cutline.schema.coded import Coded
from cutline.schema.errors import InputError
from cutline.schema.results import DETAIL, Notice, Rate, as_json, percent
from cutline.schema.selection import Selection
from cutline.schema.wording import share
from cutline.stats.splits import Splits, half_splits, hold_out
from cutline.stats.steps import PATH_RISK, Grid, Proposals, on_path
from cutline.store.history import steps_as_of
from cutline.store.steps import Steps
from cutline.store.workspace import Workspace

#: A mean gap this wide between `p` and the vendor's field earns a warning.
VENDOR_GAP = 0.05
#: The name of the one knob: the tool, argument and stop thresholds at one value.
PATH = "path"

_VOIDED_BY = (
    "New tasks differ in kind or length from the labelled ones, or the model, its version or its tools change.",
    "The slice, target or number of tasks was chosen after seeing the result.",
    "Labels were corrected only where the model disagreed with them.",
    "A threshold is moved, or the model was picked from more than the certificate allows for.",
)


@dataclass(frozen=True)
class StepHalves:
    """Tune on a random half of the tasks and measure on the other, many times."""

    splits: int
    exceed_share: float
    error_median: float | None
    error_p95: float | None
    automatic_median: float


@dataclass(frozen=True, kw_only=True)
class StepGate(StepFigures, Result):
    """A gate and its figures. After tuning, these are on the tuning tasks, and `measured` is on the others."""

    model: str
    thresholds: dict[str, float | None]
    person_seconds: float
    unscored: int
    risky_reads_held: Rate
    target: dict[str, float] | None = field(default_factory=dict)
    tune_on: str | None = None
    measure_on: str | None = None
    measured: StepFigures | None = None
    tasks_needed: int | None = None
    #: These three cover every selected step, whatever the split.
    held: tuple[HoldReason, ...]
    actions: tuple[ActionFigures, ...]
    picks: tuple[PickFigures, ...]
    trace: tuple[TracedStep, ...] = ()
    steps: Steps = field(metadata=DETAIL, repr=False, compare=False)

    def evidence(self) -> dict[str, Any]:
        return dict(as_json({field.name: getattr(self, field.name) for field in fields(StepFigures)}))


def path_knob(proposals: Proposals, risk: float | None) -> Knob:
    """The negatives are tasks: each fails at every strictness up to that of its surest wrong step.

    The positives are the steps, and only add stops.
    """
    weakest = np.where(proposals.automatic(on_path(0.0, risk)), proposals.weakest, -1.0)
    surest_wrong = np.full(len(proposals.task_starts), -1.0)
    np.maximum.at(surest_wrong, proposals.task, np.where(proposals.correct, -1.0, weakest))
    values = np.concatenate((surest_wrong, weakest))
    must_act = "On these tasks only holding every step does that. Loosen the target or try another model."
    return Knob.over(values, np.arange(len(values)) >= len(surest_wrong), None, unit="task", must_act=must_act)


class StepsRule(Preset[Steps]):
    """Four free thresholds can be tuned for an error budget. Only one path of them, fixed beforehand, is certified."""

    name, main = "steps", "tool"
    one_line = False
    purpose = "Runs an agent's step unattended when every pick is sure enough and the action is not risky."
    acted, on_none, unit, given = "automatic", "runs no step", "step", "the agent's proposed step"
    traffic = AUTOMATIC_SHARE
    limited = (STEP_ERROR, TASK_ERROR_RATE)
    metrics = (AUTOMATIC_SHARE, STEP_ERROR, TASK_ERROR_RATE)
    whole_groups = True

    def __init__(
        self, steps: Steps, *, sides: tuple[Bools, Bools] | None = None, person_seconds: float = PERSON_SECONDS
    ) -> None:
        """`sides` marks the steps to tune on and those to measure on."""
        if not (math.isfinite(person_seconds) and person_seconds >= 0):
            raise InputError(f"A person cannot take {person_seconds} seconds.", remedy="Give 0 or more.")
        self.cases, self.models, self.scale = steps, (steps.model,), Scale("confidence")
        self.tuning: Bools = sides[0] if sides else np.ones(steps.n, dtype=bool)
        self.unseen = sides[1] if sides else None
        self.person_seconds, self.path_risk = person_seconds, PATH_RISK if steps.has_risk else None

    @classmethod
    def load(cls, workspace: Workspace, rule: Rule, selection: Selection, *, at: int | None, labelled: bool) -> Self:
        return cls(steps_as_of(workspace, selection, rule.models[0].name, at, labelled=labelled))

    @property
    def key(self) -> Hashable:
        return self.name, np.packbits(self.tuning).tobytes()

    @property
    def n(self) -> int:
        return int(np.count_nonzero(self.tuning))

    @property
    def signal(self) -> str:
        return "weakest pick's probability"

    def digest(self) -> str:
        return self.cases.digest(self.split)

    def served(self) -> tuple[Model, ...]:
        return (Model(self.cases.model, self.cases.version.present()),)

    def options(self) -> dict[str, Any]:
        return reading_options(self.cases, self.models)

    def knobs(self, goal: Goal) -> dict[str, Knob]:
        if goal.max_task_error is None:
            return {}
        return {PATH: path_knob(self.cases.proposals[self.cases.whole[self.cases.groups]], self.path_risk)}

    def share(self, knob: str, threshold: float | None) -> float:
        return or_nan(share_of(self.cases, self.cases.proposals.automatic(self.complete({knob: threshold}))).value)

    def complete(self, found: Thresholds) -> dict[str, float | None]:
        strictness = found[PATH]
        return on_path(None if strictness is None else max(strictness, 0.0), self.path_risk)

    def known_levels(self, name: str) -> Floats:
        def make() -> Floats:
            proposals = self.cases.with_unlabelled.proposals
            values = proposals.weakest if name == PATH else proposals.values(name)
            return np.sort(values[~np.isnan(values)])

        return self.cases.cached(("levels", name), make)

    def position(self, thresholds: Thresholds, knob: str) -> float | None:
        return thresholds[self.main]

    def on_knobs(self, thresholds: Thresholds) -> bool:
        return dict(thresholds) == on_path(thresholds[self.main], self.path_risk)

    def reword_certificate(self, certificate: Certificate) -> Certificate:
        covers = (
            f"With {share(certificate.confidence)} confidence, {certificate.quantity} is at most "
            f"{share(certificate.target)} on new tasks. This does not cover the error among automatic steps, or what a "
            "person or the fallback does with held steps."
        )
        return replace(certificate, covers=covers, voided_by=_VOIDED_BY)

    def search(self, goal: Goal) -> Thresholds | None:
        gate = self.loosest(goal.limits[0].value)
        return gate if (self.cases.proposals.automatic(gate) & self.tuning).any() else None

    def loosest(self, budget: float) -> Thresholds:
        """The gate with the most automatic steps within an error budget; it may run none."""

        def find() -> Thresholds:
            grid = Grid(self.cases.proposals[self.tuning])
            return grid.gate(grid.best(np.ones(self.n, dtype=bool), budget))

        return self.cases.cached(("loosest", self.key, budget), find)

    def held_out(self, goal: Goal | None, splits: Splits) -> StepHalves | None:
        """For an error budget. A half with no automatic step keeps it."""
        if goal is None or (budget := goal.max_error) is None:
            return None
        proposals = self.cases.proposals
        grid = Grid(proposals)

        def trial(tuning: Bools) -> list[int]:
            automatic = grid.automatic(grid.best(tuning, budget)) & ~tuning
            return [int(np.count_nonzero(steps)) for steps in (~tuning, automatic, automatic & ~proposals.correct)]

        halves = half_splits(self.cases.n, proposals.task, splits=splits.count, seed=splits.seed)
        n, automatic, wrong = np.array(hold_out(halves, trial, count=splits.count, progress=splits.progress)).T
        errors = wrong[automatic > 0] / automatic[automatic > 0]
        median, p95 = np.quantile(errors, [0.5, 0.95]).tolist() if len(errors) else (None, None)
        return StepHalves(
            splits.count, float((errors > budget).sum() / splits.count), median, p95, float(np.median(automatic / n))
        )

    def outcomes(self, thresholds: Thresholds) -> Outcomes:
        steps, proposals = self.cases, self.cases.proposals
        task, automatic = proposals.task, proposals.automatic(thresholds)
        task_failed = ~proposals.every_step(~automatic | proposals.correct)[task]
        stands_for_task = (np.arange(steps.n) == proposals.task_starts[task]) & steps.whole[task]
        every = np.ones(steps.n, dtype=bool)
        return Outcomes(
            steps,
            np.nan_to_num(proposals.weakest),
            automatic,
            proposals.correct,
            steps.labelled & self.tuning,
            every,
            every,
            lambda: {steps.model: (steps.version, steps.arrived)},
            {
                STEP_ERROR.limit: STEP_ERROR.failures(automatic, proposals.correct),
                TASK_ERROR_RATE.limit: TASK_ERROR_RATE.failures(task_failed, ~stands_for_task),
            },
            lambda: Coded(np.add(automatic, automatic & steps.write, dtype=np.int32), ("hold", "run", "approve")),
            "hold",
            incomplete=steps.malformed | (steps.riskless & (thresholds["risk"] is not None)),
        )

    def measured(self, thresholds: Thresholds) -> StepFigures | None:
        if self.unseen is None:
            return None
        return step_figures(self.cases, thresholds, rows=self.unseen, person_seconds=self.person_seconds)

    def figures(self, thresholds: Thresholds) -> StepGate:
        steps, picks = self.cases, pick_figures(self.cases, thresholds)
        figures = step_figures(steps, thresholds, rows=self.tuning, person_seconds=self.person_seconds)
        return StepGate(
            **vars(figures),
            summary=f"{steps.model} {doing(figures)}{_task_sentence(figures)}",
            model=steps.model,
            thresholds=dict(thresholds),
            person_seconds=self.person_seconds,
            unscored=steps.unlabelled,
            risky_reads_held=risk_catch_rate(steps, thresholds),
            held=hold_reasons(steps, thresholds),
            actions=action_figures(steps, thresholds),
            picks=picks,
            warnings=steps.warnings + _left_out(steps, thresholds) + _traps(steps, thresholds, picks),
            steps=steps,
        )


def doing(figures: StepFigures) -> str:
    """What follows a model's name in a sentence."""
    if not figures.automatic:
        return f"runs none of {figures.n:,} steps automatically."
    wrong = figures.automatic - figures.automatic_correct
    sentence = (
        f"runs {figures.automatic:,} of {figures.n:,} steps automatically ({percent(figures.automatic_share.value)}), "
        f"with {wrong:,} wrong ({percent(figures.error_rate.value)})"
    )
    stops = figures.automatic_stops
    if not stops:
        return f"{sentence}."
    only = "is only a decision" if stops == 1 else "are only decisions"
    return f"{sentence}; {stops:,} of the {figures.automatic:,} {only} to stop."


def _task_sentence(figures: StepFigures) -> str:
    success = figures.task_success
    if success.alone.value is None:
        return ""
    fallback = success.with_fallback.value
    return (
        f" Tasks succeed {percent(success.with_person.value)} of the time if a person takes the held steps"
        f"{'' if fallback is None else f', {percent(fallback)} if the fallback does'}"
        f" and {percent(success.alone.value)} with no gate."
    )


def _left_out(steps: Steps, gate: Thresholds) -> tuple[Notice, ...]:
    unbacked = int((steps.whole & ~steps.proposals.every_step(steps.fallback_known)).sum())
    counts = {
        "unscored": (
            steps.unlabelled,
            "steps do not say whether they were right. They are left out, and so are their tasks in task figures.",
        ),
        "malformed": (int(steps.malformed.sum()), "steps lack an effect, a pick or a pick's p, so they always hold."),
        "no_risk": (
            int(steps.riskless.sum()) * (gate["risk"] is not None),
            "read actions state no risk, so they hold unless the risk check is off.",
        ),
        "no_fallback": (
            unbacked * bool(steps.fallback_known.any()),
            "tasks lack the fallback's outcome for some step, and are left out of the fallback's figures.",
        ),
    }
    return tuple(Notice(code, f"{count:,} {message}") for code, (count, message) in counts.items() if count)


def _traps(steps: Steps, gate: Thresholds, picks: tuple[PickFigures, ...]) -> tuple[Notice, ...]:
    found = []
    held = ~steps.proposals.automatic(gate) & steps.fallback_known
    own, fallback = (np.count_nonzero(held & right) for right in (steps.proposals.correct, steps.fallback_correct))
    if fallback < own:
        message = f"Of the {int(held.sum()):,} held steps, the fallback gets {fallback:,} right and {steps.model}"
        found.append(Notice("fallback_worse", f"{message} itself {own:,}, so handing them over makes things worse."))
    gaps = [(abs(p.mean_p - p.mean_vendor), p) for p in picks if p.mean_p is not None and p.mean_vendor is not None]
    gap, worst = max(gaps, key=lambda pair: pair[0], default=(0.0, None))
    if worst and gap > VENDOR_GAP:
        message = (
            f"The vendor's confidence is on another scale: for {worst.pick} picks it averages {worst.mean_vendor:.2f} "
            f"against {worst.mean_p:.2f} for p. The {', '.join(ROLES[:-1])} and {ROLES[-1]} thresholds are for p only."
        )
        found.append(Notice("vendor_scale", message))
    return tuple(found)
