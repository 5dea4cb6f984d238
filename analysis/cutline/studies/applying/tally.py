"""The counts that `apply` reports."""

from collections import Counter
from dataclasses import dataclass, field

from cutline.policy import Rule

#: The actions that `flagged` counts.
STOPPING = frozenset({"flag", "block"})


def outside_words(rule: Rule, field: str) -> str:
    return f"the rule {rule.name} is only for {field}={' or '.join(rule.scope[field])}"


@dataclass
class Tally:
    #: Of responses: `n`, `flagged`, `cautious` and `skipped`.
    counts: Counter[str] = field(default_factory=Counter)
    actions: Counter[str] = field(default_factory=Counter)
    #: Why the safe action was taken.
    reasons: Counter[str] = field(default_factory=Counter)
    #: Why a rule was not run on a response.
    outside: Counter[str] = field(default_factory=Counter)
    #: The filters that a response had no value for.
    unchecked: Counter[str] = field(default_factory=Counter)
    #: The skipped responses of tracks that were not asked for, or have no rule.
    other_tracks: Counter[str] = field(default_factory=Counter)

    def add(self, other: "Tally") -> None:
        for name, counter in vars(other).items():
            getattr(self, name).update(counter)

    def add_responses(self, actions: tuple[str, ...], count: int) -> None:
        """So many responses that each got these actions, one from each rule that applied."""
        self.counts["n" if actions else "skipped"] += count
        self.counts["flagged"] += count * (not STOPPING.isdisjoint(actions))
        for action in actions:
            self.actions[action] += count
