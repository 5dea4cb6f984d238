"""How each database spells a name, a text and a number, so that all of them mean the same."""

import math
from decimal import Decimal
from typing import NamedTuple

from ..fields import PolicyError


class Dialect(NamedTuple):
    title: str
    quote: str
    #: Templates for a column as a 64-bit float and as text without blanks round it; and for text without final zeros.
    number: str
    text: str
    without_zeros: str = "trim(TRAILING '0' FROM {})"

    def identifier(self, name: str) -> str:
        if "\0" in name or (self is SPARK and "${" in name):
            raise PolicyError(f"{self.title} cannot name the column {name!r}. Map it to another.")
        return self.quote + name.replace(self.quote, self.quote * 2) + self.quote

    def literal(self, text: str) -> str:
        if "\0" in text:
            raise PolicyError(f"SQL cannot hold the null character in {text!r}.")
        if self is SPARK:  # it would fill in ${name} as a variable
            return "'" + text.replace("\\", "\\\\").replace("'", "\\'").replace("$", "\\u0024") + "'"
        quoted = "'" + text.replace("'", "''") + "'"
        return "E" + quoted.replace("\\", "\\\\") if self is POSTGRESQL and "\\" in text else quoted

    def double(self, number: float) -> str:
        """Exactly this float. An exponent keeps DuckDB and Spark from reading it as a decimal."""
        if math.isinf(number):
            sign = "-" * (number < 0)
            return f"{sign}9e999" if self is SQLITE else self.number.format(f"'{sign}Infinity'")
        if self is SQLITE:
            return _sqlite_double(number)
        return repr(number) + "e0" * (self is not POSTGRESQL and "e" not in repr(number))


def _sqlite_double(number: float) -> str:
    """SQLite may read a long decimal as the float beside it, so such a number is written as an exact quotient."""
    places = -int(Decimal(repr(number)).as_tuple().exponent)
    digits = int(Decimal(repr(number)).scaleb(places))
    if abs(digits) < 2**53 and 0 <= places <= 15:
        return repr(number) if places <= 4 else f"({digits} / 1e{places})"
    fraction, exponent = math.frexp(number)
    whole, rest = divmod(abs(exponent - 53), 62)
    powers = (f" {'*' if exponent > 53 else '/'} {2**power}" for power in (*[62] * whole, rest))
    return f"(1.0 * {int(fraction * 2**53)}{''.join(powers)})"


POSTGRESQL = Dialect("PostgreSQL", '"', "CAST({} AS double precision)", r"btrim(CAST({} AS text), E' \t\r\n')")
DUCKDB = Dialect("DuckDB", '"', "TRY_CAST({} AS DOUBLE)", r"trim(CAST({} AS VARCHAR), E' \t\r\n')")
#: In double quotes, SQLite would take a column that is not there for a text.
SQLITE = Dialect("SQLite", "`", "CAST({} AS REAL)", "trim(CAST({} AS TEXT), char(32, 9, 13, 10))", "rtrim({}, '0')")
SPARK = Dialect("Spark", "`", "TRY_CAST({} AS DOUBLE)", r"trim(BOTH ' \t\r\n' FROM CAST({} AS STRING))")
DIALECTS = {dialect.title.lower(): dialect for dialect in (POSTGRESQL, DUCKDB, SQLITE, SPARK)}


def dialect_named(name: str) -> Dialect:
    if dialect := (DIALECTS | {"postgres": POSTGRESQL}).get(name.strip().lower()):
        return dialect
    raise PolicyError(f"There is no SQL dialect {name!r}. Name one of: {', '.join(DIALECTS)}.")
