"""The GROUP BY that sums a log up where it lives. What it gives is imported with no mapping."""

from collections.abc import Sequence
from datetime import date

from cutline.importers.columns.counts import COUNT_COLUMNS
from cutline.policy.targets import dialects
from cutline.schema.errors import InputError
from cutline.schema.options import Option

#: Counting needs only a dialect's names and numbers, so it serves two in which no rule is written.
DIALECTS = dialects.DIALECTS | {
    "bigquery": dialects.Dialect("BigQuery", "`", "SAFE_CAST({} AS FLOAT64)", ""),
    "snowflake": dialects.Dialect("Snowflake", '"', "CAST({} AS DOUBLE)", ""),
}


def count_query(
    table: str,
    dialect: str,
    *,
    score: str = "score",
    time: str = "time",
    by: str | Sequence[str] = (),
    digits: int = 3,
    since: str | None = None,
) -> str:
    """SQL that counts a log's requests by day, by the columns `by`, and by score rounded to `digits` decimals.

    Near 0 and 1, and beyond 1, the steps are relative, since that is where scores crowd or spread. Each row keeps its
    lowest and highest score, so nothing that reads it has to know the rounding.
    `table` is written as it is, so it may be a subquery with its alias. `since` is the first day.
    """
    if not (engine := (DIALECTS | {"postgres": dialects.POSTGRESQL}).get(dialect.lower())):
        raise InputError(f"There is no dialect {dialect!r}.", remedy=f"Use one of {', '.join(DIALECTS)}.")
    if not 1 <= digits <= 6:
        raise InputError(f"{Option('digits')} is {digits}.", remedy="Give 1 to 6.")
    slices = list(dict.fromkeys([by] if isinstance(by, str) else by))
    if taken := [name for name in slices if name.lower() in ("day", "x", *COUNT_COLUMNS.values())]:
        raise InputError(f"The query has a column {taken[0]!r} of its own.", remedy="Rename yours in a subquery.")

    column, is_sqlite, steps = engine.identifier, engine is dialects.SQLITE, 10**digits
    keys, number = ", ".join(["day", *map(column, slices)]), engine.number.format(column(score))
    day = f"DATE({column(time)})" if is_sqlite else f"CAST({column(time)} AS DATE)"
    # Neither NaN nor infinity is under 1e300 in any engine. SQLite would cast any text to 0.
    is_scored = f"TYPEOF({column(score)}) IN ('real', 'integer')" if is_sqlite else f"ABS({number}) < 1e300"
    lowest, highest, requests = COUNT_COLUMNS.values()
    return f"""\
SELECT {keys}, MIN(x) AS {lowest}, MAX(x) AS {highest}, COUNT(*) AS {requests}
FROM (
  SELECT {", ".join([f"{day} AS day", *map(column, slices)])},
    CASE WHEN {is_scored} THEN {column(score)} END AS x
  FROM {table}{_from_day(day, since, is_sqlite)}
) AS scores
GROUP BY {keys}, SIGN(x), CASE
  WHEN ABS(x) > 1 THEN FLOOR({0.4 * steps:.0f} * LN(ABS(x))) + {2 * steps}
  WHEN ABS(x) > 0 AND ABS(x) < 0.01 THEN FLOOR({0.04 * steps:g} * LN(ABS(x)))
  WHEN ABS(x) > 0.99 AND ABS(x) < 1 THEN FLOOR({0.04 * steps:g} * LN(1 - ABS(x))) - {100 * steps}
  ELSE FLOOR(ABS({engine.number.format("x")}) * {steps} + 1e-9) END"""


def _from_day(day: str, since: str | None, is_sqlite: bool) -> str:
    try:
        return f" WHERE {day} >= {'DATE ' * (not is_sqlite)}'{date.fromisoformat(since)}'" if since else ""
    except ValueError:
        raise InputError(f"{Option('since')} is {since!r}.", remedy="Give a whole day, such as 2026-03-02.") from None
