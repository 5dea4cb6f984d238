"""Gold that is not one label a cell: a list of tags, of accepted answers or of ones and zeros."""

import re
from dataclasses import dataclass, field

from cutline.importers import values
from cutline.importers.columns import words
from cutline.importers.columns.mapping import Mapping
from cutline.importers.grid import quoted
from cutline.importers.options import ImportOptions, mapped
from cutline.schema.engine import literal, literals
from cutline.schema.options import Option
from cutline.schema.tables import NO, YES

_MOST_TAGS = 200
#: "None" and a dash say that no tag applies.
_NO_LABEL = (words.SKIPS | words.DOUBTS | set(values.MISSING_WORDS)) - {"", "none", "-", "–", "—"}
_SEPARATOR = r"\s*[|,;]\s*"


@dataclass(frozen=True)
class Gold:
    """SQL for each gold label of a row, by its column's name."""

    texts: dict[str, str] = field(default_factory=dict)
    by_question: bool = False  # those names are questions
    ticked: bool = False  # each is yes or no, by whether a list has its name
    others: str | None = None  # SQL for a list of other accepted answers


def read_gold(mapping: Mapping, options: ImportOptions, texts: dict[str, str], *, asked: str | None) -> Gold:
    """`texts` are the gold columns' cells, and `asked` is the question's type, where the workspace knows it."""
    if len(texts) != 1 and not mapping.by_rater:
        return Gold(texts, by_question=mapping.by_metric or len(texts) > 1)
    grid, text, scores = mapping.grid, next(iter(texts.values())), list(mapping.roles.get("score", ()))
    items = f"CASE WHEN starts_with({text}, '[') THEN {values.text_list(text)} WHEN {text} NOTNULL THEN [{text}] END"
    is_listed = len(texts) == 1 and bool(grid.fetch("1", f"WHERE row <= 1000 AND starts_with({text}, '[') LIMIT 1"))
    if not is_listed and not mapping.by_rater and _joins_labels(mapping, options, text):
        items, is_listed = f"regexp_split_to_array({text}, {literal(_SEPARATOR)})", True
    if mapping.by_rater:
        places = range(1, (grid.fetch(f"max(len({items}))")[0][0] or 1) + 1) if is_listed else ()
        return Gold({f"rater {place}": f"({items})[{place}]" for place in places} or texts)
    if not is_listed and not mapping.by_metric:
        return Gold(texts)
    tags = [tag for (tag,) in grid.fetch(f"DISTINCT unnest({items})", f"ORDER BY 1 LIMIT {_MOST_TAGS + 1}") if tag]

    def has(names: list[str], classes: list[str]) -> str:
        """Null for a row that has only "unsure" or its kind, unless that is one of the `classes`."""
        lowered = f"list_transform({items}, lambda item: lower(trim(item)))"
        ticked = f"list_has_any({lowered}, [{literals([name.lower() for name in names])}])"
        written = {tag.strip().lower() for tag in tags} if len(tags) <= _MOST_TAGS else _NO_LABEL
        if not (skipped := tuple(sorted(written & _NO_LABEL - {name.lower() for name in classes}))):
            return ticked
        if len(tags) <= _MOST_TAGS:
            words.note_unlabelled(grid, tuple(word for word in skipped if word not in values.MISSING_WORDS))
        return f"(CASE WHEN len({items}) = 0 OR NOT list_has_all([{literals(skipped)}], {lowered}) THEN {ticked} END)"

    def each(names: list[str]) -> Gold:
        return Gold({name: f"{has([name], names)}::VARCHAR" for name in names}, by_question=True, ticked=True)

    names_scores = bool({tag.lower() for tag in tags} & {name.lower() for name in scores})
    if not is_listed:
        return each(scores) if names_scores and not options.positive else Gold(dict.fromkeys(scores, text), True)
    [(shortest, longest, repeats)] = grid.fetch(
        f"min(len({items})), max(len({items})), bool_or(list_unique({items}) < list_count({items}))"
    )
    name, column = next(iter(texts)), mapping.columns("gold")[0]
    if any(tag.startswith(("{", "[")) for tag in tags):
        return Gold(texts)  # refused as nested
    if longest > 1 and all(map(values.is_yes_no, tags)) and not grid.count(f"len({_ones(items)}) <> 1"):
        return Gold({name: f"(({_ones(items)})[1])::VARCHAR"})
    if repeats or (longest > 1 and all(map(values.is_yes_no, tags))):
        raise grid.error(
            f"{column!r} holds lists such as {grid.distinct(text, most=1)[0]}.",
            f"If they are several raters' labels, add {mapped('rater', column)}. If each place is a question, name "
            f"one, as in {mapped('gold', f'{column}.0')}.",
        )
    if options.positives and "options" not in mapping.roles and len(scores) <= 1:
        yes = literal(options.positives[0])
        positives = list(options.positives)
        named = f"CASE {has(positives, positives)} WHEN true THEN {yes} WHEN false THEN '{NO}' END"
        return Gold({next(iter(scores)) if mapping.by_metric else name: named}, by_question=mapping.by_metric)
    if names_scores and (mapping.by_metric or len(scores) > 1):
        return each(scores)
    if shortest == longest == 1:
        only = f"({items})[1]"
        return Gold(dict.fromkeys(scores, only), by_question=True) if mapping.by_metric else Gold({name: only})
    if options.question and options.question.lower() in map(str.lower, tags):
        return each([options.question])
    if mapping.roles.keys() & {"options", "prediction"} or asked in ("choice", "score"):
        return Gold({name: f"({items})[1]"}, others=f"nullif(({items})[2:], [])")
    if scores or asked or len(tags) > _MOST_TAGS:
        remedy = f"Name the one that counts as yes with {Option('positive', 'LABEL')}."
        raise grid.error(f"{column!r} holds lists of the labels {quoted(tags)}.", remedy)
    return each([tag for tag in tags if tag.strip().lower() not in words.SKIPS] or tags)


def _joins_labels(mapping: Mapping, options: ImportOptions, text: str) -> bool:
    """Whether some cell, such as `spam|rude`, has the positive label or a score's name among others."""
    names = options.positives or (list(mapping.roles["score"]) if mapping.by_metric else [])
    if not (worded := {name.lower() for name in names if re.search(r"[^\W\d]", name)}):
        return False
    cells = (re.split(_SEPARATOR, word.lower()) for word in mapping.grid.distinct(text))
    return any(len(parts) > 1 and not worded.isdisjoint(parts) for parts in cells)


def _ones(items: str) -> str:
    """The places, from 0, of the items that say yes."""
    return f"list_filter(range(len({items})), lambda place: {values.yes_no(f'({items})[place + 1]')} = '{YES}')"
