from cutline.store import packs
from cutline.store.views import Views
from tests.support import add_scores


def scores(workspace):
    return workspace.sql("SELECT id, p FROM scored ORDER BY id").values.tolist()


def files_read(workspace):
    views = Views(workspace.ledger())
    return views.scan("answers", views.of("answers")).count(".parquet")


def test_many_small_imports_are_read_as_one_file_and_each_can_still_be_undone(workspace, monkeypatch):
    monkeypatch.setattr(packs, "IMPORTS_TO_PACK", 3)
    for day in range(7):
        add_scores(workspace, [True], first=day, m=[day / 10])
    days = [[f"{day:07}", day / 10] for day in range(7)]
    assert (scores(workspace), files_read(workspace)) == (days, 2)
    workspace.undo(2)
    assert (scores(workspace), files_read(workspace)) == (days[:1] + days[2:], 1)
    workspace.redo(2)
    add_scores(workspace, [True], first=0, m=[0.9])
    days[0][1] = 0.9
    assert scores(workspace) == days

    for pack in packs.packs_in(workspace.root):
        pack.path.write_bytes(b"damaged")
    assert (scores(workspace), files_read(workspace), workspace.damage()) == (days, 8, ())
    monkeypatch.setattr(packs, "GRACE_SECONDS", -1)
    workspace.undo()
    assert {path.stem for path in workspace.root.glob("parts/packs/*")} == {
        own.path.stem for own in packs.packs_in(workspace.root)
    }
