"""The demo, as a workspace of its own beside the user's data."""

import shutil
import tempfile
from pathlib import Path

from cutline.schema.places import DEMO_FOLDER
from cutline.store.files import locked, make_folder
from cutline.store.workspace import Workspace


def demo_workspace(root: str | Path) -> Workspace:
    """Open the copy of the demo in the folder `root`, making it if it is not there. Delete the folder to reset it."""
    root = Path(root)
    if not root.exists():
        with locked(root.with_suffix(".lock")), tempfile.TemporaryDirectory(dir=root.parent) as drafts:
            if not root.exists():
                draft = Path(drafts) / "demo"
                for source in (path for path in DEMO_FOLDER.rglob("*") if path.is_file()):
                    target = draft / source.relative_to(DEMO_FOLDER)
                    target.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(source, target)  # not its permissions: an installed copy may be read-only
                make_folder(draft)
                draft.rename(root)
    return Workspace(root)
