"""A table of counts: a row is the requests of one day and slice whose scores round alike."""

from dataclasses import replace

from cutline.importers import values
from cutline.importers.columns.times import read_times
from cutline.importers.grid import Check
from cutline.importers.rows.rows import Rows
from cutline.importers.rows.table_answers import Answers
from cutline.importers.rows.tables import Table


def select_counts(rows: Rows) -> str:
    """The scores are read as any answers are, on the same scales."""
    mapping, grid = rows.mapping, rows.grid
    lowest, highest = Answers(Table(rows)).select(), "SELECT 0 AS row, NULL::DOUBLE AS highest WHERE false"
    if "highest" in mapping.roles:
        roles = mapping.roles | {"score": mapping.roles["highest"]}
        upper = Rows(replace(mapping, grid=replace(grid, notices=[]), roles=roles), rows.options, rows.scratch)
        highest = f"SELECT row, coalesce(p, raw) AS highest FROM ({Answers(Table(upper)).select()})"
        rows.checks += upper.checks
    text, [column] = mapping.text("count"), mapping.columns("count")
    count = values.amount(text, column, [], decimal_comma=grid.semicolons, unit="")
    is_whole = f"coalesce({count} = floor({count}) AND {count} BETWEEN 0 AND 1e15, false)"
    problem = f"{column} is {{}}, which is no count."
    grid.refuse([*rows.checks, Check(f"NOT {is_whole}", f"coalesce({text}, '')", problem, "Give a whole number.")])
    day, slices = "''", mapping.unused()
    if "time" in mapping.roles:
        [column] = mapping.columns("time")
        day = f"coalesce(({read_times(grid, mapping.text('time'), column, rows.options.time_format)})::DATE::TEXT, '')"
        slices.pop(column, None)
    rest = f"""SELECT row, {day} AS day, {values.slices(dict(sorted(slices.items())))} AS slices,
        ({count})::BIGINT AS count FROM {grid.relation}"""
    select = rows.staged(f"""
        SELECT row, track, id, question, model, variant, type, version, p::DOUBLE AS p, raw::DOUBLE AS raw,
               lower::BOOLEAN AS lower, CASE WHEN error IS NULL THEN highest END AS highest, day, slices, count
        FROM ({lowest}) JOIN ({rest}) USING (row) LEFT JOIN ({highest}) USING (row) WHERE count > 0""")
    swapped = f"SELECT row FROM ({select}) WHERE highest < coalesce(p, raw) ORDER BY 1 LIMIT 1"
    for (row,) in grid.connection.execute(swapped).fetchall():
        raise grid.error("The highest score is under the lowest.", "Check which column is which.", row=row)
    return select
