"""Reads the records that `Policy.record` writes, as System One responses or as agent steps."""

import json
import uuid
from dataclasses import replace

from cutline.importers.formats.json_records import ANSWERS_SHAPE
from cutline.importers.grid import Check, Grid, fold, parsed
from cutline.importers.options import ImportOptions
from cutline.policy.presets import STEPS
from cutline.policy.records import FORMAT, action_field
from cutline.schema.engine import literal
from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.schema.wording import plural

TOOL = "Cutline"
_OWN = ("format", "rule", "kind", "question", "stage", "action", "decided", "cautious", "fields", "responses")
_OF_STEP = ("task", "step", "action", "effect", "picks", "risk", "holds")
_TEXTS = ", ".join(f"{name} VARCHAR" for name in ("model", "version", "scale", "answers", *_OF_STEP))
_RESPONSES = f"STRUCT({_TEXTS}, lower_is_positive BOOLEAN, levels VARCHAR[])[]"
#: Marks the options of a log that is being read on each of its scales in turn.
_EVERY_SCALE = "every_scale"
_ONLY_STEPS = ("kind", STEPS)


class OtherScaleError(InputError):
    """The options given do not say how to read a log's scores. Between them, `readings` read them all."""

    def __init__(self, problem: str, readings: list[ImportOptions], *, remedy: str, file: str) -> None:
        super().__init__(problem, remedy=remedy, file=file)
        self.readings = readings


def read_decision_log(grid: Grid, options: ImportOptions) -> None:
    """A row for each model's response. A file is read on one scale, so responses on another are left out."""
    if not {"format", "id", "track", "kind", "action", "responses"} <= grid.columns.keys():
        return
    is_record = f"{grid.columns['format']} = {literal(FORMAT)}"
    if not (records := grid.count(is_record)):
        return
    if others := grid.count() - records:
        grid.note("not_decisions", f"left out {plural(others, 'line')} with no decision.")
    cell = {name: grid.columns.get(name, "NULL::VARCHAR") for name in (*_OWN, "id", "track")}
    responses = parsed(cell["responses"], _RESPONSES)
    problem, remedy = "The decision's responses are {}.", "Log each record as the runtime gives it."
    grid.refuse([Check(f"{is_record} AND {responses} IS NULL", cell["responses"], problem, remedy)])
    # A case that was decided again, as after a retry, keeps its last record.
    key = ", ".join(cell[name] for name in ("track", "id", "kind", "question", "stage"))
    step = f"CASE WHEN {cell['kind']} = '{STEPS}' THEN ({responses})[1].step END"
    table = f"log_{uuid.uuid4().hex}"
    grid.connection.execute(f"""
        CREATE TEMP TABLE {table} AS SELECT *, unnest({responses}) AS response FROM {grid.relation}
        WHERE row IN (SELECT max(row) FROM {grid.relation} WHERE {is_record} GROUP BY {key}, {step})""")
    grid.relation = table
    steps = _keep_readable(grid, options, is_step=f"({cell['kind']} = '{STEPS}')")
    _name_columns(grid, cell, steps=steps)


def _keep_readable(grid: Grid, options: ImportOptions, *, is_step: str) -> bool:
    """Whether what it keeps are agent steps."""
    how = f"to_json([response.scale, response.lower_is_positive::VARCHAR, {is_step}::VARCHAR] || response.levels)"
    groups = {}
    for text, count in grid.fetch(f"{how}::VARCHAR, count(*)", "GROUP BY 1 ORDER BY 1"):
        scale, lower, steps, *levels = json.loads(text)
        groups[text] = count, steps == "true", scale, lower == "true", tuple(levels)
    mixed = len({steps for _, steps, *_ in groups.values()}) > 1
    readings = {
        text: replace(
            options,
            scale=scale,
            given=options.given | {"scale", _EVERY_SCALE},
            lower_is_positive=lower,
            levels=levels,
            only=(*(pair for pair in options.only if pair != _ONLY_STEPS), *[_ONLY_STEPS] * (mixed and steps))
            if mixed
            else options.only,
        )
        for text, (_, steps, scale, lower, levels) in groups.items()
    }
    kept = next((text for text, needed in readings.items() if needed == options), None)
    if kept is None or (len(readings) > 1 and not options.given & {"scale", "levels"}):
        needs = ", and again with ".join(map(_flags, readings.values()))
        problem = "This decision log has scores that are not probabilities, or agent steps beside other decisions."
        raise OtherScaleError(problem, list(readings.values()), remedy=f"Import it with {needs}.", file=grid.name)
    for text in () if _EVERY_SCALE in options.given else sorted(readings.keys() - {kept}):
        advice = f"To add them, import it again with {_flags(readings[text])}."
        grid.note("other_scale", f"left out {plural(groups[text][0], 'response')} of another kind or scale. {advice}")
    grid.relation = f"(FROM {grid.relation} WHERE {how}::VARCHAR = {literal(kept)})"
    return bool(groups[kept][1])


def _flags(options: ImportOptions) -> str:
    flags = [Option("levels", ",".join(options.levels)) if options.levels else Option("scale", options.scale)]
    flags += [Option("lower_is_positive")] * options.lower_is_positive
    flags += [Option("only", "=".join(_ONLY_STEPS))] * (_ONLY_STEPS in options.only)
    return " ".join(map(str, flags))


def _name_columns(grid: Grid, cell: dict[str, str], *, steps: bool) -> None:
    """A record's `fields` become columns by their own names, and each rule's action a slice."""
    columns = {name: sql for name, sql in grid.columns.items() if name not in _OWN}
    grid.columns = {name: sql for name, sql in columns.items() if not name.startswith("fields.")}
    if steps:
        grid.columns |= {name: f"response.{name}" for name in ("model", "version", *_OF_STEP)}
        grid.columns |= {"task": f"coalesce(response.task, {cell['id']})", "step": "coalesce(response.step, '0')"}
        grid.hidden |= {"id", "time"}
    else:
        grid.tool, grid.responses = TOOL, True
        grid.columns["answers"], grid.answers = "response.answers", parsed("response.answers", ANSWERS_SHAPE)
        grid.add_preset("model", "response.model")
        grid.add_preset("version", "response.version")
    taken = set(map(fold, grid.columns))
    for name in (name for name in columns if name.startswith("fields.")):
        own = name.removeprefix("fields.")
        grid.columns[name if fold(own) in taken else own] = columns[name]
    if "kind" not in grid.columns:
        grid.columns["kind"], grid.hidden = cell["kind"], grid.hidden | {"kind"}
    first = f"coalesce({cell['stage']}, '0') = '0'"
    for kind, question in grid.fetch(f"DISTINCT {cell['kind']}, {cell['question']}", f"WHERE {first} ORDER BY ALL"):
        mine = f"{cell['kind']} = {literal(kind)} AND {cell['question']} IS NOT DISTINCT FROM {literal(question)}"
        grid.columns[action_field(kind, question)] = f"CASE WHEN {first} AND {mine} THEN {cell['action']} END"
