"""The gold labels of a table."""

from cutline.importers import values
from cutline.importers.cells import MANY_COLUMNS
from cutline.importers.columns import words
from cutline.importers.rows.raters import with_majority
from cutline.importers.rows.rows import repeats
from cutline.importers.rows.tables import Table
from cutline.importers.values import ABSENT
from cutline.schema.engine import literal, literals


def select_labels(table: Table) -> str:
    rows, alt = table.rows, _other_gold(table)

    def select(name: str, text: str, source: str) -> str:
        """The name of a gold column may be that of a question, or of a rater."""
        question, rater = name if table.by_column else table.question, table.mapping.text("rater")
        return f"""SELECT {rows.key}, {question} AS question, {rows.label_set} AS label_set,
            {table.words.sql(text)} AS gold, {alt} AS gold_alt, {table.model} AS model,
            {name if table.mapping.by_rater else rater} AS rater FROM {source}"""

    if len(table.gold) > MANY_COLUMNS:
        labels = select("stacked_name", "stacked", table.stacked(table.gold))
    else:
        labels = " UNION ALL ".join(
            select(literal(name), text, table.grid.relation) for name, text in table.gold.items()
        )
    if table.mapping.by_rater or "rater" in table.roles:
        return with_majority(rows, f"FROM ({labels}) WHERE gold IS NOT NULL")
    labels = f"SELECT * EXCLUDE (rater) FROM ({labels})"
    labelled = f"FROM ({labels}) WHERE gold IS NOT NULL"
    if not table.answered or "model" not in table.roles or table.options.model:
        stored_alt = "gold_alt" if "gold_alt" in table.roles or table.given.others else ABSENT
        return f"SELECT * EXCLUDE (model) REPLACE ({stored_alt} AS gold_alt) FROM ({labelled})"
    if rows.one_row_a_case or not repeats(table.grid, labels, "track, id, question"):
        return f"SELECT * EXCLUDE (model), [model] AS assigned FROM ({labelled})"
    return rows.staged(_merged(table, labels))


def _other_gold(table: Table) -> str:
    """Other accepted answers, spelled as the gold is: 2.0 among whole numbers is 2."""
    alt = table.given.others or values.text_list(table.mapping.raw("gold_alt"))
    if "gold_alt" not in table.roles or table.words.yes_no:
        return alt
    listed = table.grid.fetch(f"DISTINCT unnest({alt})", f"ORDER BY 1 LIMIT {words.MOST_WORDS}")
    found = words.written(table.grid, [*table.gold.values(), *table.predictions.values()])
    own = words.choice_words(found + [word for (word,) in listed if word], table.listed)
    spelling = words.Words(renamed=own.renamed | table.words.renamed)
    return f"list_transform({alt}, lambda other: {spelling.sql('other')})"


def _merged(table: Table, labels: str) -> str:
    """A case's gold once, with the models of all its rows. Bits take far less memory than lists."""
    models = table.grid.distinct(table.model, most=63)
    gathered, assigned = "list(DISTINCT model)", "models"
    if len(models) < 63:
        gathered = f"bit_or(1::BIGINT << list_position([{literals(models)}], model))"
        assigned = f"list_filter([{literals(models)}], lambda name, place: (models >> place) & 1 = 1)"
    case = "track, id, question, label_set"
    gold = f"SELECT min(row) AS row, {case}, gold, gold_alt"
    if table.grid.connection.execute(f"SELECT 1 FROM ({labels}) WHERE gold IS NULL LIMIT 1").fetchall():
        return f"""
            SELECT g.*, {assigned} AS assigned FROM ({gold} FROM ({labels}) WHERE gold IS NOT NULL GROUP BY ALL) g
            JOIN (SELECT {case}, {gathered} AS models FROM ({labels}) GROUP BY ALL) m
            ON g.track IS NOT DISTINCT FROM m.track AND g.id = m.id AND g.question = m.question
               AND g.label_set = m.label_set"""
    merged = f"{gold}, {gathered} AS models FROM ({labels}) GROUP BY ALL"
    return f"SELECT * EXCLUDE (models), {assigned} AS assigned FROM ({merged})"
