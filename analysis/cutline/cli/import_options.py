"""The options that say how to read a file."""

from pathlib import Path
from typing import Annotated, Any

import typer

from cutline.cli.options import Encoding, Missing, MissingScore, Query, Sheet, Table
from cutline.importers.options import ROLES, SCALES


def import_options(
    model: Annotated[str | None, typer.Option(help="The model that answered. Default: the file's stem.")] = None,
    variant: Annotated[str | None, typer.Option(help="A repeat, another wording or another order of options.")] = None,
    labels: Annotated[str | None, typer.Option(help="Store the gold as this label set.")] = None,
    track: Annotated[str | None, typer.Option(help="Default: the rows' own, else their cases', else the stem.")] = None,
    question: Annotated[str | None, typer.Option(help="The question that the rows are about.")] = None,
    positive: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL", help="A label that counts as yes, or for numbers a bound such as '>=0.5'."),
    ] = None,
    gold: Annotated[str | None, typer.Option(metavar="LABEL", help="The gold of every row.")] = None,
    classes: Annotated[
        str | None, typer.Option(metavar="A,B,C", help="The gold's names for the classes that a model numbers from 0.")
    ] = None,
    map: Annotated[
        list[str] | None, typer.Option(metavar="ROLE=COLUMN", help=f"Repeat for each of: {', '.join(ROLES)}.")
    ] = None,
    scale: Annotated[str | None, typer.Option(metavar="|".join(SCALES), help="What the numbers are.")] = None,
    levels: Annotated[
        str | None, typer.Option(metavar="LOW,MEDIUM,HIGH", help="A raw score in ordered words, counted from 0.")
    ] = None,
    lower_is_positive: Annotated[
        bool, typer.Option("--lower-is-positive", help="A lower raw score means yes.")
    ] = False,
    missing_score: MissingScore = None,
    missing: Missing = None,
    only: Annotated[list[str] | None, typer.Option(metavar="FIELD=PATTERN", help="Take just these rows.")] = None,
    skip: Annotated[list[str] | None, typer.Option(metavar="FIELD=PATTERN", help="Leave these rows out.")] = None,
    append: Annotated[
        bool, typer.Option("--append", help="The rows are new cases, even where their ids repeat.")
    ] = False,
    corrections: Annotated[
        bool, typer.Option("--corrections", help="The rows are the cases that have their ids, however they differ.")
    ] = False,
    ids_of: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Where ids start again in each file: the one that these belong to."),
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Take back the earlier import of the same file.")] = False,
    time_format: Annotated[str | None, typer.Option(metavar="FORMAT", help="As in '%d/%m/%Y %H:%M'.")] = None,
    table: Table = None,
    query: Query = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    base: Annotated[Path | None, typer.Option(help="The folder that a manifest's paths count from.")] = None,
) -> dict[str, Any]:
    return dict(locals())
