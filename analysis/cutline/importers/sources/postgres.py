"""A PostgreSQL table or query, copied to JSON Lines in a read-only transaction."""

import re
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import quote

from cutline.importers.grid import TableNeededError
from cutline.importers.options import ImportOptions
from cutline.importers.sources.addresses import POSTGRES
from cutline.schema.errors import InputError
from cutline.schema.options import Option

CONNECT_SECONDS = 15
_BATCH_ROWS = 10_000
#: Where a password holds one of these marks, libpq takes a piece of it for the host, and quotes that in its errors.
_PLAIN_LOGIN = re.compile(r"([^@/?]*@)?[^@]*")
_TABLES = """
    SELECT oid::regclass::text FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition
    AND relnamespace::regnamespace::text !~ '^(pg_|information_schema$)' AND has_table_privilege(oid, 'SELECT')
    ORDER BY 1"""


def copy_rows(address: str, options: ImportOptions, target: Path) -> str:
    """Returns the address without any secret, which is all that the rest of Cutline learns of it."""
    try:
        import psycopg
    except ImportError:
        remedy = "Install it with pip install 'psycopg[binary]', or Cutline's extra `postgres`."
        raise InputError("Reading PostgreSQL needs psycopg.", remedy=remedy) from None
    settings = _settings(address)
    user, host, port, database = (settings.get(key, "") for key in ("user", "host", "port", "dbname"))
    name = f"{POSTGRES}{user and f'{user}@'}{quote(host, safe=',')}{port and f':{port}'}/{database}"
    remedy = "Check the address, and the password in it, in PGPASSWORD or in ~/.pgpass."
    try:
        with psycopg.connect(**{"connect_timeout": CONNECT_SECONDS} | settings | {"client_encoding": "utf8"}) as server:
            remedy = f"Give {Option('query')} one SELECT that this user may run."
            server.read_only = True
            server.execute("SET LOCAL TimeZone = 'UTC'; SET LOCAL extra_float_digits = 3")
            _write(server, _select(server, options, name), target, name)
        return name
    except (psycopg.Error, UnicodeError) as error:
        reason = str(error).strip().partition("\n")[0]
    # Out here, so that it does not carry the library's error, which holds the connection's settings.
    raise InputError(f"Cannot read from PostgreSQL ({reason}).", remedy=remedy, file=name)


def _settings(address: str) -> dict[str, Any]:
    from psycopg import ProgrammingError
    from psycopg.conninfo import conninfo_to_dict

    try:
        settings = conninfo_to_dict(address) if _PLAIN_LOGIN.fullmatch(address.removeprefix(POSTGRES)) else None
    except (ProgrammingError, UnicodeError):
        settings = None
    if settings is None or not re.fullmatch(r"[\d,]*", str(settings.get("port", ""))):
        raise InputError(
            "Cannot read the PostgreSQL address. It is not repeated here, as it may hold a password.",
            remedy=f"Write {POSTGRES}USER@HOST:PORT/DATABASE, with the password in PGPASSWORD. "
            "Inside an address, a password's @, /, ? and % must be percent-encoded.",
        )
    return dict(settings)


def _select(server: Any, options: ImportOptions, name: str) -> str:
    if options.query:
        return re.sub(r"[;\s]+$", "", options.query)
    found = server.execute("SELECT to_regclass(%s)::text", [options.table]).fetchone()[0] if options.table else None
    if found:
        return f"SELECT * FROM {found}"
    tables = [table for (table,) in server.execute(_TABLES)]
    if options.table and f'"{options.table}"' in tables:
        return f'SELECT * FROM "{options.table}"'
    raise TableNeededError(options.table, tuple(tables), file=name)


def _write(server: Any, select: str, target: Path, name: str) -> None:
    """The server writes the JSON, so arrays, jsonb, NaN and times need no reading here. A cursor takes one SELECT."""
    with server.cursor("cutline_columns") as cursor:
        columns = Counter(column.name for column in cursor.execute(select).description)
    if twice := [column for column, count in columns.items() if count > 1]:
        raise InputError(f"Two columns are named {twice[0]!r}.", remedy="Rename one with AS.", file=name)
    with server.cursor("cutline_rows") as cursor, target.open("w", encoding="utf-8") as out:
        cursor.execute(f"SELECT row_to_json(selected.*)::text FROM ({select}\n) AS selected")
        while rows := cursor.fetchmany(_BATCH_ROWS):
            out.writelines(row.replace("\n", " ").replace("\r", " ") + "\n" for (row,) in rows)
