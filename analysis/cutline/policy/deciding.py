"""Runs a rule's table on one response."""

from .decision import (
    Decision,
    Request,
    answer_of,
    asked,
    check_scope,
    compare,
    field_of,
    field_text,
    reading_of,
    sign_of,
)
from .fields import PolicyError
from .rule import Rule
from .served import Unusable
from .signals import signal_value
from .steps import decide_step
from .table import Cut, Stage

#: What a cut found: whether it is reached, that in words, the signal and the model's answer.
_CutResult = tuple[bool, str, float | None, str | None]


def stage_of(rule: Rule, request: Request) -> Stage | None:
    """That of the model that the request names, by default the first."""
    if rule.table is None:
        return None
    for stage in rule.table.stages if request.model else ():
        if rule.models[stage.model].name == request.model:
            return stage
    return rule.table.stages[0]


def decide(rule: Rule, request: Request) -> Decision:
    stage = stage_of(rule, request)
    try:
        check_scope(rule, request)
        return _run(rule, stage, request) if stage else decide_step(rule, request)
    except Unusable as cause:
        return Decision(stage.on_unscored if stage else "hold", str(cause), rule.name, cautious=True)


def _run(rule: Rule, stage: Stage, request: Request) -> Decision:
    if not stage.clauses:
        answer = _answer(rule, request, stage.model)
        return Decision(stage.otherwise, "the last model answered", rule.name, answer=answer)
    for clause in stage.clauses:
        reached, failures = 0, []
        for cut in clause.cuts:
            try:
                fires, reason, value, prediction = _read(rule, cut, request)
            except Unusable as cause:
                failures.append(str(cause) if cut.detector is None else f"{cut.threshold}: {cause}")
                continue
            if fires and (reached := reached + 1) == clause.at_least:
                return Decision(clause.action, reason, rule.name, value, prediction)
        if reached + len(failures) >= clause.at_least:
            raise Unusable(failures[0])
    if len(clause.cuts) > 1:
        return Decision(
            stage.otherwise,
            "too few detectors reached their thresholds"
            if clause.at_least > 1
            else "no detector reached its threshold",
            rule.name,
        )
    return Decision(stage.otherwise, reason, rule.name, value, prediction)


def _read(rule: Rule, cut: Cut, request: Request) -> _CutResult:
    if cut.threshold is None:
        prediction = _answer(rule, request, cut.model)
        return prediction == asked(rule, request.track)[2], f"the reviewer answered {prediction!r}", None, prediction
    name = cut.threshold if cut.prefix is None else _threshold_name(rule, cut, request)
    reader, model = rule, rule.models[cut.model]
    if cut.detector is not None:
        reader = rule.detectors[cut.detector]
        request = for_detector(rule, reader, request)
    answer = answer_of(reader, request, model)
    sign = 1 if answer.raw is None else sign_of(reader, request.track, model)
    value = sign * signal_value(answer, rule.signal, asked(reader, request.track)[2], rule.calibrator) + 0.0
    reached, reason = compare(rule.signal, value, rule.thresholds[name], sign)
    if cut.detector is not None:
        return reached, f"{name}: {reason}", value, None
    said = _answer(rule, request, cut.model) if "one_against_rest" in rule.options else answer.prediction
    return (
        reached,
        f"{reason} ({name})" if "by" in rule.options else reason,
        value,
        said if answer.raw is None else None,
    )


def _threshold_name(rule: Rule, cut: Cut, request: Request) -> str:
    assert rule.table is not None and cut.threshold is not None
    if (field := rule.table.slice_by) is None:
        return cut.threshold
    value = request.slice if "by" in rule.options else None
    value = field_of(request.response, field) if value is None else field_text(value)
    if field != "track" or (value := value or request.track):
        return cut.name_in(rule.thresholds, value) or cut.threshold
    names = [cut.name_in(rule.thresholds, track) or cut.threshold for track in rule.tracks]
    if len({rule.thresholds[name] for name in names}) > 1 and "by" not in rule.options:
        raise PolicyError(f"The tracks of rule {rule.name!r} have different thresholds. Say which with track=.")
    return cut.threshold if "by" in rule.options else names[0]


def for_detector(rule: Rule, detector: Rule, request: Request) -> Request:
    """With several models, the response is a dict of responses by model."""
    response = request.response
    if len(rule.models) > 1:
        response = response.get(detector.models[0].name) if isinstance(response, dict) else None
    named = isinstance(response, dict) and (
        "answers" in response or {"noul", "probabilities", "choice"}.isdisjoint(response)
    )
    if detector.question != rule.question and not named:
        raise Unusable("the response does not answer each question by name")
    return request._replace(response=response)


def _answer(rule: Rule, request: Request, place: int) -> str:
    """A hard label will do. One against the rest, it is the positive class from a half up, else the likeliest other."""
    if reading_of(rule, request.track, rule.models[place]).raw:
        raise Unusable("a raw score gives no verdict without a threshold")
    answer = answer_of(rule, request, rule.models[place])
    (_, question_type, positive), listed = asked(rule, request.track), answer.probabilities
    if not rule.options.get("one_against_rest") or question_type == "noul" or positive not in listed:
        return answer.prediction
    if listed[positive] >= 0.5:
        return positive
    others = {option: p for option, p in listed.items() if option != positive}
    likeliest = max(others, key=others.__getitem__, default=f"not {positive}")
    return likeliest if answer.prediction == positive else answer.prediction
