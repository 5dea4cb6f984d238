"""Checked reading of a policy's JSON."""

import math
from typing import Any, TypeVar

T = TypeVar("T")


class PolicyError(ValueError):
    """A policy cannot be read, or has no rule for what was asked."""


def typed(value: object, kind: type[T], what: str) -> T:
    if not isinstance(value, kind):
        names = {"dict": "an object", "list": "a list", "str": "text", "bool": "true or false"}
        raise PolicyError(f"{what} must be {names[kind.__name__]}, not {value!r:.60}.")
    return value


def text_or_none(record: dict[str, Any], key: str) -> str | None:
    return None if record.get(key) is None else typed(record[key], str, key)


def texts(value: object, what: str) -> tuple[str, ...]:
    return tuple(typed(item, str, f"Each of {what}") for item in typed(value, list, what))


def number(value: object, what: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < 1e300 or math.isnan(value):
        raise PolicyError(f"{what} must be a finite number, not {value!r:.60}.")
    return float(value)


def only(record: dict[str, Any], known: tuple[str, ...], what: str) -> None:
    """A misspelt field would otherwise be passed over, and its default taken."""
    if unknown := [key for key in record if key not in known]:
        raise PolicyError(f"{what} has the unknown field {unknown[0]!r:.40}. It may have: {', '.join(known)}.")
