"""What the runtime must be told to read raw responses as the importer read the tuning data."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np

from cutline.importers.formats.decision_logs import TOOL as DECISION_LOG
from cutline.policy import Rule
from cutline.policy.served import Unusable, probability
from cutline.rules.scale import Scale
from cutline.schema.arrays import Floats
from cutline.schema.errors import SelectionError
from cutline.schema.options import Option
from cutline.schema.results import Notice
from cutline.schema.tables import NO, UNNAMED
from cutline.store.cases import Cases
from cutline.store.ledger import Import
from cutline.store.sample import Sample
from cutline.store.scope import TrackScope

_PLAIN = "probability"
_UNITS = {"percent": "percentage", "logprob": "log-probability", "logit": "logit"}


def reading_options(
    cases: Cases, models: Sequence[str], words: Mapping[str, dict[str, Any]] | None = None
) -> dict[str, Any]:
    """`{"reading": {track: facts}}` for a rule's options; empty where responses are read as they stand.

    `words` gives each track's facts besides those that its files give.
    """
    files = cases.cached(("input files", *models), lambda: _source_files(cases, models))
    # Pooled tracks share a spelling, or state none, so that it alone never makes a caller name the track.
    spelt = {
        model: {_float32(file, model) for track in cases.tracks for file in files[track, model]} for model in models
    }
    reading = {}
    for track in cases.tracks:
        own = {model: files[track, model] for model in models}
        scales = {model: sorted(set(map(_scale, own[model]))) for model in models}
        facts = (words or {}).get(track, {}) | {
            "scales": {model: used[0] for model, used in scales.items() if len(used) == 1 and used != [_PLAIN]},
            "mixed_scales": {model: used for model, used in scales.items() if len(used) > 1},
            "levels": {model: list(levels) for model in models if (levels := _options(own[model][-1]).get("levels"))},
            "classes": {model: list(names) for model in models if (names := _classes(own[model]))},
            "missing_scores": {model: marks for model in models if (marks := _missing_scores(own[model]))},
            "float32": {model: min(found) for model, found in spelt.items() if len(found) == 1 and all(found)},
        }
        if stated := {name: fact for name, fact in facts.items() if fact}:
            reading[track] = stated
    return {"reading": reading} if reading else {}


def imported_scales(cases: Cases, model: str) -> set[str]:
    """Those that the model's numbers were converted from."""
    files = cases.cached(("input files", model), lambda: _source_files(cases, [model]))
    return {_scale(file) for own in files.values() for file in own} - {_PLAIN}


def in_units(p: float, scale: str) -> str:
    """What follows a probability in a sentence; empty where the scale has no such number."""
    if not 0 < p < 1:
        return ""
    value = {"percent": 100 * p, "logprob": math.log(p), "logit": math.log(p / (1 - p))}[scale]
    return f": about {value:.4g} as a {_UNITS[scale]}"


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
    if "parts" in rule.options:
        return all(same_units(own, sample) for own in rule.detectors if own.question == sample.selection.question)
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


def _source_files(cases: Cases, models: Sequence[str]) -> dict[tuple[str, str], list[dict[str, Any]]]:
    """By track and model, the files that the answers came from, the oldest first. `{}` stands for a scoring job."""
    questions = {part.track: part.question for part in cases.scope.parts} if isinstance(cases, Sample) else {}
    imports = [record for record in cases.imports if not record.undone]
    found = {}
    for track, model in product(cases.tracks, models):
        files = [
            (record.number, file)
            for record in imports
            for file in _files_of(record, track, model, questions.get(track))
        ]
        if len({(_scale(file), _float32(file, model)) for _, file in files}) > 1:  # some may have been superseded
            sources = cases.cached(("sources", *models), lambda: set(cases.sources(models)))
            files = [(number, file) for number, file in files if (track, model, number) in sources] or files
        found[track, model] = [file for _, file in files] or [{}]
    return found


def _files_of(record: Import, track: str, model: str, question: str | None) -> list[dict[str, Any]]:
    # Answers that came before their cases are listed under their file's name, not under the track.
    answered = {
        content.question
        for part in record.parts
        if part.table in ("answers", "steps")
        for content in part.contents
        if content.name == model and (part.loose or content.track == track)
    }
    if not answered or (question and answered.isdisjoint((question, UNNAMED))):
        return []
    own = [file for file in record.files if model in file.get("models", ())]
    own = [file for file in own if track in file.get("tracks", ())] or own
    named = [file for file in own if question in _questions(file)]
    return named or [file for file in own if not _questions(file)] or own or [{}]


def _options(file: dict[str, Any]) -> dict[str, Any]:
    return dict(file.get("options", {}))


def _classes(files: list[dict[str, Any]]) -> list[str]:
    """Those of the last file. A decision log has them renamed already, while the model still numbers them."""
    served = [file for file in files if file.get("tool") != DECISION_LOG]
    return list(served[-1].get("classes") or ()) if served else []


def _missing_scores(files: list[dict[str, Any]]) -> list[str]:
    """Those of any of the files. Of a file that was read in several ways, the last one counts."""
    latest = {file.get("content"): file for file in files}
    return sorted({word for file in latest.values() for word in _options(file).get("missing_score", ())})


def _questions(file: dict[str, Any]) -> list[str]:
    """Those that the file answers by name."""
    return list(filter(None, file.get("questions") or [_options(file).get("question")]))


def _scale(file: dict[str, Any]) -> str:
    """Raw scores are known from the answers themselves."""
    return str(_options(file).get("scale", _PLAIN)).replace("raw", _PLAIN)


def _float32(file: dict[str, Any], model: str) -> str:
    """The file lists a spelling, or an empty text, for each of its models, unless one has since been removed."""
    models, spellings = list(file.get("models", ())), file.get("float32", ())
    return str(spellings[models.index(model)]) if len(spellings) == len(models) > 0 else ""
