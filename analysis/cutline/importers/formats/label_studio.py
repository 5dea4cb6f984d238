"""Label Studio's JSON export. Each set of choices is a question, and each model version a model."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from cutline.importers.formats.tool import Record, Row, Tool, dig, has, whole
from cutline.importers.grid import Grid
from cutline.importers.values import YES_WORDS
from cutline.schema.engine import literal

_TIED = "annotators_tied"


def _is_set(flag: object) -> bool:
    return str(flag).lower() in YES_WORDS


def _choices(entry: Record) -> dict[str, Record]:
    return {result["from_name"]: result for result in entry.get("result") or () if dig(result, "value", "choices")}


def _label(result: Record) -> str:
    return " + ".join(sorted(map(str, result["value"]["choices"])))


def _gold(annotations: list[Record], question: str) -> tuple[str | None, bool]:
    """The annotation marked as ground truth, else the commonest; and whether a tie left none."""
    answered = [annotation for annotation in annotations if question in _choices(annotation)]
    counted = [annotation for annotation in answered if _is_set(annotation.get("ground_truth"))] or answered
    votes = Counter(_label(_choices(annotation)[question]) for annotation in counted).most_common(2)
    tied = len(votes) == 2 and votes[0][1] == votes[1][1]
    return (None if tied or not votes else votes[0][0]), tied


def _read(task: Record) -> Iterator[Row]:
    annotations = [
        annotation for annotation in task.get("annotations") or () if not _is_set(annotation.get("was_cancelled"))
    ]
    # An export may list predictions only by their ids. A version that predicted twice stands by its last.
    predictions = {entry.get("model_version"): entry for entry in task.get("predictions") or () if has(entry, "result")}
    questions = dict.fromkeys(name for entry in (*annotations, *predictions.values()) for name in _choices(entry))
    for question in questions:
        gold, tied = _gold(annotations, question)
        fields = {"data": task["data"], _TIED: tied or None}
        case = {"id": whole(task.get("id")), "question": question, "gold": gold, "state": dig(task, "data", "text")}
        answers = [(version, entry) for version, entry in predictions.items() if question in _choices(entry)]
        for version, entry in answers:
            result = _choices(entry)[question]
            top = result.get("score", entry.get("score"))
            yield Row(fields, case | {"model": version or None, "prediction": _label(result), "top": top})
        if not answers:
            yield Row(fields, case)


def _settle(grid: Grid) -> None:
    if "model" in grid.preset:  # a task with no prediction is one that the model left unscored
        model = grid.preset_text("model")
        unnamed = f"CASE WHEN {grid.preset_text('prediction')} IS NULL THEN {literal(grid.distinct(model)[0])} END"
        grid.columns[grid.preset["model"]] = f"coalesce({model}, {unnamed}, {literal(grid.stem)})"
    if "state" in grid.preset:
        grid.hidden.add("data.text")
    tied = grid.columns.pop(_TIED)
    if count := grid.fetch(f"count(DISTINCT {grid.preset_text('id')})", f"WHERE {tied} IS NOT NULL")[0][0]:
        grid.note("annotators_tied", f"{count:,} task(s) have no gold, because their annotators are evenly divided.")


def _recognises(task: Any) -> bool:
    return isinstance(dig(task, "data"), dict) and any(
        isinstance(task.get(key), list) for key in ("annotations", "predictions")
    )


LABEL_STUDIO = Tool("Label Studio", _recognises, _read, settle=_settle)
