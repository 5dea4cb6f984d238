"""A column that lists objects with a name and a number, in any order, such as a severity for each category."""

import ast
import json
import re
from contextlib import suppress

from cutline.importers.cells import WIDE
from cutline.importers.columns.mapping import ALIASES
from cutline.importers.grid import Check, Grid, fold, parsed, quoted
from cutline.importers.options import ANSWER_ROLES, ImportOptions, mapped
from cutline.importers.values import is_missing
from cutline.schema.engine import identifier

_NAMES = ("category", "label", "name", "metric", "class", "type", "key", "attribute")
_NUMBERS = ("score", "severity", "probability", "prob", "confidence", "value")


def read_named_scores(grid: Grid, options: ImportOptions) -> None:
    """Give each name a column. Where the file has no other answer, each is a question, or an option of one."""
    found = _named_lists(grid)
    for column, (name, number, *others) in found.items():
        if any(field == column for _, field in options.map):
            continue
        fields = ", ".join(f"{identifier(key)} VARCHAR" for key in (name, number, *others))
        text, shape = grid.columns[column], f"STRUCT({fields})[]"
        listed = f"CASE WHEN json_valid({text}) THEN {parsed(text, shape)} ELSE TRY_CAST({text} AS {shape}) END"
        names, numbers = (f"list_transform({listed}, lambda item: item.{identifier(key)})" for key in (name, number))
        by_place = (re.fullmatch(rf"{re.escape(column)}[.\[](\d+)\]?\.{number}", f) for f in options.mapped("score"))
        for match in filter(None, by_place):
            if len(there := grid.distinct(f"({names})[{int(match[1]) + 1}]", most=9)) > 1:
                remedy = f"Name the one that you mean, as in {mapped('score', f'{column}.{there[0]}')}."
                raise grid.error(f"{match[0]!r} is the number of {quoted(there)} in different rows.", remedy)
        if any(re.match(rf"{re.escape(column)}[.\[]\d", field) for _, field in options.map):
            continue
        distinct = f"list_unique({names}) = len({names})"
        by_name = f"CASE WHEN {distinct} THEN to_json(map({names}, {numbers}))::VARCHAR END"
        doubles = f"list_transform({numbers}, lambda cell: TRY_CAST(cell AS DOUBLE))"
        # Any attribute may be called a value.
        are_scores = (
            number.lower() != "value" or options.scale != "probability" or not grid.count(f"list_max({doubles}) > 1")
        )
        if len(found) == 1 and are_scores and not _has_answers(grid, options):
            unreadable = f"({by_name}) IS NULL AND NOT {is_missing(text)}"
            grid.refuse([Check(unreadable, text, f"{column} is {{}}.", f"List each {name} once, with its {number}.")])
            total_one = options.scale != "raw" and not grid.count(f"abs(list_sum({doubles}) - 1) > 0.03")
            grid.preset["options" if total_one or options.scale == "logit" else "metrics"] = column
        grid.columns[column] = f"coalesce({by_name}, {text})"


def _has_answers(grid: Grid, options: ImportOptions) -> bool:
    names = (*ANSWER_ROLES, *ALIASES["score"], *ALIASES["prediction"], "answers", "picks", "questions")
    return bool(grid.tool or any(map(grid.find, names)) or any(map(options.mapped, ANSWER_ROLES)))


def _named_lists(grid: Grid) -> dict[str, tuple[str, ...]]:
    """By column, the keys of the name, of the number and of the rest, as the first rows show them."""
    columns = {name: sql for name, sql in list(grid.columns.items())[:WIDE] if fold(name) not in ("answers", "picks")}
    columns = {name: sql for name, sql in columns.items() if name not in grid.preset.values()}
    lists = ", ".join(f"any_value({sql}) FILTER (regexp_matches({sql}, '^\\[\\s*\\{{'))" for sql in columns.values())
    found = {}
    for column, text in zip(columns, grid.fetch(lists, "WHERE row <= 200")[0] if columns else (), strict=True):
        with suppress(ValueError, SyntaxError, MemoryError, TypeError, AttributeError, RecursionError):
            items = ast.literal_eval(text) if text[:20].count("{'") else json.loads(text)  # as Python prints it
            keys = {key.lower(): key for item in items for key in item}
            name, number = (next((keys[key] for key in own if key in keys), "") for own in (_NAMES, _NUMBERS))
            named = all(isinstance(item.get(name), str) for item in items)
            counted = all(type(item.get(number)) in (int, float, type(None)) for item in items)
            if number and named and counted and len({item[name] for item in items}) == len(items):
                found[column] = name, number, *(key for key in keys.values() if key not in (name, number))
    return found
