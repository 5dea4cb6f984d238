"""Hugging Face pipelines that give every label's score: text classification, and zero-shot classification.

The default output, one `{label, score}` a case, is an ordinary table: see `importers.top_labels`.
"""

from collections.abc import Iterator
from typing import Any

from cutline.importers.formats.tool import Row, Tool, has, without
from cutline.importers.grid import Grid
from cutline.importers.values import entries, number


def _is_scored(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(has(item, "label", "score") for item in value)


def _scored(value: Any) -> Any:
    """A pipeline that is given one text wraps its list in another."""
    return value[0] if isinstance(value, list) and len(value) == 1 and isinstance(value[0], list) else value


def _is_zero_shot(record: Any) -> bool:
    return has(record, "labels", "scores") and all(isinstance(record[key], list) for key in ("labels", "scores"))


def _recognises(record: Any) -> bool:
    if isinstance(record, dict) and "score" not in record:
        return _is_zero_shot(record) or sum(_is_scored(_scored(value)) for value in record.values()) == 1
    return _is_scored(_scored(record))


def _read(record: Any) -> Iterator[Row]:
    """Both shapes are sorted by score, so a label is known by its name and never by its place."""
    if isinstance(record, list):
        record = {"output": record}
    if _is_zero_shot(record):
        scores = dict(zip(record["labels"], record["scores"], strict=True))
        yield Row(without(record, "labels", "scores", "sequence"), {"options": scores, "state": record.get("sequence")})
        return
    key = next((key for key, value in record.items() if _is_scored(_scored(value))), "")
    listed = {item["label"]: item["score"] for item in _scored(record[key])} if key else None
    if listed and len(listed) < len(_scored(record[key])):
        raise ValueError("a label comes twice")
    yield Row(without(record, key), {"options": listed})


def _settle(grid: Grid) -> None:
    """Scores that total more than 1 are from a multi-label model, where each label is a question of its own."""
    _, scores = entries(grid.preset_text("options"))
    if grid.count(f"list_sum(list_transform({scores}, lambda cell: {number('cell')})) > 1.05"):
        grid.preset["metrics"] = grid.preset.pop("options")


HUGGING_FACE = Tool("Hugging Face", _recognises, _read, settle=_settle)
