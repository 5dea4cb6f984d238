"""Columns that name a case without being called `id`, and rows that repeat one case without saying so."""

import re
from collections.abc import Iterable
from itertools import combinations

from cutline.importers.cells import as_list
from cutline.importers.columns.mapping import Mapping
from cutline.importers.grid import fold
from cutline.importers.options import mapped
from cutline.importers.values import NULL

_ID = re.compile(r"(?i:(.*[ _.-])?(u?u?id|guid)|key|\.row)|.*[a-z](ID|Id)")
#: Tried first, in this order: the names that other tools give to the case.
_USUAL = ("customid", "exampleid", "sampleid", "itemid", "docid", "spanid", "traceid", "requestid")
#: An id of one of these may happen to be unique in one file, and still name something else than the case.
_OTHER_THING = re.compile(
    "user|customer|client|account|merchant|author|annotator|labell?er|worker|session|conversation|thread|group|parent|"
    "model|run|experiment|project|tenant|org|class|label|category|fold|batch|version|device|card|product|store"
)
#: The cases that share one of these are not independent.
_GROUP = re.compile(r"(.*[a-z])?(conversation|conv|dialog|dialogue|chat|session|thread|user)(id|uuid|key)")
#: In retrieval, one of each names the case.
_QUERY = re.compile(r"(query|question|topic|q)id|query")
_DOCUMENT = re.compile(r"(doc|document|passage|chunk|corpus|d|p)id|docno|doc|document|passage")
_EPOCH = re.compile(r"(epoch|repeat|repetition|rep|trial|attempt|rollout|seed|run)(id|idx|index|no|number)?")
#: Rows are taken for repeats if at least this share of them follows another of its kind, and each kind is this small.
_REPEATED_SHARE, _MOST_REPEATS = 0.2, 32


def id_like(columns: Iterable[str]) -> list[str]:
    """The columns whose name could be that of the case's id, the likeliest first."""
    found = [name for name in columns if _ID.fullmatch(name) and not _OTHER_THING.search(fold(name))]
    return sorted(found, key=lambda name: _USUAL.index(fold(name)) if fold(name) in _USUAL else len(_USUAL))[:5]


def in_key_order(columns: Iterable[str]) -> list[str]:
    """The query first, so that files that order or name the columns differently give the same ids."""
    return sorted(columns, key=lambda name: (not _QUERY.fullmatch(fold(name)), fold(name)))


def settle_id(mapping: Mapping, rater: str | None) -> None:
    """Guess the id, if the file has none. `rater` takes its role if a case has several rows that it tells apart."""
    roles = mapping.roles
    if rater:
        roles["rater"] = {rater: rater}
    if "id" not in {*roles, *mapping.stated}:
        _guess_id(mapping, rated=bool(rater))
    if rater:
        case = ", ".join(map(mapping.text, ("id" if "id" in roles else "state", "track", "question")))
        several = f"count(DISTINCT hash({case}, {mapping.cell(rater)})) > count(DISTINCT hash({case}))"
        if not roles.keys() & {"id", "state"} or not mapping.grid.fetch(several)[0][0]:
            del roles["rater"]
        elif "id" not in {*roles, *mapping.stated}:
            problem = f"Several of {rater!r} label one text, and no column names the case."
            remedy = f"Add {mapped('id', mapping.columns('state')[0])}, here and for the file of scores."
            raise mapping.grid.error(problem, remedy)


def _guess_id(mapping: Mapping, *, rated: bool) -> None:
    grid, free = mapping.grid, list(mapping.unused())
    likely = id_like(free)
    pair = [
        names[0]
        for pattern in (_QUERY, _DOCUMENT)
        if (names := sorted((name for name in free if pattern.fullmatch(fold(name))), key=lambda n: n not in likely))
    ]
    keys = [[name] for name in likely if len(pair) < 2 or name not in pair]
    keys = [pair, *keys] if len(pair) == 2 else keys
    keys += [in_key_order(two) for two in combinations(likely[:3], 2)]
    if rated:  # an id of the row's own, such as annotation_id, would keep a case's raters apart
        keys.sort(key=lambda key: not grid.fetch(f"count(DISTINCT {mapping.key(key)}) < count(*)")[0][0])
    if key := next((key for key in keys if tells_rows_apart(mapping, *key)), None):
        mapping.guessed_id, mapping.roles["id"] = "+".join(key), {column: column for column in key}
    elif likely and grid.fetch(f"count(DISTINCT {grid.columns[likely[0]]}) > 0.75 * count(*)")[0][0]:
        whole_rows = f"count(DISTINCT hash({as_list(grid.columns.values())}))"
        if grid.fetch(f"{whole_rows} = count(DISTINCT {mapping.cell(likely[0])})")[0][0]:  # the repeats are copies
            mapping.guessed_id, mapping.roles["id"] = likely[0], {likely[0]: likely[0]}
            return
        advice = f"If it names the case, add {mapped('id', likely[0])}."
        message = f"{likely[0]!r} is empty or repeats in some rows, so the rows are numbered. {advice}"
        grid.note("id_not_unique", message)


def tells_rows_apart(mapping: Mapping, *columns: str) -> bool:
    """Whether every row has a value, and no two of the same question, model, variant and rater share one."""
    text = mapping.key(list(columns)) if len(columns) > 1 else mapping.cell(columns[0])
    key = ", ".join([text, *map(mapping.text, ("track", "question", "model", "variant", "rater", "label_set"))])
    return bool(mapping.grid.fetch(f"count({text}) = count(*) AND count(DISTINCT hash({key})) = count(*)")[0][0])


def epoch_column(mapping: Mapping) -> str | None:
    """A column such as `epoch` whose few values each have as many rows as the others."""
    for name, text in mapping.unused().items():
        if _EPOCH.fullmatch(fold(name)):
            sizes = mapping.grid.fetch("count(*)", f"GROUP BY {text} LIMIT {_MOST_REPEATS + 1}")
            if 1 < len(sizes) <= _MOST_REPEATS and min(sizes)[0] >= 0.9 * max(sizes)[0] > 1:
                return name
    return None


def repeated_cases(mapping: Mapping) -> str | None:
    """What shows that separate cases are repeats of one, and how to group them; None if nothing does."""
    if "group" in mapping.roles or mapping.kind == "steps":
        return None
    epoch, gold = epoch_column(mapping), mapping.raw("gold") if len(mapping.columns("gold")) == 1 else NULL
    if epoch is None and gold == NULL:
        return None
    case = mapping.text("id") if "id" in mapping.roles else "row"
    for column in [*id_like(mapping.unused().keys() - set(mapping.columns("id"))), *mapping.columns("state")]:
        text = mapping.grid.columns[column]
        present, key = f"WHERE {text} IS NOT NULL", f"hash({text}, {mapping.text('question')}, {mapping.text('track')})"
        if not mapping.grid.fetch(f"count(DISTINCT {key}) < count(*) * {1 - _REPEATED_SHARE}", present)[0][0]:
            continue
        sets = f"""SELECT count(DISTINCT {case}) AS size, count(DISTINCT {gold}) > 1 AS mixed
            FROM {mapping.grid.relation} {present} GROUP BY {key}"""
        [(kinds, cases, repeated, mixed)] = mapping.grid.connection.execute(
            f"SELECT count(*), sum(size), count(*) FILTER (size > 1), count(*) FILTER (mixed) FROM ({sets})"
        ).fetchall()
        if cases / _MOST_REPEATS <= kinds <= cases * (1 - _REPEATED_SHARE) and mixed <= 0.02 * repeated:
            found = f"{cases:,} rows have only {kinds:,} different values of {column!r}"
            return f"{found}. To keep repeats together, import it with {mapped('group', column)}."
    if epoch and "variant" not in mapping.roles and not re.match("run|seed", fold(epoch)) and not _shares_ids(mapping):
        remedy = f"To keep repeats together, import it with {mapped('group', 'COLUMN')}, naming what they share."
        return f"each value of {epoch!r} has about as many rows as the others. {remedy}"
    return None


def guess_group(mapping: Mapping) -> None:
    """A conversation's, session's, thread's or user's id that several cases share. Of several, the widest."""
    grid, case = mapping.grid, mapping.text("id") if "id" in mapping.roles else "row"
    case, sizes = f"{case}, {mapping.text('track')}", {}
    for name in mapping.unused().keys() - {*mapping.columns("id"), *mapping.columns("weight")}:
        if _GROUP.fullmatch(fold(name).replace(".", "")) or fold(name) in ("conversation", "session", "thread"):
            text = mapping.cell(name)
            counts = f"count(DISTINCT {text}), count(DISTINCT hash({case})), count(DISTINCT hash({case}, {text}))"
            [(groups, cases, pairs)] = grid.fetch(counts, f"WHERE {text} IS NOT NULL")
            if 1 < groups < cases == pairs:
                sizes[name] = cases - groups
    # Repeats that something else shows may cross these groups, and are left to withhold the certificate.
    if sizes and not repeated_cases(mapping):
        column = max(sorted(sizes), key=sizes.__getitem__)
        mapping.roles["group"], mapping.guessed_group = {column: column}, True
        advice = f"If they are independent, add {mapped('group')} (no column)."
        grid.note("grouped", f"cases that share a value of {column!r} are taken as one group. {advice}")


def _shares_ids(mapping: Mapping) -> bool:
    return "id" in mapping.roles and not tells_rows_apart(mapping, *mapping.columns("id"))
