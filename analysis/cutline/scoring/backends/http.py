"""What the HTTP back ends share: the connection, the key, provider parameters and retries."""

import json
import random
import threading
import time
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

import httpx2
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt

from cutline.schema.chat_replies import billed
from cutline.schema.options import Option
from cutline.scoring.addresses import is_loopback
from cutline.scoring.backends import Backend
from cutline.scoring.backends.faults import TransientError, error_within, fault
from cutline.scoring.keys import find_key
from cutline.scoring.kinds import MAX_CONCURRENCY
from cutline.scoring.messages import BadReplyError, Reply, Request, ScoringError, StoppedError, number
from cutline.scoring.setups import ModelSetup

_FIRST_WAIT, _LONGEST_WAIT = 0.5, 30.0
#: A shorter key is a placeholder such as "none", and blanking it out would garble replies.
_SHORTEST_SECRET = 12


class HttpBackend(Backend):
    """Safe to call from many threads. Redirects are not followed, so the key reaches one host only."""

    def __init__(self, setup: ModelSetup) -> None:
        super().__init__(setup)
        self._key = find_key(setup)
        self._host = urlsplit(setup.url).netloc
        self._paused_until, self._lock = 0.0, threading.Lock()
        header = setup.setting("key_header")
        prefix = "Bearer " if header == "Authorization" else ""
        self._client = httpx2.Client(
            headers={header: prefix + self._key} if self._key else {},
            timeout=setup.setting("timeout"),
            limits=httpx2.Limits(max_connections=MAX_CONCURRENCY, max_keepalive_connections=MAX_CONCURRENCY),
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
        """The reply's JSON, and the milliseconds that the successful try took. A null parameter is left out."""
        parameters = self.setup.setting("parameters")
        body = {name: value for name, value in (body | parameters).items() if value is not None}
        retrying = Retrying(
            retry=retry_if_exception_type(TransientError),
            stop=stop_after_attempt(self.setup.setting("retries") + 1),
            wait=_back_off,
            before_sleep=self._note_trouble,
            sleep=self._sleep,
            reraise=True,
        )
        try:
            served = retrying(self._post_once, body)
        except TransientError as error:
            if error.unreachable:
                remedy = f"Check {Option('url')}, and that the server is running."
                raise ScoringError(self._redacted(f"Cannot reach {self._host}: {error}."), remedy=remedy) from None
            raise
        self.trouble = None
        return served

    def _note_trouble(self, state: RetryCallState) -> None:
        error = _failure(state)
        self.trouble = self._redacted(str(error))
        if error.throttled and error.wait:
            with self._lock:
                self._paused_until = max(self._paused_until, time.monotonic() + error.wait)

    def _sleep(self, seconds: float) -> None:
        if self.stopping.wait(max(seconds, 0)):
            raise StoppedError

    def _post_once(self, body: dict[str, Any]) -> tuple[dict[str, Any], float]:
        self._sleep(self._paused_until - time.monotonic())
        with self._lock:
            self.calls += 1
        started = time.perf_counter()
        try:
            response = self._client.post(self.setup.url, json=body)
        except httpx2.RequestError as error:
            unreachable = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError)
            raise TransientError(f"{type(error).__name__}: {error}", unreachable=unreachable) from None
        elapsed_ms = round(1000 * (time.perf_counter() - started), 3)
        text = self._hidden(response.text)
        payload = _object(text) if response.is_success else {}
        if refusal := error_within(payload) if response.is_success else (response.status_code, text):
            raise fault(*refusal, response.headers, host=self._host, has_key=bool(self._key))
        return payload, elapsed_ms

    def _hidden(self, text: str) -> str:
        """A host may echo the key. It goes before any part of the reply is cut short and quoted."""
        return text.replace(self._key, "[key]") if self._key and len(self._key) >= _SHORTEST_SECRET else text

    def _redacted(self, text: str) -> str:
        return self._hidden(text)[:300].encode(errors="replace").decode()


def _failure(state: RetryCallState) -> TransientError:
    error = state.outcome.exception() if state.outcome else None
    assert isinstance(error, TransientError)
    return error


def _back_off(state: RetryCallState) -> float:
    if (wait := _failure(state).wait) is not None:
        return wait
    return min(_FIRST_WAIT * 2.0 ** min(state.attempt_number - 1, 10), _LONGEST_WAIT) * random.uniform(0.75, 1)


def _object(text: str) -> dict[str, Any]:
    try:
        payload = json.loads(text)
    except (ValueError, RecursionError):
        payload = None
    if not isinstance(payload, dict):
        raise BadReplyError("malformed reply (not a JSON object)")
    return payload


def usage_of(payload: dict[str, Any]) -> dict[str, Any]:
    """The `Reply` fields that a `usage` object gives; a count that is missing stays unknown."""
    usage = payload.get("usage")
    usage = usage if isinstance(usage, dict) else {}
    details = usage.get("input_tokens_details", usage.get("prompt_tokens_details"))
    details = details if isinstance(details, dict) else {}
    return {
        "input_tokens": number(usage.get("input_tokens", usage.get("prompt_tokens"))),
        "output_tokens": number(usage.get("output_tokens", usage.get("completion_tokens"))),
        "cached_tokens": number(details.get("cached_tokens")),
        "cache_write_tokens": number(details.get("cache_write_tokens")),
        "cost": number(billed(usage)),
    }
