"""Brings a rule that an earlier release saved up to today's format. It then decides every response as it did.

Versions 1 and 2 had no table, which is worked out from the kind. They allowed a crossed band, in which blocking won,
and version 1 a threshold beyond the ends of its scale.
"""

from dataclasses import replace

from .rule import Rule
from .validation import crossed_ends, problems


def upgraded(rule: Rule) -> Rule:
    """One that was edited by hand is left for its reader to judge."""
    if rule.edited or next(problems(rule), None):
        return rule
    thresholds: dict[str, float | None] = {**rule.thresholds, **crossed_ends(rule)}
    for name, value in thresholds.items():
        if value is not None and not 0 <= value <= 1 and not rule.is_raw(name):
            thresholds[name] = None if value > 1 else 0.0
    if thresholds == rule.thresholds:
        return rule
    certificate = rule.certificate and rule.certificate | {"thresholds": thresholds}
    rule = replace(rule, thresholds=thresholds, certificate=certificate)
    return replace(rule, data=rule.data | {"fingerprint": rule.fingerprint}) if "fingerprint" in rule.data else rule
