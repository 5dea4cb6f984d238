"""Writing the saved rules as a policy, and taking a policy back in."""

import io
import zipfile
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

from cutline.policy import Policy
from cutline.rules.reading import scale_notices
from cutline.rules.saved.saving import as_policy, replacement_notices, store_rules
from cutline.rules.saved.status import edited_notice, statuses
from cutline.schema.errors import InputError, SelectionError, WorkspaceError
from cutline.schema.options import Action, Option
from cutline.schema.results import Notice
from cutline.store.files import write_whole
from cutline.store.workspace import Workspace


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
    if path is not None:
        write_file(Path(path), policy.dumps(slim=slim))
    remember_export(workspace, policy)
    return policy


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


def runtime_archive() -> bytes:
    """`cutline.policy` alone, as a zip file that needs nothing installed."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in files("cutline.policy").iterdir():
            if file.is_file():
                archive.writestr(f"cutline/policy/{file.name}", file.read_bytes())
    return packed.getvalue()


def write_file(path: Path, text: str) -> None:
    """Write a file for the user, whole or not at all."""
    try:
        if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
            path.write_text(text, encoding="utf-8")
        else:
            write_whole(path.resolve(), text)
    except OSError as error:
        raise InputError(f"Cannot write it: {error.strerror}.", file=str(path)) from error
