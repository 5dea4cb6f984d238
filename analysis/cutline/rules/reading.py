"""What the runtime must be told to read raw responses as the importer read the tuning data."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from cutline.policy import Rule
from cutline.policy.served import Unusable, probability
from cutline.rules.scale import Scale
from cutline.schema.arrays import Floats
from cutline.schema.errors import SelectionError
from cutline.schema.options import Option
from cutline.schema.results import Notice
from cutline.schema.tables import NO
from cutline.store.cases import Cases
from cutline.store.sample import Sample
from cutline.store.scope import TrackScope

_PLAIN = "probability"
_UNITS = {"percent": "percentage", "logprob": "log-probability", "logit": "logit"}


def reading_options(
    cases: Cases, models: Sequence[str], words: Mapping[str, dict[str, Any]] | None = None
) -> dict[str, Any]:
    """`{"reading": {track: facts}}` for a rule's options; empty where responses are read as they stand.

    `words` gives each track's facts besides its scales.
    """
    scales = cases.cached(("input scales", *models), lambda: _scales(cases, models))
    reading = {}
    for track in cases.tracks:
        used = {model: sorted(scales.get((track, model), [_PLAIN])) for model in models}
        facts = (words or {}).get(track, {}) | {
            "scales": {model: own[0] for model, own in used.items() if len(own) == 1 and own != [_PLAIN]},
            "mixed_scales": {model: own for model, own in used.items() if len(own) > 1},
        }
        if stated := {name: fact for name, fact in facts.items() if fact}:
            reading[track] = stated
    return {"reading": reading} if reading else {}


def raw_facts(sample: Sample, models: Sequence[str], part: TrackScope) -> dict[str, str]:
    """For each of these models that has raw scores, the direction that means yes."""
    each = (sample.answers(model) for model in models if model in sample.models) if sample.any_raw else ()
    return {
        answers.model: "higher" if (answers.sign > 0) == (part.positive != NO) else "lower"
        for answers in each
        if answers.raw
    }


def same_units(rule: Rule, sample: Sample) -> bool:
    """Whether its models' scores here are raw, and run, as they did in tuning. If not, its thresholds mean nothing."""
    models = [model.name for model in rule.models]
    here = {pair for part in sample.scope.parts for pair in raw_facts(sample, models, part).items()}
    tuned = {pair for pair in rule.raw if pair[0] in sample.models}
    return here == tuned or (len(sample.tracks) < len(rule.tracks) and bool(here) and here < tuned)


def check_units(rule: Rule, sample: Sample) -> None:
    if not same_units(rule, sample):
        problem = f"The scores here are not of the kind, or the direction, that {rule.name} was tuned on."
        raise SelectionError(problem, remedy=f"Import them with the same {Option('scale')}, or tune again.")


def raw_range_notices(threshold: float | None, values: Floats, sign: int) -> tuple[Notice, ...]:
    """A raw scale has no ends, so a threshold beyond the scores seen is allowed, and only warned of."""
    if threshold is None or np.isnan(values).all():
        return ()
    low, high = sorted(sign * float(end(values)) + 0.0 for end in (np.nanmin, np.nanmax))
    message = f"The threshold {threshold:g} is outside the scores, which run from {low:g} to {high:g}."
    return () if low <= threshold <= high else (Notice("outside_raw_scores", message),)


def range_notices(
    thresholds: Mapping[str, float | None], scale: Scale, reading: Callable[[], dict[str, Any]]
) -> tuple[Notice, ...]:
    """For thresholds off the scale. One that is in the imported file's units is converted, with `reading`."""
    found = []
    for name, value in thresholds.items():
        if value is None or 0 <= value <= 1:
            continue
        which = "threshold" if len(thresholds) == 1 else f"{name} threshold"
        message = f"The {which} {value:g} is off the scale: the {scale.name} runs from 0 to 1."
        for unit in {unit for facts in reading().values() for unit in facts.get("scales", {}).values()} or {"percent"}:
            with suppress(Unusable):
                message += f" If you mean {value:g} as a {_UNITS[unit]}, give {probability(value, unit):.6g}."
        found.append(Notice("threshold_out_of_range", message))
    return tuple(found)


def scale_notices(rules: Sequence[Rule]) -> tuple[Notice, ...]:
    """Where a rule cannot tell which scale its model's responses will be on."""
    return tuple(
        Notice(
            "mixed_scales",
            f"The answers of {model} in {track!r} were imported on different scales ({', '.join(scales)}), so rule "
            f"{rule.name} reads responses as probabilities. Convert any others before it decides them.",
        )
        for rule in rules
        for track, facts in rule.options.get("reading", {}).items()
        for model, scales in facts.get("mixed_scales", {}).items()
    )


def _scales(cases: Cases, models: Sequence[str]) -> dict[tuple[str, str], set[str]]:
    """By track and model, the scales of the imports that the answers came from."""
    imports = {record.number: record for record in cases.imports}
    if all(_scale(file) == _PLAIN for record in imports.values() for file in record.files):
        return {}
    found: dict[tuple[str, str], set[str]] = defaultdict(set)
    for track, model, number in cases.sources(models):
        own = [file for file in imports[number].files if model in file.get("models", ())]
        # Answers that came before their cases are listed under their file's name, not under the track.
        own = [file for file in own if track in file.get("tracks", ())] or own
        found[track, model] |= set(map(_scale, own)) or {_PLAIN}
    return found


def _scale(file: dict[str, Any]) -> str:
    """Raw scores are known from the answers themselves."""
    return str(file.get("options", {}).get("scale", _PLAIN)).replace("raw", _PLAIN)
