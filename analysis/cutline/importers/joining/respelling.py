"""Gold and answers that differ only in their spelling, such as Billing and billing, are one label."""

from dataclasses import replace

from cutline.importers.columns.words import MOST_WORDS, Words
from cutline.schema.engine import literal, literals
from cutline.store.batch import Batch
from cutline.store.catalog import Catalog


def respelled(batch: Batch, answers: str, tracks: tuple[str, ...]) -> str:
    """A language model's `answers`, which are in lower case, as the gold is spelt. Call once the gold is stored."""
    found = batch.fetch(f"""
        SELECT lower(gold), min(gold) FROM labels WHERE track IN ({literals(tracks)})
        GROUP BY 1 HAVING min(gold) = max(gold) AND min(gold) <> lower(min(gold)) LIMIT {MOST_WORDS}""")
    if not found:
        return answers
    words = Words(renamed=dict(found))
    options = f"list_transform(options, lambda name: {words.sql('name')})"
    choice = f"CASE WHEN type = 'noul' THEN choice ELSE {words.sql('choice')} END"
    return f"SELECT * REPLACE ({options} AS options, {choice} AS choice) FROM ({answers})"


def respell_gold(batch: Batch, catalog: Catalog, tracks: set[str]) -> dict[str, str]:
    """Store gold that no model offers as the one answer that it nearly is, and return those spellings.

    The answers keep theirs, since a saved rule has to know them when they are served.
    """
    known = catalog.tracks
    asked = " OR ".join(
        f"(track = {literal(track)} AND question = {literal(question.name)})"
        for track in sorted(known.keys() & tracks)
        for question in known[track].questions.values()
        if question.type == "choice" and question.models and question.label_sets
    )
    if not asked:
        return {}
    loosely = "rtrim(lower(trim(nfc_normalize({}))), '.')".format
    sources = [("choice", "scored"), ("unnest(options)", "scored"), ("unnest(options)", "questions")]
    offered = " UNION ".join(f"SELECT track, question, {word} AS word FROM {t} WHERE {asked}" for word, t in sources)
    batch.fetch(f"""CREATE OR REPLACE TEMP TABLE _spellings AS
        SELECT g.track, g.question, gold, min(word) AS word
        FROM (SELECT DISTINCT track, question, gold FROM labels WHERE ({asked}) AND length(gold) > 1) g
        JOIN ({offered}) o ON g.track = o.track AND g.question = o.question AND {loosely("gold")} = {loosely("word")}
        GROUP BY ALL HAVING count(*) = 1 AND min(word) <> gold""")
    if found := dict(batch.fetch("SELECT gold, word FROM _spellings ORDER BY 1")):
        rows = "SELECT l.* REPLACE (word AS gold) FROM labels l JOIN _spellings USING (track, question, gold)"
        counts = batch.record
        batch.add("labels", rows)
        batch.record = replace(batch.record, rows=counts.rows, superseded=counts.superseded)
    return found
