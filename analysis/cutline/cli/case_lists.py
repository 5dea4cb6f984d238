"""The `-o FILE` of the commands that list cases."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cutline.schema.paths import check_output
from cutline.store.workspace import Workspace
from cutline.store.written import can_be_rewritten, remember_written

if TYPE_CHECKING:
    import pandas as pd

Models = Annotated[list[str] | None, typer.Option("--model", help="Repeat for several. Default: all.")]
Saved = Annotated[bool, typer.Option("--saved", help="Judge each model at its saved threshold, not at 0.5.")]


def check_list_path(workspace: Workspace, path: Path, content: bytes | None = None) -> None:
    """A list may be corrected by hand, so only one that is as it was written, or has been imported, is replaced."""

    def is_replaceable(path: Path) -> bool:
        same = content is not None and path.stat().st_size == len(content) and path.read_bytes() == content
        return same or can_be_rewritten(workspace, path)

    check_output(path, is_replaceable)


def write_cases(workspace: Workspace, frame: "pd.DataFrame", path: Path) -> None:
    check_list_path(workspace, path, content := list_content(frame, path))
    path.write_bytes(content)
    if path.is_file():
        remember_written(workspace, path)


def list_content(frame: "pd.DataFrame", path: Path) -> bytes:
    """JSON Lines if the name ends in .jsonl; otherwise CSV in which no cell opens as a formula."""
    from cutline.schema.spreadsheet import as_csv

    if path.suffix.lower() == ".jsonl":
        return frame.to_json(orient="records", lines=True, double_precision=15).encode()
    return as_csv(frame)
