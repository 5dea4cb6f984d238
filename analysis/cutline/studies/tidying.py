"""Renaming, joining and removing tracks, models and label sets; undoing and redoing those and imports."""

from dataclasses import dataclass, replace
from typing import Any

from cutline.importers.import_checks import check_scales, restore_settings
from cutline.importers.importing import counted
from cutline.rules.renaming import Edits, Followers, take_back
from cutline.schema.display import Shown
from cutline.schema.errors import InputError, WorkspaceError
from cutline.schema.options import Action, Option
from cutline.schema.results import Notice
from cutline.store.catalog import Catalog, one_of
from cutline.store.ledger import Import
from cutline.store.renaming import NOUNS, Change, Subject, apply_change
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

    Onto a name that exists it joins the two, and where both have a row the newer stands. Saved rules and prices follow.
    """
    if not (new := new.strip()) or new == old:
        raise InputError(f"{new!r} is not a new name.", remedy="Give another.")
    return _change(workspace, Change(what, old, new, track))


def remove(workspace: Workspace, what: Subject, name: str, *, track: str | None = None) -> Changed:
    """Remove a "track", a "model" or a set of "labels", from every track or only from `track`."""
    return _change(workspace, Change(what, name, None, track))


def undo_import(workspace: Workspace, number: int | None = None) -> Changed:
    """Take back an import, a rename or a removal, by default the last, with the settings that it changed."""
    live = {record.number: record for record in workspace.imports() if not record.undone}
    record = live.get(max(live, default=0) if number is None else number)
    if record and record.change:
        return _undo_change(workspace, record)
    record = workspace.undo(record.number if record else number)
    restore_settings(workspace.settings, record.details.get("settings", {}))
    back = " What it superseded is back." if record.superseded or record.details.get("replaced") else ""
    summary = f"Undid import {record.number} ({record.name}), which had added {counted(record.rows)}.{back}"
    return Changed(record.number, record.name, summary)


def redo_import(workspace: Workspace, number: int | None = None) -> Changed:
    """Bring back what was undone; by default, what was undone last. A rename or a removal is made anew."""
    undone = {record.number: record for record in workspace.redoable()}
    if not undone or (number is not None and number not in undone):
        remedy = f"Those that can are {', '.join(map(str, undone))}." if undone else ""
        raise WorkspaceError(
            "Nothing can be redone." if number is None else f"{number} cannot be redone.", remedy=remedy
        )
    record = undone[next(reversed(undone)) if number is None else number]
    if record.change:
        return _change(workspace, _change_of(record), redone=record.number)
    workspace.redo(record.number)
    restore_settings(workspace.settings, record.details.get("settings", {}), redo=True)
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
    with workspace.importing(details={"redoes": redone} if redone else None) as batch:
        names = names_of(workspace.catalog(), change.what, change.track)
        joins, followers = change.new in names, Followers(workspace, change)
        one_of(noun, change.old, names, place=place)
        followers.check()
        superseded = apply_change(batch, change, joins=joins)
        if joins:
            check_scales(batch, workspace.catalog().tracks)
        verb = "remove" if change.new is None else "join" if joins else "rename"
        onto = "" if change.new is None else f" to {change.new!r}"
        batch.record = replace(batch.record, name=f"{verb} the {noun} {change.old!r}{place}{onto}")
    record, edits = batch.record, followers.follow()
    if edits:
        with workspace.importing(extend=record.number) as batch:
            batch.record = replace(batch.record, details=batch.record.details | {"edits": edits})
    summary = f"{verb.capitalize().removesuffix('e')}ed{record.name.removeprefix(verb)}."
    if both := {table: count for table, count in superseded.items() if table not in ("cases", "questions")}:
        summary += f" Both had {counted(both)} for the same cases, and the newer stand."
    return Changed(
        record.number, record.name, f"{summary} To take it back, use {Action.UNDO}.", tuple(followers.notices)
    )


def _undo_change(workspace: Workspace, record: Import) -> Changed:
    """What was saved under the new name since goes back to the old one, if that leaves the new name unused."""
    change, facts = _change_of(record), dict[str, Any](record.change or {})
    back = None
    if change.new and not facts["joins"]:
        back = Followers(workspace, replace(change, old=change.new, new=change.old))
    workspace.undo(record.number)
    edits: Edits = record.details.get("edits", [])
    take_back(workspace, edits)
    if back and change.new not in names_of(workspace.catalog(), change.what):
        back.follow()
    return Changed(record.number, record.name, f"Undid {record.number}: {record.name}.")


def _change_of(record: Import) -> Change:
    return Change(**{name: value for name, value in (record.change or {}).items() if name != "joins"})
