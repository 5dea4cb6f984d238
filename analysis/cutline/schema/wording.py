"""Small pieces of the sentences that results carry."""

import math
import re
from collections.abc import Iterable


def listed(names: Iterable[str]) -> str:
    """Such as "a, b and c"; empty for none."""
    *others, last = list(names) or [""]
    return f"{', '.join(others)} and {last}" if others else last


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def share(target: float) -> str:
    """A target as the user typed it: 5%, 0.25%."""
    return f"{round(target * 100, 8):g}%"


def points(difference: float) -> str:
    """A difference of shares, such as "1 point"."""
    size = share(difference).removesuffix("%")
    return f"{size} point{'s' * (size != '1')}"


def money(dollars: float | None) -> str:
    """Such as "$1,234", "$12.30" or "$0.00042". Pass it through `plain` in Markdown, where "$" opens a formula."""
    if dollars is None or not math.isfinite(dollars):
        return "unknown"
    size = abs(dollars)
    digits = f"{size:,.{0 if size >= 1000 else max(2, decimals_for(size))}f}"
    return ("-$" if dollars < 0 else "$") + re.sub(r"(\.\d\d\d*?)0+$", r"\1", digits)


def decimals_for(value: float) -> int:
    return min(12, max(0, 2 - int(f"{value:.2e}".partition("e")[2]))) if value else 0
