"""What a search for a cascade found, as records and in a sentence."""

from dataclasses import dataclass, field

from cutline.policy.presets import stage_key
from cutline.rules.certificates import Certificate
from cutline.rules.presets.cascade_results import Cascade
from cutline.schema.display import Shown
from cutline.schema.options import Option
from cutline.schema.results import DETAIL, Notice, Rate, percent
from cutline.schema.wording import points
from cutline.stats.paired import Paired


@dataclass(frozen=True)
class Candidate:
    """The cheapest thresholds for one order of models, on the cases that were searched."""

    models: tuple[str, ...]
    thresholds: tuple[float, ...]
    accuracy: float
    cost_per_million: float
    #: The shortest decimals that treat every known case as the thresholds do.
    shown: tuple[float, ...] = field(default=(), metadata=DETAIL, compare=False)

    @property
    def by_name(self) -> dict[str, float | None]:
        return {stage_key(place): threshold for place, threshold in enumerate(self.thresholds)}


@dataclass(frozen=True)
class Unseen:
    """The winner and the best model on the cases that the search did not see."""

    n: int
    accuracy: Rate
    cost_per_million: float
    best_accuracy: Rate
    best_cost_per_million: float
    saving: float | None
    #: A is the winner and B the best model.
    against_best: Paired
    within: bool


@dataclass(frozen=True, kw_only=True)
class CascadeSearch(Shown):
    summary: str
    within: float
    searched: tuple[str, ...]
    best_model: str
    winner: Candidate
    held_out: Unseen
    #: In how many of `splits` random halves of the unseen cases the winner is within the margin.
    splits: int
    held_share: float
    candidates: tuple[Candidate, ...]
    certified: bool
    certificate: Certificate | None
    saved: bool = False
    warnings: tuple[Notice, ...]
    #: The winner on all the cases; None where it is one model alone.
    cascade: Cascade | None = field(metadata=DETAIL, repr=False, compare=False)


def describe(candidate: Candidate) -> str:
    """Such as "small from 0.9, then large"."""
    *early, last = candidate.models
    steps = [f"{model} from {at}" for model, at in zip(early, candidate.shown or candidate.thresholds, strict=True)]
    return ", then ".join([*steps, last]) if early else f"{last} alone"


def search_summary(result: CascadeSearch, refusal: str) -> str:
    """`refusal` says why a certificate that was asked for is missing."""
    unseen = result.held_out
    margin = f"within {points(result.within)} of {result.best_model}"
    winner = describe(result.winner)
    if refusal:
        plain = f"For a search that promises nothing about new cases, use {Option('certify', 'False')}."
        return f"Nothing cheaper can be certified to stay {margin}, so keep {winner}. {refusal} {plain}"
    text = f"The cheapest {'certified to stay ' * result.certified}{margin} is {winner}."
    text += f" On {unseen.n:,} cases that the search did not see, it is right on {percent(unseen.accuracy.value)}"
    if result.winner.models == (result.best_model,):
        return f"{text}."
    text += f" against {percent(unseen.best_accuracy.value)}"
    text += "" if unseen.within else " (outside the margin)"
    if unseen.saving is not None:
        text += f" and costs {percent(abs(unseen.saving))} {'less' if unseen.saving >= 0 else 'more'}"
    if result.certified:
        return f"{text}."
    halves = f"{result.held_share:.0%} of {result.splits:,} random halves of those cases"
    return f"{text}. It is not certified, and is within the margin on {halves}."
