"""A rule's decision table as one SQL expression."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from ..fields import PolicyError
from ..rule import Rule
from ..served import LARGEST_RAW, as_number, stands_for_none
from ..table import NAMES, Cut, Stage, plain_value
from .dialects import SQLITE, Dialect, dialect_named
from .scores import Region, Score

SCORE, TRACK, VERSION = "score", "track", "version"
#: Ends a line until the expression is `laid_out`, so that indenting leaves a line break in a user's text alone.
_BREAK = "\0"


class Source(NamedTuple):
    """One model's answer in a row, as SQL tests. `reaches` takes a threshold, and counts only where it is `usable`."""

    usable: str
    reaches: Callable[[float | None], str]


class TableSql(NamedTuple):
    """Writes a rule's stages on one track, over whatever holds the answers and the slice."""

    rule: Rule
    track: str
    dialect: Dialect
    source: Callable[[Cut], Source]
    #: SQL for the text of the field that the rule is sliced by; None gives every case the pooled thresholds.
    slice: str | None

    def stage(self, stage: Stage, action: Callable[[str], str], unscored: str) -> str:
        """`action` gives the SQL for an action's name, and `unscored` is that for an answer that cannot be used."""

        def for_slice(value: str | None) -> str:
            return self._clauses(stage, value, action, unscored)

        if self.slice is None or "by" not in self.rule.options:
            return for_slice(None if "by" in self.rule.options else self.track)
        alike: dict[str, list[str]] = {}
        for value in slices_of(self.rule):
            alike.setdefault(plain_value(value), []).append(value)
        branches = []
        for plain, values in alike.items():
            exact = (value for value in values if len(values) > 1)
            branches += [(f"{self.slice} = {self.dialect.literal(value)}", for_slice(value)) for value in exact]
            branches.append((is_among(self.dialect, self.slice, [plain]), for_slice(f"{plain} ")))
        return case(branches, for_slice(None))

    def _clauses(self, stage: Stage, value: str | None, action: Callable[[str], str], unscored: str) -> str:
        usable = list(dict.fromkeys(self.source(cut).usable for cut in cuts_of(stage)))
        alone = all(len(clause.cuts) == 1 for clause in stage.clauses) and len(usable) == 1
        branches = [(f"({usable[0]}) IS NOT TRUE", unscored)] if alone else []
        for clause in stage.clauses:
            tests = [(self.source(cut).usable, self._reached(cut, value)) for cut in clause.cuts]
            if alone:
                branches.append((tests[0][1], action(clause.action)))
                continue
            fired = [f"({usable} AND ({reached}))" for usable, reached in tests]
            gaps = [f"({usable}) IS NOT TRUE" for usable, _ in tests]
            branches.append((_at_least(clause.at_least, fired), action(clause.action)))
            branches.append((_at_least(clause.at_least, gaps if clause.at_least == 1 else fired + gaps), unscored))
        return case(branches, action(stage.otherwise))

    def _reached(self, cut: Cut, value: str | None) -> str:
        if (name := cut.name_in(self.rule.thresholds, value)) is None:
            return self.source(cut).reaches(None)
        threshold = self.rule.thresholds[name]
        return "FALSE" if threshold is None else self.source(cut).reaches(threshold)


def slices_of(rule: Rule) -> list[str]:
    """The slices that have some threshold of their own."""
    starts = [f"{cut.prefix}:" for cut in (rule.table.cuts if rule.table else ()) if cut.prefix]
    return sorted({name[len(start) :] for start in starts for name in rule.thresholds if name.startswith(start)})


def case(branches: Iterable[tuple[str, str]], otherwise: str) -> str:
    lines = [f"WHEN {test} THEN {result}" for test, result in branches if test != "FALSE"]
    body = _BREAK.join(["CASE", *lines, f"ELSE {otherwise}"]).replace(_BREAK, f"{_BREAK}  ")
    return f"{body}{_BREAK}END" if lines else otherwise


def laid_out(expression: str) -> str:
    return expression.replace(_BREAK, "\n")


def _at_least(count: int, tests: list[str]) -> str:
    if count == 1:
        return f"{_BREAK}  OR ".join(tests)
    return f"{_BREAK}  + ".join(f"CASE WHEN {test} THEN 1 ELSE 0 END" for test in tests) + f" >= {count}"


def is_among(dialect: Dialect, text: str, values: Sequence[str], *, exactly: bool = False) -> str:
    """Whether a trimmed text is one of these, in any spelling that has the same `plain_value`."""
    if exactly:
        return f"{text} IN ({', '.join(map(dialect.literal, values))})"
    plain = sorted(set(map(plain_value, values)))
    tests = [f"{_lowered(text, plain)} IN ({', '.join(map(dialect.literal, plain))})"]
    tests += [
        f"({dialect.without_zeros.format(text)} = '{value}.' AND {text} <> '{value}.')"
        for value in plain
        if re.fullmatch(r"-?[0-9]+", value)
    ]
    return tests[0] if len(tests) == 1 else f"({' OR '.join(tests)})"


def _lowered(text: str, words: Iterable[str]) -> str:
    """Some databases lower only ASCII, so the other letters of these words are replaced by name."""
    for letter in sorted({letter for word in words for letter in word if not letter.isascii()}):
        if len(capital := letter.upper()) == 1 and capital != letter and capital.lower() == letter:
            text = f"replace({text}, '{capital}', '{letter}')"
    return f"lower({text})"


def columns_of(rule: Rule, model: str | None = None) -> dict[str, str | None]:
    """All that a rule's expression can read, each with its default column; None is read only if it is mapped."""
    stages = _stages(rule, model)
    scores = {score_key(rule, stages[0], cut): stage is stages[0] for stage in stages for cut in cuts_of(stage)}
    needed = [*(key for key, first in scores.items() if first), *filter(None, [rule.options.get("by")]), *rule.scope]
    models = dict.fromkeys(cut.model for stage in stages for cut in cuts_of(stage))
    optional = [*scores, *(version_key(rule, stages[0], place) for place in models), TRACK]
    return dict.fromkeys(optional) | {key: key for key in needed}


def cuts_of(stage: Stage) -> list[Cut]:
    """A stage that only takes its model's answer reads it all the same."""
    return [cut for clause in stage.clauses for cut in clause.cuts] or [Cut(None, stage.model)]


def score_key(rule: Rule, first: Stage, cut: Cut) -> str:
    if cut.detector is not None:
        return str(rule.options["parts"][cut.detector]["name"])
    return SCORE if cut.model == first.model else rule.models[cut.model].name


def version_key(rule: Rule, first: Stage, model: int) -> str:
    alone = model == first.model and ("parts" not in rule.options or len(rule.models) == 1)
    return VERSION if alone else f"{VERSION}:{rule.models[model].name}"


def _stages(rule: Rule, model: str | None) -> tuple[Stage, ...]:
    if rule.table is None:
        raise _inexpressible(rule, "the picks of an agent's steps")
    names = [rule.models[stage.model].name for stage in rule.table.stages]
    return rule.table.stages[names.index(model) if model in names else 0 :]


def _inexpressible(rule: Rule, what: str) -> PolicyError:
    return PolicyError(f"SQL cannot express {what}. Run rule {rule.name!r} in Python or JavaScript.")


def to_sql(rule: Rule, dialect: str, columns: Mapping[str, str] | None = None, model: str | None = None) -> str:
    """`columns` renames what `columns_of` lists; an empty name leaves a field, the track or a version unread."""
    known = columns_of(rule, model)
    if unknown := [key for key in columns or () if key not in known]:
        raise PolicyError(f"Rule {rule.name!r} reads no {unknown[0]!r}. It can read: {', '.join(known)}.")
    writer = _Writer(rule, dialect_named(dialect), known | dict(columns or {}), _stages(rule, model))
    return laid_out(writer.expression(any_track=TRACK not in (columns or {})))


class _Writer(NamedTuple):
    rule: Rule
    dialect: Dialect
    columns: Mapping[str, str | None]
    stages: tuple[Stage, ...]

    def expression(self, *, any_track: bool) -> str:
        rule, dialect = self.rule, self.dialect
        cautious = dialect.literal(self.stages[0].on_unscored)
        outside = [
            (f"{text} <> '' AND NOT {is_among(dialect, text, values, exactly=field in NAMES)}", cautious)
            for field, values in rule.applies_to.items()
            if (text := self._text(field))
        ]
        by_track = {track: self._stage(track, 0) for track in rule.tracks}
        if len(set(by_track.values())) == 1:
            return case(outside, by_track[rule.tracks[0]])
        track = self._text(TRACK) or (any_track and dialect.text.format(dialect.identifier(TRACK)))
        if not track:
            raise PolicyError(f"The tracks of rule {rule.name!r} are decided differently, so it needs their column.")
        return case(
            [*outside, *((f"{track} = {dialect.literal(name)}", own) for name, own in by_track.items())], cautious
        )

    def _text(self, key: str | None) -> str | None:
        column = self.columns.get(key) if key else None
        return self.dialect.text.format(self.dialect.identifier(column)) if column else None

    def _stage(self, track: str, place: int) -> str:
        """A case that is handed on goes through the next stage too, if that one's column is mapped."""
        stage, later = self.stages[place], self.stages[place + 1 :]
        goes_on = later and self.columns[self.rule.models[later[0].model].name]

        def action(name: str) -> str:
            return self._stage(track, place + 1) if goes_on and name == stage.hands_on else self.dialect.literal(name)

        def source(cut: Cut) -> Source:
            return self._answer(cut, track, verdict=cut.threshold is None and bool(stage.clauses))

        table = TableSql(self.rule, track, self.dialect, source, self._text(self.rule.options.get("by")))
        # Naming the next stage once keeps a long cascade from doubling in length at each.
        if stage.hands_on == stage.on_unscored and goes_on:
            own = table.stage(stage, self.dialect.literal, self.dialect.literal(stage.on_unscored))
            kept = (name for name in stage.actions if name != stage.hands_on)
            results = "".join(f" WHEN '{name}' THEN '{name}'" for name in kept)
            return f"coalesce(CASE {own}{results} END, {action(stage.on_unscored)})"
        return table.stage(stage, action, action(stage.on_unscored))

    def _answer(self, cut: Cut, track: str, *, verdict: bool) -> Source:
        rule, dialect, score = self.rule, self.dialect, Score(self.rule, cut, track)
        key = score_key(rule, self.stages[0], cut)
        if not (column := self.columns[key]):
            raise PolicyError(f"Rule {rule.name!r} needs a column for {key!r}.")
        if cut.threshold is None and score.reading.raw:
            raise _inexpressible(rule, "a verdict from a raw score with no threshold")
        if verdict and score.is_choice:
            raise _inexpressible(rule, "a reviewer's verdict on a choice, which needs the probability of every option")
        if score.obstacle:
            raise _inexpressible(rule, score.obstacle)
        source = (_level if score.reading.levels else _number)(dialect, dialect.identifier(column), score)
        if score.model.versions and (version := self._text(version_key(rule, self.stages[0], cut.model))):
            seen = is_among(dialect, f"coalesce({version}, '')", ("", *score.model.versions), exactly=True)
            return source._replace(usable=f"{source.usable} AND {seen}")
        return source


def _level(dialect: Dialect, column: str, score: Score) -> Source:
    levels = [level for level in score.reading.levels if not stands_for_none(level, score.reading.missing_scores)]

    def among(words: list[str]) -> str:
        words = [word.lower() for word in words]
        text = _lowered(dialect.text.format(column), words)
        return is_among(dialect, text, words, exactly=True) if words else "FALSE"

    return Source(among(levels), lambda threshold: among([word for word in levels if score.reaches(word, threshold)]))


def _number(dialect: Dialect, column: str, score: Score) -> Source:
    """NaN lies above every number in these databases, so the range keeps it out."""
    number = dialect.number.format(column)
    tests = [f"{number} = {column}"] * (dialect is SQLITE)  # it casts any other text to 0
    if score.scale == "raw":
        tests.append(f"abs({number}) < {LARGEST_RAW}")
    else:
        tests.append(f"{number} BETWEEN {dialect.double(score.low)} AND {dialect.double(score.high)}")
    if score.above_nothing:
        tests.append(f"{number} > {-745 if score.scale == 'logprob' else 0}")
    marks = [mark for mark in map(as_number, score.reading.missing_scores) if not math.isnan(mark)]
    if marks and not score.is_vendor:
        tests.append(f"{number} NOT IN ({', '.join(map(dialect.double, marks))})")
    return Source(" AND ".join(tests), lambda threshold: _within(dialect, number, score.region(threshold)))


def _within(dialect: Dialect, number: str, region: Region) -> str:
    def side(edge: float, *, above: bool) -> str:
        """With whichever of the two floats at the edge is the shorter."""
        below = math.nextafter(edge, -math.inf)
        if len(repr(below)) < len(repr(edge)):
            return f"{number} {'>' if above else '<='} {dialect.double(below)}"
        return f"{number} {'>=' if above else '<'} {dialect.double(edge)}"

    sides = [side(edge, above=region.from_lowest == bool(place)) for place, edge in enumerate(region.edges)]
    test = (" OR " if region.from_lowest else " AND ").join(sides) or str(region.from_lowest).upper()
    if left_out := [dialect.double(odd) for odd in region.exceptions if region.spans(odd)]:
        test = f"({test}) AND {number} NOT IN ({', '.join(left_out)})"
    if added := [dialect.double(odd) for odd in region.exceptions if not region.spans(odd)]:
        test += f" OR {number} IN ({', '.join(added)})"
    return test
