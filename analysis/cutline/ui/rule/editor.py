"""A rule on sliders: where they start, when they move by themselves, and what is marked on them."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import streamlit as st

from cutline.policy import Rule
from cutline.rules.choice import Choice, out_of_reach
from cutline.rules.claims import claim
from cutline.rules.goals import Goal, searched_for
from cutline.rules.preset import Preset
from cutline.rules.presets.table_rule import TableRule
from cutline.rules.route import Thresholds
from cutline.rules.scale import Scale
from cutline.rules.search import Candidates, best_thresholds, candidates
from cutline.schema.arrays import Floats
from cutline.schema.results import Notice
from cutline.schema.wording import share
from cutline.store.sample import Sample
from cutline.ui.rule.goal import asked_for
from cutline.ui.slider import Mark, Note, literal, move, position
from cutline.ui.slider.positions import dragged_subjects, follow
from cutline.ui.wording import worded

_MARK_HELP = {
    "certified": "Recommended: it keeps the target on new cases, at the stated confidence.",
    "tuned": "The best on these cases. On new ones it often breaks the target.",
    "saved": "The threshold last saved.",
}
K = TypeVar("K", bound=Preset[Any])


class Subject(NamedTuple):
    """What a threshold is on. Sliders with one subject move together, whatever their page."""

    tracks: tuple[str, ...]
    question: str | None
    model: str
    positive: str | bool | None
    scale: Scale


def subject_of(kind: TableRule, scale: Scale) -> Subject:
    cases = kind.cases
    return Subject(cases.tracks, cases.selection.question, kind.model, scale.on_score and kind.positive, scale)


def last_dragged(sample: Sample) -> str | None:
    """The model whose threshold the user last moved on these tracks."""
    subjects = (own for own in dragged_subjects() if isinstance(own, Subject) and own.tracks == sample.tracks)
    return next((own.model for own in subjects if own.model in sample.models), None)


@dataclass(frozen=True, eq=False)
class RuleEditor(Generic[K]):
    kind: K
    goal: Goal | None
    #: Only if its thresholds are on the scales in view.
    saved: Rule | None
    #: The board's key, and by threshold name, the id of its slider.
    key: str
    ids: Mapping[str, str]
    #: Where the sliders stand, and the rule that this gives.
    positions: Thresholds
    choice: Choice

    @property
    def candidates(self) -> dict[str, Candidates]:
        return candidates(self.kind, self.goal) if self.goal else {}

    def value(self, name: str) -> float | None:
        return self.positions[name]

    def marked(self, name: str) -> dict[str, float | None]:
        """The thresholds worth a mark on a slider, by label, the recommended one first."""
        found: dict[str, float | None] = {}
        if name not in self.choice.thresholds:  # a handle
            best = best_thresholds(self.kind, self.goal) if self.goal else None
            label = "certified" if self.goal and self.goal.certify else "tuned"
            return {label: self.kind.position(best, name)} if best else {}
        if name in self.candidates:
            found = self.candidates[name].marks
        elif self.goal and name in (best := best_thresholds(self.kind, self.goal) or {}):
            found = {"tuned" if self.goal.confidence is None else "certified": best[name]}
        return found | ({"saved": self.saved.thresholds[name]} if self.saved and name in self.saved.thresholds else {})

    def marks(self, name: str) -> list[Mark]:
        return [Mark(label, value, help=_MARK_HELP[label]) for label, value in self.marked(name).items()]

    def band(self, name: str, thresholds: Floats) -> dict[str, Any]:
        """The arguments that make a slider show short thresholds, and its certified stops."""
        known = {"known": self.kind.known_levels(name)}
        if (found := self.candidates.get(name)) is None or found.certified is None or self.goal is None:
            return known
        sweep, value = found.knob.sweep, self.value(name)
        return known | {
            "certified": found.certified.stops[sweep.stops(thresholds)],
            "value_certified": None if sweep.threshold(sweep.stop(value)) == value else found.covers(value),
            "certified_label": f"{self.goal}, at {share(self.goal.confidence or 0)} confidence",
        }

    @property
    def notes(self) -> list[Note]:
        """A line for the board where nothing meets the goal."""
        if self.goal is None or best_thresholds(self.kind, self.goal) is not None:
            return []
        return [Note(literal(worded(out_of_reach(self.kind, self.goal).summary)))]

    @property
    def warnings(self) -> tuple[Notice, ...]:
        """Where the saved rule's certificate does not allow for the models now in view."""
        saved, goal = self.saved, self.goal
        if saved and saved.certified and "queue" in saved.data:
            message = (
                f"The saved threshold of {self.kind.models[0]} was certified on the Label page, whose labels are not"
            )
            return (Notice("certified_by_queue", f"{message} a random sample. The figures here leave them out."),)
        if not (saved and saved.certified and goal and goal.confidence and searched_for(saved) < goal.shares):
            return ()
        if claim(self.kind, saved.thresholds, goal).certificate:
            return ()
        message = f"The saved threshold of {self.kind.models[0]} was certified as one of {searched_for(saved)}, not as"
        return (Notice("searched", f"{message} the best of {goal.shares}. Choosing among more takes a safer one."),)


def edit(
    kind: K,
    goal: Goal | None,
    *,
    key: str,
    saved: Rule | None,
    defaults: Thresholds,
    start: Thresholds | None = None,
    fixed: Thresholds | None = None,
    ids: Mapping[str, str] | None = None,
    follow_goal: bool = True,
    through: Callable[[Thresholds], Thresholds] | None = None,
) -> RuleEditor[K]:
    """`defaults` names the thresholds that get a slider; `fixed` gives the others. Or the sliders are handles,
    and the thresholds follow from them `through` a function.

    Sliders start at the saved rule, else at `start`, else at the recommended thresholds, else at their defaults.
    They go to the recommended ones whenever the user changes the goal.
    """
    ids = ids or {name: name for name in defaults}
    best = (best_thresholds(kind, goal) or best_thresholds(kind, goal.uncertified) or {}) if goal else {}
    opening = saved.thresholds if saved else start or best
    if through:
        best, opening = ({name: kind.position(at, name) for name in defaults if at} for at in (best, opening))
    if list(defaults) == [kind.main] and isinstance(kind, TableRule):
        follow(key, ids[kind.main], subject_of(kind, kind.scale))
    if follow_goal and _goal_changed((key, kind.models[0]), (goal, kind.split)):
        for name in defaults.keys() & best.keys():
            move(key, ids[name], best[name])
    start = {**defaults, **opening}
    thresholds = {**(fixed or {}), **{name: position(key, ids[name], start[name]) for name in defaults}}
    return RuleEditor(
        kind, goal, saved, key, ids, thresholds, Choice(kind, through(thresholds) if through else thresholds, goal)
    )


def _goal_changed(editor: Hashable, aim: Hashable) -> bool:
    aims, asked = st.session_state.setdefault("_aims", {}), asked_for()
    last_aim, last_asked = aims.get(editor, (aim, asked))
    aims[editor] = aim, asked
    return bool(aim != last_aim and any(last_asked.get(name) != wish for name, wish in asked.items()))


def keep_sliders() -> None:
    """Call after setting a goal's controls together with the sliders, so that the goal does not move them."""
    st.session_state.pop("_aims", None)
