"""The SQL behind a sample. Each track has its own question and label set, so most queries are a union over tracks."""

from collections.abc import Callable
from dataclasses import replace

from cutline.policy.signals import NO_WORDS, YES_WORDS
from cutline.policy.table import NAMES, POINT_ZERO, plain_value
from cutline.schema.engine import identifier, literal, literals
from cutline.schema.selection import SINCE, UNTIL
from cutline.schema.tables import BASE_VARIANT, NO, YES
from cutline.store.scope import Scope, TrackScope

# md5 and sums do not depend on DuckDB's version or on the order of the rows.
DIGEST = """
    SELECT sum(md5_number_lower(concat_ws(':', part, id, gold, array_to_string(gold_alt, ':'))))::VARCHAR AS digest
    FROM sample"""


def over_tracks(scope: Scope, query: Callable[[int, TrackScope], str]) -> str:
    return " UNION ALL ".join(f"({query(code, part)})" for code, part in enumerate(scope.parts))


def alike(scope: Scope) -> bool:
    """Whether its tracks are yes/no ones that differ only in name, so that one query can read them all."""
    first, *others = scope.parts
    same = all(replace(part, track=first.track, models=first.models) == first for part in others)
    return same and len(others) > 1 and first.type == "noul" and not scope.where


def together(scope: Scope, view: str) -> str:
    """For tracks that are `alike`: a view's rows for their question, with each track's number as `part`."""
    parts = f"SELECT unnest([{literals(scope.tracks)}]) AS track, unnest(range({len(scope.tracks)}))::INTEGER AS part"
    return f"(FROM {view} JOIN ({parts}) USING (track) WHERE question = {literal(scope.parts[0].question)})"


def own(part: TrackScope, alias: str) -> str:
    return f"{alias}.track = {literal(part.track)} AND {alias}.question = {literal(part.question)}"


def yes_no(column: str, part: TrackScope) -> str:
    """A word as 'true' or 'false'; null if it is neither."""
    yes = literals([*YES_WORDS, *filter(None, [part.yes_label and part.yes_label.lower()])])
    no = literals([*NO_WORDS, *filter(None, [part.no_label and part.no_label.lower()])])
    return f"""CASE WHEN {column} IN ('{YES}', '{NO}') THEN {column}
        WHEN lower({column}) IN ({yes}) THEN '{YES}' WHEN lower({column}) IN ({no}) THEN '{NO}' END"""


def selected(scope: Scope, *, labelled: bool) -> str:
    """Part, id and labels of the cases, in no fixed order. `stray` holds any gold that is no option.

    Where every question is yes/no, the gold is a Boolean, which is far cheaper to read than the words.
    """

    def columns(gold: str) -> str:
        stored = f"({gold}) = '{YES}'" if scope.shared("type") == "noul" else gold
        return f"id, {stored} AS gold, gold_alt, assigned, CASE WHEN ({gold}) IS NULL THEN l.gold END AS stray"

    def track(code: int, part: TrackScope) -> str:
        rows = f"""SELECT id, gold, gold_alt, assigned FROM labels l
            WHERE {own(part, "l")} AND label_set = {literal(part.labels)}"""
        if not labelled:
            answered = f"""SELECT DISTINCT id FROM answers a
                WHERE a.track = {literal(part.track)} AND coalesce({own(part, "a")}, true)"""
            rows = f"FROM ({rows}) FULL JOIN ({answered}) USING (id)"
        gold, join = yes_no("gold", part), ""
        if part.type != "noul":
            level = "regexp_full_match(gold, '-?[0-9]+')" if part.type == "score" else "true"
            gold = f"CASE WHEN coalesce(list_contains(q.options, gold), {level}) THEN gold END"
            join = f"LEFT JOIN (FROM questions q WHERE {own(part, 'q')} AND options IS NOT NULL) q USING (id)"
        return f"SELECT {code} AS part, {columns(gold)} FROM ({rows}) l {join} WHERE {_filters(scope, part)}"

    if labelled and alike(scope):
        first = scope.parts[0]
        rows = f"FROM {together(scope, 'labels')} l WHERE label_set = {literal(first.labels)}"
        return f"SELECT part, {columns(yes_no('gold', first))} {rows}"
    return over_tracks(scope, track)


def answered(scope: Scope, model: str) -> tuple[str, str]:
    """Part and id of the cases that a model answered, as stored; and of those that it failed on."""

    def mine(part: TrackScope) -> str:
        return f"model = {literal(model)} AND variant = {literal(BASE_VARIANT)} AND {_filters(scope, part)}"

    def failed(code: int, part: TrackScope) -> str:
        return f"""SELECT DISTINCT {code} AS part, id FROM failures a
            WHERE a.track = {literal(part.track)} AND coalesce({own(part, "a")}, true) AND {mine(part)}"""

    scored = over_tracks(
        scope, lambda code, part: f"SELECT {code} AS part, id FROM scored a WHERE {own(part, 'a')} AND {mine(part)}"
    )
    return scored, over_tracks(scope, failed)


def answer_counts(part: TrackScope) -> str:
    mine = f"{own(part, 'a')} AND variant = {literal(BASE_VARIANT)}"
    return f"SELECT model, count(*) FROM scored a WHERE {mine} GROUP BY model"


def models_with_traffic(scope: Scope) -> str:
    """The models that answered a case with no label."""

    def track(_: int, part: TrackScope) -> str:
        labelled = f"SELECT id FROM labels l WHERE {own(part, 'l')} AND label_set = {literal(part.labels)}"
        return f"""SELECT DISTINCT model FROM scored a ANTI JOIN ({labelled}) USING (id)
            WHERE {own(part, "a")} AND variant = {literal(BASE_VARIANT)} AND {_filters(scope, part)}"""

    if alike(scope):
        labelled = f"FROM {together(scope, 'labels')} WHERE label_set = {literal(scope.parts[0].labels)}"
        return f"""SELECT DISTINCT model FROM {together(scope, "scored")} ANTI JOIN ({labelled}) USING (part, id)
            WHERE variant = {literal(BASE_VARIANT)}"""
    return over_tracks(scope, track)


def models_with_counts(scope: Scope) -> str:
    return over_tracks(
        scope, lambda _, part: f"SELECT DISTINCT model FROM counts a WHERE {own(part, 'a')} AND {_filters(scope, part)}"
    )


def of_model(scope: Scope, view: str, model: str, columns: str) -> str:
    """Part, id and some columns of one model's rows in `scored` or `counts`."""
    mine = f"model = {literal(model)} AND variant = {literal(BASE_VARIANT)}"
    return over_tracks(
        scope,
        lambda code, part: f"SELECT {code} AS part, id, {columns} FROM {view} a WHERE {own(part, 'a')} AND {mine}",
    )


def of_cases(scope: Scope, value: str) -> str:
    """Part, id and the `value` of an expression over `cases`."""
    return over_tracks(
        scope,
        lambda code, part: (
            f"SELECT {code} AS part, id, {value} AS value FROM cases WHERE track = {literal(part.track)}"
        ),
    )


def copies(scope: Scope) -> str:
    """Part, id and a number for the `text`, of the cases whose text and question another case of the track shares.

    A text that the whole track shares, such as a prompt, is not what was scored.
    """

    def track(code: int, part: TrackScope) -> str:
        return f"""SELECT {code} AS part, id, hash(state, instructions) AS wording
            FROM (FROM cases WHERE track = {literal(part.track)} AND trim(state) <> '')
            LEFT JOIN (SELECT id, instructions FROM questions q WHERE {own(part, "q")}) USING (id)"""

    return f"""WITH worded AS MATERIALIZED ({over_tracks(scope, track)}), repeated AS (
            SELECT part, wording, row_number() OVER (ORDER BY part, min(id)) AS text
            FROM worded GROUP BY part, wording HAVING count(*) > 1
            QUALIFY part IN (SELECT part FROM worded GROUP BY part HAVING min(wording) <> max(wording)))
        SELECT part, id, text FROM worded JOIN repeated USING (part, wording)"""


def _filters(scope: Scope, part: TrackScope) -> str:
    tests = ["true"]
    for name in dict.fromkeys(name for name, _ in scope.where):
        wanted = [value for other, value in scope.where if other == name]
        if name in (SINCE, UNTIL):
            bounds = (
                f"time {'>=' if name == SINCE else '<'} {literal(at)}::TIMESTAMP"
                for other, at in scope.where
                if other == name
            )
            tests.append(f"id IN (SELECT id FROM cases WHERE track = {literal(part.track)} AND {' AND '.join(bounds)})")
        elif name in ("id", "track"):
            tests.append(f"{'id' if name == 'id' else literal(part.track)} IN ({literals(wanted)})")
        else:
            test = is_among("value", wanted, exactly=name in NAMES)
            tests.append(f"id IN (SELECT id FROM ({_field_rows(part, name)}) WHERE {test})")
    return " AND ".join(tests)


def is_among(value: str, wanted: list[str], *, exactly: bool) -> str:
    """SQL for a filter on a field. A slice matches in any spelling with the same `plain_value`."""
    if exactly:
        return f"{value} IN ({literals(wanted)})"
    plain = f"regexp_replace(lower(trim({value})), {literal(POINT_ZERO)}, '\\1')"
    return f"{plain} IN ({literals(map(plain_value, wanted))})"


def _field_rows(part: TrackScope, name: str) -> str:
    """`id` and `value` of one field in one track."""
    if name == "version":
        return f"SELECT id, version AS value FROM scored a WHERE {own(part, 'a')} AND variant = 'base'"
    value = identifier(name) if name in ("state", "group", "split", "id", "track") else f"slices[{literal(name)}]"
    rows = f"SELECT id, {value} AS value FROM cases WHERE track = {literal(part.track)}"
    if name != "option_count":
        return rows
    asked = f"SELECT id, len(options)::VARCHAR AS asked FROM questions q WHERE {own(part, 'q')}"
    return f"SELECT id, coalesce(value, asked) AS value FROM ({rows}) FULL JOIN ({asked}) USING (id)"


def field(scope: Scope, name: str) -> str:
    return over_tracks(scope, lambda code, part: f"SELECT {code} AS part, * FROM ({_field_rows(part, name)})")


def field_values(scope: Scope, name: str, most: int) -> str:
    rows = over_tracks(scope, lambda _, part: _field_rows(part, name))
    commonest = f"SELECT value FROM ({rows}) WHERE value IS NOT NULL GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT {most}"
    return f"FROM ({commonest}) ORDER BY try_cast(value AS DOUBLE), value"


def field_names(scope: Scope) -> str:
    cases = f"FROM cases WHERE track IN ({literals(scope.tracks)})"
    asked = over_tracks(scope, lambda _, part: f"SELECT options FROM questions q WHERE {own(part, 'q')}")
    return f"""
        SELECT unnest(map_keys(slices)) AS name {cases}
        UNION (SELECT 'split' {cases} AND split IS NOT NULL LIMIT 1)
        UNION (SELECT 'group' {cases} AND "group" IS NOT NULL LIMIT 1)
        UNION (SELECT 'option_count' FROM ({asked}) WHERE options IS NOT NULL LIMIT 1)
        ORDER BY 1"""


def options(scope: Scope) -> str:
    def track(_: int, part: TrackScope) -> str:
        return f"""
            SELECT gold AS name FROM labels l WHERE {own(part, "l")}
            UNION SELECT unnest(options) FROM scored a WHERE {own(part, "a")}
            UNION SELECT choice FROM scored a WHERE {own(part, "a")}"""

    names = f"SELECT DISTINCT name FROM ({over_tracks(scope, track)}) WHERE name IS NOT NULL"
    return f"FROM ({names}) ORDER BY try_cast(name AS DOUBLE), name"


def texts(scope: Scope) -> str:
    """Track, id, text and instructions for each row of the table `shown`."""

    def track(code: int, part: TrackScope) -> str:
        return f"""
            SELECT {literal(part.track)} AS track, id, state AS text, instructions, position
            FROM (FROM shown WHERE part = {code})
            LEFT JOIN (FROM cases WHERE track = {literal(part.track)}) USING (id)
            LEFT JOIN (SELECT id, instructions FROM questions q WHERE {own(part, "q")}) USING (id)"""

    return f"SELECT track, id, text, instructions FROM ({over_tracks(scope, track)}) ORDER BY position"
