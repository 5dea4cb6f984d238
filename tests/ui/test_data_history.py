from streamlit.testing.v1 import AppTest

from tests.support import add_scores, cutline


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


def card(root):
    from cutline import Workspace, statuses
    from cutline.ui.export import rule_card

    for pair in zip(Workspace(root).settings.rules(), statuses(Workspace(root)), strict=True):
        rule_card(Workspace(root), *pair)


def test_a_rule_removed_on_the_export_page_can_be_brought_back(workspace):
    add_scores(workspace, [1, 0], m=[0.9, 0.1])
    cutline(workspace, "evaluate", "--threshold", 0.5, "--save")
    saved = workspace.settings.rules()
    app = AppTest.from_function(card, args=(str(workspace.root),), default_timeout=30).run()
    app.button(key=f"gone-{saved[0].name}").click().run()
    assert not workspace.settings.rules()
    cutline(workspace, "undo")
    assert workspace.settings.rules() == saved
