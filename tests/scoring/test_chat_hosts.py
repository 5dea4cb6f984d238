"""What today's chat hosts refuse, leave out and misreport, against loopback imitations of their recorded replies."""

import json
import math

import numpy as np
import pytest

from cutline.schema.chat_replies import Candidates
from cutline.schema.prices import Price
from cutline.scoring.backends.cut_prompts import was_cut
from cutline.scoring.limits import within_limit
from cutline.scoring.messages import ScoringError
from cutline.scoring.models import add_model
from cutline.scoring.score import plan_scoring, resume_job, score
from cutline.scoring.setups import ModelSetup, saved_setup
from cutline.scoring.trial import try_case
from tests.scoring.examples import URGENT, ask, cases, chat_reply, codes, rows
from tests.support import cutline

ANSWER = chat_reply(Yes=0.6, No=0.2)
TOO_MANY = "Invalid value for 'top_logprobs': must be less than or equal to 5."
NO_ROOM = "Could not finish the message because max_tokens or model output limit was reached. Please try again."
UNDER_16 = "Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16, but got 1 instead."
OLD_NAME = "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."


def refusal(message, status=400, **metadata):
    return status, {"error": {"message": message, "code": status} | ({"metadata": metadata} if metadata else {})}


def routed(message):
    return refusal("Provider returned error", raw=json.dumps({"error": {"message": message}}), provider_name="Azure")


def recent_gpt(body):
    if "max_tokens" in body:
        return refusal(OLD_NAME)
    if body["top_logprobs"] > 5:
        return refusal(TOO_MANY)
    return refusal(NO_ROOM) if body["max_completion_tokens"] < 4 else ANSWER


def through_a_router(body):
    if body["top_logprobs"] > 5:
        return routed(TOO_MANY)
    return routed(UNDER_16) if body.get("max_tokens", body.get("max_completion_tokens")) < 16 else ANSWER


def silent_without_room(body):
    if body["top_logprobs"] > 5:
        return refusal("Range of top_logprobs should be [0, 5]")
    empty = {"choices": [{"message": {"content": ""}, "finish_reason": "length", "logprobs": {"content": []}}]}
    return empty if body["max_completion_tokens"] < 4 else ANSWER


@pytest.mark.parametrize(
    ("imitation", "preset"),
    [(recent_gpt, "openai"), (recent_gpt, "vllm"), (through_a_router, "openrouter"), (silent_without_room, "openai")],
)
@pytest.mark.slow
def test_a_job_adapts_to_the_hosts_limits_once_and_remembers_them(workspace, host, imitation, preset):
    host.respond = imitation
    add_model(workspace, "m", preset=preset, url=host.url, source="a-deployment")
    status = score(workspace, cases(30), model="m")
    assert (status.scored, status.failed, codes(status)) == (30, 0, {"limits_adapted"})
    assert "at most 5 candidates" in status.warnings[0].message and len(host.bodies) <= 30 + 4 * 3
    assert saved_setup(workspace.settings, "m").settings.items() >= {"candidates": 5, "reply_tokens": 16}.items()
    host.bodies.clear()
    again = score(workspace, cases(35), model="m")
    assert (again.cached, len(host.bodies), again.warnings) == (30, 5, ())


@pytest.mark.parametrize(("preset", "imitation"), [("openai", recent_gpt), ("openrouter", through_a_router)])
def test_a_preset_knows_a_recent_gpts_limits_from_the_start(workspace, host, preset, imitation):
    host.respond = imitation
    add_model(workspace, "m", preset=preset, url=host.url, source="gpt-5.4-mini")
    assert (score(workspace, cases(3), model="m").warnings, len(host.bodies)) == ((), 3)


def test_a_set_up_for_one_run_keeps_them_with_its_job_and_a_trial_saves_them(workspace, host):
    host.respond = recent_gpt
    workspace.settings.set_price("once", Price(per_call=1))
    status = score(workspace, cases(4), model=ModelSetup.create("once", backend="chat", url=host.url), max_cost=2)
    assert (status.spent, len(host.bodies)) == (2, 4)
    assert (resume_job(workspace, status.job, max_cost=9).warnings, len(host.bodies)) == ((), 6)
    add_model(workspace, "m", backend="chat", url=host.url)
    assert codes(try_case(workspace, "m", "new", {"q": URGENT})) == {"limits_adapted"}
    assert saved_setup(workspace.settings, "m").setting("candidates") == 5


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        ("top_logprobs=10", "--param top_logprobs=5"),
        ("max_completion_tokens=1", "--param max_completion_tokens=16"),
        ("max_tokens=16", "--param max_tokens=null"),
    ],
)
def test_the_users_own_parameter_is_not_overridden_and_the_advice_works(workspace, host, tmp_path, given, advice):
    host.respond = recent_gpt
    cutline(workspace, "models", "add", "m", "--backend", "chat", "--url", host.url, "--param", given)
    command = ("models", "try", "m", "text", "--ask", "Urgent?")
    assert advice in cutline(workspace, *command, status=2)["error"]
    assert saved_setup(workspace.settings, "m").setting("candidates") == 20
    cutline(workspace, "models", "edit", "m", *advice.split())
    assert cutline(workspace, *command)["probabilities"]["decision"]["true"] == pytest.approx(0.75)


@pytest.mark.parametrize(
    ("cause", "change"),
    [
        ("HTTP 400: Requested sample logprobs of 20, which is greater than max allowed: 10", {"candidates": 10}),
        ("HTTP 400: Unrecognized request argument supplied: max_completion_tokens", {"limit_field": "max_tokens"}),
        ("HTTP 400: 'logprobs' is not supported with this model.", {}),
        ("HTTP 400: top_logprobs must be at most 0", {}),
        ("HTTP 400: max_tokens must be at least 1, got -17032.", {}),
        ("HTTP 400: max_tokens must be at least 4096 for this model", {}),
        (f"HTTP 500: {TOO_MANY}", {}),
    ],
)
def test_only_a_limit_that_can_be_kept_is_adapted_to(cause, change):
    sent = {"candidates": 20, "reply_tokens": 1, "limit_field": "max_completion_tokens"}
    assert within_limit(cause, sent) == change


@pytest.mark.parametrize("label_mass", [1, 0.6])
def test_a_host_that_lists_one_token_keeps_the_ranking(workspace, host, label_mass):
    truth = np.linspace(0.02, 0.98, 40)

    def top_token(body):
        p = truth[int(body["messages"][0]["content"].split()[1])]
        return chat_reply(Yes=label_mass * p) if p > 0.5 else chat_reply(No=label_mass * (1 - p))

    host.respond = top_token
    add_model(workspace, "m", backend="chat", url=host.url)
    assert codes(score(workspace, cases(40), model="m")) == {"one_label_listed"}
    found = np.array([p for (p,) in rows(workspace, "SELECT p FROM scored ORDER BY id[2:]::INT")])
    assert (np.diff(found) > 0).all() and ((found > 0.5) == (truth > 0.5)).all()
    assert label_mass < 1 or found == pytest.approx(truth)


@pytest.mark.parametrize("seed", range(20))
def test_an_unlisted_label_gets_no_less_than_its_true_probability_and_no_more_than_any_listed(seed):
    rng = np.random.default_rng(seed)
    masses = np.sort(rng.dirichlet(np.full(30, 0.2)))[::-1]
    listed, hidden = rng.integers(1, 10), rng.integers(10, 30)
    top = [{"token": str(place), "logprob": math.log(mass)} for place, mass in enumerate(masses[:listed])]
    candidates = Candidates.at({"top_logprobs": [*top, {"token": "other", "logprob": -9999}]})
    own, other = candidates.completed([masses[0], 0])
    assert own == masses[0] and masses[hidden] <= other <= min(masses[listed - 1], masses[listed:].sum() + 1e-12)


def test_the_label_may_follow_markup_or_be_the_only_token_given(host):
    positions = [{"token": "**", "logprob": 0.0}, {"token": "No", "logprob": math.log(0.7), "top_logprobs": []}]
    host.respond = lambda body: {"choices": [{"logprobs": {"content": positions}}]}
    assert ask(host, "chat", {"q": URGENT}, reply_tokens=16).answers["q"].p == pytest.approx(0.3)


def test_a_prompt_that_the_host_cut_is_marked(workspace, host):
    def at_most_4096(body):
        tokens = len(body["messages"][0]["content"]) // 4
        return ANSWER | {"usage": {"prompt_tokens": tokens if tokens <= 4096 else 2050}}

    host.respond = at_most_4096
    add_model(workspace, "m", preset="ollama", url=host.url)
    records = [case | {"state": "the cat sat down " * size} for case, size in zip(cases(3), (5, 900, 990), strict=True)]
    assert codes(score(workspace, records, model="m")) == {"truncated"}
    assert rows(workspace, "SELECT truncated FROM requests ORDER BY id") == [(False,), (False,), (True,)]


@pytest.mark.parametrize(
    ("prompt", "tokens", "cut"),
    [
        ("internationalisation " * 1000, 4096, True),
        ("internationalisation " * 1000, 2000, False),
        ("这是一个很长的句子" * 3000, 2051, True),
        ("这是一个很长的句子" * 300, 1200, False),
        ('{"a":1,"b":2}' * 2000, 3000, True),
        ("=" * 50_000, 800, False),
        ("short", None, None),
    ],
    ids=range(7),
)
def test_only_a_count_that_no_tokenizer_would_give_shows_a_cut(prompt, tokens, cut):
    assert was_cut(prompt, tokens) is cut


@pytest.mark.parametrize("status", [400, 200])
def test_a_routers_error_is_the_providers_own(host, status):
    host.respond = lambda body: (status, routed("The context length is 8192 tokens")[1])
    assert ask(host, "chat", {"q": URGENT}).error == "HTTP 400: The context length is 8192 tokens"


def test_credit_held_by_requests_in_flight_is_waited_for(host):
    held = refusal("Retry after in-flight requests settle", 402, limit_source="openrouter_in_flight_budget")
    script = iter([(*held, {"Retry-After": "0.01"}), ANSWER])
    host.respond = lambda body: next(script)
    assert ask(host, "chat", {"q": URGENT}).answers["q"].p == pytest.approx(0.75)


@pytest.mark.parametrize(
    ("served", "words"),
    [
        (refusal("Budget limit exceeded", 403, limit_source="openrouter_guardrail_budget"), "spending limit"),
        (refusal("Insufficient credits", 402, limit_source="openrouter_credits"), "credit"),
        (refusal("Provider returned error", 429, raw='{"error": {"code": "insufficient_quota"}}'), "credit"),
    ],
)
def test_a_spent_budget_stops_the_job_at_once(host, served, words):
    host.respond = lambda body: served
    with pytest.raises(ScoringError, match=words):
        ask(host, "chat", {"q": URGENT})
    assert len(host.bodies) == 1


def test_with_the_users_own_key_the_cost_is_the_providers_too_and_each_provider_is_a_version(workspace, host):
    def routing(body):
        usage = {"cost": 0.01, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.2}}
        return ANSWER | {"usage": usage, "provider": "Together" if "text 0" in str(body) else "DeepInfra"}

    host.respond = routing
    add_model(workspace, "m", preset="openrouter", url=host.url)
    status = score(workspace, cases(2), model="m")
    assert status.spent == pytest.approx(0.42)
    assert rows(workspace, "SELECT version FROM requests ORDER BY id") == [("c via Together",), ("c via DeepInfra",)]
    assert codes(status) == {"version_changed"} and "provider.only" in status.warnings[0].message
    assert plan_scoring(workspace, cases(2), model="m").new == 0
    host.respond = lambda body: ANSWER | {"usage": {"cost": 0.01, "is_byok": True}}
    assert ask(host, "chat", {"q": URGENT}).cost is None
