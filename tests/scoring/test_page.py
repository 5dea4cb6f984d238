import pytest
from streamlit.testing.v1 import AppTest

from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.schema.prices import Price
from cutline.scoring.jobs import Job
from cutline.scoring.messages import ScoringError
from cutline.scoring.models import add_model, edit_model, list_models
from cutline.scoring.runner import run_job
from cutline.scoring.score import score
from cutline.ui import page
from cutline.ui.score import cases as score_cases
from cutline.ui.score import models as score_models
from cutline.ui.score import setup_form
from cutline.ui.wording import worded
from tests.scoring.examples import cases, write_cases
from tests.scoring.test_reuse import cache_as_released
from tests.support import ROOT


@pytest.fixture
def show(workspace, monkeypatch):
    def run(*, loopback=True):
        monkeypatch.setattr(page, "own_workspace", lambda: workspace)
        monkeypatch.setattr("streamlit.page_link", lambda *_, **__: None)  # it needs the navigation
        for module in (score_cases, score_models, setup_form):
            monkeypatch.setattr(module, "on_loopback", lambda: loopback)
        app = AppTest.from_file(str(ROOT / "pages" / "score.py"), default_timeout=120).run()
        assert not app.exception
        return app

    return run


def control(app, label):
    return next(w for w in (*app.text_input, *app.text_area, *app.number_input, *app.button) if w.label == label)


@pytest.mark.parametrize("loopback", [True, False])
def test_paths_and_endpoints_are_offered_on_loopback_only(show, host, loopback):
    risky = {"URL", "Key variable", "Or the path of a file on this machine"}
    assert {field.label for field in show(loopback=loopback).text_input} & risky == (risky if loopback else set())


def test_messages_name_options_as_the_page_labels_its_controls(show, host, tmp_path):
    (file := tmp_path / "mail.csv").write_text("text,label\nHello,ham\n")
    app = show().text_input(key="score-path").set_value(str(file)).run()
    labels = {w.label.partition(":")[0] for w in (*app.text_input, *app.text_area, *app.number_input)}
    labels |= {w.label for w in (*app.selectbox, *app.multiselect)}
    names = ("url", "source", "key_variable", "concurrency", "parameters", "ask", "text", "positive", "sheet")
    mentions = [*map(Option, names), Option("settings", "timeout=SECONDS")]
    assert {worded(str(option)).strip("“”") for option in mentions} <= labels


def test_a_saved_model_is_edited_and_the_rest_of_it_stays(show, workspace, host):
    price = Price(input=1, output=2, cached_input=0.5)
    add_model(workspace, "m", preset="llama.cpp", url=host.url, concurrency=3, settings={"retries": 1}, price=price)
    [before] = list_models(workspace).models
    app = show().selectbox(key="score-edited").set_value("m").run()
    control(app, "Model id").set_value("newer")
    assert not control(app, "Save changes").click().run().exception
    [after] = list_models(workspace).models
    assert vars(after) == vars(before) | {"source": "newer"}


def test_a_job_in_which_every_case_fails_shows_its_cause_and_then_the_edit(show, workspace, host):
    host.respond = lambda body: (400, {"error": "Unknown *model*"})
    with pytest.raises(ScoringError):
        score(workspace, cases(2), model="m")
    edit_model(workspace, "m", source="other")
    app = show()
    assert any("badge[Failed]" in text.value for text in app.markdown)
    assert r"Unknown \*model\*. Check “Model id”." in app.error[0].value
    assert "Resume with the current set-up" in {button.label for button in app.button}


def test_a_cap_typed_just_before_the_click_is_the_one_that_holds(show, workspace, host, monkeypatch):
    monkeypatch.setattr(Job, "launch", run_job)
    workspace.settings.set_price("m", Price(per_call=1))
    score(workspace, cases(9), model="m", max_cost=4)
    app = show()
    control(app, "New cap in dollars").set_value(5.0)
    control(app, "Resume").click().run()
    assert len(host.bodies) == 5


@pytest.mark.parametrize("path", ["~no such user/cases.py", f"/{'x' * 5000}.py"], ids=["home", "long"])
def test_a_path_that_cannot_exist_is_explained(show, workspace, host, path):
    app = show().text_input(key="score-path").set_value(path).run()
    assert not app.exception and "Cannot use the path" in app.error[0].value
    for backend, source in (("classifier", path), ("function", f"{path}:guard")):
        with pytest.raises(InputError, match="Cannot use the path"):
            add_model(workspace, "local", backend=backend, source=source)


def test_a_table_is_mapped_with_the_data_pages_controls_and_shown_as_read(show, host, tmp_path):
    (file := tmp_path / "mail.csv").write_text("ticket_id,text,label\nT-7,Hello,ham\nT-9,Win,spam\nT-12,Pay,scam\n")
    app = show().text_input(key="score-path").set_value(str(file)).run()
    boxes = {box.label: box for box in (*app.selectbox, *app.multiselect)}
    chosen = [boxes[label].value for label in ("Case id", "Text", "Gold (the right answer)")]
    assert chosen == ["ticket_id", ["text"], ["label"]]
    boxes["Positive label"].set_value(["spam", "scam"])
    control(app, "Question").set_value("Is it unwanted?").run()
    written, read = (table.value for table in app.dataframe[:2])
    assert list(written["ticket_id"]) == list(read["id"]) == ["T-7", "T-9", "T-12"]
    assert list(read["gold"]) == ["false", "true", "true"]
    assert not app.error and not control(app, "Start scoring").disabled


@pytest.mark.parametrize(
    ("name", "header", "track"),
    [
        ("tickets (1).csv", "id,text", "tickets"),
        ("tickets (1).csv", "lang,text", "tickets"),
        ("tickets-week2.csv", "id,text", "tickets"),
        ("tickets-week2.csv", "lang,text", ""),
        ("tickets (1).csv", "track,text", ""),
    ],
)
def test_a_copy_or_a_later_file_is_offered_its_track(show, workspace, host, tmp_path, name, header, track):
    score(workspace, [case | {"track": "tickets"} for case in cases(2)], model="m")
    (file := tmp_path / name).write_text(f"{header}\nx,Hello\n")
    assert control(show().text_input(key="score-path").set_value(str(file)).run(), "Track").value == track


def test_estimated_scores_can_be_paid_for_again(show, workspace, host, tmp_path):
    cache_as_released(workspace, host, cases(1), [{"type": "noul", "p": 1.0, "confidence": 0.9}])
    app = show().text_input(key="score-path").set_value(str(write_cases(tmp_path / "t.jsonl", cases(1)))).run()
    assert control(app, "Load from the cache")
    assert control(app.checkbox(key="score-again").check().run(), "Start scoring")
