"""A column of scores that reads without an error, but would give misleading figures."""

from collections.abc import Sequence

from cutline.importers import values
from cutline.importers.grid import Check, Grid
from cutline.policy.served import GRADE
from cutline.schema.engine import literal
from cutline.schema.options import Option

#: Numbers that programs write for "no score".
SENTINELS = (-1, -9, -99, -999, -9999)
#: Closer to 0 or 1 than this, a converted score may no longer differ from its neighbours.
_EDGE = 1e-12


def check_grades(grid: Grid, column: str, text: str, scale: str) -> None:
    """4/5 and 4/10 are not one grade."""
    top = (
        f"CASE WHEN TRY_CAST({text} AS DOUBLE) IS NULL THEN nullif(regexp_extract({text}, {literal(GRADE)}, 2), '') END"
    )
    if scale == "raw" and len(tops := grid.distinct(top, most=2)) > 1:
        problem = f"{column} is {{}}, where other grades are out of {tops[0]}."
        grid.refuse([Check(f"{top} <> {literal(tops[0])}", text, problem, "Put all the grades on one scale.")])


def check_inherited_scale(grid: Grid, numbers: Sequence[str], scale: str) -> None:
    """A scale that is taken from an earlier file must not be put on what look like probabilities."""
    if scale not in ("percent", "logit") or not numbers:
        return
    written = " UNION ALL ".join(f"SELECT written FROM ({select})" for select in numbers)
    beyond = f"contains(written, '%') OR {values.number('written')} NOT BETWEEN 0 AND 1"
    if not grid.connection.execute(f"FROM ({written}) WHERE {beyond} LIMIT 1").fetchall():
        raise grid.error(
            f"It continues a file whose scale is {scale}, but all its own numbers are from 0 to 1.",
            f"Say what they are, with {Option('scale', 'probability')} or {Option('scale', scale)}.",
        )


def note_scores(grid: Grid, column: str, text: str, scale: str) -> None:
    if scale not in ("logit", "logprob", "raw"):
        return
    number = values.scaled(text, scale)
    [(lowest, count, next_lowest)] = grid.fetch(
        f"min({number}), count(*) FILTER ({number} < 0), min({number}) FILTER ({number} NOT IN {SENTINELS})"
    )
    if (
        scale == "raw"
        and lowest in SENTINELS
        and (next_lowest or 0) > 0
        and grid.count(f"{number} = {lowest}") == count
    ):
        advice = f"If that means no score, add {Option('missing_score', f'{lowest:g}')}."
        grid.note("sentinel", f"{column!r} is {lowest:g} in {count:,} row(s), and above 0 in all others. {advice}")
    if scale == "raw":
        return
    p = values.probability(number, scale)
    [(rows, before, after)] = grid.fetch(
        f"count(*), count(DISTINCT {number}), count(DISTINCT {p})", f"WHERE {p} > {1 - _EDGE} OR {p} = 0"
    )
    if before > after:
        grid.note(
            "saturated",
            f"as probabilities, {before:,} different values of {column!r} become {after:,}, in {rows:,} rows, so no "
            f"threshold can tell them apart. To keep their order, import it with {Option('scale', 'raw')}.",
        )


def note_saturated_options(grid: Grid, numbers: str, probabilities: str) -> None:
    """`numbers` is a relation with each row's logits."""
    gap = "list_max(numbers) - list_reverse_sort(numbers)[2]"
    query = f"SELECT count(*), count(DISTINCT {gap}) FROM {numbers} WHERE {gap} > 36 AND list_max({probabilities}) = 1"
    [(rows, gaps)] = grid.connection.execute(query).fetchall()
    if gaps > 1:
        grid.note(
            "saturated",
            f"in {rows:,} rows the top option's probability becomes exactly 1, so no threshold can tell them apart. "
            f"To keep their order, import the margin between two logits as a score, with {Option('scale', 'raw')}.",
        )
