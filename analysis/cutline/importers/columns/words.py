"""What a table's gold and predicted labels mean: yes and no, or the options of a choice."""

import re
from dataclasses import dataclass, field, replace

from cutline.importers import values
from cutline.importers.cells import MANY_COLUMNS, as_list
from cutline.importers.grid import Grid, quoted
from cutline.policy.signals import yes_or_no
from cutline.schema.engine import literal
from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.schema.tables import NO

#: More distinct labels than this are not compared with each other.
MOST_WORDS = 5000
#: What people write where they give no label. The second kind may as well be a class of a choice.
SKIPS = frozenset(
    {
        *("?", "??", "???", "unsure", "not sure", "not_sure", "idk", "don't know", "dont know", "can't tell"),
        *("cannot tell", "skip", "skipped", "unlabelled", "unlabeled", "unrated", "unreviewed", "todo", "tbd"),
    }
)
DOUBTS = frozenset({"uncertain", "unclear", "unknown", "undecided", "maybe", "ambiguous", "abstain", "pending"})
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+(e-?\d+)? ?%?", re.IGNORECASE)
_FRACTION = re.compile(r"0?[.,]\d*[1-9]\d*")


@dataclass(frozen=True)
class Words:
    """Turns a label as written into the label as stored."""

    yes_no: bool = False
    positive: tuple[str, ...] = ()
    negative: str | None = None  # the one other word, if there is just one
    renamed: dict[str, str] = field(default_factory=dict)
    unlabelled: tuple[str, ...] = ()  # in lower case
    noes: tuple[str, ...] = ()  # words that are no here, though they are elsewhere no value

    def sql(self, text: str) -> str:
        if text == values.NULL:
            return text
        if self.unlabelled:
            labelled = replace(self, unlabelled=()).sql(text)
            return f"CASE WHEN NOT {values.among(f'lower({text})', self.unlabelled)} THEN {labelled} END"
        if self.noes:
            return f"CASE WHEN {values.among(text, self.noes)} THEN '{NO}' ELSE {replace(self, noes=()).sql(text)} END"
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


def unlabelled(words: list[str], positive: tuple[str, ...]) -> tuple[str, ...]:
    """Those of the words that stand for no label, in lower case: "unsure" and its kind, and -1 beside 0 and 1."""
    lowered, bound = {word.strip().lower() for word in words}, values.comparison(positive)
    found = lowered & (SKIPS | DOUBTS)
    minus_one = {word for word in lowered if re.fullmatch(r"-1([.,]0)?", word)}
    others = present(list(lowered - found - minus_one))
    if bound:
        is_marker = 0 < bound[1] < 1 and not any(word.startswith("-") for word in others)
    else:
        is_marker = all(set(others) & set(side) for side in (values.YES_WORDS, values.NO_WORDS))
    return tuple(sorted((found | minus_one if is_marker else found) - set(values.spellings(positive))))


def note_unlabelled(grid: Grid, words: tuple[str, ...]) -> None:
    if words:
        advice = f" If -1 is a class, use {Option('positive', '>=1')}." if any(w[0] == "-" for w in words) else ""
        grid.note("no_label", f"took {quoted(words)} for no label, so those cases count only as traffic.{advice}")


def yes_no_words(grid: Grid, texts: list[str], words: list[str], positive: tuple[str, ...]) -> Words:
    """Refuse words whose meaning would be a guess."""
    skipped = unlabelled(words, positive)
    distinct = list({word.strip().lower(): word for word in present(words)}.values())
    distinct = [word for word in distinct if word.strip().lower() not in skipped]
    bound, shares = values.comparison(positive), [word for word in distinct if _FRACTION.fullmatch(word)]

    def refusal(word: str, problem: str, remedy: str) -> InputError:
        where = f"WHERE list_contains({as_list(texts)}, {literal(word)})"
        return grid.error(problem, remedy, row=grid.fetch("min(row)", where)[0][0] if texts else None)

    if not bound and (shares := [word for word in shares if word not in positive]):
        remedy = f"Say from where it counts as yes, as in {Option('positive', '>=0.5')}."
        raise refusal(shares[0], f"The gold {shares[0]!r} is a share, not a label.", remedy)
    if bound and bound[1] > 1 and (marked := [word for word in distinct if "%" in word]):
        remedy = f"Give the bound its sign too: {Option('positive', f'{positive[0]}%')}."
        raise refusal(marked[0], f"The gold {marked[0]!r} is a percentage.", remedy)
    if bound or not positive:
        if odd := [word for word in distinct if not (values.is_yes_no(word) or (bound and _NUMBER.fullmatch(word)))]:
            remedy = (
                f"Fix it, or say that it means no label with {Option('missing')}."
                if bound or (len(distinct) - len(odd) >= 2 and len(odd) == 1 and not odd[0].isdigit())
                else f"Name the label that counts as positive with {Option('positive', 'LABEL')}; several may."
            )
            what = "not a number" if bound else "neither yes nor no"
            raise refusal(odd[0], f"{odd[0]!r} is {what}; the labels are {quoted(distinct)}.", remedy)
        note_unlabelled(grid, skipped)
        return Words(yes_no=True, positive=positive, unlabelled=skipped)
    note_unlabelled(grid, skipped)
    return _named_positive(grid, words, distinct, Words(yes_no=True, positive=positive, unlabelled=skipped))


def _named_positive(grid: Grid, words: list[str], distinct: list[str], meaning: Words) -> Words:
    positive = meaning.positive
    spellings, named = values.spellings(positive), " or ".join(map(repr, positive))
    others = [word for word in distinct if word.strip().lower() not in spellings]
    # Among words, "none" is the class of cases with nothing to find. Beside another such class, "None" is Python's.
    nones = [word for word in words if word.lower() == "none" and not (others and word == "None")]
    if nones and "none" not in spellings and not all(_NUMBER.fullmatch(w) or values.is_yes_no(w) for w in distinct):
        others, distinct, meaning = [*others, nones[0]], [*distinct, nones[0]], replace(meaning, noes=tuple(nones))
    seen = {word.strip().lower() for word in (*distinct, *words)}
    absent = [label for label in positive if seen.isdisjoint(values.spellings([label]))]
    if len(absent) == len(positive) and len(distinct) > 1:
        raise grid.error(f"No label is {named}.", f"Give {Option('positive')} one of {quoted(distinct)}.")
    if len(absent) == len(positive) and distinct:
        grid.note("no_positives", f"no label is {named}; all are {others[0]!r}.")
    elif absent and distinct:
        grid.note("no_positives", f"no label is {quoted(absent)}; the labels are {quoted(distinct)}.")
    elif len(others) > 1 or (others and set(spellings) & set(values.NO_WORDS)):
        score = f"A score is p({' or '.join(positive)})."
        grid.note("positive", f"{named} is stored as yes, and {quoted(others)} as no. {score}")
    return replace(meaning, negative=others[0] if len(others) == 1 else None)


def without_skips(grid: Grid, gold: list[str], offered: list[str], options: list[str]) -> Words:
    """For a choice between two labels: "skip" and its kind are no third, unless a model offers them."""
    skipped = tuple(sorted({word.lower() for word in gold} & SKIPS - {word.lower() for word in offered}))
    labels = [word for word in dict.fromkeys(gold + offered) if word.lower() not in skipped]
    if not skipped or not (len(labels) <= 2 or all_yes_no(labels)):
        return choice_words(list(dict.fromkeys(gold + [word for word in offered if word not in options])), options)
    note_unlabelled(grid, skipped)
    return replace(choice_words(labels, options), unlabelled=skipped)


def bare_words(grid: Grid, gold: list[str]) -> Words:
    """Gold whose question is not known yet. The studies know fewer spellings of yes and no than a file may have."""
    meaning = without_skips(grid, gold, [], [])
    labels = [word for word in present(gold) if word.lower() not in meaning.unlabelled]
    loose = all_yes_no(labels) and not all(map(yes_or_no, labels))
    return Words(yes_no=True, unlabelled=meaning.unlabelled) if loose else meaning


def class_names(names: list[str], classes: tuple[str, ...]) -> dict[str, str]:
    """The user's name for each class that a model numbers from 0, calls LABEL_0, or spells in another letter case."""
    if set(names) <= set(classes):
        return {}
    known = {name.lower(): name for name in classes}
    known |= {f"{prefix}{place}": name for place, name in enumerate(classes) for prefix in ("", "label_")}
    return {name: known[key] for name in names if (key := name.lower().removesuffix(".0")) in known}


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
