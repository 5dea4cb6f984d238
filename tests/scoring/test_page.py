import pytest
from streamlit.testing.v1 import AppTest

from cutline.ui import page
from cutline.ui.score import cases as score_cases
from cutline.ui.score import models as score_models
from tests.support import ROOT


@pytest.mark.parametrize("loopback", [True, False])
def test_paths_and_endpoints_are_offered_on_loopback_only(workspace, host, monkeypatch, loopback):
    monkeypatch.setattr(page, "own_workspace", lambda: workspace)
    for module in (score_cases, score_models):
        monkeypatch.setattr(module, "on_loopback", lambda: loopback)
    app = AppTest.from_file(str(ROOT / "pages" / "score.py"), default_timeout=120).run()
    assert not app.exception
    risky = {"URL", "Variable that holds the key", "Or the path of a file on this machine"}
    assert {field.label for field in app.text_input} & risky == (risky if loopback else set())
