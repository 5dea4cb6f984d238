"""Hugging Face pipelines that give every label's score: text classification, and zero-shot classification.

The default output, one `{label, score}` a case, is an ordinary table: see `importers.columns.top_labels`.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from cutline.importers.formats.tool import Record, Row, Tool, has, without
from cutline.importers.grid import Grid, Wanted


def _is_scored(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(has(item, "label", "score") for item in value)


def _scored(value: Any) -> Any:
    """A pipeline that is given one text wraps its list in another."""
    return value[0] if isinstance(value, list) and len(value) == 1 and isinstance(value[0], list) else value


def _is_zero_shot(record: Any) -> bool:
    return has(record, "labels", "scores") and all(isinstance(record[key], list) for key in ("labels", "scores"))


class HuggingFace(Tool):
    """The labels share a total of 1, or else each is a yes/no question of its own."""

    name = "Hugging Face"

    def __init__(self, wanted: Wanted) -> None:
        super().__init__(wanted)
        self.label_sets: set[frozenset[str]] = set()  # no more than two are kept
        self.over_one = self.under_one = self.listed_gold = False

    @staticmethod
    def recognises(record: Any) -> bool:
        if isinstance(record, dict) and "score" not in record:
            return _is_zero_shot(record) or sum(_is_scored(_scored(value)) for value in record.values()) == 1
        return _is_scored(_scored(record))

    def read(self, record: Any) -> Iterator[Row]:
        """Both shapes are sorted by score, so a label is known by its name and never by its place."""
        if isinstance(record, list):
            record = {"output": record}
        self.listed_gold |= isinstance(gold := record.get("gold"), list) and len(gold) != 1
        if _is_zero_shot(record):
            scores = self._seen(dict(zip(record["labels"], record["scores"], strict=True)))
            roles = {"options": scores, "state": record.get("sequence")}
            yield Row(without(record, "labels", "scores", "sequence"), roles)
            return
        key = next((key for key, value in record.items() if _is_scored(_scored(value))), "")
        listed = self._seen({item["label"]: item["score"] for item in _scored(record[key])}) if key else None
        if listed and len(listed) < len(_scored(record[key])):
            raise ValueError("a label comes twice")
        yield Row(without(record, key), {"options": listed})

    def _seen(self, scores: Record) -> Record:
        if scores and len(self.label_sets) < 2:
            self.label_sets.add(frozenset(scores))
        with suppress(TypeError, ValueError):  # the table's checks name a value that is no number
            total = sum(map(float, scores.values()))
            self.over_one |= total > 1.05
            self.under_one |= bool(scores) and total < 0.9
        return scores

    def settle(self, grid: Grid) -> None:
        """The top few of many labels total under 1 too, but they are not the same labels in every row."""
        if "options" in grid.preset and (
            self.over_one or self.listed_gold or (self.under_one and len(self.label_sets) == 1)
        ):
            grid.preset["metrics"] = grid.preset.pop("options")
