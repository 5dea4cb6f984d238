from typing import Annotated, Any

import typer

from cutline.cli.import_options import import_options
from cutline.cli.options import OptionGroup
from cutline.cli.output import progress_bar
from cutline.importers.importing import import_files
from cutline.schema.errors import InputError
from cutline.schema.results import as_json
from cutline.store.workspace import Workspace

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
