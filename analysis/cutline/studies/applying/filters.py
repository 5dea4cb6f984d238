"""Whether a response or a row is among the cases that a rule was tuned for."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from cutline.policy import Rule
from cutline.policy.combined import slice_key
from cutline.rules.reopening import traffic_of

#: By field, the values that a rule covers.
Filters: TypeAlias = dict[str, set[str]]


def filters_of(rule: Rule) -> Filters:
    """A split, a version or a range of time picked its tuning cases, and does not limit where it applies."""
    filters: Filters = {}
    for field, value in traffic_of(rule).where:
        filters.setdefault(field, set()).add(value)
    return filters


def stated_value(response: Mapping[str, Any], field: str) -> str | None:
    """As the importer would store it; None where the response does not say."""
    for path in ([field], field.split("."), ["slices", field]):
        value: Any = response
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        if value is not None and (text := slice_key(value).partition(":")[2].strip()):
            return text
    return None


def outside_words(rule: Rule, field: str, values: set[str]) -> str:
    return f"the rule {rule.name} is only for {field}={' or '.join(sorted(values))}"
