"""DeepEval's test runs. Each metric is a question."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from typing import Any

from cutline.importers.formats.tool import Record, Row, Tool, has, without
from cutline.importers.grid import Grid, Wanted, quoted
from cutline.policy.signals import complement, yes_or_no
from cutline.schema.errors import InputError
from cutline.schema.tables import YES

_OWN = ("name", "input", "success", "metricsData", "order", "flaky", "runDuration", "evaluationCost", "trace", "turns")
#: Older releases score these by how much of the harm there is, and newer ones by how little.
_HARMS = ("toxicity", "bias", "hallucination", "misuse")


class DeepEval(Tool):
    name = "DeepEval"

    def __init__(self, wanted: Wanted) -> None:
        super().__init__(wanted)
        self.names: Counter[str] = Counter()
        self.inputs: set[tuple[str, str]] = set()
        self.high_passes: dict[str, set[bool]] = {}  # by harm, what its rows show
        self.turned: list[str] = []
        self.learned = False
        self.count = 0

    @staticmethod
    def recognises(record: Any) -> bool:
        return has(record, "name", "metricsData")

    @staticmethod
    def unwrap(document: Record) -> list[Any] | None:
        run = document.get("testRunData", document)
        if not has(run, "testCases"):
            return None
        cases = [*run["testCases"], *(run.get("conversationalTestCases") or ())]
        return cases if any(has(case, "metricsData") for case in cases) else None

    def read(self, case: Record) -> Iterator[Row]:
        """The time and the cost are those of the metrics, which are the judges here."""
        results, state = case.get("metricsData") or (), case.get("input") or case.get("turns")
        metrics = {result["name"]: self._score(result) for result in results}
        if len(metrics) < len(results):
            raise ValueError("two metrics have one name")
        roles = {
            "id": self._id(str(case["name"]), hashlib.sha256(repr(state).encode()).hexdigest()[:8]),
            "metrics": metrics or None,
            "state": state,
            "version": next(filter(None, (result.get("evaluationModel") for result in results)), None),
            "cost": case.get("evaluationCost"),
        }
        yield Row(without(case, *_OWN), roles)

    def _id(self, name: str, digest: str) -> str:
        """Under pytest, unnamed cases share their test's name. Their inputs tell them apart, or else their order."""
        if not self.learned:
            self.names[name] += 1
            self.inputs.add((name, digest))
            return name
        self.count += 1
        if self.names[name] == 1:
            return name
        return f"{name}/{digest if len(self.inputs) == self.names.total() else self.count}"

    def _score(self, result: Record) -> object:
        name, score = result["name"], None if result.get("error") else result.get("score")
        if score is None or name.lower() not in _HARMS:
            return score
        shown = self.high_passes.setdefault(name, set())
        threshold, passed = result.get("threshold"), yes_or_no(str(result.get("success")))
        if threshold is not None and passed:
            score, threshold = float(score), float(threshold)
            if score != threshold:
                shown.add((score > threshold) == (passed == YES))
            elif threshold in (0, 1):  # in strict mode, only the best score passes
                shown.add(threshold == 1)
        return complement(float(score)) if name in self.turned else score

    def learn(self) -> bool:
        unclear = [name for name, shown in self.high_passes.items() if len(shown) != 1]
        if unclear and "score" not in self.wanted.roles:
            raise InputError(
                f"DeepEval's releases score {quoted(unclear)} in opposite ways, and the fields 'success' and "
                "'threshold' do not show one way here.",
                remedy="Export each run by itself, with those fields.",
            )
        self.turned, self.learned = [name for name, shown in self.high_passes.items() if shown == {True}], True
        return bool(self.turned) or len(self.names) < self.names.total()

    def settle(self, grid: Grid) -> None:
        if self.turned:
            message = f"a high {quoted(self.turned)} passes here, so 1 minus it is stored: a high score means the harm."
            grid.note("turned_round", message)
