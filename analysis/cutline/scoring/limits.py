"""The limits that a chat host names when it refuses a request, and the settings that would keep within them."""

import re
from collections.abc import Callable, Mapping
from typing import Any

#: OpenAI's recent models count hidden tokens against the limit, and through its Responses API take no less than this.
ROOMY = 16
#: A host that asks for more than this means a model that thinks at length, which gives no one-token answer.
_MOST_TOKENS = 256
_REFUSED = re.compile(r"HTTP (400|422):")
_CEILING = re.compile(
    r"(?:less than or equal to|at most|<=|max allowed:|not exceed|\[[01], ?|between [01] and) ?`?(\d+)", re.I
)
_FLOOR = re.compile(r"(?:greater than or equal to|at least|>=) ?`?(\d+)", re.I)
_TOKEN_LIMIT = re.compile(r"max_?(completion_?|output_?)?tokens", re.I)
_NO_ROOM = re.compile(r"output limit was reached", re.I)
_UNKNOWN = re.compile(r"unsupported|not supported|unrecognized|unknown|not permitted|extra_forbidden", re.I)
LIMIT_FIELDS = ("max_completion_tokens", "max_tokens")


def limits_of(setting: Callable[[str], Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """A set-up's limits as they are sent; and for those that a provider parameter fixes, that parameter's name."""
    parameters = setting("parameters")
    limits = {name: setting(name) for name in ("candidates", "reply_tokens", "limit_field")}
    fixed = {}
    if "top_logprobs" in parameters:
        limits["candidates"], fixed["candidates"] = parameters["top_logprobs"], "top_logprobs"
    for field in (field for field in LIMIT_FIELDS if isinstance(parameters.get(field), int)):
        limits |= {"reply_tokens": parameters[field], "limit_field": field}
        fixed |= {"reply_tokens": field, "limit_field": field}
    return limits, fixed


def within_limit(cause: str, sent: Mapping[str, Any]) -> dict[str, Any]:
    """The change to the settings that were `sent` which the host's refusal calls for; empty if it names none."""
    if not _REFUSED.match(cause):
        return {}
    if re.search("log.?prob", cause, re.I):
        most = int(match[1]) if (match := _CEILING.search(cause)) else 0
        return {"candidates": most} if 0 < most < sent["candidates"] else {}
    if _NO_ROOM.search(cause):
        return {"reply_tokens": ROOMY} if sent["reply_tokens"] < ROOMY else {}
    if _TOKEN_LIMIT.search(cause) and (match := _FLOOR.search(cause)):
        return {"reply_tokens": int(match[1])} if sent["reply_tokens"] < int(match[1]) <= _MOST_TOKENS else {}
    first_named = re.search("|".join(LIMIT_FIELDS), cause)
    if first_named and first_named[0] == sent["limit_field"] and _UNKNOWN.search(cause):
        return {"limit_field": next(field for field in LIMIT_FIELDS if field != sent["limit_field"])}
    return {}


def limit_words(settings: Mapping[str, Any]) -> list[str]:
    words = {
        "candidates": "lists at most {} candidates",
        "reply_tokens": "needs room for {} tokens",
        "limit_field": "takes the token limit as {}",
    }
    return [words[name].format(value) for name, value in sorted(settings.items())]
