"""How a file spells 32-bit floats: 0.7 in short, or 0.699999988079071 in full. `policy.served` respells alike."""

from collections import defaultdict
from collections.abc import Sequence

from cutline.importers.grid import Grid
from cutline.policy.served import FULL, SHORT, respelled

_MOST_NUMBERS = 2000


def spellings(grid: Grid, selects: Sequence[str], *, several_models: bool) -> dict[str, str]:
    """The models whose numbers are all spelt in one of the two ways. Each SELECT has `row`, `model` and `written`."""
    if not selects:
        return {}
    rows = "row <= 200 OR row % 997 = 0" if several_models else "row <= 1000"  # a model's rows may all come late
    sampled = " UNION ALL ".join(f"SELECT model, written FROM ({select}) WHERE {rows}" for select in selects)
    query = f"""
        SELECT DISTINCT model, TRY_CAST(written AS DOUBLE) AS number FROM ({sampled})
        WHERE isfinite(number) ORDER BY hash(number), model LIMIT {_MOST_NUMBERS}"""
    numbers = defaultdict(list)
    for model, number in grid.connection.execute(query).fetchall():
        numbers[model].append(number)
    return {model: spelling for model, own in numbers.items() if (spelling := _spelling(own))}


def _spelling(numbers: list[float]) -> str | None:
    """None for 64-bit floats, and for numbers such as 0.5 that are the same either way."""
    if all(respelled(number, FULL) == number for number in numbers):
        return FULL if any(respelled(number, SHORT) != number for number in numbers) else None
    return SHORT if all(respelled(respelled(number, FULL), SHORT) == number for number in numbers) else None


def respelled_text(text: str, spelling: str | None) -> str:
    if spelling is None:
        return text
    number, single = f"TRY_CAST({text} AS DOUBLE)", f"TRY_CAST(TRY_CAST({text} AS DOUBLE) AS FLOAT)"
    if spelling == FULL:
        return f"coalesce({single}::DOUBLE::VARCHAR, {text})"
    is_single = f"{number} = {single}::DOUBLE OR {number} = printf('%.9g', {single}::DOUBLE)::DOUBLE"
    return f"CASE WHEN {is_single} THEN {single}::VARCHAR ELSE {text} END"
