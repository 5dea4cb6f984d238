from streamlit.testing.v1 import AppTest

from tests.support import add_scores


def history(root):
    from cutline import Workspace
    from cutline.studies.inventory import history
    from cutline.ui.data.tidying import undo_or_redo

    undo_or_redo(Workspace(root), history(Workspace(root)))


def test_undos_confirmation_stays_with_its_import(workspace):
    for model in "ab":
        add_scores(workspace, [1], **{model: [0.5]})
    app = AppTest.from_function(history, args=(str(workspace.root),)).run()
    app.button(key="undo-2").click().run()
    add_scores(workspace, [1], c=[0.5])
    next(button for button in app.run().button if button.label == "Undo import 2").click().run()
    assert [record.undone for record in workspace.imports()] == [False, True, False]
    assert [button.label for button in app.button] == ["Undo…"]
