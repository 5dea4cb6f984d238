"""Rules with several thresholds on one request. They need version 2 of the format.

sliced_flag,    `thresholds`: `pooled`, which `slice:VALUE` overrides for one value of the field `options.by`. They
sliced_accept   decide as `flag` and `accept` do. The value is `slice=`, else the response's own field or entry in
                `slices`; with none, or one that has no threshold, the pooled one applies.
band            `thresholds`: `allow`, from which a case is no longer allowed, and `block`.
                Gives `allow`, `review` (cautious) or `block`. If the two cross, `block` wins.
any             `options.parts`: a `name`, `question`, `question_type`, `positive` and `model` for each detector, whose
                threshold has that name. Gives `flag` (cautious) if any reaches its threshold, and else `pass`. With
                several models, the response is a dict of responses by model.
"""

from dataclasses import replace
from typing import Any

from .decision import Decision, Kind, Request, check_scope, compare, field_of, field_text, measure, sign_of, unfit
from .rule import Rule
from .served import Unusable

POOLED = "pooled"


def slice_key(value: object) -> str:
    return f"slice:{field_text(value)}"


def _slice_of(rule: Rule, request: Request) -> object:
    return field_of(request.response, rule.options["by"]) if request.slice is None else request.slice


def _sliced(reached_action: str, other_action: str, *, cautious_action: str, on_score: bool) -> Kind:
    def decide(rule: Rule, request: Request) -> Decision:
        (value, prediction), own = measure(rule, request), _slice_of(rule, request)
        name = slice_key(own) if own is not None and slice_key(own) in rule.thresholds else POOLED
        reached, reason = compare(rule.signal, value, rule.thresholds[name], sign_of(rule, request.track))
        return Decision(reached_action if reached else other_action, f"{reason} ({name})", rule.name, value, prediction)

    def problem(rule: Rule) -> str | None:
        if not isinstance(rule.options.get("by"), str):
            return "it names no field in options.by"
        return unfit(rule, (POOLED,), on_score=on_score)

    return Kind(decide, cautious_action, problem, lambda rule: 2)


def _band(rule: Rule, request: Request) -> Decision:
    (value, prediction), sign = measure(rule, request), sign_of(rule, request.track)
    blocked, reason = compare(rule.signal, value, rule.thresholds["block"], sign)
    if blocked:
        return Decision("block", reason, rule.name, value, prediction)
    held, reason = compare(rule.signal, value, rule.thresholds["allow"], sign)
    return Decision("review" if held else "allow", reason, rule.name, value, prediction)


def detector(rule: Rule, part: dict[str, Any]) -> Rule:
    """One part of an `any` rule, as a flag rule of its own."""
    return replace(
        rule,
        kind="flag",
        question=part["question"],
        question_type=part["question_type"],
        positive=part["positive"],
        models=tuple(model for model in rule.models if model.name == part["model"]),
        thresholds={"flag": rule.thresholds[part["name"]]},
        options={"reading": part.get("reading", {})},
    )


def _any(rule: Rule, request: Request) -> Decision:
    """A detector that fires decides, even if another could not be read."""
    check_scope(rule, request)
    failure = None
    for part in rule.options["parts"]:
        own, response = detector(rule, part), request.response
        if len(rule.models) > 1:
            response = response.get(part["model"]) if isinstance(response, dict) else None
        try:
            if part["question"] != rule.question and not (isinstance(response, dict) and _names_questions(response)):
                raise Unusable("the response does not answer each question by name")
            value, _ = measure(own, request._replace(response=response))
        except Unusable as cause:
            failure = failure or f"{part['name']}: {cause}"
            continue
        reached, reason = compare(rule.signal, value, own.thresholds["flag"], sign_of(own, request.track))
        if reached:
            return Decision("flag", f"{part['name']}: {reason}", rule.name, value)
    if failure:
        raise Unusable(failure)
    return Decision("pass", "no detector reached its threshold", rule.name)


def _names_questions(response: dict[str, Any]) -> bool:
    return "answers" in response or {"noul", "probabilities", "choice"}.isdisjoint(response)


def _any_problem(rule: Rule) -> str | None:
    parts, models = rule.options.get("parts"), [model.name for model in rule.models]
    keys = ("name", "question", "question_type", "positive", "model")
    if (
        not isinstance(parts, list)
        or not parts
        or not all(isinstance(part, dict) and all(isinstance(part.get(key), str) for key in keys) for part in parts)
    ):
        return f"each of options.parts needs {', '.join(keys)}"
    if any(part["model"] not in models for part in parts):
        return "a part names a model that the rule lacks"
    return unfit(rule, tuple(part["name"] for part in parts), on_score=True)


SLICED_FLAG = _sliced("flag", "pass", cautious_action="flag", on_score=True)
SLICED_ACCEPT = _sliced("accept", "hold", cautious_action="hold", on_score=False)
BAND = Kind(_band, "review", lambda rule: unfit(rule, ("allow", "block"), on_score=True), lambda rule: 2)
ANY = Kind(_any, "flag", _any_problem, lambda rule: 2, on_trial=False)
