"""What makes a rule unfit to run, and the slips of a hand that edits its file. The JSON Schema refuses the same."""

from collections.abc import Iterator

from .decision import sign_of
from .presets import ON_LOW, PRESETS, STEPS
from .rule import TUNING_OPTIONS, Rule
from .steps import THRESHOLDS

_PART_KEYS = ("name", "question", "question_type", "positive", "model")


def problems(rule: Rule) -> Iterator[str]:
    """Only the first is sure to be right: each test rests on those before it."""
    if rule.kind not in (*PRESETS, STEPS):
        yield f"it has the unknown kind {rule.kind!r}. This version runs {', '.join((*PRESETS, STEPS))}"
    if (preset := PRESETS.get(rule.kind)) is None:
        yield from (f"it has no threshold named {name!r}" for name in THRESHOLDS if name not in rule.thresholds)
        if rule.signal != "confidence" or rule.calibrator is not None:
            yield 'a step gate needs the signal "confidence" and no calibrator'
        return
    names = [model.name for model in rule.models]
    yield from _option_problems(rule, names)
    if len(set(names)) < len(names) or len(names) not in (preset.models or (len(names),)):
        yield f"it needs {' or '.join(map(str, preset.models))} different models".replace("  ", " ")
    if rule.kind == "cascade" and len(names) < 2:
        yield "it needs 2 or more different models"
    if rule.calibrator and len(names) > 1:
        yield "one calibrator cannot serve several models"
    assert rule.table is not None
    needed = (cut.threshold for cut in rule.table.cuts if cut.threshold)
    yield from (f"it has no threshold named {name!r}" for name in needed if name not in rule.thresholds)
    if preset.on_score != (rule.signal == "score"):
        yield f"a {rule.kind} rule cannot use the signal {rule.signal!r}"
    if preset.on_score and rule.positive is None and "by_track" not in rule.options:
        yield "it has no positive class"


def _option_problems(rule: Rule, models: list[str]) -> Iterator[str]:
    if rule.options.get("on_low", "skip") not in ON_LOW:
        yield f"options.on_low must be {' or '.join(ON_LOW)}"
    if (rule.kind.startswith("sliced") or "by" in rule.options) and not isinstance(rule.options.get("by"), str):
        yield "it names no field in options.by"
    if rule.kind in ("any", "guard"):
        parts = rule.options.get("parts")
        if not (isinstance(parts, list) and parts and all(map(_is_part, parts))):
            yield f"each of options.parts needs {', '.join(_PART_KEYS)}"
        elif any(part["model"] not in models for part in parts):
            yield "a part names a model that the rule lacks"
        elif type(needed := rule.options.get("at_least", 1)) is not int or not 1 <= needed <= len(parts):
            yield f"options.at_least must be a whole number from 1 to {len(parts)}"


def _is_part(part: object) -> bool:
    return isinstance(part, dict) and all(isinstance(part.get(key), str) for key in _PART_KEYS)


def slips(rule: Rule) -> Iterator[str]:
    """For a rule with no `problems`: what would run, and not do what its author meant."""
    known = ("reading", "by_track", *TUNING_OPTIONS, *(PRESETS[rule.kind].options if rule.table else ()))
    yield from (f"it has the unknown option {name!r}" for name in rule.options if name not in known)
    for name, value in rule.thresholds.items():
        if not (any(cut.uses(name) for cut in rule.table.cuts) if rule.table else name in THRESHOLDS):
            yield f"nothing uses its threshold {name!r}"
        elif value is not None and not 0 <= value <= 1 and not rule.is_raw(name):
            yield f"its threshold {name!r} is {value:g}, and the {rule.signal} runs from 0 to 1"
    for asked in (vars(rule), *rule.options.get("by_track", {}).values(), *rule.options.get("parts", ())):
        if asked["question_type"] == "noul" and asked["positive"] not in (None, "true", "false"):
            yield f'its positive class is {asked["positive"]!r}, where a yes/no question has "true" or "false"'
    if crossed_ends(rule):
        yield "its band is crossed: it would block a score that it allows"


def crossed_ends(rule: Rule) -> dict[str, float]:
    """The `allow` thresholds of a band that lie past their `block`, each with that one's value."""
    if rule.kind != "band":
        return {}
    sign, crossed = sign_of(rule, rule.tracks[0]), {}
    for name, allow in rule.thresholds.items():
        block = rule.thresholds.get(name.replace("allow", "block", 1), rule.thresholds.get("block"))
        if name.startswith("allow") and block is not None and (allow is None or sign * allow > sign * block):
            crossed[name] = block
    return crossed
