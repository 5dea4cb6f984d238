"""Every page, and every section of it, on tracks that cannot answer most questions: an explanation, never a crash."""

import json

import pytest
from streamlit.testing.v1 import AppTest

from cutline.store.workspace import Workspace
from cutline.ui.page import _open
from tests.support import ROOT, cutline

TABLES = {
    "one_row": "id,model,score,gold\n1,a,0.9,1\n1,b,0.4,1\n",
    "no_positives": "id,model,score,gold\n" + "".join(f"{i},{m},0.{i},0\n" for i in range(6) for m in "ab"),
    "all_tied": "id,model,score,gold,group\n" + "".join(f"{i},{m},0.5,{i % 2},g\n" for i in range(8) for m in "ab"),
    "hard_labels": "id,model,prediction,gold\n"
    + "".join(f"{i},{m},{'xyz'[i % 3]},x\n" for i in range(6) for m in "ab"),
    "unshared": "id,model,score,gold\n1,a,0.9,1\n2,a,0.2,0\n3,b,0.8,1\n4,b,0.1,0\n",
    "all_failed": "id,model,score,gold\n1,a,,1\n2,a,,0\n1,b,0.8,1\n2,b,0.1,0\n",
    "only_labels": "id,gold\nl1,1\nl2,0\n",
    "only_answers": "id,score\nz1,0.3\n",
}
NO_NEGATIVES, NO_POSITIVES, UNPAIRED = "There are no negatives", "There are no positives", "share no labelled case"
NO_CONFIDENCE, NONE_THE_SAME = "give no confidence to put a threshold on", "answered none of the same labelled cases"
ONE_LABEL_SET, NO_PRICE = "import a second set of gold answers", "its cost is unknown"
#: What each page must say of the first six tracks, in their order.
BY_TRACK = {
    "thresholds": (
        NO_NEGATIVES,
        NO_POSITIVES,
        "72 groups with a labelled positive",
        NO_CONFIDENCE,
        "against 1 now",
        "a has no usable answer",
    ),
    "calibration": (
        NO_NEGATIVES,
        NO_POSITIVES,
        "AUROC 0.50",
        "hard labels only",
        "4 labelled cases",
        "a has no usable answer",
    ),
    "compare": (NO_NEGATIVES, NO_POSITIVES, "do no better here than", "Commonest wrong answers", UNPAIRED, UNPAIRED),
    "audit": (*[ONE_LABEL_SET] * 3, "hard labels only, which count as confident", *[ONE_LABEL_SET] * 2),
    "review_cost": (
        "against 1 now",
        "against 0 now",
        "72 groups",
        "Choose a positive class",
        NONE_THE_SAME,
        "With no saved verdicts",
    ),
    "cascade": (
        NO_PRICE,
        "against 6 now",
        "More labels are unlikely to help",
        NO_CONFIDENCE,
        NONE_THE_SAME,
        NONE_THE_SAME,
    ),
}
WHOLE = {
    "overview": "Manual, but it flags everything",
    "data": "have no gold label",
    "score": "None yet",
    "agent_steps": "lack an effect, a pick or a pick's p",
    "export": "no target to test for 3 of 3",
}


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    workspace = Workspace(folder / "workspace")
    for track, text in TABLES.items():
        (folder / f"{track}.csv").write_text(text)
        cutline(workspace, "import", folder / f"{track}.csv", "--track", track)
    (folder / "agent.jsonl").write_text(json.dumps({"task": "t", "step": 0, "picks": [], "correct": True}) + "\n")
    cutline(workspace, "import", folder / "agent.jsonl")
    for track in ("one_row", "no_positives", "all_tied"):
        cutline(workspace, "evaluate", "--track", track, "--model", "a", "--threshold", 0.5, "--save")
    return workspace


def script(path):
    import runpy

    from cutline.ui import page, url_state

    url_state.arrive("page")
    with page.explained():
        runpy.run_path(path)


def walk(workspace, monkeypatch, page, **address):
    """Open the page, then press each button of each row of sections. Give what it showed first."""
    monkeypatch.setenv("CUTLINE_WORKSPACE", str(workspace.root))
    monkeypatch.setattr("streamlit.page_link", lambda *_, **__: None)  # it needs the navigation
    _open.clear()
    app = AppTest.from_function(script, args=(str(ROOT / "pages" / f"{page}.py"),), default_timeout=120)
    app.query_params.update(address | {"open": "all"})
    app.run()
    assert not app.exception
    shown = (*app.info, *app.error, *app.warning, *app.markdown, *app.caption)
    first, pressed = " ".join(element.value for element in shown).replace("\\", ""), set()
    while left := [(g, i) for g in app.button_group for i in range(len(g.options)) if (g.key, i) not in pressed]:
        group, index = left[-1]
        pressed.add((group.key, index))
        values = app.session_state["_offered"][group.key]
        group.set_value(values[index]).run()
        assert not app.exception, (group.key, values[index])
    return first


@pytest.fixture(autouse=True)
def _note_the_options(monkeypatch):
    """AppTest knows a button's caption, but takes its value."""
    import streamlit as st

    drawn = st.segmented_control

    def noted(label, options, **given):
        st.session_state.setdefault("_offered", {})[given.get("key")] = list(options)
        return drawn(label, options, **given)

    monkeypatch.setattr(st, "segmented_control", noted)


@pytest.mark.parametrize("track", list(TABLES)[:6])
@pytest.mark.parametrize("page", BY_TRACK)
@pytest.mark.slow
def test_an_awkward_track(awkward, monkeypatch, page, track):
    assert BY_TRACK[page][list(TABLES).index(track)] in walk(awkward, monkeypatch, page, track=track)


@pytest.mark.parametrize("page", WHOLE)
def test_an_awkward_workspace(awkward, monkeypatch, page):
    assert WHOLE[page] in walk(awkward, monkeypatch, page)


@pytest.mark.parametrize("page", [*BY_TRACK, "overview", "agent_steps", "export"])
def test_an_empty_workspace_says_what_to_do(workspace, monkeypatch, page):
    assert "Import saved outputs" in walk(workspace, monkeypatch, page, demo="0")
