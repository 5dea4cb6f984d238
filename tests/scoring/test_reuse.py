"""Which cached replies are still used, above all those that the first release cached."""

import hashlib
import json
import os
import shutil
from dataclasses import replace

import pytest

from cutline.scoring.backends import chat
from cutline.scoring.cache import Cache, cache_key
from cutline.scoring.messages import Answer, Reply, Request
from cutline.scoring.reuse import ModelCache
from cutline.scoring.score import score
from cutline.scoring.setups import ModelSetup
from cutline.scoring.variants import Item
from tests.scoring.examples import URGENT, cases, chat_reply, codes, rows

#: The start of the identity that the first release gave each back end's default set-up.
RELEASED = {
    "systemone": "7eb80851ec4e727d",
    "decisions": "f4b97a657be01d99",
    "chat": "cdf8028699f67298",
    "laya": "387aa8ebaf5a838c",
    "embedding": "9266eb867ed96de3",
    "cross-encoder": "62f289f9931ce201",
    "instruct": "1adce30c8915bde9",
}
REQUEST = Request("text 0", {"urgent": URGENT})
YES_NO = Reply({"urgent": Answer("noul", p=0.7)}, "old@1", input_tokens=40)
CHOICE = Reply({"urgent": Answer("choice", choice="a", probabilities={"a": 1.0})}, "old@1", input_tokens=40)


def identity(backend, **options):
    return ModelSetup.create("m", backend=backend, **options).identity()


@pytest.mark.parametrize("backend", RELEASED)
def test_released_keys_are_still_looked_up(backend):
    setup = ModelSetup.create("m", backend=backend)
    assert (setup.first_identity() or setup.identity()).startswith(RELEASED[backend])
    assert (setup.first_identity() is None) == (backend in ("systemone", "decisions", "chat", "laya"))


def test_half_precision_and_a_named_gpu_have_keys_of_their_own():
    changes = ({}, {"device": "cpu", "dtype": "float32"}, {"dtype": "bfloat16"}, {"device": "cuda"})
    plain, stated, half, gpu = (ModelSetup.create("m", backend="embedding", settings=change) for change in changes)
    assert plain.identity() == stated.identity()
    assert len({plain.identity(), half.identity(), gpu.identity()}) == 3
    assert (half.first_identity(), gpu.first_identity()) == (None, None)


def test_a_folder_goes_by_its_contents(tmp_path):
    (folder := tmp_path / "a").mkdir()
    (folder / "model.safetensors").write_text("old")
    before, copy = identity("embedding", source=str(folder)), shutil.copytree(folder, tmp_path / "b")
    os.utime(copy / "model.safetensors", (0, 0))
    assert identity("embedding", source=str(copy)) == before
    (folder / "model.safetensors").write_text("newer")
    assert identity("embedding", source=str(folder)) != before


@pytest.mark.parametrize(
    ("backend", "labels", "reply", "kept"),
    [
        ("embedding", [], YES_NO, True),
        ("embedding", [], replace(YES_NO, input_tokens=300), False),
        ("cross-encoder", ["LABEL_0"], CHOICE, True),
        ("cross-encoder", ["neutral", "entailment"], YES_NO, True),
        ("cross-encoder", ["neutral", "entailment"], CHOICE, False),
        ("cross-encoder", ["NEGATIVE", "POSITIVE"], YES_NO, False),
        ("instruct", [], YES_NO, False),
    ],
)
def test_a_released_reply_is_kept_unless_it_may_be_wrong(tmp_path, backend, labels, reply, kept):
    (folder := tmp_path / "model").mkdir()
    (folder / "config.json").write_text(json.dumps({"id2label": dict(enumerate(labels))}))
    (folder / "sentence_bert_config.json").write_text('{"max_seq_length": 256}')
    setup = ModelSetup.create("m", backend=backend, source=str(folder))
    with Cache(tmp_path) as cache:
        cache.keep([(cache_key(released_identity(setup, folder), REQUEST.text()), reply)])
        item = Item.of(REQUEST, setup.identity(), place=("t", "c0", "base"))
        expected = {item.key: replace(reply, version=f"folder@{setup.stamp()}")} if kept else {}
        assert ModelCache(cache, setup).find([item]) == expected
        os.utime(folder / "config.json", (0, 0))
        assert ModelCache(cache, setup).find([item]) == expected


def released_identity(setup, folder):
    files = sorted((path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in folder.iterdir())
    shaping = {
        "embedding": {"max_tokens": 512, "compare": "", "scale": 20.0, "midpoint": 0.35, "pooling": "mean"},
        "cross-encoder": {"max_tokens": 512, "compare": "", "first": "state"},
        "instruct": {"max_tokens": 1024},
    }[setup.backend] | {"revision": ""}
    facts = [setup.backend, 1, "", str(folder), hashlib.sha256(json.dumps(files).encode()).hexdigest()[:12], shaping]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def test_a_score_that_was_scaled_up_from_nothing_is_withdrawn_without_paying_again(workspace, host, monkeypatch):
    setup = ModelSetup.create("m", backend="chat", url=host.url)
    host.respond = lambda body: chat_reply(Yes=8e-10 if "text 0" in str(body) else 0.5, Other=0.4)
    with monkeypatch.context() as released:
        released.setattr(chat, "LEAST_LABEL_MASS", 0)
        first = score(workspace, cases(2), model=setup)
    assert rows(workspace, "SELECT p FROM scored") == [(1.0,), (1.0,)]
    [stale] = [notice for notice in score(workspace, cases(2), model=setup).warnings if notice.code == "stale_scores"]
    assert stale.message.startswith(f"Import {first.import_number} still holds an earlier score for 1 answer")
    workspace.undo(first.import_number)
    assert codes(score(workspace, cases(2), model=setup)) == {"unanswered"}
    assert (len(host.bodies), rows(workspace, "SELECT p FROM answers ORDER BY id")) == (2, [(None,), (1.0,)])
