"""Whether rows that have the ids of stored ones are the same cases. Ids may start again in each file."""

from dataclasses import dataclass

from cutline.importers import values
from cutline.importers.reading import Reading
from cutline.schema.engine import Connection
from cutline.schema.tables import UNNAMED
from cutline.schema.wording import plural
from cutline.store.ledger import Ledger
from cutline.store.views import Views

#: An id such as 17 or row_17, perhaps after the name of its file.
COUNTER = r"(?:[^/]*:)?\D*(\d{1,7})"
_QUESTION = f"n.question IN (o.question, '{UNNAMED}')"


@dataclass(frozen=True)
class Agreement:
    """Of one field, over the rows that both sides have."""

    rows: int = 0
    differing: int = 0
    by_chance: float = 0.0  # how many would differ if the two sides were unrelated
    counted: bool = False  # the ids look like a counter's
    example: str = ""
    in_blocks: bool = False  # the file is sorted by it, as another with other cases might be too

    @property
    def unrelated(self) -> bool:
        return self.differing >= max(1, self.by_chance / 2)

    @property
    def alike(self) -> bool:
        return self.by_chance >= 1 and not self.unrelated and not self.in_blocks


@dataclass(frozen=True)
class Overlap:
    text: Agreement
    time: Agreement
    gold: Agreement
    answers: Agreement

    @property
    def same_cases(self) -> bool:
        """Whether something beside the ids shows it."""
        same_gold = self.gold.alike and self.gold.differing < self.gold.by_chance / 4
        return same_gold or self.text.alike or self.same_times or self.answers.alike

    @property
    def same_times(self) -> bool:
        """Whole days are shared by too many cases to show it."""
        return self.time.alike and self.time.by_chance > 0.98 * self.time.rows

    def doubt(self, reading: Reading) -> str | None:
        """What says that these are other cases, or for row numbers that they may be; None if nothing does."""
        text, gold, answers = self.text, self.gold, self.answers
        if text.differing > text.rows / 5:
            return _difference(text, "another text")
        if text.rows and (text.alike or text.rows == 1):
            return None
        if reading.numbered and gold.differing:
            return _difference(gold, "other gold")
        if reading.numbered and answers.differing:
            return _difference(answers, "another answer from the same model")
        if answers.alike or self.same_times:
            return None
        only_changes = gold.differing == gold.rows < 20 and "answers" not in reading.tables
        if gold.unrelated and (gold.counted or gold.rows >= 20) and not only_changes:
            return _difference(gold, "other gold")
        if answers.unrelated and answers.counted and not self.same_cases:
            return _difference(answers, "another answer from the same model")
        return None


def _difference(field: Agreement, what: str) -> str:
    verb = "has" if field.differing == 1 else "have"
    return f"{field.differing:,} of {plural(field.rows, 'row')} {verb} {what}, the first with the id {field.example!r}"


def compare(connection: Connection, before: Ledger, reading: Reading, selects: dict[str, str]) -> Overlap:
    """`selects` are the file's rows in their tracks, and `before` is the workspace without them."""

    def agreement(table: str, view: str, value: str, same: str = "true", key: str = "id") -> Agreement:
        """In `value`, @ stands for a row of either side."""
        if table not in selects:
            return Agreement()
        new, old = (value.replace("@", side) for side in "no")
        query = f"""
            WITH pairs AS MATERIALIZED (
                SELECT n.row, n.{key} AS id, hash({new}) AS new, hash({old}) AS old
                FROM ({selects[table]}) n JOIN {view} o ON n.track = o.track AND n.{key} = o.{key} AND {same}
                WHERE {new} IS NOT NULL AND {old} IS NOT NULL)
            SELECT count(*), count(*) FILTER (new <> old) AS differing,
                   (SELECT sum(a * b) FROM (SELECT new AS value, count(*) AS a FROM pairs GROUP BY 1)
                    JOIN (SELECT old AS value, count(*) AS b FROM pairs GROUP BY 1) USING (value)),
                   bool_and(regexp_full_match(id, '{COUNTER}')) FILTER (new <> old)
                       AND min(TRY_CAST(regexp_extract(id, '{COUNTER}$', 1) AS INT)) FILTER (new <> old) <= 1000,
                   arg_min(id, row) FILTER (new <> old),
                   (SELECT sum(last - first + 1) <= max(last) - min(first) + 1 AND count(*) <= 20
                    FROM (SELECT min(row) AS first, max(row) AS last FROM pairs GROUP BY new))
            FROM pairs"""
        Views(before).create(connection, used_by=query)
        [(rows, differing, equal_pairs, counted, example, in_blocks)] = connection.execute(query).fetchall()
        by_chance = rows - (equal_pairs or 0) / max(rows, 1)
        sorted_gold = table == "labels" and rows >= 10 and bool(in_blocks)
        return Agreement(rows, differing, float(by_chance), bool(counted), example or "", sorted_gold)

    roles, variant = reading.mapping.roles, reading.constants.get("variant")
    gold = f"coalesce({values.yes_no('@.gold')}, lower(@.gold))"
    # Another spelling of a 32-bit float is the same answer.
    answer = "coalesce(@.p::FLOAT::VARCHAR, @.raw::VARCHAR, @.probabilities::FLOAT[]::VARCHAR, @.choice)"
    answers = agreement("answers", "scored", answer, f"{_QUESTION} AND n.model = o.model AND n.variant = o.variant")
    if "steps" in selects:
        step = "concat(@.action, @.correct, @.picks::VARCHAR)"
        answers = agreement("steps", "steps", step, "n.model = o.model AND n.step = o.step", "task")
    text = "CASE WHEN json_valid(@.state) THEN json(@.state)::VARCHAR ELSE trim(@.state) END"
    return Overlap(
        text=agreement("cases", "cases", text) if "state" in roles and variant in (None, "base") else Agreement(),
        time=agreement("cases", "cases", "@.time") if "time" in roles and answers.differing else Agreement(),
        gold=agreement("labels", "labels", gold, f"{_QUESTION} AND n.label_set = o.label_set"),
        answers=answers,
    )
