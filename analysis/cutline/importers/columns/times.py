"""SQL that reads a column of dates or times as UTC.

DuckDB reads ISO 8601 and counts since 1970. In any other form, dateutil reads each distinct day.
"""

import re
import warnings
from datetime import UTC, datetime

import duckdb

from cutline.importers import values
from cutline.importers.cells import constant
from cutline.importers.grid import Check, Grid
from cutline.importers.options import mapped
from cutline.schema.engine import literal, literals
from cutline.schema.options import Option

_ISO = r"\d{4}[-/]\d\d?[-/]\d\d?([T ]\d\d?:\d\d(:\d\d([.,]\d+)?)?)?"
_ZONE = r" ?(Z|UTC|GMT|[+-]\d\d(:?\d\d)?)| [A-Z][a-z]+(/[\w-]+)+"
_NUMBER = r"-?\d+([.,]\d+)?(e\+?\d+)?"
_CLOCK = r"(?:^|[ @,]+|T|:)(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?(?:[ \x{202f}]?([apAP])\.?[mM]\b\.?)?"
#: What programs write for a time that was never set.
_UNSET_DAYS = ("1601-01-01", "1753-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1904-01-01", "1969-12-31")
_UNSET_TEXT = r"0|-1|0\.0|0000-00-00.*|(?i:nat)"
_MOST_DAYS = 50_000


def read_times(grid: Grid, text: str, column: str, form: str | None = None) -> str:
    """The column as a TIMESTAMP, null where it is empty or unset. Raises for the first row that cannot be read."""
    if (text, form) not in grid.times:
        grid.times[text, form] = _read(grid, text, column, form)
    return grid.times[text, form]


def first_time(grid: Grid, text: str) -> str | None:
    """The column's first value that could be a time."""
    found = grid.fetch(text, f"WHERE NOT {_is_blank(text)} ORDER BY row LIMIT 1")
    return str(found[0][0]) if found else None


def is_count(text: str) -> bool:
    """A number that is no time: a duration, say, or the day of the month."""
    return bool(re.fullmatch(_NUMBER, text)) and _counted("", text) is None


def _is_blank(text: str) -> str:
    return f"({values.is_missing(text)} OR regexp_full_match({text}, {literal(_UNSET_TEXT)}))"


def _read(grid: Grid, text: str, column: str, form: str | None) -> str:
    first = first_time(grid, text) or "2000-01-01"
    if form:
        time = _formatted(grid, text, form)
    elif re.fullmatch(_ISO, first):
        time = _matching(text, _ISO, f"TRY_CAST(replace({text}, ',', '.') AS TIMESTAMP)")
    elif re.fullmatch(f"{_ISO}({_ZONE})", first):
        tight = f"replace(replace(replace({text}, ' +', '+'), ' -', '-'), ',', '.')"
        time = _matching(text, f"{_ISO}({_ZONE})", f"timezone('UTC', TRY_CAST({tight} AS TIMESTAMPTZ))")
    elif re.fullmatch(_NUMBER, first):
        time = _counted(text, first) or "NULL::TIMESTAMP"
    else:
        time = _worded(grid, text, column)

    def is_unset(at: str) -> str:
        return f"(year({at}) IN (1, 1970, 9999) OR year({at}) < 1 OR {at}::DATE IN ({literals(_UNSET_DAYS)}))"

    each = f"(SELECT {text} AS cell, {time} AS at_ FROM {grid.relation})"
    unread = f"CASE WHEN at_ IS NULL THEN NOT ({_is_blank('cell')} OR regexp_matches(cell, '^(0001|1970)-01-01')) END"
    query = (
        f"SELECT count(*) FILTER ({unread}), count(*) FILTER ({is_unset('at_')}), min(cell) FILTER ({is_unset('at_')})"
    )
    [(bad, unset, example)] = grid.connection.execute(f"{query} FROM {each}").fetchall()
    if bad:
        problem = f"{column} is {{}}, which is not a date or a time in the form of the column's first, {first!r}."
        rows = f"(SELECT row, {text} AS cell, {time} AS at_ FROM {grid.relation})"
        if form or grid.connection.execute(f"FROM {rows} WHERE {unread} AND cell = {literal(first)}").fetchone():
            problem = f"{column} is {{}}, which is not a date or a time{f' in the form {form}' if form else ''}."
        grid.refuse([Check(unread, "cell", problem, _remedy("%d/%m/%Y %H:%M"))], relation=rows)
    if not unset:
        return time
    grid.note(
        "time_unset", f"{unset:,} row(s) have a time that was never set, such as {example!r}. It is left unknown."
    )
    return f"CASE WHEN NOT {is_unset(f'({time})')} THEN {time} END"


def _remedy(form: str) -> str:
    return (
        f"Write every time in one form, and if need be name it, as in {Option('time_format', form)}. If the column is "
        f"not when the case arrived, add {mapped('time')} (no column)."
    )


def _matching(text: str, pattern: str, time: str) -> str:
    return f"CASE WHEN regexp_full_match({text}, {literal(pattern)}) THEN {time} END"


def _formatted(grid: Grid, text: str, form: str) -> str:
    time = f"try_strptime({text}, {literal(form)})"
    try:
        [(kind,)] = grid.fetch(f"typeof({time})", "LIMIT 1") or [("",)]
    except duckdb.Error:
        raise grid.error(f"{form!r} is not a format of times.", "Write it as for strptime: %d/%m/%Y %H:%M.") from None
    return f"timezone('UTC', {time})" if "ZONE" in kind else time


def _counted(text: str, first: str) -> str | None:
    """Seconds since 1970 or a smaller unit, a spreadsheet's day number, or YYYYMMDD, as the first value shows."""
    size, number = float(first.replace(",", ".")), f"TRY_CAST(replace({text}, ',', '.') AS DECIMAL(28, 6))"
    if re.fullmatch(r"(19|20)\d{6}(\d{6})?", first):
        return f"try_strptime({text}, '%Y%m%d{'%H%M%S' * (len(first) > 8)}')"
    if 4e4 <= size < 6e4:
        seconds = f"round({number}::DOUBLE * 86400)"
        return f"CASE WHEN {number} BETWEEN 3e4 AND 6e4 THEN TIMESTAMP '1899-12-30' + to_seconds({seconds}) END"
    for unit, scaling in ((1, "* 1000000"), (1e3, "* 1000"), (1e6, ""), (1e9, "/ 1000")):
        if 1e9 <= size / unit < 1e10:
            micros = f"make_timestamp(TRY_CAST({number} {scaling} AS BIGINT))"
            return f"CASE WHEN {number} BETWEEN {1e8 * unit:.0f} AND {1e10 * unit:.0f} THEN {micros} END"
    return None


def _worded(grid: Grid, text: str, column: str) -> str:
    """Each value with noon in place of its clock, so that there are few to parse."""
    noon = f"regexp_replace({text}, {literal(_CLOCK)}, ' 12:00:00 ')"
    days = grid.distinct(f"CASE WHEN NOT {_is_blank(text)} THEN {noon} END", most=_MOST_DAYS)
    day_first = _day_comes_first(grid, text, column, noon, days)
    parsed = {day: at for day in days if (at := _parse(day, day_first=day_first))}
    zoned = next((at.tzinfo is not None for at in parsed.values()), False)
    parsed = {day: at for day, at in parsed.items() if (at.tzinfo is not None) == zoned and "\0" not in day}
    if not parsed:
        return "NULL::TIMESTAMP"
    in_utc = (str((at.astimezone(UTC) if zoned else at).replace(tzinfo=None)) for at in parsed.values())
    place = f"enum_code(TRY_CAST({noon} AS ENUM({literals(parsed)})))::INT + 1"
    clock = f"regexp_extract({text}, {literal(_CLOCK)}, ['h', 'm', 's', 'half'])"
    hour = "CASE lower(c.half) WHEN '' THEN c.h::INT ELSE c.h::INT % 12 + 12 * (lower(c.half) = 'p')::INT END"
    seconds = f"({hour} - 12) * 3600 + c.m::INT * 60 + coalesce(TRY_CAST(replace(c.s, ',', '.') AS DOUBLE), 0)"
    after_noon = f"CASE WHEN coalesce(c.h, '') = '' THEN 0 WHEN c.h::INT < 24 AND c.m::INT < 60 THEN {seconds} END"
    offset = f"to_seconds(list_transform([{clock}], lambda c: {after_noon})[1])"
    return f"(({constant(in_utc, 'TIMESTAMP')})[{place}] + {offset})"


def _day_comes_first(grid: Grid, text: str, column: str, noon: str, days: list[str]) -> bool:
    """The order that some row settles, as 25/04/2026 does, or else an earlier file. With dots, the day is first."""
    numeric = {day: match for day in days if (match := re.match(r"(\d\d?)([-/. ])(\d\d?)\2\d", day))}
    sides = {day: int(match[1]) > 12 for day, match in numeric.items() if max(int(match[1]), int(match[3])) > 12}
    day_first = next(iter(sides.values()), any(match[2] == "." for match in numeric.values()))
    if not sides and grid.day_first is not None:
        return grid.day_first
    if sides:
        grid.day_first = day_first
        odd, problem = (
            [day for day, side in sides.items() if side != day_first],
            "has day and month the other way round",
        )
    else:
        odd = [day for day, match in numeric.items() if int(match[1]) != int(match[3]) and not day_first]
        problem = "could have the day or the month first"
    if odd:
        clock = " %H:%M" + ":%S" * bool(grid.count(f"regexp_matches({text}, ':\\d\\d:')")) if ":" in odd[0] else ""
        remedy = _remedy(numeric[odd[0]][2].join(("%d", "%m", "%Y")) + clock)
        grid.refuse([Check(f"{noon} = {literal(odd[0])}", text, f"{column} is {{}}, which {problem}.", remedy)])
    return day_first


def _parse(text: str, *, day_first: bool) -> datetime | None:
    """None unless it gives the year, the month and the day, and any zone in a way that has one meaning."""
    from dateutil import parser

    def zone(name: str | None, offset: int | None) -> int | None:
        if name and offset is None:
            raise ValueError(name)
        return offset

    day_first = day_first and not re.match(r"\d{4}", text)
    text = re.sub(r"(GMT|UTC)(?=[+-]\d)| \([\w ]+\)$", "", text)  # dateutil reads GMT+1 as an hour behind
    try:
        with warnings.catch_warnings(action="error"):
            one, other = (
                parser.parse(text, default=datetime(year, year - 2000, year - 2000), dayfirst=day_first, tzinfos=zone)
                for year in (2001, 2003)
            )
    except (ValueError, OverflowError, Warning):
        return None
    return one if one == other else None
