"""Ranks confidence signals by how well they tell a model's right answers from its wrong ones."""

from dataclasses import dataclass, field

import numpy as np

from cutline.rules.measure import Units, share_of
from cutline.rules.saved.reopening import sample_at
from cutline.rules.scale import Scale
from cutline.schema.arrays import Bools, Floats
from cutline.schema.display import Plotted
from cutline.schema.errors import SelectionError
from cutline.schema.results import DETAIL, Notice, percent
from cutline.schema.selection import Selection
from cutline.stats.auroc import FEWEST, auroc_influence, independent
from cutline.stats.separation import Estimate, estimate, mean_error_over_coverage
from cutline.stats.sweep import Sweep
from cutline.store.answers import Answers
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace

NAMES = {"confidence": "top probability", "margin": "margin", "entropy": "entropy", "vendor": "vendor's field"}
#: A signal or a method is offered when the stored probabilities allow it for this share of the answers.
NEARLY_ALL = 0.95
#: A mean distance from the top probability beyond this is more than rounding.
OTHER_SCALE = 0.02

_NEEDS = {
    "confidence": "probabilities",
    "margin": "the second probability",
    "entropy": "every option's probability",
    "vendor": "a `confidence` field from 0 to 1",
}


@dataclass(frozen=True)
class SignalQuality:
    signal: str
    #: P(a right answer outranks a wrong one), and its paired difference from the first signal's.
    auroc: Estimate | None
    gain: Estimate | None
    #: The error among accepted answers, averaged over every coverage. Lower is better.
    mean_error: float
    sweep: Sweep = field(metadata=DETAIL, repr=False, compare=False)


@dataclass(frozen=True, kw_only=True)
class SignalComparison(Plotted):
    summary: str
    model: str
    n: int
    #: The first signal, unless another is clearly better.
    best: str
    compared: tuple[SignalQuality, ...]
    #: Why each of the other signals is not offered.
    not_offered: dict[str, str]
    warnings: tuple[Notice, ...]


def confidence_signals(workspace: Workspace, selection: Selection, *, model: str | None = None) -> SignalComparison:
    """Compare the signals that the stored probabilities allow, on the answers that have them all."""
    sample = sample_at(workspace, selection)
    sample.sampling.require_rates()
    answers = sample.answers(model)
    return sample.cached(("confidence signals", answers.model), lambda: _compare(sample, answers))


def offered_signals(sample: Sample, answers: Answers) -> tuple[str, ...]:
    def offered() -> tuple[str, ...]:
        return tuple(name for name in NAMES if _share_with(sample, answers, name) >= NEARLY_ALL)

    return sample.cached(("offered signals", answers.model), offered)


def why_not_offered(sample: Sample, answers: Answers, signal: str) -> str:
    lacking = percent(1 - _share_with(sample, answers, signal))
    return f"It needs {_NEEDS[signal]}, which {lacking} of the answers of {answers.model} lack."


def vendor_notices(answers: Answers) -> tuple[Notice, ...]:
    if not (stated := answers.usable & ~np.isnan(answers.vendor)).any():
        return ()
    vendor = answers.vendor[stated]
    if ((vendor < 0) | (vendor > 1)).any():
        message = f"The vendor's confidence of {answers.model} runs from {vendor.min():g} to {vendor.max():g}"
        return (Notice("vendor_scale", f"{message}, so it is on another scale than a probability."),)
    both = stated & ~np.isnan(answers.confidence)
    vendor, top = answers.vendor[both], answers.confidence[both]
    if not both.any() or np.abs(vendor - top).mean() <= OTHER_SCALE:
        return ()
    on_vendor, on_top = (float(np.mean(values >= 0.9)) for values in (vendor, top))
    message = (
        f"The vendor's confidence of {answers.model} is on another scale than its top probability, "
        f"{np.abs(vendor - top).mean():.2f} away on average. A threshold of 0.9 accepts "
        f"{percent(on_vendor)} of the labelled answers on the one and {percent(on_top)} on the other."
    )
    return (Notice("vendor_scale", message),)


def _values(sample: Sample, answers: Answers, signal: str) -> Floats:
    return sample.cached(("signal", answers.model, signal), lambda: Scale(signal).values(sample, answers))


def _share_with(sample: Sample, answers: Answers, signal: str) -> float:
    if sample.type == "noul" and signal in ("margin", "entropy"):
        signal = "confidence"  # one probability gives all three, and this one is already loaded
    soft = answers.usable & ~answers.hard
    among: Bools = soft if soft.any() else answers.usable
    return share_of(Units(), ~np.isnan(_values(sample, answers, signal)), among).value or 0.0


def _compare(sample: Sample, answers: Answers) -> SignalComparison:
    names = offered_signals(sample, answers)
    if not names:
        problem = f"{answers.model} gives no probabilities here, so it has no confidence signal."
        raise SelectionError(problem, remedy="Import or score it with probabilities.")
    rows = np.logical_and.reduce([~np.isnan(_values(sample, answers, name)) for name in names])
    sweeps = [
        Sweep.of(rows, _values(sample, answers, name), answers.correct, sample.groups, sample.weights) for name in names
    ]
    first, groups = sweeps[0], sweeps[0].groups
    weights = first.weights.of(first.n)
    baseline = None if first.auroc is None else auroc_influence(first.score, first.outcome, weights)[1]
    compared = []
    for name, sweep in zip(names, sweeps, strict=True):
        auroc = gain = None
        if baseline is not None and sweep.auroc is not None and first.auroc is not None:
            influence = baseline if sweep is first else auroc_influence(sweep.score, sweep.outcome, weights)[1]
            wide = estimate(sweep.auroc, influence, groups)
            auroc = Estimate(wide.value, max(wide.low, 0.0), min(wide.high, 1.0))
            gain = None if sweep is first else estimate(sweep.auroc - first.auroc, influence - baseline, groups)
        compared.append(SignalQuality(name, auroc, gain, mean_error_over_coverage(sweep), sweep))
    better = [signal for signal in compared if signal.gain and signal.gain.clear and signal.gain.value > 0]
    better *= min(independent(side, groups) for side in (first.outcome, ~first.outcome)) >= FEWEST
    best = max(better, key=lambda ranking: ranking.sweep.auroc or 0, default=compared[0])
    return SignalComparison(
        summary=_summary(answers.model, compared, best),
        model=answers.model,
        n=first.n,
        best=best.signal,
        compared=tuple(compared),
        not_offered={name: why_not_offered(sample, answers, name) for name in NAMES if name not in names},
        warnings=vendor_notices(answers),
    )


def _summary(model: str, compared: list[SignalQuality], best: SignalQuality) -> str:
    first = compared[0]
    if first.auroc is None or best.auroc is None:
        return f"Every answer of {model} here is {'right' if first.sweep.positives else 'wrong'}: nothing to separate."
    usual = f"{NAMES[first.signal]} (AUROC {first.auroc.value:.3f})"
    if len(compared) == 1:
        return f"The stored answers of {model} allow one signal only, the {usual}."
    if best is first:
        return f"For {model}, no signal is clearly better than the {usual} at telling right answers from wrong."
    return (
        f"For {model}, the {NAMES[best.signal]} (AUROC {best.auroc.value:.3f}) tells right answers from wrong better "
        f"than the {usual}."
    )
