"""A decision as one line of a log, which `cutline.importers.formats.decision_logs` reads back.

Scores stay on the model's own scale, so that a rule tuned on the log reads the same responses.
"""

import math
import os
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from numbers import Real
from typing import Any

from .deciding import decide, for_detector, stage_of
from .decision import Request, answer_of, asked, body_of, field_of, field_text, reading_of
from .fields import PolicyError
from .rule import Rule
from .served import Unusable, probability
from .signals import DEFAULT_QUESTION, Answer, Reading, served_version, unwrap
from .steps import EFFECTS, picks_of, step_version, word_of
from .table import Stage

FORMAT = "cutline-decision"


def action_field(kind: str, question: str | None) -> str:
    """The slice that holds what a service did about a rule's cases. Renaming the rule does not change it."""
    return f"action ({kind if question is None else f'{question}/{kind}'})"


def record(
    rule: Rule,
    request: Request,
    *,
    action: str | None,
    id: object,
    time: datetime | None,
    fields: Mapping[str, object] | None,
) -> dict[str, Any]:
    if time is not None and not isinstance(time, datetime):
        raise PolicyError(f"A record's time is a datetime, not {time!r}. Parse it with datetime.fromisoformat.")
    response, made, stage = request.response, decide(rule, request), stage_of(rule, request)
    if (track := request.track or field_of(response, "track")) is None and len(rule.tracks) > 1:
        raise PolicyError(f"The tracks of rule {rule.name!r} are logged apart. Say which with track=.")
    slices = {field: field_of(response, field) for field in rule.scope}
    if by := rule.options.get("by"):
        slices[by] = field_of(response, by) if request.slice is None else field_text(request.slice)
    scored = request._replace(track=track if track in rule.tracks else rule.tracks[0], allow_new_versions=True)
    return {
        "format": FORMAT,
        "id": field_of(response, "id") or os.urandom(16).hex() if id is None else field_text(id),
        "time": (time or datetime.now(UTC)).astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        "track": track or rule.tracks[0],
        "rule": rule.name,
        "kind": rule.kind,
        "question": rule.question,
        "stage": rule.table.stages.index(stage) if rule.table and stage else 0,
        "action": made.action if action is None else action,
        "decided": made.action,
        "cautious": made.cautious,
        "fields": {field: value for field, value in slices.items() if field != "track" and value is not None}
        | dict(fields or {}),
        "responses": _responses(rule, stage, scored) if stage else [_step(rule, scored)],
    }


def _strict(value: Any) -> Any:
    """JSON has no infinity, and none of NumPy's types."""
    if not isinstance(value, Real):
        return value
    return float(value) if math.isfinite(value) else str(float(value)).replace("inf", "Infinity")


def _responses(rule: Rule, stage: Stage, request: Request) -> list[dict[str, Any]]:
    """One for each model and scale."""
    responses: dict[str, dict[str, Any]] = {}
    for reader in rule.detectors or (rule,):
        model = rule.models[stage.model] if reader is rule else reader.models[0]
        (question, question_type, _), reading = asked(reader, request.track), reading_of(reader, request.track, model)
        empty = {"model": model.name, "version": None, **reading.scale_options(), "answers": {}}
        logged = responses.setdefault(repr(empty), empty)
        try:
            own = request if reader is rule else for_detector(rule, reader, request)
            logged["version"] = served_version(body_of(own.response, question, reading))
            answer = _answer(answer_of(reader, own, model), reading, yes_no=question_type == "noul")
        except Unusable as cause:
            answer = {"error": str(cause)}
        logged["answers"][question or DEFAULT_QUESTION] = {"type": question_type} | answer
    return list(responses.values())


def _answer(answer: Answer, reading: Reading, *, yes_no: bool) -> dict[str, Any]:
    logged: dict[str, Any] = {}
    if not isinstance(served := answer.served, dict):
        logged["noul"] = _strict(served)
    elif served:
        logged["probabilities"] = {
            (yes_no and reading.side(str(option))) or str(option): _strict(value) for option, value in served.items()
        }
    if answer.raw is None:
        logged["choice"] = answer.prediction
    with suppress(Unusable):
        logged["confidence"] = probability(answer.vendor)
    return logged


def _step(rule: Rule, request: Request) -> dict[str, Any]:
    """What cannot be read is left out, so that the step is held when it is replayed, as it was."""
    reading = reading_of(rule, request.track, rule.models[0])
    step: dict[str, Any] = {}
    picks, risk = [], None
    with suppress(Unusable):
        step = unwrap(request.response)
        picks = [
            {"role": role, "choice": None if choice is None else field_text(choice), "p": _strict(pick["p"])}
            for (role, choice, _), pick in zip(picks_of(step, reading.scale), step["picks"], strict=True)
        ]
    with suppress(Unusable):
        probability(step.get("risk"), reading.scale)
        risk = _strict(step["risk"])
    effect, holds = word_of(step.get("effect")), [] if step.get("holds") is None else step["holds"]
    return {
        "model": rule.models[0].name,
        "version": step_version(step, rule),
        **reading.scale_options(),
        "task": field_of(request.response, "task"),
        "step": field_of(request.response, "step"),
        "action": None if step.get("action") is None else str(step["action"]),
        "effect": effect if effect in EFFECTS else None,
        "picks": picks if isinstance(holds, list) else [],
        "risk": risk,
        "holds": list(map(field_text, holds)) if isinstance(holds, list) else [],
    }
