import json as json_module
import warnings
from typing import Any

from cutline.schema.wording import plural
from cutline.store.workspace import Workspace

#: More rows than this are counted, not printed, unless the output is JSON.
MOST_SHOWN = 1000


def command(workspace: Workspace, query: str, json: bool) -> dict[str, Any]:
    """Run a SELECT over the views: cases, questions, labels, answers, scored, failures, requests, counts and steps."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # the damage is part of the result here
        frame = workspace.sql(query)
    shown = frame if json else frame.head(MOST_SHOWN)
    rows = [
        {name: _plain(value) for name, value in zip(frame.columns, row, strict=True)}
        for row in shown.astype(object).where(shown.notna(), None).itertuples(index=False)
    ]
    if json:
        return {"n": len(frame), "columns": list(frame.columns), "rows": rows, "warnings": workspace.damage()}
    more = f"; the first {MOST_SHOWN:,} follow" if len(frame) > MOST_SHOWN else ""
    texts = [
        {k: v if v is None or isinstance(v, str) else json_module.dumps(v) for k, v in row.items()} for row in rows
    ]
    return {"summary": f"{plural(len(frame), 'row')}{more}.", "rows": texts, "warnings": workspace.damage()}


def _plain(value: object) -> object:
    """Lists and maps stay such; dates and other special types become text."""
    return json_module.loads(json_module.dumps(value, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v)))
