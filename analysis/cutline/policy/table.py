"""A rule as a decision table. Every runtime reads this, and nothing about the rule's kind."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

#: The fields that are not slices.
NAMES = ("state", "group", "split", "id", "track", "version")
#: What a whole number gains on its way through a column of floats.
POINT_ZERO = r"^(-?\d+)\.0+$"


@lru_cache(maxsize=4096)
def plain_value(text: str) -> str:
    """A field's value without what tools spell differently: `True` is `true`, and `1.0` is `1`."""
    return re.sub(POINT_ZERO, r"\1", text.strip().lower())


class Cut(NamedTuple):
    """One test of one model's answer: that its signal reaches a threshold."""

    #: The threshold's name. With none, the test is that the model predicts the positive class.
    threshold: str | None
    #: The model's place in the rule's `models`; and where the rule has `options.parts`, the detector's place there.
    model: int = 0
    detector: int | None = None
    #: A slice may have a threshold of its own, named `PREFIX:VALUE`.
    prefix: str | None = None

    def name_in(self, thresholds: Mapping[str, object], value: str | None) -> str | None:
        """The threshold that applies to a case of this slice."""
        if not self.prefix or value is None:
            return self.threshold
        if (name := f"{self.prefix}:{value}") in thresholds:
            return name
        start, wanted = f"{self.prefix}:", plain_value(value)
        alike = (own for own in thresholds if own.startswith(start) and plain_value(own[len(start) :]) == wanted)
        return min(alike, default=None) or self.threshold

    def uses(self, name: str) -> bool:
        return name == self.threshold or (self.prefix is not None and name.startswith(f"{self.prefix}:"))


class Clause(NamedTuple):
    """It fires when `at_least` of its cuts are reached."""

    action: str
    cuts: tuple[Cut, ...]
    at_least: int = 1


class Stage(NamedTuple):
    """The first clause that fires wins. Where a missing answer leaves one undecided, the action is `on_unscored`."""

    model: int
    clauses: tuple[Clause, ...]
    otherwise: str
    on_unscored: str
    #: The action that hands the case to the next stage.
    hands_on: str | None = None

    @property
    def actions(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*(clause.action for clause in self.clauses), self.otherwise, self.on_unscored)))


class Table(NamedTuple):
    stages: tuple[Stage, ...]
    #: The field whose value is a case's slice.
    slice_by: str | None = None

    @property
    def cuts(self) -> Iterator[Cut]:
        return (cut for stage in self.stages for clause in stage.clauses for cut in clause.cuts)

    def cut_of(self, name: str) -> Cut:
        """The cut that a threshold belongs to. Its own name wins over a slice's."""
        return min((cut for cut in self.cuts if cut.uses(name)), key=lambda cut: cut.threshold != name)

    def to_json(self) -> dict[str, Any]:
        record: dict[str, Any] = _as_json(self)
        return record


def _as_json(value: Any) -> Any:
    """Without the fields that have their defaults."""
    if hasattr(value, "_fields"):
        defaults = value._field_defaults
        return {name: _as_json(item) for name, item in value._asdict().items() if defaults.get(name, ...) != item}
    return list(map(_as_json, value)) if isinstance(value, tuple) else value
