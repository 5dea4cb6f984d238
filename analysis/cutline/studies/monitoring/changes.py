"""Lists how a policy differs from the one before."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cutline.policy import Policy, Rule
from cutline.rules.saved.effects import Effect, effect
from cutline.rules.saved.facts import facts
from cutline.rules.saved.saving import as_policy
from cutline.schema.display import Shown
from cutline.store.workspace import Workspace


@dataclass(frozen=True)
class Change:
    rule: str
    change: Literal["added", "removed", "changed"]
    what: str
    before: str | None
    after: str | None


@dataclass(frozen=True)
class Changes:
    summary: str
    changes: tuple[Change, ...]


def changes(before: Policy | None, after: Policy) -> Changes:
    """Rules are paired by kind, tracks and question."""
    if before is None:
        return Changes("There is no earlier export to compare with.", ())
    old, new = ({rule.slot: rule for rule in policy.rules} for policy in (before, after))
    found = tuple(change for slot in new | old for change in _compare(old.get(slot), new.get(slot)))
    counts = {kind: len({c.rule for c in found if c.change == kind}) for kind in ("changed", "added", "removed")}
    said = ", ".join(f"{n} rule{'s' * (n > 1)} {kind}" for kind, n in counts.items() if n)
    summary = f"Since the policy before: {said}." if found else "No rule differs from the policy before."
    if lost := [r.name for slot, r in new.items() if slot in old and old[slot].certified and not r.certified]:
        summary += f" No longer certified: {', '.join(lost)}."
    return Changes(summary, found)


@dataclass(frozen=True, kw_only=True)
class Difference(Shown):
    summary: str
    #: Counts of rules.
    changed: int
    unchanged: int
    added: int
    removed: int
    changes: tuple[Change, ...]
    #: For each changed rule that the workspace has cases for.
    effects: tuple[Effect, ...]


def diff(workspace: Workspace, before: Policy | str | Path, after: Policy | str | Path | None = None) -> Difference:
    """How two policies differ, in words and on the workspace's cases. The second defaults to the saved rules.

    Where either is slim, only what the runtime reads is compared.
    """
    old, new = as_policy(before), Policy(workspace.settings.rules()) if after is None else as_policy(after)
    shown = (old, new)
    if any(not rule.data for rule in (*old.rules, *new.rules)):
        shown = (Policy.loads(old.dumps(slim=True)), Policy.loads(new.dumps(slim=True)))
    found, earlier = changes(*shown), {rule.slot: rule for rule in old.rules}
    names = {
        kind: {change.rule for change in found.changes if change.change == kind}
        for kind in ("changed", "added", "removed")
    }
    each = (effect(workspace, earlier[rule.slot], rule) for rule in new.rules if rule.name in names["changed"])
    effects = tuple(filter(None, each))
    moved = f" On the cases here, {sum(own.changed_cases for own in effects):,} decisions change." * bool(effects)
    return Difference(
        summary=found.summary + moved,
        **{kind: len(rules) for kind, rules in names.items()},
        unchanged=len(new.rules) - len(names["changed"]) - len(names["added"]),
        changes=found.changes,
        effects=effects,
    )


def previous(workspace: Workspace, policy: Policy) -> Policy | None:
    """The latest export that is not this very policy."""
    return next(
        (export for export in reversed(workspace.settings.exports()) if export.to_json() != policy.to_json()), None
    )


def _compare(before: Rule | None, after: Rule | None) -> Iterator[Change]:
    if before and after:
        old, new = facts(before), facts(after)
        for what in new | old:
            if old.get(what) != new.get(what):
                yield Change(after.name, "changed", what, old.get(what), new.get(what))
    elif after:
        yield Change(after.name, "added", "Rule", None, _in_brief(after))
    elif before:
        yield Change(before.name, "removed", "Rule", _in_brief(before), None)


def _in_brief(rule: Rule) -> str:
    said = facts(rule).items()
    return "; ".join(f"{what}: {text}" for what, text in said if what.startswith(("Model", "Threshold")))
