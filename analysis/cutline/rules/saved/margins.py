"""Testing a cascade's margin of accuracy on newer cases, against each of its models and the best one searched."""

import numpy as np

from cutline.policy import Rule
from cutline.rules.measure import Units, share_of
from cutline.rules.population import NEARLY_ALL, right_answers
from cutline.rules.preset import Outcomes
from cutline.rules.presets.cascade import CascadeRule
from cutline.rules.saved.target_check import TargetCheck
from cutline.schema.arrays import Bools
from cutline.schema.wording import listed, points
from cutline.stats.certify import labels_needed
from cutline.stats.margin import evidence_against
from cutline.stats.masks import as_array
from cutline.stats.monitoring import EVIDENCE_NEEDED, Verdict
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace


def margin_of(rule: Rule) -> float | None:
    within = rule.target.get("within")
    return float(within) if rule.kind == CascadeRule.name and isinstance(within, int | float) else None


def check_margin(workspace: Workspace, rule: Rule, now: Outcomes, new: Bools, tests: int) -> TargetCheck:
    """A log holds the last model's answers only where the cascade asked for them, and so can show no loss."""
    cases, margin, models = now.cases, rule.target["within"], [model.name for model in rule.models]
    assert isinstance(cases, Sample)
    rivals = list(dict.fromkeys([*models, rule.data.get("best_model", models[-1])]))
    asked = {model: model in cases.models and cases.answers(model).asked for model in rivals}
    lacking = [model for model in rivals if np.count_nonzero(new & asked[model]) < NEARLY_ALL * np.count_nonzero(new)]
    rows = np.logical_and.reduce([new & asked[model] for model in rivals]) & (not lacking)
    n = int(np.count_nonzero(rows))
    needed = EVIDENCE_NEEDED * tests * len(rivals)
    enough = labels_needed(margin or 0.01, 0.95)
    summary, losses, evidence = "No new labelled case bears on it.", np.zeros(0), 1.0
    if lacking:
        summary = f"To test it, score the new labelled cases with {listed(lacking)} too."
    elif n:
        right = as_array(CascadeRule.saved(workspace, cases, rule).route(rule.thresholds).ends_right(), cases.n)[rows]
        each = {model: right_answers(cases, cases.answers(model))[rows] - right.astype(float) for model in rivals}
        best = max(each, key=lambda model: each[model].sum())
        losses, evidence = each[best], max(evidence_against(own, margin) for own in each.values())
        lost = float(losses.mean())
        summary = (
            f"On {n:,} new cases it {'loses' if lost > 0 else 'gains'} {points(round(abs(lost), 3))} against {best}."
        )
        summary += " That is off target, but could still be chance." * (lost > margin and evidence < needed)
    verdict: Verdict = "broken" if evidence >= needed else "too_few" if n < enough else "no_evidence"
    return TargetCheck(
        summary=f"Target: accuracy within {points(margin)} of the best model's. {summary}",
        target="within",
        value=margin,
        verdict=verdict,
        observed=share_of(Units(), losses > 0, reason="no new labelled cases count"),
        n=n,
        failures=int(np.count_nonzero(losses > 0)),
        evidence=evidence,
        evidence_needed=needed,
        cases_needed=enough,
    )
