"""Works out a model's decision on each case, at the default threshold or at its saved threshold."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from cutline.policy import Rule
from cutline.rules.presets.accept import AcceptRule
from cutline.rules.presets.flag import FlagRule
from cutline.rules.reading import same_units
from cutline.rules.saved.reopening import kind_of
from cutline.rules.scale import Scale, scored
from cutline.schema.arrays import Bools, Floats, Ints
from cutline.schema.coded import Coded
from cutline.schema.errors import InputError, SelectionError
from cutline.schema.options import Action
from cutline.schema.results import Notice, format_threshold
from cutline.schema.tables import BASE_VARIANT, NO, YES
from cutline.schema.wording import listed
from cutline.stats.floors import DEFAULT_CUTOFF
from cutline.stats.masks import either
from cutline.store.answers import Answers
from cutline.store.catalog import one_of
from cutline.store.sample import Sample
from cutline.store.scope import TrackScope
from cutline.store.settings import Settings

if TYPE_CHECKING:
    import pandas as pd

#: Where the models stand, as a sentence says it.
PLACES = {"default": "at the default threshold", "saved": "at the saved thresholds"}


@dataclass(frozen=True, eq=False)
class Classes:
    """The positive and the negative cases. A case of a track with no positive class is neither."""

    positive: Bools
    negative: Bools

    @property
    def either(self) -> Bools:
        return self.positive | self.negative


@dataclass(frozen=True, eq=False)
class Predictions:
    """One entry per case. With a positive class a verdict is `flagged` or not; otherwise it is the prediction."""

    answers: Answers
    usable: Bools
    correct: Bools
    flagged: Bools
    #: The score, which rises with the positive class; NaN without one. `stated` has it in the threshold's units.
    values: Floats
    stated: Floats
    #: The cases under a saved accept rule, and those of them that it accepts.
    gated: Bools
    accepted: Bools
    #: By track, where it has a positive class or a saved accept rule. None flags, or accepts, nothing.
    thresholds: dict[str, float | None]
    scales: dict[str, Scale]
    warnings: tuple[Notice, ...]

    @property
    def model(self) -> str:
        return self.answers.model


def classes(sample: Sample) -> Classes:
    return sample.cached("classes", lambda: _classes(sample))


def _classes(sample: Sample) -> Classes:
    positive, negative = np.zeros((2, sample.n), dtype=bool)
    for code, part in enumerate(sample.scope.parts):
        if part.positive is not None:
            own = sample.positives_in(code)
            positive |= own
            negative |= (sample.track.codes == code) & ~own
    return Classes(positive, negative)


def chosen_models(sample: Sample, models: str | Sequence[str]) -> tuple[str, ...]:
    """The models named, each once; all of the sample's if none is."""
    named = [models] if isinstance(models, str) else models
    if not sample.models:
        raise SelectionError(f"No model has answered in {sample.title}.", remedy="Import or score some answers.")
    return tuple(
        dict.fromkeys(one_of("model", m, sample.models, place=f" in {sample.title}") for m in named or sample.models)
    )


def predict(
    sample: Sample, settings: Settings, model: str, *, at: str = "default", variant: str = BASE_VARIANT
) -> Predictions:
    """`at` is "default" or "saved". A track with no fitting saved rule stays at the default, with a warning."""
    if at not in PLACES:
        raise InputError(f"Cannot judge models at {at!r}.", remedy=f"Use {' or '.join(PLACES)}.")
    rules = [_saved_rule(sample, settings, model, part) if at == "saved" else None for part in sample.scope.parts]
    raw = sample.answers(model).raw and any(
        part.positive and not rule for part, rule in zip(sample.scope.parts, rules, strict=True)
    )
    default = scored(sample, model, Scale()).usual(DEFAULT_CUTOFF) if raw else DEFAULT_CUTOFF
    cuts = [
        (Scale.of(rule), rule.thresholds[kind_of(rule).main]) if rule else (Scale(), default) if part.positive else None
        for part, rule in zip(sample.scope.parts, rules, strict=True)
    ]
    unsaved = [part.track for part, rule in zip(sample.scope.parts, rules, strict=True) if part.positive and not rule]
    warnings = []
    if raw:
        message = (
            f"The raw scores of {model} have no default threshold, so it stands at {format_threshold(default)}, "
            "where it flags "
            f"about as many cases as are positive. Save a threshold with {Action.TUNE}, and judge at the saved ones."
        )
        warnings.append(Notice("raw_cut_off", message))
    elif at == "saved" and unsaved:
        message = (
            f"{model} has no saved threshold for this positive class in {listed(unsaved)}, so it stands at "
            f"{DEFAULT_CUTOFF} there. Save one with {Action.TUNE}."
        )
        warnings.append(Notice("no_saved_threshold", message))
    elif at == "saved" and not any(rules):
        message = (
            f"{model} has no saved threshold here, so there is no coverage or error among accepted answers to show."
        )
        warnings.append(Notice("no_saved_threshold", message))
    return _apply(sample, sample.answers(model, variant), cuts, warnings)


def predict_at(sample: Sample, model: str, threshold: float | None) -> Predictions:
    """The verdicts of one threshold: on the score, or in a track with no positive class on the confidence."""
    cuts = [(Scale("score" if part.positive else "confidence"), threshold) for part in sample.scope.parts]
    return _apply(sample, sample.answers(model), cuts, [])


def _saved_rule(sample: Sample, settings: Settings, model: str, part: TrackScope) -> Rule | None:
    """The rule saved for the whole pool, or else for this track, if it is about the same question and class."""
    for tracks, question in ((sample.tracks, sample.selection.question), ((part.track,), part.question)):
        if rule := settings.rule_for((FlagRule if part.positive else AcceptRule).name, tracks, question, model):
            own = rule.options.get("by_track", {}).get(
                part.track, {"question": rule.question, "positive": rule.positive}
            )
            same = own["question"] == part.question and part.positive in (None, own["positive"])
            if same and same_units(rule, sample):
                return rule
    return None


def _apply(
    sample: Sample, answers: Answers, cuts: Sequence[tuple[Scale, float | None] | None], warnings: list[Notice]
) -> Predictions:
    values = np.full(sample.n, np.nan)
    stated = np.full(sample.n, np.nan) if answers.sign < 0 else values
    flagged, gated, accepted = np.zeros((3, sample.n), dtype=bool)
    signals = {scale: scale.values(sample, answers) for scale in {cut[0] for cut in cuts if cut}}
    for code, cut in enumerate(cuts):
        if cut is None:
            continue
        (scale, threshold), rows = cut, sample.track.codes == code
        reached = rows & (signals[scale] >= (np.inf if threshold is None else scale.sign(answers) * threshold))
        if scale.on_score:
            np.copyto(values, signals[scale], where=rows)
            if stated is not values:
                np.copyto(stated, scale.sign(answers) * signals[scale] + 0.0, where=rows)
            flagged |= reached
        else:
            gated |= rows & ~np.isnan(signals[scale])
            accepted |= reached
    kinds = classes(sample)
    blind = answers.usable & kinds.either & np.isnan(values)
    if count := np.count_nonzero(blind):
        message = (
            f"{count:,} answers of {answers.model} give no probability for the positive class and are left out. "
            "A policy flags them."
        )
        warnings.append(Notice("no_value", message))
    usable = answers.usable & ~blind
    correct = usable & either(kinds.either, (flagged == kinds.positive, answers.correct))
    thresholds = {track: cut[1] for track, cut in zip(sample.tracks, cuts, strict=True) if cut}
    scales = {track: cut[0] for track, cut in zip(sample.tracks, cuts, strict=True) if cut}
    return Predictions(
        answers, usable, correct, flagged, values, stated, gated, accepted, thresholds, scales, tuple(warnings)
    )


def differ(sample: Sample, predictions: Predictions, other: Predictions) -> Bools:
    """The cases that both answered, and decided differently."""
    same = predictions.answers.prediction.same(other.answers.prediction)
    return (
        predictions.usable
        & other.usable
        & either(classes(sample).either, (predictions.flagged != other.flagged, ~same))
    )


def in_words(sample: Sample, decided: Predictions, rows: Ints) -> "np.ndarray[tuple[int], np.dtype[np.object_]]":
    """The verdicts on some cases, in the words of the gold labels."""
    names = [(_other_class(part), part.positive) for part in sample.scope.parts]
    flags = np.array(names, dtype=object)[sample.track.codes[rows], decided.flagged[rows].astype(int)]
    return np.where(classes(sample).either[rows], flags, decided.answers.prediction[rows].texts())


def _other_class(part: TrackScope) -> str:
    return f"not {part.positive}" if part.type != "noul" else YES if part.positive == NO else NO


def case_table(sample: Sample, rows: Ints, decided: Iterable[tuple[str, Predictions]]) -> "pd.DataFrame":
    """The given cases, with a column of verdicts and one of scores (or confidences) under each title."""
    frame, by_score = sample.cases(rows), classes(sample).either[rows]
    text = frame.pop("text")
    for title, predictions in decided:
        frame[f"{title}: answer"] = in_words(sample, predictions, rows)
        frame[f"{title}: right"] = predictions.correct[rows]
        for name, values, where in (
            ("score", predictions.stated, by_score),
            ("confidence", predictions.answers.confidence, ~by_score),
        ):
            if where.any():
                frame[f"{title}: {name}"] = np.where(where, values[rows], np.nan)
    return frame.assign(text=text) if text.notna().any() else frame


def pair_counts(first: Coded, second: Coded, *, most: int) -> list[tuple[str, str, int]]:
    """The commonest pairs of values, in two columns that have no missing value."""
    keys, counts = np.unique(first.codes.astype(np.int64) * len(second.names) + second.codes, return_counts=True)
    top = np.argsort(-counts, kind="stable")[:most]
    pairs = (divmod(int(key), len(second.names)) for key in keys[top])
    return [(first.names[i], second.names[j], int(count)) for (i, j), count in zip(pairs, counts[top], strict=True)]
