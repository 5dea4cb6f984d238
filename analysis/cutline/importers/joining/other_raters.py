"""A majority is taken within one file, so a file from other raters must not silently take the place of the last."""

from pathlib import Path
from typing import Any

from cutline.importers.columns.gold_column import rater_column
from cutline.importers.columns.mapping import Mapping
from cutline.importers.grid import Grid, quoted
from cutline.importers.joining.names import original
from cutline.importers.values import different_gold
from cutline.schema.options import Option
from cutline.schema.tables import UNNAMED
from cutline.schema.wording import plural
from cutline.store.ledger import Ledger
from cutline.store.views import Views

_MOST_NAMED = 100


def raters_of(mapping: Mapping) -> tuple[str, ...]:
    """Who gave the file's gold, as far as it says."""
    if mapping.by_rater:
        return tuple(sorted(mapping.columns("gold")))
    column = next(iter(mapping.columns("rater")), None) or rater_column(mapping)
    if column is None:
        return ()
    who = mapping.cell(column)
    names = mapping.grid.fetch(f"DISTINCT {who}", f"WHERE {who} IS NOT NULL ORDER BY 1 LIMIT {_MOST_NAMED}")
    return tuple(name for (name,) in names)


def check_raters(
    grid: Grid, before: Ledger, labels: str, raters: tuple[str, ...], earlier: list[dict[str, Any]]
) -> None:
    """`labels` are the file's rows in their tracks, and `before` is the workspace without them."""
    for file in reversed(earlier):
        others = set(file.get("raters", ()))
        is_newer_copy = original(file["name"]) == original(grid.name) and others <= set(raters)
        if not others or is_newer_copy or (len(raters) == 1 and others == set(raters)):
            continue
        first, last = file["sequences"]
        query = f"""
            SELECT count(DISTINCT n.id), count(*) FILTER ({different_gold("n", "o")}) FROM ({labels}) n
            JOIN labels o ON n.track = o.track AND n.id = o.id AND n.label_set = o.label_set
                AND n.question IN (o.question, '{UNNAMED}')
            WHERE o.sequence BETWEEN {first:d} AND {last:d}"""
        Views(before).create(grid.connection, used_by=query)
        [(shared, differing)] = grid.connection.execute(query).fetchall()
        if differing or (shared and others != set(raters)):
            name = Path(file["name"]).name
            raise grid.error(
                f"Its labels by {quoted(raters, 3)} would replace those by {quoted(sorted(others), 3)} in {name}, "
                f"for {plural(shared, 'case')}.",
                "For the raters' majority, put all their rows in one file under one header, and import that instead: "
                f"if {name} is already imported, undo that first. If these labels overrule the others, add "
                f"{Option('corrections')}. For a second opinion, add {Option('labels', 'NAME')}. If they are of new "
                f"cases, add {Option('append')}.",
            )
