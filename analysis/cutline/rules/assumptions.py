"""What the user states about production, which no saved answer can show."""

import json
import math
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from cutline.schema.arrays import Bools
from cutline.schema.errors import InputError, SelectionError
from cutline.schema.selection import Selection
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace

SECTION = "traffic"
_SHARES = ("prevalence", "reviewer_recall", "reviewer_false_alarms")


@dataclass(frozen=True, kw_only=True)
class Assumptions:
    """None is "not stated". Costs are dollars a call."""

    #: Requests a month.
    volume: float | None = None
    #: The share of positives in real traffic; by default that of the labelled cases.
    prevalence: float | None = None
    #: The call behind a skip gate, and one more round of retrieval.
    call_cost: float | None = None
    retrieve_cost: float | None = None
    #: A reviewer whose verdicts are not in the workspace.
    reviewer_cost: float | None = None
    reviewer_recall: float | None = None
    reviewer_false_alarms: float | None = None
    reviewer_ms: float | None = None

    def __post_init__(self) -> None:
        for name, value in self.stated.items():
            share = name in _SHARES
            if not isinstance(value, int | float) or not (
                math.isfinite(value) and 0 <= value <= (1 if share else 1e15)
            ):
                remedy = "Give a share from 0 to 1, such as 0.05." if share else "Give a number, 0 or more."
                raise InputError(f"{value} cannot be the {name.replace('_', ' ')}.", remedy=remedy)

    @property
    def stated(self) -> dict[str, float]:
        return {name: value for name, value in asdict(self).items() if value is not None}


def assumptions(workspace: Workspace, selection: Selection) -> Assumptions:
    """What is saved for these tracks."""
    return assumed(workspace, workspace.sample(selection))


def set_assumptions(workspace: Workspace, selection: Selection, **changes: float | None) -> Assumptions:
    """Save the given fields of `Assumptions` and keep the rest; None forgets one.

    The volume belongs to the tracks. The others belong to their question and positive class as well.
    """
    sample = workspace.sample(selection)
    values = asdict(replace(assumed(workspace, sample), **changes))
    tracks, event = _keys(sample)
    workspace.settings.put(SECTION, tracks, {"volume": values.pop("volume")})
    workspace.settings.put(SECTION, event, values)
    return assumed(workspace, sample)


def assumed(workspace: Workspace, sample: Sample, given: Assumptions | None = None) -> Assumptions:
    """`given`, over what is saved, over what a loaded policy's rules recorded."""
    values: dict[str, Any] = {}
    here = (sample.tracks, sample.selection.question, sample.selection.positive)
    for rule in workspace.settings.rules():
        if rule.tracks == sample.tracks and isinstance(recorded := rule.options.get("assumptions"), dict):
            same_event = (rule.tracks, rule.question, rule.positive) == here
            values |= {name: value for name, value in recorded.items() if same_event or name == "volume"}
    saved = workspace.settings.section(SECTION)
    for key in _keys(sample):
        values |= saved.get(key, {})
    values |= given.stated if given else {}
    return Assumptions(**{field.name: values.get(field.name) for field in fields(Assumptions)})


def check_mix(outcome: Bools, prevalence: float | None) -> None:
    if prevalence is not None and (outcome.all() or not outcome.any()):
        problem = "These cases are all of one class, so they cannot stand for another share of positives."
        raise SelectionError(problem, remedy="Leave the share out, or select cases of both classes.")


def _keys(sample: Sample) -> tuple[str, str]:
    return json.dumps(sample.tracks), json.dumps([[p.track, p.question, p.positive] for p in sample.scope.parts])
