"""Finds newer traffic that was imported under another model or track, where no check of a rule would look at it."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from cutline.policy import Rule
from cutline.schema.engine import literal, literals
from cutline.schema.options import Action, Option
from cutline.schema.results import Notice
from cutline.schema.wording import listed
from cutline.store.cases import Cases
from cutline.store.ledger import Import
from cutline.store.views import Views
from cutline.store.workspace import Workspace

#: The code of the notices that make a rule need attention.
STRAYED = "traffic_elsewhere"


def stray_notices(workspace: Workspace, cases: Cases, rule: Rule, rules: Sequence[Rule]) -> tuple[Notice, ...]:
    """`rules` is the whole policy."""
    return *_other_models(workspace, cases, rule, rules), *_other_tracks(workspace, rule, rules)


def _other_models(workspace: Workspace, cases: Cases, rule: Rule, rules: Sequence[Rule]) -> list[Notice]:
    """A weekly file imported under its own name becomes a new model. One on the same cases is only a rival."""
    used = {model.name for other in rules for model in other.models}
    latest, first, tuned_at = cases.latest_outputs(), rule.models[0].name, rule.data.get("sequence")
    since = max(latest.get(first, 0), tuned_at if isinstance(tuned_at, int) and tuned_at <= cases.sequence else 0)
    if not (newer := sorted(model for model, sequence in latest.items() if model not in used and sequence > since)):
        return []
    message = (
        f"{listed(newer)} {'has' if len(newer) == 1 else 'have'} newer answers in {cases.title}, but no rule uses "
        f"{'it' if len(newer) == 1 else 'them'}. If those answers are {first}'s, take the import back with "
        f"{Action.UNDO} and import the file with {Option('model', first)}."
    )
    found = [Notice("model_outside_policy", message)]
    if cases.unit == "case":
        rows = f"SELECT track, id FROM answers WHERE track IN ({literals(rule.tracks)}) AND model IN"
        query = f"SELECT count(*) FROM ({rows} ({literals(newer)}) EXCEPT {rows} ({literal(first)}))"
        if unseen := Views(workspace.ledger(), rule.tracks).read(query).column(0)[0].as_py():
            found.append(Notice(STRAYED, f"The newest {unseen:,} cases went to {listed(newer)}, and not to {first}."))
    return found


def _other_tracks(workspace: Workspace, rule: Rule, rules: Sequence[Rule]) -> list[Notice]:
    """A track with no rule that began after this rule's traffic ended, and looks like more of it."""
    tracks, model = workspace.catalog().tracks, rule.models[0].name
    if not (free := set(tracks) - {track for other in (*rules, *workspace.settings.rules()) for track in other.tracks}):
        return []
    imports: dict[str, list[Import]] = {}
    for record in workspace.imports():
        for track in {own.track for part in record.parts if part.table == "answers" for own in part.contents}:
            imports.setdefault(track, []).append(record)
    if not (own := [record for track in rule.tracks for record in imports.get(track, ())]):
        return []

    def follows(track: str) -> bool:
        if track not in imports or imports[track][0].number <= max(record.number for record in own):
            return False
        if rule.question is not None and rule.question not in tracks[track].questions:
            return False
        names = {PurePath(record.name).stem for record in imports[track]}
        if track in names and _unnumbered(track) in {_unnumbered(PurePath(record.name).stem) for record in own}:
            return True
        return (track in names or model in tracks[track].models) and _starts_later(workspace, track, rule.tracks)

    if not (strays := sorted(filter(follows, free))):
        return []
    message = (
        f"The newest traffic went to {listed(map(repr, strays))}, which no rule follows. If it is this rule's, take "
        f"the import back with {Action.UNDO} and import the file with {Option('track', rule.tracks[0])}."
    )
    return [Notice(STRAYED, message)]


def _unnumbered(name: str) -> str:
    return re.sub(r"\d+", "0", name)


def _starts_later(workspace: Workspace, track: str, earlier: Sequence[str]) -> bool:
    query = f"""
        SELECT min(time) FILTER (track = {literal(track)}) >= max(time) FILTER (track IN ({literals(earlier)}))
        FROM cases"""
    return bool(Views(workspace.ledger(), [track, *earlier]).read(query).column(0)[0].as_py())
