from pathlib import Path
from typing import Annotated, Any

import typer

from cutline.cli.options import Encoding, Missing, MissingScore, OptionGroup, Query, Sheet, Table
from cutline.cli.output import progress_bar
from cutline.importers.importing import import_files
from cutline.importers.options import ROLES, SCALES
from cutline.schema.errors import InputError
from cutline.schema.results import as_json
from cutline.store.workspace import Workspace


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


Files = Annotated[
    list[str],
    typer.Argument(
        help="Files, folders, a TOML manifest, postgresql://USER@HOST/DATABASE, s3://BUCKET/KEY, or - for a pipe."
    ),
]
Options = Annotated[dict[str, Any], OptionGroup(import_options)]


def command(
    workspace: Workspace,
    files: Files,
    options: Options,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would join and be replaced; store nothing.")
    ] = False,
) -> dict[str, object]:
    """Load cases, labels and saved outputs. All the files go in, or none."""
    if dry_run:
        from cutline.importers.plans import plan_import

        plan = plan_import(workspace, files, **options)
        if plan.problem:
            raise InputError(plan.problem)
        return {**as_json(plan), "warnings": plan.warnings}
    with progress_bar("Importing") as progress:
        result = import_files(workspace, files, progress=progress, **options)
    shown = ("name", "kind", "tool", "records", "failures", "models")
    listed = [{key: getattr(file, key) for key in shown} | {"mapping": file.mapping} for file in result.files]
    return {**as_json(result), "tracks": result.tracks, "files": listed, "warnings": result.warnings}
