"""Tables and flat JSON: a row holds a case's gold, a model's answer, or both."""

import re

from cutline.importers import limits, values
from cutline.importers.cells import as_list, constant
from cutline.importers.columns import words
from cutline.importers.columns.gold_forms import read_gold
from cutline.importers.columns.suggesting import suggestions
from cutline.importers.grid import fold, quoted
from cutline.importers.options import ANSWER_ROLES, mapped
from cutline.importers.rows.failures import failed_rows
from cutline.importers.rows.rows import Rows
from cutline.importers.values import NULL
from cutline.schema.engine import literal
from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.schema.tables import UNNAMED

_USUAL_MAPPING = f"{mapped('score', 'COLUMN')} {mapped('gold', 'COLUMN')}"


class Table:
    """What a table's columns and labels mean. `table_gold` and `table_answers` turn that into rows.

    `asked` is the type that the workspace already knows for the question; it settles what words like `1` mean.
    """

    def __init__(self, rows: Rows, *, asked: str | None = None) -> None:
        self.rows, self.grid, self.mapping, self.options = rows, rows.grid, rows.mapping, rows.options
        self.roles = roles = rows.mapping.roles
        self.answered = any(role in roles for role in ANSWER_ROLES)
        self._check_roles()
        self.question = rows.named("question", self.options.question, UNNAMED)
        cells = {name: rows.gold(self.mapping.cell(column)) for name, column in roles.get("gold", {}).items()}
        self.given = read_gold(self.mapping, self.options, cells, asked=asked)
        self.gold, self.by_column = self.given.texts, self.given.by_question  # the gold's names are then questions
        self.listed = list(roles["options"]) if len(roles.get("options", ())) > 1 else []
        self.classes = self.options.classes or self._counted_from_one()
        self.predictions = {name: self._prediction(column) for name, column in roles.get("prediction", {}).items()}
        named = words.class_names(self.listed, self.classes)
        self.listed = [named.get(name, name) for name in self.listed]
        self.type, self.words = self._read_words(asked)
        self.model = rows.model() if self.answered else NULL
        if self.type:
            rows.constants["type"] = self.type
        if self.by_column:
            rows.constants.pop("question", None)
        gold, prediction = (self._only(some) for some in (self.gold, self.predictions))
        self.failure = failed_rows(self.mapping, rows.checks, gold=gold, prediction=prediction) if self.answered else ""

    def _counted_from_one(self) -> tuple[str, ...]:
        """Gold from 1 to k, beside k probabilities that are numbered from 0."""
        if "options" not in self.roles or len(self.gold) != 1:
            return ()
        gold = {word.removesuffix(".0") for word in words.present(words.written(self.grid, [*self.gold.values()]))}
        if not gold or "0" in gold or not all(map(str.isdecimal, gold)):
            return ()
        names, _ = values.entries(self.mapping.raw("options"))
        listed = self.listed or [name for (name,) in self.grid.fetch(f"DISTINCT unnest({names})")]
        count = max(map(int, gold))
        if len(listed) != count or {str(name).lower().removeprefix("label_") for name in listed} != {
            *map(str, range(count))
        }:
            return ()
        self.grid.note("counted_from_one", f"its gold counts the {count} classes from 1, so the options do too.")
        return tuple(map(str, range(1, count + 1)))

    def _prediction(self, column: str) -> str:
        """A verdict may be followed by a line of categories."""
        text = self.mapping.cell(column)
        written = self.grid.distinct(text, most=words.MOST_WORDS)
        verdicts = list(dict.fromkeys(word.strip().partition("\n")[0].strip() for word in written))
        if len(verdicts) <= 10 and any("\n" in word for word in written):
            text, written = f"nullif(regexp_extract({text}, '\\S(?:[^\\r\\n]*\\S)?'), '')", verdicts
        return words.Words(renamed=words.class_names(written, self.classes)).sql(text) if self.classes else text

    def questions(self) -> str | None:
        """Columns of options state them all, so gold that is none of them can be told from a wrong answer."""
        if not self.listed or self.type == "noul":
            return None
        stated = f"{literal(self.type)} AS type, {constant(self.listed)} AS options"
        cases = (
            f"SELECT min(row) AS {self.rows.key}, {self.question} AS question FROM {self.grid.relation} GROUP BY ALL"
        )
        return f"SELECT *, {stated} FROM ({cases})"

    def _only(self, texts: dict[str, str]) -> str:
        return self.words.sql(*texts.values()) if len(texts) == 1 else NULL

    def stacked(self, cells: dict[str, str]) -> str:
        """The grid with a row for each of these cells, as `stacked_name` and `stacked`."""
        columns = f"unnest({constant(cells)}) AS stacked_name, unnest({as_list(cells.values())}) AS stacked"
        return f"(SELECT *, {columns} FROM {self.grid.relation})"

    def _check_roles(self) -> None:
        roles, grid = self.roles, self.grid
        likely = suggestions(self.mapping)
        essential = {role: column for role, column in likely.items() if role in (*ANSWER_ROLES, "gold", "top")}
        hint = " ".join(mapped(role, column) for role, column in essential.items())
        if not self.answered and "gold" not in roles and (essential or "id" not in roles):
            problem = "The file has no header row." if grid.headless else "No column is mapped to gold or to an answer."
            raise grid.error(
                f"{problem} The columns are {quoted(grid.columns, 30)}.",
                f"Say which is which, for example {hint or _USUAL_MAPPING}.",
            )
        if essential and not self.answered and "gold" in roles:
            grid.note("no_score", f"it gives labels but no score. If it holds a model's answers too, add {hint}.")
        elif essential:
            grid.note("unmapped", f"some columns look useful but have no role. To use them, add {hint}.")
        if "score" in roles and "options" in roles:
            raise grid.error(
                "Both score and options are mapped.",
                f"Turn one off with {Option('map', 'score=')} or {Option('map', 'options=')}.",
            )
        if "top" in roles and len(roles["top"]) != len(roles.get("prediction", ())):
            raise grid.error("Each top column needs a prediction column.", f"Add {Option('map', 'prediction=COLUMN')}.")
        if "top" in roles and self.options.scale == "logit":
            raise grid.error("One logit does not give the probability of a prediction.", "Map all of them as options.")
        if self.options.scale == "raw" and roles.keys() & {"top", "options"}:
            problem = "A raw score is one number for yes, not one for each option or for the prediction."
            raise grid.error(problem, f"Map that number with {mapped('score', 'COLUMN')}.")
        if len(self.options.positives) > 1 and roles.keys() & {"top", "options"}:
            problem = "Several positive labels need one score for them all."
            raise grid.error(problem, f"Add their probabilities up, and map the sum with {mapped('score', 'COLUMN')}.")
        if len(roles.get("options", ())) > limits.OPTIONS:
            raise grid.error(f"There are more than {limits.OPTIONS:,} options.", "Keep the most probable ones.")

    def _read_words(self, asked: str | None) -> tuple[str | None, words.Words]:
        grid, positive = self.grid, self.options.positives
        gold, predicted = (
            words.written(grid, list(dict.fromkeys(some.values()))) for some in (self.gold, self.predictions)
        )
        self._check_words(gold, predicted)
        found = list(dict.fromkeys(gold + predicted))
        # A word that both the gold and the model use, as in yes, no and maybe, is a class.
        classes = set() if positive else {word.lower() for word in gold} & {word.lower() for word in predicted}
        skipped = set(words.unlabelled(found, positive)) - classes
        labels = [word for word in words.present(found) if word.lower() not in skipped]
        if "score" in self.roles or self.given.ticked:
            is_yes_no = True
        elif "options" in self.roles:
            is_yes_no = asked == "noul" and len(self.listed) == 2 and (bool(positive) or words.all_yes_no(self.listed))
        elif asked:
            is_yes_no = asked == "noul" and (self.answered or bool(positive) or words.all_yes_no(labels))
        elif "top" in self.roles:
            is_yes_no = len(labels) <= 2 if positive else words.all_yes_no(labels)
        else:
            is_yes_no = bool(positive) or (self.answered and words.all_yes_no(labels))
        if is_yes_no or values.comparison(positive):
            return "noul", self._yes_no_words(found)
        if not self.answered:
            as_written = asked or self.roles.keys() & {"track", "question"}  # y may be an option of one of several
            return None, words.choice_words(found, []) if as_written else words.bare_words(grid, found)
        offered = predicted + self.listed if self.listed or "options" not in self.roles else found
        return "score" if asked == "score" else "choice", words.without_skips(grid, gold, offered, self.listed)

    def _yes_no_words(self, found: list[str]) -> words.Words:
        texts, positive = [*self.gold.values(), *self.predictions.values()], self.options.positives
        positive = () if self.given.ticked else positive
        try:
            return words.yes_no_words(self.grid, texts, found + self.listed, positive)
        except InputError as error:
            column = "".join(self.mapping.columns("gold"))
            if "gold" in self.mapping.stated or fold(column) not in ("label", "target"):
                raise
            remedy = f"{error.remedy} If {column!r} is not the right answer, add {mapped('gold')} (no column)."
            raise InputError(error.problem, remedy=remedy, file=error.file, line=error.line) from None

    def _check_words(self, gold: list[str], predicted: list[str]) -> None:
        if nested := [word for word in gold + predicted if re.fullmatch(r'\{".*\}|\[.*[",].*\]', word)]:
            remedy = (
                f"Map one of its fields, as in {Option('map', 'gold=COLUMN.FIELD')}; other accepted answers go in "
                "gold_alt."
            )
            raise self.grid.error(f"The label {quoted(nested[:1])} is a list or an object.", remedy)
        fractions = [word for word in predicted if re.fullmatch(r"0?[.,]\d*[1-9]\d*", word) and word not in gold]
        if len(fractions) > len(predicted) / 2 and not values.comparison(self.options.positives):
            column = self.mapping.columns("prediction")[0]
            problem = f"{column!r} holds numbers such as {fractions[0]}, where a prediction is a label."
            raise self.grid.error(problem, f"If it is the probability of yes, use {mapped('score', column)}.")
        if (
            "score" in self.roles
            and not self.options.positive
            and not all(map(values.is_yes_no, words.present(predicted)))
        ):
            raise self.grid.error(
                f"The predictions {quoted(predicted)} stand beside a score, which is the probability of yes.",
                f"If it is the probability of the prediction, use {mapped('top', self.mapping.columns('score')[0])}; "
                f"otherwise name the positive label with {Option('positive')}.",
            )
