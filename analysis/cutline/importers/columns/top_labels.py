"""Finds a `score` that is the probability of whichever label was predicted, as many pipelines write it."""

import re
from dataclasses import dataclass

from cutline.importers import values
from cutline.importers.columns.mapping import Mapping
from cutline.importers.grid import fold
from cutline.importers.values import NULL
from cutline.policy.served import SLACK

_PREDICTION = re.compile(r"(top|y)?(pred(icted|iction)?)?(label|class|category)?|verdict|answer|choice|output|result")
_COLUMNS_TRIED, _MOST_LABELS = 30, 1000


@dataclass(frozen=True)
class TopLabel:
    column: str
    #: Otherwise the column might as well be the gold, or an ordinary slice.
    certain: bool


def top_label(mapping: Mapping, score: str, scale: str) -> TopLabel | None:
    """Among k labels the top probability is never under 1/k, and no threshold on it gives the label."""
    if scale not in ("probability", "percent", "logprob"):
        return None
    grid, gold = mapping.grid, mapping.text("gold") if len(mapping.columns("gold")) == 1 else NULL
    free = [name for name in mapping.unused() if name != score]
    named = [name for name in free if fold(name) and _PREDICTION.fullmatch(fold(name))]
    if not named and (gold == NULL or not free):
        return None
    number = values.scaled(grid.columns[score], scale)
    p = values.probability(number, scale)
    [(lowest, highest)] = grid.fetch(f"min({p}) FILTER ({p} > 0), max({number})")  # 0 may stand for a failure
    if lowest is None or highest > 1 + SLACK:
        return None
    answers = {word.lower() for word in grid.distinct(gold, most=_MOST_LABELS)} if gold != NULL else set()
    others = [name for name in free if name not in named] if lowest * len(answers) >= 1 else []
    for column in [*named, *others][:_COLUMNS_TRIED]:
        label = f"lower({mapping.cell(column)})"
        seen = set(grid.distinct(label, most=_MOST_LABELS))
        if all(map(values.is_yes_no, seen)) and lowest * max(2, len(seen | answers)) < 1 - 1e-6:
            continue  # as below, but without reading a score
        rest = f"WHERE {label} IS NOT NULL AND {p} > 0 GROUP BY 1 ORDER BY 2, 3 LIMIT {_MOST_LABELS}"
        ranges = grid.fetch(f"{label}, min({p}), max({p})", rest)
        words = {word for word, _, _ in ranges}
        two_sided = all(map(values.is_yes_no, words))
        worded = not two_sided and not any(re.fullmatch(r"[-\d.,]+", word) for word in words)
        if (
            not words
            or len(words) == _MOST_LABELS
            or (len(ranges) == 2 and ranges[0][2] < ranges[1][1] and lowest < 0.5)
        ):
            continue
        if worded and gold == NULL and set(map(fold, grid.columns)) == {"label", "score"} and grid.unit != "line":
            return TopLabel(column, certain=True)
        alike = words <= answers or (two_sided and all(map(values.is_yes_no, answers)))
        if lowest * max(2, len(words | answers if alike else words)) < 1 - 1e-6:
            continue
        if column in named and answers and (alike or len(words) > 1):
            return TopLabel(column, certain=alike or len(words) == 2)
        if column in named and not answers:
            return TopLabel(column, certain=worded and lowest >= 0.5)
        if alike and len(words) > 1 and grid.count(f"{label} = lower({gold})") > 0.7 * grid.count():
            return TopLabel(column, certain=False)
    return None
