"""Label Studio's JSON export. Each set of choices is a question, and each model version a model."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from cutline.importers.formats.tool import Record, Row, Tool, dig, has, whole
from cutline.importers.grid import Grid, Wanted, quoted
from cutline.importers.values import YES_WORDS
from cutline.schema.engine import literal
from cutline.schema.tables import DEFAULT_LABELS, NO, YES

#: A question: its name, the control that asks it, and for a box that may be ticked or not, that box.
_Asked = tuple[str, str, str | None]


def _is_set(flag: object) -> bool:
    return str(flag).lower() in YES_WORDS


def _results(entry: Record) -> dict[str, Record]:
    return {result["from_name"]: result for result in entry.get("result") or () if dig(result, "value", "choices")}


def _ticked(result: Record | None) -> list[str]:
    """A taxonomy's choice is a path."""
    choices = dig(result, "value", "choices") or ()
    return [" > ".join(map(str, choice)) if isinstance(choice, list) else str(choice) for choice in choices]


class LabelStudio(Tool):
    """Where several choices may be ticked, or there is only one, each is a box: left unticked, it means no."""

    name = "Label Studio"

    def __init__(self, wanted: Wanted) -> None:
        super().__init__(wanted)
        self.choices: dict[str, dict[str, None]] = {}  # by control
        self.multiple: set[str] = set()  # the controls in which several choices were ticked at once
        self.scores: dict[object, Counter[object]] = {}  # by model version
        self.has_raters = False
        self.asked: list[_Asked] = []  # known after the first pass
        self.tied: dict[object, None] = {}

    @staticmethod
    def recognises(record: Any) -> bool:
        listed = (isinstance(dig(record, key), list) for key in ("annotations", "predictions"))
        return isinstance(dig(record, "data"), dict) and any(listed)

    def read(self, task: Record) -> Iterator[Row]:
        annotations = [entry for entry in task.get("annotations") or () if not _is_set(entry.get("was_cancelled"))]
        # An export may list predictions only by their ids. A version that predicted twice stands by its last.
        predictions = {e.get("model_version"): e for e in task.get("predictions") or () if has(e, "result")}
        if not self.asked:
            self._survey(annotations, predictions)
        fields = {"data": task["data"]}
        for question, control, box in self.asked:
            case = {"id": whole(task.get("id")), "question": question, "state": dig(task, "data", "text")}
            votes = [(entry, label) for entry in annotations if (label := self._label(entry, control, box))]
            case["gold"] = self._gold(case["id"], votes)
            answers = {v: label for v, entry in predictions.items() if (label := self._label(entry, control, box))}
            for version, label in answers.items():
                top = self._top(version, predictions[version], control)
                yield Row(fields, case | {"model": version or None, "prediction": label, "top": top})
            if votes and not answers:
                yield Row(fields, case)
            by_rater = {_rater(entry): label for entry, label in votes if self.has_raters}
            for rater, label in by_rater.items():
                if rater is not None:
                    yield Row(fields, case | {"gold": label, "label_set": f"annotator {rater}"})

    def _survey(self, annotations: list[Record], predictions: dict[object, Record]) -> None:
        self.has_raters |= len(set(map(_rater, annotations))) > 1
        for entry in (*annotations, *predictions.values()):
            for control, result in _results(entry).items():
                self.choices.setdefault(control, {}).update(dict.fromkeys(ticked := _ticked(result)))
                self.multiple |= {control} if len(ticked) > 1 else set()
        for version, entry in predictions.items():
            seen = self.scores.setdefault(version, Counter())
            seen.update({result.get("score", entry.get("score")) for result in _results(entry).values() or [{}]})

    def learn(self) -> bool:
        for control, choices in self.choices.items():
            picked = [choice for choice in choices if choice.lower() in map(str.lower, self.wanted.positive)]
            if control not in self.multiple and len(choices) > 1:
                self.asked.append((control, control, None))
            elif len(picked) == 1 or len(choices) == 1:
                self.asked.append((control, control, (picked or list(choices))[0]))
            else:
                prefix = f"{control}." * (len(self.choices) > 1)
                self.asked += [(prefix + choice, control, choice) for choice in choices]
        return True

    def _label(self, entry: Record, control: str, box: str | None) -> str | None:
        ticked = _ticked(_results(entry).get(control))
        if box is None:
            return next(iter(ticked), None)
        if self.wanted.positive:
            return box if box in ticked else f"not {box}"
        return YES if box in ticked else NO

    def _top(self, version: object, entry: Record, control: str) -> object:
        """A score that is the same throughout is a default, and one for several boxes is the probability of none."""
        scores = self.scores[version]
        is_default = len(scores) == 1 and (scores.total() >= 10 or not any(scores))
        if is_default or control in self.multiple:
            return None
        return _results(entry).get(control, {}).get("score", entry.get("score"))

    def _gold(self, task: object, votes: list[tuple[Record, str]]) -> str | None:
        """The annotation marked as ground truth, else the commonest."""
        counted = [label for entry, label in votes if _is_set(entry.get("ground_truth"))]
        ranked = Counter(counted or [label for _, label in votes]).most_common(2)
        if len(ranked) == 2 and ranked[0][1] == ranked[1][1]:
            self.tied[task] = None
            return None
        return ranked[0][0] if ranked else None

    def settle(self, grid: Grid) -> None:
        if "model" in grid.preset:  # a task with no prediction is one that the model left unscored
            model = grid.preset_text("model")
            first = f"CASE WHEN {grid.preset_text('prediction')} IS NULL THEN {literal(grid.distinct(model)[0])} END"
            grid.columns[grid.preset["model"]] = f"coalesce({model}, {first}, {literal(grid.stem)})"
        if "top" in grid.preset:
            grid.optional_top = True
        if "label_set" in grid.preset:
            grid.answering = f"{grid.preset_text('label_set')} IS NULL"
            grid.columns[grid.preset["label_set"]] = f"coalesce({grid.preset_text('label_set')}, '{DEFAULT_LABELS}')"
        if "state" in grid.preset:
            grid.hidden.add("data.text")
        if self.tied:
            message = f"{len(self.tied):,} task(s) have no gold, because their annotators are evenly divided"
            grid.note("annotators_tied", f"{message}: {quoted(self.tied, 20)}.")


def _rater(annotation: Record) -> object:
    who = annotation.get("completed_by")
    return who.get("email", who.get("id")) if isinstance(who, dict) else whole(who)
