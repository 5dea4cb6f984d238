from pathlib import Path
from typing import Annotated

import typer

from cutline.figures.report import write_report
from cutline.policy import Policy
from cutline.schema.paths import check_output, opens_with
from cutline.store.workspace import Workspace


def command(
    workspace: Workspace,
    policy: Annotated[Path | None, typer.Argument(help="An exported policy. Default: the saved choices.")] = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write.")] = Path("cutline-report.html"),
) -> dict[str, object]:
    """Write the choices, charts, guarantees and caveats as one HTML file that needs no network."""
    check_output(output, opens_with(r"\s*<!doctype html>.*<title>Threshold report"), inputs=filter(None, [policy]))
    result = write_report(workspace, output, policy=None if policy is None else Policy.load(policy))
    return {"summary": f"Wrote {output}. {result.summary}", "file": output, "warnings": result.check.warnings}
