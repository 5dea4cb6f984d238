from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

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
    workspace: Workspace, policy: Annotated[Path, typer.Argument(help="An exported policy.")], json: bool
) -> Check | _InBrief:
    """Test each rule on the labelled answers imported since it was tuned.

    It exits 1 if a rule is broken, lapsed or edited, or could not be checked.
    It may run as often as you like. A shift in the traffic or a new served version is reported, and does not fail it.
    """
    result = check(workspace, Policy.load(policy))
    rules = [
        {"rule": rule.rule, "status": rule.status, "verdict": VERDICTS[rule.verdict], "finding": rule.summary}
        for rule in result.rules
    ]
    return result if json else _InBrief(result.summary, result.passed, rules, result.warnings)
