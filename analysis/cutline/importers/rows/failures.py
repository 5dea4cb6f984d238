"""Which rows of a table are failed requests, by its `ok` and `error` columns."""

from cutline.importers import values
from cutline.importers.columns.mapping import Mapping
from cutline.importers.grid import Check
from cutline.importers.options import ANSWER_ROLES, mapped
from cutline.importers.values import NULL
from cutline.schema.tables import NO, YES

#: In an `error` column, these give no reason for a failure.
NOT_REASONS = (*values.MISSING_WORDS, *values.YES_WORDS, *values.NO_WORDS, "ok", "{}", "[]")


def failed_rows(mapping: Mapping, checks: list[Check], *, gold: str, prediction: str) -> str:
    """SQL that is never null. `gold` and `prediction` are the labels as stored, where there is one of each."""
    if not (given := [role for role in ("ok", "error") if role in mapping.roles]):
        return "false"
    grid, error = mapping.grid, mapping.text("error")
    first = next(mapping.columns(role)[0] for role in ANSWER_ROLES if role in mapping.roles)
    answered, number = f"NOT {values.is_missing(grid.columns[first])}", values.number(error)
    if "error" not in mapping.roles and "ok" not in mapping.stated:
        return _not_ok(mapping, answered, gold, prediction)
    is_status = f"regexp_full_match({error}, '[45][0-9][0-9]')"
    reported = f"(NOT {values.among(f'lower({error})', NOT_REASONS)} AND {number} IS NULL) OR {is_status}"
    flagged = f"coalesce({values.yes_no(error)} = '{YES}', false)"
    # Among other numbers, 1 is the size of an error and no flag.
    if grid.count(f"{flagged} AND {answered}") and not grid.count(f"{number} NOT IN (0, 1) AND NOT {is_status}"):
        if "error" in mapping.stated or not _marks_mistakes(mapping, flagged, gold, prediction):
            reported += f" OR {flagged}"
        else:
            column = mapping.columns("error")[0]
            advice = f"If it marks failed requests, add {mapped('error', column)}."
            grid.note("error_marks_mistakes", f"{column!r} seems to mark wrong answers, so they count. {advice}")
    ok = values.boolean(mapping.raw("ok"), "ok", checks)
    failure = f"coalesce(NOT {ok}, {reported}, false)"
    if count := grid.count(f"{failure} AND {answered}"):
        message = f"{count:,} rows have an answer but are marked as failed, so they are unscored."
        grid.note("marked_failed", f"{message} To use them, add {' '.join(map(mapped, given))}")
    return failure


def _not_ok(mapping: Mapping, answered: str, gold: str, prediction: str) -> str:
    """Alone, `ok` may as well mean "answered correctly", or "passed". A failure shows by its one stand-in score."""
    grid, column = mapping.grid, mapping.columns("ok")[0]
    flagged = f"coalesce({values.yes_no(mapping.raw('ok'))} = '{NO}', false)"
    if len(mapping.columns("score")) == 1 and not _marks_mistakes(mapping, flagged, gold, prediction):
        score = values.number(mapping.raw("score"))
        [(count, kinds, others)] = grid.fetch(
            f"count(*) FILTER ({flagged} AND {answered}), count(DISTINCT {score}) FILTER ({flagged}), "
            f"count(DISTINCT {score}) FILTER (NOT {flagged})"
        )
        if count and kinds == 1 and others > 2 and grid.count(f"{flagged} AND {score} IN (-1, 0, 0.5, 1)"):
            message = f"{count:,} rows have one and the same score where {column!r} is false, so they are unscored."
            grid.note("marked_failed", f"{message} To use them, add {mapped('ok')}")
            return flagged
    del mapping.roles["ok"]
    grid.note("ok_column", f"{column!r} is kept as a slice. If it marks failed requests, add {mapped('ok', column)}.")
    return "false"


def _marks_mistakes(mapping: Mapping, flagged: str, gold: str, prediction: str) -> bool:
    """Whether the flags are just the mistakes at some threshold. Leaving those out would make any model perfect."""
    grid = mapping.grid
    if gold == NULL:
        return False
    if len(mapping.columns("score")) != 1:
        if prediction == NULL:
            return True
        return not grid.count(f"{flagged} <> ({gold} <> {prediction})")
    score = values.number(mapping.raw("score"))
    says_yes = f"(({gold} = '{YES}') <> {flagged})"
    sides = ", ".join(
        f"{end}({score}) FILTER ({side})" for side in (says_yes, f"NOT {says_yes}") for end in ("min", "max")
    )
    # A failed request often gets one fixed score, which no real mistake has.
    fixed = (
        f"count(DISTINCT {score}) FILTER ({flagged}) = 1 AND bool_and({score} IN (-1, 0, 0.5, 1)) FILTER ({flagged}) "
        f"AND bool_or({score} NOT IN (0, 1)) FILTER (NOT {flagged})"
    )
    [(low_yes, high_yes, low_no, high_no, stand_ins)] = grid.fetch(f"{sides}, {fixed}")
    return not stand_ins and (low_yes is None or low_no is None or high_no < low_yes or high_yes < low_no)
