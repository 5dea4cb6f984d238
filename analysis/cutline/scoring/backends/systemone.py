"""System One over HTTP: Jev, `laya-serve` and the other hosts of that protocol."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from cutline.policy.signals import served_version
from cutline.schema.results import Notice
from cutline.schema.tables import YES
from cutline.scoring.backends.http import HttpBackend, usage_of
from cutline.scoring.backends.option_budget import ENGLISH_BUDGET, OTHER_BUDGET, option_budget_notices
from cutline.scoring.messages import Answer, BadReplyError, Question, Reply, Request
from cutline.scoring.setups import ModelSetup

_LAYA_BUDGETS = {"english": ENGLISH_BUDGET, "multilingual": OTHER_BUDGET, "typed-decisions": OTHER_BUDGET}


class SystemOne(HttpBackend):
    def ask(self, request: Request) -> Reply:
        body = {"model": self.setup.source, "state": request.state, "questions": request.questions}
        payload, elapsed_ms = self.post(body)
        return replace(read_reply(payload, request), latency_ms=elapsed_ms)

    @classmethod
    def foresee(cls, setup: ModelSetup, requests: Iterable[Request]) -> list[Notice]:
        stated = setup.setting("parameters").get("head_max_len")
        if not stated and setup.source not in _LAYA_BUDGETS and "laya" not in f"{setup.name} {setup.source}".lower():
            return []
        budget = stated if isinstance(stated, int) and stated else _LAYA_BUDGETS.get(setup.source, ENGLISH_BUDGET)
        return option_budget_notices(requests, budget=budget, option="parameters")


def read_reply(payload: dict[str, Any], request: Request) -> Reply:
    """Some hosts wrap the reply in `result` or `response`, and call a yes/no answer `probability`."""
    for wrapper in ("result", "response"):
        if "answers" not in payload and isinstance(payload.get(wrapper), dict):
            payload = payload | payload[wrapper]
    served = payload.get("answers")
    if not isinstance(served, dict):
        raise BadReplyError("malformed reply (no answers)")
    answers = {name: _answer(name, question, served.get(name)) for name, question in request.typed().items()}
    usage, truncated = payload.get("usage"), None
    if isinstance(usage, dict) and "truncated" in usage:
        truncated = bool(usage["truncated"] or usage.get("options"))
    return Reply(answers, served_version(payload), truncated=truncated, **usage_of(payload))


def _answer(name: str, question: Question, served: Any) -> Answer:
    if not isinstance(served, dict):
        raise BadReplyError(f"malformed reply (no answer to {name!r})")
    if served.get("type") == "refusal":
        return Answer(question.type, error="refused")
    if served.get("type", question.type) != question.type:
        raise BadReplyError(f"malformed reply (the answer to {name!r} is of another type)")
    shares = (
        {YES: served.get("noul", served.get("probability"))} if question.type == "noul" else served["probabilities"]
    )
    choice = served.get("choice") if question.type == "choice" else None
    return Answer.checked(question, shares, choice=choice, confidence=served.get("confidence"))
