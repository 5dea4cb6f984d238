"""Reads files of scores through the importer, each score as its rule's tuning data was read, and stores nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from cutline.importers.formats.decision_logs import OtherScaleError
from cutline.importers.formats.folders import data_files
from cutline.importers.formats.json_records import ANSWERS_SHAPE
from cutline.importers.grid import Grid, parsed, quoted
from cutline.importers.loading import load_grid
from cutline.importers.manifests import read_manifest
from cutline.importers.mapping import Mapping, map_columns
from cutline.importers.options import ImportOptions
from cutline.importers.reading import Reading, read_mapped
from cutline.policy import Rule
from cutline.policy.decision import asked, reading_of
from cutline.policy.records import FORMAT
from cutline.policy.served import SHORT
from cutline.schema.engine import Connection, literal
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


@dataclass(frozen=True)
class Part:
    """What one file holds for some of the needs."""

    file: int
    needs: tuple[Need, ...]
    reading: Reading
    #: A SELECT of the track and the id of every row of the file; and whether `reading` has them all.
    keys: str
    whole: bool


def needs_of(rule: Rule, track: str, given: dict[str, Any]) -> list[Need]:
    """Of the first stage, in the order of the detectors."""
    needs = []
    for place, reader in enumerate(rule.detectors or (rule,)):
        model, detector = reader.models[0].name, None if reader is rule else rule.options["parts"][place]["name"]
        reading = reading_of(reader, track, reader.models[0])
        check_scale(rule, given, raw=bool(reading.raw))
        usual = reading.scale_options() | {"classes": reading.classes, "float32": reading.float32}
        missing = [*ImportOptions.of(**given).missing_score, *reading.missing_scores]
        options = ImportOptions.of(**usual | given | {"missing_score": [*dict.fromkeys(missing)] or None})
        needs.append(Need(rule.name, track, model, asked(reader, track)[0] or DEFAULT_QUESTION, detector, options))
    return needs


def check_scale(rule: Rule, given: dict[str, Any], *, raw: bool) -> None:
    if given.get("scale") and (given["scale"] == "raw") != raw:
        tuned_on = "raw scores" if raw else "probabilities"
        raise InputError(
            f"The rule {rule.name} was tuned on {tuned_on}, so its thresholds mean nothing on this scale.",
            remedy=f"Leave out {Option('scale')}, or tune a rule on these scores.",
        )


def is_decision_log(start: bytes) -> bool:
    return f'"{FORMAT}"'.encode() in start


def read_parts(
    connection: Connection, scratch: Path, path: Path, needs: Sequence[Need], fields: set[str], track: str | None
) -> Iterator[Part]:
    """`fields` are those that the rules read. A file's gold, weights and other columns play no part."""
    if path.suffix.lower() == ".toml":
        listed = read_manifest(path, base=None, overrides=ImportOptions()).files
        if any(isinstance(file, str) for file, _ in listed):
            raise InputError("The manifest names a database or a bucket.", remedy="Give files.", file=str(path))
        files = [(Path(file), own.stated()) for file, own in listed]
    else:
        files = [(file, {}) for file in data_files(path)]
    for number, (file, stated) in enumerate(files):
        by_options: dict[ImportOptions, list[Need]] = {}
        for need in needs:
            options = ImportOptions.of(**{"scale": need.options.scale} | need.options.stated() | stated)
            by_options.setdefault(_without_labels(options, fields), []).append(need)
        grid, refusals = None, []
        for options, group in by_options.items():
            try:  # a decision log is loaded for each scale that it has
                if grid is None or {"format", "responses"} <= set(grid.titles):
                    grid = load_grid(connection, scratch, file, options)
            except OtherScaleError as refusal:
                refusals.append(refusal)
                continue
            reader = _FileReader(number, grid, scratch, needs, fields, track, alone=len(by_options) == 1)
            yield from reader.read(options, group)
        if grid is None:
            raise refusals[0]


def _without_labels(options: ImportOptions, fields: set[str]) -> ImportOptions:
    off = {"gold", "weight", *(role for role in ("time", "group") if role not in fields and not options.mapped(role))}
    kept = [pair for pair in options.map if pair[0] not in off]
    return replace(options, map=(*kept, *((role, "") for role in sorted(off))))


@dataclass(frozen=True)
class _FileReader:
    file: int
    grid: Grid
    scratch: Path
    every_need: Sequence[Need]
    fields: set[str]
    track: str | None
    #: All the needs read their scores in one way.
    alone: bool

    def read(self, options: ImportOptions, needs: list[Need]) -> Iterator[Part]:
        mapping = self._mapped(options)
        if "track" not in mapping.roles and not options.track:
            options = replace(options, track=self.track or self._only("track"))
        needs = [need for need in needs if options.track in (None, need.track)]
        columns = mapping.roles.get("score", {})
        by_detector = len(columns) == 1 and any(need.detector in columns for need in needs)
        if len(columns) > 1 or by_detector:
            yield from self._by_column(mapping, options, needs)
            return
        wide = len(mapping.columns("prediction")) > 1
        if "model" not in mapping.roles and not wide and not options.model and self._has_answers(mapping):
            options = replace(options, model=self._only("model"))
        if needs:
            yield self._part(mapping, options, needs)

    @staticmethod
    def _has_answers(mapping: Mapping) -> bool:
        return mapping.kind != "table" or bool(mapping.roles.keys() & {"score", "prediction", "options"})

    def _mapped(self, options: ImportOptions) -> Mapping:
        """Columns that are named for detectors hold their scores, as in the exported SQL."""
        grid = replace(self.grid, columns=dict(self.grid.columns), hidden=set(self.grid.hidden))
        mapping = map_columns(grid, options)
        named = [column for need in self.every_need if need.detector and (column := grid.find(need.detector))]
        if named and not self._has_answers(mapping):
            mapping = map_columns(
                grid, replace(options, map=(*options.map, *(("score", own) for own in dict.fromkeys(named))))
            )
        wanted = {*self.fields, *(f"slices.{field}" for field in self.fields)}
        if mapping.kind != "steps":
            grid.hidden |= mapping.unused().keys() - wanted
        return mapping

    def _only(self, role: str) -> str:
        """What the file leaves unsaid is taken from the rules."""
        first, *others = dict.fromkeys(getattr(need, role) for need in self.every_need)
        if others:
            problem = f"This file names no {role}, and the policy has rules for several."
            raise InputError(problem, remedy=f"Say which with {Option(role)} or {Option('rule')}.", file=self.grid.name)
        return str(first)

    def _by_column(self, mapping: Mapping, options: ImportOptions, needs: list[Need]) -> Iterator[Part]:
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
            yield self._part(one, own, group)

    def _part(self, mapping: Mapping, options: ImportOptions, needs: list[Need]) -> Part:
        grid, name = mapping.grid, mapping.text("id") if "id" in mapping.roles else "row::VARCHAR"
        name = f"{grid.get('task')} || ':' || {grid.get('step')}" if mapping.kind == "steps" else name
        track = mapping.named("track", options.track, None)
        keys = f"SELECT {track}::VARCHAR AS track, {name} AS id FROM {grid.relation} WHERE {grid.answering}"
        if not self.alone:
            mapping = replace(mapping, grid=_only_rows_of(mapping, options, needs))
        # No number of six digits is spelt in another way as a 32-bit float, and respelling is slow.
        if options.float32 == SHORT and mapping.kind == "table" and "score" in mapping.roles:
            text = mapping.raw("score")
            if not grid.fetch("1", f"WHERE strlen({text}) > 7 + starts_with({text}, '0.')::INTEGER LIMIT 1"):
                options = replace(options, float32=None)
        return Part(self.file, tuple(needs), read_mapped(mapping, self.scratch, options), keys, self.alone)


def _only_rows_of(mapping: Mapping, options: ImportOptions, needs: list[Need]) -> Grid:
    """Without the answers that are on another scale, which this reading would refuse."""
    grid, roles = mapping.grid, [role for role in ("track", "model", "question") if role in mapping.roles]

    def is_for(need: Need) -> str:
        stated = (role for role in roles if not getattr(options, role) and getattr(need, role) != DEFAULT_QUESTION)
        return " AND ".join(
            ["true", *(f"coalesce({mapping.text(r)} = {literal(getattr(need, r))}, true)" for r in stated)]
        )

    grid = replace(grid, relation=f"(FROM {grid.relation} WHERE {' OR '.join(map(is_for, needs))})")
    if mapping.kind == "systemone" and all(need.question != DEFAULT_QUESTION for need in needs):
        questions = ", ".join(literal(need.question) for need in needs)
        answers = grid.answers or parsed(grid.get(f"{mapping.envelope}answers"), ANSWERS_SHAPE)
        grid.answers = (
            f"map_from_entries(list_filter(map_entries({answers}), lambda own: own.key IN ('', {questions})))"
        )
    return grid
