"""What a table's gold and predicted labels mean: yes and no, or the options of a choice."""

import re
from dataclasses import dataclass, field

from cutline.importers import values
from cutline.importers.cells import MANY_COLUMNS, as_list
from cutline.importers.grid import Grid, quoted
from cutline.schema.engine import literal
from cutline.schema.options import Option

#: More distinct labels than this are not compared with each other.
MOST_WORDS = 5000


@dataclass(frozen=True)
class Words:
    """Turns a label as written into the label as stored."""

    yes_no: bool = False
    positive: tuple[str, ...] = ()
    negative: str | None = None  # the one other word, if there is just one
    renamed: dict[str, str] = field(default_factory=dict)

    def sql(self, text: str) -> str:
        if text == values.NULL:
            return text
        if self.yes_no:
            return values.yes_no(text, positive=self.positive)
        cases = " ".join(f"WHEN {literal(old)} THEN {literal(new)}" for old, new in self.renamed.items())
        return f"CASE {text} {cases} ELSE {text} END" if cases else text


def written(grid: Grid, texts: list[str]) -> list[str]:
    if len(texts) > MANY_COLUMNS:
        cells = f"SELECT row, unnest({as_list(texts)}) AS word FROM {grid.relation}"
        query = f"SELECT word FROM ({cells}) WHERE word NOTNULL GROUP BY 1 ORDER BY min(row), 1 LIMIT {MOST_WORDS}"
        return [word for (word,) in grid.connection.execute(query).fetchall()]
    found = (word for text in texts if text != values.NULL for word in grid.distinct(text, most=MOST_WORDS))
    return list(dict.fromkeys(found))


def present(words: list[str]) -> list[str]:
    return [word for word in words if word.strip().lower() not in values.MISSING_WORDS]


def all_yes_no(words: list[str]) -> bool:
    return bool(present(words)) and all(map(values.is_yes_no, present(words)))


def yes_no_words(grid: Grid, texts: list[str], words: list[str], positive: tuple[str, ...]) -> Words:
    """Refuse words whose meaning would be a guess."""
    distinct = list({word.strip().lower(): word for word in present(words)}.values())
    if not positive:
        if odd := [word for word in distinct if not values.is_yes_no(word)]:
            first = grid.fetch("min(row)", f"WHERE list_contains({as_list(texts)}, {literal(odd[0])})")[0][0]
            remedy = (
                f"Fix it, or say that it means no label with {Option('missing')}."
                if len(distinct) - len(odd) >= 2 and len(odd) == 1 and not odd[0].isdigit()
                else f"Name the label that counts as positive with {Option('positive', 'LABEL')}; several may."
            )
            raise grid.error(f"{odd[0]!r} is neither yes nor no; the labels are {quoted(distinct)}.", remedy, row=first)
        return Words(yes_no=True)
    spellings, named = values.spellings(positive), " or ".join(map(repr, positive))
    others = [word for word in distinct if word.strip().lower() not in spellings]
    seen = {word.strip().lower() for word in distinct}
    absent = [label for label in positive if seen.isdisjoint(values.spellings([label]))]
    if len(others) == len(distinct) > 1:
        raise grid.error(f"No label is {named}.", f"Give {Option('positive')} one of {quoted(distinct)}.")
    if len(others) == len(distinct) == 1:
        grid.note("no_positives", f"no label is {named}; all are {others[0]!r}.")
    elif absent and distinct:
        grid.note("no_positives", f"no label is {quoted(absent)}; the labels are {quoted(distinct)}.")
    elif len(others) > 1 or (others and set(spellings) & set(values.NO_WORDS)):
        meaning = f"A score is p({' or '.join(positive)})."
        grid.note("positive", f"{named} is stored as yes, and {quoted(others)} as no. {meaning}")
    return Words(yes_no=True, positive=positive, negative=others[0] if len(others) == 1 else None)


def choice_words(words: list[str], options: list[str]) -> Words:
    """Labels stay as written, apart from 3.0 beside 3, and TRUE or 1 beside an option named yes."""
    known, renamed = set(options or words), {}
    meanings = {option.lower() in values.YES_WORDS: option for option in reversed(options or words)}
    is_pair = len(meanings) == 2 and all(map(values.is_yes_no, options or words)) and len(options) in (0, 2)
    whole = all(re.fullmatch(r"-?\d+([.,]0)?", word) for word in words)
    for word in words:
        if is_pair and values.is_yes_no(word):
            renamed[word] = meanings[word.lower() in values.YES_WORDS]
        elif re.fullmatch(r"-?\d+[.,]0", word) and word not in options and (whole or word[:-2] in known):
            renamed[word] = word[:-2]
    return Words(renamed={old: new for old, new in renamed.items() if old != new})
