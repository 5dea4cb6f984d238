"""promptfoo's results, as JSON, JSON Lines or CSV. Each named metric is a question."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

from cutline.importers.formats.tool import Record, Row, Tool, dig, has, whole, without
from cutline.importers.grid import Grid
from cutline.schema.engine import literals

_OWN = (
    *("id", "testIdx", "promptId", "prompt", "provider", "response", "score", "success", "error", "failureReason"),
    *("namedScores", "gradingResult", "testCase", "latencyMs", "cost", "tokenUsage", "metadata"),
)
#: As `failureReason`: an assertion failed, which is an answer. promptfoo sets `error` for these too.
_FAILED_ASSERTION = 1
_MEAN = "no assertion names a metric, so the score is the mean of each test's assertions."


def _read(record: Record) -> Iterator[Row]:
    provider, usage = record["provider"], record.get("tokenUsage") or dig(record, "response", "tokenUsage")
    variables = record.get("vars") or dig(record, "testCase", "vars")
    failed = record.get("error") if whole(record.get("failureReason")) != _FAILED_ASSERTION else None
    roles = {
        "id": whole(record["testIdx"]),
        "model": provider if isinstance(provider, str) else provider.get("label") or provider["id"],
        "metrics": record.get("namedScores") or None,
        "score": None if failed else record.get("score"),
        "error": failed,
        "group": variables and hashlib.sha256(json.dumps(variables, sort_keys=True).encode()).hexdigest()[:16],
        "input_tokens": dig(usage, "prompt"),
        "output_tokens": dig(usage, "completion"),
        "cost": record.get("cost") or None,  # 0 where promptfoo knows no price
        "latency_ms": record.get("latencyMs"),
    }
    yield Row(
        without(record, *_OWN)
        | {"promptIdx": whole(record["promptIdx"]), "vars": variables, "metadata": dig(record, "testCase", "metadata")},
        roles,
    )


def _unwrap(document: Record) -> list[Any] | None:
    results = dig(document, "results", "results")
    return results if has(dig(results, 0), "testIdx") else None


def _settle(grid: Grid) -> None:
    """A provider with several prompts is several models, and tests with the same variables are repeats."""
    model, prompt = grid.preset_text("model"), grid.columns.pop("promptIdx")
    if several := [name for (name,) in grid.fetch(model, f"GROUP BY 1 HAVING count(DISTINCT {prompt}) > 1")]:
        named = f"CASE WHEN {model} IN ({literals(several)}) THEN {model} || ' prompt ' || {prompt} ELSE {model} END"
        grid.columns[grid.preset["model"]] = named
    if grid.fetch(f"count(DISTINCT {grid.preset_text('group')}) = count(DISTINCT {grid.preset_text('id')})")[0][0]:
        grid.drop_preset("group")
    if "metrics" in grid.preset:
        grid.drop_preset("score")
    else:
        grid.note("mean_score", _MEAN)


def recognise_table(grid: Grid) -> None:
    """In promptfoo's CSV, `Score` is the mean of all the assertions, and `Named Scores` has each metric."""
    if {"Status", "Score", "Named Scores"} <= grid.columns.keys():
        if grid.count(f"starts_with({grid.columns['Named Scores']}, '{{\"')"):
            column = f"metrics ({PROMPTFOO.name})"
            grid.columns[column] = grid.columns["Named Scores"]
            grid.tool, grid.preset = PROMPTFOO.name, {"metrics": column}
            grid.hidden |= {"Score", "Named Scores", *(name for name in grid.columns if name.startswith("Metric: "))}
        else:
            grid.note("mean_score", _MEAN)


PROMPTFOO = Tool("promptfoo", lambda record: has(record, "testIdx", "promptIdx", "provider"), _read, _unwrap, _settle)
