"""Rewrites the lists of answers in OpenAI Decisions replies as System One answers, like `policy.listed_answers`."""

from cutline.importers.formats.decision_logs import TOOL, read_decision_log
from cutline.importers.formats.json_records import ANSWERS_SHAPE
from cutline.importers.grid import Check, Grid, parsed
from cutline.importers.options import ImportOptions
from cutline.schema.engine import literal
from cutline.schema.tables import UNNAMED

_LISTED_SHAPE = (
    "STRUCT(name VARCHAR, type VARCHAR, probability VARCHAR, choice VARCHAR, score VARCHAR, confidence VARCHAR, "
    "probabilities STRUCT(value VARCHAR, probability VARCHAR)[])[]"
)
_TYPES = "('predicate', 'choice', 'score', 'refusal')"
_OPTIONS = "list_transform(answer.probabilities, lambda entry: entry.value)"
_SHARES = "list_transform(answer.probabilities, lambda entry: entry.probability)"
_ANSWER = f"""{{
    type: CASE WHEN answer.type = 'predicate' THEN 'noul' ELSE answer.type END, probability: answer.probability,
    choice: answer.choice, score: answer.score, confidence: answer.confidence,
    probabilities: CASE WHEN len(answer.probabilities) > 0 THEN map({_OPTIONS}, {_SHARES}) END}}"""


def read_decisions(grid: Grid, options: ImportOptions) -> None:
    """Rewrite each `answers` column that holds such lists, unless the user has mapped a field inside it."""
    read_decision_log(grid, options)
    if grid.tool == TOOL:
        return
    for column, text in list(grid.columns.items()):
        if column.rpartition(".")[2] != "answers" or any(field.startswith(f"{column}.") for _, field in options.map):
            continue
        listed = f"CASE WHEN starts_with({text}, '[') THEN {parsed(text, _LISTED_SHAPE)} END"
        if not grid.fetch("1", f"WHERE ({listed})[1].type IN {_TYPES} LIMIT 1"):
            continue
        lone = literal(options.question or UNNAMED)
        name = f"coalesce(nullif(answer.name, ''), CASE WHEN len({listed}) = 1 THEN {lone} ELSE (n - 1)::VARCHAR END)"
        names = f"list_transform({listed}, lambda answer, n: {name})"
        grid.refuse(_checks(text, listed, names))
        answers = f"list_transform({listed}, lambda answer: {_ANSWER})"
        grid.columns[column] = (
            f"CASE WHEN len({listed}) > 0 THEN to_json(map({names}, {answers}))::VARCHAR ELSE {text} END"
        )
        if column == "answers" and grid.answers:
            grid.answers = f"coalesce({grid.answers}, {parsed(grid.columns[column], ANSWERS_SHAPE)})"


def _checks(text: str, listed: str, names: str) -> list[Check]:
    repeated = f"list_filter({listed}, lambda answer: list_unique({_OPTIONS}) < len(answer.probabilities))"
    return [
        Check(f"list_unique({names}) < len({listed})", names, "The answers are named {}.", "Give each its own name."),
        Check(f"len({repeated}) > 0", text, "An option has no value, or comes twice, in {}.", "List each option once."),
    ]
