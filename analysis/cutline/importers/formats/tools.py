"""Recognises another tool's JSON results, and rewrites them as JSON Lines with a column for each role."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from cutline.importers.formats.deepeval import DeepEval
from cutline.importers.formats.huggingface import HuggingFace
from cutline.importers.formats.inspect_logs import Inspect
from cutline.importers.formats.label_studio import LabelStudio
from cutline.importers.formats.lm_eval import LmEval
from cutline.importers.formats.openai_replies import OpenAI
from cutline.importers.formats.promptfoo import Promptfoo
from cutline.importers.formats.tool import Record, Tool, has
from cutline.importers.grid import Grid, fold
from cutline.schema.errors import InputError

TOOLS: tuple[type[Tool], ...] = (Promptfoo, Inspect, DeepEval, LmEval, OpenAI, LabelStudio, HuggingFace)
#: Gives each record with its line or number, from the start each time.
Records: TypeAlias = Callable[[], Iterable[tuple[int, Any]]]
#: A file is recognised by one of its first records: those before it may be failures.
PEEKED = 200
_MISSHAPEN = (KeyError, IndexError, TypeError, AttributeError, ValueError, OverflowError)


def tool_of(records: Iterable[Any]) -> type[Tool] | None:
    """System One records are never another tool's, whatever else they carry."""
    first = [record for record in records if not any(has(record, key) for key in ("answers", "questions", "picks"))]
    return next((tool for tool in TOOLS if any(map(tool.recognises, first))), None)


def unwrapped(document: Record, name: str) -> list[Any] | None:
    """The records of a document that is some tool's."""
    for tool in TOOLS:
        try:
            if (records := tool.unwrap(document)) is not None:
                return records
        except _MISSHAPEN as error:
            raise _misshapen(tool, error, name) from None
    return None


@dataclass(frozen=True)
class Rewritten:
    tool: Tool
    roles: tuple[str, ...]  # those that some row has a value for
    hidden: frozenset[str]  # the tool's own fields that are kept only because an option names them
    places: list[int]  # each row's line or record in the user's file

    def apply(self, grid: Grid) -> None:
        grid.tool, grid.locate = self.tool.name, lambda row: self.places[row - 1]
        grid.preset = {role: _column(self.tool, role) for role in self.roles}
        grid.hidden |= self.hidden
        self.tool.settle(grid)


def rewrite(tool: Tool, records: Records, target: Path, *, name: str, unit: str) -> Rewritten:
    first = _rewrite(tool, records(), target, name, unit)
    try:
        again = tool.learn()
    except InputError as error:
        raise InputError(error.problem, remedy=error.remedy, file=name) from None
    rewritten = _rewrite(tool, records(), target, name, unit) if again else first
    if not rewritten.places:
        remedy = "Export it again with its samples, or with labels that are choices."
        raise InputError(f"This is a {tool.name} file, but it holds no results.", remedy=remedy, file=name)
    return rewritten


def _rewrite(tool: Tool, records: Iterable[tuple[int, Any]], target: Path, name: str, unit: str) -> Rewritten:
    roles, hidden, places = dict[str, None](), set[str](), []
    named = {fold(path.replace("[", ".").partition(".")[0]) for path in tool.wanted.columns}
    with target.open("w", encoding="utf-8", errors="replace") as out:
        for place, record in records:
            asked = {key: record[key] for key in record if fold(key) in named} if isinstance(record, dict) else {}
            try:
                for row in tool.read(record):
                    given = {role: value for role, value in row.roles.items() if value is not None}
                    roles |= dict.fromkeys(given)
                    hidden |= asked.keys() - row.fields.keys()
                    line = {_column(tool, role): value for role, value in given.items()} | asked | row.fields
                    out.write(json.dumps(line, ensure_ascii=False) + "\n")
                    places.append(place)
            except _MISSHAPEN as error:
                raise _misshapen(tool, error, f"{name}, {unit} {place}") from None
    return Rewritten(tool, tuple(roles), frozenset(hidden), places)


def _column(tool: Tool, role: str) -> str:
    return f"{role} ({tool.name})"


def _misshapen(tool: Tool | type[Tool], error: Exception, place: str) -> InputError:
    cause = f"it has no {error}" if isinstance(error, KeyError) else str(error)
    remedy = "Fix or remove the record, or export the file again."
    return InputError(f"Cannot read this as a {tool.name} result: {cause}.", remedy=remedy, file=place)
