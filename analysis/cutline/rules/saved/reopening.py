"""From a saved rule back to its kind, bound to cases."""

from dataclasses import replace
from typing import Any

from cutline.policy import Rule
from cutline.rules.choice import Choice
from cutline.rules.goals import Goal
from cutline.rules.metrics import SCOPED_MISS_RATE
from cutline.rules.preset import Outcomes, Preset
from cutline.rules.presets.abstaining import AbstainingRule
from cutline.rules.presets.table_rule import TableRule
from cutline.rules.reading import same_units
from cutline.rules.saved.kinds import KINDS
from cutline.schema.selection import SINCE, UNTIL, Selection
from cutline.stats.masks import Mask, any_of
from cutline.store.sample import Sample
from cutline.store.scope import resolve
from cutline.store.workspace import Workspace


def kind_of(rule: Rule) -> type[Preset[Any]]:
    return AbstainingRule if rule.options.get("abstain") else KINDS[rule.kind]


def reopen(workspace: Workspace, rule: Rule, *, at: int | None = None) -> Preset[Any]:
    """On the labelled cases that its own selection gives, now or as of the sequence `at`."""
    split = rule.data.get("split")
    kind = kind_of(rule).load(workspace, rule, selection_of(rule).on_split(split), at=at, labelled=True)
    kind.split = split
    return kind


def reopen_choice(workspace: Workspace, rule: Rule) -> Choice:
    """The saved thresholds and goal, on today's cases."""
    seed = (rule.certificate or {}).get("seed")
    return Choice(reopen(workspace, rule), rule.thresholds, Goal.of(rule), seed=seed if isinstance(seed, int) else 0)


def replay(workspace: Workspace, rule: Rule, *, at: int | None = None, labelled: bool = False) -> Outcomes:
    """What it does with all the traffic that it applies to, or with the `labelled` part and that part's weights."""
    found = kind_of(rule).load(workspace, rule, traffic_of(rule), at=at, labelled=labelled).outcomes(rule.thresholds)
    if isinstance(floor := rule.options.get("scope_from"), int | float):
        scoped = SCOPED_MISS_RATE.failures(found.acted, found.truth & (found.values >= floor))
        found = replace(found, trials=found.trials | {SCOPED_MISS_RATE.limit: scoped})
    return replace(found, labelled=found.labelled & of_own_version(rule, found))


def counted_traffic(workspace: Workspace, rule: Rule) -> Outcomes | None:
    """What it does with its traffic, if that was imported as counts. `replay` has only the single cases."""
    if not any(part.table == "counts" for part in workspace.ledger().parts):
        return None
    found = kind_of(rule).load_traffic(workspace, rule, traffic_of(rule)).traffic_outcomes(rule.thresholds)
    return None if found.cases.traffic_weights.counts is None else found


def of_own_version(rule: Rule, outcomes: Outcomes) -> Mask:
    """The cases answered by the version that the rule was tuned on, if it names one."""
    wanted = [value for name, value in rule.where if name == "version"]
    return not wanted or any_of(*(served.equals(name) for served, _ in outcomes.versions().values() for name in wanted))


def selection_of(rule: Rule) -> Selection:
    """The cases that a rule was tuned on."""
    own = rule.options.get("by_track", {})
    return Selection(
        rule.tracks,
        question=rule.question,
        labels=rule.labels,
        positive=rule.positive or rule.data.get("positive"),
        where=rule.where,
        defaults=[(track, part["question"], part["labels"], part["positive"] or "") for track, part in own.items()],
    )


def traffic_of(rule: Rule) -> Selection:
    """The cases that a rule applies to: those of any split, version or time."""
    return selection_of(rule).without("split", "version", SINCE, UNTIL)


def has_positive_of(rule: Rule, sample: Sample) -> bool:
    """Whether the rule's thresholds mean on this sample what they meant in tuning."""
    own = rule.options.get("by_track", {})
    return same_units(rule, sample) and (
        rule.signal != "score"
        or all(
            own.get(part.track, {"positive": rule.positive})["positive"] == part.positive for part in sample.scope.parts
        )
    )


def saved_for(workspace: Workspace, kind: TableRule) -> Rule | None:
    """The last rule of this kind that was saved here for its first model, if it is about the same positive class."""
    sample = kind.cases
    rule = workspace.settings.rule_for(kind.name, sample.tracks, sample.selection.question, kind.models[0])
    return rule if rule and has_positive_of(rule, sample) else None


def usual_positive(workspace: Workspace, track: str, question: str) -> str | None:
    """The track's own positive class, or else that of a rule saved for it alone."""
    rules = (rule for rule in workspace.settings.rules() if (rule.tracks, rule.question) == ((track,), question))
    saved = (rule.positive for rule in rules if rule.positive)
    return workspace.settings.track(track).positives.get(question) or next(saved, None)


def with_usual_positives(workspace: Workspace, selection: Selection) -> Selection:
    """Where the selection names no positive class, each track takes its usual one."""
    if selection.positive is not None or any(positive is not None for *_, positive in selection.defaults):
        return selection
    parts = resolve(selection, workspace.catalog(), workspace.settings).parts
    usual = [
        (part.track, part.question, part.labels, usual_positive(workspace, part.track, part.question)) for part in parts
    ]
    return selection.replace(defaults=usual)


def sample_at(workspace: Workspace, selection: Selection, at: str = "default") -> Sample:
    """The cases for judging models. Pooled tracks, and saved thresholds, keep each track's usual positive class."""
    usual = at == "saved" or len(selection.tracks) > 1
    return workspace.sample(with_usual_positives(workspace, selection) if usual else selection)
