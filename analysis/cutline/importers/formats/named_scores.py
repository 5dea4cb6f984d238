"""A column that lists objects with a name and a number, in any order, such as a severity for each category."""

import json
import re
from contextlib import suppress

from cutline.importers.cells import WIDE
from cutline.importers.grid import Grid, fold, parsed, quoted
from cutline.importers.options import ANSWER_ROLES, ImportOptions, mapped
from cutline.schema.engine import identifier

_NAMES = ("category", "label", "name", "metric", "class", "type", "key", "attribute")
_NUMBERS = ("score", "severity", "probability", "prob", "confidence", "value")


def read_named_scores(grid: Grid, options: ImportOptions) -> None:
    """Give each name a column. Where the file has no other answer, each is a question, or an option of one."""
    found = _named_lists(grid)
    for column, (name, number) in found.items():
        if any(field == column for _, field in options.map):
            continue
        listed = parsed(grid.columns[column], f"STRUCT({identifier(name)} VARCHAR, {identifier(number)} VARCHAR)[]")
        names, numbers = (f"list_transform({listed}, lambda item: item.{identifier(key)})" for key in (name, number))
        by_place = (re.fullmatch(rf"{re.escape(column)}[.\[](\d+)\]?\.{number}", f) for f in options.mapped("score"))
        for match in filter(None, by_place):
            if len(there := grid.distinct(f"({names})[{int(match[1]) + 1}]", most=9)) > 1:
                remedy = f"Name the one that you mean, as in {mapped('score', f'{column}.{there[0]}')}."
                raise grid.error(f"{match[0]!r} is the number of {quoted(there)} in different rows.", remedy)
        if any(re.match(rf"{re.escape(column)}[.\[]\d", field) for _, field in options.map):
            continue
        distinct = f"list_unique({names}) = len({names})"
        grid.columns[column] = f"CASE WHEN {distinct} THEN to_json(map({names}, {numbers}))::VARCHAR END"
        answered = grid.tool or any(grid.find(role) for role in (*ANSWER_ROLES, "answers", "picks"))
        if len(found) == 1 and not answered:
            total = f"list_sum(list_transform({numbers}, lambda cell: TRY_CAST(cell AS DOUBLE)))"
            shared = options.scale == "logit" or (options.scale != "raw" and not grid.count(f"abs({total} - 1) > 0.03"))
            grid.preset["options" if shared else "metrics"] = column


def _named_lists(grid: Grid) -> dict[str, tuple[str, str]]:
    """By column, the keys of the name and of the number, as the first rows show them."""
    columns = {name: sql for name, sql in list(grid.columns.items())[:WIDE] if fold(name) not in ("answers", "picks")}
    columns = {name: sql for name, sql in columns.items() if name not in grid.preset.values()}
    lists = ", ".join(f"any_value({sql}) FILTER (regexp_matches({sql}, '^\\[\\s*\\{{'))" for sql in columns.values())
    found = {}
    for column, text in zip(columns, grid.fetch(lists, "WHERE row <= 200")[0] if columns else (), strict=True):
        with suppress(ValueError, TypeError, AttributeError, RecursionError):
            items = json.loads(text)
            keys = {key.lower(): key for item in items for key in item}
            name, number = (next((keys[key] for key in own if key in keys), "") for own in (_NAMES, _NUMBERS))
            named = all(isinstance(item.get(name), str) for item in items)
            counted = all(type(item.get(number)) in (int, float, type(None)) for item in items)
            if number and named and counted and len({item[name] for item in items}) == len(items):
                found[column] = name, number
    return found
