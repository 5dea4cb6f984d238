"""The SQL that turns a list of parts into the workspace's views: newest rows win, and late arrivals join up."""

import copy
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from cutline.schema.engine import Connection, connect, identifier, literal, literals, path_literal, shared_cursor
from cutline.schema.results import Notice
from cutline.schema.tables import COLUMNS, COUNTED_DAY, DEFAULT_QUESTION, KEYS, UNNAMED
from cutline.store.ledger import Ledger, Part
from cutline.store.packs import packs_in

if TYPE_CHECKING:
    import pyarrow as pa

_RESTS_ON = {"requests": {"answers"}, "answers": {"failures"}, "failures": {"scored"}}
_REQUESTS = """
    SELECT track, id, model, variant, any_value(version) AS version, any_value(input_tokens) AS input_tokens,
           any_value(output_tokens) AS output_tokens, any_value(cost) AS cost, any_value(latency_ms) AS latency_ms,
           bool_or(truncated) AS truncated, count(*) FILTER (error IS NULL) AS answers, import, sequence,
           any_value(cached_tokens) AS cached_tokens, any_value(cache_write_tokens) AS cache_write_tokens
    FROM answers GROUP BY track, id, model, variant, request, import, sequence"""
_CELLS_AS_CASES = "SELECT track, id, slices, TRY_CAST(day AS TIMESTAMP) AS time, import, sequence FROM counts"
_CELLS = "SELECT * EXCLUDE (day, slices, highest, count), {} AS error FROM counts WHERE coalesce(p, raw) IS {}"
_SCORED_CELLS, _FAILED_CELLS = _CELLS.format("NULL", "NOT NULL"), _CELLS.format("'no answer'", "NULL")


def keys(table: str) -> str:
    return ", ".join(map(identifier, KEYS[table]))


def same_key(table: str, left: str, right: str) -> str:
    return " AND ".join(f"{left}.{identifier(key)} = {right}.{identifier(key)}" for key in KEYS[table])


class Views:
    """The views over a ledger's intact parts. Naming `tracks` leaves out parts that cannot matter to them."""

    def __init__(self, ledger: Ledger, tracks: Collection[str] = ()) -> None:
        self.ledger, self.counted = ledger, False
        parts = ledger.parts
        self.any_loose = any(part.loose for part in parts)
        if tracks and not self.any_loose:
            parts = tuple(part for part in parts if any(content.track in tracks for content in part.contents))
        self.parts = [part for part in parts if ledger.intact(part)]
        intact = {part.file for part in self.parts}
        self.packs = [pack for pack in packs_in(ledger.root) if pack.parts <= intact]
        self.damaged = [part for part in parts if part.file not in intact]

    @property
    def key(self) -> Hashable:
        """Equal for two `Views` exactly when they read the same files and report the same damage."""
        files = (tuple(part.file for part in parts) for parts in (self.parts, self.damaged))
        return self.ledger.root, self.ledger.drafts, self.counted, *files, *(pack.path.name for pack in self.packs)

    def with_counts(self) -> "Views":
        """Each row of counts is also a case with an answer, so that it is selected and read as one."""
        if not self.of("counts"):
            return self
        views = copy.copy(self)
        views.counted = True
        return views

    def notices(self) -> tuple[Notice, ...]:
        return tuple(
            Notice(
                "damaged_part",
                f"The part {part.file} is damaged or missing, so {part.rows:,} rows of {part.table} from import "
                f"{record.number} ({record.name}) are left out. Import that file again, or undo import "
                f"{record.number}.",
            )
            for record in self.ledger.imports
            for part in record.parts
            if part in self.damaged
        )

    def connect(self) -> Connection:
        connection = connect()
        self.create(connection)
        return connection

    def read(self, query: str, **tables: "pa.Table") -> "pa.Table":
        """Run one query over the views that it names and the given tables. Far quicker than a connection of its own."""
        with shared_cursor() as cursor:
            for name, table in tables.items():
                cursor.register(name, table)
            # Inlined, since creating a view binds its files once more.
            if named := ", ".join(f"{name} AS NOT MATERIALIZED ({rows})" for name, rows in self._needed(query)):
                own = query.lstrip()
                query = f"WITH {named}, {own.removeprefix('WITH')}" if own.startswith("WITH") else f"WITH {named} {own}"
            return cursor.sql(query).to_arrow_table()

    def create(self, connection: Connection, *, used_by: str | None = None) -> None:
        verb = f"CREATE OR REPLACE {'TEMP ' * (used_by is not None)}VIEW"
        if needed := self._needed(used_by):
            connection.execute(";".join(f"{verb} {name} AS {rows}" for name, rows in needed))

    def _needed(self, used_by: str | None) -> list[tuple[str, str]]:
        """The name and query of each view that a query rests on, or of all. Each may use those before it."""
        views: dict[str, Callable[[], str]] = {
            "counts": self._counts,
            "cases": lambda: self._and_cells(self._cases(), _CELLS_AS_CASES),
            "questions": lambda: self._newest("questions"),
            "labels": lambda: self._newest("labels"),
            "steps": lambda: self._newest("steps"),
            "scored": lambda: self._and_cells(
                self._newest("answers", "error IS NULL", "error IS NULL OR withdraws"), _SCORED_CELLS
            ),
            "failures": lambda: self._and_cells(self._failures(), _FAILED_CELLS),
            "answers": lambda: "FROM scored UNION ALL FROM failures",
            "requests": lambda: _REQUESTS,
        }
        words, needed = set(views if used_by is None else re.findall(r"\w+", used_by)), []
        words |= {"counts"} if self.counted else set()
        for name in reversed(views):
            if name in words:
                needed.append((name, views[name]()))
                words |= _RESTS_ON.get(name, set())
        return needed[::-1]

    def is_plain(self, table: str) -> bool:
        """Whether its view is a scan with no join, whose rows DuckDB keeps in the order stored."""
        return not (self.counted or self._overlapping(table)) and not any(part.loose for part in self.of(table))

    def of(self, table: str) -> list[Part]:
        return [part for part in self.parts if part.table == table]

    def rows(self, table: str, parts: Sequence[Part]) -> str:
        """Every row of `parts`, superseded or not, with its track and question settled."""
        query = self.scan(table, [part for part in parts if not part.loose])
        if loose := [part for part in parts if part.loose]:
            query += f"""
                UNION ALL SELECT l.* REPLACE (coalesce(home.track, l.track) AS track)
                FROM ({self.scan(table, loose)}) l LEFT JOIN ({self._homes()}) home USING (id)"""
        if any(content.question == UNNAMED for part in parts for content in part.contents):
            known = "".join(f"WHEN track = {literal(t)} THEN {literal(q)} " for t, q in self.only_questions.items())
            name = f"CASE WHEN question IS DISTINCT FROM '' THEN question {known} ELSE '{DEFAULT_QUESTION}' END"
            query = f"SELECT * REPLACE ({name} AS question) FROM ({query})"
        return query

    def scan(self, table: str, parts: Sequence[Part]) -> str:
        """Columns are matched by name. One that a part was written without is null."""
        columns = COLUMNS[table] | {"import": "INTEGER", "sequence": "INTEGER"}
        empty = f"SELECT {', '.join(f'NULL::{kind} AS {identifier(c)}' for c, kind in columns.items())} WHERE false"
        if not parts:
            return empty
        paths, unpacked = [], {part.file for part in parts}
        for pack in self.packs:
            if pack.parts <= unpacked:
                paths.append(pack.path)
                unpacked -= pack.parts
        files = ", ".join(
            map(path_literal, paths + [self.ledger.path(part) for part in parts if part.file in unpacked])
        )
        stored = f"FROM read_parquet([{files}], hive_partitioning = false, union_by_name = true)"
        return f"SELECT {', '.join(map(identifier, columns))} FROM ({empty} UNION ALL BY NAME {stored})"

    @cached_property
    def only_questions(self) -> dict[str, str]:
        """For each track whose first named question came alone, that question."""
        first: dict[str, set[str]] = {}
        for record in self.ledger.imports:
            named = defaultdict(set)
            for content in (content for part in record.parts if not part.loose for content in part.contents):
                if content.question:
                    named[content.track].add(content.question)
            first = named | first
        return {track: min(questions) for track, questions in first.items() if len(questions) == 1}

    def _homes(self) -> str:
        """Each id's track, where the first import to bring that id brought it for one track only."""
        ids = " UNION ALL ".join(
            f"SELECT id, track, import FROM ({self.scan(table, [p for p in self.of(table) if not p.loose])}) {where}"
            for table, where in (("cases", "WHERE declared"), ("labels", ""), ("questions", ""))
        )
        # Labels that named no track are a home too, but give way to any case that does.
        waiting = self.scan("labels", [part for part in self.of("labels") if part.loose])
        ids += f" UNION ALL SELECT id, track, import + {len(self.ledger.imports)} FROM ({waiting})"
        if numbered := self.ledger.numbered:
            ids = f"FROM ({ids}) WHERE track NOT IN ({literals(sorted(numbered))})"
        return f"""
            SELECT id, min(track) AS track
            FROM (FROM ({ids}) QUALIFY import = min(import) OVER (PARTITION BY id))
            GROUP BY id HAVING min(track) = max(track)"""

    def _overlapping(self, table: str) -> list[Part]:
        """The parts that may supersede rows. Keys that are settled on reading can collide at any time."""
        parts = self.of(table)
        unnamed = {c.track for part in parts for c in part.contents if c.question == UNNAMED}
        named = {c.track for part in parts for c in part.contents if c.question}
        unsettled = len(parts) > 1 and (any(part.loose for part in parts) or bool(unnamed & named))
        return [part for part in parts if unsettled or part.overlaps]

    def _newest(self, table: str, where: str = "true", superseding: str = "true") -> str:
        rows = f"FROM ({self.rows(table, self.of(table))}) WHERE {where}"
        if not (newer := self._overlapping(table)):
            return rows
        return f"""
            FROM ({rows}) r ANTI JOIN (FROM ({self.rows(table, newer)}) WHERE {superseding}) n
            ON {same_key(table, "r", "n")} AND n.sequence > r.sequence"""

    def _counts(self) -> str:
        newest = f"import = max(import) OVER (PARTITION BY {COUNTED_DAY})"
        return f"FROM ({self.rows('counts', self.of('counts'))}) QUALIFY {newest}"

    def _and_cells(self, rows: str, cells: str) -> str:
        return f"FROM ({rows}) UNION ALL BY NAME {cells}" if self.counted else rows

    def _failures(self) -> str:
        """A failure shows only while there is no usable answer in its place."""
        return f"""
            FROM (FROM ({self.rows("answers", self.of("answers"))}) WHERE error IS NOT NULL
                  QUALIFY sequence = max(sequence) OVER (PARTITION BY {keys("answers")})) f
            ANTI JOIN scored s ON s.track = f.track AND s.id = f.id AND s.model = f.model AND s.variant = f.variant
                AND (f.question IS NULL OR s.question = f.question)"""

    def _cases(self) -> str:
        rows = self.rows("cases", self.of("cases"))
        if not self._overlapping("cases"):
            return rows
        newest = ", ".join(f"arg_max({c}, sequence) AS {c}" for c in ("state", '"group"', "split"))
        return f"""
            SELECT track, id, bool_or(declared) AS declared, {newest}, any_value(merged.slices) AS slices,
                   arg_max("time", sequence) AS "time", arg_max(weight, sequence) AS weight,
                   max(import) AS import, max(sequence) AS sequence
            FROM ({rows}) LEFT JOIN (
                SELECT track, id, map(list(key), list(value)) AS slices
                FROM (SELECT track, id, key, arg_max(value, sequence) AS value
                      FROM (SELECT track, id, sequence, unnest(map_keys(slices)) AS key,
                                   unnest(map_values(slices)) AS value FROM ({rows}))
                      GROUP BY track, id, key)
                GROUP BY track, id) merged USING (track, id)
            GROUP BY track, id"""
