"""The answers of a table: a score, a prediction with or without its probability, or one for each option."""

from cutline.importers import values
from cutline.importers.cells import MANY_COLUMNS, as_list, constant
from cutline.importers.checks.scores import check_grades, note_saturated_options, note_scores
from cutline.importers.columns.words import Words, class_names
from cutline.importers.grid import Check, quoted
from cutline.importers.options import mapped
from cutline.importers.rows.failures import NOT_REASONS
from cutline.importers.rows.tables import Table
from cutline.importers.values import ABSENT, NULL, Distribution
from cutline.schema.engine import literal
from cutline.schema.options import Option
from cutline.schema.tables import NO, YES

_NO_OPTIONS = f"{ABSENT} AS options, {ABSENT} AS probabilities"


class Answers:
    def __init__(self, table: Table) -> None:
        self.table, self.rows, self.grid = table, table.rows, table.grid
        self.mapping, self.options, self.roles = table.mapping, table.options, table.roles

    def select(self) -> str:
        mapping = self.mapping
        fractions = [
            self.grid.columns[column] for role in ("score", "top", "options") for column in mapping.columns(role)
        ]
        self._check_percent_signs(fractions)
        confidence = values.scaled(mapping.raw("confidence"), "probability") if "confidence" in self.roles else ABSENT
        shared = (
            f"{self.rows.key}, {literal(self.table.type)} AS type, {self.rows.request(fractions=fractions)}, "
            f"{confidence} AS confidence, {self.table.failure} AS failure, "
            f"{mapping.text('error')} AS reason, {self.rows.lower} AS lower, {self.grid.answering} AS answering"
        )
        if "options" in self.roles:
            choice = self.table.words.sql(next(iter(self.table.predictions.values()), NULL))
            selects = [
                self._distribution(f"{shared}, {self.table.model} AS model, {self.table.question} AS question", choice)
            ]
        else:
            selects = self._by_answer_column(shared)
        kept = ", ".join(
            f"CASE WHEN usable AND NOT failure THEN {c} END AS {c}"
            for c in ("p", "raw", "choice", "options", "probabilities")
        )
        reason = f"CASE WHEN NOT {values.among('lower(reason)', NOT_REASONS)} THEN reason ELSE 'no answer' END"
        return f"""
            SELECT * EXCLUDE (usable, failure, reason, answering) REPLACE ({kept}),
                   CASE WHEN failure OR NOT usable THEN {reason} END AS error
            FROM ({" UNION ALL ".join(selects)}) WHERE answering"""

    def _by_answer_column(self, shared: str) -> list[str]:
        lead = "score" if "score" in self.roles else "prediction"
        names, grid = list(self.roles[lead]), self.grid
        cells = {name: self._beside(place, lead) for place, name in enumerate(names)}
        self._check_scores(list(cells.values()))
        questions = {self._is_question(name, names) for name in names}
        if len(names) > 1 and False in questions:
            self.rows.constants.pop("model", None)
        if len(names) > MANY_COLUMNS and len(questions) == 1 and all(own.keys() == {lead} for own in cells.values()):
            source = self.table.stacked(
                {
                    name: self._predicted(own[lead]) if lead == "prediction" else grid.columns[own[lead]]
                    for name, own in cells.items()
                }
            )
            subject = self._subject("stacked_name", is_question=questions.pop(), several=True)
            return [self._answer(f"{shared}, {subject}", {lead: "stacked"}, source)]
        selects = []
        for name, own in cells.items():
            subject = self._subject(literal(name), is_question=self._is_question(name, names), several=len(names) > 1)
            texts = {role: grid.columns[column] for role, column in own.items()}
            texts |= {"prediction": self._predicted(own["prediction"])} if "prediction" in own else {}
            selects.append(self._answer(f"{shared}, {subject}", texts, grid.relation))
        return selects

    def _predicted(self, column: str) -> str:
        return dict(zip(self.mapping.columns("prediction"), self.table.predictions.values(), strict=True))[column]

    def _beside(self, place: int, lead: str) -> dict[str, str]:
        """By role, the columns that make up one answer: those of the same name, or else in the same place."""
        names, found = self.roles[lead], {}
        for role in ("score", "prediction", "top"):
            if len(columns := self.roles.get(role, {})) == len(names):
                same = role != lead and columns.keys() == names.keys()
                found[role] = columns[list(names)[place]] if same else list(columns.values())[place]
        return found

    def _is_question(self, name: str, names: list[str]) -> bool:
        """Several answer columns are questions if the gold columns have the same names, and otherwise models."""
        if self.mapping.by_metric or (self.table.by_column and name in self.table.gold):
            return True
        if (
            self.table.by_column
            and len(self.table.gold) > 1
            and "question" not in self.roles
            and not self.options.question
        ):
            problem = f"There is gold for {quoted(self.table.gold)}, and no way to tell which {name!r} answers."
            raise self.grid.error(
                problem, f"Add {Option('question')}, or use patterns such as gold=gold_* and score=score_*."
            )
        if len(names) > 1 and (self.options.model or "model" in self.roles):
            problem = f"The columns {quoted(names)} are one model each, but the model is named too."
            raise self.grid.error(problem, f"Map one column, or leave out {Option('model')} and the model column.")
        return False

    def _subject(self, name: str, *, is_question: bool, several: bool) -> str:
        if is_question:
            return f"{self.table.model} AS model, {name} AS question"
        return f"{name if several else self.table.model} AS model, {self.table.question} AS question"

    def _check_scores(self, answers: list[dict[str, str]]) -> None:
        grid, scale = self.grid, self.options.scale
        numbers = {own[role]: grid.columns[own[role]] for own in answers for role in ("score", "top") if role in own}

        def checks(cell: str, column: str = "") -> list[Check]:
            return self.rows.score_checks(self._number_text(cell), column)

        if len(numbers) > MANY_COLUMNS:
            cells = f"SELECT stacked_name, {' OR '.join(check.where for check in checks('stacked'))} AS bad"
            query = f"SELECT min(stacked_name) FROM ({cells} FROM {self.table.stacked(numbers)}) WHERE bad"
            numbers = {name: numbers[name] for (name,) in grid.connection.execute(query).fetchall() if name}
        self.rows.checks += [check for column, cell in numbers.items() for check in checks(cell, column)]
        for own in (own for own in answers if "score" in own):
            text = self._number_text(grid.columns[own["score"]])
            check_grades(grid, own["score"], text, scale)
            note_scores(grid, own["score"], text, scale)
            if "prediction" in own and scale != "raw":
                self._check_direction(
                    own,
                    values.probability(values.scaled(text, scale), scale),
                    self.table.words.sql(self._predicted(own["prediction"])),
                )

    def _answer(self, shared: str, cells: dict[str, str], source: str) -> str:
        """`cells` has the SQL for each of the answer's roles."""
        scale, choice, listed, p, raw = self.options.scale, ABSENT, _NO_OPTIONS, ABSENT, ABSENT
        if label := cells.get("prediction"):
            choice = self.table.words.sql(label)
        usable = f"{choice} IS NOT NULL"
        if number := cells.get("score") or cells.get("top"):
            self.rows.numbers.append(f"SELECT {shared}, {self._number_text(number)} AS written FROM {source}")
            source = values.with_number(source, self._number_text(number), scale)
        if "score" in cells:
            (p, raw), usable = values.score("number", scale), "number IS NOT NULL"
        elif "top" in cells:
            share = values.probability("number", scale)
            usable += "" if self.grid.optional_top else " AND number IS NOT NULL"
            if self.table.type == "noul":
                p = f"CASE {choice} WHEN '{YES}' THEN {share} WHEN '{NO}' THEN {values.complement(share)} END"
            else:
                known = "CASE WHEN number IS NOT NULL THEN [{}] END".format
                listed = f"{known(choice)} AS options, {known(share)} AS probabilities"
        return (
            f"SELECT {shared}, {p} AS p, {raw} AS raw, {choice} AS choice, {listed}, {usable} AS usable FROM {source}"
        )

    def _check_direction(self, columns: dict[str, str], p: str, choice: str) -> None:
        """A pipeline's `score` is often the probability of whichever label it predicted."""
        lowest, highest_no, lowest_yes = self.grid.fetch(
            f"min({p}), max({p}) FILTER ({choice} = '{NO}'), min({p}) FILTER ({choice} = '{YES}')"
        )[0]
        if None not in (highest_no, lowest_yes) and lowest >= 0.5 and highest_no > lowest_yes:
            score, label = columns["score"], columns["prediction"]
            raise self.grid.error(
                f"{score!r} is never under 0.5, even where the prediction is no, so it is not the probability of yes.",
                f"Use {mapped('prediction', label)} {mapped('top', score)}; or, if it is, {mapped('score', score)}.",
            )

    def _check_percent_signs(self, texts: list[str]) -> None:
        if not texts or self.options.scale not in ("probability", "percent"):
            return
        text = texts[0]
        if self.options.scale == "percent":
            if not self.grid.having(dict(zip(texts, texts, strict=True)), lambda cell: f"{values.number(cell)} > 1"):
                self.grid.note(
                    "small_percentages", f"no value is over 1%. If they are probabilities, leave out {Option('scale')}."
                )
        elif self.grid.fetch("1", f"WHERE contains({text}, '%') LIMIT 1"):
            bare = f"NOT contains({text}, '%') AND {values.number(text)} <> 0"
            remedy = f"Write all as percentages, or add {Option('scale', 'percent')}."
            self.rows.checks.append(Check(bare, text, "{} has no percent sign, where other rows have one.", remedy))

    def _distribution(self, shared: str, choice: str) -> str:
        spread = Distribution(self.options.scale)
        if self.table.listed:
            names, texts = (
                constant(self.table.listed),
                as_list(map(self.grid.columns.__getitem__, self.mapping.columns("options"))),
            )
            texts = texts if self.grid.trimmed else f"list_transform({texts}, lambda cell: {values.trimmed('cell')})"
        else:
            given = self.mapping.raw("options")
            labelled = self.grid.fetch(rf"regexp_matches({given}, '^\[\s*\{{')", f"WHERE {given} IS NOT NULL LIMIT 1")
            names, texts = (values.labelled_entries if labelled == [(True,)] else values.entries)(given)
            unreadable = f"NOT {values.is_missing(given)} AND coalesce(list_count({names}) < len({names}), true)"
            remedy = "Give an object or a list of numbers, or a pattern that matches a column per option."
            self.rows.checks.append(
                Check(self._unless_failed(unreadable), self.mapping.raw("options"), "The options are {}.", remedy)
            )
        self.grid.refuse(self.rows.checks)
        self.rows.checks.clear()
        if self.table.classes:
            names = self._as_classes(names)
        if (cell := self.rows.score_text("cell", missing="'nan'")) != "cell":
            texts = f"list_transform({texts}, lambda cell: {cell})"
        texts = self._unless_failed(texts)
        cells = f"SELECT {shared}, {choice} AS choice, {names} AS names, {texts} AS texts FROM {self.grid.relation}"
        self.rows.numbers.append(f"SELECT row, model, unnest(texts[:5]) AS written FROM ({cells})")
        numbers = f"(SELECT *, {spread.numbers_of('texts')} AS numbers FROM ({cells}))"
        self.grid.refuse(spread.checks(), relation=numbers)
        self._note_short_totals(spread, numbers)
        if self.options.scale == "logit":
            note_saturated_options(self.grid, numbers, spread.probabilities)
        p, listed = ABSENT, f"{spread.options} AS options, {spread.probabilities} AS probabilities"
        if self.table.type == "noul":
            place = (
                f"list_position(list_transform({spread.options}, lambda name: {self.table.words.sql('name')}), '{YES}')"
            )
            p = f"({spread.probabilities})[{place}]"
            listed = _NO_OPTIONS
        usable = spread.usable + (f" AND {p} IS NOT NULL" if self.table.type == "noul" else "")
        answer = f"{p} AS p, {ABSENT} AS raw, {listed}, {usable} AS usable"
        return f"SELECT * EXCLUDE (names, texts, numbers), {answer} FROM {numbers}"

    def _as_classes(self, names: str) -> str:
        classes, found = self.table.classes, self.grid.fetch(f"DISTINCT unnest({names})", "ORDER BY 1 LIMIT 5000")
        renamed = class_names(listed := [name for (name,) in found], classes)
        if odd := [name for name in listed if renamed.get(name, name) not in classes]:
            problem = f"The options {quoted(odd)} are none of the {len(classes)} classes."
            raise self.grid.error(problem, f"Give {Option('classes')} a name for each option, in their order.")
        return f"list_transform({names}, lambda name: {Words(renamed=renamed).sql('name')})"

    def _note_short_totals(self, spread: Distribution, numbers: str) -> None:
        if self.options.scale != "logit" and self.table.listed:
            query = f"SELECT count(*) FROM {numbers} WHERE {spread.usable} AND {spread.total} < 0.9"
            if count := self.grid.connection.execute(query).fetchall()[0][0]:
                advice = (
                    f" {Option('scale', 'logit')} would share 1 among them." if self.options.scale == "logprob" else ""
                )
                self.grid.note(
                    "short_totals", f"in {count:,} rows the options total under 0.9; they are kept as given.{advice}"
                )

    def _unless_failed(self, value: str) -> str:
        """What stands beside a failure is no answer, and need not be a valid one."""
        return value if self.table.failure == "false" else f"CASE WHEN NOT {self.table.failure} THEN {value} END"

    def _number_text(self, cell: str) -> str:
        return self._unless_failed(self.rows.score_text(cell))
