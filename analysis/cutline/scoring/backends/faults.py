"""What a host's error means for the job: try again, fail this case, or stop."""

import json
import re
import time
from email.utils import parsedate_to_datetime
from typing import Any

import httpx2

from cutline.schema.options import Option
from cutline.scoring.messages import BadReplyError, ScoringError, number

#: A host that asks for a longer pause is out of quota for now; the job stops, and can be resumed.
_LONGEST_RETRY_AFTER = 300.0
#: As the error's own code, since a host may echo a case that mentions one.
_NO_CREDIT = re.compile(
    r'"(code|type)":\s*"(insufficient_quota|billing_not_active|credit_balance_exhausted|\w+_spend_limit_exceeded)"'
)
_SPENT_BUDGETS = ("openrouter_guardrail_budget", "openrouter_workspace_budget", "openrouter_key_limit")
_FLAGGED = re.compile(r"flagged|moderation|guardrail|content.?(policy|filter|management)", re.I)
_ABOUT_THE_KEY = re.compile(r"api.?key|credential", re.I)
_FATAL_REMEDIES = {
    402: "Check the account's credit.",
    404: f"Check {Option('url')} and {Option('source')}.",
    405: f"Check {Option('url')}.",
}


class TransientError(BadReplyError):
    """Another try may succeed. `throttled` means that the limit is the account's, so every thread waits."""

    def __init__(
        self, problem: str, *, wait: float | None = None, throttled: bool = False, unreachable: bool = False
    ) -> None:
        super().__init__(problem)
        self.wait, self.throttled, self.unreachable = wait, throttled, unreachable


def fault(status: int, body: str, headers: httpx2.Headers, *, host: str, has_key: bool) -> Exception:
    """The exception for an error reply. Hosts quote parts of a refused key, so their words about one are left out."""
    if 300 <= status < 400:
        return ScoringError(f"{host} redirects elsewhere.", remedy=f"Set {Option('url')} to the final address.")
    if status == 401:
        variable = Option("key_variable")
        remedy = f"Check the key that {variable} names." if has_key else f"Name a key's variable with {variable}."
        return ScoringError(f"{host} refused the request (HTTP 401).", remedy=remedy)
    said = (_message(body) or httpx2.codes.get_reason_phrase(status))[:280].encode(errors="replace").decode()
    metadata = _metadata(body)
    out_of_credit, limit = _NO_CREDIT.search(f"{body} {metadata.get('raw')}"), metadata.get("limit_source")
    held_in_flight = status == 402 and limit == "openrouter_in_flight_budget"
    if status == 403 and limit in _SPENT_BUDGETS:
        remedy = "Raise that limit, or resume once it has reset."
        return ScoringError(f"{host} has reached a spending limit: {said.rstrip('.')}.", remedy=remedy)
    if (status in _FATAL_REMEDIES and not held_in_flight) or out_of_credit:
        remedy = _FATAL_REMEDIES[402 if out_of_credit else status]
        return ScoringError(f"{host} answered HTTP {status}: {said.rstrip('.')}.", remedy=remedy)
    if status in (400, 403) and _FLAGGED.search(body):
        said = "the host flagged this input"
    elif status in (400, 403) and _ABOUT_THE_KEY.search(said):
        said = "the host refused the key"
    elif status == 403 and not re.search("log.?prob", said):
        said = "the host refused the request"
    problem, advice = f"HTTP {status}: {said}", headers.get("x-should-retry")
    if advice == "false" or (advice != "true" and status not in (402, 408, 409, 429) and status < 500):
        return BadReplyError(problem)
    wait = retry_after(headers)
    if wait is not None and wait > _LONGEST_RETRY_AFTER:
        return ScoringError(f"{host} asks for a pause of {wait / 60:.0f} minutes.", remedy="Resume after it.")
    return TransientError(problem, wait=wait, throttled=status in (402, 429))


def error_within(payload: dict[str, Any]) -> tuple[int, str] | None:
    """The status and body of an error that came in a successful reply, as OpenRouter's can."""
    choices = payload.get("choices")
    first = choices[0] if isinstance(choices, list) and choices and isinstance(choices[0], dict) else {}
    error = first.get("error") or (None if first or payload.get("answers") else payload.get("error"))
    if not error:
        return None
    code = str(error.get("code")) if isinstance(error, dict) else ""
    return int(code) if re.fullmatch(r"[45]\d\d", code) else 502, json.dumps(error, ensure_ascii=False)


def retry_after(headers: httpx2.Headers) -> float | None:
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
    """OpenRouter's own says only that the provider failed. The provider's reply is in its `raw`."""
    if raw := _metadata(body).get("raw"):
        body = raw.strip().removeprefix("data:") if isinstance(raw, str) else json.dumps(raw)
    found = _parsed(body)
    if isinstance(found, list) and len(found) == 1:  # Gemini's
        found = found[0]
    while isinstance(found, dict) and (name := next((n for n in ("error", "message", "detail") if found.get(n)), None)):
        found = found[name]
    return found if isinstance(found, str) else json.dumps(found, ensure_ascii=False) if found else ""


def _metadata(body: str) -> dict[str, Any]:
    found = _parsed(body)
    for name in ("error", "metadata"):
        found = found.get(name, found if name == "error" else None) if isinstance(found, dict) else None
    return found if isinstance(found, dict) else {}


def _parsed(body: str) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return " ".join(body.split())
