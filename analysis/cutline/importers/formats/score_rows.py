"""A row for each score, a judge's or a person's, as Langfuse, Phoenix and OpenTelemetry write them.

Each row becomes a System One record, since one file may hold numbers for one question and labels for another.
"""

from dataclasses import dataclass

from cutline.importers import values
from cutline.importers.grid import Grid, fold, quoted
from cutline.importers.options import ANSWER_ROLES, ImportOptions
from cutline.schema.engine import literal
from cutline.schema.options import Option


@dataclass(frozen=True)
class _Layout:
    """The names that a tool's columns may have."""

    tool: str
    case: tuple[str, ...]
    name: tuple[str, ...]
    number: tuple[str, ...]
    label: tuple[str, ...]
    kind: tuple[str, ...] = ()  # who gave the score
    rater: tuple[str, ...] = ()
    part: tuple[str, ...] = ()  # of the case, where one has several scores of a name
    error: tuple[str, ...] = ()


def _event(*names: str) -> tuple[str, ...]:
    return tuple(prefix + name for name in names for prefix in ("", "attributes."))


_LAYOUTS = (
    _Layout(
        "Langfuse",
        case=("trace_id", "session_id"),
        name=("name",),
        number=("value",),
        label=("string_value",),
        kind=("source",),
        rater=("author_user_id",),
        part=("observation_id",),
    ),
    _Layout(
        "Phoenix",
        case=("span_id", "context.span_id", "trace_id"),
        name=("annotation_name", "name"),
        number=("score", "result.score"),
        label=("label", "result.label"),
        kind=("annotator_kind",),
        rater=("user_id", "identifier"),
        part=("document_position",),
    ),
    _Layout(
        "OpenTelemetry",
        case=("span_id", *_event("gen_ai.response.id"), "trace_id"),
        name=_event("gen_ai.evaluation.name"),
        number=_event("gen_ai.evaluation.score.value"),
        label=_event("gen_ai.evaluation.score.label"),
        error=_event("error.type"),
    ),
)
_PEOPLE, _MODELS = ("ANNOTATION", "HUMAN"), ("EVAL", "API", "LLM", "CODE", "DECISION", "AGENT")
#: These describe the score, not its case.
_OF_THE_SCORE = ("id", "datatype", "comment", "explanation", "configid", "queueid", "source", "updatedat", "result")


def read_score_rows(grid: Grid, options: ImportOptions) -> None:
    """Unless the user maps an answer of their own."""
    if grid.tool or any(any(options.mapped(role)) for role in ANSWER_ROLES):
        return
    names = set(map(fold, grid.columns))

    def has(*alternatives: tuple[str, ...]) -> bool:
        return all(not own or any(fold(name) in names for name in own) for own in alternatives)

    for layout in _LAYOUTS:
        if has(layout.case, layout.name, layout.kind, layout.number + layout.label):
            known = values.among(f"upper({grid.get(*layout.kind)})", _PEOPLE + _MODELS)
            if not layout.kind or not grid.count(f"NOT {known}"):
                _rewrite(grid, layout, options)
                return


def _rewrite(grid: Grid, layout: _Layout, options: ImportOptions) -> None:
    def text(names: tuple[str, ...]) -> str:
        return f"coalesce({', '.join(values.trimmed(grid.get(name)) for name in names or [''])})"

    name, kind, label = text(layout.name), f"upper({text(layout.kind)})", text(layout.label)
    declared = f"coalesce(upper({grid.get('data_type')}), '')"
    number = f"CASE WHEN {declared} NOT IN ('CATEGORICAL', 'TEXT') THEN {text(layout.number)} END"
    is_person = f"coalesce({values.among(kind, _PEOPLE)}, false)"
    rows = _wanted_rows(grid, options, name, f"{name} IS NOT NULL AND {declared} <> 'TEXT'")
    # A question is yes/no where a model gave it numbers.
    scored = grid.distinct(f"CASE WHEN NOT {is_person} AND {number} IS NOT NULL THEN {name} END")
    is_scored = values.among(name, scored) if scored else "false"
    if options.scale == "raw":
        rows += f" AND ({is_scored} OR {is_person})"
    judged = grid.distinct(f"CASE WHEN NOT {is_person} THEN {name} END")
    case, who = text(layout.case), f"CASE WHEN {is_person} THEN {text(layout.rater)} ELSE {kind} END"
    whole_case = f"hash({case}, {name}, {who})"
    if grid.fetch(f"count(DISTINCT hash({whole_case}, {text(layout.part)})) > count(DISTINCT {whole_case})")[0][0]:
        case = f"concat_ws('/', {case}, {text(layout.part)})"
    # A judge that scored a case again stands by its latest score.
    when = text(("updated_at", "timestamp", "created_at"))
    latest = f"rank() OVER (PARTITION BY {case}, {name}, {who} ORDER BY {when} DESC) = 1 OR {is_person}"
    grid.relation = f"(FROM {grid.relation} WHERE {rows} QUALIFY {latest})"

    gold = f"CASE WHEN {is_scored} THEN coalesce({number}, {label}) ELSE coalesce({label}, {number}) END"
    if options.positives and not values.comparison(options.positives):  # it names a label, if any row has that one
        named = values.among(f"lower({label})", values.spellings(options.positives))
        gold = f"coalesce({label}, {number})" if grid.count(named) else gold
    type_ = f"CASE WHEN {is_scored} THEN 'noul' WHEN {values.among(name, judged or [''])} THEN 'choice' END"
    fields = f"'type', {type_}, 'noul', {number}, 'choice', CASE WHEN NOT {is_scored} THEN {label} END"
    answer = f"json_object({fields}, 'error', {text(layout.error)})"
    answer = f"CASE WHEN {text(layout.error)} IS NULL THEN {answer} ELSE json_object('error', {text(layout.error)}) END"

    own = {fold(column) for names in vars(layout).values() if isinstance(names, tuple) for column in names}
    grid.hidden |= {c for c in grid.columns if fold(c) in own or fold(c.partition(".")[0]) in _OF_THE_SCORE}
    grid.tool, grid.responses, grid.answering = layout.tool, True, f"NOT {is_person}"
    grid.add_preset("id", case)
    if judged:
        grid.columns["answers"] = f"CASE WHEN NOT {is_person} THEN json_object({name}, {answer})::VARCHAR END"
    grid.columns["questions"] = f"json_object({name}, json_object('type', {type_}))::VARCHAR"
    if grid.count(is_person):
        grid.add_preset("gold", f"CASE WHEN {is_person} THEN json_object({name}, {gold})::VARCHAR END")
        grid.add_preset("rater", f"CASE WHEN {is_person} THEN {text(layout.rater)} END")


def _wanted_rows(grid: Grid, options: ImportOptions, name: str, rows: str) -> str:
    if not options.question:
        return rows
    if options.question not in (names := grid.distinct(name)):
        remedy = f"Give {Option('question')} one of {quoted(names, 30)}, or leave it out to import them all."
        raise grid.error(f"There is no score {options.question!r}.", remedy)
    return f"{rows} AND {name} = {literal(options.question)}"
