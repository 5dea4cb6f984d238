"""`cutline open`: the options of `import`, and then the dashboard."""

import inspect
from typing import Annotated, Any

import typer

from cutline.cli import importing
from cutline.cli.dashboard import launch
from cutline.cli.output import progress_bar, show
from cutline.importers.importing import import_files, tracks_of
from cutline.store.workspace import Workspace


def command(
    workspace: Workspace,
    json: bool,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="Port of the dashboard, on 127.0.0.1.")] = None,
    headless: Annotated[bool, typer.Option("--headless", help="Do not open a browser.")] = False,
    **options: Any,
) -> None:
    """Import files, unless they are there already, and open the dashboard on their track."""
    files = options.pop("files")
    with progress_bar("Importing") as progress:
        result = import_files(workspace, files, progress=progress, **options)
    track = next(iter(result.tracks or tracks_of(workspace, files, **options)), None)
    show({"summary": result.summary, "track": track, "warnings": result.warnings}, json=json)
    launch(workspace.root, port=port, headless=headless, track=track)


_PARAMETERS = {**inspect.signature(importing.command).parameters, **inspect.signature(command).parameters}
command.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
    [own.replace(kind=own.KEYWORD_ONLY) for name, own in _PARAMETERS.items() if name not in ("dry_run", "options")]
)
