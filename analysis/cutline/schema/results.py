"""The pieces that results are made of, and their JSON form."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, is_dataclass
from pathlib import PurePath
from typing import Any

#: `field(metadata=DETAIL)` keeps a bulky field (a curve, a table of cases) out of the JSON.
DETAIL = {"detail": True}

#: Long work reports the share done, from 0 to 1.
Progress = Callable[[float], None]


@dataclass(frozen=True)
class Rate:
    """`count / total` with its 95% interval; with no denominator, `value` is None and `reason` says why."""

    count: int
    total: int
    value: float | None
    low: float | None
    high: float | None
    reason: str | None = None

    @classmethod
    def undefined(cls, reason: str) -> "Rate":
        return cls(0, 0, None, None, None, reason)

    def __str__(self) -> str:
        if self.value is None:
            return f"undefined ({self.reason})"
        return f"{percent(self.value)} ({percent(self.low)} to {percent(self.high)})"


@dataclass(frozen=True)
class Notice:
    """A warning as data, so that every surface shows it. `message` is plain text and may quote users' names."""

    code: str
    message: str


def percent(share: float | None) -> str:
    """One decimal, but never "0.0%" or "100.0%" for a share that is neither."""
    if share is None:
        return "undefined"
    if 0 < share < 0.0005:
        return "<0.1%"
    if 0.9995 <= share < 1:
        return ">99.9%"
    return f"{share:.1%}"


def format_threshold(threshold: float | None) -> str:
    """A threshold for reading, not for copying: a long one is cut short, and says so."""
    if threshold is None:
        return "never"
    exact = repr(float(threshold))
    return (
        exact.removesuffix(".0")
        if len(exact) <= 9 or "e" in exact
        else f"{exact[: len(exact) - len(exact.lstrip('0.9')) + 4]}…"
    )


def as_json(result: object) -> Any:
    """A result as strict JSON values.

    A `Rate` field becomes its bare value; its interval goes under the record's `intervals`, or its reason under
    `undefined`. NaN and infinities become null.
    """
    if isinstance(result, Rate):
        return result.value
    if is_dataclass(result) and not isinstance(result, type):
        return as_json({f.name: getattr(result, f.name) for f in fields(result) if not f.metadata.get("detail")})
    if isinstance(result, Mapping):
        record = {str(name): as_json(value) for name, value in result.items()}
        for name, value in result.items():
            if isinstance(value, Rate) and value.value is None:
                record.setdefault("undefined", {})[name] = value.reason
            elif isinstance(value, Rate):
                record.setdefault("intervals", {})[name] = [value.low, value.high]
        return record
    if hasattr(result, "tolist"):  # NumPy's arrays and scalars
        return as_json(result.tolist())
    if isinstance(result, list | tuple):
        return [as_json(item) for item in result]
    if isinstance(result, float) and not math.isfinite(result):
        return None
    return str(result) if isinstance(result, PurePath) else result
