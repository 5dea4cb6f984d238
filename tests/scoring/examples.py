"""Cases and small waits that the scoring tests share."""

import json
import math
import time

from cutline.scoring.backends import open_backend
from cutline.scoring.messages import Request
from cutline.scoring.queries import fetch
from cutline.scoring.setups import ModelSetup

URGENT = {"type": "noul", "instructions": "Is this urgent?"}
QUEUE = {"type": "choice", "instructions": "Which queue?", "criteria": {"sales": "Buying", "bugs": None, "hr": "Staff"}}
MOOD = {"type": "score", "instructions": "How angry?", "criteria": ["calm", "cross", "furious"]}
EVERY_TYPE = {"urgent": URGENT, "queue": QUEUE, "mood": MOOD}


def cases(n, questions=None, *, first=0):
    return [
        {"id": f"c{i}", "track": "t", "state": f"text {i}", "questions": questions or {"urgent": URGENT}}
        | {"gold": {"urgent": i % 2 == 0}}
        for i in range(first, first + n)
    ]


def ask(host, backend, questions, **settings):
    model = open_backend(ModelSetup.create("m", backend=backend, url=host.url, settings=settings))
    try:
        return model.answer([Request("text", questions)])[0]
    finally:
        model.close()


def chat_reply(**masses):
    top = [{"token": token.replace("_", " "), "logprob": math.log(mass)} for token, mass in masses.items()]
    choice = {"message": {}, "logprobs": {"content": [{"top_logprobs": top}]}}
    return {"model": "c", "choices": [choice], "usage": {"prompt_tokens": 30, "completion_tokens": 1}}


def write_cases(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def rows(workspace, query):
    return fetch(workspace, (), query)


def codes(result):
    return {notice.code for notice in result.warnings}


def eventually(condition, *, patience=240):
    deadline = time.monotonic() + patience
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return outcome
