"""The controls that say what a combined rule is made of."""

from dataclasses import dataclass, replace
from typing import Any

from cutline.policy import Rule
from cutline.rules.goals import Goal
from cutline.rules.presets.band import BandRule
from cutline.rules.presets.guard import GuardRule
from cutline.rules.saved.reopening import has_positive_of
from cutline.schema.errors import SelectionError
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace
from cutline.ui import url_state
from cutline.ui.costs.prices import price_editor
from cutline.ui.rule.goal import looked_at, pick_goal
from cutline.ui.rule.opening import kinds_on, model_names, rules_here, saved_goal

NO_FIELD = "(none)"
#: A field with more values than this, such as a time or an id, is not offered for slicing.
MOST_VALUES = 200
_AIMS = {"limits": "Misses and precision", "miss": "A miss budget", "costs": "The costs of errors"}


@dataclass(frozen=True)
class Setup:
    questions: tuple[str, ...]
    models: tuple[str, ...]
    by: str | None
    banded: bool
    at_least: int
    #: The saved combined rules of these cases, the one to open on first.
    rules: tuple[Rule, ...]

    @property
    def several(self) -> bool:
        return len(self.questions) * len(self.models) > 1

    def is_guard(self, goal: Goal) -> bool:
        return bool(self.several or self.by or set(goal.rates) != {"max_miss", "min_precision"} or goal.capacity)

    def saved(self, *kinds: str) -> Rule | None:
        """The rule of one of these kinds that is made of the same parts."""
        mine = (set(self.questions), set(self.models), self.by, self.at_least)
        return next((rule for rule in self.rules if rule.kind in kinds and mine == _parts(rule)), None)


def _parts(rule: Rule) -> tuple[set[str], set[str], str | None, int]:
    return set(_questions(rule)), set(model_names(rule)), rule.options.get("by"), rule.options.get("at_least", 1)


def _questions(rule: Rule) -> list[str]:
    return list(dict.fromkeys(part["question"] for part in rule.options.get("parts", ()))) or [str(rule.question)]


def pick_setup(workspace: Workspace, sample: Sample, top: Any, row: Any) -> Setup:
    """It opens on the saved rule; else on the kind that the address names; else on a guard of all the detectors."""
    found = rules_here(workspace, kinds_on("combined"), sample.tracks)
    rules = tuple(
        rule for rule in found if rule.question == sample.selection.question and has_positive_of(rule, sample)
    )
    [asked] = (url_state.get("combine") or ["slices" if sample.outcome is None else ""])[:1]
    rule = next((rule for rule in rules if rule.kind.startswith(asked.removesuffix("s"))), None)
    with top:
        questions, models = _pick_detectors(workspace, sample, rule, one=asked in ("slices", "band"))
    fields = [name for name in sample.fields if 1 < len(sample.field(name).names) <= MOST_VALUES]
    fields.sort(key=lambda name: name in ("group", "split"))
    with row:
        usual = rule.options.get("by") if rule else next(iter(fields), None) if asked == "slices" else None
        options, help = {NO_FIELD: "nothing"} | {name: name for name in fields}, "Each value gets its own thresholds."
        by = url_state.choice("Slice by", options, "by", default=usual, help=help, width=150) if fields else NO_FIELD
        usual_band = rule.kind in (BandRule.name, GuardRule.name) if rule else asked not in ("slices", "any")
        help = "Allow low scores, block high ones, and send those between to review."
        banded = sample.outcome is not None and url_state.toggle("Review band", "banded", default=usual_band, help=help)
        at_least, detectors = 1, len(questions) * len(models)
        if detectors > 1:
            usual_count, help = rule.options.get("at_least", 1) if rule else 1, "How many of the detectors must fire."
            at_least = int(
                url_state.number(
                    "Must fire", "at_least", usual_count, low=1, high=detectors, step=1, help=help, width=100
                )
            )
    if detectors < 2 and by == NO_FIELD and not banded:
        remedy = (
            "Add a model or a question, a field to slice by, or the review band. For one threshold, see Thresholds."
        )
        raise SelectionError("There is nothing to combine yet.", remedy=remedy)
    return Setup(tuple(questions), tuple(models), None if by == NO_FIELD else by, banded, at_least, rules)


def _pick_detectors(
    workspace: Workspace, sample: Sample, rule: Rule | None, *, one: bool
) -> tuple[list[str], list[str]]:
    track, questions = workspace.catalog().track(sample.tracks[0]), [str(sample.selection.question)]
    offered = [
        name for name, own in track.questions.items() if own.label_sets and own.models and own.type == sample.type
    ]
    if len(offered) > 1 and sample.outcome is not None:
        usual = _questions(rule) if rule else list(dict.fromkeys([*questions, *offered]))[: 1 if one else 5]
        questions = url_state.choices("Questions", offered, "detectors", default=usual, width=340)
    named = [model for model in url_state.get("model") or () if model in sample.models] * one
    usual = list(model_names(rule)) or (named or list(sample.models))[: 1 if one or len(questions) > 1 else 3]
    models = url_state.choices("Models", track.models, "any_models", default=usual, width=300)
    if not questions or not models:
        raise SelectionError("A rule needs a detector.", remedy="Choose a model and a question.")
    return questions, models


def pick_band_goal(workspace: Workspace, sample: Sample, setup: Setup) -> Goal:
    saved = saved_goal(setup.saved(GuardRule.name, BandRule.name))
    plain = saved and replace(saved, max_reviews_per_day=None, on_average=False)
    aims = {form: caption for form, caption in _AIMS.items() if setup.banded or form != "limits"}
    form = url_state.choice("Aim for", aims, "band_goal", default=plain.form if plain else None, width=200)
    searched = looked_at("band", sample, [repr((setup.questions, setup.models, setup.by))])
    guard = setup.saved(GuardRule.name)  # its thresholds lie on curves that depend on whether it was certified
    kind = GuardRule if plain and plain.max_false_alarm is not None else BandRule
    goal, _ = pick_goal(kind, form, plain, searched=searched, opens_certified=guard is None or guard.certified)
    if not setup.banded:
        return goal
    help, usual = "It holds on 19 days in 20. 0 for no limit.", saved.max_reviews_per_day if saved else None
    capacity = url_state.number(
        "Reviews a day", "max_reviews_per_day", usual or 0, low=0, high=1e12, step=10, help=help, width=130
    )
    price_editor(workspace, sample, [], ("volume", "reviewer_cost"))
    return replace(goal, max_reviews_per_day=capacity or None, on_average=bool(capacity and saved and saved.on_average))
