"""Provider parameters: fields of the user's choice that go into the body of every request."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from cutline.schema.errors import InputError
from cutline.schema.options import Option

#: What Cutline asks, and the form of the reply that it reads.
_OWN_FIELDS = ("model", "messages", "state", "input", "questions", "stream", "logprobs", "n")
_CREDENTIAL = re.compile(r"api.?key|secret|password|authorization|(access|auth|api|bearer).?token|^(key|token)$", re.I)


def checked_parameters(given: Any) -> dict[str, Any]:
    """A copy of a JSON object, which may be given as text. Values are never quoted back: one may be a key."""
    try:
        parameters = json.loads(json.dumps(json.loads(given) if isinstance(given, str) else given, allow_nan=False))
    except (ValueError, TypeError, RecursionError):
        parameters = None
    if not isinstance(parameters, dict):
        remedy = f"Give each as a name and a value, as in {Option('parameters', 'seed=1')}."
        raise InputError("The provider parameters are not a JSON object.", remedy=remedy)
    if own := [name for name in parameters if name in _OWN_FIELDS]:
        raise InputError(f"Cutline sets {own[0]!r} in each request itself.", remedy="Leave that parameter out.")
    if _holds_credential(parameters):
        raise InputError(
            "A provider parameter holds a credential, which would be saved in the workspace.",
            remedy=f"Put it in an environment variable and name that with {Option('key_variable')}.",
        )
    top = parameters.get("top_logprobs", 20)
    if not isinstance(top, int) or top < 1:
        raise InputError("top_logprobs must be a whole number, 1 or more.", remedy="Most hosts allow up to 20.")
    return parameters


def with_changes(parameters: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A dotted name reaches into an object, and text that is valid JSON stands for its value."""
    changed = dict(parameters)
    for name, value in changes.items():
        outer, _, inner = name.strip().partition(".")
        if not outer:
            raise InputError("A provider parameter has no name.", remedy="Write it as NAME=VALUE.")
        held = changed.get(outer)
        changed[outer] = with_changes(held if isinstance(held, dict) else {}, {inner: value}) if inner else _read(value)
    return changed


def as_pairs(parameters: Mapping[str, Any]) -> list[str]:
    """As NAME=VALUE, the way they are typed."""
    return [
        f"{'.'.join(path)}={value if _is_bare(value) else json.dumps(value, ensure_ascii=False)}"
        for path, value in _leaves(parameters)
    ]


def _holds_credential(value: Any) -> bool:
    """At any depth. A name whose value is an object, such as a property of a JSON schema, holds none itself."""
    if isinstance(value, dict):
        names = (name for name, inner in value.items() if not isinstance(inner, dict))
        return any(map(_CREDENTIAL.search, names)) or _holds_credential(list(value.values()))
    return isinstance(value, list) and any(map(_holds_credential, value))


def _is_bare(value: Any) -> bool:
    return isinstance(value, str) and value.isidentifier() and _read(value) == value


def _read(value: Any) -> Any:
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
        return value.strip()
    return value


def _leaves(parameters: Mapping[str, Any], path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    for name, value in parameters.items():
        if isinstance(value, dict) and value and all(re.fullmatch(r"[\w-]+", key) for key in value):
            yield from _leaves(value, (*path, name))
        else:
            yield (*path, name), value
