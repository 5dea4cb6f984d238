"""What a user can say about a file."""

import codecs
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, TypeAlias

from cutline.policy import served
from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.schema.selection import split_pair

ROLES = {
    "id": "Names the case; several columns may, together. Without one, the row number does.",
    "track": "The decision point that the case belongs to.",
    "question": "Which of the case's questions the row is about.",
    "model": "The model that answered.",
    "gold": "The right answer. Several columns are several questions.",
    "score": "The probability of yes, or a raw score. Several columns are several models.",
    "prediction": "The model's answer as a label. Several columns are several models.",
    "top": "The probability of that prediction.",
    "options": "One probability per option: a pattern such as logit_*, where the starred part names the option.",
    "input_tokens": "Tokens sent.",
    "output_tokens": "Tokens received.",
    "cached_tokens": "Of the tokens sent, those read from the host's prompt cache.",
    "cache_write_tokens": "Of the tokens sent, those written to that cache.",
    "cost": "Dollars spent on the request.",
    "latency_ms": "Milliseconds that the request took.",
    "group": "Cases that must stay together when the data is split.",
    "split": "The part of the data set, such as dev or test.",
    "state": "The text that the model saw.",
    "time": "When the case arrived: a date, a date and time, or seconds since 1970. With no zone it is taken as UTC.",
    "weight": "How many cases of the traffic this one stands for, where the labelled cases were not drawn evenly.",
    "count": "How many requests the row counts, where a log was summed up by day, slice and rounded score.",
    "highest": "In a row of counts: the highest of its scores, where `score` is the lowest.",
    "label_set": "The set of gold answers that the row's gold belongs to.",
    "rater": "Who gave the row's gold. Where there is no gold column: a column of labels for each rater.",
    "gold_alt": "Other accepted answers: a JSON list, or labels separated by |.",
    "confidence": "The vendor's own confidence field.",
    "variant": "A repeat, another wording or another order of options.",
    "version": "The served version of the model.",
    "ok": "False where the request failed.",
    "error": "Why the request failed.",
}
#: Roles that may take several columns, or a pattern.
WIDE_ROLES = ("gold", "score", "prediction", "top", "options", "id", "rater")
ANSWER_ROLES = ("score", "prediction", "options")
SCALES = (*served.SCALES, "raw")

Pairs: TypeAlias = tuple[tuple[str, str], ...]
GivenPairs: TypeAlias = Mapping[str, str | Iterable[str]] | Iterable[str | tuple[str, str]]


@dataclass(frozen=True)
class ImportOptions:
    """The flags of `cutline import`. `of` builds them from looser values, such as a dict for `map`."""

    track: str | None = None
    question: str | None = None
    model: str | None = None
    variant: str | None = None
    labels: str | None = None
    positive: str | tuple[str, ...] | None = None  # several labels may count as yes
    scale: str = "probability"
    map: Pairs = ()  # (role, column); an empty column turns a guess off
    missing: tuple[str, ...] = ()  # gold values that mean "no label"
    only: Pairs = ()  # (field, glob)
    skip: Pairs = ()
    sheet: str | None = None
    encoding: str | None = None
    append: bool = False  # its rows are new cases, whatever their ids
    lower_is_positive: bool = False  # of a raw score
    missing_score: tuple[str, ...] = ()  # scores that mean "no answer"
    table: str | None = None
    query: str | None = None
    replace: bool = False  # take back the earlier import of the same file
    levels: tuple[str, ...] = ()  # a raw score's ordered words, the lowest first
    float32: str | None = None  # spell 32-bit floats as a rule's tuning data did
    gold: str | None = None  # of every row
    classes: tuple[str, ...] = ()  # the names of the options that a model numbers from 0
    time_format: str | None = None
    corrections: bool = False  # its rows are the cases that have their ids, however much they differ
    ids_of: str | None = None  # the earlier file whose ids these are, where ids start again in each
    #: The options that were given, even at their default. No earlier file's take their place.
    given: frozenset[str] = field(default=frozenset(), compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.scale not in SCALES:
            raise InputError(f"There is no scale {self.scale!r}.", remedy=f"Use one of {', '.join(SCALES)}.")
        for role, _ in self.map:
            if role not in ROLES:
                raise InputError(
                    f"There is no role {role!r}.", remedy=f"Write ROLE=COLUMN, with one of {', '.join(ROLES)}."
                )
            if role not in WIDE_ROLES and len(self.mapped(role)) > 1:
                raise InputError(f"The role {role} is mapped more than once.", remedy="Give it one column.")
        if self.levels and (self.scale != "raw" or not 2 <= len(set(map(str.lower, self.levels))) == len(self.levels)):
            raise InputError(
                f"{Option('levels')} takes two or more different words, and no {Option('scale')}.",
                remedy=f"List them from the lowest, as in {Option('levels', 'LOW,MEDIUM,HIGH')}.",
            )
        if self.float32 not in (None, served.SHORT, served.FULL):
            raise InputError(f"float32 is {self.float32!r}.", remedy=f"Use {served.SHORT} or {served.FULL}.")
        if self.lower_is_positive and self.scale != "raw":
            raise InputError(
                f"{Option('lower_is_positive')} is for scores in their own units.",
                remedy=f"Add {Option('scale', 'raw')}.",
            )
        if self.table and self.query:
            raise InputError(f"Both {Option('table')} and {Option('query')} are given.", remedy="Give one.")
        if self.append + self.corrections + bool(self.ids_of and self.append) > 1:
            other = Option("corrections" if self.corrections else "ids_of")
            raise InputError(f"{Option('append')} is for new cases, and {other} for known ones.", remedy="Give one.")
        if self.gold is not None and any(self.mapped("gold")):
            raise InputError(f"Both {Option('gold')} and a gold column are given.", remedy="Give one.")
        if len(set(self.classes)) < len(self.classes):
            raise InputError(f"{Option('classes')} names a class twice.", remedy="List each once, in order.")
        for name in ("track", "question", "model", "variant", "labels", "positive", "table", "query", "gold", "ids_of"):
            if (value := getattr(self, name)) is not None and not all(text.strip() for text in _texts(value)):
                raise InputError(f"{Option(name)} is empty.", remedy="Give it a value or leave it out.")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"There is no encoding {self.encoding!r}.", remedy="Try cp1252 or utf-16.") from None

    @classmethod
    def of(cls, **given: Any) -> "ImportOptions":
        if unknown := [name for name in given if name not in _DEFAULTS]:
            known = ", ".join(_DEFAULTS)
            raise InputError(f"There is no import option {unknown[0]!r}.", remedy=f"The options are {known}.")
        values = {name: _typed(name, value) for name, value in given.items() if value is not None}
        if values.get("levels"):
            values.setdefault("scale", "raw")
        return cls(**values, given=frozenset(name for name, value in values.items() if value not in ((), None, False)))

    @property
    def positives(self) -> tuple[str, ...]:
        return _texts(self.positive) if self.positive else ()

    def mapped(self, role: str) -> list[str]:
        return [column for name, column in self.map if name == role]

    def stated(self) -> dict[str, Any]:
        """The options that differ from the defaults."""
        return {name: getattr(self, name) for name, default in _DEFAULTS.items() if getattr(self, name) != default}

    def flags(self) -> list[str]:
        """The same options as command-line words."""
        words = []
        for name, value in self.stated().items():
            joined = ",".join(value) if name in ("levels", "classes") else value
            for item in joined if isinstance(joined, tuple) else [joined]:
                words += [f"--{name.replace('_', '-')}", *([] if item is True else ["=".join(_texts(item))])]
        return words


_DEFAULTS = {option.name: option.default for option in fields(ImportOptions) if option.compare}


def _typed(name: str, value: Any) -> Any:
    if name in ("map", "only", "skip"):
        return _pairs(value, form="ROLE=COLUMN" if name == "map" else "FIELD=PATTERN")
    if name in ("levels", "classes"):
        return tuple(word.strip() for text in _texts(value) for word in text.split(",") if word.strip())
    if name == "positive":
        labels = tuple(dict.fromkeys(_texts(value)))
        return labels if len(labels) > 1 else next(iter(labels), None)
    if isinstance(_DEFAULTS[name], bool):
        if not isinstance(value, bool):
            raise InputError(f"{name} is {value!r}.", remedy="Use true or false.")
        return value
    return _texts(value) if _DEFAULTS[name] == () else _text(value)


def _text(value: object) -> str:
    if not isinstance(value, str | int | float):
        raise InputError(f"Cannot use {value!r} as an import option.", remedy="Give text.")
    return str(value).lower() if isinstance(value, bool) else str(value)


def _texts(value: object) -> tuple[str, ...]:
    return tuple(map(_text, value if isinstance(value, list | tuple) else [value]))


def _pairs(given: GivenPairs, *, form: str) -> Pairs:
    if not isinstance(given, Mapping | list | tuple):
        given = [_text(given)]
    items = given.items() if isinstance(given, Mapping) else given
    is_pair = [(item, isinstance(item, list | tuple) and len(item) == 2) for item in items]
    named: list[Any] = [item if paired else split_pair(_text(item), form=form) for item, paired in is_pair]
    found = [(_text(name).strip(), text) for name, value in named for text in _texts(value)]
    return tuple(sorted(dict.fromkeys(found), key=lambda pair: pair[0]))


def mapped(role: str, column: str = "") -> str:
    """For a message: the option that gives a column its role. With no column, it turns a guess off."""
    return str(Option("map", f"{role}={column}"))
