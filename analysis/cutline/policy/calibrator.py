"""A fitted map from a model's probabilities to better ones."""

import math
from bisect import bisect_right
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from .fields import PolicyError, number, typed

_PARAMETERS = {
    "platt": ("slope", "intercept", "floor"),
    "temperature": ("temperature", "floor"),
    "isotonic": ("x", "y"),
}


@dataclass(frozen=True)
class Calibrator:
    """`platt` and `isotonic` map the rule's signal. `temperature` reshapes the probabilities before it is taken.

    Probabilities are raised to `floor` before any logarithm, since served ones are often rounded to 0 or 1.
    A `raw` one maps a score in its own units, negated where lower is positive. Platt then takes no logit of it.
    """

    method: str
    slope: float = 1.0
    intercept: float = 0.0
    temperature: float = 1.0
    floor: float = 1e-6
    x: tuple[float, ...] = ()
    y: tuple[float, ...] = ()
    raw: bool = field(default=False, repr=False)

    def __post_init__(self) -> None:
        if self.method not in _PARAMETERS:
            raise PolicyError(f"Unknown calibrator {self.method!r}. This version knows {', '.join(_PARAMETERS)}.")
        smallest = 1e-15 if self.method == "platt" else 1e-300
        if self.temperature <= 0 or not smallest <= self.floor < 0.5:
            raise PolicyError(f"A calibrator needs a positive temperature and a floor from {smallest} to 0.5.")
        if self.method == "isotonic" and (
            not len(self.x) == len(self.y) > 0 or any(a >= b for a, b in pairwise(self.x))
        ):
            raise PolicyError("An isotonic calibrator needs rising x, and as many y.")

    def map(self, value: float) -> float:
        if self.method == "platt":
            p = min(max(value, self.floor), 1 - self.floor)
            line = self.slope * (value if self.raw else math.log(p / (1 - p))) + self.intercept
            return (1 + math.tanh(line / 2)) / 2
        x, y, right = self.x, self.y, bisect_right(self.x, value)
        if right in (0, len(x)):
            return y[-1 if right else 0]
        return (y[right] - y[right - 1]) / (x[right] - x[right - 1]) * (value - x[right - 1]) + y[right - 1]

    def temper(self, probabilities: list[float]) -> list[float]:
        logs = [math.log(max(p, self.floor)) for p in probabilities]
        top = max(logs)
        weights = [math.exp((log - top) / self.temperature) for log in logs]
        total = sum(weights)
        return [weight / total for weight in weights]

    def to_json(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in _PARAMETERS[self.method]} | ({"raw": True} if self.raw else {})
        return {"method": self.method} | {k: list(v) if isinstance(v, tuple) else v for k, v in values.items()}

    @classmethod
    def from_json(cls, value: object) -> "Calibrator":
        record = typed(value, dict, "calibrator")
        method = typed(record.get("method"), str, "calibrator.method")
        values: dict[str, Any] = {
            name: tuple(number(knot, name) for knot in typed(record.get(name), list, name))
            if name in ("x", "y")
            else number(record.get(name), f"calibrator.{name}")
            for name in _PARAMETERS.get(method, ())
        }
        return cls(method, **values, raw=typed(record.get("raw", False), bool, "calibrator.raw"))
