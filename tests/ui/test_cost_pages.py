import pytest
from streamlit.testing.v1 import AppTest

from cutline.schema.errors import InputError
from cutline.ui.costs.prices import read_amount
from tests.support import ROOT


def shown(script):
    import runpy

    from cutline.ui import page, url_state

    url_state.arrive("costs")
    with page.explained():
        runpy.run_path(script)


@pytest.mark.parametrize(
    ("name", "address", "words"),
    [
        ("review_cost", {"flagging": "1", "judging": "1", "certify": "0"}, "Against the reviewer alone"),
        ("review_cost", {"reviewer": "(assumed)"}, "state the reviewer's price"),
        ("review_cost", {"track": "tool-choice"}, "Choose a positive class"),
        ("review_cost", {"use": "gate", "on_low": "retrieve"}, "needed more retrieval"),
        ("cascade", {"first": "minilm", "middle": "ms-marco", "search": "0"}, "Where the cases go"),
    ],
)
def test_views_open_on_the_demo(demo, monkeypatch, name, address, words):
    monkeypatch.setenv("CUTLINE_WORKSPACE", str(demo.root))
    app = AppTest.from_function(shown, args=(str(ROOT / "pages" / f"{name}.py"),), default_timeout=120)
    app.query_params.update(address)
    app.run()
    assert not app.exception and not app.error
    assert any(words in element.value for element in (*app.subheader, *app.info, *app.markdown))


def test_typed_amounts():
    assert [read_amount(text, "Price") for text in ("", " $0.005", "2,000,000", "1e-5")] == [None, 0.005, 2e6, 1e-5]
    assert read_amount("2.9%", "Share", percent=True) == 0.029
    for text in ("0,005", "1,5", "nan", "-1", "free"):
        with pytest.raises(InputError, match="Nothing was saved"):
            read_amount(text, "Price")
