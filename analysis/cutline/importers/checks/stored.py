"""What an import can only tell from the workspace: the rows that it replaces, and those that it clashes with."""

from collections.abc import Collection, Sequence
from typing import Any

from cutline.importers.checks.label_meanings import restore_settings
from cutline.importers.grid import Grid
from cutline.importers.options import mapped
from cutline.importers.reading import Reading
from cutline.schema.engine import Connection, literals
from cutline.schema.errors import InputError
from cutline.schema.options import Action, Option
from cutline.schema.results import Notice
from cutline.store.batch import Batch
from cutline.store.ledger import Ledger, Part
from cutline.store.views import Views, same_key

__all__ = ["check_scales", "restore_settings"]


def keep_earlier_times(batch: Batch, cases: str, reading: Reading) -> str:
    """A guessed time gives way to the one that a case has: it may be when the case was labelled, or scored again."""
    mapping = reading.mapping
    if "time" not in mapping.roles or "time" in mapping.stated or reading.numbered:
        return cases
    views = Views(batch.ledger)
    waiting = views.scan("cases", [part for part in views.of("cases") if part.loose])
    joined = f"""({cases}) n LEFT JOIN (SELECT track, id, time FROM cases) o ON n.track = o.track AND n.id = o.id
        LEFT JOIN (SELECT id, arg_max(time, sequence) AS time FROM ({waiting}) GROUP BY id) w ON n.id = w.id"""
    earlier = "coalesce(o.time, w.time)"
    [(count,)] = batch.fetch(f"SELECT count(*) FROM {joined} WHERE n.time <> {earlier}")
    if not count:
        return cases
    advice = f"To replace it, add {mapped('time', mapping.columns('time')[0])}."
    reading.grid.note("time_kept", f"{count:,} of its cases already have another time, which they keep. {advice}")
    return f"SELECT n.* REPLACE (coalesce({earlier}, n.time) AS time) FROM {joined}"


def keep_earlier_groups(batch: Batch, cases: str, reading: Reading) -> str:
    """A guessed group gives way to the one that a case has."""
    if not reading.mapping.guessed_group:
        return cases
    views = Views(batch.ledger)
    waiting = views.scan("cases", [part for part in views.of("cases") if part.loose])
    joined = f"""({cases}) n LEFT JOIN (SELECT track, id, "group" FROM cases) o ON n.track = o.track AND n.id = o.id
        LEFT JOIN (SELECT track, id, arg_max("group", sequence) AS "group" FROM ({waiting}) GROUP BY ALL) w
        ON n.track = w.track AND n.id = w.id"""
    earlier = 'coalesce(o."group", w."group")'
    if not batch.fetch(f'SELECT 1 FROM {joined} WHERE n."group" <> {earlier} LIMIT 1'):
        return cases
    advice = f"To replace it, add {mapped('group', reading.mapping.columns('group')[0])}."
    reading.grid.note("group_kept", f"some of its cases already have another group, which they keep. {advice}")
    return f'SELECT n.* REPLACE (coalesce({earlier}, n."group") AS "group") FROM {joined}'


def count_matches(
    connection: Connection, before: Ledger, selects: dict[str, list[tuple[str, bool]]]
) -> tuple[int, int]:
    """How many cases, or agent steps, a file is about, and how many of them the workspace has."""
    key, held = (
        ("track, task, step", ["steps"]) if "steps" in selects else ("track, id", ["cases", "labels", "answers"])
    )
    own = " UNION ".join(f"SELECT DISTINCT {key} FROM ({select})" for parts in selects.values() for select, _ in parts)
    known = " UNION ALL ".join(f"SELECT {key} FROM {table}" for table in held)
    query = f"""WITH own AS MATERIALIZED ({own})
        SELECT (SELECT count(*) FROM own), (SELECT count(*) FROM own SEMI JOIN ({known}) USING ({key}))"""
    Views(before).create(connection, used_by=known)
    [(cases, matched)] = connection.execute(query).fetchall() if own else [(0, 0)]
    return cases, matched


def count_failures(batch: Batch, added: Sequence[Part]) -> tuple[int, int]:
    """How many of these parts' answers failed, and how many of those leave an earlier answer standing."""
    if not (answers := [part for part in added if part.table == "answers"]):
        return 0, 0
    failed = f"(FROM ({Views(batch.ledger).rows('answers', answers)}) WHERE error IS NOT NULL)"
    [(failures,)] = batch.fetch(f"SELECT count(*) FROM {failed}")
    if not failures:
        return 0, 0
    [(standing,)] = batch.fetch(f"""
        SELECT count(*) FROM {failed} f SEMI JOIN scored s
        ON s.track = f.track AND s.id = f.id AND s.model = f.model AND s.variant = f.variant
           AND s.sequence < f.sequence AND (f.question IS NULL OR s.question = f.question)""")
    return failures, standing


def check_scales(batch: Batch, tracks: Collection[str]) -> None:
    """One threshold cannot serve a model's raw scores and its probabilities, or raw scores that run both ways."""
    if not tracks or not batch.ledger.holding(batch.record).any_raw:
        return
    mixed = batch.fetch(f"""
        SELECT track, model FROM (
            SELECT track, question, model, lower FROM scored UNION ALL SELECT track, question, model, lower FROM counts)
        WHERE track IN ({literals(tracks)}) GROUP BY track, question, model
        HAVING count(DISTINCT coalesce(lower::VARCHAR, '')) > 1 ORDER BY ALL LIMIT 1""")
    for track, model in mixed:
        raise InputError(
            f"In {track!r}, {model!r} would have raw scores beside scores of another kind or direction.",
            remedy=f"Import all its answers in one way, or give these another {Option('model')}.",
        )


def check_levels(grid: Grid, file: dict[str, Any], earlier: Sequence[dict[str, Any]]) -> None:
    """A word must stand for one number in all of a model's answers."""

    def levels(of: dict[str, Any]) -> list[str]:
        return [level.lower() for level in of["options"].get("levels", ())]

    for other in earlier:
        shared = all(set(file[key]) & set(other[key]) for key in ("tracks", "models"))
        if shared and list(file["questions"]) == list(other.get("questions", ())) and levels(file) != levels(other):
            had = ",".join(other["options"].get("levels", ()))
            raise grid.error(
                f"In {other['name']}, this model's scores are {f'the levels {had}' if had else 'numbers'}.",
                f"Import all its answers in one way, or give these another {Option('model')}.",
            )


def superseded_gold(batch: Batch, digests: Collection[str]) -> tuple[Notice, ...]:
    """For files that were imported before: whether later imports have changed their gold."""
    views = Views(batch.ledger)
    parts = [
        part
        for record in batch.ledger.imports
        if any(file["digest"] in digests for file in record.files)
        for part in record.parts
        if part.table == "labels" and part in views.parts
    ]
    if not parts:
        return ()
    [(count, newest)] = batch.fetch(f"""
        SELECT count(DISTINCT (o.track, o.id, o.question)), max(n.import)
        FROM ({views.rows("labels", parts)}) o JOIN labels n ON {same_key("labels", "o", "n")}
        WHERE n.import > o.import AND (n.gold <> o.gold OR n.gold_alt IS DISTINCT FROM o.gold_alt)""")
    message = (
        f"This was imported before, and import {newest} has since changed {count:,} of its gold labels. The newer "
        f"labels stand. To go back to these, take back import {newest} with {Action.UNDO}."
    )
    return (Notice("gold_superseded", message),) if count else ()
