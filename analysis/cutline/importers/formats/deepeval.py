"""DeepEval's test runs. Each metric is a question."""

from collections.abc import Iterator
from typing import Any

from cutline.importers.formats.tool import Record, Row, Tool, has, without

_OWN = ("name", "input", "success", "metricsData", "order", "flaky", "runDuration", "evaluationCost", "trace", "turns")


def _unwrap(document: Record) -> list[Any] | None:
    run = document.get("testRunData", document)
    if not has(run, "testCases"):
        return None
    cases = [*run["testCases"], *(run.get("conversationalTestCases") or ())]
    return cases if any(has(case, "metricsData") for case in cases) else None


def _read(case: Record) -> Iterator[Row]:
    """The time and the cost are those of the metrics, which are the judges here."""
    results = case.get("metricsData") or ()
    metrics = {result["name"]: None if result.get("error") else result.get("score") for result in results}
    if len(metrics) < len(results):
        raise ValueError("two metrics have one name")
    roles = {
        "id": case["name"],
        "metrics": metrics or None,
        "state": case.get("input") or case.get("turns"),
        "version": next(filter(None, (result.get("evaluationModel") for result in results)), None),
        "cost": case.get("evaluationCost"),
    }
    yield Row(without(case, *_OWN), roles)


DEEPEVAL = Tool("DeepEval", lambda case: has(case, "name", "metricsData"), _read, _unwrap)
