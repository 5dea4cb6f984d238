"""Saving, renaming and removing rules, and saying what a save replaces."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cutline.policy import Policy, Rule
from cutline.rules.goals import limits_of
from cutline.rules.scale import Scale
from cutline.schema.errors import InputError
from cutline.schema.results import Notice
from cutline.schema.selection import SINCE, UNTIL, filter_words
from cutline.schema.wording import listed
from cutline.store.catalog import one_of
from cutline.store.rule_history import changing_rules
from cutline.store.workspace import Workspace


def as_policy(policy: Policy | str | Path) -> Policy:
    return policy if isinstance(policy, Policy) else Policy.load(policy)


def save_rule(workspace: Workspace, rule: Rule) -> tuple[Notice, ...]:
    warnings = replacement_notices(workspace, rule)
    save_rules(workspace, [rule])
    return warnings


def save_rules(workspace: Workspace, rules: Sequence[Rule]) -> None:
    """Put each in place of the rule of its kind, tracks and question, whose name it takes: code refers to that."""
    saved = {rule.slot: rule for rule in workspace.settings.rules()}
    store_rules(workspace, [_in_place_of(saved[rule.slot], rule) if rule.slot in saved else rule for rule in rules])


def _in_place_of(old: Rule, rule: Rule) -> Rule:
    """A rule that decides as the old one did still answers for the cases that came after the old one was tuned."""
    rule = replace(rule, name=old.name)
    if decisions(old) != decisions(rule) or old.models[0].name != rule.models[0].name:
        return rule
    earlier = earlier_saves(old)
    if limits_of(old) and (old.data.get("sequence"), old.target) != (rule.data.get("sequence"), rule.target):
        earlier.append({"sequence": old.data.get("sequence", 0), "target": old.target})
    earlier[1:-2] = []  # each costs a check, so the first and the last two are kept
    return replace(rule, data=rule.data | {"earlier_saves": earlier}) if earlier else rule


def earlier_saves(rule: Rule) -> list[dict[str, Any]]:
    """When it was saved before with the same thresholds, and with what target."""
    saves = rule.data.get("earlier_saves")
    return [
        save
        for save in (saves if isinstance(saves, list) else ())
        if isinstance(save, dict) and isinstance(save.get("sequence"), int) and isinstance(save.get("target"), dict)
    ]


def decisions(rule: Rule) -> tuple[object, ...]:
    """What settles its action on a model's answer, with no name that a rename could change."""
    filters = [test for test in rule.where if test[0] not in ("split", SINCE, UNTIL)]
    thresholds = sorted("never" if at is None else repr(float(at)) for at in rule.thresholds.values())
    return rule.kind, rule.positive, rule.signal, rule.calibrator and rule.calibrator.to_json(), thresholds, filters


def store_rules(workspace: Workspace, rules: Sequence[Rule]) -> None:
    """Save them under their own names. Saving over another rule is a change that `undo` takes back."""
    slots = {rule.slot for rule in rules}
    replaced = [old.name for old in workspace.settings.rules() if old.slot in slots and old not in rules]
    if not replaced:
        workspace.settings.save(*rules)
        return
    what = f"the rule {replaced[0]!r}" if len(replaced) == 1 else f"{len(replaced):,} rules"
    with changing_rules(workspace, f"save over {what}") as settings:
        settings.save(*rules)


def saved_in_slot(workspace: Workspace, slot: tuple[str, tuple[str, ...], str | None]) -> Rule | None:
    return next((rule for rule in workspace.settings.rules() if rule.slot == slot), None)


def replacement_notices(workspace: Workspace, rule: Rule) -> tuple[Notice, ...]:
    """What would change besides the thresholds if this rule were saved."""
    if (old := saved_in_slot(workspace, rule.slot)) is None:
        return ()
    before, after, found = _setting(old), _setting(rule), []
    if changed := [f"{what} {before[what]} becomes {after[what]}" for what in before if before[what] != after[what]]:
        found.append(Notice("replaced_rule", f"This replaces the saved rule {old.name}: {listed(changed)}."))
    if old.certified and not rule.certified:
        found.append(Notice("certificate_dropped", f"The saved rule {old.name} was certified, and this one is not."))
    return tuple(found)


def model_words(rule: Rule) -> str:
    """Detectors are asked together, and a pipeline's models in turn."""
    names = [model.name for model in rule.models]
    return listed(names) if "parts" in rule.options else " then ".join(names)


def _setting(rule: Rule) -> dict[str, str]:
    by_track = rule.options.get("by_track", {}).values()
    return {
        "the model": model_words(rule),
        "the filter": ", ".join(filter_words(rule.where)) or "(none)",
        "the label set": rule.labels or ", ".join(str(part["labels"]) for part in by_track) or "(none)",
        "the positive class": rule.positive or ", ".join(part["positive"] or "none" for part in by_track) or "(none)",
        "the signal": Scale.of(rule).name,
    }


def rename_rule(workspace: Workspace, old: str, new: str) -> Rule:
    """Give a saved rule the name that your code will ask for. No two rules may share one."""
    if not new.strip():
        raise InputError("A rule needs a name.")
    rule = replace(_named(workspace, old), name=new.strip())
    with changing_rules(workspace, f"rename the rule {old!r} to {rule.name!r}") as settings:
        settings.save(rule)
    return rule


def remove_rule(workspace: Workspace, name: str) -> Rule:
    rule = _named(workspace, name)
    with changing_rules(workspace, f"remove the rule {name!r}") as settings:
        settings.remove(rule)
    return rule


def _named(workspace: Workspace, name: str) -> Rule:
    rules = {rule.name: rule for rule in workspace.settings.rules()}
    return rules[one_of("saved rule", name, rules)]


def with_fingerprint(rule: Rule) -> Rule:
    """With its fingerprint recorded, so that a later edit shows."""
    return replace(rule, data=rule.data | {"fingerprint": rule.fingerprint})


def rule_name(kind: str, tracks: Sequence[str], question: str | None) -> str:
    """`track/question/kind`. Names that would be ambiguous or unwieldy end in a digest of what they stand for."""
    name = "/".join(filter(None, ["+".join(tracks), question, kind]))
    if len(name) <= 80 and not set("".join([*tracks, question or ""])) & set("/+"):
        return name
    return f"{name[:40]}.../{kind}/{hashlib.sha256(repr((tracks, question)).encode()).hexdigest()[:6]}"
