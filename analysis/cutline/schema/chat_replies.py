"""What a chat completion says about labels, cost and version. Scoring and the importer of saved replies share this."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

#: Hosts work in 32-bit floats, so less probability than this is lost in the rounding of the rest.
_ROUNDING = 1e-7
#: For an unlisted label where the listed ones seem to hold everything.
_LEAST = 1e-12
#: An unlisted label is this much less likely than the last one listed, for each unit of that one's probability. Where
#: the last is itself a label, it then leads by a hair that grows with its probability, and does not tie.
_BEHIND = 1e-6


@dataclass(frozen=True)
class Candidates:
    """The tokens that a host lists at one position, each with its probability."""

    tokens: tuple[tuple[str, float], ...]
    #: No token that is not listed is likelier than this.
    ceiling: float

    @classmethod
    def at(cls, position: Mapping[str, Any]) -> "Candidates":
        """From an entry of `logprobs.content`. The chosen token may have been sampled from outside the likeliest."""
        top = _with_probability(position.get("top_logprobs") or ())
        chosen = [pair for pair in _with_probability([position]) if pair[0] not in dict(top)]
        return cls((*top, *chosen), min((mass for _, mass in top), default=1.0))

    @property
    def likeliest(self) -> str:
        return max(self.tokens, key=lambda pair: pair[1], default=("", 0))[0]

    def completed(self, masses: Sequence[float]) -> list[float]:
        """The labels' probabilities, with each 0 raised to the most that an unlisted label can hold.

        That is its share of what the listed tokens leave over, and no more than the last of them holds.
        """
        left_over = max(1 - math.fsum(mass for _, mass in self.tokens), _LEAST)
        most = self.ceiling * (1 - _BEHIND * self.ceiling)
        if self.ceiling > _ROUNDING:
            most = min(most, left_over / max(list(masses).count(0), 1))
        return [mass or most for mass in masses]


def _with_probability(entries: Sequence[Mapping[str, Any]]) -> list[tuple[str, float]]:
    """A log-probability of null or -9999 only says that the token is not among the likeliest."""
    known = (entry for entry in entries if entry.get("logprob") is not None)
    return [(entry["token"], mass) for entry in known if (mass := math.exp(float(entry["logprob"])))]


def billed(usage: Any) -> Any:
    """A request's recorded cost. With the user's own key, a router's `cost` is only its fee, beside the provider's."""
    if not isinstance(usage, dict):
        return None
    if usage.get("is_byok") is not True:
        return usage.get("cost")
    details = usage.get("cost_details")
    parts = [usage.get("cost") or 0, details.get("upstream_inference_cost") if isinstance(details, dict) else None]
    return sum(part for part in parts if part) if all(isinstance(part, int | float) for part in parts) else None


def with_provider(model: Any, reply: Mapping[str, Any]) -> Any:
    """A router's providers run one model in different precisions, so each is a version of its own."""
    provider = reply.get("provider")
    return f"{model} via {provider}" if model and provider and isinstance(provider, str) else model
