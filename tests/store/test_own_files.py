"""The user's own files are neither deleted nor written over."""

from cutline.importers.importing import import_files
from cutline.store.workspace import Workspace
from cutline.store.written import can_be_rewritten, remember_written

SCORES = "id,gold,score\na,1,0.9\nb,0,0.2\n"


def write(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


def test_a_folder_named_scratch_outlives_an_import(tmp_path):
    notes = write(tmp_path / "scratch" / "notes.txt", "mine")
    import_files(Workspace(tmp_path), write(tmp_path / "s.csv", SCORES))
    assert notes.read_text() == "mine"


def test_an_edited_list_can_be_rewritten_only_once_those_edits_are_imported(workspace, tmp_path):
    remember_written(workspace, todo := write(tmp_path / "a" / "todo.csv", "id,gold\nx,\n"))
    todo.write_text("id,gold\nx,1\n")
    import_files(workspace, write(tmp_path / "b" / "todo.csv", SCORES))
    assert not can_be_rewritten(workspace, todo)
    import_files(workspace, todo, track="other")
    assert can_be_rewritten(workspace, todo)
    todo.write_text("id,gold\nx,0\n")
    assert not can_be_rewritten(workspace, todo)
