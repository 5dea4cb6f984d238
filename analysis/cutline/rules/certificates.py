"""A certificate: what it promises, and what voids the promise."""

from dataclasses import dataclass, replace

from cutline.schema.wording import share
from cutline.store.sampling import RANDOM, Sampling

MIX_CHANGES = "The mix of traffic changes, even only the share of positives."
_ALWAYS = (
    "New cases differ in kind from the labelled ones, or the model, its version or the question's wording changes.",
    "The slice, label set, target or number of labels was chosen after seeing the result.",
    "Labels were corrected only where a model disagreed with them.",
)


@dataclass(frozen=True)
class Certificate:
    quantity: str  # in words, such as "the miss rate"
    target: float
    confidence: float
    searched: int  # how many models or signals the winner was picked from
    used: int  # the independent cases that it rests on
    grouped: bool
    seed: int
    covers: str
    voided_by: tuple[str, ...]
    #: The thresholds that it was issued for. It covers no others.
    thresholds: dict[str, float | None] | None = None
    #: How its labels were drawn: `assumed-random`, `tested-random`, `by-class` or `queue`; and that in a sentence.
    labels_drawn: str = "assumed-random"
    assumes: str = ""

    def promising(self, promise: str) -> "Certificate":
        """With `covers` made from a promise about new cases, and every caveat that goes with it."""
        covers = f"With {share(self.confidence)} confidence, {promise}"
        if self.grouped:
            covers += " Cases come in groups, so this is about one random case of a new group."
        if self.searched > 1:
            covers += f" It allows for picking the best of {self.searched} candidates."
        return replace(self, covers=f"{covers} Answers that failed or are missing are not covered. {self.assumes}")


def certificate_on(
    used: int,
    grouped: bool,
    quantity: str,
    target: float,
    confidence: float,
    sampling: Sampling,
    *,
    searched: int = 1,
    seed: int = 0,
    survives_mix: bool,
    at_least: bool = False,
) -> Certificate:
    """`survives_mix`: the quantity is a rate within one class, which the share of positives does not move."""
    searching = (
        f"The model or signal was picked from {'several' if searched == 1 else f'more than {searched}'} on these cases."
    )
    mix = () if survives_mix else (MIX_CHANGES,)
    voided_by = (*_ALWAYS, searching, *mix)
    drawn = sampling.drawn if sampling.drawn != RANDOM else "tested-random" if sampling.tested_on else "assumed-random"
    return Certificate(
        quantity,
        target,
        confidence,
        searched,
        used,
        grouped,
        seed,
        "",
        voided_by,
        None,
        drawn,
        sampling.assumption,
    ).promising(f"{quantity} on new cases is {'at least' if at_least else 'at most'} {share(target)}.")
