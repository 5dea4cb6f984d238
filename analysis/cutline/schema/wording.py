"""Small pieces of the sentences that results carry."""

from collections.abc import Iterable


def listed(names: Iterable[str]) -> str:
    """Such as "a, b and c"."""
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def share(target: float) -> str:
    """A target as the user typed it: 5%, 0.25%."""
    return f"{round(target * 100, 8):g}%"
