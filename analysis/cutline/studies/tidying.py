"""Renaming, joining and removing tracks, models and label sets; undoing and redoing those and imports."""

from dataclasses import dataclass, replace

from cutline.importers.checks.stored import check_scales, restore_settings
from cutline.importers.importing import counted
from cutline.rules.saved.renaming import ReferenceUpdater, take_back, uses
from cutline.schema.display import Shown
from cutline.schema.errors import InputError, WorkspaceError
from cutline.schema.options import Action, Option
from cutline.schema.results import Notice
from cutline.store.catalog import Catalog, one_of
from cutline.store.ledger import Import
from cutline.store.renaming import NOUNS, Change, Subject, apply_change
from cutline.store.rule_history import earlier_rules, swap_rules
from cutline.store.workspace import Workspace


@dataclass(frozen=True)
class Changed(Shown):
    """`number` is what `undo_import` takes."""

    number: int
    name: str
    summary: str
    warnings: tuple[Notice, ...] = ()


def rename(workspace: Workspace, what: Subject, old: str, new: str, *, track: str | None = None) -> Changed:
    """Rename a "track", a "model" or a set of "labels", in every track or only in `track`.

    Onto a name that exists it joins the two, and where both have a row the newer stands. What is saved follows.
    """
    if not (new := new.strip()) or new == old:
        raise InputError(f"{new!r} is not a new name.", remedy="Give another.")
    return _change(workspace, Change(what, old, new, track))


def remove(workspace: Workspace, what: Subject, name: str, *, track: str | None = None) -> Changed:
    """Remove a "track", a "model" or a set of "labels", from every track or only from `track`."""
    return _change(workspace, Change(what, name, None, track))


def undo_import(workspace: Workspace, number: int | None = None) -> Changed:
    """Take back an import, a rename, a removal or a save over a rule, by default the last, with what followed it."""
    with workspace.changing() as draft:
        ledger = draft.ledger()
        last = max((record.number for record in ledger.imports if not record.undone), default=1)
        record = ledger.live(last if number is None else number)
        summary = f"Undid {record.number}: {record.name}."
        if record.change:
            _undo_change(draft, record)
        elif record.changes_rules:
            summary += _undo_rules(draft, record)
        else:
            draft.undo(record.number)
            restore_settings(draft.settings, record.details.get("settings", {}))
            back = " What it superseded is back." if record.superseded or record.details.get("replaced") else ""
            summary = f"Undid import {record.number} ({record.name}), which had added {counted(record.rows)}.{back}"
    return Changed(record.number, record.name, summary)


def redo_import(workspace: Workspace, number: int | None = None) -> Changed:
    """Bring back what was undone; by default, what was undone last. A rename or a removal is made anew."""
    with workspace.changing() as draft:
        undone = {record.number: record for record in draft.redoable()}
        if not undone or (number is not None and number not in undone):
            remedy = f"Those that can are {', '.join(map(str, undone))}." if undone else ""
            problem = "Nothing can be redone." if number is None else f"{number} cannot be redone."
            raise WorkspaceError(problem, remedy=remedy)
        record = undone[next(reversed(undone)) if number is None else number]
        if record.change:
            return _change(draft, Change.of(record), redone=record.number)
        record = draft.redo(record.number)
        if record.changes_rules:
            swap_rules(draft.settings, record, redo=True)
            return Changed(record.number, record.name, f"Redid {record.number}: {record.name}.")
        restore_settings(draft.settings, record.details.get("settings", {}), redo=True)
    return Changed(record.number, record.name, f"Redid import {record.number} ({record.name}): {counted(record.rows)}.")


def names_of(catalog: Catalog, what: Subject, track: str | None = None) -> tuple[str, ...]:
    """The tracks, or the models or label sets of one track or of all."""
    if what == "track":
        return tuple(catalog.tracks)
    tracks = [catalog.track(track)] if track else catalog.tracks.values()
    if what == "model":
        return tuple(dict.fromkeys(model for own in tracks for model in (*own.models, *own.step_models)))
    return tuple(dict.fromkeys(name for own in tracks for asked in own.questions.values() for name in asked.label_sets))


def _change(workspace: Workspace, change: Change, *, redone: int | None = None) -> Changed:
    if change.what not in NOUNS:
        raise InputError(f"Cannot change a {change.what!r}.", remedy=f"Use one of {', '.join(NOUNS)}.")
    if change.track and change.what == "track":
        raise InputError("A track is in no other track.", remedy=f"Leave out {Option('track')}.")
    noun, place = NOUNS[change.what], f" in {change.track!r}" if change.track else ""
    one_of(noun, change.old, names_of(workspace.catalog(), change.what, change.track), place=place)
    with workspace.changing() as draft:
        names = names_of(draft.catalog(), change.what, change.track)
        one_of(noun, change.old, names, place=place)
        joins, references = change.new in names, ReferenceUpdater(draft, change)
        references.check()
        verb = "remove" if change.new is None else "join" if joins else "rename"
        name = f"{verb} the {noun} {change.old!r}{place}" + ("" if change.new is None else f" to {change.new!r}")
        with draft.importing(name=name, details={"redoes": redone} if redone else None) as batch:
            superseded = apply_change(batch, change, joins=joins)
            if joins:
                check_scales(batch, draft.catalog().tracks)
        record, edits = batch.record, references.follow()
        if edits:
            with draft.importing(extend=record.number) as batch:
                batch.record = replace(batch.record, details=batch.record.details | {"edits": edits})
    summary = f"{verb.capitalize().removesuffix('e')}ed{record.name.removeprefix(verb)}."
    if both := {table: count for table, count in superseded.items() if table not in ("cases", "questions")}:
        summary += f" Both had {counted(both)} for the same cases, and the newer stand."
    return Changed(
        record.number, record.name, f"{summary} To take it back, use {Action.UNDO}.", tuple(references.notices)
    )


def _undo_change(draft: Workspace, record: Import) -> None:
    """What was saved under the new name since goes back to the old one, if that leaves the new name unused."""
    change, back = Change.of(record), None
    if change.new and not record.details["change"]["joins"]:
        back = ReferenceUpdater(draft, replace(change, old=change.new, new=change.old))
    draft.undo(record.number)
    take_back(draft, record.details.get("edits", []))
    if back and change.new not in names_of(draft.catalog(), change.what):
        back.follow()


def _undo_rules(draft: Workspace, record: Import) -> str:
    """Returns a sentence on what is back."""
    rules = earlier_rules(record)
    for later in reversed(draft.ledger().changes_after(record.number)):
        if (change := Change.of(later)).new and any(uses(rule, change) for rule in rules):
            problem = f"The rule that {record.number} would bring back uses a name that {later.number} changed."
            raise WorkspaceError(problem, remedy=f"Undo {later.number} ({later.name}) first.")
    swap_rules(draft.settings, record)
    draft.undo(record.number)
    return f" The earlier {'rule is' if len(rules) == 1 else 'rules are'} back."
