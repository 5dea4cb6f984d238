"""Compares a stretch of a rule's traffic with the traffic that it was tuned on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from cutline.policy import Rule
from cutline.rules.measure import Units, share_of
from cutline.rules.preset import Outcomes
from cutline.rules.saved.reopening import kind_of
from cutline.schema.arrays import Bools, Floats, Ints
from cutline.schema.results import Notice, Rate, percent
from cutline.schema.selection import SINCE, UNTIL
from cutline.stats.masks import Mask
from cutline.stats.monitoring import score_shift, share_shift
from cutline.stats.repeated import Repeated, spread_over
from cutline.stats.splits import first_of_each_group
from cutline.stats.weights import UNWEIGHTED
from cutline.stats.wilson import wilson

#: Distributions are compared on at most this many cases each, which resolves a gap far under the one that matters.
MOST_COMPARED = 50_000


@dataclass(frozen=True, eq=False)
class Window:
    """Some requests. `values` and `counts` keep one of each group, since a test needs independent cases."""

    share: Rate
    counts: tuple[int, int]
    values: Floats
    answers: int = 0

    @classmethod
    def of(cls, outcomes: Outcomes, rows: Ints) -> "Window":
        """`rows` include the requests that failed, as those take an action too."""
        groups, weights = outcomes.cases.groups, outcomes.cases.traffic_weights
        if weights.counts is not None:
            if weights.counts[rows].any():
                return cls._of_counts(outcomes, rows, weights.counts)
            weights = UNWEIGHTED  # cases from before there were counts stand for themselves
        requests, answers = Units(None if groups is None else groups[rows], weights[rows]), outcomes.answered[rows]
        share = share_of(requests, outcomes.acted[rows], reason="no new answers")
        if groups is not None:
            rows = first_of_each_group(groups, rows[np.argsort(outcomes.cases.keys[rows])])
        counts, rng = (int(np.count_nonzero(outcomes.acted[rows])), len(rows)), np.random.default_rng(0)
        if weights:
            size = int(weights[rows].effective_size(len(rows)))
            counts = round((share.value or 0) * size), size
        rows = rows[outcomes.answered[rows]]
        if weights and len(rows):
            size, own = int(weights[rows].effective_size(len(rows))), weights[rows].of(len(rows))
            rows = rng.choice(rows, min(size // 2, MOST_COMPARED), p=own / own.sum()) if size else rows[:0]
        elif len(rows) > MOST_COMPARED:
            rows = rng.choice(rows, MOST_COMPARED, replace=False)
        return cls(share, counts, outcomes.cases.rounded(outcomes.values)[rows], int(np.count_nonzero(answers)))

    @classmethod
    def _of_counts(cls, outcomes: Outcomes, rows: Ints, counts: Floats) -> "Window":
        share = share_of(Units(None, outcomes.cases.traffic_weights[rows]), outcomes.acted[rows])
        rows = rows[outcomes.answered[rows]]
        scores = Repeated(outcomes.cases.rounded(outcomes.values)[rows], counts[rows])
        return cls(share, (share.count, share.total), spread_over(scores, MOST_COMPARED), len(scores))

    @classmethod
    def recorded(cls, rule: Rule) -> "Window":
        """From a rule's evidence, where the cases themselves are absent."""
        figures = rule.evidence.get("in_sample")
        figures = figures if isinstance(figures, dict) else {}
        share, n = figures.get(kind_of(rule).traffic.key), figures.get("n")
        if isinstance(traffic := figures.get("traffic"), dict):
            n = traffic.get("n")
        counts = (
            (round(share * n), n) if isinstance(share, float) and 0 <= share <= 1 and isinstance(n, int) else (0, 0)
        )
        return cls(wilson(*counts).at(0, reason="the tuning cases are not in this workspace"), counts, np.zeros(0))


@dataclass(frozen=True, kw_only=True)
class TrafficChange:
    """Answers that arrived since tuning, labelled or not, beside those from before."""

    answers: int
    unscored: int
    #: The share that the rule flags, accepts, sends on, keeps or runs.
    share_before: Rate
    share: Rate
    share_shifted: bool | None
    #: The largest gap between the two distributions of the signal, from 0 to 1.
    score_gap: float | None
    scores_shifted: bool | None
    new_versions: dict[str, tuple[str, ...]]

    @property
    def changed(self) -> bool:
        return bool(self.share_shifted or self.scores_shifted or self.new_versions)


def in_time(times: Floats | None, where: Iterable[Sequence[str]]) -> Mask:
    """The cases within a filter's range of time."""
    within: Mask = True
    for name, bound in where:
        if name in (SINCE, UNTIL) and times is not None:
            moment = datetime.fromisoformat(bound).replace(tzinfo=UTC).timestamp()
            within = within & (times >= moment if name == SINCE else times < moment)
    return within


def tuning_stretch(outcomes: Outcomes, rule: Rule) -> Bools:
    """Leaves out the traffic from before the recent stretch that a rule was tuned on, and from after it."""
    after = rule.data.get("after")
    return (outcomes.arrived > (after if isinstance(after, int) else -1)) & in_time(outcomes.cases.times, rule.where)


def has_moved(before: tuple[int, int], after: tuple[int, int]) -> bool | None:
    """Whether a share has shifted. A change under one standard error cannot be one, and is spared the exact test."""
    if not before[1] or not after[1]:
        return None
    pooled = (before[0] + after[0]) / (before[1] + after[1])
    if (after[0] / after[1] - before[0] / before[1]) ** 2 <= pooled * (1 - pooled) * (1 / before[1] + 1 / after[1]):
        return False
    return bool((shift := share_shift(before, after)) and shift.shifted)


def drift(
    before: Window, now: Window, *, unscored: int, served: Mapping[str, Sequence[str]], rule: Rule
) -> TrafficChange:
    """`served` gives, by model, the versions that answered in the newer window."""
    scores = score_shift(before.values, now.values)
    unseen = {
        model.name: tuple(version for version in served.get(model.name, ()) if version not in model.versions)
        for model in rule.models
        if model.versions
    }
    return TrafficChange(
        answers=now.answers,
        unscored=unscored,
        share_before=before.share,
        share=now.share,
        share_shifted=has_moved(before.counts, now.counts),
        score_gap=None if scores is None else scores.size,
        scores_shifted=None if scores is None else scores.shifted,
        new_versions={model: versions for model, versions in unseen.items() if versions},
    )


def drift_notices(traffic: TrafficChange, rule: Rule) -> list[Notice]:
    found = []
    for model, versions in traffic.new_versions.items():
        message = f"{model} now serves {', '.join(versions)}, not seen in tuning."
        found.append(Notice("new_version", f"{message} Unless you allow that, the policy takes its cautious action."))
    if traffic.share_shifted:
        moved = f"from {percent(traffic.share_before.value)} to {percent(traffic.share.value)}"
        found.append(Notice("share_shift", f"The share {kind_of(rule).acted} has moved {moved}."))
    if traffic.scores_shifted:
        message = f"The scores have shifted, by up to {100 * (traffic.score_gap or 0):.0f} percentiles."
        found.append(Notice("score_shift", f"{message} The rule may no longer keep its target."))
    if traffic.unscored:
        message = f"{traffic.unscored:,} new cases have no usable answer. They take the cautious action, untested."
        found.append(Notice("unscored", message))
    return found
