"""What the HTTP back ends share: the key, retries, and which errors fail a case or stop the job."""

import json
import random
import threading
import time
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

import httpx2 as httpx
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt

from cutline.schema.options import Option
from cutline.scoring.backends import Backend
from cutline.scoring.keys import find_key
from cutline.scoring.messages import BadReplyError, Reply, Request, ScoringError, number
from cutline.scoring.setups import MAX_CONCURRENCY, ModelSetup, is_loopback

_FIRST_WAIT, _LONGEST_WAIT = 0.5, 30.0
#: A host that asks for a longer pause is out of quota for now; the job stops, and can be resumed.
_LONGEST_RETRY_AFTER = 300.0
#: This many requests in a row that run out of retries mean that the host is down, not that the cases are at fault.
_OUTAGE = 40
#: A shorter key is a placeholder such as "none", and blanking it out would garble replies.
_SHORTEST_SECRET = 12
_FATAL_REMEDIES = {
    401: "Check the key.",
    402: "Check the account's credit.",
    403: "Check the key, and that it may use this model.",
    404: "Check the URL and the model id.",
    405: "Check the URL.",
}


class _TransientError(BadReplyError):
    def __init__(self, problem: str, *, wait: float | None = None, unreachable: bool = False) -> None:
        super().__init__(problem)
        self.wait, self.unreachable = wait, unreachable


class HttpBackend(Backend):
    """Safe to call from many threads. Redirects are not followed, so the key reaches one host only."""

    def __init__(self, setup: ModelSetup) -> None:
        super().__init__(setup)
        self._key = find_key(setup)
        self._host = urlsplit(setup.url).netloc
        self._paused_until, self._outages = 0.0, 0
        self._pause_lock = threading.Lock()
        self._client = httpx.Client(
            headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
            timeout=setup.setting("timeout"),
            limits=httpx.Limits(max_connections=MAX_CONCURRENCY, max_keepalive_connections=MAX_CONCURRENCY),
            follow_redirects=False,
            trust_env=not is_loopback(urlsplit(setup.url).hostname or ""),
        )

    def lanes(self) -> int:
        return self.setup.concurrency

    @abstractmethod
    def ask(self, request: Request) -> Reply:
        """Send one request with `post` and read its reply."""

    def answer(self, requests: Sequence[Request]) -> list[Reply]:
        return [self._answer(request) for request in requests]

    def _answer(self, request: Request) -> Reply:
        try:
            reply = self.ask(request)
        except BadReplyError as error:
            return Reply(error=self._redacted(str(error)))
        except (KeyError, IndexError, TypeError, AttributeError, ValueError, OverflowError) as error:
            return Reply(error=self._redacted(f"malformed reply ({type(error).__name__}: {error})"))
        answers = {
            name: replace(answer, error=self._redacted(answer.error)) if answer.error else answer
            for name, answer in reply.answers.items()
        }
        return replace(reply, answers=answers, version=reply.version and self._redacted(reply.version))

    def close(self) -> None:
        self._client.close()

    def post(self, body: dict[str, Any]) -> tuple[dict[str, Any], float]:
        """The reply's JSON, and the milliseconds that the successful try took."""
        retrying = Retrying(
            retry=retry_if_exception_type(_TransientError),
            stop=stop_after_attempt(self.setup.setting("retries") + 1),
            wait=_back_off,
            sleep=self._sleep,
            reraise=True,
        )
        try:
            served = retrying(self._post_once, body)
        except _TransientError as error:
            if error.unreachable:
                remedy = "Check the URL and that the server is running."
                raise ScoringError(self._redacted(f"Cannot reach {self._host}: {error}."), remedy=remedy) from None
            self._outages += 1
            if self._outages >= _OUTAGE:
                problem = f"{_OUTAGE} requests in a row to {self._host} ran out of retries, the last with {error}."
                raise ScoringError(self._redacted(problem), remedy="Resume once the host has recovered.") from None
            raise
        self._outages = 0
        return served

    def _sleep(self, seconds: float) -> None:
        if self.stopping.wait(max(seconds, 0)):
            raise BadReplyError("the job stopped before this request was answered")

    def _post_once(self, body: dict[str, Any]) -> tuple[dict[str, Any], float]:
        self._sleep(self._paused_until - time.monotonic())
        started = time.perf_counter()
        try:
            response = self._client.post(self.setup.url, json=body)
        except httpx.RequestError as error:
            unreachable = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            raise _TransientError(f"{type(error).__name__}: {error}", unreachable=unreachable) from None
        elapsed_ms = round(1000 * (time.perf_counter() - started), 3)
        if not response.is_success:
            raise self._refusal(response)
        try:
            payload = json.loads(self._hidden(response.text))
        except (ValueError, RecursionError):
            payload = None
        if not isinstance(payload, dict):
            raise BadReplyError("malformed reply (not a JSON object)")
        return payload, elapsed_ms

    def _refusal(self, response: httpx.Response) -> Exception:
        status = response.status_code
        problem = f"HTTP {status}: {self._redacted(_message(self._hidden(response.text)) or response.reason_phrase)}"
        if response.is_redirect:
            return ScoringError(f"{self._host} redirects elsewhere.", remedy="Set the model up with its final URL.")
        if status in (401, 403):  # hosts quote parts of a refused key, so their words are left out
            remedy = (
                _FATAL_REMEDIES[status]
                if self._key
                else f"Name the variable that holds a key with {Option('key_variable')}."
            )
            return ScoringError(f"{self._host} refused the request (HTTP {status}).", remedy=remedy)
        if status in _FATAL_REMEDIES or (status == 429 and "insufficient_quota" in response.text):
            return ScoringError(
                f"{self._host} answered {problem}.", remedy=_FATAL_REMEDIES.get(status, _FATAL_REMEDIES[402])
            )
        if status not in (408, 429) and status < 500:
            return BadReplyError(problem)
        wait = retry_after(response.headers)
        if wait is not None and wait > _LONGEST_RETRY_AFTER:
            return ScoringError(f"{self._host} asks for a pause of {wait / 60:.0f} minutes.", remedy="Resume after it.")
        if wait and status == 429:  # the limit is the account's, so every lane waits
            with self._pause_lock:
                self._paused_until = max(self._paused_until, time.monotonic() + wait)
        return _TransientError(problem, wait=wait)

    def _hidden(self, text: str) -> str:
        """A host may echo the key. It goes before any part of the reply is cut short and quoted."""
        return text.replace(self._key, "[key]") if self._key and len(self._key) >= _SHORTEST_SECRET else text

    def _redacted(self, text: str) -> str:
        return self._hidden(text)[:300].encode(errors="replace").decode()


def _back_off(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    if isinstance(error, _TransientError) and error.wait is not None:
        return error.wait
    return min(_FIRST_WAIT * 2.0 ** min(state.attempt_number - 1, 10), _LONGEST_WAIT) * random.uniform(0.75, 1)


def retry_after(headers: httpx.Headers) -> float | None:
    """Seconds, from `retry-after-ms`, or from `Retry-After` as seconds or a date."""
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        try:
            if (seconds := number(float(headers[name]) / per_second)) is not None:
                return seconds
        except (KeyError, ValueError):
            continue
    try:
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    except (KeyError, ValueError):
        return None


def _message(body: str) -> str:
    try:
        found = json.loads(body)
    except (ValueError, RecursionError):
        return " ".join(body.split())
    while isinstance(found, dict) and (name := next((n for n in ("error", "message", "detail") if found.get(n)), None)):
        found = found[name]
    return found if isinstance(found, str) else json.dumps(found, ensure_ascii=False)


def usage_of(payload: dict[str, Any]) -> dict[str, Any]:
    """The `Reply` fields that a `usage` object gives; a count that is missing stays unknown."""
    usage = payload.get("usage")
    usage = usage if isinstance(usage, dict) else {}
    return {
        "input_tokens": number(usage.get("input_tokens", usage.get("prompt_tokens"))),
        "output_tokens": number(usage.get("output_tokens", usage.get("completion_tokens"))),
        "cost": number(usage.get("cost")),
    }
