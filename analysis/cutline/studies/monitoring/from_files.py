"""A passing workspace that holds some files as a policy's traffic, for a machine that has no other."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cutline.importers.importing import import_files
from cutline.policy import Policy, Rule
from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.store.catalog import one_of
from cutline.store.workspace import Workspace
from cutline.studies.applying.reading import options_from_rules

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
        own = {"labels": answered[0].labels} | options_from_rules(answered, path, given, given.get("track"))
        batches.setdefault(repr(own), (own, []))[1].append(path)
    with tempfile.TemporaryDirectory(prefix="cutline-") as folder:
        workspace = Workspace(folder)
        for own, alike in batches.values():
            import_files(workspace, alike, **own)
        yield workspace
