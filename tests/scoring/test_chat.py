"""The chat back end, against loopback imitations of its hosts. No preset's own address is used."""

import pytest

from cutline.schema.prices import Price
from cutline.scoring.models import add_model
from cutline.scoring.parameters import as_pairs, with_changes
from cutline.scoring.presets import PRESETS
from cutline.scoring.score import plan_scoring, score
from cutline.scoring.setups import ModelSetup
from cutline.scoring.trial import try_case
from tests.scoring.examples import QUEUE, URGENT, ask, cases, chat_reply, rows
from tests.support import cutline

ANSWER = chat_reply(Yes=0.6, No=0.2)
THINKING = chat_reply(**{"<think>": 0.999, "Yes": 8e-10})
NO_LOGPROBS = {"choices": [{"message": {"content": "Yes"}, "logprobs": None}]}


def test_labels_add_up_over_case_and_space(host):
    host.respond = lambda body: chat_reply(Paris=0.3, Yes=0.2, _yes=0.05, YES=0.05, No=0.1, Not=0.1, B=0.15, _a=0.05)
    reply = ask(host, "chat", {"urgent": URGENT, "queue": QUEUE})
    assert (reply.answers["urgent"].p, reply.answers["urgent"].confidence) == pytest.approx((0.75, 0.4))
    assert reply.answers["queue"].probabilities == pytest.approx({"sales": 0.25, "bugs": 0.75, "hr": 0}, abs=1e-9)
    assert (reply.input_tokens, reply.output_tokens) == (60, 2)
    assert ask(host, "chat", {"q": URGENT}, min_label_mass=0.5).answers["q"].p is None


def test_without_a_label_it_is_unscored_and_without_logprobs_it_fails(host):
    host.respond = lambda body: chat_reply(Paris=0.9)
    assert "begins with 'Paris'" in ask(host, "chat", {"q": URGENT}).answers["q"].error
    empty = {"choices": [{"logprobs": {"content": []}}]}
    for served in (NO_LOGPROBS, empty, chat_reply()):
        host.respond = lambda body, served=served: served
        assert "no log-probabilities" in ask(host, "chat", {"q": URGENT}).error
    many = QUEUE | {"criteria": dict.fromkeys(map(str, range(27)))}
    assert "at most 26" in ask(host, "chat", {"first": URGENT, "q": many}).error
    assert len(host.bodies) == 4


def test_a_model_that_thinks_is_unscored_with_the_reason_and_the_remedy(workspace, host):
    host.respond = lambda body: THINKING if body["messages"][0]["content"].startswith("text 1") else ANSWER
    add_model(workspace, "m", backend="chat", url=host.url)
    [notice] = score(workspace, cases(2), model="m").warnings
    assert "begins with '<think>'" in notice.message
    assert "reasoning_effort" in notice.message
    assert rows(workspace, "SELECT id, p FROM answers ORDER BY id") == [("c0", pytest.approx(0.75)), ("c1", None)]
    assert "reasoning_effort" in try_case(workspace, "m", "text 1", {"urgent": URGENT}).warnings[0].message


def openai(body):
    if "max_tokens" in body or ("reasoning_effort" in body) != body["model"].startswith("gpt-6"):
        return 400, {"error": {"message": "Unsupported parameter"}}
    return ANSWER


def azure(body):
    return (400, {"error": {"message": "top_logprobs must be at most 5"}}) if body["top_logprobs"] > 5 else openai(body)


def openrouter(body):
    return ANSWER if body.get("provider", {}).get("require_parameters") is True else NO_LOGPROBS


def ollama(body):
    return ANSWER if (body.get("reasoning_effort"), body.get("max_tokens")) == ("none", 1) else THINKING


def templated(body):
    return ANSWER if body.get("chat_template_kwargs") == {"enable_thinking": False} else THINKING


@pytest.mark.parametrize(
    ("preset", "source", "imitation", "path"),
    [
        ("openai", "gpt-6-luna", openai, "/v1"),
        ("openai", "gpt-4o-mini", openai, "/v1"),
        ("azure", "gpt-6-luna", azure, "/openai/v1"),
        ("openrouter", "qwen/qwen3", openrouter, "/api/v1"),
        ("ollama", "qwen3", ollama, "/v1"),
        ("vllm", "qwen3", templated, "/v1"),
        ("llama.cpp", "qwen3", templated, "/v1"),
    ],
)
def test_a_preset_sends_what_its_host_needs(workspace, host, monkeypatch, preset, source, imitation, path):
    monkeypatch.setenv(PRESETS[preset].key_variable or "UNUSED", "made-up")
    host.respond = imitation
    add_model(workspace, "m", preset=preset, source=source, url=host.url.removesuffix("/v1/systemone"))
    assert try_case(workspace, "m", "text", {"q": URGENT}).probabilities["q"]["true"] == pytest.approx(0.75)
    assert host.paths == [f"{path}/chat/completions"]
    assert "made-up" not in str(host.headers[0])


def test_a_presets_key_is_for_its_own_hosts():
    hosts = ("a.openai.azure.com", "openai.azure.com.invalid")
    keys = [ModelSetup.create("m", preset="azure", url=f"https://{host}").key_variable for host in hosts]
    assert keys == ["AZURE_OPENAI_API_KEY", ""]
    assert ModelSetup.create("m", preset="openrouter").key_variable == "OPENROUTER_API_KEY"


def test_any_parameter_is_sent_and_is_part_of_the_key(workspace, host):
    host.respond = lambda body: ANSWER
    typed = ("seed=7", 'provider.order=["a"]', "user=ann", "max_tokens=2", "reasoning_effort=null")
    options = [word for pair in typed for word in ("--param", pair)]
    cutline(workspace, "models", "add", "m", "--preset", "ollama", "--url", host.url, *options)
    score(workspace, cases(1), model="m")
    sent = {name: host.bodies[0][name] for name in host.bodies[0].keys() - {"model", "messages", "logprobs"}}
    assert sent == {"seed": 7, "provider": {"order": ["a"]}, "user": "ann", "max_tokens": 2, "top_logprobs": 20}
    for seed, new in ((8, 1), (7, 0)):
        cutline(workspace, "models", "edit", "m", "--param", f"seed={seed}")
        assert plan_scoring(workspace, cases(1), model="m").new == new


def test_parameters_survive_being_shown_and_typed_back():
    parameters = {"a": {"b": False, "c": {}}, "text": "7", "word": "none", "odd": {"x.y": 1}, "stop": ["=", "\n"]}
    assert with_changes({}, dict(pair.split("=", 1) for pair in as_pairs(parameters))) == parameters


def test_a_host_that_ignores_the_limit_gets_it_under_its_older_name(host):
    [choice] = ANSWER["choices"]
    whole = ANSWER | {"choices": [choice | {"logprobs": {"content": choice["logprobs"]["content"] * 30}}]}
    host.respond = lambda body: ANSWER if "max_tokens" in body else whole
    assert ask(host, "chat", {"a": URGENT, "b": URGENT}).problem is None
    assert [body.get("max_tokens") for body in host.bodies] == [None, 1]


def test_an_error_inside_a_200_is_read_and_retried(host):
    down = {"code": 502, "message": "Provider returned error"}
    script = iter([{"error": down}, {"choices": [{"finish_reason": "error", "error": down}]}, ANSWER])
    host.respond = lambda body: next(script)
    assert ask(host, "chat", {"q": URGENT}).answers["q"].p == pytest.approx(0.75)
    host.respond = lambda body: {"error": {"code": 400, "message": "Too long"}}
    assert (ask(host, "chat", {"q": URGENT}).error, len(host.bodies)) == ("HTTP 400: Too long", 4)


def test_cached_tokens_cost_the_same_in_the_job_and_in_a_study(workspace, host):
    usage = {"prompt_tokens": 100, "completion_tokens": 1}
    usage["prompt_tokens_details"] = {"cached_tokens": 60, "cache_write_tokens": 10}
    host.respond = lambda body: ANSWER | {"usage": usage}
    add_model(workspace, "m", backend="chat", url=host.url, price=Price(input=10, output=0, cached_input=1))
    cutline(workspace, "price", "m", "--cache-write", 20)
    each = 30 * 10 + 60 * 1 + 10 * 20
    assert score(workspace, cases(4), model="m").spent == pytest.approx(4 * each / 1e6)
    add_model(workspace, "screen", backend="systemone", url=host.url, price=Price(per_call=0))
    host.respond = lambda body: None
    score(workspace, cases(4), model="screen")
    review = cutline(workspace, "review", "--screen", "screen", "--reviewer", "m", "--threshold", 0.5)
    assert review["reviewer_only"]["cost_per_million"] == pytest.approx(each)
