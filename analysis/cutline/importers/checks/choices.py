"""A model and the gold that name a choice's classes differently, so that right answers would count as wrong."""

from collections.abc import Collection

from cutline.importers.grid import quoted
from cutline.schema.engine import literal
from cutline.schema.errors import InputError
from cutline.schema.options import Action, Option
from cutline.store.batch import Batch
from cutline.store.catalog import Catalog

#: With more words than this, the gold is free text, which a model may never match.
_MOST_CLASSES = 1000


def check_choices(batch: Batch, catalog: Catalog, tracks: Collection[str]) -> set[str]:
    """Returns the tracks in which the gold and the answers still differ in some label."""
    return {
        track
        for track in sorted(catalog.tracks.keys() & set(tracks))
        for question in catalog.tracks[track].questions.values()
        if question.type == "choice" and question.models and question.label_sets
        if not _check_question(batch, track, question.name)
    }


def _check_question(batch: Batch, track: str, question: str) -> bool:
    """Whether each model has just the gold's labels."""
    own = f"track = {literal(track)} AND question = {literal(question)}"
    stated = "ANTI JOIN (FROM questions WHERE options IS NOT NULL AND options[1] NOT IN ('0', 'LABEL_0'))"
    query = f"SELECT gold, count(*), max(import) FROM labels {stated} USING (track, id, question) WHERE {own}"
    rows = batch.fetch(f"{query} GROUP BY 1 ORDER BY 1 LIMIT {_MOST_CLASSES + 1}")
    gold, cases = [word for word, _, _ in rows], sum(count for _, count, _ in rows)
    if not gold or len(gold) > _MOST_CLASSES:
        return not gold
    offered = f"""
        SELECT DISTINCT model, import, unnest(list_append(options, choice)) AS word, len(options) > 1 AS listed
        FROM scored WHERE {own}"""
    by_model = f"SELECT model, list(DISTINCT word), max(import), bool_and(listed) FROM ({offered}) WHERE word NOTNULL"
    models = batch.fetch(f"{by_model} GROUP BY 1 ORDER BY 1")
    for model, words, number, listed in models:
        if batch.record.number not in (number, *(last for _, _, last in rows)):
            continue
        if classes := _classes_meant(gold, set(words), cases, listed=listed):
            given = str(Option("classes", ",".join(classes) if len(classes) <= 12 else "A,B,C"))
            remedy = f"Give the gold's name for each class, in the model's order, as in {given}"
            if number != batch.record.number:
                remedy = f"Take back import {number} with {Action.UNDO}, and import it again. {remedy}"
            problem = f"In {track!r}, the gold is {quoted(gold)}, but {model!r} answers {quoted(sorted(words))}."
            raise InputError(problem, remedy=f"{remedy}.")
    return all(set(words) == set(gold) for _, words, _, _ in models)


def _classes_meant(gold: list[str], words: set[str], cases: int, *, listed: bool) -> list[str]:
    """The gold's names, where the model's are others for the same classes."""
    places = [str(place) for place in range(len(words) + 1)]
    from_one = words == set(places[:-1]) and places[-1] in gold and set(gold) <= set(places[1:])
    if from_one and (listed or cases >= 20):
        return places[1:]
    lowered = {word.lower() for word in words}
    misspelt = [word for word in gold if word not in words and word.lower() in lowered and len(word) > 1]
    numbered = all(word.removeprefix("label_").isdecimal() for word in lowered)
    apart = words.isdisjoint(gold) and (numbered or cases >= 10 * len(gold)) and 1 < len(gold) <= 2 * len(words)
    return gold if apart or (misspelt and cases >= 2 * len(gold)) else []
