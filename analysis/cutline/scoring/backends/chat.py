"""An OpenAI-compatible chat model, read from the log-probabilities of its first token. One call a question."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import dropwhile
from typing import Any

from cutline.policy.signals import served_version
from cutline.schema.chat_replies import Candidates, with_provider
from cutline.scoring.backends import prompts
from cutline.scoring.backends.cut_prompts import was_cut
from cutline.scoring.backends.http import HttpBackend, usage_of
from cutline.scoring.backends.label_mass import too_little
from cutline.scoring.kinds import LEAST_LABEL_MASS
from cutline.scoring.limits import ROOMY, limits_of, within_limit
from cutline.scoring.messages import Answer, BadReplyError, Question, Reply, Request, as_text
from cutline.scoring.setups import ModelSetup

#: What a model may write before its label, as in `**Yes**`.
_MARKUP = " \t\r\n*_`\"'#("
#: A label that is not among this many candidates is so unlikely that its bound serves as well as its probability.
_FEW = 5


class Chat(HttpBackend):
    def __init__(self, setup: ModelSetup) -> None:
        super().__init__(setup)
        self._stated, self._fixed = limits_of(setup.setting)
        self._limits = self._stated

    def ask(self, request: Request) -> Reply:
        questions, state = request.typed(), as_text(request.state)
        asked = {name: prompts.lettered(question) for name, question in questions.items()}
        least = max(self.setup.setting("min_label_mass"), LEAST_LABEL_MASS)
        answers, usages, cut, elapsed_ms = {}, [], set(), 0.0
        for name, (ending, labels) in asked.items():
            payload, call_ms = self._complete(state + ending)
            answers[name] = read_labels(payload["choices"][0], questions[name], labels, least)
            usages.append(usage_of(payload))
            cut.add(was_cut(state + ending, usages[-1]["input_tokens"]))
            elapsed_ms += call_ms
        columns = {field: [usage[field] for usage in usages] for field in usages[0]}
        totals: dict[str, Any] = {field: _total(field, parts) for field, parts in columns.items()}
        version, truncated = with_provider(served_version(payload), payload), None if cut == {None} else True in cut
        return Reply(answers, version, latency_ms=elapsed_ms, truncated=truncated, **totals)

    def _complete(self, prompt: str) -> tuple[dict[str, Any], float]:
        """Where the host refuses a limit, change it and ask again. What then works is kept in `adapted`."""
        tried = []
        while True:
            tried.append(limits := self._limits)
            try:
                payload, elapsed_ms = self.post(self._body(prompt, limits))
            except BadReplyError as error:
                self._change(within_limit(str(error), limits))
                if self._limits in tried:
                    raise
                continue
            choice = payload["choices"][0]
            if _had_no_room(choice) and limits["reply_tokens"] < ROOMY:
                self._change({"reply_tokens": ROOMY})
                if self._limits not in tried:
                    continue
            if len(_tokens(choice)) > limits["reply_tokens"]:  # it was ignored, as Ollama ignores the newer name
                self._change({"limit_field": "max_tokens"})
            if _tokens(choice) and limits is self._limits:
                self.adapted = {name: value for name, value in limits.items() if value != self._stated[name]}
            return payload, elapsed_ms

    def _change(self, changes: dict[str, Any]) -> None:
        with self._lock:
            changed = self._limits | {name: value for name, value in changes.items() if name not in self._fixed}
            self._limits = self._limits if changed == self._limits else changed

    def _body(self, prompt: str, limits: dict[str, Any]) -> dict[str, Any]:
        return {
            "model": self.setup.source,
            "messages": [{"role": "user", "content": prompt}],
            "logprobs": True,
            "top_logprobs": limits["candidates"],
            limits["limit_field"]: limits["reply_tokens"],
        }


def read_labels(choice: dict[str, Any], question: Question, labels: list[str], least: float) -> Answer:
    """Case and space variants of a label add up. The share that the listed labels hold is kept as the `confidence`."""
    if (choice.get("message") or {}).get("refusal") or choice.get("finish_reason") == "content_filter":
        return Answer(question.type, error="refused")
    positions = _tokens(choice)
    candidates = Candidates.at(next(dropwhile(_is_markup, positions), positions[0]) if positions else {})
    if not candidates.tokens:
        raise BadReplyError("the reply has no log-probabilities")
    masses = {label.lower(): 0.0 for label in labels}
    for token, mass in candidates.tokens:
        if (word := token.strip().lower()) in masses:
            masses[word] += mass
    total = sum(masses.values())
    if not total <= 1.01:
        raise BadReplyError(f"the reply's probabilities total {total:.3g}")
    if total < least:
        return too_little(question.type, total, least=least, top=candidates.likeliest)
    completed = candidates.completed(list(masses.values()))
    shares = {key: mass / sum(completed) for key, mass in zip(question.options, completed, strict=True)}
    answer = Answer.checked(question, shares, confidence=min(total, 1.0))
    return replace(answer, bounded=question.type == "noul" and len(candidates.tokens) < _FEW and 0 in masses.values())


def _is_markup(position: Mapping[str, Any]) -> bool:
    """Markup that was only sampled by chance is read like any other first token."""
    return not (position.get("token", "?") + Candidates.at(position).likeliest).strip(_MARKUP)


def _had_no_room(choice: dict[str, Any]) -> bool:
    """Hidden tokens used the limit up before the model wrote anything."""
    written = _tokens(choice) or (choice.get("message") or {}).get("content")
    return choice.get("finish_reason") == "length" and not written


def _total(field: str, parts: list[float | None]) -> float | None:
    """Hosts may leave a cache's count out where it is 0. Any other gap makes the total unknown."""
    known = [part for part in parts if part is not None]
    return sum(known) if known and (len(known) == len(parts) or field.startswith("cache")) else None


def _tokens(choice: dict[str, Any]) -> list[dict[str, Any]]:
    return (choice.get("logprobs") or {}).get("content") or []
