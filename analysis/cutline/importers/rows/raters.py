"""Several raters to a case: the majority is the gold, and each rater is a label set."""

from cutline.importers.grid import quoted
from cutline.importers.rows.rows import Rows
from cutline.schema.engine import literals

#: Of a crowd, the busiest so many get a label set.
MOST_RATERS = 30
_CASE = "track, id, question, label_set"


def with_majority(rows: Rows, labels: str) -> str:
    """`labels` has a row for each vote, with its `rater`, which may be unknown. A tie leaves its case unlabelled."""
    grid, votes = rows.grid, f"({rows.staged(f'SELECT row, {_CASE}, gold, gold_alt, rater FROM ({labels})')})"
    counted = f"""
        SELECT min(row) AS row, {_CASE}, gold, any_value(gold_alt) AS gold_alt,
               count(DISTINCT coalesce(rater, 'row ' || row)) AS votes
        FROM {votes} GROUP BY {_CASE}, gold"""
    leading = f"FROM ({counted}) QUALIFY votes = max(votes) OVER (PARTITION BY {_CASE})"
    ranked = f"({rows.staged(f'SELECT *, count(*) OVER (PARTITION BY {_CASE}) > 1 AS tied FROM ({leading})')})"
    ties = f"SELECT id FROM {ranked} WHERE tied GROUP BY id ORDER BY min(row)"
    if tied := [case for (case,) in grid.connection.execute(ties).fetchall()]:
        message = f"{len(tied):,} case(s) have no gold, because their raters are evenly divided: {quoted(tied, 20)}."
        grid.note("annotators_tied", message)
    majority = f"SELECT * EXCLUDE (votes, tied) FROM {ranked} WHERE NOT tied"
    busiest = f"SELECT rater FROM {votes} WHERE rater NOTNULL GROUP BY 1 ORDER BY count(*) DESC, 1"
    raters = [rater for (rater,) in grid.connection.execute(busiest).fetchall()]
    if len(raters) < 2:
        return majority
    kept = raters[:MOST_RATERS]
    whose = "Each rater" if kept == raters else f"Each of the {len(kept)} busiest"
    grid.note("raters", f"the gold is the majority of {len(raters):,} raters. {whose} is a label set, for Audit.")
    rows.constants.pop("label_set", None)
    own = "CASE WHEN rater = label_set THEN 'rater ' || rater ELSE rater END"
    return f"""{majority} UNION ALL BY NAME
        SELECT * EXCLUDE (rater) REPLACE ({own} AS label_set) FROM {votes} WHERE rater IN ({literals(kept)})"""
