"""What a file's name says once the marks of a copy, a date or a week are taken off it."""

import re
from collections.abc import Iterable

from cutline.importers.files import stem

_COPY = re.compile(r"^copy of |\s*\(\d{1,2}\)$|[ _-]+copy( ?\d{1,2})?$", re.IGNORECASE)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_PERIOD = re.compile(
    r"(?<![a-z0-9])("
    r"20\d\d([ ._-]?\d\d){1,2}([ _T-]\d\d([:._-]?\d\d){1,2}z?)?|"
    rf"(20\d\d[ _-]?)?((week|wk|w|day|month|part|batch|chunk)[ _-]?\d{{1,5}}|{_MONTH}([ _-]?\d{{1,4}})?)"
    r")(?![a-z0-9])",
    re.IGNORECASE,
)


def original(name: str) -> str:
    """`runs/fraud (1).csv` is `fraud`."""
    return _COPY.sub("", stem(name)) or stem(name)


def continued(name: str, known: Iterable[str]) -> str | None:
    """The newest of the known tracks or models whose name is the file's, but for a copy's mark, a date or a week."""
    if stem(name) in (names := list(known)):
        return None
    return next((other for other in reversed(names) if _series(other) == _series(stem(name))), None)


def _series(name: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", _PERIOD.sub("", _COPY.sub("", name)).casefold()))
