"""A passing workspace that holds some files as a policy's traffic, for a machine that has no other."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from cutline.importers.columns.mapping import Mapping
from cutline.importers.formats.decision_logs import OtherScaleError
from cutline.importers.grid import Grid
from cutline.importers.importing import import_arranged
from cutline.importers.mapping import map_columns
from cutline.importers.options import ANSWER_ROLES, ImportOptions
from cutline.importers.uploads import Upload
from cutline.policy import Policy, Rule
from cutline.schema.engine import connect
from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.store.catalog import one_of
from cutline.store.workspace import Workspace
from cutline.studies.file_passes import Need, Pass, has_answers, needs_of, passes_over

Files = str | Path | Iterable[str | Path]


def listed_files(files: Files, options: dict[str, Any]) -> list[Path]:
    paths = [Path(files)] if isinstance(files, str | Path) else list(map(Path, files))
    if not paths and (given := [name for name, value in options.items() if value and name != "track"]):
        raise InputError(f"{Option(given[0])} says how to read a file.", remedy="Name the files too.")
    return paths


def chosen_rules(policy: Policy, *, rule: str | None, track: str | None) -> tuple[Rule, ...]:
    if rule is not None:
        one_of("rule", rule, [own.name for own in policy.rules], place=" in this policy")
    if track is not None:
        one_of(
            "track", track, dict.fromkeys(name for own in policy.rules for name in own.tracks), place=" in this policy"
        )
    return tuple(own for own in policy.rules if rule in (None, own.name) and track in (None, *own.tracks))


@contextmanager
def holding(rules: Sequence[Rule], paths: Sequence[Path], options: dict[str, Any]) -> Iterator[Workspace]:
    """What a file leaves unsaid, such as its track, model and word for yes, is taken from the rules."""
    given = {name: value for name, value in options.items() if value is not None and value is not False}
    rules = [rule for rule in rules if given.get("track") in (None, *rule.tracks)]
    answered = [rule for rule in rules if given.get("model") in (None, rule.models[0].name)] or list(rules)
    if not answered:
        raise InputError("The policy has no rule for these files.")
    if not any(model.name == given.get("model") for rule in answered for model in rule.models):
        given.pop("model", None)  # the scores of a model that no rule knows are tried in the place of the rules' own
    base, given = given.pop("base", None), {"labels": answered[0].labels} | given
    yes, *others = {reading.yes for rule in answered for reading in rule.readings.values()}
    with tempfile.TemporaryDirectory(prefix="cutline-") as folder:
        workspace = Workspace(folder)
        try:
            import_arranged(workspace, paths, partial(_arranged, answered, given), base=base)
        except InputError as error:  # true and false need no word, so it is given only when the file asks for it
            if not yes or others or "positive" in given or str(Option("positive", "LABEL")) not in error.remedy:
                raise
            import_arranged(workspace, paths, partial(_arranged, answered, given | {"positive": yes}), base=base)
        yield workspace


def _arranged(rules: Sequence[Rule], given: dict[str, Any], files: list[Upload]) -> list[Upload]:
    needs = [
        need
        for rule in rules
        for track in rule.tracks
        if given.get("track") in (None, track)
        for need in needs_of(rule, track, given, every_stage=True)
    ]
    return [upload for file in files for upload in _uploads(file, needs, given)]


def _uploads(file: Upload, needs: list[Need], given: dict[str, Any]) -> list[Upload]:
    """The file, once for each way in which the rules read it."""
    stated = {name: value for name, value in file.options.stated().items() if name not in given}
    with tempfile.TemporaryDirectory() as scratch, connect() as connection:
        try:
            passes = list(
                passes_over(connection, Path(scratch), file.path, needs, stated=stated, fields=set(), track=None)
            )
        except OtherScaleError:  # a decision log is then read on the scales that it states
            passes = []
    if not passes:
        return [replace(file, options=ImportOptions.of(**stated | given))]
    first = passes[0]
    if not has_answers(first.mapping):
        return [replace(file, options=first.options)]
    models = {planned.column for planned in passes if planned.column and planned.column == planned.options.model}
    if first.whole and len(models) == len(passes) > 1 and len({p.options.question for p in passes}) == 1:
        return [replace(file, options=_with_scores(first, sorted(models), model=None))]  # one pass is quicker
    return [_upload(file, planned) for planned in passes]


def _upload(file: Upload, planned: Pass) -> Upload:
    def map_rows(grid: Grid, options: ImportOptions) -> tuple[Mapping, ImportOptions]:
        return planned.narrowed(map_columns(grid, options)), options

    options = _with_scores(planned, [planned.column], planned.options.model) if planned.column else planned.options
    return replace(file, options=options, mapper=map_rows)


def _with_scores(planned: Pass, columns: list[str], model: str | None) -> ImportOptions:
    others = (pair for pair in planned.options.map if pair[0] not in (*ANSWER_ROLES, "top"))
    return replace(planned.options, model=model, map=(*others, *(("score", column) for column in columns)))
