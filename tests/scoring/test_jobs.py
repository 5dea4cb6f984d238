import json
import sqlite3
import subprocess
import sys
import threading
import time
from collections import Counter

import pytest

from cutline.schema.errors import InputError, WorkspaceError
from cutline.schema.prices import Price
from cutline.scoring import cluster, runner
from cutline.scoring.backends import open_backend
from cutline.scoring.health import TRIAL
from cutline.scoring.jobs import Job
from cutline.scoring.messages import Request, ScoringError
from cutline.scoring.models import add_model, edit_model, setup_for
from cutline.scoring.score import cancel_job, job_status, plan_scoring, resume_job, score, start_scoring
from cutline.scoring.setups import ModelSetup
from tests.scoring.examples import EVERY_TYPE, QUEUE, URGENT, cases, codes, eventually, rows, write_cases
from tests.scoring.fake_host import FakeHost, answer, share, system_one
from tests.support import cutline

FLUSHING_SOON = "import cutline.cli as c, cutline.scoring.runner as r; r._FIRST_FLUSH_SECONDS = 0.2; c.main()"


def test_one_shot_scoring_stores_what_the_host_said_and_a_rerun_changes_nothing(workspace, host, tmp_path):
    file = write_cases(tmp_path / "new.jsonl", cases(30, EVERY_TYPE))
    command = ("score", file, "--model", "jev", "--backend", "systemone", "--url", host.url)
    first = cutline(workspace, *command)
    assert (first["scored"], first["cached"], first["failed"]) == (30, 0, 0)
    assert host.bodies[0]["model"] == "jev"
    expected = {f"c{i}": share(f"text {i}", URGENT["instructions"]) for i in range(30)}
    assert dict(rows(workspace, "SELECT id, p FROM scored WHERE question = 'urgent'")) == expected
    [(choice, options, shares)] = rows(
        workspace, "SELECT choice, options, probabilities FROM scored WHERE question = 'queue' AND id = 'c3'"
    )
    served = answer("text 3", QUEUE)
    assert (choice, dict(zip(options, shares, strict=True))) == (served["choice"], served["probabilities"])
    assert rows(workspace, "SELECT count(*), sum(input_tokens), min(version) FROM requests") == [(30, 3000, "v1")]
    assert rows(workspace, "SELECT count(*) FROM labels") == [(30,)]

    revision = workspace.revision
    again = cutline(workspace, *command)
    assert (again["scored"], again["cached"], len(host.bodies), workspace.revision) == (0, 30, 30, revision)


def test_a_job_is_one_import_that_the_cache_restores_after_an_undo(workspace, host, monkeypatch):
    monkeypatch.setattr(runner, "_FLUSH_ROWS", 1)
    monkeypatch.setattr(runner, "_REPORT_SECONDS", 0.001)
    status = score(workspace, cases(12), model="m")
    assert [len(record.parts) for record in workspace.imports() if "answers" in record.rows] == [1]
    workspace.undo(status.import_number)
    assert rows(workspace, "SELECT (SELECT count(*) FROM answers), (SELECT count(*) FROM cases)") == [(0, 12)]
    assert score(workspace, cases(12), model="m").cached == 12
    assert (rows(workspace, "SELECT count(*) FROM scored"), len(host.bodies)) == ([(12,)], 12)


def test_the_cache_follows_the_request_and_the_identity_but_not_the_name(workspace, host):
    score(workspace, cases(3, {"queue": QUEUE}), model="m")
    add_model(workspace, "alias", backend="systemone", url=host.url, source="m", settings={"timeout": 5})
    add_model(workspace, "other", backend="systemone", url=host.url)
    reordered = {"queue": QUEUE | {"criteria": dict(sorted(QUEUE["criteria"].items()))}}
    assert plan_scoring(workspace, cases(5, {"queue": QUEUE}), model="alias").new == 2
    assert plan_scoring(workspace, cases(3, {"queue": QUEUE}), model="other").new == 3
    assert plan_scoring(workspace, cases(3, reordered), model="m").new == 3


def test_cases_with_the_same_request_pay_once(workspace, host):
    twins = [case | {"state": f"text {index % 3}"} for index, case in enumerate(cases(1200))]
    assert plan_scoring(workspace, twins, model="m").new == 3
    status = score(workspace, twins, model="m")
    assert (status.scored, status.cached, len(host.bodies)) == (3, 1197, 3)
    assert rows(workspace, "SELECT count(*) FROM requests") == [(1200,)]


def test_variants(workspace, host):
    mixed = cases(2) + cases(3, {"urgent": URGENT, "queue": QUEUE}, first=2)
    terms = {"variants": ["repeat", "reversed"], "wordings": {"curt": "Urgent?"}, "question": "urgent"}
    status = score(workspace, mixed, model="m", **terms)
    held = dict(rows(workspace, "SELECT variant, count(*) FROM requests GROUP BY 1"))
    assert held == {"base": 5, "repeat": 5, "reversed": 3, "curt": 5}
    assert "variant_skipped" in codes(status)
    sent = Counter(json.dumps(body["questions"]) for body in host.bodies if body["state"] == "text 4")
    assert sorted(sent.values()) == [1, 1, 2]
    orders = {tuple(body["questions"]["queue"]["criteria"]) for body in host.bodies if "queue" in body["questions"]}
    assert orders == {("sales", "bugs", "hr"), ("hr", "bugs", "sales")}
    assert rows(workspace, "SELECT p FROM scored WHERE variant = 'curt' AND id = 'c0'") == [
        (share("text 0", "Urgent?"),)
    ]
    assert score(workspace, mixed, model="m", **terms).scored == 0
    assert score(workspace, mixed, model="m", variants=["repeat-2"]).scored == 5


def test_a_reworded_file_leaves_the_cases_as_they_were(workspace, host):
    score(workspace, cases(3), model="m")
    reworded = [case | {"state": case["state"].upper()} for case in cases(4)]
    assert "no_base" in codes(score(workspace, reworded, model="m", variants=["loud"]))
    assert rows(workspace, "SELECT state FROM cases ORDER BY id") == [(f"text {i}",) for i in range(3)]
    assert rows(workspace, "SELECT count(*) FROM scored WHERE variant = 'loud'") == [(4,)]
    assert codes(plan_scoring(workspace, reworded, model="m")) == {"text_changed"}
    another = cases(3, {"urgent": URGENT | {"instructions": "Is this polite?"}})
    assert codes(plan_scoring(workspace, another, model="m")) == {"question_changed"}
    assert codes(plan_scoring(workspace, cases(5, EVERY_TYPE), model="m")) == set()


def test_a_worker_loads_its_model_once(host, monkeypatch):
    opened, setup = [], ModelSetup.create("m", backend="systemone", url=host.url)
    monkeypatch.setattr(cluster, "_loaded", {})
    monkeypatch.setattr(cluster, "open_backend", lambda setup: opened.append(setup) or open_backend(setup))
    for text in "ab":
        [reply] = cluster._answer_on_worker(setup, setup.identity(), [Request(text, {"q": URGENT})])
        assert reply.answers["q"].p == share(text, URGENT["instructions"])
    assert opened == [setup]


def test_a_change_of_version_within_a_track_is_reported(workspace, host):
    assert "version_changed" not in codes(score(workspace, cases(3), model="m"))
    host.respond = lambda body: system_one(body, version="v2")
    [notice] = score(workspace, cases(5), model="m").warnings
    assert "v1 (3), v2 (2)" in notice.message


def test_the_plan_prices_new_requests_and_sends_nothing(workspace, host):
    assert plan_scoring(workspace, cases(4), model="m").estimated_cost is None
    assert (host.bodies, workspace.imports()) == ([], ())
    workspace.settings.set_price("m", Price(input=1000, output=0))
    assert score(workspace, cases(4), model="m").spent == pytest.approx(0.4)
    plan = plan_scoring(workspace, cases(10), model="m")
    assert (plan.cached, plan.new, plan.estimated_cost) == (4, 6, pytest.approx(0.6))


def test_the_cap_holds_although_the_estimate_was_far_too_low_and_covers_resumed_runs(workspace, host):
    with pytest.raises(InputError, match="needs the price"):
        score(workspace, cases(40), model="m", max_cost=1)
    workspace.settings.set_price("m", Price(input=1000, output=0))
    status = score(workspace, cases(40), model="m", max_cost=1.05)
    assert (status.state, status.scored, len(host.bodies)) == ("capped", 10, 10)
    assert resume_job(workspace, status.job).scored == 0
    assert resume_job(workspace, status.job, max_cost=2.05).spent == pytest.approx(2)
    assert resume_job(workspace, status.job, max_cost=9).state == "done"
    assert len(host.bodies) == len(set(host.states)) == 40


def test_concurrency_is_reached_and_never_passed(workspace, host):
    add_model(workspace, "m", backend="systemone", url=host.url)
    together = threading.Barrier(16, timeout=60)
    host.respond = lambda body: None if int(body["state"][5:]) < TRIAL else (together.wait(), None)[1]
    assert score(workspace, cases(TRIAL + 64), model="m").scored == TRIAL + 64
    assert host.most_busy == 16


def test_after_kill_9_only_the_requests_in_flight_are_sent_again(workspace, host, tmp_path):
    file = write_cases(tmp_path / "new.jsonl", cases(50))
    host.hold_after(20)
    command = [sys.executable, "-c", FLUSHING_SOON, "score", file, "--model", "m"]
    with subprocess.Popen([*command, "--workspace", workspace.root]) as process:
        try:
            eventually(lambda: len(host.bodies) == 24)
            eventually(lambda: rows(workspace, "SELECT count(*) FROM scored") == [(20,)])  # visible while it runs
            with pytest.raises(InputError, match="doing this now"):
                score(workspace, file, model="m")
        finally:
            process.kill()
    assert job_status(workspace, 1).state == "interrupted"
    host.released.set()
    resumed = cutline(workspace, "score", file, "--model", "m")
    assert (resumed["job"], resumed["scored"], resumed["cached"], len(host.bodies)) == (1, 30, 20, 54)
    assert [record.rows["answers"] for record in workspace.imports() if "answers" in record.rows] == [50]


@pytest.mark.slow
def test_a_background_job_is_cancelled_then_resumed_without_its_file(workspace, host, tmp_path):
    file = write_cases(tmp_path / "new.jsonl", cases(200))
    host.hold_after(10)
    assert start_scoring(workspace, plan_scoring(workspace, file, model="m"), background=True).active
    file.unlink()
    running = eventually(lambda: (status := job_status(workspace, 1)).scored == 10 and status)
    assert running.per_second > 0
    assert running.seconds_left == pytest.approx(190 / running.per_second)
    cancel_job(workspace, 1, wait=False)
    host.respond = lambda body: time.sleep(0.3)  # or the job could finish before it next looks for a cancellation
    host.released.set()
    cancelled = job_status(workspace, 1, wait=True)
    host.respond = lambda body: None
    assert (cancelled.state, cancelled.scored) == ("cancelled", len(host.bodies))
    assert rows(workspace, "SELECT count(*) FROM scored") == [(cancelled.scored,)]
    assert cutline(workspace, "jobs", "resume", 1)["state"] == "done"
    assert len(host.bodies) == 200
    assert cutline(workspace, "jobs", "remove", 1)["jobs"] == []
    assert "no job 1" in cutline(workspace, "jobs", "show", 1, status=2)["error"]


def test_two_jobs_of_one_model_take_turns(workspace, host):
    host.hold_after(0)
    first = threading.Thread(target=score, args=(workspace, cases(8)), kwargs={"model": "m"})
    first.start()
    eventually(lambda: host.bodies)
    plan = plan_scoring(workspace, cases(10), model="m")
    second = start_scoring(workspace, plan, watch=lambda status: status.state == "waiting" and host.released.set())
    first.join()
    assert (second.scored, second.cached, len(host.bodies)) == (2, 8, 10)
    assert Job(workspace.root, 1).status().state == "done"


@pytest.mark.parametrize("damage", ["a reply", "the file"])
def test_a_damaged_cache_is_an_error_not_a_second_bill(workspace, host, damage):
    score(workspace, cases(3), model="m")
    path = workspace.root / "cache" / "replies.sqlite"
    if damage == "the file":
        path.write_bytes(b"not a database" * 100)
    else:
        connection = sqlite3.connect(path, isolation_level=None)
        connection.execute("UPDATE replies SET reply = replace(reply, 'v1', 'v7')")
        connection.close()
    with pytest.raises(WorkspaceError, match="cache"):
        score(workspace, cases(3), model="m")
    assert len(host.bodies) == 3


def test_a_rerun_keeps_the_cost_and_says_what_the_cache_saved(workspace, host):
    workspace.settings.set_price("m", Price(per_call=0.1))
    host.respond = lambda body: (400, {}) if body["state"] == "text 9" else None
    assert score(workspace, cases(10), model="m").summary.endswith("1 failed, for $0.90.")
    host.respond = lambda body: None
    retried = score(workspace, cases(10), model="m", max_cost=0.15)
    assert (retried.state, retried.spent, retried.saved) == ("done", pytest.approx(1), pytest.approx(0.9))
    again = score(workspace, cases(10), model="m")
    assert again.summary.endswith("It spent nothing this time and $1.00 in all. The cache saved $1.00.")


def test_a_hanging_host_is_shown_and_a_cancel_does_not_wait_for_it(workspace, host, monkeypatch):
    monkeypatch.setattr(runner, "_SILENCE_SECONDS", 0.1)
    monkeypatch.setattr(runner, "_GRACE_SECONDS", 0.1)
    host.hold_after(5)
    seen = []

    def cancel_once_waiting(status):
        if status.scored == 5 and status.silent_seconds and host.busy == 4:
            seen.extend([status.summary, cancel_job(workspace, 1, wait=False).summary])

    status = start_scoring(workspace, plan_scoring(workspace, cases(20), model="m"), watch=cancel_once_waiting)
    assert "Waiting for the host, which has answered nothing for" in seen[0]
    assert seen[1].startswith("Cancelling")
    assert (status.state, status.scored, host.busy, codes(status)) == ("cancelled", 5, 4, {"abandoned"})
    host.released.set()
    assert resume_job(workspace, 1).state == "done"


def test_resuming_uses_a_corrected_url(workspace, host, tmp_path):
    file = write_cases(tmp_path / "c.jsonl", cases(6))
    with FakeHost() as wrong:
        wrong.respond = lambda body: (404, {})
        edit_model(workspace, "m", url=wrong.url)
        assert "Check --url" in cutline(workspace, "score", file, "--model", "m", status=2)["error"]
        cutline(workspace, "models", "edit", "m", "--url", host.url)
        resumed = resume_job(workspace, 1)
    assert (resumed.scored, len(host.bodies), codes(resumed)) == (6, 6, {"setup_changed"})
    assert score(workspace, file, model="m").job == 1


def test_resuming_asks_before_an_edit_makes_it_pay_again(workspace, host):
    workspace.settings.set_price("m", Price(per_call=1))
    assert score(workspace, cases(6), model="m", max_cost=2).scored == 2
    edit_model(workspace, "m", source="newer")
    assert "--setup current" in cutline(workspace, "jobs", "resume", 1, status=2)["error"]
    assert cutline(workspace, "jobs", "resume", 1, "--setup", "original", "--max-cost", 3)["scored"] == 1
    assert resume_job(workspace, 1, setup="current", max_cost=20).scored == 6
    assert [body["model"] for body in host.bodies] == ["m"] * 3 + ["newer"] * 6
    assert rows(workspace, "SELECT count(*) FROM scored") == [(6,)]


def test_a_job_with_a_set_up_of_its_own_keeps_it(workspace, host):
    host.respond = lambda body: (404, {})
    with pytest.raises(ScoringError):
        score(workspace, cases(1), model=setup_for(workspace, "m", source="other"))
    host.respond = lambda body: None
    assert (codes(resume_job(workspace, 1)), host.bodies[-1]["model"]) == ({"own_setup"}, "other")


def test_cases_are_refused_that_would_part_other_answers_or_gold_from_their_text(workspace, host):
    add_model(workspace, "other", backend="systemone", url=host.url)
    score(workspace, cases(12), model="m")
    retold = [case | {"state": case["state"].upper()} for case in cases(3)]
    for records, model, words in (
        (retold, "other", "other models' answers for the old text"),
        ([case | {"gold": None} for case in retold], "m", "has gold"),
        (cases(3, {"urgent": URGENT | {"instructions": "Is this polite?"}}), "other", "m answered it in those"),
        ([case | {"id": f"new {case['id']}"} for case in cases(12)], "m", "would count twice"),
    ):
        with pytest.raises(InputError, match=words):
            score(workspace, records, model=model)
    assert len(host.bodies) == 12


def test_other_options_make_another_question_and_another_order_does_not(workspace, host):
    score(workspace, cases(3, EVERY_TYPE), model="m")

    def warned(name, criteria):
        asked = EVERY_TYPE | {name: EVERY_TYPE[name] | {"criteria": criteria}}
        return codes(plan_scoring(workspace, cases(3, asked), model="m"))

    assert warned("queue", dict(reversed(QUEUE["criteria"].items()))) == set()
    assert warned("queue", QUEUE["criteria"] | {"legal": "Contracts"}) == {"question_changed"}
    assert warned("mood", ["calm", "furious"]) == {"question_changed"}
