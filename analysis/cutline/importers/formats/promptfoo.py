"""promptfoo's results, as JSON, JSON Lines or CSV. Each named metric is a question."""

import hashlib
import json
import re
from collections.abc import Iterator
from typing import Any

from cutline.importers.formats.tool import Record, Row, Tool, dig, has, is_labels, verdict, whole, without, wrong_label
from cutline.importers.grid import Grid, Wanted, quoted
from cutline.policy.signals import yes_or_no
from cutline.schema.engine import literal, literals
from cutline.schema.tables import YES

_OWN = (
    *("id", "testIdx", "promptId", "prompt", "provider", "response", "score", "success", "error", "failureReason"),
    *("namedScores", "gradingResult", "testCase", "latencyMs", "cost", "tokenUsage", "metadata"),
)
#: As `failureReason`: an assertion failed, which is an answer. promptfoo sets `error` for these too.
_FAILED_ASSERTION = 1
_MEAN = "no assertion names a metric, so the score is the mean of each test's assertions."
_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
#: The CSV keeps only the reason of a judge that failed.
_GRADER_FAILED = r"^(API (call )?error|Error: |No output|Could not extract JSON|llm-rubric produced malformed)"
#: Assertions that compare the output with a value.
_COMPARING = ("equals", "contains", "icontains", "starts-with")


class Promptfoo(Tool):
    """An assertion whose value is each test's own says "correct", not "yes". The output is then the answer."""

    name = "promptfoo"

    def __init__(self, wanted: Wanted) -> None:
        super().__init__(wanted)
        self.expected: dict[str, dict[str, None]] = {}  # by metric, the first values that outputs were compared with
        self.metrics: set[str] = set()
        self.matching: list[str] = []

    @staticmethod
    def recognises(record: Any) -> bool:
        return has(record, "testIdx", "promptIdx", "provider")

    @staticmethod
    def unwrap(document: Record) -> list[Any] | None:
        results = dig(document, "results", "results")
        return results if has(dig(results, 0), "testIdx") else None

    def read(self, record: Record) -> Iterator[Row]:
        provider, usage = record["provider"], record.get("tokenUsage") or dig(record, "response", "tokenUsage")
        variables = record.get("vars") or dig(record, "testCase", "vars")
        failed = record.get("error") if whole(record.get("failureReason")) != _FAILED_ASSERTION else None
        roles = {
            "id": whole(record["testIdx"]),
            "model": provider if isinstance(provider, str) else provider.get("label") or provider["id"],
            "error": failed,
            "group": variables and hashlib.sha256(json.dumps(variables, sort_keys=True).encode()).hexdigest()[:16],
            "input_tokens": dig(usage, "prompt"),
            "output_tokens": dig(usage, "completion"),
            "cost": record.get("cost") or None,  # 0 where promptfoo knows no price
            "latency_ms": record.get("latencyMs"),
        }
        own = {"promptIdx": whole(record["promptIdx"]), "vars": variables}
        fields = without(record, *_OWN) | own | {"metadata": dig(record, "testCase", "metadata")}
        yield Row(fields, roles | ({} if failed else self._answers(record, variables or {})))

    def _answers(self, record: Record, variables: Record) -> Record:
        metrics, score, compared = dict(record.get("namedScores") or {}), record.get("score"), {}
        self.metrics |= metrics.keys()
        for result in _assertions(record.get("gradingResult")):
            assertion = result.get("assertion") or {}
            metric = assertion.get("metric") or ""
            if dig(result, "metadata", "graderError"):  # the judge failed, and promptfoo wrote 0
                metrics, score = metrics | ({metric: None} if metric else {}), None
            if assertion.get("type") in _COMPARING:
                value = _VARIABLE.sub(lambda name: str(variables.get(name[1], name[0])), str(assertion.get("value")))
                compared[metric] = value, yes_or_no(str(result.get("pass"))) == YES
                if len(seen := self.expected.setdefault(metric, {})) < 100:
                    seen[value] = None
        if not self.matching or self.metrics - {*self.matching}:
            return {"metrics": without(metrics, *self.matching) or None, "score": score}
        if self.matching[0] not in compared:
            return {}
        (value, passed), labels = compared[self.matching[0]], self.expected[self.matching[0]]
        said = verdict(str(dig(record, "response", "output") or ""))
        return {"prediction": value if passed else wrong_label(value, said, labels), "gold": value}

    def learn(self) -> bool:
        self.matching = [metric for metric, values in self.expected.items() if len(values) > 1 and is_labels(values)]
        return bool(self.matching)

    def settle(self, grid: Grid) -> None:
        """A provider with several prompts is several models, and tests with the same variables are repeats."""
        model, prompt = grid.preset_text("model"), grid.columns.pop("promptIdx")
        if several := [name for (name,) in grid.fetch(model, f"GROUP BY 1 HAVING count(DISTINCT {prompt}) > 1")]:
            named = (
                f"CASE WHEN {model} IN ({literals(several)}) THEN {model} || ' prompt ' || {prompt} ELSE {model} END"
            )
            grid.columns[grid.preset["model"]] = named
        if grid.fetch(f"count(DISTINCT {grid.preset_text('group')}) = count(DISTINCT {grid.preset_text('id')})")[0][0]:
            grid.drop_preset("group")
        if "metrics" in grid.preset:
            grid.drop_preset("score")
            if unused := list(filter(None, self.matching)):
                message = f"left out {quoted(unused)}, which only compare the output with the expected one."
                grid.note("matching_left_out", message)
        elif "score" in grid.preset:
            grid.note("mean_score", _MEAN)


def _assertions(result: object) -> Iterator[Record]:
    """The results of a test's assertions, which may come in sets."""
    for part in dig(result, "componentResults") or ():
        yield part
        yield from _assertions(part)


def recognise_table(grid: Grid) -> None:
    """In promptfoo's CSV, `Score` is the mean of all the assertions, and `Named Scores` has each metric."""
    if not {"Status", "Score", "Named Scores"} <= grid.columns.keys():
        return
    reason = f"regexp_matches({grid.get('Grader Reason')}, {literal(_GRADER_FAILED)})"
    failed = f"{grid.columns['Status']} = 'ERROR' OR ({grid.columns['Status']} = 'FAIL' AND {reason})"
    grid.tool = Promptfoo.name
    grid.add_preset("error", f"CASE WHEN {failed} THEN 'the provider or the judge failed' END")
    if grid.count(f"starts_with({grid.columns['Named Scores']}, '{{\"')"):
        grid.add_preset("metrics", grid.columns["Named Scores"])
        grid.hidden |= {"Score", "Named Scores", *(name for name in grid.columns if name.startswith("Metric: "))}
    else:
        grid.note("mean_score", _MEAN)
