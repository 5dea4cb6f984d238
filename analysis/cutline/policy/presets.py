"""The table of each kind of rule. `docs/policy.md` says what their thresholds and options mean."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from .table import Clause, Cut, Stage, Table

#: The threshold of the slices that have none of their own, and the prefix of the others'.
POOLED, SLICE = "pooled", "slice"
_ORDINALS = ("first", "second", "third", "fourth", "fifth")
ON_LOW = ("skip", "retrieve")


class Shape(NamedTuple):
    """All that a kind's table depends on."""

    models: tuple[str, ...]
    thresholds: Collection[str]
    options: Mapping[str, Any]


class Form(NamedTuple):
    table: Callable[[Shape], Table]
    #: Whether its signal is the score, as against a measure of confidence.
    on_score: bool = True
    #: How many models it may have; any number if empty.
    models: tuple[int, ...] = (1,)
    options: tuple[str, ...] = ()


def slice_key(value: str) -> str:
    return f"{SLICE}:{value}"


def stage_key(place: int) -> str:
    """The name of the threshold of a cascade's model, counted from 0."""
    return _ORDINALS[place] if place < len(_ORDINALS) else f"stage_{place + 1}"


def track_key(track: str) -> str:
    """The name of the first model's threshold on one track of a cascade."""
    return f"{stage_key(0)}:{track}"


def _when(action: str, threshold: str | None, model: int = 0, prefix: str | None = None) -> Clause:
    return Clause(action, (Cut(threshold, model, prefix=prefix),))


def _one(action: str, otherwise: str, on_unscored: str) -> Callable[[Shape], Table]:
    def table(shape: Shape) -> Table:
        by = shape.options.get("by")
        clause = _when(action, POOLED, prefix=SLICE) if by else _when(action, action)
        return Table((Stage(0, (clause,), otherwise, on_unscored),), by)

    return table


def _gate(shape: Shape) -> Table:
    low = shape.options.get("on_low", "skip")
    return _one("call", low, "call" if low == "skip" else low)(shape)


def _band(shape: Shape) -> Table:
    by = shape.options.get("by")
    ends = (_when(action, name, prefix=by and name) for action, name in (("block", "block"), ("review", "allow")))
    return Table((Stage(0, tuple(ends), "allow", "review"),), by)


def _any(shape: Shape) -> Table:
    parts = enumerate(shape.options["parts"])
    cuts = tuple(Cut(part["name"], shape.models.index(part["model"]), place) for place, part in parts)
    return Table((Stage(0, (Clause("flag", cuts, shape.options.get("at_least", 1)),), "pass", "flag"),))


def guard_key(action: str, detector: str, value: str | None = None) -> str:
    """The name of a guard's threshold: for all slices, or for one."""
    return f"{action}:{detector}" + ("" if value is None else f"/{slice_key(value)}")


def _guard(shape: Shape) -> Table:
    def clause(action: str) -> Clause:
        names = (
            (guard_key(action, part["name"]), shape.models.index(part["model"])) for part in shape.options["parts"]
        )
        cuts = (Cut(name, model, place, by and f"{name}/{SLICE}") for place, (name, model) in enumerate(names))
        return Clause(action, tuple(cuts), shape.options.get("at_least", 1))

    by = shape.options.get("by")
    return Table((Stage(0, (clause("block"), clause("review")), "allow", "review"),), by)


def _review(shape: Shape) -> Table:
    clauses = tuple(_when(name, name) for name in ("flag", "review") if name == "review" or name in shape.thresholds)
    verdict = _when("flag", "verdict" if "verdict" in shape.thresholds else None, model=1)
    stages = (Stage(0, clauses, "pass", "review", hands_on="review"), Stage(1, (verdict,), "pass", "flag"))
    return Table(stages[: len(shape.models)])


def _cascade(shape: Shape) -> Table:
    last = len(shape.models) - 1
    early = (
        Stage(place, (_when("accept", name, place, None if place else name),), "escalate", "escalate", "escalate")
        for place, name in enumerate(map(stage_key, range(last)))
    )
    sure = (_when("accept", stage_key(last), last),) if shape.options.get("abstain") else ()
    return Table((*early, Stage(last, sure, "hold" if sure else "accept", "hold")), "track")


PRESETS = {
    "flag": Form(_one("flag", "pass", "flag")),
    "accept": Form(_one("accept", "hold", "hold"), on_score=False),
    "review": Form(_review, models=(1, 2)),
    "gate": Form(_gate, options=("on_low",)),
    "cascade": Form(_cascade, on_score=False, models=(), options=("one_against_rest", "abstain")),
    "sliced_flag": Form(_one("flag", "pass", "flag"), options=("by",)),
    "sliced_accept": Form(_one("accept", "hold", "hold"), on_score=False, options=("by",)),
    "band": Form(_band),
    "any": Form(_any, models=(), options=("parts", "at_least")),
    "guard": Form(_guard, models=(), options=("parts", "by", "at_least")),
}
#: An agent's steps are gated by code of their own, and have no table.
STEPS = "steps"
#: The kinds that cannot decide from their first model's answer to one question.
NEED_MORE = ("any", "guard", "cascade", STEPS)
