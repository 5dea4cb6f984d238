"""SQL that reads a column of dates or times as UTC. A column is written in one form throughout."""

from dataclasses import dataclass

from cutline.importers import values
from cutline.importers.grid import Check, Grid
from cutline.schema.engine import literal, literals
from cutline.schema.errors import InputError

_REMEDY = "Write every time in one form, such as 2026-03-04, 2026-03-04T15:30:00Z or seconds since 1970."
_DATE, _CLOCK = r"\d{4}[-/]\d\d?[-/]\d\d?", r"[T ]\d\d?:\d\d(:\d\d(\.\d+)?)?"
_ZONE = r" ?(Z|UTC|GMT|[+-]\d\d(:?\d\d)?)| [A-Z][a-z]+(/[\w-]+)+"
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
#: Counts of these units since 1970, by their number of digits from 2001 to 2286, and the microseconds in one.
_UNITS = {
    "seconds": (10, "* 1000000"),
    "milliseconds": (13, "* 1000"),
    "microseconds": (16, ""),
    "nanoseconds": (19, "/ 1000"),
}


@dataclass(frozen=True)
class _Form:
    name: str
    pattern: str
    cast: str  # SQL, where @ stands for the text

    def read(self, text: str) -> str:
        return f"CASE WHEN regexp_full_match({text}, {literal(self.pattern)}) THEN {self.cast.replace('@', text)} END"


def _spelled(name: str, pattern: str, *dates: str) -> _Form:
    formats = literals(date + clock for date in dates for clock in _CLOCKS)
    return _Form(name, pattern, f"try_strptime(@, [{formats}])")


_SLASHED = r"\d\d?[/-]\d\d?[/-]\d{4}( .*)?"
_DAY_FIRST = _spelled("with the day first", _SLASHED, "%d/%m/%Y", "%d-%m-%Y")
_MONTH_FIRST = _spelled("with the month first", _SLASHED, "%m/%d/%Y", "%m-%d-%Y")
_FORMS = (
    _Form("without a time zone", f"{_DATE}({_CLOCK})?", "TRY_CAST(@ AS TIMESTAMP)"),
    _Form(
        "with a time zone",
        f"{_DATE}{_CLOCK}({_ZONE})",
        "timezone('UTC', TRY_CAST(replace(replace(@, ' +', '+'), ' -', '-') AS TIMESTAMPTZ))",
    ),
    *(
        _Form(
            f"in {unit} since 1970",
            rf"[1-9]\d{{{digits - 1}}}([.,]\d+)?|[1-9](\.\d+)?e\+?0?{digits - 1}",
            f"make_timestamp(TRY_CAST(TRY_CAST(replace(@, ',', '.') AS DECIMAL(28, 6)) {scaling} AS BIGINT))",
        )
        for unit, (digits, scaling) in _UNITS.items()
    ),
    _Form(
        "as a spreadsheet's day number",
        r"[45]\d{4}([.,]\d+)?",
        "TIMESTAMP '1899-12-30' + to_seconds(round(replace(@, ',', '.')::DOUBLE * 86400))",
    ),
    _spelled("as YYYYMMDD", r"(19|20)\d{6}", "%Y%m%d"),
    _spelled("as DD.MM.YYYY", r"\d\d?\.\d\d?\.\d{4}( .*)?", "%d.%m.%Y"),
    _spelled(
        "with the month's name", r".*[A-Za-z]{3}.*\d{4}.*", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y"
    ),
    _DAY_FIRST,
    _MONTH_FIRST,
)


def read_times(grid: Grid, text: str, column: str) -> str:
    """The column as a TIMESTAMP in UTC, null where it is empty. Raises for the first row that cannot be read."""
    forms = _forms_of_first(grid, text) or [_FORMS[0]]
    if forms == [_DAY_FIRST, _MONTH_FIRST]:
        forms = [_order_of_day_and_month(grid, text, column)]
    time = forms[0].read(text)
    unread = f"CASE WHEN {time} IS NULL THEN NOT {values.is_missing(text)} END"
    if grid.fetch("1", f"WHERE {unread} LIMIT 1"):
        others = f"where other rows are written {forms[0].name}"
        checks = [
            Check(f"{unread} AND {form.read(text)} IS NOT NULL", text, f"{column} is {{}}, {others}.", _REMEDY)
            for form in _FORMS
        ]
        grid.refuse([*checks, Check(unread, text, f"{column} is {{}}, which is not a date or a time.", _REMEDY)])
    return time


def _forms_of_first(grid: Grid, text: str) -> list[_Form]:
    first = f"(SELECT {text} AS cell FROM {grid.relation} WHERE NOT {values.is_missing(text)} ORDER BY row LIMIT 1)"
    reads = ", ".join(f"{form.read('cell')} IS NOT NULL" for form in _FORMS)
    found = grid.connection.execute(f"SELECT {reads} FROM {first}").fetchall()
    return [form for form, fits in zip(_FORMS, found[0], strict=True) if fits] if found else []


def _order_of_day_and_month(grid: Grid, text: str, column: str) -> _Form:
    """The order that some row settles, as 25/04/2026 does."""
    by_day, by_month = _DAY_FIRST.read(text), _MONTH_FIRST.read(text)
    settled = grid.fetch(
        f"{by_month} IS NULL", f"WHERE ({by_day} IS NULL) <> ({by_month} IS NULL) ORDER BY row LIMIT 1"
    )
    if settled:
        return _DAY_FIRST if settled[0][0] else _MONTH_FIRST
    problem = f"{column} is {{}}, which could have the day or the month first."
    grid.refuse([Check(f"{by_day} <> {by_month}", text, problem, "Write the year first, as in 2026-03-04.")])
    return _DAY_FIRST


def reads_as_times(grid: Grid, text: str, column: str) -> bool:
    """For a guess. A column that starts as times and then cannot be read is reported, and stays only a slice."""
    if not _forms_of_first(grid, text):
        return False
    try:
        read_times(grid, text, column)
    except InputError as error:
        place = f"Line {error.line}" if error.line else str(error.file).removeprefix(f"{grid.name}, ").capitalize()
        grid.note("time_unread", f"{column!r} is not used as the time. {place}: {error.problem} {error.remedy}")
        return False
    return True
