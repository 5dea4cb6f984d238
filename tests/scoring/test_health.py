"""A fault of the set-up stops a job early, and a fault of some cases never does."""

import pytest

from cutline.scoring.messages import ScoringError
from cutline.scoring.models import add_model
from cutline.scoring.score import job_status, resume_job, score
from tests.scoring.examples import URGENT, cases, chat_reply, rows, write_cases
from tests.support import cutline

FLAGGED = {"code": 403, "message": "Your input was flagged", "metadata": {"reasons": ["x"], "flagged_input": "text"}}


def refusal(message, status=400):
    return status, {"error": {"message": message}}


@pytest.mark.parametrize(
    ("served", "remedy"),
    [
        (refusal("Unsupported parameter: 'seed'"), "--param seed=null"),
        (refusal("'top_logprobs' must be less than or equal to 5"), "--set candidates=5"),
        (refusal("Unrecognized request argument: max_completion_tokens"), "--set limit_field=max_tokens"),
        ((400, [{"error": {"code": 400, "message": "API key not valid: abc***xyz"}}]), "--key-env"),
        (refusal("The key abc***xyz may not do that", 403), "--key-env"),
        ({"choices": [{"logprobs": None}]}, "--param reasoning_effort=none"),
        (chat_reply(**{"<think>": 0.99, "No": 1e-9}), "enable_thinking=false"),
        (refusal("Overloaded", 503), "has recovered"),
        (refusal("Slow down", 429), "--concurrency"),
    ],
)
@pytest.mark.slow
def test_an_error_in_every_request_stops_the_job_and_names_the_setting(workspace, host, tmp_path, served, remedy):
    host.respond = lambda body: served
    add_model(workspace, "m", backend="chat", url=host.url, concurrency=256, parameters={"seed": 1})
    file = write_cases(tmp_path / "c.jsonl", cases(300, {"urgent": URGENT, "again": URGENT}))
    error = cutline(workspace, "score", file, "--model", "m", status=2)["error"]
    assert remedy in error
    assert "xyz" not in error
    assert len(host.bodies) <= 50
    assert job_status(workspace, 1).state == "failed"


def test_a_short_job_in_which_every_case_fails_has_failed(workspace, host):
    host.respond = lambda body: refusal("The context length is exceeded")
    with pytest.raises(ScoringError, match=r"No case got a usable answer.*Shorten"):
        score(workspace, cases(2), model="m")
    assert job_status(workspace, 1).summary.startswith(
        "Failed after 2 of 2 requests. No case got a usable answer: HTTP"
    )


@pytest.mark.parametrize("refused", [range(1), range(60), range(30, 90)])
def test_refused_inputs_fail_only_their_cases_wherever_they_stand(workspace, host, refused):
    states = {f"text {index}" for index in refused}
    host.respond = lambda body: (403, {"error": FLAGGED}) if body["state"] in states else None
    status = score(workspace, cases(120), model="m")
    assert (status.state, status.scored, status.failed) == ("done", 120 - len(refused), len(refused))
    assert status.failures == {"HTTP 403: the host flagged this input": len(refused)}
    assert len(host.bodies) <= 120 + len(refused) // 16  # one request that worked is sent again for each doubt
    again = resume_job(workspace, 1)
    assert (again.state, again.scored, again.failed) == ("done", 0, len(refused))
    assert rows(workspace, "SELECT count(*), count(p) FROM answers") == [(120, 120 - len(refused))]


def test_a_fault_that_begins_midway_stops_the_job_and_each_resume(workspace, host):
    add_model(workspace, "m", backend="systemone", url=host.url)
    host.respond = lambda body: (
        None if int(body["state"][5:]) < 30 and host.states.count(body["state"]) == 1 else (400, {})
    )
    with pytest.raises(ScoringError, match="even one that had worked"):
        score(workspace, cases(400), model="m")
    assert (sent := len(host.bodies)) <= 30 + 50 + 32  # late successes may restart the count
    with pytest.raises(ScoringError, match="even one that had worked"):
        resume_job(workspace, 1)
    assert len(host.bodies) - sent <= 50
    host.respond = lambda body: None
    assert (resume_job(workspace, 1).cached, rows(workspace, "SELECT count(*) FROM scored")) == (30, [(400,)])
