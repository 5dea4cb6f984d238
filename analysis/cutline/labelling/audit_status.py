"""An audit's verdict in words, and the labels that it should take."""

import math
from collections.abc import Mapping
from typing import Any

from cutline.labelling.plan import QueuePlan
from cutline.rules.goals import Limit
from cutline.rules.metrics import LIMITED
from cutline.rules.saved.audits import Audit
from cutline.schema.options import Action
from cutline.schema.wording import plural, share
from cutline.stats.audit import IGNORED, cases_to_break, horizon


def labels_expected(plan: QueuePlan) -> tuple[int, int]:
    """About how many labels show a rule that is well off its first target, and about the most that it can ask for."""
    assert plan.audit is not None
    tests = plan.audit["tests"]
    readable = len({at for test in tests for at in _to_label(test)})
    most = min(sum(_labels_for(test, horizon(_limit(test).budget)) for test in tests), readable)
    turns = len({test["limit"] for test in tests})
    return min(turns * _labels_for(tests[0], cases_to_break(_limit(tests[0]).budget, len(tests))[1]), most), most


def expected_labels_sentence(plan: QueuePlan) -> str:
    assert plan.audit is not None
    tests, (expected, most) = plan.audit["tests"], labels_expected(plan)
    limit = _limit(tests[0])
    rate = cases_to_break(limit.budget, len(tests))[0]
    moved = f"fallen to {share(round(1 - rate, 10))}" if limit.metric.higher_is_better else f"risen to {share(rate)}"
    rough = "about " * any(_limit(test).metric.within_class for test in tests)
    words = (
        f"Expect about {plural(expected, 'label')} if {limit.metric.quantity} has {moved}, and {rough}{most:,} at most."
    )
    return words + " Only positives count for it, so it takes many." * (limit.metric.only_class is True)


def verdict_and_advice(audit: Audit, plan: QueuePlan, labels: int) -> tuple[str, str]:
    """The verdict so far, and what to do next."""
    assert plan.audit is not None
    rule, test, used = plan.audit["rule"], audit.telling, plural(labels, "label")
    if audit.verdict == "broken":
        return f"{rule} is broken, after {used}. {test}", f"Retune it on the recent traffic with {Action.FIX}."
    if audit.verdict == "holds":
        found = " ".join(str(own) for own in audit.tests if own.part == audit.tests[0].part)
        return f"{rule} holds on its new cases, with 95% confidence, after {used}. {found}", "There is nothing to fix."
    if audit.verdict == "undecided":
        advice = "It is too near its target for these cases to tell. Audit it again when more traffic has arrived."
        return f"After {used}, {rule} is neither shown broken nor shown to hold. {test}", advice
    if not labels:
        return (
            f"This audits {rule} on {plan.pool:,} new cases. {expected_labels_sentence(plan)}",
            "It stops as soon as it has a verdict.",
        )
    return (
        f"No verdict on {rule} yet, after {used}. {test}",
        f"{expected_labels_sentence(plan)} It stops as soon as it has a verdict.",
    )


def _limit(test: Mapping[str, Any]) -> Limit:
    return Limit(LIMITED[test["limit"]], test["value"])


def _to_label(test: Mapping[str, Any]) -> list[int]:
    return [at for at, (one, other) in enumerate(zip(test["if_true"], test["if_false"], strict=True)) if one != other]


def _labels_for(test: Mapping[str, Any], counted: int) -> int:
    """Some cases count with no label, and under a miss budget most labels do not count."""
    asked = len(_to_label(test))
    if not test["counted"]:
        return asked
    read = sum(
        (one, other) != (str(IGNORED),) * 2 for one, other in zip(test["if_true"], test["if_false"], strict=True)
    )
    return min(math.ceil(counted / test["counted"] * asked / read), asked)
