"""Saved rules, prices, set-ups, track settings and queues follow a track, a model or a label set to its new name."""

import json
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any, TypeAlias

import numpy as np

from cutline.policy import Rule
from cutline.policy.presets import slice_key, track_key
from cutline.rules.assumptions import SECTION as ASSUMPTIONS
from cutline.rules.preset import Preset
from cutline.rules.saved.new_data import origin
from cutline.rules.saved.reopening import reopen
from cutline.rules.saved.saving import with_fingerprint
from cutline.schema.errors import InputError, SelectionError
from cutline.schema.results import Notice
from cutline.schema.tables import DEFAULT_QUESTION
from cutline.store.queues import SECTION as QUEUES
from cutline.store.queues import QueueFile, queue_numbers
from cutline.store.renaming import NOUNS, Change
from cutline.store.settings import Settings, TrackSettings
from cutline.store.workspace import Workspace

#: For each entry of the settings that changed: its section, its name, and its value before and after.
Edits: TypeAlias = list[tuple[str, str, Any, Any]]
#: Two tracks that differ in one of these cannot be read as one.
_MUST_AGREE = ("yes_label", "no_label", "sampling", "sampled_by")
_RULES = "rules"


class ReferenceUpdater:
    """Make one before the rows change, so that it can tell which rules still rest on their tuning cases."""

    def __init__(self, workspace: Workspace, change: Change) -> None:
        self.workspace, self.settings, self.change = workspace, workspace.settings, change
        self.notices: list[Notice] = []
        saved = (*self.settings.rules(), *self.settings.runners_up())
        self.rules = [rule for rule in saved if uses(rule, change)]
        self._tuned_on = [origin(workspace, rule).kind if change.new else None for rule in self.rules]
        self._scores = [
            _scores(kind, rule) if kind else None for kind, rule in zip(self._tuned_on, self.rules, strict=True)
        ]

    def check(self) -> None:
        """Raise if a join would leave a rule or a track's settings with no meaning."""
        change = self.change
        for rule in self.rules if change.new and change.what != "labels" else ():
            if change.new in (rule.tracks if change.what == "track" else [model.name for model in rule.models]):
                problem = f"The saved rule {rule.name} uses both {change.old!r} and {change.new!r}."
                raise InputError(problem, remedy="Remove that rule first.")
        if change.what == "track" and change.new:
            old, new = (asdict(self.settings.track(name)) for name in (change.old, change.new))
            for name in _MUST_AGREE:
                if old.get(name) and new.get(name) and old[name] != new[name]:
                    problem = (
                        f"The two tracks differ in their {name.replace('_', ' ')}: {old[name]!r} and {new[name]!r}."
                    )
                    raise InputError(problem, remedy="Pool the two tracks in a study instead.")

    def follow(self) -> Edits:
        """Call once the rows have changed. What the new name already has stands."""
        edits = [edit for edit in self._entries() if edit[2] != edit[3]]
        for section, name, _, value in edits:
            self.settings.put(section, name, value)
        edits += self._move_queues()
        if self.change.new:
            return edits + self._move_rules()
        if names := [rule.name for rule in self.rules if rule in self.settings.rules()]:
            message = f"These saved rules use {self.change.old!r}, and stay in the policy until you remove them:"
            self.notices.append(Notice("rules_kept", f"{message} {', '.join(names)}."))
        return edits

    def _entries(self) -> Edits:
        change, settings = self.change, self.settings
        if change.what == "track":
            return [*self._moved("tracks", change.old, change.new, _merged), *self._assumptions()]
        gone = change.old not in self.workspace.catalog().models
        edits = self._moved("prices", change.old, change.new, keep=not gone) if change.what == "model" else []
        if change.what == "model" and change.new:
            edits += [
                (section, name, before, after and after | {"name": name})
                for section, name, before, after in self._moved("models", change.old, change.new, keep=not gone)
            ]
        field = "sampled_by" if change.what == "model" else "labels"
        for track, own in settings.section("tracks").items():
            if own.get(field) == change.old and change.track in (None, track) and (change.new or field == "labels"):
                edits.append(("tracks", track, own, own | {field: change.new}))
        return edits + (self._usual_labels() if change.what == "labels" else [])

    def _usual_labels(self) -> Edits:
        """A set that was the usual one only by its name, `gold`, stays so under the new one."""
        change, edits = self.change, []
        for name, track in self.workspace.catalog().tracks.items() if change.old == "gold" and change.new else ():
            sets = {label_set for question in track.questions.values() for label_set in question.label_sets}
            renamed = change.track in (None, name) and change.new in sets and len(sets) > 1
            if renamed and not self.settings.track(name).labels:
                after = asdict(replace(self.settings.track(name), labels=change.new))
                edits.append(("tracks", name, self.settings.get("tracks", name), after))
        return edits

    def _moved(
        self,
        section: str,
        old: str,
        new: str | None,
        merge: Callable[[Any, Any], Any] = lambda old, new: new,
        *,
        keep: bool = False,
    ) -> Edits:
        if (value := self.settings.get(section, old)) is None:
            return []
        edits: Edits = [] if keep else [(section, old, value, None)]
        if new is not None:
            there = self.settings.get(section, new)
            edits.append((section, new, there, value if there is None else merge(value, there)))
        return edits

    def _assumptions(self) -> Edits:
        """Their keys are lists of tracks, or of a track with its question and class."""
        old, new, edits = self.change.old, self.change.new, []
        for key in self.settings.section(ASSUMPTIONS) if new else ():
            parts = [
                _name(part, old, new) if isinstance(part, str) else [_name(part[0], old, new), *part[1:]]
                for part in json.loads(key)
            ]
            if (moved := json.dumps(sorted(parts, key=lambda part: part if isinstance(part, str) else part[0]))) != key:
                edits += self._moved(ASSUMPTIONS, key, moved)
        return edits

    def _move_rules(self) -> Edits:
        rules, runners_up = list(self.settings.rules()), list(self.settings.runners_up())
        edits: Edits = []
        for rule, kind, scores in zip(self.rules, self._tuned_on, self._scores, strict=True):
            if rule not in (among := rules if rule in rules else runners_up):
                continue
            after: Rule | None = (moved := self._restamped(self._renamed(rule), kind, scores))
            place = among.index(rule)
            others = [other for other in among if other is not among[place] and other.slot == moved.slot]
            if others and (among is rules or any(other.models[0].name == moved.models[0].name for other in others)):
                del among[place]
                after = None
                if among is rules:
                    message = (
                        f"The rule {rule.name} is dropped, because {self.change.new!r} has its own, {others[0].name}."
                    )
                    self.notices.append(Notice("replaced_rule", message))
            else:
                among[place] = moved
            if among is rules:
                edits.append((_RULES, rule.name, rule.to_json(), after and after.to_json()))
        if self.rules:
            self.settings.put_rules(rules, runners_up)
        if edits:
            noun = NOUNS[self.change.what]
            self.notices.append(Notice("export_again", f"Policies exported before this still use the old {noun} name."))
        return json.loads(json.dumps(edits))  # type: ignore[no-any-return]

    def _renamed(self, rule: Rule) -> Rule:
        """Rows that named no question take that of the track they join, and so does their rule."""
        moved, track = renamed(rule, self.change), self.workspace.catalog().tracks.get(str(self.change.new))
        if (
            self.change.what != "track"
            or track is None
            or rule.question != DEFAULT_QUESTION
            or len(track.questions) != 1
        ):
            return moved
        asked = replace(moved, question=next(iter(track.questions))) if len(rule.tracks) == 1 else moved
        return with_fingerprint(asked) if "fingerprint" in rule.data and not rule.edited else asked

    def _move_queues(self) -> Edits:
        """A removed track's queues close, so that they hand out none of its texts and label no later track's cases."""
        change, edits = self.change, []
        for number in queue_numbers(self.workspace.root):
            plan = QueueFile(self.workspace.root, number).current_plan(self.settings)
            after: Any
            if change.new is None:
                key, after = "removed", change.what == "track" and change.old == plan["track"]
            elif change.what == "model":
                key, after = "models", [_name(name, change.old, change.new) for name in plan["models"]]
            else:
                key, after = change.what, _name(plan[change.what], change.old, change.new)
            if not plan["removed"] and after != plan[key] and change.track in (None, plan["track"]):
                _amend_queue(self.settings, str(number), {key: after})
                edits.append((QUEUES, str(number), {key: plan[key]}, {key: after}))
        return edits

    def _restamped(self, rule: Rule, before: Preset[Any] | None, scores: list[bytes] | None) -> Rule:
        """Its digest covers its tracks' names, so it is renewed where the tuning cases are the very same."""
        if before is None:
            return rule
        try:
            after = reopen(self.workspace, rule, at=before.cases.sequence)
            same = after.n == before.n and _scores(after, rule) == scores
        except SelectionError:
            return rule
        return replace(rule, data=rule.data | {"digest": after.digest()}) if same else rule


def uses(rule: Rule, change: Change) -> bool:
    if change.what == "track":
        return change.old in rule.tracks
    if change.track and rule.tracks != (change.track,):
        return False
    if change.what == "model":
        return any(model.name == change.old for model in rule.models)
    return change.old in (rule.labels, *(own["labels"] for own in rule.options.get("by_track", {}).values()))


def renamed(rule: Rule, change: Change) -> Rule:
    """The rule under the new name. It keeps its own name, which code refers to."""
    old, new, record = change.old, str(change.new), json.loads(json.dumps(rule.to_json()))
    options = record["options"]

    def rekey(named: dict[str, Any], before: str = old, after: str = new) -> None:
        if before in named:
            named[after] = named.pop(before)

    parts = options.get("parts", [])  # each has a model, a label set and a reading of its own
    readings = [holder.get("reading", {}) for holder in (options, *parts)]
    if change.what == "track":
        record["tracks"] = [_name(track, old, new) for track in record["tracks"]]
        for test in record["where"]:
            test["value"] = _name(test["value"], old, new) if test["field"] == "track" else test["value"]
        for by_track in (options.get("by_track", {}), *readings):
            rekey(by_track)
        for thresholds in (record["thresholds"], (record["certificate"] or {}).get("thresholds") or {}):
            for key in (track_key, slice_key) if options.get("by") == "track" else (track_key,):
                rekey(thresholds, key(old), key(new))
    elif change.what == "model":
        for model in record["models"]:
            model["name"] = _name(model["name"], old, new)
        for part in parts:
            part["model"] = _name(part["model"], old, new)
        for facts in (facts for reading in readings for facts in reading.values()):
            for by_model in (fact for fact in facts.values() if isinstance(fact, dict)):
                rekey(by_model)
    else:
        for holder in (record, *parts, *options.get("by_track", {}).values()):
            holder["labels"] = _name(holder["labels"], old, new)
    moved = Rule.from_json(record)
    return with_fingerprint(moved) if "fingerprint" in rule.data and not rule.edited else moved


def take_back(workspace: Workspace, edits: Edits) -> None:
    """Put each entry back as it was, unless it has been changed since."""
    settings = workspace.settings
    for section, name, before, after in edits:
        if section == QUEUES:
            _amend_queue(settings, name, before)
            continue
        if section != _RULES:
            if settings.get(section, name) == after:
                settings.put(section, name, before)
            continue
        rules, earlier = list(settings.rules()), Rule.from_json(before)
        kept = [rule for rule in rules if after is None or rule != Rule.from_json(after)]
        free = not any(rule.name == earlier.name or rule.slot == earlier.slot for rule in kept)
        if free and (after is None or len(kept) < len(rules)):
            place = next((place for place, rule in enumerate(rules) if rule not in kept), len(rules))
            settings.put_rules([*kept[:place], earlier, *kept[place:]], settings.runners_up())


def _amend_queue(settings: Settings, number: str, changes: dict[str, Any]) -> None:
    settings.put(QUEUES, number, (settings.get(QUEUES, number) or {}) | changes)


def _name(name: Any, old: str, new: str | None) -> Any:
    return new if name == old else name


def _merged(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    stated = {name: value for name, value in new.items() if value}
    return asdict(TrackSettings(**old | stated | {"positives": old.get("positives", {}) | new.get("positives", {})}))


def _scores(kind: Preset[Any], rule: Rule) -> list[bytes]:
    """The first model's values on each side of the truth, in an order that no name affects."""
    found = kind.outcomes(rule.thresholds)
    return [np.sort(found.values[found.truth == side]).tobytes() for side in (True, False)]
