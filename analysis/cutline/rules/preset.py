"""What a kind of rule must say about itself. Everything else is written once, over this."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from cutline.policy import Model, Rule
from cutline.rules.certificates import Certificate
from cutline.rules.goals import Goal
from cutline.rules.holdout import BUDGETS, held_out
from cutline.rules.knob import Knob
from cutline.rules.measure import Units, share_of
from cutline.rules.metrics import FailureMasks, Metric
from cutline.rules.route import Thresholds
from cutline.rules.scale import Scale
from cutline.schema.arrays import Bools, Floats, Ints
from cutline.schema.coded import Coded
from cutline.schema.display import Shown
from cutline.schema.errors import SelectionError
from cutline.schema.results import DETAIL, Notice, Rate, as_json, format_threshold
from cutline.schema.selection import Selection
from cutline.schema.wording import share
from cutline.stats.decimals import shortest
from cutline.stats.masks import Mask
from cutline.stats.splits import Splits
from cutline.store.cases import Cases
from cutline.store.workspace import Workspace

C = TypeVar("C", bound=Cases)


@dataclass(frozen=True, eq=False)
class Outcomes:
    """What a rule does with each case, labelled or not. `values` is the first model's signal, NaN if it has none."""

    cases: Cases
    values: Floats
    #: The case is flagged, accepted, sent on, kept or run, if only out of caution.
    acted: Bools
    truth: Bools
    labelled: Bools
    #: The model was meant to answer it; and it was asked, whether it answered or failed.
    expected: Bools
    asked: Bools
    #: By model, the first one first: the served version of each answer, and the sequence at which it arrived.
    versions: Callable[[], dict[str, tuple[Coded, Ints]]]
    #: By the name of a limit; the kind's chief one comes first.
    trials: dict[str, FailureMasks]
    #: What the runtime gives for the first model's response, and its action where that is unusable.
    actions: Callable[[], Coded]
    cautious_action: str
    #: `values` rise with `acted`. Times this, they are in the thresholds' units.
    sign: int = 1
    #: The cases that its targets are about.
    covered: Mask = True
    #: Parts of the cases, by their description, in each of which the targets must hold as well.
    parts: Mapping[str, Bools] = field(default_factory=dict)
    #: The cases that lack a part of what the rule reads, such as one detector's score, and may still have a value.
    incomplete: Mask = False
    #: Its models are all asked every case, and not in turn.
    together: bool = False
    #: The answers that its target judges, where those are not the first model's.
    standing_answers: Callable[[], NDArray[Any]] | None = None

    @property
    def answered(self) -> Bools:
        return ~np.isnan(self.values)

    def share(self, rows: Bools | None = None) -> Rate:
        """The share acted on of the requests in `rows`, by default all, failed ones included."""
        traffic = Units(self.cases.groups, self.cases.traffic_weights)
        return share_of(traffic, self.acted, self.asked if rows is None else self.asked & rows)

    def chief_rate(self, rows: Bools | None = None) -> Rate:
        """The rate that the kind is chiefly judged by, on the labelled answers in `rows`."""
        trial = next(iter(self.trials.values()))
        among = trial.among & self.answered & self.labelled & (True if rows is None else rows)
        return share_of(self.cases, trial.failed, among, reason="no labels")

    @property
    def arrived(self) -> Ints:
        each = [arrived for _, arrived in self.versions().values()]
        return np.asarray(np.maximum.reduce(each)) if self.together else each[0]

    def failed(self, rows: Ints) -> int:
        """How many of these requests lack an answer, or a part of one."""
        return self.cases.requests(rows[(self.asked & (~self.answered | self.incomplete))[rows]])


@dataclass(frozen=True, kw_only=True)
class Figures(Shown):
    """What `Preset.figures` gives: a kind adds its own figures. They are a saved rule's in-sample evidence."""

    summary: str
    warnings: tuple[Notice, ...]

    def evidence(self) -> dict[str, Any]:
        """As JSON, without what a rule records in places of its own."""
        elsewhere = ({field.name for field in fields(Result)} - {"summary", "warnings"}) | {"assumptions", "searched"}
        return {name: value for name, value in as_json(self).items() if name not in elsewhere}


@dataclass(frozen=True, kw_only=True)
class Result(Figures):
    """Figures with room for what the engine finds out about them."""

    feasible: bool = True
    target: dict[str, float] | None = None
    certified: bool = False
    certificate: Certificate | None = None
    held_out: Any = None
    saved: bool = False
    make_rule: Callable[[], Rule] | None = field(default=None, metadata=DETAIL, repr=False, compare=False)

    def rule(self) -> Rule:
        if not self.feasible or self.make_rule is None:
            raise SelectionError("There is no threshold to save.", remedy=self.summary)
        return self.make_rule()


class Preset(ABC, Generic[C]):
    """A kind of rule. An instance is bound to cases and models, and leaves only the thresholds open."""

    name: ClassVar[str]
    purpose: ClassVar[str]
    #: What happens to a case that it acts on; and what it comes to when it acts on all cases, or on none.
    acted: ClassVar[str]
    on_all: ClassVar[str] = ""
    on_none: ClassVar[str]
    #: The threshold that the first model's signal is compared with.
    main: ClassVar[str]
    #: The forms of goal that it takes besides limits on the metrics in `limited`.
    other_goals: ClassVar[tuple[str, ...]] = ()
    #: The share of cases acted on, the metrics that a goal may limit (the chief first), and all that are reported.
    traffic: ClassVar[Metric]
    limited: ClassVar[tuple[Metric, ...]]
    metrics: ClassVar[tuple[Metric, ...]]
    #: What one of its cases is called, and what the runtime is given to decide on.
    unit: ClassVar[str] = "case"
    given: ClassVar[str] = "the model's parsed JSON reply"
    #: Whether a group is new only if tuning saw no part of it.
    whole_groups: ClassVar[bool] = False
    #: Whether a budget alone picks its thresholds, so that one's held-out figures describe those set by hand.
    set_by_budget: ClassVar[bool] = False
    #: Whether its `main` threshold applies to every case, so that a chart of the signal can show it.
    one_line: ClassVar[bool] = True

    cases: C
    models: tuple[str, ...]
    scale: Scale
    #: The split that it is tuned on. That says where it was tuned, not where it applies.
    split: str | None = None

    @classmethod
    @abstractmethod
    def load(cls, workspace: Workspace, rule: Rule, selection: Selection, *, at: int | None, labelled: bool) -> Self:
        """A saved rule, bound to a selection's cases as they stood at the sequence `at`; None is now."""

    @classmethod
    def bind(cls, workspace: Workspace, rule: Rule, selection: Selection) -> Self:
        """A rule's set-up on today's labelled cases, to be tuned afresh: its scores may be in other units."""
        return cls.load(workspace, rule, selection, at=None, labelled=True)

    @classmethod
    def load_traffic(cls, workspace: Workspace, rule: Rule, selection: Selection) -> Self:
        """As `load`, for `traffic_outcomes`, which need no label."""
        return cls.load(workspace, rule, selection, at=None, labelled=False)

    @property
    @abstractmethod
    def key(self) -> Hashable:
        """All that its knobs and outcomes depend on, besides the cases."""

    @abstractmethod
    def knobs(self, goal: Goal) -> dict[str, Knob]:
        """By threshold, what the goal is tuned on. They share a certificate's risk. With none, `search` is used."""

    @abstractmethod
    def outcomes(self, thresholds: Thresholds) -> Outcomes:
        """Exactly as `cutline.policy` decides its cases. It needs only the first model's answers."""

    def traffic_outcomes(self, thresholds: Thresholds) -> Outcomes:
        """Likewise, on all the first model's traffic."""
        return self.outcomes(thresholds)

    @property
    def has_traffic(self) -> bool:
        """Whether figures that need no label come from other cases than its own."""
        return False

    @abstractmethod
    def figures(self, thresholds: Thresholds) -> Figures: ...

    @abstractmethod
    def share(self, knob: str, threshold: float | None) -> float:
        """Of the traffic that a knob governs, what it acts on from this place; NaN if that is unknown."""

    @abstractmethod
    def digest(self) -> str | None:
        """A fingerprint of the tuning cases, their labels and the models' answers; None if a model has none here."""

    def earlier_digest(self) -> str | None:
        """As policies before version 3 recorded it."""
        return self.digest()

    @abstractmethod
    def served(self) -> tuple[Model, ...]:
        """The models, with the versions that they served."""

    @property
    def n(self) -> int:
        """The number of tuning cases."""
        return self.cases.n

    @property
    def signal(self) -> str:
        """What `Outcomes.values` holds, in words."""
        return self.scale.name

    @property
    def raw(self) -> bool:
        """Whether that is a score in its own units, and not from 0 to 1."""
        return False

    @property
    def sign(self) -> int:
        """-1 where a case reaches a threshold by being at or below it."""
        return 1

    @property
    def reaching(self) -> str:
        return "at or above" if self.sign > 0 else "at or below"

    @property
    def positive(self) -> str | None:
        """The positive class, if the runtime needs it."""
        return None

    def faults(self) -> tuple[Notice, ...]:
        """What is wrong with its data. Until that is mended, nothing is certified or saved."""
        return self.cases.damage

    def is_raw(self, threshold: str) -> bool:
        """Whether the threshold of this name is on raw scores."""
        return self.raw

    def measured(self, thresholds: Thresholds) -> object:
        """The figures on the cases kept for measuring, if any are."""
        return None

    def options(self) -> dict[str, Any]:
        """What else the runtime, or `load`, needs."""
        return {}

    def search(self, goal: Goal) -> Thresholds | None:
        """For a goal with no knobs: the best thresholds on these cases. They cannot be certified."""
        return None

    def known_levels(self, name: str) -> Floats | None:
        """The rising values of all the cases that a threshold is compared with, labelled or not."""
        return None

    def shortest_threshold(self, name: str, threshold: float | None) -> float | None:
        """The shortest decimal that treats every known case as the threshold does."""
        if threshold is None or (known := self.known_levels(name)) is None:
            return threshold
        return float(shortest(np.array([threshold]), known, self.sign)[0])

    def shortest_thresholds(self, thresholds: Thresholds) -> dict[str, float | None]:
        return {name: self.shortest_threshold(name, value) for name, value in thresholds.items()}

    def aim(self, goal: Goal) -> str:
        """A goal in a sentence, as in "keeps the miss rate to 5% or less"."""
        if (
            len(goal.limits) != 1
            or goal.capacity
            or goal.miss_cost
            or (limit := goal.limits[0]).metric.higher_is_better
        ):
            return f"to {goal}"
        return f"{self.quantity or limit.metric.quantity} to {share(limit.value)} or less"

    @property
    def quantity(self) -> str:
        """The limited rate, where its metric's own words are too general."""
        return ""

    def keeps(self, thresholds: Thresholds, goal: Goal) -> bool:
        """Whether thresholds that no knob describes keep a goal on these cases."""
        outcomes = self.outcomes(thresholds)
        for limit in goal.limits:
            trial = outcomes.trials[limit.metric.limit]
            found = share_of(self.cases, trial.failed, trial.among & outcomes.answered & outcomes.labelled)
            if found.value is None or found.value > limit.budget:
                return False
        return True

    def complete(self, found: Thresholds) -> dict[str, float | None]:
        """All the thresholds, from those of the knobs."""
        return dict(found)

    def choose(
        self, goal: Goal, best: Thresholds, keeps: Mapping[str, Callable[[float | None], bool]]
    ) -> Thresholds | None:
        """The knobs' places together, given the `best` of each alone and the test of any other; None if none do."""
        return best

    def over_capacity(self, thresholds: Thresholds, goal: Goal) -> bool:
        """For a goal that has a daily capacity besides its limits."""
        return False

    def of_all_requests(self, share: float) -> float:
        """The share acted on, from that among the answered cases."""
        return share

    def settled(self, thresholds: Thresholds) -> Thresholds:
        """As they are saved. They decide every case as these do."""
        return thresholds

    def position(self, thresholds: Thresholds, knob: str) -> float | None:
        return thresholds[knob]

    def on_knobs(self, thresholds: Thresholds) -> bool:
        """Whether the knobs describe these thresholds, so that a certificate can cover them."""
        return True

    def reword_certificate(self, certificate: Certificate) -> Certificate:
        """The certificate in this kind's words."""
        return certificate

    def tightest_budget(self, thresholds: Thresholds) -> Goal | None:
        """The tightest budget on its chief metric that some thresholds keep."""
        if (failing := self.outcomes(thresholds).chief_rate().value) is None:
            return None
        return Goal.limiting(self.limited[0], float(BUDGETS[np.searchsorted(BUDGETS, failing)]), certify=False)

    def held_out(self, goal: Goal | None, splits: Splits) -> Any:
        """How tuning for the goal fares on unseen cases."""
        if goal is None or not self.cases.n or not (knobs := list(self.knobs(goal).values())):
            return None
        return held_out(knobs, goal, splits)

    @classmethod
    def chart_threshold(cls, rule: Rule) -> float | None:
        """Where a chart of the first model's signal shows the rule; None if no one value does."""
        return rule.thresholds[cls.main] if cls.one_line else None

    @classmethod
    def describe(cls, rule: Rule, positive: str | None = None) -> str:
        """What a saved rule does, in a sentence. `positive` is its positive class in the user's own word."""
        return cls.in_brief(rule)

    @classmethod
    def in_brief(cls, rule: Rule) -> str:
        values = {name: format_threshold(value) for name, value in rule.thresholds.items()}
        at = ", ".join(value if len(values) == 1 else f"{name} {value}" for name, value in values.items())
        return f"{cls.name.capitalize()} with {' then '.join(model.name for model in rule.models)} at {at}"
