"""Saved chat replies are read as a scoring job reads them."""

import json
import math

import numpy as np
import pytest

from cutline.importers.importing import import_files
from cutline.schema.selection import Selection

TRUTH = np.linspace(0.02, 0.98, 40)


def reply(place, word, mass, *, listed=True, **fields):
    token = {"token": word, "logprob": math.log(mass)}
    content = [token | {"top_logprobs": [token] * listed}]
    choice = {"message": {"content": word}, "logprobs": {"content": content}}
    return {"custom_id": f"{place:02}", "model": "c", "choices": [choice], **fields}


def load(workspace, path, replies, **options):
    path.write_text("".join(json.dumps(record) + "\n" for record in replies))
    import_files(workspace, path, track="t", model="m", **options)


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize(("yes", "no", "positive"), [("Yes", "No", None), ("spam", "ham", "spam")])
def test_replies_that_list_one_token_keep_their_probabilities(workspace, tmp_path, yes, no, positive, listed):
    words = [yes if p > 0.5 else no for p in TRUTH]
    replies = [
        reply(place, word, max(p, 1 - p), listed=listed, gold=word)
        for place, (word, p) in enumerate(zip(words, TRUTH, strict=True))
    ]
    load(workspace, tmp_path / "replies.jsonl", replies, positive=positive)
    assert np.sort(workspace.sample(Selection("t")).answers("m").score) == pytest.approx(TRUTH)


def test_a_routers_provider_and_its_charge_count(workspace, tmp_path):
    usage = {"cost": 0.01, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.2}}
    load(workspace, tmp_path / "replies.jsonl", [reply(0, "Yes", 0.9, provider="Together", usage=usage)])
    held = workspace.sql("SELECT version, cost FROM requests")
    assert (held.version[0], held.cost[0]) == ("c via Together", pytest.approx(0.21))
