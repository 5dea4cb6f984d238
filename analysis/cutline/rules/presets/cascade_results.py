"""What a cascade saves and gets right, as records and in a sentence."""

from dataclasses import dataclass, field

from cutline.rules.assumptions import Assumptions
from cutline.rules.cost import Latency
from cutline.rules.preset import Result
from cutline.rules.presets.priced import PricedRule
from cutline.schema.display import Plotted
from cutline.schema.results import DETAIL, Rate, percent
from cutline.stats.paired import Paired


@dataclass(frozen=True)
class Alone:
    """One model given every case. A case that it failed on counts as wrong."""

    model: str
    accuracy: Rate
    cost_per_million: float | None
    cost_per_month: float | None
    latency: Latency


@dataclass(frozen=True)
class Stage:
    model: str
    asked: Rate
    #: The cases whose final answer is this model's, and how often that is right.
    answered: Rate
    accuracy: Rate
    cost_per_million: float | None


@dataclass(frozen=True)
class OnTrack:
    track: str
    threshold: float | None
    local_share: Rate
    accuracy: Rate
    last_only_accuracy: Rate
    cost_per_million: float | None


@dataclass(frozen=True, kw_only=True)
class Cascade(Result, Plotted):
    models: tuple[str, ...]
    signal: str
    #: The first model's, unless each track has its own; and all of them, named as in the policy.
    threshold: float | None
    thresholds: dict[str, float | None]
    #: The cases that every model answered, and those that an earlier one did not. The figures cover both.
    n: int
    unscored: int
    #: The cases that the first model answers, and its error among them.
    local_share: Rate
    local_error: Rate
    accuracy: Rate
    cost_per_million: float | None
    cost_per_month: float | None
    #: Against the last model alone.
    saving: float | None
    latency: Latency
    #: A is the cascade and B the last model alone.
    against_last: Paired
    first_only: Alone
    last_only: Alone
    alone: tuple[Alone, ...]
    stages: tuple[Stage, ...]
    by_track: tuple[OnTrack, ...]
    assumptions: Assumptions
    #: How many models the first was picked from. A certificate also splits its risk between tracks with thresholds.
    searched: int = 1
    #: Where the last model may abstain. `accuracy` is then as if it never did, and the costs leave out the person.
    accepted_error: Rate | None = None
    person_share: Rate | None = None
    system: PricedRule = field(metadata=DETAIL, repr=False, compare=False)

    @property
    def later_thresholds(self) -> dict[str, float | None]:
        """Those after the first model's."""
        return {name: value for name, value in self.thresholds.items() if not name.startswith("first")}


def cascade_summary(result: Cascade) -> str:
    last, test = result.last_only, result.against_last
    text = (
        f"{result.models[0]} answers {percent(result.local_share.value)} of cases. The cascade is right on "
        f"{percent(result.accuracy.value)}, and {last.model} alone on {percent(last.accuracy.value)}: "
        f"{'a clear difference' if test.clear else 'no clear difference'}, {test}."
    )
    if (net := result.saving) is not None:
        text += f" It costs {percent(abs(net))} {'less' if net >= 0 else 'more'}."
    return text
