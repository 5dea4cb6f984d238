"""What a saved rule says, in words."""

import hashlib
import json
from typing import Any

from cutline.policy import Calibrator, Rule
from cutline.rules.goals import limits_of
from cutline.rules.holdout import floors_sentence
from cutline.rules.metrics import LIMITED
from cutline.rules.saved.reopening import kind_of
from cutline.rules.saved.saving import model_words
from cutline.rules.scale import SIGNAL_NAMES
from cutline.schema.selection import filter_words
from cutline.schema.wording import share


def facts(rule: Rule) -> dict[str, str]:
    """All that decides what a rule does and promises. Two rules that act differently differ here."""
    versions = "; ".join(f"{model.name}: {', '.join(model.versions)}" for model in rule.models if model.versions)
    thresholds = {
        "Threshold" if len(rule.thresholds) == 1 else f"Threshold ({name})": "never reached" if t is None else repr(t)
        for name, t in rule.thresholds.items()
    }
    other_aims = [
        f"{name.replace('_', ' ')} {_text(value)}"
        for name, value in rule.target.items()
        if name not in (*LIMITED, "confidence", "searched")
    ]
    said = {
        "Model": model_words(rule),
        **thresholds,
        "Compared with": SIGNAL_NAMES[rule.signal],
        "Calibrator": rule.calibrator and _calibrator(rule.calibrator),
        "Positive class": rule.positive,
        "Target": ", ".join([*map(str, limits_of(rule)), *other_aims]) or "none",
        "Certified": _certified(rule),
        "Served versions": versions,
        "Label set": rule.labels,
        "Filter": ", ".join(filter_words(rule.where)),
        **{f"Option ({name})": _text(value) for name, value in rule.options.items() if value is not None},
        "Tuned on": _data(rule),
    }
    return {what: text for what, text in said.items() if text}


def _certified(rule: Rule) -> str:
    if rule.certificate is None:
        return "no"
    if not rule.certified:
        return "no, it was edited" if rule.edited else "no longer"
    confidence, searched = rule.certificate.get("confidence"), rule.certificate.get("searched", 1)
    level = f" at {share(confidence)} confidence" if isinstance(confidence, float) else ""
    return f"yes{level}" + (f", as one of {searched} candidates" if searched != 1 else "")


def _calibrator(calibrator: Calibrator) -> str:
    if calibrator.method == "isotonic":
        digest = hashlib.sha256(repr((calibrator.x, calibrator.y)).encode()).hexdigest()[:6]
        return f"isotonic, {len(calibrator.x)} knots ({digest})"
    return ", ".join(f"{name} {value}" for name, value in calibrator.to_json().items()).removeprefix("method ")


def _data(rule: Rule) -> str | None:
    cases, split = rule.data.get("cases"), rule.data.get("split")
    if "queue" in rule.data:
        return "the labels of a queue"
    if not isinstance(cases, int):
        return None
    return (
        f"{cases:,} {kind_of(rule).unit}s{f' of the {split} split' if split else ''} (data "
        f"{rule.data.get('digest', '')!s:.8})"
    )


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)


def held_out_sentence(rule: Rule) -> str:
    """A policy file may have been edited by hand, so its evidence can hold anything."""
    if not isinstance(unseen := rule.evidence.get("held_out"), dict):
        return ""
    if "with_fallbacks" in unseen:
        return floors_sentence(unseen, floors=bool(limits_of(rule)))
    return str(unseen.get("summary") or "")
