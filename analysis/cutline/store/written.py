"""`written.json`: the lists of cases that commands wrote, so that the next run can tell them from the user's work."""

import hashlib
from contextlib import suppress
from pathlib import Path

from cutline.schema.errors import WorkspaceError
from cutline.store.files import checksum, locked, make_folder, read_document, write_document
from cutline.store.workspace import Workspace

_MOST = 500


def remember_written(workspace: Workspace, path: Path) -> None:
    """A read-only workspace does without the record, and so will refuse to write over the file."""
    with suppress(WorkspaceError):
        make_folder(workspace.root)
        with locked(workspace.root / "written.lock"):
            files, name = _checksums(workspace), str(path.resolve())
            files.pop(name, None)
            latest = dict([*files.items(), (name, checksum(path))][-_MOST:])
            write_document(workspace.root / "written.json", {"files": latest})


def can_be_rewritten(workspace: Workspace, path: Path) -> bool:
    """Whether a command wrote this file, and any edits to it since have been imported."""
    if (written := _checksums(workspace).get(str(path.resolve()))) is None:
        return False
    if written == checksum(path):
        return True
    imported = {file.get("content") for record in workspace.imports() if not record.undone for file in record.files}
    return hashlib.sha256(path.read_bytes()).hexdigest() in imported


def _checksums(workspace: Workspace) -> dict[str, int]:
    with suppress(WorkspaceError):
        return dict(read_document(workspace.root / "written.json").get("files", {}))
    return {}
