from pathlib import Path
from typing import Annotated

import typer

from cutline.cli.options import Encoding, MissingScore, Query, Sheet, Table
from cutline.studies.applying import Applied, apply


def command(
    policy: Path,
    responses: Path,
    model: Annotated[str | None, typer.Option(help="The model that gave the responses; only its rules run.")] = None,
    track: Annotated[str | None, typer.Option(help="Only this track, and that of responses that name none.")] = None,
    rule: Annotated[str | None, typer.Option(help="Only the rule of this name.")] = None,
    allow_new_versions: Annotated[
        bool, typer.Option("--allow-new-versions", help="Decide normally for versions not seen in tuning.")
    ] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write each decision: .csv, or JSON Lines.")
    ] = None,
    map: Annotated[list[str] | None, typer.Option(metavar="ROLE=COLUMN", help="For a table, as in `import`.")] = None,
    scale: Annotated[
        str | None, typer.Option(help="How the file writes its scores, as in `import`. Default: as in tuning.")
    ] = None,
    time_format: Annotated[str | None, typer.Option(metavar="FORMAT", help="For a table, as in `import`.")] = None,
    table: Table = None,
    query: Query = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    missing_score: MissingScore = None,
) -> Applied:
    """Run a policy over raw responses, as production would, or over any file that `import` reads."""
    return apply(
        policy,
        responses,
        model=model,
        track=track,
        rule=rule,
        allow_new_versions=allow_new_versions,
        output=output,
        map=map,
        scale=scale,
        time_format=time_format,
        table=table,
        query=query,
        sheet=sheet,
        encoding=encoding,
        missing_score=missing_score,
    )
