"""A workspace keeps itself out of Git, and nothing else."""

import shutil
import subprocess

import pytest

from cutline.scoring.score import score
from cutline.store.workspace import Workspace
from tests.scoring.examples import cases
from tests.support import cutline, require


def half(text):
    return 0.5


@pytest.mark.parametrize(("folder", "ignored"), [(".cutline", None), (".", None), (".", "*.log")])
def test_git_adds_only_the_users_own_files(tmp_path, folder, ignored):
    require(shutil.which("git"), "Git is not installed")
    own = {"notes.txt"}
    if ignored:
        (tmp_path / ".gitignore").write_text(ignored)
        (tmp_path / "run.log").touch()
        own.add(".gitignore")
    (tmp_path / "notes.txt").touch()
    workspace = Workspace(tmp_path / folder)
    score(workspace, cases(20), model=half)
    cutline(workspace, "price", "half", "--per-call", 1)
    cutline(workspace, "queue", "start", "--survey", 20)
    for command in ("init", "add -A", "ls-files"):
        done = subprocess.run(["git", *command.split()], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert set(done.stdout.split()) == own
