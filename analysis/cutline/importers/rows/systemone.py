"""System One cases and responses. One record may be both."""

from dataclasses import replace

from cutline.importers import limits, values
from cutline.importers.columns import words
from cutline.importers.formats.decision_logs import TOOL as DECISION_LOG
from cutline.importers.formats.json_records import ANSWERS_SHAPE
from cutline.importers.grid import Check, parsed
from cutline.importers.rows.raters import with_majority
from cutline.importers.rows.rows import Rows
from cutline.importers.values import NULL, Distribution
from cutline.policy.signals import NO_ERROR
from cutline.schema.engine import literal
from cutline.schema.options import Option
from cutline.schema.tables import UNNAMED

_QUESTIONS_SHAPE = "MAP(VARCHAR, STRUCT(type VARCHAR, instructions VARCHAR, criteria VARCHAR, options VARCHAR))"
_OWN_FIELDS = ("answers", "questions", "usage", "status", "attempts", "truncated", "model")
#: Some hosts call p(yes) `probability`.
_YES = "coalesce(given.noul, given.probability)"
_TYPES = "('noul', 'choice', 'score')"


class SystemOne:
    def __init__(self, rows: Rows) -> None:
        self.rows, self.grid, self.mapping, self.options = rows, rows.grid, rows.mapping, rows.options
        self.given = self.grid.get(self.mapping.envelope + "answers")
        self.answers = self.grid.answers or parsed(self.given, ANSWERS_SHAPE)
        self.asked = self.grid.get("questions")
        self.questions = parsed(self.asked, _QUESTIONS_SHAPE)
        self.words = words.Words()

    def selects(self) -> dict[str, str | None]:
        rows, is_case = self.rows, self.asked != NULL or "gold" in self.mapping.roles
        shape = 'Write it as {"QUESTION": {"type": "noul", ...}}.'
        if self.asked != NULL:
            rows.checks.append(
                Check(f"{self.asked} IS NOT NULL AND {self.questions} IS NULL", self.asked, "questions is {}.", shape)
            )
        responses = self._responses(shape) if self.given != NULL else None
        self.grid.refuse(rows.checks)
        return {
            "cases": rows.cases(self.mapping.unused(*_OWN_FIELDS), declared=is_case),
            "questions": self._questions() if self.asked != NULL else None,
            "labels": self._labels() if "gold" in self.mapping.roles else None,
            "answers": responses and self._answers(responses),
        }

    def _questions(self) -> str:
        entries = f"SELECT {self.rows.key}, unnest(map_entries({self.questions})) AS entry FROM {self.grid.relation}"
        names, texts = values.entries("criteria")
        flat = f"""
            SELECT row, track, id, entry.key AS question, lower(trim(entry.value.type)) AS type,
                   entry.value.instructions AS instructions,
                   coalesce(entry.value.criteria, entry.value.options) AS criteria
            FROM ({entries})"""
        options = f"""CASE WHEN type = 'choice' AND starts_with(criteria, '[') THEN {texts}
                      WHEN type IS DISTINCT FROM 'noul' THEN {names} END"""
        select = self.rows.staged(f"SELECT * EXCLUDE (criteria), nullif({options}, []) AS options FROM ({flat})")
        too_many = f"The question has {{}} options; the limit is {limits.OPTIONS:,}."
        checks = [
            Check(f"type NOT IN {_TYPES}", "type", "The question's type is {}.", "Use noul, choice or score."),
            Check(f"len(options) > {limits.OPTIONS}", "len(options)", too_many, "Split the question."),
        ]
        self.grid.refuse(checks, relation=f"({select})")
        return select

    def _labels(self) -> str:
        """Gold is an object by question, or a bare value for the record's only question."""
        gold, alt = self.mapping.raw("gold"), self.mapping.raw("gold_alt")
        named = f"coalesce(map_keys({self.questions}), map_keys({self.answers}))"
        only = (
            literal(self.options.question)
            if self.options.question
            else f"CASE WHEN len({named}) = 1 THEN {named}[1] ELSE '{UNNAMED}' END"
        )
        by_question = parsed(gold, "MAP(VARCHAR, VARCHAR)")
        entries = f"""
            SELECT {self.rows.key}, {self.questions} AS asked, {self.answers} AS answered, {alt} AS alt,
                   {self.mapping.text("rater")} AS rater,
                   unnest(map_entries(coalesce({by_question}, MAP {{{only}: {gold}}}))) AS entry
            FROM {self.grid.relation}"""
        listed = parsed("entry.value", "VARCHAR[]")
        first = values.trimmed(f"CASE WHEN {listed} IS NULL THEN entry.value ELSE ({listed})[1] END")
        own_alt = (
            f"CASE WHEN starts_with(alt, '{{') THEN ({parsed('alt', 'MAP(VARCHAR, VARCHAR)')})[entry.key] ELSE alt END"
        )
        flat = self.rows.staged(f"""
            SELECT row, track, id, entry.key AS question, {self.rows.label_set} AS label_set, rater,
                   lower(trim(coalesce(asked[entry.key].type, answered[entry.key].type))) AS type,
                   cardinality(asked) AS asked,
                   {self.rows.gold(first)} AS gold,
                   nullif(list_concat(({listed})[2:], {values.text_list(own_alt)}), []) AS gold_alt
            FROM ({entries})""")
        odd = f"SELECT DISTINCT gold FROM ({flat}) WHERE type = 'noul' AND gold NOTNULL LIMIT {words.MOST_WORDS}"
        found = [word for (word,) in self.grid.connection.execute(odd).fetchall()]
        positive, yes_no = self.options.positives, values.yes_no("gold")
        skipped = words.unlabelled(found, positive)
        self.grid.refuse(self._label_checks(skipped), relation=f"({flat})")
        words.note_unlabelled(self.grid, skipped)
        if values.comparison(positive):
            self.words = words.yes_no_words(self.grid, [], found, positive)
            yes_no = self.words.sql("gold")
        elif positive and (own := [word for word in found if not values.is_yes_no(word) and word not in skipped]):
            self.words = words.yes_no_words(self.grid, [], own, positive)
            yes_no = f"coalesce({yes_no}, {replace(self.words, unlabelled=skipped).sql('gold')})"
        stored = f"CASE type WHEN 'noul' THEN {yes_no} WHEN 'score' THEN {_level('gold')} ELSE gold END"
        others = f"CASE type WHEN 'score' THEN list_transform(gold_alt, lambda x: {_level('x')}) ELSE gold_alt END"
        replaced = f"{stored} AS gold, {others} AS gold_alt"
        labels = f"FROM (SELECT * EXCLUDE (type, asked) REPLACE ({replaced}) FROM ({flat})) WHERE gold IS NOT NULL"
        rated = "rater" in self.mapping.roles
        return with_majority(self.rows, labels) if rated else f"SELECT * EXCLUDE (rater) FROM ({labels})"

    def _label_checks(self, skipped: tuple[str, ...]) -> list[Check]:
        by_question = 'Write it as {"QUESTION": VALUE}.'
        checks = [
            Check(
                f"question = '{UNNAMED}' AND asked > 1 AND gold IS NOT NULL",
                "gold",
                "The gold {} names none of the case's questions.",
                by_question,
            ),
            Check("starts_with(gold, '{') AND json_valid(gold)", "gold", "The gold {} is an object.", by_question),
        ]
        if not self.options.positive:
            odd = f"type = 'noul' AND {values.yes_no('gold')} IS NULL AND NOT {values.is_missing('gold')}"
            odd += f" AND NOT {values.among('lower(gold)', skipped)}" if skipped else ""
            remedy = (
                f"Use true or false, or say what counts as positive with {Option('positive', 'LABEL')}: a label, or "
                "for numbers a bound such as >=0.5."
            )
            checks.append(Check(odd, "gold", "The gold of a yes/no question is {}.", remedy))
        return checks

    def _responses(self, shape: str) -> str:
        """A row for each answer, and one with no question for a request that failed."""
        rows, grid = self.rows, self.grid
        ok = values.boolean(self.mapping.raw("ok"), "ok", rows.checks)
        misshapen = f"CASE WHEN {self.answers} IS NULL THEN {self.given} NOT IN ('[]', '') AND {ok} IS NOT FALSE END"
        rows.checks.append(Check(misshapen, self.given, "answers is {}.", shape))
        answered = f"NOT {self._failed(ok)} AND cardinality({self.answers}) > 0"
        status = f"'status ' || nullif({grid.get('status')}, '200')"
        reason = f"coalesce(nullif({self.mapping.raw('error')}, ''), {status}, 'no answer')"
        return f"""
            SELECT {rows.key}, {rows.model()} AS model, {rows.request(fractions=[])},
                   {values.boolean(grid.get("truncated"), "truncated", rows.checks)} AS truncated, {reason} AS reason,
                   unnest(CASE WHEN {answered} THEN map_entries({self.answers}) ELSE [NULL] END) AS entry
            FROM {grid.relation} WHERE {grid.answering}"""

    def _failed(self, ok: str) -> str:
        """`ok` decides; without it, an envelope's `success` or any `error` does, as in the policy runtime."""
        success = values.yes_no(self.grid.get("success")) if self.mapping.envelope else NULL
        no_error = values.among(f"lower(trim({self.mapping.raw('error')}))", NO_ERROR)
        failed = f"coalesce(NOT {ok}, {success} = 'false' OR NOT {no_error}, false)"
        if self.mapping.envelope or "error" in self.mapping.roles:
            count = self.grid.count(f"{ok} IS NULL AND {failed} AND cardinality({self.answers}) > 0")
            if count:
                message = f"{count:,} responses have answers but report a failure, so they are unscored."
                self.grid.note("marked_failed", f'{message} To use them, give them "ok": true.')
        return failed

    def _spreads(self) -> str:
        given = f"SELECT unnest(map_values({self.answers})).probabilities AS spread FROM {self.grid.relation}"
        return f"FROM ({given}) WHERE spread IS NOT NULL"

    def _answers(self, responses: str) -> str:
        scale, spread = self.options.scale, Distribution(self.options.scale)
        names, texts = values.entries("given.probabilities")
        if not self.grid.connection.execute(f"FROM ({self._spreads()}) LIMIT 1").fetchall():
            names = texts = "NULL::VARCHAR[]"  # a constant, so DuckDB skips all the work on lists
        elif self.options.float32 or self.options.missing_score:
            cell = self.rows.score_text("cell", missing="'nan'")
            texts = f"list_transform({texts}, lambda cell: {cell})"
        implied = f"""CASE WHEN {_YES} IS NOT NULL THEN 'noul' WHEN given.score IS NOT NULL THEN 'score'
                     WHEN coalesce(given.choice, given.probabilities) IS NOT NULL THEN 'choice' END"""
        flat = f"""
            SELECT *, {names} AS names, {texts} AS texts,
                   CASE WHEN given.type IN {_TYPES} THEN given.type
                        ELSE coalesce(lower(trim(given.type)), {implied}) END AS type
            FROM (SELECT * EXCLUDE (entry), entry.key AS question, entry.value AS given FROM ({responses}))"""
        yes = self.rows.score_text(_YES)
        self.rows.numbers.append(f"SELECT row, model, unnest(list_append(texts[:5], {yes})) AS written FROM ({flat})")
        numbers = values.with_number(f"(SELECT *, {spread.numbers_of('texts')} AS numbers FROM ({flat}))", yes, scale)
        # A decision log states its scale, and holds what the runtime decided on, whatever that totals.
        of_options = [_RAW_OPTIONS] if scale == "raw" else spread.checks(any_total=self.grid.tool == DECISION_LOG)
        self.grid.refuse(
            [*_ANSWER_CHECKS, *self.rows.score_checks(yes, "noul", value="number"), *of_options],
            relation=numbers,
        )
        p, raw = values.score("number", scale)
        level = f"CASE WHEN names IS NULL THEN TRY_CAST(round({values.number('given.score')}) AS BIGINT)::VARCHAR END"
        typed = f"""
            SELECT *, CASE WHEN type = 'noul' THEN {p} END AS p, CASE WHEN type = 'noul' THEN {raw} END AS raw,
                   {self.rows.lower} AS lower,
                   (type <> 'noul' OR {_YES} IS NULL) AND {spread.usable} AS is_spread,
                   CASE type WHEN 'noul' THEN {values.yes_no("given.choice")} WHEN 'choice' THEN given.choice
                        ELSE coalesce(given.choice, {level}) END AS choice
            FROM {numbers}"""
        hard = f"choice IS NOT NULL AND {_YES} IS NULL AND coalesce(len(names), 0) = 0"
        usable = f"coalesce(p, raw) IS NOT NULL OR is_spread OR ({hard})"
        return f"""
            SELECT * EXCLUDE (given, names, texts, numbers, number, is_spread, reason, type),
                   nullif(type, 'refusal') AS type,
                   CASE WHEN is_spread THEN {spread.options} END AS options,
                   CASE WHEN is_spread THEN {spread.probabilities} END AS probabilities,
                   {values.scaled("given.confidence", "probability")} AS confidence,
                   CASE WHEN {usable} THEN NULL WHEN type = 'refusal' THEN 'refused'
                        ELSE coalesce(given.error, reason) END AS error
            FROM ({typed})"""


def _level(text: str) -> str:
    """The level 3.0 is the level 3."""
    return rf"regexp_replace(trim({text}), '^(-?\d+)\.0$', '\1')"


_RAW_OPTIONS = Check(
    "type IN ('choice', 'score')",
    "question",
    "The answer to {} is not yes/no, and only those can hold a raw score.",
    f"Map one number, as in {Option('map', 'score=answers.QUESTION.score')}.",
)
_ANSWER_CHECKS = (
    Check(
        f"type NOT IN {_TYPES} AND type <> 'refusal'", "type", "The answer's type is {}.", "Use noul, choice or score."
    ),
    Check(
        "type IS NULL AND given IS NOT NULL AND given.error IS NULL",
        "question",
        "The answer to {} has no type, noul, choice or probabilities.",
        f"Use the System One shape, or map its field, as in {Option('map', 'score=answers.QUESTION')}.",
    ),
    Check(
        "given.probabilities IS NOT NULL AND "
        "(names IS NULL OR (type = 'choice' AND starts_with(given.probabilities, '[')))",
        "given.probabilities",
        "The probabilities are {}.",
        'Write them as {"OPTION": 0.7, ...}, each option once.',
    ),
)
