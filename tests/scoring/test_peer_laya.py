"""The real `laya` library and `laya-serve`, on a tiny random checkpoint."""

import json

import pytest

from cutline.scoring.backends.option_budget import tokens_per_option
from cutline.scoring.messages import ScoringError
from cutline.scoring.models import add_model, edit_model
from cutline.scoring.score import plan_scoring, score
from cutline.scoring.stamps import folder_stamp
from tests.scoring.examples import EVERY_TYPE, QUEUE, URGENT, cases, codes, rows
from tests.scoring.peers import need, serving_app, write_tiny_laya

pytestmark = pytest.mark.peer


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    need("laya")
    return write_tiny_laya(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="module")
def agent(checkpoint):
    import laya

    return laya.load(str(checkpoint), device="cpu")


def options(count):
    return {"q": QUEUE | {"criteria": {f"{index}": "looks it up" for index in range(count)}}}


def assert_scored_like(agent, workspace, model):
    asked = cases(6, EVERY_TYPE)
    asked[0]["state"] = "far too long " * 100
    asked[1]["state"] = {"message": "as an object"}
    status = score(workspace, asked, model=model)
    assert (status.scored, status.truncated) == (6, 1)
    for case in asked:
        direct = agent.predict(case["state"], EVERY_TYPE)
        query = (
            f"SELECT p, probabilities, truncated, input_tokens FROM scored WHERE id = '{case['id']}' ORDER BY question"
        )
        mood, queue, urgent = rows(workspace, query)
        assert urgent[0] == pytest.approx(direct["answers"]["urgent"]["noul"], abs=2e-4)
        for stored, name in ((mood, "mood"), (queue, "queue")):
            assert stored[1] == pytest.approx(list(direct["answers"][name]["probabilities"].values()), abs=2e-4)
        assert urgent[2:] == (direct["usage"]["truncated"], direct["usage"]["input_tokens"])


def test_in_process(workspace, checkpoint, agent):
    add_model(workspace, "laya", backend="laya", source=str(checkpoint), settings={"device": "cpu"})
    assert_scored_like(agent, workspace, "laya")
    [(version,)] = rows(workspace, "SELECT DISTINCT version FROM scored")
    assert version == f"folder@{folder_stamp(str(checkpoint))}"
    status = score(workspace, cases(1, options(200), first=10) + cases(2, options(50), first=11), model="laya")
    assert (status.scored, status.failed) == (2, 1)


@pytest.mark.parametrize("count", [2, 10, 11, 12, 20, 50, 100])
def test_the_option_budget_is_foreseen_as_laya_applies_it(workspace, checkpoint, agent, count):
    from laya.common import build_head

    question = options(count)["q"]
    applied = build_head(agent.tok, {"t": "choice", "ins": "Which?", "crit": question["criteria"]}, 192)[2]
    lengths = [len(f" {key}: {text}") for key, text in question["criteria"].items()]
    assert tokens_per_option(lengths, 192) == applied["tokens_per_option"]
    add_model(workspace, "laya", backend="laya", source=str(checkpoint))
    plan = plan_scoring(workspace, cases(1, options(count)), model="laya")
    assert ("options_cut" in codes(plan)) == (applied["tokens_per_option"] is not None)
    cuts = [notice.message for notice in plan.warnings if notice.code == "options_cut"]
    assert all(f"keeps {applied['tokens_per_option']} tokens" in message for message in cuts)


@pytest.mark.parametrize("length", [106, 107])
def test_a_cut_question_is_foreseen_and_marked_as_laya_cuts_it(workspace, checkpoint, agent, length):
    from laya.common import build_head

    heads = [build_head(agent.tok, {"t": "noul", "ins": "x" * (length - 1) + end}, 192)[0] for end in "ab"]
    add_model(workspace, "laya", backend="laya", source=str(checkpoint))
    status = score(workspace, cases(1, {"q": URGENT | {"instructions": "x" * length}}), model="laya")
    assert codes(status) == ({"instructions_cut", "truncated"} if heads[0] == heads[1] else set())


def test_laya_serve(workspace, checkpoint, agent, monkeypatch):
    need("fastapi", "uvicorn")
    from laya.serve import create_app

    folders = dict.fromkeys(("english", "multilingual", "typed-decisions"), str(checkpoint))
    env = {"LAYA_DEVICE": "cpu", "LAYA_MODELS": "english"}
    env |= {"LAYA_EXTRA_MODELS": json.dumps(folders), "LAYA_API_KEY": "made-up"}
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    with serving_app(create_app()) as url:
        add_model(workspace, "served", backend="systemone", url=url, source="english", key_variable="LAYA_KEY")
        monkeypatch.setenv("LAYA_KEY", "mistyped")
        with pytest.raises(ScoringError, match="HTTP 401"):
            score(workspace, cases(2, first=50), model="served")
        monkeypatch.setenv("LAYA_KEY", "made-up")
        assert_scored_like(agent, workspace, "served")
        assert rows(workspace, "SELECT DISTINCT version FROM scored") == [("english",)]
        status = score(workspace, cases(1, options(101), first=10) + cases(1, first=11), model="served")
        assert (status.scored, next(iter(status.failures))[:8]) == (1, "HTTP 413")

        wordy = {"q": URGENT | {"instructions": "x" * 200}}
        edit_model(workspace, "served", parameters={"head_max_len": 300})
        score(workspace, cases(1, wordy, first=20), model="served")
        [(tokens,)] = rows(workspace, "SELECT input_tokens FROM scored WHERE id = 'c20'")
        assert tokens == agent.predict("text 20", wordy, head_max_len=300)["usage"]["input_tokens"]
        assert tokens > agent.predict("text 20", wordy)["usage"]["input_tokens"]
