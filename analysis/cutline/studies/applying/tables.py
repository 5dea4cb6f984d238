"""Decides any file that can be imported: it goes through the importer, and each rule decides it as arrays."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cutline.importers.importing import import_files
from cutline.importers.options import ImportOptions
from cutline.importers.previews import preview
from cutline.policy import Rule
from cutline.rules.kind import Outcomes
from cutline.rules.reopening import kind_of
from cutline.schema.arrays import Bools
from cutline.schema.coded import Coded
from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.schema.selection import Selection
from cutline.schema.tables import DEFAULT_QUESTION
from cutline.store.catalog import Track
from cutline.store.workspace import Workspace
from cutline.studies.applying.responses import STOPPING, Tally

if TYPE_CHECKING:
    import pandas as pd


def decide_table(
    rules: list[Rule],
    path: Path,
    options: dict[str, Any],
    *,
    track: str | None,
    allow_new_versions: bool,
    write: Callable[["pd.DataFrame"], None] | None,
) -> Tally:
    with tempfile.TemporaryDirectory() as folder:
        workspace, tally, seen = Workspace(folder), Tally(), dict[str, list[Any]]()
        imported = import_files(workspace, path, **_import_options(rules, path, options, track))
        catalog = workspace.catalog()
        if not catalog.models:
            raise InputError(
                "It holds no scores or answers to decide.",
                remedy=f"Name their column with {Option('map', 'score=COLUMN')}.",
                file=str(path),
            )
        for rule in rules:
            for name in (name for name in rule.tracks if name in catalog.tracks and track in (None, name)):
                if not (selection := _selection(rule, catalog.tracks[name])):
                    continue
                kind = kind_of(rule).load(workspace, rule, selection, at=None, labelled=False)
                actions, outcomes = kind.decisions(rule.thresholds)
                cautious = _cautious(rule, outcomes, tally, allow_new_versions=allow_new_versions)
                actions = Coded(np.where(cautious, actions.names.index(kind.actions[2]), actions.codes), actions.names)
                tally.actions.update(
                    {action: int(np.count_nonzero(actions.equals(action))) for action in actions.present()}
                )
                flagged = np.logical_or.reduce([actions.equals(action) for action in STOPPING])
                for count, rows in (("n", outcomes.expected), ("flagged", flagged), ("cautious", cautious)):
                    seen.setdefault(count, []).append((outcomes.cases, rows))
                if write:
                    value = np.where(cautious, np.nan, outcomes.sign * outcomes.values + 0.0)
                    names = Coded(np.zeros(len(value), dtype=np.int8), (rule.name,))
                    coded = {"action": actions, "rule": names}
                    columns = {name: column.categories() for name, column in coded.items()}
                    write(outcomes.cases.names().assign(**columns, value=value, cautious=cautious))
        for count, parts in seen.items():  # a case that two rules decide counts once
            each = [cases.keys[rows] if len(parts) > 1 else np.flatnonzero(rows) for cases, rows in parts]
            tally.counts[count] = len(np.unique(np.concatenate(each))) if len(parts) > 1 else len(each[0])
        if not seen:
            tally.counts["skipped"] = sum(file.records for file in imported.files)
        elif len(catalog.tracks) > 1:
            tally.counts["skipped"] = (
                len(workspace.sql("SELECT DISTINCT track, id FROM answers").index) - tally.counts["n"]
            )
        return tally


def _import_options(rules: list[Rule], path: Path, given: dict[str, Any], track: str | None) -> dict[str, Any]:
    """What the file leaves unsaid is taken from the rules. Its gold, if any, plays no part."""
    mapped = ImportOptions.of(map=given.get("map")).map
    options: dict[str, Any] = given | {"map": [*(pair for pair in mapped if pair[0] != "gold"), ("gold", "")]}
    first, roles = rules[0], {} if path.is_dir() else preview(path, **options).roles
    facts, model = first.options.get("reading", {}).get(track or first.tracks[0], {}), first.models[0].name
    if "track" not in roles:
        if track is None and len({name for rule in rules for name in rule.tracks}) > 1:
            problem = "This file names no track, and the policy has rules for several."
            raise InputError(problem, remedy=f"Say which with {Option('track')} or {Option('rule')}.", file=str(path))
        options["track"] = track or first.tracks[0]
    wide = len(roles.get("score", ())) > 1
    if "model" not in roles and not (wide and len(first.models) > 1 and kind_of(first).main not in first.thresholds):
        if len({rule.models[0].name for rule in rules}) > 1:
            problem = "This file names no model, and the policy has rules for several."
            raise InputError(problem, remedy=f"Say which with {Option('model')} or {Option('rule')}.", file=str(path))
        options["model"] = model
    direction = facts.get("raw", {}).get(model)
    usual = {
        "scale": "raw" if direction else facts.get("scales", {}).get(model),
        "lower_is_positive": direction == "lower",
    }
    return usual | {name: value for name, value in options.items() if value is not None}


def _selection(rule: Rule, track: Track) -> Selection | None:
    """None where the file has nothing that the rule asks about."""
    if kind_of(rule).unit == "step":
        return Selection(track.name) if rule.models[0].name in track.step_models else None
    own = rule.options.get("by_track", {}).get(track.name, {"question": rule.question, "positive": rule.positive})
    unnamed = len(track.questions) == 1 and DEFAULT_QUESTION in (own["question"] or DEFAULT_QUESTION, *track.questions)
    question = next(iter(track.questions)) if unnamed else own["question"]
    if question not in track.questions or rule.models[0].name not in track.questions[question].models:
        return None
    return Selection(track.name, question=question, positive=own["positive"])


def _cautious(rule: Rule, outcomes: Outcomes, tally: Tally, *, allow_new_versions: bool) -> Bools:
    cautious, model = ~outcomes.answered, rule.models[0]
    if cautious.any():
        tally.reasons["there is no usable answer"] += int(np.count_nonzero(cautious))
    if model.versions and not allow_new_versions:
        served, _ = outcomes.versions()[model.name]
        for version in set(served.present()) - set(model.versions):
            tally.reasons[f"version {version!r} of {model.name} was not seen in tuning"] += int(
                np.count_nonzero(served.equals(version))
            )
            cautious = cautious | served.equals(version)
    return cautious
