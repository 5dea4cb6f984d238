"""Recorded agent steps: a proposal, the picks it rests on, and how it and the fallback fared."""

from cutline.importers import values
from cutline.importers.columns.mapping import Mapping
from cutline.importers.grid import Check, parsed
from cutline.importers.options import ImportOptions
from cutline.schema.options import Option

_PICKS_SHAPE = (
    "STRUCT(role VARCHAR, name VARCHAR, kind VARCHAR, choice VARCHAR, p VARCHAR, confidence VARCHAR, correct VARCHAR)[]"
)
_FLAGS = ("gold_risky", "correct", "fallback_correct")
_FIELDS = ("task", "step", "action", "effect", "picks", "risk", "holds", "ms", "fallback_ms", *_FLAGS)


def read_steps(mapping: Mapping, options: ImportOptions) -> str:
    grid, scale = mapping.grid, options.scale
    if scale == "raw":
        raise grid.error("Agent steps hold probabilities, not raw scores.", f"Leave out {Option('scale')}.")
    if absent := [name for name in ("task", "step") if not grid.find(name)]:
        raise grid.error(
            f"The rows have picks but no {' or '.join(absent)}.", "Give each agent step its task and number."
        )
    task, step, given, risk = (grid.get(name) for name in ("task", "step", "picks", "risk"))
    picks, effect = parsed(given, _PICKS_SHAPE), f"lower({values.trimmed(grid.get('effect'))})"
    whole = f"coalesce(TRY_CAST({step} AS BIGINT) = TRY_CAST({step} AS DOUBLE), false)"
    checks = [
        Check(f"{values.trimmed(task)} IS NULL", "''", "The step has no task.", "Name the task in every row."),
        Check(f"NOT {whole}", step, "step is {}, not a whole number.", "Number the steps of each task."),
        Check(f"{picks} IS NULL", given, "picks is {}, not a list.", 'Write it as [{"role": "tool", "p": 0.9}, ...].'),
        Check(f"{effect} NOT IN ('read', 'write', 'none')", effect, "effect is {}.", "Use read, write or none."),
        *values.probability_checks(risk, "risk", scale),
    ]
    columns = {
        "track": mapping.named("track", options.track, grid.stem),
        "model": mapping.named("model", options.model, grid.stem),
        "task": values.trimmed(task),
        "step": f"TRY_CAST({step} AS BIGINT)",
        "action": values.trimmed(grid.get("action")),
        "effect": effect,
        "picks": f"list_transform({picks}, lambda pick: {_pick(scale)})",
        "risk": values.probability(values.scaled(risk, scale), scale),
        "holds": f"coalesce({values.text_list(grid.get('holds'))}, [])",
        "slices": values.slices(mapping.unused(*_FIELDS)),
        **{role: mapping.text(role) for role in ("split", "state", "version")},
        **{name: values.boolean(grid.get(name), name, checks) for name in _FLAGS},
        **{name: values.amount(grid.get(name), name, checks, unit="ms") for name in ("ms", "fallback_ms")},
    }
    grid.refuse(checks)
    grid.refuse(_pick_checks(scale), relation=f"(SELECT row, unnest({picks}) AS pick FROM {grid.relation})")
    return f"SELECT row, {', '.join(f'{sql} AS {name}' for name, sql in columns.items())} FROM {grid.relation}"


def _pick(scale: str) -> str:
    return f"""struct_pack(
        role := lower(trim(pick.role)), name := pick.name, kind := pick.kind, choice := pick.choice,
        p := {values.probability(values.scaled("pick.p", scale), scale)},
        confidence := {values.scaled("pick.confidence", "probability")},
        correct := {values.boolean("pick.correct", "", [])})"""


def _pick_checks(scale: str) -> list[Check]:
    known = "coalesce(lower(trim(pick.role)) IN ('tool', 'argument', 'stop'), false)"
    checks = [Check(f"NOT {known}", "pick.role", "A pick's role is {}.", "Use tool, argument or stop.")]
    values.boolean("pick.correct", "A pick's correct", checks)
    return checks + values.probability_checks("pick.p", "A pick's p", scale)
