"""Ids that a spreadsheet or a data frame took for numbers: they lost their leading zeros, or were rounded."""

from cutline.importers.columns.mapping import Mapping
from cutline.importers.grid import quoted
from cutline.importers.joining.shared_columns import with_ids
from cutline.schema.engine import literal, literals
from cutline.store.batch import Batch

_NUMBER = r"\d+(\.0)?|\d\.\d+[eE]\+?\d\d"
_PADDED = "(id > '0.0' AND id < '1')"
#: A spreadsheet keeps 15 digits and a 64-bit float up to 17, so every long id ends in zeros or has an exponent.
_LONG = "strlen(id) > 15"
_ROUND = "(contains(lower(id), 'e') OR length(rtrim(id, '0')) <= CASE WHEN length(id) > 17 THEN 17 ELSE 15 END)"
_REMEDY = "Make the file again from the original, with the ids' column kept as text."


def repaired(batch: Batch, mapping: Mapping, track: str | None) -> Mapping | None:
    """The mapping with each id spelt as the stored case's is, where that is certain. Refuses where it is not."""
    grid, text = mapping.grid, mapping.text("id")
    is_number = f"regexp_full_match({text}, '{_NUMBER}')"
    if not batch.ledger.parts or not grid.fetch("1", f"WHERE row <= 200 AND {is_number} LIMIT 1"):
        return None
    within = f"WHERE track = {literal(track)}" if track else ""
    held = " UNION ALL ".join(f"SELECT track, id FROM {table} {within}" for table in ("cases", "labels", "answers"))
    own = f"SELECT {text} AS id FROM {grid.relation}"
    marks = f"bool_or({_PADDED}), bool_or(ends_with(id, '.0')), bool_and(CASE WHEN {_LONG} THEN {_ROUND} END)"
    [(padded, pointed, rounded)] = batch.fetch(f"SELECT {marks} FROM ({own})")
    tracks = batch.fetch(f"SELECT track, {marks} FROM ({held}) WHERE id >= '0' AND id < ':' GROUP BY 1")

    def unmatched(names: list[str]) -> str:
        theirs = f"SELECT DISTINCT id FROM ({held}) WHERE track IN ({literals(names)})"
        numbers = f"WHERE regexp_full_match(id, '{_NUMBER}')"
        return f"""(FROM (SELECT DISTINCT id FROM ({own})) ANTI JOIN ({held}) USING (id) {numbers}) n
            JOIN (FROM ({theirs}) ANTI JOIN ({own}) USING (id) {numbers}) o"""

    if names := [name for name, _, _, theirs in tracks if {theirs, rounded} == {True, False}]:
        new, old = (f"TRY_CAST({side}.id AS DOUBLE)" for side in "no")
        unit = f"1.05 * 10 ** (floor(log10({new})) - 14)"
        near = f"{new} >= 1e15 AND {old} BETWEEN {new} - {unit} AND {new} + {unit}"
        if found := _respelled(batch, mapping, f"{unmatched(names)} ON {near}", "were rounded"):
            return found
    if names := [name for name, *theirs, _ in tracks if theirs != [padded, pointed]]:
        new, old = (rf"ltrim(regexp_replace({side}.id, '\.0$', ''), '0')" for side in "no")
        return _respelled(
            batch, mapping, f"{unmatched(names)} ON {new} = {old}", "lost their leading zeros or gained .0"
        )
    return None


def _respelled(batch: Batch, mapping: Mapping, pairs: str, damage: str) -> Mapping | None:
    grid, table = mapping.grid, f"_ids_{batch.ledger.sequence}"
    batch.fetch(f"CREATE OR REPLACE TEMP TABLE {table} AS SELECT n.id AS own_id, o.id AS held_id FROM {pairs}")
    for one, several in (("own_id", "held_id"), ("held_id", "own_id")):
        query = f"SELECT {one}, list_sort(list({several})) FROM {table} GROUP BY 1 HAVING count(*) > 1 ORDER BY 1"
        for case, others in batch.fetch(f"{query} LIMIT 1"):
            problem = f"The ids here or in an earlier file {damage}, and {case!r} could be any of {quoted(others)}."
            raise grid.error(problem, _REMEDY)
    [(count, own, held)] = batch.fetch(f"SELECT count(*), min(own_id), arg_min(held_id, own_id) FROM {table}")
    if not count:
        return None
    grid.note("ids_repaired", f"{count:,} ids {damage} in one of the files, and were joined: {own!r} is {held!r}.")
    grid.hidden |= set() if mapping.guessed_id else set(mapping.columns("id"))
    text = mapping.text("id")
    return with_ids(mapping, f"coalesce(held_id, {text})", f"LEFT JOIN {table} ON own_id = {text}")
