"""The columns that an option names: by name, by pattern, or as a filter."""

import re

from cutline.importers.grid import Grid, quoted
from cutline.importers.options import WIDE_ROLES, ImportOptions
from cutline.schema.engine import literal


def stated_columns(grid: Grid, role: str, wanted: list[str]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for text in filter(None, wanted):
        if column := grid.find(text):
            columns[column] = column
        elif role in WIDE_ROLES and (matches := _matches(grid, role, text)):
            columns |= matches
        elif role in WIDE_ROLES and "," in text:
            columns |= stated_columns(grid, role, [part.strip() for part in text.split(",")])
        elif role == "options" and text.endswith(".*") and (column := grid.find(text[:-2])):
            columns[column] = column
        else:
            raise grid.error(f"There is no column {text!r} for {role}.", f"The columns are {quoted(grid.columns, 30)}.")
    return columns


def _matches(grid: Grid, role: str, pattern: str) -> dict[str, str]:
    before, star, after = pattern.partition("*")
    if not star or (role == "options" and before[:-1] in grid.columns and not after and before.endswith(".")):
        return {}
    spelled = ["[ _-]*".join(map(re.escape, re.split(r"[ _-]+", part))) for part in (before, after)]
    exact = {name: re.fullmatch(f"{re.escape(before)}(.+){re.escape(after)}", name) for name in grid.columns}
    loose = {name: re.fullmatch(f"{spelled[0]}(.+?){spelled[1]}", name, re.I) for name in grid.columns}
    # `Q*` names the questions Q0 and Q1, where `gold_*` names toxic and spam.
    whole = role != "options" and (before[-1:].isalnum() or after[:1].isalnum())
    found = {name: exact[name] or match for name, match in loose.items() if match}
    columns = {name if whole else match[1]: name for name, match in found.items() if match}
    if len(columns) < len(found):
        raise grid.error(f"{pattern!r} gives two of {quoted(found)} the same name.", "Rename one.")
    return columns


def row_filter(grid: Grid, options: ImportOptions) -> str | None:
    """SQL for `only` and `skip`. Patterns for one field are alternatives."""

    def matches(name: str, patterns: list[str]) -> str:
        if not (column := grid.find(name)):
            raise grid.error(
                f"There is no column {name!r} to filter by.", f"The columns are {quoted(grid.columns, 30)}."
            )
        tests = (f"{grid.columns[column]} GLOB {literal(pattern)}" for pattern in patterns)
        return f"coalesce({' OR '.join(tests)}, false)"

    tests = [matches(name, [p for n, p in options.only if n == name]) for name in dict(options.only)]
    tests += [f"NOT {matches(name, [pattern])}" for name, pattern in options.skip]
    return " AND ".join(tests) or None
