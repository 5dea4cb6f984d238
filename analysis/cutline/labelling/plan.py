"""What a queue is for, and all that was fixed before its first label."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from cutline.rules.goals import Goal, Limit
from cutline.schema.results import format_threshold
from cutline.schema.selection import Selection
from cutline.schema.tables import DEFAULT_QUESTION
from cutline.stats.walk import Counting


class Method(NamedTuple):
    counting: Counting
    signal: str
    #: The share of the traffic at the first rung, unless the user names another.
    start: float
    #: What the model does with the cases that reach a threshold.
    verb: str = "flags"


#: By the field of `Goal` that each certifies.
METHODS = {
    "min_precision": Method(Counting.AMONG_REACHED, "score", 0.001),
    "max_error": Method(Counting.AMONG_REACHED, "confidence", 0.1, "accepts"),
    "max_loss": Method(Counting.REACHED_PER_REQUEST, "confidence", 0.1, "keeps"),
    "max_miss": Method(Counting.RECALL, "score", 0.001),
    "max_scoped_miss": Method(Counting.RECALL, "score", 0.001),
    "max_misses_per_request": Method(Counting.BELOW_PER_REQUEST, "score", 0.1),
}


@dataclass(frozen=True, kw_only=True)
class QueuePlan:
    """It is stored as JSON. A survey has no `target`, and its `rungs` are the stops that it gives estimates at."""

    started: str
    track: str
    question: str
    type: str
    labels: str | None
    positive: str | None
    where: list[list[str]]
    #: The model with the threshold, then a cascade's last.
    models: list[str]
    signal: str
    #: The answers that a labeller may give, each with the user's word for it.
    options: dict[str, str]
    target: dict[str, Any]
    #: The lowest score that a scoped miss budget covers.
    scope_from: float | None
    #: The scored cases, and the sequence of the workspace, when the pool was frozen.
    pool: int
    sequence: int
    grouped: bool
    #: How many queues have now been labelled on these cases.
    attempt: int
    horizon: int
    rungs: list[float]
    #: The share of the pool at or above each rung.
    shares: list[float]
    #: All the requests, and how many of them each rung acts on. Unlike the pool, they include those that failed and
    #: every case of a group. None where the stored plan lacks them.
    requests: int | None = None
    acted: list[int] | None = None
    #: For a miss budget: the share of positives that the model's own probabilities suggest.
    expected_positives: float | None = None
    #: For a survey: its strata, and how many labels it is to take.
    cuts: list[float] | None = None
    sizes: list[int] | None = None
    survey_labels: int = 0
    #: Values, rungs and cuts rise with the positive class. Times this, they are in the model's own units.
    sign: int = 1
    raw: bool = False
    #: The least share of the traffic at the first rung. None for a survey, and where the stored plan lacks it.
    start: float | None = None
    #: For an audit: which rule, and what each case's label means for each of its tests. It has no rungs.
    audit: dict[str, Any] | None = None
    #: For a queue that is to replace a saved rule: which rule, and what that does on these cases.
    fix: dict[str, Any] | None = None
    #: For a fix that is no walk: the numbers of random labels at which the rule is tuned again.
    looks: list[int] | None = None
    #: Where those labels have to stand for the recent traffic: the share of it that failed, and so was never drawn.
    failed_share: float = 0.0

    @property
    def after(self) -> int:
        """Its pool holds only the answers that arrived after this sequence."""
        return int((self.audit or self.fix or {}).get("after", 0))

    @property
    def thresholds(self) -> list[float]:
        return [self.sign * rung + 0.0 for rung in self.rungs]

    @property
    def request_shares(self) -> list[float]:
        """The share of all requests that each rung flags, accepts or keeps."""
        return [count / self.requests for count in self.acted] if self.acted and self.requests else self.shares

    @property
    def goal(self) -> Goal | None:
        return Goal(**self.target) if self.target else None

    @property
    def limit(self) -> Limit:
        assert self.goal is not None
        return self.goal.limits[0]

    @property
    def confidence(self) -> float:
        assert self.goal is not None and self.goal.confidence is not None
        return self.goal.confidence

    @property
    def risk(self) -> float:
        """The chance of a false certificate that the walk may take."""
        assert self.goal is not None
        return (1 - self.confidence) / self.goal.shares

    @property
    def method(self) -> Method:
        return METHODS[self.limit.metric.limit]

    @property
    def selection(self) -> Selection:
        where = [(name, value) for name, value in self.where]
        return Selection(
            self.track, question=self.question, labels=self.labels, positive=self.positive or "", where=where
        )

    @property
    def prompt(self) -> str:
        """For cases that came with no question of their own."""
        if self.question != DEFAULT_QUESTION:
            return f"{self.question}?"
        return f"What is this case's gold label in {self.track}?"

    @property
    def title(self) -> str:
        if about_rule := self.audit or self.fix:
            return f"{'Audit' if self.audit else 'Fix'} of {about_rule['rule']}"
        return f"{self.track}: {self.aim}"

    @property
    def aim(self) -> str:
        if self.goal is None:
            return f"a survey of {self.survey_labels:,} labels"
        return str(self.goal) if self.scope_from is None else f"{self.goal} (scores {self.onwards(self.scope_from)})"

    def onwards(self, threshold: float) -> str:
        """Such as "from 0.7", or "up to 0.7" where lower scores are positive."""
        return f"{'from' if self.sign > 0 else 'up to'} {format_threshold(threshold)}"
