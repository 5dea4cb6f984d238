"""Decides any file that can be imported: it goes through the importer, and each rule decides it as arrays."""

import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cutline.importers.grid import quoted
from cutline.importers.importing import import_files
from cutline.importers.options import ImportOptions
from cutline.importers.previews import preview
from cutline.policy import Rule
from cutline.policy.decision import is_among
from cutline.rules.preset import Outcomes
from cutline.rules.reading import import_options
from cutline.rules.saved.reopening import kind_of
from cutline.schema.arrays import Bools
from cutline.schema.coded import Coded
from cutline.schema.errors import InputError, SelectionError
from cutline.schema.options import Option
from cutline.schema.selection import Selection
from cutline.schema.tables import DEFAULT_QUESTION
from cutline.store.cases import Cases
from cutline.store.catalog import Track
from cutline.store.workspace import Workspace
from cutline.studies.applying.tally import STOPPING, Tally, outside_words

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class _Decided:
    """One rule's decisions on one track's cases."""

    rule: Rule
    outcomes: Outcomes
    actions: Coded
    cautious: Bools
    #: The cases that do not show themselves to be outside the rule's filter.
    covered: Bools
    #: Only its reasons are filled in.
    tally: Tally

    @property
    def flagged(self) -> Bools:
        found: Bools = np.logical_or.reduce([self.actions.equals(action) for action in STOPPING])
        return found

    def rows(self) -> "pd.DataFrame":
        outcomes = self.outcomes
        value = np.where(self.cautious, np.nan, outcomes.sign * outcomes.values + 0.0)
        rule = Coded(np.zeros(len(value), dtype=np.int32), (self.rule.name,))
        rows = outcomes.cases.names().assign(
            action=self.actions.categories(), rule=rule.categories(), value=value, cautious=self.cautious
        )
        return rows if self.covered.all() else rows[self.covered]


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
        workspace = Workspace(folder)
        import_files(workspace, path, **_import_options(rules, path, options, track))
        catalog = workspace.catalog()
        if not catalog.models:
            remedy = f"Name their column with {Option('map', 'score=COLUMN')}."
            raise InputError("It holds no scores or answers to decide.", remedy=remedy, file=str(path))
        wanted = sorted({rule.models[0].name for rule in rules})
        columns = workspace.imports()[-1].files[0]["roles"].get("score", ())
        if len(columns) > 1 and set(wanted).isdisjoint(catalog.models):
            problem = f"The columns {quoted(columns)} are one model each, and none is named for {quoted(wanted)}."
            remedy = f"Map only the column with its scores, as in {Option('map', f'score={columns[0]}')}."
            raise InputError(problem, remedy=remedy, file=str(path))
        decided = [
            _decide(workspace, rule, selection, allow_new_versions=allow_new_versions)
            for rule in rules
            for name in rule.tracks
            if name in catalog.tracks
            and track in (None, name)
            and (selection := _selection(rule, catalog.tracks[name]))
        ]
        if write:
            for part in decided:
                write(part.rows())
        tally = _tally(decided)
        if not decided or len(catalog.tracks) > 1 or tally.outside:
            sizes = _count_cases(workspace)
            tally.counts["skipped"] = sum(sizes.values()) - tally.counts["n"]
            ruled = {name for rule in rules for name in rule.tracks if track in (None, name)}
            tally.other_tracks.update({name: size for name, size in sizes.items() if name not in ruled})
        return tally


def _decide(workspace: Workspace, rule: Rule, selection: Selection, *, allow_new_versions: bool) -> _Decided:
    kind = kind_of(rule).load(workspace, rule, selection, at=None, labelled=False)
    outcomes = kind.outcomes(rule.thresholds)
    actions = outcomes.actions()
    causes, model = {"there is no usable answer": ~outcomes.answered, **outcomes.unusable}, rule.models[0]
    if model.versions and not allow_new_versions:
        served, _ = outcomes.versions()[model.name]
        for version in set(served.present()) - set(model.versions):
            causes[f"version {version!r} of {model.name} was not seen in tuning"] = served.equals(version)
    cautious = np.logical_or.reduce(list(causes.values()))
    actions = Coded(np.where(cautious, actions.names.index(outcomes.cautious_action), actions.codes), actions.names)
    tally = Tally()
    covered = _covered(workspace, rule, selection, outcomes.cases, tally)
    tally.reasons += Counter({reason: int(np.count_nonzero(rows & covered)) for reason, rows in causes.items()})
    return _Decided(rule, outcomes, actions, cautious, covered, tally)


def _covered(workspace: Workspace, rule: Rule, selection: Selection, cases: Cases, tally: Tally) -> Bools:
    def having(field: str, values: set[str]) -> Bools:
        if values:
            with suppress(SelectionError):
                some = selection.replace(where={field: values})
                found = kind_of(rule).load(workspace, rule, some, at=None, labelled=False).cases
                return np.isin(cases.keys, found.keys)
        return np.zeros(cases.n, dtype=bool)

    covered, unstated = np.ones(cases.n, dtype=bool), {}
    for field, values in ((field, set(values)) for field, values in rule.scope.items()):
        present = set(cases.values(field, most=sys.maxsize)) if field in cases.filters else set()
        inside = {value for value in present if is_among(field, value, values)}
        outside, words = having(field, present - inside), outside_words(rule, field)
        tally.outside += Counter({words: int(np.count_nonzero(outside & covered))})
        unstated[words] = ~outside & ~having(field, inside)
        covered &= ~outside
    tally.unchecked += Counter({words: int(np.count_nonzero(rows & covered)) for words, rows in unstated.items()})
    return covered


def _tally(decided: list[_Decided]) -> Tally:
    def cases(where: Callable[[_Decided], Bools]) -> int:
        """A case that two rules decide counts once."""
        if len(decided) < 2:
            return sum(int(np.count_nonzero(where(part) & part.covered)) for part in decided)
        return len(
            np.unique(np.concatenate([part.outcomes.cases.keys[where(part) & part.covered] for part in decided]))
        )

    tally = Tally()
    tally.counts.update(
        n=cases(lambda part: part.outcomes.expected),
        flagged=cases(lambda part: part.flagged),
        cautious=cases(lambda part: part.cautious),
    )
    for part in decided:
        actions = part.actions[part.covered]
        tally.actions.update({name: int(np.count_nonzero(actions.equals(name))) for name in actions.present()})
        tally.add(part.tally)
    return tally


def _count_cases(workspace: Workspace) -> dict[str, int]:
    """By track, the cases with an answer, and the agent steps."""
    cases, steps = "SELECT DISTINCT track, id FROM answers", "SELECT DISTINCT track, task, step FROM steps"
    with workspace.connect() as connection:
        rows = f"SELECT track FROM ({cases}) UNION ALL SELECT track FROM ({steps})"
        return dict(connection.execute(f"SELECT track, count(*) FROM ({rows}) GROUP BY 1").fetchall())


def _import_options(rules: list[Rule], path: Path, given: dict[str, Any], track: str | None) -> dict[str, Any]:
    """The file's gold and weights, if any, play no part."""
    mapped, unused = ImportOptions.of(map=given.get("map")).map, [("gold", ""), ("weight", "")]
    kept = [pair for pair in mapped if (pair[0], "") not in unused]
    return options_from_rules(rules, path, given | {"map": [*kept, *unused]}, track)


def options_from_rules(rules: list[Rule], path: Path, given: dict[str, Any], track: str | None) -> dict[str, Any]:
    """What the file leaves unsaid is taken from the rules."""
    options = dict(given)
    first, roles = rules[0], {} if path.is_dir() else preview(path, **options).roles
    model = first.models[0].name
    if "track" not in roles:
        if track is None and len({name for rule in rules for name in rule.tracks}) > 1:
            problem = "This file names no track, and the policy has rules for several."
            raise InputError(problem, remedy=f"Say which with {Option('track')} or {Option('rule')}.", file=str(path))
        options["track"] = track or first.tracks[0]
    wide = len(roles.get("score", ())) > 1
    if "model" not in roles and not wide:
        if len({rule.models[0].name for rule in rules}) > 1:
            problem = "This file names no model, and the policy has rules for several."
            raise InputError(problem, remedy=f"Say which with {Option('model')} or {Option('rule')}.", file=str(path))
        options["model"] = model
    usual = import_options(first, track, model)
    each = [
        import_options(rule, name, own.name)
        for rule in rules
        for name in rule.tracks
        if track in (None, name)
        for own in rule.models
    ]
    # The file is read once for all its models, so what means no score for one of them does for all.
    missing = [word for own in each for word in own["missing_score"] or ()]
    options["missing_score"] = [*dict.fromkeys([*ImportOptions.of(**options).missing_score, *missing])] or None
    scales = (import_options(rule, track, rule.models[0].name) for rule in rules)
    if wide and len({(own["scale"], own["lower_is_positive"], own["levels"]) for own in scales}) > 1:
        problem = "The policy's rules read their models' scores on different scales, and a file has one."
        remedy = f"Choose a rule with {Option('rule')}, and map only its model's column."
        raise InputError(problem, remedy=remedy, file=str(path))
    if given.get("scale") and (given["scale"] == "raw") != (usual["scale"] == "raw"):
        tuned_on = "raw scores" if usual["scale"] == "raw" else "probabilities"
        raise InputError(
            f"The rule {first.name} was tuned on {tuned_on}, so its thresholds mean nothing on this scale.",
            remedy=f"Leave out {Option('scale')}, or tune a rule on these scores.",
            file=str(path),
        )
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
