"""What a colleague should know about a policy: its choices, their evidence, their promises and their limits."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import numpy as np

from cutline.policy import Policy, Rule
from cutline.rules.goals import Goal
from cutline.rules.knob import Knob
from cutline.rules.measure import tabulate
from cutline.rules.metrics import OF_CONFIDENCE, OF_SCORE
from cutline.rules.preset import Preset
from cutline.rules.presets.accept import AcceptRule
from cutline.rules.presets.flag import FlagRule
from cutline.rules.run.recommendation import Recommendation
from cutline.rules.run.recommending import GOAL_SPLITS, recommend
from cutline.rules.saved.facts import facts, held_out_sentence
from cutline.rules.saved.new_data import origin
from cutline.rules.saved.reopening import kind_of, selection_of
from cutline.rules.saved.status import Status, headline, statuses
from cutline.schema.arrays import Floats
from cutline.schema.display import Shown
from cutline.schema.errors import CutlineError
from cutline.schema.results import DETAIL, percent
from cutline.schema.wording import money
from cutline.stats.wilson import Rates
from cutline.store.workspace import Workspace
from cutline.studies.histograms import bin_edges
from cutline.studies.monitoring.changes import Changes, changes, previous
from cutline.studies.monitoring.check import Check, RuleCheck, check


@dataclass(frozen=True)
class Figure:
    name: str
    value: str
    meaning: str
    interval: str = ""


@dataclass(frozen=True, eq=False)
class Curves:
    """A rule on its tuning cases. The truth is the case's class if `on_score`, and otherwise being right."""

    on_score: bool
    signal: str
    #: None where no single threshold says what the rule does.
    threshold: float | None
    edges: Floats
    #: For true and false: the share of that side's cases in each bin.
    shares: dict[bool, Floats]
    thresholds: Floats
    rates: dict[str, Rates]
    #: A case is acted on at or below the threshold.
    lower: bool = False


@dataclass(frozen=True, kw_only=True)
class RuleReport:
    name: str
    model: str
    purpose: str
    status: Status
    summary: str
    facts: dict[str, str]
    figures: tuple[Figure, ...]
    held_out: str
    #: What the certificate covers and what voids it; None and empty if there is none.
    guarantee: str | None
    voided_by: tuple[str, ...]
    caveats: tuple[str, ...]
    check: RuleCheck
    #: Every model of its track at its goal, on today's labels; None where there is no other.
    rivals: Recommendation | None
    curves: Curves | None = field(metadata=DETAIL)


@dataclass(frozen=True, kw_only=True)
class Report(Shown):
    summary: str
    made: str
    rules: tuple[RuleReport, ...]
    check: Check
    changes: Changes
    policy: Policy = field(metadata=DETAIL)


def report(workspace: Workspace, policy: Policy) -> Report:
    """The figures are those saved with each rule, and the charts show the cases as they were then."""
    checked = check(workspace, policy)
    found = statuses(workspace, policy)
    rules = tuple(_rule(workspace, *each) for each in zip(policy.rules, found, checked.rules, strict=True))
    summary = f"This policy has {headline(found)}. {checked.summary}"
    return Report(
        summary=summary,
        made=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
        rules=rules,
        check=checked,
        changes=changes(previous(workspace, policy), policy),
        policy=policy,
    )


def _rule(workspace: Workspace, rule: Rule, status: Status, checked: RuleCheck) -> RuleReport:
    in_sample, promise = _record(rule.evidence.get("in_sample")), rule.certificate or {}
    kind = origin(workspace, rule).kind
    caveats = [str(_record(warning).get("message", "")) for warning in _listed(in_sample.get("warnings"))]
    if kind is None:
        caveats.append("The cases that this rule was tuned on are not in this workspace, so it has no charts.")
    return RuleReport(
        name=rule.name,
        model=rule.models[0].name,
        purpose=kind_of(rule).purpose,
        status=status,
        summary=str(in_sample.get("summary") or ""),
        facts={
            name: fact
            for name, fact in facts(rule).items()
            if name != "Certified" or status.status not in ("broken", "lapsed")
        },
        figures=_figures(rule, in_sample),
        held_out=_held_out(rule),
        guarantee=str(promise.get("covers") or "Its target is certified.") if status.status == "certified" else None,
        voided_by=tuple(map(str, _listed(promise.get("voided_by")))),
        caveats=tuple(filter(None, caveats)),
        check=checked,
        rivals=_rivals(workspace, rule),
        curves=None if kind is None else _curves(kind, rule),
    )


def _rivals(workspace: Workspace, rule: Rule) -> Recommendation | None:
    if (goal := Goal.of(rule)) is None or kind_of(rule) not in (FlagRule, AcceptRule) or "queue" in rule.data:
        return None
    try:
        selection = selection_of(rule)
        several = workspace.sample(selection).count_models() > 1
        return recommend(workspace, selection, goal, splits=GOAL_SPLITS) if several else None
    except CutlineError:
        return None


def _record(value: object) -> dict[str, Any]:
    """A policy file may have been edited by hand, so its evidence can hold anything."""
    return value if isinstance(value, dict) else {}


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _share(value: object) -> str:
    return percent(value if isinstance(value, int | float) else None)


def _figures(rule: Rule, evidence: dict[str, Any]) -> tuple[Figure, ...]:
    intervals = _record(evidence.get("intervals"))
    found = [
        Figure(
            metric.label, _share(evidence[key]), metric.meaning, " to ".join(map(_share, _listed(intervals.get(key))))
        )
        for metric in kind_of(rule).metrics
        if (key := metric.key) in evidence
    ]
    if "saving" in evidence:
        found.append(Figure("Saving", _share(evidence["saving"]), "Of the cost without this rule."))
    if isinstance(cost := evidence.get("cost_per_million"), int | float):
        found.append(Figure("Cost", money(cost), "Per million cases."))
    return tuple(found)


def _held_out(rule: Rule) -> str:
    measured = _record(rule.evidence.get("measured"))
    sentences = [held_out_sentence(rule)]
    if figures := _figures(rule, measured):
        shown = ", ".join(f"{figure.name.lower()} {figure.value}" for figure in figures)
        sentences.append(f"On the split kept for measuring: {shown}.")
    return " ".join(filter(None, sentences))


def _curves(kind: Preset[Any], rule: Rule) -> Curves | None:
    outcomes, threshold = kind.outcomes(rule.thresholds), kind.chart_threshold(rule)
    if not outcomes.answered.any():
        return None
    sweep = Knob.over(outcomes.values, outcomes.truth, kind.cases.groups, kind.cases.weights, kind.sign).sweep
    on_score = kind.scale.on_score
    # A chart of other thresholds is true only where the signal alone decides.
    values, acted = outcomes.values[outcomes.answered], outcomes.acted[outcomes.answered]
    decided_by_signal = values[acted].min(initial=np.inf) > values[~acted].max(initial=-np.inf)
    stops, edges = sweep.thinned(400, keep=[sweep.stop(threshold)])[1:], bin_edges(sweep.levels[1:], 40, raw=kind.raw)
    weights = {side: sweep.weights.of(sweep.n) * (sweep.outcome == side) for side in (True, False)}
    return Curves(
        on_score=on_score,
        signal=kind.signal,
        threshold=threshold,
        edges=kind.sign * edges,
        shares={
            side: np.histogram(sweep.score, edges, weights=own)[0] / own.sum()
            for side, own in weights.items()
            if own.any()
        },
        thresholds=sweep.thresholds[stops],
        rates=tabulate(OF_SCORE if on_score else OF_CONFIDENCE, sweep, stops) if decided_by_signal else {},
        lower=kind.sign < 0,
    )
