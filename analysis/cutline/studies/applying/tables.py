"""Decides any file that can be imported: the importer reads it in DuckDB, and each rule runs there as SQL."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from cutline.importers.grid import quoted
from cutline.policy import Rule
from cutline.policy.steps import EFFECTS, NONE, ROLES
from cutline.policy.table import NAMES, Cut
from cutline.policy.targets.dialects import DUCKDB
from cutline.policy.targets.scores import Score
from cutline.policy.targets.sql import Source, TableSql, case, cuts_of, is_among, laid_out
from cutline.schema.engine import Connection, connect, identifier, literal, literals
from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.schema.tables import BASE_VARIANT, COLUMNS, DEFAULT_QUESTION, UNNAMED
from cutline.studies.applying.output import Draft
from cutline.studies.applying.reading import Part, read_parts
from cutline.studies.applying.signals import MACROS, signal_sql
from cutline.studies.applying.tally import STOPPING, Tally, outside_words
from cutline.studies.file_passes import Need, needs_of

_WRITTEN = ("id", "track", "action", "rule", "value", "cautious")
_NOTHING = """SELECT 0 AS run, 0 AS file, 0 AS row, '' AS id, '' AS track, '' AS rule, '' AS action, 0e0 AS value,
    false AS cautious, '' AS why, 0 AS outside, 0 AS unchecked LIMIT 0"""
_OF_ANSWER = ("question", "model", "p", "raw", "choice", "options", "probabilities", "confidence", "version", "error")


class _Held(NamedTuple):
    """A kind of answer that a part holds. The question is None where a whole request failed."""

    track: str
    model: str
    question: str | None


class _Rows(NamedTuple):
    """One rule's cases on one track, as SQL."""

    #: A SELECT with `file`, `row`, `id`, and each column that the following name.
    select: str
    #: Null where the rule cannot be applied, for the reason `unusable`.
    action: str
    unusable: str
    value: str
    #: By model, the column of its served version.
    versions: list[tuple[str, str]]


def decide_table(
    rules: list[Rule],
    path: Path,
    options: dict[str, Any],
    *,
    track: str | None,
    allow_new_versions: bool,
    draft: Draft | None,
) -> Tally:
    given = {name: value for name, value in options.items() if value is not None}
    runs = [
        (rule, name, needs_of(rule, name, given)) for rule in rules for name in rule.tracks if track in (None, name)
    ]
    fields = {field for rule in rules for field in _fields(rule)}
    with tempfile.TemporaryDirectory() as scratch, connect() as connection:
        connection.execute(MACROS)
        every_need = [need for *_, needs in runs for need in needs]
        files = _Files(connection, list(read_parts(connection, Path(scratch), path, every_need, fields, track)), path)
        selects = [
            _decided(rule, name, rows, allow_new_versions=allow_new_versions, run=run)
            for run, (rule, name, needs) in enumerate(runs)
            if (rows := _answer_rows(files, rule, needs) if rule.table else _step_rows(files, rule, needs[0]))
        ]
        # One rule on plain rows is quicker to run twice than to store.
        kept = "VIEW" if len(selects) == 1 and files.in_order else "TABLE"
        connection.execute(f"CREATE TEMP {kept} decided AS {' UNION ALL '.join(selects) or _NOTHING}")
        if draft:
            order = "" if files.in_order else "ORDER BY run, file, row"
            draft.copy(connection, _WRITTEN, f"decided WHERE outside = 0 {order}", texts=("id", "track", "rule"))
        return _tally(files, [rule for rule, *_ in runs], {name for _, name, _ in runs}, several=len(selects) > 1)


def _fields(rule: Rule) -> list[str]:
    return list(dict.fromkeys([*rule.scope, *filter(None, [rule.options.get("by")])]))


@dataclass
class _Files:
    """What was read, and which answers each part of it holds."""

    connection: Connection
    parts: list[Part]
    path: Path
    #: No join or grouping has disturbed the order of the rows.
    in_order: bool = True

    def __post_init__(self) -> None:
        self.held = [self._contents(part) for part in self.parts]
        if self.parts and not any(part.reading.tables.keys() & {"answers", "steps"} for part in self.parts):
            remedy = f"Name their column with {Option('map', 'score=COLUMN')}."
            raise InputError("It holds no scores or answers to decide.", remedy=remedy, file=str(self.path))
        by_file: dict[int, set[tuple[str, str | None]]] = {}
        for part, held in zip(self.parts, self.held, strict=True):
            by_file.setdefault(part.file, set()).update(
                (own.model, own.question) for own in held if own.question is not None
            )
        #: Files that hold different models, questions or fields are about the same cases. Others each have their own.
        self.joined = len(set(map(frozenset, by_file.values()))) > 1

    def _contents(self, part: Part) -> set[_Held]:
        tables = part.reading.tables
        if not (rows := tables.get("answers") or tables.get("steps")):
            return set()
        question = "question" if "answers" in tables else literal(UNNAMED)
        query = f"SELECT DISTINCT {_track(part)}, model, {question} FROM ({rows})"
        return {_Held(*row) for row in self.connection.execute(query).fetchall()}

    def file(self, part: Part) -> int:
        return 0 if self.joined else part.file

    def of(self, needs: Sequence[Need], table: str) -> list[tuple[Part, set[_Held]]]:
        """The parts that were read for some of these needs, with what they hold on their track."""
        return [
            (part, {own for own in held if own.track == needs[0].track})
            for part, held in zip(self.parts, self.held, strict=True)
            if table in part.reading.tables and not set(needs).isdisjoint(part.needs)
        ]

    def fields(self, fields: Sequence[str], track: str) -> str:
        """`file`, `id` and a column for each field, named by its place."""

        def cell(field: str, table: str) -> str:
            if table == "questions":
                return "len(options)::VARCHAR" if field == "option_count" else "NULL::VARCHAR"
            return identifier(field) if field in ("state", "group", "split") else _slice(field)

        selects = [
            f"SELECT {self.file(part)} AS file, id, "
            + ", ".join(f"{cell(field, table)} AS f{place}" for place, field in enumerate(fields))
            + f" FROM ({rows}) WHERE coalesce(track = {literal(track)}, true)"
            for part in self.parts
            for table, rows in part.reading.tables.items()
            if table == "cases" or (table == "questions" and "option_count" in fields)
        ]
        empty = ", ".join(f"NULL::VARCHAR AS f{place}" for place in range(len(fields)))
        rows = " UNION ALL ".join([*selects, f"SELECT 0 AS file, NULL::VARCHAR AS id, {empty}"])
        return f"SELECT file, id, any_value(COLUMNS('^f[0-9]+$')) FROM ({rows}) GROUP BY file, id"


def _slice(field: str) -> str:
    return f"coalesce(slices[{literal(field)}], slices[{literal(f'slices.{field}')}])"


def _track(part: Part) -> str:
    """A row that names no track is taken for the only one that has a rule."""
    tracks = {need.track for need in part.needs}
    return f"coalesce(track, {literal(tracks.pop() if len(tracks) == 1 else UNNAMED)})"


def _answer_rows(files: _Files, rule: Rule, needs: list[Need]) -> _Rows | None:
    """None where the files have nothing that the rule asks about."""
    assert rule.table is not None
    stage, track, parts = rule.table.stages[0], needs[0].track, files.of(needs, "answers")
    held = {own for _, contents in parts for own in contents}
    questions = [_question(need, held, lone=need.question == needs[0].question) for need in needs]
    present = [
        any((own.model, own.question) in ((need.model, question), (need.model, None)) for own in held)
        for need, question in zip(needs, questions, strict=True)
    ]
    if not any(present):
        return None
    if absent := [need.detector for need, there in zip(needs, present, strict=True) if not there]:
        problem = f"It holds no scores for {quoted(absent)}, which the rule {rule.name} needs."
        remedy = "Give each detector a column by its name, or name the model and the question of each row."
        raise InputError(problem, remedy=remedy, file=str(files.path))
    scores = [Score(rule, cut, track) for cut in cuts_of(stage)[: len(needs)]]
    typed = ", ".join(f"{name}::{COLUMNS['answers'][name]} AS {name}" for name in _OF_ANSWER)
    selects = []
    for part, _ in parts:
        columns = []
        for place, (need, question, score) in enumerate(zip(needs, questions, scores, strict=True)):
            mine = f"{need in part.needs} AND model = {literal(need.model)} AND question = {literal(question)}"
            columns += [f"CASE WHEN {mine} AND error IS NULL THEN {signal_sql(score)} END AS s{place}"]
            columns += [f"CASE WHEN {mine} THEN version END AS v{place}"]
        asked = f"{_track(part)} = {literal(track)} AND variant = {literal(BASE_VARIANT)}"
        asked += f" AND coalesce(question IN ({literals(questions)}), true)"
        answers = f"SELECT row, id, {typed} FROM ({part.reading.tables['answers']}) WHERE {asked}"
        selects.append(f"SELECT {files.file(part)} AS file, row, id, {', '.join(columns)} FROM ({answers})")
        for need, question, score in zip(needs, questions, scores, strict=True):
            if need in part.needs and part.reading.type != "noul":
                mine = f"model = {literal(need.model)} AND question = {literal(question)}"
                _check_options(files, score, f"({answers}) WHERE {mine} AND p IS NULL")
    select = " UNION ALL ".join(selects)
    if len(held) > 1 or len({files.file(part) for part, _ in parts}) < len(parts):
        files.in_order = False
        select = (
            f"SELECT file, min(row) AS row, id, any_value(COLUMNS('^[sv][0-9]+$')) FROM ({select}) GROUP BY file, id"
        )
    if fields := _fields(rule):
        files.in_order = False
        select = f"FROM ({select}) LEFT JOIN ({files.fields(fields, track)}) USING (file, id)"

    def source(cut: Cut) -> Source:
        place = cut.detector or 0
        sign = scores[place].sign
        return Source(
            f"s{place} IS NOT NULL AND NOT new{place}", lambda t: f"s{place} >= {DUCKDB.double(sign * (t or 0.0))}"
        )

    by = rule.options.get("by")
    table = TableSql(rule, track, DUCKDB, source, by and _field(rule, by, track))
    signals = ", ".join(f"s{place}" for place in range(len(needs)))
    value = f"{scores[0].sign} * s0 + 0" if len(needs) == 1 else f"greatest({signals})"
    return _Rows(
        select,
        laid_out(table.stage(stage, DUCKDB.literal, "NULL")),
        literal("there is no usable answer" if len(needs) == 1 else "a detector has no usable answer"),
        "NULL::DOUBLE" if len(needs) > 1 and any(score.reading.raw for score in scores) else value,
        [(need.model, f"v{place}") for place, need in enumerate(needs)],
    )


def _check_options(files: _Files, score: Score, answers: str) -> None:
    """Answers that never name the positive class are about something else, and would all score 0."""
    if score.rule.signal != "score" or score.reading.raw:
        return
    query = f"SELECT DISTINCT unnest(list_append(options, choice)) FROM {answers}"
    names = sorted(name for (name,) in files.connection.execute(query).fetchall() if name is not None)
    known = any(map(score.reading.side, names)) if score.question_type == "noul" else score.positive in names
    if len(names) > 1 and not known:
        wanted = "yes or no" if score.question_type == "noul" else repr(score.positive)
        problem = f"The rule {score.rule.name} needs the option {wanted}, and these answers have {quoted(names)}."
        remedy = f"Map the column with its probability, as in {Option('map', 'score=COLUMN')}."
        raise InputError(problem, remedy=remedy, file=str(files.path))


def _question(need: Need, held: set[_Held], *, lone: bool) -> str:
    """The file's name for it. A file's only question will do where either side names none."""
    named = {own.question for own in held if own.model == need.model and own.question is not None}
    if lone and len(named) == 1 and not {need.question, *named}.isdisjoint((UNNAMED, DEFAULT_QUESTION)):
        return named.pop()
    return need.question


def _field(rule: Rule, field: str, track: str) -> str:
    own = {"id": "id", "track": literal(track)}.get(field, f"f{_fields(rule).index(field)}")
    return f"nullif({DUCKDB.text.format(own)}, '')"


def _step_rows(files: _Files, rule: Rule, need: Need) -> _Rows | None:
    """As `cutline.policy.steps` decides them."""
    fields = "".join(
        f", {identifier(field) if field in ('task', 'state') else _slice(field)} AS f{place}"
        for place, field in enumerate(_fields(rule))
    )
    selects = [
        f"SELECT {part.file} AS file, row, task || ':' || step AS id, effect, picks, risk, holds, "
        f"nullif(version, model) AS v0{fields} FROM ({part.reading.tables['steps']}) "
        f"WHERE track = {literal(need.track)} AND model = {literal(need.model)}"
        for part, held in files.of([need], "steps")
        if any(own.model == need.model for own in held)
    ]
    limit = {
        name: "'inf'::DOUBLE" if value is None else DUCKDB.double(value) for name, value in rule.thresholds.items()
    }
    needed = f"CASE pick.role {' '.join(f'WHEN {role!r} THEN {limit[role]}' for role in ROLES)} END"

    def some_pick(test: str) -> str:
        return f"len(list_filter(picks, lambda pick: {test})) > 0"

    malformed = f"coalesce(len(picks) = 0 OR {some_pick('pick.p IS NULL')} OR effect NOT IN {EFFECTS}, true)"
    riskless = f"effect = 'read' AND risk IS NULL AND {rule.thresholds['risk'] is not None}"
    weak = some_pick(f"pick.choice = '{NONE}' OR pick.p < {needed}")
    branches = [
        (f"new0 OR {malformed} OR {riskless}", "NULL"),
        (f"len(holds) > 0 OR {weak} OR (effect = 'read' AND risk >= {limit['risk']})", "'hold'"),
        ("effect = 'write'", "'approve'"),
    ]
    causes = [(malformed, literal("the step's effect or picks cannot be read"))]
    unusable, weakest = (
        case(causes, "'the read action has no risk'"),
        "list_min(list_transform(picks, lambda pick: pick.p))",
    )
    action = laid_out(case(branches, "'run'"))
    return (
        _Rows(" UNION ALL ".join(selects), action, laid_out(unusable), weakest, [(need.model, "v0")])
        if selects
        else None
    )


def _decided(rule: Rule, track: str, rows: _Rows, *, allow_new_versions: bool, run: int) -> str:
    """`outside` is the place, from 1, of the first filter that a case fails; `unchecked` has a bit for each gap."""
    seen = {model.name: () if allow_new_versions else model.versions for model in rule.models}
    new, causes = [], []
    for place, (model, column) in enumerate(rows.versions):
        unseen = f"coalesce({column} NOT IN ({literals(seen[model])}), false)" if seen[model] else "false"
        new.append(f"{unseen} AS new{place}")
        rest = literal(f"' of {model} was not seen in tuning")
        causes.append((f"new{place}", f"'version ''' || {column} || {rest}"))
    tests = [(_field(rule, field, track), field, values) for field, values in rule.scope.items()]
    failed = [
        (f"NOT {is_among(DUCKDB, text, values, exactly=field in NAMES)}", str(place))
        for place, (text, field, values) in enumerate(tests, 1)
    ]
    unchecked = " + ".join(["0", *(f"({text} IS NULL)::INTEGER * {2**bit}" for bit, (text, *_) in enumerate(tests))])
    cautious = literal(rule.table.stages[0].on_unscored if rule.table else "hold")
    judged = f"SELECT *, {rows.action} AS given FROM (SELECT *, {', '.join(new)} FROM ({rows.select}))"
    return f"""
        SELECT {run} AS run, file, row, id, {literal(track)} AS track, {literal(rule.name)} AS rule,
               coalesce(given, {cautious}) AS action, given IS NULL AS cautious,
               CASE WHEN given IS NOT NULL THEN {rows.value} END AS value,
               CASE WHEN given IS NULL THEN {laid_out(case(causes, rows.unusable))} END AS why,
               {laid_out(case(failed, "0"))} AS outside, {unchecked} AS unchecked
        FROM ({judged})"""


def _tally(files: _Files, rules: list[Rule], tracks: set[str], *, several: bool) -> Tally:
    """`rules` has that of each run."""
    tally, run = Tally(), files.connection.execute
    groups = run("SELECT run, action, why, outside, unchecked, count(*) FROM decided GROUP BY ALL ORDER BY ALL")
    for place, action, why, outside, unchecked, count in groups.fetchall():
        words = [outside_words(rules[place], field) for field in rules[place].scope]
        if outside:
            tally.outside[words[outside - 1]] += count
            continue
        tally.actions[action] += count
        tally.counts.update(n=count, flagged=count * (action in STOPPING), cautious=count * (why is not None))
        tally.reasons.update({why: count} if why else {})
        tally.unchecked.update({own: count for bit, own in enumerate(words) if unchecked >> bit & 1})
    if several:  # a case that two rules decide counts once
        cases = f"""SELECT bool_or(action IN ({literals(STOPPING)})) AS flagged, bool_or(cautious) AS cautious
            FROM decided WHERE outside = 0 GROUP BY file, track, id"""
        [counts] = run(
            f"SELECT count(*), count(*) FILTER (flagged), count(*) FILTER (cautious) FROM ({cases})"
        ).fetchall()
        for name, count in zip(("n", "flagged", "cautious"), counts, strict=True):
            tally.counts[name] = count
    is_plain = len({own for held in files.held for own in held}) == 1 and all(part.whole for part in files.parts)
    if files.parts and (not is_plain or tally.outside or not tally.counts["n"]):
        keys = " UNION ".join(
            f"SELECT DISTINCT {files.file(part)}, {_track(part)} AS track, id FROM ({part.keys})"
            for part in files.parts
            if part.reading.tables.keys() & {"answers", "steps"}
        )
        sizes = dict(run(f"SELECT track, count(*) FROM ({keys}) GROUP BY 1").fetchall())
        tally.counts["skipped"] = sum(sizes.values()) - tally.counts["n"]
        tally.other_tracks.update({name: size for name, size in sizes.items() if name not in tracks})
    return tally
