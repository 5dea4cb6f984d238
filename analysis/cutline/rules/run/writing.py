"""From a result straight to a policy file, with nothing saved in the workspace."""

from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from cutline.policy import Policy
from cutline.rules.preset import Result
from cutline.rules.reading import scale_notices
from cutline.rules.run.whole_policy import DraftPolicy
from cutline.rules.saved.export import write_file
from cutline.schema.results import Notice

R = TypeVar("R", bound=Result | DraftPolicy)


def written(result: R, path: Path) -> R:
    if isinstance(result, DraftPolicy):
        rules = tuple(row.choice.rule() for row in result.rules if row.choice)
    else:
        rules = (result.rule(),) if result.feasible else ()
    if not rules:
        return replace(result, warnings=(*result.warnings, Notice("not_saved", f"Nothing was written to {path}.")))
    write_file(path, Policy(rules).dumps())
    return replace(
        result, summary=f"{result.summary} Wrote {path}.", warnings=(*result.warnings, *scale_notices(rules))
    )
