"""SQL that turns text into numbers, probabilities and yes or no, each with the checks that make it safe."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from cutline.importers import limits
from cutline.importers.cells import as_list, constant
from cutline.importers.grid import Check, Grid, parsed
from cutline.policy import signals
from cutline.policy.served import GRADE, LARGEST_RAW, LOWEST_LOGIT, SLACK, SPLITTER
from cutline.schema.engine import literal, literals
from cutline.schema.options import Option
from cutline.schema.tables import NO, YES

NULL = "NULL::VARCHAR"
#: A stored column that no row has a value for. Having no type, it is not written.
ABSENT = "NULL"
NO_LEVEL = "?"
YES_WORDS = (*signals.YES_WORDS, *signals.LOOSE_YES)
NO_WORDS = (*signals.NO_WORDS, *signals.LOOSE_NO)
#: No value, where a number or a yes/no is expected. Among the labels of a choice these are ordinary words.
MISSING_WORDS = (
    "",
    "nan",
    "-nan",
    "na",
    "n/a",
    "<na>",
    "null",
    "(null)",
    "<null>",
    "\\n",  # \N, as database dumps write a null
    "none",
    "-",
    "–",
    "—",
    "#n/a",
    "#div/0!",
    "#value!",
    "#num!",
    "#ref!",
    "#name?",
    "#null!",
)


def trimmed(text: str) -> str:
    return NULL if text == NULL else f"nullif(trim({text}), '')"


def among(text: str, words: Sequence[str]) -> str:
    return f"{text} IN ({literals(words)})"


def is_missing(text: str) -> str:
    return f"({text} IS NULL OR {among(f'lower(trim({text}))', MISSING_WORDS)})"


def spellings(positive: Sequence[str]) -> tuple[str, ...]:
    """The words, in lower case, that are one of these labels: 2.0 is 2, and TRUE is yes."""
    wanted = [label.strip().lower() for label in positive]
    same = [word for words in (YES_WORDS, NO_WORDS) if set(words) & set(wanted) for word in words]
    return (*wanted, *same, *(f"{label}{mark}0" for label in wanted if label.isdecimal() for mark in ".,"))


def comparison(positive: Sequence[str]) -> tuple[str, float] | None:
    """The sign and the bound of a positive label such as `>=0.5`."""
    match = re.fullmatch(r"\s*([<>]=?)\s*(-?\d*[.,]?\d+)\s*(%?)\s*", positive[0]) if len(positive) == 1 else None
    return (match[1], float(match[2].replace(",", ".") + "e-2" * bool(match[3]))) if match else None


def yes_no(text: str, *, positive: Sequence[str] = ()) -> str:
    """'true' or 'false'; null for no value, and for a word that is neither unless `positive` decides."""
    word = f"lower(trim({text}))"
    plain = (
        f"CASE WHEN {text} IN ('{YES}', 'True', '1') THEN '{YES}' WHEN {text} IN ('{NO}', 'False', '0') THEN '{NO}' "
        f"WHEN {among(word, YES_WORDS)} THEN '{YES}' WHEN {among(word, NO_WORDS)} THEN '{NO}' END"
    )
    if not positive:
        return plain
    if bound := comparison(positive):
        return f"coalesce(({scaled(text, 'probability')} {bound[0]} {bound[1]!r}::DOUBLE)::VARCHAR, {plain})"
    return f"CASE WHEN {among(word, spellings(positive))} THEN '{YES}' WHEN NOT {is_missing(text)} THEN '{NO}' END"


def different_gold(left: str, right: str) -> str:
    """Whether two rows of labels disagree, however they spell yes and no."""
    first, second = (f"coalesce({yes_no(f'{row}.gold')}, lower({row}.gold))" for row in (left, right))
    return f"({first} <> {second})"


def is_yes_no(word: str) -> bool:
    return word.strip().lower() in YES_WORDS + NO_WORDS


def boolean(text: str, name: str, checks: list[Check]) -> str:
    if text == NULL:
        return "NULL::BOOLEAN"
    bad = f"CASE WHEN {yes_no(text)} IS NULL THEN NOT {is_missing(text)} END"
    checks.append(Check(bad, text, f"{name} is {{}}, neither true nor false.", "Use true/false, yes/no or 1/0."))
    return f"({yes_no(text)} = '{YES}')"


def complement(p: str) -> str:
    """1 - p in decimal, so that 1 - 0.07 is 0.93."""
    return f"(1 - ({p})::VARCHAR::DECIMAL(38, 30))::VARCHAR::DOUBLE"


def _plain(text: str) -> str:
    """Without a percent sign, a decimal comma or a typographer's minus."""
    return f"replace(translate(rtrim(trim({text}), '% \u00a0\u202f'), '−', '-'), ',', '.')"


def number(text: str) -> str:
    """A number with no thousands to group, so a comma can only be its decimal mark."""
    return f"coalesce(TRY_CAST({text} AS DOUBLE), TRY_CAST({_plain(text)} AS DOUBLE))"


def _hundredth(text: str) -> str:
    return f"coalesce(TRY_CAST({_plain(text)} || 'e-2' AS DOUBLE), {number(text)} / 100)"


def scaled(text: str, scale: str) -> str:
    """The number in a cell: percentages are divided; logs, logits and raw scores are left alone. NaN is null."""
    return f"nullif({_scaled_or_nan(text, scale)}, 'nan'::DOUBLE)"


def with_number(relation: str, text: str, scale: str) -> str:
    """The relation with the `scaled` cell as the column `number`, so that it is parsed only once."""
    parsed_once = f"SELECT *, {_scaled_or_nan(text, scale)} AS number FROM {relation}"
    return f"(SELECT * REPLACE (nullif(number, 'nan'::DOUBLE) AS number) FROM ({parsed_once}))"


def _scaled_or_nan(text: str, scale: str) -> str:
    if scale == "percent":
        return _hundredth(text)
    if scale == "probability":
        marked = f"CASE WHEN contains({text}, '%') THEN {_hundredth(text)} ELSE {number(text)} END"
        return f"coalesce(TRY_CAST({text} AS DOUBLE), {marked})"
    bare = f"CASE WHEN NOT contains({text}, '%') THEN {number(text)} END"
    if scale == "raw":
        return f"coalesce({bare}, {number(f'regexp_extract({text}, {literal(GRADE)}, 1)')})"
    return bare


def unless_among(text: str, missing: Sequence[str], instead: str = "NULL") -> str:
    """`instead` where the cell is one of `missing`, as text or as a number: -1.0 is -1."""
    if not missing:
        return text
    numbers = ", ".join(f"TRY_CAST({literal(word)} AS DOUBLE)" for word in missing)
    return (
        f"CASE WHEN {among(f'trim({text})', missing)} OR {number(text)} IN ({numbers}) THEN {instead} ELSE {text} END"
    )


def level_number(text: str, levels: Sequence[str]) -> str:
    """An ordered word's place, from 0, as text. Any other word gets `NO_LEVEL` in front."""
    place = f"list_position([{literals([level.lower() for level in levels])}], lower(trim({text}))) - 1"
    return f"coalesce(({place})::VARCHAR, CASE WHEN NOT {is_missing(text)} THEN '{NO_LEVEL}' || {text} END)"


def _steady_exp(x: str) -> str:
    """As `cutline.policy.served.steady_exp`."""
    return f"(exp({x}) * {SPLITTER} - (exp({x}) * {SPLITTER} - exp({x})))"


def probability(value: str, scale: str) -> str:
    """From a `scaled` value."""
    if scale == "logit":
        return f"CASE WHEN {value} < {LOWEST_LOGIT} THEN 0 ELSE 1 / (1 + {_steady_exp(f'-({value})')}) END"
    if scale == "logprob":
        return f"CASE WHEN {value} > 0 THEN 1 ELSE {_steady_exp(value)} END"
    return f"CASE WHEN {value} > 1 THEN 1 WHEN {value} <= 0 THEN 0 ELSE {value} END"


def score(value: str, scale: str) -> tuple[str, str]:
    """A `scaled` value as p(yes) and as a raw score. One of the two is null."""
    return (ABSENT, f"({value} + 0)") if scale == "raw" else (probability(value, scale), ABSENT)


def _faults(text: str, value: str, scale: str) -> list[tuple[str, str, str]]:
    """How a cell can fail to be a number on this scale: the test, the words for it and the remedy."""
    unreadable = (
        f"CASE WHEN coalesce(isnan({value}), true) THEN NOT {is_missing(text)} END",
        "not a number",
        f"Leave the cell empty if there is no answer. Read grades such as 4/5 with {Option('scale', 'raw')}, and "
        f"ordered words with {Option('levels', 'LOW,MEDIUM,HIGH')}; map a column of labels as prediction.",
    )
    if scale == "logit":
        return [unreadable]
    if scale == "raw":
        outside, what = f"abs({value}) >= {LARGEST_RAW}", "not a finite score"
        remedy = f"Add {Option('missing_score', 'VALUE')}."
    elif scale == "logprob":
        outside, what = f"{value} > {SLACK}", "above 0, so not a log-probability"
        remedy = f"Use {Option('scale', 'logit')}, or {Option('scale', 'raw')} to keep its own units."
    else:
        outside = f"{value} NOT BETWEEN {-SLACK} AND {1 + SLACK}"
        what = "outside 0 to 100" if scale == "percent" else "not a probability from 0 to 1"
        remedy = (
            f"Say what it is with {Option('scale', 'percent')}, or likewise logprob, logit or raw (a grade, a "
            f"distance). If it stands for no score, add {Option('missing_score', 'VALUE')}."
        )
    return [unreadable, (f"CASE WHEN {outside} THEN NOT isnan({value}) END", what, remedy)]


def probability_checks(text: str, name: str, scale: str, *, value: str = "") -> list[Check]:
    """`value` is the `scaled` text, where a column already holds it."""
    faults = _faults(text, value or _scaled_or_nan(text, scale), scale)
    return [Check(where, text, f"{name} is {{}}, which is {what}.", remedy) for where, what, remedy in faults]


@dataclass(frozen=True)
class Distribution:
    """SQL over three columns: `names`, `texts` (lists of equal length) and `numbers`, which `numbers_of` gives."""

    scale: str

    def numbers_of(self, texts: str) -> str:
        return f"list_transform({texts}, lambda cell: {scaled('cell', self.scale)})"

    @property
    def usable(self) -> str:
        """An empty cell leaves its option out. NaN spoils the whole answer: the top option might be that one."""
        floor = "'-inf'::DOUBLE" if self.scale in ("logit", "logprob") else "0"
        return f"coalesce(list_max(numbers) > {floor} AND list_count(numbers) = list_count(texts), false)"

    @property
    def options(self) -> str:
        kept = "list_filter(names, lambda name, place: numbers[place] IS NOT NULL)"
        return f"CASE WHEN list_count(numbers) = len(names) THEN names ELSE {kept} END"

    @property
    def probabilities(self) -> str:
        listed = "list_filter(numbers, lambda x: x IS NOT NULL)"
        if self.scale != "logit":
            return f"list_transform({listed}, lambda x: {probability('x', self.scale)})"
        # A one-element list binds a value once; written inside the lambda it would be worked out for each option.
        weights = f"list_transform({listed}, lambda x: {_steady_exp('x - peak')})"
        shifted = f"list_transform([list_max(numbers)], lambda peak: {weights})"
        shares = "list_transform([list_sum(weights)], lambda total: list_transform(weights, lambda w: w / total))[1]"
        return f"list_transform({shifted}, lambda weights: {shares})[1]"

    @property
    def total(self) -> str:
        return "list_sum(list_transform(numbers, lambda x: exp(x)))" if self.scale == "logprob" else "list_sum(numbers)"

    def checks(self, *, any_total: bool = False) -> list[Check]:
        checks = [
            Check(
                f"len(names) > {limits.OPTIONS}",
                "len(names)",
                f"The answer has {{}} options; the limit is {limits.OPTIONS:,}.",
                "Keep the most probable ones.",
            )
        ]
        for where, what, remedy in _faults("cell", "numbers[place]", self.scale):
            bad = f"list_filter(texts, lambda cell, place: {where})"
            checks.append(Check(f"len({bad}) > 0", f"{bad}[1]", f"An option's value is {{}}, which is {what}.", remedy))
        if self.scale == "logit":
            infinite = "list_max(numbers) = 'inf'::DOUBLE"
            return [*checks, Check(infinite, "list_max(numbers)", "An option's logit is {}.", "Use finite logits.")]
        if any_total:
            return checks
        rounding = "0.011 + 0.005 * least(list_count(numbers), 20)"
        remedy = f"They must share one total of 1. For logits use {Option('scale', 'logit')}."
        total = f"round({self.total}, 4)"
        return [*checks, Check(f"{self.total} > 1 + {rounding}", total, "The options' probabilities total {}.", remedy)]


def uses_decimal_comma(grid: Grid, *, fractions: Sequence[str], amounts: Sequence[str]) -> bool:
    """Whether 1,234 is a little over one. The file's other numbers tell; failing that, its semicolons."""
    if not amounts:
        return False

    def seen(mark: str) -> str:
        fraction, plain = rf"\d[{mark}]\d", rf"^0[{mark}]\d|[{mark}](\d\d?|\d{{4,}})\D*$"
        tests = [(text, fraction) for text in fractions[:10]] + [(text, plain) for text in amounts]
        return " OR ".join(
            f"bool_or(contains({text}, '{mark}') AND regexp_matches({text}, '{form}'))" for text, form in tests
        )

    comma, point = grid.fetch(f"{seen(',')}, {seen('.')}")[0]
    return not point and bool(comma or grid.semicolons)


def amount(text: str, name: str, checks: list[Check], *, decimal_comma: bool = False, unit: str = "tokens") -> str:
    """Tokens, dollars or milliseconds: never negative, and possibly with grouped thousands and their unit."""
    if text == NULL:
        return "NULL::DOUBLE"
    bar = "|" if unit else ""
    bare = rf"regexp_replace(lower({text}), '{unit}{bar}[\s\x{{a0}}\x{{202f}}]', '', 'g')"
    group = "." if decimal_comma else ","
    grouped = rf"regexp_matches({bare}, '^[1-9]\d{{0,2}}([{group}]\d{{3}})+([^{group}\d]\d+)?$')"
    ungrouped = f"CASE WHEN {grouped} THEN replace({bare}, '{group}', '') ELSE {bare} END"
    value = f"TRY_CAST(replace({ungrouped}, ',', '.') AS DOUBLE)"
    if not decimal_comma:
        value = f"coalesce(TRY_CAST({text} AS DOUBLE), CASE WHEN {text} IS NOT NULL THEN {value} END)"
    value = f"nullif({value}, 'nan'::DOUBLE)"
    bad = f"coalesce(NOT ({value} BETWEEN 0 AND 1e300), NOT {is_missing(text)})"
    checks.append(Check(bad, text, f"{name} is {{}}, not a number of 0 or more.", "Fix it or leave it empty."))
    return value


def text_list(text: str) -> str:
    """A JSON list, or values separated by |."""
    if text == NULL:
        return "NULL::VARCHAR[]"
    listed = f"CASE WHEN starts_with({text}, '[') THEN TRY_CAST({text} AS VARCHAR[]) END"
    strict = f"CASE WHEN json_valid({text}) THEN from_json({text}, '[\"VARCHAR\"]') END"
    return f"coalesce({strict}, {listed}, list_transform(string_split({trimmed(text)}, '|'), lambda item: trim(item)))"


def slices(columns: dict[str, str], cells: str = "") -> str:
    """The named columns as a map, without those that are empty in the row. `cells` lists other values for them."""
    if not columns:
        return "NULL::MAP(VARCHAR, VARCHAR)"
    entries = f"list_zip({constant(columns)}, {cells or as_list(columns.values())})"
    return f"map_from_entries(list_filter({entries}, lambda entry: entry[2] IS NOT NULL))"


def labelled_entries(text: str) -> tuple[str, str]:
    """The names and the values of a list of `{label, score}`, as JSON or as Python prints it."""
    shape = "STRUCT(label VARCHAR, score VARCHAR)[]"
    listed = f"coalesce({parsed(text, shape)}, TRY_CAST({text} AS {shape}))"
    return f"list_transform({listed}, lambda item: item.label)", f"list_transform({listed}, lambda item: item.score)"


def entries(text: str) -> tuple[str, str]:
    """The names and the values of a JSON object, or of a list, whose names are 0, 1, ..."""
    pairs, items = parsed(text, "MAP(VARCHAR, VARCHAR)"), parsed(text, "VARCHAR[]")
    is_list = f"starts_with({text}, '[')"
    places = f"list_transform(range(len({items})), lambda place: place::VARCHAR)"
    return (
        f"CASE WHEN {is_list} THEN {places} ELSE map_keys({pairs}) END",
        f"CASE WHEN {is_list} THEN {items} ELSE map_values({pairs}) END",
    )
