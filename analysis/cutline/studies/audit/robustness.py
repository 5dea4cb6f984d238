"""Counts the answers that change when a model is asked again, in another order or in other words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from cutline.rules.measure import share_of
from cutline.rules.saved.reopening import sample_at
from cutline.schema.arrays import Bools
from cutline.schema.display import Plotted
from cutline.schema.errors import SelectionError
from cutline.schema.options import Option
from cutline.schema.results import DETAIL, Notice, Rate, percent
from cutline.schema.selection import Selection
from cutline.schema.tables import BASE_VARIANT
from cutline.schema.wording import listed
from cutline.stats.paired import paired
from cutline.store.catalog import one_of
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace
from cutline.studies.comparison.pairs import Contest, Pair, pairs_of
from cutline.studies.comparison.predictions import Predictions, case_table, chosen_models, differ, predict

if TYPE_CHECKING:
    import pandas as pd

REPEAT, REVERSED, WORDING = "repeat", "reversed options", "wording"
#: By model, then by variant with the base first.
_Decided = Mapping[str, Mapping[str, Predictions]]


@dataclass(frozen=True)
class Flips:
    """One model under one variant, on the cases that it answered both ways."""

    model: str
    variant: str
    kind: str
    n: int
    flip_rate: Rate
    base_accuracy: Rate
    accuracy: Rate
    #: The variant's accuracy minus the base's, with its interval.
    change: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class WordingRange:
    """A model's worst and best wording, the base included, on the cases that it answered under all of them."""

    model: str
    n: int
    wordings: int
    worst: str
    lowest: Rate
    best: str
    highest: Rate


@dataclass(frozen=True)
class Lead:
    """Whether the model that is ahead under the base wording stays clearly ahead under each variant."""

    summary: str
    leader: str
    other: str
    #: None where there is no clear lead to begin with.
    survives: bool | None
    pairs: tuple[Pair, ...] = field(metadata=DETAIL)


@dataclass(frozen=True, kw_only=True)
class Robustness(Plotted):
    """`model` to `flip_rate` repeat the least stable entry of `variants`."""

    summary: str
    model: str
    variant: str
    n: int
    flip_rate: Rate
    variants: tuple[Flips, ...]
    ranges: tuple[WordingRange, ...]
    leads: tuple[Lead, ...]
    #: The tests behind `leads`, one for each variant.
    pairs: tuple[Pair, ...]
    warnings: tuple[Notice, ...]
    sample: Sample = field(metadata=DETAIL, repr=False, compare=False)
    verdicts: _Decided = field(metadata=DETAIL, repr=False, compare=False)

    def changed(
        self, model: str | None = None, variant: str | None = None, *, most: int | None = None
    ) -> "pd.DataFrame":
        """The cases whose answer changed; by default for the least stable model and variant."""
        own = self.verdicts[one_of("model", model or self.model, self.verdicts)]
        name = one_of("variant", variant or self.variant, own)
        rows = np.flatnonzero(differ(self.sample, own[BASE_VARIANT], own[name]))[:most]
        return case_table(self.sample, rows, ((shown, own[shown]) for shown in (BASE_VARIANT, name)))


def variant_kind(variant: str) -> str:
    """What a variant's name says it is."""
    name = variant.lower()
    return REPEAT if name.startswith("repeat") else REVERSED if name.startswith(("revers", "flip")) else WORDING


def variants_of(workspace: Workspace, sample: Sample) -> dict[str, tuple[str, ...]]:
    """Each model's variants in these tracks, other than the base."""
    tracks = workspace.catalog().tracks
    stored = [tracks[part.track].questions[part.question].variants for part in sample.scope.parts]
    return {
        model: tuple(dict.fromkeys(v for own in stored for v in own.get(model, ()) if v != BASE_VARIANT))
        for model in sample.models
    }


def robustness(
    workspace: Workspace,
    selection: Selection,
    *,
    models: Sequence[str] = (),
    variants: Sequence[str] = (),
    at: str = "default",
) -> Robustness:
    """How many verdicts differ from the base's, by default for every model and variant.

    With a positive class a verdict is flagged or not, `at` the "default" threshold or the "saved" threshold.
    """
    sample = sample_at(workspace, selection, at)
    sample.sampling.require_rates()
    decided = {
        model: {name: predict(sample, workspace.settings, model, at=at, variant=name) for name in (BASE_VARIANT, *own)}
        for model, own in _chosen_variants(workspace, sample, models, variants).items()
    }
    every = [_flips(sample, own[BASE_VARIANT], own[name]) for own in decided.values() for name in list(own)[1:]]
    if not (found := tuple(flips for flips in every if flips.n)):
        problem = "No labelled case here has both a base answer and one under a variant."
        raise SelectionError(problem, remedy="Give a variant's answers the ids of the cases that they repeat.")
    worst = max(found, key=lambda flips: flips.flip_rate.value or 0.0)
    ranges, range_warnings = _ranges(sample, decided)
    leads, gaps = _leads(sample, decided), _coverage_notices(sample, chosen_models(sample, models), every)
    sentences = [_flip_sentence(worst, found), *map(_range_sentence, ranges[:1]), *(x.summary for x in leads[:1])]
    own_warnings = (
        notice for own in decided.values() for predictions in own.values() for notice in predictions.warnings
    )
    return Robustness(
        summary=" ".join(sentences),
        model=worst.model,
        variant=worst.variant,
        n=worst.n,
        flip_rate=worst.flip_rate,
        variants=found,
        ranges=ranges,
        leads=leads,
        pairs=tuple(pair for lead in leads for pair in lead.pairs),
        warnings=tuple(dict.fromkeys((*sample.warnings, *own_warnings, *gaps, *range_warnings))),
        sample=sample,
        verdicts=decided,
    )


def _chosen_variants(
    workspace: Workspace, sample: Sample, models: Sequence[str], variants: Sequence[str]
) -> dict[str, list[str]]:
    stored = variants_of(workspace, sample)
    names = chosen_models(sample, models)
    known = list(dict.fromkeys(variant for model in names for variant in stored[model]))
    if not known:
        problem = f"There is no repeat, reversed order or other wording from {listed(names)} in {sample.title}."
        remedy = f"Score the cases again as a variant, or import such answers with {Option('variant', 'NAME')}."
        raise SelectionError(problem, remedy=remedy)
    asked = [one_of("variant", name, known) for name in ([variants] if isinstance(variants, str) else variants)]
    return {model: own for model in names if (own := [v for v in stored[model] if v in (asked or known)])}


def _flips(sample: Sample, base: Predictions, other: Predictions) -> Flips:
    both, groups, name = base.usable & other.usable, sample.groups, other.answers.variant
    test = paired(other.correct, base.correct, both, groups=groups, weights=sample.weights)
    rates = (share_of(sample, hits, both) for hits in (differ(sample, base, other), base.correct, other.correct))
    flip_rate, before, after = rates
    return Flips(
        base.model, name, variant_kind(name), test.n, flip_rate, before, after, test.difference, test.low, test.high
    )


def _coverage_notices(sample: Sample, models: Sequence[str], every: Sequence[Flips]) -> list[Notice]:
    found = []
    if untried := [model for model in models if not any(figures.n and figures.model == model for figures in every)]:
        found.append(Notice("no_variant", f"Not checked, for want of answers under a variant: {listed(untried)}."))
    if short := [figures for figures in every if figures.n < sample.n]:
        counts = listed(f"{figures.n:,} for {figures.model} under {figures.variant}" for figures in short)
        if len({figures.n for figures in every}) == 1:
            counts = f"{short[0].n:,}"
        found.append(
            Notice("unpaired", f"Of {sample.n:,} labelled cases, only those answered both ways count: {counts}.")
        )
    return found


def _ranges(sample: Sample, decided: _Decided) -> tuple[tuple[WordingRange, ...], list[Notice]]:
    """The widest first."""
    found, warnings = [], []
    for model, own in decided.items():
        wordings = {
            name: predictions
            for name, predictions in own.items()
            if variant_kind(name) == WORDING and predictions.usable.any()
        }
        if len(wordings) < 2:
            continue
        rows: Bools = np.logical_and.reduce([wording.usable for wording in wordings.values()])
        if not rows.any():
            message = (
                f"No case was answered by {model} under all its wordings, so it has no range. Pick fewer variants."
            )
            warnings.append(Notice("no_common_cases", message))
            continue
        accuracy = {name: share_of(sample, wording.correct, rows) for name, wording in wordings.items()}
        worst, *_, best = sorted(accuracy, key=lambda name: accuracy[name].value or 0)
        found.append(
            WordingRange(model, accuracy[best].total, len(wordings), worst, accuracy[worst], best, accuracy[best])
        )
    found.sort(key=lambda spread: round((spread.lowest.value or 0) - (spread.highest.value or 0), 12))
    return tuple(found), warnings


def _leads(sample: Sample, decided: _Decided) -> tuple[Lead, ...]:
    """The most accurate model against each other one, the closest first."""
    bases = {model: own[BASE_VARIANT] for model, own in decided.items() if own[BASE_VARIANT].usable.any()}
    shared: Bools = np.logical_and.reduce([base.usable for base in bases.values()])
    leader, *others = sorted(bases, key=lambda model: -(share_of(sample, bases[model].correct, shared).value or 0))
    leads = (_lead(sample, decided[leader], decided[other]) for other in others)
    return tuple(lead for lead in leads if lead)


def _lead(sample: Sample, ahead: Mapping[str, Predictions], behind: Mapping[str, Predictions]) -> Lead | None:
    contests = [
        Contest(
            name,
            {predictions.model: predictions.correct for predictions in both},
            both[0].usable & both[1].usable,
            sample.groups,
            sample.weights,
        )
        for name in ahead
        if name in behind and (both := (ahead[name], behind[name]))
    ]
    # A lead survives only if every test is passed, which needs no correction for their number.
    pairs = tuple(pair for contest in contests for pair in pairs_of([contest]))
    if len(pairs) < 2 or pairs[0].within != BASE_VARIANT:
        return None
    base, *rest = pairs
    if base.better is None:
        return Lead(f"Neither {base.a} nor {base.b} has a clear lead to lose.", base.a, base.b, None, pairs)
    leader, other = base.better, base.b if base.better == base.a else base.a
    reversing, unclear = ([str(pair.within) for pair in rest if pair.better == who] for who in (other, None))
    outcomes = [f"reverses under {listed(reversing)}"] if reversing else []
    outcomes += [f"is no longer clear under {listed(unclear)}"] if unclear else []
    fate = listed(outcomes) if outcomes else f"survives {listed(str(pair.within) for pair in rest)}"
    return Lead(f"The lead of {leader} over {other} {fate}.", leader, other, not outcomes, pairs)


def _flip_sentence(worst: Flips, found: Sequence[Flips]) -> str:
    if not worst.flip_rate.count and len(found) > 1:
        return f"No answer of {listed(dict.fromkeys(figures.model for figures in found))} changes under any variant."
    when = {REPEAT: "when asked again", REVERSED: "when the options are reversed"}
    most = ", the most of any model and variant tried" if len(found) > 1 else ""
    return (
        f"{worst.model} changes {percent(worst.flip_rate.value)} of its answers ({worst.flip_rate.count:,} of "
        f"{worst.n:,}) {when.get(worst.kind, f'under the wording {worst.variant!r}')}{most}."
    )


def _range_sentence(spread: WordingRange) -> str:
    low, high = percent(spread.lowest.value), percent(spread.highest.value)
    span = f"stays at {low}" if low == high else f"runs from {low} to {high}"
    return f"Across {spread.wordings} wordings, the accuracy of {spread.model} {span}."
