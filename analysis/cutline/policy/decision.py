"""What a rule is asked and what it decides, and how it reads a response."""

from collections.abc import Collection
from functools import lru_cache
from numbers import Real
from typing import Any, NamedTuple

from .fields import PolicyError
from .rule import Model, Rule
from .served import Unusable
from .signals import PLAIN, Answer, Reading, read_answer, served_version, unwrap
from .table import NAMES, plain_value


class Decision(NamedTuple):
    action: str
    reason: str
    rule: str
    value: float | None = None  # the signal; None where there was none
    answer: str | None = None  # the model's prediction
    cautious: bool = False  # the rule could not be applied, so this is its safe action


class Request(NamedTuple):
    """One call of `Policy.decide`."""

    response: object
    track: str | None
    model: str | None
    allow_new_versions: bool
    slice: object = None


def check_version(version: str | None, model: Model, request: Request) -> None:
    if version is not None and model.versions and version not in model.versions and not request.allow_new_versions:
        raise Unusable(f"version {version!r} of {model.name} was not seen in tuning")


def field_of(response: object, field: str) -> str | None:
    """A case's field as the response gives it: by its name, its dotted path or its entry in `slices`."""
    if type(response) is dict and type(text := response.get(field)) is str and (text := text.strip()):
        return text
    for path in ([field], field.split("."), ["slices", field]):
        found = response
        for key in path:
            found = found.get(key) if isinstance(found, dict) else None
        if found is not None and (text := field_text(found).strip()):
            return text
    return None


def field_text(value: Any) -> str:
    """A value is named as the importer names it, whatever type it comes in."""
    value = value.item() if hasattr(value, "item") else value
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).lower() if isinstance(value, bool) else str(value)


def is_among(field: str, value: str, values: Collection[str]) -> bool:
    """A slice's value may be spelt in another way; a name may not."""
    return value in values or (field not in NAMES and plain_value(value) in map(plain_value, values))


def check_scope(rule: Rule, request: Request) -> None:
    """A threshold says nothing of cases unlike those that it was tuned on."""
    for field, values in rule.applies_to.items():
        value = field_of(request.response, field)
        if value is not None and value not in values and not is_among(field, value, values):
            raise Unusable(f"the rule is for {field} {' or '.join(values)}, not {value!r:.40}")


def sign_of(rule: Rule, track: str | None, model: Model | None = None) -> int:
    """-1 where a model's score reaches a threshold by being at or below it; otherwise 1."""
    if rule.calibrator or rule.signal != "score" or not (raw := reading_of(rule, track, model or rule.models[0]).raw):
        return 1
    return raw if asked(rule, track)[2] == "true" else -raw


def answer_of(rule: Rule, request: Request, model: Model) -> Answer:
    question, question_type, _ = asked(rule, request.track)
    reading = reading_of(rule, request.track, model)
    body = body_of(request.response, question, reading)
    if model.versions:
        check_version(served_version(body), model, request)
    return read_answer(body, question, yes_no=question_type == "noul", reading=reading)


def reading_of(rule: Rule, track: str | None, model: Model) -> Reading:
    if (reading := rule.readings.get((track, model.name))) is None and track is None:
        raise PolicyError(f"The tracks of rule {rule.name!r} are read in different ways. Say which with track=.")
    return reading or PLAIN


def body_of(given: object, question: str | None, reading: Reading) -> dict[str, Any]:
    """A classifier's bare score, or a single answer with no response round it, stands for a whole response."""
    if isinstance(given, dict):
        if "answers" in given:
            return unwrap(given)
    elif (isinstance(given, Real) and not isinstance(given, bool)) or (reading.levels and isinstance(given, str)):
        given = {"noul": given}
    if isinstance(given, dict) and not {"noul", "probabilities", "choice"}.isdisjoint(given):
        given = given | {"answers": {question: given}}
    return unwrap(given)


def asked(rule: Rule, track: str | None) -> tuple[str | None, str | None, str | None]:
    """The question, its type and the positive class. Pooled tracks each have their own."""
    by_track = rule.options.get("by_track")
    if not by_track:
        return rule.question, rule.question_type, rule.positive
    found = {(p["question"], p["question_type"], p["positive"]) for t, p in by_track.items() if track in (None, t)}
    if len(found) != 1:
        raise PolicyError(f"The tracks of rule {rule.name!r} ask different questions. Say which with track=.")
    return found.pop()


def compare(signal: str, value: float, threshold: float | None, sign: int = 1) -> tuple[bool, str]:
    """Whether the value reaches the threshold, and that in words."""
    if threshold is None:
        return False, "the rule's threshold is never reached"
    reached = sign * value >= sign * threshold
    return reached, f"{signal} {value} {_against(threshold, sign, reached)}"


@lru_cache(maxsize=4096, typed=True)
def _against(threshold: float, sign: int, reached: bool) -> str:
    """Writing a float out takes a tenth of a decision's time."""
    within, beyond = (">=", "<") if sign > 0 else ("<=", ">")
    return f"{within if reached else beyond} {threshold}"
