"""Renames, joins and removes a track, a model or a label set, by writing new parts in place of those that hold it."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, TypeAlias

from cutline.policy.signals import NO_WORDS, YES_WORDS
from cutline.schema.engine import literal, literals
from cutline.schema.errors import InputError, WorkspaceError
from cutline.schema.tables import COLUMNS, DEFAULT_QUESTION, UNNAMED
from cutline.store.batch import Batch
from cutline.store.ledger import Import, Part
from cutline.store.views import Views, keys

Subject: TypeAlias = Literal["track", "model", "labels"]

NOUNS: dict[Subject, str] = {"track": "track", "model": "model", "labels": "label set"}
_COLUMNS: dict[Subject, str] = {"track": "track", "model": "model", "labels": "label_set"}


@dataclass(frozen=True)
class Change:
    """With no `new` name, a removal. `track` limits a change of a model or a label set to one track."""

    what: Subject
    old: str
    new: str | None = None
    track: str | None = None

    @classmethod
    def of(cls, record: Import) -> "Change":
        return cls(**{name: value for name, value in record.details["change"].items() if name != "joins"})

    @property
    def tables(self) -> list[str]:
        return [table for table, columns in COLUMNS.items() if _COLUMNS[self.what] in columns]

    def named(self, name: str) -> str:
        """SQL for the rows that have this name, within its reach."""
        return f"{_COLUMNS[self.what]} = {literal(name)} AND {self._within}"

    def applied(self, table: str, rows: str) -> str:
        """`rows` as they are after the change."""
        column, old = _COLUMNS[self.what], literal(self.old)
        if table not in self.tables:
            renamed = (
                f"list_transform(assigned, lambda name: CASE name WHEN {old} THEN {literal(self.new)} ELSE name END)"
            )
            assigned = f"CASE WHEN {self._within} THEN {renamed} ELSE assigned END"
            return f"SELECT * REPLACE ({assigned} AS assigned) FROM ({rows})"
        if self.new is None:
            return f"FROM ({rows}) WHERE NOT ({self.named(self.old)})"
        renamed = f"CASE WHEN {self.named(self.old)} THEN {literal(self.new)} ELSE {column} END"
        return f"SELECT * REPLACE ({renamed} AS {column}) FROM ({rows})"

    @property
    def _within(self) -> str:
        return f"track = {literal(self.track)}" if self.track else "true"


def apply_change(batch: Batch, change: Change, *, joins: bool) -> dict[str, int]:
    """Make the change as the batch's import. Returns, by table, the rows that a join supersedes."""
    views = Views(batch.ledger)
    if views.damaged:
        raise WorkspaceError(views.notices()[0].message, remedy="Nothing was changed.")
    superseded = _overlap(batch, change) if joins else {}
    before, written = [], list[Part]()
    for record in batch.ledger.imports:
        if (after := _changed(batch, views, record, change, joins)) != record:
            before.append(record.earlier_state(after))
            written += (part for part in after.parts if part not in record.parts)
            batch.ledger = batch.ledger.holding(after)
    if joins:  # rows that are superseded within one name may now meet older ones of the other
        batch.ledger = batch.ledger.overlapping(written)
    details = {"change": asdict(change) | {"joins": joins}, "before": before}
    batch.record = replace(batch.record, details=batch.record.details | details, superseded=superseded)
    Views(batch.ledger).create(batch.connection)
    return superseded


def follow_renames(batch: Batch, last_seen: int) -> None:
    """Make the renames after the entry `last_seen` in the batch's import. Undoing one then takes it back here too."""
    for entry in batch.ledger.changes_after(last_seen):
        change, record, joins = Change.of(entry), batch.record, entry.details["change"]["joins"]
        if change.new is None:
            continue
        if (after := _changed(batch, Views(batch.ledger), record, change, joins)) != record:
            if joins and change.what == "track":
                _check_same_cases(batch, change.old, change.new)
            states = [*entry.details["before"], record.earlier_state(after)]
            ledger = batch.ledger.holding(after).holding(replace(entry, details=entry.details | {"before": states}))
            batch.ledger = ledger.overlapping(after.parts)
            batch.record = batch.ledger.imports[record.number - 1]


def _changed(batch: Batch, views: Views, record: Import, change: Change, joins: bool) -> Import:
    parts = tuple(new for part in record.parts if (new := _rewritten(batch, views, part, change, joins)).rows)
    return record if parts == record.parts else _described(replace(record, parts=parts), change)


def _rewritten(batch: Batch, views: Views, part: Part, change: Change, joins: bool) -> Part:
    """The part itself if the change leaves it alone. Rows keep their import and their sequence."""
    rows = _settled(views, part)
    if part.table in change.tables:
        touched = change.named(change.old)
        # Which question a track's unnamed rows are about depends on the track, so a join settles it for both.
        if joins and change.what == "track" and any(content.question == UNNAMED for content in part.contents):
            touched += f" OR {change.named(str(change.new))}"
    elif part.table == "labels" and change.what == "model" and change.new:
        touched = f"list_contains(assigned, {literal(change.old)})"
    else:
        return part
    if not batch.connection.execute(f"SELECT 1 FROM ({rows}) WHERE {touched} LIMIT 1").fetchall():
        return part
    return replace(batch.write(part.table, change.applied(part.table, rows), loose=part.loose), overlaps=part.overlaps)


def _settled(views: Views, part: Part) -> str:
    """The part's rows in the tracks that they have joined. A question that no file has named yet stays unnamed."""
    rows, questions = views.rows(part.table, [part]), {content.question for content in part.contents}
    if UNNAMED not in questions or DEFAULT_QUESTION in questions:
        return rows
    unnamed = f"CASE question WHEN '{DEFAULT_QUESTION}' THEN '{UNNAMED}' ELSE question END"
    return f"SELECT * REPLACE ({unnamed} AS question) FROM ({rows})"


def _overlap(batch: Batch, change: Change) -> dict[str, int]:
    """The keys that both names have. Raises where there is no telling which row should stand."""
    new, found, views = str(change.new), {}, Views(batch.ledger)
    both = f"({change.named(change.old)}) OR ({change.named(new)})"
    if change.what == "track":
        _check_same_cases(batch, change.old, new)
    for table in change.tables:
        rows = change.applied(table, f"FROM ({views.rows(table, views.of(table))}) WHERE {both}")
        [(tied,)] = batch.connection.execute(
            f"SELECT count(*) FROM (SELECT 1 FROM ({rows}) GROUP BY {keys(table)}, sequence HAVING count(*) > 1)"
        ).fetchall()
        if tied:
            raise InputError(
                f"One file gave {change.old!r} and {new!r} each their own {table} for the same {tied:,} cases, so "
                "neither is the newer.",
                remedy="Remove one of the two instead.",
            )
        standing = change.applied(table, f"FROM {'scored' if table == 'answers' else table} WHERE {both}")
        query = f"SELECT count(*) FROM (SELECT 1 FROM ({standing}) GROUP BY {keys(table)} HAVING count(*) > 1)"
        found[table] = batch.connection.execute(query).fetchall()[0][0]
    return {table: count for table, count in found.items() if count}


def _check_same_cases(batch: Batch, old: str, new: str) -> None:
    """Two tracks may use the same ids, or row numbers, for different cases."""
    pair = f"a.track = {literal(old)} AND b.track = {literal(new)}"
    [(count, example)] = batch.connection.execute(f"""
        SELECT count(DISTINCT id), min(id) FROM (
            SELECT id FROM labels a JOIN labels b USING (id, label_set)
            WHERE {pair} AND (a.question = b.question OR '{DEFAULT_QUESTION}' IN (a.question, b.question))
                AND {_meaning("a.gold")} <> {_meaning("b.gold")}
            UNION ALL SELECT id FROM cases a JOIN cases b USING (id) WHERE {pair} AND trim(a.state) <> trim(b.state))
        """).fetchall()
    if count:
        raise InputError(
            f"{old!r} and {new!r} have {count:,} ids in common, such as {example!r}, with other gold or text. Joining "
            "them would pair one case's answers with another's gold.",
            remedy="Import the one file into the other track instead, with ids of its own or with its rows appended.",
        )


def _described(record: Import, change: Change) -> Import:
    """With the names in its details changed too. A file that has lost rows can be imported again."""

    def names(listed: list[str]) -> list[str]:
        renamed = (change.new if name == change.old else name for name in listed)
        return list(dict.fromkeys(name for name in renamed if name is not None))

    def described(file: dict[str, Any]) -> dict[str, Any]:
        key = {"track": "tracks", "model": "models"}.get(change.what)
        kept = [change.old] if key and change.track and change.old in file[key] and len(file["tracks"]) > 1 else []
        renamed = {key: [*names(file[key]), *kept]} if key else {}
        return file | renamed | ({} if change.new else {"digest": ""})

    details: dict[str, Any] = record.details | ({"files": list(map(described, record.files))} if record.files else {})
    if change.what == "track":
        details["numbered"] = names(details.get("numbered", []))
        settings = details.get("settings", {})
        details["settings"] = {name: own for track, own in settings.items() for name in names([track])}
    return replace(record, details=details, digest="")


def _meaning(gold: str) -> str:
    sides = (f"WHEN lower({gold}) IN ({literals(words)}) THEN '{words[0]}'" for words in (YES_WORDS, NO_WORDS))
    return f"CASE {' '.join(sides)} ELSE {gold} END"
