from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from cutline.cli.importing import Options
from cutline.policy import Policy
from cutline.schema.results import Notice
from cutline.store.workspace import Workspace
from cutline.studies.monitoring.check import VERDICTS, Check, check


@dataclass(frozen=True)
class _InBrief:
    summary: str
    passed: bool
    rules: list[dict[str, str]]
    warnings: tuple[Notice, ...]


def command(
    workspace: Workspace,
    policy: Annotated[Path, typer.Argument(help="An exported policy.")],
    options: Options,
    json: bool,
    files: Annotated[list[Path] | None, typer.Argument(help="The new cases. Default: the workspace's.")] = None,
    rule: Annotated[str | None, typer.Option(help="Only the rule of this name.")] = None,
) -> Check | _InBrief:
    """Test each rule on the labelled answers imported since it was tuned, or on those in the files.

    It exits 1 if a rule is broken, lapsed or edited, or could not be checked.
    It may run as often as you like. A shift in the traffic or a new served version is reported, and does not fail it.
    """
    result = check(workspace, Policy.load(policy), files or (), rule=rule, **options)
    rules = [
        {"rule": rule.rule, "status": rule.status, "verdict": VERDICTS[rule.verdict], "finding": rule.summary}
        for rule in result.rules
    ]
    return result if json else _InBrief(result.summary, result.passed, rules, result.warnings)
