"""Compares two label sets, and the models that each would pick."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pyarrow.compute as pc

from cutline.rules.measure import Units, share_of
from cutline.rules.saved.reopening import sample_at
from cutline.schema.arrays import Bools, Ints
from cutline.schema.coded import Coded
from cutline.schema.display import Plotted
from cutline.schema.errors import SelectionError
from cutline.schema.results import DETAIL, Notice, Rate, percent
from cutline.schema.selection import Selection
from cutline.schema.wording import listed
from cutline.stats.agreement import kappa
from cutline.store.sample import Sample
from cutline.store.settings import Settings
from cutline.store.workspace import Workspace
from cutline.studies.comparison.pairs import NO_CLEAR_DIFFERENCE, Contest, Pair, pair_between, pairs_of, shared_cases
from cutline.studies.comparison.predictions import chosen_models, pair_counts, predict

if TYPE_CHECKING:
    import pandas as pd

#: How many cells of the table of one set against the other are listed.
MOST_CELLS = 50


@dataclass(frozen=True)
class Cell:
    label_a: str
    label_b: str
    cases: int


@dataclass(frozen=True)
class Judged:
    """A model's accuracy by one label set. Every model and both sets have the same cases."""

    labels: str
    model: str
    accuracy: Rate


@dataclass(frozen=True, kw_only=True)
class LabelAgreement(Plotted):
    summary: str
    a: str
    b: str
    n: int
    left_out: int
    agreement: Rate
    #: None where both sets give every case the same one label.
    kappa: float | None
    kappa_interval: tuple[float, float] | None
    #: Whether the most accurate model, or whether it clearly is, depends on the set. None with under two models.
    verdict_changes: bool | None
    cells: tuple[Cell, ...]
    accuracies: tuple[Judged, ...]
    pairs: tuple[Pair, ...]
    warnings: tuple[Notice, ...]
    samples: tuple[Sample, Sample] = field(metadata=DETAIL, repr=False, compare=False)
    rows: tuple[Bools, Bools] = field(metadata=DETAIL, repr=False, compare=False)

    def disagreements(self, *, most: int | None = None) -> "pd.DataFrame":
        """The cases that the two sets label differently."""
        first, second = (sample.gold[rows] for sample, rows in zip(self.samples, self.rows, strict=True))
        places = np.flatnonzero(~first.same(second))[:most]
        frame = self.samples[0].cases(np.flatnonzero(self.rows[0])[places]).rename(columns={"gold": f"by {self.a}"})
        frame.insert(3, f"by {self.b}", second[places].texts())
        return frame if frame["text"].notna().any() else frame.drop(columns="text")


def labels(
    workspace: Workspace, selection: Selection, *, a: str, b: str, models: Sequence[str] = (), at: str = "default"
) -> LabelAgreement:
    """Compare the label sets `a` and `b` on the cases that have both, and judge the models (default: all) by each."""
    if a == b:
        raise SelectionError(f"Both label sets are {a!r}.", remedy="Name two different ones.")
    samples = (
        sample_at(workspace, selection.replace(labels=a), at),
        sample_at(workspace, selection.replace(labels=b), at),
    )
    for sample in samples:
        sample.sampling.require_rates()
    rows = (_also_in(*samples), _also_in(*samples[::-1]))
    if not rows[0].any():
        raise SelectionError(f"No case is labelled in both {a} and {b}.", remedy="Check that their files share ids.")
    first, second = samples[0].gold[rows[0]], samples[1].gold[rows[1]]
    groups = None if samples[0].groups is None else samples[0].groups[rows[0]]
    agreement = share_of(Units(groups, samples[0].weights[rows[0]]), first.same(second))
    beyond_chance = kappa(*_common_codes(first, second), groups=groups, weights=samples[0].weights[rows[0]].values)
    warnings = [*samples[0].warnings, *samples[1].warnings]
    if left_out := samples[0].n + samples[1].n - 2 * agreement.total:
        warnings.append(
            Notice("one_label", f"{left_out:,} cases have a label in only one of the sets and are left out.")
        )
    if beyond_chance is None:
        warnings.append(Notice("one_class", "Both sets give every case the same label, so kappa is undefined."))
    names = chosen_models(samples[0], models) if models or samples[0].models else ()
    accuracies, pairs = _judge(
        workspace.settings, dict(zip((a, b), zip(samples, rows, strict=True), strict=True)), names, at, warnings
    )
    changes, verdict = _verdict(accuracies, pairs, a, b)
    strength = "" if beyond_chance is None else f" (kappa {beyond_chance.value:.2f})"
    share, interval = f"{percent(agreement.value)} of {agreement.total:,} cases", None
    if beyond_chance and beyond_chance.low is not None and beyond_chance.high is not None:
        interval = (beyond_chance.low, beyond_chance.high)
    return LabelAgreement(
        summary=f"The label sets {a} and {b} agree on {share}{strength}.{verdict}",
        a=a,
        b=b,
        n=agreement.total,
        left_out=left_out,
        agreement=agreement,
        kappa=None if beyond_chance is None else beyond_chance.value,
        kappa_interval=interval,
        verdict_changes=changes,
        cells=tuple(Cell(*found) for found in pair_counts(first, second, most=MOST_CELLS)),
        accuracies=accuracies,
        pairs=pairs,
        warnings=tuple(dict.fromkeys(warnings)),
        samples=samples,
        rows=rows,
    )


def _also_in(sample: Sample, other: Sample) -> Bools:
    """Samples are sorted alike, so the cases that two of them share come in the same order in both."""
    found = np.zeros(sample.n, dtype=bool)
    for code in range(len(sample.tracks)):
        own, theirs = sample.track.codes == code, other.ids.filter(other.track.codes == code).combine_chunks()
        found[own] = pc.is_in(sample.ids.filter(own), value_set=theirs).to_numpy()
    return found


def _common_codes(first: Coded, second: Coded) -> list[Ints]:
    number = {name: code for code, name in enumerate(dict.fromkeys((*first.names, *second.names)))}
    return [np.array([number[name] for name in column.names])[column.codes] for column in (first, second)]


def _judge(
    settings: Settings, sets: dict[str, tuple[Sample, Bools]], models: Sequence[str], at: str, warnings: list[Notice]
) -> tuple[tuple[Judged, ...], tuple[Pair, ...]]:
    accuracies: list[Judged] = []
    pairs: list[Pair] = []
    for name, (sample, rows) in sets.items() if models else ():
        decided = [predict(sample, settings, model, at=at) for model in models]
        warnings += [notice for predictions in decided for notice in predictions.warnings if notice.code != "no_value"]
        try:
            shared, _ = shared_cases(sample, {predictions.model: predictions.usable & rows for predictions in decided})
        except SelectionError:
            warnings.append(Notice("unpaired", f"No case with both labels has an answer from {listed(models)}."))
            return (), ()
        if (count := np.count_nonzero(shared)) < np.count_nonzero(rows):
            warnings.append(Notice("unpaired", f"The models are judged on the {count:,} cases that they all answered."))
        accuracies += [
            Judged(name, predictions.model, share_of(sample, predictions.correct, shared)) for predictions in decided
        ]
        pairs += pairs_of(
            [
                Contest(
                    name,
                    {predictions.model: predictions.correct for predictions in decided},
                    shared,
                    sample.groups,
                    sample.weights,
                )
            ]
        )
    return tuple(accuracies), tuple(pairs)


def _verdict(accuracies: Sequence[Judged], pairs: Sequence[Pair], a: str, b: str) -> tuple[bool | None, str]:
    if not accuracies:
        return None, ""
    if not pairs:
        by_a, by_b = (percent(accuracy.accuracy.value) for accuracy in accuracies)
        return None, f" {accuracies[0].model} is right on {by_a} by {a} and on {by_b} by {b}."
    winners, phrases = [], []
    for name in (a, b):
        first, second, *_ = sorted(
            (accuracy for accuracy in accuracies if accuracy.labels == name),
            key=lambda figures: -(figures.accuracy.value or 0),
        )
        winner = pair_between([pair for pair in pairs if pair.within == name], first.model, second.model).better
        winners.append(winner)
        tied = f"there is {NO_CLEAR_DIFFERENCE} between {first.model} and {second.model}"
        phrases.append(f"{winner} is the most accurate" if winner else tied)
    if winners[0] != winners[1]:
        return True, f" The verdict changes with the set: by {a}, {phrases[0]}; by {b}, {phrases[1]}."
    return False, f" The verdict is the same by both: {phrases[0] if winners[0] else 'no model is clearly the best'}."
