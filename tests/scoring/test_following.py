"""A job's answers, and its model's set-up and price, follow a rename."""

import json

import pytest

from cutline.schema.errors import InputError
from cutline.schema.prices import Price
from cutline.scoring.score import job_status, resume_job, score
from cutline.scoring.setups import saved_setups
from cutline.studies.tidying import remove, rename, undo_import
from tests.scoring.examples import cases, rows

HELD = "SELECT track, model, count(*) FROM scored GROUP BY ALL"


@pytest.fixture
def stopped(workspace, host):
    workspace.settings.set_price("m", Price(per_call=1))
    status = score(workspace, cases(10), model="m", max_cost=4)
    assert (status.state, status.scored) == ("capped", 4)
    return status.job


@pytest.mark.parametrize("older_format", [False, True])
def test_a_resumed_job_answers_under_the_new_names_and_pays_only_for_the_rest(workspace, host, stopped, older_format):
    if older_format:
        order = json.loads((path := workspace.root / "jobs" / "1" / "order.json").read_text())
        del order["names"]
        path.write_text(json.dumps(order | {"format": 1}))
    rename(workspace, "track", "t", "guard")
    rename(workspace, "model", "m", "small")
    assert [(name, setup.name) for name, setup in saved_setups(workspace.settings).items()] == [("small", "small")]
    assert (job_status(workspace, stopped).model, job_status(workspace, stopped).tracks) == ("small", ("guard",))
    status = resume_job(workspace, stopped, max_cost=100)
    assert (status.cached, status.scored, status.spent, len(host.bodies)) == (4, 6, 10, 10)
    assert rows(workspace, HELD) == [("guard", "small", 10)]
    assert {body["model"] for body in host.bodies} == {"m"}


def test_undoing_the_rename_takes_the_job_and_the_set_up_back(workspace, stopped):
    rename(workspace, "model", "m", "small")
    undo_import(workspace)
    resume_job(workspace, stopped, max_cost=100)
    assert (rows(workspace, HELD), list(saved_setups(workspace.settings))) == ([("t", "m", 10)], ["m"])


def test_a_running_job_follows_a_rename(workspace, host):
    def respond(body):
        if body["state"] == "text 0":
            rename(workspace, "track", "t", "guard")

    host.respond = respond
    score(workspace, cases(5), model="m")
    assert rows(workspace, HELD) == [("guard", "m", 5)]


def test_a_removed_tracks_texts_are_not_sent(workspace, host, stopped):
    remove(workspace, "track", "t")
    with pytest.raises(InputError, match="has been removed"):
        resume_job(workspace, stopped, max_cost=100)
    assert len(host.bodies) == 4
