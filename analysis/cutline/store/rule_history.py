"""Replacing, renaming or removing a saved rule is an entry of the ledger, so that it can be undone."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cutline.policy import Rule
from cutline.schema.errors import WorkspaceError
from cutline.store.ledger import RULES, Import
from cutline.store.settings import Settings
from cutline.store.workspace import Workspace


@contextmanager
def changing_rules(workspace: Workspace, name: str) -> Iterator[Settings]:
    """Settings to change rules in. If any rule is lost by that, the ledger gets an entry called `name`."""
    with workspace.changing() as draft:
        settings = draft.settings
        before = settings.rules(), settings.runners_up()
        yield settings
        after = settings.rules(), settings.runners_up()
        lost = [rule for rule in before[0] if rule not in after[0]]
        gained = [rule for rule in after[0] if rule not in before[0]]
        if lost:
            slots = [rule.slot for rule in (*lost, *gained)]
            draft.note(name, {RULES: {"before": _state(*before, slots), "after": _state(*after, slots)}})


def earlier_rules(record: Import) -> list[Rule]:
    """Those that the entry took out of the policy."""
    return [Rule.from_json(rule) for _, rule in _states(record)["before"]["rules"]]


def swap_rules(settings: Settings, record: Import, *, redo: bool = False) -> None:
    """Put the rules back as they were before the entry; with `redo`, as they were after it."""
    states = _states(record)
    leaving, coming = (states["before"], states["after"]) if redo else (states["after"], states["before"])
    gone = [Rule.from_json(rule) for _, rule in leaving["rules"]]
    placed = [(place, Rule.from_json(rule)) for place, rule in coming["rules"]]
    kept = [rule for rule in settings.rules() if rule not in gone]
    changed = [rule for rule in gone if rule not in settings.rules()]
    if changed:
        problem = f"The rule {changed[0].name} has been changed or removed since {record.number} ({record.name})."
        raise WorkspaceError(problem, remedy="Undo the later change first.")
    for place, rule in placed:
        if rival := next((other for other in kept if other.name == rule.name or other.slot == rule.slot), None):
            problem = f"The rule {rival.name} has since been saved in the place of the earlier {rule.name}."
            raise WorkspaceError(problem, remedy=f"Remove it first, then name {record.number} to take back.")
        kept.insert(place, rule)
    slots = [rule.slot for rule in (*gone, *(rule for _, rule in placed))]
    runners_up = [rule for rule in settings.runners_up() if rule.slot not in slots]
    settings.put_rules(kept, [*runners_up, *map(Rule.from_json, coming["runners_up"])])


def _state(rules: tuple[Rule, ...], runners_up: tuple[Rule, ...], slots: list[Any]) -> dict[str, Any]:
    return {
        "rules": [(place, rule.to_json()) for place, rule in enumerate(rules) if rule.slot in slots],
        "runners_up": [rule.to_json() for rule in runners_up if rule.slot in slots],
    }


def _states(record: Import) -> dict[str, Any]:
    if not (states := record.details[RULES]):
        problem = f"The rules of {record.number} ({record.name}) are no longer kept."
        raise WorkspaceError(problem, remedy="Load an exported policy. To take back an import, name its number.")
    return dict(states)
