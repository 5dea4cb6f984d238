"""Restoring a workspace's ledger and settings from their last good copies."""

from dataclasses import dataclass
from pathlib import Path

from cutline.schema.display import Shown
from cutline.schema.results import Notice
from cutline.schema.wording import listed
from cutline.store.files import locked
from cutline.store.ledger import ledger_file
from cutline.store.settings import settings_file
from cutline.store.workspace import Workspace, workspace_folder


@dataclass(frozen=True)
class Recovery(Shown):
    summary: str
    restored: tuple[str, ...]
    warnings: tuple[Notice, ...]


def recover(root: str | Path | None = None) -> Recovery:
    """Restore whichever of the two files is damaged or missing. Raises if one has no good copy."""
    folder, restored = workspace_folder(root), []
    for file in (ledger_file(folder), settings_file(folder)):
        with locked(file.path.with_suffix(".lock")):
            if file.restore():
                restored.append(file.path.name)
    workspace = Workspace(folder)
    workspace.settings.rules()
    summary = f"Restored the last good copy of {listed(restored)}." if restored else "Nothing needed restoring."
    return Recovery(summary, tuple(restored), workspace.damage())
