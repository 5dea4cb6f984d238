"""Breaks a figure down by a field, to find where a model is weakest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from cutline.rules.saved.reopening import sample_at
from cutline.rules.scale import CONFIDENT
from cutline.schema.arrays import Bools, Ints
from cutline.schema.coded import Coded
from cutline.schema.display import Plotted
from cutline.schema.errors import SelectionError
from cutline.schema.results import DETAIL, Notice, percent
from cutline.schema.selection import Selection
from cutline.schema.wording import plural
from cutline.stats.parallel import in_parallel
from cutline.stats.slices import auroc_interval, rates_by, weighted_auroc
from cutline.store.catalog import one_of
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace
from cutline.studies.comparison.predictions import Predictions, case_table, chosen_models, classes, predict

if TYPE_CHECKING:
    import pandas as pd

OPTION_COUNT, NO_VALUE, THE_REST = "option_count", "(no value)", "(all other values)"
#: A field with more values than this keeps its commonest, and pools the rest.
MOST_SLICES = 200
#: A slice with fewer cases behind its figure is listed, but does not make the headline while a larger one can.
SMALL_SLICE = 10


@dataclass(frozen=True)
class Figure:
    title: str
    higher_is_better: bool
    #: "class" for a positive class, "rule" for a saved accept rule, "probabilities", or "".
    needs: str
    #: Why a slice may have no value.
    undefined: str = "no cases"

    @property
    def heading(self) -> str:
        return self.title[0].upper() + self.title[1:]


FIGURES = {
    "accuracy": Figure("accuracy", True, ""),
    "miss_rate": Figure("miss rate", False, "class", "no positives"),
    "false_alarm_rate": Figure("false-alarm rate", False, "class", "no negatives"),
    "recall": Figure("recall", True, "class", "no positives"),
    "precision": Figure("precision", True, "class", "nothing is flagged"),
    "flag_rate": Figure("flag rate when answered", False, "class"),
    "auroc": Figure("AUROC", True, "class", "hard labels only"),
    "coverage": Figure("coverage when answered", True, "rule"),
    "error_rate": Figure("error rate when accepted", False, "rule", "nothing is accepted"),
    "confident_error_rate": Figure("error rate when confident", False, "probabilities", "no confident answer"),
    "unscored_rate": Figure("unscored share", False, ""),
}


@dataclass(frozen=True)
class Slice:
    """One model's figure on its `n` cases with one value of the field; `among` of them are its denominator."""

    slice: str
    model: str
    n: int
    among: int
    value: float | None
    low: float | None
    high: float | None
    one_class: bool
    note: str


@dataclass(frozen=True, kw_only=True)
class Slices(Plotted):
    """`slices` has the weakest first, and those with no value last."""

    summary: str
    by: str
    figure: str
    slices: tuple[Slice, ...]
    warnings: tuple[Notice, ...]
    sample: Sample | None = field(default=None, metadata=DETAIL, repr=False, compare=False)
    verdicts: Sequence[Predictions] = field(default=(), metadata=DETAIL, repr=False, compare=False)

    def cases(self, name: str | None = None, *, most: int | None = None) -> "pd.DataFrame":
        """One slice's cases, by default the weakest's, with each model's verdict."""
        assert self.sample is not None
        name = one_of("slice", name or self.slices[0].slice, {figure.slice for figure in self.slices})
        inside = np.zeros(self.sample.n, dtype=bool)
        for own in self.verdicts:
            rows = _covered(own, self.figure)
            number, names = _numbered(_column(self.sample, own.model, self.by), rows)
            inside |= rows & (number == (names.index(name) if name in names else -1))
        return case_table(self.sample, np.flatnonzero(inside)[:most], ((own.model, own) for own in self.verdicts))

    def reading(self, figure: Slice) -> str:
        """A slice's figure with its interval, as text."""
        if figure.value is None:
            return "undefined"
        return "{} ({} to {})".format(
            *(_format_figure(value, self.figure) for value in (figure.value, figure.low, figure.high))
        )

    def curve(self, model: str) -> list[Slice]:
        """A model's slices whose value is a whole number, such as the option count, in rising order."""
        return _curve([figure for figure in self.slices if figure.model == model])


def slice_fields(sample: Sample, models: Sequence[str] = ()) -> list[str]:
    """The fields that split these cases, the likeliest to matter first."""
    in_parallel(sample.answers, models := chosen_models(sample, models))
    names = [*(name for name in sample.fields if name not in ("group", "split")), "track", "split", "version", "group"]
    names = [name for name in names if name in (*sample.fields, "track", "version")]

    def splits(name: str) -> bool:
        for model in models:
            column = _column(sample, model, name)
            if column.names and len(codes := column.codes[sample.answers(model).usable]) and np.ptp(codes):
                return True
        return False

    varying = [name for name in dict.fromkeys(names) if splits(name)]
    return sorted(varying, key=lambda name: name != OPTION_COUNT)


def slices(
    workspace: Workspace,
    selection: Selection,
    *,
    by: str | None = None,
    figure: str = "accuracy",
    models: Sequence[str] = (),
    at: str = "default",
) -> Slices:
    """One of `FIGURES` for each value of the field `by`, each model on the cases that it answered.

    Thresholds stand `at` the "default" threshold or the "saved" ones, and are the same in every slice.
    """
    sample = sample_at(workspace, selection, at)
    sample.sampling.require_rates()
    names = chosen_models(sample, models)
    if by is None and not (by := next(iter(slice_fields(sample, names)), None)):
        problem = f"No field splits the cases of {sample.title}."
        raise SelectionError(problem, remedy="Import them with further columns, such as a language or a channel.")
    one_of("field", by, [*sample.fields, "track", "version"], place=f" in {sample.title}")
    one_of("figure", figure, FIGURES)
    decided = [predict(sample, workspace.settings, model, at=at) for model in names]
    _require_inputs(sample, decided, FIGURES[figure])
    found = [found for model in decided for found in _sliced(sample, model, by, figure)]
    sign = 1 if FIGURES[figure].higher_is_better else -1
    found.sort(key=lambda figure: (figure.value is None, sign * (figure.value or 0), -figure.among, figure.slice))
    warnings = [
        *sample.warnings,
        *(notice for predictions in decided for notice in predictions.warnings),
        *_notices(found, by),
    ]
    return Slices(
        summary=_summary(found, by, figure),
        by=by,
        figure=figure,
        slices=tuple(found),
        warnings=tuple(warnings),
        sample=sample,
        verdicts=decided,
    )


def _require_inputs(sample: Sample, decided: Sequence[Predictions], figure: Figure) -> None:
    if figure.needs == "class" and not classes(sample).either.any():
        raise SelectionError(f"The {figure.title} needs a positive class.", remedy="Choose one, or look at accuracy.")
    if figure.needs == "rule" and not any(predictions.gated.any() for predictions in decided):
        remedy = "Save one on the Thresholds page, and slice at the saved thresholds."
        raise SelectionError(f"The {figure.title} needs a saved threshold on confidence.", remedy=remedy)
    if figure.needs == "probabilities" and all(
        np.isnan(predictions.answers.confidence).all() for predictions in decided
    ):
        raise SelectionError(
            "These answers are hard labels or raw scores, with no confidence.", remedy="Look at accuracy."
        )


def _column(sample: Sample, model: str, by: str) -> Coded:
    return sample.answers(model).version if by == "version" else sample.field(by)


def _numbered(column: Coded, rows: Bools) -> tuple[Ints, list[str]]:
    """Each case's slice number, and the slices' names."""
    codes, names = column.codes.astype(np.int64) + 1, (NO_VALUE, *column.names)
    sizes = np.bincount(codes[rows], minlength=len(names))
    kept = np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), MOST_SLICES)]
    number = np.full(len(names), len(kept))
    number[kept] = np.arange(len(kept))
    return number[codes], [names[code] for code in kept] + [THE_REST] * bool(np.count_nonzero(sizes) > len(kept))


def _hits_and_denominator(sample: Sample, predictions: Predictions, figure: str) -> tuple[Bools, Bools]:
    """A rate's hits, and the cases that they are counted among."""
    kinds, usable = classes(sample), predictions.usable
    if figure == "unscored_rate":
        return ~usable, predictions.answers.expected
    hits, among = {
        "accuracy": (predictions.correct, usable),
        "miss_rate": (~predictions.flagged, kinds.positive),
        "false_alarm_rate": (predictions.flagged, kinds.negative),
        "recall": (predictions.flagged, kinds.positive),
        "precision": (kinds.positive, predictions.flagged),
        "flag_rate": (predictions.flagged, kinds.either),
        "auroc": (kinds.positive, kinds.either & ~predictions.answers.hard),
        "coverage": (predictions.accepted, predictions.gated),
        "error_rate": (~predictions.correct, predictions.accepted),
        "confident_error_rate": (~predictions.answers.correct, predictions.answers.confidence >= CONFIDENT),
    }[figure]
    return hits, among & usable


def _covered(predictions: Predictions, figure: str) -> Bools:
    return predictions.answers.expected if figure == "unscored_rate" else predictions.usable


def _sliced(sample: Sample, predictions: Predictions, by: str, figure: str) -> Iterator[Slice]:
    rows = _covered(predictions, figure)
    number, names = _numbered(_column(sample, predictions.model, by), rows)
    hits, among = _hits_and_denominator(sample, predictions, figure)
    kinds, groups = classes(sample), None if sample.groups is None else sample.groups[among]
    sizes, positives, negatives = (
        np.bincount(number[some], minlength=len(names)).tolist()
        for some in (rows, rows & kinds.positive, rows & kinds.negative)
    )
    number, hits, values = number[among], hits[among], predictions.answers.score[among]
    rates = rates_by(number, len(names), hits, groups, weights := sample.weights[among])
    for place, name in enumerate(names):
        rate = rates.at(place)
        estimate = (rate.value, rate.low, rate.high)
        if figure == "auroc":
            own = np.flatnonzero(number == place)
            together = None if groups is None else groups[own]
            found = (
                weighted_auroc(values[own], hits[own], weights[own], together)
                if weights
                else auroc_interval(values[own], hits[own], together)
            )
            estimate = found or (None,) * 3
        one_class = bool(positives[place]) != bool(negatives[place])
        if one_class:
            note = f"one class: no {'negatives' if positives[place] else 'positives'}"
        else:
            note = FIGURES[figure].undefined if estimate[0] is None else "few cases" * (rate.total < SMALL_SLICE)
        yield Slice(name, predictions.model, sizes[place], rate.total, *estimate, one_class, note)


def _notices(found: Sequence[Slice], by: str) -> Iterator[Notice]:
    if lopsided := list(dict.fromkeys(figure.slice for figure in found if figure.one_class)):
        shown = ", ".join(lopsided[:5]) + ", ..." * (len(lopsided) > 5)
        message = f"One class only where {by} is {shown}. Such a slice can show misses or false alarms, never both."
        yield Notice("one_class", message)
    if any(figure.slice == THE_REST for figure in found):
        yield Notice("many_slices", f"{by} has more than {MOST_SLICES} values, so the rarer ones are pooled.")


def _curve(own: Sequence[Slice]) -> list[Slice]:
    return sorted(
        (figure for figure in own if figure.slice.isdecimal() and figure.value is not None), key=lambda s: int(s.slice)
    )


def _format_figure(value: float | None, figure: str) -> str:
    return f"{value:.3f}" if figure == "auroc" else percent(value)


def _summary(found: Sequence[Slice], by: str, figure: str) -> str:
    """About the model whose slices lie furthest apart."""
    title = FIGURES[figure].title
    defined = [figure for figure in found if figure.value is not None]
    if not defined:
        return f"No slice by {by} has a defined {title}."
    models = dict.fromkeys(figure.model for figure in defined)
    candidates = []
    for model in models:
        own = [figure for figure in defined if figure.model == model]
        large = [figure for figure in own if figure.among >= SMALL_SLICE]
        candidates.append(large if len(large) > 1 else own)
    own = max(candidates, key=lambda some: (len(some) > 1, abs((some[0].value or 0) - (some[-1].value or 0))))
    weakest, strongest = own[0], own[-1]

    shown = partial(_format_figure, figure=figure)
    subject = f"The {title} of {weakest.model}"
    if len(own) == 1:
        return f"{subject} is {shown(weakest.value)} where {by} is {weakest.slice}, the only slice that has one."
    if weakest.value == strongest.value:
        lowest = next(figure for figure in defined if figure.model == weakest.model)
        small = f" Where it is {lowest.slice}, it is {shown(lowest.value)} on only {plural(lowest.among, 'case')}."
        return f"{subject} is {shown(weakest.value)} in each of {len(own)} slices by {by}." + small * (
            lowest.value != weakest.value
        )
    curve = _curve(own) if by == OPTION_COUNT else []
    if len(curve) > 1 and curve[-1].value == weakest.value != curve[0].value:
        strongest, weakest = curve[0], curve[-1]
        verb = "falls" if (weakest.value or 0) < (strongest.value or 0) else "rises"
        sentence = (
            f"{subject} {verb} from {shown(strongest.value)} with {strongest.slice} options to {shown(weakest.value)} "
            f"with {weakest.slice} ({shown(weakest.low)} to {shown(weakest.high)}, on {weakest.among:,} cases)."
        )
    else:
        sentence = (
            f"{subject} is weakest where {by} is {weakest.slice}: {shown(weakest.value)} ({shown(weakest.low)} to "
            f"{shown(weakest.high)}, on {weakest.among:,} cases), against {shown(strongest.value)} where it is "
            f"{strongest.slice}."
        )
    overlap = max(weakest.low or 0, strongest.low or 0) <= min(weakest.high or 0, strongest.high or 0)
    return sentence + " The two intervals overlap, so this may be chance." * overlap
