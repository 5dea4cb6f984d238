"""In-memory DuckDB, set up the same way everywhere, and the quoting that keeps users' text out of SQL."""

import os
import re
import tempfile
import threading
import uuid
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TypeAlias

import duckdb

Connection: TypeAlias = duckdb.DuckDBPyConnection

#: Past this DuckDB spills to disk. `CUTLINE_MEMORY` overrides it.
MEMORY_LIMIT = "900MB"

#: What each of DuckDB's threads needs. On many cores, all of them together would overrun the limit.
THREAD_BYTES = 125_000_000

_SHARING = threading.Lock()


def connect() -> Connection:
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "memory_limit": os.environ.get("CUTLINE_MEMORY", MEMORY_LIMIT),
            "temp_directory": str(Path(tempfile.gettempdir()) / f"cutline-spill-{uuid.uuid4().hex}"),
        }
    )
    connection.execute("SET enable_progress_bar = false")
    limit_threads(connection)
    return connection


def limit_threads(connection: Connection) -> None:
    [(threads, limit)] = connection.execute(
        "SELECT current_setting('threads'), current_setting('memory_limit')"
    ).fetchall()
    number, _, unit = limit.partition(" ")
    if unit in ("MiB", "GiB"):
        most = max(1, int(float(number) * 2 ** (20 if unit == "MiB" else 30) / THREAD_BYTES))
        if threads > most:
            connection.execute(f"SET threads = {most}")


def shared_cursor() -> Connection:
    """A connection to this process's one database, for reading. Only its temporary objects are its own."""
    with _SHARING:
        return _shared(os.getpid()).cursor()


@cache
def _shared(process: int) -> Connection:
    connection = connect()
    connection.execute("SET enable_external_file_cache = false")
    return connection


def literal(text: str | None) -> str:
    """`text` as a SQL string, for the places that take no parameter, such as a view."""
    if text is None:
        return "NULL"
    return "('" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "')"


def bare_literal(text: str | Path) -> str:
    """Without the brackets, for the places that take no expression, such as the target and options of COPY."""
    return literal(str(text))[1:-1]


def literals(texts: Iterable[str]) -> str:
    return ", ".join(map(literal, texts))


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def path_literal(path: Path) -> str:
    """A path for DuckDB's readers, which would otherwise take `[`, `*` and `?` as a pattern."""
    return literal(re.sub(r"([\[*?])", r"[\1]", str(path)))
