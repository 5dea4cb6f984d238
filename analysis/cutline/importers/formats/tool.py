"""What a reader of another tool's JSON results provides. Its rows then go through the same steps as any table's."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from cutline.importers.grid import Grid

Record: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Row:
    #: The user's own fields. They become slices, or take roles as a table's columns do.
    fields: Record
    #: By role. Under `metrics` stands a score for each question, by its name.
    roles: Record = field(default_factory=dict)


@dataclass(frozen=True)
class Tool:
    name: str
    recognises: Callable[[Any], bool]  # given the file's first record
    read: Callable[[Any], Iterable[Row]]  # may raise on a record of another shape
    #: The records of a file that is one document, if it is this tool's.
    unwrap: Callable[[Record], list[Any] | None] = lambda document: None
    #: Adjusts `grid.preset` for what only the whole file can tell.
    settle: Callable[[Grid], None] = lambda grid: None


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
