from pathlib import Path
from typing import Annotated

import typer

from cutline.cli.output import warn
from cutline.policy import Policy
from cutline.rules.saved.export import export, export_notices, policy_schema, restore, write_file
from cutline.rules.saved.status import headline, statuses
from cutline.schema.paths import check_output, opens_with
from cutline.store.workspace import Workspace

_POLICY_OR_SCHEMA = r'\s*\{.*"(cutline-policy|\$schema)"'


def command(
    workspace: Workspace,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Default: standard output.")] = None,
    schema: Annotated[bool, typer.Option("--schema", help="Give the format's JSON Schema instead.")] = False,
    slim: Annotated[bool, typer.Option("--slim", help="Only what the runtime needs: no goal or evidence.")] = False,
    load: Annotated[Path | None, typer.Option(help="Instead, take this policy's rules as the saved choices.")] = None,
) -> dict[str, object] | None:
    """Write the saved choices as a policy file for `cutline.policy`."""
    if load:
        policy = Policy.load(load)
        return {"summary": f"Loaded {load}.", "rules": _names(policy), "warnings": restore(workspace, policy)}
    if output:
        check_output(output, opens_with(_POLICY_OR_SCHEMA))
    if schema and output:
        write_file(output, policy_schema())
        return {"summary": f"Wrote {output}.", "file": output}
    if schema:
        print(policy_schema(), end="")
        return None
    policy = export(workspace, output, slim=slim)
    warnings, found = export_notices(workspace, policy), statuses(workspace, policy)
    if output:
        summary, status = f"Wrote {output}, with {headline(found)}.", {status.rule: status.status for status in found}
        return {"summary": summary, "file": output, "rules": _names(policy), "status": status, "warnings": warnings}
    print(policy.dumps(slim=slim), end="")
    warn(warnings, stderr=True)
    return None


def _names(policy: Policy) -> list[str]:
    return [rule.name for rule in policy.rules]
