"""Which cached replies are still used, and how those of earlier releases are read."""

import json
import os
import shutil
import sqlite3
import zlib

import pytest

from cutline.scoring.cache import Cache, cache_key
from cutline.scoring.messages import Request
from cutline.scoring.models import add_model
from cutline.scoring.score import plan_scoring, score
from cutline.scoring.setups import ModelSetup, saved_setup
from cutline.studies.tidying import redo_import, undo_import
from tests.scoring.examples import QUEUE, URGENT, cases, chat_reply, codes, rows, write_cases
from tests.support import add_scores, cutline

#: The start of the identity that every release has given the default set-up of each back end that is paid for.
RELEASED = {"systemone": "7eb80851ec4e727d", "decisions": "f4b97a657be01d99", "chat": "cdf8028699f67298"}


def identity(backend, **options):
    return ModelSetup.create("m", backend=backend, **options).identity()


@pytest.mark.parametrize("backend", RELEASED)
def test_released_keys_are_still_looked_up(backend):
    assert identity(backend).startswith(RELEASED[backend])


def test_a_hosts_limits_are_no_part_of_the_key():
    assert identity("chat", settings={"candidates": 5, "reply_tokens": 16}) == identity("chat")


def test_half_precision_and_a_named_gpu_have_keys_of_their_own():
    changes = ({}, {"device": "cpu", "dtype": "float32"}, {"dtype": "bfloat16"}, {"device": "cuda"})
    plain, stated, half, gpu = (ModelSetup.create("m", backend="embedding", settings=change) for change in changes)
    assert plain.identity() == stated.identity()
    assert len({plain.identity(), half.identity(), gpu.identity()}) == 3


def test_a_folder_goes_by_its_contents(tmp_path):
    (folder := tmp_path / "a").mkdir()
    (folder / "model.safetensors").write_text("old")
    before, copy = identity("embedding", source=str(folder)), shutil.copytree(folder, tmp_path / "b")
    os.utime(copy / "model.safetensors", (0, 0))
    assert identity("embedding", source=str(copy)) == before
    (folder / "model.safetensors").write_text("newer")
    assert identity("embedding", source=str(folder)) != before


def cache_as_released(workspace, host, records, answers, input_tokens=30):
    """Set up the chat model `m`, and store a reply for each case as format 1 did."""
    add_model(workspace, "m", backend="chat", url=host.url)
    model = saved_setup(workspace.settings, "m").identity()
    with Cache(workspace.root) as cache, sqlite3.connect(cache.path) as database:
        for case, answer in zip(records, answers, strict=True):
            key = cache_key(model, Request(case["state"], case["questions"]).text())
            reply = {"answers": dict.fromkeys(case["questions"], answer), "input_tokens": input_tokens}
            text = json.dumps(reply | {"latency_ms": 5.0})
            database.execute("INSERT INTO replies VALUES (?, ?, ?)", (key, text, zlib.crc32(key + text.encode())))


def test_replies_cached_as_0_or_1_get_their_ranking_back_unpaid_and_can_be_scored_again(workspace, host, tmp_path):
    old = [(1.0, 0.9), (1.0, 0.6), (0.0, 0.8), (0.75, 0.4)]
    cache_as_released(workspace, host, cases(4), [{"type": "noul", "p": p, "confidence": mass} for p, mass in old])
    command = ("score", write_cases(tmp_path / "t.jsonl", cases(4)), "--model", "m")
    [notice] = cutline(workspace, *command)["warnings"]
    assert notice["message"].startswith("In 3 cached requests") and "--rescore" in notice["message"]
    assert [p for (p,) in rows(workspace, "SELECT p FROM scored ORDER BY id")] == pytest.approx([0.9, 0.6, 0.2, 0.75])
    assert not host.bodies

    host.respond = lambda body: chat_reply(Yes=0.3, No=0.2)
    assert [cutline(workspace, *command, "--rescore")["scored"] for _ in range(2)] == [3, 0]
    assert [p for (p,) in rows(workspace, "SELECT p FROM scored ORDER BY id")] == pytest.approx([0.6, 0.6, 0.6, 0.75])
    assert plan_scoring(workspace, cases(4), model="m").warnings == ()


def test_a_cached_choice_leaves_its_unlisted_options_what_is_left_over(workspace, host):
    answer = {"type": "choice", "choice": "bugs", "probabilities": {"sales": 0, "bugs": 1, "hr": 0}, "confidence": 0.8}
    cache_as_released(workspace, host, records := cases(1, {"queue": QUEUE}), [answer])
    score(workspace, records, model="m")
    assert rows(workspace, "SELECT choice, probabilities FROM scored") == [("bugs", pytest.approx([0.1, 0.8, 0.1]))]


def test_a_cached_reply_to_a_cut_prompt_is_marked(workspace, host):
    records = [{"track": "t", "state": "many words " * 3000, "questions": {"q": URGENT}}]
    cache_as_released(workspace, host, records, [{"type": "noul", "p": 0.5, "confidence": 1}], input_tokens=2050)
    assert (score(workspace, records, model="m").truncated, host.bodies) == (1, [])


def test_a_score_that_was_scaled_up_from_nothing_is_withdrawn_without_paying_again(workspace, host):
    records = [case | {"id": f"{place:07}"} for place, case in enumerate(cases(2, {"q": URGENT}))]
    add_scores(workspace, [1, 0], m=[1.0, 0.7])
    answers = [{"type": "noul", "p": 1.0, "confidence": 8e-10}, {"type": "noul", "p": 0.7, "confidence": 0.5}]
    cache_as_released(workspace, host, records, answers)
    held = "SELECT p FROM answers ORDER BY id"
    assert codes(score(workspace, records, model="m")) == {"unanswered", "scores_withdrawn"}
    assert (host.bodies, rows(workspace, held)) == ([], [(None,), (0.7,)])
    assert codes(score(workspace, records, model="m")) == {"unanswered"}
    undo_import(workspace)
    assert rows(workspace, held) == [(1.0,), (0.7,)]
    redo_import(workspace)
    assert rows(workspace, held) == [(None,), (0.7,)]
