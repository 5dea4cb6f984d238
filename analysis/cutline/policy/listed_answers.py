"""Reads the list of answers in an OpenAI Decisions reply as System One answers."""

from typing import Any

from .served import Unusable


def by_name(answers: list[Any]) -> dict[str, Any]:
    """An answer with no name goes by its place, from 0; a lone one by the empty name, which fits any question."""
    if not all(isinstance(answer, dict) for answer in answers):
        raise Unusable("the answers are malformed")
    named = {
        str(answer.get("name") or ("" if len(answers) == 1 else place)): _system_one(answer)
        for place, answer in enumerate(answers)
    }
    if len(named) < len(answers):
        raise Unusable("two answers have the same name")
    return named


def _system_one(answer: dict[str, Any]) -> dict[str, Any]:
    if answer.get("type") == "predicate":
        return answer | {"type": "noul"}
    listed = answer.get("probabilities")
    if not isinstance(listed, list) or not all(isinstance(entry, dict) for entry in listed):
        return answer
    shares = {_option(entry.get("value")): entry.get("probability") for entry in listed}
    if len(shares) < len(listed) or None in shares:
        raise Unusable("the probabilities are malformed")
    return answer | {"probabilities": shares}


def _option(value: object) -> str | None:
    """A choice's value is text or a boolean; a level's is its number."""
    return None if value is None else str(value).lower() if isinstance(value, bool) else str(value)
