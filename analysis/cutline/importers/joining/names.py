"""What a file's name says once the marks of a copy, a date or a week are taken off it."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from cutline.importers.files import stem

_COPY = re.compile(r"^copy of |\s*\(\d{1,2}\)$|[ _-]+copy( ?\d{1,2})?$", re.IGNORECASE)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_DAY = r"(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun|to|yester)(day)|(this|last|next)[ _-]?(week|month)"
_PERIOD = re.compile(
    r"(?<![a-z0-9])("
    r"20\d\d([ ._-]?\d\d){1,2}([ _T-]\d\d([:._-]?\d\d){1,2}z?)?|"
    rf"(20\d\d[ _-]?)?((week|wk|w|day|month|part|batch|chunk)[ _-]?\d{{1,5}}|{_MONTH}([ _-]?\d{{1,4}})?)|{_DAY}"
    r")(?![a-z0-9])",
    re.IGNORECASE,
)
#: These tell a later file from an earlier, but as often one model from another.
_ORDER_WORDS = {"new", "next", "later", "latest", "more", "old", "earlier", "first", "second", "third", "a", "b", "c"}


@lru_cache(maxsize=4096)
def original(name: str) -> str:
    """`runs/fraud (1).csv` is `fraud`."""
    return _COPY.sub("", stem(name)) or stem(name)


def same_series(one: str, other: str) -> bool:
    """Whether two names are the same but for a copy's mark, a date or a week."""
    return _series(stem(one)) == _series(stem(other))


def look_alike(one: str, other: str) -> bool:
    """Whether they are the same but for those, any number, and words such as "new"."""
    first, second = (
        [word for part in _series(stem(name)) for word in re.findall(r"\D+", part) if word not in _ORDER_WORDS]
        for name in (one, other)
    )
    return first == second


def continued(name: str, known: Iterable[str]) -> str | None:
    """The newest of the known tracks or models that is of the file's series."""
    if stem(name) in (names := list(known)):
        return None
    return next((other for other in reversed(names) if same_series(other, name)), None)


def offered_track(name: str, known: Collection[str]) -> str:
    """The track that a file's name suggests; empty where that is just its stem."""
    offered = continued(name, known) or original(name)
    return "" if stem(name) in (*known, offered) else offered


@lru_cache(maxsize=4096)
def _series(name: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", _PERIOD.sub("", _COPY.sub("", name)).casefold()))
