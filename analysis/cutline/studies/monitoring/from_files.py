"""A passing workspace that holds some files as a policy's traffic, for a machine that has no other."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cutline.importers.importing import import_files
from cutline.importers.options import ImportOptions
from cutline.importers.previews import preview
from cutline.policy import Policy, Rule
from cutline.rules.reading import import_options
from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.store.catalog import one_of
from cutline.store.workspace import Workspace
from cutline.studies.applying.reading import check_scale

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
    """What a file leaves unsaid, such as its track and model, is taken from the rules."""
    given = {name: value for name, value in options.items() if value is not None and value is not False}
    rules = [rule for rule in rules if given.get("track") in (None, *rule.tracks)]
    answered = [rule for rule in rules if given.get("model") in (None, rule.models[0].name)] or list(rules)
    if not answered:
        raise InputError("The policy has no rule for these files.")
    batches: dict[str, tuple[dict[str, Any], list[Path]]] = {}
    for path in paths:
        own = {"labels": answered[0].labels} | _options_from_rules(answered, path, given, given.get("track"))
        batches.setdefault(repr(own), (own, []))[1].append(path)
    with tempfile.TemporaryDirectory(prefix="cutline-") as folder:
        workspace = Workspace(folder)
        for own, alike in batches.values():
            import_files(workspace, alike, **own)
        yield workspace


def _options_from_rules(rules: list[Rule], path: Path, given: dict[str, Any], track: str | None) -> dict[str, Any]:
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
    check_scale(first, given, raw=usual["scale"] == "raw")
    return usual | {name: value for name, value in options.items() if value is not None}
