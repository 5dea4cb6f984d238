from typing import Annotated

import typer

from cutline.importers.count_query import DIALECTS, count_query


def command(
    table: Annotated[str, typer.Argument(help="The log's table, as your SQL names it.")],
    json: bool,
    sql: Annotated[str, typer.Option(metavar="|".join(DIALECTS), help="Where the query will run.")],
    score: Annotated[str, typer.Option(metavar="COLUMN", help="Empty where the request failed.")] = "score",
    time: Annotated[str, typer.Option(metavar="COLUMN", help="A date or a timestamp.")] = "time",
    by: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="A slice, or version. Repeatable.")] = None,
    digits: Annotated[int, typer.Option(help="Decimals that scores are rounded to; finer near 0 and 1.")] = 3,
    since: Annotated[str | None, typer.Option(metavar="DATE", help="The first day to count.")] = None,
) -> dict[str, str] | None:
    """Print the query that counts a log where it lives. Import its result as the traffic."""
    query = count_query(table, sql, score=score, time=time, by=by or (), digits=digits, since=since)
    if json:
        return {"query": query}
    typer.echo(query)
    return None
