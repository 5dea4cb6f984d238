"""Answers that named no track follow their cases. A log must follow whole, or its labelled part would pass for it."""

from cutline.importers.joining.overlaps import COUNTER
from cutline.importers.reading import Reading
from cutline.schema.engine import literal
from cutline.store.batch import Batch
from cutline.store.ledger import Ledger
from cutline.store.views import Views


def keep_logs_whole(batch: Batch, before: Ledger, reading: Reading, track: str) -> None:
    """Call once a table has brought cases into `track`. Files of typed questions may each bring a part of a log."""
    views = Views(before)
    parts = [part for part in views.of("answers") if part.loose]
    if not parts or reading.numbered or reading.mapping.kind != "table":
        return
    own = f"SELECT {reading.mapping.text('id')} AS id FROM {reading.grid.relation}"
    stored, now = views.scan("answers", parts), Views(batch.ledger).rows("answers", parts)
    waiting = f"""SELECT DISTINCT track, id FROM ({views.rows("answers", parts)})
        SEMI JOIN ({stored}) USING (track, id) WHERE track <> {literal(track)}"""
    moved = f"SELECT id FROM ({now}) SEMI JOIN ({own}) USING (id) WHERE track = {literal(track)}"
    logs = batch.fetch(f"""
        SELECT track, count(*), count(*) FILTER (id IN ({moved})) AS taken, bool_and(regexp_full_match(id, '{COUNTER}'))
        FROM ({waiting}) GROUP BY 1 HAVING taken > 0 ORDER BY 1""")
    for log, cases, taken, counted in logs:
        # A file with answers of its own, and ids that any file might have, is about other cases.
        apart = counted and "answers" in reading.tables and not taken == cases == reading.grid.count()
        if apart or taken < cases:
            rows = f"FROM ({waiting}) WHERE track = {literal(log)}" + ("" if apart else f" AND id NOT IN ({moved})")
            batch.add("cases", f"SELECT {literal(log if apart else track)} AS track, id, true AS declared {rows}")
        if not apart:
            reading.grid.note("log_joined", f"it has cases of the log {log!r}, which is now all in {track!r}.")
