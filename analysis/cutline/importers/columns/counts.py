"""Recognises a table whose rows are counts of requests, and not requests."""

import re

from cutline.importers import values
from cutline.importers.columns.mapping import Mapping
from cutline.importers.grid import fold
from cutline.importers.options import mapped

#: By role, the columns of the query that Cutline prints.
COUNT_COLUMNS = {"score": "lowest_score", "highest": "highest_score", "count": "requests"}
#: The roles that a group of requests can have. Any other column is a slice.
_OF_MANY = {*COUNT_COLUMNS, "time", "track", "question", "model", "version", "ok", "error"}
_COUNT = re.compile(r"count[*1]?|countstar|cnt|n|requests|(num|n)(requests|rows|cases)|(request|row|case)count")


def recognise_counts(mapping: Mapping) -> None:
    found = {role: mapping.grid.find(name) for role, name in COUNT_COLUMNS.items()}
    if all(found.values()) and ("count" in mapping.roles or "count" not in mapping.stated):
        for role, column in found.items():
            mapping.roles.setdefault(role, {str(column): str(column)})


def settle_counts(mapping: Mapping) -> None:
    roles, grid = mapping.roles, mapping.grid
    if "count" not in roles:
        raise grid.error("A highest score belongs to a row of counts.", f"Add {mapped('count', 'COLUMN')}.")
    for role in [role for role in roles if role not in _OF_MANY]:
        if role == "gold" or role in mapping.stated:
            remedy = "Import the labelled cases one to a row, as a file of their own."
            raise grid.error(f"A row of counts stands for many requests, so it has no {role}.", remedy)
        del roles[role]
    if len(roles.get("score", ())) != 1 or mapping.kind != "table":
        raise grid.error("Counts need one column of scores.", f"Name it with {mapped('score', 'COLUMN')}.")


def ask_about_counts(mapping: Mapping) -> None:
    """Counts that are read as single requests give every score the same share."""
    if mapping.roles.keys() & {"id", "gold", "state", "weight"} or not {"score", "time"} <= mapping.roles.keys():
        return
    for column, text in mapping.unused().items():
        if _COUNT.fullmatch(fold(column)) and mapping.grid.fetch(f"max({values.number(text)}) > 1")[0][0]:
            raise mapping.grid.error(
                f"{column!r} could say how many requests each row counts.",
                f"If it does, add {mapped('count', column)}. If not, add {mapped('count')} (no column).",
            )
