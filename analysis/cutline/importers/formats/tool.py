"""What a reader of another tool's JSON results provides. Its rows then go through the same steps as any table's."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeAlias

from cutline.importers.grid import Grid, Wanted
from cutline.policy.signals import yes_or_no
from cutline.schema.tables import NO, YES

Record: TypeAlias = dict[str, Any]
#: What may stand round a label in a reply.
MARKS = " \t\r\n.,:;!\"'*`{}[]"


@dataclass(frozen=True)
class Row:
    #: The user's own fields. They become slices, or take roles as a table's columns do.
    fields: Record
    #: By role. Under `metrics` stands a score for each question, by its name.
    roles: Record = field(default_factory=dict)


class Tool(ABC):
    """Reads one file. What only the whole file can tell is learned on a first pass, and used on a second."""

    name: ClassVar[str]

    def __init__(self, wanted: Wanted) -> None:
        self.wanted = wanted

    @staticmethod
    @abstractmethod
    def recognises(record: Any) -> bool: ...

    @staticmethod
    def unwrap(document: Record) -> list[Any] | None:
        """The records of a file that is one document, if it is this tool's."""
        return None

    @abstractmethod
    def read(self, record: Any) -> Iterable[Row]:
        """May raise on a record of another shape."""

    def learn(self) -> bool:
        """Called after the first pass. True if the records are to be read again."""
        return False

    def settle(self, grid: Grid) -> None:  # noqa: B027
        """Adjusts the staged rows, and notes what the user should know."""


def without(record: Mapping[str, Any], *keys: str) -> Record:
    return {key: value for key, value in record.items() if key not in keys}


def has(record: object, *keys: str) -> bool:
    return isinstance(record, dict) and all(key in record for key in keys)


def dig(record: object, *keys: str | int) -> Any:
    """The value down a path; None where the path ends early."""
    for key in keys:
        if isinstance(record, dict):
            record = record.get(key)
        else:
            record = record[key] if isinstance(record, list) and isinstance(key, int) and key < len(record) else None
    return record


def whole(value: Any) -> Any:
    """A count or a code as a number, though a trip through a data frame has made it 1.0 or "1"."""
    return int(float(value)) if re.fullmatch(r"(0|[1-9]\d{0,14})(\.0)?", str(value)) else value


def milliseconds(seconds: float | str | None) -> float | None:
    return None if seconds is None else round(float(seconds) * 1000, 6)


def verdict(text: str) -> str:
    """A model's reply as a label: its first line, without the marks round it."""
    return text.strip().partition("\n")[0].strip(MARKS)


def is_labels(values: Collection[object]) -> bool:
    """More values than this are reference answers."""
    return 0 < len(values) <= 10


def wrong_label(target: str, said: str, labels: Collection[str]) -> str:
    """What a model answered, given that it was marked wrong. Of two labels, that is the other."""
    others = [label for label in labels if label != target]
    named = next((label for label in others if label.lower() == verdict(said).lower()), None)
    if len(others) == 1:
        return others[0]
    if not others and (side := yes_or_no(target)):
        return NO if side == YES else YES
    return named or "(wrong)"
