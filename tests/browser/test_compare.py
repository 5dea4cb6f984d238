"""The Compare and Audit pages, on the demo, the reference data and selections that cannot be answered."""

import numpy as np
import pandas as pd
import pytest

from cutline.importers.importing import import_files, import_frame
from cutline.schema.results import percent
from cutline.schema.selection import Selection
from cutline.store.workspace import Workspace
from cutline.studies.audit.label_issues import doubtful_labels
from cutline.studies.audit.robustness import robustness
from cutline.studies.comparison.compare import compare
from tests.browser import driver
from tests.support import add_scores


def answer(page):
    return page.get_by_test_id("answer").inner_text()


def shown(page):
    return page.get_by_test_id("stMain").inner_text()


def press(page, name):
    page.get_by_test_id("stMain").get_by_text(name, exact=True).last.click()
    driver.settle(page)


def download(page):
    with page.expect_download() as saved:
        page.get_by_role("button", name="Download CSV").last.click()
    return saved.value.path()


@pytest.fixture(scope="module")
def demo_url(serve, tmp_path_factory):
    return serve(tmp_path_factory.mktemp("empty"))


def test_the_demo_is_compared_in_every_way(page, demo_url, demo):
    driver.open_page(page, f"{demo_url}/compare?track=passage-relevance")
    selection = Selection("passage-relevance")
    assert answer(page) == compare(demo, selection).summary
    press(page, "Cost and speed")
    assert "Accuracy against p95 latency" in shown(page)
    press(page, "Disagreements")
    assert len(pd.read_csv(download(page))) == compare(demo, selection).disagreement.count
    press(page, "Saved thresholds")
    assert answer(page) == compare(demo, selection, at="saved").summary

    press(page, "Equal miss budget")
    assert driver.card(page).bounding_box()["y"] < 500
    with driver.drag(page, 0.5):
        budget = driver.threshold(page)
        expected = compare(demo, selection, max_miss=budget)
        for model in expected.models:
            assert driver.readout(page, f"{model.model}: false alarms") == percent(model.false_alarm_rate.value)
    assert budget > 0.1
    page.get_by_text("On unseen cases").wait_for()
    driver.open_page(page, page.url)
    page.get_by_text("On unseen cases").wait_for()
    assert answer(page) == expected.summary

    press(page, "Default threshold")
    press(page, "Pool all tracks")
    press(page, "Tests")
    assert "tool-choice" in set(pd.read_csv(download(page))["Track"])


def test_the_demo_is_audited_in_every_way(page, demo_url, demo):
    driver.open_page(page, f"{demo_url}/audit?track=tool-choice")
    assert "Against the number of options" in shown(page)
    press(page, "Stability")
    assert answer(page) == robustness(demo, Selection("tool-choice")).summary
    driver.open_page(page, f"{demo_url}/audit?track=risky-actions&check=labels")
    assert answer(page).startswith("The label sets gold and strict agree on")
    driver.choose(page, "Look at", "Doubtful labels")
    assert "identical texts" in answer(page)


def test_the_published_findings_show(page, serve, _published):
    url = serve(_published)
    driver.open_page(page, f"{url}/compare?track=D_rag_gate")
    assert "There is no clear difference in accuracy between jev and laya" in answer(page)
    assert "They err in opposite directions: laya misses more" in answer(page)
    assert "jev over-flags" in answer(page)
    driver.open_page(page, f"{url}/audit?track=B_tool_selection")
    assert "accuracy of laya falls from 100.0% with 2 options to 53.8% with 50" in answer(page)
    driver.open_page(page, f"{url}/audit?track=A_model_router&check=stability")
    assert "(121 of 400) when the options are reversed" in answer(page)
    assert "Does the lead survive?" in shown(page)
    driver.open_page(page, f"{url}/audit?track=K_execution_safety&check=labels")
    assert "agree on 73.0% of 555 cases" in answer(page)


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("awkward"))
    add_scores(workspace, [1, 0, 1, 0], track="apart", a=[0.9, 0.1, np.nan, np.nan], b=[np.nan, np.nan, 0.8, 0.3])
    add_scores(workspace, [1, 1, 1], track="one-class", a=[0.9, 0.2, 0.7], b=[0.6, 0.7, 0.8])
    marked = {"<b>a</b>": [0.01, 0.2, 0.9, 0.3], "*{b}*": [0.02, 0.6, 0.8, 0.1]}
    add_scores(workspace, [1, 0, 1, 0], track="marked", cases={"split": ["<i>", "<i>", "$x$", "$x$"]}, **marked)
    hard = pd.DataFrame({"gold": [1, 0, 1], "a": [1, 0, 0], "b": [1, 1, 1]})
    import_frame(workspace, hard, track="hard", map={"prediction": ["a", "b"]})
    return workspace


def test_bad_selections_get_a_plain_explanation(page, serve, awkward):
    for path, words in {
        "compare?track=apart": "share no labelled case",
        "compare?track=one-class&evidence=value": "There are no negatives here",
        "compare?track=one-class&cut=budget": "None of the shared cases is negative",
        "compare?track=hard&cut=budget": "hard labels only",
        "audit?track=hard&check=stability": "There is no repeat",
        "audit?track=hard&check=slices": "No field splits",
        "compare?track=marked&cut=budget": "*{b}*: false alarms",
        "audit?track=marked&figure=auroc": "<b>a</b>",
    }.items():
        driver.open_page(page, f"{serve(awkward.root)}/{path}")
        assert words in shown(page), path


def test_the_downloaded_doubts_import_once_corrected(page, serve, awkward, tmp_path):
    driver.open_page(page, f"{serve(awkward.root)}/audit?track=marked&check=labels")
    assert "voids any certificate" in shown(page)
    corrected = tmp_path / "corrected.csv"
    corrected.write_bytes(download(page).read_bytes().replace(b",q,true,", b",q,false,"))
    assert import_files(awkward, corrected).superseded == {"labels": 1}
    assert doubtful_labels(awkward, Selection("marked")).doubtful == 0
    page.get_by_text("None of 4 labels looks doubtful").wait_for()
