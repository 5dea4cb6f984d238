"""How a file is read for some rules: each score as its rule's tuning data was, in one pass for each scale or column."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from cutline.importers.columns.mapping import Mapping
from cutline.importers.formats.decision_logs import OtherScaleError
from cutline.importers.formats.json_records import ANSWERS_SHAPE
from cutline.importers.grid import Grid, parsed, quoted
from cutline.importers.loading import load_grid
from cutline.importers.mapping import map_columns
from cutline.importers.options import ImportOptions
from cutline.policy import Rule
from cutline.policy.decision import asked, reading_of
from cutline.schema.engine import Connection, literal, literals
from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.schema.tables import DEFAULT_QUESTION


class Need(NamedTuple):
    """The answers that a rule, or one of its detectors, needs on one track."""

    rule: str
    track: str
    model: str
    question: str
    detector: str | None
    #: The import options under which its tuning data was read, with any that the user gives in their place.
    options: ImportOptions
    #: Its model is asked only after another, as in a cascade.
    later: bool = False


@dataclass(frozen=True)
class Pass:
    """One reading of a file. `options` has what the file leaves unsaid; `mapping` leaves out its labels."""

    needs: tuple[Need, ...]
    options: ImportOptions
    mapping: Mapping
    #: The rules read all their scores in one way, so it takes every row.
    whole: bool
    #: The one that it takes, of the file's columns of scores.
    column: str | None = None

    def narrowed(self, mapping: Mapping) -> Mapping:
        return mapping if self.whole else replace(mapping, grid=_rows_for(mapping, self.options, self.needs))


def needs_of(rule: Rule, track: str, given: dict[str, Any], *, every_stage: bool = False) -> list[Need]:
    """Those of the first stage come first, in the order of the detectors."""
    needs = []
    for place, reader in enumerate(rule.detectors or (rule,)):
        detector = None if reader is rule else rule.options["parts"][place]["name"]
        question = asked(reader, track)[0] or DEFAULT_QUESTION
        for stage, model in enumerate(reader.models if every_stage else reader.models[:1]):
            reading = reading_of(reader, track, model)
            if not stage:
                _check_scale(rule, given, raw=bool(reading.raw))
            usual = reading.scale_options() | {"classes": reading.classes, "float32": reading.float32}
            missing = [*ImportOptions.of(**given).missing_score, *reading.missing_scores]
            options = ImportOptions.of(**usual | given | {"missing_score": [*dict.fromkeys(missing)] or None})
            needs.append(Need(rule.name, track, model.name, question, detector, options, later=stage > 0))
    return needs


def _check_scale(rule: Rule, given: dict[str, Any], *, raw: bool) -> None:
    if given.get("scale") and (given["scale"] == "raw") != raw:
        tuned_on = "raw scores" if raw else "probabilities"
        raise InputError(
            f"The rule {rule.name} was tuned on {tuned_on}, so its thresholds mean nothing on this scale.",
            remedy=f"Leave out {Option('scale')}, or tune a rule on these scores.",
        )


def passes_over(
    connection: Connection,
    scratch: Path,
    file: Path,
    needs: Sequence[Need],
    *,
    stated: dict[str, Any],
    fields: set[str],
    track: str | None,
) -> Iterator[Pass]:
    """`stated` has a manifest's options for the file, and `fields` are those that the rules read."""
    by_options: dict[ImportOptions, list[Need]] = {}
    for need in needs:
        options = ImportOptions.of(**{"scale": need.options.scale} | need.options.stated() | stated)
        by_options.setdefault(options, []).append(need)
    grid, refusals = None, []
    for options, group in by_options.items():
        try:  # a decision log is loaded for each scale that it has
            if grid is None or {"format", "responses"} <= set(grid.titles):
                grid = load_grid(connection, scratch, file, without_labels(options, fields))
        except OtherScaleError as refusal:
            refusals.append(refusal)
            continue
        yield from _Planner(grid, needs, fields, track, whole=len(by_options) == 1).passes(options, group)
    if grid is None:
        raise refusals[0]


def without_labels(options: ImportOptions, fields: set[str]) -> ImportOptions:
    off = {"gold", "weight", *(role for role in ("time", "group") if role not in fields and not options.mapped(role))}
    kept = [pair for pair in options.map if pair[0] not in off]
    return replace(options, map=(*kept, *((role, "") for role in sorted(off))))


def has_answers(mapping: Mapping) -> bool:
    return mapping.kind != "table" or bool(mapping.roles.keys() & {"score", "prediction", "options"})


@dataclass(frozen=True)
class _Planner:
    grid: Grid
    every_need: Sequence[Need]
    fields: set[str]
    track: str | None
    whole: bool

    def passes(self, options: ImportOptions, needs: list[Need]) -> Iterator[Pass]:
        mapping = self._mapped(without_labels(options, self.fields))
        if "track" not in mapping.roles and not options.track:
            options = replace(options, track=self.track or self._only("track"))
        needs = [need for need in needs if options.track in (None, need.track)]
        columns = mapping.roles.get("score", {})
        by_detector = len(columns) == 1 and any(need.detector in columns for need in self.every_need)
        if len(columns) > 1 or by_detector:
            yield from self._by_column(mapping, options, needs)
            return
        wide = len(mapping.columns("prediction")) > 1
        if "model" not in mapping.roles and not wide and not options.model and has_answers(mapping):
            options = replace(options, model=self._only("model"))
        for role in () if self.whole else ("model", "question"):  # the file is not on the others' scales
            if (name := getattr(options, role)) in {getattr(need, role) for need in self.every_need}:
                needs = [need for need in needs if getattr(need, role) == name]
        if needs:
            yield Pass(tuple(needs), options, mapping, self.whole)

    def _mapped(self, options: ImportOptions) -> Mapping:
        """Columns that are named for detectors hold their scores, as in the exported SQL."""
        grid = self.grid.copy()
        mapping = map_columns(grid, options)
        named = [column for need in self.every_need if need.detector and (column := grid.find(need.detector))]
        if named and not has_answers(mapping):
            mapping = map_columns(
                grid, replace(options, map=(*options.map, *(("score", name) for name in dict.fromkeys(named))))
            )
        wanted = {*self.fields, *(f"slices.{field}" for field in self.fields)}
        if mapping.kind != "steps":
            grid.hidden |= mapping.unused().keys() - wanted
        return mapping

    def _only(self, role: str) -> str:
        """What the file leaves unsaid is taken from the rules."""
        first, *others = dict.fromkeys(getattr(need, role) for need in self.every_need if not need.later)
        if others:
            problem = f"This file names no {role}, and the policy has rules for several."
            raise InputError(problem, remedy=f"Say which with {Option(role)} or {Option('rule')}.", file=self.grid.name)
        return str(first)

    def _by_column(self, mapping: Mapping, options: ImportOptions, needs: list[Need]) -> Iterator[Pass]:
        """Each column of scores is read by itself, for the detector, model or question that it is named for."""
        columns = mapping.roles["score"]

        def column_of(need: Need) -> str | None:
            others = [other for other in self.every_need if other.rule == need.rule]
            alone = "question" in mapping.roles or all(
                o.question == need.question for o in others if o.model == need.model
            )
            names = [need.detector, need.model if alone else None, need.question]
            found = (
                own
                for name in names
                for own, column in columns.items()
                if name and name.casefold() in (own.casefold(), column.casefold())
            )
            return next(found, None)

        if not any(map(column_of, self.every_need)):
            wanted = sorted({need.detector or need.model for need in self.every_need})
            problem = (
                f"The columns {quoted(columns.values())} are one model each, and none is named for {quoted(wanted)}."
            )
            remedy = (
                f"Map only the column with its scores, as in {Option('map', f'score={next(iter(columns.values()))}')}."
            )
            raise InputError(problem, remedy=remedy, file=self.grid.name)
        groups: dict[tuple[str, str, str], list[Need]] = {}
        for need in needs:
            if name := column_of(need):
                groups.setdefault((name, need.model, need.question), []).append(need)
        for (name, model, question), group in groups.items():
            roles = {role: own for role, own in mapping.roles.items() if role not in ("prediction", "top")}
            own = replace(
                options,
                model=None if "model" in roles else model,
                question=None if "question" in roles else question,
            )
            one = replace(mapping, roles=roles | {"score": {name: columns[name]}}, by_metric=False)
            yield Pass(tuple(group), own, one, self.whole, columns[name])


def _rows_for(mapping: Mapping, options: ImportOptions, needs: Sequence[Need]) -> Grid:
    """Without the answers that are on another scale, which this reading would refuse."""
    grid, roles = mapping.grid, [role for role in ("track", "model", "question") if role in mapping.roles]

    def is_for(need: Need) -> str:
        stated = (role for role in roles if not getattr(options, role) and getattr(need, role) != DEFAULT_QUESTION)
        return " AND ".join(
            ["true", *(f"coalesce({mapping.text(r)} = {literal(getattr(need, r))}, true)" for r in stated)]
        )

    grid = replace(grid, relation=f"(FROM {grid.relation} WHERE {' OR '.join(map(is_for, needs))})")
    if mapping.kind == "systemone" and all(need.question != DEFAULT_QUESTION for need in needs):
        questions = literals(need.question for need in needs)
        answers = grid.answers or parsed(grid.get(f"{mapping.envelope}answers"), ANSWERS_SHAPE)
        grid.answers = (
            f"map_from_entries(list_filter(map_entries({answers}), lambda own: own.key IN ('', {questions})))"
        )
    return grid
