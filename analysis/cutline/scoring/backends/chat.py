"""An OpenAI-compatible chat model, read from the log-probabilities of its first token. One call a question."""

import math
from dataclasses import replace
from typing import Any

from cutline.policy.signals import served_version
from cutline.scoring.backends import prompts
from cutline.scoring.backends.http import HttpBackend, usage_of
from cutline.scoring.backends.label_mass import too_little
from cutline.scoring.kinds import LEAST_LABEL_MASS
from cutline.scoring.messages import Answer, BadReplyError, Question, Reply, Request, as_text
from cutline.scoring.setups import ModelSetup

_TOP_LOGPROBS = 20


class Chat(HttpBackend):
    def __init__(self, setup: ModelSetup) -> None:
        super().__init__(setup)
        self._limit_field: str = setup.setting("limit_field")

    def ask(self, request: Request) -> Reply:
        questions, state = request.typed(), as_text(request.state)
        most = min(self.setup.setting("parameters").get("top_logprobs", _TOP_LOGPROBS), prompts.MOST_LETTERS)
        asked = {name: prompts.lettered(question, most=most) for name, question in questions.items()}
        least = max(self.setup.setting("min_label_mass"), LEAST_LABEL_MASS)
        answers, usages, elapsed_ms = {}, [], 0.0
        for name, (ending, labels) in asked.items():
            payload, call_ms = self.post(self._body(state + ending))
            answers[name] = read_labels(payload["choices"][0], questions[name], labels, least)
            usages.append(usage_of(payload))
            elapsed_ms += call_ms
            if len(_tokens(payload["choices"][0])) > 1:  # the host ignored the limit, as Ollama does the newer name
                self._limit_field = "max_tokens"
        columns = {field: [usage[field] for usage in usages] for field in usages[0]}
        totals: dict[str, Any] = {field: _total(field, parts) for field, parts in columns.items()}
        return Reply(answers, served_version(payload), latency_ms=elapsed_ms, **totals)

    @classmethod
    def reread(cls, reply: Reply) -> Reply:
        """The first release scaled the labels up however little they held, and kept that share as the confidence."""
        thin = {
            name: too_little(answer.type, answer.confidence)
            for name, answer in reply.answers.items()
            if not answer.error and answer.confidence is not None and answer.confidence < LEAST_LABEL_MASS
        }
        return replace(reply, answers=reply.answers | thin) if thin else reply

    def _body(self, prompt: str) -> dict[str, Any]:
        has_own_limit = any(map(self.setup.setting("parameters").get, ("max_tokens", "max_completion_tokens")))
        return {
            "model": self.setup.source,
            "messages": [{"role": "user", "content": prompt}],
            "logprobs": True,
            "top_logprobs": _TOP_LOGPROBS,
        } | ({} if has_own_limit else {self._limit_field: 1})


def read_labels(choice: dict[str, Any], question: Question, labels: list[str], least: float) -> Answer:
    """Case and space variants of a label add up. The share that all labels hold is kept as the `confidence`."""
    if (choice.get("message") or {}).get("refusal") or choice.get("finish_reason") == "content_filter":
        return Answer(question.type, error="refused")
    listed = next(iter(_tokens(choice)), {}).get("top_logprobs") or ()
    likeliest = [(entry["token"], math.exp(entry["logprob"])) for entry in listed if entry["logprob"] is not None]
    if not likeliest:
        raise BadReplyError("the reply has no log-probabilities")
    masses = {label.lower(): 0.0 for label in labels}
    for token, mass in likeliest:
        if (word := token.strip().lower()) in masses:
            masses[word] += mass
    total = sum(masses.values())
    if not total <= 1.01:
        raise BadReplyError(f"the reply's probabilities total {total:.3g}")
    if total < least:
        return too_little(question.type, total, least=least, top=max(likeliest, key=lambda entry: entry[1])[0])
    shares = {key: mass / total for key, mass in zip(question.options, masses.values(), strict=True)}
    return Answer.checked(question, shares, confidence=min(total, 1.0))


def _total(field: str, parts: list[float | None]) -> float | None:
    """Hosts may leave a cache's count out where it is 0. Any other gap makes the total unknown."""
    known = [part for part in parts if part is not None]
    return sum(known) if known and (len(known) == len(parts) or field.startswith("cache")) else None


def _tokens(choice: dict[str, Any]) -> list[dict[str, Any]]:
    return (choice.get("logprobs") or {}).get("content") or []
