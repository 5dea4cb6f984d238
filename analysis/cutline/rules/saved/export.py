"""Writing the saved rules as a policy, and taking a policy back in."""

import io
import json
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

from cutline.policy import Policy, Rule
from cutline.policy.targets.sql import VERSION, columns_of
from cutline.rules.goals import limits_of
from cutline.rules.metrics import REVIEW_RATE
from cutline.rules.reading import scale_notices
from cutline.rules.saved.reopening import kind_of
from cutline.rules.saved.saving import as_policy, replacement_notices, store_rules
from cutline.rules.saved.status import edited_notice, statuses
from cutline.schema.errors import InputError, SelectionError, WorkspaceError
from cutline.schema.options import Action, Option
from cutline.schema.paths import check_output, opens_with
from cutline.schema.results import Notice
from cutline.store.catalog import one_of
from cutline.store.files import write_whole
from cutline.store.workspace import Workspace

RUNTIMES = ("js", "python")
_RUNTIME_STARTS = {
    **dict.fromkeys(("index.js", "index.d.ts"), "// Cutline's policy runtime"),
    "cutline/policy/__init__.py": '"""Apply an exported policy',
}
_MODULE = '{"name": "cutline-policy", "private": true, "type": "module", "main": "index.js", "types": "index.d.ts"}\n'


def saved_policy(workspace: Workspace) -> Policy:
    if not (rules := workspace.settings.rules()):
        remedy = f"Save one with {Action.TUNE}."
        if (demo := workspace.root / "demo").is_dir():
            remedy += f" For the demo's, add {Option('workspace', str(demo))}."
        raise SelectionError("No threshold has been saved yet.", remedy=remedy)
    return Policy(rules)


def export(workspace: Workspace, path: str | Path | None = None, *, slim: bool = False) -> Policy:
    """The saved choices as a policy, written to `path` if one is given; `slim` writes only what the runtime needs."""
    policy = saved_policy(workspace)
    shipped = to_ship(workspace, policy)
    if path is not None:
        write_file(Path(path), shipped.dumps(slim=slim))
    remember_export(workspace, policy)
    return shipped


def to_ship(workspace: Workspace, policy: Policy) -> Policy:
    """Withdraws the certificates that the workspace's cases refute, so that the file alone does not claim them."""
    if not any(rule.certified for rule in policy.rules):
        return policy
    tracks = workspace.catalog().tracks.keys()
    return Policy(
        tuple(
            replace(rule, certificate=rule.certificate | {"withdrawn": {"status": own.status, "reason": own.summary}})
            if rule.certificate and rule.certified and own.status != "certified" and tracks >= set(rule.tracks)
            else rule
            for rule, own in zip(policy.rules, statuses(workspace, policy), strict=True)
        )
    )


def remember_export(workspace: Workspace, policy: Policy) -> None:
    """The record only serves to show changes later, so a read-only workspace does without it."""
    with suppress(WorkspaceError):
        workspace.settings.record_export(policy)


def export_notices(workspace: Workspace, policy: Policy) -> tuple[Notice, ...]:
    """What whoever ships the policy should know."""
    found = statuses(workspace, policy)
    caveats = [Notice("caveat", f"{status.rule} is {status}.") for status in found if status.caveat]
    warnings = [notice for status in found for notice in status.warnings]
    return (*workspace.damage(), *warnings, *caveats, *scale_notices(policy.rules))


def headline_figures(rule: Rule) -> dict[str, float]:
    """Three of its figures in tuning, by their labels: what it limits, and the share that it acts on."""
    kind, evidence = kind_of(rule), rule.evidence.get("in_sample")
    limited = [limit.metric for limit in limits_of(rule)] or [kind.limited[0]]
    named = {metric.key: metric.label for metric in (*limited, kind.traffic, *kind.limited, *kind.metrics)}
    keys = (*(metric.key for metric in limited[:2]), kind.traffic.key, REVIEW_RATE.key, *named)
    figures = {named[key]: evidence.get(key) for key in keys if key in named} if isinstance(evidence, dict) else {}
    return dict([(label, value) for label, value in figures.items() if isinstance(value, int | float)][:3])


def restore(workspace: Workspace, policy: Policy | str | Path) -> tuple[Notice, ...]:
    """Save a policy's rules as the workspace's choices. The notices name what it replaces or has no data for."""
    policy = as_policy(policy)
    found = [edited_notice(rule) for rule in policy.rules if rule.edited]
    found += [notice for rule in policy.rules for notice in replacement_notices(workspace, rule)]
    store_rules(workspace, policy.rules)
    catalog = workspace.catalog()
    return tuple(found) + tuple(
        Notice("no_data", f"Rule {rule.name} is kept, but this workspace has no data for {', '.join(absent)}.")
        for rule in policy.rules
        if (
            absent := [track for track in rule.tracks if track not in catalog.tracks]
            + [model.name for model in rule.models[:1] if model.name not in catalog.models]
        )
    )


def policy_schema() -> str:
    """The JSON Schema of a policy file."""
    return (files("cutline.policy") / "policy.schema.json").read_text(encoding="utf-8")


def runtime_files(language: str) -> dict[str, str]:
    """By path, the text of each file of a runtime that needs nothing installed."""
    package = files("cutline.policy")
    if one_of("runtime", language, RUNTIMES) == "js":
        texts = {name: (package / "targets" / name).read_text(encoding="utf-8") for name in ("index.js", "index.d.ts")}
        return texts | {"package.json": _MODULE}
    folders = {"cutline/policy": package, "cutline/policy/targets": package / "targets"}
    return {
        f"{path}/{file.name}": file.read_text(encoding="utf-8")
        for path, folder in folders.items()
        for file in folder.iterdir()
        if file.name.endswith((".py", ".json"))
    }


def runtime_archive(language: str = "python") -> bytes:
    """A runtime as a zip file, which unpacks to a folder `cutline`."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in runtime_files(language).items():
            archive.writestr(f"cutline/{name}" if language == "js" else name, text)
    return packed.getvalue()


def write_runtime(language: str, folder: str | Path) -> list[Path]:
    """Write the `js` or `python` runtime into a folder. Only an earlier runtime is written over."""
    folder, texts = Path(folder), runtime_files(language)
    if folder.is_file():
        raise InputError("A runtime has several files.", remedy="Name a folder.", file=str(folder))
    if language == "js" and any(file.name not in texts or file.name == "package.json" for file in folder.glob("*")):
        del texts["package.json"]  # it would change how Node reads the user's own files
    for name, start in _RUNTIME_STARTS.items():
        if name in texts:
            check_output(folder / name, opens_with(start))
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_file(folder / name, text)
    return [folder / name for name in texts]


def vectors_text(policy: Policy) -> str:
    """`Policy.vectors` as JSON, with a line for each."""
    document = policy.vectors()
    lines = ",\n".join(json.dumps(vector, allow_nan=False) for vector in document.pop("vectors"))
    return f'{json.dumps(document)[:-1]}, "vectors": [\n{lines}\n]}}\n'


def sql_notices(rule: Rule, columns: Mapping[str, str], model: str | None) -> tuple[Notice, ...]:
    """What the other runtimes check, and the expression does not until a column is mapped."""
    if VERSION in columns or not any(own.versions for own in rule.models):
        return ()
    key = next(key for key in columns_of(rule, model) if key.startswith(VERSION))
    message = (
        f"The SQL decides for any model version. To be cautious with a new one, add {Option('map', f'{key}=COLUMN')}."
    )
    return () if key in columns else (Notice("version_unchecked", message),)


def write_file(path: Path, text: str) -> None:
    """Write a file for the user, whole or not at all."""
    try:
        if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
            path.write_text(text, encoding="utf-8")
        else:
            write_whole(path.resolve(), text)
    except OSError as error:
        raise InputError(f"Cannot write it: {error.strerror}.", file=str(path)) from error
