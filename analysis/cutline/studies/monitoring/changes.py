"""Lists how a policy differs from the one before."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from cutline.policy import Policy, Rule
from cutline.rules.saved.effects import Effect, effect
from cutline.rules.saved.facts import facts
from cutline.rules.saved.saving import as_policy
from cutline.schema.display import Shown
from cutline.schema.errors import InputError
from cutline.schema.results import percent
from cutline.schema.wording import listed, share
from cutline.store.workspace import Workspace
from cutline.studies.monitoring.from_files import Files, holding, listed_files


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
    #: The largest share of one rule's decisions that changes; None if there is a rule for which that is unknown.
    changed_share: float | None = None
    #: Whether that is within `max_changed`; None if no limit was given.
    passed: bool | None = None


def diff(
    workspace: Workspace,
    before: Policy | str | Path,
    after: Policy | str | Path | None = None,
    files: Files = (),
    *,
    max_changed: float | None = None,
    **options: Any,
) -> Difference:
    """How two policies differ, in words and on the workspace's cases. The second defaults to the saved rules.

    Where either is slim, only what the runtime reads is compared. With `files`, those are the cases, as in `check`.
    `max_changed` limits the share of each rule's decisions that may change. One that is added or removed changes all.
    """
    if max_changed is not None and not 0 <= max_changed <= 1:
        raise InputError(f"{max_changed} is not a share of the decisions.", remedy="For 5%, give 0.05.")
    old, new = as_policy(before), Policy(workspace.settings.rules()) if after is None else as_policy(after)
    shown = (old, new)
    if any(not rule.data for rule in (*old.rules, *new.rules)):
        shown = (Policy.loads(old.dumps(slim=True)), Policy.loads(new.dumps(slim=True)))
    found, earlier = changes(*shown), {rule.slot: rule for rule in old.rules}
    names = {
        kind: {change.rule for change in found.changes if change.change == kind}
        for kind in ("changed", "added", "removed")
    }
    pairs = [(earlier[rule.slot], rule) for rule in new.rules if rule.slot in earlier]
    differing = [rule.name for was, rule in pairs if _as_run(was) != _as_run(rule)]
    paths = listed_files(files, options)
    with holding(new.rules or old.rules, paths, options) if paths else nullcontext(workspace) as cases:
        each = (effect(cases, was, rule) for was, rule in pairs if rule.name in (*names["changed"], *differing))
        effects = tuple(replace(own, cases=own.cases().copy) if paths else own for own in each if own)
    measured = {own.rule: own.changed_cases / own.n for own in effects}
    shares = {rule.name: measured.get(was.name) for was, rule in pairs if rule.name in differing}
    shares |= dict.fromkeys(names["added"] | names["removed"], 1.0)
    most = None if None in shares.values() else max(filter(None, shares.values()), default=0.0)
    moved = f" On the cases here, {sum(own.changed_cases for own in effects):,} decisions change." * bool(effects)
    return Difference(
        summary=found.summary + moved + ("" if max_changed is None else _against_limit(shares, max_changed)),
        changed_share=most,
        passed=None if max_changed is None else most is not None and most <= max_changed,
        **{kind: len(rules) for kind, rules in names.items()},
        unchanged=len(new.rules) - len(names["changed"]) - len(names["added"]),
        changes=found.changes,
        effects=effects,
    )


def _as_run(rule: Rule) -> str:
    return Policy((replace(rule, name=""),)).dumps(slim=True)


def _against_limit(shares: dict[str, float | None], limit: float) -> str:
    if unknown := [name for name, part in shares.items() if part is None]:
        remedy = "Name files of cases after the two policies."
        return f" There are no cases here to tell how many decisions of {listed(unknown)} change. {remedy}"
    over = [f"{percent(part)} of those of {name}" for name, part in shares.items() if part and part > limit]
    return (
        f" Over the limit of {share(limit)}: {listed(over)}."
        if over
        else f" That is within the limit of {share(limit)}."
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
