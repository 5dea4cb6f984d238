"""The vendors' own clients as witnesses: they send what we send, and read a reply as we read it."""

import json

import pytest

from cutline.policy.signals import read_answer, unwrap
from cutline.scoring.backends import open_backend
from cutline.scoring.messages import Request
from cutline.scoring.setups import ModelSetup
from tests.scoring.examples import EVERY_TYPE, MOOD, QUEUE, URGENT, chat_reply
from tests.scoring.peers import need

pytestmark = pytest.mark.peer


@pytest.fixture
def ours(host, monkeypatch):
    monkeypatch.setenv("TEST_KEY", "made-up")

    def ask(backend, request):
        url = host.url.removesuffix("/systemone")
        return open_backend(ModelSetup.create("m", backend=backend, url=url, key_variable="TEST_KEY")).answer(
            [request]
        )[0]

    return ask


def assert_same_requests(host):
    assert host.bodies[0] == host.bodies[1]
    assert host.paths[0] == host.paths[1]
    for header in ("Authorization", "Content-Type"):
        assert host.headers[0][header] == host.headers[1][header]


def test_typesafe_sdk(host, ours):
    need("typesafe_sdk")
    from typesafe_sdk import Choice, Noul, Score, TypeSafeClient

    state = {"message": "Ça brûle", "tags": [1, 2]}
    questions = {
        "urgent": Noul(instructions=URGENT["instructions"]),
        "queue": Choice(instructions=QUEUE["instructions"], criteria=QUEUE["criteria"]),
        "mood": Score(instructions=MOOD["instructions"], criteria=MOOD["criteria"]),
    }
    with TypeSafeClient(
        api_key="made-up", base_url=host.url.removesuffix("/v1/systemone"), compression=False
    ) as client:
        theirs = client.system_one(state, questions, model="m")
    reply = ours("systemone", Request(state, EVERY_TYPE))
    assert_same_requests(host)
    assert len({json.dumps(body["questions"]["queue"]["criteria"]) for body in host.bodies}) == 1
    assert reply.answers["urgent"].p == theirs.answers["urgent"].noul
    assert reply.answers["queue"].probabilities == theirs.answers["queue"].probabilities
    assert list(reply.answers["mood"].probabilities.values()) == list(theirs.answers["mood"].probabilities.values())
    assert (reply.version, reply.input_tokens) == (theirs.model, theirs.usage.input_tokens)


def test_openai_decisions(host, ours):
    need("openai")
    from openai import OpenAI
    from openai.types.decision import Decision
    from openai.types.decision_create_params import DecisionCreateParams
    from pydantic import TypeAdapter

    picks = [{"value": value, "probability": p} for value, p in (("sales", 0.1), ("bugs", 0.7), ("hr", 0.2))]
    levels = [{"value": level, "label": str(level), "probability": p} for level, p in enumerate((0.5, 0.3, 0.2))]
    details = {"input_tokens_details": {"cache_write_tokens": 0, "cached_tokens": 0}}
    details["output_tokens_details"] = {"reasoning_tokens": 0}
    served = {
        "model": "d-1",
        "answers": [
            {"type": "predicate", "name": "urgent", "probability": 0.8},
            {"type": "choice", "name": "queue", "choice": "bugs", "confidence": 0.55, "probabilities": picks},
            {"type": "score", "name": "mood", "score": 0.7, "confidence": 0.25, "probabilities": levels},
        ],
        "usage": {"input_tokens": 40, "output_tokens": 0, "total_tokens": 40, **details},
    }
    Decision.model_validate(served)
    host.respond = lambda body: served
    choices = [{"value": "sales", "description": "Buying"}, {"value": "bugs"}, {"value": "hr", "description": "Staff"}]
    scale = [{"label": str(level), "description": text} for level, text in enumerate(MOOD["criteria"])]
    questions = [
        {"type": "predicate", "name": "urgent", "instructions": "Is this urgent?"},
        {"type": "choice", "name": "queue", "instructions": "Which queue?", "choices": choices},
        {"type": "score", "name": "mood", "instructions": "How angry?", "levels": scale},
    ]
    with OpenAI(api_key="made-up", base_url=host.url.removesuffix("/systemone")) as client:
        theirs = client.decisions.create(model="m", input="Help", questions=questions)
    reply = ours("decisions", Request("Help", EVERY_TYPE))
    assert_same_requests(host)
    understood = (adapter := TypeAdapter(DecisionCreateParams)).validate_python(host.bodies[1])
    assert json.loads(adapter.dump_json(understood, warnings=False)) == host.bodies[1]
    assert reply.answers["urgent"].p == theirs.answers[0].probability
    for name in ("queue", "mood"):
        raw = read_answer(unwrap(theirs.model_dump()), name, yes_no=False)
        assert raw.probabilities == reply.answers[name].probabilities
    assert reply.answers["queue"].probabilities == {
        probability.value: probability.probability for probability in theirs.answers[1].probabilities
    }
    assert reply.answers["mood"].probabilities == {
        str(probability.value): probability.probability for probability in theirs.answers[2].probabilities
    }


def test_openai_chat(host, ours):
    need("openai")
    from openai import OpenAI

    host.respond = lambda body: {"choices": [{"message": {"refusal": "No."}}]}
    messages = [{"role": "user", "content": "Help\n\nIs this urgent?\nAnswer yes or no."}]
    with OpenAI(api_key="made-up", base_url=host.url.removesuffix("/systemone")) as client:
        client.chat.completions.create(
            model="m", messages=messages, logprobs=True, top_logprobs=20, max_completion_tokens=1
        )
    assert ours("chat", Request("Help", {"q": URGENT})).answers["q"].error == "refused"
    assert_same_requests(host)


def test_azure_and_its_cached_tokens(host, monkeypatch):
    need("openai")
    from openai import AzureOpenAI

    monkeypatch.setenv("TEST_KEY", "made-up")
    details = {"prompt_tokens_details": {"cached_tokens": 20, "cache_write_tokens": 5}}
    host.respond = lambda body: (served := chat_reply(Yes=0.9)) | {"usage": served["usage"] | details}
    base, messages = host.url.removesuffix("/v1/systemone"), "Help\n\nIs this urgent?\nAnswer yes or no."
    with AzureOpenAI(api_key="made-up", azure_endpoint=base, api_version="1") as client:
        terms = {"logprobs": True, "top_logprobs": 5, "max_completion_tokens": 16, "reasoning_effort": "none"}
        theirs = client.chat.completions.create(
            model="gpt-6", messages=[{"role": "user", "content": messages}], **terms
        )
    url = f"{base}/openai/deployments/gpt-6?api-version=1"
    setup = ModelSetup.create("gpt-6", preset="azure", url=url, key_variable="TEST_KEY")
    [reply] = open_backend(setup).answer([Request("Help", {"q": URGENT})])
    assert_same_requests(host)
    assert [headers["api-key"] for headers in host.headers] == ["made-up"] * 2
    counted = theirs.usage.prompt_tokens_details
    assert (reply.cached_tokens, reply.cache_write_tokens) == (counted.cached_tokens, counted.cache_write_tokens)
