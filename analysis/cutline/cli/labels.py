from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from cutline.cli.case_lists import Models, Saved, write_cases
from cutline.rules.scale import CONFIDENT
from cutline.schema.errors import InputError
from cutline.schema.selection import Selection
from cutline.store.workspace import Workspace
from cutline.studies.audit.label_issues import LabelIssues, doubtful_labels, spreadsheet_notices
from cutline.studies.audit.labels import LabelAgreement, labels


def command(
    workspace: Workspace,
    selection: Selection,
    sets: Annotated[list[str] | None, typer.Argument(metavar="[A B]", help="Two label sets to compare.")] = None,
    model: Models = None,
    saved: Saved = False,
    min_confidence: Annotated[float, typer.Option(help="How sure the models must be, to doubt a label.")] = CONFIDENT,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write the cases, as .csv or .jsonl.")] = None,
) -> LabelAgreement | LabelIssues:
    """Compare the label sets A and B. With none named, list the labels that deserve a second look."""
    if not sets:
        issues = doubtful_labels(workspace, selection, models=model or (), min_confidence=min_confidence)
        if output:
            write_cases(workspace, cases := issues.cases(), output)
            if output.suffix.lower() != ".jsonl":
                issues = replace(issues, warnings=(*issues.warnings, *spreadsheet_notices(cases)))
        return issues
    if len(sets) != 2:
        raise InputError(
            "Name two label sets, or none.", remedy="To look for doubtful labels in one, use --labels NAME."
        )
    result = labels(workspace, selection, a=sets[0], b=sets[1], models=model or (), at="saved" if saved else "default")
    if output:
        write_cases(workspace, result.disagreements(), output)
    return result
